/* Greedy non-maximum suppression. */
#pragma once

#include "core.h"

/* One row. Each of `images` has `count` boxes, and `classes` scores for each. Of each class, up to
 * `most` boxes are kept, best first. The result lists their places among the scores, then -1. */
#define SUPPRESSION_FIELDS(X) \
    X(Rows, boxes)            \
    X(Rows, scores)           \
    X(Rows, overlap)          \
    X(Rows, threshold)        \
    X(Rows, candidates)       \
    X(Rows, out)              \
    X(int32_t, images)        \
    X(int32_t, classes)       \
    X(int32_t, count)         \
    X(int32_t, most)
typedef struct {
    SUPPRESSION_FIELDS(FIELD)
} Suppression;

/* A box is two opposite corners, in either order. Its intersection with another, over their union.
 */
INLINE float box_overlap(const float *a, const float *b) {
    float shared = 1, area_a = 1, area_b = 1;
    for (int32_t k = 0; k < 2; k++) {
        float a_low = a[k] < a[k + 2] ? a[k] : a[k + 2], a_high = a[k] < a[k + 2] ? a[k + 2] : a[k];
        float b_low = b[k] < b[k + 2] ? b[k] : b[k + 2], b_high = b[k] < b[k + 2] ? b[k + 2] : b[k];
        float side = (a_high < b_high ? a_high : b_high) - (a_low > b_low ? a_low : b_low);
        if (side <= 0) return 0;
        shared *= side;
        area_a *= a_high - a_low;
        area_b *= b_high - b_low;
    }
    return shared / (area_a + area_b - shared);
}

/* Drops the best candidate and those that overlap it, and returns it. Of equal scores the first is
 * the best. */
INLINE int32_t take_best_box(const float *boxes, const float *scores, float overlap,
                             int32_t *candidates, int32_t *left) {
    int32_t best = candidates[0], kept = 0;
    for (int32_t i = 1; i < *left; i++)
        if (scores[candidates[i]] > scores[best]) best = candidates[i];
    for (int32_t i = 0; i < *left; i++)
        if (candidates[i] != best &&
            !(box_overlap(boxes + 4 * best, boxes + 4 * candidates[i]) > overlap))
            candidates[kept++] = candidates[i];
    *left = kept;
    return best;
}

KERNEL void suppress_f32(const Suppression *p, uint8_t *arena, int32_t begin, int32_t end) {
    for (int32_t row = begin; row < end; row++) {
        const float *boxes = rows_in(arena, &p->boxes, row),
                    *scores = rows_in(arena, &p->scores, row);
        const float *overlap = rows_in(arena, &p->overlap, row);
        const float *threshold = p->threshold.slots ? rows_in(arena, &p->threshold, row) : NULL;
        int32_t *candidates = rows_out(arena, &p->candidates, 0),
                *out = rows_out(arena, &p->out, row);
        int32_t groups = p->images * p->classes, found = 0;
        for (int32_t group = 0; group < groups; group++, scores += p->count) {
            const float *own_boxes = boxes + group / p->classes * p->count * 4;
            int32_t left = 0;
            for (int32_t i = 0; i < p->count; i++)
                if (!threshold || scores[i] > *threshold) candidates[left++] = i;
            for (int32_t taken = 0; left && taken < p->most; taken++)
                out[found++] = group * p->count +
                               take_best_box(own_boxes, scores, *overlap, candidates, &left);
        }
        while (found < groups * p->most) out[found++] = -1;
    }
}
