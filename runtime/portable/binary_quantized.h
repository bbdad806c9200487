/* Sums, differences, their squares, and products of quantised operands. */
#pragma once

#include "binary.h"

#define SCALING_FIELDS(X)  \
    X(int32_t, zero)       \
    X(int32_t, multiplier) \
    X(int32_t, exponent)
typedef struct {
    SCALING_FIELDS(FIELD)
} Scaling;

/* A product uses the factor of `out` alone. `sign` is -1 in a difference. */
#define QUANTIZED_PAIR_FIELDS(X) \
    X(Operands, operands)        \
    X(Scaling, a)                \
    X(Scaling, b)                \
    X(Scaling, out)              \
    X(int32_t, shift)            \
    X(int32_t, sign)             \
    X(int32_t, low)              \
    X(int32_t, high)
typedef struct {
    QUANTIZED_PAIR_FIELDS(FIELD)
} QuantizedPair;

INLINE int32_t pair_result(const QuantizedPair *p, int32_t value) {
    int32_t scaled = rescale(value, p->out.multiplier, p->out.exponent);
    return clamp_i32(scaled, p->low - p->out.zero, p->high - p->out.zero) + p->out.zero;
}

INLINE int32_t pair_terms(const QuantizedPair *p, int32_t x, int32_t y) {
    x = rescale((x - p->a.zero) * (INT32_C(1) << p->shift), p->a.multiplier, p->a.exponent);
    y = rescale((y - p->b.zero) * (INT32_C(1) << p->shift), p->b.multiplier, p->b.exponent);
    return x + p->sign * y;
}

INLINE int32_t pair_sum(const QuantizedPair *p, int32_t x, int32_t y) {
    return pair_result(p, pair_terms(p, x, y));
}

INLINE int32_t pair_square(const QuantizedPair *p, int32_t x, int32_t y) {
    const int32_t difference = pair_terms(p, x, y);
    return pair_result(p, difference * difference);
}

INLINE int32_t pair_product(const QuantizedPair *p, int32_t x, int32_t y) {
    return pair_result(p, (x - p->a.zero) * (y - p->b.zero));
}

#define COMBINE_QUANTIZED(T, function) \
    FOR_EACH_PAIR(&p->operands,        \
                  ((T *)out)[i] = (T)function(p, ((const T *)a)[ia], ((const T *)b)[ib]))

KERNEL void binary_add_i8(const QuantizedPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_QUANTIZED(int8_t, pair_sum);
}

KERNEL void binary_add_i16(const QuantizedPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_QUANTIZED(int16_t, pair_sum);
}

KERNEL void binary_squared_difference_i8(const QuantizedPair *p, uint8_t *arena, int32_t begin,
                                         int32_t end) {
    COMBINE_QUANTIZED(int8_t, pair_square);
}

KERNEL void binary_squared_difference_i16(const QuantizedPair *p, uint8_t *arena, int32_t begin,
                                          int32_t end) {
    COMBINE_QUANTIZED(int16_t, pair_square);
}

KERNEL void binary_mul_i8(const QuantizedPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_QUANTIZED(int8_t, pair_product);
}

KERNEL void binary_mul_i16(const QuantizedPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_QUANTIZED(int16_t, pair_product);
}
