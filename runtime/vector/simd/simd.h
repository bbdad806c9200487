/* One vocabulary over every instruction set; portable.h says what each word means. */
#pragma once

#include "avx2.h"
#include "avx512.h"
#include "neon.h"
#include "portable.h"

INLINE Vector v_splat_at(const void *word) {
    float bits;
    memcpy(&bits, word, sizeof bits);
    return vf_splat(bits);
}

INLINE Vector v_zero(void) {
    return vi_splat(0);
}

INLINE Vector vf_clamp(Vector x, Vector low, Vector high) {
    return vf_min(high, vf_max(low, x));
}

INLINE Vector vi_clamp(Vector x, Vector low, Vector high) {
    return vi_min(high, vi_max(low, x));
}

INLINE Vector v_sign_bit(Vector x) {
    return v_and(x, vi_splat(INT32_MIN));
}

INLINE Vector vf_abs(Vector x) {
    return v_and(x, vi_splat(INT32_MAX));
}

/* These two leave in each lane the total of its group of `width` lanes, a power of two. */
TEMPLATE Vector vf_sum_across(Vector v, int32_t width) {
    UNROLL
    for (int level = 0; level < 4; level++)
        if (1 << level < VECTOR_LANES && 1 << level < width) v = vf_add(v, v_swap(v, 1 << level));
    return v;
}

TEMPLATE Vector vf_max_across(Vector v, int32_t width) {
    UNROLL
    for (int level = 0; level < 4; level++)
        if (1 << level < VECTOR_LANES && 1 << level < width) v = vf_max(v, v_swap(v, 1 << level));
    return v;
}

INLINE float vf_first(Vector v) {
    float lanes[VECTOR_LANES];
    v_store(lanes, v);
    return lanes[0];
}

/* Runs a statement for each vector of `count` lanes, with `i` its first lane and `part` those that
 * exist. */
#define FOR_EACH_PART(count, ...)                                                      \
    do {                                                                               \
        const int32_t lanes_in_all = (count);                                          \
        int32_t i = 0;                                                                 \
        for (const Part part = v_part(VECTOR_LANES); i + VECTOR_LANES <= lanes_in_all; \
             i += VECTOR_LANES) {                                                      \
            __VA_ARGS__;                                                               \
        }                                                                              \
        if (i < lanes_in_all) {                                                        \
            const Part part = v_part(lanes_in_all - i);                                \
            __VA_ARGS__;                                                               \
        }                                                                              \
    } while (0)
