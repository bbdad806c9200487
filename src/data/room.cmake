pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET libpng libjpeg libexif)
pkg_check_modules(SOUNDS REQUIRED IMPORTED_TARGET sndfile soxr)
target_link_libraries(ingot_settings INTERFACE PkgConfig::PICTURES PkgConfig::SOUNDS)
