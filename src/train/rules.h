/* The gradient of each operator. */
#pragma once

#include "build/compose.h"

/* A node, as the graph being built has it. */
typedef struct {
    Builder *b, *outer;
    const Node *node;
    Tensor *const *x; /* its inputs */
    Tensor *y, *dy;   /* its result, and the gradient by that before any clamp */
} Backward;

/* The gradient by input `index`; NULL, with no error, if the operator has none. */
Tensor *gradient_rule(const Backward *back, int index);
/* The gradient by what a clamp was applied to, from that by its result y. */
Tensor *gradient_of_clamp(Builder *b, Clamp clamp, Tensor *y, Tensor *dy);
