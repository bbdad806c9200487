/* Makes a pad before a conv or pool part of its window, so that the padded image is never stored.
 */
#include "passes/passes.h"
#include "passes/rewrite.h"

/* The padding by the axes of `image`, which is the pad's result but for axes of size 1. */
static bool padding_of(const Node *pad, Shape image, PadAttributes *amounts) {
    Shape padded = pad->outputs[0]->shape;
    *amounts = (PadAttributes){.value = pad->attributes.pad.value};
    for (int k = 0, from = 0; k < image.rank; k++) {
        if (image.dim[k] == 1) continue;
        while (from < padded.rank && padded.dim[from] == 1) from++;
        if (from == padded.rank || padded.dim[from] != image.dim[k]) return false;
        amounts->before[k] = pad->attributes.pad.before[from];
        amounts->after[k] = pad->attributes.pad.after[from++];
    }
    return amounts->before[0] + amounts->after[0] + amounts->before[3] + amounts->after[3] == 0;
}

/* Whether no element of x, as stored, is below `value`. */
static bool is_at_least(const Tensor *x, double value) {
    if (x->type != TYPE_F32) return value <= (double)type_info(x->type)->lowest;
    return value == -INFINITY || (x->producer && x->producer->attributes.clamp.on &&
                                  x->producer->attributes.clamp.low >= value);
}

/* Whether the operator's own padding acts as elements of that value would. */
static bool pads_with(Attributes *attributes, OpKind op, const Tensor *x, double value) {
    PoolAttributes *pool = &attributes->pool;
    const Window *w = &pool->window;
    if (op == OP_CONV) return value == x->quant.zero;
    if (pool->kind == POOL_MAX)
        return is_at_least(x, value) && w->dilation[0] == 1 && w->dilation[1] == 1;
    if (!window_is_padded(w)) pool->count_padding = true;
    return value == x->quant.zero && pool->count_padding;
}

static Tensor *fold(Rewrite *r, const Node *node, Tensor **inputs) {
    if (node->op != OP_CONV && node->op != OP_POOL) return NULL;
    const Node *reshape = tensor_made_by(inputs[0], OP_RESHAPE);
    const Node *pad = tensor_made_by(reshape ? reshape->inputs[0] : inputs[0], OP_PAD);
    Attributes attributes = node->attributes;
    Shape shape = inputs[0]->shape;
    PadAttributes amounts;
    if (!pad || !padding_of(pad, shape, &amounts) ||
        !pads_with(&attributes, node->op, pad->inputs[0], amounts.value))
        return NULL;
    Window *w = node->op == OP_CONV ? &attributes.conv.window : &attributes.pool.window;
    for (int k = 0; k < 2; k++) {
        w->before[k] += amounts.before[1 + k];
        w->after[k] += amounts.after[1 + k];
        shape.dim[1 + k] -= amounts.before[1 + k] + amounts.after[1 + k];
        int32_t reach = (w->size[k] - 1) * w->dilation[k];
        if (w->before[k] > reach || w->after[k] > reach) return NULL;
    }
    Tensor *operands[3] = {build_reshape(r->b, pad->inputs[0], shape)};
    for (int i = 1; i < node->input_count; i++) operands[i] = inputs[i];
    return build_node(r->b, node->op, &attributes, operands, node->input_count);
}

const Graph *fold_padding(Region *region, const Graph *graph, const PassOptions *options,
                          Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = fold}, NULL, error);
}
