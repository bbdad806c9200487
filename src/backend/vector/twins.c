/* Most vector kernels need no packing. Each is the twin of a portable one: it has the same
 * parameters, touches the same rows, and is named after it. */
#include "backend/vector/vector.h"

#include "ops/table.h"
#include "runtime/portable/binary.h"
#include "runtime/portable/matmul.h"
#include "runtime/portable/move.h"
#include "runtime/portable/reduce.h"

enum { MOST_AVERAGED = 1 << 15 }; /* see vi_average */

static bool is_a(const Call *call, const char *params) {
    return strcmp(call->kernel->params()->name, params) == 0;
}

static bool twin_takes(const Call *call) {
    if (is_a(call, "FloatPair") || is_a(call, "QuantizedPair") || is_a(call, "IntegerPair")) {
        const Operands *o = call->params;
        return (uint32_t)o->a_strides.step <= 1 && (uint32_t)o->b_strides.step <= 1;
    }
    if (is_a(call, "Copy") || is_a(call, "Padding")) {
        const Copy *copy = call->params;
        return copy->size <= 4 && copy->out_strides.step == 1;
    }
    if (is_a(call, "Pooling")) {
        const Geometry *g = &((const Pooling *)call->params)->geometry;
        return (int64_t)g->height * g->width < MOST_AVERAGED;
    }
    if (strcmp(call->kernel->name, "reduce_pool_average") == 0)
        return ((const Reduction *)call->params)->total < MOST_AVERAGED;
    if (is_a(call, "Conversion")) {
        /* Scaled words may pass 32 bits on the way. */
        const Tensor *x = call->node->inputs[0], *y = call->node->outputs[0];
        return !(x->type == TYPE_I32 && x->quant.zero) &&
               !(y->type == TYPE_I32 && tensor_is_quantized(y));
    }
    return true;
}

const Kernel *build_kernel(Region *region, const Build *build, const char *name,
                           const Layout *(*params)(void)) {
    for (const BuiltKernel *built = build->kernels; built->name; built++)
        if (strcmp(built->name, name) == 0)
            return region_copy(region, &(Kernel){built->name, params, built->run}, sizeof(Kernel));
    return NULL;
}

void *lower_extended(Problem *p, const char *name, const Layout *(*params)(void)) {
    Lowering *l = p->l;
    operator_of(p->node->op)->lower(l);
    Call *call = l->call;
    uint8_t *extended = region_alloc(l->region, 1, params()->size);
    memcpy(extended, call->params, call->kernel->params()->size);
    for (Access *a = call->accesses; a < call->accesses + call->access_count; a++)
        a->view = (Rows *)(extended + ((uint8_t *)a->view - (uint8_t *)call->params));
    call->kernel = build_kernel(l->region, build_of(p), name, params);
    call->cost.row /= build_of(p)->lanes;
    call->specialise = false;
    return call->params = extended;
}

static Lowering trial_of(const Problem *p) {
    return (Lowering){.region = p->l->region, .little_ram = p->l->little_ram, .node = p->node};
}

double extended_cost(const Problem *p) {
    Lowering trial = trial_of(p);
    operator_of(p->node->op)->lower(&trial);
    if (!twin_takes(trial.call)) return DECLINED;
    trial.call->cost.row /= build_of(p)->lanes;
    return cost_of_rows(trial.call->cost, trial.call->rows);
}

/* Lowers to portable kernels, and swaps each for its twin. Returns how many had one. */
static int swap_twins(Lowering *l, const Build *build) {
    const char *method = l->method;
    int first = l->calls.count, swapped = 0;
    l->method = NULL;
    operator_of(l->node->op)->lower(l);
    for (int i = first; i < l->calls.count; i++) {
        Call *call = l->calls.items[i];
        const char *name = region_format(l->region, "vector_%s", call->kernel->name);
        const Kernel *twin = build_kernel(l->region, build, name, call->kernel->params);
        if (!twin || !twin_takes(call)) continue;
        swapped++;
        call->kernel = twin;
        call->method = method;
        call->cost.row /= build->lanes;
        if (is_a(call, "Matmul") && ((const Matmul *)call->params)->m == 1)
            call->cost.tile_rows = build->tile_pixels;
        call->specialise = false;
    }
    return swapped;
}

static double cost(Problem *p, const Method *method) {
    (void)method;
    Lowering trial = trial_of(p);
    if (!swap_twins(&trial, build_of(p))) return DECLINED;
    double cycles = 0;
    for (int i = 0; i < trial.calls.count; i++)
        cycles += cost_of_rows(trial.calls.items[i]->cost, trial.calls.items[i]->rows);
    return cycles;
}

static void lower(Problem *p, const Method *method) {
    (void)method;
    swap_twins(p->l, build_of(p));
}

#define TWIN(op, handles) \
    { "vector", op, ANY_KIND, handles, 0, cost, lower, NULL }

enum {
    SCALED = WITH_FLOAT32 | WITH_INT8 | WITH_INT16,
    UP_TO_WORDS = SCALED | WITH_UINT8 | WITH_INT32 | WITH_UNSCALED,
};

const Method vector_twins[] = {
    TWIN(OP_UNARY, WITH_FLOAT32),
    TWIN(OP_BINARY, SCALED | WITH_INT32 | WITH_UNSCALED | WITH_ANY_OPERANDS),
    TWIN(OP_CONVERT, UP_TO_WORDS),
    TWIN(OP_LOOKUP, WITH_INT8),
    TWIN(OP_RESIZE, SCALED),
    TWIN(OP_POOL, SCALED | WITH_ANY_WINDOW),
    TWIN(OP_REDUCE, UP_TO_WORDS | WITH_ANY_AXES),
    TWIN(OP_COPY, UP_TO_WORDS),
    TWIN(OP_CONCAT, UP_TO_WORDS),
    TWIN(OP_PAD, UP_TO_WORDS),
    TWIN(OP_GATHER, UP_TO_WORDS),
    TWIN(OP_MATMUL, WITH_FLOAT32),
    TWIN(OP_SOFTMAX, WITH_FLOAT32 | WITH_INT16),
    TWIN(OP_LAYER_NORM, SCALED),
    TWIN(OP_CURVE, WITH_INT16),
    TWIN(OP_LSTM, WITH_INT8 | WITH_INT16),
    TWIN(OP_TAPS, WITH_FLOAT32),
    TWIN(OP_GATE, WITH_FLOAT32),
    {0},
};
