/* `x[mask] = value`: the part that each operation plays in it. See formats/masked.h. */
#include "formats/coreml/mil/operators.h"

#include <string.h>

/* Puts the operands in the order of the row's list. */
static void sort_operands(Op *op) {
    Operand *items = op->operands.items;
    for (int i = 1; i < op->operands.count; i++)
        for (int k = i; k && strstr(op->row->operands, items[k].parameter) <
                                 strstr(op->row->operands, items[k - 1].parameter);
             k--) {
            Operand earlier = items[k - 1];
            items[k - 1] = items[k];
            items[k] = earlier;
        }
}

static Tensor *build_as_usual(void *layer, const Masked *inputs) {
    Op *op = layer;
    for (int i = 0; i < op->operands.count; i++) op->operands.items[i].tensor = inputs[i].tensor;
    Tensor *y = op->row->build(op);
    return y ? y : op->outputs[0].blob.value.tensor;
}

static bool is_number(Op *op, const char *parameter, double value) {
    const Masked *given = &mil_variable(op, parameter)->blob.value;
    return given->kind == MASKED_NOT && given->tensor && tensor_is_all(given->tensor, value);
}

/* The converter guards against coordinates below 0 and a size of -1, of which there are none. Each
 * guard is a comparison, perhaps a sum that is never chosen, and a select. */
static bool build_guard(Op *op) {
    const char *type = op->row->type;
    MaskedKind kind = op->operands.items[0].variable->blob.value.kind;
    if (!strcmp(type, "greater_equal") && kind == MASKED_COORDINATES && is_number(op, "y", 0))
        mil_output(
            op, 0,
            build_filled(op->b, TYPE_BOOL, SHAPE(1, mil_tensor(op, "x")->shape.rank), NO_QUANT, 1));
    else if (!strcmp(type, "equal") && kind == MASKED_SIZES && is_number(op, "y", -1))
        mil_output(op, 0, op->row->build(op));
    else if (!strcmp(type, "select") && is_number(op, "cond", 1) &&
             mil_variable(op, "a")->blob.value.kind == MASKED_COORDINATES)
        op->outputs[0] = *mil_variable(op, "a");
    else
        return !strcmp(type, "add") && kind == MASKED_COORDINATES;
    return true;
}

void mil_build_masked(Op *op) {
    sort_operands(op);
    if (build_guard(op)) return;
    Masked *parts = NEW_ARRAY(op->b->region, Masked, op->operands.count);
    for (int i = 0; i < op->operands.count; i++) {
        const Operand *operand = &op->operands.items[i];
        parts[i] = operand->variable->blob.value;
        parts[i].tensor = operand->tensor ? operand->tensor : mil_tensor(op, operand->parameter);
    }
    MaskedUse use = op->row->masked;
    if (use == MASKED_SCATTERS && attr_choice(op->a, "mode", "add update") == 0) use = MASKED_ADDS;
    Masked result = masked_step(op->b, use, parts, op->operands.count, build_as_usual, op);
    op->outputs[0] = (Variable){.blob.value = result};
}
