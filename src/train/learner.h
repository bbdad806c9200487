/* A model made ready for training: a copy of it with the user's changes, and the recipe. */
#pragma once

#include "formats/keras/source.h"
#include "train/objective.h"

typedef struct {
    Overrides overrides;
    uint32_t seed;
    double dropout;     /* negative to leave the rates alone */
    int32_t train_last; /* if not 0, only that many layers learn: the last that have weights */
    int32_t classes;    /* if not 0, the last layer is replaced by a new one of that many outputs */
    bool inexact;       /* go on without the model's features of training that are not supported */
    bool as_tfjs;       /* batch norm is trained as tfjs does it, whatever saved the model */
} LearnerOptions;

typedef struct {
    const Model *model;
    KerasSource *source; /* holds the weights */
    const Graph *graph;  /* for one sample */
    Recipe recipe;
    Strings left_out; /* under `inexact` */
} Learner;

bool learner_open(Region *region, const Model *model, const LearnerOptions *options,
                  Learner *learner, Error *error);

typedef struct {
    const Graph *graph; /* see train/step.h */
    Tensors weights,
        statistics; /* the order of those two arrays; their data is the learner's own */
} TrainingStep;

/* If the samples are independent, the batch is taken in parts whose activations come to about
 * `part_bytes` or less. */
bool learner_step(Region *region, const Learner *learner, int32_t batch, int64_t part_bytes,
                  TrainingStep *step, Error *error);
/* The objective for one sample, with the learner's weights as constants. NULL on an error. */
const Graph *learner_test(Region *region, const Learner *learner, Error *error);
/* See predictor_build. NULL on an error. */
const Graph *learner_predictor(Region *region, const Learner *learner, Error *error);
