/* Dense layers on one sample. Each weight is used once, so the time goes into fetching them: they
 * stay as narrow as they are stored, and lie in the order in which they are read. */
#pragma once

#include "gemm.h"
#include "staging.h"

/* The weights of a float layer, and those of an integer one. */
enum { DENSE_F32, DENSE_F16, DENSE_SCALED, DENSE_I8 };

/* Enough that no sum waits for itself. */
#define DENSE_SUMS 8

/* Of the weights that make one vector. */
INLINE ptrdiff_t dense_vector_bytes(int kind) {
    return kind == DENSE_SCALED                                    ? VECTOR_BYTES / 4
           : kind == DENSE_F16 || (kind == DENSE_I8 && DOT_WIDENS) ? VECTOR_BYTES / 2
                                                                   : VECTOR_BYTES;
}

INLINE Vector dense_weights(const uint8_t *from, int kind) {
#if DOT_WIDENS
    if (kind == DENSE_I8) return v_widen(v_load_bytes(from, VECTOR_BYTES / 2));
#endif
    return kind == DENSE_F16      ? vf_load_f16(from)
           : kind == DENSE_SCALED ? vf_from_int(vi_load_i8(from, v_part(VECTOR_LANES)))
                                  : v_load(from);
}

/* The sums of a panel of 1 or DENSE_BLOCKS blocks, from the block `first`. */
TEMPLATE void dense_sums(const VectorDense *p, const uint8_t *in, int32_t first,
                         Vector sums[DENSE_SUMS], int blocks, int kind) {
    const int ints = kind == DENSE_I8, together = DENSE_SUMS / blocks;
    const ptrdiff_t size = dense_vector_bytes(kind);
    const uint8_t *weights = (const uint8_t *)p->weights + size * first * p->words;
    int32_t words = p->words;
    UNROLL
    for (int n = 0; n < DENSE_SUMS; n++) {
        sums[n] = v_zero();
        OPAQUE_VECTOR(sums[n]);
    }
    for (; words >= together; words -= together, in += 4 * together, weights += DENSE_SUMS * size) {
        UNROLL
        for (int n = 0; n < DENSE_SUMS; n++)
            sums[n] = gemm_step(sums[n], v_splat_at(in + n / blocks * 4),
                                dense_weights(weights + n * size, kind), ints);
    }
    UNROLL
    for (int n = 0; n < DENSE_SUMS; n++) OPAQUE_VECTOR(sums[n]);
    for (; words > 0; words--, in += 4, weights += blocks * size) {
        UNROLL
        for (int n = 0; n < blocks; n++)
            sums[n] =
                gemm_step(sums[n], v_splat_at(in), dense_weights(weights + n * size, kind), ints);
    }
    UNROLL
    for (int n = DENSE_SUMS - 1; n >= blocks; n--) {
        Vector *to = sums + (blocks == 1 ? (n - 1) / 2 : n - blocks);
        *to = ints ? vi_add(*to, sums[n]) : vf_add(*to, sums[n]);
    }
}

/* Runs a statement for each of the parts, with its `first` block and its number of `blocks`. */
#define FOR_EACH_PANEL(p, statement)                                                       \
    for (int32_t i = (p)->parts.first, wide = whole_vectors((p)->channels) / DENSE_BLOCKS; \
         i < (p)->parts.end; i++) {                                                        \
        const int32_t first = i + min_i32(i, wide) * (DENSE_BLOCKS - 1);                   \
        if (i < wide) {                                                                    \
            const int blocks = DENSE_BLOCKS;                                               \
            statement;                                                                     \
        } else {                                                                           \
            const int blocks = 1;                                                          \
            statement;                                                                     \
        }                                                                                  \
    }

INLINE void dense_store_floats(const VectorDense *p, const float *skip, uint8_t *out, int32_t block,
                               Vector sum, int scaled) {
    const int32_t channel = block * VECTOR_LANES;
    const Part part = v_part(p->channels - channel);
    const uint8_t *entry = table_entry(&p->epilogue, block, FLOAT_ENTRY_VECTORS);
    const FloatEpilogue epilogue = float_epilogue(&p->epilogue, entry);
    const Vector bias = entry_get(entry, ENTRY_BIAS);
    sum = scaled ? vf_fma(sum, v_load_part(p->scales + channel, part), bias) : vf_add(sum, bias);
    if (skip) sum = vf_add(sum, v_load_part(skip + channel, part));
    finish_floats(&epilogue, &sum, 1);
    v_store_part(out + 4 * channel, sum, part);
}

INLINE void dense_store_bytes(const VectorDense *p, uint8_t *out, int32_t block, Vector sum) {
    sum = vi_add(sum, entry_get(table_entry(&p->epilogue, block, INT_ENTRY_VECTORS), ENTRY_BIAS));
    finish_ints(&p->epilogue, block, &sum, 1);
    vi_store_i8(out + block * VECTOR_LANES, sum, v_part(p->channels - block * VECTOR_LANES));
}

TEMPLATE void dense_panel(const VectorDense *p, const uint8_t *in, const float *skip, uint8_t *out,
                          int32_t first, int blocks, int kind) {
    Vector sums[DENSE_SUMS];
    dense_sums(p, in, first, sums, blocks, kind);
    UNROLL
    for (int n = 0; n < blocks; n++) {
        if (kind == DENSE_I8)
            dense_store_bytes(p, out, first + n, sums[n]);
        else
            dense_store_floats(p, skip, out, first + n, sums[n], kind == DENSE_SCALED);
    }
}

TEMPLATE void dense_panels(const VectorDense *p, uint8_t *arena, const Rows *input, int kind) {
    const uint8_t *in = rows_in(arena, input, 0);
    const float *skip = p->skip.slots ? rows_in(arena, &p->skip, 0) : NULL;
    uint8_t *out = rows_out(arena, &p->out, 0);
    FOR_EACH_PANEL(p, dense_panel(p, in, skip, out, first, blocks, kind));
}

KERNEL void packed_dense_f32(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin < end) dense_panels(p, arena, &p->in, DENSE_F32);
}

KERNEL void packed_dense_f16(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin < end) dense_panels(p, arena, &p->in, DENSE_F16);
}

KERNEL void packed_dense_scaled(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin < end) dense_panels(p, arena, &p->in, DENSE_SCALED);
}

KERNEL void packed_dense_i8(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin >= end) return;
    stage_row(rows_out(arena, &p->staged, 0), rows_in(arena, &p->in, 0), p->depth, STAGE_BYTES);
    uint64_t mode = rounding_down();
    dense_panels(p, arena, &p->staged, DENSE_I8);
    rounding_restore(mode);
}

TEMPLATE void project_panel(const VectorDense *p, const uint8_t *in, const int16_t *addend,
                            int16_t *out, int32_t first, int blocks) {
    Vector sums[DENSE_SUMS];
    dense_sums(p, in, first, sums, blocks, DENSE_I8);
    UNROLL
    for (int n = 0; n < blocks; n++) {
        const int32_t channel = (first + n) * VECTOR_LANES;
        const Part part = v_part(p->channels - channel);
        const uint8_t *entry = table_entry(&p->epilogue, first + n, INT_ENTRY_VECTORS);
        Vector y =
            vi_rescale_each(vi_add(sums[n], entry_get(entry, ENTRY_BIAS)),
                            entry_get(entry, ENTRY_MULTIPLIER), entry_get(entry, ENTRY_EXPONENT));
        if (addend) y = vi_add(y, vi_load_i16(addend + channel, part));
        vi_store_i16(out + channel, vi_saturate_16(y), part);
    }
}

KERNEL void packed_project_i8(const VectorDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    uint8_t *staged = rows_out(arena, &p->staged, 0);
    for (int32_t row = begin; row < end; row++) {
        const uint8_t *in = rows_in(arena, &p->in, row);
        const int16_t *addends = p->skip.slots ? rows_in(arena, &p->skip, row) : NULL;
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t v = 0; v < p->vectors; v++, in += p->depth, out += p->channels) {
            const int16_t *addend = addends ? addends + v * p->channels : NULL;
            stage_row(staged, in, p->depth, STAGE_BYTES);
            FOR_EACH_PANEL(p, project_panel(p, staged, addend, out, first, blocks));
        }
    }
}
