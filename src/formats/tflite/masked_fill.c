/* What TFLite's operators do between a WHERE and its SCATTER_ND. */
#include "formats/tflite/operators.h"

Tensor *tflite_where(Op *op) {
    op->results[0].masked =
        masked_nonzero(op->b, tflite_stored(op, 0), false, "WHERE",
                       "\n  end the model before the WHERE with --cut-output-tensors");
    return NULL;
}

bool tflite_reads_masked(const Op *op) {
    for (int i = 0; i < op->input_count; i++)
        if (op->values[i].masked.kind != MASKED_NOT) return true;
    return false;
}

static MaskedUse use_of(const Op *op) {
    ImportOp *import = op->info->import;
    bool keeps_indices = op->values[0].masked.kind == MASKED_COORDINATES &&
                         (op->type == TYPE_I32 || op->type == TYPE_I64);
    if (import == tflite_shape) return MASKED_MEASURES;
    if (import == tflite_cast) return keeps_indices ? MASKED_PASSES : MASKED_MOVES;
    if (import == tflite_fill) return MASKED_BROADCASTS;
    /* The converter writes a broadcast as the product with a fill of ones. */
    if (import == tflite_fused_binary && op->quant.scale == 0) return MASKED_COMPUTES;
    if (import == tflite_scatter_nd && !op->values[2].masked.tensor) return MASKED_SCATTERS;
    if (import == tflite_pack || import == tflite_concatenation) return MASKED_JOINS;
    if (import == tflite_strided_slice || import == tflite_gather || import == tflite_reshape)
        return MASKED_MOVES;
    return MASKED_REFUSES;
}

static Tensor *build_as_usual(void *layer, const Masked *inputs) {
    Op *op = layer;
    for (int i = 0; i < op->input_count; i++)
        if (inputs[i].kind != MASKED_NOT)
            op->values[i] = (Value){.tensor = op->in[i] = inputs[i].tensor};
    return op->info->import(op);
}

Tensor *tflite_continue_masked(Op *op) {
    MaskedUse use = use_of(op);
    Masked *inputs = NEW_ARRAY(op->b->region, Masked, op->input_count);
    for (int i = 0; i < op->input_count; i++) {
        Masked *input = &inputs[use == MASKED_BROADCASTS ? !i : i]; /* a FILL's sizes are first */
        *input = op->values[i].masked;
        input->tensor = op->in[i];
    }
    if (use == MASKED_SCATTERS) {
        /* The result starts as zeros, and no cell comes twice, so nothing is added. */
        inputs[2] = inputs[1];
        inputs[2].tensor = tflite_stored(op, 1);
        inputs[1] = inputs[0];
        inputs[0] = (Masked){.tensor = tflite_scatter_zeros(op, inputs[2].tensor->type)};
    }
    Masked result = masked_step(op->b, use, inputs, op->input_count, build_as_usual, op);
    if (result.kind == MASKED_NOT) return result.tensor;
    op->results[0].masked = result;
    return NULL;
}
