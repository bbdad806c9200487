/* A recurrent layer projects all its steps at once, ahead of its loop, which is fastest but holds a
 * sequence several times as wide as the input. This moves such a product into the loop. */
#include "passes/passes.h"
#include "passes/rewrite.h"

static bool is_pointwise(const Node *conv) {
    if (conv->op == OP_PROJECT) return conv->input_count == 3;
    return conv->op == OP_CONV && window_is_pointwise(&conv->attributes.conv.window) &&
           conv->inputs[0]->shape.dim[0] == 1;
}

/* The dense layer that makes a node's input for it alone, through any reshapes. */
static const Node *projection_of(const Rewrite *r, const Node *node, int index) {
    const Tensor *x = node->inputs[index];
    while (tensor_made_by(x, OP_RESHAPE) && r->readers[x->id] == 1) x = x->producer->inputs[0];
    const Node *conv = x->producer;
    return conv && r->readers[x->id] == 1 && is_pointwise(conv) ? conv : NULL;
}

static Tensor *project_inside(Rewrite *r, Scan *scan, const Node *node, int index) {
    const Node *conv = projection_of(r, node, index);
    if (!conv) return NULL;
    int32_t trips = node->attributes.scan.trips, depth = shape_last(conv->inputs[0]->shape);
    int64_t pixels = tensor_count(conv->inputs[0]) / depth;
    if (pixels % trips || tensor_bytes(conv->inputs[0]) >= tensor_bytes(conv->outputs[0]))
        return NULL;
    Tensor *inputs[3] = {0};
    for (int i = 0; i < conv->input_count; i++) inputs[i] = rewrite_mapped(r, conv->inputs[i]);
    inputs[0] = scan_slice(scan, build_reshape(r->b, inputs[0], SHAPE(trips, 1, -1, 1, depth)));
    Builder *body = scan_body(scan);
    body->origin = conv->origin;
    return build_reshape(body,
                         build_node(body, conv->op, &conv->attributes, inputs, conv->input_count),
                         node->attributes.scan.body->inputs.items[index].tensor->shape);
}

const Graph *sink_projections(Region *region, const Graph *graph, const PassOptions *options,
                              Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.slice_rule = project_inside}, NULL, error);
}
