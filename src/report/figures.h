/* What a program spends on each of the source file's layers. */
#pragma once

#include "plan/program.h"

enum { SLOW_PERCENT = 5 };

typedef struct {
    int64_t executed_macs, weights_bytes;
    double cost;        /* estimated cycles */
    int32_t live_bytes; /* the most that is alive while it runs; 0 if it was optimised away */
    /* Of its costliest step, or of the step that it was fused into: a tuned method's name,
     * "portable", or "none" if it takes no step. */
    const char *method;
    double method_cost;
    bool is_slow; /* it takes a portable kernel, and over SLOW_PERCENT of the program's time */
} LayerFigures;

/* The row of a step: the position of its main layer, or the count of layers if the compiler added
 * it. */
int step_row(const Model *model, const Step *step);
/* By that row. */
const LayerFigures *layer_figures(Region *region, const Model *model, const Program *program);

typedef struct {
    int64_t params, param_bytes, macc;
} ModelTotals;

ModelTotals model_totals(const Model *model);
