#include "formats/coreml/source.h"

#include "codec/json.h"
#include "formats/coreml/cursor.h"
#include "formats/coreml/mil/program.h"
#include "formats/coreml/network/network.h"

#define USUAL_MODEL "com.apple.CoreML/model.mlmodel"

/* Its fields are a version, the interface, perhaps "is updatable", and one for its type. ONNX files
 * start alike, but have no field numbered as high. */
bool source_is_model(Bytes bytes) {
    enum { VERSION = 1 << 3, INTERFACE = 2 << 3 | 2, UPDATABLE = 10 << 3 };
    Cursor cursor = {.rest = bytes};
    if (cursor_varint(&cursor) != VERSION) return false;
    cursor_varint(&cursor);
    if (cursor_varint(&cursor) != INTERFACE) return false;
    cursor_take(&cursor, cursor_varint(&cursor));
    uint64_t tag = cursor_varint(&cursor);
    if (tag == UPDATABLE && cursor_varint(&cursor) <= 1) tag = cursor_varint(&cursor);
    return tag >> 3 >= MODEL_PIPELINE_CLASSIFIER && (tag & 7) == 2;
}

bool source_is_package(Place place) {
    return place_has(place, "Data/com.apple.CoreML") ||
           (place_has(place, MANIFEST_FILE) && place_has(place, "Data"));
}

static uint32_t type_of(const Ingot__Coreml__Model *model) {
    uint32_t type = model->type_case;
    for (unsigned i = 0; i < model->base.n_unknown_fields && type < MODEL_PIPELINE_CLASSIFIER; i++)
        type = model->base.unknown_fields[i].tag;
    return type < MODEL_PIPELINE_CLASSIFIER ? 0 : type;
}

static void load_model(Place place, Bytes bytes, Pipeline *p, const char *name, int depth);

static void load_stages(Place place, const Ingot__Coreml__Model *model, Pipeline *p, int depth) {
    Importer *im = place.files->im;
    const Ingot__Coreml__Pipeline *stored = (uint32_t)model->type_case == MODEL_PIPELINE
                                                ? model->pipeline
                                                : model->pipeline_classifier->pipeline;
    if (!stored || !stored->n_models) error_set(im->error, "the pipeline is empty");
    for (size_t i = 0; !p->unsupported && !im->error->failed && stored && i < stored->n_models;
         i++) {
        const char *name = region_format(im->region, "model%zu", i);
        if (depth >= LIMIT_NESTING || p->stages.count >= LIMIT_FEATURES)
            error_set(im->error, "the pipeline has too many stages, or is nested too deeply");
        else
            load_model(place, protobuf_bytes(stored->models[i]), p, name, depth + 1);
        error_prefix(im->error, "%s", name);
    }
}

static void load_model(Place place, Bytes bytes, Pipeline *p, const char *name, int depth) {
    Importer *im = place.files->im;
    const Ingot__Coreml__Model *model =
        place_unpack(place, &ingot__coreml__model__descriptor, bytes, MODEL_SUBJECT);
    if (!model) return;
    Description *d = NEW(im->region, Description);
    d->type = type_of(model);
    if (!d->type || !model->interface) {
        error_set(im->error,
                  MODEL_SUBJECT " is damaged or cut short\n  export or download it again");
        return;
    }
    if (!description_from(im, model->interface, d)) return;
    Stage *stage = NULL;
    if (!model->type_case) {
        pipeline_stop_at(im, p, name, d->type);
    } else if (model_is_pipeline(d->type)) {
        if (!depth) p->description = d;
        load_stages(place, model, p, depth);
    } else if (model_is_network(d->type)) {
        stage = network_stage(place, model->network, d);
    } else {
        MilFunctions functions = mil_read_binary(place, model->program);
        if (!im->error->failed) stage = mil_stage(place, functions, d);
    }
    if (stage) LIST_PUSH(im->region, p->stages, stage);
}

void source_load(Place place, Bytes model, Pipeline *pipeline) {
    Importer *im = place.files->im;
    if (is_lfs_pointer(model)) {
        error_set(im->error, "its model is a Git LFS pointer\n  fetch it with `git lfs pull`");
        return;
    }
    place.files->unpacker = unpacker_new(im->region, model.size);
    load_model(place, model, pipeline, NULL, 0);
}

/* Under Data/. NULL on an error. */
static const char *root_model(Place place) {
    Importer *im = place.files->im;
    Bytes bytes;
    if (!place_read(place, MANIFEST_FILE, &bytes)) return im->error->failed ? NULL : USUAL_MODEL;
    const json_t *manifest = json_read(im->region, bytes, im->error);
    const json_t *entry = json_object_get(json_object_get(manifest, "itemInfoEntries"),
                                          json_text_at(manifest, "rootModelIdentifier", ""));
    const char *path = json_text_at(entry, "path", NULL);
    if (!path) error_set(im->error, "it names no root model");
    error_prefix(im->error, MANIFEST_FILE);
    return path;
}

void source_load_package(Place place, Pipeline *pipeline) {
    const char *path = root_model(place);
    Place data = place_inside(place, "Data");
    Bytes model;
    if (!path) return;
    if (place_read(data, path, &model))
        source_load(place_around(data, path), model, pipeline);
    else
        error_set(place.files->im->error,
                  "Data/%.200s is missing\n  copy the whole .mlpackage folder", path);
}
