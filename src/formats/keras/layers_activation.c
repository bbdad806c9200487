/* Activations, by name and as layers. MACC per element is ST's where it is known, and otherwise
 * that of the nearest function. */
#include "formats/keras/call.h"

#include "base/text.h"

#include <string.h>

enum { COST_CLAMP = 1, COST_LINEAR = 2, COST_CURVE = 10, COST_ELU = 12, COST_SOFTMAX = 15 };

enum { SOFTMAX = FUNCTION_COUNT, LOG_SOFTMAX };

static const struct {
    const char *name;
    int kind, cost;
} functions[] = {
    {"relu", FUNCTION_RELU, COST_CLAMP},
    {"relu6", FUNCTION_RELU_6, COST_CLAMP},
    {"hard_tanh", FUNCTION_HARD_TANH, COST_CLAMP},
    {"leaky_relu", UNARY_LEAKY_RELU, COST_CLAMP},
    {"hard_sigmoid", FUNCTION_HARD_SIGMOID, COST_LINEAR},
    {"hard_swish", UNARY_HARD_SWISH, COST_LINEAR},
    {"hard_silu", UNARY_HARD_SWISH, COST_LINEAR},
    {"softsign", FUNCTION_SOFTSIGN, COST_LINEAR},
    {"sigmoid", UNARY_SIGMOID, COST_CURVE},
    {"tanh", UNARY_TANH, COST_CURVE},
    {"softplus", UNARY_SOFTPLUS, COST_CURVE},
    {"swish", UNARY_SWISH, COST_CURVE},
    {"silu", UNARY_SWISH, COST_CURVE},
    {"gelu", UNARY_GELU, COST_CURVE},
    {"gelu_new", UNARY_GELU_TANH, COST_CURVE},
    {"exponential", UNARY_EXP, COST_CURVE},
    {"mish", FUNCTION_MISH, COST_CURVE},
    {"log_sigmoid", FUNCTION_LOG_SIGMOID, COST_CURVE},
    {"tanh_shrink", FUNCTION_TANH_SHRINK, COST_CURVE},
    {"elu", UNARY_ELU, COST_ELU},
    {"celu", UNARY_ELU, COST_ELU},
    {"selu", FUNCTION_SELU, COST_ELU},
    {"softmax", SOFTMAX, COST_SOFTMAX},
    {"softmax_v2", SOFTMAX, COST_SOFTMAX},
    {"log_softmax", LOG_SOFTMAX, COST_SOFTMAX},
    {"log_softmax_v2", LOG_SOFTMAX, COST_SOFTMAX},
};

static Tensor *apply_function(LayerCall *c, int kind, Tensor *x) {
    if (kind == FUNCTION_RELU || kind == FUNCTION_RELU_6)
        return keras_clip(c->b, x, 0, kind == FUNCTION_RELU ? INFINITY : 6);
    x = build_cast(c->b, x, TYPE_F32);
    if (kind >= SOFTMAX) return (kind == SOFTMAX ? build_softmax : build_log_softmax)(c->b, x, -1);
    Function function = function_of(kind);
    if (kind == UNARY_LEAKY_RELU) function.alpha = 0.2F;
    /* The slope changed in Keras 3, and files do not say which they mean. */
    if (kind == FUNCTION_HARD_SIGMOID && call_is_keras3(c)) function.alpha = 1 / 6.0F;
    return build_function(c->b, function, x);
}

Tensor *keras_activation_named(LayerCall *c, const char *name, Tensor *x) {
    if (strcmp(name, "linear") == 0) return x;
    for (int i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) != 0) continue;
        call_count(c, x, functions[i].cost);
        return apply_function(c, functions[i].kind, x);
    }
    return NULL;
}

/* Names that Keras took up late. In an older file, such a name is that of a user's function. */
static const struct {
    const char *name;
    int version, minor_version;
    bool in_tfjs;
} late_names[] = {
    {"swish", 2, 3, true},
    {"gelu", 2, 4, true},
    {"silu", 2, 4, false},
    {"mish", 2, 12, true},
    {"hard_silu", 3, 0, false},
    {"hard_swish", 3, 0, false},
    {"hard_tanh", 3, 0, false},
    {"log_sigmoid", 3, 0, false},
    {"tanh_shrink", 3, 0, false},
    {"celu", 3, 0, false},
    {"gelu_new", INT32_MAX, 0, true},
};

static bool is_built_in_name(const KerasSource *source, const char *name) {
    for (int i = 0; source->version_text && i < COUNT_OF(late_names); i++) {
        if (strcmp(name, late_names[i].name) != 0) continue;
        if (late_names[i].in_tfjs && source->container == CONTAINER_TFJS) return true;
        return source->version == late_names[i].version
                   ? source->minor_version >= late_names[i].minor_version
                   : source->version > late_names[i].version;
    }
    return true;
}

/* Keras writes its own functions as bare names, and others as objects of the module "builtins".
 * Of those, only TensorFlow's numbered names cannot be a user's. */
static bool is_built_in_function(const json_t *function, const char *name) {
    const char *module = json_text_at(function, "module", "");
    return keras_is_in_library(function) || strncmp(module, "tensorflow.", 11) == 0 ||
           strstr(name, "softmax_v2");
}

/* An activation is a name, a function with a name, or a layer. */
Tensor *keras_activate(LayerCall *c, const char *option, const char *otherwise, Tensor *x) {
    const Argument *argument = call_option(c, option);
    if (!argument) return keras_activation_named(c, otherwise, x);
    const json_t *config = keras_field(argument->json, "config");
    if (json_is_object(config))
        return call_apply_child(c, call_child(c, option, option), (Value){.tensor = x}).tensor;
    const char *name = json_string_value(config ? config : argument->json);
    if (!name) return argument_refuse(c, argument);
    const KerasSource *source = c->reader->source;
    if (source->by_tfjs || !source->version_text) name = keras_snake_case(c->b->region, name);
    Tensor *y = is_built_in_function(argument->json, name) && is_built_in_name(source, name)
                    ? keras_activation_named(c, name, x)
                    : NULL;
    return y ? y
             : builder_fail(c->b,
                            "'%s' is \"%s\", which is not supported, or is a custom function whose "
                            "code is not in the file; use one of Keras's own",
                            option, printable(c->b->region, name));
}

static Tensor *activation_layer(LayerCall *c) {
    Tensor *y = keras_activate(c, "activation", "linear", c->x);
    return y == c->x ? call_pass(c) : y;
}

static Tensor *relu_layer(LayerCall *c) {
    Builder *b = c->b;
    float high = config_real(c, "max_value", INFINITY), threshold = config_real(c, "threshold", 0);
    float slope = config_real(c, "negative_slope|alpha", 0);
    call_count(c, c->x, COST_CLAMP);
    if (high != floorf(high)) call_refuse_integers(c);
    if (call_is_tfjs(c)) c->x = build_cast(b, c->x, TYPE_F32);
    if (threshold == 0 && slope == 0) return keras_clip(b, c->x, 0, high);
    if (c->x->type != TYPE_F32) return builder_fail(b, "a slope or a threshold takes floats");
    if (threshold == 0 && isinf(high)) return build_unary_alpha(b, UNARY_LEAKY_RELU, c->x, slope);
    /* With a ceiling, Keras also clips at 0 what passes a negative threshold. */
    Tensor *passed = isinf(high) ? c->x : build_clamp(b, c->x, CLAMP(0, high));
    Tensor *leaked = build_affine(b, build_affine(b, c->x, 1, -threshold), slope, 0);
    return build_select(b, build_binary(b, BINARY_LESS, build_scalar(b, threshold), c->x), passed,
                        leaked);
}

static Tensor *with_alpha(LayerCall *c) {
    float alpha =
        config_real(c, c->variant == FUNCTION_THRESHOLD ? "theta" : "alpha|negative_slope",
                    c->variant == UNARY_LEAKY_RELU ? 0.3F : 1);
    call_count(c, c->x, c->variant == UNARY_ELU ? COST_ELU : COST_CLAMP);
    return build_function(c->b, (Function){c->variant, alpha, 0}, c->x);
}

static Tensor *prelu(LayerCall *c) {
    unsigned shared = argument_axes(c, call_option(c, "shared_axes"), c->x->shape.rank, 0);
    Shape shape = {0};
    for (int k = 1; k < c->x->shape.rank; k++)
        shape.dim[shape.rank++] = shared >> k & 1 ? 1 : c->x->shape.dim[k];
    call_count(c, c->x, COST_LINEAR);
    return build_binary(c->b, BINARY_PRELU, c->x, call_weight(c, "alpha", shape));
}

static Tensor *softmax_over(Builder *b, Tensor *x, unsigned axes) {
    if (axes && !(axes & (axes - 1))) return build_softmax(b, x, __builtin_ctz(axes));
    x = build_sub(b, x, build_reduce(b, REDUCE_MAX, x, axes, true));
    x = build_unary(b, UNARY_EXP, x);
    return build_div(b, x, build_reduce(b, REDUCE_SUM, x, axes, true));
}

Tensor *keras_masked_softmax(LayerCall *c, Tensor *x, unsigned axes, Tensor *mask, bool zeroes) {
    Builder *b = c->b;
    call_count(c, x, COST_SOFTMAX);
    if (!mask) return softmax_over(b, x, axes);
    if (mask->type != TYPE_BOOL) {
        /* Keras 3 keeps what is over a half; before it, a mask of numbers weighed a penalty. */
        mask = build_cast(b, mask, TYPE_F32);
        if (!call_is_keras3(c))
            return softmax_over(
                b, build_add(b, x, build_affine(b, build_affine(b, mask, 1, -1), 1e9, 0)), axes);
        mask = build_binary(b, BINARY_LESS, build_scalar(b, 0.5F), mask);
    }
    x = softmax_over(b, build_select(b, mask, x, build_scalar(b, -1e9F)), axes);
    return zeroes ? build_select(b, mask, x, build_scalar(b, 0)) : x;
}

static Tensor *softmax_layer(LayerCall *c) {
    int rank = c->x->shape.rank;
    unsigned axes =
        argument_axes(c, call_option(c, "axis"), rank, 1u << builder_axis(c->b, -1, rank));
    if (call_is_none(c, "axis")) axes = (1u << rank) - 1;
    Tensor *mask = call_weights_mask(c, 1, "mask", c->mask);
    if (mask && mask->shape.rank > rank) call_check_step_mask(c, mask, c->x);
    if (mask && !call_is_tfjs(c)) c->mask = build_cast(c->b, mask, TYPE_BOOL);
    return keras_masked_softmax(c, c->x, axes, mask, call_is_keras3(c));
}

const LayerKind keras_activation_layers[] = {
    {"Activation", activation_layer, 0, KEEPS_MASK | KEEPS_TYPE},
    {"ReLU", relu_layer, 0, KEEPS_MASK | KEEPS_TYPE},
    {"ThresholdedReLU", with_alpha, FUNCTION_THRESHOLD, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"LeakyReLU", with_alpha, UNARY_LEAKY_RELU, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"ELU", with_alpha, UNARY_ELU, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"PReLU", prelu, 0, KEEPS_MASK},
    {"Softmax", softmax_layer, 0, KEEPS_MASK | NO_MASK_IN_TFJS},
    {0},
};
