/* Lowering of layers whose weights are narrower than their arithmetic. */
#pragma once

#include "backend/target.h"

/* Returns false, having begun nothing, to leave the node to the target. */
bool shrink_lower(Lowering *l, const PlanOptions *options);
