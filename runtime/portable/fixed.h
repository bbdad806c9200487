/* Fixed-point arithmetic that equals TensorFlow Lite's reference kernels bit for bit. A real factor
 * is a multiplier in [2^30, 2^31) and an exponent: multiplier * 2^(exponent - 31). */
#pragma once

#include "core.h"

/* value / 2^shift, with halves away from zero. */
INLINE int64_t shift_rounding(int64_t value, int32_t shift) {
    return shift ? (value + ((int64_t)1 << (shift - 1)) - (value < 0)) >> shift : value;
}

/* The product of two numbers with 31 fraction bits, with halves up. */
INLINE int32_t multiply_q31(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (INT32_C(1) << 30)) >> 31);
}

INLINE int32_t saturate_32(int64_t value) {
    return value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : (int32_t)value;
}

/* Rounds twice, as the 8-bit operators do. */
INLINE int32_t rescale(int32_t value, int32_t multiplier, int32_t exponent) {
    if (exponent > 0)
        return multiply_q31(saturate_32(value * ((int64_t)1 << exponent)), multiplier);
    int32_t product = multiply_q31(value, multiplier);
    int32_t mask = (int32_t)((UINT32_C(1) << -exponent) - 1u);
    return (product >> -exponent) + ((product & mask) > (mask >> 1) + (product < 0));
}

/* Rounds once, with a 16-bit multiplier, as operators with 64-bit sums do. Exponent below 15. */
INLINE int32_t rescale_wide(int64_t value, int32_t multiplier, int32_t exponent) {
    int64_t narrow = multiplier < 0x7fff0000 ? (multiplier + (INT32_C(1) << 15)) >> 16 : 0x7fff;
    uint64_t product = (uint64_t)value * (uint64_t)narrow + ((uint64_t)1 << (14 - exponent));
    return saturate_32((int64_t)product >> (15 - exponent));
}

/* How a sum becomes a stored value. Channel c has the factor at index c * per_channel. */
#define REQUANT_FIELDS(X)   \
    X(Int32s, multipliers)  \
    X(Int8s, exponents)     \
    X(int32_t, per_channel) \
    X(int32_t, zero)        \
    X(int32_t, low)         \
    X(int32_t, high)
typedef struct {
    REQUANT_FIELDS(FIELD)
} Requant;

INLINE int32_t requant_finish(const Requant *q, int32_t scaled) {
    return clamp_i32(scaled, q->low - q->zero, q->high - q->zero) + q->zero;
}

INLINE int32_t requant(const Requant *q, int32_t sum, int32_t channel) {
    int32_t i = channel * q->per_channel;
    return requant_finish(q, rescale(sum, q->multipliers[i], q->exponents[i]));
}

INLINE int32_t requant_wide(const Requant *q, int64_t sum, int32_t channel) {
    int32_t i = channel * q->per_channel;
    return requant_finish(q, rescale_wide(sum, q->multipliers[i], q->exponents[i]));
}

/* Kernels for 8- and 16-bit values share one body, given the element's size as a constant. */
INLINE int32_t load_signed(const void *data, int32_t index, int32_t size) {
    return size == 1   ? ((const int8_t *)data)[index]
           : size == 2 ? ((const int16_t *)data)[index]
                       : ((const int32_t *)data)[index];
}

INLINE void store_signed(void *data, int32_t index, int32_t size, int32_t value) {
    if (size == 1)
        ((int8_t *)data)[index] = (int8_t)value;
    else if (size == 2)
        ((int16_t *)data)[index] = (int16_t)value;
    else
        ((int32_t *)data)[index] = value;
}

/* Wraps, as hardware does. */
INLINE int32_t add_wrapping(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}
