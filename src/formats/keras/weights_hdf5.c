/* Weights in HDF5. A .keras file numbers them under a path made of the layers' classes. A .h5 file
 * lists, for each layer of the outermost model, the paths of its weights in Keras's order. */
#include "formats/keras/weights.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    Importer *im;
    Region *region;
    const Hdf5File *file;
    Map variables;      /* datasets by their paths in today's spelling */
    const char *prefix; /* of the layers' groups in a .h5 file */
} Loader;

static void fill(Loader *l, KerasWeight *weight, const Hdf5Array *dataset, const char *path) {
    const char *name = printable(l->region, keras_listed_layer(weight->layer)->name);
    if (!dataset) {
        import_block(l->im, "layer '%s': its %s is missing from the weights, at '%s'", name,
                     weight->role, printable(l->region, path));
    } else if (!shape_equal(dataset->shape, weight->shape)) {
        import_block(l->im, "layer '%s': its %s must be %s, but the stored one is %s", name,
                     weight->role, shape_text(l->region, weight->shape),
                     shape_text(l->region, dataset->shape));
    } else {
        weight->data = region_copy(l->im->region, dataset->data,
                                   (size_t)shape_count(weight->shape) * sizeof(float));
        weight->stored_as = region_format(l->im->region, "%s", dataset->path);
        weight->encoding = dataset->is_float16 ? &encoding_float16 : NULL;
    }
}

/* Files from Windows have backslashes, and early ones other names for some groups. */
static const char *modern_path(Region *region, const char *path) {
    static const char old_layers[] = "layer_checkpoint_dependencies";
    Text text = text_new(region);
    while (*path) {
        path += *path == '_';
        size_t length = strcspn(path, "/\\");
        bool is_old = length == sizeof old_layers - 1 && memcmp(path, old_layers, length) == 0;
        text_format(&text, "/%.*s", is_old ? 6 : (int)length, is_old ? "layers" : path);
        path += length + (path[length] != '\0');
    }
    return text.data;
}

static void load_numbered(Loader *l, const KerasLayer *layer, const char *group) {
    for (int i = 0; i <= layer->weights.count; i++) {
        const char *path = region_format(l->region, "%s/vars/%d", group, i);
        const Hdf5Array *dataset = map_get(&l->variables, path);
        if (i < layer->weights.count)
            fill(l, layer->weights.items[i], dataset, path);
        else if (dataset && layer->parent && layer->weights.count)
            import_block(l->im, "layer '%s' has more weights than its class: is it a custom one?",
                         printable(l->region, layer->name));
    }
    for (int i = 0; i < layer->children.count; i++) {
        const KerasLayer *child = layer->children.items[i];
        if (child->was_built)
            load_numbered(l, child,
                          region_format(l->region, "%s/%s%s", group,
                                        layer->is_model ? "layers/" : "", child->key));
    }
}

/* A long list is split over attributes with numbers after their names. */
static Strings list_at(const Loader *l, const char *group, const char *name) {
    const Strings *whole =
        map_get(&l->file->attributes, region_format(l->region, "%s@%s", group, name));
    Strings list = whole ? *whole : (Strings){0};
    for (int part = 0; !whole; part++) {
        const Strings *more =
            map_get(&l->file->attributes, region_format(l->region, "%s@%s%d", group, name, part));
        if (!more) break;
        for (int i = 0; i < more->count; i++) LIST_PUSH(l->region, list, more->items[i]);
    }
    return list;
}

/* Keras's `trainable_weights`, or with `trainable` false its `non_trainable_weights`. */
static void append_weights(Region *region, const KerasLayer *layer, bool trainable,
                           KerasWeights *list);

static void append_as_unfrozen(Region *region, const KerasLayer *layer, bool trainable,
                               KerasWeights *list) {
    /* A quantisation-aware wrapper lists its own last. */
    bool is_aware = starts_with(layer->class_name, "QuantizeWrapper");
    for (int i = 0; is_aware && i < layer->children.count; i++)
        append_weights(region, layer->children.items[i], trainable, list);
    for (int i = 0; i < layer->weights.count; i++)
        if (layer->weights.items[i]->is_statistic != trainable)
            LIST_PUSH(region, *list, layer->weights.items[i]);
    for (int i = 0; !is_aware && i < layer->children.count; i++)
        append_weights(region, layer->children.items[i], trainable, list);
}

static void append_all(Region *region, const KerasLayer *layer, KerasWeights *list) {
    append_as_unfrozen(region, layer, true, list);
    append_as_unfrozen(region, layer, false, list);
}

static void append_weights(Region *region, const KerasLayer *layer, bool trainable,
                           KerasWeights *list) {
    if (!json_is_false(keras_field(layer->config, "trainable")))
        append_as_unfrozen(region, layer, trainable, list);
    else if (!trainable)
        append_all(region, layer, list);
}

static bool is_whole(const KerasLayer *layer) {
    bool whole = layer->was_built || strcmp(layer->class_name, "InputLayer") == 0;
    for (int i = 0; whole && i < layer->children.count; i++)
        whole = is_whole(layer->children.items[i]);
    return whole;
}

/* The only path that ends in "layer/role", or NULL. */
static const char *path_by_name(const Loader *l, Strings paths, const KerasWeight *weight) {
    const char *ending =
        region_format(l->region, "/%s/%s", keras_listed_layer(weight->layer)->name, weight->role);
    const char *found = NULL;
    for (int i = 0; i < paths.count; i++) {
        const char *at = strstr(paths.items[i], ending);
        if (!at || (at[strlen(ending)] && at[strlen(ending)] != ':')) continue;
        if (found) return NULL;
        found = paths.items[i];
    }
    return found;
}

static const Hdf5Array *dataset_at(const Loader *l, const char *path) {
    return map_get(&l->file->datasets, path);
}

static Strings weight_paths(const Loader *l, const char *name) {
    const char *group = region_format(l->region, "%s%s", l->prefix, name);
    Strings names = list_at(l, group, "weight_names"), paths = {0};
    for (int i = 0; i < names.count; i++)
        LIST_PUSH(l->region, paths, region_format(l->region, "%s/%s", group, names.items[i]));
    return paths;
}

/* The first version of the quantisation-aware wrapper may list a bias ahead of its kernel. */
static void put_kernels_first(KerasWeights weights, Strings paths) {
    for (int i = 0; i + 1 < weights.count && i + 1 < paths.count; i++) {
        const KerasLayer *wrapper = weights.items[i]->layer->parent;
        if (strcmp(wrapper->class_name, "QuantizeWrapper") != 0 ||
            !ends_with(weights.items[i]->role, "kernel") || !ends_with(paths.items[i], "/bias:0"))
            continue;
        const char *bias = paths.items[i];
        paths.items[i] = paths.items[i + 1];
        paths.items[i + 1] = bias;
    }
}

/* Names decide only in a nested model whose order is unknown: it is cut, or was frozen in a
 * version that did not record that. */
static void load_listed(Loader *l, const KerasLayer *layer, KerasWeights weights, Strings paths) {
    bool in_order = paths.count == weights.count;
    put_kernels_first(weights, paths);
    for (int i = 0; in_order && layer->is_model && i < paths.count; i++) {
        const Hdf5Array *dataset = dataset_at(l, paths.items[i]);
        in_order = dataset && shape_equal(dataset->shape, weights.items[i]->shape);
    }
    if (paths.count != weights.count && is_whole(layer)) {
        import_block(l->im, "layer '%s' needs %d weights, but the file has %d for it",
                     printable(l->region, layer->name), weights.count, paths.count);
        return;
    }
    for (int i = 0; i < weights.count && !l->im->blockers.count; i++) {
        const char *path = in_order ? paths.items[i] : path_by_name(l, paths, weights.items[i]);
        fill(l, weights.items[i], path ? dataset_at(l, path) : NULL, path ? path : layer->name);
    }
}

/* A file of weights alone may come from a model whose layers had other names. */
static void load_legacy(Loader *l, const KerasLayer *root, Strings groups) {
    KerasWeights *weights = NEW_ARRAY(l->region, KerasWeights, root->children.count);
    bool names_match = true;
    for (int i = 0; i < root->children.count; i++) {
        append_all(l->region, root->children.items[i], &weights[i]);
        names_match &= !weights[i].count || weight_paths(l, root->children.items[i]->name).count;
    }
    for (int i = 0, next = 0; i < root->children.count; i++) {
        const KerasLayer *layer = root->children.items[i];
        Strings paths = {0};
        if (names_match || !is_whole(root))
            paths = weight_paths(l, layer->name);
        else
            while (weights[i].count && !paths.count && next < groups.count)
                paths = weight_paths(l, groups.items[next++]);
        if (layer->was_built) load_listed(l, layer, weights[i], paths);
    }
}

bool keras_load_hdf5(Importer *im, KerasSource *source, const Hdf5File *file) {
    Loader l = {im, region_child(im->region), file, {0}, "model_weights/"};
    Strings groups = list_at(&l, "model_weights", "layer_names");
    if (!groups.count) {
        groups = list_at(&l, "", "layer_names");
        l.prefix = "";
    }
    if (groups.count) {
        load_legacy(&l, source->root, groups);
    } else {
        for (int i = 0; i < file->all.count; i++)
            map_put(l.region, &l.variables, modern_path(l.region, file->all.items[i]->path),
                    (void *)file->all.items[i]);
        load_numbered(&l, source->root, "");
    }
    region_free(l.region);
    return !im->blockers.count;
}
