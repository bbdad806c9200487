pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(onnx_generated ${PROJECT_BINARY_DIR}/onnx)
file(MAKE_DIRECTORY ${onnx_generated})
add_custom_command(
    OUTPUT ${onnx_generated}/schema.pb-c.c ${onnx_generated}/schema.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${onnx_generated} --proto_path=${CMAKE_CURRENT_LIST_DIR} schema.proto
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/schema.proto)
target_sources(ingot_static PRIVATE ${onnx_generated}/schema.pb-c.c ${onnx_generated}/schema.pb-c.h)
target_include_directories(ingot_settings SYSTEM INTERFACE ${onnx_generated})
target_link_libraries(ingot_settings INTERFACE PkgConfig::PROTOBUF_C)
