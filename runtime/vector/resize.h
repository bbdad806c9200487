/* Twins of the portable linear resizes. Each takes the same steps, so integers come out equal. */
#pragma once

#include "../portable/resize.h"
#include "simd/simd.h"

enum { BLEND_FLOATS, BLEND_SIGNED, BLEND_UNSIGNED };

INLINE Vector vi_blend(Vector a, Vector b, float share) {
    int32_t weight = (int32_t)(share * 1024 + 0.5f);
    return vi_add(vi_mul(a, vi_splat(1024 - weight)), vi_mul(b, vi_splat(weight)));
}

/* The neighbours are those above and below on the left, then on the right. */
TEMPLATE void blend_vectors(uint8_t *out, const uint8_t *const neighbours[4], int32_t i, Part part,
                            float down, float across, int kind) {
    Vector v[4], sum = v_zero();
    UNROLL
    for (int k = 0; k < 4; k++)
        v[k] = kind == BLEND_FLOATS ? v_load_part(neighbours[k] + 4 * i, part)
                                    : vi_load_i8(neighbours[k] + i, part);
    if (kind == BLEND_SIGNED) {
        sum = vi_blend(vi_blend(v[0], v[1], down), vi_blend(v[2], v[3], down), across);
        sum = vi_add(sum, vi_add(vi_splat(1 << 19), vi_shift_right(sum, 31)));
        vi_store_i8(out + i, vi_shift_right(sum, 20), part);
        return;
    }
    UNROLL
    for (int k = 0; k < 4; k++) {
        Vector x = kind == BLEND_FLOATS ? v[k] : vf_from_int(vi_add(v[k], vi_splat(128)));
        x = vf_mul(vf_mul(x, vf_splat(k % 2 ? down : 1 - down)),
                   vf_splat(k / 2 ? across : 1 - across));
        sum = k ? vf_add(sum, x) : x;
    }
    if (kind == BLEND_FLOATS)
        v_store_part(out + 4 * i, sum, part);
    else
        vi_store_i8(out + i, vi_add(vi_from_float(vf_add(sum, vf_splat(0.5f))), vi_splat(-128)),
                    part);
}

TEMPLATE void resize_band(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end,
                          int kind) {
    const int32_t channels = p->channels, pixel = channels * (kind == BLEND_FLOATS ? 4 : 1);
    for (int32_t y = begin; y < end; y++) {
        const int32_t top = (int32_t)p->ys[y];
        const float down = p->ys[y] - (float)top;
        const uint8_t *above = rows_in(arena, &p->in, top),
                      *below = rows_in(arena, &p->in, top + (down > 0));
        uint8_t *out = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < p->out_width; x++, out += pixel) {
            const int32_t column = (int32_t)p->xs[x], left = column * pixel;
            const float across = p->xs[x] - (float)column;
            const int32_t right = across > 0 ? left + pixel : left;
            const uint8_t *const neighbours[4] = {above + left, below + left, above + right,
                                                  below + right};
            FOR_EACH_PART(channels, blend_vectors(out, neighbours, i, part, down, across, kind));
        }
    }
}

KERNEL void vector_resize_linear_f32(const Resampling *p, uint8_t *arena, int32_t begin,
                                     int32_t end) {
    resize_band(p, arena, begin, end, BLEND_FLOATS);
}

KERNEL void vector_resize_linear_i8(const Resampling *p, uint8_t *arena, int32_t begin,
                                    int32_t end) {
    resize_band(p, arena, begin, end, BLEND_SIGNED);
}

KERNEL void vector_resize_linear_u8(const Resampling *p, uint8_t *arena, int32_t begin,
                                    int32_t end) {
    resize_band(p, arena, begin, end, BLEND_UNSIGNED);
}
