/* How far a graph's outputs are from the original's, on calibration samples. */
#pragma once

#include "quantize/shrink.h"

typedef struct Judge {
    const Graph *original;
    Batch batch;
    int64_t samples; /* how many of the batch it uses */
    int64_t stride;  /* the values of all outputs in one sample */
    double work;     /* of one run, roughly in multiplications */
    const float *want;
    const float *labels; /* as in a Calibration */
    uint8_t *parts;      /* for each of those values, which part of its output it is in */
} Judge;

/* NULL after an error. */
Judge *judge_new(Region *region, const Graph *original, const Calibration *given, Error *error);
/* Sets a deviation for each output of a graph that has the original's inputs and outputs. */
bool judge_compare(Region *region, const Judge *judge, const Graph *graph, Deviation *deviations,
                   Error *error);
