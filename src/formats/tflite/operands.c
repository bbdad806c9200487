/* What many operators do with their inputs and options. */
#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/tflite/operators.h"

Function tflite_fused_function(Op *op, int activation) {
    static const int kinds[] = {UNARY_IDENTITY, FUNCTION_RELU, FUNCTION_HARD_TANH, FUNCTION_RELU_6,
                                UNARY_TANH};
    if (activation >= 0 && activation < COUNT_OF(kinds)) return function_of(kinds[activation]);
    builder_fail(op->b, "the fused activation %d is not supported", activation);
    return (Function){0};
}

Clamp tflite_clamp(Op *op, int activation) {
    if (activation == FUSED_TANH) builder_fail(op->b, "a fused TANH is not supported here");
    return function_clamp(tflite_fused_function(op, activation));
}

Tensor *tflite_clamp_tensor(Builder *b, Tensor *x, Clamp clamp) {
    if (!clamp.on) return x;
    if (x->type == TYPE_F32) return build_clamp(b, x, clamp);
    Quant quant = tensor_is_quantized(x) ? x->quant : (Quant){.scale = 1};
    Tensor *y = build_with_quant(b, x, NO_QUANT);
    y = build_binary_scalar(b, BINARY_MAX, y, tflite_stored_bound(clamp.low, x->type, quant));
    if (isfinite(clamp.high))
        y = build_binary_scalar(b, BINARY_MIN, y, tflite_stored_bound(clamp.high, x->type, quant));
    return build_with_quant(b, y, x->quant);
}

Tensor *tflite_activate(Op *op, Tensor *x, int activation) {
    return build_function(op->b, tflite_fused_function(op, activation), x);
}

Tensor *tflite_count_activation(Op *op, Tensor *y, int activation) {
    if (y->type == TYPE_F32 && activation != FUSED_NONE)
        op->macc = size_add(op->macc, tensor_count(y) * (activation == FUSED_RELU ? 1 : 2));
    return y;
}

int64_t tflite_int(Op *op, int input, const char *what) {
    return *import_exactly(op->b, op->in[input], what, 1);
}

bool tflite_is_present(Op *op, int input) {
    return op->in[input] || FAIL(op->b->error, "its input %d is missing", input);
}

bool tflite_has_rank(Op *op, int input, int rank) {
    return tflite_is_present(op, input) &&
           (op->in[input]->shape.rank == rank ||
            FAIL(op->b->error, "its input %d is %s, and should have %d axes", input,
                 tensor_text(op->b->region, op->in[input]), rank));
}

static bool is_symmetric(const Declared *d) {
    return flat_is_all_zero(d->zeros) && !d->quant.zero;
}

static Quant channel_scales(Builder *b, const Declared *d) {
    return (Quant){.scales = flat_floats(b->region, d->scales)};
}

Tensor *tflite_weights(Op *op, int input, int channel_axis) {
    Builder *b = op->b;
    if (!tflite_is_present(op, input)) return builder_fail(b, "no weights");
    const Declared *d = op->from[input], *packed = op->values[input].packed;
    Tensor *w = op->in[input];
    if (packed && packed->type == TYPE_I8 && is_symmetric(packed) &&
        (!packed->scales.count || packed->channel_axis == channel_axis)) {
        d = packed;
        w = op->values[input].packed_values;
    } else if (op->type == TYPE_F32 && d->type == TYPE_U8) {
        /* The first hybrid models call their int8 weights uint8. */
        w = build_with_quant(b, build_cast(b, tflite_stored(op, input), TYPE_I8),
                             (Quant){.scale = d->quant.scale});
    }
    if (d->scales.count && (!tensor_is_fixed(w) || d->channel_axis != channel_axis ||
                            !is_symmetric(d) || !shape_equal(w->shape, d->shape)))
        return builder_fail(b,
                            "weights with several scales must be constant, and have a scale "
                            "for each index of axis %d and no zero points",
                            channel_axis);
    if (channel_axis) w = build_move_axis(b, w, channel_axis, 0);
    if (builder_failed(b) || !d->scales.count) return w;
    return build_with_quant(b, w, channel_scales(b, d));
}

Tensor *tflite_bias(Op *op, int input) {
    if (!op->in[input]) return NULL;
    Tensor *bias =
        build_reshape(op->b, build_with_quant(op->b, op->in[input], NO_QUANT), SHAPE(-1));
    return op->type == TYPE_I16 && bias->type == TYPE_I32 ? build_cast(op->b, bias, TYPE_I64)
                                                          : bias;
}

Tensor *tflite_stored(Op *op, int input) {
    Tensor *x = op->in[input];
    if (op->from[input]->type == TYPE_U8) x = build_to_unsigned(op->b, x);
    return build_with_quant(op->b, x, NO_QUANT);
}

Tensor *tflite_real(Op *op, int input) {
    Tensor *x = op->in[input];
    return x->type == TYPE_F32 ? x : build_dequantize(op->b, x);
}

bool tflite_all_quantized(Op *op) {
    bool all = op->quant.scale > 0 && (op->type == TYPE_I8 || op->type == TYPE_I16);
    for (int i = 0; i < op->input_count; i++)
        all &= op->in[i]->quant.scale > 0 && op->from[i]->type == op->to[0]->type;
    if (!all) tflite_refuse_types(op);
    return all;
}

Tensor *tflite_refuse_types(Op *op) {
    Text types = text_new(op->b->region);
    for (int i = 0; i < op->input_count; i++)
        if (op->from[i])
            text_format(&types, "%s%s", types.length ? ", " : "", tflite_type_name(op->from[i]));
    return builder_fail(op->b, "it is not supported from %s to %s", types.data,
                        tflite_type_name(op->to[0]));
}
