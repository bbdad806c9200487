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
 * have `size` bytes. */
typedef void ImageBlock(PoolTaps t, int32_t first, int32_t lanes, int32_t done, int32_t size,
                        int32_t kind, void *sums);

INLINE void image_block_of_floats(PoolTaps t, int32_t first, int32_t lanes, int32_t done,
                                  int32_t size, int32_t kind, void *sums) {
    float taken[TAP_LANES], *own = (float *)sums + first;
    (void)size;
    pool_float_taps(t, first, lanes, kind, taken);
    ROLLED_LOOP for (int32_t i = done; i < lanes; i++) own[i] =
        pool_two_floats(own[i], taken[i], kind);
}

INLINE void image_block_of_integers(PoolTaps t, int32_t first, int32_t lanes, int32_t done,
                                    int32_t size, int32_t kind, void *sums) {
    int32_t taken[TAP_BYTE_LANES], *own = (int32_t *)sums + first;
    pool_integer_taps(t, first, lanes, size, kind, taken);
    ROLLED_LOOP for (int32_t i = done; i < lanes; i++) {
        own[i] = kind == POOLS_SUM ? add_wrapping(own[i], taken[i]) : max_i32(own[i], taken[i]);
    }
}

INLINE void pool_image_rows(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end,
                            int32_t size, int32_t kind, ImageBlock *block) {
    const int32_t channels = p->channels, lanes = size == 1 ? TAP_BYTE_LANES : TAP_LANES;
    void *sums = rows_out(arena, &p->sums, 0);
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = rows_unwrapped(&p->in, row, end);
        const uint8_t *in = rows_in(arena, &p->in, row);
        for (int32_t done = 0, total = rows * p->width; done < total; done += BYTES_IN_16_BITS) {
            const PoolTaps t = {&in, 1, done * channels * size,
                                min_i32(total - done, BYTES_IN_16_BITS), channels * size};
            for (int32_t c = 0; c < channels && channels < lanes; c++)
                block(t, c, 1, 0, size, kind, sums);
            for (int32_t c = 0; c < channels && channels >= lanes; c += lanes) {
                const int32_t first = min_i32(c, channels - lanes);
                block(t, first, lanes, c - first, size, kind, sums);
            }
        }
    }
}

INLINE void pool_image(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end, int32_t size,
                       int32_t kind) {
    int32_t *sums = rows_out(arena, &p->sums, 0);
    for (int32_t c = 0; c < p->channels && begin == 0; c++) sums[c] = p->start;
    pool_image_rows(p, arena, begin, end, size, kind, image_block_of_integers);
    if (end < p->height) return;
    void *out = rows_out(arena, &p->out, 0);
    for (int32_t c = 0; c < p->channels; c++) {
        int32_t value = sums[c];
        if (kind == POOLS_SUM)
            value = p->count ? rounded_average(value, p->count, p->origin)
                             : requant(&p->requant, value, 0);
        store_signed(out, c, size, clamp_i32(value, p->requant.low, p->requant.high));
    }
}

INLINE void pool_float_image(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end,
                             int32_t kind) {
    float *sums = rows_out(arena, &p->sums, 0);
    for (int32_t c = 0; c < p->channels && begin == 0; c++)
        sums[c] = kind == POOLS_SUM ? 0 : -float_infinity();
    pool_image_rows(p, arena, begin, end, 4, kind, image_block_of_floats);
    if (end < p->height) return;
    float *out = rows_out(arena, &p->out, 0);
    for (int32_t c = 0; c < p->channels; c++)
        out[c] = clamp_f32(sums[c] / (float)p->count, p->low, p->high);
}

KERNEL void sum_image_i8(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 1, POOLS_SUM);
}

KERNEL void sum_image_i16(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 2, POOLS_SUM);
}

KERNEL void sum_image_f32(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_float_image(p, arena, begin, end, POOLS_SUM);
}

KERNEL void max_image_i8(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 1, POOLS_MAX);
}

KERNEL void max_image_i16(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_image(p, arena, begin, end, 2, POOLS_MAX);
}

KERNEL void max_image_f32(const ImagePool *p, uint8_t *arena, int32_t begin, int32_t end) {
    pool_float_image(p, arena, begin, end, POOLS_MAX_OR_NAN);
}
