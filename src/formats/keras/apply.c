/* What happens around every layer's own function: finding it, its weights, and its figures. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>

static const LayerKind *const layer_tables[] = {keras_core_layers,       keras_spatial_layers,
                                                keras_shape_layers,      keras_normalization_layers,
                                                keras_recurrent_layers,  keras_attention_layers,
                                                keras_activation_layers, NULL};
static const LayerKind *const operation_tables[] = {keras_math_operations, keras_layout_operations,
                                                    NULL};

static void list_kinds(Region *region, const LayerKind *const *tables, Strings *names) {
    for (; *tables; tables++)
        for (const LayerKind *kind = *tables; kind->name; kind++)
            LIST_PUSH(region, *names, kind->name);
}

void keras_list_layers(Region *region, Strings *names) {
    LIST_PUSH(region, *names, "InputLayer");
    list_kinds(region, layer_tables, names);
    list_kinds(region, operation_tables, names);
}

static const LayerKind *find_kind(const LayerKind *const *tables, const char *name) {
    for (; *tables; tables++)
        for (const LayerKind *kind = *tables; kind->name; kind++)
            if (strcmp(kind->name, name) == 0) return kind;
    return NULL;
}

static bool is_built_in(const KerasLayer *layer) {
    const json_t *module = json_object_get(layer->entry, "module");
    const char *name = json_is_string(module) ? json_string_value(module) : "";
    return !module || strncmp(name, "keras.", 6) == 0 || strncmp(name, "tf_keras.", 9) == 0;
}

/* Keras 2 names a TensorFlow function in the configuration. */
static const char *function_of(const KerasLayer *layer) {
    bool wraps = strcmp(layer->class_name, "TFOpLambda") == 0 ||
                 strcmp(layer->class_name, "SlicingOpLambda") == 0;
    return wraps ? json_text_at(layer->config, "function", "") : NULL;
}

const LayerKind *keras_kind(LayerCall *c) {
    const KerasLayer *layer = c->layer;
    const char *function = function_of(layer);
    const LayerKind *kind = NULL;
    if (function) {
        const char *dot = strrchr(function, '.');
        bool is_other = strncmp(function, "experimental", 12) == 0 || strstr(function, "v1.image");
        kind = is_other ? NULL : find_kind(operation_tables, dot ? dot + 1 : function);
    } else if (layer->is_operation) {
        kind = find_kind(operation_tables, keras_snake_case(c->b->region, layer->class_name));
    }
    if (!kind && !function) kind = find_kind(layer_tables, layer->class_name);
    if (kind && is_built_in(layer)) return kind;
    if (function)
        builder_fail(c->b, "the function '%s' is not supported", printable(c->b->region, function));
    else if (strcmp(layer->class_name, "Lambda") == 0)
        builder_fail(c->b, "it holds Python code, which is never run; use built-in layers instead");
    else if (!is_built_in(layer))
        builder_fail(c->b, "the code of a custom class is not in the file");
    else
        builder_fail(c->b, "the class '%s' is custom, or not supported",
                     printable(c->b->region, layer->class_name));
    return NULL;
}

bool call_is_keras3(const LayerCall *c) {
    return c->reader->source->version >= 3;
}

bool call_has_rank(LayerCall *c, const Tensor *x, int rank) {
    if (x->shape.rank != rank)
        builder_fail(c->b, "its input is %s, but it takes %d axes", tensor_text(c->b->region, x),
                     rank);
    return !builder_failed(c->b);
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
    const KerasLayer *listed = keras_listed_layer(owner);
    const char *name = listed == owner
                           ? region_format(b->region, "%s/%s", owner->name, role)
                           : region_format(b->region, "%s/%s/%s", listed->name, owner->name, role);
    weight->parameter = build_parameter(b, printable(b->region, name),
                                        build_constant(b, TYPE_F32, shape, NO_QUANT, weight->data),
                                        !is_statistic && keras_is_trainable(owner));
    c->row->params += shape_count(shape);
    return weight->parameter;
}

Tensor *call_weight(LayerCall *c, const char *role, Shape shape) {
    return take_weight(c, c->layer, c->weights_taken++, role, shape, false);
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
                       .inference_only = outer->inference_only};
}

Tensor *call_apply_child(LayerCall *c, KerasLayer *child, Value input) {
    if (!child) return input.tensor;
    LayerCall inner = call_new(c, child);
    LIST_PUSH(c->b->region, inner.arguments, (Argument){.value = input});
    call_apply(&inner);
    if (inner.outputs.count != 1) return builder_fail(c->b, "the layer inside has several outputs");
    return inner.outputs.items[0].tensor;
}

/* Half precision is computed in float32. What else a policy can name is quantisation. */
static void check_policy(LayerCall *c) {
    const Argument *policy = call_option(c, "dtype");
    if (!policy) return;
    const json_t *config = keras_field(policy->json, "config");
    const char *name = json_string_value(config ? keras_field(config, "name") : policy->json);
    if (!name || strstr(name, "_from_") || keras_field(config, "mode")) argument_refuse(c, policy);
}

static void apply_layer(LayerCall *c) {
    Builder *b = c->b;
    const LayerKind *kind = keras_kind(c);
    if (!kind) return;
    call_add_keywords(c, c->layer->config, NULL, NULL);
    config_ignore(c, "function");
    if (call_option(c, "activity_regularizer")) call_leave_out(c, "its activity regulariser");
    if (!c->inputs.count) {
        builder_fail(b, "it is called on no tensor");
        return;
    }
    Value first = c->inputs.items[0];
    c->kind = kind;
    c->variant = kind->variant;
    c->x = kind->traits & KEEPS_TYPE ? first.tensor : build_cast(b, first.tensor, TYPE_F32);
    bool keeps_mask = kind->traits & (KEEPS_MASK | (call_is_keras3(c) ? KEEPS_MASK_IN_3 : 0));
    c->mask = keeps_mask ? first.mask : NULL;
    LIST_PUSH(b->region, c->outputs, first);
    Tensor *y = kind->build(c);
    c->outputs.items[0] = (Value){y, c->mask};
    check_policy(c);
    call_refuse_unread(c);
}

static void find_inputs(LayerCall *c) {
    const Argument *first =
        call_argument(c, 0, "inputs|x|x1|query|sequences|input|tensor|input_tensor|values|a");
    argument_flatten(c->b->region, first, &c->inputs);
    /* An operation's first operand may be a number. */
    for (int i = 0; !c->inputs.count && i < c->arguments.count; i++)
        argument_flatten(c->b->region, &c->arguments.items[i], &c->inputs);
}

static void apply_in_row(LayerCall *c) {
    if (c->layer->is_model)
        call_apply_model(c);
    else
        apply_layer(c);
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
    const Argument *training = call_option(c, "training");
    /* In Keras 3, fit() overrides what a call says. */
    if (training && json_is_false(training->json) && !call_is_keras3(c)) c->inference_only = true;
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
