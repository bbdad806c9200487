/* Convolutions and pools, products, and the layers that normalise. */
#include "build/einsum.h"
#include "formats/coreml/mil/operators.h"

typedef enum { PAD_VALID, PAD_CUSTOM, PAD_SAME, PAD_SAME_LOWER } PadType;

static PadType pad_type(Op *op) {
    return (PadType)attr_choice(op->a, "pad_type", "valid custom same same_lower");
}

/* `weights` is NULL for a pool. False on an error. */
static bool read_geometry(Op *op, const Tensor *x, const Tensor *weights, Geometry *g) {
    int count = x->shape.rank - 2;
    if (count < 1 || count > WINDOW_AXES || (weights && weights->shape.rank != x->shape.rank))
        return FAIL(op->im->error,
                    "its input %s%s must have a batch, channels and 1 to %d more axes",
                    tensor_text(op->b->region, x), weights ? " and its weights" : "", WINDOW_AXES);
    *g = geometry_over(x, count);
    const int64_t *sizes = weights ? NULL : mil_numbers(op, "kernel_sizes", count, 0);
    const int64_t *strides = mil_numbers(op, "strides", count, 1);
    const int64_t *dilations = weights ? mil_numbers(op, "dilations", count, 1) : NULL;
    const int64_t *pads = pad_type(op) == PAD_CUSTOM ? mil_numbers(op, "pad", 2 * count, 0) : NULL;
    attr_settle(op->a, "pad");
    for (ptrdiff_t k = 0; k < count; k++) {
        WindowAxis *axis = &g->axes[k];
        axis->size = weights ? weights->shape.dim[2 + k] : sizes[k];
        axis->stride = strides[k];
        if (dilations) axis->dilation = dilations[k];
        if (pads) axis->before = pads[2 * k], axis->after = pads[2 * k + 1];
    }
    return geometry_check(op->b, g);
}

static void pad_same(Op *op, Geometry *g) {
    if (pad_type(op) >= PAD_SAME) geometry_pad_same(g, pad_type(op) == PAD_SAME);
}

static Tensor *conv(Op *op) {
    Tensor *x = mil_floats(op, "x"), *weights = mil_floats(op, "weight");
    Geometry g;
    if (!read_geometry(op, x, weights, &g)) return x;
    pad_same(op, &g);
    return layer_conv(op->b, op->layer, x, build_move_axis(op->b, weights, 1, -1),
                      mil_optional(op, "bias"), &g, saturate_i32(attr_int(op->a, "groups", 1)),
                      false);
}

static Tensor *conv_transpose(Op *op) {
    Tensor *x = mil_floats(op, "x"), *weights = mil_floats(op, "weight");
    int32_t groups = saturate_i32(attr_int(op->a, "groups", 1));
    Geometry g;
    if (!read_geometry(op, x, weights, &g)) return x;
    const int64_t *wanted = mil_numbers(op, "output_shape", 2 + g.count, 0) + 2;
    for (int k = 0; k < g.count; k++)
        layer_crop_transposed(&g.axes[k], wanted[k], pad_type(op) >= PAD_SAME,
                              pad_type(op) == PAD_SAME);
    return layer_conv(op->b, op->layer, x, build_transposed_weights(op->b, weights, groups),
                      mil_optional(op, "bias"), &g, groups, true);
}

static Tensor *pool(Op *op) {
    Tensor *x = mil_floats(op, "x");
    Geometry g;
    if (!read_geometry(op, x, NULL, &g)) return x;
    pad_same(op, &g);
    if (attr_flag(op->a, "ceil_mode", false)) geometry_round_up(&g);
    return layer_pool(op->b, op->layer, x, (Pooling)op->row->variant,
                      attr_flag(op->a, "exclude_padding_from_average", false), &g);
}

static Tensor *linear(Op *op) {
    Tensor *bias = mil_optional(op, "bias") ? mil_floats(op, "bias") : NULL;
    return layer_dense(op->b, op->layer, mil_floats(op, "x"), mil_floats(op, "weight"), bias);
}

static Tensor *matrix(Op *op, const char *parameter, const char *flag) {
    Tensor *x = mil_tensor(op, parameter);
    bool turns = attr_flag(op->a, flag, false) && x->shape.rank > 1;
    return turns ? build_move_axis(op->b, x, -1, -2) : x;
}

static Tensor *product(Op *op, Tensor *x, Tensor *y) {
    if (x->type != y->type) x = build_cast(op->b, x, TYPE_F32), y = build_cast(op->b, y, TYPE_F32);
    if (y->type == TYPE_F32 && y->shape.rank == 2 && tensor_is_fixed(y))
        return layer_dense(op->b, op->layer, x, build_move_axis(op->b, y, 0, 1), NULL);
    Tensor *z = build_matmul(op->b, x, y, NO_QUANT);
    op->layer->macc += tensor_count(z) * shape_last(x->shape);
    return z;
}

Tensor *mil_matmul(Op *op) {
    Tensor *x = matrix(op, "x", "transpose_x");
    return product(op, x, matrix(op, "y", "transpose_y"));
}

static Tensor *einsum(Op *op) {
    Tensors values = mil_tensors(op, "values");
    Tensor *y = build_einsum(op->b, attr_text(op->a, "equation", ""), values.items, values.count);
    op->layer->macc = tensor_count(y) * shape_last(values.items[0]->shape);
    return y;
}

/* A score that is masked out is very low but finite, so a row with no others is no NaN. */
static Tensor *attention(Op *op) {
    Builder *b = op->b;
    Tensor *query = mil_floats(op, "query"), *mask = mil_optional(op, "attn_mask");
    Tensor *scores = product(op, query, build_move_axis(b, mil_floats(op, "key"), -1, -2));
    scores = build_affine(b, scores, 1 / sqrt(MAX(shape_last(query->shape), 1)), 0);
    if (mask && mask->type == TYPE_BOOL)
        scores = build_select(b, mask, scores, build_scalar(b, -1e30f));
    else if (mask)
        scores = build_add(b, scores, mask);
    op->layer->macc += 15 * tensor_count(scores);
    return product(op, build_softmax(b, scores, -1), mil_floats(op, "value"));
}

/* A parameter with x's sizes on those axes, and 1 on the others. NULL if it is absent. */
static Tensor *lying_along(Op *op, const char *parameter, unsigned axes) {
    Shape shape = mil_tensor(op, "x")->shape;
    for (int k = 0; k < shape.rank; k++)
        if (!(axes >> k & 1)) shape.dim[k] = 1;
    Tensor *values = mil_optional(op, parameter);
    return values ? build_reshape(op->b, values, shape) : NULL;
}

enum { CHANNELS = 1U << 1 };

static Tensor *batch_norm(Op *op) {
    Tensor *mean = lying_along(op, "mean", CHANNELS),
           *variance = lying_along(op, "variance", CHANNELS);
    if (!mean || !variance) return builder_fail(op->b, "its mean or its variance is missing");
    return layer_batch_norm(op->b, mil_floats(op, "x"), mean, variance,
                            attr_real(op->a, "epsilon", 1e-5f), lying_along(op, "gamma", CHANNELS),
                            lying_along(op, "beta", CHANNELS));
}

static Tensor *instance_norm(Op *op) {
    Tensor *x = mil_floats(op, "x");
    return layer_normalize(op->b, x, last_axes(x, MAX(x->shape.rank - 2, 0)),
                           attr_real(op->a, "epsilon", 1e-5f), lying_along(op, "gamma", CHANNELS),
                           lying_along(op, "beta", CHANNELS));
}

static Tensor *layer_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_floats(op, "x");
    unsigned axes = mil_axes(op, "axes", x->shape.rank);
    if (!axes) axes = last_axes(x, LIMIT_RANK);
    if (!axes) return builder_fail(b, "its input must have an axis");
    int count = __builtin_popcount(axes), first = __builtin_ctz(axes);
    float epsilon = attr_real(op->a, "epsilon", 1e-5f);
    if (axes == last_axes(x, count))
        x = build_layer_norm(b, x, first, epsilon);
    else if (count == 1)
        x = build_move_axis(b, build_layer_norm(b, build_move_axis(b, x, first, -1), -1, epsilon),
                            -1, first);
    else
        x = layer_normalize(b, x, axes, epsilon, NULL, NULL);
    return layer_scale(b, x, lying_along(op, "gamma", axes), lying_along(op, "beta", axes));
}

static Tensor *l2_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_floats(op, "x");
    Tensor *sum = build_reduction(b, REDUCTION_SUM_OF_SQUARES, x, last_axes(x, 3), true);
    sum = build_affine(b, sum, 1, attr_real(op->a, "epsilon", 1e-6f));
    return build_mul(b, x, build_unary(b, UNARY_RSQRT, sum));
}

/* A neural network has its channels third from the end. A window of even size reaches further back
 * than ahead, which is the other way round from the builder's. */
static Tensor *local_response_norm(Op *op) {
    Builder *b = op->b;
    int axis = op->scope->run->stage->is_network ? -3 : 1;
    int64_t size = attr_required(op->a, "size");
    Tensor *x = build_move_axis(b, mil_floats(op, "x"), axis, -1);
    x = build_local_response_norm(b, size % 2 ? x : build_reverse(b, x, -1), size,
                                  attr_real(op->a, "k", 1), attr_real(op->a, "alpha", 1e-4f),
                                  attr_real(op->a, "beta", 0.75f));
    return build_move_axis(b, size % 2 ? x : build_reverse(b, x, -1), -1, axis);
}

const MilOperator mil_weighted[] = {
    {"conv", conv, "x weight bias", .traits = HAS_WEIGHTS},
    {"conv_transpose", conv_transpose, "x weight bias", .traits = HAS_WEIGHTS},
    {"max_pool", pool, "x", .variant = POOLING_MAX},
    {"avg_pool", pool, "x", .variant = POOLING_AVERAGE},
    {"l2_pool", pool, "x", .variant = POOLING_L2},
    {"linear", linear, "x weight bias", .traits = HAS_WEIGHTS},
    {"matmul", mil_matmul, "x y", .traits = HAS_WEIGHTS},
    {"einsum", einsum, "values", .traits = HAS_WEIGHTS},
    {"scaled_dot_product_attention", attention, "query key value attn_mask", .macc = 0},
    {"batch_norm", batch_norm, "x mean variance gamma beta", .macc = 2, HAS_WEIGHTS},
    {"instance_norm", instance_norm, "x gamma beta", .macc = 6, HAS_WEIGHTS},
    {"layer_norm", layer_norm, "x gamma beta", .macc = 6, HAS_WEIGHTS},
    {"l2_norm", l2_norm, "x", .macc = 3, FROM_THE_END},
    {"local_response_norm", local_response_norm, "x", .macc = 15, FROM_THE_END},
    {0},
};
