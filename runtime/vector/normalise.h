/* Twins of the portable float softmax and layer normalisation. */
#pragma once

#include "../portable/normalise.h"
#include "elementwise.h"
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

INLINE void softmax_long(const float *in, float *out, int32_t vectors, int32_t count, Vector beta) {
    for (; vectors > 0; vectors--, in += count, out += count) {
        Vector top = v_splat_at(in), sum;
        FOR_EACH_PART(count, top = vf_max(v_keep(v_load_part(in + i, part), part, top), top));
        top = vf_max_across(top, VECTOR_LANES);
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

KERNEL void vector_softmax_f32(const Normalising *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_FLAT_VECTORS({
        if (VECTOR_LANES % p->count == 0)
            softmax_short(in, out, vectors, p->count, vf_splat(p->constant));
        else
            softmax_long(in, out, vectors, p->count, vf_splat(p->constant));
    });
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
