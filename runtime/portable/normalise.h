/* Softmax and layer normalisation, on rows of `vectors` vectors of `count` elements. */
#pragma once

#include "fixed.h"
#include "sums.h"

#include <math.h>

/* `constant` is a softmax's beta, or a layer norm's epsilon. */
#define NORMALISING_FIELDS(X) \
    X(Rows, in)               \
    X(Rows, out)              \
    X(int32_t, vectors)       \
    X(int32_t, count)         \
    X(float, constant)
typedef struct {
    NORMALISING_FIELDS(FIELD)
} Normalising;

/* Calls function(p, in, out) for each vector. */
#define FOR_EACH_VECTOR(In, Out, function)                      \
    for (int32_t row = begin; row < end; row++) {               \
        const In *in = rows_in(arena, &p->in, row);             \
        Out *out = rows_out(arena, &p->out, row);               \
        for (int32_t v = 0; v < p->vectors; v++)                \
            function(p, in + v * p->count, out + v * p->count); \
    }

INLINE void softmax_floats(const Normalising *p, const float *in, float *out) {
    float top = in[0], sum;
    for (int32_t i = 1; i < p->count; i++) top = in[i] > top ? in[i] : top;
    SUM_FLOATS(sum, p->count, out[k] = float_exp((in[k] - top) * p->constant));
    float factor = 1 / sum;
    for (int32_t i = 0; i < p->count; i++) out[i] *= factor;
}

KERNEL void softmax_f32(const Normalising *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(float, float, softmax_floats);
}

INLINE void standardise_floats(const Normalising *p, const float *in, float *out) {
    float sum, squares;
    SUM_FLOATS(sum, p->count, in[k]);
    float mean = sum / (float)p->count;
    SUM_FLOATS(squares, p->count, (in[k] - mean) * (in[k] - mean));
    float factor = 1 / sqrtf(squares / (float)p->count + p->constant);
    for (int32_t i = 0; i < p->count; i++) out[i] = (in[i] - mean) * factor;
}

KERNEL void layer_norm_f32(const Normalising *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(float, float, standardise_floats);
}

/* From int8, exps[d] is the exponential d steps below the maximum, with 31 fraction bits; past
 * `entries` it is 0. From int16, `exps` and `reciprocals` are tables of 513 int16 to interpolate
 * in, and the factor scales a difference to the first. */
#define FIXED_SOFTMAX_FIELDS(X) \
    X(Rows, in)                 \
    X(Rows, out)                \
    X(int32_t, vectors)         \
    X(int32_t, count)           \
    X(Constant, exps)           \
    X(int32_t, entries)         \
    X(Constant, reciprocals)    \
    X(int32_t, multiplier)      \
    X(int32_t, exponent)
typedef struct {
    FIXED_SOFTMAX_FIELDS(FIELD)
} FixedSoftmax;

/* How far a positive number shifts left until its top bit is set. */
INLINE int32_t leading_zeros(uint32_t value) {
    int32_t zeros = 0;
    while (zeros < 31 && !(value << zeros >> 31)) zeros++;
    return zeros;
}

/* 1 / (1 + a) with 31 fraction bits, by three of Newton's steps from 48/17 - 32/17 * (1 + a) / 2.
 */
INLINE int32_t reciprocal_q31(int32_t a) {
    int32_t half = (int32_t)(((int64_t)a + ((int64_t)1 << 31)) >> 1);
    int32_t x = 1515870810 + multiply_q31(half, -1010580540);
    for (int32_t i = 0; i < 3; i++)
        x += saturate_32((int64_t)multiply_q31(x, (INT32_C(1) << 29) - multiply_q31(half, x)) * 4);
    return saturate_32((int64_t)x * 2);
}

INLINE int32_t largest_signed(const void *in, int32_t count, int32_t size) {
    int32_t top = INT32_MIN;
    for (int32_t i = 0; i < count; i++) top = max_i32(top, load_signed(in, i, size));
    return top;
}

INLINE int32_t tabled_exp(const FixedSoftmax *p, int32_t below) {
    return below < p->entries ? ((const int32_t *)p->exps)[below] : 0;
}

INLINE void softmax_bytes(const FixedSoftmax *p, const int8_t *in, void *out, int32_t size) {
    int32_t top = largest_signed(in, p->count, 1), bits = 8 * size;
    int64_t total = 0;
    for (int32_t i = 0; i < p->count; i++) total += shift_rounding(tabled_exp(p, top - in[i]), 12);
    int32_t excess = 0;
    for (; total > INT32_MAX; total >>= 1) excess++;
    int32_t zeros = leading_zeros((uint32_t)total);
    int32_t factor = reciprocal_q31((int32_t)(((uint32_t)total << zeros) - 0x80000000u));
    for (int32_t i = 0; i < p->count; i++) {
        int32_t share = multiply_q31(factor, tabled_exp(p, top - in[i]));
        share = (int32_t)shift_rounding(share, 43 - bits - zeros + excess);
        store_signed(out, i, size,
                     min_i32(share, (INT32_C(1) << bits) - 1) - (INT32_C(1) << (bits - 1)));
    }
}

INLINE void softmax_to_bytes(const FixedSoftmax *p, const int8_t *in, int8_t *out) {
    softmax_bytes(p, in, out, 1);
}

INLINE void softmax_to_halves(const FixedSoftmax *p, const int8_t *in, int16_t *out) {
    softmax_bytes(p, in, out, 2);
}

KERNEL void softmax_i8(const FixedSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int8_t, int8_t, softmax_to_bytes);
}

KERNEL void softmax_i8_to_i16(const FixedSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int8_t, int16_t, softmax_to_halves);
}

INLINE int32_t interpolate_i16(const int16_t *table, int32_t value) {
    value = clamp_i32(value, INT16_MIN, INT16_MAX);
    const int16_t *entry = table + 256 + (value >> 7);
    return entry[0] + ((((int32_t)entry[1] - entry[0]) * (value & 127) + 64) >> 7);
}

INLINE void softmax_halves(const FixedSoftmax *p, const int16_t *in, int16_t *out) {
    int32_t top = largest_signed(in, p->count, 2);
    int64_t total = 0;
    for (int32_t i = 0; i < p->count; i++) {
        int32_t below = rescale(in[i] - top, p->multiplier, p->exponent);
        out[i] = (int16_t)interpolate_i16(p->exps, below + 32767);
        total += out[i];
    }
    total = saturate_32(total);
    int32_t zeros = leading_zeros((uint32_t)total);
    int32_t factor = interpolate_i16(
        p->reciprocals, (int32_t)(((total << (zeros - 1)) + (INT32_C(1) << 13)) >> 14) - 98304);
    for (int32_t i = 0; i < p->count; i++)
        out[i] =
            (int16_t)clamp_i32((int32_t)shift_rounding(out[i] * factor, 31 - zeros), 0, INT16_MAX);
}

KERNEL void softmax_i16(const FixedSoftmax *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_VECTOR(int16_t, int16_t, softmax_halves);
}
