/* The way into the library. Each entry point does its work in a new region, which the handle that
 * it returns then owns, and which a failure or a lack of memory frees. */
#pragma once

#include "base/error.h"
#include "base/region.h"
#include "ingot.h"

/* Returns the handle, or anything at all after an error. */
typedef void *Work(Region *region, const void *arguments, Error *error);

/* NULL after an error. */
void *api_enter(Work *work, const void *arguments, ingot_error *error);
/* Leaves the work at once, by the way that a lack of memory takes. */
_Noreturn void api_cancel(Region *region, Error *error);
