/* Which nodes of a float graph become integer ones, and with which scales. */
#pragma once

#include "passes/fuse_quantized.h"
#include "quantize/filters.h"
#include "quantize/range.h"
#include "quantize/shrink.h"

/* The least that a node may compute in, from the cheapest to the most exact. */
typedef enum { PRECISION_INT8, PRECISION_INT8_WEIGHTS, PRECISION_FLOAT } Precision;

/* What is known of a tensor. */
typedef struct {
    bool ranged; /* it is float, and the samples show its range */
    Range range;
    IntegerScale scale; /* SCALE_NONE if the node that makes it stays float */
    Tensor *argument;   /* of a table */
    bool ready, wanted; /* it is to be had in int8 at no cost; a layer will need it so */
    bool follows_layer; /* through integer nodes alone */
    int same_scale_as;  /* a tensor's id; following these leads to the one with the whole range */
} Fact;

/* Completes the facts, which are by tensor id and have their ranges, and `wanted` for the outputs
 * that must be integers. `precisions` are by node. With `eager`, a node takes its integer form even
 * where that does not pay. */
void choose_forms(const Graph *graph, const Filters *filters, const Precision *precisions,
                  bool eager, Fact *facts);
/* How many of the inputs, from the first, hold values that an integer form takes in int8. */
int operand_count(const Node *node);
Quant chosen_quant(const Fact *facts, const Tensor *tensor);
