/* The reader turns some integer operators into a curve, or spells them in plain int32 arithmetic.
 * Those nodes stand for one layer, whose type is the operator's name, so it can be written as it
 * was. */
#include "formats/tflite/write/writer.h"

#include <string.h>

#define OF_INT16 "LOGISTIC TANH EXP LOG RSQRT ABS RELU RELU6"
#define COMPARISONS "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"

static const Layer *sole_layer(const Node *node) {
    return node && node->origin && !node->origin->next ? node->origin->layer : NULL;
}

/* Adds what the layer's nodes, from this one back, read of other layers. */
static bool collect(const Node *node, Composed *c) {
    if (node->op != OP_CONVERT && node->op != OP_BINARY && node->op != OP_CURVE &&
        node->op != OP_SELECT)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        Tensor *x = node->inputs[i];
        bool is_weights = tensor_is_quantized(x) && tensor_is_quantized(node->outputs[0]);
        if (x == c->operands[0] || x == c->operands[1] || (tensor_is_fixed(x) && !is_weights))
            continue;
        if (sole_layer(x->producer) == sole_layer(node)) {
            if (!collect(x->producer, c)) return false;
        } else if (tensor_is_quantized(x) && c->count < COUNT_OF(c->operands)) {
            c->operands[c->count++] = x;
        } else {
            return false;
        }
    }
    return true;
}

/* The operator whose last node this may be, and how many operands it has; or 0. */
static int operator_ending_in(const Node *node, const char **name) {
    const Tensor *y = node->outputs[0];
    *name = sole_layer(node)->type;
    if (node->op == OP_BINARY && node->inputs[0]->type == TYPE_I32 &&
        has_word(COMPARISONS, *name)) {
        BinaryKind kind = node->attributes.binary;
        *name = kind == BINARY_EQUAL ? "EQUAL" : kind == BINARY_LESS ? "LESS" : "LESS_EQUAL";
        return y->type == TYPE_BOOL ? 2 : 0;
    }
    if (!tensor_is_quantized(y)) return 0;
    if (node->op == OP_SELECT) return y->type == TYPE_I8 && !strcmp(*name, "PRELU") ? 2 : 0;
    return y->type == TYPE_I16 && has_word(OF_INT16, *name);
}

const Composed *composed_ending_in(Writer *w, const Node *node) {
    if (!w->options.exact || !sole_layer(node) || node->outputs[0]->shape.rank > 4) return NULL;
    Composed c = {0};
    int count = operator_ending_in(node, &c.name);
    return count && collect(node, &c) && c.count == count ? region_copy(w->region, &c, sizeof c)
                                                          : NULL;
}

Written *write_composed(Writer *w, const Composed *composed, const Node *node) {
    Builtin op = {.name = composed->name};
    Form y = writer_form(w, node->outputs[0]);
    if (composed->count == 1) {
        op.inputs[0] = write_held(w, composed->operands[0]);
        y.shape = op.inputs[0]->form.shape;
    }
    for (int i = 0; composed->count > 1 && i < composed->count; i++)
        op.inputs[i] = write_operand(w, composed->operands[i]);
    return write_builtin(w, op, y);
}
