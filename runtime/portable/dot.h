/* Dot products of neighbouring elements. */
#pragma once

#include "core.h"

/* Four partial sums keep the multiplier busy, and lose less to rounding. */
#define DOT_OF_FLOATS(x, w, count)                         \
    float s0 = 0, s1 = 0, s2 = 0, s3 = 0;                  \
    int32_t i = 0;                                         \
    for (; i + 4 <= (count); i += 4) {                     \
        s0 += (x)[i] * (float)(w)[i];                      \
        s1 += (x)[i + 1] * (float)(w)[i + 1];              \
        s2 += (x)[i + 2] * (float)(w)[i + 2];              \
        s3 += (x)[i + 3] * (float)(w)[i + 3];              \
    }                                                      \
    for (; i < (count); i++) s0 += (x)[i] * (float)(w)[i]; \
    return (s0 + s2) + (s1 + s3);

INLINE float dot_f32(const float *x, const float *w, int32_t count){DOT_OF_FLOATS(x, w, count)}

INLINE float dot_hybrid(const float *x, const int8_t *w, int32_t count){DOT_OF_FLOATS(x, w, count)}

/* Unsigned, so that it wraps. */
INLINE uint32_t
    dot_i8(const int8_t *x, int32_t x_zero, const int8_t *w, int32_t w_zero, int32_t count) {
    uint32_t sum = 0;
    for (int32_t i = 0; i < count; i++) sum += (uint32_t)((x[i] - x_zero) * (w[i] - w_zero));
    return sum;
}

INLINE int64_t dot_i16(const int16_t *x, const int8_t *w, int32_t count) {
    int64_t sum = 0;
    for (int32_t i = 0; i < count; i++) sum += (int32_t)x[i] * w[i];
    return sum;
}
