/* TFLite's fixed-point steps, composed from plain int32 arithmetic. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

Tensor *tflite_centred(Builder *b, Tensor *x) {
    Tensor *wide = build_cast(b, build_with_quant(b, x, NO_QUANT), TYPE_I32);
    return x->quant.zero ? build_binary_scalar(b, BINARY_SUB, wide, x->quant.zero) : wide;
}

Tensor *tflite_rescale(Builder *b, Tensor *x, double factor, Type type, Quant quant) {
    if (!(factor > 0 && factor < 1 << 30))
        return builder_fail(b, "its scales give a factor of %g", factor);
    /* The scales only have to differ, or the conversion would be none. */
    Quant from = tensor_is_quantized(x) ? x->quant : (Quant){.scale = 1};
    Quant to = quant.scale > 0 && !quant_equal(quant, from)
                   ? quant
                   : (Quant){.scale = from.scale * 2, .zero = quant.zero};
    x = build_with_quant(b, x, from);
    Attributes attributes = {.quant = to, .convert = {.type = type, .factor = factor}};
    return build_with_quant(b, build_node(b, OP_CONVERT, &attributes, &x, 1), quant);
}

/* Doubling first makes the first of the two roundings exact. */
Tensor *tflite_shift_rounding(Builder *b, Tensor *x, int shift) {
    if (!shift) return x;
    return tflite_rescale(b, build_add(b, x, x), ldexp(1, -shift - 1), TYPE_I32, NO_QUANT);
}

Tensor *tflite_saturate(Builder *b, Tensor *x, Type type, Quant quant) {
    return build_with_quant(b, tflite_rescale(b, x, 1, type, NO_QUANT), quant);
}

/* Float32 adds whole numbers exactly up to 2^24, so this is a hybrid layer on runs of columns that
 * cannot pass that. */
Tensor *tflite_integer_sums(Builder *b, Tensor *x, Tensor *weights) {
    enum { RUN = (1 << 24) / (255 * 128) };
    if (x->type != TYPE_I8 || weights->type != TYPE_I8 || weights->quant.zero ||
        weights->quant.scales || shape_last(x->shape) != shape_last(weights->shape) ||
        !shape_last(x->shape))
        return builder_fail(b,
                            "it needs int8 data, and int8 weights that fit it and have one scale");
    x = build_dequantize(b, build_with_quant(b, x, (Quant){.scale = 1, .zero = x->quant.zero}));
    weights = build_with_quant(b, weights, (Quant){.scale = 1});
    Tensor *sums = NULL;
    for (int32_t first = 0, size = shape_last(x->shape); first < size; first += RUN) {
        int32_t count = MIN(RUN, size - first);
        Tensor *part =
            build_dense(b, build_slice(b, x, -1, first, count, 1),
                        build_slice(b, weights, -1, first, count, 1), NULL, (Attributes){0});
        part = build_cast(b, part, TYPE_I32);
        sums = sums ? build_add(b, sums, part) : part;
    }
    return sums;
}

bool tflite_is_power_of_two(float scale, int *exponent) {
    float logarithm = scale > 0 ? log2f(scale) : 0.5f;
    *exponent = (int)roundf(logarithm);
    return fabsf(logarithm - (float)*exponent) < 1e-3f;
}

int32_t tflite_stored_bound(float real, Type type, Quant quant) {
    double stored = (double)roundf(real / quant.scale) + quant.zero;
    const TypeInfo *info = type_info(type);
    return (int32_t)fmin(fmax(stored, saturate_i32(info->lowest)), saturate_i32(info->highest));
}

Tensor *tflite_approximate(Op *op, Tensor *real) {
    if (op->type == TYPE_F32) return real;
    import_note(op->scope->file->im,
                "%s %s is computed in float32, and may be a step off TFLite's result",
                tflite_type_name(op->to[0]), op->info->name);
    return build_quantize(op->b, real, op->type, op->quant, false);
}
