/* Short copies, where a call of memcpy would take longer than the copying. */
#pragma once

#include "simd/simd.h"

/* From `piece` to twice as many bytes. */
INLINE void copy_ends(uint8_t *to, const uint8_t *from, int32_t count, int32_t piece) {
    memcpy(to, from, (size_t)piece);
    memcpy(to + count - piece, from + count - piece, (size_t)piece);
}

/* The two must not overlap. */
INLINE void copy_bytes(uint8_t *to, const uint8_t *from, int32_t count) {
    if (count >= VECTOR_BYTES) {
        for (int32_t i = 0; i < count - VECTOR_BYTES; i += VECTOR_BYTES)
            v_store(to + i, v_load(from + i));
        v_store(to + count - VECTOR_BYTES, v_load(from + count - VECTOR_BYTES));
    } else if (VECTOR_BYTES > 32 && count >= 32) {
        copy_ends(to, from, count, 32);
    } else if (VECTOR_BYTES > 16 && count >= 16) {
        copy_ends(to, from, count, 16);
    } else if (count >= 8) {
        copy_ends(to, from, count, 8);
    } else if (count >= 4) {
        copy_ends(to, from, count, 4);
    } else if (count >= 2) {
        copy_ends(to, from, count, 2);
    } else if (count == 1) {
        *to = *from;
    }
}

/* The first `count` bytes, fewer than a vector has. */
INLINE void v_store_bytes(uint8_t *to, Vector v, int32_t count) {
    uint8_t bytes[VECTOR_BYTES];
    v_store(bytes, v);
    copy_bytes(to, bytes, count & (VECTOR_BYTES - 1));
}
