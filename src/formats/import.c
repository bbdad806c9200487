/* Opening a model, and keeping its layers and blockers. */
#include "formats/import.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "base/text.h"
#include "os/file.h"

#include <string.h>

enum { BLOCKER_BYTES = 600 };

static const char *row_name(const void *row) {
    return *(const char *const *)row;
}

const void *operators_find(const OperatorTables *operators, const char *name) {
    for (const void *const *table = operators->tables; *table; table++)
        for (const char *row = *table; row_name(row); row += operators->row_bytes)
            if (strcmp(row_name(row), name) == 0) return row;
    return NULL;
}

void operators_list(const OperatorTables *operators, Region *region, Strings *names) {
    for (const void *const *table = operators->tables; *table; table++)
        for (const char *row = *table; row_name(row); row += operators->row_bytes)
            LIST_PUSH(region, *names, row_name(row));
}

void import_block(Importer *im, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = region_vformat(im->region, format, arguments);
    va_end(arguments);
    LIST_PUSH(im->region, im->blockers, text);
}

bool import_block_port(Importer *im, const char *side, const char *name) {
    if (!im->error->failed) return false;
    const char *message = im->error->message;
    bool continues = strncmp(message, "is ", 3) == 0 || strncmp(message, "has ", 4) == 0;
    import_block(im, "%s '%.200s'%s %s", side, name, continues ? "" : ":", message);
    error_clear(im->error);
    return true;
}

void import_note(Importer *im, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = region_vformat(im->region, format, arguments);
    va_end(arguments);
    Strings *notes = &im->model->notes;
    for (int i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i], text) == 0) return;
    LIST_PUSH(im->region, *notes, text);
}

Layer *import_begin(Importer *im, const char *name, const char *type, int index) {
    Layer *layer = NEW(im->region, Layer);
    *layer = (Layer){.name = name ? name : "",
                     .type = type,
                     .index = index,
                     .position = im->model->layers.count};
    LIST_PUSH(im->region, im->model->layers, layer);
    im->b->origin = region_copy(im->region, &(Origin){layer, NULL}, sizeof(Origin));
    return layer;
}

bool import_end(Importer *im, Layer *layer, const Tensor *output) {
    im->b->origin = NULL;
    if (im->error->failed) {
        import_block(im, "%s: %s", layer_text(im->region, layer), im->error->message);
        error_clear(im->error);
        return false;
    }
    if (output) {
        layer->output_type = output->type;
        layer->output_shape = output->shape;
        if (!layer->output_name) layer->output_name = output->name;
    }
    return true;
}

Tensor *import_stand_in(Importer *im, Shape shape) {
    Random random = {(uint64_t)im->model->layers.count << 32 ^ (uint64_t)im->stand_ins++};
    float *data = builder_alloc(im->b, TYPE_F32, shape);
    for (int64_t i = 0, count = data ? shape_count(shape) : 0; i < count; i++)
        data[i] = random_uniform(&random, 0.01f, 0.99f);
    return build_constant(im->b, TYPE_F32, shape, NO_QUANT, data);
}

int64_t *import_ints(Builder *b, const Tensor *tensor, const char *what, int *count) {
    *count = 0;
    if (!tensor_is_fixed(tensor))
        builder_fail(b,
                     "%s depends on run-time data\n  fix that data with --input-value, or end the "
                     "model before it with --cut-output-tensors",
                     what);
    int64_t *values = builder_alloc(b, TYPE_I64, tensor->shape);
    if (!values) return NULL;
    for (int64_t i = 0, total = tensor_count(tensor); i < total; i++) {
        double value = element_get(tensor->type, tensor_data(tensor), i);
        if (value != trunc(value)) {
            builder_fail(b, "%s holds %g, which is not a whole number", what, value);
            return NULL;
        }
        values[i] = element_get_int(tensor->type, tensor_data(tensor), i);
    }
    *count = (int)tensor_count(tensor);
    return values;
}

const int64_t *import_exactly(Builder *b, const Tensor *tensor, const char *what, int count) {
    int found;
    const int64_t *values = import_ints(b, tensor, what, &found);
    if (values && found == count) return values;
    builder_fail(b, "%s has %d values, not %d", what, found, count);
    return NEW_ARRAY(b->region, int64_t, count);
}

unsigned import_axes(Builder *b, const Tensor *tensor, int rank) {
    int count;
    const int64_t *axes = import_ints(b, tensor, "the list of axes", &count);
    return builder_axes(b, axes, count, rank);
}

Shape import_shape(Builder *b, const Tensor *tensor, const char *what) {
    Shape shape = {0};
    int count;
    const int64_t *sizes = import_ints(b, tensor, what, &count);
    if (count > LIMIT_RANK)
        builder_fail(b, "%s has %d axes, past the limit of %d", what, count, LIMIT_RANK);
    for (; !builder_failed(b) && shape.rank < count; shape.rank++)
        shape.dim[shape.rank] = saturate_i32(sizes[shape.rank]);
    return shape;
}

/* All of them if the message has room, and else how many are left out. */
static void report_blockers(Importer *im) {
    if (im->error->failed) import_block(im, "%s", im->error->message);
    error_clear(im->error);
    if (im->blockers.count == 1) {
        error_set(im->error, "%s", im->blockers.items[0]);
        return;
    }
    Text text = text_new(im->region);
    text_format(&text, "%d things stand in the way:", im->blockers.count);
    int shown = 0;
    for (; shown < im->blockers.count && text.length < ERROR_BYTES - 2 * BLOCKER_BYTES; shown++) {
        text_add(&text, "\n  - ");
        const char *blocker = im->blockers.items[shown];
        for (int i = 0; blocker[i] && i < BLOCKER_BYTES; i++) {
            text_append(&text, blocker + i, 1);
            if (blocker[i] == '\n') text_add(&text, "    ");
        }
    }
    if (shown < im->blockers.count)
        text_format(&text, "\n  and %d more", im->blockers.count - shown);
    error_set(im->error, "%s", text.data);
}

static bool open_source(Importer *im, const Bytes *bytes) {
    if (bytes) {
        if (bytes->size > (size_t)LIMIT_FILE_BYTES)
            return FAIL(im->error, "%s: is larger than the limit of %s bytes", im->path,
                        with_commas(im->region, LIMIT_FILE_BYTES));
        uint8_t *copy = region_alloc_aligned(im->region, bytes->size + 1);
        if (bytes->size) memcpy(copy, bytes->data, bytes->size);
        im->bytes = (Bytes){copy, bytes->size};
        return true;
    }
    im->is_folder = path_is_folder(im->path);
    im->folder = im->is_folder ? im->path : path_folder(im->region, im->path);
    im->bytes.data = region_alloc_aligned(im->region, 1);
    return im->is_folder || file_read(im->region, im->path, &im->bytes, im->error);
}

static void refuse_unknown(Importer *im) {
    static const char pointer[] = "version https://git-lfs";
    if (strncmp((const char *)im->bytes.data, pointer, sizeof pointer - 1) == 0)
        error_set(
            im->error,
            "this is a Git LFS pointer, not the model\n  fetch the model with `git lfs pull`");
    error_set(im->error, "%s\n  ingot reads TFLite, ONNX, Keras, TF.js and Core ML models",
              im->is_folder    ? "this folder holds no model"
              : im->bytes.size ? "this is no known kind of model, or its start is damaged"
                               : "the file is empty");
}

static void import_as(Importer *im, const Format *format) {
    im->model->format = format->name;
    format->import(im);
    if (im->input_names.count) import_check_input_names(im);
    if (!im->error->failed && !im->blockers.count && !im->layers_only) {
        if (!im->b->graph->outputs.count) error_set(im->error, "the model has no outputs");
        im->model->graph = builder_finish(im->b);
    }
    if (im->blockers.count) report_blockers(im);
}

const Model *import_model(Region *region, const Format *const *formats, int format_count,
                          const char *path, const Bytes *bytes, const ImportOptions *options,
                          Error *error) {
    Importer im = {.region = region,
                   .error = error,
                   .b = builder_new(region, error),
                   .model = NEW(region, Model),
                   .options = options ? options : NEW(region, ImportOptions),
                   .path = region_string(region, path, strlen(path))};
    im.model->path = im.path;
    if (!open_source(&im, bytes)) return NULL;
    int found = 0;
    while (found < format_count && !(formats[found]->recognise && formats[found]->recognise(&im)))
        found++;
    if (found < format_count)
        import_as(&im, formats[found]);
    else
        refuse_unknown(&im);
    error_prefix(error, "%s", path);
    return error->failed ? NULL : im.model;
}
