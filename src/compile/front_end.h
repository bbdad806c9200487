/* --front-end: one model of two, which takes what the front end takes. */
#pragma once

#include "graph/graph.h"

/* The front end feeds the model's first input. If it gives only one frame of that, it is run on
 * frames `step` samples apart; otherwise `step` is 0. NULL after an error. */
const Model *join_front_end(Region *region, const Model *front, const Model *model, int32_t step,
                            Error *error);
