/* The FFT on four points at a time, in the compiler's own vectors, which become Helium, Neon or
 * SSE. The points are a multiple of four, and have no rough factor. */
#pragma once

#include "fft.h"

#if defined(__GNUC__)
typedef float __attribute__((vector_size(16), aligned(4), may_alias)) Quad;

INLINE void fft_quad_passes(const Fft *p, float *work) {
    const Quad *twiddles = (const Quad *)p->twiddles;
    Quad *z = (Quad *)work;
    const int32_t count = p->points / 4, unit = 1;
    int32_t span = count;
    FFT_SMOOTH_PASSES(Quad);
}

/* Loads what it can of the frame, and returns how many samples that is. */
INLINE int32_t fft_quad_load(const Fft *p, const float *signal, int32_t start, const float *window,
                             float *z) {
    int32_t i = 0;
    for (; !p->is_int16 && fft_is_inside(p, start) && i + 4 <= p->size; i += 4) {
        Quad x = *(const Quad *)(signal + start + i);
        if (p->window.slots) x *= *(const Quad *)(window + i);
        *(Quad *)(z + i) = x;
    }
    return i;
}
#else
INLINE void fft_quad_passes(const Fft *p, float *work) {
    const int32_t count = p->points / 4, unit = 4;
    for (int32_t lane = 0; lane < 4; lane++) {
        const float *twiddles = p->twiddles + lane;
        float *z = work + lane;
        int32_t span = count;
        FFT_SMOOTH_PASSES(float);
    }
}

#define fft_quad_load(p, signal, start, window, z) 0
#endif

INLINE void fft_quad_frame(const Fft *p, const void *signal, int32_t start, const float *window,
                           float *z, float *out) {
    fft_load(p, signal, start, window, z, fft_quad_load(p, signal, start, window, z));
    for (float *x = z; x < z + p->length; x += 8) {
        float x1 = x[1], x2 = x[2], x3 = x[3], x4 = x[4], x5 = x[5], x6 = x[6];
        x[1] = x2, x[2] = x4, x[3] = x6, x[4] = x1, x[5] = x3, x[6] = x5;
    }
    fft_quad_passes(p, z);
    fft_last_four(p, z, 4);
    fft_untangle(p, z, out, 4);
}

KERNEL void real_fft_quads(const Fft *p, uint8_t *arena, int32_t begin, int32_t end) {
    FOR_EACH_FRAME(fft_quad_frame);
}
