#include "formats/coreml/espresso/net.h"

#include "formats/coreml/cursor.h"

#include <string.h>

const json_t *net_json(Importer *im, Bytes bytes) {
    if (bytes.size < 4 || memcmp(bytes.data, "bvx", 3) != 0)
        return json_read(im->region, bytes, im->error);
    error_set(im->error, "it is compressed with LZFSE\n"
                         "  unpack it first: lzfse -decode -i FILE -o UNPACKED");
    return NULL;
}

bool net_shape(const json_t *entry, Shape *shape, bool *ranked) {
    static const char *const axes[] = {"seq", "n", "k", "h", "w"};
    int64_t sizes[5] = {1, 1, 1, 1, 1};
    if (!json_is_object(entry)) return false;
    for (int i = 0; i < 5; i++) {
        const json_t *size = json_object_get(entry, axes[i]);
        if (size && (!json_to_int(size, &sizes[i]) || sizes[i] < 0 || sizes[i] > INT32_MAX))
            return false;
    }
    const json_t *stated = json_object_get(entry, "_rank");
    int64_t rank = sizes[0] == 1 ? 4 : 5;
    if (stated && (!json_to_int(stated, &rank) || rank < 0 || rank > 5)) return false;
    *ranked = stated != NULL;
    *shape = (Shape){.rank = (int)rank};
    for (int i = 0; i < 5; i++) {
        if (i >= 5 - rank)
            shape->dim[i - 5 + rank] = (int32_t)sizes[i];
        else if (sizes[i] != 1)
            return false;
    }
    return true;
}

static Strings split_names(Region *region, const char *text) {
    Strings names = {0};
    while (*text && names.count <= LIMIT_FEATURES) {
        size_t length = strcspn(text, ",");
        LIST_PUSH(region, names, region_string(region, text, length));
        text += length + (text[length] == ',');
    }
    return names;
}

static bool read_layers(Importer *im, Net *net) {
    const json_t *layers = json_object_get(net->json, "layers");
    if (!json_array_size(layers)) return FAIL(im->error, "the net has no layers");
    if (json_array_size(layers) > LIMIT_NODES)
        return FAIL(im->error, "the net has more than %d layers", LIMIT_NODES);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *json = json_array_get(layers, i);
        const char *bottom = json_text_at(json, "bottom", NULL);
        NetLayer layer = {.json = json,
                          .bottoms = split_names(im->region, bottom ? bottom : ""),
                          .tops = split_names(im->region, json_text_at(json, "top", ""))};
        if (!bottom || !layer.tops.count || !json_text_at(json, "type", NULL))
            return FAIL(im->error, "layer %zu lacks its 'type', 'bottom' or 'top'", i);
        if (layer.bottoms.count > LIMIT_FEATURES || layer.tops.count > LIMIT_FEATURES)
            return FAIL(im->error, "layer %zu names more than %d blobs", i, LIMIT_FEATURES);
        LIST_PUSH(im->region, net->layers, layer);
    }
    for (int i = 0; i < net->layers.count; i++) {
        NetLayer *layer = &net->layers.items[i];
        for (int t = 0; t < layer->tops.count; t++) {
            const char *top = layer->tops.items[t];
            if (map_get(&net->writers, top))
                return FAIL(im->error, "layer %d writes the blob '%.200s' a second time", i, top);
            map_put(im->region, &net->writers, top, layer);
        }
    }
    return true;
}

static bool check_form(Importer *im, const Net *net) {
    const json_t *version = json_object_get(net->json, "format_version");
    int64_t number = 200;
    if (version && (!json_to_int(version, &number) || (number != 200 && number != 300)))
        return FAIL(im->error, "format_version %s is not supported, only 200 and 300",
                    json_excerpt(im->region, version));
    const json_t *subnetworks = json_object_get(net->json, "subnetworks");
    if (json_object_size(subnetworks) || json_array_size(subnetworks))
        return FAIL(im->error, "the net has subnetworks (control flow), which are not supported");
    if (json_object_size(json_object_get(net->json, "configurations")))
        import_note(im, "the net names other configurations of its inputs; choose sizes with "
                        "--input-shape");
    return true;
}

/* A table of (number, size), then the blobs in that order. */
static void read_weights(Importer *im, Net *net, Place place, const char *name) {
    Cursor table = {0};
    if (!place_read(place, name, &table.rest)) {
        im->model->missing_weights = region_format(
            im->region, "the weights file '%.200s' is missing\n  put it beside the net file", name);
        return;
    }
    enum { ENTRY_BYTES = 16 };
    net->has_weights = true;
    net->weights_count = cursor_count(&table, ENTRY_BYTES);
    net->weights = NEW_ARRAY(im->region, Bytes, net->weights_count);
    Cursor data = table;
    cursor_take(&data, (uint64_t)net->weights_count * ENTRY_BYTES);
    for (int i = 0; i < net->weights_count && !data.failed; i++) {
        uint64_t number = cursor_number(&table, 8);
        Bytes blob = cursor_take(&data, cursor_number(&table, 8));
        if (number >= (uint64_t)net->weights_count || net->weights[number].data)
            data.failed = true;
        else
            net->weights[number] = blob;
    }
    if (data.failed) refuse_damaged(im, name);
}

/* "a.espresso.net" gives "a.espresso.shape". */
static const char *shape_file_beside(Region *region, const char *name) {
    const char *dot = strrchr(name, '.');
    return region_format(region, "%.*s.shape", (int)(dot ? (size_t)(dot - name) : strlen(name)),
                         name);
}

static void read_shapes(Importer *im, Net *net, Place place, const char *const *stems) {
    net->shapes = json_object_get(json_object_get(net->json, "shape"), "layer_shapes");
    for (int i = 0; i < 2 && !net->shapes && !im->error->failed; i++) {
        const char *name = shape_file_beside(im->region, stems[i]);
        Bytes bytes;
        if (!place_read(place, name, &bytes)) continue;
        net->shapes = json_object_get(net_json(im, bytes), "layer_shapes");
        if (!net->shapes) error_set(im->error, "it has no 'layer_shapes'");
        error_prefix(im->error, "%.200s", name);
    }
}

static bool is_marked_output(const NetLayer *layer) {
    const json_t *mark = json_object_get(json_object_get(layer->json, "attributes"), "is_output");
    return json_is_true(mark) || json_number_value(mark) != 0;
}

/* Inputs are read and never written. Outputs are marked, or in older nets never read. */
static void infer_interface(Importer *im, Net *net) {
    Map read = {0};
    bool marked = false;
    for (int i = 0; i < net->layers.count; i++) {
        NetLayer *layer = &net->layers.items[i];
        marked |= is_marked_output(layer);
        for (int k = 0; k < layer->bottoms.count; k++) {
            const char *name = layer->bottoms.items[k];
            if (!map_get(&read, name) && !map_get(&net->writers, name))
                LIST_PUSH(im->region, net->stage.description.inputs,
                          (Feature){.name = name, .kind = FEATURE_ARRAY});
            map_put(im->region, &read, name, layer);
        }
    }
    for (int i = 0; i < net->layers.count; i++) {
        const NetLayer *layer = &net->layers.items[i];
        for (int k = 0; k < layer->tops.count; k++)
            if (marked ? is_marked_output(layer) : !map_get(&read, layer->tops.items[k]))
                LIST_PUSH(im->region, net->stage.outputs, layer->tops.items[k]);
    }
    if (net->stage.description.inputs.count > LIMIT_FEATURES)
        error_set(im->error, "the net has more than %d inputs", LIMIT_FEATURES);
}

/* A classifier declares a label, which has no blob, and a dictionary, whose blob may have another
 * name. */
static void list_described_outputs(Importer *im, Net *net) {
    Description *d = &net->stage.description;
    for (int i = 0; i < d->outputs.count; i++) {
        const Feature *output = &d->outputs.items[i];
        bool is_blob = map_get(&net->writers, output->name) != NULL;
        if (is_blob || output->kind == FEATURE_ARRAY || output->kind == FEATURE_IMAGE)
            LIST_PUSH(im->region, net->stage.outputs, output->name);
        if (is_blob && output->kind == FEATURE_DICTIONARY && !d->probabilities)
            d->probabilities = output->name;
    }
    for (int i = 0; i < d->output_blobs.count; i++) {
        const char *name = d->output_blobs.items[i];
        if (feature_named(&d->outputs, name)) continue;
        LIST_PUSH(im->region, net->stage.outputs, name);
        if (!d->probabilities) d->probabilities = name;
    }
}

static bool has_ranks(const Net *net) {
    const Description *d = &net->stage.description;
    const json_t *entry =
        json_object_get(net->shapes, d->inputs.count ? d->inputs.items[0].name : "");
    return entry ? json_object_get(entry, "_rank") != NULL : d->specification > 3;
}

Net *net_load(Place place, const json_t *json, const char *file_name) {
    Importer *im = place.files->im;
    Net *net = NEW(im->region, Net);
    net->stage.kind = &espresso_stage;
    net->json = json;
    if (!check_form(im, net) || !read_layers(im, net)) return NULL;
    const char *storage =
        path_name(im->region, json_text_at(json, "storage", "model.espresso.weights"));
    read_shapes(im, net, place, (const char *[]){file_name, storage});
    read_weights(im, net, place, storage);
    place_read(place, "model/" DESCRIPTION_FILE, &net->preprocessing);
    if (description_read(place, &net->stage.description))
        list_described_outputs(im, net);
    else
        infer_interface(im, net);
    net->stage.ranked = has_ranks(net);
    return im->error->failed ? NULL : net;
}
