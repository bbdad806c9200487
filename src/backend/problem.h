/* A problem is a node as a back end sees it: decoded once, with the features that a method must
 * handle to be offered it. Whatever is added to an operator needs a feature here, so that it cannot
 * reach a method that was written before it. */
#pragma once

#include "ops/lower.h"

/* The name, and how it reads in a list of problems. The first ones follow `Type`, and stand for the
 * types of the data and of the result. */
#define FEATURES(X)                                              \
    X(FLOAT32, "float32")                                        \
    X(INT8, "int8")                                              \
    X(UINT8, "uint8")                                            \
    X(INT16, "int16")                                            \
    X(INT32, "int32")                                            \
    X(INT64, "int64")                                            \
    X(BOOLEAN, "bool")                                           \
    X(UNSCALED, "integers without a scale")                      \
    X(CHANNEL_SCALES, "data with a scale for each channel")      \
    X(PADDED, "padding")                                         \
    X(STRIDED, "strides")                                        \
    X(DILATED, "dilation")                                       \
    X(WEIGHT_ZERO, "a zero point in the weights")                \
    X(BYTE_WEIGHTS, "8-bit weights")                             \
    X(CODED_WEIGHTS, "weights that stay encoded")                \
    X(NARROW_SUMS, "32-bit sums")                                \
    X(SCALAR_OPERAND, "a scalar operand")                        \
    X(PIXEL_OPERAND, "an operand with a value for each channel") \
    X(BROADCAST, "other broadcasts")                             \
    X(LAST_AXIS, "the last axis reduced")                        \
    X(LEADING_AXES, "leading axes kept")                         \
    X(TRAILING_AXES, "several trailing axes kept")

#define FEATURE_INDEX(NAME, text) FEATURE_##NAME,
#define FEATURE_BIT(NAME, text) WITH_##NAME = 1 << FEATURE_##NAME,
enum { FEATURES(FEATURE_INDEX) FEATURE_COUNT };
enum { FEATURES(FEATURE_BIT) };

enum {
    WITH_ANY_WINDOW = WITH_PADDED | WITH_STRIDED | WITH_DILATED,
    WITH_ANY_OPERANDS = WITH_SCALAR_OPERAND | WITH_PIXEL_OPERAND | WITH_BROADCAST,
    WITH_ANY_AXES = WITH_LAST_AXIS | WITH_LEADING_AXES | WITH_TRAILING_AXES,
};

typedef uint32_t Features;

/* A problem's kind is its operator's own, such as a UnaryKind, or one of these. */
enum { CONV_PLAIN, CONV_DEPTHWISE, CONV_MULTIPLIED, CONV_GROUPED };
enum { POOL_GLOBAL_MAX = POOL_AVERAGE + 1, POOL_GLOBAL_AVERAGE };

typedef struct {
    const Tensor *weights, *bias; /* the bias may be NULL */
    int32_t in_channels, channels, groups;
    int32_t taps; /* the weights of one output channel */
    /* If not 0, a call packs all the filters but computes only this many: a method that wraps it
     * runs it once for each such tile. */
    int32_t tile_channels;
} Conv;

/* The operands of a binary. Unless there is WITH_BROADCAST, `whole` has the result's size. */
typedef struct {
    const Tensor *whole, *other;
    bool swapped; /* `whole` is the node's second */
} Binary;

typedef struct {
    Lowering *l;
    const struct PlanOptions *options;
    const Node *node;
    int kind;
    Features needs;
    const Tensor *x, *y; /* the data, and the node's own result */
    /* Of a conv or a pool. */
    Window window;
    Geometry geometry;
    union {
        Conv conv;
        Binary binary;
    };
    /* What a back end works out once for all its methods. NULL until then. */
    void *study;
} Problem;

const char *feature_text(int index);
Problem problem_decode(Lowering *l, const struct PlanOptions *options);
