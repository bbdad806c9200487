/* How a constant can be stored in few bits. A float constant always has its real values, so that
 * any operator may read it. Its encoding names the grid on which each of them lies, and a back end
 * that wants them small asks for their codes. That checks each value, so an encoding that no longer
 * holds, as after training, costs flash and never a wrong result. */
#pragma once

#include "graph/graph.h"

/* What level a code stands for. */
typedef enum {
    ENCODING_FLOAT32, /* its own bits: for sparse weights */
    ENCODING_FLOAT16,
    ENCODING_AFFINE,  /* code - zero, where both are int8 */
    ENCODING_PALETTE, /* palette[code] */
} EncodingKind;

/* value = level * scale + offset. It has no padding, so it can be the key of a map. */
typedef struct {
    float scale, offset;
    int32_t zero, palette_size;
    const float *palette;
} Grid;

/* A tensor with none has plain values. Of an integer tensor, only `bits` counts. */
typedef struct WeightEncoding {
    EncodingKind kind;
    int bits;    /* of a code */
    bool sparse; /* zeros have no code, and need not lie on a grid */
    /* Element i lies on grids[i / run]. That covers a tensor, channels and blocks on any axis. */
    int64_t run;
    const Grid *const *grids;
} WeightEncoding;

#define WHOLE_TENSOR INT64_MAX /* as a run */
#define NO_CODE INT32_MIN      /* of a zero in a sparse tensor */

extern const WeightEncoding encoding_float32, encoding_float16, encoding_int8, encoding_int4;

static inline const Grid *encoding_grid(const WeightEncoding *encoding, int64_t index) {
    return encoding->grids[index / encoding->run];
}

static inline bool tensor_is_encoded_as(const Tensor *tensor, EncodingKind kind) {
    return tensor->encoding && tensor->encoding->kind == kind;
}

bool grid_equal(const Grid *a, const Grid *b);
/* `like`, with a grid for each of `count` runs. Equal neighbours are merged. */
const WeightEncoding *encoding_new(Region *region, WeightEncoding like, const Grid *const *grids,
                                   int64_t count, int64_t run);
/* Of the real values of an int8 or uint8 tensor, or with `raw` of its stored ones. */
const WeightEncoding *encoding_of_integers(Region *region, const Tensor *integers, bool raw);
/* The code of the element `index`. False if its value is off its grid by more than rounding. */
bool encoding_code(const WeightEncoding *encoding, int64_t index, float value, int32_t *code);
