#include "formats/tflite/file.h"

#include "base/arithmetic.h"

#include <inttypes.h>
#include <string.h>

enum { CODE_COMPLEX64 = 8, CODE_UINT64 = 12, CODE_VARIANT = 14, CODE_UINT32 = 15 };

/* By their code. Those narrower than the type that holds them are for constants only. */
static const struct {
    const char *name;
    int bits; /* 0 if it is not supported */
    Type type;
} types[] = {
    {"float32", 32, TYPE_F32},  {"float16", 16, TYPE_F32},  {"int32", 32, TYPE_I32},
    {"uint8", 8, TYPE_U8},      {"int64", 64, TYPE_I64},    {.name = "string"},
    {"bool", 8, TYPE_BOOL},     {"int16", 16, TYPE_I16},    {"complex64", 32, TYPE_F32},
    {"int8", 8, TYPE_I8},       {.name = "float64"},        {.name = "complex128"},
    {"uint64", 64, TYPE_I64},   {"resource", 32, TYPE_I32}, {"variant", 32, TYPE_I32},
    {"uint32", 32, TYPE_I32},   {.name = "uint16"},         {"int4", 4, TYPE_I8},
    {"bfloat16", 16, TYPE_F32},
};

bool tflite_spend(File *file, int64_t work) {
    const int64_t limit = (int64_t)64 * LIMIT_NODES;
    file->work = size_add(file->work, work);
    return file->work <= limit ||
           FAIL(file->im->error,
                "the model is too large: with its loops and calls spelt out, it has over %" PRId64
                " tensors and operands",
                limit);
}

Subgraph *tflite_subgraph(File *file, int64_t index) {
    FlatVector all = flat_vector(file->root, MODEL_SUBGRAPHS, 4);
    FlatTable table = flat_table_at(all, index);
    if (file->flat.damaged) return NULL;
    if (!file->subgraphs) file->subgraphs = NEW_ARRAY(file->im->region, Subgraph *, all.count);
    if (file->subgraphs[index]) return file->subgraphs[index];
    Subgraph s = {flat_vector(table, SUBGRAPH_TENSORS, 4), flat_vector(table, SUBGRAPH_INPUTS, 4),
                  flat_vector(table, SUBGRAPH_OUTPUTS, 4),
                  flat_vector(table, SUBGRAPH_OPERATORS, 4), NULL};
    int64_t work = (int64_t)s.tensors.count + s.inputs.count + s.outputs.count + s.operators.count;
    if (file->flat.damaged || !tflite_spend(file, work)) return NULL;
    s.declared = NEW_ARRAY(file->im->region, Declared *, s.tensors.count);
    return file->subgraphs[index] = region_copy(file->im->region, &s, sizeof s);
}

Bytes tflite_buffer(File *file, int64_t index) {
    FlatTable buffer = flat_table_at(flat_vector(file->root, MODEL_BUFFERS, 4), index);
    FlatVector data = flat_vector(buffer, BUFFER_DATA, 1);
    int64_t offset = flat_long(buffer, BUFFER_OFFSET), size = flat_long(buffer, BUFFER_SIZE);
    if (data.count || offset == 0 || offset == 1) return (Bytes){data.data, (size_t)data.count};
    const uint8_t *appended = flat_bytes(&file->flat, offset, size, "buffer");
    return (Bytes){appended, appended ? (size_t)size : 0};
}

const char *tflite_tensor_name(const Subgraph *subgraph, int64_t index) {
    return flat_string(flat_table_at(subgraph->tensors, index), TENSOR_NAME);
}

Variable *tflite_variable(File *file, const char *name) {
    Variable *variable = NEW(file->im->region, Variable);
    variable->name = name;
    LIST_PUSH(file->im->region, file->variables, variable);
    return variable;
}

static bool is_shifted(const Declared *d) {
    return d->type == TYPE_U8 && d->quant.scale != 0;
}

Type tflite_held_type(const Declared *d) {
    return is_shifted(d) ? TYPE_I8 : d->type;
}

Quant tflite_held_quant(const Declared *d) {
    return (Quant){.scale = d->quant.scale, .zero = d->quant.zero - (is_shifted(d) ? 128 : 0)};
}

Shape tflite_input_shape(const Declared *d) {
    FlatVector signature = flat_vector(d->table, TENSOR_SIGNATURE, 4);
    Shape shape = d->shape;
    /* A free axis has a size too: 1 as the converter leaves it, or else a default that was chosen.
     */
    for (int i = 0; i < shape.rank && signature.count == shape.rank; i++)
        if (flat_int_at(signature, i) < 0 && shape.dim[i] <= 1) shape.dim[i] = -1;
    return shape;
}

static bool read_shape(Declared *d, Error *error) {
    FlatVector sizes = flat_vector(d->table, TENSOR_SHAPE, 4);
    if (sizes.count + d->is_complex > LIMIT_RANK)
        return FAIL(error, "it has %d axes, and the limit is %d", sizes.count, LIMIT_RANK);
    d->shape.rank = sizes.count;
    for (int i = 0; i < sizes.count; i++) d->shape.dim[i] = (int32_t)flat_int_at(sizes, i);
    if (d->is_complex) d->shape.dim[d->shape.rank++] = 2;
    return true;
}

static bool is_in_blocks(const Declared *d) {
    enum { BLOCKWISE = 2 };
    return d->type != TYPE_F32 &&
           flat_byte(flat_table(d->table, TENSOR_QUANT), QUANT_DETAILS_TYPE) == BLOCKWISE;
}

static bool read_quant(Declared *d, Error *error) {
    FlatTable table = flat_table(d->table, TENSOR_QUANT);
    FlatVector scales = flat_vector(table, QUANT_SCALES, 4);
    FlatVector zeros = flat_vector(table, QUANT_ZEROS, 8);
    if (d->type == TYPE_F32 || d->type == TYPE_BOOL) return true;
    if (is_in_blocks(d)) return true;
    if (flat_byte(table, QUANT_DETAILS_TYPE))
        return FAIL(error, "custom quantisation is not supported\n"
                           "  quantise the model per tensor, per channel or in blocks");
    if (!scales.count) return true;
    if (zeros.count != scales.count && zeros.count != 1)
        return FAIL(error, "it has %d scales and %d zero points", scales.count, zeros.count);
    float scale = 0;
    for (int i = 0; i < scales.count; i++) {
        memcpy(&scale, scales.data + (size_t)i * sizeof scale, sizeof scale);
        if (!(scale >= 0) || isinf(scale)) return FAIL(error, "it has a scale of %g", scale);
    }
    int64_t zero = 0;
    for (int i = flat_is_all_zero(zeros) ? zeros.count : 0; i < zeros.count; i++) {
        zero = flat_int_at(zeros, i);
        if (zero < type_info(d->type)->lowest || zero > type_info(d->type)->highest ||
            zero != (int32_t)zero)
            return FAIL(error, "its zero point, %" PRId64 ", is no %s", zero, type_name(d->type));
    }
    if (scales.count == 1 && scale > 0) d->quant = (Quant){.scale = scale, .zero = (int32_t)zero};
    if (scales.count == 1) return true;
    d->scales = scales;
    d->zeros = zeros;
    /* Some files give a bias the axis of its weights. */
    d->channel_axis = d->shape.rank == 1 ? 0 : flat_int(table, QUANT_AXIS, 0);
    return (d->channel_axis >= 0 && d->channel_axis < d->shape.rank &&
            d->shape.dim[d->channel_axis] == scales.count) ||
           FAIL(error, "its %d scales do not fit its axis %d", scales.count, d->channel_axis);
}

/* The stored bytes themselves, if they need no change. */
static const void *decoded(Region *region, const Declared *d, const uint8_t *stored) {
    const int64_t count = shape_count(d->shape);
    const size_t size = (size_t)type_size(d->type);
    if (!tflite_is_narrow(d) && d->type != TYPE_BOOL && !is_shifted(d))
        return (uintptr_t)stored % size ? region_copy(region, stored, (size_t)count * size)
                                        : stored;
    void *data = region_alloc(region, (size_t)count, size);
    for (int64_t i = 0; i < count; i++) {
        if (is_shifted(d)) {
            ((uint8_t *)data)[i] = stored[i] ^ 0x80;
        } else if (d->type == TYPE_BOOL) {
            ((uint8_t *)data)[i] = stored[i] != 0;
        } else if (d->code == CODE_INT4) {
            ((int8_t *)data)[i] = (int8_t)(((stored[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8);
        } else if (d->code == CODE_FLOAT16) {
            ((float *)data)[i] = half_to_float((uint16_t)flat_number(stored + 2 * i, 2));
        } else {
            uint32_t bits = (uint32_t)flat_number(stored + 2 * i, 2) << 16;
            memcpy((float *)data + i, &bits, sizeof bits);
        }
    }
    return data;
}

static bool read_constant(File *file, Declared *d, Bytes stored) {
    Builder *b = file->im->b;
    int bits = types[d->code].bits;
    if (!builder_reserve(b, d->type, d->shape)) return false;
    int64_t count = shape_count(d->shape), bytes = div_ceil(count * bits, 8);
    file->decoded_bytes += count * type_size(d->type);
    if (file->decoded_bytes > LIMIT_FOLDED_BYTES)
        return FAIL(b->error, "the model's constants pass the limit of %" PRId64 " bytes",
                    LIMIT_FOLDED_BYTES);
    if (flat_has(d->table, TENSOR_SPARSITY)) {
        if (bits < 8) return FAIL(b->error, "sparse int4 weights are not supported");
        uint8_t *dense = region_alloc(b->region, (size_t)bytes, 1);
        tflite_densify(file, flat_table(d->table, TENSOR_SPARSITY), d->shape, bits / 8, stored,
                       dense);
        stored = (Bytes){dense, (size_t)bytes};
    }
    if ((int64_t)stored.size < bytes)
        return FAIL(b->error,
                    "%s%s takes %" PRId64 " bytes, but its buffer has %zu\n"
                    "  the file is damaged: copy or convert the model again",
                    types[d->code].name, shape_text(b->region, d->shape), bytes, stored.size);
    d->constant = build_constant(b, tflite_held_type(d), d->shape, tflite_held_quant(d),
                                 decoded(b->region, d, stored.data));
    if (builder_failed(b)) return false;
    if (d->code == CODE_FLOAT16) d->constant->encoding = &encoding_float16;
    if (d->code == CODE_INT4) d->constant->encoding = &encoding_int4;
    return true;
}

static bool read_declared(File *file, Declared *d) {
    Builder *b = file->im->b;
    d->code = flat_byte(d->table, TENSOR_TYPE);
    if (d->code >= COUNT_OF(types)) return FAIL(b->error, "its type, %d, is unknown", d->code);
    if (!types[d->code].bits)
        return FAIL(b->error, "the type %s is not supported", types[d->code].name);
    d->type = types[d->code].type;
    d->is_resource = d->code == CODE_RESOURCE || d->code == CODE_VARIANT;
    d->is_complex = d->code == CODE_COMPLEX64;
    d->is_unsigned = d->code == CODE_UINT32 || d->code == CODE_UINT64;
    if (d->is_resource) return true;
    if (!read_shape(d, b->error) || !read_quant(d, b->error)) return false;
    if (!tflite_spend(file, d->scales.count / 16)) return false;

    int32_t buffer = flat_int(d->table, TENSOR_BUFFER, 0);
    Bytes stored = buffer ? tflite_buffer(file, buffer) : (Bytes){0};
    bool is_empty = false;
    for (int i = 0; i < d->shape.rank; i++) is_empty |= d->shape.dim[i] == 0;
    if (flat_byte(d->table, TENSOR_IS_VARIABLE)) {
        Quant quant = tflite_held_quant(d);
        /* TFLite resets an int8 variable to its zero point, and any other to bytes of zero. */
        double initial = d->type == TYPE_I8 ? quant.zero : quant.zero - d->quant.zero;
        Tensor *state =
            build_state(b, build_filled(b, tflite_held_type(d), d->shape, quant, initial));
        d->variable = tflite_variable(file, d->name);
        d->variable->state = d->variable->current = state;
    } else if (is_empty) {
        d->constant = build_filled(b, tflite_held_type(d), d->shape, tflite_held_quant(d), 0);
    } else if (stored.size || flat_has(d->table, TENSOR_SPARSITY)) {
        return read_constant(file, d, stored);
    }
    return true;
}

/* Weights with a scale for each block along their last axis become floats, whose encoding keeps
 * them narrow. Another tensor holds the scales. */
static bool scale_blocks(File *file, Subgraph *subgraph, Declared *d) {
    enum { SCALES, ZEROS, BLOCK_SIZE };
    Builder *b = file->im->b;
    FlatTable details = flat_table(flat_table(d->table, TENSOR_QUANT), QUANT_DETAILS);
    int32_t index = flat_int(details, SCALES, 0), size = flat_int(details, BLOCK_SIZE, 0);
    int code = flat_byte(flat_table_at(subgraph->tensors, index), TENSOR_TYPE);
    bool are_floats = code < COUNT_OF(types) && types[code].bits && types[code].type == TYPE_F32;
    const Declared *scales = are_floats ? tflite_declared(file, subgraph, index) : NULL;
    if (flat_int(details, ZEROS, 0) > 0)
        return FAIL(b->error, "blocks with zero points are not supported");
    if (!d->constant || d->type != TYPE_I8 || !scales || !scales->constant || size < 1 ||
        shape_last(d->shape) % size ||
        tensor_count(scales->constant) != shape_count(d->shape) / size)
        return FAIL(b->error,
                    "blocks need constant int4 or int8 weights, and a float scale for each");
    Tensor *blocks = build_reshape(b, build_cast(b, d->constant, TYPE_F32), SHAPE(-1, size));
    blocks = build_mul(b, blocks, build_reshape(b, scales->constant, SHAPE(-1, 1)));
    d->constant = build_reshape(b, blocks, d->shape);
    d->type = TYPE_F32;
    return true;
}

const Declared *tflite_declared(File *file, Subgraph *subgraph, int64_t index) {
    Error *error = file->im->error;
    FlatTable table = flat_table_at(subgraph->tensors, index);
    if (error->failed || file->flat.damaged) return NULL;
    if (subgraph->declared[index]) return subgraph->declared[index];
    Declared *d = NEW(file->im->region, Declared);
    d->table = table;
    d->name = flat_string(table, TENSOR_NAME);
    if (read_declared(file, d) && (!is_in_blocks(d) || scale_blocks(file, subgraph, d)) &&
        !error->failed)
        return subgraph->declared[index] = d;
    if (d->name)
        error_prefix(error, "tensor '%.200s'", d->name);
    else
        error_prefix(error, "tensor %" PRId64, index);
    return NULL;
}

bool tflite_is_narrow(const Declared *d) {
    return types[d->code].bits < 8 * type_size(d->type);
}

int tflite_type_code(Type type) {
    int code = 0;
    while (code < COUNT_OF(types) && (!types[code].bits || types[code].type != type)) code++;
    return code;
}

const char *tflite_type_name(const Declared *d) {
    return types[d->code].name;
}
