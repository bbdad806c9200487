/* Compares two programs of one model tensor by tensor, as they run. */
#pragma once

#include "exec/invoke.h"
#include "validate/metrics.h"

typedef struct {
    const char *name;
    const Tensor *tensor; /* in the plain program */
    const Layer *layer;   /* that makes it; may be NULL */
    Difference difference;
} TracedTensor;

typedef LIST(TracedTensor *) Trace;

/* Lists, in the plain program's order, the tensors that both write outside a loop under the same
 * name and with the same shape. Each program has its own inputs; the first's say how many samples.
 */
bool trace_programs(Region *region, const Program *plain, const Program *compiled,
                    const Batch inputs[2], Trace *trace, Error *error);
