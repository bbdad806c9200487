/* Constants with an encoding (graph/encoding.h). Affine ones need nothing from here: build them as
 * they are defined, from a cast, a subtraction and a product, with build_repeat for blocks. */
#pragma once

#include "build/builder.h"

/* The same constant, said to be so encoded; NULL says that it is plain. */
Tensor *build_with_encoding(Builder *b, Tensor *constant, const WeightEncoding *encoding);
/* The floats that uint8 `indices` pick. `palettes` has one axis more, the last, of up to 256
 * entries; each of its other axes cuts that axis of the indices into equal groups. */
Tensor *build_palettized(Builder *b, Tensor *indices, Tensor *palettes);
/* A float constant where the bool `mask` is set, and elsewhere zeros, which take one bit each. */
Tensor *build_sparse(Builder *b, Tensor *constant, Tensor *mask);
/* A float constant as int8 of exactly the same real values, with a scale for the tensor or for each
 * index of its first axis, if its encoding allows; else x. Float layers need `symmetric` weights.
 */
Tensor *build_as_int8(Builder *b, Tensor *x, bool symmetric);
