pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(ingot_settings INTERFACE PkgConfig::LIBZIP)
