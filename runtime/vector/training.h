/* The twins of the kernels that only training has. */
#pragma once

#include "../portable/training.h"
#include "simd/simd.h"

/* Up to `vectors` vectors of channels from `first`: several, so that no sum waits for itself. */
TEMPLATE void vector_taps_block(const TapSum *s, int32_t first, int vectors, Part part) {
    Vector sums[4];
    UNROLL for (int v = 0; v < vectors; v++) sums[v] =
        s->start ? v_load_part(s->start + first + v * VECTOR_LANES, part) : v_zero();
    for (int32_t i = 0; i < s->down.count; i++) {
        ptrdiff_t a = s->down.a + i * s->down.a_step + s->across.a + first;
        ptrdiff_t b = s->down.b + i * s->down.b_step + s->across.b + first;
        for (int32_t j = 0; j < s->across.count;
             j++, a += s->across.a_step, b += s->across.b_step) {
            UNROLL for (int v = 0; v < vectors; v++) sums[v] =
                vf_fma(v_load_part(s->a + a + v * VECTOR_LANES, part),
                       v_load_part(s->b + b + v * VECTOR_LANES, part), sums[v]);
        }
    }
    UNROLL for (int v = 0; v < vectors; v++)
        v_store_part(s->out + first + v * VECTOR_LANES,
                     vf_clamp(sums[v], vf_splat(s->low), vf_splat(s->high)), part);
}

OUTLINED void vector_taps_add(const TapSum *sum) {
    const TapSum s = *sum;
    int32_t c = 0;
    for (; c + 4 * VECTOR_LANES <= s.channels; c += 4 * VECTOR_LANES)
        vector_taps_block(&s, c, 4, v_part(VECTOR_LANES));
    for (; c + 2 * VECTOR_LANES <= s.channels; c += 2 * VECTOR_LANES)
        vector_taps_block(&s, c, 2, v_part(VECTOR_LANES));
    for (; c < s.channels; c += VECTOR_LANES) vector_taps_block(&s, c, 1, v_part(s.channels - c));
}

KERNEL void vector_taps_filter(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_filter_with(vector_taps_add, p, arena, begin, end);
}

KERNEL void vector_taps_spread(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_spread_with(vector_taps_add, p, arena, begin, end);
}

KERNEL void vector_taps_correlate(const Tapping *p, uint8_t *arena, int32_t begin, int32_t end) {
    taps_correlate_with(vector_taps_add, p, arena, begin, end);
}

/* A difference of unequal floats is not 0, and one of equal floats is +0, so its sign compares. */
KERNEL void vector_gate_between(const Gating *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Vector zero = v_zero(), low = vf_splat(p->low + 0.0f), high = vf_splat(p->high);
    for (int32_t row = begin; row < end; row++) {
        const float *in = rows_in(arena, &p->in, row), *by = rows_in(arena, &p->by, row);
        float *out = rows_out(arena, &p->out, row);
        FOR_EACH_PART(p->count, Vector x = vf_add(v_load_part(by + i, part), zero);
                      Vector signs = v_and(vf_sub(low, x), vf_sub(x, high)); v_store_part(
                          out + i, v_by_sign(signs, v_load_part(in + i, part), zero), part));
    }
}
