#include "train/dataset.h"

#include "base/text.h"
#include "data/array.h"
#include "data/recording.h"

#include <string.h>

bool dataset_add_input(Region *region, Dataset *dataset, const char *path,
                       const SampleFormat *format, Error *error) {
    Column column = {0};
    if (!samples_open(region, path, format, &column.source, error)) return false;
    if (dataset->columns.count && column.source.count != dataset->count)
        return FAIL(error,
                    "%s: holds %s samples, and %s holds %s\n  give every input the same number",
                    path, with_commas(region, column.source.count),
                    dataset->columns.items[0].source.path, with_commas(region, dataset->count));
    dataset->count = column.source.count;
    LIST_PUSH(region, dataset->columns, column);
    return true;
}

bool dataset_add_target(Region *region, Dataset *dataset, const char *path,
                        const SampleFormat *format, Error *error) {
    SampleFormat numbers = *format;
    numbers.shape.dim[numbers.shape.rank - 1] = 1;
    Error first = {0}, second = {0};
    Column whole = {0}, sparse = {.classes = shape_last(format->shape)};
    bool opens = samples_open(region, path, format, &whole.source, &first);
    if (opens && whole.source.count == dataset->count) {
        LIST_PUSH(region, dataset->columns, whole);
    } else if (samples_open(region, path, &numbers, &sparse.source, &second) &&
               sparse.source.count == dataset->count) {
        LIST_PUSH(region, dataset->columns, sparse);
    } else if (!opens && second.failed) {
        error_set(error, "%s", first.message);
    } else {
        error_set(error,
                  "%s: does not hold targets for %s samples\n  give each a value of %s, %s, or "
                  "class numbers in place of its last axis",
                  path, with_commas(region, dataset->count), format->name,
                  shape_text(region, format->shape));
    }
    return !error->failed;
}

Strings dataset_column_names(const Dataset *dataset, int input) {
    const SampleSource *source = &dataset->columns.items[input].source;
    if (source->recording && !source->recording->is_sound)
        return source->recording->clips.items[0].frames->columns;
    /* The heading of one long column is no name for each of a sample's values. */
    if (!source->array ||
        (source->array->columns.count == 1 && shape_count(source->format.shape) > 1))
        return (Strings){0};
    return source->array->columns;
}

static bool check_binary(Region *region, const SampleSource *source, int64_t index,
                         const float *values, Error *error) {
    const float rounding = 1e-5F; /* of pixels that were scaled */
    for (int64_t i = 0, count = shape_count(source->format.shape); i < count; i++)
        if (values[i] < -rounding || values[i] > 1 + rounding)
            return FAIL(error,
                        "%s: sample %s has the label %g, and binary cross-entropy takes 0 to 1\n  "
                        "number the two classes 0 and 1, or give them names",
                        source->path, with_commas(region, index), values[i]);
    return true;
}

bool dataset_get(Region *region, const Column *column, int64_t index, void *sample, Error *error) {
    if (!samples_get(region, &column->source, index, sample, error)) return false;
    if (!column->classes)
        return !column->is_binary || check_binary(region, &column->source, index, sample, error);
    /* The numbers lie at the start, so the rows are made from the end. */
    float *values = sample;
    for (int64_t i = shape_count(column->source.format.shape); i-- > 0;) {
        float number = values[i];
        if (!(number >= 0 && number < (float)column->classes && number == (float)(int32_t)number))
            return FAIL(error, "%s: sample %s has the class %g\n  number the classes from 0 to %d",
                        column->source.path, with_commas(region, index), number,
                        column->classes - 1);
        memset(values + i * column->classes, 0, (size_t)column->classes * sizeof *values);
        values[i * column->classes + (int32_t)number] = 1;
    }
    return true;
}
