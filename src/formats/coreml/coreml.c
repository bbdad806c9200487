/* Compiled Core ML models: which of the things that go by that name a path is. */
#include "formats/coreml/coreml.h"

#include "base/text.h"
#include "formats/coreml/layer.h"
#include "formats/coreml/pipeline.h"
#include "os/file.h"

#include <string.h>

#define CONVERT "convert the source model with coremltools and convert_to=\"neuralnetwork\""
#define COMPILE "xcrun coremlcompiler compile MODEL FOLDER"

static bool holds(const Importer *im, const char *folder, const char *name) {
    return path_exists(path_join(im->region, folder, name));
}

static bool is_package(const Importer *im) {
    return im->is_folder && holds(im, im->path, "Data/com.apple.CoreML");
}

static bool is_other_part(const Importer *im) {
    return ends_with(im->path, ".espresso.weights") || ends_with(im->path, ".espresso.hwx") ||
           ends_with(im->path, DESCRIPTION_FILE);
}

static bool recognise(const Importer *im) {
    if (im->is_folder)
        return holds(im, im->path, NET_FILE) || holds(im, im->path, "model.espresso.shape") ||
               holds(im, im->path, DESCRIPTION_FILE) || holds(im, im->path, "model.mil") ||
               holds(im, im->path, "model0/" NET_FILE) || is_package(im);
    if (json_starts_object(im->bytes)) {
        const char *text = (const char *)im->bytes.data;
        return !strstr(text, "\"class_name\"") &&
               (strstr(text, "\"layer_shapes\"") ||
                (strstr(text, "\"layers\"") && strstr(text, "\"bottom\"")));
    }
    return is_source_model(im->bytes) || starts_with((const char *)im->bytes.data, "program(") ||
           (starts_with((const char *)im->bytes.data, "bvx") && strstr(im->path, ".espresso.")) ||
           is_other_part(im);
}

static void refuse_program(Importer *im) {
    error_set(im->error, "this is a Core ML ML Program (model.mil), not a neural network\n"
                         "  " CONVERT ", or export it as ONNX or TFLite");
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

static const json_t *read_json_file(Importer *im, const char *folder, const char *name) {
    Bytes bytes;
    if (!net_file(im, folder, name, &bytes)) return NULL;
    const json_t *json = net_json(im, bytes);
    error_prefix(im->error, "%s", name);
    return json;
}

static const char *stage_refusal(Importer *im, const Pipeline *p, const char *folder,
                                 uint32_t type) {
    Text text = text_new(im->region);
    if (p->nets.count)
        text_format(&text, "stage %s", path_name(im->region, folder));
    else
        text_add(&text, "it");
    text_format(&text, " is a Core ML model of type %u%s, not a neural network", type,
                type == MODEL_SUPPRESSION ? " (non-maximum suppression)"
                : type == MODEL_PROGRAM   ? " (ML Program)"
                                          : "");
    if (!p->nets.count) return text.data;
    const Strings *outputs = &p->nets.items[p->nets.count - 1]->outputs;
    text_add(&text, "\n  stop before it with --cut-output-tensors ");
    for (int i = 0; i < outputs->count; i++)
        text_format(&text, "%s%.200s", i ? "," : "", outputs->items[i]);
    return text.data;
}

static void load_folder(Importer *im, Pipeline *p, const char *folder, int depth);

static void load_stages(Importer *im, Pipeline *p, const char *folder, int depth) {
    for (int i = 0; !p->unsupported && !im->error->failed; i++) {
        const char *name = region_format(im->region, "model%d", i);
        if (!holds(im, folder, name)) break;
        if (depth >= LIMIT_NESTING || p->nets.count >= LIMIT_FEATURES)
            error_set(im->error, "the pipeline has too many stages, or is nested too deeply");
        const char *stage = path_inside(im->region, folder, name, im->error);
        if (stage && !im->error->failed) load_folder(im, p, stage, depth + 1);
        error_prefix(im->error, "%s", name);
    }
}

static void load_folder(Importer *im, Pipeline *p, const char *folder, int depth) {
    Description *d = NEW(im->region, Description);
    bool described = net_description(im, folder, d);
    if (im->error->failed) return;
    if (!p->nets.count && (holds(im, folder, "model.mil") || d->type == MODEL_PROGRAM)) {
        refuse_program(im);
    } else if (described && !model_is_network(d->type) && !model_is_pipeline(d->type)) {
        p->unsupported = stage_refusal(im, p, folder, d->type);
    } else if (holds(im, folder, "model0")) {
        if (described && !depth) p->description = d;
        load_stages(im, p, folder, depth);
    } else {
        const json_t *json = read_json_file(im, folder, NET_FILE);
        Net *net = json ? net_load(im, json, folder, NET_FILE) : NULL;
        if (net)
            LIST_PUSH(im->region, p->nets, net);
        else
            error_set(im->error, "%s is missing\n  copy the whole .mlmodelc folder",
                      model_is_pipeline(d->type) ? "the pipeline's model0" : NET_FILE);
    }
    if (d->type == MODEL_REGRESSOR || (model_is_pipeline(d->type) && d->type != MODEL_PIPELINE))
        import_note(im, "unconfirmed: Core ML model type %u", d->type);
}

static bool refuse_relatives(Importer *im) {
    if (is_package(im))
        error_set(im->error, "this is a Core ML .mlpackage, which is not compiled\n"
                             "  if it holds a neural network, compile it: " COMPILE "\n"
                             "  if it holds an ML Program, first " CONVERT);
    else if (is_source_model(im->bytes))
        error_set(im->error, "this is a Core ML .mlmodel, which is not compiled\n"
                             "  compile it, and give the .mlmodelc folder: " COMPILE);
    else if (starts_with((const char *)im->bytes.data, "program("))
        refuse_program(im);
    else if (!im->is_folder && is_other_part(im) && !json_starts_object(im->bytes))
        error_set(im->error, "this is only a part of a compiled Core ML model\n"
                             "  give the .mlmodelc folder, or its " NET_FILE);
    return im->error->failed;
}

static void import(Importer *im) {
    if (refuse_relatives(im)) return;
    const json_t *json = NULL;
    if (!im->is_folder)
        json = net_json(im, im->bytes);
    else if (!holds(im, im->path, NET_FILE))
        json = read_json_file(im, im->path, "model.espresso.shape");
    if (im->error->failed) return;
    if (json && !json_object_get(json, "layers")) {
        const json_t *nested = json_object_get(json, "shape");
        import_shape_table(im, json_object_get(nested ? nested : json, "layer_shapes"));
        return;
    }
    Pipeline pipeline = {0};
    if (im->is_folder)
        load_folder(im, &pipeline, im->path, 0);
    else
        LIST_PUSH(im->region, pipeline.nets,
                  net_load(im, json, im->folder, path_name(im->region, im->path)));
    if (im->error->failed) return;
    if (pipeline.nets.count)
        pipeline_import(im, &pipeline);
    else
        error_set(im->error, "%s", pipeline.unsupported);
}

const Format format_espresso = {"Core ML", recognise, import, espresso_list_layers};
