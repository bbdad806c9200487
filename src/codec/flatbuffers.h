/* A FlatBuffers reader that checks every offset. Damage sets an error, and from then on reads give
 * defaults, as those of an absent table or vector do, so callers need no checks in between. */
#pragma once

#include "base/file.h"

typedef struct {
    Bytes bytes;
    Error *error;
    bool damaged;
} Flat;

/* All zeros is an absent table, or an empty vector. */
typedef struct {
    Flat *flat;
    int64_t at, slots_at;
    int slot_count;
} FlatTable;

typedef struct {
    Flat *flat;
    const uint8_t *data; /* not aligned */
    int count, size;
} FlatVector;

void flat_fail(Flat *flat, const char *what, int64_t at);
/* `size` bytes at `at`; NULL, as damage, if they are not all there. */
const uint8_t *flat_bytes(Flat *flat, int64_t at, int64_t size, const char *what);
/* A little-endian number of 1, 2, 4 or 8 bytes; the first two are unsigned. */
int64_t flat_number(const uint8_t *data, int size);

FlatTable flat_root(Flat *flat);
bool flat_has(FlatTable table, int slot);
int flat_byte(FlatTable table, int slot);
int32_t flat_int(FlatTable table, int slot, int32_t otherwise);
int64_t flat_long(FlatTable table, int slot);
float flat_float(FlatTable table, int slot);
FlatTable flat_table(FlatTable table, int slot);
/* NULL when it is absent or empty. */
const char *flat_string(FlatTable table, int slot);
/* Of elements of `size` bytes, which is 4 for tables. */
FlatVector flat_vector(FlatTable table, int slot, int size);

int64_t flat_int_at(FlatVector vector, int64_t index);
float flat_float_at(FlatVector vector, int64_t index);
/* An aligned copy of a vector of floats. */
const float *flat_floats(Region *region, FlatVector vector);
bool flat_is_all_zero(FlatVector vector);
FlatTable flat_table_at(FlatVector vector, int64_t index);

/* The number or bool under `key` in a FlexBuffers map; `otherwise` if there is none. */
double flex_number(FlatVector map, const char *key, double otherwise);
