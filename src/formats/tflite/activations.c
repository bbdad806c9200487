/* Functions of one tensor: of each element, or along the last axis. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

static Function function_of(const Op *op) {
    switch (op->info->kind) {
    case ACTIVATION_RELU: return (Function){.clamp = RELU};
    case ACTIVATION_RELU_6: return (Function){.clamp = CLAMP(0, 6)};
    case ACTIVATION_RELU_N1_TO_1: return (Function){.clamp = CLAMP(-1, 1)};
    case ACTIVATION_RELU_0_TO_1: return (Function){.clamp = CLAMP(0, 1)};
    case UNARY_GELU:
        return (Function){.kind = flat_byte(op->options, 0) ? UNARY_GELU_TANH : UNARY_GELU};
    case UNARY_LEAKY_RELU:
        return (Function){.kind = UNARY_LEAKY_RELU, .alpha = flat_float(op->options, 0)};
    case UNARY_ELU: return (Function){.kind = UNARY_ELU, .alpha = 1};
    default: return (Function){.kind = (UnaryKind)op->info->kind};
    }
}

bool tflite_is_tabulated(UnaryKind kind) {
    return kind == UNARY_SIGMOID || kind == UNARY_TANH || kind == UNARY_ELU || kind == UNARY_GELU ||
           kind == UNARY_GELU_TANH || kind == UNARY_EXP || kind == UNARY_LOG || kind == UNARY_RSQRT;
}

/* Outside its domain, a function has the value at that end of the output's range. */
float tflite_real_function(const Op *op, UnaryKind kind, float x) {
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
    Tensor *x = tflite_real(op, 0);
    return f.clamp.on ? build_clamp(op->b, x, f.clamp)
                      : build_unary_alpha(op->b, f.kind, x, f.alpha);
}

static Tensor *integer_function(Op *op, Function f) {
    Builder *b = op->b;
    Tensor *x = tflite_stored(op, 0), *negated = build_binary_scalar(b, BINARY_MUL, x, -1);
    switch (f.kind) {
    case UNARY_NEG: return negated;
    case UNARY_ABS: return build_binary(b, BINARY_MAX, x, negated);
    case UNARY_SIGN:
        return build_binary_scalar(b, BINARY_MIN, build_binary_scalar(b, BINARY_MAX, x, -1), 1);
    default: return tflite_refuse_types(op);
    }
}

Tensor *tflite_unary(Op *op) {
    Function f = function_of(op);
    if (op->in[0]->type == TYPE_F32) return tflite_float_function(op, f);
    if (!tensor_is_quantized(op->in[0])) return integer_function(op, f);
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
    Tensor *squares = build_reduce(b, REDUCE_SUM, build_binary(b, BINARY_MUL, x, x), last, true);
    Tensor *length = build_clamp(b, build_unary(b, UNARY_SQRT, squares), CLAMP(1e-6f, INFINITY));
    return tflite_approximate(op, build_binary(b, BINARY_DIV, x, length));
}

Tensor *tflite_local_response(Op *op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    Builder *b = op->b;
    Tensor *x = op->in[0];
    int32_t channels = shape_last(x->shape),
            radius = MIN(flat_int(op->options, RADIUS, 0), channels);
    if (radius < 0) return builder_fail(b, "its radius is negative");
    /* The neighbouring channels are a window along a sequence. */
    Attributes pool = {.pool = {.kind = POOL_AVERAGE,
                                .window = window_of(1, 2 * radius + 1),
                                .count_padding = true}};
    pool.pool.window.before[1] = pool.pool.window.after[1] = radius;
    Tensor *squares =
        build_reshape(b, build_binary(b, BINARY_MUL, x, x), SHAPE(1, -1, channels, 1));
    Tensor *y = build_reshape(b, build_pool(b, squares, pool), x->shape);
    y = build_binary_scalar(b, BINARY_MUL, y, flat_float(op->options, ALPHA) * (2.0 * radius + 1));
    y = build_binary_scalar(b, BINARY_ADD, y, flat_float(op->options, BIAS));
    return build_binary(b, BINARY_MUL, x,
                        build_binary_scalar(b, BINARY_POW, y, -flat_float(op->options, BETA)));
}
