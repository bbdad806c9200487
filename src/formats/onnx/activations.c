/* Activation functions, as operators and by name inside recurrent and fused layers. */
#include "formats/onnx/reader.h"

#include <strings.h>

Tensor *onnx_affine(Builder *b, Tensor *x, double gain, double offset) {
    if (gain != 1) x = build_binary_scalar(b, BINARY_MUL, x, gain);
    return offset != 0 ? build_binary_scalar(b, BINARY_ADD, x, offset) : x;
}

typedef enum {
    RECTIFIER,
    SIGMOID,
    TANH,
    SOFTPLUS,
    SOFTSIGN,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    HARD_SIGMOID,
    SCALED_TANH,
    AFFINE,
    ACTIVATION_COUNT
} Activation;

static const struct {
    const char *name;
    int parameters;
    float alpha, beta;
} activations[ACTIVATION_COUNT] = {
    [RECTIFIER] = {.name = "Relu"},
    [SIGMOID] = {.name = "Sigmoid"},
    [TANH] = {.name = "Tanh"},
    [SOFTPLUS] = {.name = "Softplus"},
    [SOFTSIGN] = {.name = "Softsign"},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01f, 0},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1, 0},
    [ELU] = {"Elu", 1, 1, 0},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2f, 0.5f},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [AFFINE] = {"Affine", 2, 1, 0},
};

static Tensor *activate(Builder *b, Activation kind, Tensor *x, float alpha, float beta) {
    switch (kind) {
    case RECTIFIER:
        return x->type == TYPE_F32 ? build_clamp(b, x, RELU)
                                   : build_binary_scalar(b, BINARY_MAX, x, 0);
    case SIGMOID: return build_unary(b, UNARY_SIGMOID, x);
    case TANH: return build_unary(b, UNARY_TANH, x);
    case SOFTPLUS: return build_unary(b, UNARY_SOFTPLUS, x);
    case SOFTSIGN: return onnx_div(b, x, onnx_affine(b, build_unary(b, UNARY_ABS, x), 1, 1));
    case LEAKY_RELU: return build_unary_alpha(b, UNARY_LEAKY_RELU, x, alpha);
    case THRESHOLDED_RELU:
        return build_select(b, build_binary(b, BINARY_LESS, build_scalar(b, alpha), x), x,
                            build_scalar(b, 0));
    case ELU: return build_unary_alpha(b, UNARY_ELU, x, alpha);
    case HARD_SIGMOID: return build_clamp(b, onnx_affine(b, x, alpha, beta), CLAMP(0, 1));
    case SCALED_TANH:
        return onnx_affine(b, build_unary(b, UNARY_TANH, onnx_affine(b, x, beta, 0)), alpha, 0);
    default: return onnx_affine(b, x, alpha, beta);
    }
}

static float take(Floats *values, float otherwise) {
    if (!values->count) return otherwise;
    values->count--;
    return *values->at++;
}

OnnxActivation onnx_find_activation(Builder *b, const char *name, Floats *alphas, Floats *betas) {
    for (int kind = 0; kind < ACTIVATION_COUNT; kind++) {
        if (strcasecmp(activations[kind].name, name) != 0) continue;
        OnnxActivation found = {kind, activations[kind].alpha, activations[kind].beta};
        if (activations[kind].parameters > 0) found.alpha = take(alphas, found.alpha);
        if (activations[kind].parameters > 1) found.beta = take(betas, found.beta);
        return found;
    }
    builder_fail(b, "the activation '%.200s' is not supported", name);
    return (OnnxActivation){0};
}

Tensor *onnx_activate(Builder *b, OnnxActivation activation, Tensor *x) {
    return activate(b, (Activation)activation.kind, x, activation.alpha, activation.beta);
}

static Tensor *activation(Op *op) {
    Activation kind = (Activation)op->row->variant;
    float alpha = activations[kind].alpha, beta = activations[kind].beta;
    if (activations[kind].parameters > 0) alpha = onnx_float(op, "alpha", alpha);
    if (activations[kind].parameters > 1) beta = onnx_float(op, "beta", beta);
    return activate(op->b, kind, onnx_input(op, 0), alpha, beta);
}

static Tensor *clip(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *limits[] = {onnx_input(op, 1), onnx_input(op, 2)};
    float bounds[] = {onnx_float(op, "min", -INFINITY), onnx_float(op, "max", INFINITY)};
    bool clamps = x->type == TYPE_F32;
    for (int i = 0; i < 2; i++) {
        if (!limits[i]) continue;
        limits[i] = build_reshape(b, limits[i], (Shape){0});
        if (onnx_failed(op)) return x;
        clamps &= tensor_is_fixed(limits[i]);
        if (clamps) bounds[i] = (float)tensor_real(limits[i], 0);
    }
    if (clamps) return build_clamp(b, x, CLAMP(MIN(bounds[0], bounds[1]), bounds[1]));
    if (onnx_has(op, "min") || onnx_has(op, "max")) return onnx_fail(op, "its input must be float");
    if (limits[0]) x = build_binary(b, BINARY_MAX, x, limits[0]);
    return limits[1] ? build_binary(b, BINARY_MIN, x, limits[1]) : x;
}

static Tensor *parametric_relu(Op *op) {
    Tensor *x = onnx_input(op, 0), *slope = onnx_input(op, 1);
    if (op->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 1)
        slope = onnx_along_axis(op->b, slope, 1, x->shape.rank);
    return build_binary(op->b, BINARY_PRELU, x, slope);
}

static Tensor *scaled_elu(Op *op) {
    float alpha = onnx_float(op, "alpha", 1.67326319f),
          gamma = onnx_float(op, "gamma", 1.05070102f);
    return onnx_affine(op->b, activate(op->b, ELU, onnx_input(op, 0), alpha, 0), gamma, 0);
}

static Tensor *continuous_elu(Op *op) {
    float alpha = onnx_float(op, "alpha", 1);
    if (!(alpha > 0)) return onnx_fail(op, "alpha must be above 0");
    Tensor *x = onnx_affine(op->b, onnx_input(op, 0), 1 / alpha, 0);
    return onnx_affine(op->b, activate(op->b, ELU, x, 1, 0), alpha, 0);
}

static Tensor *hard_swish(Op *op) {
    return build_unary(op->b, UNARY_HARD_SWISH, onnx_input(op, 0));
}

static Tensor *swish(Op *op) {
    float alpha = onnx_float(op, "alpha", op->row->variant ? 1.702f : 1);
    Tensor *x = onnx_input(op, 0);
    return onnx_mul(op->b, x, build_unary(op->b, UNARY_SIGMOID, onnx_affine(op->b, x, alpha, 0)));
}

static Tensor *mish(Op *op) {
    Tensor *x = onnx_input(op, 0), *soft = build_unary(op->b, UNARY_SOFTPLUS, x);
    return onnx_mul(op->b, x, build_unary(op->b, UNARY_TANH, soft));
}

static Tensor *gelu(Op *op) {
    Tensor *x = onnx_input(op, 0), *bias = onnx_input(op, 1);
    bool approximate = onnx_choice(op, "approximate", "none tanh") || op->row->variant;
    return build_unary(op->b, approximate ? UNARY_GELU_TANH : UNARY_GELU,
                       bias ? onnx_add(op->b, x, bias) : x);
}

static Tensor *shrink(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *limit = build_scalar(b, onnx_float(op, "lambd", 0.5f));
    Tensor *step = onnx_affine(b, build_unary(b, UNARY_SIGN, x), onnx_float(op, "bias", 0), 0);
    Tensor *outside = build_binary(b, BINARY_LESS, limit, build_unary(b, UNARY_ABS, x));
    return build_select(b, outside, onnx_sub(b, x, step), build_scalar(b, 0));
}

static Tensor *dropout(Op *op) {
    Tensor *x = onnx_input(op, 0);
    onnx_int(op, "seed", 0);
    onnx_require(op, "is_test", 1);
    onnx_float(op, "ratio", 0);
    if (onnx_one_int(op, "training_mode", 2, 0)) {
        Floats ratio = onnx_has_input(op, 1) ? onnx_floats(op, "ratio", 1) : (Floats){0};
        if (ratio.count != 1 || ratio.at[0] != 0)
            onnx_fail(op,
                      "it is in training mode, which is random\n  export the model for inference");
    }
    if (onnx_wants_output(op, 1))
        onnx_output(op, 1,
                    build_broadcast(op->b, build_filled(op->b, TYPE_BOOL, (Shape){0}, NO_QUANT, 1),
                                    x->shape));
    return x;
}

const OnnxOperator onnx_activations[] = {
    {"Relu", activation, 1, 1, RECTIFIER, .macc = 1},
    {"Clip", clip, 1, 3, .macc = 2},
    {"Sigmoid", activation, 1, 1, SIGMOID, .macc = 10},
    {"Tanh", activation, 1, 1, TANH, .macc = 10},
    {"Softplus", activation, 1, 1, SOFTPLUS, .macc = 20},
    {"Softsign", activation, 1, 1, SOFTSIGN, .macc = 3},
    {"LeakyRelu", activation, 1, 1, LEAKY_RELU, .macc = 1},
    {"ThresholdedRelu", activation, 1, 1, THRESHOLDED_RELU, .macc = 1},
    {"Elu", activation, 1, 1, ELU, .macc = 11},
    {"HardSigmoid", activation, 1, 1, HARD_SIGMOID, .macc = 3},
    {"PRelu", parametric_relu, 2, 2, 0, 2, WEIGHTED},
    {"Selu", scaled_elu, 1, 1, .macc = 12},
    {"Celu", continuous_elu, 1, 1, .macc = 12},
    {"HardSwish", hard_swish, 1, 1, .macc = 4},
    {"Swish", swish, 1, 1, .macc = 11},
    {"Mish", mish, 1, 1, .macc = 31},
    {"Gelu", gelu, 1, 1, .macc = 13},
    {"Shrink", shrink, 1, 1, .macc = 2},
    {"Dropout", dropout, 1, 3, .traits = KEEPS_SCALE},
    {"com.microsoft.Gelu", gelu, 1, 1, .macc = 13},
    {"com.microsoft.BiasGelu", gelu, 2, 2, false, 14, WEIGHTED},
    {"com.microsoft.FastGelu", gelu, 1, 2, true, 14, WEIGHTED},
    {"com.microsoft.QuickGelu", swish, 1, 1, true, .macc = 12},
    {0},
};
