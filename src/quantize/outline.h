/* A graph with the bodies of its loops, as one list of nodes and one numbering of tensors. */
#pragma once

#include "base/map.h"
#include "graph/graph.h"

typedef struct {
    const Graph *graph;
    LIST(const Node *) nodes; /* a loop comes just before the nodes of its body */
    Tensors tensors;
    LIST(int64_t) repeats; /* by tensor: how many values it has in one run */
    Map firsts;            /* by graph, the number of its first tensor */
} Outline;

Outline *outline_new(Region *region, const Graph *graph);
/* Of a tensor that is not fixed. */
int outline_index(const Outline *outline, const Tensor *tensor);
bool outline_in_loop(const Outline *outline, const Node *node);
