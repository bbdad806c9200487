/* Any function of an int16, as straight lines between the 513 knots of a table. */
#pragma once

#include "core.h"

/* The place along the table is x * multiplier / 2^shift, rounded, from its middle; a piece is
 * 2^bits long. The result is (the line's height * 2^bits + addend) >> drop, where the addend is
 * less by `lean`, 0 or 1, below the middle. */
#define CURVE_FIELDS(X)    \
    X(Rows, in)            \
    X(Rows, out)           \
    X(int32_t, count)      \
    X(Constant, knots)     \
    X(int32_t, multiplier) \
    X(int32_t, shift)      \
    X(int32_t, bits)       \
    X(int32_t, addend)     \
    X(int32_t, lean)       \
    X(int32_t, drop)
typedef struct {
    CURVE_FIELDS(FIELD)
} Curve;

INLINE int16_t curve_value(const Curve *p, int32_t x) {
    const int32_t piece = INT32_C(1) << p->bits, reach = 256 * piece;
    const int32_t place = (x * p->multiplier + (INT32_C(1) << p->shift >> 1)) >> p->shift;
    const int32_t at = min_i32(max_i32(place, -reach), reach - 1);
    const int16_t *knot = (const int16_t *)p->knots + 256 + (at >> p->bits);
    const int32_t height = knot[0] * piece + ((int32_t)knot[1] - knot[0]) * (at & (piece - 1));
    return (int16_t)((height + p->addend - (at < 0) * p->lean) >> p->drop);
}

KERNEL void curve_i16(const Curve *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int16_t *in = rows_in(arena, &p->in, row);
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->count; i++) out[i] = curve_value(p, in[i]);
    }
}
