pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(ingot_settings INTERFACE PkgConfig::LIBZIP)
# HDF5 and the thirty libraries behind it take milliseconds to load.
ingot_open_on_demand(HDF5 hdf5 ${CMAKE_CURRENT_LIST_DIR}/hdf5.c)

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
target_link_libraries(ingot_settings INTERFACE PkgConfig::PROTOBUF_C)

# Compiles each NAME.proto of the calling room; its header is <NAME.pb-c.h>.
function(ingot_schemas)
    get_filename_component(room ${CMAKE_CURRENT_LIST_DIR} NAME)
    set(folder ${PROJECT_BINARY_DIR}/${room})
    file(MAKE_DIRECTORY ${folder})
    foreach(name IN LISTS ARGN)
        set(generated ${folder}/${name}.pb-c.c ${folder}/${name}.pb-c.h)
        add_custom_command(
            OUTPUT ${generated}
            COMMAND ${PROTOC_C} --c_out=${folder} --proto_path=${CMAKE_CURRENT_LIST_DIR} ${name}.proto
            DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${name}.proto)
        target_sources(ingot_static PRIVATE ${generated})
        # The default of a float field is written as a double.
        set_property(SOURCE ${generated} APPEND PROPERTY COMPILE_OPTIONS -Wno-conversion -Wno-float-conversion)
    endforeach()
    target_include_directories(ingot_settings SYSTEM INTERFACE ${folder})
endfunction()
