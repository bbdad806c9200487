#pragma once

#include "build/compose.h"

/* A float image [batch, height, width, channels] at places that may be run-time data. `rows` and
 * `columns` are floats [batch or 1, ...], in pixels, and the result is [batch, ..., channels].
 * `padding`, which is not PAD_WRAP, and `value` say what lies outside the image. */
Tensor *build_sampled(Builder *b, Tensor *image, Tensor *rows, Tensor *columns, ResizeKind kind,
                      PadMode padding, float value);
