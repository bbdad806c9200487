/* Late packing, for a program that may run only once. Fresh memory for a large layer's packed
 * weights costs more than the layer does, so each run packs a few panels at a time, and drops them.
 * Such a program reads the model's weights and allocates as it runs: it is for one thread, inside
 * the call to the library that planned it. */
#pragma once

#include "plan/program.h"

/* Packs what was left for late, once and for all. */
void program_pack_now(Region *region, const Program *program);
