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

/* An int16 is 256 * high + low + 128, in two signed bytes that products take one at a time. With
 * STAGE_WORDS it becomes an int32. */
enum { STAGE_LOW, STAGE_HIGH, STAGE_WORDS, STAGE_BYTES, STAGE_FLOATS };

INLINE Vector digit_of(Vector int16s, int kind) {
    return vi_shift_right(vi_shift_left(v_xor(int16s, vi_splat(128)), kind == STAGE_LOW ? 24 : 16),
                          24);
}

/* A vector of staged zeros. `zeros` is four bytes of the zero point. */
INLINE Vector staged_zeros(int32_t zeros, int kind) {
    if (kind == STAGE_FLOATS || kind == STAGE_WORDS) return v_zero();
    return staged_bytes(vi_splat(kind == STAGE_LOW ? (int32_t)0x80808080u : zeros));
}

/* Returns how many bytes they become. */
TEMPLATE int32_t stage_row(uint8_t *to, const uint8_t *from, int32_t bytes, int kind) {
    if (kind <= STAGE_WORDS) {
        const int32_t width = kind == STAGE_WORDS ? 4 : DOT_WIDENS ? 2 : 1;
        FOR_EACH_PART(bytes / 2, {
            Vector v = vi_load_i16(from + 2 * i, part);
            if (kind != STAGE_WORDS)
                v = vi_add(digit_of(v, kind), vi_splat(DOT_WIDENS ? 0 : DOT_OFFSET));
            vi_store_width(to, i, width, v, v_part(VECTOR_LANES));
        });
        return bytes / 2 * width;
    }
    const int32_t growth = kind == STAGE_BYTES && DOT_WIDENS ? 2 : 1, step = VECTOR_BYTES / growth;
    int32_t i = 0;
    for (; i + step <= bytes; i += step) {
        Vector v = growth > 1 ? v_load_bytes(from + i, step) : v_load(from + i);
        v_store(to + i * growth, kind == STAGE_BYTES ? staged_bytes(v) : v);
    }
    if (i < bytes) {
        Vector v = v_load_bytes(from + i, bytes - i);
        v_store(to + i * growth, kind == STAGE_BYTES ? staged_bytes(v) : v);
    }
    return bytes * growth;
}

/* For output rows [begin, end). */
TEMPLATE void stage_rows(const Staging *s, uint8_t *arena, const Rows *in, const Rows *scratch,
                         int32_t begin, int32_t end, int kind) {
    const int32_t left = s->left_bytes, bytes = s->row_bytes, pitch = s->pitch;
    const int32_t top = begin * s->stride - s->pad_top,
                  count = (end - 1 - begin) * s->stride + s->span;
    const Vector padding = staged_zeros(s->padding, kind);
    uint8_t *to = rows_out(arena, scratch, 0);
    for (int32_t y = top; y < top + count; y++, to += pitch) {
        const uint8_t *from = stage_source(s, arena, in, y);
        if (!from) {
            stage_fill(to, padding, pitch);
            continue;
        }
        stage_fill(to, padding, left);
        const int32_t right = left + stage_row(to + left, from, bytes, kind);
        stage_fill(to + right, padding, pitch - right);
    }
}

OUTLINED void stage_floats(const Staging *s, uint8_t *arena, const Rows *in, int32_t begin,
                           int32_t end) {
    stage_rows(s, arena, in, &s->scratch, begin, end, STAGE_FLOATS);
}

OUTLINED void stage_ints(const Staging *s, uint8_t *arena, const Rows *in, int32_t begin,
                         int32_t end) {
    stage_rows(s, arena, in, &s->scratch, begin, end, STAGE_BYTES);
}
