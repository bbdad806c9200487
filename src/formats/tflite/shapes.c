/* Operators on shapes, and those that make a tensor from one. Most fold at import. */
#include "formats/tflite/operators.h"

Tensor *tflite_shape(Op *op) {
    return build_sizes(op->b, op->type, op->in[0]->shape);
}

Tensor *tflite_rank(Op *op) {
    return build_number(op->b, TYPE_I32, op->in[0]->shape.rank);
}

Tensor *tflite_broadcast_args(Op *op) {
    Shape longer = import_shape(op->b, op->in[0], "the first shape");
    Shape shorter = import_shape(op->b, op->in[1], "the second shape");
    if (longer.rank < shorter.rank) {
        Shape first = longer;
        longer = shorter;
        shorter = first;
    }
    for (int i = 0; i < shorter.rank; i++) {
        int32_t *size = &longer.dim[longer.rank - shorter.rank + i];
        if (*size == 1) *size = shorter.dim[i];
        if (*size != shorter.dim[i] && shorter.dim[i] != 1)
            return builder_fail(op->b, "the shapes do not broadcast");
    }
    return build_sizes(op->b, op->type, longer);
}

Tensor *tflite_fill(Op *op) {
    return build_broadcast(op->b, build_reshape(op->b, op->in[1], (Shape){0}),
                           import_shape(op->b, op->in[0], "the shape"));
}

/* TFLite writes bytes of zero, whatever the zero point. */
Tensor *tflite_zeros_like(Op *op) {
    return build_filled(op->b, op->to[0]->type, op->in[0]->shape, NO_QUANT, 0);
}

Tensor *tflite_range(Op *op) {
    Builder *b = op->b;
    double given[3];
    for (int i = 0; i < 3; i++) {
        if (!tensor_is_fixed(op->in[i]) || tensor_count(op->in[i]) != 1)
            return builder_fail(b,
                                "its start, limit and step must be numbers known before the run\n"
                                "  fix the input that decides them with --input-value");
        given[i] = element_get(op->in[i]->type, tensor_data(op->in[i]), 0);
    }
    bool is_float = op->type == TYPE_F32;
    double value = given[0], step = given[2], span = given[1] - value;
    double count = ceil(is_float ? (float)span / (float)step : span / step);
    if (!(count >= 0 && count <= INT32_MAX))
        return builder_fail(b, "its step does not reach its limit");
    Shape shape = SHAPE((int32_t)count);
    void *data =
        tflite_spend(op->scope->file, shape.dim[0] / 16) ? builder_alloc(b, op->type, shape) : NULL;
    if (!data) return NULL;
    for (int32_t i = 0; i < shape.dim[0]; i++) {
        element_set(op->type, data, i, value);
        value = is_float ? (float)value + (float)step : value + step;
    }
    return build_constant(b, op->type, shape, NO_QUANT, data);
}
