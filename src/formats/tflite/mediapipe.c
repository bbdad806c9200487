/* MediaPipe's custom operators. Their options are C structs of int32 fields. */
#include "formats/tflite/operators.h"

enum { FIELD_PADDING, FIELD_STRIDE_W, FIELD_STRIDE_H, FIELD_WIDTH, FIELD_HEIGHT, FIELD_ACTIVATION };

static int32_t field(Op *op, int index) {
    FlatVector bytes = flat_vector(op->table, OPERATOR_CUSTOM_OPTIONS, 1);
    if (bytes.count >= 4 * (index + 1)) return (int32_t)flat_number(bytes.data + 4 * index, 4);
    builder_fail(op->b, "its options are cut short");
    return 0;
}

Tensor *tflite_transpose_conv_bias(Op *op) {
    if (!tflite_has_rank(op, 0, 4) || !tflite_has_rank(op, 1, 4)) return NULL;
    TransposedConv conv = {.image = 0, .weights = 1, .bias = 2};
    int32_t padding = field(op, FIELD_PADDING); /* 1 is SAME, and 2 VALID */
    conv.padding = padding == 1 ? PADDING_SAME : padding == 2 ? PADDING_VALID : -1;
    for (int i = 0; i < 2; i++) {
        int64_t stride = conv.stride[i] = field(op, FIELD_STRIDE_H - i);
        int64_t window = op->in[1]->shape.dim[1 + i], last = op->in[0]->shape.dim[1 + i] - 1;
        /* MediaPipe crops what a convolution of the input, not of the output, would pad. */
        int64_t crop = conv.padding == PADDING_SAME && stride > 0 ? window - last % stride - 1 : 0;
        conv.size[i] = stride * last + window - (crop > 0 ? crop : 0);
    }
    return tflite_transposed(op, conv);
}

/* The side of the square windows that tile the image, or 0 with an error. */
static int32_t read_tile(Op *op) {
    int32_t side = field(op, FIELD_STRIDE_W);
    for (int i = FIELD_STRIDE_H; i <= FIELD_HEIGHT; i++)
        if (field(op, i) != side || side < 1 || side > 1024)
            builder_fail(op->b, "only square windows as large as the stride are supported");
    for (int i = 0; i < op->input_count; i++)
        if (tflite_has_rank(op, i, 4) && op->in[i]->type != TYPE_F32) tflite_refuse_types(op);
    return builder_failed(op->b) ? 0 : side;
}

/* An index counts within its window, and is a float a tenth above the whole number. */
Tensor *tflite_max_pool_with_argmax(Op *op) {
    Builder *b = op->b;
    int32_t side = read_tile(op);
    if (!side) return NULL;
    Tensor *x = build_space_to_depth(b, op->in[0], side, false);
    Shape s = x->shape;
    x = build_reshape(b, x,
                      SHAPE(s.dim[0], s.dim[1], s.dim[2], side * side, op->in[0]->shape.dim[3]));
    Tensor *indices = build_cast(b, build_reduce(b, REDUCE_ARG_MAX, x, 1u << 3, false), TYPE_F32);
    op->results[1].tensor = build_binary_scalar(b, BINARY_ADD, indices, 0.1);
    op->macc = tensor_count(x);
    return tflite_activate(op, build_reduce(b, REDUCE_MAX, x, 1u << 3, false),
                           field(op, FIELD_ACTIVATION));
}

Tensor *tflite_max_unpool(Op *op) {
    Builder *b = op->b;
    int32_t side = read_tile(op);
    if (!side) return NULL;
    Shape s = op->in[0]->shape;
    Tensor *indices = build_expand_dims(b, build_cast(b, op->in[1], TYPE_I32), 3);
    Tensor *is_place = build_one_hot(b, indices, (int64_t)side * side, 3);
    Tensor *y = build_select(b, is_place, build_expand_dims(b, op->in[0], 3), build_scalar(b, 0));
    return build_depth_to_space(b, build_reshape(b, y, SHAPE(s.dim[0], s.dim[1], s.dim[2], -1)),
                                side, false);
}
