/* Softmax, layer norm and reductions. */
#include "backend/mcu/refit.h"
#include "backend/mcu/thumb/sequences.h"
#include "ops/table.h"

DEFINE_LAYOUT(Normalising, NORMALISING_FIELDS)
DEFINE_LAYOUT(FloatVectors, FLOAT_VECTORS_FIELDS)
DEFINE_LAYOUT(Reduction, REDUCTION_FIELDS)
DEFINE_LAYOUT(VectorSums, VECTOR_SUMS_FIELDS)
DEFINE_LAYOUT(Runs, RUNS_FIELDS)
DEFINE_LAYOUT(Extremes, EXTREMES_FIELDS)
DEFINE_LAYOUT(FixedSoftmax, FIXED_SOFTMAX_FIELDS)
DEFINE_LAYOUT(TabledSoftmax, TABLED_SOFTMAX_FIELDS)
DEFINE_KERNEL(vectors_softmax_i8, TabledSoftmax)
DEFINE_KERNEL(vectors_softmax, FloatVectors)
DEFINE_KERNEL(vectors_layer_norm, FloatVectors)
DEFINE_KERNEL(vectors_sum, VectorSums)
DEFINE_KERNEL(vectors_extremes, Extremes)

/* Each lane keeps a plain running sum. */
static bool suits_lanes(const Problem *p) {
    return shape_last(p->x->shape) <= 4 * SUM_BLOCK;
}

static void fit_normalising(Problem *p, const Refit *refit, void *params) {
    FloatVectors *v = params;
    v->routine = lower_routine(p->l, refit->macro,
                               (p->node->op == OP_SOFTMAX ? helium_softmax : helium_layer_norm)(
                                   p->l->region, &v->normalising));
}

static void fit_exponentials(Problem *p, const Refit *refit, void *params) {
    FloatVectors *v = params;
    v->exps = lower_routine(p->l, refit->macro, fpu_exponentials(p->l->region, &v->normalising));
}

/* A classifier's few values are not worth the whole table. */
static bool fills_table(const Problem *p) {
    return tensor_count(p->x) >= 128 && shape_last(p->x->shape) < 1 << 12;
}

static void lower_byte_softmax(Problem *p, const Method *method) {
    const Refit *refit = method->details;
    Lowering *l = p->l;
    TabledSoftmax *b = lower_begin(l, &kernel_vectors_softmax_i8, shape_rows(p->x->shape));
    FixedSoftmax *s = &b->softmax;
    s->count = shape_last(p->x->shape);
    s->vectors = (int32_t)tensor_count(p->x) / s->count / l->call->rows;
    s->exps = lower_constant(l, TYPE_I32, softmax_exps(l, &s->entries), UINT8_MAX + 1);
    if (refit->macro) {
        b->total = lower_routine(l, refit->macro, helium_exp_total(l->region));
        b->shares = lower_routine(l, refit->macro, helium_exp_shares(l->region));
    }
    lower_read_rows(l, &s->in, p->x, true);
    lower_write(l, &s->out);
    refit_work(p, refit);
}

/* So that the kernel has all of a vector in one row. */
static bool keeps_rows(const Problem *p) {
    return shape_row_axis(p->x->shape) < p->node->attributes.reduce.first;
}

static bool sums_vectors(const Problem *p) {
    return p->needs & WITH_LAST_AXIS && keeps_rows(p);
}

static void fit_sums(Problem *p, const Refit *refit, void *params) {
    VectorSums *v = params;
    v->routine = lower_routine(p->l, refit->macro, helium_sum(p->l->region, v->reduction.width));
}

static bool folds_rows(const Problem *p) {
    return !keeps_rows(p) && shape_row_axis(p->x->shape) < p->node->attributes.reduce.end &&
           tensor_count(p->y) > 1;
}

static void lower_extremes(Problem *p, const Method *method) {
    const Refit *refit = method->details;
    Lowering *l = p->l;
    Extremes *e = lower_begin(l, &kernel_vectors_extremes, shape_rows(p->x->shape));
    e->channels = (int32_t)tensor_count(p->y);
    e->pixels = (int32_t)tensor_count(p->x) / e->channels / l->call->rows;
    e->runs = (Runs){p->kind == REDUCE_MAX ? RUN_MAX : RUN_MIN, .size = type_size(p->x->type)};
    RunWalk walk = {
        e->runs.kind, e->runs.size, e->channels, {{.step = 1}, {.step = 1, .run = e->channels}}, 0};
    if (refit->macro && p->x->type == TYPE_F32)
        e->runs.routine = lower_routine(l, "INGOT_HELIUM_FLOAT",
                                        helium_float_runs(l->region, &walk, -INFINITY, INFINITY));
    else if (refit->macro)
        e->runs.routine =
            lower_routine(l, refit->macro, helium_integer_runs(l->region, &walk, NULL));
    lower_read_rows(l, &e->in, p->x, false);
    lower_write_whole(l, &e->out, ACCESS_SUMS);
    refit_work(p, refit);
}

enum {
    INTEGERS = WITH_INT8 | WITH_INT16,
    NUMBERS = WITH_FLOAT32 | INTEGERS,
    SUMS = KIND(REDUCE_SUM) | KIND(REDUCE_MEAN),
    EXTREMES = KIND(REDUCE_MAX) | KIND(REDUCE_MIN),
    VECTORS = INTEGERS | WITH_LAST_AXIS | WITH_LEADING_AXES,
};

const Method mcu_vectors[] = {
    REFIT("helium-vectors", OP_SOFTMAX, ANY_KIND, WITH_FLOAT32, HAS_HELIUM, 12,
          &kernel_vectors_softmax, "INGOT_HELIUM_FLOAT", fit_normalising, suits_lanes),
    REFIT("fpu-vectors", OP_SOFTMAX, ANY_KIND, WITH_FLOAT32, HAS_FPU, 42, &kernel_vectors_softmax,
          "INGOT_FPU", fit_exponentials, suits_lanes),
    REFIT("c-vectors", OP_SOFTMAX, ANY_KIND, WITH_FLOAT32, 0, 68, &kernel_vectors_softmax),
    {"helium-vectors", OP_SOFTMAX, ANY_KIND, WITH_INT8, HAS_HELIUM, refit_cost, lower_byte_softmax,
     &(const Refit){.cycles = 9, .macro = "INGOT_HELIUM", .takes = fills_table}},
    {"c-vectors", OP_SOFTMAX, ANY_KIND, WITH_INT8, 0, refit_cost, lower_byte_softmax,
     &(const Refit){.cycles = 30, .takes = fills_table}},
    REFIT("c-fitted", OP_SOFTMAX, ANY_KIND, INTEGERS, OWN_CODE, 48),
    REFIT("helium-vectors", OP_LAYER_NORM, ANY_KIND, WITH_FLOAT32, HAS_HELIUM, 6,
          &kernel_vectors_layer_norm, "INGOT_HELIUM_FLOAT", fit_normalising, suits_lanes),
    REFIT("c-fitted", OP_LAYER_NORM, ANY_KIND, NUMBERS, OWN_CODE, 30),
    REFIT("helium-vectors", OP_REDUCE, SUMS, VECTORS, HAS_HELIUM, 1, &kernel_vectors_sum,
          "INGOT_HELIUM", fit_sums, sums_vectors),
    REFIT("c-vectors", OP_REDUCE, SUMS, VECTORS, OWN_CODE, 4, &kernel_vectors_sum,
          .takes = sums_vectors),
    {"helium-vectors", OP_REDUCE, EXTREMES, NUMBERS | WITH_TRAILING_AXES, HAS_HELIUM, refit_cost,
     lower_extremes, &(const Refit){.cycles = 2, .macro = "INGOT_HELIUM", .takes = folds_rows}},
    {"c-vectors", OP_REDUCE, EXTREMES, NUMBERS | WITH_TRAILING_AXES, OWN_CODE, refit_cost,
     lower_extremes, &(const Refit){.cycles = 8, .takes = folds_rows}},
    REFIT("c-fitted", OP_REDUCE, SUMS | EXTREMES,
          NUMBERS | WITH_INT32 | WITH_UNSCALED | WITH_ANY_AXES, OWN_CODE, 14),
    {0},
};
