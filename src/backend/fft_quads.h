/* The FFT in vectors of four floats, which more than one back end has as a row. */
#pragma once

#include "backend/method.h"

double fft_quads_cost(Problem *p, const Method *method);
void lower_fft_quads(Problem *p, const Method *method);

#define FFT_QUADS(requires)                                                                \
    {                                                                                      \
        "quad-fft", OP_FFT, ANY_KIND, WITH_FLOAT32 | WITH_INT16 | WITH_UNSCALED, requires, \
            fft_quads_cost, lower_fft_quads, NULL                                          \
    }
