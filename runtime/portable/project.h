/* A dense layer from int8 to int16, on rows of `vectors` vectors: the sums of a recurrent layer. */
#pragma once

#include "dot.h"
#include "fixed.h"

/* `addend` and `bias` may be absent. */
#define PROJECTION_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, addend)          \
    X(Rows, out)             \
    X(int32_t, vectors)      \
    X(int32_t, depth)        \
    X(int32_t, channels)     \
    X(Int8s, weights)        \
    X(Int32s, bias)          \
    X(int32_t, in_zero)      \
    X(Requant, requant)
typedef struct {
    PROJECTION_FIELDS(FIELD)
} Projection;

INLINE int32_t projected_value(const Projection *p, const int8_t *in, int32_t channel) {
    const uint32_t sum = dot_i8(in, p->in_zero, p->weights + channel * p->depth, 0, p->depth);
    const int32_t i = channel * p->requant.per_channel;
    return rescale(add_wrapping((int32_t)sum, p->bias ? p->bias[channel] : 0),
                   p->requant.multipliers[i], p->requant.exponents[i]);
}

KERNEL void project_i8(const Projection *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int8_t *in = rows_in(arena, &p->in, row);
        const int16_t *addend = p->addend.slots ? rows_in(arena, &p->addend, row) : NULL;
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t v = 0, i = 0; v < p->vectors; v++, in += p->depth) {
            for (int32_t c = 0; c < p->channels; c++, i++) {
                const int32_t y = add_wrapping(projected_value(p, in, c), addend ? addend[i] : 0);
                out[i] = (int16_t)clamp_i32(y, INT16_MIN, INT16_MAX);
            }
        }
    }
}
