/* What ONNX's operators do between a NonZero of run-time data and its ScatterND. */
#include "formats/onnx/reader.h"

static MaskedUse use_of(const Op *op) {
    static const struct {
        const char *name;
        MaskedUse use;
    } uses[] = {
        {"Identity", MASKED_PASSES},   {"Transpose", MASKED_TRANSPOSES},
        {"Shape", MASKED_MEASURES},    {"Gather", MASKED_MOVES},
        {"Slice", MASKED_MOVES},       {"Squeeze", MASKED_MOVES},
        {"Unsqueeze", MASKED_MOVES},   {"Cast", MASKED_MOVES},
        {"Reshape", MASKED_MOVES},     {"Concat", MASKED_JOINS},
        {"Expand", MASKED_BROADCASTS}, {"ConstantOfShape", MASKED_BROADCASTS},
        {"Tile", MASKED_TILES},        {"ScatterND", MASKED_SCATTERS},
    };
    for (int i = 0; i < COUNT_OF(uses); i++)
        if (strcmp(uses[i].name, op->row->name) == 0) return uses[i].use;
    return MASKED_REFUSES;
}

const Masked *onnx_masked_input(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].masked.kind != MASKED_NOT) return &op->inputs[i].masked;
    return NULL;
}

void onnx_check_masked(Op *op) {
    const Masked *part = onnx_masked_input(op);
    if (part && use_of(op) == MASKED_REFUSES) masked_refuse(op->b, *part);
}

static Tensor *build_as_usual(void *layer, const Masked *inputs) {
    Op *op = layer;
    for (int i = 0; i < op->input_count; i++)
        if (inputs[i].kind != MASKED_NOT) op->inputs[i] = (Value){.tensor = inputs[i].tensor};
    return op->row->import(op);
}

Tensor *onnx_continue_masked(Op *op) {
    MaskedUse use = use_of(op);
    LIST(Masked) inputs = {0};
    if (strcmp(op->row->name, "ConstantOfShape") == 0)
        LIST_PUSH(op->b->region, inputs, (Masked){.tensor = onnx_fill_value(op)});
    for (int i = 0; i < op->input_count; i++) {
        Masked input = op->inputs[i].masked;
        if (input.kind == MASKED_NOT) input.tensor = onnx_input(op, i);
        LIST_PUSH(op->b->region, inputs, input);
    }
    Ints order = use == MASKED_TRANSPOSES ? attr_ints(op->a, "perm") : (Ints){0};
    if (order.given && (order.count != 2 || order.at[0] != 1 || order.at[1] != 0))
        use = MASKED_REFUSES;
    if (use == MASKED_SCATTERS && attr_choice(op->a, "reduction", "none add")) use = MASKED_ADDS;
    if (strcmp(op->row->name, "Reshape") == 0 && op->inputs[0].masked.kind == MASKED_FILL) {
        attr_settle(op->a, "allowzero"); /* no shape changes a fill's value */
        use = MASKED_TILES;
    }
    Masked result = masked_step(op->b, use, inputs.items, inputs.count, build_as_usual, op);
    if (result.kind == MASKED_NOT) return result.tensor;
    op->outputs[0].masked = result;
    return NULL;
}
