/* `x[mask] = value`, as converters write it: `nonzero` lists the N true cells, the value is
 * repeated N times, and a scatter puts the copies there. N depends on the data, so nothing in
 * between can be a tensor. An importer carries a Masked from layer to layer instead, and the
 * scatter becomes a select. Any other use of such a value is refused. */
#pragma once

#include "build/compose.h"

typedef enum {
    MASKED_NOT,         /* `tensor` is an ordinary tensor */
    MASKED_COORDINATES, /* [N, rank]; `tensor` is the bool mask */
    MASKED_SIZES,       /* `tensor` is a constant with a marker wherever N stands */
    MASKED_FILL,        /* `tensor` is one element, repeated to a shape that has N in it */
} MaskedKind;

typedef struct {
    MaskedKind kind;
    Tensor *tensor;
} Masked;

Masked masked_nonzero(Builder *b, Tensor *x);
/* The shape of coordinates, as a vector of `type`. */
Masked masked_shape(Builder *b, Masked coordinates, Type type);
/* Takes what a layer that only moves or casts data made of the `tensor` of sizes. The result is an
 * ordinary tensor if N is no longer in it. */
Masked masked_moved(Builder *b, Tensor *moved);
/* `value` tiled or broadcast by `sizes`. */
Masked masked_fill(Builder *b, Masked value, Masked sizes);
/* The N-D scatter of a fill, or of one ordinary element. */
Tensor *masked_scatter(Builder *b, Masked data, Masked coordinates, Masked updates, bool add);
/* Sets the error for a use that has no static form. */
Masked masked_refuse(Builder *b);
