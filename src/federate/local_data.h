/* The user's own samples, prepared as every client of the task prepares them. */
#pragma once

#include "federate/task.h"
#include "train/dataset.h"

typedef enum { SCALING_OF_TASK, SCALING_NONE, SCALING_STANDARD } Scaling;

typedef struct {
    Dataset dataset;
    const char *summary; /* what is taken from the files, and how it is scaled; printable */
    /* If a table is standardised, what is taken from each of the model's inputs, and what then
     * divides it. Otherwise NULL. */
    double *means, *deviations;
    int32_t width;
} LocalData;

/* `graph` is the learner's, whose ports get the names of the columns or the classes. */
bool local_data_open(Region *region, const Task *task, const char *path, Scaling scaling,
                     const Graph *graph, LocalData *data, Error *error);
