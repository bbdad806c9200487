/* Resampling at positions that are worked out at compile time. */
#pragma once

#include "fixed.h"

/* `size` is an element's, in bytes. */
#define RESAMPLING_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, out)             \
    X(Floats, ys)            \
    X(Floats, xs)            \
    X(int32_t, out_width)    \
    X(int32_t, channels)     \
    X(int32_t, size)
typedef struct {
    RESAMPLING_FIELDS(FIELD)
} Resampling;

KERNEL void resize_nearest(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    int32_t bytes = p->channels * p->size;
    for (int32_t y = begin; y < end; y++) {
        const uint8_t *in = rows_in(arena, &p->in, (int32_t)p->ys[y]);
        uint8_t *out = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < p->out_width; x++)
            memcpy(out + x * bytes, in + (int32_t)p->xs[x] * bytes, (size_t)bytes);
    }
}

/* `blend` takes the four neighbours, then how far down and across the position lies. */
#define INTERPOLATE(Element, blend)                                                         \
    for (int32_t y = begin; y < end; y++) {                                                 \
        int32_t top = (int32_t)p->ys[y];                                                    \
        float down = p->ys[y] - (float)top;                                                 \
        const Element *above = rows_in(arena, &p->in, top);                                 \
        const Element *below = rows_in(arena, &p->in, top + (down > 0));                    \
        Element *out = rows_out(arena, &p->out, y);                                         \
        for (int32_t x = 0; x < p->out_width; x++) {                                        \
            int32_t column = (int32_t)p->xs[x], left = column * p->channels;                \
            float across = p->xs[x] - (float)column;                                        \
            int32_t right = across > 0 ? left + p->channels : left;                         \
            for (int32_t c = 0; c < p->channels; c++)                                       \
                *out++ = (Element)blend(above[left + c], below[left + c], above[right + c], \
                                        below[right + c], down, across);                    \
        }                                                                                   \
    }

INLINE float blend_floats(float a, float b, float c, float d, float down, float across) {
    return a * (1 - down) * (1 - across) + b * down * (1 - across) + c * (1 - down) * across +
           d * down * across;
}

INLINE int32_t blend_signed(int32_t a, int32_t b, int32_t c, int32_t d, float down, float across) {
    int32_t v = (int32_t)(down * 1024 + 0.5f), u = (int32_t)(across * 1024 + 0.5f);
    int64_t left = a * (1024 - v) + b * v, right = c * (1024 - v) + d * v;
    return (int32_t)shift_rounding(left * (1024 - u) + right * u, 20);
}

INLINE int32_t blend_unsigned(int32_t a, int32_t b, int32_t c, int32_t d, float down,
                              float across) {
    float value = blend_floats((float)(a + 128), (float)(b + 128), (float)(c + 128),
                               (float)(d + 128), down, across);
    return (int32_t)(value + 0.5f) - 128;
}

KERNEL void resize_linear_f32(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    INTERPOLATE(float, blend_floats);
}

KERNEL void resize_linear_i8(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    INTERPOLATE(int8_t, blend_signed);
}

KERNEL void resize_linear_u8(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    INTERPOLATE(int8_t, blend_unsigned);
}

KERNEL void resize_linear_i16(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    INTERPOLATE(int16_t, blend_signed);
}
