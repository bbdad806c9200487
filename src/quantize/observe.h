/* Runs a graph on the generic target, whose plain C gives the same values on every machine, and
 * shows those of chosen tensors. */
#pragma once

#include "exec/invoke.h"
#include "quantize/outline.h"

typedef struct {
    const Outline *outline;
    Machine *machine;
    int *output_of; /* by the outline's index */
    void **inputs;
} Observer;

/* NULL after an error. */
Observer *observer_new(Region *region, const Graph *graph, Tensors watched, Error *error);
/* State carries over from one run to the next. */
void observer_run(Observer *observer, Batch batch, int64_t sample);
/* A watched tensor's elements, until the next run. In a loop, those of each trip follow each other.
 */
const void *observer_value(const Observer *observer, const Tensor *tensor);
int64_t observer_trips(const Observer *observer, const Tensor *tensor);
/* Whether the values of all its trips are few enough to be held. */
bool can_observe(const Outline *outline, const Tensor *tensor);
/* The real value of one of them. */
double observed_real(const Tensor *tensor, const void *value, int64_t index);
/* The multiplications of one run. */
int64_t observer_work(const Observer *observer);
/* The real values of the tensors, back to back, for `count` samples spread over the batch. */
float *observe_all(Region *region, const Graph *graph, Tensors watched, Batch batch, int64_t count,
                   Error *error);
