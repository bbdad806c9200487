#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const json_t *keras_reference(const json_t *json) {
    const json_t *history = keras_field(json_object_get(json, "config"), "keras_history");
    json = keras_items(history ? history : json);
    bool refers =
        json_is_string(json_array_get(json, 0)) && json_is_number(json_array_get(json, 1));
    return refers && json_array_size(json) >= 3 ? json : NULL;
}

/* Strips the wrappers around constants, tuples and slices. */
static const json_t *unwrapped(const json_t *json) {
    const char *kind = json_text_at(json, "class_name", "");
    const json_t *config = json_object_get(json, "config"), *reference = keras_reference(json);
    if (strcmp(kind, "__tensor__") == 0 || strcmp(kind, "__numpy__") == 0)
        return json_object_get(config, "value");
    if (strcmp(kind, "__slice__") == 0) return config;
    if (reference &&
        strcmp(json_string_value(json_array_get(reference, 0)), "_CONSTANT_VALUE") == 0)
        return json_array_get(reference, 2);
    return keras_items(json) ? keras_items(json) : json;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const Argument *)a)->key, ((const Argument *)b)->key);
}

Argument argument_from_json(Region *region, const json_t *json, Resolver *resolve, void *context) {
    if (!json_is_object(json) && !json_is_array(json)) return (Argument){.json = json};
    const char *dtype = json_text_at(json_object_get(json, "config"), "dtype", NULL);
    json = unwrapped(json);
    if (resolve && keras_reference(json))
        return (Argument){.dtype = dtype, .value = resolve(context, keras_reference(json))};
    Argument argument = {.json = json, .dtype = dtype};
    bool is_dictionary = json_is_object(json) && !keras_field(json, "class_name");
    argument.is_list = is_dictionary || json_is_array(json);
    if (!argument.is_list) return argument;
    argument.items = NEW_ARRAY(region, Argument, json_array_size(json) + json_object_size(json));
    for (size_t i = 0; i < json_array_size(json); i++)
        argument.items[argument.count++] =
            argument_from_json(region, json_array_get(json, i), resolve, context);
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)json, key, member) {
        argument.items[argument.count] = argument_from_json(region, member, resolve, context);
        argument.items[argument.count++].key = key;
    }
    if (is_dictionary) qsort(argument.items, (size_t)argument.count, sizeof argument, compare_keys);
    return argument;
}

Argument argument_from_values(Region *region, Values values) {
    if (values.count == 1) return (Argument){.value = values.items[0]};
    Argument list = {.is_list = true, .items = NEW_ARRAY(region, Argument, values.count)};
    for (; list.count < values.count; list.count++)
        list.items[list.count].value = values.items[list.count];
    return list;
}

void argument_flatten(Region *region, const Argument *argument, Values *values) {
    if (!argument) return;
    if (argument->value.tensor) LIST_PUSH(region, *values, argument->value);
    for (int i = 0; i < argument->count; i++) argument_flatten(region, &argument->items[i], values);
}

void call_add_keywords(LayerCall *c, const json_t *object, Resolver *resolve, void *context) {
    const char *key;
    json_t *member;
    LIST_RESERVE(c->b->region, c->arguments, (int)json_object_size(object));
    json_object_foreach((json_t *)object, key, member) {
        Argument argument = argument_from_json(c->b->region, member, resolve, context);
        argument.key = keras_snake_case(c->b->region, key);
        LIST_PUSH(c->b->region, c->arguments, argument);
    }
}

/* Its place among names that '|' separates, or -1. */
static int place_among(const char *name, const char *names) {
    for (int place = 0;; place++, names++) {
        const char *rest = name;
        while (*rest && *rest == *names && *names != '|') rest++, names++;
        if (!*rest && (!*names || *names == '|')) return place;
        if (!(names = strchr(names, '|'))) return -1;
    }
}

static bool is_absent(const Argument *argument) {
    return !argument->value.tensor && !argument->is_list &&
           (!argument->json || json_is_null(argument->json));
}

const Argument *call_argument(LayerCall *c, int position, const char *names) {
    const Argument *found = NULL;
    for (int i = 0; i < c->arguments.count; i++) {
        Argument *argument = &c->arguments.items[i];
        if (argument->key ? place_among(argument->key, names) < 0 : i != position) continue;
        argument->was_read = true;
        if (!found && !is_absent(argument)) found = argument;
    }
    return found;
}

const Argument *call_option(LayerCall *c, const char *names) {
    return call_argument(c, -1, names);
}

bool call_is_none(const LayerCall *c, const char *name) {
    return call_is_keras3(c) && json_is_null(json_object_get(c->layer->config, name));
}

Tensor *call_weights_mask(LayerCall *c, int position, const char *names, Tensor *implicit) {
    const Argument *mask = call_argument(c, position, names);
    if (call_is_tfjs(c)) return c->reader->last_mask;
    return mask ? argument_tensor(c, mask, TYPE_F32) : implicit;
}

Tensor *call_mask(LayerCall *c, int position, const char *names, Tensor *implicit) {
    Tensor *mask = call_weights_mask(c, position, names, implicit);
    return mask ? build_cast(c->b, mask, TYPE_BOOL) : NULL;
}

static const char *title_of(Region *region, const Argument *argument) {
    return argument->key ? region_format(region, "'%s'", printable(region, argument->key))
                         : "an argument";
}

Tensor *argument_refuse(LayerCall *c, const Argument *argument) {
    if (!argument) return builder_fail(c->b, "an argument is missing");
    return builder_fail(c->b, "%s is %s, which is not supported", title_of(c->b->region, argument),
                        argument->json ? json_excerpt(c->b->region, argument->json) : "a tensor");
}

/* What has no bearing on results, or is read by others than the layer's own function. */
static bool is_harmless(const char *key) {
    const char *last = strrchr(key, '_');
    return (last && place_among(last + 1, "initializer|regularizer|constraint") >= 0) ||
           place_among(key, "name|trainable|seed|batch_input_shape|batch_shape|input_shape|"
                            "input_dim|input_length|autocast|dynamic") >= 0;
}

void call_refuse_unread(LayerCall *c) {
    for (int i = 0; i < c->arguments.count; i++) {
        const Argument *argument = &c->arguments.items[i];
        if (argument->was_read || is_absent(argument)) continue;
        if (!argument->key)
            builder_fail(c->b, "argument %d is not supported", i + 1);
        else if (!is_harmless(argument->key))
            builder_fail(c->b, "the attribute %s is not known", title_of(c->b->region, argument));
    }
}

int64_t argument_int(LayerCall *c, const Argument *argument, int64_t otherwise) {
    int count = 0;
    const int64_t *values = argument_ints(c, argument, &count);
    if (argument && count != 1) argument_refuse(c, argument);
    return count == 1 ? values[0] : otherwise;
}

float argument_real(LayerCall *c, const Argument *argument, float otherwise) {
    if (!argument) return otherwise;
    if (!json_is_number(argument->json)) argument_refuse(c, argument);
    float value;
    element_set(TYPE_F32, &value, 0, json_number_value(argument->json));
    return value;
}

bool argument_flag(LayerCall *c, const Argument *argument, bool otherwise) {
    if (argument && json_is_boolean(argument->json)) return json_is_true(argument->json);
    return argument_int(c, argument, otherwise) != 0;
}

/* False if the argument is not numbers alone, in that shape. */
static bool fill_numbers(const Argument *argument, Shape shape, int axis, Type type, void *data,
                         int64_t *filled) {
    if (axis == shape.rank) {
        const json_t *json = argument->json;
        element_set(type, data, (*filled)++, json_is_true(json) ? 1 : json_number_value(json));
        return json_is_number(json) || json_is_boolean(json);
    }
    bool fits = argument->count == shape.dim[axis];
    for (int i = 0; fits && i < argument->count; i++)
        fits = fill_numbers(&argument->items[i], shape, axis + 1, type, data, filled);
    return fits;
}

Tensor *argument_tensor(LayerCall *c, const Argument *argument, Type type) {
    if (!argument) return argument_refuse(c, argument);
    if (argument->value.tensor) return argument->value.tensor;
    Shape shape = {0};
    for (const Argument *a = argument; a->count && shape.rank < LIMIT_RANK; a = a->items)
        shape.dim[shape.rank++] = a->count;
    void *data = builder_alloc(c->b, type, shape);
    if (data && fill_numbers(argument, shape, 0, type, data, &(int64_t){0}))
        return build_constant(c->b, type, shape, NO_QUANT, data);
    if (!data || !argument->count) return argument_refuse(c, argument);
    Tensor **pieces = NEW_ARRAY(c->b->region, Tensor *, argument->count);
    for (int i = 0; i < argument->count; i++)
        pieces[i] = build_cast(c->b, argument_tensor(c, &argument->items[i], type), type);
    return build_stack(c->b, pieces, argument->count, 0);
}

typedef LIST(int64_t) Ints;

static bool collect_ints(LayerCall *c, const Argument *argument, Ints *ints) {
    int64_t value = 0, *values = &value;
    int count = 1;
    if (argument->is_list) {
        for (int i = 0; i < argument->count; i++)
            if (!collect_ints(c, &argument->items[i], ints)) return false;
        return true;
    }
    if (argument->value.tensor)
        values =
            import_ints(c->b, argument->value.tensor, title_of(c->b->region, argument), &count);
    else if (!json_to_int(argument->json, &value))
        return false;
    for (int i = 0; values && i < count; i++) LIST_PUSH(c->b->region, *ints, values[i]);
    return values != NULL;
}

int64_t *argument_ints(LayerCall *c, const Argument *argument, int *count) {
    Ints ints = {0};
    if (argument && !collect_ints(c, argument, &ints)) argument_refuse(c, argument);
    *count = builder_failed(c->b) ? 0 : ints.count;
    return ints.items;
}

unsigned argument_axes(LayerCall *c, const Argument *argument, int rank, unsigned otherwise) {
    int count = 0;
    const int64_t *axes = argument_ints(c, argument, &count);
    return argument ? builder_axes(c->b, axes, count, rank) : otherwise;
}

static void keep_steps_apart(LayerCall *c, bool takes_batch) {
    if (takes_batch && c->joins_steps)
        builder_fail(c->b, "a function over the batch axis is not supported in TimeDistributed");
}

int64_t call_axis(LayerCall *c, int position, int64_t otherwise) {
    int64_t axis = argument_int(c, call_argument(c, position, "axis"), otherwise);
    keep_steps_apart(c, !axis || axis == -c->x->shape.rank || call_is_none(c, "axis"));
    return axis;
}

unsigned call_axes(LayerCall *c, int position) {
    int rank = c->x->shape.rank;
    unsigned axes = argument_axes(c, call_argument(c, position, "axis"), rank, (1u << rank) - 1);
    keep_steps_apart(c, axes & 1);
    return axes;
}

int64_t config_int(LayerCall *c, const char *names, int64_t otherwise) {
    return argument_int(c, call_option(c, names), otherwise);
}

int32_t config_size(LayerCall *c, const char *names) {
    const Argument *argument = call_option(c, names);
    if (!argument) builder_fail(c->b, "'%s' is missing", names);
    int64_t size = argument_int(c, argument, 1);
    if (size >= 1 && size <= LIMIT_TENSOR_BYTES) return (int32_t)size;
    argument_refuse(c, argument);
    return 1;
}

float config_real(LayerCall *c, const char *names, float otherwise) {
    return argument_real(c, call_option(c, names), otherwise);
}

bool config_flag(LayerCall *c, const char *names, bool otherwise) {
    return argument_flag(c, call_option(c, names), otherwise);
}

int config_choice(LayerCall *c, const char *names, const char *choices) {
    const Argument *argument = call_option(c, names);
    if (!argument) return 0;
    const char *text = json_string_value(argument->json);
    int place = text ? place_among(keras_snake_case(c->b->region, text), choices) : -1;
    if (place < 0) argument_refuse(c, argument);
    return MAX(place, 0);
}

void config_sizes(LayerCall *c, const char *names, int count, int32_t least, int32_t *sizes) {
    const Argument *argument = call_option(c, names);
    int given = 0;
    const int64_t *values = argument_ints(c, argument, &given);
    if (!argument) return;
    /* One for all, one for each pair, or one each. */
    bool fit = given == 1 || given == count || (given && 2 * given == count);
    for (int i = 0; fit && i < given; i++) fit = values[i] >= least && values[i] <= LIMIT_WINDOW;
    for (int i = 0; fit && i < count; i++) sizes[i] = (int32_t)values[i * given / count];
    if (!fit) argument_refuse(c, argument);
}

void config_refuse(LayerCall *c, const char *names) {
    for (int i = 0; i < c->arguments.count; i++) {
        const Argument *argument = &c->arguments.items[i];
        if (argument->key && place_among(argument->key, names) >= 0 && !is_absent(argument) &&
            !json_is_false(argument->json))
            argument_refuse(c, argument);
    }
    config_ignore(c, names);
}

void config_ignore(LayerCall *c, const char *names) {
    call_option(c, names);
}

bool config_channels_first(LayerCall *c) {
    return config_choice(c, "data_format", "channels_last|channels_first");
}
