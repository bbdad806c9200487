pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET libpng libjpeg libexif)
target_link_libraries(ingot_settings INTERFACE PkgConfig::PICTURES)
