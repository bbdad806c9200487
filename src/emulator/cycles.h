#pragma once

#include "emulator/listing.h"

/* An estimate of the cycles that a Cortex-M4 takes for an instruction that follows `before`, which
 * may be NULL. It leaves out wait states, unaligned accesses and the refill after a jump. */
int m4_cycles(const Instruction *instruction, const Instruction *before);
