/* An optimiser's update, as nodes over all the trained weights in one array. */
#pragma once

#include "build/compose.h"
#include "train/recipe.h"

/* One tensor's gradient, after the clipping that is by tensor. */
Tensor *optimizer_clip(Builder *b, const Optimizer *optimizer, Tensor *gradient);
/* The next weights. `step` is the float count of steps that are done. The optimiser's own arrays
 * are added as state, named "moment_1" and so on. */
Tensor *optimizer_update(Builder *b, const Optimizer *optimizer, Tensor *step, Tensor *weights,
                         Tensor *gradient);
