#include "graph/graph.h"

int32_t tensor_bytes(const Tensor *tensor) {
    return (int32_t)(tensor_count(tensor) * type_size(tensor->type));
}

bool tensor_is_settled(const Tensor *tensor) {
    return tensor_is_fixed(tensor) || tensor->settled;
}

const Node *tensor_made_by(const Tensor *tensor, OpKind op) {
    return tensor->producer && tensor->producer->op == op ? tensor->producer : NULL;
}

Tensor *tensor_before_reshapes(Tensor *tensor) {
    while (tensor_made_by(tensor, OP_RESHAPE)) tensor = tensor->producer->inputs[0];
    return tensor;
}

bool window_is_padded(const Window *w) {
    return w->before[0] || w->before[1] || w->after[0] || w->after[1];
}

bool window_is_pointwise(const Window *w) {
    return w->size[0] == 1 && w->size[1] == 1 && w->stride[0] == 1 && w->stride[1] == 1 &&
           !window_is_padded(w);
}

const char *tensor_text(Region *region, const Tensor *tensor) {
    return region_format(region, "%s%s", type_name(tensor->type),
                         shape_text(region, tensor->shape));
}

bool quant_equal(Quant a, Quant b) {
    return a.scale == b.scale && a.zero == b.zero && a.scales == b.scales;
}

int shape_row_axis(Shape shape) {
    for (int axis = 0; axis < shape.rank - 1; axis++)
        if (shape.dim[axis] > 1) return axis;
    return -1;
}

int32_t shape_rows(Shape shape) {
    int axis = shape_row_axis(shape);
    return axis < 0 ? 1 : shape.dim[axis];
}

static void count_reader(int *readers, const Tensor *tensor) {
    if (!tensor_is_fixed(tensor)) readers[tensor->id]++;
}

static int *count_final_readers(Region *region, const Graph *graph) {
    int *readers = NEW_ARRAY(region, int, graph->tensors.count);
    for (int i = 0; i < graph->outputs.count; i++)
        count_reader(readers, graph->outputs.items[i].tensor);
    for (int i = 0; i < graph->updates.count; i++)
        count_reader(readers, graph->updates.items[i].next);
    return readers;
}

int *graph_count_readers(Region *region, const Graph *graph) {
    int *readers = count_final_readers(region, graph);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++) count_reader(readers, node->inputs[i]);
    }
    return readers;
}

void graph_remove_unused(Region *region, Graph *graph) {
    int *readers = count_final_readers(region, graph);
    int first_kept = graph->nodes.count;
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        Node *node = graph->nodes.items[n];
        bool used = false;
        for (int i = 0; i < node->output_count; i++) used |= readers[node->outputs[i]->id] > 0;
        if (!used) continue;
        for (int i = 0; i < node->input_count; i++) count_reader(readers, node->inputs[i]);
        graph->nodes.items[--first_kept] = node;
    }
    graph->nodes.count -= first_kept;
    for (int n = 0; n < graph->nodes.count; n++)
        graph->nodes.items[n] = graph->nodes.items[first_kept + n];
}

const char *layer_text(Region *region, const Layer *layer) {
    if (!layer->name[0]) return region_format(region, "layer %d (%s)", layer->index, layer->type);
    return region_format(region, "layer %d '%.200s' (%s)", layer->index, layer->name, layer->type);
}

const Origin *origin_join(Region *region, const Origin *first, const Origin *rest) {
    if (!first) return rest;
    while (rest && rest->layer == first->layer) rest = rest->next;
    return region_copy(region, &(Origin){first->layer, origin_join(region, first->next, rest)},
                       sizeof(Origin));
}
