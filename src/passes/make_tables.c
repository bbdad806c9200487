/* Whatever is computed from one int8 value alone has 256 results, so a chain of such operators is
 * one table: x * sigmoid(x), arithmetic with one number, a change of scale. One that changes no
 * stored value, as attention's scaling often is, costs nothing. */
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { VALUES = 256 };

static bool is_scaled_bytes(const Tensor *tensor) {
    return tensor->type == TYPE_I8 && tensor->quant.scale != 0 && !tensor->quant.scales;
}

static bool maps_values(const Node *node, Tensor *const *inputs) {
    return is_scaled_bytes(node->outputs[0]) &&
           (node->op == OP_BINARY || (node->op == OP_LOOKUP && inputs[1]->role == ROLE_CONSTANT) ||
            (node->op == OP_CONVERT && !node->attributes.convert.raw));
}

/* The table that makes an operand, if nothing else needs that operand. */
static const Node *table_before(const Rewrite *r, const Node *node, int index) {
    const Node *table = rewrite_sole_producer(r, node, index, OP_LOOKUP);
    return table && table->inputs[1]->role == ROLE_CONSTANT ? table : NULL;
}

/* The one tensor that the node's result is a function of, value by value; or NULL. */
static Tensor *source_of(const Rewrite *r, const Node *node, Tensor **inputs) {
    Tensor *source = NULL;
    for (int i = 0; i < (node->op == OP_BINARY ? 2 : 1); i++) {
        if (tensor_is_uniform(inputs[i])) continue;
        const Node *table = table_before(r, node, i);
        Tensor *own = table ? table->inputs[0] : inputs[i];
        if ((source && own != source) || tensor_is_fixed(own) || !is_scaled_bytes(own) ||
            !shape_equal(own->shape, node->outputs[0]->shape))
            return NULL;
        source = own;
    }
    return source;
}

/* What an operand is for each value of the source. */
static Tensor *operand_values(Rewrite *r, const Node *node, const Tensor *operand, int index) {
    Builder *b = r->b;
    if (tensor_is_fixed(operand))
        return build_filled(b, TYPE_I8, SHAPE(1), operand->quant, tensor_stored(operand, 0));
    const Node *table = table_before(r, node, index);
    int8_t *values = builder_alloc(b, TYPE_I8, SHAPE(VALUES));
    for (int i = 0; values && i < VALUES; i++)
        values[i] = (int8_t)(table ? tensor_stored(table->inputs[1], i) : i + INT8_MIN);
    if (table) rewrite_merge_origin(r, table);
    return build_constant(b, TYPE_I8, SHAPE(VALUES), operand->quant, values);
}

static Tensor *tabulate(Rewrite *r, const Node *node, Tensor **inputs) {
    Builder *b = r->b;
    Tensor *x = maps_values(node, inputs) ? source_of(r, node, inputs) : NULL, *operands[2];
    if (!x) return NULL;
    for (int i = 0; i < node->input_count; i++)
        operands[i] =
            i && node->op == OP_LOOKUP ? inputs[i] : operand_values(r, node, inputs[i], i);
    const Tensor *table = build_node(b, node->op, &node->attributes, operands, node->input_count);
    if (builder_failed(b) || table->role != ROLE_CONSTANT) return NULL;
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
