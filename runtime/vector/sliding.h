/* Float depthwise convolutions of 3x3 and 5x5. The weights of a block stay in registers while the
 * window slides along the row; each input is loaded once, and added to every sum that it is under.
 */
#pragma once

#include "epilogue.h"

/* Output rows [y, y + rows), for `rows` of 1 or 2. */
TEMPLATE void slide_rows(const SlidingDepthwise *p, uint8_t *arena, int32_t y, int size, int stride,
                         int rows) {
    const Geometry *g = &p->geometry;
    const int open = (size + stride - 1) / stride, height = (rows - 1) * stride + size;
    const ptrdiff_t step = 4 * (ptrdiff_t)p->channels, out_step = 4 * (ptrdiff_t)p->out_step;
    const size_t row_bytes = (size_t)(g->in_width * step);
    const uint8_t *in[5], *weights = p->weights;
    uint8_t *out[2];
    int32_t advance[5];
    UNROLL
    for (int i = 0; i < height; i++) {
        int32_t row = y * stride - g->pad_top + i;
        advance[i] = (uint32_t)row < (uint32_t)g->in_height ? VECTOR_BYTES : 0;
        in[i] = advance[i] ? rows_in(arena, &p->in, row) : rows_in(arena, &p->zeros, 0);
    }
    UNROLL
    for (int r = 0; r < rows; r++) out[r] = rows_out(arena, &p->out, y + r);
    for (int32_t block = 0; block * VECTOR_LANES < p->channels; block++) {
        const uint8_t *entry = table_entry(&p->epilogue, block, FLOAT_ENTRY_VECTORS);
        const FloatEpilogue epilogue = float_epilogue(&p->epilogue, entry);
        const Part part = v_part(p->channels - block * VECTOR_LANES);
        Vector bias = entry_get(entry, ENTRY_BIAS), w[25], sums[5][2];
        UNROLL
        for (int k = 0; k < size * size; k++, weights += VECTOR_BYTES) w[k] = v_load(weights);
        UNROLL
        for (int d = 0; d < open; d++) sums[d][0] = sums[d][1] = bias;
        /* sums[d] belongs to the pixel whose window began d steps ago. */
        ptrdiff_t at = -g->pad_left * step, stop = g->out_width * out_step;
        for (ptrdiff_t to = (1 - open) * out_step; to != stop; to += out_step) {
            UNROLL
            for (int column = 0; column < stride; column++, at += step) {
                if (!USUALLY((size_t)at < row_bytes)) continue;
                UNROLL
                for (int i = 0; i < height; i++) {
                    Vector x = v_load_part(in[i] + at, part);
                    UNROLL
                    for (int n = 0; n < rows * open; n++) {
                        int r = n / open, d = n % open, ky = i - r * stride,
                            kx = d * stride + column;
                        if (ky >= 0 && ky < size && kx < size)
                            sums[d][r] = vf_fma(x, w[ky * size + kx], sums[d][r]);
                    }
                }
            }
            if (USUALLY(to >= 0)) {
                finish_floats(&epilogue, sums[open - 1], rows);
                UNROLL
                for (int r = 0; r < rows; r++) v_store_part(out[r] + to, sums[open - 1][r], part);
            }
            UNROLL
            for (int d = open - 1; d > 0; d--) {
                UNROLL
                for (int r = 0; r < rows; r++) sums[d][r] = sums[d - 1][r];
            }
            sums[0][0] = sums[0][1] = bias;
        }
        UNROLL
        for (int i = 0; i < height; i++) in[i] += advance[i];
        UNROLL
        for (int r = 0; r < rows; r++) out[r] += VECTOR_BYTES;
    }
}

TEMPLATE void slide_band(const SlidingDepthwise *p, uint8_t *arena, int32_t begin, int32_t end,
                         int size, int stride) {
    const Geometry *g = &p->geometry;
    if (begin * stride < g->pad_top || (end - 1) * stride + size > g->pad_top + g->in_height) {
        float *zeros = rows_out(arena, &p->zeros, 0);
        for (int32_t x = 0; x < g->in_width; x++) v_store(zeros + x * p->channels, v_zero());
    }
    for (int32_t y = begin; y < end; y++) {
        if (size == 3 && TILE_VECTORS > 2 && y + 1 < end)
            slide_rows(p, arena, y++, size, stride, 2);
        else
            slide_rows(p, arena, y, size, stride, 1);
    }
}

KERNEL void sliding_3x3(const SlidingDepthwise *p, uint8_t *arena, int32_t begin, int32_t end) {
    slide_band(p, arena, begin, end, 3, 1);
}

KERNEL void sliding_3x3_by_2(const SlidingDepthwise *p, uint8_t *arena, int32_t begin,
                             int32_t end) {
    slide_band(p, arena, begin, end, 3, 2);
}

KERNEL void sliding_5x5(const SlidingDepthwise *p, uint8_t *arena, int32_t begin, int32_t end) {
    slide_band(p, arena, begin, end, 5, 1);
}

KERNEL void sliding_5x5_by_2(const SlidingDepthwise *p, uint8_t *arena, int32_t begin,
                             int32_t end) {
    slide_band(p, arena, begin, end, 5, 2);
}
