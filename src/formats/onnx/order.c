/* Which nodes to import, and when. The format asks for sorted nodes, but files that tools have
 * edited are often not, and other readers accept them. */
#include "formats/onnx/reader.h"

typedef struct {
    Strings reads; /* its subgraphs' too */
    int next_read;
    bool needed, seen;
} Visit;

typedef struct {
    Region *region;
    Map producers; /* a Visit, by the name of an output */
    Visit *visits;
    LIST(int) order;
} Sorting;

static void list_reads(Reader *reader, Region *region, const OnnxNode *node, int depth,
                       Strings *reads) {
    reader->nodes_left -= 1 + (int64_t)node->n_inputs / 8;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i][0]) LIST_PUSH(region, *reads, node->inputs[i]);
    for (size_t a = 0; a < node->n_attributes && depth < LIMIT_NESTING; a++) {
        if (!node->attributes[a]->has_graph) continue;
        const OnnxGraph *graph = onnx_unpack_graph(reader, &node->attributes[a]->graph);
        if (!graph) return;
        for (size_t n = 0; n < graph->n_nodes; n++)
            list_reads(reader, region, graph->nodes[n], depth + 1, reads);
        for (size_t i = 0; i < graph->n_outputs; i++)
            LIST_PUSH(region, *reads, graph->outputs[i]->name);
    }
}

/* Depth first, with a stack of its own: a chain may be as long as the model. */
static void visit_from(Sorting *s, Visit *start) {
    if (!start || start->seen) return;
    LIST(Visit *) stack = {0};
    start->seen = true;
    LIST_PUSH(s->region, stack, start);
    while (stack.count) {
        Visit *top = stack.items[stack.count - 1];
        if (top->next_read == top->reads.count) {
            LIST_PUSH(s->region, s->order, (int)(top - s->visits));
            stack.count--;
            continue;
        }
        Visit *source = map_get(&s->producers, top->reads.items[top->next_read++]);
        if (!source || source->seen) continue;
        source->seen = true;
        LIST_PUSH(s->region, stack, source);
    }
}

int *onnx_order_nodes(Reader *reader, const Body *body, int *count) {
    Region *region = region_child(reader->im->region);
    Sorting s = {.region = region, .visits = NEW_ARRAY(region, Visit, body->node_count)};
    for (size_t n = 0; n < body->node_count; n++) {
        const OnnxNode *node = body->nodes[n];
        list_reads(reader, region, node, reader->depth, &s.visits[n].reads);
        for (size_t i = 0; i < node->n_outputs; i++) {
            const char *name = node->outputs[i];
            if (name[0] && map_get(&s.producers, name))
                error_set(reader->im->error, "two nodes write the tensor '%.200s'", name);
            map_put(region, &s.producers, name, &s.visits[n]);
        }
    }
    for (int i = 0; i < body->results.count; i++)
        visit_from(&s, map_get(&s.producers, body->results.items[i]));
    for (size_t n = 0; n < body->node_count; n++)
        s.visits[n] = (Visit){.reads = s.visits[n].reads, .needed = s.visits[n].seen};
    s.order.count = 0;
    for (size_t n = 0; n < body->node_count; n++)
        if (s.visits[n].needed) visit_from(&s, &s.visits[n]);
    *count = s.order.count;
    int *order = region_copy(reader->im->region, s.order.items, (size_t)*count * sizeof *order);
    region_free(region);
    return order;
}
