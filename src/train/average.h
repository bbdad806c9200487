/* Federated averaging: the weighted mean of copies of one model. */
#pragma once

#include "formats/keras/source.h"

typedef struct {
    const Model *base; /* that the copies were trained from; may be NULL */
    double clip;       /* if not 0, the greatest length of a copy's change from the base */
    double noise;      /* the standard deviation of what is added to the mean */
} AverageOptions;

typedef struct {
    const Model *model;
    double share;  /* the shares add up to 1 */
    double change; /* the result: the length of its change from the base, before clipping */
} Participant;

/* Adds Gaussian noise from the system's random numbers. */
bool add_noise(Region *region, double *values, int64_t count, double deviation, Error *error);
/* A graph with just the ports, each named as by the first model that names it. */
const Graph *average_names(Region *region, const Participant *participants, int count);
/* A copy of the first model's source, with the mean weights. NULL on an error. */
KerasSource *average_models(Region *region, Participant *participants, int count,
                            const AverageOptions *options, Error *error);
