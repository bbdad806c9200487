/* Convolutions and matrix products are always worth two conversions. A cheap operator is not: it
 * becomes an integer one only where its operands are integers already, so a stretch of float
 * operators is not broken up by round trips that only lose precision. */
#include "quantize/forms.h"

#include <math.h>

/* A slice that is this much narrower than its whole, such as one part of a packed state, deserves a
 * scale of its own. */
enum { NARROW_SLICE = 8 };

static bool is_ranged(const Fact *facts, const Tensor *tensor) {
    if (tensor->type != TYPE_F32) return false;
    if (!tensor_is_fixed(tensor)) return facts[tensor->id].ranged;
    Range range = range_of(tensor_data(tensor), tensor_count(tensor));
    return isfinite(range.high - range.low);
}

static bool is_filter(const Node *node) {
    return node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE;
}

int operand_count(const Node *node) {
    return is_filter(node) || node->op == OP_GATHER ? 1 : node->input_count;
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

static IntegerScale possible_scale(const Filters *filters, Fact *facts, const Node *node) {
    if (node->op == OP_SCAN || !is_ranged(facts, node->outputs[0])) return SCALE_NONE;
    for (int i = 0; i < operand_count(node); i++)
        if (!is_ranged(facts, node->inputs[i])) return SCALE_NONE;
    if (is_filter(node) && !filter_of(filters, node)) return SCALE_NONE;
    Fact *result = &facts[node->outputs[0]->id];
    if (node->op == OP_UNARY || node->op == OP_BINARY)
        result->argument = table_argument(facts, node);
    return result->argument ? SCALE_FREE : integer_scale(node);
}

static bool is_layer(const Node *node, IntegerScale scale) {
    return scale && (is_filter(node) || node->op == OP_MATMUL);
}

static void mark_wanted(const Graph *graph, Fact *facts) {
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.items[n];
        const Fact *result = &facts[node->outputs[0]->id];
        if (!is_layer(node, result->scale) && !(result->scale && result->wanted)) continue;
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
    if (node->op == OP_COPY && result->scale && !follows_layer)
        pays &= chosen_quant(facts, node->inputs[0]).scale <
                NARROW_SLICE * range_quant(result->range).scale;
    if (!is_layer(node, result->scale) && !(ready && pays)) result->scale = SCALE_NONE;
    result->ready = result->scale != SCALE_NONE;
    result->follows_layer = result->ready && (follows_layer || is_layer(node, result->scale));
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
            facts[node->outputs[0]->id].scale = possible_scale(filters, facts, node);
    }
    mark_wanted(graph, facts);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (!eager) settle(facts, node);
        if (facts[node->outputs[0]->id].scale == SCALE_KEPT) share_scale(facts, node);
    }
}

Quant chosen_quant(const Fact *facts, const Tensor *tensor) {
    if (tensor_is_fixed(tensor))
        return range_quant(range_of(tensor_data(tensor), tensor_count(tensor)));
    return range_quant(facts[root_of(facts, tensor->id)].range);
}
