/* Softmax, layer norm and reductions. */
#pragma once

#include "../portable/normalise.h"
#include "../portable/reduce.h"
#include "activations.h"
#include "runs.h"

/* `routine` takes any number of vectors. `exps` does only the middle of a softmax: its constant is
 * the largest value, which it replaces by the sum. */
#define FLOAT_VECTORS_FIELDS(X) \
    X(Normalising, normalising) \
    X(Constant, exps)           \
    X(Constant, routine)
typedef struct {
    FLOAT_VECTORS_FIELDS(FIELD)
} FloatVectors;

#define NORMALISE_VECTORS(function)                                                   \
    const Normalising *n = &p->normalising;                                           \
    for (int32_t row = begin, rows; row < end; row += rows) {                         \
        rows = rows_unwrapped(&n->in, row, row + rows_unwrapped(&n->out, row, end));  \
        const float *in = rows_in(arena, &n->in, row);                                \
        float *out = rows_out(arena, &n->out, row);                                   \
        if (can_call(p->routine)) {                                                   \
            AS_FUNCTION(Routine, p->routine)(in, out, NULL, rows * n->vectors, NULL); \
            continue;                                                                 \
        }                                                                             \
        for (int32_t v = 0; v < rows * n->vectors; v++)                               \
            function(p, in + v * n->count, out + v * n->count);                       \
    }

INLINE void quick_softmax(const FloatVectors *vectors, const float *in, float *out) {
    const Normalising *p = &vectors->normalising;
    const float beta = p->constant;
    float top = in[0], sum;
    UNROLL_TILE for (int32_t i = 1; i < p->count; i++) top = in[i] > top ? in[i] : top;
    if (can_call(vectors->exps)) {
        sum = top;
        AS_FUNCTION(Routine, vectors->exps)(in, out, &sum, p->count, NULL);
    } else {
        SUM_FLOATS(sum, p->count, out[k] = quick_exp((in[k] - top) * beta));
    }
    const float factor = 1 / sum;
    UNROLL_TILE for (int32_t i = 0; i < p->count; i++) out[i] *= factor;
}

KERNEL void vectors_softmax(const FloatVectors *p, uint8_t *arena, int32_t begin, int32_t end) {
    NORMALISE_VECTORS(quick_softmax);
}

INLINE void quick_layer_norm(const FloatVectors *vectors, const float *in, float *out) {
    standardise_floats(&vectors->normalising, in, out);
}

KERNEL void vectors_layer_norm(const FloatVectors *p, uint8_t *arena, int32_t begin, int32_t end) {
    NORMALISE_VECTORS(quick_layer_norm);
}

/* The table has all 256 entries, and a total fits 32 bits. `total` gives a vector's largest value
 * and its total; `shares` takes the first of those, and the ShareScale. */
#define TABLED_SOFTMAX_FIELDS(X) \
    X(FixedSoftmax, softmax)     \
    X(Constant, total)           \
    X(Constant, shares)
typedef struct {
    TABLED_SOFTMAX_FIELDS(FIELD)
} TabledSoftmax;

INLINE void quick_softmax_i8(const TabledSoftmax *p, const int8_t *in, int8_t *out) {
    const int32_t count = p->softmax.count, *exps = p->softmax.exps;
    if (can_call(p->total)) {
        int32_t words[3];
        AS_FUNCTION(Routine, p->total)(in, words, exps, count, NULL);
        const ShareScale scale = share_scale(words[1], 8);
        words[1] = (int32_t)scale.factor, words[2] = scale.shift;
        AS_FUNCTION(Routine, p->shares)(in, out, exps, count, words);
        return;
    }
    int32_t top = INT8_MIN;
    uint32_t total = 0;
    UNROLL_TILE for (int32_t i = 0; i < count; i++) top = max_i32(top, in[i]);
    UNROLL_TILE for (int32_t i = 0; i < count; i++) total += exp_in_total(exps[top - in[i]]);
    const ShareScale scale = share_scale((int32_t)total, 8);
    UNROLL_TILE for (int32_t i = 0; i < count; i++) out[i] =
        (int8_t)stored_share(scale, exps[top - in[i]], 8);
}

KERNEL void vectors_softmax_i8(const TabledSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    const FixedSoftmax *s = &p->softmax;
    for (int32_t row = begin; row < end; row++) {
        const int8_t *in = rows_in(arena, &s->in, row);
        int8_t *out = rows_out(arena, &s->out, row);
        for (int32_t v = 0; v < s->vectors; v++)
            quick_softmax_i8(p, in + v * s->count, out + v * s->count);
    }
}

/* The routine gives one vector's sum. */
#define VECTOR_SUMS_FIELDS(X) \
    X(Reduction, reduction)   \
    X(Constant, routine)
typedef struct {
    VECTOR_SUMS_FIELDS(FIELD)
} VectorSums;

/* A quantised sum or mean over the last axis. */
KERNEL void vectors_sum(const VectorSums *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Reduction *r = &p->reduction;
    const int32_t offset = (int32_t)(0u - (uint32_t)r->in_zero * (uint32_t)r->count);
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &r->in, row);
        void *out = rows_out(arena, &r->out, row);
        for (int32_t v = 0; v < r->outer; v++, in += r->count * r->width) {
            int32_t sum = 0, by_routine;
            if (can_call(p->routine)) {
                AS_FUNCTION(Routine, p->routine)(in, &by_routine, NULL, r->count, NULL);
                sum = by_routine;
            } else {
                UNROLL_TILE for (int32_t i = 0; i < r->count; i++) sum =
                    add_wrapping(sum, load_signed(in, i, r->width));
            }
            store_signed(out, v, r->width, requant(&r->requant, add_wrapping(sum, offset), 0));
        }
    }
}

/* The largest or least of each channel, over all the input's rows of `pixels` pixels. The routine
 * takes pixels as runs. */
#define EXTREMES_FIELDS(X) \
    X(Rows, in)            \
    X(Rows, out)           \
    X(int32_t, pixels)     \
    X(int32_t, channels)   \
    X(Runs, runs)
typedef struct {
    EXTREMES_FIELDS(FIELD)
} Extremes;

INLINE void keep_extremes(const Extremes *p, const void *in, void *out) {
    const int32_t size = p->runs.size, kind = p->runs.kind;
    UNROLL_TILE for (int32_t c = 0; c < p->channels; c++) {
        if (size == (int32_t)sizeof(float)) {
            ((float *)out)[c] = combine_floats(kind, ((float *)out)[c], ((const float *)in)[c]);
        } else {
            const int32_t x = load_signed(out, c, size), y = load_signed(in, c, size);
            store_signed(out, c, size, kind == RUN_MAX ? max_i32(x, y) : min_i32(x, y));
        }
    }
}

KERNEL void vectors_extremes(const Extremes *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t bytes = p->channels * p->runs.size;
    void *out = rows_out(arena, &p->out, 0);
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        if (!row) memcpy(out, in, (size_t)bytes);
        if (can_call(p->runs.routine))
            AS_FUNCTION(Routine, p->runs.routine)(out, out, in, rows * p->pixels, NULL);
        else
            for (int32_t i = 0; i < rows * p->pixels; i++) keep_extremes(p, in + i * bytes, out);
    }
}
