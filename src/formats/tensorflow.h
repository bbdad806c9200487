/* Operators that TensorFlow's graphs and TFLite have alike, on their operands. */
#pragma once

#include "build/compose_tf.h"

/* `amounts` has a pair for each axis. A constant mode pads with `value`, or without one with x's
 * zero. */
Tensor *tensorflow_pad(Builder *b, Tensor *x, const Tensor *amounts, PadMode mode, Tensor *value);
Tensor *tensorflow_reverse(Builder *b, Tensor *x, const Tensor *axes);
/* Space to batch, or back; `edges` are the padding or the cropping. */
Tensor *tensorflow_move_batch(Builder *b, Tensor *x, const Tensor *block, const Tensor *edges,
                              bool to_batch);
Tensor *tensorflow_one_hot(Builder *b, Tensor *indices, const Tensor *depth, int64_t axis,
                           Tensor *on, Tensor *off);
/* In the first version of the operator, a condition of one axis picks along the first. */
Tensor *tensorflow_select(Builder *b, Tensor *condition, Tensor *x, Tensor *y, int version);
Tensor *tensorflow_resize(Builder *b, Tensor *x, ResizeKind kind, const Tensor *size,
                          bool align_corners, bool half_pixel_centers);
