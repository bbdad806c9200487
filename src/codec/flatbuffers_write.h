/* A FlatBuffers writer. Offsets lead forward, so a buffer is written from its end: first the parts,
 * then the table that holds them. */
#pragma once

#include "base/file.h"

/* An empty one needs only its region. */
typedef struct {
    Region *region;
    uint8_t *data; /* the last `size` bytes are written */
    size_t size, capacity;
} FlatWriter;

/* An object's distance from the buffer's end; 0 for none. */
typedef uint32_t FlatRef;
typedef LIST(FlatRef) FlatRefs;

/* All zeros is a field that is left out. */
typedef struct {
    int size;
    bool is_ref;
    uint32_t bits;
} FlatField;

#define FLAT_BYTE(value) ((FlatField){1, false, (uint8_t)(value)})
#define FLAT_INT(value) ((FlatField){4, false, (uint32_t)(value)})
FlatField flat_field_float(float value);
FlatField flat_field_ref(FlatRef object);

enum { FLAT_ALIGNMENT = 16, FLAT_MOST_SLOTS = 16 };

/* `alignment` is that of the first element: a power of two from 4 to FLAT_ALIGNMENT. */
FlatRef flat_write_vector(FlatWriter *w, const void *elements, int64_t count, size_t size,
                          size_t alignment);
FlatRef flat_write_ints(FlatWriter *w, const int32_t *ints, int count);
FlatRef flat_write_string(FlatWriter *w, const char *text);
FlatRef flat_write_refs(FlatWriter *w, const FlatRef *objects, int count);
/* A field for each slot. */
FlatRef flat_write_table(FlatWriter *w, const FlatField *fields, int slots);
#define FLAT_TABLE(w, ...)                          \
    flat_write_table(w, (FlatField[]){__VA_ARGS__}, \
                     (int)(sizeof((FlatField[]){__VA_ARGS__}) / sizeof(FlatField)))
/* `identifier` has four characters. */
Bytes flat_finish(FlatWriter *w, FlatRef root, const char *identifier);
