/* The values of a constant, a parameter or a state. On their way to a kernel, weights are often
 * transposed and then scaled. Those two steps are only noted, and taken when someone asks for the
 * values, so that a packer can go from the file's form to its own with no copy in between. */
#pragma once

#include "graph/encoding.h"

/* Element (r, c) of a float matrix is source[r * row_step + c * column_step] * factors[r]. */
typedef struct Deferral {
    const float *source;
    const float *factors; /* NULL for none */
    int32_t rows, columns, row_step, column_step;
    Region *region; /* where the values go if they are asked for */
    float *values;
} Deferral;

/* All of them, in order. */
const void *deferral_values(Deferral *deferral);

/* The same, of any tensor that has values. */
static inline const void *tensor_data(const Tensor *tensor) {
    return tensor->deferral ? deferral_values(tensor->deferral) : tensor->held;
}

/* These make no copy of the whole. */

/* An element as it is stored. */
double tensor_stored(const Tensor *tensor, int64_t index);
/* The value that an element stands for. */
double tensor_real(const Tensor *tensor, int64_t index);
/* Whether it is a constant or parameter whose every element is stored as `value`. */
bool tensor_is_all(const Tensor *tensor, double value);
/* Whether it is a constant, with elements that are all stored alike. */
static inline bool tensor_is_uniform(const Tensor *tensor) {
    return tensor->role == ROLE_CONSTANT && tensor_count(tensor) &&
           tensor_is_all(tensor, tensor_stored(tensor, 0));
}
/* Of floats, with a row for each index of the first axis: writes element c of row `first + i` to
 * to[c * step + i], for `count` rows. */
void tensor_interleave_rows(const Tensor *tensor, int32_t first, int32_t count, float *to,
                            int64_t step);
