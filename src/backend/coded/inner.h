/* An inner call is a problem as the target would lower it, kept apart from the program. A kernel
 * that wraps the target's takes over its parameters and accesses, and all its constants but the
 * weights.
 */
#pragma once

#include "backend/method.h"

typedef struct {
    Lowering lowering;
    const Call *call; /* NULL if the target has no kernel for the node */
} Inner;

/* Of the same node, with calls and constants that are not the program's. */
Lowering lowering_apart(const Lowering *l, Region *region);
/* See Conv for `tile_channels`. */
Inner inner_new(Problem problem, int32_t tile_channels);
/* NULL for NULL. */
const ConstantData *inner_constant(const Inner *inner, const void *pointer);
/* Makes one of the inner call's constants the program's. */
const void *inner_keep(Lowering *l, const Inner *inner, const void *pointer);
/* Begins a call whose parameters start with the inner call's, in which `dropped` becomes NULL. */
void *inner_adopt(Lowering *l, const Inner *inner, const Kernel *kernel, const void *dropped);
