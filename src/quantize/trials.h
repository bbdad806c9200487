/* Finds where a lossy change to a graph does its harm, by running it with only some of the change
 * made, and takes it back there. */
#pragma once

#include "quantize/judge.h"

/* A change that is made at a row of sites, such as nodes, and can be milder at each. */
typedef struct {
    void *context;
    int sites;
    /* By site: sparing it costs so much that it is done only to get within the limit. */
    const bool *dear;
    /* The graph with the change at every site; or, as a trial, only at those that `tried` marks,
     * each as it was in the last whole graph. */
    const Graph *(*build)(Region *region, void *context, const bool *tried, Error *error);
    /* Whether the site lost anything in the last whole graph. */
    bool (*is_lossy)(const void *context, int site);
    /* Gives the site its next higher precision. False if it has none. */
    bool (*spare)(void *context, int site);
    /* "layer 3 'fc' (Dense)\n  what to do about it" */
    const char *(*blame)(Region *region, const void *context, int site);
} Change;

/* The node's layer, for `blame`. */
const char *node_text(Region *region, const Node *node);
/* Sets `shrunk`'s graph and deviations. Fails, with the site that is most to blame, if the loss
 * stays above its options' limits. */
bool change_with_care(Region *region, const Change *change, const Judge *judge, Progress progress,
                      Shrunk *shrunk, Error *error);
/* Just that failure, for the change as it was last built. */
void refuse_change(Region *region, const Change *change, const Judge *judge, const Shrunk *shrunk,
                   Error *error);

const Deviation *worst_deviation(const Shrunk *shrunk);
double error_limit(const ShrinkOptions *options);
bool is_within_limits(const Shrunk *shrunk);
/* How many trials a round of a search may take. */
int trials_of_round(const Judge *judge);
