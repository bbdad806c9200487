/* From one element type or scale to another. */
#pragma once

#include "functions.h"
#include "integers.h"

/* Each kernel reads the fields that it needs. `scales`, if there, has a scale for each row. */
#define CONVERSION_FIELDS(X) \
    X(Rows, in)              \
    X(Rows, out)             \
    X(int32_t, count)        \
    X(int32_t, in_width)     \
    X(int32_t, out_width)    \
    X(int32_t, in_zero)      \
    X(int32_t, out_zero)     \
    X(float, scale)          \
    X(Floats, scales)        \
    X(int32_t, multiplier)   \
    X(int32_t, exponent)     \
    X(int32_t, ties_to_even) \
    X(int64_t, low)          \
    X(int64_t, high)
typedef struct {
    CONVERSION_FIELDS(FIELD)
} Conversion;

#define FOR_EACH_ELEMENT(statement)                       \
    for (int32_t row = begin; row < end; row++) {         \
        const void *in = rows_in(arena, &p->in, row);     \
        void *out = rows_out(arena, &p->out, row);        \
        for (int32_t i = 0; i < p->count; i++) statement; \
    }

INLINE void store_saturated(const Conversion *p, void *out, int32_t i, int64_t value) {
    store_integer(out, i, p->out_width,
                  value < p->low    ? p->low
                  : value > p->high ? p->high
                                    : value);
}

/* These two saturate, and make NaN 0. */
INLINE int32_t truncate_32(float x) {
    return x >= 0x1p31f ? INT32_MAX : x > -0x1p31f ? (int32_t)x : x < 0 ? INT32_MIN : 0;
}

INLINE int64_t truncate_64(float x) {
    return x >= 0x1p63f ? INT64_MAX : x > -0x1p63f ? (int64_t)x : x < 0 ? INT64_MIN : 0;
}

INLINE int64_t quantized_value(const Conversion *p, float x) {
    return (int64_t)truncate_32(float_round(x / p->scale, p->ties_to_even)) + p->out_zero;
}

INLINE int32_t centred_value(const Conversion *p, const void *in, int32_t i) {
    return saturate_32(load_integer(in, i, p->in_width) - p->in_zero);
}

KERNEL void convert_quantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(store_saturated(p, out, i, quantized_value(p, ((const float *)in)[i])));
}

KERNEL void convert_dequantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(((float *)out)[i] =
                         (float)centred_value(p, in, i) * (p->scales ? p->scales[row] : p->scale));
}

KERNEL void convert_requantize(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(store_saturated(
        p, out, i,
        (int64_t)rescale(centred_value(p, in, i), p->multiplier, p->exponent) + p->out_zero));
}

/* Between uint8 and int8 of the same real values; a word at a time. */
KERNEL void convert_signedness(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &p->in, row);
        uint8_t *out = rows_out(arena, &p->out, row);
        int32_t i = 0, count = p->count;
        for (; i + (int32_t)sizeof(size_t) <= count; i += (int32_t)sizeof(size_t)) {
            size_t word;
            memcpy(&word, in + i, sizeof word);
            word ^= SIZE_MAX / 255 * 128;
            memcpy(out + i, &word, sizeof word);
        }
        for (; i < count; i++) out[i] = in[i] ^ 128;
    }
}

KERNEL void cast_int_to_int(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(store_integer(out, i, p->out_width, load_integer(in, i, p->in_width)));
}

KERNEL void cast_int_to_bool(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(((uint8_t *)out)[i] = load_integer(in, i, p->in_width) != 0);
}

KERNEL void cast_int_to_f32(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(((float *)out)[i] = (float)load_integer(in, i, p->in_width));
}

KERNEL void cast_f32_to_int(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(store_saturated(p, out, i, truncate_64(((const float *)in)[i])));
}

KERNEL void cast_f32_to_bool(const Conversion *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_ELEMENT(((uint8_t *)out)[i] = ((const float *)in)[i] != 0);
}

#define LOOKUP_FIELDS(X) \
    X(Rows, in)          \
    X(Rows, out)         \
    X(int32_t, count)    \
    X(Int8s, table)
typedef struct {
    LOOKUP_FIELDS(FIELD)
} Lookup;

KERNEL void lookup_i8(const Lookup *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int8_t *middle = p->table + 128;
    FOR_EACH_ELEMENT(((int8_t *)out)[i] = middle[((const int8_t *)in)[i]])
}
