/* Operators that make constants. */
#include "formats/onnx/reader.h"

static Tensor *constant(Op *op) {
    Builder *b = op->b;
    if (attr_find(op->a, "value_float")) return build_scalar(b, attr_real(op->a, "value_float", 0));
    if (attr_find(op->a, "value_floats")) return onnx_vector(b, attr_reals(op->a, "value_floats"));
    if (attr_find(op->a, "value_int")) return onnx_index(b, attr_int(op->a, "value_int", 0));
    if (attr_find(op->a, "value_ints")) {
        Ints ints = attr_ints(op->a, "value_ints");
        return build_ints(b, TYPE_I64, ints.at, ints.count);
    }
    op->outputs[0].stored = onnx_tensor(op, "value");
    return NULL;
}

Tensor *onnx_vector(Builder *b, Floats values) {
    static const float none;
    return build_constant(b, TYPE_F32, SHAPE(values.count), NO_QUANT,
                          values.count ? values.at : &none);
}

Tensor *onnx_index(Builder *b, int64_t value) {
    return build_reshape(b, build_ints(b, TYPE_I64, &value, 1), (Shape){0});
}

Tensor *onnx_fill_value(Op *op) {
    const OnnxTensor *stored = onnx_tensor(op, "value");
    Tensor *value = stored ? onnx_constant(op->reader, stored) : build_scalar(op->b, 0);
    return build_reshape(op->b, value, (Shape){0});
}

static Tensor *constant_of_shape(Op *op) {
    return build_broadcast(op->b, onnx_fill_value(op), onnx_shape(op, onnx_ints(op, "shape", 0)));
}

static Tensor *shape(Op *op) {
    Shape of = onnx_input(op, 0)->shape;
    return build_slice_python(op->b, build_sizes(op->b, TYPE_I64, of), 0,
                              attr_int(op->a, "start", 0), attr_int(op->a, "end", of.rank), 1);
}

static Tensor *size(Op *op) {
    return onnx_index(op->b, tensor_count(onnx_input(op, 0)));
}

static Tensor *range(Op *op) {
    return build_range(op->b, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2));
}

/* For each element of the last two axes, its column less its row. */
static Tensor *diagonal_numbers(Op *op, Shape of) {
    Builder *b = op->b;
    if (of.rank < 2) return onnx_fail(op, "its input must have two axes");
    Tensor *rows = build_expand_dims(b, build_iota(b, of.dim[of.rank - 2]), 1);
    return build_cast(b, build_sub(b, build_iota(b, shape_last(of)), rows), TYPE_I64);
}

static Tensor *eye_like(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *diagonal = onnx_index(b, attr_int(op->a, "k", 0));
    Type type =
        attr_find(op->a, "dtype") ? onnx_type(op->reader, attr_int(op->a, "dtype", 0)) : x->type;
    return build_cast(b, build_binary(b, BINARY_EQUAL, diagonal_numbers(op, x->shape), diagonal),
                      type);
}

static Tensor *triangle(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *numbers = diagonal_numbers(op, x->shape);
    Tensor *k =
        onnx_has_input(op, 1) ? build_reshape(b, onnx_input(op, 1), (Shape){0}) : onnx_index(b, 0);
    Tensor *kept = attr_flag(op->a, "upper", true) ? build_binary(b, BINARY_LESS_EQUAL, k, numbers)
                                                   : build_binary(b, BINARY_LESS_EQUAL, numbers, k);
    return build_select(b, kept, x, build_number(b, x->type, 0));
}

enum { HANN, HAMMING, BLACKMAN };

static Tensor *cosine_window(Op *op) {
    static const double terms[][3] = {[HANN] = {0.5, 0.5, 0},
                                      [HAMMING] = {25. / 46, 21. / 46, 0},
                                      [BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *a = terms[op->row->variant];
    Shape of = SHAPE(saturate_i32(onnx_one_int(op, "size", 0, 0)));
    double period = attr_flag(op->a, "periodic", true) ? of.dim[0] : of.dim[0] - 1.0;
    Type type = onnx_type(op->reader, attr_int(op->a, "output_datatype", 1));
    void *data = builder_alloc(op->b, type, of);
    for (int32_t i = 0; data && i < of.dim[0]; i++) {
        double angle = 2 * M_PI * i / period;
        element_set(type, data, i, a[0] - a[1] * cos(angle) + a[2] * cos(2 * angle));
    }
    return build_constant(op->b, type, of, NO_QUANT, data);
}

const OnnxOperator onnx_creating[] = {
    {"Constant", constant, 0, 0, .macc = 0},
    {"ConstantOfShape", constant_of_shape, 1, 1, .macc = 0},
    {"Shape", shape, 1, 1, .traits = KEEPS_SCALE},
    {"Size", size, 1, 1, .traits = KEEPS_SCALE},
    {"Range", range, 3, 3, .macc = 0},
    {"EyeLike", eye_like, 1, 1, .macc = 0},
    {"Trilu", triangle, 1, 2, .macc = 0},
    {"HannWindow", cosine_window, 1, 1, .variant = HANN},
    {"HammingWindow", cosine_window, 1, 1, .variant = HAMMING},
    {"BlackmanWindow", cosine_window, 1, 1, .variant = BLACKMAN},
    {0},
};
