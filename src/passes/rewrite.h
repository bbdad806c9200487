/* A pass is a rule applied to each node in turn while a new graph is built. The rule sees the old
 * node and its inputs in the new graph, so it matches patterns on what has been rewritten already
 * (`inputs[i]->producer`), and whatever it builds is checked and folded by the builder. Nodes left
 * without a reader are dropped at the end. Rules are applied inside scans too. */
#pragma once

#include "build/compose.h"

typedef struct Rewrite {
    Builder *b;
    const Graph *source; /* the graph, or the scan's body, being read */
    bool in_body;
    const int *readers; /* by the id of a tensor of `source` */
    Tensor **mapped;    /* by the same, its replacement */
    Tensor **carried;   /* in a body, what the new scan carries */
    void *context;
    const struct Rewriter *rewriter;
    LIST(int) uses; /* by the id of a new tensor, the readers of all that it replaces */
} Rewrite;

typedef struct Rewriter {
    /* Returns what replaces the node's output, or NULL to keep the node. May be NULL. */
    Tensor *(*rule)(Rewrite *r, const Node *node, Tensor **inputs);
    /* The same for a scan: it sets `mapped` for the outputs and returns true. May be NULL. */
    bool (*scan_rule)(Rewrite *r, const Node *node, Tensor **inputs);
    /* Returns what replaces a constant or parameter, at each use. May be NULL. */
    Tensor *(*fixed_rule)(Rewrite *r, Tensor *fixed);
    /* Returns what stands in a scan's body for a step of its input `index`, or NULL. May be NULL.
     */
    Tensor *(*slice_rule)(Rewrite *r, Scan *scan, const Node *node, int index);
    bool defers; /* as its builder does */
} Rewriter;

/* NULL after an error, whose message names the layer. */
const Graph *rewrite_graph(Region *region, const Graph *graph, const Rewriter *rewriter,
                           void *context, Error *error);

/* The steps of the above, for a pass that changes the inputs or outputs and so does one of them
 * itself. rewrite_begin maps the state; rewrite_finish carries its updates over. */
Rewrite *rewrite_begin(Region *region, const Graph *graph, const Rewriter *rewriter, void *context,
                       Error *error);
void rewrite_input(Rewrite *r, const Port *port);
/* Adds an input like `port` in another form, and returns it; the caller maps the old one. */
Tensor *rewrite_input_as(Rewrite *r, const Port *port, Type type, Shape shape, Quant quant);
void rewrite_nodes(Rewrite *r);
/* One turn of rewrite_nodes. */
void rewrite_node(Rewrite *r, const Node *node);
void rewrite_output(Rewrite *r, const Port *port, Tensor *tensor);
const Graph *rewrite_finish(Rewrite *r);
/* For a scan_rule that keeps the loop: begin, rewrite the body's nodes, and end. `values` are the
 * body's new outputs; NULL stands for the mapped ones. */
Rewrite *rewrite_scan_begin(Rewrite *r, const Node *node, Tensor **inputs);
void rewrite_scan_end(Rewrite *r, Rewrite *inner, const Node *node, Tensor **values);
/* For a copy of a graph within another: map its inputs and its state, then call rewrite_nodes. */
Rewrite *rewrite_into(Builder *b, const Graph *graph);

Tensor *rewrite_mapped(Rewrite *r, Tensor *old);
/* The new producer of the old node's input `index`, if it is an `op` whose result nothing else
 * reads, so that a rule may replace it. */
const Node *rewrite_sole_producer(const Rewrite *r, const Node *node, int index, OpKind op);
/* The same for a tensor of the new graph, which is an input of the node or of such a producer. */
const Node *rewrite_only_producer(const Rewrite *r, const Tensor *tensor, OpKind op);
/* From now on the nodes that this rule builds stand for `first`'s layers, then the current ones. */
void rewrite_merge_origin(Rewrite *r, const Node *first);
