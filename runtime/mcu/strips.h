/* The driver of convolutions without groups. It lays the patches under a strip of output pixels out
 * in working memory, and an inner loop multiplies them by the filters.
 *
 * A strip is laid out as [x][ky][channel], so every patch is contiguous and neighbours share their
 * columns. With `whole_patches` each pixel has columns of its own, and a strip may span rows. With
 * no `scratch`, the patches are read where they lie.
 *
 * Pixels of a few bytes are slow to gather one by one. With `line_at`, whole patches are laid out
 * as [ky][kx][channel], a row of the window at a time. */
#pragma once

#include "../portable/window.h"
#include "filters.h"
#include "gather.h"

/* `gather` writes from `staged_at`, taps `tap_bytes` apart and columns `column_bytes` apart. If
 * `widen` has runs, it then widens all that to the start of the scratch. The inner loop finds
 * patches `patch_bytes` apart; `tiles` takes `tile` pixels at a time, and `singles` the rest.
 * `padding` is one run of zeros. An input row that needs padding at its ends is first copied to the
 * scratch at `line_at`. Int8 results then go through `table`, which is copied to `table_at`. */
#define STRIPS_FIELDS(X)      \
    X(Rows, in)               \
    X(Rows, out)              \
    X(Rows, skip)             \
    X(Rows, scratch)          \
    X(Geometry, geometry)     \
    X(int32_t, pixel_bytes)   \
    X(int32_t, out_bytes)     \
    X(int32_t, strip)         \
    X(int32_t, spans_rows)    \
    X(int32_t, whole_patches) \
    X(Gathering, gather)      \
    X(Constant, padding)      \
    X(int32_t, staged_at)     \
    X(int32_t, tap_bytes)     \
    X(int32_t, column_bytes)  \
    X(Gathering, widen)       \
    X(int32_t, line_at)       \
    X(Int8s, table)           \
    X(int32_t, table_at)      \
    X(int32_t, patch_bytes)   \
    X(int32_t, tile)          \
    X(Constant, tiles)        \
    X(Constant, singles)      \
    X(McuFilters, filters)
typedef struct {
    STRIPS_FIELDS(FIELD)
} Strips;

typedef void Multiply(const McuFilters *f, const void *patches, int32_t patch_bytes, void *out,
                      const void *skip, int32_t pixels);

typedef void StripsKernel(const Strips *p, uint8_t *arena, int32_t begin, int32_t end);

#define TABLE_BYTES 256

/* `count` runs: padding, then `runs` of them from `from`, starting at run `first`, then padding. */
KERNEL void gather_padded(const Strips *p, const uint8_t *from, int32_t from_step, int32_t first,
                          int32_t runs, int32_t count, uint8_t *to) {
    const int32_t end = first + runs, to_step = p->gather.to_step;
    if (first && p->padding) gather_runs(&p->gather, p->padding, 0, to, first);
    if (runs) gather_runs(&p->gather, from, from_step, to + first * to_step, runs);
    if (end < count && p->padding)
        gather_runs(&p->gather, p->padding, 0, to + end * to_step, count - end);
}

/* `count` columns of the windows of output row y, from input column `first` by `step`. With
 * `line_at`, each is a whole row of a window. */
INLINE void gather_columns(const Strips *p, uint8_t *arena, int32_t y, int32_t first, int32_t step,
                           int32_t count, uint8_t *to) {
    const Geometry *g = &p->geometry;
    const int32_t size = p->pixel_bytes, span = p->line_at ? (count - 1) * step + g->width : count;
    const int32_t apart = p->line_at ? 1 : step;
    const Taps inside = taps_inside(first, span, apart, g->in_width);
    const int32_t columns = inside.end - inside.first;
    uint8_t *line = NULL;
    if (p->line_at && columns < span) {
        line = (uint8_t *)rows_out(arena, &p->scratch, 0) + p->line_at;
        memset(line, p->filters.in_zero, (size_t)(span * size));
    }
    int32_t row = y * g->stride_y - g->pad_top;
    for (int32_t ky = 0; ky < g->height; ky++, row += g->dilation_y, to += p->tap_bytes) {
        const uint8_t *in = NULL;
        int32_t runs = 0;
        if (row >= 0 && row < g->in_height && columns) {
            in = (const uint8_t *)rows_in(arena, &p->in, row) +
                 (first + inside.first * apart) * size;
            runs = p->line_at ? count : columns;
            if (line) memcpy(line + inside.first * size, in, (size_t)(columns * size));
        }
        gather_padded(p, line ? line : in, step * size, line ? 0 : inside.first, runs, count, to);
    }
}

/* One tap of `count` output rows that are one pixel wide, as those of a sequence are. The first
 * meets the input at `row` and `column`. */
INLINE void gather_down(const Strips *p, const uint8_t *arena, int32_t row, int32_t column,
                        int32_t count, uint8_t *to) {
    const Geometry *g = &p->geometry;
    const int32_t step = g->stride_y;
    Taps inside = taps_inside(row, count, step, g->in_height);
    if (column < 0 || column >= g->in_width) inside.end = inside.first;
    /* Once for each time that the ring wraps. */
    for (int32_t done = 0, first = inside.first; done < count; done = first) {
        const uint8_t *in = NULL;
        const int32_t at = row + first * step, before = first - done;
        int32_t runs = inside.end - first;
        if (runs) {
            in = (const uint8_t *)rows_in(arena, &p->in, at) + column * p->pixel_bytes;
            runs = min_i32(runs, (rows_unwrapped(&p->in, at, g->in_height) - 1) / step + 1);
        }
        first = first + runs < inside.end ? first + runs : count;
        gather_padded(p, in, runs > 1 ? step * p->in.pitch : 0, before, runs, first - done,
                      to + done * p->gather.to_step);
    }
}

/* The patches of `pixels` pixels, from pixel x of row y on. */
INLINE const uint8_t *gather_strip(const Strips *p, uint8_t *arena, int32_t y, int32_t x,
                                   int32_t pixels) {
    const Geometry *g = &p->geometry;
    uint8_t *scratch = rows_out(arena, &p->scratch, 0), *staged = scratch + p->staged_at;
    const int32_t whole = p->whole_patches, passes = whole && !p->line_at ? g->width : 1;
    const int32_t down = g->out_width == 1 && !p->line_at;
    int32_t bytes = 0;
    for (; pixels > 0; y++, x = 0) {
        const int32_t count = down ? pixels : min_i32(pixels, g->out_width - x);
        const int32_t columns = whole ? count : (count - 1) * g->stride_x + g->width;
        for (int32_t kx = 0; kx < passes; kx++) {
            const int32_t left = x * g->stride_x - g->pad_left + kx * g->dilation_x;
            uint8_t *to = staged + bytes + kx * p->column_bytes;
            if (!down) gather_columns(p, arena, y, left, whole ? g->stride_x : 1, columns, to);
            for (int32_t ky = 0; down && ky < g->height; ky++)
                gather_down(p, arena, y * g->stride_y - g->pad_top + ky * g->dilation_y, left,
                            count, to + ky * p->tap_bytes);
        }
        bytes += columns * p->gather.to_step;
        pixels -= count;
    }
    const int32_t run = p->widen.bytes;
    if (run) gather_runs(&p->widen, staged, run, scratch, (bytes + run - 1) / run);
    return scratch;
}

/* `table` is the middle of the table's copy, or NULL. */
INLINE void multiply_strip(const Strips *p, const uint8_t *patches, uint8_t *out,
                           const uint8_t *skip, const int8_t *table, int32_t pixels,
                           Multiply *in_c) {
    const McuFilters *f = &p->filters;
    if (!can_call(p->tiles)) {
        in_c(f, patches, p->patch_bytes, out, skip, pixels);
        for (int32_t i = 0; table && i < pixels * p->out_bytes; i++)
            out[i] = (uint8_t)table[(int8_t)out[i]];
        return;
    }
    const int32_t tiles = pixels / p->tile, done = tiles * p->tile, at = done * p->out_bytes;
    Routine *const whole = AS_FUNCTION(Routine, p->tiles), *const rest =
                                                               AS_FUNCTION(Routine, p->singles);
    const void *extra = table ? (const void *)table : f->scales;
    if (tiles) whole(patches, out, f->weights, tiles, skip ? skip : extra);
    if (done < pixels)
        rest(patches + done * p->patch_bytes, out + at, f->weights, pixels - done,
             skip ? skip + at : extra);
}

INLINE void convolve_strips(const Strips *p, uint8_t *arena, int32_t begin, int32_t end,
                            Multiply *in_c) {
    const Geometry *g = &p->geometry;
    int8_t *table = NULL;
    /* In flash it would drive the weights out of the cache. */
    if (p->table) {
        table = (int8_t *)rows_out(arena, &p->scratch, 0) + p->table_at + TABLE_BYTES / 2;
        memcpy(table - TABLE_BYTES / 2, p->table, TABLE_BYTES);
    }
    for (int32_t y = begin, rows; y < end; y += rows) {
        rows = p->spans_rows ? rows_unwrapped(&p->out, y, end) : 1;
        const uint8_t *in = NULL, *skip = NULL;
        if (p->skip.slots) {
            rows = rows_unwrapped(&p->skip, y, y + rows);
            skip = rows_in(arena, &p->skip, y);
        }
        if (!p->scratch.slots) {
            rows = rows_unwrapped(&p->in, y, y + rows);
            in = rows_in(arena, &p->in, y * g->stride_y);
        }
        uint8_t *out = rows_out(arena, &p->out, y);
        const int32_t width = g->out_width, total = rows * width;
        for (int32_t done = 0; done < total; done += p->strip) {
            int32_t pixels = min_i32(p->strip, total - done), at = done * p->out_bytes;
            const uint8_t *patches =
                p->scratch.slots ? gather_strip(p, arena, y + done / width, done % width, pixels)
                                 : in + done * p->patch_bytes;
            multiply_strip(p, patches, out + at, skip ? skip + at : NULL, table, pixels, in_c);
        }
    }
}
