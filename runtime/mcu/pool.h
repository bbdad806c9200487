/* Int8 pools: with a small window and no padding, and over the whole image. */
#pragma once

#include "../portable/pool.h"
#include "filters.h"

#define SMALL_POOL_SIDE 4
#define AVERAGE_SHIFT 22

/* A `reciprocal` of 0 takes the maximum. Otherwise a sum begins at `start`, and its average is
 * (sum * reciprocal + constant) >> AVERAGE_SHIFT. */
#define SMALL_POOL_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, out)             \
    X(Geometry, geometry)    \
    X(int32_t, channels)     \
    X(int32_t, start)        \
    X(int32_t, reciprocal)   \
    X(int32_t, constant)     \
    X(int32_t, low)          \
    X(int32_t, high)         \
    X(Constant, routine)
typedef struct {
    SMALL_POOL_FIELDS(FIELD)
} SmallPool;

INLINE void pool_row(const SmallPool *p, const int8_t *const *rows, int8_t *out) {
    const Geometry *g = &p->geometry;
    for (int32_t x = 0; x < g->out_width; x++) {
        for (int32_t c = 0; c < p->channels; c++) {
            int32_t sum = p->start, at = x * g->stride_x * p->channels + c;
            UNROLL_TILE for (int32_t ky = 0; ky < g->height; ky++) {
                UNROLL_TILE for (int32_t kx = 0; kx < g->width; kx++) {
                    const int32_t value = rows[ky][at + kx * p->channels];
                    sum = p->reciprocal ? sum + value : max_i32(sum, value);
                }
            }
            if (p->reciprocal) sum = (sum * p->reciprocal + p->constant) >> AVERAGE_SHIFT;
            *out++ = (int8_t)clamp_i32(sum, p->low, p->high);
        }
    }
}

KERNEL void pool_small_i8(const SmallPool *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Geometry *g = &p->geometry;
    for (int32_t y = begin; y < end; y++) {
        const int8_t *rows[SMALL_POOL_SIDE] = {NULL};
        for (int32_t ky = 0; ky < g->height; ky++)
            rows[ky] = rows_in(arena, &p->in, y * g->stride_y + ky);
        int8_t *out = rows_out(arena, &p->out, y);
        if (can_call(p->routine))
            AS_FUNCTION(Routine, p->routine)(rows, out, NULL, g->out_width, NULL);
        else
            pool_row(p, rows, out);
    }
}

/* The sum of each channel over a whole int8 image, whose rows of `width` pixels a band counts. With
 * a `count`, the result is that sum's rounded average; otherwise it is requantised. Either way it
 * first gains `offset`. */
#define IMAGE_SUM_FIELDS(X) \
    X(Rows, in)             \
    X(Rows, sums)           \
    X(Rows, out)            \
    X(int32_t, height)      \
    X(int32_t, width)       \
    X(int32_t, channels)    \
    X(int32_t, offset)      \
    X(int32_t, count)       \
    X(int32_t, origin)      \
    X(Requant, requant)
typedef struct {
    IMAGE_SUM_FIELDS(FIELD)
} ImageSum;

/* So many unsigned bytes add up within 16 bits. */
#define BYTES_IN_16_BITS 257

/* Four channels at once, each as its value plus 128. */
INLINE void sum_block(const uint8_t *in, int32_t step, int32_t pixels, uint32_t *sums) {
    uint32_t even = 0, odd = 0;
    for (int32_t i = 0; i < pixels; i++) {
        const uint8_t *at = in + i * step;
        const uint32_t word =
            (at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24) ^
            0x80808080u;
        even += word & 0x00ff00ffu;
        odd += word >> 8 & 0x00ff00ffu;
    }
    sums[0] += even & 0xffffu, sums[1] += odd & 0xffffu, sums[2] += even >> 16,
        sums[3] += odd >> 16;
}

KERNEL void sum_image_i8(const ImageSum *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t channels = p->channels;
    uint32_t *sums = rows_out(arena, &p->sums, 0);
    for (int32_t c = 0; c < channels && begin == 0; c++) sums[c] = (uint32_t)p->offset;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        for (int32_t done = 0, total = rows * p->width; done < total; done += BYTES_IN_16_BITS)
            for (int32_t c = 0; c < channels; c += BLOCK_LANES)
                sum_block(in + done * channels + c, channels,
                          min_i32(total - done, BYTES_IN_16_BITS), sums + c);
    }
    if (end < p->height) return;
    int8_t *out = rows_out(arena, &p->out, 0);
    for (int32_t c = 0; c < channels; c++) {
        const int32_t sum = (int32_t)sums[c];
        out[c] = (int8_t)(p->count ? clamp_i32(rounded_average(sum, p->count, p->origin),
                                               p->requant.low, p->requant.high)
                                   : requant(&p->requant, sum, 0));
    }
}
