/* The generators of routines for activations, elementwise arithmetic, normalising and recurrent
 * layers. The kernel that calls each says what it takes. */
#pragma once

#include "base/region.h"
#include "graph/attributes.h"
#include "runtime/mcu/cells.h"
#include "runtime/mcu/vectors.h"

#include <float.h>

/* What a softmax multiplies by, to make powers of two. */
static inline float softmax_factor(const Normalising *p) {
    return fminf(p->constant * LOG2_OF_E, FLT_MAX);
}

/* Tanh, sigmoid, swish or a GELU, with no clamp. */
const char *fpu_unary(Region *region, UnaryKind kind);
const char *fpu_exponentials(Region *region, const Normalising *p);
const char *helium_exp_total(Region *region);
const char *helium_exp_shares(Region *region);
const char *helium_unary(Region *region, UnaryKind kind, const Unary *p);
const char *helium_softmax(Region *region, const Normalising *p);
const char *helium_layer_norm(Region *region, const Normalising *p);
const char *helium_curve(Region *region, const Curve *p);
const char *dsp_curve(Region *region, const Curve *p);
/* Of elements of `size` bytes. */
const char *helium_sum(Region *region, int32_t size);

/* Runs of `count` elements of `size` bytes, and how far the operands and the result move. */
typedef struct {
    int32_t kind, size, count;
    Strides operands[2];
    int32_t out_run;
} RunWalk;

const char *helium_float_runs(Region *region, const RunWalk *walk, float low, float high);
const char *dsp_integer_runs(Region *region, const RunWalk *walk, const QuantizedPair *pair);
/* A minimum or maximum has no `pair`. */
const char *helium_integer_runs(Region *region, const RunWalk *walk, const QuantizedPair *pair);

typedef struct {
    const PackedProjection *p;
    int32_t vectors;
    bool adds;        /* the fifth argument is added to the result */
    bool scales_down; /* every exponent is below 0 */
} Projector;

const char *dsp_project(Region *region, const Projector *projector);
const char *helium_project(Region *region, const Projector *projector);

/* sigmoid_q15 or tanh_q15, of values with that many whole bits. */
typedef const char *Squasher(Region *region, bool is_tanh, int32_t whole_bits);
Squasher dsp_squash, helium_squash;
