/* A loop that passes each step's input through a dense layer reads all those weights in every trip.
 * This moves the layer ahead of the loop, where it takes many steps at a time. */
#include "base/map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    int32_t spare_bytes;
    Map results; /* by a node of a loop's body, the slice that replaces it */
} Hoisting;

static bool projects(const Node *node, const Tensor *step) {
    bool is_dense = node->op == OP_PROJECT ||
                    (node->op == OP_CONV && window_is_pointwise(&node->attributes.conv.window));
    if (!is_dense || tensor_before_reshapes(node->inputs[0]) != step) return false;
    for (int i = 1; i < node->input_count; i++)
        if (!tensor_is_fixed(node->inputs[i])) return false;
    return node->op == OP_CONV || node->input_count == 3;
}

static Tensor *project_ahead(Rewrite *r, Scan *scan, const Node *node, int index) {
    Hoisting *h = r->context;
    Builder *b = r->b;
    const Graph *body = node->attributes.scan.body;
    int32_t trips = node->attributes.scan.trips;
    for (int n = 0; n < body->nodes.count; n++) {
        const Node *dense = body->nodes.items[n];
        if (!projects(dense, body->inputs.items[index].tensor) ||
            (int64_t)trips * tensor_bytes(dense->outputs[0]) > h->spare_bytes)
            continue;
        Tensor **inputs =
            region_copy(b->region, dense->inputs, (size_t)dense->input_count * sizeof *inputs);
        const Origin *origin = b->origin;
        b->origin = dense->origin;
        inputs[0] = build_reshape(b, rewrite_mapped(r, node->inputs[index]),
                                  SHAPE(1, trips, -1, shape_last(inputs[0]->shape)));
        Tensor *all = build_node(b, dense->op, &dense->attributes, inputs, dense->input_count);
        all = build_reshape(b, all, SHAPE(trips, -1));
        b->origin = origin;
        map_put_bytes(b->region, &h->results, &body->nodes.items[n], sizeof dense,
                      scan_slice(scan, all));
    }
    return NULL;
}

static Tensor *take_slice(Rewrite *r, const Node *node, Tensor **inputs) {
    Hoisting *h = r->context;
    Tensor *slice = map_get_bytes(&h->results, &node, sizeof node);
    (void)inputs;
    return slice ? build_reshape(r->b, slice, node->outputs[0]->shape) : NULL;
}

const Graph *hoist_projections(Region *region, const Graph *graph, const PassOptions *options,
                               Error *error) {
    Hoisting hoisting = {.spare_bytes = options->spare_bytes};
    return rewrite_graph(region, graph,
                         &(Rewriter){.rule = take_slice, .slice_rule = project_ahead}, &hoisting,
                         error);
}
