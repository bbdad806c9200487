#include "base/element.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static const TypeInfo types[TYPE_COUNT] = {
    [TYPE_F32] = {"float32", "float", 4, 0, 0},
    [TYPE_I8] = {"int8", "int8_t", 1, INT8_MIN, INT8_MAX},
    [TYPE_U8] = {"uint8", "uint8_t", 1, 0, UINT8_MAX},
    [TYPE_I16] = {"int16", "int16_t", 2, INT16_MIN, INT16_MAX},
    [TYPE_I32] = {"int32", "int32_t", 4, INT32_MIN, INT32_MAX},
    [TYPE_I64] = {"int64", "int64_t", 8, INT64_MIN, INT64_MAX},
    [TYPE_BOOL] = {"bool", "bool", 1, 0, 1},
};

const TypeInfo *type_info(Type type) {
    return &types[type];
}

int type_size(Type type) {
    return types[type].size;
}

const char *type_name(Type type) {
    return types[type].name;
}

static int64_t truncated(double value) {
    return isnan(value)       ? 0
           : value >= 0x1p63  ? INT64_MAX
           : value <= -0x1p63 ? INT64_MIN
                              : (int64_t)value;
}

int64_t element_get_int(Type type, const void *data, int64_t index) {
    switch (type) {
    case TYPE_F32: return truncated(((const float *)data)[index]);
    case TYPE_I8: return ((const int8_t *)data)[index];
    case TYPE_I16: return ((const int16_t *)data)[index];
    case TYPE_I32: return ((const int32_t *)data)[index];
    case TYPE_I64: return ((const int64_t *)data)[index];
    default: return ((const uint8_t *)data)[index];
    }
}

double element_get(Type type, const void *data, int64_t index) {
    return type == TYPE_F32 ? ((const float *)data)[index]
                            : (double)element_get_int(type, data, index);
}

void element_set_int(Type type, void *data, int64_t index, int64_t value) {
    int64_t fitted = MAX(types[type].lowest, MIN(value, types[type].highest));
    switch (type) {
    case TYPE_F32: ((float *)data)[index] = (float)value; break;
    case TYPE_I8: ((int8_t *)data)[index] = (int8_t)fitted; break;
    case TYPE_U8: ((uint8_t *)data)[index] = (uint8_t)fitted; break;
    case TYPE_I16: ((int16_t *)data)[index] = (int16_t)fitted; break;
    case TYPE_I32: ((int32_t *)data)[index] = (int32_t)fitted; break;
    case TYPE_I64: ((int64_t *)data)[index] = value; break;
    default: ((uint8_t *)data)[index] = value != 0;
    }
}

void element_set(Type type, void *data, int64_t index, double value) {
    if (type == TYPE_F32)
        ((float *)data)[index] = (float)value;
    else
        element_set_int(type, data, index, type == TYPE_BOOL ? value != 0 : truncated(value));
}

float half_to_float(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                      : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                     : ldexpf((float)fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

uint16_t float_to_half(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t magnitude = fabsf(value) < 0x1p-14f
                             ? (uint32_t)lrintf(fabsf(value) * 0x1p24f)
                             : ((bits & INT32_MAX) - (112u << 23) + (1u << 12)) >> 13;
    return (uint16_t)((bits >> 16 & 0x8000) | MIN(magnitude, 0x7c00));
}

Shape shape_without_ones(Shape shape) {
    Shape result = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] != 1) result.dim[result.rank++] = shape.dim[axis];
    return result;
}

bool shape_equal(Shape a, Shape b) {
    return a.rank == b.rank && memcmp(a.dim, b.dim, (size_t)a.rank * sizeof a.dim[0]) == 0;
}

const char *shape_text(Region *region, Shape shape) {
    Text text = text_new(region);
    text_add(&text, "[");
    for (int axis = 0; axis < shape.rank; axis++) {
        text_add(&text, axis ? ", " : "");
        if (shape.dim[axis] < 0)
            text_add(&text, "?");
        else
            text_format(&text, "%d", shape.dim[axis]);
    }
    text_add(&text, "]");
    return text.data;
}
