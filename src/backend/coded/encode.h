/* Writes the constants that runtime/coded reads. */
#pragma once

#include "ops/lower.h"
#include "runtime/coded/codes.h"

DEFINE_LAYOUT(Codes, CODES_FIELDS)
DEFINE_LAYOUT(CodedFloats, CODED_FLOATS_FIELDS)

/* In the fewest bits that hold them, with no `words` yet. */
Codes codes_for(const int8_t *values, int64_t count);
/* The count is a multiple of CODE_LANES. */
Codes encode_values(Lowering *l, const int8_t *values, int64_t count);

/* A float layer with its weights in int8, or in floats that are float16 values. */
typedef struct {
    const Node *node;     /* NULL if they are neither */
    const float *offsets; /* added to each channel's weights; may be NULL */
} Narrow;

Narrow narrow_layer(Region *region, const Node *node);
/* A copy of the node with float weights: their real values, or else their stored ones, in which
 * case channel c has the bias c + 1. However a kernel then arranges them, they can be told apart.
 */
const Node *node_with_floats(Region *region, const Node *node, bool real);
/* From such stored values, arranged as `places` channels in blocks of four: the biases, then
 * [depth][4]. */
CodedFloats encode_floats(Lowering *l, Narrow layer, const float *blocks, int32_t places,
                          int32_t depth);
