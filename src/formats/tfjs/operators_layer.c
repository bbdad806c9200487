/* TensorFlow's convolutions, pools, products and activations, and the forms that TF.js fuses. */
#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "build/einsum.h"
#include "build/functions.h"
#include "formats/tensorflow.h"

#include <string.h>

/* `slope` names the attribute of a leaky ReLU. */
static Tensor *activate(TfNode *n, int kind, Tensor *x, const char *slope) {
    Function f = function_of(kind);
    if (kind == UNARY_LEAKY_RELU) f.alpha = attr_real(n->a, slope, 0.2F);
    /* Rounding leaves integers as they are. */
    if (x->type != TYPE_F32 && kind >= UNARY_FLOOR && kind <= UNARY_ROUND) return x;
    return build_function(n->b, f, x);
}

Tensor *tf_function(TfNode *n) {
    return activate(n, n->variant, IN(0), "alpha");
}

static Tensor *softmax(TfNode *n) {
    return (n->variant ? build_log_softmax : build_softmax)(n->b, IN(0), -1);
}

static bool is_channels_first(TfNode *n) {
    return attr_choice(n->a, "data_format", "NHWC NCHW");
}

static Tensor *to_last(TfNode *n, Tensor *x) {
    return is_channels_first(n) ? build_move_axis(n->b, x, 1, -1) : x;
}

static Tensor *from_last(TfNode *n, Tensor *x) {
    return is_channels_first(n) ? build_move_axis(n->b, x, -1, 1) : x;
}

/* An attribute with a value for each of the four axes, of which only the spatial ones may count. */
static void read_pair(TfNode *n, const char *name, int32_t *pair) {
    Ints all = attr_ints(n->a, name);
    int first = 1 + is_channels_first(n);
    for (int k = 0; k < all.count; k++) {
        bool is_spatial = k == first || k == first + 1;
        if (all.count != 4 || all.at[k] < 1 || all.at[k] > (is_spatial ? LIMIT_WINDOW : 1))
            attr_refuse(n->a, name);
        else if (is_spatial)
            pair[k - first] = (int32_t)all.at[k];
    }
}

/* `image` has its channels last. */
static Window read_window(TfNode *n, Window window, Shape image) {
    read_pair(n, "strides", window.stride);
    read_pair(n, "dilations", window.dilation);
    enum { VALID, SAME, EXPLICIT };
    int padding = attr_choice(n->a, "padding", "VALID SAME EXPLICIT");
    Ints explicit = attr_ints(n->a, "explicit_paddings");
    if (image.rank != 4) builder_fail(n->b, "it takes an image of 4 axes");
    if (padding == EXPLICIT && explicit.count != 8) attr_refuse(n->a, "explicit_paddings");
    if (builder_failed(n->b)) return window;
    if (padding == SAME) window_pad_same(&window, image.dim[1], image.dim[2]);
    for (int k = 0; padding == EXPLICIT && k < 2; k++) {
        int place = 2 * (1 + is_channels_first(n) + k);
        window.before[k] = saturate_i32(explicit.at[place]);
        window.after[k] = saturate_i32(explicit.at[place + 1]);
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
    Strings fused = attr_texts(n->a, "fused_ops");
    bool has_bias = fused.count && strcmp(fused.items[0], "BiasAdd") == 0 && n->inputs.count > 2;
    count_weights(n, has_bias ? IN(2) : NULL);
    return has_bias ? IN(2) : NULL;
}

static Tensor *fused_rest(TfNode *n, Tensor *y, bool has_bias) {
    Strings fused = attr_texts(n->a, "fused_ops");
    attr_settle(n->a,
                "leakyrelu_alpha epsilon"); /* the second is a batch norm's, which is refused */
    for (int i = has_bias; i < fused.count; i++) {
        if (strcmp(fused.items[i], "NoOp") == 0) continue;
        const TfOperator *op = tf_operator(n->b, fused.items[i]);
        if (op && op->build == tf_function)
            y = tf_count(n, activate(n, op->variant, y, "leakyrelu_alpha"), op->macc);
        else if (strcmp(fused.items[i], "Prelu") == 0 && n->inputs.count > 2 + has_bias)
            y = tf_count(n, build_binary(n->b, BINARY_PRELU, y, IN(2 + has_bias)), 2);
        else
            attr_refuse(n->a, "fused_ops");
    }
    return y;
}

static Tensor *conv(TfNode *n) {
    Builder *b = n->b;
    Tensor *x = to_last(n, IN(0)), *filter = IN(1), *bias = fused_bias(n);
    Shape shape = filter->shape;
    attr_choice(n->a, "filter_format", "HWIO");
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
    window_crop_to(&window, x->shape, result.dim[1], result.dim[2]);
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
    if (attr_flag(n->a, n->variant ? "adj_x" : "transpose_a", false))
        x = build_move_axis(b, x, -1, -2);
    if (attr_flag(n->a, n->variant ? "adj_y" : "transpose_b", false))
        y = build_move_axis(b, y, -1, -2);
    count_weights(n, y);
    y = tf_count(n, build_matmul(b, x, y, NO_QUANT), shape_last(x->shape) + (bias != NULL));
    return fused_rest(n, bias ? build_add(b, y, bias) : y, bias);
}

static Tensor *einsum(TfNode *n) {
    return build_einsum(n->b, attr_text(n->a, "equation", ""), n->inputs.items, n->inputs.count);
}

static Tensor *bias_add(TfNode *n) {
    count_weights(n, IN(1));
    n->row->macc += tensor_count(IN(1));
    return from_last(n, build_add(n->b, to_last(n, IN(0)), IN(1)));
}

static Tensor *batch_norm(TfNode *n) {
    attr_settle(n->a, "is_training=0 exponential_avg_factor");
    Attributes attributes = {.batch_norm = {.epsilon = attr_real(n->a, "epsilon", 1e-4F)}};
    Tensor *inputs[] = {to_last(n, IN(0)), IN(1), IN(2), IN(3), IN(4)};
    count_weights(n, IN(1));
    count_weights(n, IN(2));
    return from_last(n, tf_count(n, build_node(n->b, OP_BATCH_NORM, &attributes, inputs, 5), 2));
}

static Tensor *resize(TfNode *n) {
    return tensorflow_resize(n->b, build_cast(n->b, IN(0), TYPE_F32), (ResizeKind)n->variant, IN(1),
                             attr_flag(n->a, "align_corners", false),
                             attr_flag(n->a, "half_pixel_centers", false));
}

static Tensor *move_blocks(TfNode *n) {
    return from_last(n, (n->variant ? build_depth_to_space : build_space_to_depth)(
                            n->b, to_last(n, IN(0)), attr_int(n->a, "block_size", 0), false));
}

const TfOperator tf_layer_operators[] = {
    {"Conv2D", conv, 2, false, 0},
    {"_FusedConv2D", conv, 2, false, 0},
    {"DepthwiseConv2dNative", conv, 2, true, 0},
    {"DepthwiseConv2d", conv, 2, true, 0},
    {"FusedDepthwiseConv2dNative", conv, 2, true, 0},
    {"Conv2DBackpropInput", conv_transpose, 3, 0, 0},
    {"MaxPool", pool, 1, POOL_MAX, 0},
    {"AvgPool", pool, 1, POOL_AVERAGE, 0},
    {"MatMul", matmul, 2, false, 0},
    {"_FusedMatMul", matmul, 2, false, 0},
    {"BatchMatMul", matmul, 2, true, 0},
    {"BatchMatMulV2", matmul, 2, true, 0},
    {"Einsum", einsum, 1, 0, 0},
    {"BiasAdd", bias_add, 2, 0, 0},
    {"FusedBatchNorm", batch_norm, 5, 0, 0},
    {"FusedBatchNormV2", batch_norm, 5, 0, 0},
    {"FusedBatchNormV3", batch_norm, 5, 0, 0},
    {"ResizeBilinear", resize, 2, RESIZE_LINEAR, 0},
    {"ResizeNearestNeighbor", resize, 2, RESIZE_NEAREST, 0},
    {"DepthToSpace", move_blocks, 1, true, 0},
    {"SpaceToDepth", move_blocks, 1, false, 0},
    {"Relu", tf_function, 1, FUNCTION_RELU, 1},
    {"Relu6", tf_function, 1, FUNCTION_RELU_6, 1},
    {"LeakyRelu", tf_function, 1, UNARY_LEAKY_RELU, 1},
    {"Elu", tf_function, 1, UNARY_ELU, 12},
    {"Sigmoid", tf_function, 1, UNARY_SIGMOID, 10},
    {"Tanh", tf_function, 1, UNARY_TANH, 10},
    {"Selu", tf_function, 1, FUNCTION_SELU, 12},
    {"Softmax", softmax, 1, false, 15},
    {"LogSoftmax", softmax, 1, true, 15},
    {0},
};
