/* Functions of two operands that broadcast. */
#pragma once

#include "functions.h"
#include "integers.h"
#include "strides.h"

#include <math.h>

#define OPERANDS_FIELDS(X) \
    X(Rows, a)             \
    X(Rows, b)             \
    X(Rows, out)           \
    X(Extent, extent)      \
    X(Strides, a_strides)  \
    X(Strides, b_strides)
typedef struct {
    OPERANDS_FIELDS(FIELD)
} Operands;

/* Runs `statement` for element i of the row `out`, and elements ia and ib of the rows `a` and `b`.
 */
#define FOR_EACH_PAIR(o, statement)                                                      \
    for (int32_t row = begin; row < end; row++) {                                        \
        const void *a = rows_in(arena, &(o)->a, row), *b = rows_in(arena, &(o)->b, row); \
        void *out = rows_out(arena, &(o)->out, row);                                     \
        const int32_t a_step = (o)->a_strides.step, b_step = (o)->b_strides.step;        \
        for (int32_t block = 0, i = 0; block < (o)->extent.blocks; block++) {            \
            int32_t a_start = block_start(&(o)->extent, &(o)->a_strides, block);         \
            int32_t b_start = block_start(&(o)->extent, &(o)->b_strides, block);         \
            for (int32_t run = 0; run < (o)->extent.runs; run++) {                       \
                int32_t ia = a_start + run * (o)->a_strides.run;                         \
                int32_t ib = b_start + run * (o)->b_strides.run;                         \
                for (int32_t stop = i + (o)->extent.count; i < stop; i++) {              \
                    statement;                                                           \
                    ia += a_step;                                                        \
                    ib += b_step;                                                        \
                }                                                                        \
            }                                                                            \
        }                                                                                \
    }

#define FLOAT_PAIR_FIELDS(X) \
    X(Operands, operands)    \
    X(float, low)            \
    X(float, high)
typedef struct {
    FLOAT_PAIR_FIELDS(FIELD)
} FloatPair;

#define INTEGER_PAIR_FIELDS(X) \
    X(Operands, operands)      \
    X(int32_t, width)
typedef struct {
    INTEGER_PAIR_FIELDS(FIELD)
} IntegerPair;

/* Bodies of kernels whose result is an expression in `x` and `y`. */
#define WITH_FLOATS(statement)                                    \
    FOR_EACH_PAIR(&p->operands, float x = ((const float *)a)[ia]; \
                  float y = ((const float *)b)[ib]; statement)
#define WITH_INTEGERS(statement)                                           \
    FOR_EACH_PAIR(&p->operands, int64_t x = load_integer(a, ia, p->width); \
                  int64_t y = load_integer(b, ib, p->width); statement)
#define COMBINE_FLOATS(result) WITH_FLOATS(((float *)out)[i] = clamp_f32(result, p->low, p->high))
#define COMPARE_FLOATS(result) WITH_FLOATS(((uint8_t *)out)[i] = (result))
#define COMBINE_INTEGERS(result) WITH_INTEGERS(store_integer(out, i, p->width, result))
#define COMPARE_INTEGERS(result) WITH_INTEGERS(((uint8_t *)out)[i] = (result))

INLINE float float_floor_mod(float x, float y) {
    float rest = fmodf(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

KERNEL void binary_add_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(x + y);
}

KERNEL void binary_sub_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(x - y);
}

KERNEL void binary_mul_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS((x * y));
}

KERNEL void binary_div_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(x / y);
}

KERNEL void binary_min_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(float_min(x, y));
}

KERNEL void binary_max_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(float_max(x, y));
}

KERNEL void binary_pow_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(powf(x, y));
}

KERNEL void binary_floor_div_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(float_floor(x / y));
}

KERNEL void binary_floor_mod_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(float_floor_mod(x, y));
}

KERNEL void binary_remainder_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(fmodf(x, y));
}

KERNEL void binary_prelu_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_FLOATS(x < 0 ? x * y : x);
}

KERNEL void binary_squared_difference_f32(const FloatPair *p, uint8_t *arena, int32_t begin,
                                          int32_t end) {
    COMBINE_FLOATS((x - y) * (x - y));
}

KERNEL void binary_equal_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMPARE_FLOATS(x == y);
}

KERNEL void binary_less_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMPARE_FLOATS(x < y);
}

KERNEL void binary_less_equal_f32(const FloatPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMPARE_FLOATS(x <= y);
}

KERNEL void binary_add_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(wrapping_sum(x, y));
}

KERNEL void binary_sub_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(wrapping_sum(x, wrapping_product(y, -1)));
}

KERNEL void binary_mul_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(wrapping_product(x, y));
}

KERNEL void binary_div_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(safe_quotient(x, y));
}

KERNEL void binary_min_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(x < y ? x : y);
}

KERNEL void binary_max_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(x > y ? x : y);
}

KERNEL void binary_pow_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(integer_power(x, y));
}

KERNEL void binary_floor_div_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(safe_quotient(x, y) - quotient_rounds_up(x, y));
}

KERNEL void binary_floor_mod_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(safe_remainder(x, y) + (quotient_rounds_up(x, y) ? y : 0));
}

KERNEL void binary_remainder_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(safe_remainder(x, y));
}

KERNEL void binary_prelu_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMBINE_INTEGERS(x < 0 ? wrapping_product(x, y) : x);
}

KERNEL void binary_squared_difference_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                          int32_t end) {
    COMBINE_INTEGERS(integer_power(wrapping_sum(x, wrapping_product(y, -1)), 2));
}

KERNEL void binary_equal_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMPARE_INTEGERS(x == y);
}

KERNEL void binary_less_int(const IntegerPair *p, uint8_t *arena, int32_t begin, int32_t end) {
    COMPARE_INTEGERS(x < y);
}

KERNEL void binary_less_equal_int(const IntegerPair *p, uint8_t *arena, int32_t begin,
                                  int32_t end) {
    COMPARE_INTEGERS(x <= y);
}
