/* Softmax, and the layers that normalise. */
#include "formats/onnx/reader.h"

static Tensor *hardmax(Builder *b, Tensor *x, int64_t axis) {
    Tensor *index = build_reduce(b, REDUCE_ARG_MAX, x, 1u << axis, true);
    return build_cast(b, onnx_one_hot(b, index, x->shape.dim[axis], (int)axis), x->type);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before opset 13, all the axes from `axis` on are one. */
static Tensor *softmax_as(Op *op, int kind, Tensor *x, int64_t opset, int64_t usual_axis) {
    static Tensor *(*const build[])(Builder *, Tensor *, int64_t) = {build_softmax,
                                                                     build_log_softmax, hardmax};
    int axis = onnx_axis(op, usual_axis, x->shape.rank);
    if (opset >= 13 || axis == x->shape.rank - 1) return build[kind](op->b, x, axis);
    return build_reshape(op->b, build[kind](op->b, onnx_flatten(op->b, x, axis), 1), x->shape);
}

Tensor *onnx_softmax(Op *op, Tensor *x, int64_t opset, int64_t usual_axis) {
    return softmax_as(op, SOFTMAX, x, opset, usual_axis);
}

static Tensor *softmax(Op *op) {
    return softmax_as(op, op->row->variant, onnx_input(op, 0), op->opset, op->opset < 13 ? 1 : -1);
}

static Tensor *per_channel(Op *op, int index, const Tensor *x) {
    Tensor *vector = onnx_input(op, index);
    if (x->shape.rank < 2 || tensor_count(vector) != x->shape.dim[1])
        return onnx_fail(op, "its input %d has %lld values, which does not fit the channels of %s",
                         index, (long long)tensor_count(vector), tensor_text(op->b->region, x));
    return onnx_along_axis(op->b, vector, 1, x->shape.rank);
}

static float epsilon(Op *op) {
    return onnx_float(op, "epsilon", 1e-5f);
}

static Tensor *deviation(Op *op, Tensor *variance) {
    return build_unary(op->b, UNARY_SQRT, onnx_affine(op->b, variance, 1, epsilon(op)));
}

static Tensor *mean_square(Builder *b, Tensor *x, unsigned axes) {
    return build_reduce(b, REDUCE_MEAN, onnx_mul(b, x, x), axes, true);
}

static unsigned axes_from(int first, const Tensor *x) {
    return ((1u << x->shape.rank) - 1) >> first << first;
}

static Tensor *batch_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    onnx_float(op, "momentum", 0);
    onnx_require(op, "spatial", 1);
    onnx_require(op, "is_test", 1);
    if (onnx_flag(op, "training_mode", false))
        return onnx_fail(op, "it is in training mode\n  export the model for inference");
    Tensor *gain = onnx_div(b, per_channel(op, 1, x), deviation(op, per_channel(op, 4, x)));
    Tensor *offset = onnx_sub(b, per_channel(op, 2, x), onnx_mul(b, per_channel(op, 3, x), gain));
    op->layer->params = 2 * tensor_count(gain);
    /* ST counts nothing for one that folds into the layer before it. */
    const Node *producer = x->producer;
    const char *source = producer && producer->origin ? producer->origin->layer->type : "";
    if (strcmp(source, "Conv") != 0 && strcmp(source, "Gemm") != 0)
        op->layer->macc = 2 * tensor_count(x);
    return onnx_add(b, onnx_mul(b, x, gain), offset);
}

static Tensor *standardize(Op *op, Tensor *x, unsigned axes) {
    Tensor *centred = onnx_sub(op->b, x, build_reduce(op->b, REDUCE_MEAN, x, axes, true));
    return onnx_div(op->b, centred, deviation(op, mean_square(op->b, centred, axes)));
}

static Tensor *instance_norm(Op *op) {
    Tensor *x = onnx_input(op, 0), *gain = per_channel(op, 1, x);
    Tensor *y = onnx_mul(op->b, standardize(op, x, axes_from(2, x)), gain);
    return onnx_add(op->b, y, per_channel(op, 2, x));
}

/* Before opset 21 the gain and the offset are by group, and after by channel. */
static Tensor *group_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int32_t groups = saturate_i32(onnx_int(op, "num_groups", 0));
    onnx_int(op, "stash_type", 1);
    if (x->shape.rank < 2 || groups < 1 || x->shape.dim[1] % groups)
        return onnx_fail(op, "the channels of %s are not %d groups", tensor_text(b->region, x),
                         groups);
    Shape grouped = SHAPE(x->shape.dim[0], groups, x->shape.dim[1] / groups, -1);
    Tensor *y = standardize(op, build_reshape(b, x, grouped), 0xc);
    if (op->opset >= 21) y = build_reshape(b, y, x->shape);
    y = onnx_add(b, onnx_mul(b, y, per_channel(op, 1, y)), per_channel(op, 2, y));
    return build_reshape(b, y, x->shape);
}

static Tensor *layer_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *offset = onnx_input(op, 2);
    int axis = onnx_axis(op, -1, x->shape.rank);
    onnx_int(op, "stash_type", 1);
    if (op->output_count > 1) {
        Tensor *mean = build_reduce(b, REDUCE_MEAN, x, axes_from(axis, x), true);
        Tensor *variance = mean_square(b, onnx_sub(b, x, mean), axes_from(axis, x));
        onnx_output(op, 1, mean);
        onnx_output(op, 2, onnx_div(b, build_scalar(b, 1), deviation(op, variance)));
    }
    Tensor *y = onnx_mul(b, build_layer_norm(b, x, axis, epsilon(op)), onnx_input(op, 1));
    return offset ? onnx_add(b, y, offset) : y;
}

static Tensor *rms_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    onnx_int(op, "stash_type", 1);
    Tensor *square = mean_square(b, x, axes_from(onnx_axis(op, -1, x->shape.rank), x));
    return onnx_mul(b, onnx_div(b, x, deviation(op, square)), onnx_input(op, 1));
}

static Tensor *mean_variance_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    Ints given = onnx_ints(op, "axes", NO_INPUT), usual = {(const int64_t[]){0, 2, 3}, 3, true};
    unsigned axes = onnx_axis_set(op, given.count ? given : usual, x->shape.rank);
    Tensor *centred = onnx_sub(b, x, build_reduce(b, REDUCE_MEAN, x, axes, true));
    Tensor *spread = build_unary(b, UNARY_SQRT, mean_square(b, centred, axes));
    return onnx_div(b, centred, onnx_affine(b, spread, 1, 1e-9));
}

Tensor *onnx_divide_by_norm(Builder *b, Tensor *x, Tensor *norm) {
    Tensor *is_zero = build_binary_scalar(b, BINARY_EQUAL, norm, 0);
    return onnx_div(b, x, build_select(b, is_zero, build_scalar(b, 1), norm));
}

static Tensor *lp_norm(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Tensor *norm = onnx_norm(op, x, onnx_int(op, "p", 2), 1u << onnx_axis(op, -1, x->shape.rank));
    return onnx_divide_by_norm(op->b, x, norm);
}

/* The mean over neighbouring channels is a pool along the rows of [pixels, channels, 1]. */
static Tensor *local_response_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = build_move_axis(b, onnx_input(op, 0), 1, -1);
    int64_t size = onnx_int(op, "size", 0);
    if (size < 1 || size > LIMIT_WINDOW) return onnx_fail(op, "its size is %lld", (long long)size);
    Attributes mean = {.pool = {.kind = POOL_AVERAGE,
                                .window = window_of(1, (int32_t)size),
                                .count_padding = true}};
    mean.pool.window.before[1] = (int32_t)(size - 1) / 2;
    mean.pool.window.after[1] = (int32_t)size / 2;
    Tensor *squares = build_reshape(b, onnx_mul(b, x, x), SHAPE(1, -1, shape_last(x->shape), 1));
    Tensor *base = onnx_affine(b, build_reshape(b, build_pool(b, squares, mean), x->shape),
                               onnx_float(op, "alpha", 1e-4f), onnx_float(op, "bias", 1));
    Tensor *divisor = build_binary_scalar(b, BINARY_POW, base, onnx_float(op, "beta", 0.75f));
    return build_move_axis(b, onnx_div(b, x, divisor), -1, 1);
}

const OnnxOperator onnx_normalizations[] = {
    {"Softmax", softmax, 1, 1, SOFTMAX, .macc = 15},
    {"LogSoftmax", softmax, 1, 1, LOG_SOFTMAX, .macc = 15},
    {"Hardmax", softmax, 1, 1, HARDMAX, .macc = 1},
    {"BatchNormalization", batch_norm, 5, 5, .macc = 0},
    {"InstanceNormalization", instance_norm, 3, 3, 0, 6, WEIGHTED},
    {"GroupNormalization", group_norm, 3, 3, 0, 6, WEIGHTED},
    {"LayerNormalization", layer_norm, 2, 3, 0, 6, WEIGHTED},
    {"RMSNormalization", rms_norm, 2, 2, 0, 3, WEIGHTED},
    {"MeanVarianceNormalization", mean_variance_norm, 1, 1, .macc = 4},
    {"LpNormalization", lp_norm, 1, 1, .macc = 12},
    {"LRN", local_response_norm, 1, 1, .macc = 15},
    {0},
};
