/* The folds that are only noted (see graph/values.h): a transposition of a float matrix, a factor
 * for each of its rows, and any reshape of the result. */
#include "build/building.h"
#include "ops/operators.h"

/* Whether the copy moves the last axes to the front, where they become its first. */
static bool transposes(const Node *node) {
    const CopyAttributes *copy = &node->attributes.copy;
    const Tensor *x = node->inputs[0];
    int32_t from[LIMIT_RANK], to[LIMIT_RANK];
    dense_strides(x->shape, from);
    dense_strides(copy->shape, to);
    for (int k = 0; k < copy->shape.rank; k++) {
        int32_t size = copy->shape.dim[k];
        if (size != x->shape.dim[copy->axis[k]]) return false;
        int32_t stride = k ? to[k] * copy->shape.dim[0] : 1;
        if (size > 1 && (copy->step[k] != 1 || from[copy->axis[k]] != stride)) return false;
    }
    return true;
}

static bool scales_rows(const Node *node) {
    Shape x = node->inputs[0]->shape, by = node->inputs[1]->shape;
    return node->attributes.binary == BINARY_MUL && !node->attributes.clamp.on &&
           by.rank == x.rank && by.dim[0] == x.dim[0] && shape_count(by) == x.dim[0];
}

static Deferral *new_deferral(Builder *b, const Node *node) {
    const Tensor *x = node->inputs[0], *y = node->outputs[0];
    if (!b->defers || y->type != TYPE_F32 || y->shape.rank < 2) return NULL;
    const int32_t rows = y->shape.dim[0], columns = (int32_t)(tensor_count(y) / rows);
    Deferral d = {.rows = rows, .columns = columns, .row_step = columns, .column_step = 1};
    if (node->op == OP_COPY && transposes(node)) {
        d.row_step = 1;
        d.column_step = rows;
    } else if (node->op == OP_BINARY && scales_rows(node)) {
        /* A second factor would round differently if it were merged with the first. */
        if (x->deferral && !x->deferral->factors && x->deferral->rows == rows) d = *x->deferral;
        d.factors = tensor_data(node->inputs[1]);
    } else {
        return NULL;
    }
    if (!d.source) d.source = tensor_data(x);
    d.region = b->region;
    d.values = NULL;
    return builder_reserve(b, y->type, y->shape) ? region_copy(b->region, &d, sizeof d) : NULL;
}

Tensor *defer_node(Builder *b, const Node *node) {
    const Tensor *y = node->outputs[0];
    Deferral *deferral = node->op == OP_RESHAPE ? node->inputs[0]->deferral : new_deferral(b, node);
    if (!deferral) return NULL;
    Tensor *constant = NEW(b->region, Tensor);
    *constant =
        (Tensor){.role = ROLE_CONSTANT, .type = y->type, .shape = y->shape, .deferral = deferral};
    return constant;
}
