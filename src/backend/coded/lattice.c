/* Core ML and TF.js store weights as min + scale * byte, which importers widen. Folding a batch
 * norm or dropping channels leaves each channel evenly spaced, so the spacing is found again here,
 * from the values alone, and no pass has to carry it along. */
#include "backend/coded/lattice.h"

#include <math.h>

/* Below these, little is saved, and values may be evenly spaced by chance. */
enum { SHORTEST_CHANNEL = 8, FEWEST_WEIGHTS = 1024, MOST_STEPS = 255 };
#define ROUNDING 0x1p-20 /* of a channel's largest weight: a few float operations' worth */

/* Two different values never share a step, so a tiny weight is not taken for 0. */
static bool fits(const float *values, int64_t count, double low, double step, double slack) {
    float seen[MOST_STEPS + 1];
    bool taken[MOST_STEPS + 1] = {false};
    for (int64_t i = 0; i < count; i++) {
        int at = (int)((values[i] - low) / step + 0.5);
        if (fabs(low + at * step - values[i]) > slack || (taken[at] && seen[at] != values[i]))
            return false;
        taken[at] = true;
        seen[at] = values[i];
    }
    return true;
}

static bool fit_channel(const float *values, int64_t count, int8_t *stored, float *scale,
                        float *offset) {
    double low = values[0], high = low;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) return false;
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    *offset = (float)low;
    if (low == high) return true;
    for (int steps = 1; steps <= MOST_STEPS; steps++) {
        double step = (high - low) / steps;
        if (!fits(values, count, low, step, ROUNDING * fmax(-low, high))) continue;
        int middle = (steps + 1) / 2;
        for (int64_t i = 0; i < count; i++)
            stored[i] = (int8_t)((int)((values[i] - low) / step + 0.5) - middle);
        *scale = (float)step;
        *offset = (float)(low + middle * step);
        return isfinite(*scale);
    }
    return false;
}

Tensor *weights_on_lattice(Region *region, const Tensor *weights, const float **offsets) {
    int32_t channels = weights->shape.dim[0];
    int64_t count = tensor_count(weights), length = count / channels;
    if (weights->type != TYPE_F32 || length < SHORTEST_CHANNEL || count < FEWEST_WEIGHTS)
        return NULL;
    int8_t *stored = NEW_ARRAY(region, int8_t, count);
    float *scales = NEW_ARRAY(region, float, channels), *found = NEW_ARRAY(region, float, channels);
    for (int32_t c = 0; c < channels; c++)
        if (!fit_channel((const float *)tensor_data(weights) + c * length, length,
                         stored + c * length, &scales[c], &found[c]))
            return NULL;
    Tensor *narrow = NEW(region, Tensor);
    *narrow = (Tensor){.role = ROLE_CONSTANT,
                       .type = TYPE_I8,
                       .shape = weights->shape,
                       .quant = {.scales = scales},
                       .held = stored};
    *offsets = found;
    return narrow;
}
