/* Helium's routines for float activations, arithmetic, softmax and layer norm. They compute what
 * runtime/mcu/activations.h does, but clamp their arguments where that one calls a slower function.
 * A comparison "gt" is false for NaN, which so passes through. */
#include "backend/mcu/thumb/lanes.h"
#include "base/arithmetic.h"

/* to = from OP value */
static void with_float(Lanes *l, const char *name, int to, int from, float value) {
    int reg = lanes_float(l, value);
    op(&l->a, "%s.f32 q%d, q%d, r%d", name, to, from, reg);
}

static void keep_below(Lanes *l, int vector, float high) {
    if (high == INFINITY) return;
    int reg = lanes_float(l, high);
    op(&l->a, "vpt.f32 gt, q%d, r%d", vector, reg);
    op(&l->a, "vdupt.32 q%d, r%d", vector, reg);
}

static void keep_above(Lanes *l, int vector, float low, int spare) {
    if (low == -INFINITY) return;
    int reg = lanes_float(l, low);
    op(&l->a, "vdup.32 q%d, r%d", spare, reg);
    op(&l->a, "vpt.f32 gt, q%d, q%d", spare, vector);
    op(&l->a, "vorrt q%d, q%d, q%d", vector, spare, spare);
}

/* q2 = the sum of terms[i] * q1^i */
static void polynomial(Lanes *l, const float *terms, int count) {
    with_float(l, "vmul", 2, 1, terms[count - 1]);
    with_float(l, "vadd", 2, 2, terms[count - 2]);
    for (int i = count - 3; i >= 0; i--) with_float(l, "vfmas", 2, 1, terms[i]);
}

/* 2^q1, for q1 from -127 to 127, as the scale in q3 and the rest in q2. */
static void power_of_lanes(Lanes *l) {
    static const float terms[] = {POWER_TERMS};
    Assembly *a = &l->a;
    op(a, "vcvtn.s32.f32 q3, q1");
    op(a, "vcvt.f32.s32 q2, q3");
    op(a, "vsub.f32 q1, q1, q2");
    polynomial(l, terms, COUNT_OF(terms));
    op(a, "vmul.f32 q2, q2, q1");
    op(a, "vshl.i32 q3, q3, #23");
    int one = lanes_float(l, 1);
    op(a, "vadd.i32 q3, q3, r%d", one);
}

/* to = 2^q1 + number */
static void power_plus(Lanes *l, int to, float number) {
    power_of_lanes(l);
    with_float(l, "vadd", to, 3, number);
    op(&l->a, "vfma.f32 q%d, q3, q2", to);
}

/* q2 = 1 / q1, for q1 from 1 to 2^126. There is no division: subtracting the bits from a constant
 * is within an eighth, and three of Newton's steps do the rest. */
static void reciprocal(Lanes *l) {
    Assembly *a = &l->a;
    int guess = lanes_word(l, 0x7ef311c7);
    op(a, "vdup.32 q2, r%d", guess);
    op(a, "vsub.i32 q2, q2, q1");
    op(a, "vneg.f32 q1, q1");
    for (int i = 0; i < 3; i++) {
        op(a, "vmul.f32 q3, q1, q2");
        with_float(l, "vadd", 3, 3, 2);
        op(a, "vmul.f32 q2, q2, q3");
    }
}

/* q2 = 1 / (1 + 2^q1) */
static void logistic(Lanes *l) {
    keep_below(l, 1, 126);
    keep_above(l, 1, -126, 2);
    power_plus(l, 1, 1);
    reciprocal(l);
}

/* Of the magnitude, so that the reciprocal's error cannot take it past 1. */
static void tanh_of_lanes(Lanes *l) {
    Assembly *a = &l->a;
    op(a, "vabs.f32 q1, q0");
    op(a, "veor q0, q0, q1");
    keep_below(l, 1, 20);
    with_float(l, "vmul", 1, 1, -2 * LOG2_OF_E);
    power_plus(l, 4, -1);
    with_float(l, "vadd", 1, 4, 2);
    reciprocal(l);
    op(a, "vmul.f32 q2, q2, q4");
    op(a, "vabs.f32 q2, q2");
    op(a, "vorr q2, q2, q0");
}

static void gelu_of_lanes(Lanes *l) {
    static const float terms[] = {1, TAIL_TERMS};
    Assembly *a = &l->a;
    op(a, "vabs.f32 q1, q0");
    keep_below(l, 1, 8);
    with_float(l, "vmul", 4, 1, -0.5f);
    polynomial(l, terms, COUNT_OF(terms));
    for (int i = 0; i < 4; i++) op(a, "vmul.f32 q%d, q2, q2", i < 3 ? 2 : 1);
    reciprocal(l);
    op(a, "vmul.f32 q2, q2, q4");
    op(a, "vpt.f32 gt, q0, zr");
    op(a, "vaddt.f32 q2, q2, q0");
}

/* q2 keeps what it has where q0 is negative, and takes q0 elsewhere. */
static void keep_positives(Lanes *l) {
    op(&l->a, "vpt.f32 ge, q0, zr");
    op(&l->a, "vorrt q2, q0, q0");
}

/* From q0 to q2. */
static void activate(Lanes *l, UnaryKind kind, float alpha) {
    Assembly *a = &l->a;
    switch (kind) {
    case UNARY_TANH: tanh_of_lanes(l); return;
    case UNARY_GELU: gelu_of_lanes(l); return;
    case UNARY_SIGMOID:
    case UNARY_SWISH:
        with_float(l, "vmul", 1, 0, -LOG2_OF_E);
        logistic(l);
        break;
    case UNARY_GELU_TANH:
        with_float(l, "vmul", 1, 0, -0.0713548163f * LOG2_OF_E);
        with_float(l, "vfmas", 1, 0, -1.59576912f * LOG2_OF_E);
        op(a, "vmul.f32 q1, q1, q0");
        logistic(l);
        break;
    case UNARY_HARD_SWISH:
        with_float(l, "vmul", 2, 0, 1.0f / 6);
        with_float(l, "vadd", 2, 2, 0.5f);
        keep_below(l, 2, 1);
        keep_above(l, 2, 0, 1);
        break;
    case UNARY_LEAKY_RELU:
        with_float(l, "vmul", 2, 0, alpha);
        keep_positives(l);
        return;
    case UNARY_ELU:
        with_float(l, "vmul", 1, 0, LOG2_OF_E);
        keep_above(l, 1, -126, 2);
        power_plus(l, 1, -1);
        with_float(l, "vmul", 2, 1, alpha);
        keep_positives(l);
        return;
    default: op(a, "vorr q2, q0, q0"); return;
    }
    if (kind != UNARY_SIGMOID) op(a, "vmul.f32 q2, q2, q0");
}

const char *helium_unary(Region *region, UnaryKind kind, const Unary *p) {
    Lanes l = lanes_begin(region, true);
    int label = lanes_loop(&l, 32, 0);
    lanes_load(&l, 0, 0, 4);
    activate(&l, kind, p->alpha);
    keep_above(&l, 2, p->low, 1);
    keep_below(&l, 2, p->high);
    lanes_store(&l, 2, 1, 4);
    lanes_again(&l, label);
    return lanes_end(&l);
}

typedef struct {
    int32_t kind;
    float low, high;
} Arithmetic;

static void combine(Lanes *l, const void *context) {
    static const char *const names[] = {[RUN_ADD] = "vadd", [RUN_SUB] = "vsub", [RUN_MUL] = "vmul"};
    const Arithmetic *f = context;
    Assembly *a = &l->a;
    if (f->kind == RUN_MIN || f->kind == RUN_MAX) {
        op(a, "vcmp.f32 ge, q%d, q%d", f->kind == RUN_MIN, f->kind == RUN_MAX);
        op(a, "vpsel q2, q0, q1");
        op(a, "vpt.f32 ne, q0, q0");
        op(a, "vorrt q2, q0, q0");
    } else if (f->kind == RUN_PRELU) {
        op(a, "vmul.f32 q2, q0, q1");
        keep_positives(l);
    } else {
        op(a, "%s.f32 q2, q0, q1", names[f->kind]);
    }
    keep_above(l, 2, f->low, 3);
    keep_below(l, 2, f->high);
}

const char *helium_float_runs(Region *region, const RunWalk *walk, float low, float high) {
    return lanes_runs(region, walk,
                      (Combiner){NULL, combine, &(Arithmetic){walk->kind, low, high}});
}

/* Softmax and layer norm pass over each vector three times, with sums in q4, and in r2 a number
 * that the pass before has found. */

static int begin_sums(Lanes *l, const Normalising *p) {
    op(&l->a, "vmov.i32 q4, #0");
    int label = lanes_loop(l, 32, p->count);
    lanes_load(l, 0, 0, 4);
    return label;
}

/* Leaves their total in s0, and r0 at the start of the vector `next` ones on. */
static void end_sums(Lanes *l, const Normalising *p, int label, int32_t next) {
    lanes_again(l, label);
    lanes_rewind(l, 0, p->count, 4, next * p->count);
    op(&l->a, "vadd.f32 s0, s16, s17");
    op(&l->a, "vadd.f32 s1, s18, s19");
    op(&l->a, "vadd.f32 s0, s0, s1");
}

/* s0 = s0 OP value, or value OP s0 */
static void with_scalar(Lanes *l, const char *name, float value, bool swapped) {
    int reg = lanes_float(l, value);
    op(&l->a, "vmov s1, r%d", reg);
    op(&l->a, "%s.f32 s0, s%d, s%d", name, swapped, !swapped);
}

/* Divides the results so far by s0, and goes on to the next vector. */
static const char *finish_vectors(Lanes *l, const Normalising *p, int vectors) {
    Assembly *a = &l->a;
    lanes_rewind(l, 1, p->count, 4, 0);
    with_scalar(l, "vdiv", 1, true);
    op(a, "vmov r2, s0");
    int label = lanes_loop(l, 32, p->count);
    op(a, "vldrw.32 q0, [r1]");
    op(a, "vmul.f32 q0, q0, r2");
    lanes_store(l, 0, 1, 4);
    lanes_again(l, label);
    lanes_rewind(l, 1, p->count, 4, p->count);
    op_count_down(a, (Counter){.reg = 3}, vectors);
    return lanes_end(l);
}

const char *helium_softmax(Region *region, const Normalising *p) {
    Lanes l = lanes_begin(region, true);
    Assembly *a = &l.a;
    int vectors = op_label(a);
    op(a, "ldr r2, [r0]");
    op(a, "vdup.32 q4, r2");
    int label = lanes_loop(&l, 32, p->count);
    lanes_load(&l, 0, 0, 4);
    op(a, "vmaxnm.f32 q4, q4, q0");
    lanes_again(&l, label);
    lanes_rewind(&l, 0, p->count, 4, 0);
    op(a, "vmaxnmv.f32 r2, q4");

    label = begin_sums(&l, p);
    op(a, "vsub.f32 q1, q0, r2");
    with_float(&l, "vmul", 1, 1, softmax_factor(p));
    keep_above(&l, 1, -127, 2);
    power_of_lanes(&l);
    op(a, "vfma.f32 q3, q3, q2");
    op(a, "vadd.f32 q4, q4, q3");
    lanes_store(&l, 3, 1, 4);
    end_sums(&l, p, label, 1);
    return finish_vectors(&l, p, vectors);
}

const char *helium_layer_norm(Region *region, const Normalising *p) {
    Lanes l = lanes_begin(region, true);
    Assembly *a = &l.a;
    int vectors = op_label(a), label = begin_sums(&l, p);
    op(a, "vadd.f32 q4, q4, q0");
    end_sums(&l, p, label, 0);
    with_scalar(&l, "vdiv", (float)p->count, false);
    op(a, "vmov r2, s0");

    label = begin_sums(&l, p);
    op(a, "vsub.f32 q0, q0, r2");
    op(a, "vfma.f32 q4, q0, q0");
    lanes_store(&l, 0, 1, 4);
    end_sums(&l, p, label, 1);
    with_scalar(&l, "vdiv", (float)p->count, false);
    with_scalar(&l, "vadd", p->constant, false);
    op(a, "vsqrt.f32 s0, s0");
    return finish_vectors(&l, p, vectors);
}
