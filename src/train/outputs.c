#include "train/outputs.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/keras/call.h"

#include <stdlib.h>
#include <string.h>

typedef LIST(const json_t *) Jsons;

typedef struct {
    Region *region;
    Error *error;
    const KerasSource *source;
    KerasOutput *outputs;
    int count;
    Strings names, layers; /* of the outputs. A name is the output's key, or else its layer's */
    bool has_keys;         /* the outputs are a dictionary */
    bool is_flat;
} Pairing;

static void list_references(Region *region, const Argument *tree, Jsons *references) {
    const json_t *reference = keras_reference(tree->json);
    if (reference) LIST_PUSH(region, *references, reference);
    for (int i = 0; !reference && i < tree->count; i++)
        list_references(region, &tree->items[i], references);
}

/* NULL if there are not that many. */
static const json_t *reference_at(Region *region, const json_t *json, int64_t index) {
    Argument tree = argument_from_json(region, json, NULL, NULL);
    Jsons references = {0};
    list_references(region, &tree, &references);
    return index >= 0 && index < references.count ? references.items[index] : NULL;
}

static bool hands_on(const Pairing *p, const KerasLayer *layer) {
    const char *kind = layer->class_name;
    if (strcmp(kind, "Activation") == 0)
        return strcmp(json_text_at(layer->config, "activation", ""), "linear") == 0;
    if (p->source->version >= 3 && strcmp(kind, "Dropout") == 0)
        return json_number_value(keras_field(layer->config, "rate")) == 0;
    return strcmp(kind, "InputLayer") == 0 ||
           (p->source->version >= 3 && !layer->is_operation && strcmp(kind, "Identity") == 0);
}

static const KerasLayer *maker_of(const Pairing *p, const KerasLayer *layer, int64_t output) {
    if (!layer->is_model) return hands_on(p, layer) ? NULL : layer;
    const json_t *reference =
        reference_at(p->region, keras_field(layer->config, "output_layers"), output);
    const KerasLayer *maker = NULL;
    for (int i = layer->children.count; !maker && i-- > 0;) {
        if (keras_is_sequential(layer)) {
            maker = maker_of(p, layer->children.items[i], output);
            continue;
        }
        const KerasLayer *child =
            reference ? map_get(&layer->by_name, json_string_value(json_array_get(reference, 0)))
                      : NULL;
        if (!child) break;
        maker = maker_of(p, child, json_integer_value(json_array_get(reference, 2)));
        const json_t *calls = keras_field(child->entry, "inbound_nodes");
        size_t call = (size_t)json_integer_value(json_array_get(reference, 1));
        reference = reference_at(p->region,
                                 json_array_get(calls, MIN(call, json_array_size(calls) - 1)), 0);
    }
    return maker;
}

/* Keras 2 numbers the later outputs of one layer. */
static void name_outputs(Pairing *p) {
    const KerasLayer *root = p->source->root;
    Argument tree =
        argument_from_json(p->region, keras_field(root->config, "output_layers"), NULL, NULL);
    Jsons references = {0};
    list_references(p->region, &tree, &references);
    p->has_keys = tree.count && tree.items[0].key;
    p->is_flat = true;
    for (int i = 0; references.count > 1 && i < tree.count; i++)
        p->is_flat &= keras_reference(tree.items[i].json) != NULL;
    Map counts = {0};
    for (int i = 0; i < p->count; i++) {
        const char *name = i < references.count
                               ? json_string_value(json_array_get(references.items[i], 0))
                               : root->children.items[root->children.count - 1]->name;
        int *earlier = map_get(&counts, name);
        if (!earlier) map_put(p->region, &counts, name, earlier = NEW(p->region, int));
        if (*earlier && p->source->version < 3)
            name = region_format(p->region, "%s_%d", name, *earlier);
        ++*earlier;
        LIST_PUSH(p->region, p->layers, name);
        LIST_PUSH(p->region, p->names,
                  p->has_keys && p->is_flat && i < tree.count ? tree.items[i].key : name);
        p->outputs[i].maker = maker_of(p, root, i);
    }
}

static bool is_dictionary(const json_t *json) {
    return json_is_object(json) && !keras_field(json, "class_name");
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A list's items, or a dictionary's in the order of its keys. With `fills`, the outputs' keys count
 * as keys of the dictionary too. */
static Jsons flattened(const Pairing *p, const json_t *json, bool fills) {
    Jsons items = {0};
    for (size_t i = 0; i < json_array_size(keras_items(json)); i++)
        LIST_PUSH(p->region, items, json_array_get(keras_items(json), i));
    if (!is_dictionary(json)) return items;
    Strings keys = {0};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) LIST_PUSH(p->region, keys, key);
    for (int i = 0; fills && i < p->count; i++)
        if (!json_object_get(json, p->names.items[i]))
            LIST_PUSH(p->region, keys, p->names.items[i]);
    if (keys.count) qsort(keys.items, (size_t)keys.count, sizeof *keys.items, compare_names);
    for (int i = 0; i < keys.count; i++)
        LIST_PUSH(p->region, items, json_object_get(json, keys.items[i]));
    return items;
}

/* The first key of a dictionary that is not among `names`, or NULL. */
static const char *stray_key(const Pairing *p, const json_t *json, Strings names) {
    Map known = {0};
    for (int i = 0; i < names.count; i++) map_put(p->region, &known, names.items[i], &known);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) {
        if (is_dictionary(json) && !map_get(&known, key)) return key;
    }
    return NULL;
}

/* Gives each output its entry of `loss` or of `loss_weights`, as today's Kerases do. Where the
 * outputs are a dictionary, Keras 2 adds their keys to the one given and pairs the two by position,
 * which is by name unless other names were given; but when it saves or loads an .h5, it tries the
 * layers' names first. Keras 3 pairs weights with losses by position too, unless both name layers.
 */
static bool pair(const Pairing *p, const char *what, const json_t **entries) {
    const json_t *json = keras_field(p->source->training, what),
                 *losses = keras_field(p->source->training, "loss");
    bool is_named = is_dictionary(json), is_keras3 = p->source->version >= 3;
    bool follows_losses = is_keras3 && json != losses;
    bool has_one_loss = !is_dictionary(losses) && !keras_items(losses);
    Jsons items = flattened(p, json, p->has_keys && !is_keras3);
    if (!is_named && !keras_items(json)) LIST_PUSH(p->region, items, json);
    if (follows_losses && has_one_loss ? items.count == 1 : !is_named && !keras_items(json)) {
        for (int i = 0; i < p->count; i++) entries[i] = items.items[0];
        return true;
    }
    if (is_named && !p->is_flat)
        return FAIL(p->error, "a dictionary as '%s' is not supported for nested outputs", what);
    bool by_layer = !is_keras3 && p->source->container == CONTAINER_H5 &&
                    !stray_key(p, losses, p->layers) && !stray_key(p, json, p->layers);
    if (is_named && (follows_losses ? has_one_loss || (is_dictionary(losses) && !p->has_keys)
                                    : is_keras3 || by_layer || !p->has_keys)) {
        Strings names = by_layer ? p->layers : p->names;
        for (int i = 0; i < p->count; i++) entries[i] = json_object_get(json, names.items[i]);
        const char *stray = stray_key(p, json, names);
        return !stray || FAIL(p->error, "'%s' names '%s', which is no output", what,
                              printable(p->region, stray));
    }
    int used = 0;
    for (int i = 0; i < p->count; i++) {
        if (follows_losses && is_dictionary(losses) && !json_object_get(losses, p->names.items[i]))
            continue;
        if (used++ < items.count) entries[i] = items.items[used - 1];
    }
    return used == items.count || (is_named && !is_keras3) ||
           FAIL(p->error, "'%s' has %d entries, for %d outputs", what, items.count, used);
}

KerasOutput *outputs_read(Region *region, const KerasSource *source, int count, bool reads_losses,
                          Error *error) {
    Pairing p = {region, error, source, NEW_ARRAY(region, KerasOutput, count), .count = count};
    name_outputs(&p);
    const json_t **losses = NEW_ARRAY(region, const json_t *, count),
                 **weights = NEW_ARRAY(region, const json_t *, count);
    if ((reads_losses && !pair(&p, "loss", losses)) || !pair(&p, "loss_weights", weights))
        return NULL;
    for (int i = 0; i < count; i++) {
        p.outputs[i].loss = json_is_null(losses[i]) ? NULL : losses[i];
        p.outputs[i].weight = json_is_null(weights[i]) ? NULL : weights[i];
    }
    return p.outputs;
}
