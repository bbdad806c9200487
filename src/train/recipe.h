/* How to train: the losses and the optimiser, with the meanings that their framework gives them. */
#pragma once

#include "formats/keras/source.h"

typedef enum { LOSS_CATEGORICAL, LOSS_BINARY, LOSS_SQUARED, LOSS_ABSOLUTE, LOSS_ABSENT } LossKind;

/* A sparse loss is a categorical one: class numbers become one-hot rows as they are read. */
typedef struct {
    LossKind kind;
    const char *name;
    bool is_sparse, from_logits;
    bool undoes_activation; /* it takes the input of a last sigmoid or softmax for the logits */
    bool adds_epsilon;      /* to a probability before its logarithm, as Keras 2's binary one */
    double smoothing, weight;
} LossFunction;

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAM, OPTIMIZER_RMSPROP } OptimizerKind;

/* Whose formulas an optimiser has. The legacy ones are those of Keras before 2.11. */
typedef enum { DIALECT_KERAS_2, DIALECT_LEGACY, DIALECT_KERAS_3, DIALECT_TFJS } OptimizerDialect;

/* A number that is 0 is off. The switches are 0 or 1. */
typedef struct {
    OptimizerKind kind;
    OptimizerDialect dialect;
    const char *name;
    double rate, decay_rate, decay_steps, staircase; /* the rate decays exponentially */
    double inverse_decay;                            /* ...or as 1 / (1 + this * step) */
    double momentum, nesterov, beta_1, beta_2, amsgrad, rho, centered, epsilon;
    double weight_decay;
    double clip_value, clip_norm, global_clip_norm; /* they act in this order */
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

/* Sets the losses and the optimiser. `graph` is the source's. */
bool recipe_read(Region *region, const KerasSource *source, const Graph *graph,
                 const Overrides *overrides, Recipe *recipe, Error *error);
/* Reads a weight's regulariser, which may be NULL. */
bool regularizer_read(Region *region, const json_t *json, double *l1, double *l2, Error *error);
