/* Tensors whose length along one axis depends on the data, as a list of detections does. Such a
 * tensor has room for the most that there can be, and a count tells how many of its first entries
 * exist. What the others hold is of no meaning until they are filled, at an output. */
#pragma once

#include "formats/onnx/reader.h"

typedef struct Count {
    Tensor *value; /* int32 [1] */
    int32_t capacity;
    /* Unless its kind is MASKED_NOT, these are the cells of a mask. They may only lead to a
     * suppression: nothing bounds them but the mask's size, so they are not made an output. */
    Masked mask;
} Count;

/* The counts that a shape is worked out for. The others show which of its sizes are the count. */
enum { AT_CAPACITY, AT_ONE_MORE, AT_ZERO, AT_RUN_TIME, AT_COUNT };

typedef struct Sizes {
    const Count *count;
    Tensor *at[AT_COUNT]; /* all but the last are constants */
} Sizes;

/* The count of the true elements of a vector, which are its first. */
const Count *count_of(Builder *b, Tensor *exists, Masked mask);
/* The value's tensor, with `filler`, a scalar, in the entries that do not exist. */
Tensor *counted_fill(Builder *b, Value value, Tensor *filler);
/* Filled with -1 if it holds signed integers, and else with 0. */
Tensor *counted_output(Scope *scope, Value value);
/* Sets the error for a use that has no static form. */
Tensor *count_refuse(Builder *b, const Count *count);
