#include "compile/load.h"

#include "compile/front_end.h"
#include "compile/samples.h"
#include "formats/coreml/coreml.h"
#include "formats/front_end/recipe.h"
#include "formats/keras/keras.h"
#include "formats/keras/source.h"
#include "formats/onnx/onnx.h"
#include "formats/tfjs/tfjs.h"
#include "formats/tflite/tflite.h"

#include <ctype.h>
#include <string.h>

const Format *const formats[] = {&format_recipe,     &format_tflite, &format_keras,
                                 &format_tfjs_graph, &format_coreml, &format_onnx};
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

static const void *read_value(Region *region, const char *path, const Tensor *like, Error *error) {
    SampleFormat format = tensor_format(like, "--input-value");
    Samples samples;
    if (!samples_read(region, path, &format, &samples, error)) return NULL;
    if (samples.count == 1) return samples.data;
    error_set(error, "%s: holds %lld values of shape %s, and --input-value takes one", path,
              (long long)samples.count, shape_text(region, like->shape));
    return NULL;
}

static const Model *with_front_end(Region *region, const Model *model, const LoadOptions *options,
                                   Error *error) {
    if (!model->graph || !model->graph->inputs.count) {
        error_set(error, "%s: has no input for a front end to feed", model->path);
        return NULL;
    }
    ImportOptions import = {.features = tensor_count(model->graph->inputs.items[0].tensor)};
    const Model *front =
        import_model(region, formats, format_count, options->front_end, NULL, &import, error);
    return front ? join_front_end(region, front, model, options->frame_step, error) : NULL;
}

const Model *load_model(Region *region, const char *path, const Bytes *bytes,
                        const LoadOptions *options, Error *error) {
    ImportOptions import = options->import;
    import.read_value = read_value;
    const Model *model = import_model(region, formats, format_count, path, bytes, &import, error);
    if (model && !has_format(model, options->format))
        error_set(error,
                  "%s: the format is %s, and --type says %s\n  leave --type out: the format is "
                  "told from the content",
                  path, model->format, options->format);
    if (model && import.weights_path && !is_format("keras", model->format))
        error_set(error, "%s: only a Keras topology takes a second file, and this is %s", path,
                  model->format);
    if (model && !error->failed && options->front_end)
        model = with_front_end(region, model, options, error);
    if (model && import.function && !is_format("coreml", model->format))
        error_set(error, "%s: only a Core ML model takes --function, and this is %s", path,
                  model->format);
    error_classify(error, ERROR_MODEL);
    return error->failed ? NULL : model;
}
