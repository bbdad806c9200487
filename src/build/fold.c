/* Constant folding: a node whose inputs are all constants runs at once, on its portable kernel. */
#include "base/arithmetic.h"
#include "build/building.h"
#include "ops/table.h"

/* The unit of a call's cost is about a quarter of an operation. */
static bool afford(Builder *b, const Lowering *l) {
    double work = 0;
    for (int i = 0; i < l->calls.count; i++)
        work += l->calls.items[i]->cost.row * l->calls.items[i]->rows / 4;
    if ((double)b->budget->folded_work + work > (double)LIMIT_FOLDED_WORK)
        return FAIL(b->error,
                    "working out the constants takes more than the limit of %s operations",
                    with_commas(b->region, LIMIT_FOLDED_WORK));
    b->budget->folded_work += (int64_t)work;
    return true;
}

/* Places working memory after the result, and returns the bytes of both. */
static int64_t place(const Lowering *l) {
    int64_t bytes = tensor_bytes(l->node->outputs[0]);
    for (int i = 0; i < l->calls.count; i++) {
        for (int k = 0; k < l->calls.items[i]->access_count; k++) {
            const Access *access = &l->calls.items[i]->accesses[k];
            if (access->tensor) continue;
            access->view->offset = saturate_i32(round_up(bytes, 8));
            bytes = (int64_t)access->view->offset + access->bytes;
        }
    }
    return bytes;
}

static const void *compute(Builder *b, const Node *node) {
    Lowering l = {.region = region_child(b->region), .node = node};
    operator_of(node->op)->lower(&l);
    uint8_t *arena =
        afford(b, &l) ? builder_alloc(b, TYPE_U8, SHAPE(saturate_i32(place(&l)))) : NULL;
    for (int i = 0; arena && i < l.calls.count; i++) {
        const Call *call = l.calls.items[i];
        call->kernel->run(call->params, arena, 0, call->rows);
    }
    region_free(l.region);
    return arena;
}

Tensor *fold_node(Builder *b, const Node *node) {
    const Operator *op = operator_of(node->op);
    const Tensor *x = node->inputs[0], *y = node->outputs[0];
    if (!op->lower || (op->traits & OP_SPATIAL && x->shape.dim[0] > 1)) return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->role != ROLE_CONSTANT) return NULL;
    Tensor *constant = defer_node(b, node);
    if (!constant) {
        int32_t offset = op->view_offset ? op->view_offset(node) : -1;
        const void *data =
            offset >= 0 ? (const uint8_t *)tensor_data(x) + offset : compute(b, node);
        constant = build_constant(b, y->type, y->shape, y->quant, data);
    }
    if (!builder_failed(b)) constant->encoding = fold_encoding(b, node);
    return constant;
}
