/* Activations, by name and as layers. MACC per element is ST's where it is known, and otherwise
 * that of the nearest function. */
#include "formats/keras/call.h"

#include "base/text.h"

#include <string.h>

enum { COST_CLAMP = 1, COST_LINEAR = 2, COST_CURVE = 10, COST_ELU = 12, COST_SOFTMAX = 15 };

static Tensor *plus(Builder *b, Tensor *x, double y) {
    return build_binary_scalar(b, BINARY_ADD, x, y);
}

static Tensor *times(Builder *b, Tensor *x, double y) {
    return build_binary_scalar(b, BINARY_MUL, x, y);
}

static Tensor *relu(LayerCall *c, Tensor *x) {
    return keras_clip(c->b, x, 0, INFINITY);
}

static Tensor *relu6(LayerCall *c, Tensor *x) {
    return keras_clip(c->b, x, 0, 6);
}

static Tensor *hard_tanh(LayerCall *c, Tensor *x) {
    return build_clamp(c->b, x, CLAMP(-1, 1));
}

/* The slope changed in Keras 3, and files do not say which they mean. */
static Tensor *hard_sigmoid(LayerCall *c, Tensor *x) {
    x = times(c->b, x, call_is_keras3(c) ? 1 / 6.0 : 0.2);
    return build_clamp(c->b, plus(c->b, x, 0.5), CLAMP(0, 1));
}

static Tensor *selu(LayerCall *c, Tensor *x) {
    return times(c->b, build_unary_alpha(c->b, UNARY_ELU, x, 1.6732632423543772F),
                 1.0507009873554805);
}

static Tensor *softsign(LayerCall *c, Tensor *x) {
    return build_binary(c->b, BINARY_DIV, x, plus(c->b, build_unary(c->b, UNARY_ABS, x), 1));
}

static Tensor *mish(LayerCall *c, Tensor *x) {
    Tensor *gate = build_unary(c->b, UNARY_TANH, build_unary(c->b, UNARY_SOFTPLUS, x));
    return build_binary(c->b, BINARY_MUL, x, gate);
}

static Tensor *log_sigmoid(LayerCall *c, Tensor *x) {
    x = build_unary(c->b, UNARY_SOFTPLUS, build_unary(c->b, UNARY_NEG, x));
    return build_unary(c->b, UNARY_NEG, x);
}

static Tensor *tanh_shrink(LayerCall *c, Tensor *x) {
    return build_binary(c->b, BINARY_SUB, x, build_unary(c->b, UNARY_TANH, x));
}

static Tensor *softmax(LayerCall *c, Tensor *x) {
    return build_softmax(c->b, x, -1);
}

static Tensor *log_softmax(LayerCall *c, Tensor *x) {
    return build_log_softmax(c->b, x, -1);
}

static const struct {
    const char *name;
    int cost;
    UnaryKind kind;
    float alpha;
    Tensor *(*build)(LayerCall *, Tensor *);
} functions[] = {
    {"relu", COST_CLAMP, .build = relu},
    {"relu6", COST_CLAMP, .build = relu6},
    {"hard_tanh", COST_CLAMP, .build = hard_tanh},
    {"leaky_relu", COST_CLAMP, .kind = UNARY_LEAKY_RELU, .alpha = 0.2F},
    {"hard_sigmoid", COST_LINEAR, .build = hard_sigmoid},
    {"hard_swish", COST_LINEAR, .kind = UNARY_HARD_SWISH},
    {"hard_silu", COST_LINEAR, .kind = UNARY_HARD_SWISH},
    {"softsign", COST_LINEAR, .build = softsign},
    {"sigmoid", COST_CURVE, .kind = UNARY_SIGMOID},
    {"tanh", COST_CURVE, .kind = UNARY_TANH},
    {"softplus", COST_CURVE, .kind = UNARY_SOFTPLUS},
    {"swish", COST_CURVE, .kind = UNARY_SWISH},
    {"silu", COST_CURVE, .kind = UNARY_SWISH},
    {"gelu", COST_CURVE, .kind = UNARY_GELU},
    {"gelu_new", COST_CURVE, .kind = UNARY_GELU_TANH},
    {"exponential", COST_CURVE, .kind = UNARY_EXP},
    {"mish", COST_CURVE, .build = mish},
    {"log_sigmoid", COST_CURVE, .build = log_sigmoid},
    {"tanh_shrink", COST_CURVE, .build = tanh_shrink},
    {"elu", COST_ELU, .kind = UNARY_ELU, .alpha = 1},
    {"celu", COST_ELU, .kind = UNARY_ELU, .alpha = 1},
    {"selu", COST_ELU, .build = selu},
    {"softmax", COST_SOFTMAX, .build = softmax},
    {"softmax_v2", COST_SOFTMAX, .build = softmax},
    {"log_softmax", COST_SOFTMAX, .build = log_softmax},
    {"log_softmax_v2", COST_SOFTMAX, .build = log_softmax},
};

Tensor *keras_activation_named(LayerCall *c, const char *name, Tensor *x) {
    if (strcmp(name, "linear") == 0) return x;
    for (int i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) != 0) continue;
        call_count(c, x, functions[i].cost);
        if (strncmp(name, "relu", 4) != 0) x = build_cast(c->b, x, TYPE_F32);
        return functions[i].build
                   ? functions[i].build(c, x)
                   : build_unary_alpha(c->b, functions[i].kind, x, functions[i].alpha);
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

static Tensor *above(Builder *b, Tensor *x, float threshold, Tensor *yes, Tensor *no) {
    return build_select(b, build_binary(b, BINARY_LESS, build_scalar(b, threshold), x), yes, no);
}

static Tensor *relu_layer(LayerCall *c) {
    Builder *b = c->b;
    float high = config_real(c, "max_value", INFINITY), threshold = config_real(c, "threshold", 0);
    float slope = config_real(c, "negative_slope|alpha", 0);
    call_count(c, c->x, COST_CLAMP);
    if (threshold == 0 && slope == 0) return keras_clip(b, c->x, 0, high);
    if (c->x->type != TYPE_F32) return builder_fail(b, "a slope or a threshold takes floats");
    if (threshold == 0 && isinf(high)) return build_unary_alpha(b, UNARY_LEAKY_RELU, c->x, slope);
    /* With a ceiling, Keras also clips at 0 what passes a negative threshold. */
    Tensor *passed = isinf(high) ? c->x : build_clamp(b, c->x, CLAMP(0, high));
    return above(b, c->x, threshold, passed, times(b, plus(b, c->x, -threshold), slope));
}

static Tensor *thresholded_relu(LayerCall *c) {
    call_count(c, c->x, COST_CLAMP);
    return above(c->b, c->x, config_real(c, "theta", 1), c->x, build_scalar(c->b, 0));
}

static Tensor *leaky_relu(LayerCall *c) {
    call_count(c, c->x, COST_CLAMP);
    return build_unary_alpha(c->b, UNARY_LEAKY_RELU, c->x,
                             config_real(c, "alpha|negative_slope", 0.3F));
}

static Tensor *elu(LayerCall *c) {
    call_count(c, c->x, COST_ELU);
    return build_unary_alpha(c->b, UNARY_ELU, c->x, config_real(c, "alpha", 1));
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
    x = build_binary(b, BINARY_SUB, x, build_reduce(b, REDUCE_MAX, x, axes, true));
    x = build_unary(b, UNARY_EXP, x);
    return build_binary(b, BINARY_DIV, x, build_reduce(b, REDUCE_SUM, x, axes, true));
}

Tensor *keras_masked_softmax(LayerCall *c, Tensor *x, unsigned axes, Tensor *mask, bool zeroes) {
    Builder *b = c->b;
    call_count(c, x, COST_SOFTMAX);
    if (!mask) return softmax_over(b, x, axes);
    if (mask->type != TYPE_BOOL) {
        /* Keras 3 keeps what is over a half; before it, a mask of numbers weighed a penalty. */
        mask = build_cast(b, mask, TYPE_F32);
        if (!call_is_keras3(c))
            return softmax_over(b, build_binary(b, BINARY_ADD, x, times(b, plus(b, mask, -1), 1e9)),
                                axes);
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
    if (mask && !call_is_tfjs(c)) c->mask = build_cast(c->b, mask, TYPE_BOOL);
    return keras_masked_softmax(c, c->x, axes, mask, call_is_keras3(c));
}

const LayerKind keras_activation_layers[] = {
    {"Activation", activation_layer, 0, KEEPS_MASK | KEEPS_TYPE},
    {"ReLU", relu_layer, 0, KEEPS_MASK | KEEPS_TYPE},
    {"ThresholdedReLU", thresholded_relu, 0, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"LeakyReLU", leaky_relu, 0, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"ELU", elu, 0, KEEPS_MASK | NO_MASK_IN_TFJS},
    {"PReLU", prelu, 0, KEEPS_MASK},
    {"Softmax", softmax_layer, 0, KEEPS_MASK | NO_MASK_IN_TFJS},
    {0},
};
