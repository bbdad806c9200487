/* One step of an integer LSTM, equal to TensorFlow Lite's bit for bit. Gates have 12 fraction bits
 * before their functions and 15 after. A row is one sample of the batch. */
#pragma once

#include "dot.h"
#include "fixed.h"

/* The gates are input, forget, cell and output, in that order; with 3, the first is one minus the
 * second. A gate has a factor for its input and one for its recurrent sum, and the last factor is
 * the output's. `out` is the new output, then the new cell, both as int16. */
#define LSTM_FIELDS(X)          \
    X(Rows, in)                 \
    X(Rows, previous)           \
    X(Rows, cell)               \
    X(Rows, out)                \
    X(int32_t, features)        \
    X(int32_t, units)           \
    X(int32_t, gates)           \
    X(Int8s, weights)           \
    X(Int8s, recurrent)         \
    X(Int32s, bias)             \
    X(Int32s, multipliers)      \
    X(Int8s, exponents)         \
    X(int32_t, in_zero)         \
    X(int32_t, previous_zero)   \
    X(int32_t, out_zero)        \
    X(int32_t, cell_whole_bits) \
    X(int32_t, cell_low)        \
    X(int32_t, cell_high)
typedef struct {
    LSTM_FIELDS(FIELD)
} Lstm;

INLINE int32_t saturate_q15(int32_t value) {
    return clamp_i32(value, INT16_MIN, INT16_MAX);
}

INLINE int32_t product_q15(int32_t a, int32_t b) {
    return (a * b + (INT32_C(1) << 14)) >> 15;
}

/* exp(-a), where `a` is positive and has `whole_bits` of its 15 before the point: a polynomial over
 * the last quarter, then a factor for each bit of the rest. */
KERNEL int32_t decay_q15(int32_t a, int32_t whole_bits) {
    const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    int32_t quarter = INT32_C(1) << (13 - whole_bits), quarters = (a - 1) >> (13 - whole_bits);
    int32_t x = (quarters * quarter - a) * (INT32_C(1) << whole_bits) + (INT32_C(1) << 12);
    int32_t x2 = product_q15(x, x), x3 = product_q15(x2, x), x4 = product_q15(x2, x2);
    int32_t rest = product_q15((int32_t)shift_rounding(x4, 2) + x3, 10923) + x2;
    int32_t y = saturate_q15(28918 + product_q15(28918, x + (int32_t)shift_rounding(rest, 1)));
    for (int32_t bit = 0; quarters >> bit; bit++)
        if (quarters >> bit & 1) y = product_q15(y, factors[min_i32(bit, 6)]);
    return y;
}

/* 2 / (1 + a) with 13 fraction bits, by three of Newton's steps. */
KERNEL int32_t inverse_q13(int32_t a) {
    int32_t half = (a + (INT32_C(1) << 15)) >> 1, x = 23130 + product_q15(half, -15420);
    for (int32_t i = 0; i < 3; i++)
        x += saturate_q15(4 * product_q15(x, (INT32_C(1) << 13) - product_q15(half, x)));
    return x;
}

INLINE int32_t sigmoid_q15(int32_t a) {
    if (!a) return INT32_C(1) << 14;
    int32_t y = saturate_q15(2 * inverse_q13(decay_q15(a < 0 ? -a : a, 3)));
    return a < 0 ? INT16_MAX - y : y;
}

INLINE int32_t tanh_q15(int32_t a, int32_t whole_bits) {
    if (!a) return 0;
    int32_t y = saturate_q15(
        4 * (inverse_q13(decay_q15(a < 0 ? -a : a, whole_bits + 1)) - (INT32_C(1) << 13)));
    return a < 0 ? -y : y;
}

KERNEL int32_t lstm_gate(const Lstm *p, const int8_t *in, const int8_t *previous, int32_t gate,
                         int32_t unit) {
    int32_t i = gate * p->units + unit;
    uint32_t sum = dot_i8(in, p->in_zero, p->weights + i * p->features, 0, p->features);
    int32_t y = rescale(add_wrapping((int32_t)sum, p->bias[i]), p->multipliers[2 * gate],
                        p->exponents[2 * gate]);
    sum = dot_i8(previous, p->previous_zero, p->recurrent + i * p->units, 0, p->units);
    return saturate_q15(
        add_wrapping(saturate_q15(y), rescale((int32_t)sum, p->multipliers[2 * gate + 1],
                                              p->exponents[2 * gate + 1])));
}

KERNEL void lstm_i8(const Lstm *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int8_t *in = rows_in(arena, &p->in, row),
                     *previous = rows_in(arena, &p->previous, row);
        const int16_t *cells = rows_in(arena, &p->cell, row);
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t unit = 0, last = p->gates - 1; unit < p->units; unit++) {
            int32_t forget = sigmoid_q15(lstm_gate(p, in, previous, last - 2, unit));
            int32_t admit =
                last == 3 ? sigmoid_q15(lstm_gate(p, in, previous, 0, unit)) : INT16_MAX - forget;
            int32_t fresh = admit * tanh_q15(lstm_gate(p, in, previous, last - 1, unit), 3);
            fresh = saturate_q15((int32_t)shift_rounding(fresh, 15 + p->cell_whole_bits));
            int32_t cell = clamp_i32((int32_t)shift_rounding(forget * cells[unit], 15) + fresh,
                                     p->cell_low, p->cell_high);
            int32_t y = sigmoid_q15(lstm_gate(p, in, previous, last, unit)) *
                        tanh_q15(cell, p->cell_whole_bits);
            y = rescale(y, p->multipliers[2 * p->gates], p->exponents[2 * p->gates]);
            out[unit] = (int16_t)clamp_i32(add_wrapping(y, p->out_zero), INT8_MIN, INT8_MAX);
            out[p->units + unit] = (int16_t)cell;
        }
    }
}
