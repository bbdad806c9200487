/* Softmax, and the layers that normalise. */
#include "formats/onnx/reader.h"

static Tensor *hardmax(Builder *b, Tensor *x, int64_t axis) {
    Tensor *index = build_reduce(b, REDUCE_ARG_MAX, x, 1u << axis, true);
    return build_cast(b, build_one_hot(b, index, x->shape.dim[axis], axis), x->type);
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
    return build_along_axis(op->b, vector, 1, x->shape.rank);
}

static float epsilon(Op *op) {
    return attr_real(op->a, "epsilon", 1e-5f);
}

static Tensor *deviation(Op *op, Tensor *variance) {
    return build_unary(op->b, UNARY_SQRT, build_affine(op->b, variance, 1, epsilon(op)));
}

static unsigned axes_from(int first, const Tensor *x) {
    return ((1u << x->shape.rank) - 1) >> first << first;
}

static Tensor *batch_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    attr_settle(op->a, "momentum spatial=1 is_test=1");
    if (attr_flag(op->a, "training_mode", false))
        return onnx_fail(op, "it is in training mode\n  export the model for inference");
    Tensor *gain = build_div(b, per_channel(op, 1, x), deviation(op, per_channel(op, 4, x)));
    Tensor *offset = build_sub(b, per_channel(op, 2, x), build_mul(b, per_channel(op, 3, x), gain));
    op->layer->params = 2 * tensor_count(gain);
    /* ST counts nothing for one that folds into the layer before it. */
    const Node *producer = x->producer;
    const char *source = producer && producer->origin ? producer->origin->layer->type : "";
    if (strcmp(source, "Conv") != 0 && strcmp(source, "Gemm") != 0)
        op->layer->macc = 2 * tensor_count(x);
    return build_add(b, build_mul(b, x, gain), offset);
}

static Tensor *standardize(Op *op, Tensor *x, unsigned axes) {
    Tensor *centred = build_sub(op->b, x, build_reduce(op->b, REDUCE_MEAN, x, axes, true));
    return build_div(
        op->b, centred,
        deviation(op, build_reduction(op->b, REDUCTION_MEAN_SQUARE, centred, axes, true)));
}

static Tensor *instance_norm(Op *op) {
    Tensor *x = onnx_input(op, 0), *gain = per_channel(op, 1, x);
    Tensor *y = build_mul(op->b, standardize(op, x, axes_from(2, x)), gain);
    return build_add(op->b, y, per_channel(op, 2, x));
}

/* Before opset 21 the gain and the offset are by group, and after by channel. */
static Tensor *group_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int32_t groups = saturate_i32(attr_int(op->a, "num_groups", 0));
    attr_settle(op->a, "stash_type");
    if (x->shape.rank < 2 || groups < 1 || x->shape.dim[1] % groups)
        return onnx_fail(op, "the channels of %s are not %d groups", tensor_text(b->region, x),
                         groups);
    Shape grouped = SHAPE(x->shape.dim[0], groups, x->shape.dim[1] / groups, -1);
    Tensor *y = standardize(op, build_reshape(b, x, grouped), 0xc);
    if (op->opset >= 21) y = build_reshape(b, y, x->shape);
    y = build_add(b, build_mul(b, y, per_channel(op, 1, y)), per_channel(op, 2, y));
    return build_reshape(b, y, x->shape);
}

/* A layer norm or, unless it is `centred`, an RMS norm. `offset` may be NULL. */
typedef struct {
    bool centred;
    int axis;
    float epsilon;
    Tensor *gain, *offset;
} Norm;

/* Unless `inverse_index` is 0, that output is the inverse of the deviation, and a layer norm's
 * output 1 the mean. */
static Tensor *normalized(Op *op, Tensor *x, Norm n, int inverse_index) {
    Builder *b = op->b;
    unsigned axes = axes_from(n.axis, x);
    Tensor *y = n.centred ? build_layer_norm(b, x, n.axis, n.epsilon) : NULL;
    if (!y || (inverse_index && op->output_count > 1)) {
        Tensor *mean = n.centred ? build_reduce(b, REDUCE_MEAN, x, axes, true) : NULL;
        Tensor *square =
            build_reduction(b, REDUCTION_MEAN_SQUARE, mean ? build_sub(b, x, mean) : x, axes, true);
        Tensor *root = build_unary(b, UNARY_SQRT, build_affine(b, square, 1, n.epsilon));
        if (mean) onnx_output(op, 1, mean);
        if (onnx_wants_output(op, inverse_index))
            onnx_output(op, inverse_index, build_div(b, build_scalar(b, 1), root));
        if (!y) y = build_div(b, x, root);
    }
    y = build_mul(b, y, n.gain);
    return n.offset ? build_add(b, y, n.offset) : y;
}

static Tensor *layer_norm(Op *op) {
    Tensor *x = onnx_input(op, 0), *gain = onnx_input(op, 1);
    Norm n = {op->row->variant, onnx_axis(op, -1, x->shape.rank), epsilon(op), gain,
              onnx_input(op, 2)};
    attr_settle(op->a, "stash_type");
    return normalized(op, x, n, 1 + n.centred);
}

/* Of ONNX Runtime's fused layers. The gain is the input `index`, and any offset follows it. */
static Norm fused_norm(Op *op, const Tensor *x, bool centred, int index) {
    Tensor *gain = onnx_input(op, index);
    return (Norm){centred, builder_axis(op->b, -1, x->shape.rank),
                  attr_real(op->a, "epsilon", 1e-12f), gain,
                  centred ? onnx_input(op, index + 1) : NULL};
}

static Tensor *skip_norm(Op *op) {
    bool centred = op->row->variant;
    Tensor *x = onnx_input(op, 0), *bias = onnx_input(op, 3 + centred);
    if (bias) x = build_add(op->b, x, bias);
    x = build_add(op->b, x, onnx_input(op, 1));
    onnx_output(op, 3, x);
    return normalized(op, x, fused_norm(op, x, centred, 2), 2);
}

/* BERT's first layer. Its second output is the number of tokens that each sample's mask keeps. */
static Tensor *embedding_norm(Op *op) {
    enum { TOKENS, SEGMENTS, WORD_TABLE, PLACE_TABLE, SEGMENT_TABLE, GAIN, OFFSET, MASK, PLACES };
    Builder *b = op->b;
    for (int i = WORD_TABLE; i <= OFFSET; i++)
        if (!onnx_has_input(op, i) && (i != SEGMENT_TABLE || onnx_has_input(op, SEGMENTS)))
            return onnx_fail(op, "its input %d is missing", i);
    attr_settle(op->a, "mask_index_type");
    Tensor *tokens = onnx_input(op, TOKENS), *segments = onnx_input(op, SEGMENTS);
    Tensor *places = onnx_input(op, PLACES), *mask = onnx_input(op, MASK);
    if (tokens->shape.rank != 2) return onnx_fail(op, "its tokens must have two axes");
    if (!places) places = build_iota(b, tokens->shape.dim[1]);
    Tensor *x = build_gather(b, onnx_input(op, WORD_TABLE), tokens, 0, 0);
    x = build_add(b, x, build_gather(b, onnx_input(op, PLACE_TABLE), places, 0, 0));
    if (segments)
        x = build_add(b, x, build_gather(b, onnx_input(op, SEGMENT_TABLE), segments, 0, 0));
    Tensor *kept = mask ? build_cast(b, build_binary_scalar(b, BINARY_EQUAL, mask, 1), TYPE_I32)
                        : build_filled(b, TYPE_I32, tokens->shape, NO_QUANT, 0);
    onnx_output(op, 1, build_reduce(b, REDUCE_SUM, kept, 0x2, false));
    onnx_output(op, 2, x);
    return normalized(op, x, fused_norm(op, x, true, GAIN), 0);
}

static Tensor *mean_variance_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    Ints given = attr_ints(op->a, "axes"), usual = {(const int64_t[]){0, 2, 3}, 3, true};
    unsigned axes = onnx_axis_set(op, given.count ? given : usual, x->shape.rank);
    Tensor *centred = build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, axes, true));
    Tensor *spread =
        build_unary(b, UNARY_SQRT, build_reduction(b, REDUCTION_MEAN_SQUARE, centred, axes, true));
    return build_div(b, centred, build_affine(b, spread, 1, 1e-9));
}

Tensor *onnx_normalize(Builder *b, Tensor *x, int reduction, int64_t axis) {
    Tensor *norm = build_reduction(b, reduction, x, builder_axes(b, &axis, 1, x->shape.rank), true);
    Tensor *is_zero = build_binary_scalar(b, BINARY_EQUAL, norm, 0);
    return build_div(b, x, build_select(b, is_zero, build_scalar(b, 1), norm));
}

static Tensor *lp_norm(Op *op) {
    int64_t p = attr_int(op->a, "p", 2);
    if (p != 1 && p != 2) return attr_refuse(op->a, "p");
    return onnx_normalize(op->b, onnx_input(op, 0), p == 1 ? REDUCTION_L1 : REDUCTION_L2,
                          attr_int(op->a, "axis", -1));
}

static Tensor *local_response_norm(Op *op) {
    Tensor *y = build_local_response_norm(op->b, build_move_axis(op->b, onnx_input(op, 0), 1, -1),
                                          attr_required(op->a, "size"), attr_real(op->a, "bias", 1),
                                          attr_real(op->a, "alpha", 1e-4f),
                                          attr_real(op->a, "beta", 0.75f));
    return build_move_axis(op->b, y, -1, 1);
}

const OnnxOperator onnx_normalizations[] = {
    {"Softmax", softmax, 1, 1, SOFTMAX, .macc = 15},
    {"LogSoftmax", softmax, 1, 1, LOG_SOFTMAX, .macc = 15},
    {"Hardmax", softmax, 1, 1, HARDMAX, .macc = 1},
    {"BatchNormalization", batch_norm, 5, 5, .macc = 0},
    {"InstanceNormalization", instance_norm, 3, 3, 0, 6, WEIGHTED},
    {"GroupNormalization", group_norm, 3, 3, 0, 6, WEIGHTED},
    {"LayerNormalization", layer_norm, 2, 3, true, 6, WEIGHTED},
    {"RMSNormalization", layer_norm, 2, 2, false, 3, WEIGHTED},
    {"SimplifiedLayerNormalization", layer_norm, 2, 2, false, 3, WEIGHTED},
    {"MeanVarianceNormalization", mean_variance_norm, 1, 1, .macc = 4},
    {"LpNormalization", lp_norm, 1, 1, .macc = 12},
    {"LRN", local_response_norm, 1, 1, .macc = 15},
    {"com.microsoft.SkipLayerNormalization", skip_norm, 3, 5, true, 7, WEIGHTED},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm, 3, 4, false, 4, WEIGHTED},
    {"com.microsoft.EmbedLayerNormalization", embedding_norm, 1, 9, 0, 8, WEIGHTED},
    {0},
};
