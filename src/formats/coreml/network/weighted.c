/* Layers with weights, and pooling, which shares the convolution's window. */
#include "formats/coreml/network/layers.h"

static Tensor *read_bias(Op *op, Shape shape) {
    attr_settle(op->a, "bias");
    return attr_flag(op->a, "has_bias", false) ? network_weights(op, "bias", shape) : NULL;
}

typedef enum { PAD_GIVEN, PAD_VALID, PAD_SAME, PAD_SAME_ODD_FIRST } Padding;

typedef struct {
    Geometry g;
    Padding padding;
} Filter;

static Filter planar_filter(Op *op, bool dilates) {
    Filter f = {geometry_over(mil_tensor(op, "x"), 2), PAD_GIVEN};
    const Ingot__Nn__Valid *valid = network_part(op, "valid", 0);
    const Ingot__Nn__Same *same = network_part(op, "same", 0);
    int32_t before[2], after[2];
    network_border(op, valid ? valid->border : NULL, before, after);
    for (int k = 0; k < 2; k++) {
        WindowAxis *axis = &f.g.axes[k];
        axis->size = mil_numbers(op, "kernel_sizes", 2, 3)[k];
        axis->stride = mil_numbers(op, "strides", 2, 1)[k];
        if (dilates) axis->dilation = mil_numbers(op, "dilations", 2, 1)[k];
        axis->before = before[k];
        axis->after = after[k];
    }
    if (same) f.padding = same->odd_one_first ? PAD_SAME_ODD_FIRST : PAD_SAME;
    return f;
}

static int64_t axis_field(Op *op, const char *prefix, int axis) {
    return attr_int(op->a, region_format(op->b->region, "%s_%d", prefix, axis), 1);
}

static Filter volume_filter(Op *op) {
    Filter f = {geometry_over(mil_tensor(op, "x"), 3),
                (Padding)network_choice(op, "pad_type", PAD_SAME + 1)};
    for (int k = 0; k < 3; k++) {
        WindowAxis *axis = &f.g.axes[k];
        axis->size = axis_field(op, "size", k);
        axis->stride = axis_field(op, "stride", k);
        axis->dilation = axis_field(op, "dilation", k);
        axis->before = axis_field(op, "before", k) * (f.padding == PAD_GIVEN);
        axis->after = axis_field(op, "after", k) * (f.padding == PAD_GIVEN);
    }
    return f;
}

static void pad_same(Filter *f) {
    if (f->padding >= PAD_SAME) geometry_pad_same(&f->g, f->padding == PAD_SAME);
}

/* The stated size of a transposed convolution's result may have the batch and channels in front. */
static void crop_transposed(Op *op, Filter *f) {
    Ints stated = attr_ints(op->a, "output_shape");
    if (stated.count && stated.count < f->g.count) attr_refuse(op->a, "output_shape");
    for (int k = 0; k < f->g.count && !builder_failed(op->b); k++)
        layer_crop_transposed(&f->g.axes[k],
                              stated.count ? stated.at[stated.count - f->g.count + k] : 0,
                              f->padding >= PAD_SAME, f->padding == PAD_SAME);
}

/* `inputs` is all of the input's channels. */
static Tensor *convolve(Op *op, Filter f, int64_t inputs) {
    Builder *b = op->b;
    int32_t outputs = network_size(op, "outputs"), groups = network_size(op, "groups");
    bool transposed = attr_flag(op->a, "transposed", false);
    if (inputs % groups || outputs % groups) attr_refuse(op->a, "groups");
    if (!geometry_check(b, &f.g)) return NULL;
    Shape shape = transposed ? SHAPE(saturate_i32(inputs), outputs / groups)
                             : SHAPE(outputs, saturate_i32(inputs / groups));
    for (int k = 0; k < f.g.count; k++) shape.dim[shape.rank++] = (int32_t)f.g.axes[k].size;
    const Ingot__Nn__Weights *stored = network_part(op, "weights", 0);
    Tensor *kernel = mil_optional(op, "kernel");
    kernel =
        kernel ? build_reshape(b, kernel, shape) : network_decode(op, stored, shape, transposed);
    attr_settle(op->a, "output_shape");
    if (transposed)
        crop_transposed(op, &f);
    else
        pad_same(&f);
    kernel = transposed ? build_transposed_weights(b, kernel, groups)
                        : build_move_axis(b, kernel, 1, -1);
    return layer_conv(b, op->layer, mil_tensor(op, "x"), kernel, read_bias(op, SHAPE(outputs)),
                      &f.g, groups, transposed);
}

static Tensor *convolution(Op *op) {
    int64_t inputs = network_size(op, "inputs");
    if (!attr_flag(op->a, "transposed", false)) inputs *= network_size(op, "groups");
    return convolve(op, planar_filter(op, true), inputs);
}

static Tensor *convolution_3d(Op *op) {
    return convolve(op, volume_filter(op), network_size(op, "inputs"));
}

static Tensor *pool_with(Op *op, Filter f, int kinds, bool rounds_up) {
    if (!geometry_check(op->b, &f.g)) return NULL;
    pad_same(&f);
    if (rounds_up) geometry_round_up(&f.g);
    return layer_pool(op->b, op->layer, mil_tensor(op, "x"),
                      (Pooling)network_choice(op, "kind", kinds),
                      attr_flag(op->a, "exclude_padding", false), &f.g);
}

static Tensor *pooling(Op *op) {
    Filter f = planar_filter(op, false);
    const Ingot__Nn__RoundUp *rounding = network_part(op, "round_up", 0);
    attr_settle(op->a, "exclude_padding");
    if (attr_flag(op->a, "global", false))
        return layer_global_pool(op->b, op->layer, mil_tensor(op, "x"),
                                 (Pooling)network_choice(op, "kind", POOLING_L2 + 1), 2);
    if (rounding && rounding->n_pad && rounding->n_pad != 2) return attr_refuse(op->a, "round_up");
    for (size_t k = 0; rounding && k < rounding->n_pad; k++)
        f.g.axes[k].before = f.g.axes[k].after = rounding->pad[k];
    return pool_with(op, f, POOLING_L2 + 1, rounding);
}

static Tensor *pooling_3d(Op *op) {
    return pool_with(op, volume_filter(op), POOLING_L2, false);
}

static Tensor *global_pooling_3d(Op *op) {
    return layer_global_pool(op->b, op->layer, mil_tensor(op, "x"),
                             (Pooling)network_choice(op, "kind", POOLING_L2), 3);
}

static Tensor *read_matrix(Op *op, Tensor **bias) {
    int32_t outputs = network_size(op, "outputs");
    *bias = read_bias(op, SHAPE(outputs));
    return network_weights(op, "weights", SHAPE(outputs, network_size(op, "inputs")));
}

static Tensor *inner_product(Op *op) {
    Tensor *bias, *matrix = read_matrix(op, &bias);
    return layer_inner_product(op->b, op->layer, mil_tensor(op, "x"), matrix, bias);
}

static Tensor *embedding(Op *op) {
    Tensor *bias, *table = build_move_axis(op->b, read_matrix(op, &bias), 0, 1);
    return layer_embedding(op->b, mil_tensor(op, "x"), table, bias);
}

static Tensor *embedding_nd(Op *op) {
    Builder *b = op->b;
    Tensor *bias, *table = build_move_axis(b, read_matrix(op, &bias), 0, 1);
    return layer_scale(b, build_gather(b, table, build_squeeze(b, mil_indices(op, "x"), -1), 0, 0),
                       NULL, bias);
}

/* Between two blobs, a vector is a matrix of one row, or on the right of one column. */
static Tensor *batched_matmul(Op *op) {
    Builder *b = op->b;
    if (!mil_optional(op, "y")) {
        Tensor *bias, *matrix = read_matrix(op, &bias);
        attr_settle(op->a, "transpose_x transpose_y");
        return layer_dense(b, op->layer, mil_tensor(op, "x"), matrix, bias);
    }
    attr_settle(op->a, "inputs outputs has_bias=0");
    for (int i = 0; i < 2 && i < op->operands.count; i++) {
        Tensor **x = &op->operands.items[i].tensor;
        if (*x && (*x)->shape.rank == 1) *x = build_expand_dims(b, *x, i);
    }
    return mil_matmul(op);
}

static Tensor *by_channel(Op *op, const char *field) {
    Tensor *vector = network_weights(op, field, SHAPE(network_size(op, "channels")));
    return build_reshape(op->b, vector, SHAPE(-1, 1, 1));
}

static Tensor *batchnorm(Op *op) {
    Tensor *x = mil_tensor(op, "x"), *gamma = by_channel(op, "gamma"),
           *beta = by_channel(op, "beta");
    float epsilon = attr_real(op->a, "epsilon", 0);
    bool by_instance = attr_flag(op->a, "by_instance", false);
    attr_settle(op->a, "mean variance");
    if (attr_flag(op->a, "measures", false)) {
        unsigned batch = by_instance ? 0 : last_axes(x, LIMIT_RANK) & ~last_axes(x, 3);
        return layer_normalize(op->b, x, batch | last_axes(x, 2), epsilon, gamma, beta);
    }
    Tensor *mean = by_channel(op, "mean");
    return layer_batch_norm(op->b, x, mean, by_channel(op, "variance"), epsilon, gamma, beta);
}

static Tensor *layer_norm(Op *op) {
    Shape shape = mil_shape(op, "shape");
    Tensor *x =
        build_layer_norm(op->b, mil_tensor(op, "x"), -shape.rank, attr_real(op->a, "epsilon", 0));
    Tensor *gamma = network_weights(op, "gamma", shape);
    return layer_scale(op->b, x, gamma, network_weights(op, "beta", shape));
}

/* A vector lies along k. */
static Shape planar_shape(Op *op, const char *field) {
    Shape shape = mil_shape(op, field);
    return shape.rank == 1 && shape.dim[0] != 1 ? SHAPE(shape.dim[0], 1, 1) : shape;
}

static Tensor *scale(Op *op) {
    Tensor *gain = network_weights(op, "values", planar_shape(op, "shape"));
    bool has_bias = attr_flag(op->a, "has_bias", false);
    attr_settle(op->a, "bias_shape");
    return layer_scale(op->b, mil_tensor(op, "x"), gain,
                       read_bias(op, has_bias ? planar_shape(op, "bias_shape") : (Shape){0}));
}

static Tensor *bias(Op *op) {
    return build_add(op->b, mil_tensor(op, "x"),
                     network_weights(op, "values", planar_shape(op, "shape")));
}

/* `variant` is the least rank. */
static Tensor *load_constant(Op *op) {
    Tensor *x = network_weights(op, "values", mil_shape(op, "shape"));
    return at_rank(op->b, x, MAX(x->shape.rank, op->row->variant));
}

/* One for all channels, or one for each. */
static Tensor *coefficients(Op *op, const Ingot__Nn__Weights *w) {
    int32_t channels = shape_at_rank(mil_tensor(op, "x")->shape, STORAGE_AXES).dim[AXIS_K];
    bool is_shared = w && (w->n_floats == 1 || w->halves.len == 2 ||
                           (w->codes.len == 1 && w->quantization && w->quantization->bits > 4));
    Tensor *vector = network_decode(op, w, SHAPE(is_shared ? 1 : channels), 0);
    return build_reshape(op->b, vector, tensor_count(vector) == 1 ? (Shape){0} : SHAPE(-1, 1, 1));
}

static Tensor *activation(Op *op) {
    const Ingot__Nn__Activation *given = network_part(op, "function", 0);
    Tensor *x = mil_tensor(op, "x");
    if (given->kind_case == INGOT__NN__ACTIVATION__KIND_PRELU)
        return build_binary(op->b, BINARY_PRELU, x, coefficients(op, given->prelu->alpha));
    if (given->kind_case != INGOT__NN__ACTIVATION__KIND_PARAMETRIC_SOFTPLUS)
        return mil_activate(op, network_function(op, given), x);
    Tensor *alpha = coefficients(op, given->parametric_softplus->alpha);
    return mil_scaled_softplus(op->b, x, alpha, coefficients(op, given->parametric_softplus->beta));
}

/* Apple's runtime may quantise the input too, for speed; the source network did not. */
#define IN_FLOAT "quantizes_input"

const MilOperator network_weighted[] = {
    {"convolution", convolution, "x kernel", .traits = FROM_THE_END},
    {"convolution3d", convolution_3d, "x", .macc = 0},
    {"pooling", pooling, "x", .traits = FROM_THE_END},
    {"pooling3d", pooling_3d, "x", .macc = 0},
    {"globalPooling3d", global_pooling_3d, "x", .macc = 0},
    {"innerProduct", inner_product, "x", .traits = FROM_THE_END, .settled = IN_FLOAT},
    {"embedding", embedding, "x", .traits = FROM_THE_END, .settled = IN_FLOAT},
    {"embeddingND", embedding_nd, "x", .macc = 0},
    {"batchedMatmul", batched_matmul, "x y", .settled = IN_FLOAT},
    {"batchnorm", batchnorm, "x", .macc = 2, FROM_THE_END},
    {"layerNormalization", layer_norm, "x", .macc = 6},
    {"scale", scale, "x", .macc = 2, FROM_THE_END},
    {"bias", bias, "x", .macc = 1, FROM_THE_END},
    {"loadConstant", load_constant, "", .variant = STORAGE_AXES},
    {"loadConstantND", load_constant, "", .variant = 1},
    {"activation", activation, "x", .macc = 1, FROM_THE_END},
    {0},
};
