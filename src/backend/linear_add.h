/* An int8 sum or difference rounds three times. Most equal, on every pair of values, a form with
 * one shift, which costs a fifth as much. */
#pragma once

#include "ops/lower.h"

/* The result before its clamp is (x * a + y * b + constant) >> shift, of the stored values x and y.
 * No partial sum leaves 32 bits. */
typedef struct {
    int32_t a, b, constant, shift;
} LinearAdd;

/* `node` adds or subtracts quantised int8. False if no such form gives all 65,536 results. */
bool linear_add_find(Region *region, const Node *node, LinearAdd *found);
