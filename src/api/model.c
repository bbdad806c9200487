/* Loading a model, and the flags that say how. */
#include "api/model.h"

#include "api/entry.h"
#include "api/options.h"
#include "api/samples.h"
#include "formats/coreml/coreml.h"
#include "formats/keras/keras.h"
#include "formats/keras/source.h"
#include "formats/onnx/onnx.h"
#include "formats/tfjs/tfjs.h"
#include "formats/tflite/tflite.h"

#include <ctype.h>
#include <stdlib.h>

const Format *const formats[] = {&format_tflite, &format_keras, &format_tfjs_graph,
                                 &format_espresso, &format_onnx};
const int format_count = COUNT_OF(formats);

static bool is_spelling_of(const char *wanted, const char *name) {
    for (; *wanted || *name; wanted++, name++) {
        name += *name == ' ' && *wanted != ' ';
        if (tolower((unsigned char)*wanted) != tolower((unsigned char)*name)) return false;
    }
    return true;
}

/* The Keras importer reads TF.js layers models too. */
bool is_format(const char *wanted, const char *name) {
    return !wanted || is_spelling_of(wanted, name) ||
           (is_spelling_of(wanted, "tfjs") &&
            (strcmp(name, format_tfjs_graph.name) == 0 || strcmp(name, format_keras.name) == 0));
}

static bool has_format(const Model *model, const char *wanted) {
    const KerasSource *keras = keras_source(model);
    if (keras && keras->container != CONTAINER_TFJS)
        return !wanted || is_spelling_of(wanted, model->format);
    return is_format(wanted, model->format);
}

/* Splits NAME=VALUE. The name is NULL if it is left out. */
static InputValue named_value(Region *region, const char *text) {
    const char *equals = strrchr(text, '=');
    if (!equals) return (InputValue){NULL, text};
    return (InputValue){region_string(region, text, (size_t)(equals - text)), equals + 1};
}

static bool parse_shape(Region *region, const char *text, Shape *shape) {
    Strings sizes = split_text(region, text, "xX,");
    if (sizes.count > LIMIT_RANK) return false;
    *shape = (Shape){.rank = sizes.count};
    for (int i = 0; i < sizes.count; i++) {
        char *end;
        long long size = strtoll(sizes.items[i], &end, 10);
        if (*end || size < 1 || size > INT32_MAX) return false;
        shape->dim[i] = (int32_t)size;
    }
    return true;
}

static bool check_shape(Region *region, const Flag *flag, const char *value, Error *error) {
    Shape shape;
    return parse_shape(region, named_value(region, value).text, &shape) ||
           FAIL(error, "expected up to %d positive sizes, as in --%s audio=1x49x40", LIMIT_RANK,
                flag->name);
}

static const Flag flags[] = {
    {.name = "model",
     .aliases = "m",
     .value = "FILE",
     .help = "the model, if it is not the first argument",
     .repeats = true,
     .incidental = true},
    {.name = "keras-weights",
     .value = "FILE",
     .help = "the .h5 weights of a Keras topology, if they do not share its name; a second -m does "
             "the same"},
    {.name = "type",
     .aliases = "t",
     .value = "FORMAT",
     .help = "tflite, keras, tfjs, onnx or coreml: the only format to accept or list",
     .commands = MODEL_COMMANDS " supported-ops",
     .incidental = true},
    {.name = "input-shape",
     .value = "NAME=1x49x40",
     .help = "the size of a free or flexible input, in the source's layout; repeatable, and NAME= "
             "may be left out if there is one input",
     .check = check_shape,
     .repeats = true},
    {.name = "input-value",
     .value = "NAME=V",
     .help = "make an input a constant: a number or a .npy file; repeatable",
     .repeats = true},
    {.name = "cut-output-tensors",
     .value = "A,B",
     .help = "these tensors, by their source names, become the outputs",
     .repeats = true},
};

const FlagGroup model_flags = {"Model", MODEL_COMMANDS, flags, COUNT_OF(flags)};

static const void *read_value(Region *region, const char *path, const Tensor *like, Error *error) {
    SampleFormat format = tensor_format(like, "--input-value");
    Samples samples;
    if (!samples_read(region, path, &format, &samples, error)) return NULL;
    if (samples.count == 1) return samples.data;
    error_set(error, "%s: holds %lld values of shape %s, and --input-value takes one", path,
              (long long)samples.count, shape_text(region, like->shape));
    return NULL;
}

static ImportOptions *import_options(Region *region, const ingot_options *options) {
    ImportOptions *import = NEW(region, ImportOptions);
    import->read_value = read_value;
    Strings weights = option_all(region, options, "keras-weights");
    if (weights.count) import->weights_path = weights.items[0];
    Strings shapes = option_all(region, options, "input-shape");
    for (int i = 0; i < shapes.count; i++) {
        InputValue pair = named_value(region, shapes.items[i]);
        InputShape shape = {.name = pair.name};
        parse_shape(region, pair.text, &shape.shape);
        LIST_PUSH(region, import->shapes, shape);
    }
    Strings values = option_all(region, options, "input-value");
    for (int i = 0; i < values.count; i++)
        LIST_PUSH(region, import->values, named_value(region, values.items[i]));
    Strings lists = option_all(region, options, "cut-output-tensors");
    for (int i = 0; i < lists.count; i++) {
        Strings cuts = split_text(region, lists.items[i], ",");
        for (int c = 0; c < cuts.count; c++) LIST_PUSH(region, import->cuts, cuts.items[c]);
    }
    return import;
}

typedef struct {
    const char *path;
    const Bytes *bytes;
    const ingot_options *options;
} Source;

static void *load(Region *region, const void *arguments, Error *error) {
    const Source *source = arguments;
    ImportOptions *import = import_options(region, source->options);
    ingot_model *model = NEW(region, ingot_model);
    model->region = region;
    model->model =
        import_model(region, formats, format_count, source->path, source->bytes, import, error);
    const char *wanted = option_text(source->options, "type");
    if (model->model && !has_format(model->model, wanted))
        error_set(error,
                  "%s: the format is %s, and --type says %s\n  leave --type out: the format is "
                  "told from the content",
                  source->path, model->model->format, wanted);
    if (model->model && option_given(source->options, "keras-weights") &&
        !is_format("keras", model->model->format))
        error_set(error, "%s: only a Keras topology takes a second file, and this is %s",
                  source->path, model->model->format);
    return model;
}

ingot_model *ingot_load(const char *path, const ingot_options *options, ingot_error *error) {
    return api_enter(load, &(Source){path, NULL, options}, error);
}

ingot_model *ingot_load_mapped(const char *path, const ingot_options *options, ingot_error *error) {
    return ingot_load(path, options, error);
}

ingot_model *ingot_load_memory(const void *data, size_t size, const ingot_options *options,
                               ingot_error *error) {
    return api_enter(load, &(Source){"model", &(Bytes){data, size}, options}, error);
}

void ingot_model_free(ingot_model *model) {
    if (model) region_free(model->region);
}
