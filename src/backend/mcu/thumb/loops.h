/* The outer loops that routines share, whatever their instructions. */
#pragma once

#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/routines.h"

/* The flash cache of many chips holds 1 KiB of code. */
enum { CACHED_INSTRUCTIONS = 250 };

/* A convolution goes through its channels `lanes` at a time, so that a group's weights stay in the
 * flash cache while the pixels pass. The body finds its operands in SLOT_IN, SLOT_OUT and
 * SLOT_COUNT; the loop changes only r0 and r1. */
void loop_groups(Assembly *a, int32_t channels, int32_t lanes, int32_t element,
                 void (*body)(void *context, int32_t lanes), void *context);

enum { MAX_ROW_CURSORS = 5 };

/* A depthwise convolution takes `lanes` channels through all its rows, and slides along each row.
 * An input column is loaded once, and goes into every output that is under way; output x sums in
 * accumulator x % accumulators. The loops change r3 between rows, and r0 to r2 between channels. */
typedef struct Slider {
    Assembly a;
    const Lines *p;
    int32_t lanes, accumulators;
    int32_t most_columns; /* of code */
    int32_t range;        /* of its loads and stores */
    int in_reg, out_reg;
    bool row_cursors; /* r4 to r7 are free to point at the rows after the first */
    Counter counter;  /* for the loop along a row */
    /* The first runs once, with the weights in r2; the second loads the next channels' constants.
     */
    void (*start)(struct Slider *s);
    void (*channels)(struct Slider *s);
    /* `column` counts the padding too. */
    void (*column)(struct Slider *s, int32_t column);
    Cursor in[MAX_ROW_CURSORS], out;
    int32_t first_column;
} Slider;

const char *slider_routine(Slider *s);
/* The output that takes this column at tap kx, or -1. */
int32_t slider_output(const Slider *s, int32_t column, int32_t kx);
bool slider_inside(const Slider *s, int32_t column);
/* The operands for row ky of a column, and for an output. */
const char *slider_in(Slider *s, int32_t column, int32_t ky);
const char *slider_out(Slider *s, int32_t x);
