/* Ends training: parameters become constants, batch norm a scale and a shift, and dropout nothing.
 */
#include "passes/passes.h"
#include "passes/rewrite.h"

static Tensor *as_constant(Rewrite *r, Tensor *fixed) {
    if (fixed->role == ROLE_CONSTANT) return fixed;
    Tensor *constant = region_copy(r->b->region, fixed, sizeof *fixed);
    constant->role = ROLE_CONSTANT;
    return constant;
}

static Tensor *for_inference(Rewrite *r, const Node *node, Tensor **inputs) {
    Builder *b = r->b;
    if (node->op == OP_DROPOUT) return inputs[0];
    if (node->op != OP_BATCH_NORM) return NULL;
    Tensor *variance =
        build_binary_scalar(b, BINARY_ADD, inputs[4], node->attributes.batch_norm.epsilon);
    Tensor *scale = build_div(b, inputs[1], build_unary(b, UNARY_SQRT, variance));
    Tensor *shift = build_sub(b, inputs[2], build_mul(b, inputs[3], scale));
    return build_add(b, build_mul(b, inputs[0], scale), shift);
}

const Graph *freeze(Region *region, const Graph *graph, const PassOptions *options, Error *error) {
    (void)options;
    Rewriter rewriter = {.rule = for_inference, .fixed_rule = as_constant, .defers = true};
    return rewrite_graph(region, graph, &rewriter, NULL, error);
}
