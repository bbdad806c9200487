/* Twins of the portable kernels that move elements without looking at them. */
#pragma once

#include "../portable/index.h"
#include "../portable/move.h"
#include "../portable/resize.h"
#include "bytes.h"
#include "rows.h"

/* Element i of run r goes from from[r * from_run + i * step] to to[r * to_run + i]. */
typedef struct {
    ptrdiff_t from_run, to_run, step;
    int32_t runs, count;
} Patch;

INLINE void patch_copy(const Patch *p, void *to, const void *from, int32_t size) {
    copy_runs(to, p->to_run * size, from, p->from_run * size, p->runs, p->count * size);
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
    Vector runs[4], places[4], planes[4];
    UNROLL
    for (int k = 0; k < count; k++) {
        Vector word = vi_add(vi_lane_numbers(), vi_splat(k * VECTOR_LANES));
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
TEMPLATE void transpose_square(const Patch *p, void *to, const void *from, int32_t runs,
                               int32_t count, int32_t size) {
    Vector v[VECTOR_LANES], dealt[VECTOR_LANES];
    const Part across = v_part(runs), along = v_part(count);
    const ptrdiff_t step = p->step, to_run = p->to_run;
    UNROLL
    for (int i = 0; i < VECTOR_LANES; i++)
        v[i] = vi_load_width(from, (i < count ? i : 0) * step, size, across);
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
        if (USUALLY(r < runs)) vi_store_width(to, r * to_run, size, v[r], along);
}

TEMPLATE void patch_transpose(const Patch *p, uint8_t *to, const uint8_t *from, int32_t size) {
    for (int32_t r = 0; r < p->runs; r += VECTOR_LANES)
        for (int32_t i = 0; i < p->count; i += VECTOR_LANES)
            transpose_square(p, to + (r * p->to_run + i) * size, from + (i * p->step + r) * size,
                             p->runs - r, p->count - i, size);
}

OUTLINED void transpose_words(const Patch *p, void *to, const void *from) {
    patch_transpose(p, to, from, 4);
}

OUTLINED void patch_move(const Patch *patch, float *to, const float *from) {
    const Patch p = *patch;
    const int turned = p.from_run == 1 && p.runs > 2, woven = turned && p.to_run == p.count;
    if (p.step == 1) {
        patch_copy(&p, to, from, 4);
    } else if (p.step == 2) {
        patch_halve(&p, to, from);
    } else if (woven && p.count == 2) {
        patch_weave(&p, to, from, 2);
    } else if (woven && p.count == 3) {
        patch_weave(&p, to, from, 3);
    } else if (turned) {
        transpose_words(patch, to, from);
    } else {
        for (int32_t r = 0; r < p.runs; r++)
            copy_elements((uint8_t *)(to + r * p.to_run), 1,
                          (const uint8_t *)(from + r * p.from_run), (int32_t)p.step, p.count, 4);
    }
}

/* The same for elements of 1 or 2 bytes. */
OUTLINED void patch_move_narrow(const Patch *patch, uint8_t *to, const uint8_t *from,
                                int32_t size) {
    const Patch p = *patch;
    if (p.step == 1) {
        patch_copy(&p, to, from, size);
    } else if (p.from_run == 1 && min_i32(p.runs, p.count) >= VECTOR_LANES / 2) {
        patch_transpose(patch, to, from, size == 1 ? 1 : 2);
    } else {
        for (int32_t r = p.runs; r > 0; r--, to += p.to_run * size, from += p.from_run * size)
            copy_run(to, 1, from, (int32_t)p.step, p.count, size);
    }
}

INLINE Patch patch_of(const Copy *p) {
    Patch patch = {p->in_strides.run, p->out_strides.run, p->in_strides.step, p->extent.runs,
                   p->extent.count};
    return patch;
}

/* As `copy_row`, with a patch for each block. */
INLINE void copy_patches(const Copy *p, const Patch *patch, const uint8_t *arena, uint8_t *out,
                         int32_t row) {
    const uint8_t *in = rows_in(arena, &p->in, p->first_row + row * p->row_step);
    in += (p->in_start + row * p->in_advance) * p->size;
    for (int32_t block = 0; block < p->extent.blocks; block++) {
        void *to = out + block_start(&p->extent, &p->out_strides, block) * p->size;
        const void *from = in + block_start(&p->extent, &p->in_strides, block) * p->size;
        if (p->size == 4)
            patch_move(patch, to, from);
        else
            patch_move_narrow(patch, to, from, p->size);
    }
}

/* Where a row is a single run, the rows of the band serve as runs. */
KERNEL void vector_copy_strided(const Copy *p, uint8_t *arena, int32_t begin, int32_t end) {
    Patch patch = patch_of(p);
    for (int32_t row = begin, rows = 1; row < end; row += rows) {
        if (p->extent.runs * p->extent.blocks == 1 && end - begin > 1) {
            const int32_t source = p->first_row + row * p->row_step;
            rows = rows_unwrapped(&p->out, row, end);
            if (p->row_step)
                rows = (rows_unwrapped(&p->in, source, source + (rows - 1) * p->row_step + 1) - 1) /
                           p->row_step +
                       1;
            patch.runs = rows;
            patch.from_run = (ptrdiff_t)p->row_step * (p->in.pitch / p->size) + p->in_advance;
            patch.to_run = p->out.pitch / p->size;
        }
        copy_patches(p, &patch, arena, rows_out(arena, &p->out, row), row);
    }
}

KERNEL void vector_pad_constant(const Padding *p, uint8_t *arena, int32_t begin, int32_t end) {
    const Patch patch = patch_of(&p->copy);
    const int32_t size = p->copy.size, bytes = p->count * size;
    uint8_t word[4];
    for (int i = 0; i < 4; i++) word[i] = ((const uint8_t *)p->value)[i & (size - 1)];
    const Vector value = v_splat_at(word);
    for (int32_t row = begin; row < end; row++) {
        uint8_t *out = rows_out(arena, &p->copy.out, row);
        int32_t i = 0;
        for (; i + VECTOR_BYTES <= bytes; i += VECTOR_BYTES) v_store(out + i, value);
        v_store_bytes(out + i, value, bytes - i);
        if ((uint32_t)(p->copy.first_row + row) < (uint32_t)p->in_height)
            copy_patches(&p->copy, &patch, arena, out + p->start * size, row);
    }
}

KERNEL void vector_resize_nearest(const Resampling *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t bytes = p->channels * p->size, width = p->out_width;
    const float *xs = p->xs;
    for (int32_t y = begin; y < end; y++) {
        const uint8_t *in = rows_in(arena, &p->in, (int32_t)p->ys[y]);
        uint8_t *out = rows_out(arena, &p->out, y);
        for (int32_t x = 0; x < width; x++)
            copy_bytes(out + x * bytes, in + (int32_t)xs[x] * bytes, bytes);
    }
}

INLINE void gather_from_table(const Gather *p, const uint8_t *table, const int32_t *indices,
                              int32_t count, uint8_t *out) {
    const int32_t entries = p->entries, bytes = p->bytes;
    for (int32_t i = 0; i < count; i++, out += bytes) {
        int32_t index = indices[i];
        if (!USUALLY((uint32_t)index < (uint32_t)entries))
            index = clamp_i32(index < 0 ? index + entries : index, 0, entries - 1);
        copy_bytes(out, table + index * bytes, bytes);
    }
}

KERNEL void vector_gather_entries(const Gather *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t bytes = p->count * p->bytes, one_table = p->outer == 1 && p->in.slots == 1;
    for (int32_t row = begin, rows; row < end; row += rows) {
        rows = one_table ? rows_flat(&p->indices, 4 * p->count, &p->out, bytes, row, end) : 1;
        const uint8_t *in = rows_in(arena, &p->in, row);
        uint8_t *out = rows_out(arena, &p->out, row);
        for (int32_t o = 0; o < p->outer; o++, in += p->entries * p->bytes, out += bytes)
            gather_from_table(p, in, rows_in(arena, &p->indices, row), rows * p->count, out);
    }
}
