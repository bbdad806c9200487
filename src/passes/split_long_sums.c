/* A kernel adds a result's products into one float, which drifts if they are very many. So a
 * convolution or matrix product with too many becomes the sum of a few shorter ones, and every
 * kernel can keep its plain inner loop. */
#include "base/arithmetic.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* The sum of this many equal terms is off by about 10^-4 at worst. */
enum { MOST_TERMS = 8192 };

/* Terms [first, first + count) along one axis of the weights. */
typedef struct {
    int axis;
    int32_t first, count;
} Piece;

static Piece half_of(const Tensor *weights, int axis, int which) {
    int32_t size = weights->shape.dim[axis], middle = size / 2;
    /* Kernels like channels in multiples of a vector. */
    if (middle > 64) middle = (int32_t)round_up(middle, 16);
    return (Piece){axis, which ? middle : 0, which ? size - middle : middle};
}

static Tensor *slice_of(Builder *b, Tensor *x, int axis, Piece piece) {
    return build_slice(b, x, axis, piece.first, piece.count, 1);
}

/* What a piece of the weights reads of an image that needs no padding. */
static Tensor *under_piece(Builder *b, Tensor *x, const Tensor *weights, const ConvAttributes *conv,
                           Piece piece) {
    Shape shape = x->shape;
    if (piece.axis == 3) {
        x = build_reshape(b, x, SHAPE(shape.dim[0], shape.dim[1], shape.dim[2], conv->groups, -1));
        shape.dim[3] = -1;
        return build_reshape(b, slice_of(b, x, 4, piece), shape);
    }
    int64_t dilation = conv->window.dilation[piece.axis - 1];
    int64_t unread = (weights->shape.dim[piece.axis] - piece.count) * dilation;
    return build_slice(b, x, piece.axis, piece.first * dilation, shape.dim[piece.axis] - unread, 1);
}

static Tensor *without_padding(Builder *b, Tensor *x, Window *w) {
    int32_t before[4] = {0, w->before[0], w->before[1]}, after[4] = {0, w->after[0], w->after[1]};
    w->before[0] = w->before[1] = w->after[0] = w->after[1] = 0;
    return build_pad(b, x, before, after, PAD_CONSTANT, 0);
}

static Tensor *sum_of(Builder *b, Tensor *halves[2], Clamp clamp) {
    return build_node(b, OP_BINARY, &(Attributes){.binary = BINARY_ADD, .clamp = clamp}, halves, 2);
}

static Tensor *short_convs(Builder *b, OpKind op, Tensor *x, Tensor *weights, Tensor *bias,
                           Attributes attributes) {
    int axis = 3;
    for (int k = 1; k < 3 && op == OP_CONV; k++)
        if (weights->shape.dim[k] > 16 * (int64_t)weights->shape.dim[3] &&
            weights->shape.dim[k] > weights->shape.dim[axis])
            axis = k;
    if (builder_failed(b) || shape_product(weights->shape, 1, 4) <= MOST_TERMS ||
        weights->shape.dim[axis] == 1)
        return (op == OP_CONV ? build_conv : build_conv_transpose)(b, x, weights, bias, attributes);
    if (axis < 3) x = without_padding(b, x, &attributes.conv.window);
    Clamp clamp = attributes.clamp;
    attributes.clamp = NO_CLAMP;
    Tensor *halves[2];
    for (int i = 0; i < 2; i++) {
        Piece piece = half_of(weights, axis, i);
        halves[i] = short_convs(b, op, under_piece(b, x, weights, &attributes.conv, piece),
                                slice_of(b, weights, axis, piece), i ? NULL : bias, attributes);
    }
    return sum_of(b, halves, clamp);
}

static Tensor *short_products(Builder *b, Tensor *x, Tensor *y) {
    if (builder_failed(b) || shape_last(x->shape) <= MOST_TERMS)
        return build_matmul(b, x, y, NO_QUANT);
    Tensor *halves[2];
    for (int i = 0; i < 2; i++) {
        Piece piece = half_of(x, x->shape.rank - 1, i);
        halves[i] = short_products(b, slice_of(b, x, -1, piece), slice_of(b, y, -2, piece));
    }
    return sum_of(b, halves, NO_CLAMP);
}

static Tensor *split(Rewrite *r, const Node *node, Tensor **inputs) {
    if (inputs[0]->type != TYPE_F32) return NULL;
    if (node->op == OP_MATMUL && shape_last(inputs[0]->shape) > MOST_TERMS)
        return short_products(r->b, inputs[0], inputs[1]);
    if ((node->op != OP_CONV && node->op != OP_CONV_TRANSPOSE) ||
        shape_product(inputs[1]->shape, 1, 4) <= MOST_TERMS)
        return NULL;
    return short_convs(r->b, node->op, inputs[0], inputs[1],
                       node->input_count > 2 ? inputs[2] : NULL, node->attributes);
}

const Graph *split_long_sums(Region *region, const Graph *graph, const PassOptions *options,
                             Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = split}, NULL, error);
}
