/* Protocol buffers, read by protobuf-c into a region. Its parser recurses as a schema does, so a
 * schema declares as bytes whatever could nest without end. room.cmake compiles schemas. */
#pragma once

#include "base/file.h"

#include <protobuf-c/protobuf-c.h>

/* The memory that a model's messages may take. */
typedef struct {
    Region *region;
    int64_t bytes_left;
} Unpacker;

Unpacker unpacker_new(Region *region, size_t file_bytes);
/* NULL on an error, of which `file` is the subject. */
void *protobuf_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *type, Bytes bytes,
                      const char *file, Error *error);

static inline Bytes protobuf_bytes(ProtobufCBinaryData field) {
    return (Bytes){field.data, field.len};
}
