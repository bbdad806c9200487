/* Elementary functions of a vector, by the formulas of ../functions.h. */
#pragma once

#include "simd/simd.h"

/* exp(x) is 2 * half_power * (1 + series). Results too small to be normal numbers become 0. */
typedef struct {
    Vector half_power, series;
} Exponential;

INLINE Vector vf_horner(Vector sum, Vector x, float coefficient) {
    return vf_fma(sum, x, vf_splat(coefficient));
}

INLINE Exponential vf_exponential(Vector x) {
    /* Adding this rounds to a whole number n, and leaves the exponent field of 2^(n - 1). */
    const Vector rounder = vf_splat(12582912.0f + 126);
    x = vf_clamp(x, vf_splat(-87.4f), vf_splat(89));
    Vector field = vf_fma(x, vf_splat(1.44269504f), rounder), n = vf_sub(field, rounder);
    Vector r = vf_fma(n, vf_splat(2.12194440e-4f), vf_fma(n, vf_splat(-0.693359375f), x));
    Vector tail = vf_horner(vf_horner(vf_splat(1.0f / 5040), r, 1.0f / 720), r, 1.0f / 120);
    tail = vf_horner(vf_horner(vf_horner(tail, r, 1.0f / 24), r, 1.0f / 6), r, 0.5f);
    Exponential e = {vi_shift_left(field, 23), vf_fma(vf_mul(r, r), tail, r)};
    return e;
}

INLINE Vector vf_exp(Vector x) {
    Exponential e = vf_exponential(x);
    return vf_mul(vf_fma(e.series, vf_splat(2), vf_splat(2)), e.half_power);
}

/* For x below 88. */
INLINE Vector vf_expm1(Vector x) {
    Exponential e = vf_exponential(x);
    Vector power = vf_add(e.half_power, e.half_power);
    return vf_fma(power, e.series, vf_sub(power, vf_splat(1)));
}

/* Of x in (0, infinity), as a normal number. */
INLINE Vector vf_log_normal(Vector x, Vector extra_exponent) {
    const Vector bits = vi_add(x, vi_splat(0x3f800000 - 0x3f3504f3)), one = vf_splat(1);
    const Vector exponent =
        vf_add(vf_from_int(vi_shift_right(bits, 23)), vf_add(extra_exponent, vf_splat(-127)));
    const Vector factor = vi_add(v_and(bits, vi_splat(0x7fffff)), vi_splat(0x3f3504f3));
    const Vector s = vf_div(vf_sub(factor, one), vf_add(factor, one)), z = vf_mul(s, s),
                 twice = vf_add(s, s);
    Vector series =
        vf_horner(vf_horner(vf_horner(vf_splat(1.0f / 9), z, 1.0f / 7), z, 0.2f), z, 1.0f / 3);
    series = vf_fma(vf_mul(twice, z), series, twice);
    return vf_fma(exponent, vf_splat(0.693359375f),
                  vf_fma(exponent, vf_splat(-2.12194440e-4f), series));
}

INLINE Vector vf_log(Vector x) {
    const Vector size = vf_abs(x), tiny = vi_sub(size, vi_splat(0x800000));
    Vector y = vf_log_normal(v_by_sign(tiny, vf_mul(size, vf_splat(0x1p24f)), size),
                             v_by_sign(tiny, vf_splat(-24), v_zero()));
    y = v_by_sign(vi_sub(size, vi_splat(0x7f800000)), y, x);
    y = v_by_sign(x, vi_splat(0x7fc00000), y);
    return v_by_sign(vi_sub(size, vi_splat(1)), vi_splat((int32_t)0xff800000u), y);
}

/* log(1 + e) is the logarithm of the rounded sum, and to first order what the rounding lost. */
INLINE Vector vf_softplus(Vector x) {
    const Vector e = vf_exp(vf_sub(v_zero(), vf_abs(x))), sum = vf_add(e, vf_splat(1));
    const Vector lost = vf_div(vf_sub(e, vf_sub(sum, vf_splat(1))), sum);
    return vf_add(vf_max(v_zero(), x), vf_add(vf_log_normal(sum, v_zero()), lost));
}

INLINE Vector vf_tanh(Vector x) {
    Vector e = vf_expm1(vf_min(vf_splat(20), vf_abs(vf_add(x, x))));
    return v_xor(vf_div(e, vf_add(e, vf_splat(2))), v_sign_bit(x));
}

INLINE Vector vf_sigmoid(Vector x) {
    Vector e = vf_exp(vf_sub(v_zero(), x));
    return vf_div(vf_splat(1), vf_add(e, vf_splat(1)));
}

/* 1 - erf(|x|), within 3e-7. */
INLINE Vector vf_erf_tail(Vector x) {
    Vector t = vf_div(vf_splat(1), vf_horner(vf_splat(0.3275911f), vf_abs(x), 1));
    Vector sum = vf_horner(vf_horner(vf_splat(1.061405429f), t, -1.453152027f), t, 1.421413741f);
    sum = vf_horner(vf_horner(sum, t, -0.284496736f), t, 0.254829592f);
    return vf_mul(vf_mul(sum, t), vf_exp(vf_mul(x, vf_sub(v_zero(), x))));
}

INLINE Vector vf_erf(Vector x) {
    Vector z = vf_mul(x, x);
    Vector near = vf_horner(vf_horner(vf_splat(-1.0f / 1320), z, 1.0f / 216), z, -1.0f / 42);
    near = vf_horner(vf_horner(vf_horner(near, z, 0.1f), z, -1.0f / 3), z, 1);
    return v_by_sign(vf_sub(z, vf_splat(0.25f)), vf_mul(vf_mul(x, vf_splat(1.12837917f)), near),
                     v_xor(vf_sub(vf_splat(1), vf_erf_tail(x)), v_sign_bit(x)));
}

INLINE Vector vf_gelu(Vector x) {
    Vector tail = vf_mul(vf_splat(0.5f), vf_erf_tail(vf_mul(x, vf_splat(0.707106781f))));
    return vf_mul(x, v_by_sign(x, tail, vf_sub(vf_splat(1), tail)));
}

INLINE Vector vf_gelu_tanh(Vector x) {
    Vector slope = vf_horner(vf_splat(1.59576912f * 0.044715f), vf_mul(x, x), 1.59576912f);
    return vf_mul(x, vf_sigmoid(vf_mul(x, slope)));
}

INLINE Vector vf_hard_swish(Vector x) {
    Vector gate = vf_clamp(vf_add(x, vf_splat(3)), v_zero(), vf_splat(6));
    return vf_mul(vf_mul(x, gate), vf_splat(1.0f / 6));
}
