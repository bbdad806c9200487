#include "backend/coded/inner.h"

Lowering lowering_apart(const Lowering *l, Region *region) {
    Lowering apart = *l;
    apart.region = region;
    apart.constants = NEW(region, ConstantPool);
    memset(&apart.calls, 0, sizeof apart.calls);
    return apart;
}

Inner inner_new(Problem problem, int32_t tile_channels) {
    Inner inner = {.lowering = lowering_apart(problem.l, problem.l->region)};
    problem.l = &inner.lowering;
    problem.conv.tile_channels = tile_channels;
    const Method *method = method_choose(&problem);
    if (method == &portable_method) return inner;
    method_lower(&problem, method);
    inner.call = inner.lowering.call;
    return inner;
}

const ConstantData *inner_constant(const Inner *inner, const void *pointer) {
    return map_get_bytes(&inner->lowering.constants->by_address, &pointer, sizeof pointer);
}

const void *inner_keep(Lowering *l, const Inner *inner, const void *pointer) {
    const ConstantData *c = inner_constant(inner, pointer);
    if (!c) return NULL;
    if (c->routine_for) return lower_routine(l, c->routine_for, c->data);
    return lower_constant_aligned(l, c->type, c->data, c->bytes / type_size(c->type), c->alignment);
}

static void keep_constants(Lowering *l, const Inner *inner, const Layout *layout, uint8_t *value,
                           const void *dropped) {
    if (layout->kind == LAYOUT_POINTER) {
        const void **pointer = (const void **)value;
        *pointer = *pointer == dropped ? NULL : inner_keep(l, inner, *pointer);
    }
    for (int i = 0; i < layout->field_count; i++)
        keep_constants(l, inner, layout->fields[i].layout(), value + layout->fields[i].offset,
                       dropped);
}

static void *moved(const void *field, const Call *from, const Call *to) {
    if (!field) return NULL;
    return (uint8_t *)to->params + ((const uint8_t *)field - (const uint8_t *)from->params);
}

void *inner_adopt(Lowering *l, const Inner *inner, const Kernel *kernel, const void *dropped) {
    const Call *from = inner->call;
    void *params = lower_begin(l, kernel, from->rows);
    Call *call = l->call;
    *call = *from;
    call->kernel = kernel;
    call->params = memcpy(params, from->params, from->kernel->params()->size);
    call->method = l->method;
    l->absorbed = inner->lowering.absorbed;
    for (Access *a = call->accesses; a < call->accesses + call->access_count; a++) {
        a->view = moved(a->view, from, call);
        a->pixel_step = moved(a->pixel_step, from, call);
    }
    keep_constants(l, inner, from->kernel->params(), params, dropped);
    return params;
}
