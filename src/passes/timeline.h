/* How the tensors of a model move when its window moves on.
 *
 * Where every layer treats all times alike, index i of a tensor in this window is what its last
 * index was some frames ago. Such a tensor has a timeline. One with a single index left, or none,
 * is simply the present window's. Times count the input's frames. */
#pragma once

#include "passes/link.h"
#include "passes/passes.h"

typedef struct {
    int axis;       /* of time; -1 if the tensor has no timeline */
    int64_t period; /* from an index to the next */
    /* A reshape or slice shows its source: its last index is what the owner had `delay` ago. */
    Tensor *owner;
    int64_t delay;
} Timeline;

typedef struct {
    Region *region;
    const Graph *graph; /* trimmed to the outputs' last frames */
    int axis;           /* the user's, for the inputs */
    int32_t frames;     /* in the window */
    int32_t hop;        /* the frames of a call */
    int64_t interval;   /* from a result to the next: a multiple of the hop */
    Timeline *lines;    /* by tensor id */
    bool *windowed;     /* by the id of a node's first output: it takes its inputs whole */
    Streaming streaming;
} Timing;

/* NULL, with an error, if nothing of the graph can be streamed. */
const Timing *timing_find(Region *region, const Graph *graph, const PassOptions *options,
                          Error *error);

/* NULL if it has none. */
const Timeline *timeline_of(const Timing *t, const Tensor *tensor);
/* The output's axis that walks an input's time, or -1. */
int timing_axis(const Timing *t, const Node *node, int input, Link *link);
/* The indices along an input's time that the output's last index reads: `taps` from `start`. */
Link timing_last_read(const Timing *t, const Node *node, int input);
/* How long ago the tensor's owner had that index of it. */
int64_t timing_age(const Timing *t, const Tensor *tensor, int64_t index);
