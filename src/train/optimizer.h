/* An optimiser's update, as nodes over all the trained weights in one array. */
#pragma once

#include "build/compose.h"
#include "train/recipe.h"

/* TensorFlow keeps the gradient by an embedding as a slice for each use of a row, and Keras does
 * not always add those up first. */
typedef struct {
    Shape shape;    /* of the weight */
    Tensor *values; /* NULL if no loss depends on the weight */
    Tensor *rows;   /* NULL, or the row that each slice of `values` belongs to */
} Gradient;

/* Whether slices would give another result than their sum. */
bool optimizer_minds_slices(const Optimizer *optimizer);
/* The next weights. `step` is the float count of steps that are done. The optimiser's own arrays
 * are added as state, named "moment_1" and so on. */
Tensor *optimizer_update(Builder *b, const Optimizer *optimizer, Tensor *step, Tensor *weights,
                         Gradient *gradients, int count);
