/* The vocabulary of importers and passes: familiar operations, spelt in the few operators that
 * there are. An axis may be negative, counting from the last. Arguments are checked, so values from
 * a file can be passed as they come. */
#pragma once

#include "build/encoded.h"

#include <math.h>

#define NO_QUANT ((Quant){0})
#define NO_CLAMP ((Clamp){0})
#define CLAMP(low, high) ((Clamp){true, low, high})
#define RELU CLAMP(0, INFINITY)

/* `axis` as an index below `rank`; 0, with an error, if there is no such axis. */
int builder_axis(Builder *b, int64_t axis, int rank);
/* The set of those axes: bit k stands for axis k. */
unsigned builder_axes(Builder *b, const int64_t *axes, int count, int rank);

/* `shape` with its axes [first, end) replaced by those of `middle`. Past the limit on rank, an
 * error.
 */
Shape builder_splice(Builder *b, Shape shape, int first, int end, Shape middle);

/* Moving data: compose_layout.c. These take any type, and keep the scale. */

/* One size may be -1. */
Tensor *build_reshape(Builder *b, Tensor *x, Shape shape);
Tensor *build_expand_dims(Builder *b, Tensor *x, int64_t axis);
Tensor *build_squeeze(Builder *b, Tensor *x, int64_t axis);
/* These take a set of axes: of the result; of x, where none means all that are of size 1. */
Tensor *build_expand_axes(Builder *b, Tensor *x, unsigned axes);
Tensor *build_squeeze_axes(Builder *b, Tensor *x, unsigned axes);
/* A vector as a tensor of that rank, lying along `axis`. */
Tensor *build_along_axis(Builder *b, Tensor *vector, int axis, int rank);
/* The output's axis k is the input's axis order[k]. */
Tensor *build_transpose(Builder *b, Tensor *x, const int32_t *order, int count);
Tensor *build_move_axis(Builder *b, Tensor *x, int64_t from, int64_t to);
/* `count` indices from `start` by `step`, all of which exist. */
Tensor *build_slice(Builder *b, Tensor *x, int64_t axis, int64_t start, int64_t count,
                    int64_t step);
/* x[start:stop:step] as Python reads it; INT64_MIN and INT64_MAX stand for an open end. */
Tensor *build_slice_python(Builder *b, Tensor *x, int64_t axis, int64_t start, int64_t stop,
                           int64_t step);
Tensor *build_reverse(Builder *b, Tensor *x, int64_t axis);
/* `count` pieces that make up the axis. One size may be -1, for the rest; without `sizes` they are
 * equal. After an error there may be fewer. */
Tensors build_split(Builder *b, Tensor *x, int64_t axis, const int64_t *sizes, int64_t count);
Tensor *build_broadcast(Builder *b, Tensor *x, Shape shape);
/* The whole axis `times` over, or each of its elements `times` over. */
Tensor *build_tile(Builder *b, Tensor *x, int64_t axis, int64_t times);
Tensor *build_repeat(Builder *b, Tensor *x, int64_t axis, int64_t times);
/* A number of times for each axis. */
Tensor *build_tiles(Builder *b, Tensor *x, Shape times);
Tensor *build_concat(Builder *b, Tensor *const *pieces, int count, int64_t axis);
Tensor *build_stack(Builder *b, Tensor *const *pieces, int count, int64_t axis);

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_SYMMETRIC, PAD_EDGE, PAD_WRAP } PadMode;

/* An amount for each axis; a negative one crops. `value` is as stored. */
Tensor *build_pad(Builder *b, Tensor *x, const int32_t *before, const int32_t *after, PadMode mode,
                  double value);
/* Refuses a mirror that is wider than its axis: NumPy reflects again, but runtimes disagree. */
Tensor *build_pad_once(Builder *b, Tensor *x, const int32_t *before, const int32_t *after,
                       PadMode mode, double value);
/* Constant padding with a tensor of one element, in x's type, that may be known only at run time.
 */
Tensor *build_pad_with(Builder *b, Tensor *x, const int32_t *before, const int32_t *after,
                       Tensor *value);
/* Channels last. A pixel's channels are [block, block, c], or with `channel_major` [c, block,
 * block]. */
Tensor *build_depth_to_space(Builder *b, Tensor *x, int64_t block, bool channel_major);
Tensor *build_space_to_depth(Builder *b, Tensor *x, int64_t block, bool channel_major);

/* Indexing: compose_index.c. Indices are of any integer type. A constant index outside the tensor
 * is an error; at run time it is clamped, or in a scatter dropped. */

/* The first `batch_axes` axes of x and of the indices go together. */
Tensor *build_gather(Builder *b, Tensor *x, Tensor *indices, int64_t axis, int batch_axes);
/* The last axis of `indices` holds coordinates. */
Tensor *build_gather_nd(Builder *b, Tensor *x, Tensor *indices, int batch_axes);
/* Like NumPy's take_along_axis and put_along_axis. */
Tensor *build_gather_elements(Builder *b, Tensor *x, Tensor *indices, int64_t axis);
Tensor *build_scatter_elements(Builder *b, Tensor *x, Tensor *indices, Tensor *updates,
                               int64_t axis, bool add);
Tensor *build_scatter_nd(Builder *b, Tensor *x, Tensor *indices, Tensor *updates, bool add);
/* The int32 constant 0, 1, ..., count - 1. */
Tensor *build_iota(Builder *b, int64_t count);
/* From `start` by `step`, short of `limit`; each is a constant of one element. */
Tensor *build_range(Builder *b, Tensor *start, const Tensor *limit, Tensor *step);
/* The constant vector of a shape's sizes. */
Tensor *build_sizes(Builder *b, Type type, Shape shape);
/* Whether each of `depth` places along `axis`, where `indices` has a size of 1, is the index. */
Tensor *build_one_hot(Builder *b, Tensor *indices, int64_t depth, int64_t axis);
/* int32 indices of the k largest along the last axis, the largest first. */
Tensor *build_top_k(Builder *b, Tensor *x, int64_t k);

/* Arithmetic: compose_math.c. Operands broadcast as in NumPy. */

/* Of the stored numbers, as in C: floats truncate (and saturate), integers wrap, bool is != 0. */
Tensor *build_cast(Builder *b, Tensor *x, Type type);
/* The same stored numbers under another scale, or none. */
Tensor *build_with_quant(Builder *b, Tensor *x, Quant quant);
/* From float, or from another scale. */
Tensor *build_quantize(Builder *b, Tensor *x, Type type, Quant quant, bool ties_to_even);
Tensor *build_dequantize(Builder *b, Tensor *x);
/* Quantised uint8 as int8 of the same real values, and back; a round trip leaves no node. Any other
 * tensor is returned as it is. */
Tensor *build_to_signed(Builder *b, Tensor *x);
Tensor *build_to_unsigned(Builder *b, Tensor *x);
/* y = table[x + 128], for int8 x; the table is copied. */
Tensor *build_lookup(Builder *b, Tensor *x, const int8_t table[256], Quant quant);

Tensor *build_unary(Builder *b, UnaryKind kind, Tensor *x);
Tensor *build_unary_alpha(Builder *b, UnaryKind kind, Tensor *x, float alpha);
/* Of a float tensor; a pass fuses it into the producer. */
Tensor *build_clamp(Builder *b, Tensor *x, Clamp clamp);
/* On plain numbers of one type, bool and narrow integers included: with bool, MIN is "and" and MAX
 * is "or". Quantised operands of one scale can take MIN, MAX and the comparisons. */
Tensor *build_binary(Builder *b, BinaryKind kind, Tensor *x, Tensor *y);
Tensor *build_add(Builder *b, Tensor *x, Tensor *y);
Tensor *build_sub(Builder *b, Tensor *x, Tensor *y);
Tensor *build_mul(Builder *b, Tensor *x, Tensor *y);
Tensor *build_div(Builder *b, Tensor *x, Tensor *y);
/* gain * x + offset, leaving out what changes nothing. */
Tensor *build_affine(Builder *b, Tensor *x, double gain, double offset);
/* A scalar constant of plain numbers. */
Tensor *build_number(Builder *b, Type type, double value);
/* With a number of x's type as the second operand. */
Tensor *build_binary_scalar(Builder *b, BinaryKind kind, Tensor *x, double y);
Tensor *build_binary_quantized(Builder *b, BinaryKind kind, Tensor *x, Tensor *y, Quant quant,
                               Clamp clamp);
Tensor *build_not(Builder *b, Tensor *x);
Tensor *build_select(Builder *b, Tensor *condition, Tensor *x, Tensor *y);

/* Bit k of `axes` stands for axis k. The arg kinds take one axis. A quantised maximum or minimum
 * keeps its scale; a quantised sum or mean takes the second form. */
Tensor *build_reduce(Builder *b, ReduceKind kind, Tensor *x, unsigned axes, bool keep_axes);
Tensor *build_reduce_quantized(Builder *b, ReduceKind kind, Tensor *x, unsigned axes,
                               bool keep_axes, Quant quant);
Tensor *build_cumulative_sum(Builder *b, Tensor *x, int64_t axis, bool exclusive, bool reverse);

/* Layers: compose_layers.c. Channels are last. */

Tensor *build_softmax(Builder *b, Tensor *x, int64_t axis);
Tensor *build_log_softmax(Builder *b, Tensor *x, int64_t axis);
/* Over the axes from `first_axis` to the last, with no scale or offset. */
Tensor *build_layer_norm(Builder *b, Tensor *x, int64_t first_axis, float epsilon);
/* x / (bias + alpha * the mean of x * x over `size` neighbours along the last axis) ^ beta */
Tensor *build_local_response_norm(Builder *b, Tensor *x, int64_t size, double bias, double alpha,
                                  double beta);

/* No padding, stride and dilation 1. */
Window window_of(int32_t height, int32_t width);
/* Sets TensorFlow's SAME padding for an image of that height and width: the odd element goes last.
 */
void window_pad_same(Window *window, int32_t height, int32_t width);
/* Sets `after` so that a transposed convolution of `image` has that height and width. */
void window_crop_to(Window *window, Shape image, int64_t height, int64_t width);

/* These take an image [batch, height, width, channels], or a sequence [batch, time, channels] with
 * weights [out, taps, in / groups] and index 0 of the window's pairs. The weights give a conv's
 * `window.size`. `bias` may be NULL. `attributes` holds `conv` or `pool`, `clamp` and `quant`.
 * Float weights that depend on run-time data give a matrix product, since a conv's are fixed. */
Tensor *build_conv(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Attributes attributes);
/* Adds x[i] * w[k] at i * stride + k * dilation - before, with no flip. */
Tensor *build_conv_transpose(Builder *b, Tensor *x, Tensor *weights, Tensor *bias,
                             Attributes attributes);
/* Either of the two, on a float image: compose_patches.c. */
Tensor *build_conv_as_matmul(Builder *b, OpKind op, Tensor *x, Tensor *weights, Tensor *bias,
                             Attributes attributes);
Tensor *build_pool(Builder *b, Tensor *x, Attributes attributes);
/* Along the last axis at any rank, with weights [out, in]. Reads `clamp`, `quant` and
 * `conv.float_product`. */
Tensor *build_dense(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Attributes attributes);
/* As NumPy's. With a fixed matrix on the right it is a dense layer. `quant` is for integers. */
Tensor *build_matmul(Builder *b, Tensor *x, Tensor *y, Quant quant);

/* Where output positions fall in the input, as TensorFlow has it. */
typedef enum { SAMPLE_ASYMMETRIC, SAMPLE_ALIGN_CORNERS, SAMPLE_HALF_PIXEL } Sampling;

Tensor *build_resize(Builder *b, Tensor *x, ResizeKind kind, int64_t height, int64_t width,
                     Sampling sampling);
/* With positions of the caller's own, which are copied and clamped to the image. */
Tensor *build_resize_at(Builder *b, Tensor *x, ResizeAttributes resize);
