/* Convolutions, matrix products, pools and resizing. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

/* Slots that the options of convolutions and pools share. */
enum { SPATIAL_PADDING, SPATIAL_STRIDE_W, SPATIAL_STRIDE_H };

static bool is_same_padding(Op *op, int padding) {
    if (padding != PADDING_SAME && padding != PADDING_VALID)
        builder_fail(op->b, "the padding %d is unknown", padding);
    return padding == PADDING_SAME;
}

static bool window_fits(Op *op, const Window *window) {
    for (int i = 0; i < 2; i++)
        if (window->size[i] < 1 || window->stride[i] < 1 || window->dilation[i] < 1 ||
            window->stride[i] > LIMIT_WINDOW ||
            size_mul(window->size[i], window->dilation[i]) > LIMIT_WINDOW)
            return FAIL(op->b->error,
                        "it cannot have a window of %d, a stride of %d and a dilation of %d",
                        window->size[i], window->stride[i], window->dilation[i]);
    return true;
}

/* `dilation_slot` is that of the width's, or 0. */
static Window read_window(Op *op, int32_t height, int32_t width, int dilation_slot) {
    Window window = window_of(height, width);
    window.stride[0] = flat_int(op->options, SPATIAL_STRIDE_H, 0);
    window.stride[1] = flat_int(op->options, SPATIAL_STRIDE_W, 0);
    if (dilation_slot) {
        window.dilation[0] = flat_int(op->options, dilation_slot + 1, 1);
        window.dilation[1] = flat_int(op->options, dilation_slot, 1);
    }
    if (window_fits(op, &window) && is_same_padding(op, flat_byte(op->options, SPATIAL_PADDING)))
        window_pad_same(&window, op->in[0]->shape.dim[1], op->in[0]->shape.dim[2]);
    return window;
}

/* Each of `places` takes every weight once. The bias counts once a channel, as ST has it. */
static void count_products(Op *op, int64_t places, const Tensor *weights, const Tensor *bias) {
    op->macc = size_add(size_mul(places, tensor_count(weights)), bias ? tensor_count(bias) : 0);
}

/* 16-bit layers have 64-bit sums, unless their bias or the option in `slot` says int32. */
static bool has_narrow_sums(const Op *op, int bias, int slot) {
    enum { CODE_INT32 = 2 };
    if (op->type != TYPE_I16) return false;
    return op->in[bias] ? op->in[bias]->type == TYPE_I32
                        : flat_byte(op->options, slot) == CODE_INT32;
}

static int64_t pixels(const Tensor *image) {
    return shape_product(image->shape, 0, image->shape.rank - 1);
}

/* `weights` are [out, height, width, in / groups]; the dilations follow the activation's slot. */
static Tensor *convolve(Op *op, Tensor *weights, int activation_slot) {
    Builder *b = op->b;
    if (builder_failed(b)) return weights;
    Tensor *x = op->in[0], *bias = tflite_bias(op, 2);
    int32_t channels = x->shape.dim[3], per_group = weights->shape.dim[3];
    if (!per_group || channels % per_group)
        return builder_fail(b, "weights for %d channels do not fit an input of %d", per_group,
                            channels);
    int activation = flat_byte(op->options, activation_slot);
    Attributes attributes = {.clamp = tflite_clamp(op, activation), .quant = op->quant};
    attributes.conv =
        (ConvAttributes){.window = read_window(op, weights->shape.dim[1], weights->shape.dim[2],
                                               activation_slot + 1),
                         .groups = channels / per_group,
                         .float_product = op->from[0]->type == TYPE_U8,
                         .narrow_sums = has_narrow_sums(op, 2, activation_slot + 3)};
    Tensor *y = build_conv(b, x, weights, bias, attributes);
    count_products(op, pixels(y), weights, bias);
    return tflite_count_activation(op, y, activation);
}

Tensor *tflite_conv(Op *op) {
    if (!tflite_has_rank(op, 0, 4) || !tflite_has_rank(op, 1, 4)) return NULL;
    return convolve(op, tflite_weights(op, 1, 0), 3);
}

/* TFLite too takes the depth multiplier from the shapes, and not from the options. */
Tensor *tflite_depthwise_conv(Op *op) {
    if (!tflite_has_rank(op, 0, 4) || !tflite_has_rank(op, 1, 4)) return NULL;
    Shape s = op->in[1]->shape;
    if (s.dim[0] != 1) return builder_fail(op->b, "the first axis of its weights is not 1");
    Tensor *moved = tflite_weights(op, 1, 3);
    if (builder_failed(op->b)) return NULL;
    Shape shape = SHAPE(s.dim[3], s.dim[1], s.dim[2], 1);
    if (!tensor_is_fixed(moved)) return convolve(op, build_reshape(op->b, moved, shape), 4);
    Tensor *weights = build_constant(op->b, moved->type, shape, moved->quant, tensor_data(moved));
    return convolve(op, build_with_encoding(op->b, weights, moved->encoding), 4);
}

Tensor *tflite_transposed(Op *op, TransposedConv conv) {
    Builder *b = op->b;
    Tensor *x = op->in[conv.image], *bias = tflite_bias(op, conv.bias);
    Tensor *weights = tflite_weights(op, conv.weights, 0);
    if (builder_failed(b)) return NULL;
    Window window = window_of(weights->shape.dim[1], weights->shape.dim[2]);
    window.stride[0] = conv.stride[0];
    window.stride[1] = conv.stride[1];
    if (!window_fits(op, &window)) return NULL;
    if (MIN(conv.size[0], conv.size[1]) < 1 || MAX(conv.size[0], conv.size[1]) > LIMIT_TENSOR_BYTES)
        return builder_fail(b, "its output cannot have that size");
    /* The padding is that of the convolution which takes the output back to the input. */
    if (is_same_padding(op, conv.padding))
        window_pad_same(&window, (int32_t)conv.size[0], (int32_t)conv.size[1]);
    window_crop_to(&window, x->shape, conv.size[0], conv.size[1]);
    Attributes attributes = {.clamp = tflite_clamp(op, conv.activation), .quant = op->quant};
    attributes.conv = (ConvAttributes){.window = window,
                                       .groups = 1,
                                       .float_product = op->from[conv.image]->type == TYPE_U8,
                                       .narrow_sums = has_narrow_sums(op, conv.bias, 4)};
    count_products(op, pixels(x), weights, bias);
    Tensor *y = build_conv_transpose(b, x, weights, bias, attributes);
    return tflite_count_activation(op, y, conv.activation);
}

Tensor *tflite_transpose_conv(Op *op) {
    if (!tflite_has_rank(op, 1, 4) || !tflite_has_rank(op, 2, 4)) return NULL;
    const int64_t *shape = import_exactly(op->b, op->in[0], "the output's shape", 4);
    FlatTable options = op->options;
    TransposedConv conv = {.image = 2, .weights = 1, .bias = 3, .size = {shape[1], shape[2]}};
    conv.padding = flat_byte(options, SPATIAL_PADDING);
    conv.stride[0] = flat_int(options, SPATIAL_STRIDE_H, 0);
    conv.stride[1] = flat_int(options, SPATIAL_STRIDE_W, 0);
    conv.activation = flat_byte(options, 3);
    return tflite_transposed(op, conv);
}

/* Reports list a dense layer's weights and bias under the file's names. */
static void name_constants(const Op *op, Tensor *y) {
    const Node *conv = tensor_made_by(tensor_before_reshapes(y), OP_CONV);
    for (int i = 1; conv && i < conv->input_count; i++)
        if (op->from[i] && tensor_is_fixed(conv->inputs[i]))
            conv->inputs[i]->name = op->from[i]->name;
}

Tensor *tflite_fully_connected(Op *op) {
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_AXES, BIAS_TYPE = 4 };
    Builder *b = op->b;
    if (!tflite_has_rank(op, 1, 2)) return NULL;
    if (flat_byte(op->options, WEIGHTS_FORMAT))
        return builder_fail(b, "shuffled weights are not supported");
    Tensor *x = op->in[0], *weights = tflite_weights(op, 1, 0), *bias = tflite_bias(op, 2);
    if (!flat_byte(op->options, KEEP_AXES))
        x = build_reshape(b, x, SHAPE(-1, op->in[1]->shape.dim[1]));
    int activation = flat_byte(op->options, ACTIVATION);
    Attributes attributes = {.clamp = tflite_clamp(op, activation), .quant = op->quant};
    attributes.conv.float_product = !weights->quant.scales;
    attributes.conv.narrow_sums = has_narrow_sums(op, 2, BIAS_TYPE);
    Tensor *y = build_dense(b, x, weights, bias, attributes);
    name_constants(op, y);
    count_products(op, 1, weights, bias);
    op->macc = size_mul(op->macc, pixels(y));
    return tflite_count_activation(op, y, activation);
}

Tensor *tflite_batch_matmul(Op *op) {
    enum { TRANSPOSE_LEFT, TRANSPOSE_RIGHT };
    Builder *b = op->b;
    Tensor *x = op->in[0], *y = op->in[1];
    if (x->shape.rank < 2 || y->shape.rank < 2) return builder_fail(b, "an input is not a matrix");
    if (op->from[1]->scales.count) {
        if (x->type != TYPE_F32)
            return builder_fail(b, "a scale for each channel needs a float input");
        y = tflite_dequantize_channels(op, 1);
    }
    if (flat_byte(op->options, TRANSPOSE_LEFT)) x = build_move_axis(b, x, -1, -2);
    if (flat_byte(op->options, TRANSPOSE_RIGHT)) y = build_move_axis(b, y, -1, -2);
    if (x->type == TYPE_F32 && y->type != TYPE_F32 && y->shape.rank > 2) y = build_dequantize(b, y);
    Tensor *product = build_matmul(b, x, y, op->quant);
    op->macc = size_mul(tensor_count(product), shape_last(x->shape));
    return product;
}

enum { POOL_WIDTH = 3, POOL_HEIGHT, POOL_ACTIVATION };

static Tensor *pool(Op *op, PoolKind kind, Tensor *x, Clamp clamp) {
    if (!tflite_has_rank(op, 0, 4)) return x;
    int32_t height = flat_int(op->options, POOL_HEIGHT, 0),
            width = flat_int(op->options, POOL_WIDTH, 0);
    Attributes attributes = {.clamp = clamp, .quant = op->quant};
    attributes.pool = (PoolAttributes){.kind = kind,
                                       .window = read_window(op, height, width, 0),
                                       .was_unsigned = op->from[0]->type == TYPE_U8};
    Tensor *y = build_pool(op->b, x, attributes);
    if (!builder_failed(op->b)) op->macc = size_mul(tensor_count(y), (int64_t)height * width);
    return tflite_count_activation(op, y, flat_byte(op->options, POOL_ACTIVATION));
}

/* A pool works on the stored numbers, and clamps them by the output's scale. */
Tensor *tflite_pool(Op *op) {
    if (op->in[0]->type != op->type) return tflite_refuse_types(op);
    return pool(op, (PoolKind)op->info->kind, build_with_quant(op->b, op->in[0], op->quant),
                tflite_clamp(op, flat_byte(op->options, POOL_ACTIVATION)));
}

Tensor *tflite_l2_pool(Op *op) {
    Tensor *x = op->in[0];
    if (x->type != TYPE_F32) return tflite_refuse_types(op);
    Tensor *mean = pool(op, POOL_AVERAGE, build_mul(op->b, x, x), NO_CLAMP);
    return tflite_activate(op, build_unary(op->b, UNARY_SQRT, mean),
                           flat_byte(op->options, POOL_ACTIVATION));
}

Tensor *tflite_resize(Op *op) {
    Builder *b = op->b;
    if (!tflite_has_rank(op, 0, 4)) return NULL;
    ResizeKind kind = (ResizeKind)op->info->kind;
    int slot = kind == RESIZE_LINEAR ? 2 : 0;
    /* uint8 interpolates in a way of its own. */
    Tensor *x = kind == RESIZE_LINEAR && op->from[0]->type == TYPE_U8
                    ? build_to_unsigned(b, op->in[0])
                    : op->in[0];
    return tensorflow_resize(b, x, kind, op->in[1], flat_byte(op->options, slot),
                             flat_byte(op->options, slot + 1));
}
