/* The register tile behind convolutions and matrix products. A step broadcasts one word of each
 * pixel, which is a float or a few integers, and multiplies it by a few vectors of weights. */
#pragma once

#include "epilogue.h"

/* One panel over a run of pixels. Steps are in bytes. Without `epilogue`, the sums are the result,
 * a word each. */
typedef struct {
    const uint8_t *in, *weights, *skip;
    uint8_t *out;
    const int32_t *pixel_offsets, *run_offsets;
    int32_t pixels, runs, run_words;
    int32_t block, channels, skip_channels;
    ptrdiff_t ahead, word_step, out_step, skip_step;
    const Epilogue *epilogue;
} Gemm;

typedef struct {
    int pixels, vectors, paired, ints;
} Tile;

TEMPLATE void gemm_finish_floats(const Gemm *g, int32_t first, int32_t count, int column,
                                 Vector *sums, int pixels) {
    if (g->skip) {
        const uint8_t *skip = g->skip + first * g->skip_step + column * VECTOR_BYTES;
        const ptrdiff_t step = g->skip_step;
        Part part = v_part(g->skip_channels - column * VECTOR_LANES);
        UNROLL
        for (int i = 0; i < pixels; i++)
            if (USUALLY(i < count)) sums[i] = vf_add(sums[i], v_load_part(skip + i * step, part));
    }
    if (g->epilogue) {
        FloatEpilogue epilogue = float_epilogue(
            g->epilogue, table_entry(g->epilogue, g->block + column, FLOAT_ENTRY_VECTORS));
        finish_floats(&epilogue, sums, pixels);
    }
}

TEMPLATE void gemm_store(const Gemm *g, int32_t first, int32_t count, Vector sums[][TILE_PIXELS],
                         int pixels, int vectors, int ints) {
    const ptrdiff_t step = g->out_step;
    const Part whole = v_part(VECTOR_LANES),
               last = v_part(g->channels - (vectors - 1) * VECTOR_LANES);
    uint8_t *out = g->out + first * step;
    UNROLL
    for (int i = 0; i < pixels; i++, out += step) {
        if (!USUALLY(i < count)) continue;
        UNROLL
        for (int j = 0; j < vectors; j++) {
            if (ints)
                vi_store_i8(out + j * VECTOR_LANES, sums[j][i], j + 1 < vectors ? whole : last);
            else
                v_store_part(out + j * VECTOR_BYTES, sums[j][i], j + 1 < vectors ? whole : last);
        }
    }
}

INLINE Vector gemm_bias(const Gemm *g, int column, int ints) {
    int32_t size = ints ? INT_ENTRY_VECTORS : FLOAT_ENTRY_VECTORS;
    return USUALLY(g->epilogue != NULL)
               ? v_load(table_entry(g->epilogue, g->block, size) + column * size * VECTOR_BYTES)
               : v_zero();
}

INLINE Vector gemm_step(Vector sum, Vector x, Vector w, int ints) {
#if DOT_WIDENS
    return ints ? vi_dot_wide(sum, x, w) : vf_fma(x, w, sum);
#else
    return ints ? vi_dot(sum, x, w) : vf_fma(x, w, sum);
#endif
}

TEMPLATE void gemm_sum(const Gemm *g, int32_t first, int32_t count, Vector sums[][TILE_PIXELS],
                       Tile tile) {
    const uint8_t *in[TILE_PIXELS], *weights = g->weights;
    const int32_t *offsets = g->pixel_offsets + first, *run = g->run_offsets;
    UNROLL
    for (int i = 0; i < tile.pixels; i++) {
        in[i] = g->in + (USUALLY(i < count) ? offsets[i] : offsets[0]);
        OPAQUE(in[i]);
    }
    /* Tiles take turns to fetch a column of the next panel's weights. */
    const uintptr_t ahead = (uintptr_t)g->ahead +
                            (uint32_t)(first / tile.pixels) % (uint32_t)tile.vectors * VECTOR_BYTES;
    do {
        ptrdiff_t at = *run, last = at + 4 * (ptrdiff_t)(g->run_words - 1 - tile.paired);
        for (int more = 1; more;) {
            OPAQUE(at);
            Vector w[TILE_VECTORS];
            UNROLL
            for (int j = 0; j < tile.vectors; j++) w[j] = v_load(weights + j * VECTOR_BYTES);
            if (tile.vectors > 1 && !tile.paired && tile.pixels > TILE_PIXELS / 2)
                PREFETCH((uintptr_t)weights + ahead); /* NOLINT: past the end, it is no pointer */
            UNROLL
            for (int i = 0; i < tile.pixels; i++) {
                Vector x = tile.paired ? v_splat_pair(in[i] + at) : v_splat_at(in[i] + at);
                UNROLL
                for (int j = 0; j < tile.vectors; j++)
                    sums[j][i] = gemm_step(sums[j][i], x, w[j], tile.ints);
            }
            weights += tile.paired ? tile.vectors * VECTOR_BYTES : g->word_step;
            OPAQUE(weights);
            more = at != last;
            at = tile.paired && at + 8 > last ? last : at + 4 + 4 * tile.paired;
        }
        OPAQUE(g);
    } while (++run != g->run_offsets + g->runs);
}

/* Adds each channel's two lanes, and its bias. */
TEMPLATE void gemm_join_pairs(const Gemm *g, int column, Vector *sums, const Vector *a,
                              const Vector *b, Tile tile) {
    Vector bias = gemm_bias(g, column, tile.ints);
    UNROLL
    for (int i = 0; i < tile.pixels; i++) {
        Vector even = v_alternate(a[i], b[i], 0), odd = v_alternate(a[i], b[i], 1);
        sums[i] = tile.ints ? vi_add(vi_add(even, odd), bias) : vf_add(vf_add(even, odd), bias);
    }
}

/* Computes a tile's pixels from `first`, of which `count` exist. */
TEMPLATE void gemm_tile(const Gemm *g, int32_t first, int32_t count, Tile tile) {
    Vector sums[TILE_VECTORS][TILE_PIXELS];
    const int blocks = tile.paired ? (tile.vectors + 1) / 2 : tile.vectors;
    OPAQUE(g);
    UNROLL
    for (int j = 0; j < tile.vectors; j++) {
        Vector start = tile.paired ? v_zero() : gemm_bias(g, j, tile.ints);
        OPAQUE_VECTOR(start);
        UNROLL
        for (int i = 0; i < tile.pixels; i++) sums[j][i] = start;
    }
    gemm_sum(g, first, count, sums, tile);
    OPAQUE(g);
    OPAQUE(first);
    UNROLL
    for (int n = 0; n < tile.vectors * tile.pixels; n++)
        OPAQUE_VECTOR(sums[n / tile.pixels][n % tile.pixels]);
    if (tile.paired) gemm_join_pairs(g, 0, sums[0], sums[0], sums[tile.vectors > 1], tile);
    if (tile.paired && blocks > 1)
        gemm_join_pairs(g, 1, sums[1], sums[TILE_VECTORS - 1], sums[TILE_VECTORS - 1], tile);
    if (tile.ints && !USUALLY(g->epilogue != NULL)) {
        gemm_store(g, first, count, sums, tile.pixels, blocks, 0);
        return;
    }
    UNROLL
    for (int j = 0; j < blocks; j++) {
        if (tile.ints)
            finish_ints(g->epilogue, g->block + j, sums[j], tile.pixels);
        else
            gemm_finish_floats(g, first, count, j, sums[j], tile.pixels);
    }
    gemm_store(g, first, count, sums, tile.pixels, blocks, tile.ints);
}

TEMPLATE void gemm_pixels(const Gemm *g, int vectors, int paired, int ints) {
    /* A product of widened bytes needs a register of its own, which AVX2 cannot spare. */
    const int full = ints && VECTOR_LANES == 8 ? 4 : TILE_PIXELS, half = full / 2;
    const int32_t pixels = g->pixels;
    int32_t first = 0;
    for (; pixels - first > (paired ? 0 : half); first += full)
        gemm_tile(g, first, pixels - first, (Tile){full, vectors, paired, ints});
    if (!paired && pixels - first > 1)
        gemm_tile(g, first, pixels - first, (Tile){half, vectors, 0, ints});
    else if (!paired && pixels - first == 1)
        gemm_tile(g, first, 1, (Tile){1, vectors, 0, ints});
}

TEMPLATE void gemm_widths(const Gemm *g, int paired, int ints) {
    int32_t vectors = whole_vectors(g->channels * (1 + paired));
    if (vectors == 1)
        gemm_pixels(g, 1, paired, ints);
    else if (TILE_VECTORS == 2 || vectors == 2)
        gemm_pixels(g, 2, paired, ints);
    else
        gemm_pixels(g, TILE_VECTORS, paired, ints);
}

OUTLINED void gemm_paired_floats(const Gemm *g) {
    gemm_widths(g, 1, 0);
}

OUTLINED void gemm_paired_ints(const Gemm *g) {
    gemm_widths(g, 1, 1);
}

OUTLINED void gemm_floats(const Gemm *g) {
    gemm_widths(g, 0, 0);
}

OUTLINED void gemm_ints(const Gemm *g) {
    gemm_widths(g, 0, 1);
}

/* The width of the next panel, with so many blocks to go. One of a single block is slow. */
INLINE int32_t gemm_panel_channels(int32_t blocks) {
    return VECTOR_LANES * (blocks == TILE_VECTORS + 1 ? 2 : min_i32(blocks, TILE_VECTORS));
}

/* Points at one of the layer's panels. */
INLINE void gemm_take_panel(Gemm *g, const VectorConv *p, const int32_t *panel) {
    g->block = panel[PANEL_BLOCK];
    g->channels = panel[PANEL_CHANNELS];
    g->weights = (const uint8_t *)p->weights + (size_t)panel[PANEL_WEIGHTS] * VECTOR_BYTES;
    g->word_step = whole_vectors(g->channels) * VECTOR_BYTES;
    g->ahead = p->prefetches ? g->word_step * g->runs * g->run_words : 0;
}
