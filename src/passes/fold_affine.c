/* Folds constant scales and shifts, of all channels or of each, into the float convolution before
 * or after them. One that is the same for all channels first rises above any clamp in its way, so
 * that ReLU6 spelt with two ReLUs and two negations leaves clamps alone. */
#include "passes/fuse_clamps.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* x * by, or x + by, where `by` is a constant vector of one value, or of one for each channel. */
typedef struct {
    Tensor *x, *by;
    bool scales;
} Affine;

static bool all_finite(const Tensor *constant) {
    const float *values = tensor_data(constant);
    for (int64_t i = 0, count = tensor_count(constant); i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

static bool is_channel_constant(const Tensor *by, const Tensor *x) {
    int64_t count = tensor_count(by);
    return by->role == ROLE_CONSTANT && by->shape.rank <= x->shape.rank &&
           count == shape_last(by->shape) && (count == 1 || count == shape_last(x->shape));
}

/* Reads a node, whatever its clamp, as a scale or a shift. */
static bool as_affine(Builder *b, const Node *node, Tensor *const *inputs, Affine *affine) {
    if (node->outputs[0]->type != TYPE_F32) return false;
    if (node->op == OP_UNARY && node->attributes.unary.kind == UNARY_NEG) {
        *affine = (Affine){inputs[0], build_filled(b, TYPE_F32, SHAPE(1), NO_QUANT, -1), true};
        return true;
    }
    if (node->op != OP_BINARY || node->attributes.binary > BINARY_DIV) return false;
    BinaryKind kind = node->attributes.binary;
    bool swaps = (kind == BINARY_ADD || kind == BINARY_MUL) && tensor_is_fixed(inputs[0]);
    Tensor *x = inputs[swaps], *by = inputs[!swaps];
    if (!is_channel_constant(by, x)) return false;
    by = build_reshape(b, by, SHAPE(-1));
    if (kind == BINARY_SUB) by = build_unary(b, UNARY_NEG, by);
    if (kind == BINARY_DIV) by = build_div(b, build_scalar(b, 1), by);
    *affine = (Affine){x, by, kind >= BINARY_MUL};
    return all_finite(by);
}

/* A factor for each input channel costs encoded weights their encoding. That is worth it only if
 * they are fewer than the values that would else be multiplied. */
static bool takes_input_scale(const Tensor *weights, Affine affine) {
    return !weights->encoding || !affine.scales || tensor_count(affine.by) == 1 ||
           weights->shape.dim[3] == 1 || tensor_count(weights) <= tensor_count(affine.x);
}

/* The bias, which may be NULL, plus a vector of one value or of one for each filter. */
static Tensor *shifted(Builder *b, Tensor *bias, const Tensor *weights, Tensor *by) {
    Shape shape = SHAPE(weights->shape.dim[0]);
    if (!bias && shape_equal(by->shape, shape)) return by;
    return build_add(b, bias ? bias : build_filled(b, TYPE_F32, shape, NO_QUANT, 0), by);
}

/* NULL if the weights cannot take it. 8-bit ones take a positive factor in their scales. */
static Tensor *scaled_filters(Rewrite *r, Tensor *weights, Tensor *by) {
    Builder *b = r->b;
    if (weights->type == TYPE_F32)
        return build_mul(b, weights, build_reshape(b, by, SHAPE(-1, 1, 1, 1)));
    float *scales = NEW_ARRAY(b->region, float, weights->shape.dim[0]);
    for (int32_t c = 0; c < weights->shape.dim[0]; c++) {
        scales[c] =
            tensor_scale(weights, c) * ((const float *)tensor_data(by))[c % tensor_count(by)];
        if (!isnormal(scales[c]) || scales[c] < 0) return NULL;
    }
    return build_with_quant(b, weights, (Quant){.scales = scales});
}

static Tensor *into_conv(Rewrite *r, const Node *conv, Affine affine) {
    Tensor *weights = conv->inputs[1], *bias = conv->input_count > 2 ? conv->inputs[2] : NULL;
    if (affine.scales) weights = scaled_filters(r, weights, affine.by);
    if (!weights) return NULL;
    if (!affine.scales)
        bias = shifted(r->b, bias, weights, affine.by);
    else if (bias)
        bias = build_mul(r->b, bias, affine.by);
    rewrite_merge_origin(r, conv);
    return build_node(r->b, conv->op, &conv->attributes,
                      (Tensor *[]){conv->inputs[0], weights, bias}, bias ? 3 : 2);
}

static Tensor *absorbed(Rewrite *r, Affine affine);

static Tensor *applied(Rewrite *r, Affine affine) {
    Tensor *result = absorbed(r, affine);
    if (result) return result;
    Tensor *by = affine.x->shape.rank ? affine.by : build_reshape(r->b, affine.by, affine.x->shape);
    return build_binary(r->b, affine.scales ? BINARY_MUL : BINARY_ADD, affine.x, by);
}

static Tensor *above_clamp(Rewrite *r, const Node *clamp, Affine affine) {
    float by = *(const float *)tensor_data(affine.by);
    float low = clamp->attributes.clamp.low, high = clamp->attributes.clamp.high;
    if (tensor_count(affine.by) > 1 || by == 0) return NULL;
    low = affine.scales ? low * by : low + by;
    high = affine.scales ? high * by : high + by;
    affine.x = clamp->inputs[0];
    rewrite_merge_origin(r, clamp);
    return build_clamp(r->b, applied(r, affine), CLAMP(fminf(low, high), fmaxf(low, high)));
}

static Tensor *into_scale(Rewrite *r, const Node *earlier, Affine affine) {
    Affine first;
    if (!affine.scales || !as_affine(r->b, earlier, earlier->inputs, &first) || !first.scales)
        return NULL;
    first.by = build_mul(r->b, first.by, affine.by);
    for (int64_t i = 0; i < tensor_count(first.by); i++)
        if (!isnormal(((const float *)tensor_data(first.by))[i])) return NULL;
    rewrite_merge_origin(r, earlier);
    return applied(r, first);
}

/* The result with no node of its own, or NULL. */
static Tensor *absorbed(Rewrite *r, Affine affine) {
    if (tensor_is_all(affine.by, affine.scales)) return affine.x;
    const Node *before = affine.x->producer;
    if (!before || !rewrite_only_producer(r, affine.x, before->op)) return NULL;
    if (before->op == OP_UNARY && before->attributes.unary.kind == UNARY_IDENTITY)
        return above_clamp(r, before, affine);
    if (before->attributes.clamp.on) return NULL;
    if (before->op == OP_CONV || before->op == OP_CONV_TRANSPOSE)
        return into_conv(r, before, affine);
    return into_scale(r, before, affine);
}

/* Folds in what comes before a conv, whose bias may be NULL. A shift would have to shift the
 * padding too. */
static Tensor *conv_after_affine(Rewrite *r, const Node *node, Tensor *x, Tensor *weights,
                                 Tensor *bias) {
    Builder *b = r->b;
    const Node *before = x->producer;
    const ConvAttributes *conv = &node->attributes.conv;
    const Window *w = &conv->window;
    Affine affine;
    if (!before || !rewrite_only_producer(r, x, before->op) || before->attributes.clamp.on ||
        weights->type != TYPE_F32 || !as_affine(b, before, before->inputs, &affine) ||
        !takes_input_scale(weights, affine) || (!affine.scales && window_is_padded(w)))
        return build_node(b, OP_CONV, &node->attributes, (Tensor *[]){x, weights, bias},
                          bias ? 3 : 2);
    Shape shape = weights->shape;
    Tensor *by = build_reshape(b, affine.by,
                               tensor_count(affine.by) > 1 ? SHAPE(conv->groups, 1, shape.dim[3])
                                                           : SHAPE(1));
    Tensor *terms =
        build_mul(b, build_reshape(b, weights, SHAPE(conv->groups, -1, shape.dim[3])), by);
    terms = build_reshape(b, terms, shape);
    if (!affine.scales)
        bias = shifted(b, bias, weights, build_reduce(b, REDUCE_SUM, terms, 0xe, false));
    return conv_after_affine(r, node, affine.x, affine.scales ? terms : weights, bias);
}

static Tensor *fold(Rewrite *r, const Node *node, Tensor **inputs) {
    Affine affine;
    Clamp clamp;
    Tensor *clamped = as_clamp(node, inputs, &clamp);
    if (clamped) return build_clamp(r->b, clamped, clamp);
    if (node->op == OP_CONV && inputs[0]->type == TYPE_F32)
        return conv_after_affine(r, node, inputs[0], inputs[1],
                                 node->input_count > 2 ? inputs[2] : NULL);
    Tensor *result = as_affine(r->b, node, inputs, &affine) ? absorbed(r, affine) : NULL;
    return result ? build_clamp(r->b, result, node->attributes.clamp) : NULL;
}

const Graph *fold_affine(Region *region, const Graph *graph, const PassOptions *options,
                         Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = fold, .defers = true}, NULL, error);
}
