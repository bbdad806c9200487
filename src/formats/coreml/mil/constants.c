/* Constants: their types of element, and their data, which may lie in a weight file. */
#include "base/text.h"
#include "formats/coreml/cursor.h"
#include "formats/coreml/mil/operators.h"

#include <string.h>

typedef struct {
    const char *name;
    int bits; /* 0 if it is not supported */
    Type type;
    bool is_signed;
    uint32_t in_file; /* a weight file numbers them in another way */
} Element;

static const Element elements[MIL_ELEMENTS] = {
    [MIL_BOOL] = {"bool", 8, TYPE_BOOL, false, 0},
    [MIL_STRING] = {.name = "string"},
    [MIL_FP16] = {"fp16", 16, TYPE_F32, true, 1},
    [MIL_FP32] = {"fp32", 32, TYPE_F32, true, 2},
    [MIL_FP64] = {"fp64", 64, TYPE_F32, true, 0},
    [MIL_BF16] = {"bf16", 16, TYPE_F32, true, 5},
    [MIL_INT8] = {"int8", 8, TYPE_I8, true, 4},
    [22] = {"int16", 16, TYPE_I32, true, 6},
    [MIL_INT32] = {"int32", 32, TYPE_I32, true, 14},
    [MIL_INT64] = {"int64", 64, TYPE_I32, true, 0},
    [25] = {"int4", 4, TYPE_I8, true, 8},
    [MIL_UINT8] = {"uint8", 8, TYPE_U8, false, 3},
    [32] = {"uint16", 16, TYPE_I32, false, 7},
    [33] = {"uint32", 32, TYPE_I32, false, 15},
    [34] = {"uint64", 64, TYPE_I32, false, 0},
    [35] = {"uint4", 4, TYPE_U8, false, 11},
    [36] = {"uint2", 2, TYPE_U8, false, 10},
    [37] = {"uint1", 1, TYPE_U8, false, 9},
    [38] = {"uint6", 6, TYPE_U8, false, 13},
    [39] = {"uint3", 3, TYPE_U8, false, 12},
    [40] = {.name = "fp8e4m3fn"},
    [41] = {.name = "fp8e5m2"},
};

int mil_element_named(const char *name) {
    for (int i = 0; i < MIL_ELEMENTS; i++)
        if (elements[i].name && !strcmp(elements[i].name, name)) return i;
    return 0;
}

static const Element *element_of(Builder *b, int element) {
    bool is_named = element > 0 && element < MIL_ELEMENTS && elements[element].name;
    if (is_named && elements[element].bits) return &elements[element];
    if (is_named) builder_fail(b, "the element type %s is not supported", elements[element].name);
    builder_fail(b, "its type of element is not known");
    return &elements[MIL_FP32];
}

Type mil_type(Builder *b, int element) {
    return element_of(b, element)->type;
}

static uint64_t bits_at(const uint8_t *data, int64_t index, int bits, bool highest_first) {
    uint64_t value = 0;
    if (bits % 8 == 0) return memcpy(&value, data + index * (bits / 8), (size_t)bits / 8), value;
    const uint8_t *at = data + index * bits / 8;
    int skipped = (int)(index * bits % 8);
    unsigned next = skipped + bits > 8 ? at[1] : 0;
    value = highest_first ? ((unsigned)at[0] << 8 | next) >> (16 - skipped - bits)
                          : (at[0] | next << 8) >> skipped;
    return value & ((1U << bits) - 1);
}

static double number_at(int element, const uint8_t *data, int64_t index) {
    int bits = elements[element].bits;
    uint64_t raw = bits_at(data, index, bits, false), sign = 1ULL << (bits - 1);
    union {
        uint64_t raw;
        double wide;
        float single;
    } as = {element == MIL_BF16 ? raw << 16 : raw};
    switch (element) {
    case MIL_FP16: return half_to_float((uint16_t)raw);
    case MIL_BF16:
    case MIL_FP32: return as.single;
    case MIL_FP64: return as.wide;
    default:
        return elements[element].is_signed ? (double)(int64_t)((raw ^ sign) - sign) : (double)raw;
    }
}

static bool holds_exactly(Builder *b, Bytes data, int bits, Shape shape) {
    int64_t wanted = div_ceil(size_mul(shape_count(shape), bits), 8);
    if (!builder_failed(b) && (int64_t)data.size != wanted)
        builder_fail(b, "it has %zu bytes of data, but %s elements of %d bits take %lld", data.size,
                     shape_text(b->region, shape), bits, (long long)wanted);
    return !builder_failed(b);
}

static bool is_definite(Builder *b, Shape shape) {
    for (int k = 0; k < shape.rank; k++)
        if (shape.dim[k] < 0) builder_fail(b, "a constant is %s", shape_text(b->region, shape));
    return !builder_failed(b);
}

static Tensor *with_encoding_of(Builder *b, Tensor *constant, int element) {
    if (element == MIL_FP16) return build_with_encoding(b, constant, &encoding_float16);
    return elements[element].bits == 4 ? build_with_encoding(b, constant, &encoding_int4)
                                       : constant;
}

Tensor *mil_decode(Builder *b, int element, int stored, Shape shape, Bytes data) {
    Type type = mil_type(b, element);
    if (!is_definite(b, shape) || !holds_exactly(b, data, element_of(b, stored)->bits, shape))
        return build_scalar(b, 0);
    bool as_it_is = stored == element && (element == MIL_FP32 || element == MIL_INT32 ||
                                          element == MIL_INT8 || element == MIL_UINT8);
    if (as_it_is && (uintptr_t)data.data % (size_t)type_size(type) == 0)
        return build_constant(b, type, shape, NO_QUANT, data.data);
    void *values = builder_alloc(b, type, shape);
    for (int64_t i = 0, count = values ? shape_count(shape) : 0; i < count; i++) {
        double value = number_at(stored, data.data, i);
        element_set(type, values, i, type == TYPE_BOOL ? value != 0 : value);
    }
    return with_encoding_of(b, build_constant(b, type, shape, NO_QUANT, values), element);
}

Tensor *mil_unpack_codes(Builder *b, Bytes data, int bits, bool highest_first, Shape shape) {
    bool fits = is_definite(b, shape) && holds_exactly(b, data, bits, shape);
    uint8_t *codes = fits ? builder_alloc(b, TYPE_U8, shape) : NULL;
    for (int64_t i = 0, count = codes ? shape_count(shape) : 0; i < count; i++)
        codes[i] = (uint8_t)bits_at(data.data, i, bits, highest_first);
    return build_with_encoding(b, build_constant(b, TYPE_U8, shape, NO_QUANT, codes),
                               bits <= 4 ? &encoding_int4 : NULL);
}

/* False without the file: then results are refused, unless it is an error already. */
static bool weight_file(Run *run, const char *path, Bytes *file) {
    static const char prefix[] = "@model_path/";
    Importer *im = run->im;
    if (!starts_with(path, prefix))
        return FAIL(im->error, "'%.200s' lies outside the model's folder", path);
    path += strlen(prefix);
    bool found = place_read(run->stage->place, path, file);
    if (found && !is_lfs_pointer(*file)) return true;
    im->model->missing_weights =
        region_format(im->region, "the weights file '%.200s' is %s", path,
                      found ? "a Git LFS pointer\n  fetch it with `git lfs pull`"
                            : "missing\n  give the whole .mlpackage or .mlmodelc folder");
    return false;
}

/* The offset is that of a record, which says where the data is. */
static Tensor *from_file(Run *run, Builder *b, const MilLiteral *literal) {
    const MilType *type = &literal->type;
    const Element *element = element_of(b, type->element);
    Bytes file;
    if (!is_definite(b, type->shape) || !weight_file(run, literal->file, &file)) {
        Tensor *values = import_stand_in(run->im, type->shape);
        if (element->type != TYPE_F32)
            values = build_affine(b, values, 1 << MIN(element->bits - element->is_signed, 8), 0);
        return with_encoding_of(b, build_cast(b, values, element->type), type->element);
    }
    Cursor record = {.rest = file}, data = record;
    cursor_take(&record, literal->offset);
    bool sound = cursor_number(&record, 4) == 0xDEADBEEF;
    sound &= cursor_number(&record, 4) == element->in_file;
    uint64_t size = cursor_number(&record, 8);
    cursor_take(&data, cursor_number(&record, 8));
    Bytes bytes = cursor_take(&data, size);
    if (!sound || record.failed || data.failed)
        return builder_fail(b, "%.200s is cut short, damaged or of another model\n  copy it again",
                            strchr(literal->file, '/') + 1);
    return mil_decode(b, type->element, type->element, type->shape, bytes);
}

Variable mil_literal(Op *op, const MilLiteral *literal) {
    const MilType *type = &literal->type;
    Variable variable = {.texts = literal->texts};
    if (type->kind != MIL_TENSOR || type->element == MIL_STRING) return variable;
    if (!type->ranked) builder_fail(op->b, "a constant has too many axes, or no shape");
    Tensor *x = literal->file
                    ? from_file(op->scope->run, op->b, literal)
                    : mil_decode(op->b, type->element, literal->stored, type->shape, literal->data);
    variable.blob.value.tensor = x;
    variable.stored_bytes = div_ceil(tensor_count(x) * element_of(op->b, type->element)->bits, 8);
    return variable;
}

static Tensor *constant(Op *op) {
    op->outputs[0] = *mil_variable(op, "val");
    op->outputs[0].stored_bytes = 0;
    return NULL;
}

const MilOperator mil_constants[] = {
    {"const", constant, "val", .traits = MAKES_CONSTANT},
    {0},
};
