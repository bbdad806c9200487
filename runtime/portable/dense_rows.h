/* A dense layer that takes its input a row at a time, so that it can end a cascade. A band counts
 * the input's rows: `geometry.in_height` of them, each of `depth` elements. */
#pragma once

#include "conv.h"

#define FLOAT_DENSE_FIELDS(X) \
    X(FloatConv, conv)        \
    X(Rows, sums)
typedef struct {
    FLOAT_DENSE_FIELDS(FIELD)
} FloatDense;

#define QUANTIZED_DENSE_FIELDS(X) \
    X(QuantizedConv, conv)        \
    X(Rows, sums)
typedef struct {
    QUANTIZED_DENSE_FIELDS(FIELD)
} QuantizedDense;

#define ACCUMULATE_DENSE(Element, Sum, dot, finish)                                               \
    const Filtering *f = &p->conv.filtering;                                                      \
    Sum *sums = rows_out(arena, &p->sums, 0);                                                     \
    for (int32_t channel = 0; channel < f->out_channels; channel++) {                             \
        Sum sum = begin ? sums[channel] : 0;                                                      \
        for (int32_t row = begin; row < end; row++) {                                             \
            const Element *in = rows_in(arena, &f->in, row);                                      \
            const Element *taps =                                                                 \
                (const Element *)f->weights + (channel * f->geometry.in_height + row) * f->depth; \
            sum += dot;                                                                           \
        }                                                                                         \
        if (end < f->geometry.in_height)                                                          \
            sums[channel] = sum;                                                                  \
        else                                                                                      \
            ((Element *)rows_out(arena, &f->out, 0))[channel] = (Element)(finish);                \
    }

KERNEL void dense_rows_f32(const FloatDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    ACCUMULATE_DENSE(float, float, dot_f32(in, taps, f->depth),
                     conv_result_f32(&p->conv, arena, sum, 0, 0, channel));
}

KERNEL void dense_rows_i8(const QuantizedDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    ACCUMULATE_DENSE(int8_t, uint32_t,
                     dot_i8(in, p->conv.in_zero, taps, p->conv.weight_zero, f->depth),
                     conv_result_i8(&p->conv, sum, channel));
}
