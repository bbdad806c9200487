/* Building loops. Whatever a body reads from outside becomes one of its inputs. */
#include "base/arithmetic.h"
#include "build/building.h"
#include "ops/table.h"

typedef struct {
    Tensor *outside, *inside;
} Link;

typedef LIST(Link) Links;

struct Scan {
    Builder *outer, body;
    int32_t trips;
    bool reverse;
    int depth;
    int64_t repeats;
    Links carried, sliced, captured, guard;
    Tensors next, collected;
    LIST(const Tensor *) asked; /* each collected tensor as the caller has it */
    Map captures;               /* from the address of a tensor outside */
    const Node *node;
};

Scan *scan_begin(Builder *b, int64_t trips, bool reverse) {
    Scan *scan = NEW(b->region, Scan);
    *scan = (Scan){.outer = b, .body = *b, .trips = saturate_i32(trips), .reverse = reverse};
    scan->body.graph = NEW(b->region, Graph);
    scan->body.scan = scan;
    scan->depth = b->scan ? b->scan->depth + 1 : 1;
    scan->repeats = size_mul(MAX(trips, 1), b->scan ? b->scan->repeats : 1);
    if (trips < 1) builder_fail(b, "a loop of %lld trips is not supported", (long long)trips);
    if (scan->repeats > LIMIT_TRIPS)
        builder_fail(b, "a loop runs more often than the limit of %d times", LIMIT_TRIPS);
    if (scan->depth > LIMIT_NESTING)
        builder_fail(b, "loops nest deeper than the limit of %d", LIMIT_NESTING);
    return scan;
}

Builder *scan_body(Scan *scan) {
    return &scan->body;
}

static Tensor *link(Scan *scan, Links *links, Tensor *outside, Shape shape) {
    Builder *b = &scan->body;
    outside = builder_capture(scan->outer, outside);
    if (!shape_count(shape) || outside->quant.scales)
        builder_fail(b,
                     "a loop cannot take a tensor that is empty, or has a scale for each channel");
    if (builder_failed(b)) return b->budget->dummy;
    Tensor *inside = builder_tensor(
        b, ROLE_INPUT, &(Tensor){.type = outside->type, .shape = shape, .quant = outside->quant});
    LIST_PUSH(b->region, *links, (Link){outside, inside});
    return inside;
}

Tensor *builder_capture(Builder *b, Tensor *tensor) {
    if (tensor_is_fixed(tensor) || tensor->graph == b->graph) return tensor;
    if (!b->scan) return builder_fail(b, "a tensor is used outside the loop that makes it");
    Tensor *inside = map_get_bytes(&b->scan->captures, &tensor, sizeof tensor);
    if (inside) return inside;
    inside = link(b->scan, &b->scan->captured, tensor, tensor->shape);
    inside->settled = tensor->settled;
    map_put_bytes(b->region, &b->scan->captures, region_copy(b->region, &tensor, sizeof tensor),
                  sizeof tensor, inside);
    return inside;
}

Tensor *scan_carry(Scan *scan, Tensor *initial) {
    Tensor *inside = link(scan, &scan->carried, initial, initial->shape);
    if (!builder_failed(&scan->body)) LIST_PUSH(scan->body.region, scan->next, inside);
    return inside;
}

Tensor *scan_slice(Scan *scan, Tensor *sequence) {
    Shape shape = sequence->shape;
    if (!shape.rank || shape.dim[0] != scan->trips)
        return builder_fail(&scan->body, "a loop of %d trips cannot step through %s", scan->trips,
                            tensor_text(scan->body.region, sequence));
    memmove(shape.dim, shape.dim + 1, (size_t)--shape.rank * sizeof shape.dim[0]);
    return link(scan, &scan->sliced, sequence, shape);
}

static int carried_index(Scan *scan, const Tensor *carried) {
    for (int i = 0; i < scan->carried.count; i++)
        if (scan->carried.items[i].inside == carried) return i;
    builder_fail(&scan->body, "internal fault: a loop does not carry that tensor");
    return 0;
}

void scan_next(Scan *scan, Tensor *carried, Tensor *next) {
    int index = carried_index(scan, carried);
    next = builder_capture(&scan->body, next);
    if (!builder_failed(&scan->body)) scan->next.items[index] = next;
}

void scan_collect(Scan *scan, Tensor *value) {
    Builder *b = &scan->body;
    if (!tensor_count(value)) builder_fail(b, "a loop cannot collect empty tensors");
    Tensor *inside = builder_capture(b, value);
    LIST_PUSH(b->region, scan->asked, value);
    LIST_PUSH(b->region, scan->collected, inside);
}

void scan_guard(Scan *scan, Tensor *wait) {
    link(scan, &scan->guard, wait, wait->shape);
}

void scan_end(Scan *scan) {
    Builder *b = scan->outer, *body = &scan->body;
    Tensors inputs = {0};
    const Links *groups[] = {&scan->carried, &scan->sliced, &scan->captured, &scan->guard};
    for (int i = 0; i < scan->next.count; i++) build_output(body, NULL, scan->next.items[i]);
    for (int i = 0; i < scan->collected.count; i++)
        build_output(body, NULL, scan->collected.items[i]);
    if (builder_failed(b) || !body->graph->outputs.count) return;
    graph_remove_unused(b->region, body->graph);
    const int *readers = graph_count_readers(b->region, body->graph);
    int sliced = 0;
    for (int g = 0; g < COUNT_OF(groups); g++) {
        for (int i = 0; i < groups[g]->count; i++) {
            Link used = groups[g]->items[i];
            if (g && groups[g] != &scan->guard && !readers[used.inside->id]) continue;
            sliced += groups[g] == &scan->sliced;
            LIST_PUSH(b->region, inputs, used.outside);
            LIST_PUSH(b->region, body->graph->inputs, (Port){.tensor = used.inside});
        }
    }
    Node node = {.op = OP_SCAN,
                 .attributes.scan = {body->graph, scan->trips, scan->carried.count, sliced,
                                     scan->reverse, scan->guard.count},
                 .inputs = inputs.items,
                 .input_count = inputs.count,
                 .output_count = body->graph->outputs.count};
    Tensor *outputs = NEW_ARRAY(b->region, Tensor, node.output_count);
    if (operator_infer(&(Inference){&node, outputs, b->region, b->error}))
        scan->node = builder_append(b, &node, outputs);
}

Tensor *scan_last(Scan *scan, const Tensor *carried) {
    int index = carried_index(scan, carried);
    return builder_failed(scan->outer) ? scan->body.budget->dummy : scan->node->outputs[index];
}

Tensor *scan_stack(Scan *scan, const Tensor *value) {
    for (int i = 0; scan->node && i < scan->asked.count; i++)
        if (scan->asked.items[i] == value) return scan->node->outputs[scan->carried.count + i];
    return builder_fail(scan->outer, "internal fault: a loop does not collect that tensor");
}
