/* What the lowerings of Fourier transforms share. */
#pragma once

#include "ops/lower.h"
#include "runtime/portable/fft.h"

DEFINE_LAYOUT(Fft, FFT_FIELDS)

/* Lowers an FFT to a kernel whose points lie in groups of `lanes`. */
void lower_fft_in_lanes(Lowering *l, const Kernel *kernel, int32_t lanes);
/* Whether such a kernel can take that length. */
bool fft_fits_lanes(int32_t length, int32_t lanes);
/* The simplest operations that one frame takes, with one lane. */
double fft_work(int32_t length);
/* Where index k lands when its digits, in radices that multiply to `points`, are reversed. */
int32_t digits_reversed(int32_t k, int32_t points, const int32_t *radices);
