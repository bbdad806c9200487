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

static bool is_float_or_byte(const Tensor *tensor) {
    return tensor->type == TYPE_F32 || type_size(tensor->type) == 1;
}

static bool twin_takes(const Call *call) {
    if (is_a(call, "FloatPair") || is_a(call, "QuantizedPair")) {
        const Operands *o = call->params;
        return (uint32_t)o->a_strides.step <= 1 && (uint32_t)o->b_strides.step <= 1;
    }
    if (is_a(call, "Conversion")) {
        const Tensor *in = call->node->inputs[0], *out = call->node->outputs[0];
        return is_float_or_byte(in) && is_float_or_byte(out) && !in->quant.scales;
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

void lower_to_twins(Lowering *l, const Build *build) {
    int first = l->calls.count;
    operator_of(l->node->op)->lower(l);
    for (int i = first; i < l->calls.count; i++) {
        Call *call = l->calls.items[i];
        const char *name = region_format(l->region, "vector_%s", call->kernel->name);
        const Kernel *twin = build_kernel(l->region, build, name, call->kernel->params);
        if (!twin || !twin_takes(call)) continue;
        call->kernel = twin;
        call->cost.row /= build->lanes;
        if (is_a(call, "Matmul") && ((const Matmul *)call->params)->m == 1)
            call->cost.tile_rows = build->tile_pixels;
        call->specialise = false;
    }
}
