/* Int8 products, and sums and differences that have a linear form. */
#include "runtime/mcu/pairs.h"
#include "backend/linear_add.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/routines.h"
#include "base/arithmetic.h"

DEFINE_LAYOUT(BytePairs, BYTE_PAIRS_FIELDS)
DEFINE_KERNEL(pairs_add_i8, BytePairs)
DEFINE_KERNEL(pairs_multiply_i8, BytePairs)

/* These two take the operands in the node's order. */
static bool find_sum(const Lowering *l, BytePairs *p) {
    LinearAdd form;
    if (!linear_add_find(l->region, l->node, &form)) return false;
    *p = (BytePairs){.a = form.a, .b = form.b, .constant = form.constant, .shift = form.shift};
    return true;
}

static bool find_product(const Lowering *l, BytePairs *p) {
    Quant x = l->node->inputs[0]->quant, y = l->node->inputs[1]->quant,
          out = l->node->outputs[0]->quant;
    Factor factor = factor_of(x.scale * y.scale / out.scale);
    *p = (BytePairs){.a = -x.zero,
                     .b = -y.zero,
                     .constant = factor.multiplier,
                     .shift = -factor.exponent,
                     .zero = out.zero};
    return p->shift > 0 && p->shift <= LONGEST_PRODUCT_SHIFT;
}

typedef struct {
    const char *(*generator)(Region *region, const BytePairs *p, bool multiplies);
    const char *macro;
    double sum, product; /* cycles for an element */
} Loop;

/* The operands' factors, found once. NULL if there are none that are exact. */
static const BytePairs *form_of(Problem *p) {
    static const BytePairs none;
    if (!p->study) {
        BytePairs *form = NEW(p->l->region, BytePairs);
        bool found = (p->kind == BINARY_MUL ? find_product : find_sum)(p->l, form);
        p->study = found ? form : (void *)&none;
    }
    return p->study == &none ? NULL : p->study;
}

static int32_t period_of(const Problem *p) {
    return p->needs & (WITH_PIXEL_OPERAND | WITH_SCALAR_OPERAND) ? tensor_bytes(p->binary.other)
                                                                 : 0;
}

/* Whole periods, and whole blocks if that can be. */
static int32_t run_of(int32_t period) {
    if (!period || period > PAIR_REPEATS / 2) return period;
    int32_t blocks = period * PAIR_BLOCK / (int32_t)common_divisor(period, PAIR_BLOCK);
    return PAIR_REPEATS - PAIR_REPEATS % (blocks <= PAIR_REPEATS ? blocks : period);
}

static Cost estimate(const Problem *p, const Loop *loop) {
    double element = p->kind == BINARY_MUL ? loop->product : loop->sum;
    if (period_of(p)) element += 50.0 / run_of(period_of(p));
    return (Cost){CODE_FETCH_CYCLES / 2, element * tensor_bytes(p->y) / shape_rows(p->y->shape), 1};
}

static double cost(Problem *p, const Method *method) {
    if (!form_of(p)) return DECLINED;
    return cost_of_rows(estimate(p, method->details), shape_rows(p->y->shape));
}

static void lower(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    const Loop *loop = method->details;
    const BytePairs *form = form_of(problem);
    bool multiplies = problem->kind == BINARY_MUL;
    BytePairs *p = lower_begin(l, multiplies ? &kernel_pairs_multiply_i8 : &kernel_pairs_add_i8,
                               shape_rows(problem->y->shape));
    *p = *form;
    if (problem->binary.swapped) p->a = form->b, p->b = form->a;
    p->count = tensor_bytes(problem->y) / l->call->rows;
    p->period = period_of(problem);
    p->run = run_of(p->period);
    p->low = int_bounds(problem->node).low;
    p->high = int_bounds(problem->node).high;
    if (loop->generator)
        p->routine = lower_routine(l, loop->macro, loop->generator(l->region, p, multiplies));
    lower_read_rows(l, &p->x, problem->binary.whole, true);
    if (p->period)
        lower_read_whole(l, &p->y, problem->binary.other);
    else
        lower_read_rows(l, &p->y, problem->binary.other, true);
    lower_write(l, &p->out);
    l->call->cost = estimate(problem, loop);
}

#define PAIRS(name, requires, ...)                                                       \
    {                                                                                    \
        name, OP_BINARY, KIND(BINARY_ADD) | KIND(BINARY_SUB) | KIND(BINARY_MUL),         \
            WITH_INT8 | WITH_PIXEL_OPERAND | WITH_SCALAR_OPERAND, requires, cost, lower, \
            &(const Loop) {                                                              \
            __VA_ARGS__                                                                  \
        }                                                                                \
    }

const Method mcu_pairs[] = {
    PAIRS("helium-pairs", HAS_HELIUM, helium_pairs, "INGOT_HELIUM", 3, 3),
    PAIRS("dsp-pairs", HAS_DSP | OWN_CODE, dsp_pairs, "INGOT_DSP", 7, 11),
    PAIRS("c-pairs", 0, NULL, NULL, 14, 24),
    {0},
};
