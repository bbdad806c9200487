/* The sum or the maximum of each channel over a whole image, whose rows a band counts. */
#pragma once

#include "../portable/pool.h"
#include "taps.h"

/* Rows have `width` pixels. An integer starts at `start`. With a `count`, the result is its rounded
 * average; otherwise it is requantised, if it is a sum. A float is divided by `count`, and its
 * `sums` are the result itself. */
#define IMAGE_POOL_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, sums)            \
    X(Rows, out)             \
    X(int32_t, height)       \
    X(int32_t, width)        \
    X(int32_t, channels)     \
    X(int32_t, start)        \
    X(int32_t, count)        \
    X(int32_t, origin)       \
    X(Requant, requant)      \
    X(float, low)            \
    X(float, high)
typedef struct {
    IMAGE_POOL_FIELDS(FIELD)
} ImagePool;

/* Takes `lanes` channels from `first` into their sums, but for the first `done` of them. Elements
 * have `size` bytes, where 4 means floats. */
INLINE void pool_image_block(PoolTaps t, int32_t first, int32_t lanes, int32_t done, int32_t size,
                             int32_t kind, void *sums) {
    float reals[TAP_LANES], *real_sums = (float *)sums + first;
    int32_t integers[TAP_BYTE_LANES], *integer_sums = (int32_t *)sums + first;
    if (size == 4)
        pool_float_taps(t, first, lanes, kind, reals);
    else
        pool_integer_taps(t, first, lanes, size, kind, integers);
    ROLLED_LOOP for (int32_t i = done; i < lanes; i++) {
        if (size == 4)
            real_sums[i] = pool_two_floats(real_sums[i], reals[i], kind);
        else
            integer_sums[i] = kind == POOLS_SUM ? add_wrapping(integer_sums[i], integers[i])
                                                : max_i32(integer_sums[i], integers[i]);
    }
}

INLINE void finish_image(const ImagePool *p, const void *sums, int32_t size, int32_t kind,
                         void *out) {
    for (int32_t c = 0; c < p->channels && size == 4; c++)
        ((float *)out)[c] = clamp_f32(((const float *)sums)[c] / (float)p->count, p->low, p->high);
    for (int32_t c = 0; c < p->channels && size < 4; c++) {
        int32_t value = ((const int32_t *)sums)[c];
        if (kind == POOLS_SUM)
            value = p->count ? rounded_average(value, p->count, p->origin)
                             : requant(&p->requant, value, 0);
        store_signed(out, c, size, clamp_i32(value, p->requant.low, p->requant.high));
    }
}

INLINE void pool_image(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end, int32_t size,
                       int32_t kind) {
    const int32_t channels = p->channels, lanes = size == 1 ? TAP_BYTE_LANES : TAP_LANES;
    void *sums = rows_out(arena, &p->sums, 0);
    for (int32_t c = 0; c < channels && begin == 0; c++) {
        if (size == 4)
            ((float *)sums)[c] = kind == POOLS_SUM ? 0 : -float_infinity();
        else
            ((int32_t *)sums)[c] = p->start;
    }
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        for (int32_t done = 0, total = rows * p->width; done < total; done += BYTES_IN_16_BITS) {
            const PoolTaps t = {&in, 1, done * channels * size,
                                min_i32(total - done, BYTES_IN_16_BITS), channels * size};
            for (int32_t c = 0; c < channels && channels < lanes; c++)
                pool_image_block(t, c, 1, 0, size, kind, sums);
            for (int32_t c = 0; c < channels && channels >= lanes; c += lanes) {
                const int32_t first = min_i32(c, channels - lanes);
                pool_image_block(t, first, lanes, c - first, size, kind, sums);
            }
        }
    }
    if (end == p->height) finish_image(p, sums, size, kind, rows_out(arena, &p->out, 0));
}

KERNEL void sum_image_i8(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 1, POOLS_SUM);
}

KERNEL void sum_image_i16(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 2, POOLS_SUM);
}

KERNEL void sum_image_f32(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 4, POOLS_SUM);
}

KERNEL void max_image_i8(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 1, POOLS_MAX);
}

KERNEL void max_image_i16(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 2, POOLS_MAX);
}

KERNEL void max_image_f32(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 4, POOLS_MAX_OR_NAN);
}
