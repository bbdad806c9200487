/* Twins of the portable integer softmaxes. */
#pragma once

#include "../portable/normalise.h"
#include "fixed.h"
#include "fold.h"

/* A word holds the sum of this many exponentials. */
#define SOFTMAX_BLOCK 2048
/* The first few exponentials of bytes are kept, and the others looked up twice. */
#define SOFTMAX_KEPT 256

INLINE Vector tabled_exps(const FixedSoftmax *p, const int8_t *in, Part part, Vector top) {
    const Vector last = vi_splat(p->entries - 1), below = vi_sub(top, vi_load_i8(in, part));
    const Vector exps = v_gather(p->exps, vi_shift_left(vi_clamp(below, v_zero(), last), 2));
    return v_by_sign(vi_sub(last, below), v_zero(), exps);
}

INLINE Vector shares_of_bytes(const FixedSoftmax *p, const int8_t *in, int32_t i, Part part,
                              Vector top, int32_t *kept) {
    const Vector exps = tabled_exps(p, in + i, part, top);
    if (i < SOFTMAX_KEPT) v_store(kept + i, exps);
    return vi_shift_rounding(exps, 12);
}

OUTLINED void softmax_byte_lanes(const FixedSoftmax *p, const int8_t *in, void *out, int32_t size) {
    const int32_t count = p->count, bits = 8 * size;
    int32_t kept[SOFTMAX_KEPT], excess = 0;
    int64_t total = 0;
    Vector top, sum;
    FOLD_ALONG(top, count, FOLD_INT_MAX, vi_load_i8(in + i, part));
    for (int32_t first = 0; first < count; first += SOFTMAX_BLOCK) {
        FOLD_ALONG(sum, min_i32(count - first, SOFTMAX_BLOCK), FOLD_INT_SUM,
                   shares_of_bytes(p, in, first + i, part, top, kept));
        total += vi_first(sum);
    }
    for (; total > INT32_MAX; total >>= 1) excess++;
    const int32_t zeros = leading_zeros((uint32_t)total),
                  shift = min_i32(43 - bits - zeros + excess, 32);
    const Vector factor =
        vi_splat(reciprocal_q31((int32_t)(((uint32_t)total << zeros) - 0x80000000u)));
    FOR_EACH_PART(count, {
        Vector share = i < SOFTMAX_KEPT ? v_load(kept + i) : tabled_exps(p, in + i, part, top);
        share =
            vi_min(vi_shift_rounding(vi_mul_q31(share, factor), shift), vi_splat((1 << bits) - 1));
        vi_store_width(out, i, size, vi_sub(share, vi_splat(1 << (bits - 1))), part);
    });
}

INLINE void softmax_lanes_to_i8(const FixedSoftmax *p, const int8_t *in, int8_t *out) {
    softmax_byte_lanes(p, in, out, 1);
}

INLINE void softmax_lanes_to_i16(const FixedSoftmax *p, const int8_t *in, int16_t *out) {
    softmax_byte_lanes(p, in, out, 2);
}

KERNEL void vector_softmax_i8(const FixedSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int8_t, int8_t, softmax_lanes_to_i8);
}

KERNEL void vector_softmax_i8_to_i16(const FixedSoftmax *p, uint8_t *arena, int32_t begin,
                                     int32_t end) {
    FOR_EACH_VECTOR(int8_t, int16_t, softmax_lanes_to_i16);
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
