/* Products of two matrices that are both data. A row holds `batch` products of m x k by k x n. */
#pragma once

#include "fixed.h"

#define MATMUL_FIELDS(X) \
    X(Rows, a)           \
    X(Rows, b)           \
    X(Rows, out)         \
    X(int32_t, batch)    \
    X(int32_t, m)        \
    X(int32_t, k)        \
    X(int32_t, n)        \
    X(int32_t, a_zero)   \
    X(int32_t, b_zero)   \
    X(Requant, requant)
typedef struct {
    MATMUL_FIELDS(FIELD)
} Matmul;

#define MATMUL_BLOCK 8

/* `term` is an expression in `x` and `y`, and `finish` one in `sum`. */
#define MULTIPLY_MATRICES(Element, Sum, term, finish)                                          \
    for (int32_t row = begin; row < end; row++) {                                              \
        const Element *a = rows_in(arena, &p->a, row), *matrices = rows_in(arena, &p->b, row); \
        Element *out = rows_out(arena, &p->out, row);                                          \
        for (int32_t i = 0; i < p->batch * p->m; i++, a += p->k) {                             \
            const Element *b = matrices + i / p->m * p->k * p->n;                              \
            for (int32_t first = 0; first < p->n; first += MATMUL_BLOCK) {                     \
                int32_t count = min_i32(MATMUL_BLOCK, p->n - first);                           \
                Sum sums[MATMUL_BLOCK] = {0};                                                  \
                for (int32_t k = 0; k < p->k; k++) {                                           \
                    for (int32_t j = 0; j < count; j++) {                                      \
                        Element x = a[k], y = b[k * p->n + first + j];                         \
                        sums[j] += term;                                                       \
                    }                                                                          \
                }                                                                              \
                for (int32_t j = 0; j < count; j++) {                                          \
                    Sum sum = sums[j];                                                         \
                    *out++ = (Element)(finish);                                                \
                }                                                                              \
            }                                                                                  \
        }                                                                                      \
    }

KERNEL void matmul_f32(const Matmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    MULTIPLY_MATRICES(float, float, (x * y), sum);
}

KERNEL void matmul_i8(const Matmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    MULTIPLY_MATRICES(int8_t, uint32_t, (uint32_t)((x - p->a_zero) * (y - p->b_zero)),
                      requant(&p->requant, (int32_t)sum, 0));
}

KERNEL void matmul_i16(const Matmul *p, uint8_t *arena, int32_t begin, int32_t end) {
    MULTIPLY_MATRICES(int16_t, int64_t, ((int32_t)x * y), requant_wide(&p->requant, sum, 0));
}
