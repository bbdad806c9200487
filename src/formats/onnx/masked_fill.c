/* The nodes from a NonZero of run-time data to the ScatterND that makes it a select. */
#include "formats/onnx/reader.h"

Tensor *onnx_refuse_masked(Builder *b, const Value *value) {
    return builder_fail(b,
                        "the shape of a NonZero's result depends on run-time data, so it can serve "
                        "only to fill the masked cells with one value%s",
                        value->cut_advice);
}

void onnx_begin_masked(Op *op, Tensor *x) {
    op->outputs[0] = (Value){.masked = masked_nonzero(op->b, x),
                             .is_transposed = true,
                             .cut_advice = onnx_cut_advice(op)};
}

/* NULL if it has none. */
static const Value *masked_input(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].masked.kind != MASKED_NOT) return &op->inputs[i];
    return NULL;
}

static Masked refuse(Op *op) {
    return (Masked){.tensor = onnx_refuse_masked(op->b, masked_input(op))};
}

static Masked operand(Op *op, int index) {
    if (!onnx_has_input(op, index)) return refuse(op);
    Masked masked = op->inputs[index].masked;
    return masked.kind != MASKED_NOT ? masked : (Masked){.tensor = onnx_input(op, index)};
}

static Masked identity(Op *op) {
    op->outputs[0].is_transposed = op->inputs[0].is_transposed;
    return operand(op, 0);
}

static Masked transpose(Op *op) {
    Ints order = onnx_ints(op, "perm", NO_INPUT);
    bool swaps = !order.given || (order.count == 2 && order.at[0] == 1 && order.at[1] == 0);
    if (!swaps || op->inputs[0].masked.kind != MASKED_COORDINATES) return refuse(op);
    op->outputs[0].is_transposed = !op->inputs[0].is_transposed;
    return operand(op, 0);
}

static Masked shape(Op *op) {
    Tensor *sizes = masked_shape(op->b, operand(op, 0), TYPE_I64).tensor;
    if (op->inputs[0].is_transposed) sizes = build_slice(op->b, sizes, 0, 1, 2, -1);
    return masked_moved(op->b, onnx_part_of_shape(op, sizes));
}

/* The operator itself, on sizes that have a marker for the count. */
static Masked move_sizes(Op *op) {
    int data_count = op->row->most_inputs == MANY ? op->input_count : 1;
    for (int i = 0; i < data_count; i++)
        if (op->inputs[i].masked.kind == MASKED_SIZES)
            op->inputs[i] = (Value){.tensor = op->inputs[i].masked.tensor};
    return masked_input(op) ? refuse(op) : masked_moved(op->b, op->row->import(op));
}

static Masked repeat(Op *op) {
    return masked_fill(op->b, operand(op, 0), operand(op, 1));
}

static Masked reshape(Op *op) {
    if (op->inputs[0].masked.kind != MASKED_FILL) return move_sizes(op);
    onnx_flag(op, "allowzero", false); /* no shape changes a fill's value */
    return repeat(op);
}

static Masked constant_of_shape(Op *op) {
    return masked_fill(op->b, (Masked){.tensor = onnx_fill_value(op)}, operand(op, 0));
}

static Masked scatter(Op *op) {
    if (op->inputs[1].is_transposed) return refuse(op);
    return (Masked){.tensor = masked_scatter(op->b, operand(op, 0), operand(op, 1), operand(op, 2),
                                             onnx_choice(op, "reduction", "none add"))};
}

typedef Masked Step(Op *op);

static Step *find_step(const Op *op) {
    static const struct {
        const char *name;
        Step *step;
    } steps[] = {
        {"Identity", identity},  {"Transpose", transpose},  {"Shape", shape},
        {"Gather", move_sizes},  {"Slice", move_sizes},     {"Concat", move_sizes},
        {"Squeeze", move_sizes}, {"Unsqueeze", move_sizes}, {"Cast", move_sizes},
        {"Reshape", reshape},    {"Expand", repeat},        {"ConstantOfShape", constant_of_shape},
        {"Tile", repeat},        {"ScatterND", scatter},
    };
    for (int i = 0; i < COUNT_OF(steps); i++)
        if (strcmp(steps[i].name, op->row->name) == 0) return steps[i].step;
    return NULL;
}

bool onnx_reads_masked(const Op *op) {
    return masked_input(op);
}

void onnx_check_masked(Op *op) {
    if (masked_input(op) && !find_step(op)) refuse(op);
}

Tensor *onnx_continue_masked(Op *op) {
    const char *cut_advice = masked_input(op)->cut_advice;
    Masked result = find_step(op)(op);
    if (result.kind == MASKED_NOT) return result.tensor;
    op->outputs[0].masked = result;
    op->outputs[0].cut_advice = cut_advice;
    return NULL;
}
