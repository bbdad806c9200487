/* Labels are a table of one column, with a row for each sample. Messages do not name the file. */
#pragma once

#include "data/table.h"

/* Splits a table into the format's label column, and the numbers in the others. */
bool table_labelled(Region *region, Table *table, const SampleFormat *format, Array *features,
                    Table *labels, Error *error);

Strings labels_text(Region *region, const Table *labels);
/* Sorted bytewise. */
Strings labels_distinct(Region *region, Strings names);
/* Numbers are the classes' own, unless the model has them all as names. */
bool labels_are_names(Region *region, Strings labels, Strings classes);
/* These two give [samples, 1]. The second takes the names of the output's classes too. */
bool labels_as_numbers(Region *region, const Table *labels, Array *numbers, Error *error);
bool labels_as_expected(Region *region, const Table *labels, const SampleFormat *output,
                        Array *numbers, Error *error);
