#include "formats/coreml/cursor.h"

#include <string.h>

Bytes cursor_take(Cursor *cursor, uint64_t size) {
    cursor->failed |= size > cursor->rest.size;
    if (cursor->failed || !size) return (Bytes){(const uint8_t *)"", 0};
    Bytes taken = {cursor->rest.data, size};
    cursor->rest.data += size;
    cursor->rest.size -= size;
    return taken;
}

uint64_t cursor_number(Cursor *cursor, unsigned bytes) {
    Bytes taken = cursor_take(cursor, bytes);
    uint64_t number = 0;
    for (size_t i = 0; i < taken.size; i++) number |= (uint64_t)taken.data[i] << (8 * i);
    return number;
}

float cursor_float(Cursor *cursor) {
    uint32_t bits = (uint32_t)cursor_number(cursor, sizeof bits);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t cursor_varint(Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        value |= (byte & 127) << shift;
        if (byte < 128) return value;
    }
    cursor->failed = true;
    return 0;
}

Bytes cursor_string(Cursor *cursor) {
    return cursor_take(cursor, cursor_number(cursor, 8));
}

int cursor_count(Cursor *cursor, size_t record_bytes) {
    uint64_t count = cursor_number(cursor, 8);
    cursor->failed |= count > cursor->rest.size / record_bytes;
    return cursor->failed ? 0 : (int)count;
}
