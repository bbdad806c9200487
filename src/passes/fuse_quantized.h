#pragma once

#include "graph/graph.h"

/* The scale that a float node's result should have, for it to become one integer node. */
typedef enum {
    SCALE_NONE, /* it has no integer form, unless as a table of one tensor */
    SCALE_FREE,
    SCALE_KEPT, /* that of its operands */
    SCALE_SOFTMAX,
} IntegerScale;

static inline Quant softmax_quant(Type type) {
    return type == TYPE_I8 ? (Quant){.scale = 0x1p-8f, .zero = -128} : (Quant){.scale = 0x1p-15f};
}

IntegerScale integer_scale(const Node *node);
/* Whether it is a layer that can take int8 and give int16. */
bool can_project(const Node *node);
/* As the pass, for the pairs that our quantiser has made. */
const Graph *fuse_own_pairs(Region *region, const Graph *graph, Error *error);
