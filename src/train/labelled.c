/* Data that carries its own labels: a folder for each class, or a column of a table. */
#include "train/dataset.h"

#include "base/text.h"
#include "data/classes.h"
#include "data/table.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    dataset->labels = data->output.names.count ? data->output.names : distinct(region, names);
    if (!check_class_count(region, data, dataset->labels, error)) return false;
    Array numbers;
    int unknown = classes_number(region, dataset->labels, names, &numbers);
    if (unknown < 0) return add_numbers(region, data, numbers, dataset);
    return FAIL(error,
                "%s: the model has no class '%s'\n  use its labels, such as '%s', or give "
                "--classes %d for a new last layer",
                data->path, names.items[unknown], dataset->labels.items[0],
                distinct(region, names).count);
}

static bool open_folders(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    if (data->label_column)
        return FAIL(error, "%s: is a folder, and --label-column is for a CSV file", data->path);
    if (!dataset_add_input(region, dataset, data->path, &data->input, error)) return false;
    Strings names;
    return classes_of_images(region, data->path, dataset->columns.items[0].source.images, &names,
                             error) &&
           add_names(region, data, names, dataset, error);
}

/* Moves a cell out of a row. It is "" if the row is too short. */
static const char *take_cell(Region *region, TableRow *row, int32_t column) {
    Text rest = text_new(region);
    const char *cell = row->cells, *taken = "";
    for (int32_t i = 0; i < row->width; i++, cell = cell_next(cell)) {
        if (i == column) taken = cell;
        if (i != column) text_append(&rest, cell, strlen(cell) + 1);
    }
    row->width -= column < row->width;
    row->cells = rest.data;
    return taken;
}

static void drop_rows(Table *table, int count) {
    table->rows.items += count;
    table->rows.count -= count;
}

/* In another case only if none has it exactly. */
static int32_t find_heading(const TableRow *row, const char *wanted) {
    int32_t found = -1;
    const char *cell = row->cells;
    for (int32_t i = 0; i < row->width; i++, cell = cell_next(cell)) {
        if (strcmp(cell, wanted) == 0) return i;
        if (strcasecmp(cell, wanted) == 0) found = i;
    }
    return found;
}

/* From 0; or -1. Titles are dropped, and a row in which the heading is found is the header. */
static int32_t find_label_column(Table *table, const char *wanted) {
    bool is_place = !wanted[strspn(wanted, "0123456789")];
    int row = 0;
    for (; row < table->rows.count; row++) {
        int32_t column = is_place ? -1 : find_heading(&table->rows.items[row], wanted);
        if (column >= 0) {
            drop_rows(table, row);
            table->has_header = true;
            return column;
        }
        if (!table_is_heading(table, row)) break;
    }
    long number = strtol(wanted, NULL, 10);
    if (!is_place || row == table->rows.count || number < 1 ||
        number > table->rows.items[row].width)
        return -1;
    for (; row && table->rows.items[0].width < table->rows.items[row].width; row--)
        drop_rows(table, 1);
    return (int32_t)number - 1;
}

static bool is_number(const char *cell) {
    return strspn(cell, "0123456789+-.,eE") == strlen(cell) && strpbrk(cell, "0123456789");
}

static bool has_name(Strings names, const char *name) {
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

/* Among words, "None" or "NA" may be a class; among numbers it is a label that is missing. */
static bool check_labels(const LabelledData *data, const Table *labels, Strings names,
                         Error *error) {
    bool has_words = false;
    for (int i = 0; i < names.count; i++)
        has_words |= !is_number(names.items[i]) && !cell_is_missing(names.items[i]);
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool is_missing = !*name || cell_is_error(name) || (!has_words && cell_is_missing(name));
        if (is_missing && !has_name(data->output.names, name))
            return FAIL(error, "line %d has no label, only '%s'\n  fill it in, or remove the row",
                        labels->rows.items[i].line, name);
    }
    return true;
}

/* Without a header, a first label that never comes again, where others do, may be a heading. */
static bool check_first_label(Region *region, const LabelledData *data, const Table *labels,
                              Strings names, Error *error) {
    enum { USUAL_REPEATS = 4 };
    Strings rest = {names.items + 1, names.count - 1, 0};
    return is_number(names.items[0]) || has_name(rest, names.items[0]) ||
           has_name(data->output.names, names.items[0]) || !rest.count ||
           rest.count < USUAL_REPEATS * distinct(region, rest).count ||
           FAIL(error,
                "line %d alone has the label '%s', and may be either a header or a sample\n  if it "
                "is a header, give --label-column '%s'; if not, put a header above it",
                labels->rows.items[0].line, names.items[0], names.items[0]);
}

/* Moves the labels out of the table, and reads what is left. */
static bool split_table(Region *region, const LabelledData *data, Table *table, Table *labels,
                        Array *features, Error *error) {
    if (!data->label_column)
        return FAIL(error, "which column holds the labels?\n  name it with --label-column");
    int32_t column = find_label_column(table, data->label_column);
    if (column < 0)
        return FAIL(error,
                    "has no column '%s'\n  give a heading from its header, or a number from 1",
                    printable(region, data->label_column));
    if (column == 0 && table->disabled_line &&
        !is_number(table->rows.items[table->rows.count - 1].cells))
        return FAIL(error,
                    "line %d may be either a comment or a sample whose class starts with #\n  "
                    "remove it, or put its class in quotation marks",
                    table->disabled_line);
    if (!table_check_start(table, &data->input, error)) return false;
    *labels = (Table){.locale = table->locale};
    take_cell(region, &table->comment, column);
    for (int i = 0; i < table->rows.count; i++) {
        TableRow *row = &table->rows.items[i];
        LIST_PUSH(
            region, labels->rows,
            (TableRow){.line = row->line, .width = 1, .cells = take_cell(region, row, column)});
        const char *cell = row->cells;
        int32_t filled = 0;
        for (int32_t k = 0; k < row->width; k++, cell = cell_next(cell)) filled += *cell != 0;
        if (!filled) return FAIL(error, "line %d has nothing but its label", row->line);
    }
    if (!table_numbers(region, table, &data->input, features, error)) return false;
    if (features->dim[1] != shape_count(data->input.shape))
        return FAIL(error, "has %lld columns beside the labels, and %s takes %lld values",
                    (long long)features->dim[1], data->input.name,
                    (long long)shape_count(data->input.shape));
    return array_fit(region, features, &data->input, error);
}

/* The labels of the last `count` rows, which are the samples. */
static bool read_labels(Region *region, const LabelledData *data, Table *labels, int count,
                        Strings *names, Error *error) {
    const TableRow *rows = labels->rows.items;
    int headings = labels->rows.count - count;
    drop_rows(labels, headings);
    for (int i = 0; i < count; i++)
        LIST_PUSH(region, *names, printable(region, labels->rows.items[i].cells));
    if (headings > 1 && has_name(*names, rows[headings - 1].cells))
        return FAIL(error, "line %d has a label and no numbers\n  fill them in, or remove the row",
                    rows[headings - 1].line);
    return check_labels(data, labels, *names, error) &&
           (headings || check_first_label(region, data, labels, *names, error));
}

/* Numbers are the classes' own, unless the model has them all as names. */
static bool are_names(Region *region, const LabelledData *data, Strings names) {
    for (int i = 0; i < names.count; i++)
        if (!is_number(names.items[i])) return true;
    return classes_number(region, data->output.names, names, &(Array){0}) < 0;
}

static bool read_numbers(Region *region, const LabelledData *data, const Table *labels,
                         Array *numbers, Error *error) {
    /* Under a header of its own, no label can be taken for one. */
    Table table = {.separator = ';', .has_header = true, .locale = labels->locale};
    LIST_PUSH(region, table.rows, (TableRow){.width = 1, .cells = "label"});
    for (int i = 0; i < labels->rows.count; i++)
        LIST_PUSH(region, table.rows, labels->rows.items[i]);
    SampleFormat format = {.name = data->output.name, .shape = SHAPE(1), .is_output = true};
    return table_numbers(region, &table, &format, numbers, error) &&
           (numbers->dim[0] == labels->rows.count ||
            FAIL(error, "line %d: the label is not a number", labels->rows.items[0].line));
}

static bool open_table(Region *region, const LabelledData *data, Dataset *dataset, Error *error) {
    Bytes bytes;
    Table table, labels;
    Strings names = {0};
    Array *features = NEW(region, Array), numbers;
    if (!file_read(region, data->path, &bytes, error)) return false;
    bool ok = table_read(region, bytes, 0, &table, error) &&
              split_table(region, data, &table, &labels, features, error) &&
              read_labels(region, data, &labels, (int)features->dim[0], &names, error);
    bool by_name = ok && data->has_classes && are_names(region, data, names);
    if (!ok || (!by_name && !read_numbers(region, data, &labels, &numbers, error))) {
        error_prefix(error, "%s", data->path);
        return false;
    }
    dataset->count = names.count;
    LIST_PUSH(region, dataset->columns,
              (Column){.source = {data->path, data->input, dataset->count, .array = features}});
    return by_name ? add_names(region, data, names, dataset, error)
                   : add_numbers(region, data, numbers, dataset);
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
