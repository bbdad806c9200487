#include "codec/protobuf.h"

enum {
    /* A model is unpacked in steps, and a varint of one byte may become eight. */
    GROWTH = 12,
    BASE_BYTES = 1 << 28,
    OVERHEAD = 32, /* of an allocation */
};

Unpacker unpacker_new(Region *region, size_t file_bytes) {
    return (Unpacker){region, BASE_BYTES + GROWTH * (int64_t)file_bytes};
}

static void *allocate(void *context, size_t size) {
    Unpacker *unpacker = context;
    unpacker->bytes_left -= (int64_t)size + OVERHEAD;
    return unpacker->bytes_left < 0 ? NULL : region_alloc(unpacker->region, 1, size);
}

static void release(void *context, void *memory) {
    (void)context, (void)memory;
}

void *protobuf_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *type, Bytes bytes,
                      const char *file, Error *error) {
    ProtobufCAllocator allocator = {allocate, release, unpacker};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    if (message) return message;
    if (unpacker->bytes_left < 0)
        error_set(error, "%s has far more fields than any model needs", file);
    error_set(error, "%s is damaged or cut short\n  export or download it again", file);
    return NULL;
}
