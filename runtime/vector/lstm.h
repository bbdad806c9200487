/* Twins of the portable gates of an integer LSTM. */
#pragma once

#include "../portable/lstm.h"
#include "fixed.h"

INLINE Vector vi_product_q15(Vector a, Vector b) {
    return vi_shift_right(vi_add(vi_mul(a, b), vi_splat(1 << 14)), 15);
}

/* As `decay_q15`. */
INLINE Vector vi_decay(Vector a, int32_t whole_bits) {
    static const int32_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0, 0, 0};
    const Vector quarters = vi_shift_right(vi_sub(a, vi_splat(1)), 13 - whole_bits);
    const Vector x =
        vi_add(vi_shift_left(vi_sub(vi_shift_left(quarters, 13 - whole_bits), a), whole_bits),
               vi_splat(1 << 12));
    const Vector x2 = vi_product_q15(x, x), x3 = vi_product_q15(x2, x), x4 = vi_product_q15(x2, x2);
    const Vector rest =
        vi_add(vi_product_q15(vi_add(vi_shift_rounding(x4, 2), x3), vi_splat(10923)), x2);
    Vector y = vi_product_q15(vi_splat(28918), vi_add(x, vi_shift_rounding(rest, 1)));
    y = vi_saturate_16(vi_add(y, vi_splat(28918)));
    for (int32_t bit = 0; bit < whole_bits + 2; bit++)
        y = v_by_sign(vi_shift_left(quarters, 31 - bit), vi_product_q15(y, vi_splat(factors[bit])),
                      y);
    return y;
}

/* inverse_q13(decay_q15(|a|)), where `a` is not 0. */
INLINE Vector vi_inverse_decay(Vector a, int32_t whole_bits) {
    const Vector decay = vi_decay(vi_max(a, vi_sub(v_zero(), a)), whole_bits);
    const Vector half = vi_shift_right(vi_add(decay, vi_splat(1 << 15)), 1);
    Vector x = vi_add(vi_splat(23130), vi_product_q15(half, vi_splat(-15420)));
    UNROLL
    for (int i = 0; i < 3; i++) {
        const Vector error = vi_sub(vi_splat(1 << 13), vi_product_q15(half, x));
        x = vi_add(x, vi_saturate_16(vi_shift_left(vi_product_q15(x, error), 2)));
    }
    return x;
}

INLINE Vector vi_by_side(Vector a, Vector negative, Vector zero, Vector positive) {
    return v_by_sign(a, negative, v_by_sign(vi_sub(v_zero(), a), positive, zero));
}

INLINE Vector vi_sigmoid_q15(Vector a) {
    const Vector y = vi_saturate_16(vi_shift_left(vi_inverse_decay(a, 3), 1));
    return vi_by_side(a, vi_sub(vi_splat(INT16_MAX), y), vi_splat(1 << 14), y);
}

INLINE Vector vi_tanh_q15(Vector a, int32_t whole_bits) {
    const Vector inverse = vi_inverse_decay(a, whole_bits + 1);
    const Vector y = vi_saturate_16(vi_shift_left(vi_sub(inverse, vi_splat(1 << 13)), 2));
    return vi_by_side(a, vi_sub(v_zero(), y), v_zero(), y);
}

KERNEL void vector_lstm_cell_i16(const Lstm *lstm, uint8_t *arena, int32_t begin, int32_t end) {
    const Lstm p = *lstm;
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &p.sums, row), *cell = rows_in(arena, &p.cell, row);
        const int16_t *forgets = sums + (p.gates - 3) * p.units;
        int16_t *out = rows_out(arena, &p.out, row);
        for (int32_t i = 0; i < p.units; i += VECTOR_LANES) {
            const Part part = v_part(p.units - i);
            const Vector forget = vi_sigmoid_q15(vi_load_i16(forgets + i, part));
            const Vector fresh = vi_tanh_q15(vi_load_i16(forgets + p.units + i, part), 3);
            const Vector admit = p.gates == 4 ? vi_sigmoid_q15(vi_load_i16(sums + i, part))
                                              : vi_sub(vi_splat(INT16_MAX), forget);
            const Vector next =
                vi_add(vi_shift_rounding(vi_mul(forget, vi_load_i16(cell + i, part)), 15),
                       vi_shift_rounding(vi_mul(admit, fresh), 15 + p.cell_whole_bits));
            vi_store_i16(out + i, vi_clamp(next, vi_splat(p.cell_low), vi_splat(p.cell_high)),
                         part);
        }
    }
}

KERNEL void vector_lstm_output_i8(const Lstm *lstm, uint8_t *arena, int32_t begin, int32_t end) {
    const Lstm p = *lstm;
    for (int32_t row = begin; row < end; row++) {
        const int16_t *sums = rows_in(arena, &p.sums, row), *cell = rows_in(arena, &p.cell, row);
        int8_t *out = rows_out(arena, &p.out, row);
        for (int32_t i = 0; i < p.units; i += VECTOR_LANES) {
            const Part part = v_part(p.units - i);
            Vector y = vi_mul(vi_sigmoid_q15(vi_load_i16(sums + (p.gates - 1) * p.units + i, part)),
                              vi_tanh_q15(vi_load_i16(cell + i, part), p.cell_whole_bits));
            y = vi_add(vi_rescale(y, p.multiplier, p.exponent), vi_splat(p.zero));
            vi_store_i8(out + i, vi_clamp(y, vi_splat(INT8_MIN), vi_splat(INT8_MAX)), part);
        }
    }
}
