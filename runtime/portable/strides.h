/* A walk through one row: `blocks` blocks of `runs` runs of `count` elements. A block's number is
 * an index into `rank` further axes, which few walks need. */
#pragma once

#include "core.h"

#define EXTENT_FIELDS(X) \
    X(int32_t, count)    \
    X(int32_t, runs)     \
    X(int32_t, blocks)   \
    X(int32_t, rank)     \
    X(Int32s, sizes)
typedef struct {
    EXTENT_FIELDS(FIELD)
} Extent;

/* How far an operand moves, in elements, along each axis of the walk. */
#define STRIDES_FIELDS(X) \
    X(int32_t, step)      \
    X(int32_t, run)       \
    X(Int32s, outer)
typedef struct {
    STRIDES_FIELDS(FIELD)
} Strides;

INLINE int32_t block_start(const Extent *extent, const Strides *strides, int32_t block) {
    int32_t start = 0;
    for (int32_t axis = extent->rank - 1; axis >= 0; axis--) {
        start += block % extent->sizes[axis] * strides->outer[axis];
        block /= extent->sizes[axis];
    }
    return start;
}
