#pragma once

#include "graph/graph.h"

Clamp clamp_composed(Clamp first, Clamp second);
/* If the node does nothing but clamp one of `inputs`, that one, with the bounds; else NULL. */
Tensor *as_clamp(const Node *node, Tensor **inputs, Clamp *clamp);
