/* A TensorFlow graph's nodes come in any order, so each is built when something needs it. A scope
 * is one such building: of the model, of a loop's body, or of a trial that counts a loop's trips.
 */
#pragma once

#include "formats/tensor_list.h"
#include "formats/tfjs/node.h"

typedef LIST(Operand) Operands;

typedef struct {
    enum { SLOT_NEW, SLOT_WAITING, SLOT_DONE } state;
    Operands outputs; /* none if it failed */
} Slot;

typedef struct Vertex {
    const char *name, *op;
    const json_t *json;
    int index;
    bool is_read;
    const char *port; /* the signature's name for a placeholder */
    Slot slot;        /* in the model's scope; a constant's or a placeholder's, in any */
    /* Of an Enter, its Merge and its Exit: their loop. Of those, and of a function's argument:
     * which of the loop's values it is. */
    struct Loop *loop;
    int place;
    bool is_argument; /* it stands for that value inside the loop */
} Vertex;

/* The model's graph, or a function of its library. */
typedef struct {
    Vertex *vertices;
    int count;
    Map by_name;
    const json_t *function;
} Net;

/* Its strings refer to nodes' outputs. */
typedef struct Loop {
    Vertex vertex; /* has the values after the last trip; its inputs are those before the first */
    Strings initial, next; /* the second has NULL for a value that stays */
    const char *condition;
    const Net *test, *body;
} Loop;

typedef struct {
    Importer *im;
    Map weights, functions;
    int64_t work;
} GraphReader;

typedef struct {
    GraphReader *g;
    const Net *net;
    Builder *b;
    int depth;  /* 0 for the model, where each node is a layer */
    Layer *row; /* that a body's figures go to; NULL in a trial */
    int64_t repeats;
    const Loop *loop;
    const Operand *arguments;
    bool *needed; /* marks the arguments that are read */
    Map slots;
    LIST(Vertex *) stack;
} Scope;

/* graph.c */

/* `function` is NULL for the model's own nodes. */
Net *tf_net(Region *region, const json_t *nodes, const json_t *function);
/* "name", "name:k", "^name" for an order alone, or in a function "name:output:k". NULL, with an
 * error, if there is none. */
Vertex *tf_vertex_named(GraphReader *g, const Net *net, const char *reference, int *output);
/* "" if it has no such input. */
const char *tf_reference(const Vertex *vertex, size_t input);
const json_t *tf_attribute(const Vertex *vertex, const char *name, const char *kind);
/* Counts nodes that are visited inside loops against a limit. False, with an error, past it. */
bool tf_spend(GraphReader *g, int64_t work);
/* Builds all that it needs. Neither a tensor nor a list if that fails. */
Operand tf_evaluate(Scope *scope, const char *reference);

/* loops.c */

/* Finds the loops that are spelt as Enter, Merge, Switch, NextIteration and Exit. */
void tf_find_frames(GraphReader *g, Net *net);
/* The loop of a While node. NULL with an error. */
const Loop *tf_loop_of_functions(GraphReader *g, const Vertex *vertex, int count);
/* The values after the loop, whose figures go to `row`. None on an error. */
Operands tf_run_loop(const Scope *outer, const Loop *loop, Operands initial, Layer *row);
