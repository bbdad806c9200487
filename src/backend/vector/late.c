#include "backend/vector/late.h"

#include "backend/vector/conv.h"

/* Of the weights packed at a time, which should stay in the second cache. */
enum { BATCH_BYTES = 96 << 10 };

/* A call's parameters, with room after them for what its kernel does not know of. */
typedef struct {
    VectorConv conv;
    const Kernel *kernel;
    Filters filters;
    const Node *node;
    Region *region;
} Late;

static void pack(const Late *late, Lowering *l, Parts panels, VectorConv *p) {
    l->node = late->node;
    Filters f = late->filters;
    f.l = l;
    conv_pack_direct(&f, p, panels);
}

static void run_late(const void *params, uint8_t *arena, int32_t begin, int32_t end) {
    const Late *late = params;
    const int32_t count = conv_panels(&late->filters);
    const int64_t each = div_ceil(tensor_bytes(late->filters.weights), count);
    const int32_t batch = (int32_t)MAX(BATCH_BYTES / each, 1);
    for (int32_t first = 0; first < count; first += batch) {
        Lowering l = {.region = region_child(late->region)};
        VectorConv p = late->conv;
        pack(late, &l, (Parts){first, MIN(first + batch, count)}, &p);
        late->kernel->run(&p, arena, begin, end);
        region_free(l.region);
    }
}

VectorConv *conv_begin_late(const Filters *f, const Kernel *kernel) {
    Lowering *l = f->l;
    Kernel *wrapper = region_copy(l->region, kernel, sizeof *kernel);
    wrapper->run = run_late;
    lower_begin(l, wrapper, f->out_height);
    Late *late = l->call->params = NEW(l->region, Late);
    *late = (Late){.kernel = kernel, .filters = *f, .node = l->node, .region = l->region};
    l->left_unpacked = true;
    return &late->conv;
}

void program_pack_now(Region *region, const Program *program) {
    Lowering l = {.region = region, .constants = NEW(region, ConstantPool)};
    for (int i = 0; i < program->steps.count; i++) {
        Call *call = program->steps.items[i].call;
        if (!call->kernel || call->kernel->run != run_late) continue;
        Late *late = call->params;
        pack(late, &l, (Parts){0, conv_panels(&late->filters)}, &late->conv);
        call->kernel = late->kernel;
    }
}
