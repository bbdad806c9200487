/* A product of two matrices that are both data is a dense layer whose weights are packed as it
 * runs: a panel of the second one's columns at a time, for an inner loop of the convolutions. */
#pragma once

#include "../portable/matmul.h"
#include "blocks.h"
#include "dsp.h"
#include "widen.h"

enum { PANEL_FLOATS, PANEL_BLOCKS, PANEL_CHUNKS, PANEL_SPLIT };

/* A panel has `filters.channels` columns, and the last overlaps the one before. Its scales, if they
 * vary, come first, and its weights from `weights_at`. For the DSP extension, `strip` rows of the
 * first matrix at a time are widened in `wide`. With `one_matrix`, all rows meet the same one. */
#define PANELS_FIELDS(X)   \
    X(Matmul, matmul)      \
    X(Rows, panel)         \
    X(Rows, wide)          \
    X(int32_t, weights_at) \
    X(int32_t, one_matrix) \
    X(int32_t, strip)      \
    X(int32_t, tile)       \
    X(Constant, tiles)     \
    X(Constant, singles)   \
    X(McuFilters, filters)
typedef struct {
    PANELS_FIELDS(FIELD)
} Panels;

INLINE void pack_float_panel(const Panels *p, const float *b, float *to) {
    const int32_t columns = p->filters.channels;
    for (int32_t first = 0; first < columns; first += BLOCK_LANES) {
        const int32_t lanes = block_lanes(&p->filters, first);
        UNROLL_TILE for (int32_t c = 0; c < BLOCK_LANES; c++) *to++ = 0;
        for (int32_t k = 0; k < p->matmul.k; k++) {
            const float *from = b + k * p->matmul.n + first;
            UNROLL_TILE for (int32_t c = 0; c < BLOCK_LANES; c++) *to++ = c < lanes ? from[c] : 0;
        }
    }
}

/* Copies `count` values of a column, `step` apart, and returns their sum. */
INLINE int32_t pack_column(const Matmul *m, const int8_t *from, int32_t count, int8_t *to,
                           int32_t step) {
    int32_t sum = 0;
    UNROLL_TILE for (int32_t k = 0; k < count; k++) {
        const int8_t value = from[k * m->n];
        to[k * step] = value;
        sum += value;
    }
    return sum;
}

/* The first matrix's zero point goes into a bias. */
INLINE int32_t column_bias(const Matmul *m, int32_t sum) {
    return (m->k * m->b_zero - sum) * m->a_zero;
}

/* In groups of two columns. What fills up the last word meets zeros. */
INLINE void pack_split_panel(const Panels *p, const int8_t *b, int32_t *panel) {
    const Matmul *m = &p->matmul;
    const int32_t columns = p->filters.channels, whole = m->k / 4 * 4;
    for (int32_t c = 0; c < columns; c++) {
        const int32_t lanes = min_i32(2, columns - (c & ~1));
        int32_t *bias = panel + (c & ~1) * (1 + (m->k + 3) / 4) + (c & 1), *word = bias + lanes;
        int32_t sum = 0;
        for (int32_t k = 0; k < whole; k += 4, word += lanes)
            sum += pack_column(m, b + k * m->n + c, 4, (int8_t *)word, 1);
        if (whole < m->k) sum += pack_column(m, b + whole * m->n + c, m->k % 4, (int8_t *)word, 1);
        *bias = column_bias(m, sum);
    }
}

/* The lanes past the last column keep what they had, and their sums are not stored. */
INLINE void pack_block_panel(const Panels *p, const int8_t *b, uint8_t *panel, int32_t chunks) {
    const Matmul *m = &p->matmul;
    for (int32_t c = 0; c < p->filters.channels; c++) {
        const int32_t lane = c % BLOCK_LANES;
        int32_t *scales = (int32_t *)(void *)panel + 3 * (c - lane) + lane, sum = 0;
        int8_t *block = (int8_t *)panel + p->weights_at + (c - lane) * m->k;
        if (!chunks) sum = pack_column(m, b + c, m->k, block + lane, BLOCK_LANES);
        for (int32_t k = 0; chunks && k < m->k; k += HELIUM_BYTES) {
            const int32_t length = min_i32(HELIUM_BYTES, m->k - k);
            sum += pack_column(m, b + k * m->n + c, length, block + k * BLOCK_LANES + lane * length,
                               1);
        }
        scales[0] = column_bias(m, sum);
        scales[BLOCK_LANES] = m->requant.multipliers[0];
        scales[2 * BLOCK_LANES] = m->requant.exponents[0];
    }
}

INLINE void multiply_panel(const Panels *p, const McuFilters *f, const uint8_t *a, int32_t a_bytes,
                           uint8_t *out, int32_t out_bytes, int32_t count, Multiply *in_c) {
    if (!can_call(p->tiles)) {
        in_c(f, a, a_bytes, out, NULL, count);
        return;
    }
    const int32_t tiles = count / p->tile, done = tiles * p->tile;
    Routine *const whole = AS_FUNCTION(Routine, p->tiles);
    Routine *const rest = AS_FUNCTION(Routine, p->singles);
    if (tiles) whole(a, out, f->weights, tiles, f->scales);
    if (done < count)
        rest(a + done * a_bytes, out + done * out_bytes, f->weights, count - done, f->scales);
}

/* `count` rows of a by one matrix b. */
INLINE void multiply_matrix(const Panels *p, uint8_t *arena, const uint8_t *a, const uint8_t *b,
                            uint8_t *out, int32_t count, int32_t packing, Multiply *in_c) {
    const int32_t size = packing == PANEL_FLOATS ? 4 : 1, k = p->matmul.k, n = p->matmul.n;
    void *panel = rows_out(arena, &p->panel, 0);
    McuFilters f = p->filters;
    f.weights = (uint8_t *)panel + p->weights_at;
    if (p->weights_at) f.scales = panel;
    for (int32_t next = 0; next < n; next += f.channels) {
        const int32_t at = min_i32(next, n - f.channels) * size;
        const void *columns = b + at;
        if (packing == PANEL_FLOATS)
            pack_float_panel(p, columns, panel);
        else if (packing == PANEL_SPLIT)
            pack_split_panel(p, columns, panel);
        else
            pack_block_panel(p, columns, panel, packing == PANEL_CHUNKS);
        if (packing != PANEL_SPLIT)
            multiply_panel(p, &f, a, k * size, out + at, n * size, count, in_c);
        for (int32_t done = 0; packing == PANEL_SPLIT && done < count; done += p->strip) {
            const int32_t strip = min_i32(p->strip, count - done);
            uint8_t *wide = rows_out(arena, &p->wide, 0);
            widen_vectors(a + done * k, strip, k, GATHER_SPLIT, wide);
            multiply_panel(p, &f, wide, widened_bytes(k), out + done * n + at, n, strip, in_c);
        }
    }
}

INLINE void multiply_matrices(const Panels *p, uint8_t *arena, int32_t begin, int32_t end,
                              int32_t packing, Multiply *in_c) {
    const Matmul *m = &p->matmul;
    const int32_t size = packing == PANEL_FLOATS ? 4 : 1;
    for (int32_t row = begin, rows = 1; row < end; row += rows) {
        if (p->one_matrix)
            rows = rows_unwrapped(&m->a, row, row + rows_unwrapped(&m->out, row, end));
        const uint8_t *a = rows_in(arena, &m->a, row), *b = rows_in(arena, &m->b, row);
        uint8_t *out = rows_out(arena, &m->out, row);
        for (int32_t i = 0; i < m->batch; i++)
            multiply_matrix(p, arena, a + i * m->m * m->k * size, b + i * m->k * m->n * size,
                            out + i * m->m * m->n * size, rows * m->m, packing, in_c);
    }
}

KERNEL void product_blocks_f32(const Panels *p, uint8_t *arena, int32_t begin, int32_t end) {
    multiply_matrices(p, arena, begin, end, PANEL_FLOATS, multiply_blocks_f32);
}

KERNEL void product_blocks_i8(const Panels *p, uint8_t *arena, int32_t begin, int32_t end) {
    multiply_matrices(p, arena, begin, end, PANEL_BLOCKS, multiply_blocks_i8);
}

KERNEL void product_helium_i8(const Panels *p, uint8_t *arena, int32_t begin, int32_t end) {
    multiply_matrices(p, arena, begin, end, PANEL_CHUNKS, multiply_chunks_i8);
}

KERNEL void product_dsp_i8(const Panels *p, uint8_t *arena, int32_t begin, int32_t end) {
    multiply_matrices(p, arena, begin, end, PANEL_SPLIT, multiply_dsp);
}

/* Sums of int16 take two registers each, which leaves none for a tile that packing would serve. */
INLINE void multiply_columns_i16(const Matmul *p, const int16_t *a, const int16_t *b, int16_t *out,
                                 int32_t columns) {
    int64_t sums[BLOCK_LANES] = {0};
    SCALAR_LOOP for (int32_t k = 0; k < p->k; k++) {
        UNROLL_TILE for (int32_t c = 0; c < columns; c++) {
            sums[c] += (int32_t)a[k] * b[k * p->n + c];
            IN_ORDER();
        }
    }
    UNROLL_TILE for (int32_t c = 0; c < columns; c++) out[c] =
        (int16_t)requant_wide(&p->requant, sums[c], 0);
}

KERNEL void product_i16(const Matmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t whole = p->n / BLOCK_LANES * BLOCK_LANES;
    for (int32_t row = begin; row < end; row++) {
        const int16_t *a = rows_in(arena, &p->a, row), *matrices = rows_in(arena, &p->b, row);
        int16_t *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->batch * p->m; i++, a += p->k, out += p->n) {
            const int16_t *b = matrices + i / p->m * p->k * p->n;
            for (int32_t c = 0; c < whole; c += BLOCK_LANES)
                multiply_columns_i16(p, a, b + c, out + c, BLOCK_LANES);
            if (whole < p->n) multiply_columns_i16(p, a, b + whole, out + whole, p->n - whole);
        }
    }
}
