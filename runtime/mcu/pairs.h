/* Int8 sums, differences and products, where the second operand has the first one's shape, or is
 * one vector for all its pixels, or one value. */
#pragma once

#include "filters.h"

/* The routine takes this many elements at a time. */
#define PAIR_BLOCK 8
/* A short operand is repeated on the stack, up to this length, to make longer runs. */
#define PAIR_REPEATS 128

/* A row has `count` elements. If there is a `period`, `y` is one row of so many, which is repeated
 * to the length `run` if that is longer.
 *
 * A sum is (x * a + y * b + constant) >> shift. A product is (x + a) * (y + b), times `constant`
 * with 31 fraction bits and divided by 2^shift, each rounded, plus `zero`. */
#define BYTE_PAIRS_FIELDS(X) \
    X(Rows, x)               \
    X(Rows, y)               \
    X(Rows, out)             \
    X(int32_t, count)        \
    X(int32_t, period)       \
    X(int32_t, run)          \
    X(int32_t, a)            \
    X(int32_t, b)            \
    X(int32_t, constant)     \
    X(int32_t, shift)        \
    X(int32_t, zero)         \
    X(int32_t, low)          \
    X(int32_t, high)         \
    X(Constant, routine)
typedef struct {
    BYTE_PAIRS_FIELDS(FIELD)
} BytePairs;

INLINE void combine_run(const BytePairs *p, const int8_t *x, const int8_t *y, int8_t *out,
                        int32_t count, int32_t multiplies) {
    const int32_t a = p->a, b = p->b, constant = p->constant, shift = p->shift;
    const int32_t zero = p->zero, low = p->low, high = p->high;
    const int32_t blocks = can_call(p->routine) ? count / PAIR_BLOCK : 0;
    if (blocks) AS_FUNCTION(Routine, p->routine)(x, out, y, blocks, NULL);
    for (int32_t i = blocks * PAIR_BLOCK; i < count; i++) {
        const int32_t value = multiplies
                                  ? scale_down((x[i] + a) * (y[i] + b), constant, -shift, 1) + zero
                                  : (x[i] * a + y[i] * b + constant) >> shift;
        out[i] = (int8_t)min_i32(max_i32(value, low), high);
    }
}

INLINE void combine_bytes(const BytePairs *p, uint8_t *arena, int32_t begin, int32_t end,
                          int32_t multiplies) {
    int8_t repeats[PAIR_REPEATS];
    const int32_t repeated = p->run > p->period;
    for (int32_t at = 0; repeated && at < p->run; at += max_i32(at, p->period))
        memcpy(repeats + at, at ? repeats : rows_in(arena, &p->y, 0),
               (size_t)(at ? min_i32(at, p->run - at) : p->period));
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->x, row, row + rows_unwrapped(&p->out, row, end));
        if (!p->period) rows = rows_unwrapped(&p->y, row, row + rows);
        const int8_t *x = rows_in(arena, &p->x, row), *y = rows_in(arena, &p->y, row);
        int8_t *out = rows_out(arena, &p->out, row);
        for (int32_t at = 0, run, total = rows * p->count; at < total; at += run) {
            run = p->period ? min_i32(p->run, total - at) : total;
            combine_run(p, x + at, repeated ? repeats : y, out + at, run, multiplies);
        }
    }
}

KERNEL void pairs_add_i8(const BytePairs *p, uint8_t *arena, int32_t begin, int32_t end) {
    combine_bytes(p, arena, begin, end, 0);
}

KERNEL void pairs_multiply_i8(const BytePairs *p, uint8_t *arena, int32_t begin, int32_t end) {
    combine_bytes(p, arena, begin, end, 1);
}
