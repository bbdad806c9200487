/* Operators that change a tensor's type or scale. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

Tensor *tflite_cast(Op *op) {
    return build_cast(op->b, tflite_stored(op, 0), op->to[0]->type);
}

Tensor *tflite_quantize(Op *op) {
    Tensor *x = op->in[0];
    if (op->quant.scale == 0 || (x->type != TYPE_F32 && !tensor_is_quantized(x)))
        return builder_fail(op->b, "its integers need one scale for the whole tensor");
    return build_quantize(op->b, x, op->type, op->quant, false);
}

Tensor *tflite_dequantize_channels(Op *op, int input) {
    Builder *b = op->b;
    const Declared *d = op->from[input];
    Shape shape = SHAPE(d->scales.count);
    for (int axis = d->channel_axis + 1; axis < d->shape.rank; axis++) shape.dim[shape.rank++] = 1;
    float *scales = NEW_ARRAY(b->region, float, d->scales.count);
    float *zeros = NEW_ARRAY(b->region, float, d->scales.count);
    for (int i = 0; i < d->scales.count; i++) {
        scales[i] = flat_float_at(d->scales, i);
        zeros[i] = (float)flat_int_at(d->zeros, MIN(i, d->zeros.count - 1));
    }
    Tensor *x = build_sub(b, build_cast(b, op->in[input], TYPE_F32),
                          build_constant(b, TYPE_F32, shape, NO_QUANT, zeros));
    return build_mul(b, x, build_constant(b, TYPE_F32, shape, NO_QUANT, scales));
}

Tensor *tflite_dequantize(Op *op) {
    Tensor *x = op->in[0];
    if (x->type == TYPE_F32) return x; /* float16 was widened when it was read */
    if (!op->from[0]->scales.count && !tensor_is_quantized(x))
        return builder_fail(op->b, "its input has no scale");
    if (tensor_is_fixed(x)) op->results[0] = (Value){.packed = op->from[0], .packed_values = x};
    return op->from[0]->scales.count ? tflite_dequantize_channels(op, 0)
                                     : build_dequantize(op->b, x);
}

/* A sparse constant was made dense when it was read. */
Tensor *tflite_densify_operator(Op *op) {
    return op->in[0];
}

/* Rounds to a grid of 2^bits values from about `low` to about `high`, of which zero is one. */
Tensor *tflite_fake_quant(Op *op) {
    enum { LOW, HIGH, BITS, NARROW_RANGE };
    Builder *b = op->b;
    float low = flat_float(op->options, LOW), high = flat_float(op->options, HIGH);
    int32_t bits = flat_int(op->options, BITS, 0);
    if (flat_byte(op->options, NARROW_RANGE))
        return builder_fail(b, "narrow_range is not supported");
    if (bits < 2 || bits > 16 || !(low < high)) return builder_fail(b, "it cannot have that range");
    float steps = (float)((1 << bits) - 1), scale = (high - low) / steps;
    float zero = roundf(fminf(fmaxf(-low / scale, 0), steps));
    low = -zero * scale;
    Tensor *x = build_clamp(b, op->in[0], CLAMP(low, (steps - zero) * scale));
    x = build_binary_scalar(b, BINARY_MUL, build_binary_scalar(b, BINARY_SUB, x, low), 1 / scale);
    x = build_unary(b, UNARY_FLOOR, build_binary_scalar(b, BINARY_ADD, x, 0.5));
    return build_binary_scalar(b, BINARY_ADD, build_binary_scalar(b, BINARY_MUL, x, scale), low);
}
