/* The gates of an integer LSTM, equal to TensorFlow Lite's bit for bit. They have 12 fraction bits
 * before their functions and 15 after. A row is one sample of the batch. */
#pragma once

#include "fixed.h"

/* The gates are input, forget, cell and output, in that order; with 3, the first is one minus the
 * second. The bounds are the next cell's; the factor and the zero point are the output's. */
#define LSTM_FIELDS(X)          \
    X(Rows, sums)               \
    X(Rows, cell)               \
    X(Rows, out)                \
    X(int32_t, units)           \
    X(int32_t, gates)           \
    X(int32_t, cell_whole_bits) \
    X(int32_t, cell_low)        \
    X(int32_t, cell_high)       \
    X(int32_t, multiplier)      \
    X(int32_t, exponent)        \
    X(int32_t, zero)
typedef struct {
    LSTM_FIELDS(FIELD)
} Lstm;

INLINE int32_t saturate_q15(int32_t value) {
    return clamp_i32(value, INT16_MIN, INT16_MAX);
}

INLINE int32_t product_q15(int32_t a, int32_t b) {
    return (a * b + (INT32_C(1) << 14)) >> 15;
}

/* exp(-1/4), exp(-1/2), exp(-1) and so on. */
#define DECAY_FACTORS 25520, 19875, 12055, 4435, 600, 11, 0

/* exp(-a), where `a` is positive and has `whole_bits` of its 15 before the point: a polynomial over
 * the last quarter, then a factor for each bit of the rest. */
KERNEL int32_t decay_q15(int32_t a, int32_t whole_bits) {
    const int16_t factors[] = {DECAY_FACTORS};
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

/* These two take gates that have been through their functions. Halves round away from zero. */
INLINE int16_t lstm_next_cell(const Lstm *p, int32_t cell, int32_t admit, int32_t forget,
                              int32_t fresh) {
    const int32_t kept = forget * cell, added = admit * fresh, shift = 15 + p->cell_whole_bits;
    const int32_t sum = ((kept + (kept >> 31) + (INT32_C(1) << 14)) >> 15) +
                        ((added + (added >> 31) + (INT32_C(1) << (shift - 1))) >> shift);
    return (int16_t)min_i32(max_i32(sum, p->cell_low), p->cell_high);
}

INLINE int8_t lstm_next_output(const Lstm *p, int32_t gate, int32_t squashed_cell) {
    const int32_t y = rescale(gate * squashed_cell, p->multiplier, p->exponent);
    return (int8_t)min_i32(max_i32(add_wrapping(y, p->zero), INT8_MIN), INT8_MAX);
}

KERNEL void lstm_cell_i16(const Lstm *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &p->sums, row), *cell = rows_in(arena, &p->cell, row);
        const int16_t *forgets = sums + (p->gates - 3) * p->units;
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->units; i++) {
            const int32_t forget = sigmoid_q15(forgets[i]);
            const int32_t admit = p->gates == 4 ? sigmoid_q15(sums[i]) : INT16_MAX - forget;
            out[i] = lstm_next_cell(p, cell[i], admit, forget, tanh_q15(forgets[p->units + i], 3));
        }
    }
}

KERNEL void lstm_output_i8(const Lstm *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &p->sums, row), *cell = rows_in(arena, &p->cell, row);
        int8_t *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->units; i++)
            out[i] = lstm_next_output(p, sigmoid_q15(sums[(p->gates - 1) * p->units + i]),
                                      tanh_q15(cell[i], p->cell_whole_bits));
    }
}
