/* A tensor that has not been put in order yet: any chain of reshapes and transposes of a base
 * tensor, held as the order in which it walks the base's elements. */
#pragma once

#include "build/compose.h"

/* `size` steps of `stride` elements. */
typedef struct {
    int32_t size, stride;
} Run;

/* Nested runs, the outermost first. None has a size of 1. */
typedef struct {
    int32_t count;
    Run runs[2 * LIMIT_RANK];
} Walk;

typedef struct {
    Tensor *base;
    Walk walk; /* no two neighbours could be one run, so equal orders have equal walks */
    Shape shape;
} Arrangement;

/* Axis k of a result is axis[k] of its source. */
typedef struct {
    int32_t axis[LIMIT_RANK];
} Order;

Order order_identity(void);
Order order_inverse(Order order, int rank);
Shape shape_ordered(Shape shape, Order order);
/* Whether the order moves no data: the axes longer than 1 keep their sequence. */
bool order_is_trivial(Order order, Shape shape);
/* Turns an order of the axes of `from` into the same one for `to`, if the two differ only by axes
 * of size 1. */
bool order_across_reshape(Shape from, Shape to, Order *order);

Arrangement arrangement_of(Tensor *base);
/* Whether it is a mere reshape of its base. */
bool arrangement_is_dense(const Arrangement *a);
/* Whether it is a transpose of a reshape of its base. */
bool arrangement_is_aligned(const Arrangement *a);
/* False, with no change, if the axes cut across the runs. */
bool arrangement_transpose(Arrangement *a, Order order);
/* The order of its axes that is closest to how the base lies in memory. */
Order arrangement_natural_order(const Arrangement *a);
/* Builds the tensor, with one copy at most. */
Tensor *arrangement_build(Builder *b, const Arrangement *a);
/* If `a` only shuffles its last axis, returns `weights` with the opposite shuffle of their last
 * axis, to be applied to the base; else NULL. */
Tensor *arrangement_absorb(Builder *b, const Arrangement *a, Tensor *weights);
