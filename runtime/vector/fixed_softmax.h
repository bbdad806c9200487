/* Softmaxes of integers. */
#pragma once

#include "fixed.h"
#include "fold.h"
#include "params.h"
#include "rows.h"

/* A word holds the sum of this many exponentials. */
#define SOFTMAX_BLOCK 2048

/* Of `vectors` vectors that lie back to back. Stores are of whole vectors, in rising order. */
INLINE void byte_exps(const FixedSoftmax *p, const int8_t *in, int32_t *exps, int32_t vectors) {
    const int32_t count = p->count;
    const Vector last = vi_splat(p->entries - 1);
    const void *table = p->exps;
    for (int32_t at = 0; at < vectors * count; at += count) {
        Vector top;
        FOLD_ALONG(top, count, FOLD_INT_MAX, vi_load_i8(in + at + i, part));
        FOR_EACH_PART(count, v_store(exps + at + i, vi_sub(top, vi_load_i8(in + at + i, part))));
    }
    FOR_EACH_PART(vectors * count, {
        const Vector below = v_load_part(exps + i, part);
        const Vector found = v_gather(table, vi_shift_left(vi_min(below, last), 2));
        v_store(exps + i, v_by_sign(vi_sub(last, below), v_zero(), found));
    });
}

/* Each step is a long chain, so it is taken for all the vectors before the next. */
TEMPLATE void softmax_byte_group(const FixedSoftmax *p, const int8_t *in, void *out, int32_t *exps,
                                 int32_t vectors, int32_t size) {
    const int32_t count = p->count, bits = 8 * size;
    int64_t totals[MOST_SOFTMAX_GROUP];
    ShareScale scales[MOST_SOFTMAX_GROUP];
    byte_exps(p, in, exps, vectors);
    for (int32_t v = 0; v < vectors; v++) {
        totals[v] = 0;
        for (int32_t first = 0; first < count; first += SOFTMAX_BLOCK) {
            Vector sum;
            FOLD_ALONG(sum, min_i32(count - first, SOFTMAX_BLOCK), FOLD_INT_SUM,
                       vi_shift_rounding(v_load_part(exps + v * count + first + i, part), 12));
            totals[v] += vi_first(sum);
        }
    }
    for (int32_t v = 0; v < vectors; v++) scales[v] = share_scale(totals[v], bits);
    for (int32_t v = 0; v < vectors; v++) {
        const Vector factor = vi_splat((int32_t)scales[v].factor);
        FOR_EACH_PART(count, {
            Vector share = vi_mul_q31(v_load_part(exps + v * count + i, part), factor);
            share =
                vi_shift_right(vi_add(vi_shift_right(share, scales[v].shift - 1), vi_splat(1)), 1);
            share = vi_sub(vi_min(share, vi_splat((1 << bits) - 1)), vi_splat(1 << (bits - 1)));
            vi_store_width(out, v * count + i, size, share, part);
        });
    }
}

OUTLINED void softmax_byte_band(const ByteSoftmax *s, uint8_t *arena, int32_t begin, int32_t end,
                                int32_t size) {
    const FixedSoftmax *p = &s->softmax;
    const int32_t bytes = p->vectors * p->count;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_flat(&p->in, bytes, &p->out, bytes * size, row, end);
        const int8_t *in = rows_in(arena, &p->in, row);
        uint8_t *out = rows_out(arena, &p->out, row);
        for (int32_t v = 0; v < rows * p->vectors; v += s->group)
            softmax_byte_group(p, in + v * p->count, out + v * p->count * size,
                               rows_out(arena, &s->exps, 0),
                               min_i32(rows * p->vectors - v, s->group), size);
    }
}

KERNEL void grouped_softmax_i8(const ByteSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    softmax_byte_band(p, arena, begin, end, 1);
}

KERNEL void grouped_softmax_i8_to_i16(const ByteSoftmax *p, uint8_t *arena, int32_t begin,
                                      int32_t end) {
    softmax_byte_band(p, arena, begin, end, 2);
}

/* As `interpolate_i16`. */
INLINE Vector vi_interpolate(const int16_t *table, Vector x) {
    x = vi_saturate_16(x);
    return vi_shift_right(vi_add(vi_between_knots(table, x, 7), vi_splat(64)), 7);
}

INLINE Vector store_int16_exps(const FixedSoftmax *p, const int16_t *in, int16_t *out, Part part,
                               Vector top) {
    const Vector below = vi_rescale(vi_sub(vi_load_i16(in, part), top), p->multiplier, p->exponent);
    const Vector exps = vi_interpolate(p->exps, vi_add(below, vi_splat(32767)));
    vi_store_i16(out, exps, part);
    return exps;
}

INLINE void softmax_int16_lanes(const FixedSoftmax *p, const int16_t *in, int16_t *out) {
    const int32_t count = p->count;
    int64_t total = 0;
    Vector top, sum;
    FOLD_ALONG(top, count, FOLD_INT_MAX, vi_load_i16(in + i, part));
    for (int32_t first = 0; first < count; first += SOFTMAX_BLOCK) {
        FOLD_ALONG(sum, min_i32(count - first, SOFTMAX_BLOCK), FOLD_INT_SUM,
                   store_int16_exps(p, in + first + i, out + first + i, part, top));
        total += vi_first(sum);
    }
    total = saturate_32(total);
    const int32_t zeros = leading_zeros((uint32_t)total);
    const Vector factor = vi_splat(interpolate_i16(
        p->reciprocals, (int32_t)(((total << (zeros - 1)) + (INT32_C(1) << 13)) >> 14) - 98304));
    FOR_EACH_PART(count, {
        Vector share = vi_shift_rounding(vi_mul(vi_load_i16(out + i, part), factor), 31 - zeros);
        vi_store_i16(out + i, vi_clamp(share, v_zero(), vi_splat(INT16_MAX)), part);
    });
}

KERNEL void vector_softmax_i16(const FixedSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int16_t, int16_t, softmax_int16_lanes);
}
