/* Float weights that are 8-bit ones in disguise. */
#pragma once

#include "graph/values.h"

/* If each channel's weights are offset + scale * (an int8), to within float rounding, returns those
 * integers with their scales, and sets the offsets. Otherwise NULL. */
Tensor *weights_on_lattice(Region *region, const Tensor *weights, const float **offsets);
