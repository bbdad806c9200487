/* The weights file has no types or shapes: the layer that names a blob gives both. */
#include "base/arithmetic.h"
#include "formats/coreml/espresso/layer.h"

#include <string.h>

/* Unaligned, and perhaps longer than asked for. NULL on an error, or without a weights file. */
static const uint8_t *stored(Op *op, const char *key, int64_t count, int size) {
    int32_t number = op_required(op, key);
    int64_t bytes = size_mul(count, size);
    if (builder_failed(op->b)) return NULL;
    op->layer->param_bytes = size_add(op->layer->param_bytes, bytes);
    if (!op->net->has_weights) return NULL;
    if (number < 0 || number >= op->net->weights_count)
        builder_fail(op->b,
                     "%s is blob %d, which the weights file does not have\n"
                     "  check that the net and the weights are from the same model",
                     key, number);
    else if ((uint64_t)bytes > op->net->weights[number].size)
        builder_fail(op->b,
                     "%s needs %lld bytes, but blob %d of the weights file has %zu\n"
                     "  check that the net and the weights are from the same model",
                     key, (long long)bytes, number, op->net->weights[number].size);
    return builder_failed(op->b) ? NULL : op->net->weights[number].data;
}

static Tensor *constant_or_stand_in(Op *op, Shape shape, const float *values) {
    if (!values) return import_stand_in(op->im, shape);
    return build_constant(op->b, TYPE_F32, shape, NO_QUANT, values);
}

Tensor *op_floats(Op *op, const char *key, Shape shape) {
    const uint8_t *data = stored(op, key, shape_count(shape), 4);
    float *values = data ? builder_alloc(op->b, TYPE_F32, shape) : NULL;
    if (values) memcpy(values, data, (size_t)shape_count(shape) * 4);
    return constant_or_stand_in(op, shape, values);
}

static Tensor *half_kernel(Op *op, Shape shape) {
    int64_t count = shape_count(shape);
    const uint8_t *data = stored(op, "blob_weights_f16", count, 2);
    float *values = data ? builder_alloc(op->b, TYPE_F32, shape) : NULL;
    for (int64_t i = 0; values && i < count; i++)
        values[i] = half_to_float((uint16_t)(data[2 * i] | data[2 * i + 1] << 8));
    return build_with_encoding(op->b, constant_or_stand_in(op, shape, values), &encoding_float16);
}

/* Bytes as floats, with a row for each filter. */
static Tensor *byte_rows(Op *op, const char *key, Type type, Shape shape) {
    const uint8_t *data = stored(op, key, shape_count(shape), 1);
    Tensor *bytes =
        data ? build_cast(op->b, build_constant(op->b, type, shape, NO_QUANT, data), TYPE_F32)
             : import_stand_in(op->im, shape);
    return build_reshape(op->b, bytes, SHAPE(shape.dim[0], -1));
}

static Tensor *scaled_rows(Builder *b, Tensor *rows, Tensor *scales, Tensor *offsets, Shape shape) {
    return build_reshape(b, build_add(b, build_mul(b, rows, scales), offsets), shape);
}

static Tensor *scaled_kernel(Op *op, const char *key, Type type, Shape shape) {
    Tensor *rows = byte_rows(op, key, type, shape);
    Tensor *scales = op_floats(op, "weights.per_ch_qscale", SHAPE(shape.dim[0], 1));
    Tensor *offsets = op_floats(op, "weights.per_ch_qbias", SHAPE(shape.dim[0], 1));
    return scaled_rows(op->b, rows, scales, offsets, shape);
}

/* The ranges are each row's lowest value, then each row's highest. */
static Tensor *ranged_kernel(Op *op, Shape shape) {
    Builder *b = op->b;
    Tensor *rows = byte_rows(op, "quantization_lut_weights_blob", TYPE_U8, shape);
    Tensor *ranges = op_floats(op, "quantization_ranges_blob", SHAPE(2, shape.dim[0], 1));
    Tensor *low = build_slice(b, ranges, 0, 0, 1, 1), *high = build_slice(b, ranges, 0, 1, 1, 1);
    return scaled_rows(b, build_binary_scalar(b, BINARY_DIV, rows, UINT8_MAX),
                       build_sub(b, high, low), low, shape);
}

Tensor *op_kernel(Op *op, Shape shape) {
    if (attr_find(op->a, "blob_weights")) return op_floats(op, "blob_weights", shape);
    if (attr_find(op->a, "blob_weights_f16")) return half_kernel(op, shape);
    if (attr_find(op->a, "weights.W_U8")) return scaled_kernel(op, "weights.W_U8", TYPE_U8, shape);
    if (attr_find(op->a, "weights.W_S8")) {
        import_note(op->im, "unconfirmed: weights stored as W_S8");
        return scaled_kernel(op, "weights.W_S8", TYPE_I8, shape);
    }
    if (attr_find(op->a, "quantization_ranges_blob")) {
        import_note(op->im, "unconfirmed: weights stored with quantization_ranges_blob");
        return ranged_kernel(op, shape);
    }
    const json_t *others = json_object_get(op->source->json, "weights");
    if (json_object_size(others))
        return builder_fail(op->b, "weights = %s is not supported",
                            json_excerpt(op->im->region, others));
    return builder_fail(op->b, "it names no kernel in a known encoding (float32, float16, 8-bit)");
}

Tensor *op_parameter(Op *op, const char *role, Tensor *constant) {
    if (builder_failed(op->b)) return constant;
    op->layer->params += tensor_count(constant);
    const char *name = region_format(op->im->region, "%s/%s", op->layer->name, role);
    return build_parameter(op->b, name, constant, true);
}
