/* Data that carries its own labels: a folder for each class, or a column of a table. */
#include "train/dataset.h"

#include "base/map.h"
#include "base/text.h"
#include "data/table.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static Strings distinct(Region *region, Strings names) {
    Strings sorted = {region_copy(region, names.items, (size_t)names.count * sizeof *names.items),
                      0, names.count};
    qsort(sorted.items, (size_t)names.count, sizeof *names.items, compare_names);
    for (int i = 0; i < names.count; i++)
        if (!sorted.count || strcmp(sorted.items[i], sorted.items[sorted.count - 1]) != 0)
            sorted.items[sorted.count++] = sorted.items[i];
    return sorted;
}

/* One number for each sample, which is a class unless the output is one value. */
static bool add_numbers(Region *region, const LabelledData *data, Array numbers, Dataset *dataset) {
    Column column = {{data->path, data->output, dataset->count,
                      .array = region_copy(region, &numbers, sizeof numbers)},
                     shape_last(data->output.shape) > 1 ? shape_last(data->output.shape) : 0};
    column.source.format.shape = SHAPE(1);
    LIST_PUSH(region, dataset->columns, column);
    return true;
}

static bool check_class_count(const LabelledData *data, int count, Error *error) {
    int32_t outputs = shape_last(data->output.shape);
    return count == outputs || (count == 2 && outputs == 1) ||
           FAIL(
               error,
               "%s: has %d classes, and the model has %d\n  give --classes %d for a new last layer",
               data->path, count, outputs, count);
}

/* A model that names its classes keeps their order, and the data may lack some. */
static bool add_names(Region *region, const LabelledData *data, Strings names, Dataset *dataset,
                      Error *error) {
    dataset->labels = data->labels.count ? data->labels : distinct(region, names);
    if (!check_class_count(data, dataset->labels.count, error)) return false;
    Map places = {0};
    for (int i = 0; i < dataset->labels.count; i++)
        map_put(region, &places, dataset->labels.items[i], &dataset->labels.items[i]);
    int32_t *classes = NEW_ARRAY(region, int32_t, names.count);
    for (int i = 0; i < names.count; i++) {
        const char **place = map_get(&places, names.items[i]);
        if (!place)
            return FAIL(error,
                        "%s: the model has no class '%s'\n  use its labels, such as '%s', or give "
                        "--classes %d for a new last layer",
                        data->path, names.items[i], data->labels.items[0],
                        distinct(region, names).count);
        classes[i] = (int32_t)(place - dataset->labels.items);
    }
    Array numbers = {encoding_of(TYPE_I32), (const uint8_t *)classes, 1, .dim = {names.count}};
    array_lay_out(&numbers, false);
    return add_numbers(region, data, numbers, dataset);
}

static bool open_folders(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    if (data->label_column)
        return FAIL(error, "%s: is a folder, and --label-column is for a CSV file", data->path);
    if (!dataset_add_input(region, dataset, data->path, &data->input, error)) return false;
    const Strings *images = &dataset->columns.items[0].source.images;
    size_t prefix = strlen(path_join(region, data->path, "x")) - 1;
    Strings names = {0};
    for (int i = 0; i < images->count; i++) {
        const char *inside = images->items[i] + prefix, *slash = strchr(inside, '/');
        if (!slash)
            return FAIL(error,
                        "%s: lies in no class's folder\n  put each image in a subfolder named "
                        "after its class",
                        images->items[i]);
        LIST_PUSH(region, names,
                  printable(region, region_string(region, inside, (size_t)(slash - inside))));
    }
    return add_names(region, data, names, dataset, error);
}

/* Moves a cell out of a row. It is "" if the row is too short. */
static const char *take_cell(Region *region, TableRow *row, int32_t column) {
    Text rest = text_new(region);
    const char *cell = row->cells, *taken = "";
    for (int32_t i = 0; i < row->width; i++, cell += strlen(cell) + 1) {
        if (i == column) taken = cell;
        if (i != column) text_append(&rest, cell, strlen(cell) + 1);
    }
    row->width -= column < row->width;
    row->cells = rest.data;
    return taken;
}

/* From 0; or -1. */
static int32_t find_column(const TableRow *first, const char *wanted) {
    const char *cell = first->cells;
    for (int32_t i = 0; i < first->width; i++, cell += strlen(cell) + 1)
        if (strcmp(cell, wanted) == 0 && strspn(cell, "0123456789") < strlen(cell)) return i;
    char *end;
    long number = strtol(wanted, &end, 10);
    return *end || number < 1 || number > first->width ? -1 : (int32_t)number - 1;
}

static bool is_number(const char *cell) {
    return strspn(cell, "0123456789+-.,eE") == strlen(cell) && strpbrk(cell, "0123456789");
}

static bool add_label_cells(Region *region, const LabelledData *data, Table labels,
                            Dataset *dataset, Error *error) {
    Strings names = {0};
    bool are_numbers = true;
    for (int i = 0; i < labels.rows.count; i++) {
        const TableRow *row = &labels.rows.items[i];
        if (!*row->cells)
            return FAIL(error, "%s: line %d has no label\n  fill it in, or remove the row",
                        data->path, row->line);
        are_numbers &= is_number(row->cells);
        LIST_PUSH(region, names, printable(region, row->cells));
    }
    bool are_known = false;
    for (int i = 0; names.count && i < data->labels.count; i++)
        are_known |= strcmp(data->labels.items[i], names.items[0]) == 0;
    if (data->has_classes && (!are_numbers || are_known))
        return add_names(region, data, names, dataset, error);
    Array numbers;
    if (!table_numbers(region, &labels, &numbers, error) || numbers.dim[0] != dataset->count) {
        error_set(error, "the labels are not all numbers");
        error_prefix(error, "%s", data->path);
        return false;
    }
    return add_numbers(region, data, numbers, dataset);
}

static bool split_table(Region *region, const LabelledData *data, Table *table, Table *labels,
                        Array *features, Error *error) {
    if (!data->label_column)
        return FAIL(error, "which column holds the labels?\n  name it with --label-column");
    int32_t column = table->rows.count ? find_column(table->rows.items, data->label_column) : -1;
    if (column < 0)
        return FAIL(error,
                    "has no column '%s'\n  give a heading from its first line, or a number from 1",
                    printable(region, data->label_column));
    for (int i = 0; i < table->rows.count; i++) {
        TableRow *row = &table->rows.items[i];
        LIST_PUSH(region, labels->rows, (TableRow){row->line, 1, take_cell(region, row, column)});
        const char *cell = row->cells;
        int32_t filled = 0;
        for (int32_t k = 0; k < row->width; k++, cell += strlen(cell) + 1) filled += *cell != 0;
        if (!filled) return FAIL(error, "line %d has nothing but its label", row->line);
    }
    if (!table_numbers(region, table, features, error)) return false;
    if (features->dim[1] != shape_count(data->input.shape))
        return FAIL(error, "has %lld columns beside the labels, and %s takes %lld values",
                    (long long)features->dim[1], data->input.name,
                    (long long)shape_count(data->input.shape));
    labels->rows.items += labels->rows.count - features->dim[0];
    labels->rows.count = (int)features->dim[0];
    return array_fit(region, features, &data->input, error);
}

static bool open_table(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    Bytes bytes;
    Table table, labels = {0};
    Array *features = NEW(region, Array);
    if (!file_read(region, data->path, &bytes, error)) return false;
    if (!table_read(region, bytes, &table, error) ||
        !split_table(region, data, &table, &labels, features, error)) {
        error_prefix(error, "%s", data->path);
        return false;
    }
    dataset->count = labels.rows.count;
    LIST_PUSH(region, dataset->columns,
              (Column){{data->path, data->input, dataset->count, .array = features}, 0});
    return add_label_cells(region, data, labels, dataset, error);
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
