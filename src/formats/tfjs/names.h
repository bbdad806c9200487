/* The names that give weights their meaning: of the classes, and of the inputs' columns. They are
 * the `labels` of a graph's ports, and are saved with a model and with a checkpoint. */
#pragma once

#include "codec/json.h"
#include "graph/graph.h"

/* A name for each value along the last axis, or two for a single probability. */
bool labels_fit(Strings labels, const Tensor *output);
/* Names the ports that the object has fitting names for, and leaves the others as they are. */
void names_read(Region *region, const json_t *object, const Graph *graph);
void names_write(Region *region, const Graph *graph, json_t *object);
