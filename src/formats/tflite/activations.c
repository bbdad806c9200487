/* Functions of one tensor: of each element, or along the last axis. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

bool tflite_is_tabulated(int kind) {
    return kind == UNARY_SIGMOID || kind == UNARY_TANH || kind == UNARY_ELU || kind == UNARY_GELU ||
           kind == UNARY_GELU_TANH || kind == UNARY_EXP || kind == UNARY_LOG || kind == UNARY_RSQRT;
}

/* Outside its domain, a function has the value at that end of the output's range. */
float tflite_real_function(const Op *op, int kind, float x) {
    const TypeInfo *range = type_info(op->type);
    Quant out = op->quant;
    switch (kind) {
    case UNARY_SIGMOID: return 1 / (1 + expf(-x));
    case UNARY_TANH: return tanhf(x);
    case UNARY_ELU: return x < 0 ? expm1f(x) : x;
    case UNARY_GELU: return 0.5f * x * erfcf(x * (float)-M_SQRT1_2);
    case UNARY_GELU_TANH:
        return 0.5f * x *
               (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * x * (1 + 0.044715f * x * x)));
    case UNARY_LOG: return x > 0 ? logf(x) : (float)(range->lowest - out.zero) * out.scale;
    case UNARY_RSQRT: return x > 0 ? 1 / sqrtf(x) : (float)(range->highest - out.zero) * out.scale;
    default: return expf(x);
    }
}

Tensor *tflite_float_function(Op *op, Function f) {
    return build_function(op->b, f, tflite_real(op, 0));
}

Tensor *tflite_unary(Op *op) {
    Function f = function_of(op->info->kind);
    if (f.kind == UNARY_GELU && flat_byte(op->options, 0)) f.kind = UNARY_GELU_TANH;
    if (f.kind == UNARY_LEAKY_RELU) f.alpha = flat_float(op->options, 0);
    if (!tensor_is_quantized(op->in[0])) return build_function(op->b, f, op->in[0]);
    if (!tflite_all_quantized(op)) return NULL;
    return op->type == TYPE_I8 ? tflite_function_8(op, f) : tflite_function_16(op, f);
}

Tensor *tflite_prelu(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0], *slopes = op->in[1];
    if (x->type == TYPE_F32) return build_binary(b, BINARY_PRELU, x, slopes);
    if (!tflite_all_quantized(op)) return NULL;
    Tensor *is_negative = build_binary(
        b, BINARY_LESS, x, build_filled(b, x->type, (Shape){0}, x->quant, x->quant.zero));
    Tensor *below = build_binary_quantized(b, BINARY_MUL, x, slopes, op->quant, NO_CLAMP);
    Tensor *above = tflite_rescale(b, x, x->quant.scale / op->quant.scale, op->type, op->quant);
    return build_select(b, is_negative, below, above);
}

Tensor *tflite_softmax(Op *op) {
    Attributes attributes = {.softmax = {.type = op->type, .beta = flat_float(op->options, 0)}};
    return build_node(op->b, OP_SOFTMAX, &attributes, op->in, 1);
}

Tensor *tflite_log_softmax(Op *op) {
    return tflite_approximate(op, build_log_softmax(op->b, tflite_real(op, 0), -1));
}

Tensor *tflite_l2_normalization(Op *op) {
    Builder *b = op->b;
    Tensor *x = tflite_real(op, 0);
    if (flat_byte(op->options, 0))
        return builder_fail(b, "a fused activation is not supported, as in TFLite");
    unsigned last = 1u << builder_axis(b, -1, x->shape.rank);
    Tensor *length = build_reduction(b, REDUCTION_L2, x, last, true);
    length = build_clamp(b, length, CLAMP(1e-6f, INFINITY));
    return tflite_approximate(op, build_div(b, x, length));
}

Tensor *tflite_local_response(Op *op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    Tensor *x = op->in[0];
    int64_t size = 2 * (int64_t)MIN(flat_int(op->options, RADIUS, 0), shape_last(x->shape)) + 1;
    return build_local_response_norm(op->b, x, size, flat_float(op->options, BIAS),
                                     flat_float(op->options, ALPHA) * (double)size,
                                     flat_float(op->options, BETA));
}
