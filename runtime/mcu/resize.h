/* Linear resizing of int8 and int16, with no floats: the positions were rounded when compiling. */
#pragma once

#include "../portable/fixed.h"
#include "routine.h"

/* A position is its whole part, above a fraction from 0 to 1024. Across, the pixel `next`
 * elements further on always exists. */
enum { FRACTION_ONE = 1024, POSITION_SHIFT = 11 };

#define INTEGER_RESIZE_FIELDS(X) \
    X(Rows, in)                  \
    X(Rows, out)                 \
    X(Int32s, ys)                \
    X(Int32s, xs)                \
    X(int32_t, out_width)        \
    X(int32_t, channels)         \
    X(int32_t, next)             \
    X(int32_t, size)
typedef struct {
    INTEGER_RESIZE_FIELDS(FIELD)
} IntegerResize;

INLINE int32_t position_fraction(int32_t position) {
    return position & ((INT32_C(1) << POSITION_SHIFT) - 1);
}

INLINE int32_t blend_two(int32_t a, int32_t b, int32_t fraction) {
    return a * FRACTION_ONE + (b - a) * fraction;
}

/* Of two that were blended already. Int8 stays within 32 bits. */
INLINE int32_t blend_blended(int32_t left, int32_t right, int32_t fraction, int32_t size) {
    if (size > 1)
        return (int32_t)shift_rounding(
            (int64_t)left * FRACTION_ONE + (int64_t)(right - left) * fraction, 20);
    const int32_t value = blend_two(left, right, fraction);
    return (value + (value >> 31) + (INT32_C(1) << 19)) >> 20;
}

KERNEL void resize_integers(const IntegerResize *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t size = p->size, channels = p->channels, next = p->next;
    for (int32_t y = begin; y < end; y++) {
        const int32_t top = p->ys[y] >> POSITION_SHIFT, down = position_fraction(p->ys[y]);
        const uint8_t *above = rows_in(arena, &p->in, top);
        const uint8_t *below = rows_in(arena, &p->in, top + (down > 0));
        uint8_t *out = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < p->out_width; x++, out += channels * size) {
            const int32_t across = position_fraction(p->xs[x]);
            const int32_t at = (p->xs[x] >> POSITION_SHIFT) * channels * size;
            const uint8_t *a = above + at, *b = below + at;
            UNROLL_TILE for (int32_t c = 0; c < channels; c++) {
                const int32_t left =
                    blend_two(load_signed(a, c, size), load_signed(b, c, size), down);
                const int32_t right =
                    blend_two(load_signed(a, c + next, size), load_signed(b, c + next, size), down);
                store_signed(out, c, size, blend_blended(left, right, across, size));
            }
        }
    }
}
