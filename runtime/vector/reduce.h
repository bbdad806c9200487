/* Twins of the portable reductions. With an `inner` of 1 the lanes run along the reduced axis. */
#pragma once

#include "../portable/reduce.h"
#include "fixed.h"
#include "fold.h"
#include "rows.h"
#include "sums.h"

/* Partial results stay in registers over this many rows. */
#define TOTAL_ROWS 32

/* What becomes of a total. The first two are floats. */
enum { TOTAL_FLOAT, TOTAL_MEAN, TOTAL_INT, TOTAL_CLAMPED, TOTAL_SCALED, TOTAL_AVERAGE };

INLINE Vector total_result(const Reduction *p, Vector sum, int kind) {
    const Requant *q = &p->requant;
    if (kind == TOTAL_MEAN) sum = vf_div(sum, vf_splat((float)p->total));
    if (kind <= TOTAL_MEAN) return vf_clamp(sum, vf_splat(p->low), vf_splat(p->high));
    if (kind == TOTAL_SCALED) {
        sum = vi_sub(sum, vi_mul(vi_splat(p->in_zero), vi_splat(p->total)));
        return vi_stored(vi_rescale(sum, q->multipliers[0], q->exponents[0]), q->zero, q->low,
                         q->high);
    }
    if (kind == TOTAL_AVERAGE) sum = vi_average(sum, p->total, p->in_zero, p->width);
    return kind == TOTAL_INT ? sum : vi_clamp(sum, vi_splat(q->low), vi_splat(q->high));
}

/* Into every lane. */
TEMPLATE Vector total_along(const uint8_t *in, int32_t count, int32_t width, int fold) {
    Vector sum;
    if (fold == FOLD_SUM)
        SUM_ALONG(sum, count,
                  block_sum = vf_add(block_sum, v_load_part(in + 4 * (first + i), part)));
    else
        FOLD_ALONG(sum, count, fold, vi_load_width(in, i, width, part));
    return sum;
}

TEMPLATE Vector total_of_row(const uint8_t *in, int32_t count, int32_t inner, Part lanes,
                             int32_t width, int fold) {
    const float *floats = (const void *)in;
    Vector sum = fold_start(fold);
    if (count == 1)
        sum = vi_load_width(in, 0, width, lanes);
    else if (inner == 1)
        sum = total_along(in, count, width, fold);
    else if (fold == FOLD_SUM)
        SUM_VECTOR_BLOCKS(sum, count, SUM_BLOCK, {
            for (int32_t k = first; k < first + length; k++)
                block_sum = vf_add(block_sum, v_load_part(floats + k * inner, lanes));
        });
    else
        for (int32_t k = 0; k < count; k++)
            sum = fold_pair(sum, vi_load_width(in, k * inner, width, lanes), fold);
    return sum;
}

/* Where each total is of neighbours, a vector of them is finished at once. */
TEMPLATE void totals_along(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end,
                           int32_t width, int fold, int kind) {
    const int32_t size = max_i32(width, 1), count = p->count, bytes = count * size;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_flat(&p->in, p->outer * bytes, &p->out, p->outer * size, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        void *out = rows_out(arena, &p->out, row);
        for (int32_t first = 0; first < rows * p->outer; first += VECTOR_LANES) {
            const int32_t lanes = min_i32(rows * p->outer - first, VECTOR_LANES);
            Vector totals = v_zero();
            for (int32_t n = 0; n < lanes; n++, in += bytes)
                totals = v_keep(totals, v_part(n), total_along(in, count, width, fold));
            vi_store_width(out, first, width, total_result(p, totals, kind), v_part(lanes));
        }
    }
}

TEMPLATE void total_band(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end, int fold,
                         int kind) {
    const int32_t width = kind <= TOTAL_MEAN ? 4 : p->width, size = max_i32(width, 1);
    const int32_t count = p->count, inner = p->inner, pitch = p->in.pitch;
    if (inner == 1 && !p->height) {
        totals_along(p, arena, begin, end, width, fold, kind);
        return;
    }
    float *sums = p->height ? rows_out(arena, &p->sums, 0) : NULL;
    float *excess = fold == FOLD_SUM && p->excess.slots ? rows_out(arena, &p->excess, 0) : NULL;
    for (int32_t row = begin, rows = 1; row < end; row += rows) {
        if (sums) rows = rows_unwrapped(&p->in, row, min_i32(end, row + TOTAL_ROWS));
        const uint8_t *in = rows_in(arena, &p->in, row);
        void *out = rows_out(arena, &p->out, row);
        for (int32_t o = 0; o < p->outer; o++, in += count * inner * size) {
            for (int32_t c = 0; c < inner; c += VECTOR_LANES) {
                const int32_t to = o * inner + c;
                const Part lanes = v_part(inner - c);
                RunningVector total = {sums && row ? v_load_part(sums + to, lanes)
                                                   : fold_start(fold),
                                       excess && row ? v_load_part(excess + to, lanes) : v_zero()};
                for (int32_t r = 0; r < rows; r++) {
                    Vector term =
                        total_of_row(in + r * pitch + c * size, count, inner, lanes, width, fold);
                    if (excess)
                        total = vf_running_plus(total, term);
                    else
                        total.sum = fold_pair(total.sum, term, fold);
                }
                if (excess) v_store_part(excess + to, total.excess, lanes);
                if (sums && row + rows < p->height)
                    v_store_part(sums + to, total.sum, lanes);
                else
                    vi_store_width(out, to, width, total_result(p, total.sum, kind), lanes);
            }
        }
    }
}

KERNEL void vector_reduce_sum_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_SUM, TOTAL_FLOAT);
}

KERNEL void vector_reduce_mean_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_SUM, TOTAL_MEAN);
}

KERNEL void vector_reduce_max_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_MAX, TOTAL_FLOAT);
}

KERNEL void vector_reduce_min_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_MIN, TOTAL_FLOAT);
}

KERNEL void vector_reduce_max_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_INT_MAX, TOTAL_INT);
}

KERNEL void vector_reduce_min_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_INT_MIN, TOTAL_INT);
}

KERNEL void vector_reduce_sum_quantized(const Reduction *p, uint8_t *arena, int32_t begin,
                                        int32_t end) {
    total_band(p, arena, begin, end, FOLD_INT_SUM, TOTAL_SCALED);
}

KERNEL void vector_reduce_pool_average(const Reduction *p, uint8_t *arena, int32_t begin,
                                       int32_t end) {
    total_band(p, arena, begin, end, FOLD_INT_SUM, TOTAL_AVERAGE);
}

KERNEL void vector_reduce_pool_max(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, FOLD_INT_MAX, TOTAL_CLAMPED);
}

/* Integers that are largest for the best values. `flip` is -1 to find the least, else 0. A NaN is
 * never better than another value. */
INLINE Vector rank_of(const uint8_t *in, int32_t i, int32_t width, Part part, Vector flip,
                      int floats) {
    Vector x = vi_load_width(in, i, width, part);
    if (!floats) return v_xor(x, flip);
    Vector rank = v_by_sign(x, vi_sub(v_zero(), vf_abs(x)), x);
    return v_by_sign(vf_is_number(x), v_xor(rank, flip), vi_splat(INT32_MIN));
}

INLINE Vector index_if_best(Vector rank, Vector best, Vector index) {
    const Vector difference = v_xor(rank, best);
    return v_by_sign(vi_min(difference, vi_sub(v_zero(), difference)), vi_splat(INT32_MAX), index);
}

/* Finds the best value, and then where it first is. */
TEMPLATE Vector best_index(const uint8_t *in, int32_t count, int32_t inner, Part lanes,
                           int32_t width, Vector flip, int floats) {
    Vector best = vi_splat(INT32_MIN), index = vi_splat(INT32_MAX);
    if (inner == 1) {
        FOLD_ALONG(best, count, FOLD_INT_MAX, rank_of(in, i, width, part, flip, floats));
        FOLD_ALONG(index, count, FOLD_INT_MIN,
                   index_if_best(rank_of(in, i, width, part, flip, floats), best,
                                 vi_add(vi_lane_numbers(), vi_splat(i))));
    } else {
        for (int32_t k = 0; k < count; k++)
            best = vi_max(best, rank_of(in, k * inner, width, lanes, flip, floats));
        for (int32_t k = 0; k < count; k++)
            index = vi_min(index, index_if_best(rank_of(in, k * inner, width, lanes, flip, floats),
                                                best, vi_splat(k)));
    }
    /* Nor is any value better than a NaN that comes first. */
    return floats ? v_by_sign(vf_is_number(v_load_part(in, lanes)), index, v_zero()) : index;
}

TEMPLATE void best_band(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end,
                        int32_t flip, int floats) {
    const int32_t width = floats ? 4 : p->width, size = max_i32(width, 1), count = p->count,
                  inner = p->inner;
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &p->in, row);
        int32_t *out = rows_out(arena, &p->out, row);
        for (int32_t o = 0; o < p->outer; o++, in += count * inner * size, out += inner) {
            for (int32_t c = 0; c < inner; c += VECTOR_LANES) {
                const Part lanes = v_part(inner - c);
                v_store_part(
                    out + c,
                    best_index(in + c * size, count, inner, lanes, width, vi_splat(flip), floats),
                    lanes);
            }
        }
    }
}

OUTLINED void best_of_floats(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end,
                             int32_t flip) {
    best_band(p, arena, begin, end, flip, 1);
}

OUTLINED void best_of_ints(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end,
                           int32_t flip) {
    best_band(p, arena, begin, end, flip, 0);
}

KERNEL void vector_arg_max_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    best_of_floats(p, arena, begin, end, 0);
}

KERNEL void vector_arg_min_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    best_of_floats(p, arena, begin, end, -1);
}

KERNEL void vector_arg_max_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    best_of_ints(p, arena, begin, end, 0);
}

KERNEL void vector_arg_min_int(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    best_of_ints(p, arena, begin, end, -1);
}
