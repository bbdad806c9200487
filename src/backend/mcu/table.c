/* Int8 tables. */
#include "runtime/mcu/table.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/routines.h"

DEFINE_LAYOUT(ByteTable, BYTE_TABLE_FIELDS)
DEFINE_KERNEL(look_up_bytes, ByteTable)

typedef struct {
    const char *(*generator)(Region *region);
    const char *macro;
    double value; /* in cycles */
} Loop;

static Cost estimate(const Problem *p, const Loop *loop) {
    return (Cost){CODE_FETCH_CYCLES / 3, loop->value * tensor_bytes(p->y) / shape_rows(p->y->shape),
                  1};
}

static double cost(Problem *p, const Method *method) {
    return cost_of_rows(estimate(p, method->details), shape_rows(p->y->shape));
}

static void lower(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    const Loop *loop = method->details;
    ByteTable *p = lower_begin(l, &kernel_look_up_bytes, shape_rows(problem->y->shape));
    p->count = tensor_bytes(problem->y) / l->call->rows;
    /* So aligned, it just fits a flash cache of 256 bytes. */
    p->table =
        lower_constant_aligned(l, TYPE_I8, tensor_data(problem->node->inputs[1]), TABLE_BYTES, 8);
    if (loop->generator) p->routine = lower_routine(l, loop->macro, loop->generator(l->region));
    lower_read_rows(l, &p->in, problem->x, true);
    lower_write(l, &p->out);
    l->call->cost = estimate(problem, loop);
}

const Method mcu_tables[] = {
    {"helium-table", OP_LOOKUP, ANY_KIND, WITH_INT8, HAS_HELIUM, cost, lower,
     &(const Loop){helium_table, "INGOT_HELIUM", 1}},
    {"dsp-table", OP_LOOKUP, ANY_KIND, WITH_INT8, HAS_DSP | OWN_CODE, cost, lower,
     &(const Loop){dsp_table, "INGOT_DSP", 3.6}},
    {"c-table", OP_LOOKUP, ANY_KIND, WITH_INT8, 0, cost, lower, &(const Loop){NULL, NULL, 6}},
    {0},
};
