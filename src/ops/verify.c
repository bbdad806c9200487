#include "ops/table.h"

static bool is_ready(const Graph *graph, const bool *made, const Tensor *tensor) {
    if (tensor_is_fixed(tensor)) return tensor->held || tensor->deferral;
    return tensor->graph == graph && (tensor->role != ROLE_ACTIVATION || made[tensor->id]);
}

static bool verify_node(Region *region, const Graph *graph, const Node *node, bool *made,
                        Error *error) {
    const char *name = operator_of(node->op)->name;
    for (int i = 0; i < node->input_count; i++)
        if (!is_ready(graph, made, node->inputs[i]))
            return FAIL(error, "internal fault: a %s reads input %d before it is made", name, i);
    if (node->op == OP_SCAN && !graph_verify(region, node->attributes.scan.body, error))
        return false;
    Tensor *inferred = NEW_ARRAY(region, Tensor, node->output_count);
    if (!operator_infer(&(Inference){node, inferred, region, error})) return false;
    for (int i = 0; i < node->output_count; i++) {
        const Tensor *output = node->outputs[i];
        if (output->graph != graph || made[output->id] || output->type != inferred[i].type ||
            !shape_equal(output->shape, inferred[i].shape) ||
            output->quant.scale != inferred[i].quant.scale ||
            output->quant.zero != inferred[i].quant.zero)
            return FAIL(error, "internal fault: a %s disagrees with its shape rule", name);
        made[output->id] = true;
    }
    return true;
}

bool graph_verify(Region *region, const Graph *graph, Error *error) {
    Region *scratch = region_child(region);
    bool *made = NEW_ARRAY(scratch, bool, graph->tensors.count), sound = true;
    for (int n = 0; n < graph->nodes.count && sound; n++)
        sound = verify_node(scratch, graph, graph->nodes.items[n], made, error);
    for (int i = 0; i < graph->outputs.count && sound; i++)
        sound = is_ready(graph, made, graph->outputs.items[i].tensor) ||
                FAIL(error, "internal fault: output %d is never made", i);
    for (int i = 0; i < graph->updates.count && sound; i++)
        sound = is_ready(graph, made, graph->updates.items[i].next) ||
                FAIL(error, "internal fault: update %d is never made", i);
    region_free(scratch);
    return sound;
}
