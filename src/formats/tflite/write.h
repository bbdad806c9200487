/* Writes a graph as a .tflite file of builtin operators. */
#pragma once

#include "graph/graph.h"

typedef struct {
    /* The graph was read from such a file, and its integers must stay as they are. Otherwise a
     * table may become the activation that is within a step or two of it. */
    bool exact;
    bool narrow_weights; /* float weights that lie on a grid of few bits are stored so */
} TfliteOptions;

typedef struct {
    const char *name;
    int count, in_float; /* the latter neither read nor write integers */
} OperatorCount;

typedef struct {
    Bytes bytes;
    LIST(OperatorCount *) operators; /* in the order of their first use */
    Strings notes;
} TfliteFile;

/* The graph is frozen. An error names the layer that cannot be written. */
bool tflite_write(Region *region, const Graph *graph, TfliteOptions options, TfliteFile *file,
                  Error *error);
