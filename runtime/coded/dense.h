/* A float dense layer on one pixel uses each weight once, so it multiplies as it decodes and needs
 * no memory for a tile. */
#pragma once

#include "matrix.h"

#define CODED_DENSE_FIELDS(X) \
    X(Rows, in)               \
    X(Rows, out)              \
    X(CodedFloats, filters)   \
    X(int32_t, channels)      \
    X(float, low)             \
    X(float, high)
typedef struct {
    CODED_DENSE_FIELDS(FIELD)
} CodedDense;

INLINE void dense_decoding(const CodedDense *p, uint8_t *arena, int32_t halves) {
    const CodedFloats *f = &p->filters;
    const float *in = rows_in(arena, &p->in, 0), *last = in + f->depth;
    float *out = rows_out(arena, &p->out, 0);
    CodeReader reader = code_reader(&f->codes);
    float total = 0;
    for (const float *x = in; f->offsets && x != last; x++) total += *x;
    for (int32_t first = 0; first < p->channels; first += CODE_LANES) {
        FourFloats sum = {0, 0, 0, 0};
        for (const float *x = in; x != last; x++) {
            const FourFloats w = next_floats(&reader, halves);
            sum.a += *x * w.a, sum.b += *x * w.b, sum.c += *x * w.c, sum.d += *x * w.d;
        }
        const float sums[CODE_LANES] = {sum.a, sum.b, sum.c, sum.d};
        for (int32_t c = first; c < min_i32(first + CODE_LANES, p->channels); c++) {
            float value = sums[c - first] * coded_scale(f, c) + (f->biases ? f->biases[c] : 0);
            if (f->offsets) value += f->offsets[c] * total;
            out[c] = clamp_f32(value, p->low, p->high);
        }
    }
}

KERNEL void dense_coded_f32(const CodedDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin < end) dense_decoding(p, arena, 0);
}

KERNEL void dense_half_f32(const CodedDense *p, uint8_t *arena, int32_t begin, int32_t end) {
    if (begin < end) dense_decoding(p, arena, 1);
}

/* The same, with its weights in a matrix in place of `filters`. */
#define MATRIX_DENSE_FIELDS(X) \
    X(CodedDense, coded)       \
    X(CodedMatrix, matrix)
typedef struct {
    MATRIX_DENSE_FIELDS(FIELD)
} MatrixDense;

#define MATRIX_PIECE 32

KERNEL void dense_matrix_f32(const MatrixDense *dense, uint8_t *arena, int32_t begin, int32_t end) {
    const CodedDense *p = &dense->coded;
    const CodedMatrix *m = &dense->matrix;
    const float *in = rows_in(arena, &p->in, 0);
    float *out = rows_out(arena, &p->out, 0), weights[MATRIX_PIECE];
    for (int32_t c = 0; begin < end && c < p->channels; c++) {
        RowReader r = row_reader(m, c);
        float sum = 0;
        for (int32_t k = 0; k < m->columns; k += MATRIX_PIECE) {
            const int32_t count = min_i32(m->columns - k, MATRIX_PIECE);
            decode_row(m, &r, count, weights, 1);
            for (int32_t i = 0; i < count; i++) sum += in[k + i] * weights[i];
        }
        out[c] = clamp_f32(sum + (m->biases ? m->biases[c] : 0), p->low, p->high);
    }
}
