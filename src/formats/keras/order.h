/* The order in which Keras runs the calls of a functional model: those furthest from the outputs
 * first. It shows in results, since one call can take the mask off a tensor that others read. */
#pragma once

#include "base/region.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct Turn {
    LIST(struct Turn *) reads; /* in the order of its arguments */
    int64_t time;              /* the result: a call with a lower one runs earlier */
    int visited, depth, touch;
    bool is_seen;
} Turn;

/* `outputs` stands for the model's caller, and reads the calls that give its outputs. */
void keras_order_calls(Region *region, Turn *outputs);
