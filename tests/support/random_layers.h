/* Seeded graphs of the layers that tuned kernels cover, in awkward shapes, and a check of a
 * program's outputs against the plain kernels'. */
#pragma once

#include "exec/invoke.h"

typedef struct {
    Model model;
    Batch inputs, expected;
} LayerCase;

/* `chains` independent chains of one to three convolutions, pools and adds, of int8, int16 or
 * float32.
 */
LayerCase random_layers(Region *region, uint64_t seed, Type type, int chains);
/* Integers are equal, and floats close. `what` is for the message. */
void assert_expected_outputs(Region *region, const LayerCase *c, Batch outputs, const char *what);
