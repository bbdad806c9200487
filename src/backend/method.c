#include "backend/method.h"

#include "backend/target.h"
#include "ops/table.h"

#include <float.h>

static double last_resort(Problem *p, const Method *method) {
    (void)p, (void)method;
    return DBL_MAX;
}

static void lower_portable(Problem *p, const Method *method) {
    (void)method;
    operator_of(p->node->op)->lower(p->l);
}

const Method portable_method = {.cost = last_resort, .lower = lower_portable};

double method_cost(Problem *p, const Method *method) {
    const PlanOptions *options = p->options;
    unsigned abilities = options->target->abilities | (options->small_code ? 0 : OWN_CODE);
    bool claims = method->op == p->node->op && method->kinds & KIND(p->kind) &&
                  !(p->needs & ~method->handles) && !(method->requires & ~abilities);
    return claims || method == &portable_method ? method->cost(p, method) : DECLINED;
}

const Method *method_choose(Problem *p) {
    const PlanOptions *options = p->options;
    const Method *best = &portable_method;
    double least = method_cost(p, best);
    if (options->plain) return best;
    for (const Method *const *family = options->target->methods; family && *family; family++)
        for (const Method *method = *family; method->name; method++) {
            double cost = method_cost(p, method);
            if (cost < DECLINED && method == options->preferred) return method;
            if (cost < least) least = cost, best = method;
        }
    return best;
}

void method_lower(Problem *p, const Method *method) {
    p->l->method = method->name;
    method->lower(p, method);
}

double cost_of_rows(Cost cost, int32_t rows) {
    return cost.call + cost.row * (double)round_up(rows, MAX(cost.tile_rows, 1));
}
