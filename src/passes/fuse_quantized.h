#pragma once

#include "graph/graph.h"

/* The scale that a float node's result should have, for it to become one integer node. */
typedef enum {
    SCALE_NONE, /* it has no integer form, unless as a table of one tensor */
    SCALE_FREE,
    SCALE_KEPT, /* that of its operands */
    SCALE_SOFTMAX,
} IntegerScale;

#define SOFTMAX_QUANT ((Quant){.scale = 0x1p-8f, .zero = -128})

IntegerScale integer_scale(const Node *node);
