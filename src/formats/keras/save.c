#include "formats/keras/save.h"

#include "base/text.h"
#include "formats/tfjs/names.h"

#include <string.h>

#define SHARD_NAME "weights.bin"

void json_put(Region *region, json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value)) region_exhausted(region);
}

void json_push(Region *region, json_t *array, json_t *value) {
    if (json_array_append_new(array, value)) region_exhausted(region);
}

OutputFile json_file(Region *region, const char *name, const json_t *json) {
    Bytes text = json_write(region, json, 0);
    return (OutputFile){name, text.data, text.size};
}

/* What tfjs puts before the role: a cell or a wrapped layer adds nothing. */
static const char *scope_of(Region *region, const KerasLayer *layer) {
    if (layer == keras_listed_layer(layer)) return layer->name;
    const char *outer = scope_of(region, layer->parent);
    if (strcmp(layer->key, "cell") == 0 || strcmp(layer->key, "layer") == 0) return outer;
    if (!strstr(layer->key, "ward_layer"))
        return region_format(region, "%s/%s", outer, layer->name);
    const json_t *wrapped = keras_field(keras_field(layer->parent->config, "layer"), "config");
    return region_format(region, "%s/%.*s_%s", outer, (int)strcspn(layer->key, "_"), layer->key,
                         json_text_at(wrapped, "name", ""));
}

/* A name that two nested models both use gets theirs in front. */
static Strings weight_names(Region *region, const KerasWeights *weights, Strings *notes) {
    Strings names = {0};
    Map uses = {0};
    for (int i = 0; i < weights->count; i++) {
        const KerasWeight *weight = weights->items[i];
        const char *name =
            region_format(region, "%s/%s", scope_of(region, weight->layer), weight->role);
        map_put(region, &uses, name, map_get(&uses, name) ? (void *)&uses : (void *)weight);
        LIST_PUSH(region, names, name);
    }
    for (int i = 0; i < weights->count; i++) {
        if (map_get(&uses, names.items[i]) != &uses) continue;
        const KerasLayer *layer = keras_listed_layer(weights->items[i]->layer);
        if (weights->items[i] == weights->items[i]->layer->weights.items[0])
            LIST_PUSH(region, *notes,
                      region_format(region, "tfjs cannot load layer '%s': another has its name",
                                    printable(region, layer->name)));
        for (layer = layer->parent; layer->parent; layer = layer->parent)
            names.items[i] = region_format(region, "%s/%s", layer->name, names.items[i]);
    }
    return names;
}

static json_t *add_weights(Region *region, const KerasWeights *weights, Saved *saved) {
    Strings names = weight_names(region, weights, &saved->notes);
    json_t *entries = json_hold(region, json_array());
    size_t bytes = 0;
    for (int i = 0; i < weights->count; i++)
        bytes += (size_t)shape_count(weights->items[i]->shape) * sizeof(float);
    float *shard = region_alloc(region, bytes + 1, 1), *at = shard;
    for (int i = 0; i < weights->count; i++) {
        Shape shape = weights->items[i]->shape;
        json_t *sizes = json_hold(region, json_array());
        for (int k = 0; k < shape.rank; k++) json_push(region, sizes, json_integer(shape.dim[k]));
        json_push(
            region, entries,
            json_pack("{s:s,s:O,s:s}", "name", names.items[i], "shape", sizes, "dtype", "float32"));
        memcpy(at, weights->items[i]->data, (size_t)shape_count(shape) * sizeof(float));
        at += shape_count(shape);
    }
    LIST_PUSH(region, saved->files, (OutputFile){SHARD_NAME, shard, bytes});
    return entries;
}

static json_t *metadata_of(Region *region, const json_t *before, const Graph *named) {
    json_t *metadata =
        json_hold(region, json_is_object(before) ? json_deep_copy(before) : json_object());
    names_write(region, named, metadata);
    return metadata;
}

bool keras_save(Region *region, const KerasSource *source, const Graph *named, Saved *saved,
                Error *error) {
    *saved = (Saved){0};
    const char *version = source->version_text   ? printable(region, source->version_text)
                          : source->version == 3 ? "3"
                                                 : "2";
    json_t *topology = keras_tfjs_topology(region, source, &saved->notes);
    json_t *training =
        source->training ? json_hold(region, json_deep_copy(source->training)) : NULL;
    json_t *model = json_hold(
        region, json_pack("{s:s,s:s,s:{s:s,s:s,s:O,s:O*},s:[{s:[s],s:O}]}", "format",
                          "layers-model", "generatedBy", "ingot " INGOT_VERSION, "modelTopology",
                          "keras_version", version, "backend", "tensorflow", "model_config",
                          topology, "training_config", training, "weightsManifest", "paths",
                          SHARD_NAME, "weights", add_weights(region, &source->weights, saved)));
    LIST_PUSH(region, saved->files, json_file(region, "model.json", model));
    /* Written even when it is empty, so that none from an earlier model stays in the folder. */
    const json_t *kept = source->container == CONTAINER_KERAS ? NULL : source->metadata;
    LIST_PUSH(region, saved->files,
              json_file(region, "metadata.json", metadata_of(region, kept, named)));
    return source->container == CONTAINER_TFJS ||
           keras_save_container(region, source, metadata_of(region, source->metadata, named),
                                &saved->files, error);
}
