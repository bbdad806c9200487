/* The end of every int8 result: a shift to the right, which may be 0, and a clamp. */
#pragma once

#include "backend/mcu/thumb/assembly.h"

void clamp_register(Assembly *a, int reg, int32_t shift, int32_t low, int32_t high);
/* Of 32-bit lanes, leaving the results in their low bytes. May change the `spare` vector. */
void clamp_vector(Assembly *a, int vector, int spare, int32_t shift, int32_t low, int32_t high);
/* Before a shift that rounds halves up: negative lanes lose one. Changes `spare`. */
void round_away_from_zero(Assembly *a, int vector, int spare);
