/* The real FFT of TFLite Micro, on int16 or, if `wide`, int32, for powers of two. It decimates in
 * time, divides by the radix before each pass, and rounds every product. Sums wrap. */
#pragma once

#include "core.h"

/* A row is one transform of 2 * points samples, of which the input may have only `size`. Point k
 * starts at places[k]. The twiddles are those of the points, and then points / 2 for untangling. */
#define FIXED_FFT_FIELDS(X) \
    X(Rows, in)             \
    X(Rows, out)            \
    X(int32_t, size)        \
    X(int32_t, points)      \
    X(int32_t, is_inverse)  \
    X(Int32s, places)       \
    X(Constant, twiddles)
typedef struct {
    FIXED_FFT_FIELDS(FIELD)
} FixedFft;

typedef struct {
    int32_t re, im;
} FixedPoint;

INLINE int32_t wrapped_part(uint32_t x, int32_t wide) {
    return wide ? (int32_t)x : (int16_t)x;
}

INLINE FixedPoint point_at(const void *from, int32_t k, int32_t wide) {
    if (wide)
        return (FixedPoint){((const int32_t *)from)[2 * k], ((const int32_t *)from)[2 * k + 1]};
    return (FixedPoint){((const int16_t *)from)[2 * k], ((const int16_t *)from)[2 * k + 1]};
}

INLINE void point_put(void *to, int32_t k, FixedPoint z, int32_t wide) {
    if (wide)
        ((int32_t *)to)[2 * k] = z.re, ((int32_t *)to)[2 * k + 1] = z.im;
    else
        ((int16_t *)to)[2 * k] = (int16_t)z.re, ((int16_t *)to)[2 * k + 1] = (int16_t)z.im;
}

/* These two wrap at 32 bits only. */
INLINE FixedPoint point_sum(FixedPoint a, FixedPoint b) {
    return (FixedPoint){(int32_t)((uint32_t)a.re + (uint32_t)b.re),
                        (int32_t)((uint32_t)a.im + (uint32_t)b.im)};
}

INLINE FixedPoint point_difference(FixedPoint a, FixedPoint b) {
    return (FixedPoint){(int32_t)((uint32_t)a.re - (uint32_t)b.re),
                        (int32_t)((uint32_t)a.im - (uint32_t)b.im)};
}

INLINE FixedPoint point_conjugate(FixedPoint z, int32_t wide) {
    return (FixedPoint){z.re, wrapped_part(0 - (uint32_t)z.im, wide)};
}

/* a * b + c * d, where b and d are fractions. */
INLINE int32_t rounded_products(int32_t a, int32_t b, int32_t c, int32_t d, int32_t wide) {
    if (wide) return (int32_t)(((int64_t)a * b + (int64_t)c * d + 0x40000000) >> 31);
    return (int16_t)(((int16_t)a * b + (int16_t)c * d + 0x4000) >> 15);
}

INLINE FixedPoint point_product(FixedPoint z, FixedPoint w, int32_t wide) {
    return (FixedPoint){rounded_products(z.re, w.re, z.im, -w.im, wide),
                        rounded_products(z.re, w.im, z.im, w.re, wide)};
}

INLINE FixedPoint point_share(FixedPoint z, int32_t radix, int32_t wide) {
    return point_product(z, (FixedPoint){(wide ? INT32_MAX : INT16_MAX) / radix, 0}, wide);
}

/* Point j of a butterfly, ready to be summed. */
INLINE FixedPoint point_turned(const FixedFft *p, const void *z, int32_t at, int32_t angle,
                               int32_t radix, int32_t wide) {
    return point_product(point_share(point_at(z, at, wide), radix, wide),
                         point_at(p->twiddles, angle, wide), wide);
}

INLINE void fixed_butterfly(const FixedFft *p, void *z, int32_t at, int32_t span, int32_t angle,
                            int32_t wide) {
    FixedPoint a = point_share(point_at(z, at, wide), 4, wide);
    FixedPoint b = point_turned(p, z, at + span, angle, 4, wide);
    FixedPoint c = point_turned(p, z, at + 2 * span, 2 * angle, 4, wide);
    FixedPoint d = point_turned(p, z, at + 3 * span, 3 * angle, 4, wide);
    FixedPoint even = point_sum(a, c), odd = point_sum(b, d), rest = point_difference(a, c);
    FixedPoint across = point_difference(b, d);
    across = point_conjugate((FixedPoint){across.im, across.re}, wide);
    point_put(z, at, point_sum(even, odd), wide);
    point_put(z, at + 2 * span, point_difference(even, odd), wide);
    point_put(z, at + (p->is_inverse ? 3 : 1) * span, point_sum(rest, across), wide);
    point_put(z, at + (p->is_inverse ? 1 : 3) * span, point_difference(rest, across), wide);
}

/* An odd power of two starts with a pass of radix 2. */
INLINE void fixed_passes(const FixedFft *p, void *z, int32_t wide) {
    int32_t span = p->points & 0x55555555 ? 1 : 2;
    for (int32_t at = 0; span == 2 && at < p->points; at += 2) {
        FixedPoint a = point_share(point_at(z, at, wide), 2, wide);
        FixedPoint b = point_turned(p, z, at + 1, 0, 2, wide);
        point_put(z, at, point_sum(a, b), wide);
        point_put(z, at + 1, point_difference(a, b), wide);
    }
    for (; span < p->points; span *= 4)
        for (int32_t k = 0, angle = p->points / (4 * span); k < span; k++)
            for (int32_t at = k; at < p->points; at += 4 * span)
                fixed_butterfly(p, z, at, span, k * angle, wide);
}

/* The even and the odd half of what points k and points - k hold together. */
INLINE void fixed_halves(const FixedFft *p, const void *z, int32_t k, FixedPoint *even,
                         FixedPoint *odd, int32_t wide) {
    FixedPoint a = point_share(point_at(z, k, wide), 2, wide);
    FixedPoint b = point_share(point_conjugate(point_at(z, p->points - k, wide), wide), 2, wide);
    FixedPoint sum = point_sum(a, b);
    *even =
        (FixedPoint){wrapped_part((uint32_t)sum.re, wide), wrapped_part((uint32_t)sum.im, wide)};
    *odd =
        point_product(point_difference(a, b), point_at(p->twiddles, p->points + k - 1, wide), wide);
}

INLINE FixedPoint point_folded(int32_t a, int32_t b) {
    return point_sum((FixedPoint){a, a}, point_conjugate((FixedPoint){b, b}, 1));
}

INLINE void fixed_forward(const FixedFft *p, const void *in, void *out, int32_t wide) {
    for (int32_t k = 0; k < p->points; k++) {
        FixedPoint z = {0, 0};
        if (2 * k + 1 < p->size)
            z = point_at(in, k, wide);
        else if (2 * k < p->size)
            z.re = wide ? ((const int32_t *)in)[2 * k] : ((const int16_t *)in)[2 * k];
        point_put(out, p->places[k], z, wide);
    }
    fixed_passes(p, out, wide);
    FixedPoint ends = point_share(point_at(out, 0, wide), 2, wide), even, odd;
    ends = point_folded(ends.re, ends.im);
    point_put(out, 0, (FixedPoint){ends.re, 0}, wide);
    point_put(out, p->points, (FixedPoint){ends.im, 0}, wide);
    for (int32_t k = 1; k <= p->points / 2; k++) {
        fixed_halves(p, out, k, &even, &odd, wide);
        FixedPoint low = point_sum(even, odd),
                   high = point_conjugate(point_difference(even, odd), 1);
        point_put(out, k, (FixedPoint){low.re >> 1, low.im >> 1}, wide);
        point_put(out, p->points - k, (FixedPoint){high.re >> 1, high.im >> 1}, wide);
    }
}

INLINE void fixed_inverse(const FixedFft *p, const void *in, void *out, int32_t wide) {
    FixedPoint ends = point_folded(point_at(in, 0, wide).re, point_at(in, p->points, wide).re),
               even, odd;
    point_put(out, 0, point_share(ends, 2, wide), wide);
    for (int32_t k = 1; k <= p->points / 2; k++) {
        fixed_halves(p, in, k, &even, &odd, wide);
        point_put(out, p->places[k], point_sum(even, odd), wide);
        point_put(out, p->places[p->points - k], point_conjugate(point_difference(even, odd), wide),
                  wide);
    }
    fixed_passes(p, out, wide);
}

INLINE void fixed_rows(const FixedFft *p, uint8_t *arena, int32_t begin, int32_t end,
                       int32_t wide) {
    for (int32_t row = begin; row < end; row++) {
        if (p->is_inverse)
            fixed_inverse(p, rows_in(arena, &p->in, row), rows_out(arena, &p->out, row), wide);
        else
            fixed_forward(p, rows_in(arena, &p->in, row), rows_out(arena, &p->out, row), wide);
    }
}

KERNEL void real_fft_i16(const FixedFft *p, uint8_t *arena, int32_t begin, int32_t end) {
    fixed_rows(p, arena, begin, end, 0);
}

KERNEL void real_fft_i32(const FixedFft *p, uint8_t *arena, int32_t begin, int32_t end) {
    fixed_rows(p, arena, begin, end, 1);
}
