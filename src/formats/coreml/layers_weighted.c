/* Layers with weights, and pooling, which shares the convolution's window. */
#include "base/arithmetic.h"
#include "formats/coreml/layer.h"

static const char *const axis_suffixes[2] = {"_y", "_x"};
static const char *const before_keys[2] = {"pad_t", "pad_l"}, *const after_keys[2] = {"pad_b",
                                                                                      "pad_r"};

static int32_t window_number(Op *op, const char *key, int32_t least) {
    int32_t value = op_int(op, key, least);
    if (value >= least && value <= LIMIT_WINDOW) return value;
    attr_refuse(op->a, key);
    return least;
}

static Window read_window(Op *op, int32_t height, int32_t width) {
    Window window = window_of(height, width);
    for (int i = 0; i < 2; i++) {
        window.stride[i] = window_number(op, op_key(op, "stride", axis_suffixes[i]), 1);
        window.dilation[i] = window_number(op, op_key(op, "dilation", axis_suffixes[i]), 1);
        window.before[i] = window_number(op, before_keys[i], 0);
        window.after[i] = window_number(op, after_keys[i], 0);
        if ((int64_t)window.size[i] * window.dilation[i] > LIMIT_WINDOW)
            builder_fail(op->b, "its window spans more than %d cells", LIMIT_WINDOW);
    }
    return window;
}

static void apply_pad_mode(Op *op, Window *window, const Tensor *image) {
    enum { EXPLICIT = 0, SAME = 1, VALID = 2, SAME_ODD_FIRST = 4 };
    int32_t mode = op_int(op, "pad_mode", EXPLICIT);
    if (mode == EXPLICIT || builder_failed(op->b)) return;
    if (mode != SAME && mode != VALID && mode != SAME_ODD_FIRST) attr_refuse(op->a, "pad_mode");
    Window same = *window;
    window_pad_same(&same, image->shape.dim[1], image->shape.dim[2]);
    for (int i = 0; i < 2; i++) {
        window->before[i] = mode == VALID ? 0 : mode == SAME ? same.before[i] : same.after[i];
        window->after[i] = mode == VALID ? 0 : mode == SAME ? same.after[i] : same.before[i];
    }
}

static Tensor *read_bias(Op *op, int32_t count) {
    if (op_int(op, "has_biases", 0))
        return op_parameter(op, "bias", op_floats(op, "blob_biases", SHAPE(count)));
    attr_settle(op->a, "blob_biases");
    return NULL;
}

typedef struct {
    int32_t inputs, outputs, groups;
    Window window;
} Filter;

static Filter read_filter(Op *op, const Tensor *image) {
    Filter f = {op_size(op, "K"), op_size(op, "C"), window_number(op, "n_groups", 1),
                read_window(op, op_size(op, "Ny"), op_size(op, "Nx"))};
    if (f.inputs % f.groups || f.outputs % f.groups) attr_refuse(op->a, "n_groups");
    if (shape_last(image->shape) != f.inputs)
        builder_fail(op->b, "it takes %d channels, but its input is %s", f.inputs,
                     shape_text(op->b->region, op->inputs[0]->shape));
    return f;
}

static Tensor *convolution(Op *op) {
    Builder *b = op->b;
    Tensor *x = blob_to_image(b, op->inputs[0]);
    Filter f = read_filter(op, x);
    Window *w = &f.window;
    apply_pad_mode(op, w, x);
    Shape shape = SHAPE(f.outputs, f.inputs / f.groups, w->size[0], w->size[1]);
    Tensor *kernel = op_parameter(op, "kernel", build_move_axis(b, op_kernel(op, shape), 1, 3));
    Tensor *bias = read_bias(op, f.outputs);
    float fill = attr_real(op->a, "pad_value", 0);
    if (fill != 0) {
        x = build_pad(b, x, (int32_t[]){0, w->before[0], w->before[1], 0},
                      (int32_t[]){0, w->after[0], w->after[1], 0}, PAD_CONSTANT, fill);
        w->before[0] = w->before[1] = w->after[0] = w->after[1] = 0;
    }
    Tensor *y =
        build_conv(b, x, kernel, bias, (Attributes){.conv = {.window = *w, .groups = f.groups}});
    op->layer->macc = tensor_count(y) * (tensor_count(kernel) / f.outputs) + (bias ? f.outputs : 0);
    return image_to_blob(b, y, op->inputs[0]);
}

/* The kernel is [inputs][outputs / groups][height][width]. */
static Tensor *deconvolution(Op *op) {
    Builder *b = op->b;
    op_unconfirmed(op, NULL);
    Tensor *x = blob_to_image(b, op->inputs[0]);
    Filter f = read_filter(op, x);
    int32_t height = f.window.size[0], width = f.window.size[1];
    bool depthwise = f.groups == f.inputs && f.groups == f.outputs;
    if (!depthwise && !attr_find(op->a, "blob_weights") && !attr_find(op->a, "blob_weights_f16"))
        return builder_fail(b, "an 8-bit kernel is supported only if it is depthwise");
    Tensor *kernel = op_kernel(op, SHAPE(f.inputs, f.outputs / f.groups, height, width));
    kernel = build_reshape(b, kernel, SHAPE(f.groups, -1, f.outputs / f.groups, height, width));
    kernel =
        build_reshape(b, build_move_axis(b, kernel, 1, 4), SHAPE(f.outputs, height, width, -1));
    kernel = op_parameter(op, "kernel", kernel);
    Tensor *y =
        build_conv_transpose(b, x, kernel, read_bias(op, f.outputs),
                             (Attributes){.conv = {.window = f.window, .groups = f.groups}});
    static const char *const size_keys[2] = {"deconv_out_height", "deconv_out_width"};
    for (int i = 0; i < 2; i++) {
        int32_t stated = op_int(op, size_keys[i], 0);
        if (stated && stated != y->shape.dim[1 + i]) attr_refuse(op->a, size_keys[i]);
    }
    op->layer->macc = tensor_count(x) * (tensor_count(kernel) / f.inputs);
    return image_to_blob(b, y, op->inputs[0]);
}

/* Up to rank 3 on the last axis; from rank 4 on k, h and w together. */
static Tensor *inner_product(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->inputs[0], *y;
    int32_t inputs = op_size(op, "nB"), outputs = op_size(op, "nC");
    bool is_lookup = op_int(op, "is_lookup", 0);
    int rank = x->shape.rank, first = MAX(0, rank - (rank <= 3 ? 1 : 3));
    if (shape_product(x->shape, first, rank) != (is_lookup ? 1 : inputs))
        return builder_fail(b, "it takes %d values at a time, but its input is %s",
                            is_lookup ? 1 : inputs, shape_text(b->region, x->shape));
    Shape shape = x->shape;
    shape.rank = first + 1;
    shape.dim[first] = -1;
    Tensor *matrix = op_kernel(op, SHAPE(outputs, inputs)), *bias = read_bias(op, outputs);
    if (is_lookup) {
        Tensor *table = op_parameter(op, "kernel", build_move_axis(b, matrix, 0, 1));
        y = build_gather(b, table, build_cast(b, build_reshape(b, x, SHAPE(-1)), TYPE_I32), 0, 0);
        if (bias) y = build_add(b, y, bias);
    } else {
        y = build_dense(b, build_reshape(b, x, shape), op_parameter(op, "kernel", matrix), bias,
                        (Attributes){0});
        op->layer->macc = tensor_count(y) * (inputs + (bias != NULL));
    }
    while (shape.rank < rank) shape.dim[shape.rank++] = 1;
    return build_reshape(b, y, shape);
}

static Tensor *instance_norm(Op *op, Tensor *x, Tensor *gamma, Tensor *beta) {
    Builder *b = op->b;
    const unsigned plane = 1u << 1 | 1u << 2;
    if (op_int(op, "training_instancenorm", 0) != 1) return attr_refuse(op->a, "training");
    if (!attr_find(op->a, "training_eps")) return attr_refuse(op->a, "training_eps");
    x = build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, plane, true));
    Tensor *variance = build_reduce(b, REDUCE_MEAN, build_mul(b, x, x), plane, true);
    variance = build_binary_scalar(b, BINARY_ADD, variance, attr_real(op->a, "training_eps", 0));
    Tensor *scale =
        build_mul(b, build_unary(b, UNARY_RSQRT, variance), op_parameter(op, "gamma", gamma));
    return build_add(b, build_mul(b, x, scale), op_parameter(op, "beta", beta));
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

/* Rounding the output's size up adds a last window that is cut short, unless there is padding and
 * that window would begin in it. */
static void round_size_up(Op *op, PoolAttributes *pool, const Tensor *image) {
    Window *w = &pool->window;
    for (int i = 0; i < 2; i++) {
        int64_t size = image->shape.dim[1 + i];
        int64_t travel = size + w->before[i] + w->after[i] - w->size[i];
        int64_t last = round_up(travel, w->stride[i]);
        if (last == travel) continue;
        if (w->before[i] || w->after[i]) op_unconfirmed(op, "top_shape_style");
        if (last >= size + w->before[i]) continue;
        pool->overhang[i] = (int32_t)(last - travel);
        w->after[i] += pool->overhang[i];
    }
}

static Tensor *pool(Op *op) {
    enum { AVERAGE, MAXIMUM, L2 };
    enum { FLOOR = 0, CEILING = 2 };
    Builder *b = op->b;
    Tensor *x = blob_to_image(b, op->inputs[0]), *y;
    int32_t kind = op_required(op, "avg_or_max");
    if (kind < AVERAGE || kind > L2) return attr_refuse(op->a, "avg_or_max");
    if (builder_failed(b)) return x;
    if (kind == L2) {
        op_unconfirmed(op, "avg_or_max");
        x = build_mul(b, x, x);
    }
    if (op_int(op, "is_global", 0)) {
        static const ReduceKind kinds[] = {REDUCE_MEAN, REDUCE_MAX, REDUCE_SUM};
        attr_settle(op->a, "size_x size_y stride_x stride_y pad_mode pad_t pad_b pad_l pad_r "
                           "top_shape_style average_count_exclude_padding");
        y = build_reduce(b, kinds[kind], x, 1u << 1 | 1u << 2, true);
        op->layer->macc = tensor_count(x);
    } else {
        attr_settle(op->a, "dilation_x=1 dilation_y=1");
        PoolAttributes p = {.kind = kind == MAXIMUM ? POOL_MAX : POOL_AVERAGE,
                            .window =
                                read_window(op, op_size(op, "size_y"), op_size(op, "size_x"))};
        Window *w = &p.window;
        apply_pad_mode(op, w, x);
        bool excludes = op_int(op, "average_count_exclude_padding", 0);
        bool padded = window_is_padded(w);
        if (kind == AVERAGE && padded) op_unconfirmed(op, "average_count_exclude_padding");
        p.count_padding = kind == L2 || (kind == AVERAGE && padded && !excludes);
        int32_t style = op_int(op, "top_shape_style", FLOOR);
        if (style == CEILING)
            round_size_up(op, &p, x);
        else if (style != FLOOR)
            attr_refuse(op->a, "top_shape_style");
        if (kind == L2 || !p.count_padding) p.overhang[0] = p.overhang[1] = 0;
        int64_t area = (int64_t)w->size[0] * w->size[1];
        y = build_pool(b, x, (Attributes){.pool = p});
        if (kind == L2) y = build_binary_scalar(b, BINARY_MUL, y, (double)area);
        op->layer->macc =
            builder_failed(b) ? 0 : MIN(size_mul(tensor_count(y), area), INT64_MAX / 2);
    }
    return image_to_blob(b, kind == L2 ? build_unary(b, UNARY_SQRT, y) : y, op->inputs[0]);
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
