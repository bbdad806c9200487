/* Short copies, where a call of memcpy would take longer than the copying. */
#pragma once

#include "simd/simd.h"

/* Runs of `piece` to twice as many bytes. */
INLINE void copy_ends(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, ptrdiff_t from_step,
                      int32_t runs, int32_t bytes, int32_t piece) {
    for (; runs > 0; runs--, to += to_step, from += from_step) {
        memcpy(to, from, (size_t)piece);
        if (bytes > piece) memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
    }
}

/* The two sides must not overlap. */
INLINE void copy_runs(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, ptrdiff_t from_step,
                      int32_t runs, int32_t bytes) {
    if (bytes >= VECTOR_BYTES) {
        for (; runs > 0; runs--, to += to_step, from += from_step) {
            for (int32_t i = 0; i < bytes - VECTOR_BYTES; i += VECTOR_BYTES)
                v_store(to + i, v_load(from + i));
            v_store(to + bytes - VECTOR_BYTES, v_load(from + bytes - VECTOR_BYTES));
        }
    } else if (VECTOR_BYTES > 32 && bytes >= 32) {
        copy_ends(to, to_step, from, from_step, runs, bytes, 32);
    } else if (VECTOR_BYTES > 16 && bytes >= 16) {
        copy_ends(to, to_step, from, from_step, runs, bytes, 16);
    } else if (bytes >= 8) {
        copy_ends(to, to_step, from, from_step, runs, bytes, 8);
    } else if (bytes >= 4) {
        copy_ends(to, to_step, from, from_step, runs, bytes, 4);
    } else if (bytes >= 2) {
        copy_ends(to, to_step, from, from_step, runs, bytes, 2);
    } else if (bytes == 1) {
        copy_ends(to, to_step, from, from_step, runs, 1, 1);
    }
}

INLINE void copy_bytes(uint8_t *to, const uint8_t *from, int32_t bytes) {
    copy_runs(to, 0, from, 0, 1, bytes);
}

/* The first `count` bytes, fewer than a vector has. */
INLINE void v_store_bytes(uint8_t *to, Vector v, int32_t count) {
    uint8_t bytes[VECTOR_BYTES];
    v_store(bytes, v);
    copy_bytes(to, bytes, count & (VECTOR_BYTES - 1));
}
