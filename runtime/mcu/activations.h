/* Activations of floats and of int16. The floats' are within a few millionths of the portable ones,
 * which take over far from zero, and take half their time. */
#pragma once

#include "../portable/curve.h"
#include "../portable/unary.h"
#include "routine.h"

#define LOG2_OF_E 1.44269504f

/* (2^r - 1) / r for |r| <= 1/2, from the constant term on. */
#define POWER_TERMS 0.693147144f, 0.240223513f, 0.0555050021f, 0.00966624542f, 0.00133335382f

/* For x >= 0, the normal distribution's tail is 0.5 / (1 + these terms in x, x^2...)^16: formula
 * 26.2.19 of Abramowitz and Stegun. */
#define TAIL_TERMS 0.049867347f, 0.0211410061f, 0.0032776263f, 3.80036e-5f, 4.88906e-5f, 5.383e-6f

/* False for NaN. A core compares integers faster than floats. */
INLINE int32_t is_within(float x, float limit) {
    return bits_of_float(x) << 1 < bits_of_float(limit) << 1;
}

/* A power of two, as scale * (1 + rest). */
typedef struct {
    float scale, rest;
} PowerOfTwo;

/* For |t| < 126. */
INLINE PowerOfTwo power_of_two(float t) {
    const float c[] = {POWER_TERMS};
    const int32_t biased = (int32_t)(t + 127.5f);
    const float r = t - (float)(biased - 127), square = r * r;
    const float low = c[0] + r * c[1], high = c[2] + r * c[3] + square * c[4];
    PowerOfTwo power = {float_from_bits((uint32_t)biased << 23), r * (low + square * high)};
    return power;
}

INLINE float quick_exp(float x) {
    if (!is_within(x, 80)) return float_exp(x);
    const PowerOfTwo e = power_of_two(x * LOG2_OF_E);
    return e.scale + e.scale * e.rest;
}

INLINE float quick_expm1(float x) {
    if (!is_within(x, 80)) return float_expm1(x);
    const PowerOfTwo e = power_of_two(x * LOG2_OF_E);
    return (e.scale - 1) + e.scale * e.rest;
}

/* factor * sigmoid(x) */
INLINE float quick_gated(float factor, float x) {
    if (!is_within(x, 80)) return factor * float_sigmoid(x);
    const PowerOfTwo e = power_of_two(x * -LOG2_OF_E);
    return factor / ((e.scale + 1) + e.scale * e.rest);
}

INLINE float quick_tanh(float x) {
    if (!is_within(x, 40)) return float_tanh(x);
    const PowerOfTwo e = power_of_two(x * (2 * LOG2_OF_E));
    const float less_one = (e.scale - 1) + e.scale * e.rest;
    return less_one / (less_one + 2);
}

INLINE float quick_gelu(float x) {
    const float c[] = {TAIL_TERMS}, size = float_abs(x), square = x * x, half = 0.5f * size;
    if (!is_within(x, 8)) return x < 0 ? 0 : x;
    float d = size * (c[0] + square * (c[2] + square * c[4])) +
              square * (c[1] + square * (c[3] + square * c[5])) + 1;
    d *= d, d *= d, d *= d, d *= d;
    return (0.5f * x + half) - half / d;
}

INLINE float quick_hard_swish(float x) {
    return is_within(x, 3) ? x * (x * (1.0f / 6) + 0.5f) : x < 0 ? 0 : x;
}

/* A routine takes any number of elements, and clamps them too. */
#define FLOAT_MAP_FIELDS(X) \
    X(Unary, unary)         \
    X(Constant, routine)
typedef struct {
    FLOAT_MAP_FIELDS(FIELD)
} FloatMap;

KERNEL void clamp_floats(const float *in, float *out, int32_t count, float low, float high) {
    for (int32_t i = 0; i < count; i++) out[i] = clamp_f32(in[i], low, high);
}

/* The body of a kernel that maps the rows of `map`, as many at a time as lie together: by the
 * routine, or else by `statement`, which has `in`, `out` and `count`. */
#define MAP_ROWS(Element, map, constants, statement)                                       \
    for (int32_t row = begin, rows; row < end; row += rows) {                              \
        rows = rows_unwrapped(&(map).in, row, row + rows_unwrapped(&(map).out, row, end)); \
        const Element *in = rows_in(arena, &(map).in, row);                                \
        Element *out = rows_out(arena, &(map).out, row);                                   \
        const int32_t count = rows * (map).count;                                          \
        if (can_call(p->routine)) {                                                        \
            AS_FUNCTION(Routine, p->routine)(in, out, constants, count, NULL);             \
            continue;                                                                      \
        }                                                                                  \
        statement;                                                                         \
    }

#define MAP_EACH_FLOAT(expression)                                                \
    const float alpha = p->unary.alpha, low = p->unary.low, high = p->unary.high; \
    (void)alpha;                                                                  \
    MAP_ROWS(float, p->unary, NULL, {                                             \
        for (int32_t i = 0; i < count; i++) {                                     \
            const float x = in[i];                                                \
            out[i] = expression;                                                  \
        }                                                                         \
        if (low > -float_infinity() || high < float_infinity())                   \
            clamp_floats(out, out, count, low, high);                             \
    })

KERNEL void map_identity(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end){
    MAP_ROWS(float, p->unary, NULL, clamp_floats(in, out, count, p->unary.low, p->unary.high))}

KERNEL void map_exp(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_exp(x));
}

KERNEL void map_tanh(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_tanh(x));
}

KERNEL void map_sigmoid(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_gated(1, x));
}

KERNEL void map_swish(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_gated(x, x));
}

KERNEL void map_gelu(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_gelu(x));
}

KERNEL void map_gelu_tanh(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_gated(x, x * (1.59576912f + 0.0713548163f * x * x)));
}

KERNEL void map_hard_swish(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(quick_hard_swish(x));
}

KERNEL void map_leaky_relu(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(x < 0 ? alpha * x : x);
}

KERNEL void map_elu(const FloatMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_EACH_FLOAT(x < 0 ? alpha * quick_expm1(x) : x);
}

#define CURVE_MAP_FIELDS(X) \
    X(Curve, curve)         \
    X(Constant, routine)
typedef struct {
    CURVE_MAP_FIELDS(FIELD)
} CurveMap;

KERNEL void map_curve(const CurveMap *p, uint8_t *arena, int32_t begin, int32_t end) {
    MAP_ROWS(int16_t, p->curve, p->curve.knots, {
        for (int32_t i = 0; i < count; i++) out[i] = curve_value(&p->curve, in[i]);
    })
}
