/* A file's bytes as an array in C source, which is what `xxd -i` writes. Nothing is preprocessed.
 */
#pragma once

#include "base/file.h"

/* An array counts if its bytes from `offset` on spell `mark`. That ends within the first 16. */
typedef struct {
    size_t offset;
    const char *mark;
} ArrayMark;

/* The text may be UTF-16, as PowerShell redirects it. */
bool c_array_is_in(Bytes text, ArrayMark mark);
/* The bytes of the only such array: aligned, and followed by a NUL. An error gives the line. */
bool c_array_read(Region *region, Bytes text, ArrayMark mark, Bytes *bytes, Error *error);
