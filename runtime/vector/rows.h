/* Taking several rows of a band at once, as far as no ring wraps. */
#pragma once

#include "../portable/core.h"

/* How many rows from `row` lie back to back in both views, when a row of each has so many bytes. */
INLINE int32_t rows_flat(const Rows *in, int32_t in_bytes, const Rows *out, int32_t out_bytes,
                         int32_t row, int32_t end) {
    if (end - row == 1 || in->pitch != in_bytes || out->pitch != out_bytes) return 1;
    return rows_unwrapped(in, row, row + rows_unwrapped(out, row, end));
}
