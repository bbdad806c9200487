/* Dense layers and 1-D windows work on images, between two reshapes. This moves elementwise
 * operators above the second, so that they meet the layer that they can fuse with. */
#include "passes/passes.h"
#include "passes/rewrite.h"

/* What a full-size operand was reshaped from, if that has the same rows and channels. */
static Tensor *earlier_form(const Tensor *operand, Shape result) {
    const Node *reshape = tensor_made_by(operand, OP_RESHAPE);
    Tensor *source = reshape ? reshape->inputs[0] : NULL;
    bool alike = source && source->producer && source->shape.rank == 4 &&
                 tensor_count(source) == shape_count(result) &&
                 shape_rows(source->shape) == shape_rows(result) &&
                 shape_last(source->shape) == shape_last(result);
    return alike ? source : NULL;
}

static Tensor *sink(Rewrite *r, const Node *node, Tensor **inputs) {
    if (node->op != OP_UNARY && node->op != OP_BINARY && node->op != OP_LOOKUP &&
        node->op != OP_CURVE)
        return NULL;
    Shape result = node->outputs[0]->shape;
    int count = node->op == OP_BINARY ? 2 : 1;
    const Tensor *latest = NULL;
    for (int i = 0; i < count; i++) {
        int64_t elements = tensor_count(inputs[i]);
        if (elements != shape_count(result) && elements != shape_last(inputs[i]->shape))
            return NULL;
        const Tensor *source = earlier_form(inputs[i], result);
        if (source && (!latest || source->id > latest->id)) latest = source;
    }
    if (!latest) return NULL;
    Tensor *operands[2] = {inputs[0], inputs[node->input_count - 1]};
    for (int i = 0; i < count; i++)
        operands[i] = build_reshape(r->b, inputs[i],
                                    tensor_count(inputs[i]) == shape_count(result) ? latest->shape
                                                                                   : SHAPE(-1));
    return build_reshape(
        r->b, build_node(r->b, node->op, &node->attributes, operands, node->input_count), result);
}

const Graph *sink_reshapes(Region *region, const Graph *graph, const PassOptions *options,
                           Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = sink}, NULL, error);
}
