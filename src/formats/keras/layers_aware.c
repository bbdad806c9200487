/* The layers of TensorFlow's quantisation-aware training, in its default scheme of 8 bits. They
 * round weights and activations to ranges that were learnt, and compute in float. The ranges are
 * weights of the wrapper, in the order in which they are used. */
#include "formats/keras/call.h"

#include "base/text.h"

#include <string.h>

typedef struct Awareness {
    LayerCall *wrapper;
    const json_t *roles; /* of the weights that are rounded */
    bool by_channel;
} Awareness;

/* TensorFlow's FakeQuantWithMinMaxVars, to `steps` + 1 values of which one is zero. */
static Tensor *round_to_range(LayerCall *c, const char *stem, Shape range, int steps, Tensor *x) {
    Builder *b = c->b;
    Tensor *low = call_statistic(c, region_format(b->region, "%s_min", stem), range);
    Tensor *high = call_statistic(c, region_format(b->region, "%s_max", stem), range);
    Tensor *span = build_binary_scalar(b, BINARY_MAX, build_sub(b, high, low), 1e-30);
    Tensor *count = build_scalar(b, (float)steps), *scale = build_div(b, span, count);
    Tensor *zero = build_sub(b, build_scalar(b, 0.5F), build_div(b, low, scale));
    zero = build_clamp(b, build_unary(b, UNARY_FLOOR, zero), CLAMP(0, (float)steps));
    x = build_mul(b, x, build_div(b, count, span));
    x = build_add(b, x, build_binary_scalar(b, BINARY_ADD, zero, 0.5));
    x = build_clamp(b, build_unary(b, UNARY_FLOOR, x), CLAMP(0, (float)steps));
    return build_mul(b, build_sub(b, x, zero), scale);
}

static Tensor *round_activation(LayerCall *wrapper, const char *stem, Tensor *x) {
    return round_to_range(wrapper, stem, (Shape){0}, UINT8_MAX, x);
}

Tensor *keras_aware_weight(const LayerCall *c, const char *role, Tensor *weight) {
    const Awareness *aware = c->awareness;
    for (size_t i = 0; aware && i < json_array_size(aware->roles); i++) {
        const char *listed = json_string_value(json_array_get(aware->roles, i));
        if (!listed || strcmp(listed, role) != 0) continue;
        Shape range = aware->by_channel ? SHAPE(shape_last(weight->shape)) : (Shape){0};
        return round_to_range(aware->wrapper, role, range, UINT8_MAX - 1, weight);
    }
    return weight;
}

static void take_step_counter(LayerCall *c) {
    call_statistic(c, "optimizer_step", (Shape){0});
    if (c->reader->source->for_training)
        builder_fail(c->b, "a quantisation-aware layer cannot be trained; use the float model");
}

static Tensor *quantize_layer(LayerCall *c) {
    const Argument *quantizer = call_option(c, "quantizer");
    Tensor *y = c->x;
    if (quantizer) {
        const json_t *config = keras_field(quantizer->json, "config");
        json_int_t bits = json_integer_value(keras_field(config, "num_bits"));
        if (!has_word("AllValuesQuantizer MovingAverageQuantizer LastValueQuantizer",
                      json_text_at(quantizer->json, "class_name", "?")) ||
            bits < 2 || bits > 16 || json_is_true(keras_field(config, "per_axis")))
            return argument_refuse(c, quantizer);
        int steps = (1 << bits) - 1 - json_is_true(keras_field(config, "narrow_range"));
        y = round_to_range(c, c->layer->name, (Shape){0}, steps, y);
    }
    take_step_counter(c);
    return y;
}

static bool rounds_output(const char *scheme, const json_t *config, const KerasLayer *layer) {
    if (strcmp(scheme, "NoOpQuantizeConfig") == 0) return false;
    if (json_is_false(keras_field(config, "quantize_output"))) return false;
    return strcmp(scheme, "Default8BitActivationQuantizeConfig") != 0 ||
           has_word("relu relu6 swish gelu", json_text_at(layer->config, "activation", "?"));
}

static Tensor *wrapper(LayerCall *c) {
    const Argument *given = call_option(c, "quantize_config");
    const char *scheme = json_text_at(given ? given->json : NULL, "class_name", "?");
    if (!given || !has_word("Default8BitQuantizeConfig Default8BitConvQuantizeConfig "
                            "Default8BitConvTransposeQuantizeConfig NoOpQuantizeConfig "
                            "Default8BitActivationQuantizeConfig Default8BitOutputQuantizeConfig",
                            scheme))
        return argument_refuse(c, given);
    const json_t *config = keras_field(given->json, "config");
    KerasLayer *layer = call_child(c, "layer", "layer");
    take_step_counter(c);
    if (!layer || builder_failed(c->b)) return c->x;
    Awareness aware = {c, keras_field(config, "weight_attrs"),
                       strcmp(scheme, "Default8BitConvQuantizeConfig") == 0};
    LayerCall inner = call_new(c, layer);
    inner.awareness = &aware;
    LIST_PUSH(c->b->region, inner.arguments, argument_from_values(c->b->region, c->inputs));
    call_apply(&inner);
    if (inner.outputs.count != 1) return builder_fail(c->b, "the layer inside has several outputs");
    Tensor *y = inner.outputs.items[0].tensor;
    return rounds_output(scheme, config, layer) ? round_activation(c, "output", y) : y;
}

/* It stands as the activation of a wrapped layer. */
static Tensor *aware_activation(LayerCall *c) {
    if (!c->awareness) return builder_fail(c->b, "it is outside a QuantizeWrapper");
    const char *name = json_text_at(c->layer->config, "activation", "?");
    Tensor *x = c->x;
    if (has_word("softmax sigmoid tanh gelu", name))
        x = round_activation(c->awareness->wrapper, "pre_activation", x);
    x = keras_activate(c, "activation", "linear", x);
    return has_word("linear relu swish gelu", name)
               ? round_activation(c->awareness->wrapper, "post_activation", x)
               : x;
}

const LayerKind keras_aware_layers[] = {
    {"QuantizeLayer", quantize_layer, 0, 0},
    {"QuantizeWrapper", wrapper, 0, KEEPS_TYPE},
    {"QuantizeWrapperV2", wrapper, 0, KEEPS_TYPE},
    {"QuantizeAwareActivation", aware_activation, 0, 0},
    {"NoOpActivation", call_pass, 0, 0},
    {0},
};
