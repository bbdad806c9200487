/* Long sums of floats. A running sum drifts once it is far larger than its terms, so terms are
 * added in blocks, and the blocks by Kahan's method. */
#pragma once

#include "functions.h"

#define SUM_BLOCK 256

/* `excess` is what rounding has added to `sum`. */
typedef struct {
    float sum, excess;
} RunningSum;

INLINE RunningSum running_plus(RunningSum old, float term) {
    const float corrected = term - old.excess, sum = old.sum + corrected;
    RunningSum next = {sum, float_abs(sum) < float_infinity() ? sum - old.sum - corrected : 0};
    return next;
}

/* Sets `result` to the sum of `term`, an expression in `k`, for k below `count`. */
#define SUM_FLOATS(result, count, term)                                                 \
    do {                                                                                \
        RunningSum running = {0, 0};                                                    \
        for (int32_t k = 0; k < min_i32(count, SUM_BLOCK); k++) running.sum += term;    \
        for (int32_t k = SUM_BLOCK; k < (count);) {                                     \
            float block_sum = 0;                                                        \
            for (const int32_t stop = k + min_i32((count)-k, SUM_BLOCK); k < stop; k++) \
                block_sum += term;                                                      \
            running = running_plus(running, block_sum);                                 \
        }                                                                               \
        result = running.sum;                                                           \
    } while (0)
