/* Writes the constants that runtime/coded reads. */
#pragma once

#include "graph/values.h"
#include "ops/lower.h"
#include "runtime/coded/matrix.h"

DEFINE_LAYOUT(Codes, CODES_FIELDS)
DEFINE_LAYOUT(CodedFloats, CODED_FLOATS_FIELDS)
DEFINE_LAYOUT(CodedMatrix, CODED_MATRIX_FIELDS)

/* In the fewest bits that hold them, with no `words` yet. */
Codes codes_for(const int8_t *values, int64_t count);
/* The count is a multiple of CODE_LANES. */
Codes encode_values(Lowering *l, const int8_t *values, int64_t count);

/* The order in which a kernel wants a tensor's channels, and the weights within each. NULL is the
 * tensor's own. Rows past its channels are padding. */
typedef struct {
    int32_t rows;
    const int32_t *channel_of, *weight_of;
} Order;

/* Encoded weights in such an order. All rows are cut into blocks at the same columns. */
typedef struct {
    const WeightEncoding *encoding;
    int32_t rows, columns;
    int32_t *codes;
    float *biases;
    LIST(int32_t) ends;
    const Grid **grids;          /* [rows][blocks] */
    LIST(const Grid *) palettes; /* a grid with each of them */
    int16_t *palette_of;         /* by grid */
} Coded;

/* Of float weights, and a bias that may be NULL. False if they are not on their grids, or if too
 * little would be saved. */
bool coded_read(Region *region, const Tensor *weights, const Tensor *bias, Order order, Coded *c);
/* Whether encode_floats can take them, which is the faster to decode. */
bool coded_fits_lanes(const Coded *c);
CodedFloats encode_floats(Lowering *l, const Coded *c);
CodedMatrix encode_matrix(Lowering *l, const Coded *c);
