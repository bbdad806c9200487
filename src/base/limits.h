/* The stated limits. Each is far above what real models need; input past one is refused by name. */
#pragma once

#include <stdint.h>

#define LIMIT_FILE_BYTES ((int64_t)1 << 30)   /* of a file read whole, packed or unpacked */
#define LIMIT_TENSOR_BYTES ((int64_t)1 << 29) /* of one tensor */
#define LIMIT_ARENA_BYTES ((int64_t)INT32_MAX)
#define LIMIT_FOLDED_BYTES ((int64_t)1 << 30) /* made by constant folding, in all */
#define LIMIT_FOLDED_WORK ((int64_t)1 << 30)  /* operations done by it, in all */

enum {
    LIMIT_RANK = 8,
    LIMIT_NODES = 100000,
    /* Most nodes of an ONNX file only compute shapes, and a loop may be read three times. */
    LIMIT_NODES_READ = 4 * LIMIT_NODES,
    LIMIT_NESTING = 32,    /* of subgraphs, functions and nested models */
    LIMIT_TRIPS = 1 << 20, /* of a loop, times those of the loops around it */
    LIMIT_FFT = 1 << 16,   /* the length of a Fourier transform */
    LIMIT_WINDOW = 1 << 20 /* a window's span, stride or padding */
};
