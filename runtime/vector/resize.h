/* Twins of the portable linear resizes. Integers take the same steps, so they come out equal. */
#pragma once

#include "../portable/resize.h"
#include "simd/simd.h"

enum { BLEND_FLOATS, BLEND_INT16, BLEND_SIGNED, BLEND_UNSIGNED };

INLINE int32_t blend_size(int kind) {
    return kind == BLEND_FLOATS ? 4 : kind == BLEND_INT16 ? 2 : 1;
}

INLINE Vector vi_blend(Vector a, Vector b, float share) {
    int32_t weight = (int32_t)(share * 1024 + 0.5f);
    return vi_add(vi_shift_left(a, 10), vi_mul(vi_sub(b, a), vi_splat(weight)));
}

/* The sum has 36 bits, so its last ten are blended apart. */
INLINE Vector blend_int16s(Vector left, Vector right, float across) {
    const Vector high = vi_blend(vi_shift_right(left, 10), vi_shift_right(right, 10), across);
    const Vector low = vi_blend(v_and(left, vi_splat(1023)), v_and(right, vi_splat(1023)), across);
    const Vector sign = vi_shift_right(vi_add(high, vi_shift_right(low, 10)), 31);
    const Vector carry = vi_shift_right(vi_add(low, vi_add(vi_splat(1 << 19), sign)), 10);
    return vi_shift_right(vi_add(high, carry), 10);
}

/* The neighbours are those above and below on the left, then on the right. */
TEMPLATE void blend_vectors(uint8_t *out, const uint8_t *const neighbours[4], int32_t i, Part part,
                            float down, float across, int kind) {
    Vector v[4], sum = v_zero();
    UNROLL
    for (int k = 0; k < 4; k++) v[k] = vi_load_width(neighbours[k], i, blend_size(kind), part);
    if (kind == BLEND_INT16) {
        sum = blend_int16s(vi_blend(v[0], v[1], down), vi_blend(v[2], v[3], down), across);
    } else if (kind == BLEND_SIGNED) {
        sum = vi_blend(vi_blend(v[0], v[1], down), vi_blend(v[2], v[3], down), across);
        sum = vi_shift_right(vi_add(sum, vi_add(vi_splat(1 << 19), vi_shift_right(sum, 31))), 20);
    } else if (kind == BLEND_FLOATS) {
        const Vector above = vf_splat(1 - down), below = vf_splat(down);
        sum = vf_mul(vf_fma(v[0], above, vf_mul(v[1], below)), vf_splat(1 - across));
        sum = vf_fma(vf_fma(v[2], above, vf_mul(v[3], below)), vf_splat(across), sum);
    } else {
        UNROLL
        for (int k = 0; k < 4; k++) {
            Vector x = vf_from_int(vi_add(v[k], vi_splat(128)));
            x = vf_mul(vf_mul(x, vf_splat(k % 2 ? down : 1 - down)),
                       vf_splat(k / 2 ? across : 1 - across));
            sum = k ? vf_add(sum, x) : x;
        }
        sum = vi_add(vi_from_float(vf_add(sum, vf_splat(0.5f))), vi_splat(-128));
    }
    vi_store_width(out, i, blend_size(kind), sum, part);
}

TEMPLATE void resize_band(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end,
                          int kind) {
    const int32_t channels = p->channels, pixel = channels * blend_size(kind);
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

KERNEL void vector_resize_linear_i16(const Resampling *p, uint8_t *arena, int32_t begin,
                                     int32_t end) {
    resize_band(p, arena, begin, end, BLEND_INT16);
}
