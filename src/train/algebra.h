/* Short spellings, for the formulas of gradients, losses and optimisers. They take the builder from
 * a variable called `b`. */
#pragma once

#include "build/compose.h"

#define ADD(x, y) build_binary(b, BINARY_ADD, x, y)
#define SUB(x, y) build_binary(b, BINARY_SUB, x, y)
#define MUL(x, y) build_binary(b, BINARY_MUL, x, y)
#define DIV(x, y) build_binary(b, BINARY_DIV, x, y)
#define LESS(x, y) build_binary(b, BINARY_LESS, x, y)
#define NUMBER(value) build_scalar(b, (float)(value))
#define PLUS(x, value) ADD(x, NUMBER(value))
#define TIMES(x, value) MUL(x, NUMBER(value))
#define APPLY(kind, x) build_unary(b, UNARY_##kind, x)

static inline Tensor *build_square(Builder *b, Tensor *x) {
    return MUL(x, x);
}

/* Over all axes, to a scalar. */
static inline Tensor *build_total(Builder *b, ReduceKind kind, Tensor *x) {
    return build_reduce(b, kind, build_reshape(b, x, SHAPE(-1)), 1, false);
}

/* Along the last axis, which stays. */
static inline Tensor *build_along_last(Builder *b, ReduceKind kind, Tensor *x) {
    return build_reduce(b, kind, x, 1U << builder_axis(b, -1, x->shape.rank), true);
}
