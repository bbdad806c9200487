/* The operations that reductions fold their values with. */
#pragma once

#include "../portable/functions.h"
#include "simd/simd.h"

enum { FOLD_SUM, FOLD_MAX, FOLD_MIN, FOLD_INT_SUM, FOLD_INT_MAX, FOLD_INT_MIN };

INLINE Vector fold_start(int fold) {
    return fold == FOLD_MAX       ? vf_splat(-float_infinity())
           : fold == FOLD_MIN     ? vf_splat(float_infinity())
           : fold == FOLD_INT_MAX ? vi_splat(INT32_MIN)
           : fold == FOLD_INT_MIN ? vi_splat(INT32_MAX)
                                  : v_zero();
}

INLINE Vector fold_pair(Vector a, Vector b, int fold) {
    return fold == FOLD_SUM       ? vf_add(a, b)
           : fold == FOLD_MAX     ? vf_larger(b, a)
           : fold == FOLD_MIN     ? vf_smaller(b, a)
           : fold == FOLD_INT_SUM ? vi_add(a, b)
           : fold == FOLD_INT_MAX ? vi_max(a, b)
                                  : vi_min(a, b);
}

/* Into every lane. */
TEMPLATE Vector fold_across(Vector v, int fold) {
    UNROLL
    for (int level = 0; level < 4; level++)
        if (1 << level < VECTOR_LANES) v = fold_pair(v, v_swap(v, 1 << level), fold);
    return v;
}

/* Sets every lane of `result` to the fold of `count` values, which an expression in FOR_EACH_PART's
 * `i` and `part` gives. */
#define FOLD_ALONG(result, count, fold, values)                                               \
    do {                                                                                      \
        Vector folded = fold_start(fold);                                                     \
        FOR_EACH_PART(count, folded = v_keep(fold_pair(folded, values, fold), part, folded)); \
        result = fold_across(folded, fold);                                                   \
    } while (0)
