/* Which nodes of a float graph become integer ones, and with which types and scales. */
#pragma once

#include "passes/fuse_quantized.h"
#include "quantize/filters.h"
#include "quantize/range.h"
#include "quantize/shrink.h"

/* What is known of a tensor. A pair is for int8 and for int16. */
typedef struct {
    bool ranged; /* it is float, and the samples show its range */
    Range range[2];
    int same_scale_as[2]; /* a tensor's index; following these leads to the one with the whole range
                           */
    IntegerScale scale;   /* SCALE_NONE if the node that makes it stays float */
    Type type, operands;  /* of its integer form, and of that node's operands */
    Tensor *argument;     /* of a table */
    bool ready, wanted;   /* it is to be had as integers at no cost; a layer will need it so */
    bool wanted_wide;     /* arithmetic in int16 reads it */
    bool follows_layer;   /* through integer nodes alone */
    bool is_sums;         /* of a layer that takes int8 and gives int16 */
} Fact;

typedef struct {
    const Outline *outline;
    Fact *items; /* by the outline's index */
} Facts;

Fact *fact_of(Facts facts, const Tensor *tensor);
/* Completes the facts, which have their ranges, and `wanted` for the outputs that must be integers.
 * `precisions` are by the outline's nodes. With `eager`, a node takes its integer form even where
 * that does not pay. */
void choose_forms(Facts facts, const Filters *filters, const Precision *precisions, bool eager);
/* How many of the inputs, from the first, hold values that an integer form takes as integers. */
int operand_count(const Node *node);
/* A convolution or a matrix product. */
bool multiplies(const Node *node);
Quant chosen_quant(Facts facts, const Tensor *tensor, Type type);
