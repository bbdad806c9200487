/* A graph's convolution weights, what they are applied to, and how to round them so that the
 * layer's output suffers least. */
#pragma once

#include "base/map.h"
#include "build/builder.h"
#include "quantize/observe.h"

/* One weight tensor, which several nodes may share. */
typedef struct {
    const Tensor *weights;
    const Node *node; /* its first reader */
    int index;
    /* The moments of the patches that were seen under it; NULL for none. */
    struct Moments *moments;
} Filter;

typedef struct {
    LIST(Filter *) all;
    Map by_weights;
    bool dense_only; /* just those of float layers with one pixel */
} Filters;

/* Those of float and int8 layers, loops included, whose weights and bias are finite constants. */
Filters filters_find(Region *region, const Graph *graph, bool dense_only);
/* NULL if the node has none. */
Filter *filter_of(const Filters *filters, const Node *node);
/* Adds the tensors that filters_observe needs to see. */
void filters_watch(Region *region, const Filters *filters, const Graph *graph, Tensors *watched);
/* Takes in the observer's latest run, one of `samples`. */
void filters_observe(Region *region, const Filters *filters, const Observer *observer,
                     int64_t samples);

/* Whether 8-bit weights would drown the layer's signal, as when one input is in volts and the next
 * in microvolts. */
bool filter_is_fragile(const Filter *filter);

typedef struct {
    Tensor *weights; /* int8, with a scale for each output channel */
    double *drift;   /* by how much each channel's mean output has fallen */
} Rounded;

/* To signed values of `bits`, from 2 to 8. `least_scales` may be NULL. `doubt`, from 0, is how
 * unlike real data the samples may be. */
Rounded filter_round(Builder *b, const Filter *filter, int bits, const float *least_scales,
                     double doubt);
/* The least scales at which the node's bias and factors fit the integer kernels, on `x`. */
const float *least_scales(Region *region, const Node *node, const Tensor *x, float out_scale);
/* The node on these weights and `x`, with its bias corrected. */
Tensor *build_rounded(Builder *b, const Node *node, Tensor *x, Rounded rounded);
/* If the node looks rows up in a large float table, the same with the table in int8; else NULL. */
Tensor *build_narrow_embedding(Builder *b, const Node *node, Tensor *const *inputs);
