/* A function of an 8-bit tensor is a table, filled by the arithmetic of TFLite's own kernel. */
#include "formats/tflite/operators.h"
#include "ops/lower.h"

#include <stdlib.h>

static int32_t scaled(int32_t value, double real, int32_t more_exponent) {
    if (real == 0) return 0;
    Factor f = factor_of(fabs(real));
    return rescale(value, real < 0 ? -f.multiplier : f.multiplier,
                   clamp_i32(f.exponent + more_exponent, -31, 30));
}

static int32_t saturate_16(int64_t value) {
    return clamp_i32(saturate_32(value), INT16_MIN, INT16_MAX);
}

/* The product with a factor's multiplier, cut to 15 fraction bits. */
static int32_t multiply_q15(int32_t value, Factor f) {
    int64_t multiplier = saturate_16(((int64_t)f.multiplier + (1 << 15)) >> 16);
    return (int32_t)((value * multiplier + (1 << 14)) >> 15);
}

static int32_t hard_swish(int32_t x, float in_scale, float out_scale) {
    Factor out = factor_of(in_scale / 128 / out_scale),
           gate = factor_of(in_scale / 128 / (3.f / 32768));
    int32_t v = x * 128, g;
    if (gate.exponent > 0)
        g = saturate_16(2 *
                        multiply_q15(saturate_16(v * ((int64_t)1 << (gate.exponent - 1))), gate));
    else
        g = (int32_t)shift_rounding(multiply_q15(v, gate), -gate.exponent);
    int32_t product = ((g + (1 << 15)) >> 1) * multiply_q15(v, out) / (1 << 15);
    return (int32_t)shift_rounding(product, max_i32(-out.exponent, 0));
}

static int32_t doubled(int32_t value, int shift) {
    return saturate_32(value * ((int64_t)1 << shift));
}

/* 2^20 / sqrt(value), by five of Newton's steps with 28 fraction bits. */
static int32_t inverse_root(int32_t value) {
    if (value == 1) return 1 << 20;
    int32_t exponent = 9, x = 1 << 28;
    for (; value < 1 << 27; value *= 4) exponent++;
    for (int i = 0; i < 5; i++) {
        int32_t cube = doubled(multiply_q31(multiply_q31(x, x), x), 6);
        x = doubled(multiply_q31(3 << 27, x) - multiply_q31(value / 4, cube), 3);
    }
    return rescale(1, multiply_q31(x, 1518500250), exponent);
}

/* For an input `x` steps from its zero point, the output's steps from its own. */
static int32_t evaluate(const Op *op, Function f, int32_t x) {
    float in = op->in[0]->quant.scale, out = op->quant.scale;
    switch (function_clamp(f).on ? UNARY_IDENTITY : f.kind) {
    case UNARY_IDENTITY: return scaled(x, in / out, 0);
    case UNARY_ABS: return scaled(abs(x), in / out, 0);
    case UNARY_LEAKY_RELU: return scaled(x, x < 0 ? in * f.alpha / out : in / out, 0);
    case UNARY_HARD_SWISH: return hard_swish(x, in, out);
    case UNARY_RSQRT: return x > 0 ? scaled(inverse_root(x), 1.0 / (sqrtf(in) * out), -20) : 255;
    default: break;
    }
    float steps = roundf(tflite_real_function(op, f.kind, in * (float)x) * (1 / out));
    return (int32_t)fminf(fmaxf(steps, -255), 255);
}

Tensor *tflite_function_8(Op *op, Function f) {
    Clamp clamp = function_clamp(f);
    if (!clamp.on && f.kind != UNARY_ABS && f.kind != UNARY_LEAKY_RELU &&
        f.kind != UNARY_HARD_SWISH && !tflite_is_tabulated(f.kind))
        return tflite_approximate(op, tflite_float_function(op, f));
    if (!isfinite(f.alpha)) return builder_fail(op->b, "its alpha is not finite");
    Quant out = op->quant;
    int32_t low = clamp.on ? tflite_stored_bound(clamp.low, TYPE_I8, out) : INT8_MIN;
    int32_t high = clamp.on ? tflite_stored_bound(clamp.high, TYPE_I8, out) : INT8_MAX;
    int8_t table[256];
    for (int i = 0; i < 256; i++) {
        int32_t y = evaluate(op, f, i - 128 - op->in[0]->quant.zero);
        table[i] = (int8_t)(clamp_i32(y, low - out.zero, high - out.zero) + out.zero);
    }
    return build_lookup(op->b, op->in[0], table, out);
}
