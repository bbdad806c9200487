/* Writes one function of Thumb-2 assembly as text. It saves every register that it must, so its
 * body may use r0 to r12 and r14 freely. Registers are numbers throughout. */
#pragma once

#include "base/text.h"

#include <stdbool.h>

enum { IP = 12, LR = 14 };

/* Words of the stack frame, as offsets from sp. The first four are loaded together. */
typedef enum {
    SLOT_IN = 0,
    SLOT_OUT = 4,
    SLOT_GROUPS = 8,
    SLOT_COUNT = 12,
    SLOT_AT = 16,
    SLOT_LEFT = 20,
    SLOT_TURNS = 24,
    SLOT_WEIGHTS = 28,
    SLOT_ROWS = 32,
    FRAME_BYTES = 36
} Slot;

typedef struct {
    Region *region;
    Text text;
    int labels;
    bool saves_floats;
} Assembly;

Assembly assembly_begin(Region *region, bool saves_floats);
const char *assembly_end(Assembly *a);
/* The offset from sp of the fifth argument. */
int assembly_extra(const Assembly *a);

void op(Assembly *a, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Defines a label here; branch back to it as "%db". */
int op_label(Assembly *a);
/* These two take any constant, and leave the flags alone. */
void op_move(Assembly *a, int to, int32_t value);
void op_add(Assembly *a, int to, int from, int32_t value);
int32_t float_word(float value);

/* A pointer in a register, which stands `at` bytes into its data. Its instructions reach `range`
 * bytes ahead. In a loop it moves by `stride` for each index. */
typedef struct {
    int reg;
    int32_t range, stride, at;
} Cursor;

enum { RANGE_CORE = 4095, RANGE_WORDS = 1020, RANGE_VECTOR_WORDS = 508, RANGE_VECTOR_BYTES = 127 };

void cursor_move(Assembly *a, Cursor *cursor, int32_t offset);
/* The operand that addresses `offset`. May first move the register. */
const char *cursor_at(Assembly *a, Cursor *cursor, int32_t offset);
/* The same for a vector instruction, when the next access will be `step` further on. */
const char *cursor_next(Assembly *a, Cursor *cursor, int32_t offset, int32_t step);

/* Counts a loop's turns in `reg`; or, if `spilled`, in `slot`, using `reg` only for a moment.
 * With a `pointer`, nothing is counted: the slot holds the address at which that register ends. */
typedef struct {
    int reg;
    bool spilled;
    Slot slot;
    int pointer; /* 0 for none */
} Counter;

/* Branches back to `label` until the count runs out. */
void op_count_down(Assembly *a, Counter counter, int label);

enum { MAX_CURSORS = 8 };

/* Calls emit(context, index) for a range of indices that differ only in their cursors' offsets. */
typedef struct {
    void (*emit)(void *context, int32_t index);
    void *context;
    int32_t most; /* copies of the code: past this many, they form a loop */
    Counter counter;
    Cursor *cursors[MAX_CURSORS]; /* NULL after the last */
} Repeat;

/* How many of `count` indices come before the loop: all of them if there is none. */
int32_t repeat_lead(const Repeat *repeat, int32_t count);
void repeat_range(Assembly *a, const Repeat *repeat, int32_t first, int32_t end);
