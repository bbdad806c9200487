/* Float dense layers with 8-bit weights, by dot products of bytes, which take half the time of
 * turning each weight into a float.
 *
 * An input becomes an integer of four signed digits, in which the largest has 30 bits. One that
 * would get fewer than 18 is set aside and multiplied as a float, as are all of them if one is not
 * finite. So no input, however large, can drown another. */
#pragma once

#include "dense.h"
#include "fold.h"

#define INPUT_DIGITS 4

/* In the scratch: the digits, a row for each place, and then the indices of those set aside. */
typedef struct {
    const float *values;
    uint8_t *digits;
    int32_t *aside;
    int32_t pitch, aside_count;
    float unit;
} SplitInput;

/* Those up to `limit` in size, by their bits, but no zeros. */
INLINE void set_aside(SplitInput *s, int32_t first, int32_t end, int32_t limit) {
    for (int32_t k = first; k < end; k++) {
        s->aside[s->aside_count] = k;
        s->aside_count += (bits_of_float(s->values[k]) & INT32_MAX) - 1 < (uint32_t)limit;
    }
}

INLINE SplitInput split_input(const float *in, int32_t count, uint8_t *scratch) {
    Vector largest;
    FOLD_ALONG(largest, count, FOLD_INT_MAX, vf_abs(v_load_part(in + i, part)));
    const int32_t field = vi_first(largest) >> 23, exponent = clamp_i32(field, 30, 254);
    const int32_t limit = field == exponent ? (exponent - 12) << 23 : INT32_MAX;
    const Vector factor = vi_splat((283 - exponent) << 23);
    const int32_t pitch = whole_vectors(count) * VECTOR_LANES;
    SplitInput s = {in,    scratch, (void *)(scratch + INPUT_DIGITS * pitch),
                    pitch, 0,       float_from_bits((uint32_t)(exponent - 29) << 23)};
    FOR_EACH_PART(count, {
        const Vector x = v_load_part(in + i, part);
        const Vector kept = v_by_sign(vi_sub(vi_splat(limit), vf_abs(x)), x, v_zero());
        /* Each byte of this sum is its digit plus 128. */
        Vector digits = vi_add(vi_from_float(vf_mul(kept, factor)), vi_splat((int32_t)0x80808080u));
        if (!DOT_OFFSET) digits = v_xor(digits, vi_splat((int32_t)0x80808080u));
        for (int d = 0; d < INPUT_DIGITS; d++)
            vi_store_i8(scratch + d * pitch + i, vi_shift_right(digits, 8 * d),
                        v_part(VECTOR_LANES));
        if (vi_any_less(vf_abs(kept), vf_abs(x)))
            set_aside(&s, i, min_i32(i + VECTOR_LANES, count), limit);
    });
    return s;
}

TEMPLATE void digits_panel(const VectorDense *p, const SplitInput *s, const float *skip,
                           uint8_t *out, int32_t first, int blocks) {
    const uint8_t *panel = (const uint8_t *)p->weights + (ptrdiff_t)VECTOR_BYTES * first * p->words;
    const uint8_t *weights = panel, *in = s->digits;
    Vector sums[DENSE_BLOCKS][INPUT_DIGITS], totals[DENSE_BLOCKS];
    UNROLL
    for (int n = 0; n < blocks * INPUT_DIGITS; n++) {
        sums[n / INPUT_DIGITS][n % INPUT_DIGITS] =
            v_load(p->offsets + (first + n / INPUT_DIGITS) * VECTOR_LANES);
        OPAQUE_VECTOR(sums[n / INPUT_DIGITS][n % INPUT_DIGITS]);
    }
    for (int32_t word = p->words; word > 0; word--, in += 4, weights += blocks * VECTOR_BYTES) {
        UNROLL
        for (int n = 0; n < blocks * INPUT_DIGITS; n++) {
            Vector *sum = &sums[n / INPUT_DIGITS][n % INPUT_DIGITS];
            *sum = vi_dot(*sum, v_splat_at(in + n % INPUT_DIGITS * s->pitch),
                          v_load(weights + n / INPUT_DIGITS * VECTOR_BYTES));
        }
    }
    UNROLL
    for (int n = 0; n < blocks; n++) {
        Vector total = v_zero();
        UNROLL
        for (int d = INPUT_DIGITS - 1; d >= 0; d--) {
            OPAQUE_VECTOR(sums[n][d]);
            total = vf_fma(total, vf_splat(256), vf_from_int(sums[n][d]));
        }
        totals[n] = vf_mul(total, vf_splat(s->unit));
    }
    for (int32_t i = 0; i < s->aside_count; i++) {
        const int32_t k = s->aside[i];
        UNROLL
        for (int n = 0; n < blocks; n++) {
            const Vector four = v_load(panel + ((k >> 2) * blocks + n) * VECTOR_BYTES);
            const Vector weight = vi_shift_right(vi_shift_left(four, 24 - 8 * (k & 3)), 24);
            totals[n] = vf_fma(vf_from_int(weight), v_splat_at(s->values + k), totals[n]);
        }
    }
    UNROLL
    for (int n = 0; n < blocks; n++) dense_store_floats(p, skip, out, first + n, totals[n], 1);
}

KERNEL void packed_dense_digits(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin >= end) return;
    const SplitInput s =
        split_input(rows_in(arena, &p->in, 0), p->depth, rows_out(arena, &p->staged, 0));
    const float *skip = p->skip.slots ? rows_in(arena, &p->skip, 0) : NULL;
    uint8_t *out = rows_out(arena, &p->out, 0);
    FOR_EACH_PANEL(p, digits_panel(p, &s, skip, out, first, blocks));
}
