/* Keras writes a layer norm as x * scale + (offset - mean * scale), where the scale is
 * gain / sqrt(variance + epsilon), and converters add reshapes to that. It can be seen only once
 * their transposes have cancelled. Also here: a factor ahead of a softmax becomes its beta. */
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { MOST_NODES = 12 };

/* What has been found so far. Tensors are taken from before their reshapes. */
typedef struct {
    Tensor *x, *gain, *offset;
    int64_t channels;
    float epsilon;
    const Node *binaries[MOST_NODES];
    int binary_count;
} Norm;

/* If y is made by that plain arithmetic, gives its operands, with any constant last if it may be.
 */
static bool operands_of(Norm *n, Tensor *y, BinaryKind kind, Tensor *operands[2]) {
    const Node *node = tensor_made_by(y, OP_BINARY);
    if (!node || node->attributes.binary != kind || node->attributes.clamp.on ||
        n->binary_count == MOST_NODES)
        return false;
    bool swaps = kind != BINARY_SUB && tensor_is_fixed(node->inputs[0]);
    for (int i = 0; i < 2; i++) operands[i] = tensor_before_reshapes(node->inputs[i ^ swaps]);
    n->binaries[n->binary_count++] = node;
    return true;
}

static Tensor *argument_of(Tensor *y, UnaryKind kind) {
    const Node *node = tensor_made_by(y, OP_UNARY);
    bool is = node && node->attributes.unary.kind == kind && !node->attributes.clamp.on;
    return is ? tensor_before_reshapes(node->inputs[0]) : NULL;
}

/* What y is the mean of, over its last axes; or NULL. */
static Tensor *averaged(Norm *n, Tensor *y) {
    const Node *node = tensor_made_by(y, OP_REDUCE);
    if (!node || node->attributes.reduce.kind != REDUCE_MEAN) return NULL;
    Shape shape = node->inputs[0]->shape;
    int64_t channels = shape_count(shape) / tensor_count(y);
    if (shape_product(shape, node->attributes.reduce.end, shape.rank) != 1 || channels < 2 ||
        (n->channels && channels != n->channels))
        return NULL;
    n->channels = channels;
    return tensor_before_reshapes(node->inputs[0]);
}

static bool find_scale(Norm *n, Tensor *y) {
    Tensor *pair[2];
    if (operands_of(n, y, BINARY_MUL, pair)) y = pair[0], n->gain = pair[1];
    y = argument_of(y, UNARY_RSQRT);
    if (!y || !operands_of(n, y, BINARY_ADD, pair) || !tensor_is_uniform(pair[1])) return false;
    n->epsilon = (float)tensor_real(pair[1], 0);
    y = averaged(n, pair[0]);
    return n->epsilon >= 0 && y && operands_of(n, y, BINARY_MUL, pair) && pair[0] == pair[1] &&
           operands_of(n, pair[0], BINARY_SUB, pair) && pair[0] == n->x &&
           averaged(n, pair[1]) == n->x;
}

/* Whether y is the mean times the scale, or with `negated` the opposite of that. */
static bool find_shift(Norm *n, Tensor *y, const Tensor *scale, bool negated) {
    Tensor *pair[2], *opposite = negated ? argument_of(y, UNARY_NEG) : NULL;
    if (!operands_of(n, opposite ? opposite : y, BINARY_MUL, pair)) return false;
    Tensor *mean = pair[0] == scale ? pair[1] : pair[1] == scale ? pair[0] : NULL;
    if (mean && negated && !opposite) mean = argument_of(mean, UNARY_NEG);
    return mean && averaged(n, mean) == n->x;
}

static bool find_rest(Norm *n, Tensor *y, const Tensor *scale) {
    Tensor *pair[2];
    if (operands_of(n, y, BINARY_SUB, pair)) {
        n->offset = pair[0];
        return find_shift(n, pair[1], scale, false);
    }
    if (operands_of(n, y, BINARY_ADD, pair)) y = pair[0], n->offset = pair[1];
    return find_shift(n, y, scale, true);
}

/* Whether an operand lies over the result as its part requires: a constant along the channels, and
 * anything else over all of it, or with a value for each vector. */
static bool lies_right(const Norm *n, const Tensor *operand, Shape result) {
    int64_t count = tensor_count(operand), all = tensor_count(n->x), spanned = 1, own = 1;
    if (tensor_is_uniform(operand) || (!tensor_is_fixed(operand) && count == shape_count(result)))
        return true;
    for (int k = 1; k <= result.rank && spanned < n->channels; k++) {
        spanned *= result.dim[result.rank - k];
        if (k <= operand->shape.rank) own *= operand->shape.dim[operand->shape.rank - k];
    }
    if (spanned != n->channels || shape_count(result) != all) return false;
    return tensor_is_fixed(operand) ? count == spanned && own == spanned
                                    : count * spanned == all && own == 1;
}

static bool is_sound(const Norm *n) {
    int64_t all = tensor_count(n->x);
    for (int i = 0; i < n->binary_count; i++) {
        const Node *node = n->binaries[i];
        int64_t count = tensor_count(node->outputs[0]);
        if (count != all && count * n->channels != all) return false;
        for (int k = 0; k < 2; k++)
            if (!lies_right(n, node->inputs[k], node->outputs[0]->shape)) return false;
    }
    return (!n->gain || n->gain->role == ROLE_CONSTANT) &&
           (!n->offset || n->offset->role == ROLE_CONSTANT);
}

static Tensor *with_constant(Builder *b, BinaryKind kind, Tensor *x, Tensor *constant) {
    if (!constant || tensor_is_all(constant, kind == BINARY_MUL)) return x;
    return tensor_is_uniform(constant)
               ? build_binary_scalar(b, kind, x, tensor_real(constant, 0))
               : build_binary(b, kind, x, build_reshape(b, constant, SHAPE(-1)));
}

/* `sum` adds its operand `first`, which may be x * scale, and the rest. */
static Tensor *layer_norm(Builder *b, const Node *sum, int first, int place_of_x) {
    Norm n = {.binaries = {sum}, .binary_count = 1};
    Tensor *pair[2], *rest = tensor_before_reshapes(sum->inputs[!first]);
    if (!operands_of(&n, tensor_before_reshapes(sum->inputs[first]), BINARY_MUL, pair)) return NULL;
    n.x = pair[place_of_x];
    Tensor *scale = pair[!place_of_x];
    if (!find_scale(&n, scale) || !find_rest(&n, rest, scale) || !is_sound(&n)) return NULL;
    Shape shape = n.x->shape;
    if (shape_last(shape) != n.channels) shape = SHAPE(-1, (int32_t)n.channels);
    Tensor *y = build_layer_norm(b, build_reshape(b, n.x, shape), -1, n.epsilon);
    y = with_constant(b, BINARY_ADD, with_constant(b, BINARY_MUL, y, n.gain), n.offset);
    return build_reshape(b, build_clamp(b, y, sum->attributes.clamp), sum->outputs[0]->shape);
}

static Tensor *scaled_softmax(Rewrite *r, const Node *node) {
    const Node *before = rewrite_sole_producer(r, node, 0, OP_BINARY);
    if (!before || before->attributes.clamp.on) return NULL;
    BinaryKind kind = before->attributes.binary;
    bool swaps = kind == BINARY_MUL && tensor_is_fixed(before->inputs[0]);
    Tensor *x = before->inputs[swaps], *by = before->inputs[!swaps];
    if ((kind != BINARY_MUL && kind != BINARY_DIV) || !tensor_is_uniform(by) ||
        !shape_equal(x->shape, node->outputs[0]->shape))
        return NULL;
    Attributes attributes = node->attributes;
    float *beta = &attributes.softmax.beta, factor = (float)tensor_real(by, 0);
    *beta = kind == BINARY_MUL ? *beta * factor : *beta / factor;
    if (!isnormal(*beta) || *beta < 0) return NULL;
    r->b->origin = origin_join(r->b->region, node->origin, before->origin);
    return build_node(r->b, OP_SOFTMAX, &attributes, &x, 1);
}

static Tensor *fuse(Rewrite *r, const Node *node, Tensor **inputs) {
    if (node->outputs[0]->type != TYPE_F32) return NULL;
    if (node->op == OP_SOFTMAX) return scaled_softmax(r, node);
    if (node->op != OP_BINARY || node->attributes.binary != BINARY_ADD) return NULL;
    Node now = *node;
    now.inputs = inputs;
    Tensor *y = NULL;
    for (int i = 0; i < 4 && !y; i++) y = layer_norm(r->b, &now, i / 2, i % 2);
    return y;
}

const Graph *fuse_normalising(Region *region, const Graph *graph, const PassOptions *options,
                              Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = fuse}, NULL, error);
}
