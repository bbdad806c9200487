/* Operators that data steers: gather, scatter, select and top k. */
#include "ops/operators.h"
#include "runtime/portable/index.h"

DEFINE_LAYOUT(Gather, GATHER_FIELDS)
DEFINE_LAYOUT(Scatter, SCATTER_FIELDS)
DEFINE_LAYOUT(Selection, SELECTION_FIELDS)
DEFINE_LAYOUT(TopK, TOP_K_FIELDS)
DEFINE_KERNEL(gather_entries, Gather)
DEFINE_KERNEL(scatter_entries, Scatter)
DEFINE_KERNEL(scatter_add_f32, Scatter)
DEFINE_KERNEL(scatter_add_int, Scatter)
DEFINE_KERNEL(select_elements, Selection)
DEFINE_KERNEL(top_k_f32, TopK)

static bool infer_gather(const Inference *in) {
    Shape table = in->node->inputs[0]->shape, indices = in->node->inputs[1]->shape, shape = {0};
    int32_t axis = in->node->attributes.axis;
    REQUIRE(axis >= 0 && axis < table.rank, "%s has no axis %d", infer_text(in, 0), axis);
    REQUIRE(in->node->inputs[1]->type == TYPE_I32, "indices must be int32, not %s",
            infer_text(in, 1));
    REQUIRE(table.rank - 1 + indices.rank <= LIMIT_RANK,
            "the result has more axes than the limit of %d", LIMIT_RANK);
    for (int k = 0; k < axis; k++) shape.dim[shape.rank++] = table.dim[k];
    for (int k = 0; k < indices.rank; k++) shape.dim[shape.rank++] = indices.dim[k];
    for (int k = axis + 1; k < table.rank; k++) shape.dim[shape.rank++] = table.dim[k];
    return infer_moved(in, shape);
}

static void lower_gather(Lowering *l) {
    const Tensor *x = l->node->inputs[0], *indices = l->node->inputs[1];
    Shape shape = l->node->outputs[0]->shape;
    int axis = l->node->attributes.axis, row_axis = shape_row_axis(shape);
    bool by_tables = row_axis >= 0 && row_axis < axis;
    bool by_indices = row_axis >= axis && row_axis < axis + indices->shape.rank;
    int32_t rows = by_tables || by_indices ? shape_rows(shape) : 1;
    Gather *p = lower_begin(l, &kernel_gather_entries, rows);
    p->outer = (int32_t)shape_product(x->shape, 0, axis) / (by_tables ? rows : 1);
    p->entries = x->shape.dim[axis];
    p->count = (int32_t)tensor_count(indices) / (by_indices ? rows : 1);
    p->bytes = (int32_t)shape_product(x->shape, axis + 1, x->shape.rank) * type_size(x->type);
    lower_read(l, &p->in, x, by_tables ? rows : 1, (Reach){by_tables, 1, 0, 0});
    lower_read(l, &p->indices, indices, by_indices ? rows : 1, (Reach){by_indices, 1, 0, 0});
    lower_write(l, &p->out);
    lower_work(l, (double)p->outer * p->count * (25 + p->bytes * 0.4));
}

static void describe_gather(const Node *node, Text *text) {
    describe_numbers(text, "axis", &node->attributes.axis, 1);
}

const Operator op_gather = {"gather", 2, 2, 0, infer_gather, lower_gather, describe_gather, NULL};

static bool infer_scatter(const Inference *in) {
    const Tensor *x = in->node->inputs[0], *indices = in->node->inputs[1],
                 *updates = in->node->inputs[2];
    REQUIRE(indices->type == TYPE_I32 && indices->shape.rank == 1,
            "indices must be an int32 vector, not %s", infer_text(in, 1));
    Shape expected = x->shape;
    expected.dim[0] = indices->shape.dim[0];
    REQUIRE(x->shape.rank && updates->type == x->type && shape_equal(updates->shape, expected),
            "cannot scatter %s into %s at %s", infer_text(in, 2), infer_text(in, 0),
            infer_text(in, 1));
    REQUIRE(quant_equal(x->quant, updates->quant), "the updates have another scale");
    REQUIRE(!in->node->attributes.scatter_adds || (!tensor_is_quantized(x) && x->type != TYPE_BOOL),
            "cannot add updates to %s", infer_text(in, 0));
    return infer_moved(in, x->shape);
}

static void lower_scatter(Lowering *l) {
    Tensor *const *inputs = l->node->inputs;
    const Tensor *x = inputs[0];
    const Kernel *adding = x->type == TYPE_F32 ? &kernel_scatter_add_f32 : &kernel_scatter_add_int;
    Scatter *p =
        lower_begin(l, l->node->attributes.scatter_adds ? adding : &kernel_scatter_entries, 1);
    p->entries = x->shape.dim[0];
    p->count = inputs[1]->shape.dim[0];
    p->bytes = tensor_bytes(x) / p->entries;
    p->width = integer_width(x->type);
    lower_read_rows(l, &p->in, x, true);
    lower_read_whole(l, &p->indices, inputs[1]);
    lower_read_whole(l, &p->updates, inputs[2]);
    lower_write(l, &p->out);
    lower_work(l, (double)p->count * (25 + p->bytes));
}

static void describe_scatter(const Node *node, Text *text) {
    if (node->attributes.scatter_adds) text_add(text, " add");
}

const Operator op_scatter = {"scatter",        3,   3, 0, infer_scatter, lower_scatter,
                             describe_scatter, NULL};

static bool infer_select(const Inference *in) {
    const Tensor *condition = in->node->inputs[0], *a = in->node->inputs[1],
                 *b = in->node->inputs[2];
    Shape shape;
    REQUIRE(condition->type == TYPE_BOOL, "the condition must be bool, not %s", infer_text(in, 0));
    REQUIRE(a->type == b->type && shape_broadcast(a->shape, b->shape, &shape) &&
                shape_broadcast(shape, condition->shape, &shape),
            "cannot choose between %s and %s by %s", infer_text(in, 1), infer_text(in, 2),
            infer_text(in, 0));
    REQUIRE(quant_equal(a->quant, b->quant) && !a->quant.scales,
            "cannot choose between tensors of different scales");
    return infer_result(in, a->type, shape, a->quant);
}

static void lower_select(Lowering *l) {
    const Tensor *y = l->node->outputs[0];
    Selection *p = lower_begin(l, &kernel_select_elements, shape_rows(y->shape));
    Operands *o = &p->operands;
    p->size = type_size(y->type);
    o->extent =
        lower_broadcast(l, l->node->inputs, (Rows *[]){&p->condition, &o->a, &o->b},
                        (Strides *[]){&p->condition_strides, &o->a_strides, &o->b_strides}, 3);
    lower_write(l, &o->out);
    lower_work(l, 12.0 * (double)tensor_count(y) / l->call->rows);
}

const Operator op_select = {"select", 3, 3, OP_ELEMENTWISE, infer_select, lower_select, NULL, NULL};

static bool infer_top_k(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    int32_t k = in->node->attributes.k;
    Shape shape = x->shape;
    REQUIRE(x->type == TYPE_F32 && shape.rank && k >= 0 && k <= shape_last(shape),
            "cannot take the %d largest of %s", k, infer_text(in, 0));
    shape.dim[shape.rank - 1] = k;
    return infer_result(in, TYPE_I32, shape, (Quant){0});
}

static void lower_top_k(Lowering *l) {
    const Tensor *x = l->node->inputs[0];
    TopK *p = lower_begin(l, &kernel_top_k_f32, shape_rows(x->shape));
    p->count = shape_last(x->shape);
    p->vectors = (int32_t)tensor_count(x) / p->count / l->call->rows;
    p->k = l->node->attributes.k;
    lower_read_rows(l, &p->in, x, false);
    lower_write(l, &p->out);
    lower_work(l, (double)p->vectors * p->count * (8.0 + p->k));
}

const Operator op_top_k = {"top_k", 1, 1, 0, infer_top_k, lower_top_k, NULL, NULL};
