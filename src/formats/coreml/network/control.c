/* Branches and loops. They have no outputs: their layers write blobs anew, by name. */
#include "formats/coreml/network/layers.h"

typedef struct {
    Region *region;
    Map seen;
    Strings names;
} Written;

static void add_name(void *written, const char *name) {
    Written *w = written;
    if (!map_get(&w->seen, name)) LIST_PUSH(w->region, w->names, name);
    map_put(w->region, &w->seen, name, w);
}

static Strings names_written(Op *op) {
    Written written = {.region = op->b->region};
    mil_visit_writes(op->source, add_name, &written);
    run_afford(op->scope->run, (int64_t)OPERATION_WORK * written.names.count);
    return written.names;
}

/* What only one side of a choice at run time defines is not defined after it. */
static Tensor *branch(Op *op) {
    Builder *b = op->b;
    MilBlock *const *blocks = op->source->blocks.items;
    Tensor *size = build_unary(b, UNARY_ABS, build_reshape(b, mil_tensor(op, "x"), (Shape){0}));
    Tensor *condition = build_binary(b, BINARY_LESS, build_scalar(b, 1e-6f), size);
    if (builder_failed(b)) return NULL;
    if (tensor_is_fixed(condition)) {
        op->blocked = !mil_run_all(op->scope, blocks[tensor_real(condition, 0) == 0]);
        return NULL;
    }
    Scope sides[2] = {scope_within(op->scope), scope_within(op->scope)};
    for (int i = 0; i < 2; i++) op->blocked |= !mil_run_all(&sides[i], blocks[i]);
    Strings names = names_written(op);
    for (int i = 0; i < names.count && !op->blocked; i++) {
        const Variable *yes = scope_lookup(&sides[0], names.items[i]);
        const Variable *no = scope_lookup(&sides[1], names.items[i]);
        if (yes && no) scope_set(op->scope, names.items[i], mil_choose(op, condition, yes, no));
    }
    return NULL;
}

static void refuse_old_name(void *loop, const char *name) {
    Op *op = loop;
    if (scope_lookup(op->scope, name))
        builder_fail(op->b, "its condition writes '%.200s', a blob from before it", name);
}

/* Its variables are the blobs from before it that it writes. */
static Tensor *loop(Op *op) {
    Region *region = op->b->region;
    MilBlock test = *op->source->blocks.items[0], body = *op->source->blocks.items[1];
    Tensor *most = mil_optional(op, "x");
    int64_t trips = attr_int(op->a, "most_trips", 0);
    if (most) trips = *import_exactly(op->b, most, "its number of trips", 1);
    LIST_PUSH(region, test.outputs, attr_text(op->a, "condition", ""));
    for (int i = 0; i < test.operations.count; i++)
        mil_visit_writes(test.operations.items[i], refuse_old_name, op);
    LIST(Variable) variables = {0};
    Strings names = names_written(op);
    for (int i = 0; i < names.count; i++) {
        const Variable *before = scope_lookup(op->scope, names.items[i]);
        if (!before) continue;
        op->blocked |= before->blob.failed;
        LIST_PUSH(region, variables, *before);
        LIST_PUSH(region, body.inputs, (MilNamed){.name = names.items[i]});
        LIST_PUSH(region, body.outputs, names.items[i]);
    }
    if (!variables.count)
        builder_fail(op->b, "it writes no blob from before it, so it has no result");
    if (op->blocked || builder_failed(op->b)) return NULL;
    test.inputs = body.inputs;
    bool has_test = test.operations.count || test.outputs.items[0][0];
    mil_loop(op, &(MilLoop){has_test ? &test : NULL, &body, has_test && !trips ? INT64_MAX : trips,
                            variables.items});
    for (int i = 0; i < variables.count; i++)
        scope_set(op->scope, body.outputs.items[i], variables.items[i]);
    return NULL;
}

const MilOperator network_control[] = {
    {"branch", branch, "x", .macc = 0},
    {"loop", loop, "x", .macc = 0},
    {0},
};
