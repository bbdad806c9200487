/* Random inputs, for when the user gives none. */
#pragma once

#include "exec/invoke.h"

typedef struct {
    uint32_t seed;
    /* Pairs of real bounds: one for every input, or one for each. Without any, floats lie in
     * [0, 1), quantised and 8-bit values cover their type, and other integers are digits. */
    const double *bounds;
    int pairs;
} Noise;

/* Floats are those of NumPy's RandomState(seed).uniform, as ST Edge AI's are. */
bool noise_batch(Region *region, const Ports *inputs, int64_t count, Noise noise, Batch *batch,
                 Error *error);
