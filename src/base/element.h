/* Element types and shapes: what an array is, whether in a model or in a data file. */
#pragma once

#include "base/arithmetic.h"
#include "base/limits.h"
#include "base/region.h"

#include <stdbool.h>

typedef enum {
    TYPE_F32,
    TYPE_I8,
    TYPE_U8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_BOOL,
    TYPE_COUNT
} Type;

typedef struct {
    const char *name;   /* as NumPy calls it */
    const char *c_name; /* in generated code */
    int size;
    int64_t lowest, highest; /* of an integer type */
} TypeInfo;

const TypeInfo *type_info(Type type);
int type_size(Type type);
const char *type_name(Type type);

double element_get(Type type, const void *data, int64_t index);
/* A float is truncated and saturated. */
int64_t element_get_int(Type type, const void *data, int64_t index);
/* Into an integer type, these truncate and saturate; NaN becomes 0. */
void element_set(Type type, void *data, int64_t index, double value);
void element_set_int(Type type, void *data, int64_t index, int64_t value);
/* The value of an IEEE half-precision number. */
float half_to_float(uint16_t bits);
/* The nearest one, or an infinity. */
uint16_t float_to_half(float value);

typedef struct {
    int rank;
    int32_t dim[LIMIT_RANK];
} Shape;

/* SHAPE(1, 28, 28, 3). A scalar's shape is (Shape){0}. */
#define SHAPE(...) \
    ((Shape){(int)(sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)), {__VA_ARGS__}})

/* The product of the axes [first, end), or of all. Saturates at INT64_MAX. */
static inline int64_t shape_product(Shape shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) product = size_mul(product, shape.dim[axis]);
    return product;
}

static inline int64_t shape_count(Shape shape) {
    return shape_product(shape, 0, shape.rank);
}

bool shape_equal(Shape a, Shape b);
Shape shape_without_ones(Shape shape);
/* The last axis' size; 1 for a scalar. */
static inline int32_t shape_last(Shape shape) {
    return shape.rank ? shape.dim[shape.rank - 1] : 1;
}

/* "[1, 28, 28, 3]", with "?" for a negative size. */
const char *shape_text(Region *region, Shape shape);
