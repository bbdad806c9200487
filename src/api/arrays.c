#include "api/arrays.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>

static const struct {
    const char *name;
    char kind;
    int size;
} types[] = {{"float16", 'f', 2}, {"float32", 'f', 4}, {"float64", 'f', 8}, {"bool", 'b', 1},
             {"int8", 'i', 1},    {"int16", 'i', 2},   {"int32", 'i', 4},   {"int64", 'i', 8},
             {"uint8", 'u', 1},   {"uint16", 'u', 2},  {"uint32", 'u', 4},  {"uint64", 'u', 8}};

bool array_open(Region *region, const ingot_array *given, Array *array, Error *error) {
    const char *type = given->type ? given->type : "";
    *array = (Array){.data = given->data, .rank = given->rank};
    for (int i = 0; i < COUNT_OF(types); i++)
        if (strcmp(type, types[i].name) == 0)
            array->encoding = (Encoding){.kind = types[i].kind, .size = types[i].size};
    if (!array->encoding.size)
        return FAIL(error, "has the unknown type '%s'\n  name it as NumPy does, such as float32",
                    type);
    if (given->rank < 0 || given->rank > MIN(ARRAY_RANK, INGOT_MAX_RANK))
        return FAIL(error, "has %d axes, and the limit is %d", given->rank,
                    MIN(ARRAY_RANK, INGOT_MAX_RANK));
    for (int i = 0; i < given->rank; i++)
        if ((array->dim[i] = given->shape[i]) < 0) return FAIL(error, "has a negative size");
    array_lay_out(array, false);
    int64_t bytes = size_mul(array_count(array), array->encoding.size);
    size_t held = given->data ? given->bytes : 0;
    if (bytes > LIMIT_FILE_BYTES)
        return FAIL(error, "is larger than the limit of %s bytes",
                    with_commas(region, LIMIT_FILE_BYTES));
    return (size_t)bytes == held || FAIL(error, "has %zu bytes, but %s needs %lld", held,
                                         array_shape_text(region, array), (long long)bytes);
}
