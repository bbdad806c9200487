/* Arithmetic between an int8 tensor and one number is a table, and so are two tables in a row. One
 * that changes no stored value, as attention's scaling often is, costs nothing. */
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { VALUES = 256 };

/* The index of the only input that varies, or -1. */
static int variable_of(const Node *node, Tensor *const *inputs) {
    const Tensor *y = node->outputs[0];
    if (node->op == OP_LOOKUP) return inputs[1]->role == ROLE_CONSTANT ? 0 : -1;
    if (node->op != OP_BINARY || y->type != TYPE_I8 || y->quant.scale == 0) return -1;
    int index = tensor_is_fixed(inputs[0]);
    return tensor_is_uniform(inputs[!index]) && shape_equal(inputs[index]->shape, y->shape) ? index
                                                                                            : -1;
}

static Tensor *tabulate(Rewrite *r, const Node *node, Tensor **inputs) {
    Builder *b = r->b;
    int index = variable_of(node, inputs);
    if (index < 0) return NULL;
    Tensor *x = inputs[index], *operands[2] = {inputs[0], inputs[1]};
    const Node *before = rewrite_sole_producer(r, node, index, OP_LOOKUP);
    int8_t *values = builder_alloc(b, TYPE_I8, SHAPE(VALUES));
    if (!values) return NULL;
    for (int i = 0; i < VALUES; i++)
        values[i] = (int8_t)(before ? tensor_stored(before->inputs[1], i) : i + INT8_MIN);
    operands[index] = build_constant(b, TYPE_I8, SHAPE(VALUES), x->quant, values);
    if (node->op == OP_BINARY)
        operands[!index] = build_filled(b, TYPE_I8, SHAPE(1), inputs[!index]->quant,
                                        tensor_stored(inputs[!index], 0));
    const Tensor *table = build_node(b, node->op, &node->attributes, operands, 2);
    if (builder_failed(b) || table->role != ROLE_CONSTANT) return NULL;
    if (before) {
        rewrite_merge_origin(r, before);
        x = before->inputs[0];
    }
    bool changes = false;
    for (int i = 0; i < VALUES; i++) changes |= tensor_stored(table, i) != i + INT8_MIN;
    return changes ? build_lookup(b, x, tensor_data(table), table->quant)
                   : build_with_quant(b, x, table->quant);
}

const Graph *make_tables(Region *region, const Graph *graph, const PassOptions *options,
                         Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = tabulate}, NULL, error);
}
