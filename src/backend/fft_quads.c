#include "backend/fft_quads.h"

#include "ops/spectrum.h"
#include "runtime/portable/fft_quads.h"

DEFINE_KERNEL(real_fft_quads, Fft)

enum { LANES = 4 };

double fft_quads_cost(Problem *p, const Method *method) {
    (void)method;
    const SpectrumAttributes *a = &p->node->attributes.spectrum;
    return fft_fits_lanes(a->length, LANES) ? a->framing.count * fft_work(a->length) / 2 : DECLINED;
}

void lower_fft_quads(Problem *p, const Method *method) {
    (void)method;
    lower_fft_in_lanes(p->l, &kernel_real_fft_quads, LANES);
    p->l->call->cost.row /= 2;
}
