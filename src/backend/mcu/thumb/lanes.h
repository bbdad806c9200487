/* Helium routines that go through arrays a vector at a time, in loops whose last turn is
 * predicated. Their operands are in r0 and r2, their result in r1, and their count in r3. */
#pragma once

#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/sequences.h"

enum { LANE_CONSTANTS = 8 };

/* `head` loads the constants, ahead of all that is written to `a`. */
typedef struct {
    Assembly head, a;
    int32_t constants[LANE_CONSTANTS];
    int constant_count;
} Lanes;

/* Without `all_vectors` it may use only q0 to q3. */
Lanes lanes_begin(Region *region, bool all_vectors);
const char *lanes_end(Lanes *l);
/* A core register with that value: one of r4 to r11, or, once those are taken, r12 for now. */
int lanes_word(Lanes *l, int32_t value);
int lanes_float(Lanes *l, float value);

/* A loop over r3 elements of `bits`; or, if `count` is not 0, over that many. */
int lanes_loop(Lanes *l, int bits, int32_t count);
void lanes_again(Lanes *l, int label);
/* These move four elements of `size` bytes, as 32-bit lanes, and step the pointer on. */
void lanes_load(Lanes *l, int vector, int pointer, int32_t size);
void lanes_store(Lanes *l, int vector, int pointer, int32_t size);
/* After a loop over `count` elements, moves the pointer to `run` elements from where it began. */
void lanes_rewind(Lanes *l, int pointer, int32_t count, int32_t size, int32_t run);

/* What a walk over runs does to an operand's vector, and then to the two; the result goes to q2. */
typedef struct {
    void (*prepare)(Lanes *l, const void *context, int operand);
    void (*combine)(Lanes *l, const void *context);
    const void *context;
} Combiner;

/* The operands are in q0 and q1, which `combine` must leave as they are. */
const char *lanes_runs(Region *region, const RunWalk *walk, Combiner combiner);
