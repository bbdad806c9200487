/* Convolutions over three axes, which TFLite has only in float. */
#include "base/arithmetic.h"
#include "build/windows.h"
#include "formats/tflite/operators.h"

enum { PADDING, ACTIVATION = 4 };

/* `lengths` are those of the larger side: the input of a convolution, or a transposed one's output.
 */
static Geometry read_geometry(Op *op, const int32_t *lengths) {
    static const int strides[] = {1, 3, 2}, dilations[] = {5, 7, 6};
    Geometry g = {.count = WINDOW_AXES};
    for (int k = 0; k < g.count; k++) {
        WindowAxis axis = {.length = lengths[k],
                           .size = op->in[1]->shape.dim[k],
                           .stride = flat_int(op->options, strides[k], 0),
                           .dilation = flat_int(op->options, dilations[k], 1)};
        if (MIN(MIN(axis.length, axis.size), MIN(axis.stride, axis.dilation)) < 1 ||
            MAX(axis.stride, axis.size * axis.dilation) > LIMIT_WINDOW)
            builder_fail(op->b, "it cannot have that window, stride or dilation along axis %d",
                         k + 1);
        g.axes[k] = axis;
    }
    int padding = flat_byte(op->options, PADDING);
    if (padding > PADDING_VALID) builder_fail(op->b, "the padding %d is unknown", padding);
    if (padding == PADDING_SAME && !builder_failed(op->b)) geometry_pad_same(&g, true);
    return g;
}

static bool takes_volumes(Op *op, int image) {
    if (!tflite_has_rank(op, image, 5) || !tflite_has_rank(op, 1, 5)) return false;
    if (op->in[image]->type != TYPE_F32 || op->in[1]->type != TYPE_F32) tflite_refuse_types(op);
    return !builder_failed(op->b);
}

/* Each pixel of `counted` takes every weight once. */
static Tensor *finish(Op *op, Tensor *y, const Tensor *counted) {
    int activation = flat_byte(op->options, ACTIVATION);
    op->macc = size_mul(shape_product(counted->shape, 0, counted->shape.rank - 1),
                        tensor_count(op->in[1]));
    return tflite_count_activation(op, tflite_activate(op, y, activation), activation);
}

Tensor *tflite_conv_3d(Op *op) {
    if (!takes_volumes(op, 0)) return NULL;
    Geometry g = read_geometry(op, op->in[0]->shape.dim + 1);
    Tensor *weights = build_move_axis(op->b, op->in[1], 4, 0), *bias = tflite_bias(op, 2);
    if (builder_failed(op->b)) return NULL;
    Tensor *y = build_conv_over(op->b, op->in[0], weights, bias, &g, 1);
    return finish(op, y, y);
}

Tensor *tflite_conv_3d_transpose(Op *op) {
    if (!takes_volumes(op, 2)) return NULL;
    Shape result = import_shape(op->b, op->in[0], "the output's shape");
    if (result.rank != 5) return builder_fail(op->b, "its output's shape does not have 5 axes");
    Geometry g = read_geometry(op, result.dim + 1);
    Tensor *x = op->in[2], *weights = build_move_axis(op->b, op->in[1], 3, 0);
    if (builder_failed(op->b)) return NULL;
    for (int k = 0; k < g.count; k++) {
        WindowAxis *axis = &g.axes[k];
        axis->length = x->shape.dim[1 + k];
        axis->after = axis_transposed_length(axis) - axis->before - result.dim[1 + k];
    }
    return finish(op, build_conv_transpose_over(op->b, x, weights, tflite_bias(op, 3), &g, 1), x);
}
