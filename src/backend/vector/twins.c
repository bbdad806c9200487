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
    if (is_a(call, "FloatPair") || is_a(call, "QuantizedPair")) {
        const Operands *o = call->params;
        return (uint32_t)o->a_strides.step <= 1 && (uint32_t)o->b_strides.step <= 1;
    }
    if (is_a(call, "Copy")) {
        const Copy *copy = call->params;
        return copy->size == 4 && copy->out_strides.step == 1;
    }
    if (is_a(call, "Pooling")) {
        const Geometry *g = &((const Pooling *)call->params)->geometry;
        return (int64_t)g->height * g->width < MOST_AVERAGED;
    }
    if (is_a(call, "Reduction") && call->node->inputs[0]->type != TYPE_F32) {
        const Reduction *r = call->params;
        return r->width == 1 && (call->node->op != OP_POOL || r->total < MOST_AVERAGED);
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
    Lowering trial = {.region = p->l->region, .little_ram = p->l->little_ram, .node = p->node};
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

enum { WORDS = WITH_FLOAT32 | WITH_INT32 | WITH_UNSCALED, BYTES = WITH_INT8 | WITH_UINT8 };

const Method vector_twins[] = {
    TWIN(OP_UNARY, WITH_FLOAT32),
    TWIN(OP_BINARY, WITH_FLOAT32 | WITH_INT8 | WITH_ANY_OPERANDS),
    TWIN(OP_CONVERT, WITH_FLOAT32 | BYTES),
    TWIN(OP_RESIZE, WITH_FLOAT32 | WITH_INT8),
    TWIN(OP_POOL, WITH_FLOAT32 | WITH_INT8 | WITH_ANY_WINDOW),
    TWIN(OP_REDUCE, WITH_FLOAT32 | WITH_INT8 | WITH_ANY_AXES),
    TWIN(OP_COPY, WORDS),
    TWIN(OP_CONCAT, WORDS),
    TWIN(OP_MATMUL, WITH_FLOAT32),
    TWIN(OP_SOFTMAX, WITH_FLOAT32),
    TWIN(OP_LAYER_NORM, WITH_FLOAT32),
    TWIN(OP_TAPS, WITH_FLOAT32),
    TWIN(OP_GATE, WITH_FLOAT32),
    {0},
};
