/* Post-training quantisation. measure.c watches the float graph on the samples. pairs.c rounds the
 * weights, and puts a quantise and a dequantise on each tensor of the nodes that are to be integer
 * ones, which fuse_own_pairs then makes so. quantize.c and budget.c choose each node's precision.
 *
 * The sites of this change (trials.h) are the outline's nodes, then the inputs, then the outputs.
 */
#pragma once

#include "quantize/forms.h"
#include "quantize/trials.h"

typedef struct {
    const Outline *outline;
    Shrunk *shrunk;
    Filters filters;
    Facts measured; /* with the ranges alone */
    int sites;
    /* By site: the least that it may have, and what it had in the last whole graph. */
    Precision *allowed, *taken;
} Quantizer;

/* Sets the ranges, and the filters' moments. What is to be reported goes in `lasting`. */
bool quantizer_measure(Region *region, Region *lasting, Quantizer *q,
                       const Calibration *calibration, Error *error);
/* The graph with these precisions, or where a node cannot have its own with a higher one, which
 * goes in `taken`. `eager` is as for choose_forms. */
const Graph *quantizer_build(Region *region, const Quantizer *q, const Precision *precisions,
                             bool eager, Precision *taken, Error *error);
/* The graph with the loss at only those sites that `tried` marks. */
const Graph *quantizer_try(Region *region, const Quantizer *q, const bool *tried, Error *error);
/* Makes the whole graph `shrunk`'s, and measures it. */
bool quantizer_adopt(Region *region, Quantizer *q, const Judge *judge, Error *error);

/* Raises layers' precisions, where that costs least time, until the options' limits are met or
 * nothing is left to raise. Sets `shares`, by site, to its layer's share of the error. */
bool fit_budget(Region *region, Quantizer *q, const Judge *judge, Progress progress, double *shares,
                Error *error);
/* Leaves in float what makes the model slower on its target than it was. */
bool keep_speed(Region *region, Quantizer *q, const Judge *judge, Error *error);
