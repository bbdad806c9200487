#include "graph/values.h"

#include "base/arithmetic.h"

/* Loops of this fixed length are vectorised, and it is a cache line of floats. */
enum { PIECE = 16, MOST_ROWS = 4 * PIECE };

/* NULL if the values are there. */
static Deferral *pending(const Tensor *tensor) {
    return tensor->deferral && !tensor->deferral->values ? tensor->deferral : NULL;
}

static float factor_at(const Deferral *d, int64_t row) {
    return d->factors ? d->factors[row] : 1;
}

static float element_at(const Deferral *d, int64_t row, int64_t column) {
    return d->source[row * d->row_step + column * d->column_step] * factor_at(d, row);
}

static void work_out(Deferral *d) {
    float *values = NEW_ARRAY(d->region, float, (int64_t)d->rows * d->columns);
    for (int64_t first = 0; first < d->rows; first += PIECE)
        for (int64_t column = 0; column < d->columns; column++)
            for (int64_t row = first; row < MIN(first + PIECE, d->rows); row++)
                values[row * d->columns + column] = element_at(d, row, column);
    d->values = values;
}

const void *deferral_values(Deferral *deferral) {
    if (!deferral->values) work_out(deferral);
    return deferral->values;
}

double tensor_stored(const Tensor *tensor, int64_t index) {
    const Deferral *d = pending(tensor);
    return d ? element_at(d, (int32_t)index / d->columns, (int32_t)index % d->columns)
             : element_get(tensor->type, tensor_data(tensor), index);
}

double tensor_real(const Tensor *tensor, int64_t index) {
    if (tensor->type == TYPE_F32 && !tensor->deferral) return ((const float *)tensor->held)[index];
    double stored = tensor_stored(tensor, index);
    if (!tensor_is_quantized(tensor)) return stored;
    int64_t channel =
        tensor->quant.scales ? index / shape_product(tensor->shape, 1, tensor->shape.rank) : 0;
    return (stored - tensor->quant.zero) * tensor_scale(tensor, (int32_t)channel);
}

bool tensor_is_all(const Tensor *tensor, double value) {
    if (!tensor_is_fixed(tensor)) return false;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (tensor_stored(tensor, i) != value) return false;
    return true;
}

static void scale_piece(float *restrict to, const float *restrict from,
                        const float *restrict factors) {
    for (int i = 0; i < PIECE; i++) to[i] = from[i] * factors[i];
}

static void interleave(const Deferral *d, int64_t first, int64_t count, float *to, int64_t step) {
    /* Columns lie too far apart for the processor to see them coming. */
    enum { COLUMNS_AHEAD = 16 };
    float factors[MOST_ROWS];
    for (int64_t i = 0; i < count; i++) factors[i] = factor_at(d, first + i);
    const int64_t row_step = d->row_step, whole = row_step == 1 ? count - count % PIECE : 0;
    for (int64_t column = 0; column < d->columns; column++, to += step) {
        const float *from = d->source + first * row_step + column * d->column_step;
        const int64_t ahead = column + COLUMNS_AHEAD < d->columns ? COLUMNS_AHEAD : 0;
        for (int64_t i = 0; i < whole; i += PIECE) {
            __builtin_prefetch(from + ahead * d->column_step + i + PIECE - 1);
            scale_piece(to + i, from + i, factors + i);
        }
        for (int64_t i = whole; i < count; i++) to[i] = from[i * row_step] * factors[i];
    }
}

void tensor_interleave_rows(const Tensor *tensor, int32_t first, int32_t count, float *to,
                            int64_t step) {
    const int32_t columns = (int32_t)shape_product(tensor->shape, 1, tensor->shape.rank);
    const Deferral *d = pending(tensor);
    Deferral plain = {.columns = columns, .row_step = columns, .column_step = 1};
    if (!d || d->columns != columns) {
        plain.source = tensor_data(tensor);
        d = &plain;
    }
    const int32_t rows = d->row_step == 1 ? MOST_ROWS : PIECE;
    for (int32_t done = 0; done < count; done += rows)
        interleave(d, first + done, MIN(rows, count - done), to + done, step);
}
