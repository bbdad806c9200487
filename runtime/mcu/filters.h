/* What an inner loop of a convolution needs to know: a layer's packed filters, and how their sums
 * become results. The header of each inner loop says how it packs them. */
#pragma once

#include "../portable/fixed.h"
#include "routine.h"

/* A filter has `depth` weights, and a result's pixels are `out_step` elements apart. With
 * `scales_down`, every exponent is below 0. `narrow_sums` of int16 wrap at 32 bits. Floats are
 * clamped to [real_low, real_high], and again after a residual is added. */
#define MCU_FILTERS_FIELDS(X) \
    X(Constant, weights)      \
    X(Int32s, scales)         \
    X(int32_t, channels)      \
    X(int32_t, depth)         \
    X(int32_t, out_step)      \
    X(int32_t, form)          \
    X(int32_t, scales_down)   \
    X(int32_t, narrow_sums)   \
    X(int32_t, in_zero)       \
    X(int32_t, weight_zero)   \
    X(int32_t, zero)          \
    X(int32_t, low)           \
    X(int32_t, high)          \
    X(float, real_low)        \
    X(float, real_high)       \
    X(float, sum_low)         \
    X(float, sum_high)
typedef struct {
    MCU_FILTERS_FIELDS(FIELD)
} McuFilters;

/* Most inner loops take channels in blocks of four; zeros fill up the last block. For integers,
 * `scales` has, for each block, its biases, its multipliers and its exponents. The input's zero
 * point is folded into the biases, so padding must be that zero point. */
#define BLOCK_LANES 4
#define BLOCK_SCALES (3 * BLOCK_LANES)

/* As multiply_q31, for a multiplier that is not negative. Thumb-1 has no long multiply. */
INLINE int32_t scale_q31(int32_t value, int32_t multiplier) {
#if defined(__thumb__) && !defined(__thumb2__)
    const uint32_t low = (uint16_t)value, small = (uint16_t)multiplier,
                   large = (uint32_t)multiplier >> 16;
    const int32_t high = value >> 16, cross = high * (int32_t)small;
    const uint32_t rest =
        low * large + (low * small >> 16) + (UINT32_C(1) << 14) + ((uint32_t)cross & 0x7fffu);
    return 2 * high * (int32_t)large + (cross >> 15) + (int32_t)(rest >> 15);
#else
    return multiply_q31(value, multiplier);
#endif
}

/* As `rescale`, for an exponent below 0: a negative value loses one, and then halves go up. Unless
 * `signs` is set, negative results may be off by one. */
INLINE int32_t scale_down(int32_t value, int32_t multiplier, int32_t exponent, int32_t signs) {
    value = scale_q31(value, multiplier);
    if (signs) value += value >> 31;
    return ((value >> ~exponent) + 1) >> 1;
}

INLINE void finish_block_i8(const McuFilters *f, const uint32_t *sums, const int32_t *scales,
                            int32_t lanes, int8_t *out) {
    const int32_t zero = f->zero, low = f->low - zero, high = f->high - zero,
                  scales_down = f->scales_down;
    for (const uint32_t *end = sums + lanes; sums != end; scales++) {
        const int32_t sum = add_wrapping((int32_t)*sums++, scales[0]);
        const int32_t multiplier = scales[BLOCK_LANES], exponent = scales[2 * BLOCK_LANES];
        const int32_t value = scales_down ? scale_down(sum, multiplier, exponent, low < 0)
                                          : rescale(sum, multiplier, exponent);
        *out++ = (int8_t)(min_i32(max_i32(value, low), high) + zero);
    }
}

INLINE int16_t result_i16(const McuFilters *f, int64_t sum, int32_t multiplier, int32_t exponent) {
    return (int16_t)clamp_i32(f->narrow_sums ? rescale((int32_t)sum, multiplier, exponent)
                                             : rescale_wide(sum, multiplier, exponent),
                              f->low, f->high);
}

/* The sums of int16 input fit 32 bits without their biases, and so do those. */
INLINE void finish_block_i16(const McuFilters *f, const uint32_t *sums, const int32_t *scales,
                             int32_t lanes, int16_t *out) {
    for (int32_t c = 0; c < lanes; c++)
        out[c] = result_i16(f, (int64_t)(int32_t)sums[c] + scales[c], scales[BLOCK_LANES + c],
                            scales[2 * BLOCK_LANES + c]);
}

/* Into the elements from `at`, which have `size` bytes. */
INLINE void finish_block(const McuFilters *f, const uint32_t *sums, const int32_t *scales,
                         int32_t lanes, void *out, int32_t at, int32_t size) {
    if (size == 1)
        finish_block_i8(f, sums, scales, lanes, (int8_t *)out + at);
    else
        finish_block_i16(f, sums, scales, lanes, (int16_t *)out + at);
}

INLINE void finish_block_f32(const McuFilters *f, const float *sums, const float *skip,
                             int32_t lanes, float *out) {
    for (int32_t c = 0; c < lanes; c++) {
        float value = clamp_f32(sums[c], f->real_low, f->real_high);
        out[c] = skip ? clamp_f32(value + skip[c], f->sum_low, f->sum_high) : value;
    }
}
