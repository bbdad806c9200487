/* Data that carries its own labels: a folder for each class, or a column of a table. */
#include "train/dataset.h"

#include "base/text.h"
#include "data/classes.h"
#include "data/labels.h"
#include "os/file.h"

/* One number for each sample, which is a class unless the output is one value. */
static bool add_numbers(Region *region, const LabelledData *data, Array numbers, Dataset *dataset) {
    Column column = {{data->path, data->output, dataset->count,
                      .array = region_copy(region, &numbers, sizeof numbers)},
                     .classes =
                         shape_last(data->output.shape) > 1 ? shape_last(data->output.shape) : 0};
    column.source.format.shape = SHAPE(1);
    LIST_PUSH(region, dataset->columns, column);
    return true;
}

/* The classes are shown, since one too many is often a slip of spelling. */
static bool check_class_count(Region *region, const LabelledData *data, Strings classes,
                              Error *error) {
    enum { MOST_SHOWN = 12 };
    int32_t outputs = shape_last(data->output.shape);
    if (classes.count == outputs || (classes.count == 2 && outputs == 1)) return true;
    Text shown = text_new(region);
    for (int i = 0; i < classes.count && i <= MOST_SHOWN; i++)
        text_format(&shown, i < MOST_SHOWN ? " '%s'" : " ...", classes.items[i]);
    return FAIL(error,
                "%s: has %d classes, and the model has %d\n  give --classes %d for a new last "
                "layer, if these are right:%s",
                data->path, classes.count, outputs, classes.count, shown.data);
}

/* A model that names its classes keeps their order, and the data may lack some. */
static bool add_names(Region *region, const LabelledData *data, Strings names, Dataset *dataset,
                      Error *error) {
    dataset->labels =
        data->output.names.count ? data->output.names : labels_distinct(region, names);
    if (!check_class_count(region, data, dataset->labels, error)) return false;
    Array numbers;
    int unknown = classes_number(region, dataset->labels, names, &numbers);
    if (unknown < 0) return add_numbers(region, data, numbers, dataset);
    return FAIL(error,
                "%s: the model has no class '%s'\n  use its labels, such as '%s', or give "
                "--classes %d for a new last layer",
                data->path, names.items[unknown], dataset->labels.items[0],
                labels_distinct(region, names).count);
}

static bool open_folders(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    if (!dataset_add_input(region, dataset, data->path, &data->input, error)) return false;
    const SampleSource *source = &dataset->columns.items[0].source;
    Strings names;
    return classes_of_files(region, data->path, samples_files(region, source), &names, error) &&
           add_names(region, data, names, dataset, error);
}

static bool open_table(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    SampleFormat format = data->input;
    format.classes = data->output.names;
    if (!format.recording.label_column)
        return FAIL(error, "%s: which column holds the labels?\n  name it with --label-column",
                    data->path);
    if (!dataset_add_input(region, dataset, data->path, &format, error)) return false;
    const Table *labels = dataset->columns.items[0].source.labels;
    Strings names = labels_text(region, labels);
    if (data->has_classes && labels_are_names(region, names, format.classes))
        return add_names(region, data, names, dataset, error);
    Array numbers;
    if (labels_as_numbers(region, labels, &numbers, error))
        return add_numbers(region, data, numbers, dataset);
    error_prefix(error, "%s", data->path);
    return false;
}

bool dataset_open_labelled(Region *region, const LabelledData *data, Dataset *dataset,
                           Error *error) {
    *dataset = (Dataset){.is_sorted = true};
    int64_t values = shape_count(data->output.shape);
    if (values != (data->has_classes ? shape_last(data->output.shape) : 1))
        return FAIL(error, "%s: gives one label a sample, but %s is %s\n  give -i and --targets",
                    data->path, data->output.name, shape_text(region, data->output.shape));
    return (path_is_folder(data->path) ? open_folders : open_table)(region, data, dataset, error);
}
