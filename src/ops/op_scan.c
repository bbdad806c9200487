/* The one kind of loop. The planner makes it a repeated stage. */
#include "ops/operators.h"

#include <limits.h>

static bool alike(const Tensor *a, const Tensor *b, Shape shape) {
    return a->type == b->type && quant_equal(a->quant, b->quant) && shape_equal(a->shape, shape);
}

static bool stacked(const Inference *in, Shape item, Shape *stack) {
    REQUIRE(item.rank < LIMIT_RANK, "a sequence has more axes than the limit of %d", LIMIT_RANK);
    *stack = (Shape){item.rank + 1, {in->node->attributes.scan.trips}};
    memcpy(stack->dim + 1, item.dim, (size_t)item.rank * sizeof item.dim[0]);
    return true;
}

static bool infer_scan(const Inference *in) {
    const Node *node = in->node;
    const ScanAttributes *scan = &node->attributes.scan;
    const Graph *body = scan->body;
    REQUIRE(scan->trips > 0 && body->inputs.count == node->input_count &&
                body->outputs.count == node->output_count &&
                scan->carried + scan->sliced <= node->input_count &&
                scan->carried <= node->output_count,
            "a loop does not fit its body");
    const Tensor *wait = scan->guarded ? node->inputs[node->input_count - 1] : NULL;
    REQUIRE(!wait || (wait->role == ROLE_STATE && wait->type == TYPE_I32 && scan->trips == 1 &&
                      scan->carried == node->output_count),
            "a loop does not fit its guard");
    for (int i = 0; i < node->input_count; i++) {
        const Tensor *inside = body->inputs.items[i].tensor;
        Shape shape = inside->shape;
        bool sliced = i >= scan->carried && i < scan->carried + scan->sliced;
        if (sliced && !stacked(in, inside->shape, &shape)) return false;
        REQUIRE(alike(node->inputs[i], inside, shape), "a loop of %d trips cannot take %s",
                scan->trips, infer_text(in, i));
    }
    for (int i = 0; i < node->output_count; i++) {
        const Tensor *inside = body->outputs.items[i].tensor;
        Tensor *output = &in->outputs[i];
        output->type = inside->type;
        output->quant = inside->quant;
        output->shape = inside->shape;
        if (i >= scan->carried && !stacked(in, inside->shape, &output->shape)) return false;
        REQUIRE(i >= scan->carried || alike(node->inputs[i], inside, inside->shape),
                "a value that a loop carries starts as %s and becomes %s, or changes its scale",
                infer_text(in, i), tensor_text(in->region, inside));
    }
    return true;
}

static void describe_scan(const Node *node, Text *text) {
    const ScanAttributes *scan = &node->attributes.scan;
    text_format(text, " trips=%d carried=%d sliced=%d%s", scan->trips, scan->carried, scan->sliced,
                scan->guarded   ? " guarded"
                : scan->reverse ? " reverse"
                                : "");
}

const Operator op_scan = {"scan", 0, INT_MAX, 0, infer_scan, NULL, describe_scan, NULL};
