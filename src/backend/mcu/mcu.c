#include "backend/mcu/mcu.h"

#include "backend/mcu/thumb/routines.h"
#include "base/arithmetic.h"

/* Working memory is a share of the largest tensor, within bounds. */
static int32_t scratch_allowance(const Lowering *l, Level level) {
    enum { LEAST = 256, BALANCED = 2048, FASTEST = 12288 };
    const Graph *graph = l->node->outputs[0]->graph;
    int32_t largest = 0;
    for (int i = 0; i < graph->tensors.count; i++)
        largest = MAX(largest, tensor_bytes(graph->tensors.items[i]));
    if (l->little_ram) return clamp_i32(largest / 48, LEAST, BALANCED);
    return level == LEVEL_TIME ? clamp_i32(largest, BALANCED, FASTEST)
                               : clamp_i32(largest / 6, LEAST, 2 * BALANCED);
}

bool device_lower(Lowering *l, const PlanOptions *options) {
    return device_lower_tiled(l, options, 0);
}

bool device_lower_tiled(Lowering *l, const PlanOptions *options, int32_t tile_channels) {
    Device d = {l, options->target->details, options->small_code, 0, tile_channels};
    switch (l->node->op) {
    case OP_CONV:
        d.scratch_bytes = scratch_allowance(l, options->level);
        return l->node->attributes.conv.groups == 1 ? device_lower_conv(&d)
                                                    : device_lower_depthwise(&d);
    case OP_BINARY: return device_lower_pairs(&d);
    case OP_REDUCE: return device_lower_reduce(&d);
    case OP_POOL: return device_lower_pool(&d);
    default: return false;
    }
}

bool device_has_routines(const Device *d) {
    return d->core->helium || (d->core->dsp && !d->small_code);
}

double device_portable_cost(const Device *d, bool floats) {
    return floats ? d->core->float_cost : d->core->int_cost;
}

Gathering device_gathering(const Device *d, bool routines, int32_t bytes, int32_t to_step,
                           int32_t form) {
    Gathering gathering = {NULL, bytes, to_step, form};
    bool vectors = d->core->helium && form == GATHER_BYTES;
    if (routines)
        gathering.routine = lower_routine(d->l, vectors ? "INGOT_HELIUM" : "INGOT_DSP",
                                          gather_routine(d->l->region, &gathering, vectors));
    return gathering;
}
