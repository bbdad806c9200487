/* Twins of the portable pools. `ints` is the size of an integer, or 0 for floats. */
#pragma once

#include "../portable/pool.h"
#include "fixed.h"

#define POOL_PIXELS 4

INLINE Vector pool_combine(Vector sum, Vector x, int ints, int maximum) {
    if (maximum) return ints ? vi_max(x, sum) : vf_max(x, sum);
    return ints ? vi_add(sum, x) : vf_add(sum, x);
}

/* `pixels` neighbours, whose windows hold the same taps. The first row under them lies `top` bytes
 * after the `first` slot. */
TEMPLATE void pool_pixels(const Pooling *p, const uint8_t *first, ptrdiff_t top, uint8_t *out,
                          Taps down, Taps across, int32_t divisor, int pixels, int ints,
                          int maximum) {
    const Geometry *g = &p->geometry;
    const int32_t size = ints ? ints : 4,
                  taps = (down.end - down.first) * (across.end - across.first);
    const ptrdiff_t pixel = p->channels * size, stride = g->stride_x * pixel,
                    step = p->out_step * size;
    const ptrdiff_t ring = (ptrdiff_t)p->in.slots * p->in.pitch;
    const Vector low = ints ? vi_splat((int32_t)p->low) : vf_splat(p->low);
    const Vector high = ints ? vi_splat((int32_t)p->high) : vf_splat(p->high);
    const Vector start = !maximum ? vi_splat(ints ? (divisor - taps) * p->zero : 0)
                         : ints   ? vi_splat(ints == 1 ? INT8_MIN : INT16_MIN)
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
                    sums[i] = pool_combine(sums[i], vi_load_width(in + i * stride, 0, size, part),
                                           ints, maximum);
            }
        }
        UNROLL
        for (int i = 0; i < pixels; i++) {
            Vector v = maximum ? sums[i]
                       : ints  ? vi_average(sums[i], divisor, p->origin, ints)
                               : vf_mul(sums[i], vf_splat(1 / (float)divisor));
            v = ints ? vi_clamp(v, low, high) : vf_clamp(v, low, high);
            vi_store_width(out + i * step, c, size, v, part);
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
            uint8_t *out = row + x * p->out_step * (ints ? ints : 4);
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

KERNEL void vector_pool_max_i16(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 2, 1);
}

KERNEL void vector_pool_average_i16(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_band(p, arena, begin, end, 2, 0);
}
