/* Vectors of int8, as the two-way multiply of the DSP extension reads them. */
#pragma once

#include "gather.h"

/* The bytes that a vector then takes: zeros fill it up to four values. */
INLINE int32_t widened_bytes(int32_t depth) {
    return (depth + 3) / 4 * 8;
}

INLINE void widen_vectors(const void *vectors, int32_t count, int32_t depth, int32_t form,
                          void *wide) {
    const uint8_t *from = vectors;
    uint32_t *to = wide;
    for (; count > 0; count--, from += depth, to += widened_bytes(depth) / 4) {
        const int32_t whole = depth / 4 * 4;
        uint32_t last = 0;
        gather_words(from, to, whole, form);
        for (int32_t i = depth; i-- > whole;) last = last << 8 | from[i];
        if (whole < depth) widen_word(last, form, to + whole / 2);
    }
}
