/* Convolutions and matrix products are always worth two conversions. A cheap operator is not: it
 * becomes an integer one only where its operands are integers already, so a stretch of float
 * operators is not broken up by round trips that only lose precision. */
#include "quantize/forms.h"

#include <math.h>

/* A slice that is this much narrower than its whole, such as one part of a packed state, deserves a
 * scale of its own. */
enum { NARROW_SLICE = 8 };

static bool range_known(const Fact *facts, const Tensor *tensor, Range *range) {
    if (tensor->type != TYPE_F32) return false;
    bool fixed = tensor_is_fixed(tensor);
    *range = fixed ? range_of(tensor_data(tensor), tensor_count(tensor)) : facts[tensor->id].range;
    return fixed ? isfinite(range->high - range->low) : facts[tensor->id].ranged;
}

/* How many of the inputs, from the first, hold values that an integer form takes in int8. */
static int operand_count(const Node *node) {
    bool first_only = node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE || node->op == OP_GATHER;
    return first_only ? 1 : node->input_count;
}

/* Steps, poles and waves turn a small error of the argument into a large one. */
static bool is_gentle(const Node *node) {
    if (node->op == OP_UNARY) {
        UnaryKind kind = node->attributes.unary.kind;
        return kind < UNARY_SIGN || kind > UNARY_COS;
    }
    BinaryKind kind = node->attributes.binary;
    return kind == BINARY_DIV ? tensor_is_fixed(node->inputs[1])
                              : kind <= BINARY_MAX || kind == BINARY_PRELU;
}

/* A chain such as x * clip(x + 3) / 6 is one table of x. */
static Tensor *table_argument(const Fact *facts, const Node *node) {
    Tensor *argument = NULL;
    for (int i = 0; i < node->input_count; i++) {
        Tensor *x = node->inputs[i];
        if (tensor_is_fixed(x) && tensor_count(x) == 1) continue;
        if (tensor_is_fixed(x) || !shape_equal(x->shape, node->outputs[0]->shape)) return NULL;
        if (facts[x->id].argument) x = facts[x->id].argument;
        if (argument && argument != x) return NULL;
        argument = x;
    }
    return is_gentle(node) ? argument : NULL;
}

static bool averages_all(const Node *node) {
    const PoolAttributes *pool = &node->attributes.pool;
    for (int k = 0; k < 2; k++)
        if (pool->window.size[k] != node->inputs[0]->shape.dim[k + 1] || pool->window.before[k] ||
            pool->window.after[k])
            return false;
    return pool->kind == POOL_AVERAGE && !node->attributes.clamp.on;
}

static Form possible_form(const Filters *filters, Fact *facts, const Node *node) {
    Range range;
    if (node->op == OP_SCAN || !range_known(facts, node->outputs[0], &range)) return FORM_FLOAT;
    for (int i = 0; i < operand_count(node); i++)
        if (!range_known(facts, node->inputs[i], &range)) return FORM_FLOAT;
    switch (node->op) {
    case OP_CONV:
    case OP_CONV_TRANSPOSE: return filter_of(filters, node) ? FORM_FILTER : FORM_FLOAT;
    case OP_MATMUL: return FORM_SCALED;
    case OP_RESHAPE:
    case OP_COPY:
    case OP_CONCAT:
    case OP_PAD:
    case OP_GATHER:
    case OP_RESIZE: return FORM_MOVE;
    case OP_POOL: return averages_all(node) ? FORM_MEAN : FORM_MOVE;
    case OP_SOFTMAX: return FORM_SOFTMAX;
    case OP_REDUCE:
        if (node->attributes.reduce.kind == REDUCE_PRODUCT) return FORM_FLOAT;
        return node->attributes.reduce.kind <= REDUCE_MEAN ? FORM_SCALED : FORM_MOVE;
    case OP_UNARY:
    case OP_BINARY:
        facts[node->outputs[0]->id].argument = table_argument(facts, node);
        if (facts[node->outputs[0]->id].argument) return FORM_TABLE;
        return node->op == OP_BINARY && node->attributes.binary <= BINARY_MUL ? FORM_SCALED
                                                                              : FORM_FLOAT;
    default: return FORM_FLOAT;
    }
}

static bool is_layer(const Node *node, Form form) {
    return form == FORM_FILTER || (form != FORM_FLOAT && node->op == OP_MATMUL);
}

static void mark_wanted(const Graph *graph, Fact *facts) {
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.items[n];
        const Fact *result = &facts[node->outputs[0]->id];
        if (!is_layer(node, result->form) && !(result->form && result->wanted)) continue;
        for (int i = 0; i < operand_count(node); i++)
            if (!tensor_is_fixed(node->inputs[i])) facts[node->inputs[i]->id].wanted = true;
    }
}

static int root_of(const Fact *facts, int id) {
    while (facts[id].same_scale_as != id) id = facts[id].same_scale_as;
    return id;
}

static void share_scale(Fact *facts, const Node *node) {
    for (int i = 0; i < operand_count(node); i++) {
        if (tensor_is_fixed(node->inputs[i])) continue;
        int a = root_of(facts, node->inputs[i]->id), b = root_of(facts, node->outputs[0]->id);
        facts[a].range = range_union(facts[a].range, facts[b].range);
        facts[b].same_scale_as = a;
    }
}

static void settle(Fact *facts, const Node *node) {
    Fact *result = &facts[node->outputs[0]->id];
    bool ready = true, follows_layer = false;
    for (int i = 0; i < operand_count(node); i++) {
        if (tensor_is_fixed(node->inputs[i])) continue;
        ready &= facts[node->inputs[i]->id].ready;
        follows_layer |= facts[node->inputs[i]->id].follows_layer;
    }
    /* Results that are joined only to leave the model often have unlike ranges, such as boxes and
     * scores. And the softmax of a long row has little above its fixed step of 1/256. */
    bool better_in_float = node->op == OP_CONCAT ||
                           (node->op == OP_SOFTMAX && shape_last(node->inputs[0]->shape) > 64);
    bool pays = result->wanted || (follows_layer && !better_in_float);
    if (node->op == OP_COPY && result->form && !follows_layer)
        pays &= chosen_quant(facts, node->inputs[0]).scale <
                NARROW_SLICE * range_quant(result->range).scale;
    if (!is_layer(node, result->form) && !(ready && pays)) result->form = FORM_FLOAT;
    result->ready = result->form != FORM_FLOAT;
    result->follows_layer = result->ready && (follows_layer || is_layer(node, result->form));
}

void choose_forms(const Graph *graph, const Filters *filters, const Precision *precisions,
                  bool eager, Fact *facts) {
    for (int id = 0; id < graph->tensors.count; id++) {
        facts[id].same_scale_as = id;
        facts[id].ready = graph->tensors.items[id]->role == ROLE_INPUT;
    }
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (precisions[n] == PRECISION_INT8)
            facts[node->outputs[0]->id].form = possible_form(filters, facts, node);
    }
    mark_wanted(graph, facts);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (!eager) settle(facts, node);
        if (facts[node->outputs[0]->id].form == FORM_MOVE) share_scale(facts, node);
    }
}

Quant chosen_quant(const Fact *facts, const Tensor *tensor) {
    if (tensor_is_fixed(tensor))
        return range_quant(range_of(tensor_data(tensor), tensor_count(tensor)));
    return range_quant(facts[root_of(facts, tensor->id)].range);
}
