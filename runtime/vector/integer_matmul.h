/* Products of two integer matrices, as a dense layer whose weights are packed at run time.
 *
 * The left matrix gets a first row of its zero point, and the right one a last column of its own.
 * The sum of the centred values is then S[i][j] - S[0][j] - S[i][n] + S[0][n]. An int16 is two
 * digits, so there are four such products. `size` is an element's, in bytes. */
#pragma once

#include "gemm.h"
#include "staging.h"

#define WORD_DIGITS (DOT_WIDENS ? 2 : 4)

INLINE int32_t matmul_words(const Matmul *m) {
    return (m->k + WORD_DIGITS - 1) / WORD_DIGITS;
}

/* As [word][digit][column], with the columns in whole vectors. */
TEMPLATE void matmul_pack(const Matmul *m, const uint8_t *b, uint8_t *to, int size) {
    const int32_t k = m->k, n = m->n, bits = 32 / WORD_DIGITS;
    const Vector zero = vi_splat(size == 1 ? m->b_zero : 0), mask = vi_splat((1 << bits) - 1);
    for (int32_t first = 0; first < k; first += WORD_DIGITS) {
        for (int digit = 0; digit < size; digit++) {
            for (int32_t column = 0; column <= n; column += VECTOR_LANES, to += VECTOR_BYTES) {
                const Part part = v_part(n - column);
                Vector word = v_zero();
                UNROLL
                for (int i = 0; i < WORD_DIGITS; i++) {
                    if (!USUALLY(first + i < k)) continue;
                    Vector x =
                        v_keep(vi_load_width(b, (first + i) * n + column, size, part), part, zero);
                    if (size == 2) x = digit_of(x, digit);
                    word = v_xor(word, vi_shift_left(v_and(x, mask), i * bits));
                }
                v_store(to, word);
            }
        }
    }
}

/* Rows of a matrix: they follow each other in one row of the call, or each is a row of it. */
typedef struct {
    int32_t row, across_rows, first, count;
} MatrixRows;

INLINE uint8_t *matrix_row(uint8_t *arena, const Rows *view, MatrixRows rows, int32_t i,
                           int32_t bytes) {
    return rows.across_rows ? (uint8_t *)rows_out(arena, view, rows.row + rows.first + i)
                            : (uint8_t *)rows_out(arena, view, rows.row) + (rows.first + i) * bytes;
}

/* The sums of one digit of the left rows with all of the right. */
TEMPLATE void matmul_raw_sums(const IntegerMatmul *p, uint8_t *arena, MatrixRows rows,
                              uint8_t *sums, int size, int kind) {
    const Matmul *m = &p->matmul;
    const int32_t start = 0, pitch = 4 * matmul_words(m), blocks = size * whole_vectors(m->n + 1);
    uint8_t *left = rows_out(arena, &p->left, 0);
    int32_t offsets[RAW_PIXELS] = {0};
    stage_fill(left,
               staged_zeros(size == 1 ? (int32_t)((uint8_t)m->a_zero * 0x01010101u) : 0, kind),
               pitch);
    for (int32_t i = 0; i < rows.count; i++) {
        offsets[i + 1] = (i + 1) * pitch;
        stage_row(left + offsets[i + 1], matrix_row(arena, &m->a, rows, i, m->k * size),
                  m->k * size, kind);
    }
    Gemm g = {.in = left,
              .pixel_offsets = offsets,
              .run_offsets = &start,
              .pixels = rows.count + 1,
              .runs = 1,
              .run_words = pitch / 4,
              .word_step = blocks * VECTOR_BYTES,
              .out_step = blocks * VECTOR_BYTES};
    for (int32_t block = 0; block < blocks; block += g.channels / VECTOR_LANES) {
        g.channels = gemm_panel_channels(blocks - block);
        g.weights = (const uint8_t *)rows_in(arena, &p->right, 0) + block * VECTOR_BYTES;
        g.out = sums + block * VECTOR_BYTES;
        gemm_ints(&g);
    }
}

/* From column `j` on, of the row that lies `row` bytes after the first. */
INLINE Vector centred_sums(const uint8_t *first, ptrdiff_t row, int32_t j, int32_t n) {
    return vi_add(vi_sub(v_load(first + row + 4 * j), v_load(first + 4 * j)),
                  vi_sub(v_splat_at(first + 4 * n), v_splat_at(first + row + 4 * n)));
}

OUTLINED void matmul_rows_i8(const IntegerMatmul *p, uint8_t *arena, MatrixRows rows) {
    const int32_t n = p->matmul.n, step = whole_vectors(n + 1) * VECTOR_BYTES;
    uint8_t *sums = rows_out(arena, &p->sums, 0);
    matmul_raw_sums(p, arena, rows, sums, 1, STAGE_BYTES);
    const UniformEpilogue epilogue = uniform_epilogue(&p->epilogue);
    for (int32_t r = 0; r < rows.count; r++) {
        uint8_t *out = matrix_row(arena, &p->matmul.out, rows, r, n);
        FOR_EACH_PART(
            n,
            vi_store_i8(out + i,
                        finish_uniform(&epilogue, centred_sums(sums, (r + 1) * step, i, n)), part));
    }
}

OUTLINED void matmul_rows_i16(const IntegerMatmul *p, uint8_t *arena, MatrixRows rows) {
    const int32_t n = p->matmul.n, half = whole_vectors(n + 1) * VECTOR_BYTES;
    uint8_t *low = rows_out(arena, &p->sums, 0), *high = low + RAW_PIXELS * 2 * half;
    matmul_raw_sums(p, arena, rows, low, 2, STAGE_LOW);
    matmul_raw_sums(p, arena, rows, high, 2, STAGE_HIGH);
    for (int32_t r = 0; r < rows.count; r++) {
        int16_t *out = (void *)matrix_row(arena, &p->matmul.out, rows, r, 2 * n);
        for (int32_t j = 0; j < n; j += VECTOR_LANES) {
            int32_t s[4][VECTOR_LANES];
            for (int k = 0; k < 4; k++)
                v_store(s[k], centred_sums((k < 2 ? low : high) + k % 2 * half, (r + 1) * 2 * half,
                                           j, n));
            for (int32_t i = 0; i < min_i32(n - j, VECTOR_LANES); i++) {
                int64_t sum = s[0][i] + 256 * ((int64_t)s[1][i] + s[2][i] + 256 * (int64_t)s[3][i]);
                out[j + i] = (int16_t)requant_wide(&p->matmul.requant, sum, 0);
            }
        }
    }
}

TEMPLATE void matmul_band(const IntegerMatmul *p, uint8_t *arena, int32_t begin, int32_t end,
                          int size) {
    const Matmul *m = &p->matmul;
    const int32_t across_rows = m->batch * m->m == 1 && m->b.slots == 1;
    const int32_t height = across_rows ? end - begin : m->m;
    for (int32_t row = begin; row < end; row += across_rows ? height : 1) {
        const uint8_t *b = rows_in(arena, &m->b, row);
        for (int32_t i = 0; i < m->batch; i++, b += m->k * m->n * size) {
            matmul_pack(m, b, rows_out(arena, &p->right, 0), size);
            for (int32_t done = 0; done < height; done += RAW_PIXELS - 1) {
                const MatrixRows rows = {row, across_rows, i * height + done,
                                         min_i32(height - done, RAW_PIXELS - 1)};
                (size == 1 ? matmul_rows_i8 : matmul_rows_i16)(p, arena, rows);
            }
        }
    }
}

KERNEL void packed_matmul_i8(const IntegerMatmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    uint64_t mode = rounding_down();
    matmul_band(p, arena, begin, end, 1);
    rounding_restore(mode);
}

KERNEL void packed_matmul_i16(const IntegerMatmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    matmul_band(p, arena, begin, end, 2);
}
