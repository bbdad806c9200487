#include "formats/keras/tree.h"

#include "base/text.h"

#include <string.h>

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

json_t *keras_field(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    char camel[64] = {0};
    for (size_t length = 0; !value && *key && length + 1 < sizeof camel; key++) {
        bool rises = key[0] == '_' && is_lower(key[1]);
        camel[length++] = (char)(rises ? *++key - 'a' + 'A' : *key);
    }
    if (!value) value = json_object_get(object, camel);
    return json_is_null(value) ? NULL : value;
}

const char *keras_snake_case(Region *region, const char *name) {
    char *snake = NEW_ARRAY(region, char, 2 * strlen(name) + 1), *out = snake;
    for (const char *at = name; *at; at++) {
        if (at > name && is_upper(*at) && (is_lower(at[1]) || is_lower(at[-1]))) *out++ = '_';
        *out++ = (char)(is_upper(*at) ? *at - 'A' + 'a' : *at);
    }
    return snake;
}

const json_t *keras_items(const json_t *value) {
    if (strcmp(json_text_at(value, "class_name", ""), "__tuple__") == 0) {
        const json_t *items = json_object_get(value, "items");
        value = items ? items : json_object_get(json_object_get(value, "config"), "value");
    }
    return json_is_array(value) ? value : NULL;
}

const KerasLayer *keras_listed_layer(const KerasLayer *layer) {
    while (layer->parent && !layer->parent->is_model) layer = layer->parent;
    return layer;
}

bool keras_is_trainable(const KerasLayer *layer) {
    while (layer && layer->trainable) layer = layer->parent;
    return !layer;
}

bool keras_is_in_library(const json_t *entry) {
    const char *module = json_text_at(entry, "module", "");
    size_t length = strcspn(module, ".");
    return !json_object_get(entry, "module") ||
           (length == 5 && strncmp(module, "keras", length) == 0) ||
           (length == 8 && strncmp(module, "tf_keras", length) == 0);
}

bool keras_is_sequential(const KerasLayer *model) {
    return strcmp(model->class_name, "Sequential") == 0;
}

const json_t *keras_declared_shape(const KerasLayer *layer, const KerasLayer **declarer) {
    *declarer = layer;
    if (!layer->is_model) {
        const json_t *shape = keras_field(layer->config, "batch_input_shape");
        return keras_items(shape ? shape : keras_field(layer->config, "batch_shape"));
    }
    const json_t *shape =
        layer->children.count ? keras_declared_shape(layer->children.items[0], declarer) : NULL;
    if (!shape) shape = keras_items(keras_field(layer->config, "build_input_shape"));
    if (!shape)
        shape = keras_items(keras_field(keras_field(layer->entry, "build_config"), "input_shape"));
    return shape;
}

KerasLayer *keras_add_part(Region *region, KerasLayer *parent, const char *key, const char *name) {
    KerasLayer *part = NEW(region, KerasLayer);
    *part = (KerasLayer){
        .name = name, .class_name = "", .key = key, .parent = parent, .trainable = true};
    if (!parent) return part;
    part->index = parent->children.count;
    LIST_PUSH(region, parent->children, part);
    map_put(region, &parent->by_name, parent->is_model ? name : key, part);
    return part;
}

/* Keras 3's operations share class names with its layers, and a .h5 file names no modules. */
static bool is_operation(const KerasSource *source, const KerasLayer *layer) {
    const char *module = json_text_at(layer->entry, "module", NULL);
    if (module) return strstr(module, ".ops.") != NULL;
    return source->version >= 3 && !keras_field(layer->config, "trainable") &&
           !starts_with(layer->class_name, "SpatialDropout");
}

static const char *class_of(const json_t *entry) {
    return json_string_value(keras_field(entry, "class_name"));
}

static bool is_model_class(const KerasLayer *layer) {
    return keras_is_in_library(layer->entry) &&
           (keras_is_sequential(layer) || strcmp(layer->class_name, "Functional") == 0 ||
            strcmp(layer->class_name, "Model") == 0);
}

static bool add_children(Region *region, const KerasSource *source, KerasLayer *model,
                         Error *error) {
    json_t *list =
        json_is_array(model->config) ? model->config : keras_field(model->config, "layers");
    if (!json_array_size(list))
        return FAIL(error,
                    "the file lists no layers for '%s'\n"
                    "  a subclassed model's layers are in its code: export it to TFLite or ONNX",
                    printable(region, model->name));
    if (!is_model_class(model))
        return FAIL(error,
                    "'%s' is of the custom class '%s', whose code is not in the file\n"
                    "  if it only runs its layers, save keras.Model(model.inputs, model.outputs)",
                    printable(region, model->name), printable(region, model->class_name));
    Map counts = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        size_t names = model->by_name.count;
        KerasLayer *layer =
            keras_add_layer(region, source, model, json_array_get(list, i), "", error);
        if (!layer) return false;
        if (names == model->by_name.count && !keras_is_sequential(model))
            return FAIL(error, "two layers are named '%s'", printable(region, layer->name));
        if (layer->is_operation) continue;
        const char *stem = keras_snake_case(region, layer->class_name);
        /* The one class that is exported under another name than its own. */
        if (strcmp(stem, "group_query_attention") == 0) stem = "grouped_query_attention";
        int *count = map_get(&counts, stem);
        if (!count) map_put(region, &counts, stem, count = NEW(region, int));
        layer->key = *count ? region_format(region, "%s_%d", stem, *count) : stem;
        ++*count;
    }
    return true;
}

KerasLayer *keras_add_layer(Region *region, const KerasSource *source, KerasLayer *parent,
                            json_t *entry, const char *key, Error *error) {
    int depth = 0;
    for (const KerasLayer *above = parent; above; above = above->parent) depth++;
    json_t *config = keras_field(entry, "config");
    const char *class_name = class_of(entry);
    if (!class_name || !(json_is_object(config) || json_is_array(config)))
        error_set(error, "%s is not a layer: it lacks a class_name or a config",
                  json_excerpt(region, entry));
    if (depth > LIMIT_NESTING)
        error_set(error, "layers are nested deeper than the limit of %d", LIMIT_NESTING);
    if (!class_name || error->failed) return NULL;
    const char *name = json_text_at(entry, "name", json_text_at(config, "name", class_name));
    KerasLayer *layer = keras_add_part(region, parent, key, name);
    layer->class_name = class_name;
    layer->entry = entry;
    layer->config = config;
    layer->is_model = !parent || is_model_class(layer);
    /* In Keras 3, freezing a model only sets its layers' flags, which may be set back. */
    bool leaves_to_layers =
        source->version >= 3 && layer->is_model && (parent || keras_is_sequential(layer));
    layer->trainable = leaves_to_layers || !json_is_false(keras_field(config, "trainable"));
    layer->is_operation = !layer->is_model && is_operation(source, layer);
    return !layer->is_model || add_children(region, source, layer, error) ? layer : NULL;
}
