/* TensorFlow's convolutions, pools, products and activations, and the forms that TF.js fuses. */
#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "build/einsum.h"

#include <string.h>

/* NULL if the operator is no activation. `alpha` is the slope of a leaky one. */
static Tensor *activate(TfNode *n, const char *op, Tensor *x, float alpha) {
    Builder *b = n->b;
    if (strcmp(op, "Relu") == 0) return tf_count(n, build_clamp(b, x, RELU), 1);
    if (strcmp(op, "Relu6") == 0) return tf_count(n, build_clamp(b, x, CLAMP(0, 6)), 1);
    if (strcmp(op, "LeakyRelu") == 0)
        return tf_count(n, build_unary_alpha(b, UNARY_LEAKY_RELU, x, alpha), 1);
    if (strcmp(op, "Elu") == 0) return tf_count(n, build_unary_alpha(b, UNARY_ELU, x, 1), 12);
    if (strcmp(op, "Sigmoid") == 0) return tf_count(n, build_unary(b, UNARY_SIGMOID, x), 10);
    if (strcmp(op, "Tanh") == 0) return tf_count(n, build_unary(b, UNARY_TANH, x), 10);
    return NULL;
}

static Tensor *activation(TfNode *n) {
    return activate(n, n->op, IN(0), tf_real(n, "alpha", 0.2F));
}

static Tensor *selu(TfNode *n) {
    Tensor *y = build_unary_alpha(n->b, UNARY_ELU, IN(0), 1.6732632423543772F);
    return tf_count(n, build_binary_scalar(n->b, BINARY_MUL, y, 1.0507009873554805), 12);
}

static Tensor *softmax(TfNode *n) {
    return tf_count(n, (n->variant ? build_log_softmax : build_softmax)(n->b, IN(0), -1), 15);
}

static bool is_channels_first(TfNode *n) {
    const char *format = tf_text(n, "data_format", "NHWC");
    if (strcmp(format, "NHWC") != 0 && strcmp(format, "NCHW") != 0)
        tf_refuse(n, "data_format", format);
    return strcmp(format, "NCHW") == 0;
}

static Tensor *to_last(TfNode *n, Tensor *x) {
    return is_channels_first(n) ? build_move_axis(n->b, x, 1, -1) : x;
}

static Tensor *from_last(TfNode *n, Tensor *x) {
    return is_channels_first(n) ? build_move_axis(n->b, x, -1, 1) : x;
}

/* An attribute with a value for each of the four axes, of which only the spatial ones may count. */
static void read_pair(TfNode *n, const char *name, int32_t *pair) {
    Shape all = tf_ints(n, name);
    if (!all.rank) return;
    int first = 1 + is_channels_first(n);
    bool fits = all.rank == 4;
    for (int k = 0; k < 4; k++)
        fits &= k == first || k == first + 1 ? all.dim[k] >= 1 && all.dim[k] <= LIMIT_WINDOW
                                             : all.dim[k] == 1;
    if (fits) memcpy(pair, all.dim + first, 2 * sizeof *pair);
    if (!fits) tf_refuse(n, name, shape_text(n->b->region, all));
}

/* `image` has its channels last. */
static Window read_window(TfNode *n, Window window, Shape image) {
    read_pair(n, "strides", window.stride);
    read_pair(n, "dilations", window.dilation);
    const char *padding = tf_text(n, "padding", "VALID");
    Shape explicit = tf_ints(n, "explicit_paddings");
    if (image.rank != 4) builder_fail(n->b, "it takes an image of 4 axes");
    if (builder_failed(n->b)) return window;
    if (strcmp(padding, "SAME") == 0) {
        window_pad_same(&window, image.dim[1], image.dim[2]);
    } else if (strcmp(padding, "EXPLICIT") == 0 && explicit.rank == 8) {
        const int32_t *amount = explicit.dim + (is_channels_first(n) ? 4 : 2);
        for (int k = 0; k < 2; k++, amount += 2) {
            window.before[k] = amount[0];
            window.after[k] = amount[1];
        }
    } else if (strcmp(padding, "VALID") != 0) {
        tf_refuse(n, "padding", padding);
    }
    return window;
}

static void count_weights(TfNode *n, const Tensor *weights) {
    if (!weights || !tensor_is_fixed(weights)) return;
    n->row->params += tensor_count(weights);
    n->row->param_bytes += tensor_bytes(weights);
}

/* The bias among a node's fused operations, or NULL. */
static Tensor *fused_bias(TfNode *n) {
    Strings fused = tf_texts(n, "fused_ops");
    bool has_bias = fused.count && strcmp(fused.items[0], "BiasAdd") == 0 && n->inputs.count > 2;
    count_weights(n, has_bias ? IN(2) : NULL);
    return has_bias ? IN(2) : NULL;
}

static Tensor *fused_rest(TfNode *n, Tensor *y, bool has_bias) {
    Strings fused = tf_texts(n, "fused_ops");
    float alpha = tf_real(n, "leakyrelu_alpha", 0.2F);
    tf_real(n, "epsilon", 0); /* of a fused batch norm, which is refused */
    for (int i = has_bias; i < fused.count; i++) {
        const char *op = fused.items[i];
        if (strcmp(op, "NoOp") == 0) continue;
        Tensor *next = activate(n, op, y, alpha);
        if (strcmp(op, "Prelu") == 0 && n->inputs.count > 2 + has_bias)
            next = tf_count(n, build_binary(n->b, BINARY_PRELU, y, IN(2 + has_bias)), 2);
        y = next ? next : tf_refuse(n, "fused_ops", op);
    }
    return y;
}

static Tensor *conv(TfNode *n) {
    Builder *b = n->b;
    Tensor *x = to_last(n, IN(0)), *filter = IN(1), *bias = fused_bias(n);
    Shape shape = filter->shape;
    const char *format = tf_text(n, "filter_format", "HWIO");
    if (strcmp(format, "HWIO") != 0) return tf_refuse(n, "filter_format", format);
    if (shape.rank != 4 || !shape.dim[2]) return builder_fail(b, "its filter does not have 4 axes");
    if (n->variant) filter = build_reshape(b, filter, SHAPE(shape.dim[0], shape.dim[1], 1, -1));
    Attributes attributes = {
        .conv = {.window = read_window(n, window_of(shape.dim[0], shape.dim[1]), x->shape),
                 .groups = shape_last(x->shape) / (n->variant ? 1 : shape.dim[2])}};
    Tensor *y = build_conv(b, x, build_move_axis(b, filter, -1, 0), bias, attributes);
    count_weights(n, filter);
    tf_count(n, y, shape_product(shape, 0, n->variant ? 2 : 3));
    n->row->macc += bias ? tensor_count(bias) : 0;
    return fused_rest(n, from_last(n, y), bias);
}

static Tensor *conv_transpose(TfNode *n) {
    Shape shape = IN(1)->shape, result = import_shape(n->b, IN(0), "the output's shape");
    Tensor *x = to_last(n, IN(2));
    if (is_channels_first(n))
        result = SHAPE(result.dim[0], result.dim[2], result.dim[3], result.dim[1]);
    if (shape.rank != 4 || x->shape.rank != 4 || result.dim[1] < 1 || result.dim[2] < 1)
        return builder_fail(n->b, "it takes a filter, an image and a shape of 4 axes");
    Window window = read_window(n, window_of(shape.dim[0], shape.dim[1]), result);
    for (int k = 0; k < 2; k++)
        window.after[k] = saturate_i32((int64_t)(x->shape.dim[1 + k] - 1) * window.stride[k] +
                                       (int64_t)(window.size[k] - 1) * window.dilation[k] + 1 -
                                       window.before[k] - result.dim[1 + k]);
    count_weights(n, IN(1));
    tf_count(n, x, shape_product(shape, 0, 3));
    return from_last(n,
                     build_conv_transpose(n->b, x, build_move_axis(n->b, IN(1), 2, 0), NULL,
                                          (Attributes){.conv = {.window = window, .groups = 1}}));
}

static Tensor *pool(TfNode *n) {
    Tensor *x = to_last(n, IN(0));
    Window window = window_of(1, 1);
    read_pair(n, "ksize", window.size);
    Attributes attributes = {
        .pool = {.kind = (PoolKind)n->variant, .window = read_window(n, window, x->shape)}};
    return from_last(
        n, tf_count(n, build_pool(n->b, x, attributes), (int64_t)window.size[0] * window.size[1]));
}

static Tensor *matmul(TfNode *n) {
    Builder *b = n->b;
    Tensor *x = IN(0), *y = IN(1), *bias = fused_bias(n);
    if (tf_flag(n, n->variant ? "adj_x" : "transpose_a", false)) x = build_move_axis(b, x, -1, -2);
    if (tf_flag(n, n->variant ? "adj_y" : "transpose_b", false)) y = build_move_axis(b, y, -1, -2);
    count_weights(n, y);
    y = tf_count(n, build_matmul(b, x, y, NO_QUANT), shape_last(x->shape) + (bias != NULL));
    return fused_rest(n, bias ? build_binary(b, BINARY_ADD, y, bias) : y, bias);
}

static Tensor *einsum(TfNode *n) {
    return build_einsum(n->b, tf_text(n, "equation", ""), n->inputs.items, n->inputs.count);
}

static Tensor *bias_add(TfNode *n) {
    count_weights(n, IN(1));
    n->row->macc += tensor_count(IN(1));
    return from_last(n, build_binary(n->b, BINARY_ADD, to_last(n, IN(0)), IN(1)));
}

static Tensor *batch_norm(TfNode *n) {
    if (tf_flag(n, "is_training", false)) return tf_refuse(n, "is_training", "true");
    tf_real(n, "exponential_avg_factor", 1);
    Attributes attributes = {.batch_norm = {.epsilon = tf_real(n, "epsilon", 1e-4F)}};
    Tensor *inputs[] = {to_last(n, IN(0)), IN(1), IN(2), IN(3), IN(4)};
    count_weights(n, IN(1));
    count_weights(n, IN(2));
    return from_last(n, tf_count(n, build_node(n->b, OP_BATCH_NORM, &attributes, inputs, 5), 2));
}

static Tensor *resize(TfNode *n) {
    Shape size = import_shape(n->b, IN(1), "the size");
    bool aligns = tf_flag(n, "align_corners", false),
         centres = tf_flag(n, "half_pixel_centers", false);
    Sampling sampling = aligns    ? SAMPLE_ALIGN_CORNERS
                        : centres ? SAMPLE_HALF_PIXEL
                                  : SAMPLE_ASYMMETRIC;
    return build_resize(n->b, build_cast(n->b, IN(0), TYPE_F32), (ResizeKind)n->variant,
                        size.dim[0], size.dim[1], sampling);
}

static Tensor *move_blocks(TfNode *n) {
    return from_last(n, (n->variant ? build_depth_to_space : build_space_to_depth)(
                            n->b, to_last(n, IN(0)), tf_int(n, "block_size", 0), false));
}

const TfOperator tf_layer_operators[] = {
    {"Conv2D", conv, 2, false},
    {"_FusedConv2D", conv, 2, false},
    {"DepthwiseConv2dNative", conv, 2, true},
    {"DepthwiseConv2d", conv, 2, true},
    {"FusedDepthwiseConv2dNative", conv, 2, true},
    {"Conv2DBackpropInput", conv_transpose, 3, 0},
    {"MaxPool", pool, 1, POOL_MAX},
    {"AvgPool", pool, 1, POOL_AVERAGE},
    {"MatMul", matmul, 2, false},
    {"_FusedMatMul", matmul, 2, false},
    {"BatchMatMul", matmul, 2, true},
    {"BatchMatMulV2", matmul, 2, true},
    {"Einsum", einsum, 1, 0},
    {"BiasAdd", bias_add, 2, 0},
    {"FusedBatchNorm", batch_norm, 5, 0},
    {"FusedBatchNormV2", batch_norm, 5, 0},
    {"FusedBatchNormV3", batch_norm, 5, 0},
    {"ResizeBilinear", resize, 2, RESIZE_LINEAR},
    {"ResizeNearestNeighbor", resize, 2, RESIZE_NEAREST},
    {"DepthToSpace", move_blocks, 1, true},
    {"SpaceToDepth", move_blocks, 1, false},
    {"Relu", activation, 1, 0},
    {"Relu6", activation, 1, 0},
    {"LeakyRelu", activation, 1, 0},
    {"Elu", activation, 1, 0},
    {"Sigmoid", activation, 1, 0},
    {"Tanh", activation, 1, 0},
    {"Selu", selu, 1, 0},
    {"Softmax", softmax, 1, false},
    {"LogSoftmax", softmax, 1, true},
    {0},
};
