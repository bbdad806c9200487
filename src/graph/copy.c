/* Tells a graph's copy from a change to it. */
#include "graph/graph.h"

#include <string.h>

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

static bool same_operand(const Tensor *a, const Tensor *b) {
    return tensor_is_fixed(a) || tensor_is_fixed(b) ? a == b : a->id == b->id;
}

static bool same_operands(Tensor *const *a, Tensor *const *b, int count) {
    for (int i = 0; i < count; i++)
        if (!same_operand(a[i], b[i])) return false;
    return true;
}

static bool same_tensor(const Tensor *a, const Tensor *b) {
    return a->role == b->role && a->type == b->type && shape_equal(a->shape, b->shape) &&
           quant_equal(a->quant, b->quant) && a->held == b->held && a->deferral == b->deferral &&
           a->name == b->name && a->trainable == b->trainable && a->was_half == b->was_half &&
           a->settled == b->settled;
}

/* A node that a pass keeps gets its attributes whole. In one that is built anew, padding can only
 * make a copy seem to differ. */
static bool same_node(const Node *a, const Node *b) {
    return a->op == b->op && a->origin == b->origin && a->input_count == b->input_count &&
           a->output_count == b->output_count &&
           same_bytes(&a->attributes, &b->attributes, sizeof a->attributes) &&
           same_operands(a->inputs, b->inputs, a->input_count) &&
           same_operands(a->outputs, b->outputs, a->output_count);
}

static bool same_port(const Port *a, const Port *b) {
    return a->name == b->name && same_operand(a->tensor, b->tensor) &&
           a->labels.items == b->labels.items && a->labels.count == b->labels.count &&
           a->has_pixel_map == b->has_pixel_map && a->bgr == b->bgr &&
           same_bytes(a->gain, b->gain, sizeof a->gain) &&
           same_bytes(a->offset, b->offset, sizeof a->offset);
}

static bool same_ports(const Ports *a, const Ports *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++) same = same_port(&a->items[i], &b->items[i]);
    return same;
}

bool graph_is_copy(const Graph *a, const Graph *b) {
    if (a == b) return true;
    bool same = a->tensors.count == b->tensors.count && a->nodes.count == b->nodes.count &&
                a->updates.count == b->updates.count && same_ports(&a->inputs, &b->inputs) &&
                same_ports(&a->outputs, &b->outputs);
    for (int i = 0; same && i < a->tensors.count; i++)
        same = same_tensor(a->tensors.items[i], b->tensors.items[i]);
    for (int i = 0; same && i < a->nodes.count; i++)
        same = same_node(a->nodes.items[i], b->nodes.items[i]);
    for (int i = 0; same && i < a->updates.count; i++)
        same = same_operand(a->updates.items[i].state, b->updates.items[i].state) &&
               same_operand(a->updates.items[i].next, b->updates.items[i].next);
    return same;
}
