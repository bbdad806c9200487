/* Classical models: ensembles of decision trees, and the last step of an SVM's probabilities. */
#pragma once

#include "core.h"

/* `table` holds the trees back to back. A tree is its length in words, its target, and its nodes.
 *
 * A branch is two words: flags, a feature and a distance, from the lowest bit up; and a threshold.
 * Where the test holds the walk jumps by the distance, and else it goes on to the next node.
 *
 * A leaf is one word: the bits of a float for the tree's target or, if that is negative, a place in
 * `leaves` with a float for each target. */
#define TREES_FIELDS(X)      \
    X(Rows, in)              \
    X(Rows, out)             \
    X(Int32s, table)         \
    X(Floats, leaves)        \
    X(int32_t, trees)        \
    X(int32_t, targets)      \
    X(int32_t, feature_bits) \
    X(int32_t, takes_least)
typedef struct {
    TREES_FIELDS(FIELD)
} Trees;

enum {
    BRANCH_TESTS_EQUAL = 1, /* else the test is feature <= threshold */
    BRANCH_MISSING_JUMPS = 2,
    BRANCH_JUMPS_TO_LEAF = 4,
    BRANCH_PRECEDES_LEAF = 8,
    BRANCH_FLAG_BITS = 4
};

/* An integer that is ordered as the float is. Comparing those needs no FPU, and no compiler flag or
 * rounding mode changes the outcome. */
INLINE int32_t ordered_bits(int32_t bits) {
    return bits < 0 ? -(bits & INT32_MAX) : bits;
}

INLINE const int32_t *find_leaf(const int32_t *node, const float *features, int32_t feature_bits) {
    for (;;) {
        uint32_t word = (uint32_t)node[0], fields = word >> BRANCH_FLAG_BITS;
        int32_t bits;
        memcpy(&bits, features + (fields & (((uint32_t)1 << feature_bits) - 1)), sizeof bits);
        int jumps = (bits & INT32_MAX) > 0x7f800000 ? (word & BRANCH_MISSING_JUMPS) != 0
                    : word & BRANCH_TESTS_EQUAL     ? ordered_bits(bits) == node[1]
                                                    : ordered_bits(bits) <= node[1];
        node += jumps ? fields >> feature_bits : 2;
        if (word & (jumps ? BRANCH_JUMPS_TO_LEAF : BRANCH_PRECEDES_LEAF)) return node;
    }
}

INLINE void add_vote(const Trees *p, float *score, float vote) {
    *score = !p->takes_least ? *score + vote : vote < *score ? vote : *score;
}

/* The least of no votes is infinite. */
KERNEL void trees_f32(const Trees *p, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t start = p->takes_least ? 0x7f800000 : 0;
    for (int32_t row = begin; row < end; row++) {
        const float *features = rows_in(arena, &p->in, row);
        float *scores = rows_out(arena, &p->out, row);
        for (int32_t k = 0; k < p->targets; k++) memcpy(scores + k, &start, sizeof start);
        const int32_t *tree = p->table;
        for (int32_t t = 0; t < p->trees; t++, tree += tree[0]) {
            const int32_t *leaf = find_leaf(tree + 2, features, p->feature_bits);
            if (tree[1] >= 0) {
                float vote;
                memcpy(&vote, leaf, sizeof vote);
                add_vote(p, scores + tree[1], vote);
            } else {
                for (int32_t k = 0; k < p->targets; k++)
                    add_vote(p, scores + k, p->leaves[*leaf + k]);
            }
        }
    }
}

/* A row holds r[i][j], the chance that class i beats class j, with zeros on the diagonal. The
 * result is the p that sums to 1 and makes the sum of (r[j][i] p[i] - r[i][j] p[j])^2 least: the
 * second method of Wu, Lin and Weng (2004). It stops where libsvm does, since models are tested
 * there. */
#define COUPLING_FIELDS(X) \
    X(Rows, in)            \
    X(Rows, out)           \
    X(Rows, slopes)        \
    X(int32_t, classes)
typedef struct {
    COUPLING_FIELDS(FIELD)
} Coupling;

/* That sum is twice p Q p, with this Q. */
INLINE float coupling_weight(const float *r, int32_t classes, int32_t i, int32_t j) {
    if (i != j) return -r[i * classes + j] * r[j * classes + i];
    float sum = 0;
    for (int32_t k = 0; k < classes; k++) sum += r[k * classes + i] * r[k * classes + i];
    return sum;
}

/* Sets the slopes Q p, and returns p Q p. At the best p all of these are equal. */
KERNEL float coupling_slopes(const float *r, const float *p, int32_t classes, float *slopes) {
    float level = 0;
    for (int32_t i = 0; i < classes; i++) {
        slopes[i] = 0;
        for (int32_t j = 0; j < classes; j++) slopes[i] += coupling_weight(r, classes, i, j) * p[j];
        level += p[i] * slopes[i];
    }
    return level;
}

KERNEL void couple_f32(const Coupling *c, uint8_t *arena, int32_t begin, int32_t end) {
    const int32_t n = c->classes;
    const float slack = 0.005f / (float)n;
    float *slopes = rows_out(arena, &c->slopes, 0);
    for (int32_t row = begin; row < end; row++) {
        const float *r = rows_in(arena, &c->in, row);
        float *p = rows_out(arena, &c->out, row);
        for (int32_t i = 0; i < n; i++) p[i] = 1 / (float)n;
        for (int32_t sweep = 0; sweep < 100; sweep++) {
            float level = coupling_slopes(r, p, n, slopes);
            int32_t settled = 0;
            for (int32_t i = 0; i < n; i++)
                settled += slopes[i] - level < slack && level - slopes[i] < slack;
            if (settled == n) break;
            for (int32_t i = 0; i < n; i++) {
                float own = coupling_weight(r, n, i, i), step = (level - slopes[i]) / own;
                float shrink = 1 / (1 + step);
                level = (level + step * (step * own + 2 * slopes[i])) * shrink * shrink;
                p[i] += step;
                for (int32_t j = 0; j < n; j++) {
                    slopes[j] = (slopes[j] + step * coupling_weight(r, n, i, j)) * shrink;
                    p[j] *= shrink;
                }
            }
        }
    }
}
