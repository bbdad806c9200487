/* Graphs with seeded inputs, and a check of a program's outputs against the portable kernels'. */
#pragma once

#include "exec/invoke.h"

typedef struct {
    Model model;
    Batch inputs, expected;
} LayerCase;

LayerCase layer_case(Region *region, const Graph *graph);
/* `chains` independent chains of a few layers, of int8, int16 or float32. */
LayerCase random_layers(Region *region, uint64_t seed, Type type, int chains);

/* In this process, in an arena that starts as NaNs. */
Batch run_case_here(Region *region, const LayerCase *c, const Program *program);
/* On the target's emulated board. `compiler` is as in an Emulation. */
Batch run_case_emulated(Region *region, const LayerCase *c, const Program *program,
                        const char *compiler);
/* Integers are equal, and floats close. `what` is for the message. */
void assert_expected_outputs(Region *region, const LayerCase *c, Batch outputs, const char *what);
