/* Methods whose kernel touches the same rows as the portable one, and has parameters that begin
 * with that one's. */
#pragma once

#include "backend/mcu/mcu.h"

/* The `details` of such a method. */
typedef struct Refit {
    double cycles; /* for an element; of floats, with an FPU */
    /* NULL keeps the portable kernel, in a copy that is compiled for the layer. */
    const Kernel *kernel;
    const char *macro; /* where its routines are built; NULL if it has none */
    /* Fills in the rest of the parameters. This and the next may be NULL. */
    void (*fit)(Problem *p, const struct Refit *refit, void *params);
    bool (*takes)(const Problem *p);
} Refit;

double refit_cost(Problem *p, const Method *method);
void refit_lower(Problem *p, const Method *method);
/* The second, by a Refit that is not the row's own. */
void refit_lower_as(Problem *p, const Refit *refit);
/* States the cost of the latest call. */
void refit_work(Problem *p, const Refit *refit);

#define REFIT(name, op, kinds, handles, requires, ...)                                \
    {                                                                                 \
        name, op, kinds, handles, requires, refit_cost, refit_lower, &(const Refit) { \
            .cycles = __VA_ARGS__                                                     \
        }                                                                             \
    }
