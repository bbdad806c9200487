/* The containers of a Keras layer graph: each gives the topology, a version, and weights. */
#include "formats/keras/keras.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/keras/call.h"
#include "formats/keras/weights.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Importer *im;
    KerasSource *source;
    Region *scope; /* of what is not needed once the weights are loaded */
    Manifest manifest;
    Hdf5File hdf5;
} Opening;

static json_t *read_json(Opening *o, const char *name, const char *text) {
    json_t *json =
        json_read(o->im->region, (Bytes){(const uint8_t *)text, strlen(text)}, o->im->error);
    if (!json && name) error_prefix(o->im->error, "%s", printable(o->im->region, name));
    return json;
}

static json_t *read_json_file(Opening *o, const char *name) {
    Bytes text;
    if (!bundle_read(o->scope, &o->source->bundle, name, &text, o->im->error)) return NULL;
    return read_json(o, name, (const char *)text.data);
}

static const char *root_text(const Opening *o, const char *key) {
    const Strings *strings = map_get(&o->hdf5.attributes, key);
    return strings ? region_format(o->im->region, "%s", strings->items[0]) : NULL;
}

static bool read_weights_file(Opening *o, const char *name) {
    KerasSource *source = o->source;
    source->weights_name = name;
    if (bundle_read(o->im->region, &source->bundle, name, &source->weights_image, o->im->error))
        hdf5_read(o->scope, source->weights_image, &o->hdf5, o->im->error);
    error_prefix(o->im->error, "%s", printable(o->im->region, name));
    return !o->im->error->failed;
}

/* "net.json" and "net.weights.h5" both give "net". */
static const char *stem_of(Region *region, const char *name) {
    const char *end = strrchr(name, '.');
    size_t length = end ? (size_t)(end - name) : strlen(name);
    if (length > 8 && strncmp(name + length - 7, "weights", 7) == 0) length -= 8;
    return region_string(region, name, length);
}

static void open_h5(Opening *o) {
    KerasSource *source = o->source;
    source->weights_name = source->bundle.name;
    source->weights_image = source->bundle.main;
    if (!hdf5_read(o->scope, source->weights_image, &o->hdf5, o->im->error)) return;
    const char *config = root_text(o, "@model_config"),
               *training = root_text(o, "@training_config");
    source->container = config ? CONTAINER_H5 : CONTAINER_JSON;
    source->version_text = root_text(o, "@keras_version");
    if (training) source->training = read_json(o, "training_config", training);
    const char *beside =
        region_format(o->im->region, "%s.json", stem_of(o->im->region, source->bundle.name));
    if (config)
        source->topology = read_json(o, "model_config", config);
    else if (bundle_has(&source->bundle, beside))
        source->topology = read_json_file(o, beside);
    else
        error_set(o->im->error,
                  "the file holds no model, at most its weights\n"
                  "  save the whole model, or put the text of model.to_json() beside it as '%s'",
                  printable(o->im->region, beside));
}

static void open_tfjs(Opening *o, json_t *root) {
    KerasSource *source = o->source;
    json_t *outer = json_object_get(root, "modelTopology");
    if (!outer) outer = root;
    source->container = CONTAINER_TFJS;
    source->topology = keras_field(outer, "model_config");
    if (!source->topology) source->topology = outer;
    source->version_text = json_string_value(keras_field(outer, "keras_version"));
    source->training = keras_field(outer, "training_config");
    if (!source->training) source->training = keras_field(root, "training_config");
    if (manifest_read(o->scope, &source->bundle, root, &o->manifest, o->im->error) &&
        o->manifest.missing)
        o->im->model->missing_weights = region_format(o->im->region, "%s", o->manifest.missing);
}

static void open_keras(Opening *o) {
    KerasSource *source = o->source;
    source->container = CONTAINER_KERAS;
    if (bundle_has(&source->bundle, "metadata.json"))
        source->version_text =
            json_text_at(read_json_file(o, "metadata.json"), "keras_version", NULL);
    if (!o->im->error->failed) read_weights_file(o, "model.weights.h5");
}

static void open_json_with_weights(Opening *o) {
    static const char *const endings[] = {".weights.h5", "_weights.h5", "-weights.h5", ".h5",
                                          ".hdf5"};
    Importer *im = o->im;
    const char *stem = stem_of(im->region, o->source->bundle.name);
    o->source->container = CONTAINER_JSON;
    if (im->options->weights_path) return;
    for (int i = 0; i < COUNT_OF(endings); i++) {
        const char *name = region_format(im->region, "%s%s", stem, endings[i]);
        if (!bundle_has(&o->source->bundle, name)) continue;
        import_note(im, "the weights are those of '%s'", printable(im->region, name));
        if (read_weights_file(o, name)) o->source->version_text = root_text(o, "@keras_version");
        return;
    }
    stem = printable(im->region, stem);
    im->model->missing_weights = region_format(
        im->region, "the weights are missing\n  put them beside it as '%s.h5' or '%s.weights.h5'",
        stem, stem);
}

static void open_json(Opening *o) {
    KerasSource *source = o->source;
    bool is_inside = o->im->is_folder || source->bundle.zip;
    json_t *root = json_read(o->im->region, source->bundle.main, o->im->error);
    if (!root) {
        if (is_inside) error_prefix(o->im->error, "%s", printable(o->scope, source->bundle.name));
        return;
    }
    source->topology = root;
    if (json_object_get(root, "modelTopology") || json_object_get(root, "weightsManifest"))
        open_tfjs(o, root);
    else if (strcmp(source->bundle.name, "config.json") == 0 &&
             bundle_has(&source->bundle, "model.weights.h5"))
        open_keras(o);
    else
        open_json_with_weights(o);
}

/* The user's file of weights takes the place of any that the model has. */
static void open_named_weights(Opening *o, const char *path) {
    KerasSource *source = o->source;
    Error *error = o->im->error;
    source->container = CONTAINER_JSON;
    source->weights_name = region_format(o->im->region, "%s", path);
    o->im->model->missing_weights = NULL;
    if (!file_read(o->im->region, path, &source->weights_image, error)) return;
    if (!hdf5_is_at_start(source->weights_image))
        error_set(error, "is not an HDF5 file\n  give the file of model.save_weights()");
    else if (hdf5_read(o->scope, source->weights_image, &o->hdf5, error) && !source->version_text)
        source->version_text = root_text(o, "@keras_version");
    error_prefix(error, "%s", path);
}

/* Without a word from the file, Keras 3 is told by its name for an input's shape. */
static bool settle_version(Importer *im, KerasSource *source) {
    const char *text = json_text_at(source->topology, "keras_version", source->version_text);
    const KerasLayer *declarer;
    source->version_text = text;
    source->version = text && text[0] >= '3' && text[0] <= '9' ? 3 : 2;
    source->by_tfjs = text && strstr(text, "tfjs");
    const char *dot = text ? strchr(text, '.') : NULL;
    source->minor_version = dot ? saturate_i32(strtol(dot + 1, NULL, 10)) : INT32_MAX;
    if (text && text[0] == '1' && text[1] == '.')
        return FAIL(im->error, "Keras 1 wrote this file\n  load it in Keras 2, and save it again");
    source->root = keras_add_layer(im->region, source, NULL, source->topology, "", im->error);
    if (!source->root || text) return source->root;
    keras_declared_shape(source->root, &declarer);
    if (!keras_field(declarer->config, "batch_shape")) return true;
    source->version = 3;
    source->root = keras_add_layer(im->region, source, NULL, source->topology, "", im->error);
    return source->root;
}

/* A model that starts by scaling its input down a hundredfold takes pixels as they are. */
static void describe_pixels(const KerasSource *source, Graph *graph) {
    const KerasLayer *layer = source->root;
    for (int i = 0; layer->is_model && i < layer->children.count;) {
        const KerasLayer *child = layer->children.items[i++];
        bool keeps_range = strcmp(child->class_name, "InputLayer") == 0 ||
                           strcmp(child->class_name, "Resizing") == 0 ||
                           strncmp(child->class_name, "Random", 6) == 0;
        if (keeps_range) continue;
        layer = child;
        i = 0;
    }
    double scale = json_number_value(keras_field(layer->config, "scale"));
    if (strcmp(layer->class_name, "Rescaling") == 0 && scale > 1 / 257.0 && scale < 1 / 127.0 &&
        graph->inputs.count == 1)
        port_set_pixel_range(&graph->inputs.items[0], 0, 255);
}

static void import_opened(Opening *o) {
    Importer *im = o->im;
    KerasSource *source = o->source;
    if (!source->training) source->training = keras_field(source->topology, "compile_config");
    keras_build(im, source);
    if (im->error->failed || im->blockers.count) return;
    describe_pixels(source, im->b->graph);
    source->metadata = bundle_describe_ports(&source->bundle, im);
    if (im->model->missing_weights) return;
    if (source->container == CONTAINER_TFJS)
        keras_load_manifest(im, source, &o->manifest);
    else
        keras_load_hdf5(im, source, &o->hdf5);
    for (int i = 0; i < source->weights.count; i++) {
        const KerasWeight *weight = source->weights.items[i];
        weight->parameter->held = weight->data;
        weight->parameter->encoding = weight->encoding;
    }
}

static void import(Importer *im) {
    Opening o = {
        .im = im, .source = NEW(im->region, KerasSource), .scope = region_child(im->region)};
    im->model->source = o.source;
    if (!bundle_open(im->region, im, &o.source->bundle, im->error))
        error_set(im->error, "it holds no Keras or TF.js model");
    else if (hdf5_is_at_start(o.source->bundle.main))
        open_h5(&o);
    else
        open_json(&o);
    if (!im->error->failed && im->options->weights_path)
        open_named_weights(&o, im->options->weights_path);
    if (!im->error->failed && settle_version(im, o.source)) import_opened(&o);
    region_free(o.scope);
}

static bool recognise(const Importer *im) {
    return bundle_kind(im) == MAIN_KERAS;
}

const Format format_keras = {"keras", recognise, import, keras_list_layers};

KerasSource *keras_source(const Model *model) {
    return strcmp(model->format, format_keras.name) == 0 ? (KerasSource *)model->source : NULL;
}
