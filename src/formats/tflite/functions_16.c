/* Functions of an int16 tensor, in TFLite's arithmetic: a rescaling, or straight lines between the
 * entries of a table. */
#include "base/arithmetic.h"
#include "build/integer_layers.h"
#include "formats/tflite/operators.h"

#include <stdlib.h>

/* Each entry is moved by half the error that its line would have midway. A build of TFLite that
 * does not fuse multiply-adds has a step of difference in about one entry in 200. */
static int32_t table_entry(const Op *op, int kind, int i) {
    float in = op->in[0]->quant.scale, out = op->quant.scale;
    float low = in * INT16_MIN, high = in * INT16_MAX, step = (high - low) / CURVE_PIECES;
    float gain = 65536 / (out * UINT16_MAX), x = fmaf((float)i, step, low);
    float value = roundf(tflite_real_function(op, kind, i < CURVE_PIECES ? x : high) * gain);
    if (i < CURVE_PIECES) {
        float next = tflite_real_function(op, kind, fmaf((float)(i + 1), step, low));
        float middle = roundf(tflite_real_function(op, kind, x + step / 2) * gain);
        float bias = roundf((roundf(fmaf(next, gain, value) / 2) - middle) / 2);
        value -= isfinite(bias) ? bias : 0;
    }
    return (int32_t)fminf(fmaxf(value, INT16_MIN), INT16_MAX);
}

static Tensor *tabulated(Op *op, int kind) {
    int16_t knots[CURVE_PIECES + 1];
    for (int i = 0; i <= CURVE_PIECES; i++) knots[i] = (int16_t)table_entry(op, kind, i);
    return build_curve(op->b, op->in[0], EVEN_CURVE(knots), op->quant);
}

/* TFLite's sigmoid(i / 24) with 16 fraction bits: the real value rounded down, plus these. */
static const char sigmoid_excess[] =
    "0110101011111111111111111111221112121111111211111111111111111111"
    "1011101011111111111110111100011001111101000110111011101100010011"
    "0101001100011010111110111100110010000001010001000110101001110000"
    "0111001101101010101001011011001100110001100001110000011111000001";

static int32_t sigmoid_knot(int i, int32_t highest) {
    int k = MIN(abs(i), 255);
    int32_t knot = MIN((int32_t)(65536 / (1 + exp(-k / 24.0))) + sigmoid_excess[k] - '0', highest);
    return i < 0 ? 65536 - knot : knot;
}

/* Both read one table, as tanh(x) = 2 sigmoid(2x) - 1, in steps of 1 / (3 * 4096). */
static Tensor *sigmoid_or_tanh(Op *op, bool is_tanh) {
    Builder *b = op->b;
    int exponent, shift = 0;
    if (!tflite_is_power_of_two(op->quant.scale, &exponent) || exponent != -15)
        return builder_fail(b, "its output must have a scale of 1/32768");
    double scale = op->in[0]->quant.scale;
    if (tflite_is_power_of_two((float)scale, &exponent) &&
        (exponent == -12 || (is_tanh && exponent == -11)))
        scale = ldexp(1, exponent);
    double multiplier = scale * 4096 * 3;
    if (multiplier > INT16_MAX) return builder_fail(b, "its input's scale is too large");
    for (; multiplier <= INT16_MAX / 2.0 && shift < 30; shift++) multiplier *= 2;

    int16_t knots[CURVE_PIECES + 1];
    for (int i = 0; i <= CURVE_PIECES; i++)
        knots[i] = (int16_t)(sigmoid_knot(i - CURVE_PIECES / 2, is_tanh ? 65535 : 65534) - 32768);
    CurveAttributes curve = {knots,           (int32_t)multiplier, shift,
                             is_tanh ? 8 : 9, .halved = !is_tanh,  .symmetric = true};
    return build_curve(b, op->in[0], curve, op->quant);
}

static Tensor *rescaled(Op *op, Tensor *x, float factor) {
    return tflite_rescale(op->b, x, factor, TYPE_I16, NO_QUANT);
}

Tensor *tflite_function_16(Op *op, Function f) {
    Builder *b = op->b;
    Tensor *x = build_with_quant(b, op->in[0], NO_QUANT);
    float in = op->in[0]->quant.scale, out = op->quant.scale;
    if (op->in[0]->quant.zero || op->quant.zero)
        return builder_fail(b, "int16 cannot have a zero point");
    if (function_clamp(f).on)
        return tflite_clamp_tensor(b, build_with_quant(b, rescaled(op, x, in / out), op->quant),
                                   function_clamp(f));
    if (f.kind == UNARY_SIGMOID || f.kind == UNARY_TANH)
        return sigmoid_or_tanh(op, f.kind == UNARY_TANH);
    if (tflite_is_tabulated(f.kind)) return tabulated(op, f.kind);
    if (f.kind == UNARY_ABS)
        return rescaled(op, build_function(b, f, tflite_centred(b, x)), in / out);
    if (f.kind != UNARY_LEAKY_RELU || !(f.alpha > 0))
        return tflite_approximate(op, tflite_float_function(op, f));
    return build_select(b, build_binary_scalar(b, BINARY_LESS, x, 0),
                        rescaled(op, x, in * f.alpha / out), rescaled(op, x, in / out));
}
