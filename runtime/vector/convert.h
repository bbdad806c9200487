/* Twins of the portable conversions and tables. */
#pragma once

#include "../portable/curve.h"
#include "bytes.h"
#include "elementwise.h"
#include "fixed.h"

/* The body of a kernel whose result is an expression in `x`. Floats count as integers of width 4.
 */
#define MAP_WIDTHS(from, to, expression)                                         \
    const int32_t in_width = (from), out_width = (to);                           \
    MAP_STRETCHES(uint8_t, max_i32(in_width, 1), uint8_t, max_i32(out_width, 1), \
                  FOR_EACH_PART(count, {                                         \
                      Vector x = vi_load_width(in, i, in_width, part);           \
                      vi_store_width(out, i, out_width, expression, part);       \
                  }))

/* The same from bytes to bytes, a vector's worth at a time. */
#define MAP_BYTES(expression)                                  \
    MAP_STRETCHES(uint8_t, 1, uint8_t, 1, {                    \
        int32_t i = 0;                                         \
        for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES) { \
            Vector x = v_load(in + i);                         \
            v_store(out + i, expression);                      \
        }                                                      \
        if (i < count) {                                       \
            Vector x = v_load_bytes(in + i, count - i);        \
            v_store_bytes(out + i, expression, count - i);     \
        }                                                      \
    })

INLINE Vector flip_bytes(Vector x) {
    return v_xor(x, vi_splat((int32_t)0x80808080u));
}

KERNEL void vector_convert_signedness(const Conversion *p, uint8_t *arena, int32_t begin,
                                      int32_t end) {
    MAP_BYTES(flip_bytes(x));
}

KERNEL void vector_lookup_i8(const Lookup *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int8_t *table = p->table;
    MAP_BYTES(v_lookup_bytes(table, flip_bytes(x)));
}

INLINE Vector curve_values(const Curve *p, Vector x) {
    const int32_t reach = 256 << p->bits;
    x = vi_add(vi_mul(x, vi_splat(p->multiplier)), vi_splat(1 << p->shift >> 1));
    x = vi_clamp(vi_shift_right(x, p->shift), vi_splat(-reach), vi_splat(reach - 1));
    const Vector addend = v_by_sign(x, vi_splat(p->addend - p->lean), vi_splat(p->addend));
    return vi_shift_right(vi_add(vi_between_knots(p->knots, x, p->bits), addend), p->drop);
}

KERNEL void vector_curve_i16(const Curve *curve, uint8_t *arena, int32_t begin, int32_t end) {
    const Curve copy = *curve, *p = &copy;
    MAP_WIDTHS(2, 2, curve_values(p, x));
}

/* Twice a float's fraction, truncated, is 1 or -1 just when it should round away from zero. */
INLINE Vector quantize_vector(const Conversion *p, Vector x) {
    x = v_by_sign(vf_is_number(x), x, v_zero());
    x = vf_clamp(vf_div(x, vf_splat(p->scale)), vf_splat(-0x1p17f), vf_splat(0x1p17f));
    if (p->ties_to_even)
        return vi_from_float(vf_sub(vf_add(x, vf_splat(0x1.8p23f)), vf_splat(0x1.8p23f)));
    Vector whole = vi_from_float(x), fraction = vf_sub(x, vf_from_int(whole));
    return vi_add(whole, vi_from_float(vf_add(fraction, fraction)));
}

INLINE Vector converted(const Conversion *p, Vector value) {
    return vi_stored(value, p->out_zero, (int32_t)p->low, (int32_t)p->high);
}

KERNEL void vector_convert_quantize(const Conversion *conversion, uint8_t *arena, int32_t begin,
                                    int32_t end) {
    const Conversion copy = *conversion, *p = &copy;
    MAP_WIDTHS(4, p->out_width, converted(p, quantize_vector(p, x)));
}

KERNEL void vector_convert_dequantize(const Conversion *conversion, uint8_t *arena, int32_t begin,
                                      int32_t end) {
    const Conversion copy = *conversion, *p = &copy;
    MAP_WIDTHS(p->in_width, 4,
               vf_mul(vf_from_int(vi_sub(x, vi_splat(p->in_zero))), vf_splat(p->scale)));
}

KERNEL void vector_convert_requantize(const Conversion *conversion, uint8_t *arena, int32_t begin,
                                      int32_t end) {
    const Conversion copy = *conversion, *p = &copy;
    MAP_WIDTHS(
        p->in_width, p->out_width,
        converted(p, vi_rescale(vi_sub(x, vi_splat(p->in_zero)), p->multiplier, p->exponent)));
}

KERNEL void vector_cast_int_to_int(const Conversion *p, uint8_t *arena, int32_t begin,
                                   int32_t end) {
    MAP_WIDTHS(p->in_width, p->out_width, x);
}

KERNEL void vector_cast_int_to_f32(const Conversion *p, uint8_t *arena, int32_t begin,
                                   int32_t end) {
    MAP_WIDTHS(p->in_width, 4, vf_from_int(x));
}
