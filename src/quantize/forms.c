/* Convolutions and matrix products are always worth two conversions. A cheap operator is not: it
 * becomes an integer one only where its operands are integers already, so a stretch of float
 * operators is not broken up by round trips that only lose precision. */
#include "quantize/forms.h"

#include <math.h>

/* A slice that is this much narrower than its whole, such as one part of a packed state, deserves a
 * scale of its own. */
enum { NARROW_SLICE = 8 };

Fact *fact_of(Facts facts, const Tensor *tensor) {
    return &facts.items[outline_index(facts.outline, tensor)];
}

static bool is_ranged(Facts facts, const Tensor *tensor) {
    if (tensor->type != TYPE_F32) return false;
    if (!tensor_is_fixed(tensor)) return fact_of(facts, tensor)->ranged;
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
static Tensor *table_argument(Facts facts, const Node *node) {
    Tensor *argument = NULL;
    for (int i = 0; i < node->input_count; i++) {
        Tensor *x = node->inputs[i];
        if (tensor_is_fixed(x) && tensor_count(x) == 1) continue;
        if (tensor_is_fixed(x) || !shape_equal(x->shape, node->outputs[0]->shape)) return NULL;
        const Fact *fact = fact_of(facts, x);
        if (fact->argument && fact->type == fact_of(facts, node->outputs[0])->type)
            x = fact->argument;
        if (argument && argument != x) return NULL;
        argument = x;
    }
    return is_gentle(node) ? argument : NULL;
}

static IntegerScale possible_scale(const Filters *filters, Facts facts, const Node *node) {
    if (node->op == OP_SCAN || !is_ranged(facts, node->outputs[0])) return SCALE_NONE;
    for (int i = 0; i < operand_count(node); i++)
        if (!is_ranged(facts, node->inputs[i])) return SCALE_NONE;
    if (is_filter(node) && !filter_of(filters, node)) return SCALE_NONE;
    Fact *result = fact_of(facts, node->outputs[0]);
    if (node->op == OP_UNARY || node->op == OP_BINARY)
        result->argument = table_argument(facts, node);
    return result->argument ? SCALE_FREE : integer_scale(node);
}

bool multiplies(const Node *node) {
    return is_filter(node) || node->op == OP_MATMUL;
}

/* It computes nothing, and so takes its operand's type. */
static bool only_moves(const Node *node) {
    return (node->op == OP_RESHAPE || node->op == OP_COPY) && !tensor_is_fixed(node->inputs[0]);
}

static Tensor *body_input(const Node *scan, int index) {
    return scan->attributes.scan.body->inputs.items[index].tensor;
}

static Tensor *body_output(const Node *scan, int index) {
    return scan->attributes.scan.body->outputs.items[index].tensor;
}

static void want_operands(Facts facts, const Node *node) {
    const Fact *result = fact_of(facts, node->outputs[0]);
    for (int i = 0; i < operand_count(node); i++) {
        if (tensor_is_fixed(node->inputs[i])) continue;
        Fact *operand = fact_of(facts, node->inputs[i]);
        if (node->op == OP_SCAN) {
            operand->wanted |= fact_of(facts, body_input(node, i))->wanted;
            operand->wanted_wide |= fact_of(facts, body_input(node, i))->wanted_wide;
        } else if (result->scale) {
            operand->wanted |= result->wanted || multiplies(node);
            operand->wanted_wide |=
                only_moves(node) ? result->wanted_wide : result->type == TYPE_I16;
        }
    }
}

static Fact *root_of(Facts facts, const Tensor *tensor, Type type) {
    int index = outline_index(facts.outline, tensor), wide = type == TYPE_I16;
    while (facts.items[index].same_scale_as[wide] != index)
        index = facts.items[index].same_scale_as[wide];
    return &facts.items[index];
}

static void share_scale(Facts facts, const Tensor *x, const Tensor *y, Type type) {
    if (tensor_is_fixed(x) || tensor_is_fixed(y)) return;
    Fact *a = root_of(facts, x, type), *b = root_of(facts, y, type);
    int wide = type == TYPE_I16;
    a->range[wide] = range_union(a->range[wide], b->range[wide]);
    b->same_scale_as[wide] = (int)(a - facts.items);
}

/* `to` has the values of `from`, on the other side of a loop's edge. */
static void pass_on(Facts facts, const Tensor *from, const Tensor *to) {
    if (tensor_is_fixed(from) || !fact_of(facts, from)->ready || !fact_of(facts, from)->type)
        return;
    const Fact *source = fact_of(facts, from);
    Fact *fact = fact_of(facts, to);
    fact->ready = true;
    fact->type = source->type;
    fact->follows_layer = source->follows_layer;
    fact->is_sums = source->is_sums;
    share_scale(facts, from, to, source->type);
}

/* What a loop carries has the type that its next value may have. What only int8 layers read is
 * converted outside, so that such a layer can leave the loop.  */
static void enter_loop(Facts facts, const Node *scan) {
    int carried = scan->attributes.scan.carried;
    for (int i = 0; i < carried; i++) {
        const Tensor *next = body_output(scan, i);
        Fact *fact = fact_of(facts, body_input(scan, i));
        if (tensor_is_fixed(next) || !fact->ranged || !fact_of(facts, next)->scale) continue;
        fact->ready = true;
        fact->follows_layer = fact->wanted;
        fact->type = fact_of(facts, next)->type;
        share_scale(facts, next, body_input(scan, i), fact->type);
    }
    for (int i = carried; i < scan->input_count; i++) {
        const Tensor *outside = scan->inputs[i];
        Fact *fact = fact_of(facts, body_input(scan, i));
        if (!fact->wanted || fact->wanted_wide || tensor_is_fixed(outside) ||
            !is_ranged(facts, outside)) {
            pass_on(facts, outside, body_input(scan, i));
            continue;
        }
        fact->ready = true;
        fact->type = TYPE_I8;
        share_scale(facts, outside, body_input(scan, i), TYPE_I8);
    }
}

static bool pays(Facts facts, const Node *node) {
    Fact *result = fact_of(facts, node->outputs[0]);
    bool ready = true;
    for (int i = 0; i < operand_count(node); i++) {
        if (tensor_is_fixed(node->inputs[i])) continue;
        ready &= fact_of(facts, node->inputs[i])->ready;
        result->follows_layer |= fact_of(facts, node->inputs[i])->follows_layer;
    }
    if (multiplies(node)) return result->follows_layer = true;
    /* Results that are joined only to leave the model often have unlike ranges, such as boxes and
     * scores. And the softmax of a long row has little above int8's fixed step of 1/256. */
    bool better_in_float =
        node->op == OP_CONCAT || (node->op == OP_SOFTMAX && result->type == TYPE_I8 &&
                                  shape_last(node->inputs[0]->shape) > 64);
    if (node->op == OP_COPY && !result->follows_layer &&
        chosen_quant(facts, node->inputs[0], TYPE_I8).scale >=
            NARROW_SLICE * range_quant(result->range[0], TYPE_I8).scale)
        return false;
    return ready && (result->wanted || (result->follows_layer && !better_in_float));
}

static void settle(Facts facts, const Node *node, bool eager) {
    Fact *result = fact_of(facts, node->outputs[0]);
    if (result->scale && !pays(facts, node) && !eager) result->scale = SCALE_NONE;
    result->ready = result->scale != SCALE_NONE;
    result->follows_layer &= result->ready;
    if (!result->ready) return;
    const Fact *first = tensor_is_fixed(node->inputs[0]) ? NULL : fact_of(facts, node->inputs[0]);
    if (only_moves(node) && first && first->ready && first->type) {
        result->type = result->operands = first->type;
        result->is_sums = first->is_sums;
    } else if (only_moves(node) && result->wanted_wide) {
        result->type = result->operands = TYPE_I16;
    }
    if (result->type == TYPE_I8 && result->wanted_wide && can_project(node))
        result->type = TYPE_I16, result->is_sums = true;
    /* A sum of such sums is then made by the layer itself. */
    bool adds_sums = node->op == OP_BINARY && node->attributes.binary == BINARY_ADD && first &&
                     first->is_sums && result->type == TYPE_I16;
    for (int i = 0; (adds_sums || result->scale == SCALE_KEPT) && i < operand_count(node); i++)
        share_scale(facts, node->inputs[i], node->outputs[0], result->type);
}

static void settle_graph(Facts facts, const Graph *graph, bool eager) {
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (node->op != OP_SCAN) {
            settle(facts, node, eager);
            continue;
        }
        enter_loop(facts, node);
        settle_graph(facts, node->attributes.scan.body, eager);
        for (int k = 0; k < node->output_count; k++)
            pass_on(facts, body_output(node, k), node->outputs[k]);
    }
}

void choose_forms(Facts facts, const Filters *filters, const Precision *precisions, bool eager) {
    const Outline *outline = facts.outline;
    for (int i = 0; i < outline->tensors.count; i++) {
        const Tensor *tensor = outline->tensors.items[i];
        facts.items[i].same_scale_as[0] = facts.items[i].same_scale_as[1] = i;
        facts.items[i].ready = tensor->role == ROLE_INPUT && tensor->graph == outline->graph;
    }
    for (int n = 0; n < outline->nodes.count; n++) {
        const Node *node = outline->nodes.items[n];
        Fact *result = fact_of(facts, node->outputs[0]);
        if (precisions[n] > PRECISION_INT16) continue;
        result->type = result->operands = integer_type(precisions[n]);
        result->scale = possible_scale(filters, facts, node);
    }
    for (int n = outline->nodes.count - 1; n >= 0; n--)
        want_operands(facts, outline->nodes.items[n]);
    settle_graph(facts, outline->graph, eager);
}

Quant chosen_quant(Facts facts, const Tensor *tensor, Type type) {
    if (tensor_is_fixed(tensor))
        return range_quant(range_of(tensor_data(tensor), tensor_count(tensor)), TYPE_I8);
    return range_quant(root_of(facts, tensor, type)->range[type == TYPE_I16], type);
}
