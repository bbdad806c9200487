/* The samples that training draws on, each read when it is needed. */
#pragma once

#include "data/samples.h"

/* An input's samples, or an output's targets. */
typedef struct {
    SampleSource source;
    int32_t classes; /* if not 0, the source holds class numbers, which become one-hot rows */
    bool is_binary;  /* targets of a binary cross-entropy, which lie from 0 to 1 */
} Column;

typedef struct {
    LIST(Column) columns; /* the inputs, then the targets */
    int64_t count;
    Strings labels; /* the names of the classes, if the data gives them */
    bool is_sorted; /* perhaps by class, so its end is no fair sample of it */
} Dataset;

/* Add the inputs first. `format` is that of one sample of the input or the output. */
bool dataset_add_input(Region *region, Dataset *dataset, const char *path,
                       const SampleFormat *format, Error *error);
bool dataset_add_target(Region *region, Dataset *dataset, const char *path,
                        const SampleFormat *format, Error *error);

typedef struct {
    const char *path; /* a folder with a subfolder for each class, or a CSV file */
    SampleFormat input, output;
    bool has_classes; /* the loss is one of classes */
} LabelledData;

bool dataset_open_labelled(Region *region, const LabelledData *data, Dataset *dataset,
                           Error *error);

/* The names that the data gives to the values of an input; empty if it gives none. */
Strings dataset_column_names(const Dataset *dataset, int input);

/* Writes one sample of a column, as the model takes it. */
bool dataset_get(Region *region, const Column *column, int64_t index, void *sample, Error *error);
