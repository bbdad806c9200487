/* The arrays that an application hands in. Messages do not name the array. */
#pragma once

#include "data/array.h"
#include "ingot.h"

/* Checks that its type, its shape and its bytes agree. The result points to its data. */
bool array_open(Region *region, const ingot_array *given, Array *array, Error *error);
