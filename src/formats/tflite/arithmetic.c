/* Arithmetic on two broadcast tensors, and reductions. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

static bool is_quantized(const Op *op) {
    return tensor_is_quantized(op->in[0]) && type_size(op->in[0]->type) <= 2;
}

static Tensor *plain(Op *op) {
    return build_operation(op->b, op->info->kind, tflite_stored(op, 0), tflite_stored(op, 1));
}

/* An old way to add int16 whose scales are all powers of two: the finer operand is rounded first.
 */
static Tensor *add_by_shifting(Op *op, BinaryKind kind, Clamp clamp) {
    Builder *b = op->b;
    bool is_asked_for =
        op->options.flat && (!flat_has(op->options, 1) || flat_byte(op->options, 1));
    int exponents[3];
    if (op->type != TYPE_I16 || kind == BINARY_MUL || !is_asked_for ||
        !tflite_is_power_of_two(op->in[0]->quant.scale, &exponents[0]) ||
        !tflite_is_power_of_two(op->in[1]->quant.scale, &exponents[1]) ||
        !tflite_is_power_of_two(op->quant.scale, &exponents[2]) ||
        MAX(exponents[0], exponents[1]) != exponents[2])
        return NULL;
    Tensor *x = tflite_shift_rounding(b, tflite_centred(b, op->in[0]),
                                      MIN(exponents[2] - exponents[0], 17));
    Tensor *y = tflite_shift_rounding(b, tflite_centred(b, op->in[1]),
                                      MIN(exponents[2] - exponents[1], 17));
    return tflite_clamp_tensor(
        b, tflite_saturate(b, build_binary(b, kind, x, y), TYPE_I16, op->quant), clamp);
}

Tensor *tflite_fused_binary(Op *op) {
    Builder *b = op->b;
    BinaryKind kind = (BinaryKind)op->info->kind;
    int activation = flat_byte(op->options, 0);
    Clamp clamp = tflite_clamp(op, activation);
    if (!is_quantized(op))
        return tflite_count_activation(op, tflite_clamp_tensor(b, plain(op), clamp), activation);
    if (!tflite_all_quantized(op)) return NULL;
    if (kind == BINARY_DIV) {
        Tensor *quotient = build_binary(b, kind, tflite_real(op, 0), tflite_real(op, 1));
        return tflite_approximate(op, tflite_clamp_tensor(b, quotient, clamp));
    }
    Tensor *sum = add_by_shifting(op, kind, clamp);
    return sum ? sum : build_binary_quantized(b, kind, op->in[0], op->in[1], op->quant, clamp);
}

/* These work on the stored numbers, whatever the scales. */
Tensor *tflite_binary(Op *op) {
    BinaryKind kind = (BinaryKind)op->info->kind;
    if (!is_quantized(op) || (kind != BINARY_MIN && kind != BINARY_MAX)) return plain(op);
    return build_binary(op->b, kind, build_with_quant(op->b, op->in[0], op->quant),
                        build_with_quant(op->b, op->in[1], op->quant));
}

/* An operand's real value, with 8 fraction bits. */
static Tensor *widened(Op *op, int input) {
    Tensor *x = build_binary_scalar(op->b, BINARY_MUL, tflite_centred(op->b, op->in[input]), 256);
    return tflite_rescale(op->b, x, op->in[input]->quant.scale, TYPE_I32, NO_QUANT);
}

Tensor *tflite_compare(Op *op) {
    if (!is_quantized(op)) return plain(op);
    Tensor *x = widened(op, 0);
    return build_operation(op->b, op->info->kind, x, widened(op, 1));
}

Tensor *tflite_add_n(Op *op) {
    Tensor *sum = NULL;
    for (int i = 0; i < op->input_count; i++) {
        Tensor *x = is_quantized(op) ? tflite_real(op, i) : tflite_stored(op, i);
        sum = sum ? build_add(op->b, sum, x) : x;
    }
    op->macc = tensor_count(op->in[0]) * (op->input_count - 1);
    return is_quantized(op) ? tflite_approximate(op, sum) : sum;
}

Tensor *tflite_square(Op *op) {
    Tensor *x = op->in[0];
    if (is_quantized(op))
        return build_binary_quantized(op->b, BINARY_MUL, x, x, op->quant, NO_CLAMP);
    return build_mul(op->b, x, x);
}

Tensor *tflite_squared_difference(Op *op) {
    if (!is_quantized(op)) return plain(op);
    if (!tflite_all_quantized(op)) return NULL;
    return build_binary_quantized(op->b, BINARY_SQUARED_DIFFERENCE, op->in[0], op->in[1], op->quant,
                                  NO_CLAMP);
}

Tensor *tflite_reduce(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0];
    ReduceKind kind = (ReduceKind)op->info->kind;
    unsigned axes = x->shape.rank ? import_axes(b, op->in[1], x->shape.rank) : 0;
    bool keep_axes = flat_byte(op->options, 0);
    op->macc = tensor_count(x);
    if (!is_quantized(op) || kind == REDUCE_MAX || kind == REDUCE_MIN)
        return build_reduce(b, kind, x, axes, keep_axes);
    if (kind == REDUCE_PRODUCT) return tflite_refuse_types(op);
    return build_reduce_quantized(b, kind, x, axes, keep_axes, op->quant);
}

Tensor *tflite_arg_extreme(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0];
    unsigned axis = 1u << builder_axis(b, tflite_int(op, 1, "the axis"), x->shape.rank);
    op->macc = tensor_count(x);
    return build_cast(b, build_reduce(b, (ReduceKind)op->info->kind, x, axis, false), op->type);
}

Tensor *tflite_cumsum(Op *op) {
    enum { EXCLUSIVE, REVERSE };
    Tensor *x = is_quantized(op) ? tflite_real(op, 0) : op->in[0];
    x = build_cumulative_sum(op->b, x, tflite_int(op, 1, "the axis"),
                             flat_byte(op->options, EXCLUSIVE), flat_byte(op->options, REVERSE));
    return is_quantized(op) ? tflite_approximate(op, x) : x;
}
