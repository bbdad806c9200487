/* Twins of the portable pools and reductions. */
#pragma once

#include "../portable/reduce.h"
#include "fixed.h"
#include "sums.h"

#define POOL_PIXELS 4

INLINE Vector pool_load(const uint8_t *from, Part part, int ints) {
    return ints ? vi_load_i8(from, part) : v_load_part(from, part);
}

INLINE Vector pool_combine(Vector sum, Vector x, int ints, int maximum) {
    if (maximum) return ints ? vi_max(x, sum) : vf_max(x, sum);
    return ints ? vi_add(sum, x) : vf_add(sum, x);
}

/* As rounded_average. A float quotient cannot round up to a whole number if count is below 2^15. */
INLINE Vector vi_average(Vector sum, int32_t count, int32_t origin) {
    sum = vi_add(sum, vi_splat(-origin * count));
    sum = vi_add(sum, v_by_sign(sum, vi_splat(-(count / 2)), vi_splat(count / 2)));
    return vi_add(vi_from_float(vf_div(vf_from_int(sum), vf_splat((float)count))),
                  vi_splat(origin));
}

/* `pixels` neighbours, whose windows hold the same taps. The first row under them lies `top` bytes
 * after the `first` slot. */
TEMPLATE void pool_pixels(const Pooling *p, const uint8_t *first, ptrdiff_t top, uint8_t *out,
                          Taps down, Taps across, int32_t divisor, int pixels, int ints,
                          int maximum) {
    const Geometry *g = &p->geometry;
    const int32_t size = ints ? 1 : 4, taps = (down.end - down.first) * (across.end - across.first);
    const ptrdiff_t pixel = p->channels * size, stride = g->stride_x * pixel,
                    step = p->out_step * size;
    const ptrdiff_t ring = (ptrdiff_t)p->in.slots * p->in.pitch;
    const Vector low = ints ? vi_splat((int32_t)p->low) : vf_splat(p->low);
    const Vector high = ints ? vi_splat((int32_t)p->high) : vf_splat(p->high);
    const Vector start = !maximum ? vi_splat(ints ? (divisor - taps) * p->zero : 0)
                         : ints   ? vi_splat(INT8_MIN)
                                  : vf_splat(-float_infinity());
    for (int32_t c = 0; c < p->channels; c += VECTOR_LANES) {
        const Part part = v_part(p->channels - c);
        Vector sums[POOL_PIXELS];
        UNROLL
        for (int i = 0; i < pixels; i++) sums[i] = start;
        ptrdiff_t offset = top;
        for (int32_t ky = down.first; ky < down.end;
             ky++, offset += (ptrdiff_t)g->dilation_y * p->in.pitch) {
            if (offset >= ring) offset -= ring;
            const uint8_t *row = first + offset;
            for (int32_t kx = across.first; kx < across.end; kx++) {
                const uint8_t *in = row + (across.origin + kx * g->dilation_x) * pixel + c * size;
                UNROLL
                for (int i = 0; i < pixels; i++)
                    sums[i] = pool_combine(sums[i], pool_load(in + i * stride, part, ints), ints,
                                           maximum);
            }
        }
        UNROLL
        for (int i = 0; i < pixels; i++) {
            Vector v = maximum ? sums[i]
                       : ints  ? vi_average(sums[i], divisor, p->origin)
                               : vf_mul(sums[i], vf_splat(1 / (float)divisor));
            if (ints)
                vi_store_i8(out + i * step + c, vi_clamp(v, low, high), part);
            else
                v_store_part(out + i * step + 4 * c, vf_clamp(v, low, high), part);
        }
    }
}

TEMPLATE void pool_band(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end, int ints,
                        int maximum) {
    const Geometry *g = &p->geometry;
    const int32_t reach = (POOL_PIXELS - 1) * g->stride_x + (g->width - 1) * g->dilation_x;
    for (int32_t y = begin; y < end; y++) {
        const Taps down = taps_down(g, y), whole = {0, 0, g->width};
        const int32_t inner_divisor = maximum ? 1 : pool_divisor(p, down, whole);
        const uint8_t *first = rows_in(arena, &p->in, 0);
        const ptrdiff_t top =
            rows_offset(&p->in, max_i32(down.origin + down.first * g->dilation_y, 0)) -
            p->in.offset;
        uint8_t *row = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < g->out_width;) {
            Taps across = {x * g->stride_x - g->pad_left, 0, g->width};
            uint8_t *out = row + x * p->out_step * (ints ? 1 : 4);
            if (across.origin >= 0 && across.origin + reach < g->in_width &&
                x + POOL_PIXELS <= g->out_width) {
                pool_pixels(p, first, top, out, down, across, inner_divisor, POOL_PIXELS, ints,
                            maximum);
                x += POOL_PIXELS;
            } else {
                across = taps_across(g, x++);
                pool_pixels(p, first, top, out, down, across,
                            maximum ? 1 : pool_divisor(p, down, across), 1, ints, maximum);
            }
        }
    }
}

KERNEL void vector_pool_max_f32(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 0, 1);
}

KERNEL void vector_pool_average_f32(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 0, 0);
}

KERNEL void vector_pool_max_i8(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 1, 1);
}

KERNEL void vector_pool_average_i8(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 1, 0);
}

enum { TOTAL_SUM, TOTAL_MEAN, TOTAL_SCALED, TOTAL_AVERAGE };

INLINE void total_store(const Reduction *p, void *out, int32_t to, Vector sum, int32_t lanes,
                        int kind) {
    const Requant *q = &p->requant;
    if (kind == TOTAL_AVERAGE) {
        sum = vi_clamp(vi_average(sum, p->total, p->in_zero), vi_splat(q->low), vi_splat(q->high));
        vi_store_i8((int8_t *)out + to, sum, v_part(lanes));
    } else if (kind == TOTAL_SCALED) {
        sum = vi_add(sum, vi_mul(vi_splat(-p->in_zero), vi_splat(p->total)));
        sum = vi_rescale(sum, q->multipliers[0], q->exponents[0]);
        vi_store_clamped((int8_t *)out + to, sum, q->zero, q->low, q->high, v_part(lanes));
    } else {
        if (kind == TOTAL_MEAN) sum = vf_div(sum, vf_splat((float)p->total));
        v_store_part((float *)out + to, vf_clamp(sum, vf_splat(p->low), vf_splat(p->high)),
                     v_part(lanes));
    }
}

/* Of floats, or of bytes. With an `inner` of 1 the vectors run along the sum. */
INLINE Vector total_of_row(const uint8_t *in, int32_t count, int32_t inner, Part lanes, int ints) {
    const float *floats = (const void *)in;
    Vector sum = v_zero();
    if (ints)
        for (int32_t k = 0; k < count; k++) sum = vi_add(sum, vi_load_i8(in + k * inner, lanes));
    else if (inner == 1)
        SUM_ALONG(sum, count, block_sum = vf_add(block_sum, v_load_part(floats + first + i, part)));
    else
        SUM_VECTOR_BLOCKS(sum, count, SUM_BLOCK, {
            for (int32_t k = first; k < first + length; k++)
                block_sum = vf_add(block_sum, v_load_part(floats + k * inner, lanes));
        });
    return sum;
}

INLINE Vector total_with_excess(const Reduction *p, uint8_t *arena, int32_t row, int32_t to,
                                Vector term, Part lanes) {
    const float *sums = rows_out(arena, &p->sums, 0);
    float *excess = rows_out(arena, &p->excess, 0);
    RunningVector running = {row ? v_load_part(sums + to, lanes) : v_zero(),
                             row ? v_load_part(excess + to, lanes) : v_zero()};
    running = vf_running_plus(running, term);
    v_store_part(excess + to, running.excess, lanes);
    return running.sum;
}

TEMPLATE void total_band(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end, int kind) {
    const int ints = kind >= TOTAL_SCALED;
    const int32_t size = ints ? 1 : 4, count = p->count, inner = p->inner;
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &p->in, row);
        void *out = rows_out(arena, &p->out, row);
        float *sums = p->height ? rows_out(arena, &p->sums, 0) : NULL;
        for (int32_t o = 0; o < p->outer; o++, in += count * inner * size) {
            for (int32_t c = 0; c < inner; c += VECTOR_LANES) {
                const int32_t lanes = min_i32(inner - c, VECTOR_LANES), to = o * inner + c;
                const Part these = v_part(lanes);
                Vector sum = total_of_row(in + c * size, count, inner, these, ints);
                if (p->excess.slots)
                    sum = total_with_excess(p, arena, row, to, sum, these);
                else if (sums && row > 0)
                    sum = pool_combine(sum, v_load_part(sums + to, these), ints, 0);
                if (sums && row < p->height - 1)
                    v_store_part(sums + to, sum, these);
                else
                    total_store(p, out, to, sum, lanes, kind);
            }
        }
    }
}

KERNEL void vector_reduce_sum_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, TOTAL_SUM);
}

KERNEL void vector_reduce_mean_f32(const Reduction *p, uint8_t *arena, int32_t begin, int32_t end) {
    total_band(p, arena, begin, end, TOTAL_MEAN);
}

KERNEL void vector_reduce_sum_quantized(const Reduction *p, uint8_t *arena, int32_t begin,
                                        int32_t end) {
    total_band(p, arena, begin, end, TOTAL_SCALED);
}

KERNEL void vector_reduce_pool_average(const Reduction *p, uint8_t *arena, int32_t begin,
                                       int32_t end) {
    total_band(p, arena, begin, end, TOTAL_AVERAGE);
}
