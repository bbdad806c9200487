/* Helium's routines for quantised arithmetic, sums, and functions of an int16. */
#include "backend/mcu/thumb/clamp.h"
#include "backend/mcu/thumb/lanes.h"
#include "base/arithmetic.h"

/* to = from OP value */
static void with_word(Lanes *l, const char *name, int to, int from, int32_t value) {
    int reg = lanes_word(l, value);
    op(&l->a, "%s q%d, q%d, r%d", name, to, from, reg);
}

/* For an exponent of at most 0. Changes q3. */
static void rescale_lanes(Lanes *l, int vector, const Scaling *s) {
    with_word(l, "vqrdmulh.s32", vector, vector, s->multiplier);
    if (!s->exponent) return;
    round_away_from_zero(&l->a, vector, 3);
    op(&l->a, "vrshr.s32 q%d, q%d, #%d", vector, vector, -s->exponent);
}

static void limit_lanes(Lanes *l, const char *name, int vector, int32_t bound) {
    int reg = lanes_word(l, bound);
    op(&l->a, "vdup.32 q3, r%d", reg);
    op(&l->a, "%s.s32 q%d, q%d, q3", name, vector, vector);
}

typedef struct {
    const RunWalk *walk;
    const QuantizedPair *pair;
} Arithmetic;

static void prepare_term(Lanes *l, const void *context, int operand) {
    const Arithmetic *q = context;
    const Scaling *s = operand ? &q->pair->b : &q->pair->a;
    int32_t shift = q->pair->shift;
    bool halves = is_half(s, shift);
    if (s->zero) with_word(l, "vsub.i32", operand, operand, s->zero);
    if (shift) op(&l->a, "vshl.i32 q%d, q%d, #%d", operand, operand, shift - halves);
    if (q->walk->kind != RUN_MUL && !halves) rescale_lanes(l, operand, s);
}

static void combine_terms(Lanes *l, const void *context) {
    const Arithmetic *q = context;
    const QuantizedPair *p = q->pair;
    Assembly *a = &l->a;
    int32_t kind = q->walk->kind, size = q->walk->size;
    op(a, "%s.i32 q2, q0, q1", kind == RUN_MUL ? "vmul" : kind == RUN_ADD ? "vadd" : "vsub");
    if (kind == RUN_SQUARE) op(a, "vmul.i32 q2, q2, q2");
    rescale_lanes(l, 2, &p->out);
    if (p->out.zero) with_word(l, "vadd.i32", 2, 2, p->out.zero);
    if (size == 1) {
        clamp_vector(a, 2, 3, 0, p->low, p->high);
        return;
    }
    if (p->low > INT16_MIN) limit_lanes(l, "vmax", 2, p->low);
    if (p->high < INT16_MAX) limit_lanes(l, "vmin", 2, p->high);
    op(a, "vqmovnb.s32 q2, q2");
}

static void combine_extremes(Lanes *l, const void *context) {
    const RunWalk *walk = context;
    op(&l->a, "%s.s32 q2, q0, q1", walk->kind == RUN_MAX ? "vmax" : "vmin");
}

const char *helium_integer_runs(Region *region, const RunWalk *walk, const QuantizedPair *pair) {
    Arithmetic arithmetic = {walk, pair};
    return lanes_runs(region, walk,
                      pair ? (Combiner){prepare_term, combine_terms, &arithmetic}
                           : (Combiner){NULL, combine_extremes, walk});
}

const char *helium_sum(Region *region, int32_t size) {
    Lanes l = lanes_begin(region, false);
    Assembly *a = &l.a;
    op(a, "movs r2, #0");
    int label = lanes_loop(&l, 8 * size, 0);
    op(a, "vldr%s q0, [r0], #16", size == 1 ? "b.8" : "h.16");
    op(a, "vaddva.s%d r2, q0", 8 * size);
    lanes_again(&l, label);
    op(a, "str r2, [r1]");
    return lanes_end(&l);
}

/* The exponentials of four bytes, from the table at r2, into q0. q3 holds the largest byte. */
static int begin_exps(Lanes *l, int top) {
    op(&l->a, "vdup.32 q3, r%d", top);
    int label = lanes_loop(l, 32, 0);
    lanes_load(l, 1, 0, 1);
    op(&l->a, "vsub.i32 q1, q3, q1");
    op(&l->a, "vldrw.u32 q0, [r2, q1, uxtw #2]");
    return label;
}

const char *helium_exp_total(Region *region) {
    Lanes l = lanes_begin(region, false);
    Assembly *a = &l.a;
    op_move(a, 4, INT8_MIN);
    op(a, "mov r5, r0");
    op(a, "movs r6, #0");
    int label = lanes_loop(&l, 8, 0);
    op(a, "vldrb.8 q0, [r5], #16");
    op(a, "vmaxv.s8 r4, q0");
    lanes_again(&l, label);
    label = begin_exps(&l, 4);
    op(a, "vrshr.s32 q0, q0, #12");
    op(a, "vaddva.s32 r6, q0");
    lanes_again(&l, label);
    op(a, "stm r1, {r4, r6}");
    return lanes_end(&l);
}

const char *helium_exp_shares(Region *region) {
    Lanes l = lanes_begin(region, false);
    Assembly *a = &l.a;
    op(a, "ldr r4, [sp, #%d]", assembly_extra(&l.head));
    op(a, "ldm r4, {r4, r5, r6}");
    op(a, "negs r6, r6");
    op(a, "movs r7, #%d", -INT8_MIN);
    op(a, "vmov.i32 q2, #%d", INT8_MAX);
    int label = begin_exps(&l, 4);
    op(a, "vqrdmulh.s32 q0, q0, r5");
    op(a, "vrshl.s32 q0, r6");
    op(a, "vsub.i32 q0, q0, r7");
    op(a, "vmin.s32 q0, q0, q2");
    lanes_store(&l, 0, 1, 1);
    lanes_again(&l, label);
    return lanes_end(&l);
}

/* The knots are at r2, and the place along them is in q0. */
const char *helium_curve(Region *region, const Curve *p) {
    enum { LEAST = 4, MOST = 5, MASK = 6 };
    Lanes l = lanes_begin(region, true);
    Assembly *a = &l.a;
    const int32_t reach = CURVE_PIECES / 2 << p->bits,
                  kept[] = {-reach, reach - 1, (1 << p->bits) - 1};
    for (int i = 0; i < COUNT_OF(kept); i++) {
        op_move(a, IP, kept[i]);
        op(a, "vdup.32 q%d, r12", LEAST + i);
    }
    int label = lanes_loop(&l, 32, 0);
    lanes_load(&l, 0, 0, 2);
    if (p->multiplier != 1) with_word(&l, "vmul.i32", 0, 0, p->multiplier);
    if (p->shift) op(a, "vrshr.s32 q0, q0, #%d", p->shift);
    op(a, "vmax.s32 q0, q0, q%d", LEAST);
    op(a, "vmin.s32 q0, q0, q%d", MOST);
    op(a, "vshr.s32 q1, q0, #%d", p->bits);
    for (int i = 0; i < 2; i++) {
        with_word(&l, "vadd.i32", 1, 1, i ? 1 : CURVE_PIECES / 2);
        op(a, "vldrh.s32 q%d, [r2, q1, uxtw #1]", 2 + i);
    }
    op(a, "vsub.i32 q3, q3, q2");
    op(a, "vand q1, q0, q%d", MASK);
    with_word(&l, "vmlas.s32", 3, 1, p->addend);
    with_word(&l, "vmla.s32", 3, 2, 1 << p->bits);
    if (p->lean) {
        op(a, "vshr.s32 q0, q0, #31");
        op(a, "vadd.i32 q3, q3, q0");
    }
    op(a, "vshr.s32 q3, q3, #%d", p->drop);
    lanes_store(&l, 3, 1, 2);
    lanes_again(&l, label);
    return lanes_end(&l);
}

/* The steps of decay_q15 and inverse_q13, whose product_q15 is one instruction on eight lanes. q1
 * is minus the magnitude, whose bits are the opposites of those of the magnitude less one. */
static void decay_lanes(Lanes *l, int32_t whole_bits) {
    static const int32_t factors[] = {DECAY_FACTORS};
    Assembly *a = &l->a;
    op(a, "vabs.s16 q1, q0");
    op(a, "vneg.s16 q1, q1");
    op(a, "vshl.i16 q2, q1, #%d", 3 + whole_bits);
    with_word(l, "vadd.i16", 2, 2, 1 << 15);
    op(a, "vshr.s16 q2, q2, #3");
    op(a, "vqrdmulh.s16 q3, q2, q2");
    op(a, "vqrdmulh.s16 q4, q3, q2");
    op(a, "vqrdmulh.s16 q5, q3, q3");
    op(a, "vrshr.s16 q5, q5, #2");
    op(a, "vadd.i16 q4, q4, q5");
    with_word(l, "vqrdmulh.s16", 4, 4, 10923);
    op(a, "vadd.i16 q3, q3, q4");
    op(a, "vrshr.s16 q3, q3, #1");
    op(a, "vadd.i16 q2, q2, q3");
    with_word(l, "vqrdmulh.s16", 2, 2, 28918);
    with_word(l, "vqadd.s16", 2, 2, 28918);
    for (int bit = 0; bit < whole_bits + 2; bit++) {
        int factor = lanes_word(l, factors[MIN(bit, COUNT_OF(factors) - 1)]);
        op(a, "vshl.i16 q3, q1, #%d", whole_bits + 2 - bit);
        op(a, "vpt.s16 ge, q3, zr");
        op(a, "vqrdmulht.s16 q2, q2, r%d", factor);
    }
}

/* From q2 to q3, with 2^13 in q6. */
static void invert_lanes(Lanes *l) {
    Assembly *a = &l->a;
    op(a, "vshr.s16 q2, q2, #1");
    with_word(l, "vadd.i16", 2, 2, 1 << 14);
    with_word(l, "vqrdmulh.s16", 3, 2, -15420 & 0xffff);
    with_word(l, "vadd.i16", 3, 3, 23130);
    for (int i = 0; i < 3; i++) {
        op(a, "vqrdmulh.s16 q1, q2, q3");
        op(a, "vsub.i16 q1, q6, q1");
        op(a, "vqrdmulh.s16 q1, q1, q3");
        op(a, "vshl.i16 q1, q1, #2");
        op(a, "vadd.i16 q3, q3, q1");
    }
}

const char *helium_squash(Region *region, bool is_tanh, int32_t whole_bits) {
    Lanes l = lanes_begin(region, true);
    Assembly *a = &l.a;
    op(a, "vmov.i16 q6, #%d", 1 << 13);
    op(a, "vmov.i16 q7, #%d", is_tanh ? 0 : 1 << 14);
    int label = lanes_loop(&l, 16, 0);
    op(a, "vldrh.16 q0, [r0], #16");
    decay_lanes(&l, whole_bits + is_tanh);
    invert_lanes(&l);
    if (is_tanh) op(a, "vsub.i16 q3, q3, q6");
    op(a, "vqshl.s16 q3, q3, #%d", 1 + is_tanh);
    op(a, "vshr.s16 q1, q0, #15");
    if (!is_tanh) op(a, "vshr.u16 q1, q1, #1");
    op(a, "veor q3, q3, q1");
    if (is_tanh) op(a, "vsub.i16 q3, q3, q1");
    op(a, "vpt.i16 eq, q0, zr");
    op(a, "vorrt q3, q7, q7");
    op(a, "vstrh.16 q3, [r1], #16");
    lanes_again(&l, label);
    return lanes_end(&l);
}
