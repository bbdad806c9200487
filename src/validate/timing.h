/* Times a program on this machine. */
#pragma once

#include "exec/invoke.h"

typedef struct {
    int64_t runs;
    double median, least; /* seconds for one inference, with its copies in and out */
    const double *steps;  /* by step, its seconds in one inference, timed in further runs */
} Timing;

/* Runs the batch's first sample again and again, for about `seconds`. */
bool time_program(Region *region, const Program *program, Batch inputs, double seconds,
                  Progress progress, Timing *timing, Error *error);
