#include "formats/coreml/compiled.h"

#include "base/text.h"
#include "formats/coreml/espresso/net.h"
#include "formats/coreml/mil/program.h"

#define SHAPE_FILE "model.espresso.shape"

bool compiled_is_at(Place place) {
    return place_has(place, NET_FILE) || place_has(place, SHAPE_FILE) ||
           place_has(place, DESCRIPTION_FILE) || place_has(place, PROGRAM_FILE) ||
           place_has(place, "model0/" NET_FILE) || place_has(place, "model0/" PROGRAM_FILE);
}

/* A row for each blob is all that a shape table gives. */
static void import_shape_table(Importer *im, json_t *table) {
    const char *name, *largest = NULL;
    json_t *entry;
    int64_t total = 0, most = 0;
    im->layers_only = true;
    im->model->missing_weights = "this is only the table of a Core ML model's blob shapes\n"
                                 "  give the .mlmodelc folder, or its " NET_FILE;
    json_object_foreach(table, name, entry) {
        Shape shape;
        bool ranked;
        if (!net_shape(entry, &shape, &ranked) || shape_count(shape) > INT32_MAX) {
            error_set(im->error, "the shape of the blob '%.200s' is malformed: %s", name,
                      json_excerpt(im->region, entry));
            return;
        }
        Layer *layer = import_begin(im, name, "blob", im->model->layers.count);
        import_end(im, layer, NULL);
        layer->output_name = name;
        layer->output_shape = shape;
        layer->output_type = TYPE_F32;
        int64_t bytes = shape_count(shape) * type_size(TYPE_F32);
        total += bytes;
        if (!largest || bytes > most) largest = name, most = bytes;
    }
    if (!largest) {
        error_set(im->error, "the table of shapes is empty");
        return;
    }
    import_note(im, "%d blobs, %s bytes in all as float32; the largest is '%.200s', %s bytes",
                im->model->layers.count, with_commas(im->region, total), largest,
                with_commas(im->region, most));
    import_note(im, "a shape table alone cannot tell the layers, their order, the inputs and "
                    "outputs, the weights, MACC or RAM: those need " NET_FILE);
}

static void load_json(Place place, const json_t *json, const char *name, Pipeline *p) {
    Importer *im = place.files->im;
    if (!json) return;
    if (!p->stages.count && !json_object_get(json, "layers")) {
        const json_t *nested = json_object_get(json, "shape");
        import_shape_table(im, json_object_get(nested ? nested : json, "layer_shapes"));
        return;
    }
    Net *net = net_load(place, json, name);
    if (net) LIST_PUSH(im->region, p->stages, &net->stage);
}

/* False if there is no such file. */
static bool load_json_file(Place place, const char *name, Pipeline *p) {
    Importer *im = place.files->im;
    Bytes bytes;
    if (!place_read(place, name, &bytes)) return false;
    const json_t *json = net_json(im, bytes);
    error_prefix(im->error, "%s", name);
    load_json(place, json, name, p);
    return true;
}

static void load_program(Place place, Bytes text, const Description *d, Pipeline *p) {
    Importer *im = place.files->im;
    MilFunctions functions = mil_read_text(im, text);
    error_prefix(im->error, PROGRAM_FILE);
    Stage *stage = im->error->failed ? NULL : mil_stage(place, functions, d);
    if (stage) LIST_PUSH(im->region, p->stages, stage);
}

static void load_folder(Place place, Pipeline *p, const char *name, int depth);

static void load_stages(Place place, Pipeline *p, int depth) {
    Importer *im = place.files->im;
    for (int i = 0; !p->unsupported && !im->error->failed && !im->layers_only; i++) {
        const char *name = region_format(im->region, "model%d", i);
        if (!place_has(place, name)) break;
        if (depth >= LIMIT_NESTING || p->stages.count >= LIMIT_FEATURES)
            error_set(im->error, "the pipeline has too many stages, or is nested too deeply");
        else
            load_folder(place_inside(place, name), p, name, depth + 1);
        error_prefix(im->error, "%s", name);
    }
}

static void load_folder(Place place, Pipeline *p, const char *name, int depth) {
    Importer *im = place.files->im;
    Description *d = NEW(im->region, Description);
    bool described = description_read(place, d);
    bool is_program = d->type == MODEL_PROGRAM, is_pipeline = model_is_pipeline(d->type);
    Bytes text;
    if (im->error->failed) return;
    if (described && !model_is_network(d->type) && !is_pipeline && !is_program) {
        pipeline_stop_at(im, p, name, d->type);
    } else if (place_has(place, "model0")) {
        if (described && !depth) p->description = d;
        load_stages(place, p, depth);
    } else if (!load_json_file(place, NET_FILE, p)) {
        if (place_read(place, PROGRAM_FILE, &text))
            load_program(place, text, described ? d : NULL, p);
        else if (depth || !load_json_file(place, SHAPE_FILE, p))
            error_set(im->error, "%s is missing\n  copy the whole .mlmodelc folder",
                      is_pipeline  ? "the pipeline's model0"
                      : is_program ? PROGRAM_FILE
                                   : NET_FILE);
    }
    if (d->type == MODEL_REGRESSOR || (is_pipeline && d->type != MODEL_PIPELINE))
        import_note(im, "unconfirmed: Core ML model type %u", d->type);
}

void compiled_load(Place place, Pipeline *pipeline) {
    load_folder(place, pipeline, NULL, 0);
}

void compiled_load_file(Place place, Bytes text, const char *name, Pipeline *pipeline) {
    Description *d = NEW(place.files->im->region, Description);
    if (mil_is_text(text))
        load_program(place, text, description_read(place, d) ? d : NULL, pipeline);
    else
        load_json(place, net_json(place.files->im, text), name, pipeline);
}
