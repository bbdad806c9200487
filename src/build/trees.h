/* Decision trees as importers find them, and their packing into a table. */
#pragma once

#include "build/compose.h"

typedef enum {
    TEST_AT_MOST,
    TEST_BELOW,
    TEST_AT_LEAST,
    TEST_ABOVE,
    TEST_EQUAL,
    TEST_UNEQUAL,
    TEST_NONE
} TreeTest;

typedef struct {
    int64_t target;
    float weight;
} Vote;

typedef struct {
    TreeTest test; /* of the feature against the threshold; TEST_NONE in a leaf */
    int64_t feature;
    float threshold;
    bool missing_passes;
    int64_t passed, failed; /* places among the nodes */
    LIST(Vote) votes;       /* of a leaf */
} TreeNode;

typedef LIST(TreeNode) TreeNodes;

/* Several may share their nodes. */
typedef struct {
    TreeNodes nodes;
    int64_t root;
    const float *weights; /* if set, each leaf votes weights[its place] for target 0 instead */
} Tree;

typedef LIST(Tree) Forest;

/* From x [rows, features] to [rows, targets]: the sum, mean, least or largest of the votes for each
 * target, or 0 if there is none. Nothing in the trees need be sound. */
Tensor *build_trees(Builder *b, Tensor *x, Forest forest, int64_t targets, ReduceKind kind);
