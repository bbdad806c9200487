/* `x[mask] = value`, as converters write it: `nonzero` lists the N true cells, the value is
 * repeated N times, and a scatter puts the copies there. N depends on the data, so nothing in
 * between can be a tensor. An importer carries a Masked from layer to layer instead, and the
 * scatter becomes a select. Any other use of such a value is refused. */
#pragma once

#include "build/compose.h"

typedef enum {
    MASKED_NOT,         /* `tensor` is an ordinary tensor */
    MASKED_COORDINATES, /* [N, rank]; `tensor` is the bool mask */
    MASKED_TRANSPOSED,  /* the same, as [rank, N] */
    MASKED_SIZES,       /* `tensor` is a constant with a marker wherever N stands */
    MASKED_FILL,        /* `tensor` is one element, repeated to a shape that has N in it */
} MaskedKind;

typedef struct {
    MaskedKind kind;
    Tensor *tensor;
    Shape shape;        /* with the marker for N; of rank 0 where it is not known */
    const char *source; /* the type of the layer that listed the cells */
    const char *advice; /* the end of the message that refuses it */
} Masked;

/* What a layer does with its inputs, as far as a masked fill goes. */
typedef enum {
    MASKED_REFUSES,
    MASKED_PASSES,     /* the first, with its values as they are */
    MASKED_TRANSPOSES, /* the first, which is a matrix */
    MASKED_MEASURES,   /* reads only the shape of the first */
    MASKED_MOVES,      /* rearranges or casts the first */
    MASKED_JOINS,      /* rearranges them all */
    MASKED_COMPUTES,   /* on two, element by element */
    MASKED_BROADCASTS, /* the first to the shape that the second holds */
    MASKED_TILES,      /* the first by the counts that the second holds */
    MASKED_SCATTERS,   /* data, coordinates, updates */
    MASKED_ADDS,       /* the same, adding to the data */
} MaskedUse;

/* Builds the layer as usual, with the `tensor` of each input that is not MASKED_NOT in its place.
 */
typedef Tensor *MaskedBuild(void *layer, const Masked *inputs);

Masked masked_nonzero(Builder *b, Tensor *x, bool transposed, const char *source,
                      const char *advice);
/* The result of a layer of which some input is not MASKED_NOT. It may be an ordinary tensor. */
Masked masked_step(Builder *b, MaskedUse use, Masked *inputs, int count, MaskedBuild *build,
                   void *layer);
/* Sets the error for a use of `part` that has no static form. */
Tensor *masked_refuse(Builder *b, Masked part);
