/* Convolutions and dense layers, as a matrix product over a chunk of pixels at a time. */
#pragma once

#include "gemm.h"
#include "staging.h"

/* How many rows from `y` make a chunk: in each view that is walked, they follow each other. */
INLINE int32_t conv_chunk_rows(const VectorConv *p, int32_t y, int32_t end) {
    const Staging *s = &p->staging;
    int32_t rows = rows_unwrapped(&p->out, y, min_i32(end, y + s->rows));
    if (p->skip.slots) rows = rows_unwrapped(&p->skip, y, y + rows);
    if (s->scratch.slots) return rows;
    return (rows_unwrapped(&p->in, y * s->stride, (y + rows) * s->stride) - 1) / s->stride + 1;
}

INLINE void conv_chunks(const VectorConv *p, uint8_t *arena, int32_t begin, int32_t end, int ints) {
    const Staging *s = &p->staging;
    const int32_t size = ints ? 1 : 4;
    Gemm g = {.pixel_offsets = s->pixel_offsets,
              .run_offsets = s->run_offsets,
              .runs = s->runs,
              .run_words = p->run_words,
              .out_step = p->out_step * size,
              .skip_step = p->skip_channels * size,
              .epilogue = &p->epilogue};
    for (int32_t y = begin, rows; y < end; y += rows) {
        rows = conv_chunk_rows(p, y, end);
        if (s->scratch.slots) (ints ? stage_ints : stage_floats)(s, arena, &p->in, y, y + rows);
        const uint8_t *in = s->scratch.slots ? rows_in(arena, &s->scratch, 0)
                                             : rows_in(arena, &p->in, y * s->stride);
        const uint8_t *skip = p->skip.slots ? rows_in(arena, &p->skip, y) : NULL;
        uint8_t *out = rows_out(arena, &p->out, y);
        g.pixels = rows * p->out_width;
        for (int32_t i = p->parts.first; i < p->parts.end; i++) {
            const int32_t *panel = p->panels + i * PANEL_FIELD_COUNT;
            gemm_take_panel(&g, p, panel);
            g.in = in + panel[PANEL_IN_OFFSET];
            g.out = out + panel[PANEL_CHANNEL] * size;
            g.skip_channels = min_i32(p->skip_channels - panel[PANEL_CHANNEL], g.channels);
            g.skip = g.skip_channels > 0 ? skip + panel[PANEL_CHANNEL] * size : NULL;
            if (panel[PANEL_PAIRED])
                (ints ? gemm_paired_ints : gemm_paired_floats)(&g);
            else
                (ints ? gemm_ints : gemm_floats)(&g);
        }
    }
}

KERNEL void packed_conv_f32(const VectorConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    conv_chunks(p, arena, begin, end, 0);
}

KERNEL void packed_conv_i8(const VectorConv *p, uint8_t *arena, int32_t begin, int32_t end) {
    uint64_t mode = rounding_down();
    conv_chunks(p, arena, begin, end, 1);
    rounding_restore(mode);
}

/* One panel of an int16 layer, over the `pixels` of a chunk whose output starts at `out`. */
INLINE void conv_panel_i16(const Int16Conv *p, uint8_t *arena, const int32_t *panel, int32_t pixels,
                           int16_t *out) {
    const VectorConv *c = &p->conv;
    const Staging *s = &c->staging;
    const uint8_t *const digits[2] = {rows_in(arena, &p->low, 0), rows_in(arena, &s->scratch, 0)};
    uint8_t *sums = rows_out(arena, &p->sums, 0);
    Gemm g = {.run_offsets = s->run_offsets, .runs = s->runs, .run_words = c->run_words};
    gemm_take_panel(&g, c, panel);
    const ptrdiff_t half = g.word_step, step = g.out_step = 2 * half;
    out += panel[PANEL_CHANNEL];
    for (int32_t first = 0; first < pixels; first += RAW_PIXELS) {
        g.pixel_offsets = s->pixel_offsets + first;
        g.pixels = min_i32(pixels - first, RAW_PIXELS);
        for (int digit = 0; digit < 2; digit++) {
            g.in = digits[digit] + panel[PANEL_IN_OFFSET];
            g.out = sums + digit * half;
            (panel[PANEL_PAIRED] ? gemm_paired_ints : gemm_ints)(&g);
        }
        for (int32_t i = 0; i < g.channels; i += VECTOR_LANES) {
            const Part part = v_part(g.channels - i);
            const uint8_t *low = sums + 4 * i;
            for (int32_t k = first; k < first + g.pixels; k++, low += step)
                vi_store_i16(out + k * c->out_step + i,
                             finish_int16(&c->epilogue, g.block + i / VECTOR_LANES,
                                          v_load_part(low + half, part), v_load_part(low, part)),
                             part);
        }
    }
}

KERNEL void packed_conv_i16(const Int16Conv *p, uint8_t *arena, int32_t begin, int32_t end) {
    const VectorConv *c = &p->conv;
    for (int32_t y = begin, rows; y < end; y += rows) {
        rows = conv_chunk_rows(c, y, end);
        stage_rows(&c->staging, arena, &c->in, &c->staging.scratch, y, y + rows, STAGE_HIGH);
        stage_rows(&c->staging, arena, &c->in, &p->low, y, y + rows, STAGE_LOW);
        for (int32_t i = c->parts.first; i < c->parts.end; i++)
            conv_panel_i16(p, arena, c->panels + i * PANEL_FIELD_COUNT, rows * c->out_width,
                           rows_out(arena, &c->out, y));
    }
}
