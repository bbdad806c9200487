#include "quantize/outline.h"

typedef struct {
    const Graph *graph;
    int first;
} Part;

static void add_graph(Region *region, Outline *outline, const Graph *graph, int64_t repeats) {
    Part *part = region_copy(region, &(Part){graph, outline->tensors.count}, sizeof(Part));
    map_put_bytes(region, &outline->firsts, &part->graph, sizeof(const Graph *), part);
    for (int id = 0; id < graph->tensors.count; id++) {
        LIST_PUSH(region, outline->tensors, graph->tensors.items[id]);
        LIST_PUSH(region, outline->repeats, repeats);
    }
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        LIST_PUSH(region, outline->nodes, node);
        if (node->op == OP_SCAN)
            add_graph(region, outline, node->attributes.scan.body,
                      repeats * node->attributes.scan.trips);
    }
}

Outline *outline_new(Region *region, const Graph *graph) {
    Outline *outline = NEW(region, Outline);
    outline->graph = graph;
    add_graph(region, outline, graph, 1);
    return outline;
}

int outline_index(const Outline *outline, const Tensor *tensor) {
    const Graph *graph = tensor->graph;
    if (graph == outline->graph) return tensor->id;
    const Part *part = map_get_bytes(&outline->firsts, &graph, sizeof(const Graph *));
    return part->first + tensor->id;
}

bool outline_in_loop(const Outline *outline, const Node *node) {
    return node->outputs[0]->graph != outline->graph;
}
