/* Activation functions, as operators and by name inside recurrent and fused layers. */
#include "formats/onnx/reader.h"

#include <strings.h>

static float take(Floats *values, float otherwise) {
    if (!values->count) return otherwise;
    values->count--;
    return *values->at++;
}

Function onnx_find_activation(Builder *b, const char *name, Floats *alphas, Floats *betas) {
    for (const OnnxOperator *row = onnx_activations; row->name; row++) {
        if (row->import != onnx_function || strcasecmp(row->name, name) != 0) continue;
        Function f = function_of(row->variant);
        if (function_parameters(f.kind) > 0) f.alpha = take(alphas, f.alpha);
        if (function_parameters(f.kind) > 1) f.beta = take(betas, f.beta);
        return f;
    }
    builder_fail(b, "the activation '%.200s' is not supported", name);
    return (Function){0};
}

/* FusedConv lists the parameters, and FusedGemm names them. */
Tensor *onnx_fused_activation(Op *op, Tensor *x) {
    const char *name = attr_text(op->a, "activation", "");
    if (!name[0]) return x;
    Floats listed = attr_reals(op->a, "activation_params");
    Function f = function_of(FUNCTION_CLAMP);
    if (strcmp(name, "Clip") != 0) {
        f = onnx_find_activation(op->b, name, &listed, &listed);
    } else if (listed.count == 2) {
        f.alpha = take(&listed, 0);
        f.beta = take(&listed, 0);
    } else {
        return onnx_fail(op, "the activation 'Clip' needs two activation_params");
    }
    if (listed.count) return attr_refuse(op->a, "activation_params");
    const char *second = f.kind == FUNCTION_SELU ? "activation_gamma" : "activation_beta";
    if (function_parameters(f.kind) > 0) f.alpha = attr_real(op->a, "activation_alpha", f.alpha);
    if (function_parameters(f.kind) > 1) f.beta = attr_real(op->a, second, f.beta);
    return build_function(op->b, f, x);
}

Tensor *onnx_function(Op *op) {
    Function f = function_of(op->row->variant);
    const char *first = f.kind == FUNCTION_SHRINK ? "lambd" : "alpha";
    const char *second = f.kind == FUNCTION_SHRINK ? "bias"
                         : f.kind == FUNCTION_SELU ? "gamma"
                                                   : "beta";
    if (function_parameters(f.kind) > 0) f.alpha = attr_real(op->a, first, f.alpha);
    if (function_parameters(f.kind) > 1) f.beta = attr_real(op->a, second, f.beta);
    return build_function(op->b, f, onnx_input(op, 0));
}

static Tensor *clip(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *limits[] = {onnx_input(op, 1), onnx_input(op, 2)};
    float bounds[] = {attr_real(op->a, "min", -INFINITY), attr_real(op->a, "max", INFINITY)};
    bool clamps = x->type == TYPE_F32;
    for (int i = 0; i < 2; i++) {
        if (!limits[i]) continue;
        limits[i] = build_reshape(b, limits[i], (Shape){0});
        if (onnx_failed(op)) return x;
        clamps &= tensor_is_fixed(limits[i]);
        if (clamps) bounds[i] = (float)tensor_real(limits[i], 0);
    }
    if (clamps) return build_clamp(b, x, CLAMP(MIN(bounds[0], bounds[1]), bounds[1]));
    if (attr_find(op->a, "min") || attr_find(op->a, "max"))
        return onnx_fail(op, "its input must be float");
    if (limits[0]) x = build_binary(b, BINARY_MAX, x, limits[0]);
    return limits[1] ? build_binary(b, BINARY_MIN, x, limits[1]) : x;
}

static Tensor *parametric_relu(Op *op) {
    Tensor *x = onnx_input(op, 0), *slope = onnx_input(op, 1);
    if (op->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 1)
        slope = build_along_axis(op->b, slope, 1, x->shape.rank);
    return build_binary(op->b, BINARY_PRELU, x, slope);
}

static Tensor *gelu(Op *op) {
    Tensor *x = onnx_input(op, 0), *bias = onnx_input(op, 1);
    bool approximate = attr_choice(op->a, "approximate", "none tanh") || op->row->variant;
    return build_unary(op->b, approximate ? UNARY_GELU_TANH : UNARY_GELU,
                       bias ? build_add(op->b, x, bias) : x);
}

static Tensor *dropout(Op *op) {
    Tensor *x = onnx_input(op, 0);
    attr_settle(op->a, "seed ratio is_test=1");
    if (onnx_one_int(op, "training_mode", 2, 0)) {
        Floats ratio = onnx_has_input(op, 1) ? onnx_floats(op, "ratio", 1) : (Floats){0};
        if (ratio.count != 1 || ratio.at[0] != 0)
            onnx_fail(op,
                      "it is in training mode, which is random\n  export the model for inference");
    }
    if (onnx_wants_output(op, 1))
        onnx_output(op, 1, build_broadcast(op->b, build_number(op->b, TYPE_BOOL, 1), x->shape));
    return x;
}

const OnnxOperator onnx_activations[] = {
    {"Relu", onnx_function, 1, 1, FUNCTION_RELU, .macc = 1},
    {"Clip", clip, 1, 3, .macc = 2},
    {"Sigmoid", onnx_function, 1, 1, UNARY_SIGMOID, .macc = 10},
    {"Tanh", onnx_function, 1, 1, UNARY_TANH, .macc = 10},
    {"Softplus", onnx_function, 1, 1, UNARY_SOFTPLUS, .macc = 20},
    {"Softsign", onnx_function, 1, 1, FUNCTION_SOFTSIGN, .macc = 3},
    {"LeakyRelu", onnx_function, 1, 1, UNARY_LEAKY_RELU, .macc = 1},
    {"ThresholdedRelu", onnx_function, 1, 1, FUNCTION_THRESHOLD, .macc = 1},
    {"Elu", onnx_function, 1, 1, UNARY_ELU, .macc = 11},
    {"HardSigmoid", onnx_function, 1, 1, FUNCTION_HARD_SIGMOID, .macc = 3},
    {"ScaledTanh", onnx_function, 1, 1, FUNCTION_SCALED_TANH, .macc = 12},
    {"Affine", onnx_function, 1, 1, FUNCTION_AFFINE, .macc = 2},
    {"PRelu", parametric_relu, 2, 2, 0, 2, WEIGHTED},
    {"Selu", onnx_function, 1, 1, FUNCTION_SELU, .macc = 12},
    {"Celu", onnx_function, 1, 1, FUNCTION_CELU, .macc = 12},
    {"HardSwish", onnx_function, 1, 1, UNARY_HARD_SWISH, .macc = 4},
    {"Swish", onnx_function, 1, 1, FUNCTION_SCALED_SWISH, .macc = 11},
    {"Mish", onnx_function, 1, 1, FUNCTION_MISH, .macc = 31},
    {"Gelu", gelu, 1, 1, .macc = 13},
    {"Shrink", onnx_function, 1, 1, FUNCTION_SHRINK, .macc = 2},
    {"Dropout", dropout, 1, 3, .traits = KEEPS_SCALE},
    {"com.microsoft.Gelu", gelu, 1, 1, .macc = 13},
    {"com.microsoft.BiasGelu", gelu, 2, 2, false, 14, WEIGHTED},
    {"com.microsoft.FastGelu", gelu, 1, 2, true, 14, WEIGHTED},
    {"com.microsoft.QuickGelu", onnx_function, 1, 1, FUNCTION_QUICK_GELU, .macc = 12},
    {0},
};
