/* The twin of the portable strided copy. */
#pragma once

#include "../portable/move.h"

#include "simd/simd.h"

/* Element i of run r goes from from[r * from_run + i * step] to to[r * to_run + i], in words. */
typedef struct {
    ptrdiff_t from_run, to_run, step;
    int32_t runs, count;
} Patch;

INLINE void patch_copy(const Patch *p, float *to, const float *from) {
    const int32_t count = p->count;
    for (int32_t r = p->runs; r > 0; r--, to += p->to_run, from += p->from_run)
        FOR_EACH_PART(count, v_store_part(to + i, v_load_part(from + i, part), part));
}

INLINE void patch_halve(const Patch *p, float *to, const float *from) {
    const int32_t count = p->count;
    for (int32_t r = p->runs; r > 0; r--, to += p->to_run, from += p->from_run) {
        FOR_EACH_PART(count, {
            int32_t left = 2 * (count - i) - 1;
            Vector a = v_load_part(from + 2 * i, v_part(left));
            Vector b = v_load_part(from + 2 * i + VECTOR_LANES, v_part(left - VECTOR_LANES));
            v_store_part(to + i, v_alternate(a, b, 0), part);
        });
    }
}

/* A transposition whose runs are a few words that follow each other, such as a pixel's colours. */
TEMPLATE void patch_weave(const Patch *p, float *to, const float *from, int count) {
    static const int32_t lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Vector runs[4], places[4], planes[4];
    UNROLL
    for (int k = 0; k < count; k++) {
        Vector word = vi_add(v_load(lanes), vi_splat(k * VECTOR_LANES));
        runs[k] = vi_shift_right(vi_mul(word, vi_splat(1024 / count + 1)), 10);
        places[k] = vi_add(word, vi_mul(runs[k], vi_splat(-count)));
    }
    for (int32_t r = 0, all = p->runs; r < all; r += VECTOR_LANES) {
        UNROLL
        for (int i = 0; i < count; i++)
            planes[i] = v_load_part(from + i * p->step + r, v_part(all - r));
        UNROLL
        for (int k = 0; k < count; k++) {
            Vector v = v_permute(planes[0], runs[k]);
            UNROLL
            for (int i = 1; i < count; i++)
                v = v_by_sign(vi_add(places[k], vi_splat(-i)), v, v_permute(planes[i], runs[k]));
            v_store_part(to + r * count + k * VECTOR_LANES, v,
                         v_part((all - r) * count - k * VECTOR_LANES));
        }
    }
}

/* Dealing the words of a square out to two heaps, once for each bit of a lane's number, turns it.
 */
OUTLINED void transpose_square(const Patch *p, float *to, const float *from, int32_t runs,
                               int32_t count) {
    Vector v[VECTOR_LANES], dealt[VECTOR_LANES];
    const Part across = v_part(runs), along = v_part(count);
    const ptrdiff_t step = p->step, to_run = p->to_run;
    UNROLL
    for (int i = 0; i < VECTOR_LANES; i++)
        v[i] = v_load_part(from + (i < count ? i : 0) * step, across);
    UNROLL
    for (int bit = 0; bit < (VECTOR_LANES == 16 ? 4 : VECTOR_LANES / 4 + 1); bit++) {
        UNROLL
        for (int i = 0; i < VECTOR_LANES; i++)
            dealt[i] = v_alternate(v[2 * i % VECTOR_LANES], v[2 * i % VECTOR_LANES + 1],
                                   2 * i >= VECTOR_LANES);
        UNROLL
        for (int i = 0; i < VECTOR_LANES; i++) v[i] = dealt[i];
    }
    UNROLL
    for (int r = 0; r < VECTOR_LANES; r++)
        if (USUALLY(r < runs)) v_store_part(to + r * to_run, v[r], along);
}

OUTLINED void patch_move(const Patch *patch, float *to, const float *from) {
    const Patch p = *patch;
    const int turned = p.from_run == 1 && p.runs > 2, woven = turned && p.to_run == p.count;
    if (p.step == 1) {
        patch_copy(&p, to, from);
    } else if (p.step == 2) {
        patch_halve(&p, to, from);
    } else if (woven && p.count == 2) {
        patch_weave(&p, to, from, 2);
    } else if (woven && p.count == 3) {
        patch_weave(&p, to, from, 3);
    } else if (turned) {
        for (int32_t r = 0; r < p.runs; r += VECTOR_LANES)
            for (int32_t i = 0; i < p.count; i += VECTOR_LANES)
                transpose_square(patch, to + r * p.to_run + i, from + i * p.step + r, p.runs - r,
                                 p.count - i);
    } else {
        for (int32_t r = 0; r < p.runs; r++)
            copy_elements((uint8_t *)(to + r * p.to_run), 1,
                          (const uint8_t *)(from + r * p.from_run), (int32_t)p.step, p.count, 4);
    }
}

/* Of words. Where a row is a single run, the rows of the band serve as runs. */
KERNEL void vector_copy_strided(const Copy *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Extent *e = &p->extent;
    Patch patch = {p->in_strides.run, p->out_strides.run, p->in_strides.step, e->runs, e->count};
    for (int32_t row = begin, rows = 1; row < end; row += rows) {
        const int32_t source = p->first_row + row * p->row_step;
        if (e->runs * e->blocks == 1) {
            rows = rows_unwrapped(&p->out, row, end);
            if (p->row_step)
                rows = (rows_unwrapped(&p->in, source, source + (rows - 1) * p->row_step + 1) - 1) /
                           p->row_step +
                       1;
            patch.runs = rows;
            patch.from_run = (ptrdiff_t)p->row_step * (p->in.pitch / 4) + p->in_advance;
            patch.to_run = p->out.pitch / 4;
        }
        const float *in =
            (const float *)rows_in(arena, &p->in, source) + (p->in_start + row * p->in_advance);
        float *out = rows_out(arena, &p->out, row);
        for (int32_t block = 0; block < e->blocks; block++)
            patch_move(&patch, out + block_start(e, &p->out_strides, block),
                       in + block_start(e, &p->in_strides, block));
    }
}
