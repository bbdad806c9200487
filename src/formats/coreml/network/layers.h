/* The operators that only neural networks have. A row's operands are the layer's inputs, in order.
 */
#pragma once

#include "formats/coreml/mil/operators.h"

/* Each ends with a row of zeros. */
extern const MilOperator network_weighted[], network_plain[], network_recurrent[],
    network_control[];

/* The field that is a message, or the one at that index if it is repeated. NULL if there is none.
 */
const void *network_part(Op *op, const char *field, int index);
/* A required size of at least 1; 1 after an error. */
int32_t network_size(Op *op, const char *field);
/* A field that picks one of `count` things by number; 0 after an error. */
int network_choice(Op *op, const char *field, int count);
/* Weights in any of their encodings. Scales go by the index on `axis`. */
Tensor *network_decode(Op *op, const Ingot__Nn__Weights *weights, Shape shape, int axis);
/* Those of a field, with scales along the first axis. */
Tensor *network_weights(Op *op, const char *field, Shape shape);
/* A function without weights; an error for any other. */
Function network_function(Op *op, const Ingot__Nn__Activation *activation);
/* The amounts before and after h, and before and after w. `border` may be NULL. */
void network_border(Op *op, const Ingot__Nn__Border *border, int32_t before[2], int32_t after[2]);
