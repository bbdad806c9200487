/* 3x3 float convolutions by Winograd's minimal filtering. A tile of 4x4 outputs comes from 6x6
 * inputs, and takes 36 products for each pair of channels in place of 144. */
#pragma once

#include "gemm.h"
#include "staging.h"

/* Evaluates six inputs at 0, 1, -1, 2, -2 and infinity. */
INLINE void winograd_forward(const Vector *d, Vector *t) {
    Vector even = vf_fma(d[2], vf_splat(-4), d[4]), odd = vf_fma(d[1], vf_splat(-4), d[3]);
    Vector even2 = vf_sub(d[4], d[2]), odd2 = vf_sub(d[3], d[1]);
    t[0] = vf_fma(vf_sub(d[2], d[0]), vf_splat(-4), even2);
    t[1] = vf_add(even, odd);
    t[2] = vf_sub(even, odd);
    t[3] = vf_fma(odd2, vf_splat(2), even2);
    t[4] = vf_fma(odd2, vf_splat(-2), even2);
    t[5] = vf_fma(odd2, vf_splat(-4), vf_sub(d[5], d[3]));
}

INLINE void winograd_back(const Vector *t, Vector *y) {
    Vector sum = vf_add(t[1], t[2]), difference = vf_sub(t[1], t[2]);
    Vector sum2 = vf_add(t[3], t[4]), difference2 = vf_sub(t[3], t[4]);
    y[0] = vf_add(vf_add(t[0], sum), sum2);
    y[1] = vf_fma(difference2, vf_splat(2), difference);
    y[2] = vf_fma(sum2, vf_splat(4), sum);
    y[3] = vf_add(vf_fma(difference2, vf_splat(8), difference), t[5]);
}

INLINE void winograd_input(const Winograd *p, const uint8_t *in, uint8_t *spectrum) {
    const ptrdiff_t pixel = 4 * p->in_channels, pitch = p->conv.staging.pitch;
    const ptrdiff_t step = whole_vectors(p->in_channels) * VECTOR_BYTES;
    for (ptrdiff_t at = 0; at < step; at += VECTOR_BYTES) {
        Vector columns[6][6], d[6], t[6];
        const uint8_t *row = in + at;
        UNROLL
        for (int y = 0; y < 6; y++, row += pitch) {
            UNROLL
            for (int x = 0; x < 6; x++) d[x] = v_load(row + x * pixel);
            winograd_forward(d, t);
            UNROLL
            for (int x = 0; x < 6; x++) columns[x][y] = t[x];
        }
        uint8_t *to = spectrum + at;
        UNROLL
        for (int x = 0; x < 6; x++) {
            winograd_forward(columns[x], t);
            UNROLL
            for (int y = 0; y < 6; y++, to += step) v_store(to, t[y]);
        }
    }
}

/* Every result of a tile has the rounding error of its largest, and its NaN. This says whether that
 * may drown another: whether the largest is not finite, or so large that each channel has a result
 * under 2^-8 of it. Sizes are compared by their bits, in the lanes that are channels, and in the
 * first `height` rows and `width` columns. */
INLINE int winograd_is_uneven(Vector sums[4][4], int32_t height, int32_t width, Part channels) {
    Vector least = vi_splat(INT32_MAX), most = v_zero();
    UNROLL
    for (int y = 0; y < 4; y++) {
        if (y >= height) continue;
        Vector row_least = vf_abs(sums[y][0]), row_most = row_least;
        UNROLL
        for (int x = 1; x < 4; x++) {
            if (x >= width) continue;
            row_least = vi_min(row_least, vf_abs(sums[y][x]));
            row_most = vi_max(row_most, vf_abs(sums[y][x]));
        }
        least = vi_min(least, row_least), most = vi_max(most, row_most);
    }
    least = v_keep(least, channels, v_zero()), most = v_keep(most, channels, v_zero());
    const Vector finite = vi_splat(0x7f7fffff);
    const Vector reach = vf_max_across(vf_mul(least, vf_splat(256)), VECTOR_LANES);
    return vi_any_less(vi_min(reach, finite), most);
}

/* The sums of a block by the direct method. */
OUTLINED void winograd_direct(const Winograd *p, const uint8_t *in, int32_t block, Vector bias,
                              Vector sums[4][4]) {
    const ptrdiff_t pixel = 4 * p->in_channels, pitch = p->conv.staging.pitch;
    for (int y = 0; y < 4; y++) {
        const uint8_t *taps = (const uint8_t *)p->taps + block * 9 * (pixel / 4) * VECTOR_BYTES;
        Vector row[4] = {bias, bias, bias, bias};
        for (int ky = 0; ky < 3; ky++) {
            const uint8_t *from = in + (y + ky) * pitch, *end = from + 3 * pixel;
            for (; from != end; from += 4, taps += VECTOR_BYTES) {
                UNROLL
                for (int x = 0; x < 4; x++)
                    row[x] = vf_fma(v_splat_at(from + x * pixel), v_load(taps), row[x]);
            }
        }
        memcpy(sums[y], row, sizeof row);
    }
}

/* The sums of a block, and whether those in the first `height` rows and `width` columns will do. */
INLINE int winograd_sums(const uint8_t *spectrum, ptrdiff_t step, Vector bias, int32_t height,
                         int32_t width, Part channels, Vector sums[4][4]) {
    Vector rows[4][6], t[6], column[4];
    UNROLL
    for (int x = 0; x < 6; x++) {
        UNROLL
        for (int y = 0; y < 6; y++, spectrum += step) t[y] = v_load(spectrum);
        /* Every output of the tile takes this position once. */
        if (x == 1) t[1] = vf_add(t[1], bias);
        winograd_back(t, column);
        UNROLL
        for (int y = 0; y < 4; y++) rows[y][x] = column[y];
    }
    UNROLL
    for (int y = 0; y < 4; y++) winograd_back(rows[y], sums[y]);
    return USUALLY(height >= 4 && width >= 4) ? !winograd_is_uneven(sums, 4, 4, channels)
                                              : !winograd_is_uneven(sums, height, width, channels);
}

/* The tile at row `top` and column `left`, as far as it lies above `end` and within the width. */
INLINE void winograd_output(const Winograd *p, uint8_t *arena, const uint8_t *in,
                            const uint8_t *spectrum, int32_t top, int32_t left, int32_t end) {
    const VectorConv *c = &p->conv;
    const int32_t blocks = whole_vectors(p->channels), width = c->out_width - left;
    const ptrdiff_t out_step = c->out_step, skip_step = c->skip_channels;
    for (int32_t block = 0, channel = 0; block < blocks; block++, channel += VECTOR_LANES) {
        const uint8_t *entry = table_entry(&c->epilogue, block, FLOAT_ENTRY_VECTORS);
        const Vector bias = entry_get(entry, ENTRY_BIAS);
        const Part part = v_part(p->channels - channel),
                   skip_part = v_part(c->skip_channels - channel);
        Vector sums[4][4];
        if (!USUALLY(winograd_sums(spectrum + block * VECTOR_BYTES, blocks * VECTOR_BYTES, bias,
                                   end - top, width, part, sums))) {
            Vector direct[4][4];
            winograd_direct(p, in, block, bias, direct);
            UNROLL
            for (int n = 0; n < 16; n++) sums[n / 4][n % 4] = direct[n / 4][n % 4];
        }
        const FloatEpilogue epilogue = float_epilogue(&c->epilogue, entry);
        UNROLL
        for (int y = 0; y < 4; y++) {
            if (!USUALLY(top + y < end)) continue;
            Vector *row = sums[y];
            if (channel < skip_step) {
                const float *skip =
                    (const float *)rows_in(arena, &c->skip, top + y) + left * skip_step + channel;
                UNROLL
                for (int x = 0; x < 4; x++)
                    if (USUALLY(x < width))
                        row[x] = vf_add(row[x], v_load_part(skip + x * skip_step, skip_part));
            }
            finish_floats(&epilogue, row, 4);
            float *out = (float *)rows_out(arena, &c->out, top + y) + left * out_step + channel;
            UNROLL
            for (int x = 0; x < 4; x++)
                if (USUALLY(x < width)) v_store_part(out + x * out_step, row[x], part);
        }
    }
}

INLINE void winograd_products(const Winograd *p, uint8_t *spectra, uint8_t *products,
                              int32_t tiles) {
    const int32_t start = 0;
    Gemm g = {.pixel_offsets = p->tile_offsets,
              .run_offsets = &start,
              .pixels = tiles,
              .runs = 1,
              .run_words = p->in_channels,
              .out_step = p->tile_offsets[1]};
    for (int32_t i = 0; i < p->conv.parts.end; i++) {
        const int32_t *panel = p->conv.panels + i * PANEL_FIELD_COUNT;
        gemm_take_panel(&g, &p->conv, panel);
        const int32_t paired = panel[PANEL_PAIRED], steps = (g.run_words + paired) >> paired;
        for (int32_t position = 0; position < 36; position++) {
            g.in = spectra + position * whole_vectors(p->in_channels) * VECTOR_BYTES;
            g.out = products +
                    (position * whole_vectors(p->channels) + panel[PANEL_BLOCK]) * VECTOR_BYTES;
            (paired ? gemm_paired_floats : gemm_floats)(&g);
            g.weights += steps * whole_vectors(g.channels << paired) * VECTOR_BYTES;
        }
    }
}

KERNEL void winograd_4x4(const Winograd *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Staging *s = &p->conv.staging;
    const int32_t across = (p->conv.out_width + 3) / 4;
    const uint8_t *in = rows_in(arena, &s->scratch, 0);
    uint8_t *spectra = rows_out(arena, &p->spectra, 0);
    uint8_t *products = spectra + 36 * whole_vectors(p->in_channels) * VECTOR_BYTES;
    for (int32_t y = begin; y < end; y += s->rows) {
        const int32_t down = (min_i32(s->rows, end - y) + 3) / 4;
        stage_floats(s, arena, &p->conv.in, y, y + down * 4);
        for (int32_t first = 0; first < down * across; first += p->group) {
            const int32_t tiles = min_i32(p->group, down * across - first);
            for (int32_t i = 0; i < tiles; i++)
                winograd_input(p, in + s->pixel_offsets[first + i], spectra + p->tile_offsets[i]);
            winograd_products(p, spectra, products, tiles);
            for (int32_t i = 0; i < tiles; i++)
                winograd_output(p, arena, in + s->pixel_offsets[first + i],
                                products + p->tile_offsets[i], y + (first + i) / across * 4,
                                (first + i) % across * 4, end);
        }
    }
}
