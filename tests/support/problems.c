#include "support/problems.h"

const Node *problem_add(Builder *b, ProblemSpec spec) {
    Maker m = {b, {spec.seed}, spec.type, spec.kind, NULL};
    Tensor *y = make_layer(&m, spec.op);
    const Node *node = y->producer;
    while (node && node->op != spec.op) node = node->inputs[0]->producer;
    if (builder_failed(b) || !node) return NULL;
    if (spec.op == OP_CONV) y = make_followers(&m, y);
    build_output(b, region_format(b->region, "y%d", b->graph->outputs.count), y);
    return builder_failed(b) ? NULL : node;
}

Problem problem_of(Region *region, const Node *node, const PlanOptions *options) {
    Lowering *l = NEW(region, Lowering);
    *l = (Lowering){.region = region,
                    .node = node,
                    .little_ram = options->level == LEVEL_RAM,
                    .largest_bytes = tensor_bytes(node->inputs[0])};
    return problem_decode(l, options);
}
