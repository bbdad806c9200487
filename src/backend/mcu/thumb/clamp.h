/* The end of every integer result: a shift to the right, which may be 0, and a clamp. */
#pragma once

#include "backend/mcu/thumb/assembly.h"
#include "runtime/mcu/filters.h"

void clamp_register(Assembly *a, int reg, int32_t shift, int32_t low, int32_t high);
/* A scale of runtime/mcu/dsp.h lies in these registers. */
enum { SCALE_MULTIPLIER = 8, SCALE_ADDEND = 9, SCALE_SHIFT = 10 };

/* Requantises a sum that was scaled by 2^bits. A `shift` other than 0 stands for the register's.
 * May change `spare`. */
void finish_register(Assembly *a, const McuFilters *f, int sum, int bits, int32_t shift, int spare);
/* Requantises an int16 layer's sum, which fits 32 bits. `twice` holds twice the multiplier, which
 * wraps, and `shift` the exponent's complement. May change `spare`. */
void finish_register_i16(Assembly *a, const McuFilters *f, int sum, int twice, int shift,
                         int spare);
/* Leaves int16 results in the low halves of 32-bit lanes. May change the `spare` vector and the
 * core register `temporary`. */
void clamp_vector_i16(Assembly *a, int vector, int spare, int temporary, int32_t low, int32_t high);
/* Of 32-bit lanes, leaving the results in their low bytes. May change the `spare` vector. */
void clamp_vector(Assembly *a, int vector, int spare, int32_t shift, int32_t low, int32_t high);
/* Before a shift that rounds halves up: negative lanes lose one. Changes `spare`. */
void round_away_from_zero(Assembly *a, int vector, int spare);
