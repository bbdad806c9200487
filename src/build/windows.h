/* Convolutions and pools over one, two or three axes, for formats that state a window axis by axis.
 * Channels are last, in the data and in the weights. */
#pragma once

#include "build/compose.h"

enum { WINDOW_AXES = 3 };

/* The numbers are at most LIMIT_WINDOW, and the size, stride and dilation at least 1. */
typedef struct {
    int64_t length; /* of the input */
    int64_t size, stride, dilation, before, after, overhang;
} WindowAxis;

typedef struct {
    int count;
    WindowAxis axes[WINDOW_AXES];
} Geometry;

/* Pads so that there is a window for each stride of the input. */
void geometry_pad_same(Geometry *g, bool odd_one_last);
/* Adds a last window that hangs over the padding, if it starts inside the input. */
void geometry_round_up(Geometry *g);
/* The length of a transposed convolution before it is cropped. */
int64_t axis_transposed_length(const WindowAxis *axis);
/* Crops that to `length` at both ends, or lengthens it at the last. */
void axis_crop_to(WindowAxis *axis, int64_t length, bool odd_one_last);

/* Weights that are exactly int8 become so. */
Tensor *build_conv_over(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, const Geometry *g,
                        int32_t groups);
Tensor *build_conv_transpose_over(Builder *b, Tensor *x, Tensor *weights, Tensor *bias,
                                  const Geometry *g, int32_t groups);
/* The weights for that, [out, ..., in / groups], from [in, out / groups, ...]. */
Tensor *build_transposed_weights(Builder *b, Tensor *weights, int32_t groups);
/* `pool` gives the kind, and whether padding counts. */
Tensor *build_pool_over(Builder *b, Tensor *x, PoolAttributes pool, const Geometry *g);
