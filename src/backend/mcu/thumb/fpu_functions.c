/* Activations and softmax's exponentials, for a scalar floating-point unit. A result that is used
 * at once comes a cycle late, so two values take turns. Each routine takes r3 values from r0 to r1.
 */
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/sequences.h"
#include "base/arithmetic.h"

/* Value i of variable v is in s(2 v + i); V is the input. Constants are numbered as their own
 * registers. */
enum { V, T, R, S, P, Q, U, SUM, FIRST_CONSTANT = 16, MOST_CONSTANTS = 15, TOP = 31 };

typedef struct {
    Assembly head, a, rare; /* loads the constants; the loops; what follows their end */
    int width;
    int32_t constants[MOST_CONSTANTS];
    int constant_count;
} Pairs;

static int constant(Pairs *p, float value) {
    int i = 0;
    while (i < p->constant_count && p->constants[i] != float_word(value)) i++;
    if (i == p->constant_count) {
        op_move(&p->head, IP, p->constants[p->constant_count++] = float_word(value));
        op(&p->head, "vmov s%d, r12", FIRST_CONSTANT + i);
    }
    return FIRST_CONSTANT + i;
}

static int place(int variable, int i) {
    return variable < FIRST_CONSTANT ? 2 * variable + i : variable;
}

static void both(Pairs *p, const char *name, int to, int x, int y) {
    for (int i = 0; i < p->width; i++)
        op(&p->a, "%s.f32 s%d, s%d, s%d", name, place(to, i), place(x, i), place(y, i));
}

static void magnitude(Pairs *p, int to, int x) {
    for (int i = 0; i < p->width; i++) op(&p->a, "vabs.f32 s%d, s%d", place(to, i), place(x, i));
}

static void to_core(Pairs *p, Assembly *a, int first, int variable) {
    for (int i = 0; i < p->width; i++) op(a, "vmov r%d, s%d", first + i, place(variable, i));
}

/* to = the sum of terms[i] * x^(i + 1) */
static void polynomial(Pairs *p, int to, int x, const float *terms, int count) {
    both(p, "vmul", to, x, constant(p, terms[count - 1]));
    for (int i = count - 2; i >= 0; i--) {
        both(p, "vadd", to, to, constant(p, terms[i]));
        both(p, "vmul", to, to, x);
    }
}

/* Splits T, clamped to [low, high], into R and a whole number n, and sets S to 2^(n + offset).
 * Adding 1.5 * 2^23 leaves n in the low bits, where a core tests its range at little cost. NaN
 * fails that test, passes the clamp, and ends up in R. */
static void split(Pairs *p, int32_t low, int32_t high, int32_t offset) {
    Assembly *a = &p->a, *rare = &p->rare;
    float shifter = 0x1.8p23f + (float)(127 + offset);
    int magic = constant(p, shifter), label = 10 * p->width;
    int bounds[2] = {constant(p, (float)low), constant(p, (float)high)};
    if (p->width == 1) op_move(&p->head, 8, float_word(shifter) + low);
    both(p, "vadd", S, T, magic);
    to_core(p, a, 4, S);
    op(rare, "%d:", label);
    for (int i = 0; i < p->width; i++) {
        op(a, "sub r12, r%d, r8", 4 + i);
        op(a, "cmp r12, #%d", high - low);
        op(a, "bhi %df", label);
        for (int above = 0; above < 2; above++) {
            op(rare, "vcmp.f32 s%d, s%d", place(T, i), bounds[above]);
            op(rare, "vmrs APSR_nzcv, fpscr");
            op(rare, "it %s", above ? "gt" : "mi");
            op(rare, "vmov%s.f32 s%d, s%d", above ? "gt" : "mi", place(T, i), bounds[above]);
        }
        op(rare, "vadd.f32 s%d, s%d, s%d", place(S, i), place(T, i), magic);
    }
    to_core(p, rare, 4, S);
    op(rare, "b %db", label + 1);
    op(a, "%d:", label + 1);
    both(p, "vsub", S, S, magic);
    both(p, "vsub", R, T, S);
    for (int i = 0; i < p->width; i++) {
        op(a, "lsls r%d, r%d, #23", 4 + i, 4 + i);
        op(a, "vmov s%d, r%d", place(S, i), 4 + i);
    }
}

/* Where a division follows anyway, Pade's form is the cheapest: 2^R = U / P, where U and P are an
 * even polynomial plus and less the odd one, Q. */
static void ratio(Pairs *p) {
    both(p, "vmul", P, R, R);
    both(p, "vmul", Q, P, constant(p, 1 / (12 * LOG2_OF_E)));
    both(p, "vadd", P, P, constant(p, 10 * LOG2_OF_E * LOG2_OF_E));
    both(p, "vadd", Q, Q, constant(p, 5 * LOG2_OF_E));
    both(p, "vmul", Q, Q, R);
    both(p, "vadd", U, P, Q);
    both(p, "vsub", P, P, Q);
}

static void transfer(Pairs *p, const char *how, int variable) {
    if (p->width == 1)
        op(&p->a, "%s, {s%d}", how, place(variable, 0));
    else
        op(&p->a, "%s, {s%d, s%d}", how, place(variable, 0), place(variable, 1));
}

static void store(Pairs *p, int variable) {
    transfer(p, "vstmia r1!", variable);
}

static void gated(Pairs *p, UnaryKind kind) {
    if (kind == UNARY_GELU_TANH) {
        both(p, "vmul", T, V, V);
        both(p, "vmul", T, T, constant(p, -0.0713548163f * LOG2_OF_E));
        both(p, "vadd", T, T, constant(p, -1.59576912f * LOG2_OF_E));
    }
    both(p, "vmul", T, V, kind == UNARY_GELU_TANH ? T : constant(p, -LOG2_OF_E));
    split(p, -126, 126, 0);
    ratio(p);
    both(p, "vmul", U, U, S);
    both(p, "vadd", U, U, P);
    both(p, "vdiv", U, P, U);
    if (kind != UNARY_SIGMOID) both(p, "vmul", U, U, V);
    store(p, U);
}

/* Of the magnitude, in a form that does not cancel near 0. */
static void hyperbolic(Pairs *p) {
    to_core(p, &p->a, 6, V);
    magnitude(p, T, V);
    both(p, "vmul", T, T, constant(p, 2 * LOG2_OF_E));
    split(p, 0, 60, -1);
    ratio(p);
    both(p, "vsub", S, S, constant(p, 0.5f));
    both(p, "vmul", U, U, S);
    both(p, "vadd", U, U, Q);
    both(p, "vadd", P, P, U);
    both(p, "vdiv", U, U, P);
    to_core(p, &p->a, 4, U);
    for (int i = 0; i < p->width; i++) op(&p->a, "bfi r%d, r%d, #0, #31", 6 + i, 4 + i);
    op(&p->a, p->width == 1 ? "str r6, [r1], #4" : "stm r1!, {r6, r7}");
}

static void gelu(Pairs *p) {
    static const float terms[] = {TAIL_TERMS};
    magnitude(p, R, V);
    polynomial(p, P, R, terms, COUNT_OF(terms));
    both(p, "vadd", P, P, constant(p, 1));
    for (int i = 0; i < 4; i++) both(p, "vmul", P, P, P);
    both(p, "vdiv", P, constant(p, 0.5f), P);
    both(p, "vsub", P, constant(p, 0.5f), P);
    both(p, "vmul", P, P, R);
    both(p, "vmul", V, V, constant(p, 0.5f));
    both(p, "vadd", P, P, V);
    store(p, P);
}

static void exponential(Pairs *p, float factor) {
    static const float terms[] = {POWER_TERMS};
    both(p, "vsub", T, V, TOP);
    both(p, "vmul", T, T, constant(p, factor));
    split(p, -127, 0, 0);
    polynomial(p, P, R, terms, COUNT_OF(terms));
    both(p, "vmul", P, P, S);
    both(p, "vadd", P, P, S);
    both(p, "vadd", SUM, SUM, P);
    store(p, P);
}

/* An odd value goes first, alone. UNARY_EXP stands for softmax's, of that factor. */
static const char *pairs_routine(Region *region, UnaryKind kind, float factor) {
    Pairs p = {.head = assembly_begin(region, true),
               .a = {.region = region, .text = text_new(region)},
               .rare = {.region = region, .text = text_new(region)}};
    Assembly *a = &p.a;
    if (kind == UNARY_EXP) {
        op(a, "vldr s%d, [r2]", TOP);
        op(a, "movs r4, #0");
        op(a, "vmov s%d, s%d, r4, r4", place(SUM, 0), place(SUM, 1));
    }
    op(a, "lsrs r3, #1");
    op(a, "bcc 1f");
    for (p.width = 1; p.width <= 2; p.width++) {
        transfer(&p, "vldmia r0!", V);
        if (kind == UNARY_EXP)
            exponential(&p, factor);
        else if (kind == UNARY_TANH)
            hyperbolic(&p);
        else if (kind == UNARY_GELU)
            gelu(&p);
        else
            gated(&p, kind);
        op(a, p.width == 1 ? "cmp r3, #0\nbeq 2f\n1:" : "subs r3, #1\nbne 1b\n2:");
    }
    if (kind == UNARY_EXP) {
        op(a, "vadd.f32 s0, s%d, s%d", place(SUM, 0), place(SUM, 1));
        op(a, "vstr s0, [r2]");
    }
    text_add(&p.head.text, a->text.data);
    assembly_end(&p.head);
    if (p.rare.text.length) text_add(&p.head.text, p.rare.text.data);
    return p.head.text.data;
}

const char *fpu_unary(Region *region, UnaryKind kind) {
    return pairs_routine(region, kind, 0);
}

const char *fpu_exponentials(Region *region, const Normalising *p) {
    return pairs_routine(region, UNARY_EXP, softmax_factor(p));
}
