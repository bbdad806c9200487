/* Copies the input under a chunk of rows to scratch, with its padding. Stores are of whole vectors,
 * in rising order: each may spill into what comes next, and the scratch has room for the last. */
#pragma once

#include "params.h"
#include "simd/simd.h"

INLINE void stage_fill(uint8_t *to, Vector value, int32_t bytes) {
    for (int32_t i = 0; i < bytes; i += VECTOR_BYTES) v_store(to + i, value);
}

/* NULL for a row of padding. */
INLINE const uint8_t *stage_source(const Staging *s, const uint8_t *arena, const Rows *in,
                                   int32_t y) {
    return (uint32_t)y < (uint32_t)s->in_height ? rows_in(arena, in, y) : NULL;
}

/* Bytes as a matrix product takes them. */
INLINE Vector staged_bytes(Vector bytes) {
#if DOT_WIDENS
    return v_widen(bytes);
#else
    return v_xor(bytes, vi_splat(DOT_OFFSET ? (int32_t)0x80808080u : 0));
#endif
}

/* For output rows [begin, end). */
TEMPLATE void stage_rows(const Staging *s, uint8_t *arena, const Rows *in, int32_t begin,
                         int32_t end, int ints) {
    const int32_t left = s->left_bytes, bytes = s->row_bytes, pitch = s->pitch,
                  growth = ints && DOT_WIDENS ? 2 : 1;
    const int32_t top = begin * s->stride - s->pad_top,
                  count = (end - 1 - begin) * s->stride + s->span;
    const Vector padding = ints ? staged_bytes(vi_splat(s->padding)) : v_zero();
    uint8_t *to = rows_out(arena, &s->scratch, 0);
    for (int32_t y = top; y < top + count; y++, to += pitch) {
        const uint8_t *from = stage_source(s, arena, in, y);
        if (!from) {
            stage_fill(to, padding, pitch);
            continue;
        }
        stage_fill(to, padding, left);
        int32_t i = 0;
        for (const int32_t step = VECTOR_BYTES / growth; i + step <= bytes; i += step) {
            Vector v = growth > 1 ? v_load_bytes(from + i, step) : v_load(from + i);
            v_store(to + left + i * growth, ints ? staged_bytes(v) : v);
        }
        if (i < bytes) {
            Vector v = v_load_bytes(from + i, bytes - i);
            v_store(to + left + i * growth, ints ? staged_bytes(v) : v);
        }
        stage_fill(to + left + bytes * growth, padding, pitch - left - bytes * growth);
    }
}

OUTLINED void stage_floats(const Staging *s, uint8_t *arena, const Rows *in, int32_t begin,
                           int32_t end) {
    stage_rows(s, arena, in, begin, end, 0);
}

OUTLINED void stage_ints(const Staging *s, uint8_t *arena, const Rows *in, int32_t begin,
                         int32_t end) {
    stage_rows(s, arena, in, begin, end, 1);
}
