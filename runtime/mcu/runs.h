/* Arithmetic on two operands under any broadcast, and conversions. Each kernel is compiled for its
 * layer, so that what it chooses here by its parameters costs nothing. */
#pragma once

#include "../portable/binary_quantized.h"
#include "../portable/convert.h"
#include "routine.h"

enum { RUN_ADD, RUN_SUB, RUN_MUL, RUN_DIV, RUN_MIN, RUN_MAX, RUN_PRELU, RUN_SQUARE };

/* Elements have `size` bytes. Where the rows `merge`, the runs of one follow those of the last. The
 * routine takes any number of runs. */
#define RUNS_FIELDS(X) \
    X(int32_t, kind)   \
    X(int32_t, size)   \
    X(int32_t, merge)  \
    X(Constant, routine)
typedef struct {
    RUNS_FIELDS(FIELD)
} Runs;

#define FLOAT_RUNS_FIELDS(X) \
    X(FloatPair, pair)       \
    X(Runs, runs)
typedef struct {
    FLOAT_RUNS_FIELDS(FIELD)
} FloatRuns;

#define QUANTIZED_RUNS_FIELDS(X) \
    X(QuantizedPair, pair)       \
    X(Runs, runs)
typedef struct {
    QUANTIZED_RUNS_FIELDS(FIELD)
} QuantizedRuns;

INLINE int32_t rows_merged(const Operands *o, int32_t row, int32_t end) {
    end = row + rows_unwrapped(&o->out, row, end);
    if (o->a_strides.run) end = row + rows_unwrapped(&o->a, row, end);
    return o->b_strides.run ? rows_unwrapped(&o->b, row, end) : end - row;
}

/* Calls function(p, a, b, out) for each run. */
#define FOR_EACH_RUN(function)                                                              \
    const Operands *o = &p->pair.operands;                                                  \
    const int32_t size = p->runs.size, bytes = o->extent.count * size;                      \
    for (int32_t row = begin, rows; row < end; row += rows) {                               \
        rows = p->runs.merge ? rows_merged(o, row, end) : 1;                                \
        const int32_t runs = rows * o->extent.runs;                                         \
        uint8_t *out = rows_out(arena, &o->out, row);                                       \
        for (int32_t block = 0; block < o->extent.blocks; block++, out += runs * bytes) {   \
            const uint8_t *a = rows_in(arena, &o->a, row), *b = rows_in(arena, &o->b, row); \
            a += block_start(&o->extent, &o->a_strides, block) * size;                      \
            b += block_start(&o->extent, &o->b_strides, block) * size;                      \
            if (can_call(p->runs.routine)) {                                                \
                AS_FUNCTION(Routine, p->runs.routine)(a, out, b, runs, NULL);               \
                continue;                                                                   \
            }                                                                               \
            for (int32_t run = 0; run < runs; run++)                                        \
                function(p, (const void *)(a + run * o->a_strides.run * size),              \
                         (const void *)(b + run * o->b_strides.run * size),                 \
                         (void *)(out + run * bytes));                                      \
        }                                                                                   \
    }

INLINE float combine_floats(int32_t kind, float x, float y) {
    switch (kind) {
    case RUN_ADD: return x + y;
    case RUN_SUB: return x - y;
    case RUN_MUL: return x * y;
    case RUN_DIV: return x / y;
    case RUN_MIN: return float_min(x, y);
    case RUN_MAX: return float_max(x, y);
    default: return x < 0 ? x * y : x;
    }
}

INLINE void run_of_floats(const FloatRuns *p, const float *a, const float *b, float *out) {
    const Operands *o = &p->pair.operands;
    const float first_a = a[0], first_b = b[0], low = p->pair.low, high = p->pair.high;
    UNROLL_TILE for (int32_t i = 0; i < o->extent.count; i++) {
        float value = combine_floats(p->runs.kind, o->a_strides.step ? a[i] : first_a,
                                     o->b_strides.step ? b[i] : first_b);
        if (low > -float_infinity()) value = value < low ? low : value;
        if (high < float_infinity()) value = value > high ? high : value;
        out[i] = value;
    }
}

KERNEL void runs_f32(const FloatRuns *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_RUN(run_of_floats);
}

/* As `rescale` of half of `twice`, for an exponent of at most 0. The multiplier may be negative. */
INLINE int32_t rescale_half(int32_t twice, int32_t multiplier, int32_t exponent) {
    const int32_t value = (int32_t)(((int64_t)twice * multiplier + ((int64_t)1 << 31)) >> 32);
    return exponent ? (value + (value >> 31) + (INT32_C(1) << (-exponent - 1))) >> -exponent
                    : value;
}

/* The coarser operand of a sum has a factor of a half, which only lessens its shift. */
INLINE int32_t is_half(const Scaling *s, int32_t shift) {
    return shift && !s->exponent && s->multiplier == INT32_C(1) << 30;
}

/* An operand of a sum, or of a product. */
INLINE int32_t run_term(const QuantizedRuns *p, const Scaling *s, const void *data, int32_t i) {
    const int32_t x = load_signed(data, i, p->runs.size) - s->zero, shift = p->pair.shift;
    if (p->runs.kind == RUN_MUL) return x;
    if (is_half(s, shift)) return x * (INT32_C(1) << (shift - 1));
    return rescale_half(x * (INT32_C(2) << shift), s->multiplier, s->exponent);
}

/* Twice a product of int16 fits 32 bits only with its sign turned. */
INLINE void run_of_quantized(const QuantizedRuns *p, const void *a, const void *b, void *out) {
    const QuantizedPair *q = &p->pair;
    const Operands *o = &q->operands;
    const int32_t first_a = run_term(p, &q->a, a, 0), first_b = run_term(p, &q->b, b, 0);
    const int32_t kind = p->runs.kind, sums = kind == RUN_ADD || kind == RUN_SUB;
    UNROLL_TILE for (int32_t i = 0; i < o->extent.count; i++) {
        const int32_t x = o->a_strides.step ? run_term(p, &q->a, a, i) : first_a;
        const int32_t y = o->b_strides.step ? run_term(p, &q->b, b, i) : first_b;
        const int32_t twice = sums              ? 2 * (x + q->sign * y)
                              : kind == RUN_MUL ? x * (-2 * y)
                                                : (x - y) * (2 * (y - x));
        const int32_t value =
            rescale_half(twice, sums ? q->out.multiplier : -q->out.multiplier, q->out.exponent);
        store_signed(out, i, p->runs.size, min_i32(max_i32(value + q->out.zero, q->low), q->high));
    }
}

KERNEL void runs_quantized(const QuantizedRuns *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_RUN(run_of_quantized);
}

/* The conversions below take integers of at most 16 bits. */
INLINE int32_t narrow_value(const Conversion *p, const void *in, int32_t i) {
    return (int32_t)load_integer(in, i, p->in_width) - p->in_zero;
}

INLINE void store_narrow(const Conversion *p, void *out, int32_t i, int32_t steps) {
    store_integer(out, i, p->out_width,
                  min_i32(max_i32(steps + p->out_zero, (int32_t)p->low), (int32_t)p->high));
}

/* Adding 1.5 * 2^23 rounds to even, and leaves the whole number in the low bits. */
INLINE int32_t narrow_steps(float x, int32_t ties_to_even) {
    const uint32_t bits = bits_of_float(x);
    if (bits << 1 >= bits_of_float(0x1p20f) << 1)
        return float_is_nan(x) ? 0 : bits >> 31 ? -(INT32_C(1) << 20) : INT32_C(1) << 20;
    if (ties_to_even) return (int32_t)bits_of_float(x + 0x1.8p23f) - 0x4b400000;
    const int32_t halves = (int32_t)(2 * x);
    return (halves + 1 + (halves >> 31)) >> 1;
}

KERNEL void narrow_quantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(
        store_narrow(p, out, i, narrow_steps(((const float *)in)[i] / p->scale, p->ties_to_even)));
}

KERNEL void narrow_dequantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(((float *)out)[i] = (float)narrow_value(p, in, i) * p->scale);
}

/* For an exponent of at most 13. */
KERNEL void narrow_requantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t gain = INT32_C(2) << max_i32(p->exponent, 0), exponent = min_i32(p->exponent, 0);
    FOR_EACH_ELEMENT(store_narrow(
        p, out, i, rescale_half(narrow_value(p, in, i) * gain, p->multiplier, exponent)));
}
