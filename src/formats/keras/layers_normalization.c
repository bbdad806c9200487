#include "formats/keras/call.h"

#include "base/arithmetic.h"

static unsigned config_axes(LayerCall *c) {
    int rank = c->x->shape.rank;
    return argument_axes(c, call_option(c, "axis"), rank, 1u << builder_axis(c->b, -1, rank));
}

/* The sizes of those axes; with `in_place`, among axes of size 1 for the others. */
static Shape sizes_of(Shape shape, unsigned axes, bool in_place) {
    Shape sizes = {0};
    for (int k = 0; k < shape.rank; k++)
        if (in_place || axes >> k & 1) sizes.dim[sizes.rank++] = axes >> k & 1 ? shape.dim[k] : 1;
    return sizes;
}

static Tensor *along(LayerCall *c, Tensor *weight, unsigned axes) {
    return build_reshape(c->b, weight, sizes_of(c->x->shape, axes, true));
}

static Tensor *centred(Builder *b, Tensor *x, unsigned axes) {
    return build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, axes, true));
}

static Tensor *over_root(Builder *b, Tensor *x, Tensor *square, float epsilon) {
    square = build_binary_scalar(b, BINARY_ADD, square, epsilon);
    return build_mul(b, x, build_unary(b, UNARY_RSQRT, square));
}

static Tensor *standardised(Builder *b, Tensor *x, unsigned axes, float epsilon) {
    int first = axes ? __builtin_ctz(axes) : 0;
    if (axes == (1u << x->shape.rank) - (1u << first))
        return build_layer_norm(b, x, first, epsilon);
    x = centred(b, x, axes);
    return over_root(b, x, build_reduction(b, REDUCTION_MEAN_SQUARE, x, axes, true), epsilon);
}

static Tensor *batch_normalization(LayerCall *c) {
    Builder *b = c->b;
    unsigned axes = config_axes(c);
    if (!axes || axes & (axes - 1)) return argument_refuse(c, call_option(c, "axis"));
    if (call_is_tfjs(c)) call_refuse_integers(c);
    int axis = __builtin_ctz(axes);
    Shape shape = SHAPE(c->x->shape.dim[axis]);
    int64_t params = c->row->params;
    Tensor *inputs[5] = {build_move_axis(b, c->x, axis, -1)};
    inputs[1] = config_flag(c, "scale", true) ? call_weight(c, "gamma", shape)
                                              : build_filled(b, TYPE_F32, shape, NO_QUANT, 1);
    inputs[2] = config_flag(c, "center", true) ? call_weight(c, "beta", shape)
                                               : build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
    inputs[3] = call_statistic(c, "moving_mean", shape);
    inputs[4] = call_statistic(c, "moving_variance", shape);
    /* ST counts a scale and an offset. */
    if (c->row->params > params) c->row->params = params + 2 * (int64_t)shape.dim[0];
    call_count(c, c->x, 2);
    config_refuse(c, "renorm");
    config_ignore(c, "renorm_clipping|renorm_momentum|synchronized|fused");
    bool trains =
        c->reader->source->trains_as_tfjs || (keras_is_trainable(c->layer) && !c->inference_only);
    Attributes attributes = {.batch_norm = {config_real(c, "epsilon", 1e-3F),
                                            config_real(c, "momentum", 0.99F), trains}};
    bool is_masked = call_mask(c, -1, "mask", c->mask) && !call_is_tfjs(c);
    if (is_masked && attributes.batch_norm.trains) call_leave_out(c, "its mask");
    bool measures = c->always_trains && attributes.batch_norm.trains;
    if (measures) call_leave_out(c, "its batch statistics outside training");
    if (!measures || c->reader->source->for_training)
        return build_move_axis(b, build_node(b, OP_BATCH_NORM, &attributes, inputs, 5), -1, axis);
    if (is_masked) return builder_fail(b, "a mask with training=True is not supported");
    unsigned others = (1u << (c->x->shape.rank - 1)) - 1;
    Tensor *y = standardised(b, inputs[0], others, attributes.batch_norm.epsilon);
    y = build_add(b, build_mul(b, y, inputs[1]), inputs[2]);
    return build_move_axis(b, y, -1, axis);
}

/* A weight has the axes in the order in which the layer lists them, and is reshaped, not
 * transposed, to fit the input. */
static Shape listed_sizes(LayerCall *c) {
    int count = 0;
    const int64_t *axes = argument_ints(c, call_option(c, "axis"), &count);
    Shape sizes = count ? (Shape){0} : SHAPE(shape_last(c->x->shape));
    for (int i = 0; i < MIN(count, LIMIT_RANK); i++)
        sizes.dim[sizes.rank++] = c->x->shape.dim[builder_axis(c->b, axes[i], c->x->shape.rank)];
    return sizes;
}

static Tensor *scale_and_shift(LayerCall *c, Tensor *y, unsigned axes, bool scales, bool shifts) {
    Shape shape = listed_sizes(c);
    if (scales) y = build_mul(c->b, y, along(c, call_weight(c, "gamma", shape), axes));
    if (shifts) y = build_add(c->b, y, along(c, call_weight(c, "beta", shape), axes));
    call_count(c, y, 4 + scales + shifts);
    return y;
}

static Tensor *layer_normalization(LayerCall *c) {
    Builder *b = c->b;
    unsigned axes = config_axes(c);
    float epsilon = config_real(c, "epsilon", 1e-3F);
    bool scales = config_flag(c, "scale", true), shifts = config_flag(c, "center", true);
    if (!config_flag(c, "rms_scaling", false))
        return scale_and_shift(c, standardised(b, c->x, axes, epsilon), axes, scales, shifts);
    /* Despite its name, this option divides by the standard deviation. */
    Tensor *y = over_root(
        b, c->x, build_reduction(b, REDUCTION_MEAN_SQUARE, centred(b, c->x, axes), axes, true),
        epsilon);
    return scale_and_shift(c, y, axes, true, false);
}

static Tensor *rms_normalization(LayerCall *c) {
    unsigned axes = config_axes(c);
    Tensor *y =
        over_root(c->b, c->x, build_reduction(c->b, REDUCTION_MEAN_SQUARE, c->x, axes, true),
                  config_real(c, "epsilon", 1e-6F));
    call_count(c, y, 3);
    Tensor *scale = call_weight(c, "scale", listed_sizes(c));
    return build_mul(c->b, y, scale);
}

static Tensor *group_normalization(LayerCall *c) {
    Builder *b = c->b;
    Shape shape = c->x->shape;
    int axis = builder_axis(b, config_int(c, "axis", -1), shape.rank);
    int64_t groups = config_int(c, "groups", 32);
    if (groups == -1) groups = shape.dim[axis];
    if (!axis || groups < 1 || shape.dim[axis] % groups)
        return builder_fail(b, "its groups do not divide the axis of %s",
                            tensor_text(b->region, c->x));
    if (!call_is_keras3(c) && call_mask(c, -1, "mask", c->mask))
        return builder_fail(b, "a mask is not supported");
    Tensor *x = build_reshape(
        b, c->x, SHAPE(shape.dim[0], (int32_t)shape_product(shape, 1, axis), (int32_t)groups, -1));
    x = build_reshape(b, standardised(b, x, 1u << 1 | 1u << 3, config_real(c, "epsilon", 1e-3F)),
                      shape);
    bool scales = config_flag(c, "scale", true);
    return scale_and_shift(c, x, 1u << axis, scales, config_flag(c, "center", true));
}

static Tensor *unit_normalization(LayerCall *c) {
    call_count(c, c->x, 12);
    return keras_unit_length(c->b, c->x, config_axes(c), call_is_keras3(c) ? 1e-24F : 1e-12F);
}

/* A statistic from the configuration: one value for all, or one each. */
static Tensor *given_statistic(LayerCall *c, const char *name, unsigned axes) {
    Tensor *values = argument_tensor(c, call_option(c, name), TYPE_F32);
    Shape shape = sizes_of(c->x->shape, axes, false);
    if (tensor_count(values) == 1) return build_reshape(c->b, values, (Shape){0});
    if (tensor_count(values) != shape_count(shape)) values = build_broadcast(c->b, values, shape);
    return along(c, values, axes);
}

static Tensor *normalization(LayerCall *c) {
    Builder *b = c->b;
    unsigned axes = argument_axes(c, call_option(c, "axis"), c->x->shape.rank, 0);
    Shape shape = sizes_of(c->x->shape, axes, false);
    Tensor *mean, *variance;
    if (call_option(c, "mean")) {
        mean = given_statistic(c, "mean", axes);
        variance = given_statistic(c, "variance", axes);
    } else {
        mean = along(c, call_statistic(c, "mean", shape), axes);
        variance = along(c, call_statistic(c, "variance", shape), axes);
        call_statistic(c, "count", (Shape){0});
    }
    Tensor *spread = build_clamp(b, build_unary(b, UNARY_SQRT, variance), CLAMP(1e-7F, INFINITY));
    call_count(c, c->x, 2);
    if (config_flag(c, "invert", false)) return build_add(b, build_mul(b, c->x, spread), mean);
    return build_div(b, build_sub(b, c->x, mean), spread);
}

static Tensor *rescaling(LayerCall *c) {
    const Argument *offset = call_option(c, "offset");
    Tensor *scale = argument_tensor(c, call_option(c, "scale"), TYPE_F32);
    Tensor *y = build_mul(c->b, c->x, scale);
    call_count(c, y, 2);
    return offset ? build_add(c->b, y, argument_tensor(c, offset, TYPE_F32)) : y;
}

const LayerKind keras_normalization_layers[] = {
    {"BatchNormalization", batch_normalization, 0, KEEPS_MASK},
    {"BatchNormalizationV1", batch_normalization, 0, KEEPS_MASK},
    {"SyncBatchNormalization", batch_normalization, 0, KEEPS_MASK},
    {"LayerNormalization", layer_normalization, 0, KEEPS_MASK | ONLY_FLOATS},
    {"RMSNormalization", rms_normalization, 0, ONLY_FLOATS},
    {"GroupNormalization", group_normalization, 0, KEEPS_MASK | ONLY_FLOATS},
    {"UnitNormalization", unit_normalization, 0, KEEPS_MASK},
    {"Normalization", normalization, 0, KEEPS_MASK_IN_3},
    {"Rescaling", rescaling, 0, KEEPS_MASK_IN_3},
    {0},
};
