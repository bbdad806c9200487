/* The layers that two or all of the forms have: compiled networks, their sources and ML Programs.
 * Data has its channels first. Those that take a Layer count their MACC in it. */
#pragma once

#include "build/recurrent.h"
#include "build/windows.h"
#include "formats/coreml/blob.h"

typedef enum { POOLING_MAX, POOLING_AVERAGE, POOLING_L2 } Pooling;

/* The geometry's axes are x's last; the channels come just before, and the rest is the batch.
 * `kernel` has its channels last, as build/windows.h takes it. */
Tensor *layer_conv(Builder *b, Layer *layer, Tensor *x, Tensor *kernel, Tensor *bias,
                   const Geometry *g, int32_t groups, bool transposed);
/* Gives a transposed convolution's result that length, unless it is 0. With `same` it is cropped at
 * both ends, by default to a stride for each input. */
void layer_crop_transposed(WindowAxis *axis, int64_t length, bool same, bool odd_one_last);
Tensor *layer_pool(Builder *b, Layer *layer, Tensor *x, Pooling kind, bool excludes_padding,
                   const Geometry *g);
/* Over the last `axes` axes. */
Tensor *layer_global_pool(Builder *b, Layer *layer, Tensor *x, Pooling kind, int axes);
/* `count` axes, with the lengths of x's last and a window of one cell. */
Geometry geometry_over(const Tensor *x, int count);
/* False, with an error, if one of its numbers is out of range. */
bool geometry_check(Builder *b, const Geometry *g);
/* The set of x's last `count` axes. */
unsigned last_axes(const Tensor *x, int count);

/* Along the last axis, with a matrix [out, in]. */
Tensor *layer_dense(Builder *b, Layer *layer, Tensor *x, Tensor *matrix, Tensor *bias);
/* Up to rank 3 the same; from rank 4 on k, h and w together. */
Tensor *layer_inner_product(Builder *b, Layer *layer, Tensor *x, Tensor *matrix, Tensor *bias);
/* The same, where those axes hold one index into a table [in, out]. */
Tensor *layer_embedding(Builder *b, Tensor *x, Tensor *table, Tensor *bias);
/* x * gain + offset. Either may be NULL. */
Tensor *layer_scale(Builder *b, Tensor *x, Tensor *gain, Tensor *offset);
/* The same, once x has a mean of 0 and a variance of 1 over those axes; or by given statistics. */
Tensor *layer_normalize(Builder *b, Tensor *x, unsigned axes, float epsilon, Tensor *gain,
                        Tensor *offset);
Tensor *layer_batch_norm(Builder *b, Tensor *x, Tensor *mean, Tensor *variance, float epsilon,
                         Tensor *gain, Tensor *offset);

/* Where output position i lies among the input's. The first four are as the format numbers them. */
typedef enum {
    GRID_CORNERS,
    GRID_CORNERS_OR_MIDDLE, /* which a single position takes */
    GRID_FROM_ORIGIN,       /* i * in / out */
    GRID_INSIDE_CORNERS,    /* the centres of equal parts between them */
    GRID_CENTRES,           /* the centres of pixels */
    GRID_COUNT
} SamplingGrid;

/* On h and w. */
Tensor *layer_resize(Builder *b, Tensor *x, ResizeKind kind, double height, double width,
                     SamplingGrid grid);
/* To [seq, n, k, h, w], taking and placing the values in the order h, w, k. */
Tensor *layer_reshape_channels_last(Builder *b, Tensor *x, Shape shape);
/* k, h and w into k. */
Tensor *layer_flatten(Builder *b, Tensor *x, bool channels_last);
/* `channel_major` is as for build_depth_to_space. */
Tensor *layer_reorganize(Builder *b, Tensor *x, int64_t block, bool to_space, bool channel_major);

/* A recurrent layer in one direction, or in two, whose results are joined on the last axis. */
typedef struct {
    Cell cells[2];
    Tensor *states[2][2]; /* by direction; any may be NULL. They become the last, [batch, units] */
    bool two_ways, sequence;
    bool reverse; /* of one direction: the results are then in the order of the steps taken */
} Directions;

/* x is [time, batch, features], and so is the result, where time may be 1. */
Tensor *layer_recurrent(Builder *b, Layer *layer, Tensor *x, Directions *d);
/* An LSTM's rows, which Core ML orders input, forget, output, candidate. NULL for NULL. */
Tensor *lstm_rows_in_order(Builder *b, Tensor *rows);
