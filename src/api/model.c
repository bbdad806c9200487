/* Models, and their weights. */
#include "api/model.h"

#include "api/arrays.h"
#include "api/entry.h"
#include "api/options.h"
#include "commands/recipe.h"
#include "compile/load.h"
#include "os/sources.h"

static ingot_model *new_handle(Region *region, const Model *model, bool is_whole) {
    ingot_model *handle = NEW(region, ingot_model);
    *handle = (ingot_model){region, model, handle, 1, is_whole};
    return handle;
}

typedef struct {
    const char *path;
    const Bytes *bytes;
    const ingot_options *options;
} Source;

static void *load(Region *region, const void *arguments, Error *error) {
    const Source *source = arguments;
    const Options *options = options_open(region, source->options, "load", error);
    if (!options) return NULL;
    const ImportOptions *import = &options->load.import;
    return new_handle(region,
                      load_model(region, source->path, source->bytes, &options->load, error),
                      !import->cuts.count && !import->values.count);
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
    if (model && atomic_fetch_sub(&model->owners, 1) == 1) region_free(model->region);
}

bool ingot_model_weight(const ingot_model *model, int index, ingot_array *weight) {
    const KerasSource *source = model->model->missing_weights ? NULL : keras_source(model->model);
    if (!source || index < 0 || index >= source->weights.count) return false;
    *weight = weight_array(source->weights.items[index]);
    return true;
}

typedef struct {
    const ingot_model *model;
    const ingot_array *weights;
    int count;
} Change;

/* A copy in float32, if the array has the shape of `own`. NULL after an error. */
static float *weight_values(Region *region, const ingot_array *given, const ingot_array *own,
                            Error *error) {
    Array array, wanted;
    if (given->name && strcmp(given->name, own->name) != 0)
        error_set(error, "is given as '%s'\n  keep the order of ingot_model_weight", given->name);
    if (!array_open(region, given, &array, error) || !array_open(region, own, &wanted, error))
        return NULL;
    const char *has = array_shape_text(region, &array), *needs = array_shape_text(region, &wanted);
    if (strcmp(has, needs) != 0) error_set(error, "has %s, and is given %s", needs, has);
    if (error->failed) return NULL;
    float *values = region_alloc_aligned(region, own->bytes);
    for (int64_t i = 0, count = array_count(&array); i < count; i++)
        element_set(TYPE_F32, values, i, (double)array_get(&array, i));
    return values;
}

/* NULL after an error. */
static float **all_values(Region *region, const Change *change, Error *error) {
    int count = keras_source(change->model->model)->weights.count;
    float **values = NEW_ARRAY(region, float *, count);
    if (change->count != count)
        error_set(error, "the model has %d weights, and %d are given", count, change->count);
    ingot_array own;
    for (int i = 0; !error->failed && ingot_model_weight(change->model, i, &own); i++) {
        values[i] = weight_values(region, &change->weights[i], &own, error);
        error_prefix(error, "weight %d '%s'", i, own.name);
    }
    error_classify(error, ERROR_DATA);
    return error->failed ? NULL : values;
}

static void release(void *model) {
    ingot_model_free(model);
}

static void *with_weights(Region *region, const void *arguments, Error *error) {
    const Change *change = arguments;
    ingot_model *loaded = change->model->loaded;
    if (!keras_source(loaded->model) || loaded->model->missing_weights || !loaded->is_whole)
        error_set(
            error,
            "%s: only a whole Keras or TF.js layers model, loaded with its weights, takes others",
            loaded->model->path);
    float **values = error->failed ? NULL : all_values(region, change, error);
    const Model *model = values ? keras_with_weights(region, loaded->model, values, error) : NULL;
    error_classify(error, ERROR_MODEL);
    ingot_model *handle = new_handle(region, model, true);
    handle->loaded = loaded;
    atomic_fetch_add(&loaded->owners, 1);
    region_defer(region, release, loaded);
    sources_inherit(region, loaded->region);
    return handle;
}

ingot_model *ingot_model_with_weights(const ingot_model *model, const ingot_array *weights,
                                      int count, ingot_error *error) {
    return api_enter(with_weights, &(Change){model, weights, count}, error);
}
