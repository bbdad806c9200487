/* NumPy's files: one array in a .npy, and several in a .npz. Messages do not name the file. */
#pragma once

#include "data/array.h"

bool npy_is_at_start(Bytes bytes);
/* The array points into the bytes. */
bool npy_read(Region *region, Bytes bytes, Array *array, Error *error);

/* The array is in C's order, and little-endian. */
Bytes npy_write(Region *region, const Array *array);

/* The member that belongs to the input or output which `format` describes. */
bool npz_read(Region *region, Bytes bytes, const SampleFormat *format, Array *array, Error *error);
/* Whether a member's name says that it is that one. */
bool npz_names(Region *region, Bytes bytes, const SampleFormat *format);
