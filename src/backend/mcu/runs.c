/* Arithmetic under any broadcast, and conversions. */
#include "backend/mcu/refit.h"
#include "backend/mcu/thumb/routines.h"
#include "backend/mcu/thumb/sequences.h"
#include "ops/operators.h"

DEFINE_LAYOUT(FloatPair, FLOAT_PAIR_FIELDS)
DEFINE_LAYOUT(Scaling, SCALING_FIELDS)
DEFINE_LAYOUT(QuantizedPair, QUANTIZED_PAIR_FIELDS)
DEFINE_LAYOUT(Runs, RUNS_FIELDS)
DEFINE_LAYOUT(FloatRuns, FLOAT_RUNS_FIELDS)
DEFINE_LAYOUT(QuantizedRuns, QUANTIZED_RUNS_FIELDS)
DEFINE_LAYOUT(Conversion, CONVERSION_FIELDS)
DEFINE_KERNEL(runs_f32, FloatRuns)
DEFINE_KERNEL(runs_quantized, QuantizedRuns)
DEFINE_KERNEL(narrow_quantize, Conversion)
DEFINE_KERNEL(narrow_dequantize, Conversion)
DEFINE_KERNEL(narrow_requantize, Conversion)

/* In elements, before the planner has made rings. */
static int32_t row_advance(const Rows *operand, int32_t size) {
    return operand->slots > 1 ? operand->pitch / size : 0;
}

static RunWalk plan_runs(const Problem *p, Operands *o, Runs *runs) {
    static const int32_t kinds[] = {
        [BINARY_ADD] = RUN_ADD,     [BINARY_SUB] = RUN_SUB,
        [BINARY_MUL] = RUN_MUL,     [BINARY_DIV] = RUN_DIV,
        [BINARY_MIN] = RUN_MIN,     [BINARY_MAX] = RUN_MAX,
        [BINARY_PRELU] = RUN_PRELU, [BINARY_SQUARED_DIFFERENCE] = RUN_SQUARE};
    int32_t size = type_size(p->y->type), a = row_advance(&o->a, size),
            b = row_advance(&o->b, size);
    if (o->extent.runs == 1) o->a_strides.run = a, o->b_strides.run = b;
    *runs = (Runs){kinds[p->kind], size,
                   .merge = o->extent.blocks == 1 && o->extent.runs * o->a_strides.run == a &&
                            o->extent.runs * o->b_strides.run == b};
    return (RunWalk){
        runs->kind, size, o->extent.count, {o->a_strides, o->b_strides}, o->extent.count};
}

static void fit_floats(Problem *p, const Refit *refit, void *params) {
    FloatRuns *f = params;
    RunWalk walk = plan_runs(p, &f->pair.operands, &f->runs);
    if (refit->macro)
        f->runs.routine = lower_routine(
            p->l, refit->macro, helium_float_runs(p->l->region, &walk, f->pair.low, f->pair.high));
}

static void fit_quantized(Problem *p, const Refit *refit, void *params) {
    QuantizedRuns *q = params;
    RunWalk walk = plan_runs(p, &q->pair.operands, &q->runs);
    if (!refit->macro) return;
    bool helium = strcmp(refit->macro, "INGOT_HELIUM") == 0;
    q->runs.routine = lower_routine(
        p->l, refit->macro,
        (helium ? helium_integer_runs : dsp_integer_runs)(p->l->region, &walk, &q->pair));
}

static int32_t result_shift(const Problem *p) {
    Quant a = p->node->inputs[0]->quant, b = p->node->inputs[1]->quant;
    Factor factor = p->kind == BINARY_MUL ? factor_of(a.scale * b.scale / p->y->quant.scale)
                                          : add_factors(p->node).out;
    return -factor.exponent;
}

static bool scales_down(const Problem *p) {
    return result_shift(p) >= 0;
}

static bool suits_dsp(const Problem *p) {
    return scales_down(p) && (result_shift(p) <= LONGEST_PRODUCT_SHIFT || !p->y->quant.zero);
}

/* Indices and the like are too few to be worth a copy of their kernel. */
static bool is_large(const Problem *p) {
    return tensor_count(p->y) >= 256;
}

static bool rescales_narrowly(const Problem *p) {
    const Attributes *a = &p->node->attributes;
    if (a->convert.raw || convert_flips_sign(p->node)) return false;
    if (p->x->type == TYPE_F32 || p->y->type == TYPE_F32) return true;
    double factor = a->convert.factor;
    return (factor != 0 ? factor : (double)p->x->quant.scale / p->y->quant.scale) < 4096;
}

static void lower_conversion(Problem *p, const Method *method) {
    static const Refit quantize = {34, .kernel = &kernel_narrow_quantize},
                       dequantize = {13, .kernel = &kernel_narrow_dequantize},
                       requantize = {17, .kernel = &kernel_narrow_requantize};
    (void)method;
    refit_lower_as(p, p->x->type == TYPE_F32   ? &quantize
                      : p->y->type == TYPE_F32 ? &dequantize
                                               : &requantize);
}

enum {
    SUMS_AND_PRODUCTS = KIND(BINARY_ADD) | KIND(BINARY_SUB) | KIND(BINARY_MUL),
    FLOAT_KINDS = SUMS_AND_PRODUCTS | KIND(BINARY_MIN) | KIND(BINARY_MAX) | KIND(BINARY_PRELU),
    QUANTIZED_KINDS = SUMS_AND_PRODUCTS | KIND(BINARY_SQUARED_DIFFERENCE),
    FLOATS = WITH_FLOAT32 | WITH_ANY_OPERANDS,
    QUANTIZED = WITH_INT8 | WITH_INT16 | WITH_ANY_OPERANDS,
};

const Method mcu_runs[] = {
    REFIT("helium-runs", OP_BINARY, FLOAT_KINDS, FLOATS, HAS_HELIUM, 2, &kernel_runs_f32,
          "INGOT_HELIUM_FLOAT", fit_floats),
    REFIT("c-runs", OP_BINARY, FLOAT_KINDS | KIND(BINARY_DIV), FLOATS, OWN_CODE, 8,
          &kernel_runs_f32, NULL, fit_floats),
    REFIT("helium-runs", OP_BINARY, QUANTIZED_KINDS, QUANTIZED, HAS_HELIUM, 7,
          &kernel_runs_quantized, "INGOT_HELIUM", fit_quantized, scales_down),
    REFIT("dsp-runs", OP_BINARY, QUANTIZED_KINDS, QUANTIZED, HAS_DSP | OWN_CODE, 15,
          &kernel_runs_quantized, "INGOT_DSP", fit_quantized, suits_dsp),
    REFIT("c-runs", OP_BINARY, QUANTIZED_KINDS, QUANTIZED, OWN_CODE, 30, &kernel_runs_quantized,
          NULL, fit_quantized, scales_down),
    {"c-runs", OP_CONVERT, ANY_KIND, WITH_FLOAT32 | WITH_INT8 | WITH_UINT8 | WITH_INT16, OWN_CODE,
     refit_cost, lower_conversion, &(const Refit){.cycles = 20, .takes = rescales_narrowly}},
    REFIT("c-fitted", OP_BINARY, SUMS_AND_PRODUCTS, WITH_INT32 | WITH_UNSCALED | WITH_ANY_OPERANDS,
          OWN_CODE, 10, .takes = is_large),
    REFIT("c-fitted", OP_CONVERT, ANY_KIND,
          WITH_FLOAT32 | WITH_INT8 | WITH_INT16 | WITH_INT32 | WITH_UNSCALED, OWN_CODE, 25,
          .takes = is_large),
    {0},
};
