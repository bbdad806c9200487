/* The range that a float tensor is given as integers, chosen from the values that it took. */
#pragma once

#include "graph/graph.h"

typedef struct {
    float low, high;
} Range;

typedef struct Histogram Histogram;

Histogram *histogram_new(Region *region);
/* Adds the tensor's values in one sample. */
void histogram_add(Histogram *histogram, const float *values, int64_t count);
/* For int8 or int16. Holds 0. False if a value was not finite. */
bool histogram_range(const Histogram *histogram, Type type, Range *range);

Range range_of(const float *values, int64_t count);
Range range_union(Range a, Range b);
Quant range_quant(Range range, Type type);
/* The stored value nearest to a real one. */
int8_t quant_nearest(Quant quant, double real);
