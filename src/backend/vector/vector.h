/* The back end for CPUs with vectors, over the kernels of runtime/vector. Costs are cycles of a
 * core that issues two vector multiply-adds in each. */
#pragma once

#include "backend/target.h"
#include "backend/vector/build.h"
#include "base/arithmetic.h"
#include "runtime/vector/params.h"

DEFINE_LAYOUT(Epilogue, EPILOGUE_FIELDS)
DEFINE_LAYOUT(Parts, PARTS_FIELDS)
DEFINE_LAYOUT(Staging, STAGING_FIELDS)

/* Whether it is in this CPU's own instructions. */
bool build_is_native(const Build *build);
/* The target's build, if that is in this CPU's own instructions; else NULL. */
const Build *native_build(const Target *target);
/* The build's kernel of that name, or NULL. */
const Kernel *build_kernel(Region *region, const Build *build, const char *name,
                           const Layout *(*params)(void));

const Build *build_of(const Problem *p);

/* Lowers to the portable kernel, and swaps that for one whose parameters begin with its. Returns
 * those parameters. */
void *lower_extended(Problem *p, const char *name, const Layout *(*params)(void));
/* What such a call takes, if its lanes share the portable kernel's work. */
double extended_cost(const Problem *p);
/* Of one block, for a node with 8-bit results, whose sums are up to `largest` in size. */
Epilogue epilogue_of_factor(const Problem *p, Factor factor, int64_t largest);

extern const Method vector_dense[], vector_matmuls[], vector_on_bytes[], vector_convs[],
    vector_winograd[], vector_depthwise[], vector_twins[];
