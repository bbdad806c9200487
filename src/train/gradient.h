/* Reverse-mode differentiation. A tape replays a graph into a builder, and then adds the nodes that
 * carry gradients from its outputs back to its inputs. */
#pragma once

#include "build/compose.h"

/* The arrays are by the id of a tensor of `graph`. */
typedef struct {
    const Graph *graph;
    Tensor **values;    /* in the graph being built. The caller sets the inputs' */
    Tensor **gradients; /* NULL for zero */
    bool *needed; /* it depends on an input whose gradient is wanted; the caller marks those */
    /* It is the same in every trip of a loop that the caller builds, and is made by `outer`. The
     * caller marks the inputs that are. */
    bool *invariant;
    Builder *outer;
    Tensor *
        *histories; /* of a value that a scan carries, by its result: what each trip started with */
} Tape;

typedef enum { NODES_VARYING, NODES_INVARIANT } NodeSet;

Tape *tape_new(Builder *outer, const Graph *graph);
/* Call it on the invariant nodes first, and tape_backward on them last. */
void tape_forward(Builder *b, Tape *tape, NodeSet set);
void tape_backward(Builder *b, Tape *tape, NodeSet set);

Tensor *tape_value(const Tape *tape, Tensor *tensor);
bool tape_needs(const Tape *tape, const Tensor *tensor);
/* Adds to a tensor's gradient, if that is needed. */
void tape_add(Builder *b, Tape *tape, const Tensor *tensor, Tensor *gradient);
/* With zeros spelt out. */
Tensor *tape_gradient(Builder *b, const Tape *tape, const Tensor *tensor);

Tensor *build_zeros(Builder *b, Shape shape);
/* The pieces back to back, and then zeros. */
Tensor *build_joined(Builder *b, Tensors pieces, Shape shape);
/* Zeros, with each slice added to the row that a gather by `rows` reads. */
Tensor *build_row_sums(Builder *b, Shape shape, Tensor *rows, Tensor *slices);
/* Carries a sum through a loop, and returns what scan_last takes for its total. */
Tensor *scan_total(Builder *outer, Scan *scan, int32_t trips, Tensor *term);
