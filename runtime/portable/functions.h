/* Elementary functions, within a few units in the last place. The C library's cost a kilobyte of
 * RAM on a microcontroller, and differ between systems. */
#pragma once

#include "core.h"

INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_infinity(void) {
    return float_from_bits(0x7f800000u);
}

INLINE int float_is_nan(float x) {
    return (bits_of_float(x) & 0x7fffffffu) > 0x7f800000u;
}

INLINE float float_abs(float x) {
    return float_from_bits(bits_of_float(x) & 0x7fffffffu);
}

/* These two pass a NaN on. */
INLINE float float_max(float a, float b) {
    return a >= b || float_is_nan(a) ? a : b;
}

INLINE float float_min(float a, float b) {
    return a <= b || float_is_nan(a) ? a : b;
}

INLINE float float_floor(float x) {
    if (!(float_abs(x) < 0x1p23f)) return x;
    float whole = (float)(int32_t)x;
    return whole > x ? whole - 1 : whole;
}

/* To the nearest whole number, with halves to even or else away from zero. */
INLINE float float_round(float x, int32_t ties_to_even) {
    if (!(float_abs(x) < 0x1p23f)) return x;
    int32_t whole = (int32_t)x;
    float rest = float_abs(x - (float)whole);
    if (rest > 0.5f || (rest == 0.5f && (!ties_to_even || (whole & 1)))) whole += x < 0 ? -1 : 1;
    return (float)whole;
}

/* exp(r) - 1 for |r| <= 0.35. */
INLINE float exp_series(float r) {
    float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    return r + r * r * (0.5f + r * (1.0f / 6 + r * tail));
}

KERNEL float float_exp(float x) {
    if (!(x < 89)) return x + float_infinity();
    if (x < -104) return 0;
    int32_t n = (int32_t)(x * 1.44269504f + (x < 0 ? -0.5f : 0.5f)), half = n / 2;
    float r = x - (float)n * 0.693359375f + (float)n * 2.12194440e-4f;
    /* 2^n comes in two factors, since it may itself be out of range. */
    return (1 + exp_series(r)) * float_from_bits((uint32_t)(half + 127) << 23) *
           float_from_bits((uint32_t)(n - half + 127) << 23);
}

KERNEL float float_expm1(float x) {
    return float_abs(x) <= 0.35f ? exp_series(x) : float_exp(x) - 1;
}

KERNEL float float_log(float x) {
    if (x == 0) return -float_infinity();
    if (x < 0) return float_from_bits(0x7fc00000u);
    if (!(x < float_infinity())) return x;
    int32_t shift = x < 0x1p-126f ? 24 : 0;
    /* Splits x into 2^exponent and a factor between the square roots of 1/2 and 2. */
    uint32_t bits = bits_of_float(shift ? x * 0x1p24f : x) + (0x3f800000u - 0x3f3504f3u);
    float exponent = (float)((int32_t)(bits >> 23) - 127 - shift);
    float factor = float_from_bits((bits & 0x7fffffu) + 0x3f3504f3u);
    float s = (factor - 1) / (factor + 1), z = s * s;
    float series = 2 * s + 2 * s * z * (1.0f / 3 + z * (0.2f + z * (1.0f / 7 + z * (1.0f / 9))));
    return exponent * 0.693359375f + (series - exponent * 2.12194440e-4f);
}

KERNEL float float_tanh(float x) {
    float e = float_expm1(2 * clamp_f32(float_abs(x), 0, 10)), magnitude = e / (e + 2);
    return x < 0 ? -magnitude : magnitude;
}

KERNEL float float_sigmoid(float x) {
    float e = float_exp(-float_abs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

KERNEL float float_softplus(float x) {
    float e = float_exp(-float_abs(x)), sum = 1 + e;
    return (x > 0 ? x : 0) + (sum == 1 ? e : float_log(sum) * e / (sum - 1));
}

/* Taylor's series near zero; beyond it, formula 7.1.26 of Abramowitz and Stegun. */
KERNEL float float_erf(float x) {
    float z = x * x;
    if (z < 0.25f) {
        float tail = 1.0f / 42 - z * (1.0f / 216 - z * (1.0f / 1320));
        return 1.12837917f * x * (1 - z * (1.0f / 3 - z * (0.1f - z * tail)));
    }
    float t = 1 / (1 + 0.3275911f * float_abs(x));
    float tail = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
    float magnitude = 1 - t * (0.254829592f + t * (-0.284496736f + t * tail)) * float_exp(-z);
    return x < 0 ? -magnitude : magnitude;
}
