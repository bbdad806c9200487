pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(ingot_settings INTERFACE PkgConfig::LIBZIP)
# HDF5 and the thirty libraries behind it take milliseconds to load.
ingot_open_on_demand(HDF5 hdf5 ${CMAKE_CURRENT_LIST_DIR}/hdf5.c)
