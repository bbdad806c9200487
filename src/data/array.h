/* Numbers as a file holds them, and how they become samples. Messages do not name the file. */
#pragma once

#include "data/samples.h"

typedef struct {
    char kind; /* as NumPy has it: 'f', 'i', 'u' or 'b' */
    int size;
    bool big_endian;
} Encoding;

enum { ARRAY_RANK = LIMIT_RANK + 2 };

typedef struct Array {
    Encoding encoding;
    const uint8_t *data; /* of any alignment */
    int rank;
    int64_t dim[ARRAY_RANK], stride[ARRAY_RANK]; /* strides count elements */
    const int32_t *lines;                        /* of a CSV file: each row's line in it */
    Strings columns;                             /* and its columns' names, if it has them */
    Strings times;                               /* and the cells of a clock that is left out */
    bool may_be_split_decimals;                  /* its two columns may be one, as in 21,5 */
    bool stored;                                 /* floats that stand for quantised integers */
} Array;

#define DECIMAL_COMMA_ADVICE "if this is one column with decimal commas, put the line 'sep=;' first"

Encoding encoding_of(Type type);
/* Sets the strides, for C's order or Fortran's. */
void array_lay_out(Array *array, bool fortran);
int64_t array_count(const Array *array);
/* Element `index` in C's order. A long double holds every 64-bit integer. */
long double array_get(const Array *array, int64_t index);
const char *array_shape_text(Region *region, const Array *array);
/* "line 3" or "sample 2, value 17", for samples of `size` values. */
const char *array_place(Region *region, const Array *array, int64_t index, int64_t size);

/* Checks that the array is whole samples, in their own layout, and of a type that can be read as
 * theirs. An array of windows becomes one of frames. */
bool array_fit(Region *region, Array *array, const SampleFormat *format, Error *error);
/* Whether its numbers are a quantised sample's stored integers, and not real values. */
bool array_is_stored(const Array *array, const SampleFormat *format);
bool array_sample(Region *region, const Array *array, const SampleFormat *format, int64_t index,
                  void *sample, Error *error);

/* Fills `samples`, which is zeroed and has its count, as samples_read_expected describes. */
bool array_expected(Region *region, Array *array, const SampleFormat *format, Samples samples,
                    bool *are_labels, Error *error);

/* The stored value nearest to a real one, not yet saturated. */
double format_quantize(const SampleFormat *format, double real);
