/* Float weights in any encoding: blocks, palettes, sparse. Codes follow each other row by row, low
 * bits first, so a row can be read alone. That takes longer than the lanes of codes.h, which serve
 * where a row has one scale. */
#pragma once

#include "codes.h"

/* A row is `blocks` blocks, which end at the columns `ends`. Each block of each row has a grid, or
 * all have the same, if `shared`. A weight is level * scale + offset. Its level is its code as a
 * float of 16 or 32 bits, or an entry of the grid's palette, or else code + lowest - zero.
 *
 * With a `mask`, only the weights whose bit is set have a code, and `starts` counts the codes
 * before each row. Whatever is NULL changes nothing. `words` has one to spare. */
#define CODED_MATRIX_FIELDS(X) \
    X(Codes, codes)            \
    X(int32_t, columns)        \
    X(int32_t, blocks)         \
    X(Constant, ends)          \
    X(int32_t, shared)         \
    X(Constant, scales)        \
    X(int32_t, half_scales)    \
    X(Floats, offsets)         \
    X(Constant, zeros)         \
    X(Floats, palettes)        \
    X(Constant, palette_of)    \
    X(Constant, mask)          \
    X(Constant, starts)        \
    X(Floats, biases)
typedef struct {
    CODED_MATRIX_FIELDS(FIELD)
} CodedMatrix;

typedef struct {
    int32_t row, column, block;
    uint32_t bit;
} RowReader;

INLINE RowReader row_reader(const CodedMatrix *m, int32_t row) {
    const int32_t first = m->mask ? ((const int32_t *)m->starts)[row] : row * m->columns;
    const RowReader r = {row, 0, 0, (uint32_t)first * (uint32_t)m->codes.bits};
    return r;
}

/* Up to the column `end`, within one block. `usual` is for dense integers, and is a constant. */
INLINE void decode_block(const CodedMatrix *m, RowReader *r, int32_t end, float *to, int32_t step,
                         int32_t usual) {
    const int32_t grid = m->shared ? 0 : r->row * m->blocks + r->block, bits = m->codes.bits;
    const int32_t lowest = m->codes.lowest - (m->zeros ? ((const int8_t *)m->zeros)[grid] : 0);
    const uint32_t *words = m->codes.words, *mask = m->mask, low = 0xffffffffu >> (32 - bits);
    const float offset = m->offsets ? m->offsets[grid] : 0, *palette = m->palettes;
    const float scale = !m->scales ? 1
                        : m->half_scales
                            ? float_of_half((uint32_t)((const uint16_t *)m->scales)[grid] << 16)
                            : ((const float *)m->scales)[grid];
    uint32_t bit = r->bit;
    if (m->palette_of) palette += (int32_t)((const uint16_t *)m->palette_of)[grid] << bits;
    for (int32_t i = r->row * m->columns + r->column, last = i + end - r->column; i < last;
         i++, to += step) {
        if (!usual && mask && !(mask[i >> 5] >> (i & 31) & 1)) {
            *to = 0;
            continue;
        }
        const uint32_t *word = words + (bit >> 5);
        const uint32_t code = (word[0] >> (bit & 31) | word[1] << 1 << (~bit & 31)) & low;
        const float level = !usual && palette           ? palette[code]
                            : usual || bits < HALF_BITS ? (float)((int32_t)code + lowest)
                            : bits == HALF_BITS         ? float_of_half(code << 16)
                                                        : float_of_bits(code);
        *to = level * scale + offset;
        bit += (uint32_t)bits;
    }
    r->bit = bit;
}

/* The row's next `count` weights, `step` apart. */
DECODER void decode_row(const CodedMatrix *m, RowReader *r, int32_t count, float *to,
                        int32_t step) {
    for (const int32_t last = r->column + count; r->column < last;) {
        const int32_t block_end = ((const int32_t *)m->ends)[r->block];
        const int32_t end = min_i32(block_end, last);
        if (!m->mask && !m->palettes && m->codes.bits < HALF_BITS)
            decode_block(m, r, end, to, step, 1);
        else
            decode_block(m, r, end, to, step, 0);
        to += (end - r->column) * step;
        r->column = end;
        r->block += end == block_end;
    }
}

/* The rows [first, end) in blocks of four, each its biases and then [columns][4]. */
DECODER void decode_rows(const CodedMatrix *m, int32_t first, int32_t end, float *to) {
    for (; first < end; first += CODE_LANES, to += (m->columns + 1) * CODE_LANES) {
        for (int32_t lane = 0; lane < CODE_LANES; lane++) {
            RowReader r = row_reader(m, first + lane);
            to[lane] = m->biases ? m->biases[first + lane] : 0;
            decode_row(m, &r, m->columns, to + CODE_LANES + lane, CODE_LANES);
        }
    }
}

/* An embedding: each row of the result takes `count` of the table's `entries`. */
#define MATRIX_GATHER_FIELDS(X) \
    X(Rows, indices)            \
    X(Rows, out)                \
    X(CodedMatrix, matrix)      \
    X(int32_t, entries)         \
    X(int32_t, count)
typedef struct {
    MATRIX_GATHER_FIELDS(FIELD)
} MatrixGather;

KERNEL void gather_matrix_f32(const MatrixGather *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const int32_t *indices = rows_in(arena, &p->indices, row);
        float *out = rows_out(arena, &p->out, row);
        for (int32_t i = 0; i < p->count; i++, out += p->matrix.columns) {
            const int32_t index = indices[i] < 0 ? indices[i] + p->entries : indices[i];
            RowReader r = row_reader(&p->matrix, clamp_i32(index, 0, p->entries - 1));
            decode_row(&p->matrix, &r, p->matrix.columns, out, 1);
        }
    }
}
