/* The operators from a WHERE to the SCATTER_ND that makes it a select. In `op->in`, a part of a
 * masked fill stands as its `tensor`. */
#include "formats/tflite/operators.h"

Tensor *tflite_refuse_masked(Builder *b) {
    return builder_fail(b,
                        "the shape of a WHERE's result depends on run-time data, so it can serve "
                        "only to fill the masked cells with one value\n"
                        "  end the model before the WHERE with --cut-output-tensors");
}

Tensor *tflite_where(Op *op) {
    if (!op->in[0]->shape.rank) return builder_fail(op->b, "its input must have an axis");
    op->results[0].masked = masked_nonzero(op->b, tflite_stored(op, 0));
    return NULL;
}

static bool is_masked_from(const Op *op, int first) {
    for (int i = first; i < op->input_count; i++)
        if (op->values[i].masked.kind != MASKED_NOT) return true;
    return false;
}

bool tflite_reads_masked(const Op *op) {
    return is_masked_from(op, 0);
}

static Masked operand(const Op *op, int input) {
    return (Masked){op->values[input].masked.kind, op->in[input]};
}

static Masked refuse(Op *op) {
    return (Masked){.tensor = tflite_refuse_masked(op->b)};
}

static Masked shape(Op *op) {
    Tensor *sizes = op->values[0].fill_sizes;
    return sizes ? masked_moved(op->b, build_cast(op->b, sizes, op->type))
                 : masked_shape(op->b, operand(op, 0), op->type);
}

/* The operator itself, on sizes that have a marker for the count. */
static Masked move_sizes(Op *op) {
    int data_count = op->info->most_inputs == MANY ? op->input_count : 1;
    for (int i = 0; i < data_count; i++)
        if (operand(op, i).kind == MASKED_SIZES) op->values[i] = (Value){.tensor = op->in[i]};
    if (tflite_reads_masked(op)) return refuse(op);
    Tensor *moved = op->info->import(op);
    return moved ? masked_moved(op->b, moved) : refuse(op);
}

static Masked cast(Op *op) {
    bool keeps_indices = op->type == TYPE_I32 || op->type == TYPE_I64;
    return operand(op, 0).kind == MASKED_COORDINATES && keeps_indices ? operand(op, 0)
                                                                      : move_sizes(op);
}

static Masked fill(Op *op) {
    op->results[0].fill_sizes = op->in[0];
    return masked_fill(op->b, operand(op, 1), operand(op, 0));
}

/* Of a fill and a scalar. The converter writes a broadcast as the product with a fill of ones. */
static Masked arithmetic(Op *op) {
    int filled = operand(op, 1).kind == MASKED_FILL;
    Masked other = operand(op, !filled);
    if (operand(op, filled).kind != MASKED_FILL || other.kind != MASKED_NOT ||
        other.tensor->shape.rank || op->quant.scale > 0)
        return refuse(op);
    op->results[0].fill_sizes = op->values[filled].fill_sizes;
    return (Masked){MASKED_FILL, op->info->import(op)};
}

/* The result starts as zeros, and no cell comes twice, so nothing is added. */
static Masked scatter(Op *op) {
    if (is_masked_from(op, 2)) return refuse(op);
    Masked updates = {operand(op, 1).kind, tflite_stored(op, 1)};
    Masked zeros = {.tensor = tflite_scatter_zeros(op, updates.tensor->type)};
    return (Masked){.tensor = masked_scatter(op->b, zeros, operand(op, 0), updates, false)};
}

static Masked step(Op *op) {
    ImportOp *import = op->info->import;
    if (import == tflite_shape) return shape(op);
    if (import == tflite_cast) return cast(op);
    if (import == tflite_fill) return fill(op);
    if (import == tflite_fused_binary) return arithmetic(op);
    if (import == tflite_scatter_nd) return scatter(op);
    bool moves = import == tflite_strided_slice || import == tflite_gather ||
                 import == tflite_reshape || import == tflite_pack ||
                 import == tflite_concatenation;
    return moves ? move_sizes(op) : refuse(op);
}

Tensor *tflite_continue_masked(Op *op) {
    Masked result = step(op);
    if (result.kind == MASKED_NOT) return result.tensor;
    op->results[0].masked = result;
    return NULL;
}
