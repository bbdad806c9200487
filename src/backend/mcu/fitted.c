/* Portable kernels whose time goes on being general: on sizes, steps and shifts that are constants
 * in any one layer. Each call gets a copy that the C compiler fits to them. */
#include "backend/mcu/mcu.h"

/* A bound that lets any kernel of the operator's own win. */
static double cost(Problem *p, const Method *method) {
    (void)method;
    return 10 * CODE_FETCH_CYCLES + 100 * (double)tensor_count(p->y);
}

static void lower(Problem *p, const Method *method) {
    int first = p->l->calls.count;
    portable_method.lower(p, method);
    for (int i = first; i < p->l->calls.count; i++) p->l->calls.items[i]->specialise = true;
}

#define FITTED(name, op, kinds, handles) \
    { name, op, kinds, handles, OWN_CODE, .cost = cost, .lower = lower }

enum { ANY_DATA = WITH_FLOAT32 | WITH_INT8 | WITH_UINT8 | WITH_INT16 };

const Method mcu_fitted[] = {
    FITTED("fitted-copy", OP_COPY, ANY_KIND, ANY_DATA),
    FITTED("fitted-copy", OP_CONCAT, ANY_KIND, ANY_DATA),
    FITTED("fitted-copy", OP_PAD, ANY_KIND, ANY_DATA),
    FITTED("fitted-resize", OP_RESIZE, ANY_KIND, WITH_FLOAT32 | WITH_INT8 | WITH_INT16),
    {0},
};
