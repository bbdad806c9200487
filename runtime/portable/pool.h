/* Maxima and averages under a sliding window. */
#pragma once

#include "fixed.h"
#include "sums.h"
#include "window.h"

/* An average divides by the taps that lie in a frame of this size, which starts this far before the
 * image. */
#define POOL_FRAME_FIELDS(X) \
    X(int32_t, top)          \
    X(int32_t, left)         \
    X(int32_t, height)       \
    X(int32_t, width)
typedef struct {
    POOL_FRAME_FIELDS(FIELD)
} PoolFrame;

/* Integer averages round halves away from `origin`. */
#define POOLING_FIELDS(X) \
    X(Rows, in)           \
    X(Rows, out)          \
    X(Geometry, geometry) \
    X(PoolFrame, frame)   \
    X(int32_t, channels)  \
    X(int32_t, out_step)  \
    X(int32_t, origin)    \
    X(int32_t, zero)      \
    X(float, low)         \
    X(float, high)
typedef struct {
    POOLING_FIELDS(FIELD)
} Pooling;

INLINE int32_t pool_divisor(const Pooling *p, Taps down, Taps across) {
    const Geometry *g = &p->geometry;
    down = taps_inside(down.origin + p->frame.top, g->height, g->dilation_y, p->frame.height);
    across = taps_inside(across.origin + p->frame.left, g->width, g->dilation_x, p->frame.width);
    return max_i32((down.end - down.first) * (across.end - across.first), 1);
}

INLINE int32_t rounded_average(int32_t sum, int32_t count, int32_t origin) {
    sum -= origin * count;
    return (sum + (sum < 0 ? -(count / 2) : count / 2)) / count + origin;
}

/* Padding that is counted stands for the zero point. */
INLINE int32_t pool_average(const Pooling *p, int32_t sum, Taps down, Taps across) {
    int32_t divisor = pool_divisor(p, down, across);
    int32_t outside = divisor - (down.end - down.first) * (across.end - across.first);
    return rounded_average(sum + outside * p->zero, divisor, p->origin);
}

#define POOL_BLOCK 16
#define LONG_WINDOW (4 * SUM_BLOCK)

/* `combine` is an expression in `sum` and `value`; `finish` one in `sum`, `down` and `across`. */
#define POOL(Element, Sum, start, combine, clamp, finish)                                         \
    const Geometry *g = &p->geometry;                                                             \
    const Sum low = (Sum)p->low, high = (Sum)p->high;                                             \
    for (int32_t y = begin; y < end; y++) {                                                       \
        Element *out = rows_out(arena, &p->out, y);                                               \
        Taps down = taps_down(g, y);                                                              \
        for (int32_t x = 0; x < g->out_width; x++) {                                              \
            Taps across = taps_across(g, x);                                                      \
            for (int32_t first = 0; first < p->channels; first += POOL_BLOCK) {                   \
                int32_t count = min_i32(POOL_BLOCK, p->channels - first);                         \
                Sum sums[POOL_BLOCK];                                                             \
                for (int32_t j = 0; j < POOL_BLOCK; j++) sums[j] = start;                         \
                for (int32_t ky = down.first; ky < down.end; ky++) {                              \
                    const Element *in = rows_in(arena, &p->in, down.origin + ky * g->dilation_y); \
                    for (int32_t kx = across.first; kx < across.end; kx++) {                      \
                        int32_t at = (across.origin + kx * g->dilation_x) * p->channels + first;  \
                        for (int32_t j = 0; j < count; j++) {                                     \
                            Sum sum = sums[j], value = in[at + j];                                \
                            sums[j] = combine;                                                    \
                        }                                                                         \
                    }                                                                             \
                }                                                                                 \
                for (int32_t j = 0; j < count; j++) {                                             \
                    Sum sum = sums[j];                                                            \
                    out[x * p->out_step + first + j] = (Element)clamp(finish, low, high);         \
                }                                                                                 \
            }                                                                                     \
        }                                                                                         \
    }

KERNEL void pool_max_f32(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(float, float, -float_infinity(), value > sum ? value : sum, clamp_f32, sum);
}

KERNEL void pool_average_f32(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(float, float, 0, sum + value, clamp_f32, sum / (float)pool_divisor(p, down, across));
}

INLINE float pool_row_sum(const Pooling *p, const float *row, Taps across) {
    const int32_t step = p->geometry.dilation_x * p->channels;
    const int32_t at = across.origin * p->channels + across.first * step;
    float sum;
    SUM_FLOATS(sum, across.end - across.first, row[at + k * step]);
    return sum;
}

/* For windows of more than LONG_WINDOW taps. */
KERNEL void pool_long_average_f32(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Geometry *g = &p->geometry;
    for (int32_t y = begin; y < end; y++) {
        float *out = rows_out(arena, &p->out, y);
        const Taps down = taps_down(g, y);
        for (int32_t x = 0; x < g->out_width; x++, out += p->out_step) {
            const Taps across = taps_across(g, x);
            const float divisor = (float)pool_divisor(p, down, across);
            for (int32_t c = 0; c < p->channels; c++) {
                RunningSum running = {0, 0};
                for (int32_t ky = down.first; ky < down.end; ky++) {
                    const float *in = rows_in(arena, &p->in, down.origin + ky * g->dilation_y);
                    running = running_plus(running, pool_row_sum(p, in + c, across));
                }
                out[c] = clamp_f32(running.sum / divisor, p->low, p->high);
            }
        }
    }
}

KERNEL void pool_max_i8(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(int8_t, int32_t, INT8_MIN, max_i32(sum, value), clamp_i32, sum);
}

KERNEL void pool_average_i8(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(int8_t, int32_t, 0, sum + value, clamp_i32, pool_average(p, sum, down, across));
}

KERNEL void pool_max_i16(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(int16_t, int32_t, INT16_MIN, max_i32(sum, value), clamp_i32, sum);
}

KERNEL void pool_average_i16(const Pooling *p, uint8_t *arena, int32_t begin, int32_t end) {
    POOL(int16_t, int32_t, 0, sum + value, clamp_i32, pool_average(p, sum, down, across));
}
