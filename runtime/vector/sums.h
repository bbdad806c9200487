/* The long sums of ../sums.h, in each lane. */
#pragma once

#include "../portable/sums.h"
#include "simd/simd.h"

typedef struct {
    Vector sum, excess;
} RunningVector;

INLINE RunningVector vf_running_plus(RunningVector old, Vector term) {
    const Vector corrected = vf_sub(term, old.excess), sum = vf_add(old.sum, corrected);
    const Vector finite = vi_add(vf_abs(sum), vi_splat(-0x7f800000));
    RunningVector next = {sum,
                          v_by_sign(finite, vf_sub(vf_sub(sum, old.sum), corrected), v_zero())};
    return next;
}

/* Runs a statement for each block of up to `most` of `count` things. It finds the block in `first`
 * and `length`, and adds to `block_sum`. `result` becomes the sum of those. */
#define SUM_VECTOR_BLOCKS(result, count, most, ...)                         \
    do {                                                                    \
        RunningVector running = {v_zero(), v_zero()};                       \
        for (int32_t first = 0, length; first < (count); first += length) { \
            Vector block_sum = v_zero();                                    \
            length = min_i32((count)-first, most);                          \
            __VA_ARGS__;                                                    \
            if (USUALLY(first == 0))                                        \
                running.sum = block_sum;                                    \
            else                                                            \
                running = vf_running_plus(running, block_sum);              \
        }                                                                   \
        result = running.sum;                                               \
    } while (0)

/* Along `count` neighbours, into every lane of `result`. The statement is FOR_EACH_PART's, with its
 * lanes from `first + i`. */
#define SUM_ALONG(result, count, ...)                                \
    do {                                                             \
        SUM_VECTOR_BLOCKS(result, count, (SUM_BLOCK * VECTOR_LANES), \
                          FOR_EACH_PART(length, __VA_ARGS__));       \
        result = vf_sum_across(result, VECTOR_LANES);                \
    } while (0)
