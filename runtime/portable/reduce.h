/* Reductions along the middle axis of rows that are [outer, count, inner]. */
#pragma once

#include "integers.h"
#include "pool.h"

/* With a `height`, the reduction goes on over that many rows, keeping its partial results in
 * `sums`; a band then counts the input's rows. Float sums over many rows keep an `excess` too.
 * `total` is the number of elements behind each result. */
#define REDUCTION_FIELDS(X) \
    X(Rows, in)             \
    X(Rows, sums)           \
    X(Rows, excess)         \
    X(Rows, out)            \
    X(int32_t, outer)       \
    X(int32_t, count)       \
    X(int32_t, inner)       \
    X(int32_t, height)      \
    X(int32_t, total)       \
    X(int32_t, width)       \
    X(int32_t, in_zero)     \
    X(float, low)           \
    X(float, high)          \
    X(Requant, requant)
typedef struct {
    REDUCTION_FIELDS(FIELD)
} Reduction;

/* `load` reads element `at` of `in`; `combine` is an expression in `sum` and `value`; `store` puts
 * `sum` at element `to` of `out`. */
#define REDUCE(Sum, load, combine, store)                                              \
    for (int32_t row = begin; row < end; row++) {                                      \
        const void *in = rows_in(arena, &p->in, row);                                  \
        void *out = rows_out(arena, &p->out, row);                                     \
        Sum *sums = p->height ? rows_out(arena, &p->sums, 0) : NULL;                   \
        const int32_t fresh = !sums || row == 0, last = !sums || row == p->height - 1; \
        for (int32_t o = 0, to = 0; o < p->outer; o++) {                               \
            for (int32_t i = 0; i < p->inner; i++, to++) {                             \
                int32_t at = o * p->count * p->inner + i;                              \
                Sum sum = fresh ? (Sum)(load) : sums[to];                              \
                at += fresh * p->inner;                                                \
                for (int32_t k = fresh; k < p->count; k++, at += p->inner) {           \
                    Sum value = (Sum)(load);                                           \
                    sum = combine;                                                     \
                }                                                                      \
                if (last)                                                              \
                    store;                                                             \
                else                                                                   \
                    sums[to] = sum;                                                    \
            }                                                                          \
        }                                                                              \
    }

#define REDUCE_FLOATS(combine)                      \
    REDUCE(float, ((const float *)in)[at], combine, \
           ((float *)out)[to] = clamp_f32(sum, p->low, p->high))
#define REDUCE_INTEGERS(combine) \
    REDUCE(int64_t, load_integer(in, at, p->width), combine, store_integer(out, to, p->width, sum))
#define REDUCE_QUANTIZED(combine, finish) \
    REDUCE(int32_t, load_signed(in, at, p->width), combine, store_signed(out, to, p->width, finish))

INLINE float plus_earlier_rows(const Reduction *p, uint8_t *arena, int32_t row, int32_t to,
                               float term) {
    float *sums = rows_out(arena, &p->sums, 0);
    if (!p->excess.slots) return sums[to] = row ? sums[to] + term : term;
    float *excess = rows_out(arena, &p->excess, 0);
    RunningSum running = {row ? sums[to] : 0, row ? excess[to] : 0};
    running = running_plus(running, term);
    excess[to] = running.excess;
    return sums[to] = running.sum;
}

INLINE void add_floats(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end,
                       float divisor) {
    for (int32_t row = begin; row < end; row++) {
        const float *in = rows_in(arena, &p->in, row);
        float *out = rows_out(arena, &p->out, row);
        for (int32_t o = 0, to = 0; o < p->outer; o++, in += p->count * p->inner) {
            for (int32_t i = 0; i < p->inner; i++, to++) {
                float sum;
                SUM_FLOATS(sum, p->count, in[k * p->inner + i]);
                if (p->height) sum = plus_earlier_rows(p, arena, row, to, sum);
                if (row >= p->height - 1) out[to] = clamp_f32(sum / divisor, p->low, p->high);
            }
        }
    }
}

KERNEL void reduce_sum_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    add_floats(p, arena, begin, end, 1);
}

KERNEL void reduce_mean_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    add_floats(p, arena, begin, end, (float)p->total);
}

KERNEL void reduce_product_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_FLOATS((sum * value));
}

KERNEL void reduce_max_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_FLOATS(float_max(sum, value));
}

KERNEL void reduce_min_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_FLOATS(float_min(sum, value));
}

KERNEL void reduce_sum_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_INTEGERS(wrapping_sum(sum, value));
}

KERNEL void reduce_mean_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE(int64_t, load_integer(in, at, p->width), wrapping_sum(sum, value),
           store_integer(out, to, p->width, sum / p->total));
}

KERNEL void reduce_product_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_INTEGERS(wrapping_product(sum, value));
}

KERNEL void reduce_max_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_INTEGERS(value > sum ? value : sum);
}

KERNEL void reduce_min_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_INTEGERS(value < sum ? value : sum);
}

/* A sum or a mean, by its factor. */
KERNEL void reduce_sum_quantized(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    int32_t offset = (int32_t)(0u - (uint32_t)p->in_zero * (uint32_t)p->total);
    REDUCE_QUANTIZED(add_wrapping(sum, value), requant(&p->requant, add_wrapping(sum, offset), 0))
}

/* These two are pools whose window is the whole image. `in_zero` is the origin of the rounding. */
KERNEL void reduce_pool_average(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_QUANTIZED(sum + value, clamp_i32(rounded_average(sum, p->total, p->in_zero),
                                            p->requant.low, p->requant.high));
}

KERNEL void reduce_pool_max(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    REDUCE_QUANTIZED(max_i32(sum, value), clamp_i32(sum, p->requant.low, p->requant.high));
}

/* The first index whose `value` is `better` than the `best` so far. These take no `height`. */
#define FIND_BEST(Value, load, better)                                                   \
    for (int32_t row = begin; row < end; row++) {                                        \
        const void *in = rows_in(arena, &p->in, row);                                    \
        int32_t *out = rows_out(arena, &p->out, row);                                    \
        for (int32_t to = 0; to < p->outer * p->inner; to++) {                           \
            int32_t at = to / p->inner * p->count * p->inner + to % p->inner, index = 0; \
            Value best = load;                                                           \
            for (int32_t k = 1; k < p->count; k++) {                                     \
                at += p->inner;                                                          \
                Value value = load;                                                      \
                if (better) best = value, index = k;                                     \
            }                                                                            \
            out[to] = index;                                                             \
        }                                                                                \
    }

KERNEL void arg_max_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    FIND_BEST(float, ((const float *)in)[at], value > best);
}

KERNEL void arg_min_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    FIND_BEST(float, ((const float *)in)[at], value < best);
}

KERNEL void arg_max_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    FIND_BEST(int64_t, load_integer(in, at, p->width), value > best);
}

KERNEL void arg_min_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    FIND_BEST(int64_t, load_integer(in, at, p->width), value < best);
}
