/* Twins of the portable float softmax, and of layer normalisation. */
#pragma once

#include "../portable/normalise.h"
#include "elementwise.h"
#include "fixed.h"
#include "fold.h"
#include "sums.h"

/* Runs `statement` on `vectors` vectors that lie back to back at `in` and `out`. */
#define FOR_FLAT_VECTORS(statement)                                                              \
    for (int32_t row = begin, rows, bytes = 4 * p->vectors * p->count; row < end; row += rows) { \
        rows = rows_flat(&p->in, bytes, &p->out, bytes, row, end);                               \
        const float *in = rows_in(arena, &p->in, row);                                           \
        float *out = rows_out(arena, &p->out, row);                                              \
        const int32_t vectors = rows * p->vectors;                                               \
        statement;                                                                               \
    }

/* Several fit in a register, as their length is a small power of two. */
INLINE void softmax_short(const float *in, float *out, int32_t vectors, int32_t count,
                          Vector beta) {
    FOR_EACH_PART(vectors * count, {
        Vector x = v_load_part(in + i, part);
        Vector e = vf_exp(vf_mul(vf_sub(x, vf_max_across(x, count)), beta));
        v_store_part(out + i, vf_div(e, vf_sum_across(e, count)), part);
    });
}

INLINE Vector largest_along(const float *in, int32_t count) {
    Vector top = v_splat_at(in);
    FOR_EACH_PART(count, top = vf_max(v_keep(v_load_part(in + i, part), part, top), top));
    return vf_max_across(top, VECTOR_LANES);
}

INLINE void softmax_long(const float *in, float *out, int32_t vectors, int32_t count, Vector beta) {
    for (; vectors > 0; vectors--, in += count, out += count) {
        Vector top = largest_along(in, count), sum;
        SUM_ALONG(sum, count, {
            Vector e = vf_exp(vf_mul(vf_sub(v_load_part(in + first + i, part), top), beta));
            block_sum = vf_add(block_sum, v_keep(e, part, v_zero()));
            v_store_part(out + first + i, e, part);
        });
        Vector factor = vf_div(vf_splat(1), sum);
        FOR_EACH_PART(count,
                      v_store_part(out + i, vf_mul(v_load_part(out + i, part), factor), part));
    }
}

/* SOFTMAX_TOGETHER vectors of up to SUM_BLOCK, in step: one alone would mostly wait for itself. */
#define SOFTMAX_TOGETHER 4

INLINE void softmax_together(const float *in, float *out, int32_t count, Vector beta) {
    Vector tops[SOFTMAX_TOGETHER], sums[SOFTMAX_TOGETHER];
    UNROLL
    for (int v = 0; v < SOFTMAX_TOGETHER; v++) {
        tops[v] = largest_along(in + v * count, count);
        sums[v] = v_zero();
    }
    for (int32_t i = 0; i < count; i += VECTOR_LANES) {
        const Part part = v_part(count - i);
        Vector e[SOFTMAX_TOGETHER];
        UNROLL
        for (int v = 0; v < SOFTMAX_TOGETHER; v++) {
            e[v] = v_keep(vf_sub(v_load_part(in + v * count + i, part), tops[v]), part, v_zero());
            e[v] = vf_exp(vf_mul(e[v], beta));
            sums[v] = vf_add(sums[v], v_keep(e[v], part, v_zero()));
        }
        UNROLL
        for (int v = 0; v < SOFTMAX_TOGETHER; v++) v_store_part(out + v * count + i, e[v], part);
    }
    UNROLL
    for (int v = 0; v < SOFTMAX_TOGETHER; v++)
        sums[v] = vf_div(vf_splat(1), vf_sum_across(sums[v], VECTOR_LANES));
    for (int32_t i = 0; i < count; i += VECTOR_LANES) {
        const Part part = v_part(count - i);
        Vector e[SOFTMAX_TOGETHER];
        UNROLL
        for (int v = 0; v < SOFTMAX_TOGETHER; v++) e[v] = v_load_part(out + v * count + i, part);
        UNROLL
        for (int v = 0; v < SOFTMAX_TOGETHER; v++)
            v_store_part(out + v * count + i, vf_mul(e[v], sums[v]), part);
    }
}

INLINE void softmax_vectors(const float *in, float *out, int32_t vectors, int32_t count,
                            Vector beta) {
    if (VECTOR_LANES % count == 0) {
        softmax_short(in, out, vectors, count, beta);
        return;
    }
    int32_t v = 0;
    for (; count <= SUM_BLOCK && v + SOFTMAX_TOGETHER <= vectors; v += SOFTMAX_TOGETHER)
        softmax_together(in + v * count, out + v * count, count, beta);
    softmax_long(in + v * count, out + v * count, vectors - v, count, beta);
}

KERNEL void vector_softmax_f32(const Normalising *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_FLAT_VECTORS(softmax_vectors(in, out, vectors, p->count, vf_splat(p->constant)));
}

INLINE void standardise_vectors(const float *in, float *out, int32_t vectors, int32_t count,
                                float epsilon) {
    for (; vectors > 0; vectors--, in += count, out += count) {
        Vector sum, squares;
        SUM_ALONG(sum, count, block_sum = vf_add(block_sum, v_load_part(in + first + i, part)));
        Vector mean = vf_div(sum, vf_splat((float)count));
        SUM_ALONG(squares, count, {
            Vector x = v_keep(vf_sub(v_load_part(in + first + i, part), mean), part, v_zero());
            block_sum = vf_fma(x, x, block_sum);
        });
        float variance = vf_first(squares) / (float)count;
        Vector factor = vf_splat(1 / sqrtf(variance + epsilon));
        FOR_EACH_PART(
            count,
            v_store_part(out + i, vf_mul(vf_sub(v_load_part(in + i, part), mean), factor), part));
    }
}

KERNEL void vector_layer_norm_f32(const Normalising *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    FOR_FLAT_VECTORS(standardise_vectors(in, out, vectors, p->count, p->constant));
}

/* The squares are added in two halves, each of which fits a word. */
TEMPLATE void standardise_lanes(const FixedNorm *p, const void *in, void *out, int32_t size) {
    const int32_t count = p->count, bits = 31 - 8 * size, highest = (1 << (8 * size - 1)) - 1,
                  shift = p->shift;
    Vector sums = v_zero(), highs = v_zero(), lows = v_zero();
    FOR_EACH_PART(count, {
        const Vector x = vi_load_width(in, i, size, part), square = vi_mul(x, x);
        sums = vi_add(sums, x);
        highs = vi_add(highs, vi_shift_right(square, 15));
        lows = vi_add(lows, v_and(square, vi_splat(0x7fff)));
    });
    const int32_t sum = vi_first(fold_across(sums, FOLD_INT_SUM));
    int64_t squares = vi_first(fold_across(lows, FOLD_INT_SUM));
    if (size > 1) squares += (int64_t)vi_first(fold_across(highs, FOLD_INT_SUM)) << 15;
    const Vector factor = vi_splat(inverse_deviation(p, sum, squares));
    const Vector mean = vi_splat((int32_t)(sum * ((int64_t)1 << bits) / count));
    FOR_EACH_PART(count, {
        const Vector distance = vi_sub(vi_shift_left(vi_load_width(in, i, size, part), bits), mean);
        const Vector z = vi_shift_right(vi_add(vi_mul_shift(distance, factor, 31), vi_splat(1)), 1);
        Vector y = vi_add(vi_mul_shift(z, v_load_part(p->gains + i, part), shift),
                          v_load_part(p->offsets + i, part));
        y = vi_clamp(vi_shift_right(y, 8), vi_splat(-highest - 1), vi_splat(highest));
        vi_store_width(out, i, size, y, part);
    });
}

INLINE void standardise_i8_lanes(const FixedNorm *p, const int8_t *in, int8_t *out) {
    standardise_lanes(p, in, out, 1);
}

INLINE void standardise_i16_lanes(const FixedNorm *p, const int16_t *in, int16_t *out) {
    standardise_lanes(p, in, out, 2);
}

KERNEL void vector_layer_norm_i8(const FixedNorm *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int8_t, int8_t, standardise_i8_lanes);
}

KERNEL void vector_layer_norm_i16(const FixedNorm *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int16_t, int16_t, standardise_i16_lanes);
}
