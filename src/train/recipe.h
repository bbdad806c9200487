/* How to train: the losses and the optimiser, with Keras's meanings. */
#pragma once

#include "codec/json.h"
#include "graph/graph.h"

typedef enum { LOSS_CATEGORICAL, LOSS_BINARY, LOSS_SQUARED, LOSS_ABSOLUTE } LossKind;

/* A sparse loss is the categorical one: class numbers become one-hot rows as they are read. */
typedef struct {
    LossKind kind;
    const char *name;
    bool from_logits;
    double smoothing, weight;
} LossFunction;

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAM, OPTIMIZER_RMSPROP } OptimizerKind;

/* A number that is 0 is off. The switches are 0 or 1. */
typedef struct {
    OptimizerKind kind;
    bool is_legacy; /* of Keras before 2.11, whose RMSprop adds epsilon outside the root */
    const char *name;
    double rate, decay_rate, decay_steps, staircase; /* the rate decays exponentially */
    double inverse_decay;                            /* ...or as 1 / (1 + this * step) */
    double momentum, nesterov, beta_1, beta_2, amsgrad, rho, centered, epsilon;
    double weight_decay, clip_value, clip_norm, global_clip_norm;
} Optimizer;

typedef struct {
    LIST(LossFunction) losses; /* by output */
    Optimizer optimizer;
    uint32_t seed;
    double dropout;       /* in place of every layer's rate, unless it is negative */
    bool stores_unbiased; /* the moving variance of images takes Bessel's correction, as in Keras 2
                           */
} Recipe;

/* The user's say. NULL, or a negative number, leaves a thing as the model has it. */
typedef struct {
    const char *loss, *optimizer;
    bool from_logits;
    double rate, decay_rate, decay_steps, momentum, weight_decay;
} Overrides;

/* Sets the losses and the optimiser. `config` is a model's training configuration, or NULL. */
bool recipe_read(Region *region, const json_t *config, const Graph *graph,
                 const Overrides *overrides, Recipe *recipe, Error *error);
/* Reads a weight's regulariser, which may be NULL. */
bool regularizer_read(Region *region, const json_t *json, double *l1, double *l2, Error *error);
