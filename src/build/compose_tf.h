/* Ways of moving data that are TensorFlow's own, for the formats that descend from it. */
#pragma once

#include "build/compose.h"

/* Bit k of a mask is about entry k of the arrays. */
typedef struct {
    const int64_t *begin, *end, *strides;
    int count;
    int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
} StridedSlice;

Tensor *build_strided_slice(Builder *b, Tensor *x, const StridedSlice *slice);

/* `block` has a size for each of the `axes` that follow the batch; `paddings` and `crops` a pair.
 * `value` is as stored. */
Tensor *build_space_to_batch(Builder *b, Tensor *x, const int64_t *block, const int64_t *paddings,
                             int axes, double value);
Tensor *build_batch_to_space(Builder *b, Tensor *x, const int64_t *block, const int64_t *crops,
                             int axes);
