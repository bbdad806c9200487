/* A convolution as a matrix product of patches, for weights that are run-time data. */
#include "base/arithmetic.h"
#include "build/compose.h"
#include "ops/table.h"

/* Puts stride - 1 zeros after each element of an axis. */
static Tensor *spread(Builder *b, Tensor *x, int axis, int32_t stride) {
    int32_t none[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    Shape shape = x->shape;
    after[axis + 1] = stride - 1;
    shape.dim[axis] = saturate_i32((int64_t)shape.dim[axis] * stride);
    return build_reshape(
        b, build_pad(b, build_expand_dims(b, x, axis + 1), none, after, PAD_CONSTANT, 0), shape);
}

/* [batch, height, width, groups, taps * depth], for a result of that shape. */
static Tensor *patches(Builder *b, Tensor *x, const Window *w, Shape result, int32_t groups) {
    x = build_pad(b, x, (int32_t[]){0, w->before[0], w->before[1], 0},
                  (int32_t[]){0, w->after[0], w->after[1], 0}, PAD_CONSTANT, 0);
    x = build_reshape(b, x, builder_splice(b, x->shape, 3, 4, SHAPE(groups, -1)));
    Tensors taps = {0};
    for (int32_t ky = 0; ky < w->size[0] && !builder_failed(b); ky++) {
        Tensor *rows = build_slice(b, x, 1, ky * w->dilation[0], result.dim[1], w->stride[0]);
        for (int32_t kx = 0; kx < w->size[1] && !builder_failed(b); kx++) {
            Tensor *tap = build_slice(b, rows, 2, kx * w->dilation[1], result.dim[2], w->stride[1]);
            LIST_PUSH(b->region, taps, tap);
        }
    }
    return build_concat(b, taps.items, taps.count, 4);
}

Tensor *build_conv_as_matmul(Builder *b, OpKind op, Tensor *x, Tensor *weights, Tensor *bias,
                             Attributes attributes) {
    Tensor settled = *weights, result = {0};
    settled.settled = true;
    Node node = {.op = op,
                 .attributes = attributes,
                 .inputs = (Tensor *[]){x, &settled, bias},
                 .input_count = bias ? 3 : 2,
                 .output_count = 1};
    if (builder_failed(b) || !operator_infer(&(Inference){&node, &result, b->region, b->error}))
        return x;
    Window *w = &attributes.conv.window;
    for (int k = 0; op == OP_CONV_TRANSPOSE && k < 2; k++) {
        int32_t reach = (w->size[k] - 1) * w->dilation[k];
        x = spread(b, x, 1 + k, w->stride[k]);
        weights = build_reverse(b, weights, 1 + k);
        w->before[k] = reach - w->before[k];
        w->after[k] = reach - w->after[k] - (w->stride[k] - 1);
        w->stride[k] = 1;
    }
    int32_t groups = attributes.conv.groups, pixels = (int32_t)shape_product(result.shape, 0, 3);
    x = build_move_axis(
        b, build_reshape(b, patches(b, x, w, result.shape, groups), SHAPE(pixels, groups, -1)), 1,
        0);
    weights = build_move_axis(
        b, build_reshape(b, weights, SHAPE(groups, result.shape.dim[3] / groups, -1)), 1, 2);
    Tensor *y = build_reshape(b, build_move_axis(b, build_matmul(b, x, weights, NO_QUANT), 0, 1),
                              result.shape);
    return build_clamp(b, bias ? build_add(b, y, bias) : y, attributes.clamp);
}
