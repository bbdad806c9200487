#pragma once

#include "backend/target.h"

/* The multiply-adds a second that one core reaches from registers with the target's instructions,
 * on TYPE_F32 or TYPE_I8. Measured on the spot, in a few milliseconds. 0 unless the target is
 * "host" or the like, with vector kernels. */
double host_peak_macs(const Target *target, Type type);
