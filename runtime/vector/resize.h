/* Twins of the portable linear resizes. Integers take the same steps, so they come out equal. */
#pragma once

#include "../portable/resize.h"
#include "simd/simd.h"

enum { BLEND_FLOATS, BLEND_INT16, BLEND_SIGNED, BLEND_UNSIGNED };

INLINE int32_t blend_size(int kind) {
    return kind == BLEND_FLOATS ? 4 : kind == BLEND_INT16 ? 2 : 1;
}

INLINE Vector vi_blend(Vector a, Vector b, Vector share) {
    const Vector weight = vi_from_float(vf_fma(share, vf_splat(1024), vf_splat(0.5f)));
    return vi_add(vi_shift_left(a, 10), vi_mul(vi_sub(b, a), weight));
}

/* The sum has 36 bits, so its last ten are blended apart. */
INLINE Vector blend_int16s(Vector left, Vector right, Vector across) {
    const Vector high = vi_blend(vi_shift_right(left, 10), vi_shift_right(right, 10), across);
    const Vector low = vi_blend(v_and(left, vi_splat(1023)), v_and(right, vi_splat(1023)), across);
    const Vector sign = vi_shift_right(vi_add(high, vi_shift_right(low, 10)), 31);
    const Vector carry = vi_shift_right(vi_add(low, vi_add(vi_splat(1 << 19), sign)), 10);
    return vi_shift_right(vi_add(high, carry), 10);
}

/* The neighbours are those above and below on the left, then on the right. */
TEMPLATE Vector blend_vectors(const Vector v[4], Vector down, Vector across, int kind) {
    if (kind == BLEND_INT16)
        return blend_int16s(vi_blend(v[0], v[1], down), vi_blend(v[2], v[3], down), across);
    if (kind == BLEND_SIGNED) {
        Vector sum = vi_blend(vi_blend(v[0], v[1], down), vi_blend(v[2], v[3], down), across);
        return vi_shift_right(vi_add(sum, vi_add(vi_splat(1 << 19), vi_shift_right(sum, 31))), 20);
    }
    const Vector up = vf_sub(vf_splat(1), down), back = vf_sub(vf_splat(1), across);
    if (kind == BLEND_FLOATS)
        return vf_fma(vf_fma(v[2], up, vf_mul(v[3], down)), across,
                      vf_mul(vf_fma(v[0], up, vf_mul(v[1], down)), back));
    Vector sum = v_zero();
    UNROLL
    for (int k = 0; k < 4; k++) {
        Vector x = vf_from_int(vi_add(v[k], vi_splat(128)));
        x = vf_mul(vf_mul(x, k % 2 ? down : up), k / 2 ? across : back);
        sum = k ? vf_add(sum, x) : x;
    }
    return vi_add(vi_from_float(vf_add(sum, vf_splat(0.5f))), vi_splat(-128));
}

/* One row of the result, between two of the input. */
typedef struct {
    const uint8_t *rows[2];
    uint8_t *out;
    const float *xs;
    int32_t channels;
    Vector down;
} BlendedRow;

TEMPLATE void blend_pixel(const BlendedRow *r, int32_t x, int kind) {
    const int32_t column = (int32_t)r->xs[x], left = column * r->channels, size = blend_size(kind);
    const float across = r->xs[x] - (float)column;
    const int32_t right = across > 0 ? left + r->channels : left;
    FOR_EACH_PART(r->channels, {
        Vector v[4];
        for (int k = 0; k < 2; k++) {
            v[k] = vi_load_width(r->rows[k], left + i, size, part);
            v[k + 2] = vi_load_width(r->rows[k], right + i, size, part);
        }
        vi_store_width(r->out, x * r->channels + i, size,
                       blend_vectors(v, r->down, vf_splat(across), kind), part);
    });
}

/* `count` pixels of few channels in one vector; `pixels` says which a lane belongs to. Returns 0 if
 * their neighbours do not lie within a vector too. */
TEMPLATE int blend_bundle(const BlendedRow *r, int32_t x, int32_t count, Vector pixels, int kind) {
    const int32_t size = blend_size(kind), first = (int32_t)r->xs[x],
                  last = (int32_t)r->xs[x + count - 1];
    const int32_t span = (last + (r->xs[x + count - 1] > (float)last) + 1 - first) * r->channels;
    const Part part = v_part(count * r->channels);
    const Vector channels = vi_splat(r->channels);
    const Vector xs = v_permute(v_load_part(r->xs + x, v_part(count)), pixels);
    const Vector columns = vi_from_float(xs), across = vf_sub(xs, vf_from_int(columns));
    Vector left = vi_mul(vi_sub(vi_sub(columns, vi_splat(first)), pixels), channels);
    left = v_keep(vi_add(left, vi_lane_numbers()), part, v_zero());
    const Vector right =
        v_keep(v_by_sign(vf_sub(v_zero(), across), vi_add(left, channels), left), part, v_zero());
    if (span > VECTOR_LANES ||
        vi_any_less(vi_min(left, vi_sub(vi_splat(span - 1), right)), v_zero()))
        return 0;
    Vector v[4];
    UNROLL
    for (int k = 0; k < 2; k++) {
        const Vector under = vi_load_width(r->rows[k], first * r->channels, size, v_part(span));
        v[k] = v_permute(under, left), v[k + 2] = v_permute(under, right);
    }
    vi_store_width(r->out, x * r->channels, size, blend_vectors(v, r->down, across, kind), part);
    return 1;
}

TEMPLATE void resize_band(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end,
                          int kind) {
    const int32_t channels = p->channels, width = p->out_width, bundle = VECTOR_LANES / channels;
    const Vector pixels =
        vi_shift_right(vi_mul(vi_lane_numbers(), vi_splat(1023 / channels + 1)), 10);
    for (int32_t y = begin; y < end; y++) {
        const int32_t top = (int32_t)p->ys[y];
        const float down = p->ys[y] - (float)top;
        const BlendedRow r = {
            {rows_in(arena, &p->in, top), rows_in(arena, &p->in, top + (down > 0))},
            rows_out(arena, &p->out, y),
            p->xs,
            channels,
            vf_splat(down)};
        for (int32_t x = 0, count; x < width; x += count) {
            count = bundle > 2 ? min_i32(bundle, width - x) : width;
            if (bundle > 2 && blend_bundle(&r, x, count, pixels, kind)) continue;
            for (int32_t i = x; i < x + count; i++) blend_pixel(&r, i, kind);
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
