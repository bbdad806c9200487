/* A window that slides over an image whose pixels hold their channels together. */
#pragma once

#include "core.h"

#define GEOMETRY_FIELDS(X) \
    X(int32_t, in_height)  \
    X(int32_t, in_width)   \
    X(int32_t, out_width)  \
    X(int32_t, height)     \
    X(int32_t, width)      \
    X(int32_t, stride_y)   \
    X(int32_t, stride_x)   \
    X(int32_t, dilation_y) \
    X(int32_t, dilation_x) \
    X(int32_t, pad_top)    \
    X(int32_t, pad_left)
typedef struct {
    GEOMETRY_FIELDS(FIELD)
} Geometry;

/* Along one axis, the taps [first, end) lie inside the image; tap k is at origin + k * dilation. */
typedef struct {
    int32_t origin, first, end;
} Taps;

INLINE Taps taps_inside(int32_t origin, int32_t taps, int32_t dilation, int32_t size) {
    Taps inside;
    inside.origin = origin;
    inside.first = origin < 0 ? min_i32((dilation - 1 - origin) / dilation, taps) : 0;
    inside.end = clamp_i32((size - origin + dilation - 1) / dilation, inside.first, taps);
    return inside;
}

INLINE Taps taps_down(const Geometry *g, int32_t y) {
    return taps_inside(y * g->stride_y - g->pad_top, g->height, g->dilation_y, g->in_height);
}

INLINE Taps taps_across(const Geometry *g, int32_t x) {
    return taps_inside(x * g->stride_x - g->pad_left, g->width, g->dilation_x, g->in_width);
}
