/* The operator table: all that the compiler knows of an operator is reached through its row. */
#pragma once

#include "base/text.h"
#include "ops/lower.h"

/* A shape rule checks the node's inputs and attributes, and sets each output's type, shape and
 * scale. Later rooms trust whatever it accepts. */
typedef struct {
    const Node *node;
    Tensor *outputs;
    Region *region;
    Error *error;
} Inference;

enum {
    OP_ELEMENTWISE = 1, /* an output element depends on the elements at its own place alone */
    OP_CLAMPS = 2,      /* it honours `clamp` */
    OP_SPATIAL = 4,     /* its kernels take one image at a time */
};

typedef struct {
    const char *name;
    int least_inputs, most_inputs;
    unsigned traits;
    bool (*infer)(const Inference *);
    /* To portable kernels, with their cost. NULL for what the passes or the planner expand. */
    void (*lower)(Lowering *);
    /* Appends the attributes to a text dump. May be NULL. */
    void (*describe)(const Node *, Text *);
    /* The byte offset at which the output can be a view of the first input, or -1. May be NULL. */
    int32_t (*view_offset)(const Node *);
} Operator;

const Operator *operator_of(OpKind op);

/* Checks every node against its shape rule, and that each tensor is made before it is read. */
bool graph_verify(Region *region, const Graph *graph, Error *error);
/* A line for each node, for people and for tests. */
const char *graph_dump(Region *region, const Graph *graph);

/* Runs a node's shape rule, and the checks that all operators share. */
bool operator_infer(const Inference *in);
/* Whether an array of that type and shape is within the limits; if not, with an error. */
bool check_array_size(Region *region, Type type, Shape shape, Error *error);
/* The 256 exponentials of an int8 softmax, as runtime/portable/normalise.h has them. Those past
 * `entries` are 0. */
const int32_t *softmax_exps(const Lowering *l, int32_t *entries);
/* Whether a convert only turns uint8 into int8 of the same real values, or back. */
bool convert_flips_sign(const Node *node);
