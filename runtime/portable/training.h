/* What a training step needs beyond the kernels of inference. Images here have a batch: a row of a
 * band is a row of one of its images, and the operands are whole. */
#pragma once

#include "functions.h"
#include "sums.h"
#include "window.h"

/* `out_height` and the geometry's `out_width` are those of the smaller image, dy. `block` is
 * taps_correlate's scratch, as long as a row of `out`. */
#define TAPPING_FIELDS(X)  \
    X(Rows, a)             \
    X(Rows, b)             \
    X(Rows, bias)          \
    X(Rows, out)           \
    X(Rows, block)         \
    X(Geometry, geometry)  \
    X(int32_t, out_height) \
    X(int32_t, images)     \
    X(int32_t, channels)   \
    X(float, low)          \
    X(float, high)
typedef struct {
    TAPPING_FIELDS(FIELD)
} Tapping;

/* Along one axis of a grid of products: how many there are, where the first has its two factors,
 * and how far each moves to the next. */
typedef struct {
    int32_t count, a, a_step, b, b_step;
} TapAxis;

/* For each channel, out = clamp(start + the sum over the grid of a * b). `start` may be NULL for 0.
 */
typedef struct {
    const float *a, *b, *start;
    float *out;
    TapAxis down, across;
    int32_t channels;
    float low, high;
} TapSum;

/* The kernels differ in their grids, and their vector twins in this function alone. */
typedef void TapAdder(const TapSum *sum);

KERNEL void taps_add(const TapSum *s) {
    for (int32_t c = 0; c < s->channels; c++) {
        float sum = s->start ? s->start[c] : 0;
        for (int32_t i = 0; i < s->down.count; i++) {
            int32_t a = s->down.a + i * s->down.a_step + s->across.a + c;
            int32_t b = s->down.b + i * s->down.b_step + s->across.b + c;
            for (int32_t j = 0; j < s->across.count; j++)
                sum += s->a[a + j * s->across.a_step] * s->b[b + j * s->across.b_step];
        }
        s->out[c] = clamp_f32(sum, s->low, s->high);
    }
}

INLINE TapSum taps_start(const Tapping *p, const uint8_t *arena) {
    TapSum s;
    memset(&s, 0, sizeof s);
    s.a = rows_in(arena, &p->a, 0);
    s.b = rows_in(arena, &p->b, 0);
    s.channels = p->channels;
    s.low = p->low;
    s.high = p->high;
    return s;
}

/* Clamps what is already there. */
INLINE void taps_finish(const Tapping *p, float *values, int32_t count) {
    for (int32_t i = 0; i < count; i++) values[i] = clamp_f32(values[i], p->low, p->high);
}

/* Where a pixel of x, or of dy, starts. */
INLINE int32_t taps_in_at(const Tapping *p, int32_t image, int32_t y, int32_t x) {
    return ((image * p->geometry.in_height + y) * p->geometry.in_width + x) * p->channels;
}

INLINE int32_t taps_out_at(const Tapping *p, int32_t image, int32_t y, int32_t x) {
    return ((image * p->out_height + y) * p->geometry.out_width + x) * p->channels;
}

/* The taps inside the image. A step along the axis is `a_size` in the first operand, and `b_size`
 * in the second. */
INLINE TapAxis taps_forward(Taps taps, int32_t dilation, int32_t a_size, int32_t b_size) {
    TapAxis axis = {0, 0, 0, 0, b_size};
    axis.count = taps.end - taps.first;
    if (axis.count) axis.a = (taps.origin + taps.first * dilation) * a_size;
    if (axis.count > 1) axis.a_step = dilation * a_size;
    axis.b = taps.first * b_size;
    return axis;
}

INLINE void taps_filter_with(TapAdder *add, const Tapping *p, uint8_t *arena, int32_t begin,
                             int32_t end) {
    const Geometry *g = &p->geometry;
    TapSum s = taps_start(p, arena);
    s.start = rows_in(arena, &p->bias, 0);
    for (int32_t row = begin; row < end; row++) {
        s.down = taps_forward(taps_down(g, row % p->out_height), g->dilation_y,
                              g->in_width * p->channels, g->width * p->channels);
        s.down.a += taps_in_at(p, row / p->out_height, 0, 0);
        s.out = rows_out(arena, &p->out, row);
        for (int32_t x = 0; x < g->out_width; x++, s.out += p->channels) {
            s.across = taps_forward(taps_across(g, x), g->dilation_x, p->channels, p->channels);
            add(&s);
        }
    }
}

/* The windows that have a tap on position `at` of the padded x, out of `windows`. They are evenly
 * spaced. */
INLINE TapAxis taps_backward(int32_t at, int32_t taps, int32_t stride, int32_t dilation,
                             int32_t windows, int32_t a_size, int32_t b_size) {
    TapAxis axis = {0, 0, 0, 0, 0};
    for (int32_t k = 0; k < taps && at >= 0; k++, at -= dilation) {
        int32_t window = stride == 1 ? at : at / stride;
        if (window * stride != at || window >= windows) continue;
        if (axis.count == 0) {
            axis.a = window * a_size;
            axis.b = k * b_size;
        } else if (axis.count == 1) {
            axis.a_step = window * a_size - axis.a;
            axis.b_step = k * b_size - axis.b;
        }
        axis.count++;
    }
    return axis;
}

INLINE void taps_spread_with(TapAdder *add, const Tapping *p, uint8_t *arena, int32_t begin,
                             int32_t end) {
    const Geometry *g = &p->geometry;
    TapSum s = taps_start(p, arena);
    for (int32_t row = begin; row < end; row++) {
        s.down =
            taps_backward(row % g->in_height + g->pad_top, g->height, g->stride_y, g->dilation_y,
                          p->out_height, g->out_width * p->channels, g->width * p->channels);
        s.down.a += taps_out_at(p, row / g->in_height, 0, 0);
        s.out = rows_out(arena, &p->out, row);
        for (int32_t x = 0; x < g->in_width; x++, s.out += p->channels) {
            s.across = taps_backward(x + g->pad_left, g->width, g->stride_x, g->dilation_x,
                                     g->out_width, p->channels, p->channels);
            add(&s);
        }
    }
}

/* Longer than SUM_BLOCK, since its terms are added in vectors and its sums one at a time. */
#define TAPS_BLOCK (4 * SUM_BLOCK)

/* Moves a block's sums into the totals. What rounding leaves out starts the next block. */
INLINE void taps_end_block(float *totals, float *block, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const RunningSum old = {totals[i], 0}, next = running_plus(old, block[i]);
        totals[i] = next.sum;
        block[i] = -next.excess;
    }
}

/* A row is one of the window's. It takes dy a row at a time, which stays in the cache for all its
 * taps. */
INLINE void taps_correlate_with(TapAdder *add, const Tapping *p, uint8_t *arena, int32_t begin,
                                int32_t end) {
    const Geometry *g = &p->geometry;
    const int32_t size = g->width * p->channels;
    float *block = rows_out(arena, &p->block, 0);
    TapSum s = taps_start(p, arena);
    s.high = float_infinity();
    s.low = -s.high;
    s.down.count = 1;
    for (int32_t ky = begin; ky < end; ky++) {
        float *out = rows_out(arena, &p->out, ky);
        int32_t terms = 0;
        memset(out, 0, (size_t)size * sizeof *out);
        memset(block, 0, (size_t)size * sizeof *block);
        for (int32_t row = 0; row < p->images * p->out_height; row++) {
            int32_t image = row / p->out_height, y = row % p->out_height;
            int32_t in_y = y * g->stride_y - g->pad_top + ky * g->dilation_y;
            if (in_y < 0 || in_y >= g->in_height) continue;
            s.down.a = taps_in_at(p, image, in_y, 0);
            for (int32_t x = 0, count; x < g->out_width; x += count) {
                count = min_i32(g->out_width - x, TAPS_BLOCK - terms);
                s.down.b = taps_out_at(p, image, y, x);
                for (int32_t kx = 0; kx < g->width; kx++) {
                    Taps columns = taps_inside(x * g->stride_x + kx * g->dilation_x - g->pad_left,
                                               count, g->stride_x, g->in_width);
                    s.across = taps_forward(columns, g->stride_x, p->channels, p->channels);
                    s.start = s.out = block + kx * p->channels;
                    add(&s);
                }
                terms = (terms + count) % TAPS_BLOCK;
                if (terms == 0) taps_end_block(out, block, size);
            }
        }
        taps_end_block(out, block, size);
        taps_finish(p, out, size);
    }
}

KERNEL void taps_filter(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_filter_with(taps_add, p, arena, begin, end);
}

KERNEL void taps_spread(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_spread_with(taps_add, p, arena, begin, end);
}

KERNEL void taps_correlate(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_correlate_with(taps_add, p, arena, begin, end);
}

/* A row is a whole image. The first of equal maxima gets the gradient. */
KERNEL void taps_route(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Geometry *g = &p->geometry;
    for (int32_t image = begin; image < end; image++) {
        const float *in = (const float *)rows_in(arena, &p->a, 0) + taps_in_at(p, image, 0, 0);
        const float *dy = (const float *)rows_in(arena, &p->b, 0) + taps_out_at(p, image, 0, 0);
        float *out = rows_out(arena, &p->out, image);
        memset(out, 0, (size_t)taps_in_at(p, 1, 0, 0) * sizeof *out);
        for (int32_t pixel = 0; pixel < p->out_height * g->out_width; pixel++) {
            Taps down = taps_down(g, pixel / g->out_width),
                 across = taps_across(g, pixel % g->out_width);
            for (int32_t c = 0; c < p->channels; c++, dy++) {
                int32_t best = -1;
                for (int32_t ky = down.first; ky < down.end; ky++)
                    for (int32_t kx = across.first; kx < across.end; kx++) {
                        int32_t at = c + taps_in_at(p, 0, down.origin + ky * g->dilation_y,
                                                    across.origin + kx * g->dilation_x);
                        best = best < 0 || in[at] > in[best] ? at : best;
                    }
                if (best >= 0) out[best] += *dy;
            }
        }
        taps_finish(p, out, taps_in_at(p, 1, 0, 0));
    }
}

/* `count` elements a row. A random gate drops where a 24-bit draw is below `threshold`. */
#define GATING_FIELDS(X)  \
    X(Rows, in)           \
    X(Rows, by)           \
    X(Rows, out)          \
    X(int32_t, count)     \
    X(float, low)         \
    X(float, high)        \
    X(int32_t, threshold) \
    X(int32_t, salt)      \
    X(float, scale)
typedef struct {
    GATING_FIELDS(FIELD)
} Gating;

KERNEL void gate_between(const Gating *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const float *in = rows_in(arena, &p->in, row), *by = rows_in(arena, &p->by, row);
        float *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->count; i++) {
            /* By bits, since a branch here is taken at random. */
            uint32_t bits, passes = (uint32_t)((by[i] > p->low) & (by[i] < p->high));
            memcpy(&bits, in + i, sizeof bits);
            bits &= 0u - passes;
            memcpy(out + i, &bits, sizeof bits);
        }
    }
}

INLINE uint32_t gate_mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

KERNEL void gate_random(const Gating *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t *seed = rows_in(arena, &p->by, 0);
    uint32_t key = gate_mix(gate_mix((uint32_t)*seed) + (uint32_t)p->salt);
    for (int32_t row = begin; row < end; row++) {
        const float *in = rows_in(arena, &p->in, row);
        float *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->count; i++) {
            uint32_t draw = gate_mix(gate_mix((uint32_t)(row * p->count + i)) ^ key) >> 8;
            out[i] = in[i] * ((int32_t)draw < p->threshold ? 0 : p->scale);
        }
    }
}
