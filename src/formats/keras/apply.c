/* What happens around every layer's own function: its types, masks, weights and figures. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>

bool call_is_keras3(const LayerCall *c) {
    return c->reader->source->version >= 3;
}

bool call_is_tfjs(const LayerCall *c) {
    return c->reader->source->by_tfjs;
}

bool call_has_rank(LayerCall *c, const Tensor *x, int rank) {
    if (x->shape.rank != rank)
        builder_fail(c->b, "its input is %s, but it takes %d axes", tensor_text(c->b->region, x),
                     rank);
    return !builder_failed(c->b);
}

void call_check_step_mask(LayerCall *c, const Tensor *mask, const Tensor *x) {
    if (mask && mask->shape.rank != x->shape.rank - 1)
        builder_fail(c->b, "a mask of %s for %s is not supported",
                     shape_text(c->b->region, mask->shape), shape_text(c->b->region, x->shape));
}

void call_count(LayerCall *c, const Tensor *tensor, int64_t each) {
    c->row->macc = size_add(c->row->macc, size_mul(tensor_count(tensor), each));
}

void call_leave_out(LayerCall *c, const char *what) {
    KerasSource *source = c->reader->source;
    if (!source->for_training || c->inference_only) return;
    LIST_PUSH(c->b->region, source->left_out,
              region_format(c->b->region, "%s: %s", layer_text(c->b->region, c->row), what));
}

void call_refuse_random(LayerCall *c) {
    if (c->always_trains)
        builder_fail(c->b, "it is called with training=True, so its results are random; "
                           "build the model without that");
}

void call_read_adapter(LayerCall *c) {
    if (config_int(c, "lora_rank", 0) && keras_is_trainable(c->layer))
        call_leave_out(c, "its LoRA adapter, beside which the kernel is frozen");
    config_ignore(c, "lora_alpha");
}

/* The configuration's key for a weight's regulariser or constraint. */
static const json_t *setting_of(LayerCall *c, const char *role, const char *setting) {
    const char *end = strstr(role, "_kernel");
    int length = (int)(end ? (size_t)(end - role) : strlen(role));
    return keras_field(c->layer->config,
                       region_format(c->b->region, "%.*s_%s", length, role, setting));
}

static KerasWeight *add_weight(LayerCall *c, KerasLayer *owner, const char *role, Shape shape) {
    Reader *reader = c->reader;
    Region *region = c->b->region;
    float *data = NULL;
    if (reader->im->model->missing_weights)
        data = (float *)tensor_data(import_stand_in(reader->im, shape));
    else if (reader->source->for_training)
        data = builder_alloc(c->b, TYPE_F32, shape);
    else
        builder_reserve(c->b, TYPE_F32, shape);
    if (builder_failed(c->b)) return NULL;
    KerasWeight *weight = NEW(region, KerasWeight);
    *weight = (KerasWeight){.layer = owner,
                            .role = role,
                            .shape = shape,
                            .regularizer = setting_of(c, role, "regularizer"),
                            .constraint = setting_of(c, role, "constraint"),
                            .data = data};
    LIST_PUSH(region, owner->weights, weight);
    const KerasLayer *listed = keras_listed_layer(owner);
    const char *name = region_format(region, "%s/%s", owner->name, role);
    if (listed != owner) name = region_format(region, "%s/%s", listed->name, name);
    weight->name = printable(region, name);
    LIST_PUSH(region, reader->source->weights, weight);
    return weight;
}

static Tensor *take_weight(LayerCall *c, KerasLayer *owner, int index, const char *role,
                           Shape shape, bool is_statistic) {
    Builder *b = c->b;
    if (builder_failed(b)) return build_scalar(b, 0);
    KerasWeight *weight = index < owner->weights.count ? owner->weights.items[index]
                                                       : add_weight(c, owner, role, shape);
    if (!weight) return build_scalar(b, 0);
    if (!shape_equal(weight->shape, shape))
        return builder_fail(b, "one call needs a %s of %s, and another of %s", role,
                            shape_text(b->region, weight->shape), shape_text(b->region, shape));
    if (weight->parameter) return weight->parameter;
    weight->is_statistic = is_statistic;
    weight->parameter = build_parameter(b, region_format(b->region, "%s", weight->name),
                                        build_constant(b, TYPE_F32, shape, NO_QUANT, weight->data),
                                        !is_statistic && keras_is_trainable(owner));
    c->row->params += shape_count(shape);
    return weight->parameter;
}

Tensor *call_weight(LayerCall *c, const char *role, Shape shape) {
    return keras_aware_weight(c, role,
                              take_weight(c, c->layer, c->weights_taken++, role, shape, false));
}

Tensor *call_statistic(LayerCall *c, const char *role, Shape shape) {
    return take_weight(c, c->layer, c->weights_taken++, role, shape, true);
}

Tensor *call_part_weight(LayerCall *c, KerasLayer *part, int index, const char *role, Shape shape) {
    return take_weight(c, part, index, role, shape, false);
}

KerasLayer *call_part(LayerCall *c, const char *key, const char *name) {
    KerasLayer *part = map_get(&c->layer->by_name, key);
    if (!part) part = keras_add_part(c->b->region, c->layer, key, name);
    part->was_built = true;
    return part;
}

KerasLayer *call_child(LayerCall *c, const char *option, const char *key) {
    const Argument *entry = call_option(c, option);
    KerasLayer *child = map_get(&c->layer->by_name, key);
    if (!entry) builder_fail(c->b, "'%s' is missing", option);
    if (!entry || builder_failed(c->b)) return NULL;
    return child ? child
                 : keras_add_layer(c->b->region, c->reader->source, c->layer, (json_t *)entry->json,
                                   key, c->b->error);
}

LayerCall call_new(const LayerCall *outer, KerasLayer *layer) {
    return (LayerCall){.reader = outer->reader,
                       .b = outer->b,
                       .layer = layer,
                       .row = outer->row,
                       .inference_only = outer->inference_only,
                       .always_trains = outer->always_trains,
                       .joins_steps = outer->joins_steps,
                       .awareness = outer->awareness};
}

Value call_apply_child(LayerCall *c, KerasLayer *child, Value input) {
    if (!child) return input;
    LayerCall inner = call_new(c, child);
    LIST_PUSH(c->b->region, inner.arguments, (Argument){.value = input});
    call_apply(&inner);
    if (inner.outputs.count == 1) return inner.outputs.items[0];
    return (Value){.tensor = builder_fail(c->b, "the layer inside has several outputs")};
}

Tensor *call_pass(LayerCall *c) {
    c->returns_input = c->x == c->inputs.items[0].tensor;
    if (c->returns_input) c->mask = c->inputs.items[0].mask;
    return c->x;
}

/* Half precision is computed in float32. What else a policy can name is quantisation. Keras 3 casts
 * floats even to an integer policy; to tfjs it is only the type of the model's input. */
void call_apply_policy(LayerCall *c, unsigned traits) {
    const Argument *policy = call_option(c, "dtype");
    if (!policy) return;
    const json_t *config = keras_field(policy->json, "config");
    const char *name = json_string_value(config ? keras_field(config, "name") : policy->json);
    Type type = name && !keras_field(config, "mode") ? keras_type_named(name) : TYPE_COUNT;
    if (type == TYPE_F32 || (type != TYPE_COUNT && call_is_tfjs(c))) return;
    bool has_weights = strcmp(c->layer->class_name, "Embedding") == 0;
    bool is_wrapped = keras_listed_layer(c->layer) != c->layer;
    if (type == TYPE_COUNT || !(traits & KEEPS_TYPE) ||
        ((has_weights || is_wrapped) && call_is_keras3(c))) {
        builder_fail(c->b, "'dtype' is %s, which is not supported",
                     json_excerpt(c->b->region, config ? config : policy->json));
        return;
    }
    for (int i = 0; call_is_keras3(c) && i < c->inputs.count; i++) {
        Value *input = &c->inputs.items[i];
        if (input->tensor->type == TYPE_F32)
            *input = (Value){.tensor = build_cast(c->b, input->tensor, type), .mask = input->mask};
    }
}

static bool keeps_mask(const LayerCall *c) {
    unsigned traits = c->kind->traits;
    if (call_is_tfjs(c) && traits & NO_MASK_IN_TFJS) return false;
    return traits & (KEEPS_MASK | (call_is_keras3(c) ? KEEPS_MASK_IN_3 : 0));
}

/* The configuration of a TensorFlow function's wrapper holds none of its arguments, and the `dtype`
 * of an operation is an argument like any other. */
static void read_configuration(LayerCall *c) {
    if (keras_field(c->layer->config, "function")) return;
    call_add_keywords(c, c->layer->config, NULL, NULL);
    if (!c->layer->is_operation) call_apply_policy(c, c->kind->traits);
    if (call_option(c, "activity_regularizer")) call_leave_out(c, "its activity regulariser");
}

static void apply_layer(LayerCall *c) {
    Builder *b = c->b;
    if (!(c->kind = keras_kind_for_complex(c, keras_kind(c)))) return;
    if (!c->inputs.count) {
        builder_fail(b, "it is called on no tensor");
        return;
    }
    read_configuration(c);
    Value first = c->inputs.items[0];
    if (c->kind->traits & ONLY_FLOATS) call_refuse_integers(c);
    c->variant = c->kind->variant;
    c->x = c->kind->traits & KEEPS_TYPE ? first.tensor : build_cast(b, first.tensor, TYPE_F32);
    c->mask = keeps_mask(c) ? first.mask : NULL;
    LIST_PUSH(b->region, c->outputs, first);
    Tensor *y = c->kind->build(c);
    if (c->is_uint32 && y->type == TYPE_I64)
        y = build_binary_scalar(b, BINARY_FLOOR_MOD, y, UINT32_MAX + 1.0);
    c->outputs.items[0] = (Value){y, c->mask, c->returns_input ? first.slot : NULL};
    for (int i = 1; call_is_tfjs(c) && i < c->outputs.count; i++)
        c->outputs.items[i].mask = c->mask;
}

static void find_inputs(LayerCall *c) {
    const Argument *first =
        call_argument(c, 0, "inputs|x|x1|query|sequences|input|tensor|input_tensor|values|a");
    argument_flatten(c->b->region, first, &c->inputs);
    /* An operation's first operand may be a number. */
    for (int i = 0; !c->inputs.count && i < c->arguments.count; i++)
        argument_flatten(c->b->region, &c->arguments.items[i], &c->inputs);
}

/* In Keras 3, predict() and fit() override what a call says, and tfjs never reads it. */
static void read_training(LayerCall *c) {
    const Argument *training = call_option(c, "training");
    if (!training || call_is_keras3(c) || call_is_tfjs(c)) return;
    c->always_trains = argument_flag(c, training, false);
    c->inference_only = !c->always_trains;
}

/* tfjs keeps one set of keywords for all the layers of a model, and never takes the mask out. */
static void note_last_mask(LayerCall *c) {
    for (int i = 0; i < c->inputs.count; i++) {
        if (!c->inputs.items[i].mask) continue;
        c->reader->last_mask = c->inputs.items[0].mask;
        c->reader->saw_mask = true;
    }
}

static void apply_in_row(LayerCall *c) {
    read_training(c);
    if (c->layer->is_model)
        call_apply_model(c);
    else
        apply_layer(c);
    call_refuse_unread(c);
    if (builder_failed(c->b)) c->outputs.count = 0;
}

void call_apply(LayerCall *c) {
    Importer *im = c->reader->im;
    if (++c->reader->applied > LIMIT_NODES) {
        builder_fail(c->b, "layers are called more than the limit of %d times", LIMIT_NODES);
        return;
    }
    c->layer->was_built = true;
    find_inputs(c);
    if (call_is_tfjs(c)) note_last_mask(c);
    if (c->row || c->layer->is_model) {
        apply_in_row(c);
        if (c->row) error_prefix(im->error, "'%s'", printable(im->region, c->layer->name));
        return;
    }
    c->row = import_begin(im, c->layer->name, c->layer->class_name, c->reader->calls++);
    apply_in_row(c);
    c->row->param_bytes = c->row->params * (int64_t)sizeof(float);
    Tensor *y = c->outputs.count ? c->outputs.items[0].tensor : NULL;
    if (y) builder_name(y, c->row->name);
    if (!import_end(im, c->row, y)) c->outputs.count = 0;
}
