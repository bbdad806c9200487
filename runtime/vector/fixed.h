/* The fixed-point arithmetic of ../portable/fixed.h, in each lane. */
#pragma once

#include "simd/simd.h"

/* As `shift_rounding`, by up to 32 bits, for any x but INT32_MIN, and by 1 bit but INT32_MAX. */
INLINE Vector vi_shift_rounding(Vector x, int32_t shift) {
    if (!shift) return x;
    /* The last bit shifted out rounds up; negative halves are first moved off the tie. */
    Vector halves = vi_shift_right(vi_add(x, vi_shift_right(x, 31)), shift - 1);
    return vi_shift_right(vi_add(halves, vi_splat(1)), 1);
}

/* As `rescale`. */
INLINE Vector vi_rescale(Vector x, int32_t multiplier, int32_t exponent) {
    if (USUALLY(exponent <= 0))
        return vi_shift_rounding(vi_mul_q31(x, vi_splat(multiplier)), -exponent);
    const Vector most = vi_splat(INT32_MAX >> exponent);
    x = vi_max(x, vi_splat(INT32_MIN >> exponent));
    x = v_by_sign(vi_sub(most, x), vi_splat(INT32_MAX), vi_shift_left(x, exponent));
    return vi_mul_q31(x, vi_splat(multiplier));
}

/* The same with a factor for each lane. */
INLINE Vector vi_rescale_each(Vector x, Vector multipliers, Vector exponents) {
    const Vector left = vi_max(exponents, v_zero()), right = vi_sub(left, exponents);
    const Vector most = vi_shift_right_each(vi_splat(INT32_MAX), left);
    const Vector power = vi_shift_right_each(vi_splat(1 << 30), vi_sub(vi_splat(30), left));
    const Vector mask = vi_shift_right_each(vi_splat(INT32_MAX), vi_sub(vi_splat(31), right));
    const Vector clamped = vi_clamp(x, v_xor(most, vi_splat(-1)), most);
    x = v_by_sign(vi_sub(clamped, x), vi_splat(INT32_MAX), vi_mul(clamped, power));
    x = vi_mul_q31(x, multipliers);
    const Vector threshold = vi_sub(vi_shift_right(mask, 1), vi_shift_right(x, 31));
    return vi_sub(vi_shift_right_each(x, right),
                  vi_shift_right(vi_sub(threshold, v_and(x, mask)), 31));
}

/* value + zero, clamped to [low, high]. */
INLINE Vector vi_stored(Vector value, int32_t zero, int32_t low, int32_t high) {
    return vi_add(vi_clamp(value, vi_splat(low - zero), vi_splat(high - zero)), vi_splat(zero));
}

INLINE Vector vi_saturate_16(Vector x) {
    return vi_clamp(x, vi_splat(INT16_MIN), vi_splat(INT16_MAX));
}

/* 2^bits times the height of the lines between 513 knots, at a place that counts from the middle
 * one and has `bits` of fraction. One word holds both neighbours. */
INLINE Vector vi_between_knots(const int16_t *knots, Vector place, int32_t bits) {
    const Vector pair = v_gather(knots + 256, vi_shift_left(vi_shift_right(place, bits), 1));
    const Vector first = vi_shift_right(vi_shift_left(pair, 16), 16);
    const Vector rise = vi_sub(vi_shift_right(pair, 16), first);
    return vi_add(vi_shift_left(first, bits),
                  vi_mul(rise, v_and(place, vi_splat((1 << bits) - 1))));
}

/* The low word of a * b >> shift, for a product below 2^62 in size and a shift up to 62. */
INLINE Vector vi_mul_shift(Vector a, Vector b, int32_t shift) {
    const Vector low = v_and(vi_mul(a, b), vi_splat(INT32_MAX));
    const Vector high = vi_sub(vi_mul_q31(a, b), vi_shift_right(low, 30));
    return shift >= 31 ? vi_shift_right(high, shift - 31)
                       : vi_add(vi_shift_left(high, 31 - shift), vi_shift_right(low, shift));
}

/* As `rounded_average`, of fewer than 2^15 values. For bytes, a float quotient cannot round up to a
 * whole number; for int16 it may be one off. */
INLINE Vector vi_average(Vector sum, int32_t count, int32_t origin, int32_t width) {
    sum = vi_sub(sum, vi_splat(origin * count));
    const Vector size = vi_add(vi_max(sum, vi_sub(v_zero(), sum)), vi_splat(count / 2));
    Vector quotient = vi_from_float(vf_div(vf_from_int(size), vf_splat((float)count)));
    if (width > 1) {
        const Vector rest = vi_sub(size, vi_mul(quotient, vi_splat(count)));
        quotient = vi_add(quotient, vi_shift_right(rest, 31));
        quotient = vi_sub(quotient, vi_shift_right(vi_sub(vi_splat(count - 1), rest), 31));
    }
    return v_by_sign(sum, vi_sub(vi_splat(origin), quotient), vi_add(vi_splat(origin), quotient));
}
