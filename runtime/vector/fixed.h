/* The fixed-point arithmetic of ../fixed.h, with one factor for all lanes. */
#pragma once

#include "simd/simd.h"

/* As `rescale`, except that results beyond 2^8 in size may be any such number of the same sign,
 * when the exponent is positive. */
INLINE Vector vi_rescale(Vector x, int32_t multiplier, int32_t exponent) {
    if (exponent > 0) {
        x = vi_clamp(x, vi_splat(-1024), vi_splat(1024));
        return vi_mul_q31(vi_shift_left(x, min_i32(exponent, 20)), multiplier);
    }
    Vector product = vi_mul_q31(x, multiplier);
    if (exponent == 0) return product;
    /* The last bit shifted out rounds up; negative halves are first moved off the tie. */
    Vector halves = vi_shift_right(vi_add(product, vi_shift_right(product, 31)), -exponent - 1);
    return vi_add(vi_shift_right(halves, 1), v_and(halves, vi_splat(1)));
}

/* Stores value + zero, clamped to [low, high], as bytes. */
INLINE void vi_store_clamped(void *to, Vector value, int32_t zero, int32_t low, int32_t high,
                             Part part) {
    vi_store_i8(
        to, vi_add(vi_clamp(value, vi_splat(low - zero), vi_splat(high - zero)), vi_splat(zero)),
        part);
}
