/* Outliers come in two kinds. A few samples may be wild throughout (a glitch, a file in other
 * units): whatever lies far beyond the peaks of nearly all samples is left out. And every sample
 * has a thin tail: it is clipped where that makes the squared error least.
 *
 * Bins are a float's leading bits, so they need no range in advance and one pass is enough. */
#include "quantize/range.h"

#include "base/arithmetic.h"

#include <math.h>
#include <string.h>

enum {
    BIN_SHIFT = 18,        /* leaves five bits of the fraction: a bin is 1.6 to 3% wide */
    FIRST_BIN = 87 << 5,   /* 2^-40 */
    BINS = 80 << 5,        /* to 2^40 */
    FEWEST_FOR_FENCE = 10, /* samples */
    WILD_SHARE = 50,       /* one sample in this many may be wild */
    FENCE_BINS = 2 << 5    /* four times */
};

struct Histogram {
    int64_t counts[2][BINS]; /* of magnitudes, below 0 and above */
    int32_t peaks[BINS];     /* of the samples' largest magnitudes */
    int64_t samples, values;
    Range seen;
    bool overflows;
};

static int bin_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int bin = (int)((bits & 0x7fffffff) >> BIN_SHIFT) - FIRST_BIN;
    return MAX(bin, 0);
}

static float bin_start(int bin) {
    uint32_t bits = (uint32_t)(bin + FIRST_BIN) << BIN_SHIFT;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

Histogram *histogram_new(Region *region) {
    return NEW(region, Histogram);
}

void histogram_add(Histogram *h, const float *values, int64_t count) {
    int peak = 0;
    for (int64_t i = 0; i < count; i++) {
        int bin = bin_of(values[i]);
        if (bin >= BINS) {
            h->overflows = true;
            return;
        }
        h->counts[values[i] > 0][bin]++;
        peak = MAX(peak, bin);
    }
    h->seen = range_union(h->seen, range_of(values, count));
    /* Silence says nothing of how loud a sound is. */
    h->peaks[peak] += peak > 0;
    h->samples += peak > 0;
    h->values += count;
}

static int fence_of(const Histogram *h) {
    if (h->samples < FEWEST_FOR_FENCE) return BINS - 1;
    int64_t wild = div_ceil(h->samples, WILD_SHARE);
    int bin = BINS - 1;
    for (; h->peaks[bin] <= wild; bin--) wild -= h->peaks[bin];
    return MIN(bin + FENCE_BINS, BINS - 1);
}

/* The end of one side that gives the least error, when the other side's is `other`. */
static float best_end(const int64_t *counts, int fence, float seen, float other, double rounded) {
    while (fence > 0 && !counts[fence]) fence--;
    if (!fence) return 0;
    double clipped = 0, sum = 0, squares = 0, least = INFINITY;
    float best = 0;
    for (int bin = fence; bin > 0; bin--) {
        float end = fminf(bin_start(bin + 1), seen);
        double step = ((double)end + other) / 255;
        double error = squares - 2 * sum * end + clipped * end * end + rounded * step * step / 12;
        if (error < least) least = error, best = end;
        double middle = ((double)bin_start(bin) + end) / 2, count = (double)counts[bin];
        clipped += count;
        sum += count * middle;
        squares += count * middle * middle;
    }
    return best;
}

/* Int16 clips nothing that is not wild, and spends a bit on values larger than those seen. */
bool histogram_range(const Histogram *h, Type type, Range *range) {
    int fence = fence_of(h);
    if (type == TYPE_I16) {
        float peak = 2 * fminf(fmaxf(-h->seen.low, h->seen.high), bin_start(fence + 1));
        *range = (Range){-peak, peak};
        return !h->overflows;
    }
    /* Zero is exact at any scale. */
    double rounded = (double)(h->values - h->counts[0][0] - h->counts[1][0]);
    float below = best_end(h->counts[0], fence, -h->seen.low, 0, rounded);
    range->high = best_end(h->counts[1], fence, h->seen.high, below, rounded);
    range->low = -best_end(h->counts[0], fence, -h->seen.low, range->high, rounded);
    return !h->overflows;
}

Range range_of(const float *values, int64_t count) {
    Range range = {0, 0};
    for (int64_t i = 0; i < count; i++) range = range_union(range, (Range){values[i], values[i]});
    return range;
}

Range range_union(Range a, Range b) {
    return (Range){MIN(a.low, b.low), MAX(a.high, b.high)};
}

Quant range_quant(Range range, Type type) {
    /* A tensor that was always zero may not stay so: any modest scale will do. */
    double span = range.high > range.low ? (double)range.high - range.low : 1;
    if (type == TYPE_I16) return (Quant){.scale = (float)(fmax(span, 0x1p-40) / (2 * INT16_MAX))};
    float scale = (float)(fmax(span, 0x1p-40) / 255);
    return (Quant){.scale = scale, .zero = (int32_t)lroundf(-range.low / scale) - 128};
}

int8_t quant_nearest(Quant quant, double real) {
    int8_t stored;
    element_set(TYPE_I8, &stored, 0, round(real / quant.scale) + quant.zero);
    return stored;
}
