/* Runs a graph on the generic target, whose plain C gives the same values on every machine, and
 * shows those of chosen tensors. */
#pragma once

#include "exec/invoke.h"

typedef struct {
    const Graph *graph;
    Machine *machine;
    int *output_of; /* by tensor id */
    void **inputs;
} Observer;

/* The tensors are of the graph itself, not of a loop's body. NULL after an error. */
Observer *observer_new(Region *region, const Graph *graph, Tensors watched, Error *error);
/* State carries over from one run to the next. */
void observer_run(Observer *observer, Batch batch, int64_t sample);
/* A watched tensor's elements, until the next run. */
const void *observer_value(const Observer *observer, const Tensor *tensor);
/* The real value of one of them. */
double observed_real(const Tensor *tensor, const void *value, int64_t index);
/* The multiplications of one run. */
int64_t observer_work(const Observer *observer);
/* The real values of the tensors, back to back, for `count` samples spread over the batch. */
float *observe_all(Region *region, const Graph *graph, Tensors watched, Batch batch, int64_t count,
                   Error *error);
