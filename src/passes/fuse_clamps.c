/* Moves ReLU and its kin into the operator that makes their input. */
#include "passes/fuse_clamps.h"

#include "ops/table.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

Clamp clamp_composed(Clamp first, Clamp second) {
    if (!first.on || !second.on) return first.on ? first : second;
    return CLAMP(clamp_f32(first.low, second.low, second.high),
                 clamp_f32(first.high, second.low, second.high));
}

Tensor *as_clamp(const Node *node, Tensor **inputs, Clamp *clamp) {
    const Attributes *a = &node->attributes;
    *clamp = a->clamp;
    if (node->op == OP_UNARY && a->unary.kind == UNARY_IDENTITY) return inputs[0];
    if (node->op != OP_BINARY || inputs[0]->type != TYPE_F32 ||
        (a->binary != BINARY_MIN && a->binary != BINARY_MAX))
        return NULL;
    bool swaps = tensor_is_fixed(inputs[0]);
    const Tensor *bound = inputs[!swaps];
    if (!tensor_is_fixed(bound) || tensor_count(bound) != 1 ||
        bound->shape.rank > inputs[swaps]->shape.rank)
        return NULL;
    float value = *(const float *)tensor_data(bound);
    *clamp = clamp_composed(
        a->binary == BINARY_MIN ? CLAMP(-INFINITY, value) : CLAMP(value, INFINITY), a->clamp);
    return isnan(value) ? NULL : inputs[swaps];
}

static Tensor *fuse(Rewrite *r, const Node *node, Tensor **inputs) {
    Clamp clamp;
    Tensor *x = as_clamp(node, inputs, &clamp);
    if (!x) return NULL;
    const Node *before = x->producer;
    if (!before || !(operator_of(before->op)->traits & OP_CLAMPS) ||
        !rewrite_only_producer(r, x, before->op))
        return build_clamp(r->b, x, clamp);
    Attributes attributes = before->attributes;
    attributes.clamp = clamp_composed(attributes.clamp, clamp);
    rewrite_merge_origin(r, before);
    return build_node(r->b, before->op, &attributes, before->inputs, before->input_count);
}

const Graph *fuse_clamps(Region *region, const Graph *graph, const PassOptions *options,
                         Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = fuse}, NULL, error);
}
