/* Pools: of int8 with a small window and no padding, and of any type with any window. */
#pragma once

#include "../portable/pool.h"
#include "filters.h"
#include "taps.h"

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

#define TALLEST_POOL 16

/* Elements have `size` bytes, where 4 means floats. The last block of `lanes` channels may overlap
 * the one before. */
#define WINDOW_POOL_FIELDS(X) \
    X(Pooling, pooling)       \
    X(int32_t, size)          \
    X(int32_t, kind)          \
    X(int32_t, lanes)
typedef struct {
    WINDOW_POOL_FIELDS(FIELD)
} WindowPool;

typedef void WindowBlock(const WindowPool *w, PoolTaps t, int32_t first, int32_t divisor,
                         void *out);

INLINE void window_of_floats(const WindowPool *w, PoolTaps t, int32_t first, int32_t divisor,
                             void *out) {
    const Pooling *p = &w->pooling;
    float results[TAP_LANES];
    const float share = 1 / (float)divisor;
    pool_float_taps(t, first, w->lanes, w->kind, results);
    UNROLL_TILE for (int32_t i = 0; i < w->lanes; i++) {
        const float value = w->kind == POOLS_SUM ? results[i] * share : results[i];
        ((float *)out)[first + i] = clamp_f32(value, p->low, p->high);
    }
}

INLINE void window_of_integers(const WindowPool *w, PoolTaps t, int32_t first, int32_t divisor,
                               void *out) {
    const Pooling *p = &w->pooling;
    /* Padding that is counted stands for the zero point. */
    const int32_t outside = (divisor - t.height * t.width) * p->zero;
    int32_t results[TAP_BYTE_LANES];
    pool_integer_taps(t, first, w->lanes, w->size, w->kind, results);
    UNROLL_LANES for (int32_t i = 0; i < w->lanes; i++) {
        int32_t value = results[i];
        if (w->kind == POOLS_SUM) value = rounded_average(value + outside, divisor, p->origin);
        value = min_i32(max_i32(value, (int32_t)p->low), (int32_t)p->high);
        store_signed(out, first + i, w->size, value);
    }
}

/* It is quick only as a copy fitted to its parameters. */
INLINE void pool_windows(const WindowPool *w, uint8_t *arena, int32_t begin, int32_t end,
                         WindowBlock *block) {
    const Pooling *p = &w->pooling;
    const Geometry *g = &p->geometry;
    const int32_t pixel = p->channels * w->size;
    for (int32_t y = begin; y < end; y++) {
        const uint8_t *rows[TALLEST_POOL];
        const Taps down = taps_down(g, y);
        for (int32_t ky = down.first; ky < down.end; ky++)
            rows[ky - down.first] = rows_in(arena, &p->in, down.origin + ky * g->dilation_y);
        uint8_t *out = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < g->out_width; x++) {
            const Taps across = taps_across(g, x);
            const int32_t width = across.end - across.first;
            const PoolTaps t = {rows, width ? down.end - down.first : 0,
                                (across.origin + across.first * g->dilation_x) * pixel, width,
                                g->dilation_x * pixel};
            const int32_t divisor = pool_divisor(p, down, across);
            for (int32_t first = 0; first < p->channels; first += w->lanes)
                block(w, t, min_i32(first, p->channels - w->lanes), divisor,
                      out + x * p->out_step * w->size);
        }
    }
}

KERNEL void pool_windows_f32(const WindowPool *w, uint8_t *arena, int32_t begin, int32_t end) {
    pool_windows(w, arena, begin, end, window_of_floats);
}

KERNEL void pool_windows_integers(const WindowPool *w, uint8_t *arena, int32_t begin, int32_t end) {
    pool_windows(w, arena, begin, end, window_of_integers);
}
