/* The parameters of a pool whose window slides, for the kernels that build on them. */
#pragma once

#include "ops/lower.h"
#include "runtime/portable/pool.h"

DEFINE_LAYOUT(PoolFrame, POOL_FRAME_FIELDS)
DEFINE_LAYOUT(Pooling, POOLING_FIELDS)

/* Fills them in, within the call that was begun, and states its accesses. */
void lower_pooling(Lowering *l, Pooling *p);
