/* The twin of the portable float matrix product. The right operand is used as it lies. */
#pragma once

#include "../portable/matmul.h"
#include "gemm.h"

#define MATMUL_ROWS (4 * TILE_PIXELS)

/* For fewer columns than a vector has lanes. */
INLINE void matmul_narrow(const Matmul *p, const float *a, const float *b, float *out) {
    const Part columns = v_part(p->n);
    for (int32_t i = 0; i < p->m; i++, a += p->k, out += p->n) {
        Vector sum = v_zero();
        for (int32_t k = 0; k < p->k; k++)
            sum = vf_fma(v_splat_at(a + k), v_load_part(b + k * p->n, columns), sum);
        v_store_part(out, sum, columns);
    }
}

/* Columns that do not fill a vector are done with their neighbours again, so as not to read past b.
 */
INLINE void matmul_wide(const Matmul *p, const float *a, const float *b, float *out) {
    int32_t start = 0, offsets[MATMUL_ROWS];
    for (int32_t i = 0; i < min_i32(p->m, MATMUL_ROWS); i++) offsets[i] = 4 * i * p->k;
    Gemm g = {.pixel_offsets = offsets,
              .run_offsets = &start,
              .runs = 1,
              .run_words = p->k,
              .word_step = 4 * p->n,
              .out_step = 4 * p->n};
    for (int32_t column = 0; column < p->n; column += g.channels) {
        column = min_i32(column, p->n - VECTOR_LANES);
        g.channels = gemm_panel_channels((p->n - column) / VECTOR_LANES);
        g.weights = (const uint8_t *)(b + column);
        for (int32_t i = 0; i < p->m; i += MATMUL_ROWS) {
            g.in = (const uint8_t *)(a + i * p->k);
            g.out = (uint8_t *)(out + i * p->n + column);
            g.pixels = min_i32(p->m - i, MATMUL_ROWS);
            gemm_floats(&g);
        }
    }
}

/* How many rows from `row` on make one matrix, if they all take the same right operand. */
INLINE int32_t matmul_rows_together(const Matmul *p, int32_t row, int32_t end) {
    if (p->batch * p->m > 1 || p->b.slots > 1 || p->a.pitch != 4 * p->k || p->out.pitch != 4 * p->n)
        return 1;
    end = min_i32(end, row + 4 * MATMUL_ROWS);
    return min_i32(rows_unwrapped(&p->a, row, end), rows_unwrapped(&p->out, row, end));
}

KERNEL void vector_matmul_f32(const Matmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    Matmul joined = *p;
    for (int32_t row = begin, rows; row < end; row += rows) {
        const float *a = rows_in(arena, &p->a, row), *b = rows_in(arena, &p->b, row);
        float *out = rows_out(arena, &p->out, row);
        rows = matmul_rows_together(p, row, end);
        joined.m = p->m * rows;
        for (int32_t i = 0; i < p->batch;
             i++, a += p->m * p->k, b += p->k * p->n, out += p->m * p->n) {
            if (p->n < VECTOR_LANES)
                matmul_narrow(&joined, a, b, out);
            else
                matmul_wide(&joined, a, b, out);
        }
    }
}
