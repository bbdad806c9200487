/* From sums to results: the epilogues that the vector kernels share. */
#pragma once

#include "params.h"
#include "simd/simd.h"

typedef struct {
    int32_t steps;
    Vector low, high, slope;
} FloatEpilogue;

INLINE const uint8_t *table_entry(const Epilogue *f, int32_t block, int32_t vectors) {
    return (const uint8_t *)f->table + (size_t)block * (size_t)(vectors * VECTOR_BYTES);
}

INLINE Vector entry_get(const uint8_t *entry, int32_t index) {
    return v_load(entry + index * VECTOR_BYTES);
}

INLINE FloatEpilogue float_epilogue(const Epilogue *f, const uint8_t *entry) {
    FloatEpilogue r = {f->steps, vf_splat(f->low), vf_splat(f->high),
                       entry_get(entry, ENTRY_SLOPE)};
    return r;
}

TEMPLATE void finish_floats(const FloatEpilogue *f, Vector *sums, int count) {
    if (f->steps & EPILOGUE_LOW) {
        UNROLL
        for (int i = 0; i < count; i++) sums[i] = vf_max(f->low, sums[i]);
    }
    if (f->steps & EPILOGUE_HIGH) {
        UNROLL
        for (int i = 0; i < count; i++) sums[i] = vf_min(f->high, sums[i]);
    }
    if (f->steps & EPILOGUE_SLOPE) {
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = v_by_sign(sums[i], vf_mul(sums[i], f->slope), sums[i]);
    }
}

typedef struct {
    Vector high, low, positive, negative, base, least, most;
} IntEpilogue;

INLINE IntEpilogue int_epilogue(const Epilogue *f, const uint8_t *entry) {
    IntEpilogue r = {entry_get(entry, ENTRY_HIGH),
                     entry_get(entry, ENTRY_LOW),
                     entry_get(entry, ENTRY_POSITIVE),
                     entry_get(entry, ENTRY_NEGATIVE),
                     vf_splat(f->zero),
                     vf_splat(f->low),
                     vf_splat(f->high)};
    return r;
}

/* Exact, though in floats: sum * high is a multiple of 2^-24, the rest is below 1, and rounding
 * down never crosses such a multiple. Needs rounding_down. The result is in the low bytes. */
INLINE Vector finish_int(const IntEpilogue *f, Vector sum, int32_t mode) {
    Vector x = vf_from_int(sum);
    Vector offset = mode == SCALE_SIGNED ? v_by_sign(sum, f->negative, f->positive) : f->positive;
    Vector scaled = vf_fma_down(x, f->high, vf_fma_down(x, f->low, offset));
    return vi_clamp(vf_add_down(scaled, f->base), f->least, f->most);
}

/* For the rare block with a factor or a range of sums that the above cannot take. */
OUTLINED Vector finish_wide(const Epilogue *f, const uint8_t *entry, Vector sum) {
    int32_t lanes[VECTOR_LANES], multipliers[VECTOR_LANES], exponents[VECTOR_LANES];
    int32_t low = (int32_t)(f->low - f->zero), high = (int32_t)(f->high - f->zero);
    v_store(lanes, sum);
    v_store(multipliers, entry_get(entry, ENTRY_HIGH));
    v_store(exponents, entry_get(entry, ENTRY_LOW));
    for (int n = 0; n < VECTOR_LANES; n++)
        lanes[n] = clamp_i32(rescale(lanes[n], multipliers[n], exponents[n]), low, high) +
                   (int32_t)f->zero;
    return v_load(lanes);
}

TEMPLATE void finish_ints(const Epilogue *f, int32_t block, Vector *sums, int count) {
    const uint8_t *entry = table_entry(f, block, INT_ENTRY_VECTORS);
    IntEpilogue scale = int_epilogue(f, entry);
    if (f->modes[block] == SCALE_POSITIVE) {
        UNROLL
        for (int i = 0; i < count; i++) sums[i] = finish_int(&scale, sums[i], SCALE_POSITIVE);
    } else if (USUALLY(f->modes[block] == SCALE_SIGNED)) {
        UNROLL
        for (int i = 0; i < count; i++) sums[i] = finish_int(&scale, sums[i], SCALE_SIGNED);
    } else {
        UNROLL
        for (int i = 0; i < count; i++) sums[i] = finish_wide(f, entry, sums[i]);
    }
}
