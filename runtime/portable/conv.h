/* Convolutions of every kind, on weights as the graph has them: [out, height, width, depth]. These
 * are the references that tuned kernels are tested against. */
#pragma once

#include "dot.h"
#include "fixed.h"
#include "window.h"

/* Each `group_size` output channels read the next `depth` input channels. */
#define FILTERING_FIELDS(X)  \
    X(Rows, in)              \
    X(Rows, out)             \
    X(Geometry, geometry)    \
    X(int32_t, transposed)   \
    X(int32_t, in_channels)  \
    X(int32_t, out_channels) \
    X(int32_t, out_step)     \
    X(int32_t, depth)        \
    X(int32_t, group_size)   \
    X(Constant, weights)     \
    X(Constant, bias)
typedef struct {
    FILTERING_FIELDS(FIELD)
} Filtering;

/* `scales` go with 8-bit weights. If there is a `skip`, it is added after the first clamp. */
#define FLOAT_CONV_FIELDS(X) \
    X(Filtering, filtering)  \
    X(Floats, scales)        \
    X(float, low)            \
    X(float, high)           \
    X(Rows, skip)            \
    X(float, sum_low)        \
    X(float, sum_high)
typedef struct {
    FLOAT_CONV_FIELDS(FIELD)
} FloatConv;

#define QUANTIZED_CONV_FIELDS(X) \
    X(Filtering, filtering)      \
    X(int32_t, in_zero)          \
    X(int32_t, weight_zero)      \
    X(Requant, requant)
typedef struct {
    QUANTIZED_CONV_FIELDS(FIELD)
} QuantizedConv;

/* The input position that an output position reads with one tap, or -1. */
INLINE int32_t tap_source(int32_t position, int32_t reach, int32_t stride, int32_t pad,
                          int32_t size, int32_t transposed) {
    int32_t source = transposed ? position + pad - reach : position * stride - pad + reach;
    if (transposed) source = source % stride ? -1 : source / stride;
    return source < size ? source : -1;
}

#define CONV_BLOCK 8

/* Adds up `dot`, an expression in `pixel`, `taps` and `depth`, for each channel of a pixel, a block
 * at a time; `finish` is an expression in `sum`, `y`, `x` and `channel`. */
#define CONVOLVE(Element, Weight, Sum, dot, finish)                                              \
    const Filtering *f = &p->filtering;                                                          \
    const Geometry *g = &f->geometry;                                                            \
    const int32_t depth = f->depth, filter_size = g->height * g->width * depth;                  \
    for (int32_t y = begin; y < end; y++) {                                                      \
        Element *out = rows_out(arena, &f->out, y);                                              \
        for (int32_t first = 0; first < f->out_channels; first += CONV_BLOCK) {                  \
            int32_t count = min_i32(CONV_BLOCK, f->out_channels - first), starts[CONV_BLOCK];    \
            for (int32_t j = 0; j < count; j++) starts[j] = (first + j) / f->group_size * depth; \
            for (int32_t x = 0; x < g->out_width; x++) {                                         \
                Sum sums[CONV_BLOCK] = {0};                                                      \
                for (int32_t ky = 0; ky < g->height; ky++) {                                     \
                    int32_t iy = tap_source(y, ky * g->dilation_y, g->stride_y, g->pad_top,      \
                                            g->in_height, f->transposed);                        \
                    if (iy < 0) continue;                                                        \
                    const Element *in = rows_in(arena, &f->in, iy);                              \
                    for (int32_t kx = 0; kx < g->width; kx++) {                                  \
                        int32_t ix = tap_source(x, kx * g->dilation_x, g->stride_x, g->pad_left, \
                                                g->in_width, f->transposed);                     \
                        if (ix < 0) continue;                                                    \
                        for (int32_t j = 0; j < count; j++) {                                    \
                            const Element *pixel = in + ix * f->in_channels + starts[j];         \
                            const Weight *taps = (const Weight *)f->weights +                    \
                                                 (first + j) * filter_size +                     \
                                                 (ky * g->width + kx) * depth;                   \
                            sums[j] += dot;                                                      \
                        }                                                                        \
                    }                                                                            \
                }                                                                                \
                for (int32_t channel = first; channel < first + count; channel++) {              \
                    Sum sum = sums[channel - first];                                             \
                    out[x * f->out_step + channel] = (Element)(finish);                          \
                }                                                                                \
            }                                                                                    \
        }                                                                                        \
    }

INLINE float conv_result_f32(const FloatConv *p, const uint8_t *arena, float sum, int32_t y,
                             int32_t x, int32_t channel) {
    const float *bias = p->filtering.bias;
    if (p->scales) sum *= p->scales[channel];
    sum = clamp_f32(bias ? sum + bias[channel] : sum, p->low, p->high);
    if (!p->skip.slots) return sum;
    const float *skip = rows_in(arena, &p->skip, y);
    return clamp_f32(sum + skip[x * p->filtering.out_channels + channel], p->sum_low, p->sum_high);
}

INLINE int32_t conv_result_i8(const QuantizedConv *p, uint32_t sum, int32_t channel) {
    const int32_t *bias = p->filtering.bias;
    return requant(&p->requant, add_wrapping((int32_t)sum, bias ? bias[channel] : 0), channel);
}

INLINE int64_t biased_sum(const QuantizedConv *p, int64_t sum, int32_t channel) {
    const int64_t *bias = p->filtering.bias;
    return (int64_t)((uint64_t)sum + (uint64_t)(bias ? bias[channel] : 0));
}

KERNEL void conv_f32(const FloatConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    CONVOLVE(float, float, float, depth == 1 ? *pixel * *taps : dot_f32(pixel, taps, depth),
             conv_result_f32(p, arena, sum, y, x, channel));
}

KERNEL void conv_hybrid(const FloatConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    CONVOLVE(float, int8_t, float, dot_hybrid(pixel, taps, depth),
             conv_result_f32(p, arena, sum, y, x, channel));
}

KERNEL void conv_i8(const QuantizedConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    CONVOLVE(int8_t, int8_t, uint32_t, dot_i8(pixel, p->in_zero, taps, p->weight_zero, depth),
             conv_result_i8(p, sum, channel));
}

KERNEL void conv_i16(const QuantizedConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    CONVOLVE(int16_t, int8_t, int64_t, dot_i16(pixel, taps, depth),
             requant_wide(&p->requant, biased_sum(p, sum, channel), channel));
}

KERNEL void conv_i16_narrow(const QuantizedConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    CONVOLVE(int16_t, int8_t, int64_t, dot_i16(pixel, taps, depth),
             requant(&p->requant, (int32_t)biased_sum(p, sum, channel), channel));
}
