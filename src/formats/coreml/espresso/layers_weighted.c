/* Layers with weights, and pooling, which shares the convolution's window. */
#include "base/arithmetic.h"
#include "formats/coreml/espresso/layer.h"

static const char *const axis_suffixes[2] = {"_y", "_x"};
static const char *const before_keys[2] = {"pad_t", "pad_l"}, *const after_keys[2] = {"pad_b",
                                                                                      "pad_r"};

static int32_t window_number(Op *op, const char *key, int32_t least) {
    int32_t value = op_int(op, key, least);
    if (value >= least && value <= LIMIT_WINDOW) return value;
    attr_refuse(op->a, key);
    return least;
}

static Geometry read_window(Op *op, const char *height, const char *width) {
    Geometry g = geometry_over(op->inputs[0], 2);
    for (int i = 0; i < 2; i++) {
        WindowAxis *axis = &g.axes[i];
        axis->size = op_size(op, i ? width : height);
        axis->stride = window_number(op, op_key(op, "stride", axis_suffixes[i]), 1);
        axis->dilation = window_number(op, op_key(op, "dilation", axis_suffixes[i]), 1);
        axis->before = window_number(op, before_keys[i], 0);
        axis->after = window_number(op, after_keys[i], 0);
    }
    geometry_check(op->b, &g);
    return g;
}

static void apply_pad_mode(Op *op, Geometry *g) {
    enum { EXPLICIT = 0, SAME = 1, VALID = 2, SAME_ODD_FIRST = 4 };
    int32_t mode = op_int(op, "pad_mode", EXPLICIT);
    if (mode == EXPLICIT || builder_failed(op->b)) return;
    if (mode != SAME && mode != VALID && mode != SAME_ODD_FIRST) attr_refuse(op->a, "pad_mode");
    geometry_pad_same(g, mode == SAME);
    for (int i = 0; i < 2 && mode == VALID; i++) g->axes[i].before = g->axes[i].after = 0;
}

static Tensor *read_bias(Op *op, int32_t count) {
    if (op_int(op, "has_biases", 0))
        return op_parameter(op, "bias", op_floats(op, "blob_biases", SHAPE(count)));
    attr_settle(op->a, "blob_biases");
    return NULL;
}

typedef struct {
    int32_t inputs, outputs, groups, height, width;
    Geometry window;
} Filter;

static Filter read_filter(Op *op) {
    Filter f = {.window = read_window(op, "Ny", "Nx")};
    f.inputs = op_size(op, "K");
    f.outputs = op_size(op, "C");
    f.groups = window_number(op, "n_groups", 1);
    f.height = (int32_t)f.window.axes[0].size;
    f.width = (int32_t)f.window.axes[1].size;
    if (f.inputs % f.groups || f.outputs % f.groups) attr_refuse(op->a, "n_groups");
    return f;
}

/* Pads x with that value, in place of the window's zeros. */
static Tensor *pad_apart(Builder *b, Tensor *x, Geometry *g, float fill) {
    int32_t before[4] = {0}, after[4] = {0};
    for (int i = 0; i < 2; i++) {
        before[1 + i] = (int32_t)g->axes[i].before;
        after[1 + i] = (int32_t)g->axes[i].after;
        g->axes[i].before = g->axes[i].after = 0;
    }
    return image_to_blob(b, build_pad(b, blob_to_image(b, x), before, after, PAD_CONSTANT, fill),
                         x);
}

static Tensor *convolution(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    Filter f = read_filter(op);
    apply_pad_mode(op, &f.window);
    Shape shape = SHAPE(f.outputs, f.inputs / f.groups, f.height, f.width);
    Tensor *kernel = op_parameter(op, "kernel", build_move_axis(b, op_kernel(op, shape), 1, 3));
    float fill = attr_real(op->a, "pad_value", 0);
    if (fill != 0) x = pad_apart(b, x, &f.window, fill);
    return layer_conv(b, op->layer, x, kernel, read_bias(op, f.outputs), &f.window, f.groups,
                      false);
}

/* The kernel is [inputs][outputs / groups][height][width]. */
static Tensor *deconvolution(Op *op) {
    static const char *const size_keys[2] = {"deconv_out_height", "deconv_out_width"};
    Builder *b = op->b;
    op_unconfirmed(op, NULL);
    Filter f = read_filter(op);
    bool depthwise = f.groups == f.inputs && f.groups == f.outputs;
    if (!depthwise && !attr_find(op->a, "blob_weights") && !attr_find(op->a, "blob_weights_f16"))
        return builder_fail(b, "an 8-bit kernel is supported only if it is depthwise");
    Tensor *kernel = op_kernel(op, SHAPE(f.inputs, f.outputs / f.groups, f.height, f.width));
    kernel = op_parameter(op, "kernel", build_transposed_weights(b, kernel, f.groups));
    for (int i = 0; i < 2 && !builder_failed(b); i++) {
        const WindowAxis *axis = &f.window.axes[i];
        int32_t stated = op_int(op, size_keys[i], 0);
        if (stated && stated != axis_transposed_length(axis) - axis->before - axis->after)
            attr_refuse(op->a, size_keys[i]);
    }
    return layer_conv(b, op->layer, op->inputs[0], kernel, read_bias(op, f.outputs), &f.window,
                      f.groups, true);
}

static Tensor *inner_product(Op *op) {
    Builder *b = op->b;
    int32_t inputs = op_size(op, "nB"), outputs = op_size(op, "nC");
    Tensor *matrix = op_kernel(op, SHAPE(outputs, inputs)), *bias = read_bias(op, outputs);
    if (op_int(op, "is_lookup", 0))
        return layer_embedding(b, op->inputs[0],
                               op_parameter(op, "kernel", build_move_axis(b, matrix, 0, 1)), bias);
    return layer_inner_product(b, op->layer, op->inputs[0], op_parameter(op, "kernel", matrix),
                               bias);
}

static Tensor *instance_norm(Op *op, Tensor *x, Tensor *gamma, Tensor *beta) {
    if (op_int(op, "training_instancenorm", 0) != 1) return attr_refuse(op->a, "training");
    if (!attr_find(op->a, "training_eps")) return attr_refuse(op->a, "training_eps");
    gamma = op_parameter(op, "gamma", gamma);
    return layer_normalize(op->b, x, 1U << 1 | 1U << 2, attr_real(op->a, "training_eps", 0), gamma,
                           op_parameter(op, "beta", beta));
}

static Tensor *batchnorm(Op *op) {
    enum { GAMMA, BETA, MEAN, DEVIATION, COLUMNS };
    Builder *b = op->b;
    Tensor *x = blob_to_image(b, op->inputs[0]), *p[COLUMNS];
    int32_t channels = op_size(op, "C");
    if (shape_last(x->shape) != channels) return attr_refuse(op->a, "C");
    Tensor *table = op_floats(op, "blob_batchnorm_params", SHAPE(channels, COLUMNS));
    for (int i = 0; i < COLUMNS; i++) p[i] = build_squeeze(b, build_slice(b, table, 1, i, 1, 1), 1);
    op->layer->macc = 2 * tensor_count(x);
    if (op_int(op, "training", 0))
        return image_to_blob(b, instance_norm(op, x, p[GAMMA], p[BETA]), op->inputs[0]);
    attr_settle(op->a, "training_instancenorm=0 training_eps");
    Tensor *scale = build_div(b, p[GAMMA], p[DEVIATION]);
    Tensor *shift = build_sub(b, p[BETA], build_mul(b, p[MEAN], scale));
    x = build_mul(b, x, op_parameter(op, "scale", scale));
    x = build_add(b, x, op_parameter(op, "shift", shift));
    return image_to_blob(b, x, op->inputs[0]);
}

static bool is_padded(const Geometry *g) {
    return g->axes[0].before || g->axes[0].after || g->axes[1].before || g->axes[1].after;
}

static Tensor *pool(Op *op) {
    enum { FLOOR = 0, CEILING = 2 };
    static const Pooling kinds[] = {POOLING_AVERAGE, POOLING_MAX, POOLING_L2};
    int32_t code = op_required(op, "avg_or_max");
    if (code < 0 || code >= COUNT_OF(kinds)) return attr_refuse(op->a, "avg_or_max");
    Pooling kind = kinds[code];
    if (kind == POOLING_L2) op_unconfirmed(op, "avg_or_max");
    if (op_int(op, "is_global", 0)) {
        attr_settle(op->a, "size_x size_y stride_x stride_y pad_mode pad_t pad_b pad_l pad_r "
                           "top_shape_style average_count_exclude_padding");
        return layer_global_pool(op->b, op->layer, op->inputs[0], kind, 2);
    }
    attr_settle(op->a, "dilation_x=1 dilation_y=1");
    Geometry g = read_window(op, "size_y", "size_x");
    apply_pad_mode(op, &g);
    int32_t style = op_int(op, "top_shape_style", FLOOR);
    if (style != FLOOR && style != CEILING) attr_refuse(op->a, "top_shape_style");
    if (builder_failed(op->b)) return op->inputs[0];
    if (kind == POOLING_AVERAGE && is_padded(&g))
        op_unconfirmed(op, "average_count_exclude_padding");
    if (style == CEILING && is_padded(&g)) op_unconfirmed(op, "top_shape_style");
    if (style == CEILING) geometry_round_up(&g);
    return layer_pool(op->b, op->layer, op->inputs[0], kind,
                      op_int(op, "average_count_exclude_padding", 0), &g);
}

/* Without a rank it takes the least that holds it, and broadcasts. */
static Tensor *load_constant(Op *op) {
    Shape shape = {.rank = STORAGE_AXES};
    for (int axis = 0; axis < STORAGE_AXES; axis++) {
        const char *key = storage_axis_names[axis];
        shape.dim[axis] = attr_find(op->a, key) ? op_size(op, key) : 1;
    }
    int32_t rank = op_int(op, "nd_rank", 0);
    if (rank < 0 || rank > STORAGE_AXES) return attr_refuse(op->a, "nd_rank");
    Tensor *constant = op_floats(op, "constant_blob", shape_at_rank(shape, rank));
    op->layer->params = tensor_count(constant);
    return constant;
}

const LayerType espresso_weighted_layers[] = {
    {"convolution", convolution, 1, 1, 0, "has_batch_norm=0 n_parallel=1 pad_fill_mode=0"},
    {"deconvolution", deconvolution, 1, 1, 0,
     "has_batch_norm=0 n_parallel=1 pad_fill_mode=0 pad_value=0 pad_mode=0 dilation_x=1 "
     "dilation_y=1"},
    {"inner_product", inner_product, 1, 1, 0, "has_prelu=0 quantization_mode=0"},
    {"batchnorm", batchnorm, 1, 1, 0, "training_momentum"},
    {"pool", pool, 1, 1, 0, "pad_fill_mode=0 pad_value=0"},
    {"load_constant", load_constant, 0, 0, 0, NULL},
    {"rnn_arch", espresso_lstm, 1, 5, LAYER_OUTPUTS,
     "arch=1 mode=0 alpha=1 beta=1 coupled_input_forget=0 lstm_has_peepholes=0 forget_bias=0 "
     "lstm_forget_bias quantization_mode=0 max_batch_size=1 nonlinearity_bidir_type=0 "
     "nonlinearity_alpha=1 nonlinearity_beta=1 nonlinearity_bidir_alpha=1 "
     "nonlinearity_bidir_beta=1 internal_nonlinearity_alpha=1 internal_nonlinearity_beta=1 "
     "internal_nonlinearity_second_alpha=1 internal_nonlinearity_second_beta=1"},
    {0},
};
