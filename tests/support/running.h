/* Compiling and running a graph in a test, and making the random things that go into one. */
#pragma once

#include "base/random.h"
#include "build/compose.h"
#include "plan/program.h"

/* Reals from -1 to 1, or any stored values. */
Tensor *random_constant(Builder *b, Random *random, Type type, Shape shape, Quant quant);

/* Through the passes and the planner. `target` is a name. NULL, with an error, if it is refused. */
const Program *compile_graph(Region *region, const Graph *graph, const char *target,
                             PlanOptions options, Error *error);
/* Runs it on `runs` seeded inputs, in an arena that starts as junk, and returns all the outputs'
 * stored values in turn. */
double *run_seeded(Region *region, const Program *program, int runs, int64_t *count);
/* Integers must be equal, and floats within `tolerance` of the largest value. */
void assert_same_results(Region *region, const Program *reference, const Program *program,
                         double tolerance);
