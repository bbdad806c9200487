/* Rounding each weight to its nearest step is not what keeps a layer's output closest. Inputs are
 * correlated, so the error of one weight can be made up for by those that are rounded after it.
 *
 * With e the weights' errors and H the inputs' covariance, the output's variance grows by e'He.
 * Factor H = UU' with U upper triangular: the j-th term of |U'e|^2 involves only e[0..j], and is
 * least when weight j is first moved by the sum of e[i] U[i][j] / U[j][j]. The change of the mean
 * is left to the bias. */
#include "base/arithmetic.h"
#include "build/compose.h"
#include "quantize/filters.h"
#include "quantize/moments.h"

#include <string.h>

typedef struct {
    int32_t length, width; /* of a channel's weights, and of a block */
    int lowest, highest;
    double *mean, *variance;
    double *carry; /* [length, width]: U[i][j] / U[j][j] at [j][i % BLOCK] */
    double *weights, *errors;
} Rounder;

/* In place, for one block, whose row j holds H[0..j][j]. */
static void factor_block(double *rows, int32_t size, int32_t width) {
    for (int64_t j = size - 1; j >= 0; j--) {
        double *column = rows + j * width, pivot = column[j];
        for (int64_t k = 0; k < j; k++)
            for (int64_t i = 0; i <= k; i++) rows[k * width + i] -= column[i] * (column[k] / pivot);
        for (int64_t i = 0; i < j; i++) column[i] /= pivot;
    }
}

/* A covariance from few patches is noisy, and a larger diagonal trusts it less. */
static void study_group(Rounder *r, const Moments *m, int32_t group, double doubt) {
    double average = 0;
    for (int32_t i = 0; m && i < r->length; i++) {
        r->variance[i] = fmax(moments_covariance(m, group, i, i), 0);
        average += r->variance[i] / r->length;
    }
    bool known = m && average > 0 && isfinite(average);
    for (int32_t j = 0; j < r->length; j++) {
        double *row = r->carry + (int64_t)j * r->width;
        for (int32_t i = 0; i < j % BLOCK; i++)
            row[i] = known ? moments_covariance(m, group, j, j - j % BLOCK + i) : 0;
        double damping = known ? 0.01 + doubt + r->width / (double)m->count : 0;
        r->mean[j] = known ? moments_mean(m, group, j) : 0;
        r->variance[j] = known ? r->variance[j] + damping * (r->variance[j] + average) / 2 : 1;
        row[j % BLOCK] = r->variance[j];
    }
    for (int32_t first = 0; known && first < r->length; first += BLOCK)
        factor_block(r->carry + (int64_t)first * r->width, MIN(BLOCK, r->length - first), r->width);
}

/* Returns the error. */
static double round_channel(Rounder *r, float scale, int8_t *stored) {
    double error = 0;
    for (int32_t j = 0; j < r->length; j++) {
        const double *carry = r->carry + (int64_t)j * r->width, *errors = r->errors + j - j % BLOCK;
        double wanted = r->weights[j];
        for (int32_t i = 0; i < j % BLOCK; i++) wanted += errors[i] * carry[i];
        double steps = wanted / scale;
        steps = steps > r->lowest ? MIN(steps, r->highest) : r->lowest;
        stored[j] = (int8_t)((int)(steps + 128.5) - 128);
        double value = stored[j] * (double)scale;
        r->errors[j] = r->weights[j] - value;
        error += (wanted - value) * (wanted - value) * carry[j % BLOCK];
    }
    return error;
}

/* Rounded up to a float whose low 16 bits are zero, which a program stores in two bytes. */
static float short_scale(double scale) {
    float value = (float)fmin(fmax(scale, 0x1p-60), 0x1p126);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0xffff) & 0xffff0000;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* With few steps it pays to clip the largest weights. */
static float best_scale(Rounder *r, float least, int8_t *stored) {
    double full = 0, smallest = INFINITY;
    for (int32_t j = 0; j < r->length; j++)
        full = fmax(full, r->weights[j] / (r->weights[j] < 0 ? r->lowest : r->highest));
    float best = short_scale(fmax(full, least));
    if (r->highest == INT8_MAX) return best;
    int tries = r->length > BLOCK ? 8 : 24;
    double reach = r->highest < 7 ? 0.7 : r->highest < 31 ? 0.4 : 0.2;
    for (int i = 0; i < tries; i++) {
        float scale = short_scale(fmax(full * (1 - reach * i / tries), least));
        double error = round_channel(r, scale, stored);
        if (error < smallest) smallest = error, best = scale;
    }
    return best;
}

Rounded filter_round(Builder *b, const Filter *filter, int bits, const float *least_scales,
                     double doubt) {
    Shape shape = filter->weights->shape;
    int32_t channels = shape.dim[0], length = (int32_t)shape_product(shape, 1, shape.rank);
    int32_t per_group = channels / (filter->moments ? filter->moments->groups : 1);
    int8_t *stored = region_alloc_aligned(b->region, (size_t)shape_count(shape));
    float *scales = NEW_ARRAY(b->region, float, channels);
    double *drift = NEW_ARRAY(b->region, double, channels);

    /* The integer kernels store some weights negated, and these must fit the same bits. */
    bool symmetric = bits == 8 || filter->node->inputs[0]->type != TYPE_F32;
    Region *scope = region_child(b->region);
    Rounder r = {.length = length,
                 .width = MIN(length, BLOCK),
                 .lowest = -(1 << (bits - 1)) + symmetric,
                 .highest = (1 << (bits - 1)) - 1,
                 .mean = NEW_ARRAY(scope, double, length),
                 .variance = NEW_ARRAY(scope, double, length),
                 .carry = NEW_ARRAY(scope, double, ((int64_t)length * MIN(length, BLOCK))),
                 .weights = NEW_ARRAY(scope, double, length),
                 .errors = NEW_ARRAY(scope, double, length)};
    for (int32_t c = 0; c < channels; c++) {
        int64_t first = (int64_t)c * length;
        if (c % per_group == 0) study_group(&r, filter->moments, c / per_group, doubt);
        for (int32_t j = 0; j < length; j++) r.weights[j] = tensor_real(filter->weights, first + j);
        scales[c] = best_scale(&r, least_scales ? least_scales[c] : 0, stored + first);
        round_channel(&r, scales[c], stored + first);
        for (int32_t j = 0; j < length; j++) drift[c] += r.errors[j] * r.mean[j];
    }
    region_free(scope);
    return (Rounded){build_constant(b, TYPE_I8, shape, (Quant){.scales = scales}, stored), drift};
}
