/* Compressed weights, and quantised activations. A constexpr operation gives a constant with an
 * encoding (graph/encoding.h), so that it can stay small in flash. */
#include "formats/coreml/mil/operators.h"

/* Plain floats, for a scale or a table. */
static Tensor *plain(Op *op, const char *parameter) {
    return build_with_encoding(op->b, mil_floats(op, parameter), NULL);
}

/* One for all, or one for each index of `axis`. */
static Tensor *by_axis(Op *op, const char *parameter, const Tensor *x) {
    Tensor *values = plain(op, parameter);
    int64_t given = attr_int(op->a, "axis", INT32_MAX);
    if (tensor_count(values) == 1) return build_reshape(op->b, values, (Shape){0});
    int axis = builder_axis(op->b, given, x->shape.rank);
    if (tensor_count(values) != x->shape.dim[axis])
        return builder_fail(op->b, "its '%s' has %lld values for axis %d of %s", parameter,
                            (long long)tensor_count(values), axis, tensor_text(op->b->region, x));
    return build_along_axis(op->b, values, axis, x->shape.rank);
}

static Tensor *scale_by_axis(Op *op, Tensor *codes) {
    Tensor *y = build_cast(op->b, codes, TYPE_F32);
    if (mil_optional(op, "zero_point")) y = build_sub(op->b, y, by_axis(op, "zero_point", y));
    return build_mul(op->b, y, by_axis(op, "scale", y));
}

static Tensor *affine_dequantize(Op *op) {
    return scale_by_axis(op, mil_tensor(op, "quantized_data"));
}

/* On each axis of x, one value stands for a block of neighbours. */
static Tensor *by_block(Op *op, const char *parameter, const Tensor *x) {
    Tensor *values = plain(op, parameter);
    bool fits = values->shape.rank == x->shape.rank && tensor_count(values);
    for (int k = 0; fits && k < x->shape.rank; k++) {
        int32_t blocks = values->shape.dim[k];
        fits = x->shape.dim[k] % blocks == 0;
        if (fits && blocks > 1) values = build_repeat(op->b, values, k, x->shape.dim[k] / blocks);
        fits &= !builder_failed(op->b);
    }
    return fits ? values
                : builder_fail(op->b, "its '%s' does not fall into blocks of %s", parameter,
                               tensor_text(op->b->region, x));
}

static Tensor *scale_by_block(Op *op, Tensor *codes) {
    Tensor *y = build_cast(op->b, codes, TYPE_F32);
    if (mil_optional(op, "offset")) y = build_sub(op->b, y, by_block(op, "offset", y));
    return build_mul(op->b, y, by_block(op, "scale", y));
}

static Tensor *blockwise_shift_scale(Op *op) {
    return scale_by_block(op, mil_tensor(op, "data"));
}

/* Before iOS 18, codes come packed in a vector of bytes, and `shape` is theirs. */
static Tensor *codes_of(Op *op, const char *parameter, int bits) {
    Tensor *codes = mil_tensor(op, parameter);
    if (codes->type != TYPE_U8) return builder_fail(op->b, "its '%s' must be unsigned", parameter);
    if (!attr_find(op->a, "shape")) return codes;
    return mil_unpack_codes(op->b, (Bytes){tensor_data(codes), (size_t)tensor_count(codes)}, bits,
                            false, mil_shape(op, "shape"));
}

/* The table is [groups on each axis..., entries, length]. An entry's values are neighbours along
 * `vector_axis`. */
static Tensor *look_up(Op *op, Tensor *indices, Tensor *table) {
    Builder *b = op->b;
    int32_t length = shape_last(table->shape);
    attr_settle(op->a, "vector_axis");
    if (length == 1) return build_palettized(b, indices, build_squeeze(b, table, -1));
    int axis = mil_axis(op, "vector_axis", INT32_MAX, indices->shape.rank);
    Tensors parts = {0};
    for (int32_t i = 0; i < length && !builder_failed(b); i++) {
        Tensor *column = build_squeeze(b, build_slice(b, table, -1, i, 1, 1), -1);
        LIST_PUSH(b->region, parts, build_palettized(b, indices, column));
    }
    Shape shape = indices->shape;
    shape.dim[axis] = -1;
    return build_reshape(b, build_stack(b, parts.items, parts.count, axis + 1), shape);
}

static Tensor *lut_to_dense(Op *op) {
    Tensor *table = plain(op, "lut");
    int bits = 1;
    while (bits < 8 && 1 << bits < tensor_count(table)) bits++;
    Tensor *indices = codes_of(op, "indices", bits);
    if (!attr_find(op->a, "shape")) return look_up(op, indices, table);
    return build_reshape(op->b,
                         build_palettized(op->b, build_reshape(op->b, indices, SHAPE(-1)),
                                          build_reshape(op->b, table, SHAPE(1, -1))),
                         indices->shape);
}

/* Each set cell of the mask takes the next of the values. The others get any. */
static Tensor *spread(Op *op, const char *parameter, const Tensor *mask) {
    Builder *b = op->b;
    if (mil_variable(op, parameter)->spread) return mil_variable(op, parameter)->spread;
    Tensor *values = build_reshape(b, mil_tensor(op, parameter), SHAPE(-1));
    int32_t *places = builder_alloc(b, TYPE_I32, mask->shape), count = values->shape.dim[0],
            set = 0;
    if (!places) return values;
    const uint8_t *is_set = tensor_data(mask);
    for (int64_t i = 0, total = tensor_count(mask); i < total; i++)
        if (is_set[i]) places[i] = set++ % MAX(count, 1);
    if (set != count && !op->im->model->missing_weights)
        return builder_fail(b, "its mask has %d cells set, for %d values", set, count);
    if (!count) return build_filled(b, values->type, mask->shape, NO_QUANT, 0);
    return build_gather(b, values, build_constant(b, TYPE_I32, mask->shape, NO_QUANT, places), 0,
                        0);
}

static Tensor *sparse_to_dense(Op *op) {
    Tensor *mask = codes_of(op, "mask", 1);
    return build_sparse(op->b, build_cast(op->b, spread(op, "nonzero_data", mask), TYPE_F32),
                        build_cast(op->b, mask, TYPE_BOOL));
}

/* A table or a scale goes by a value's place in the dense tensor, so the values stay spread. */
static Tensor *give_sparse(Op *op, Tensor *mask, Tensor *values) {
    if (op->output_count != 2) return builder_fail(op->b, "it must have two outputs");
    op->outputs[1].spread = values;
    return mask;
}

static Tensor *lut_to_sparse(Op *op) {
    Tensor *mask = codes_of(op, "indices_mask", 1), *table = plain(op, "lut");
    Tensor *values = look_up(op, spread(op, "indices_nonzero_data", mask), table);
    if (shape_last(table->shape) > 1)
        mask =
            build_repeat(op->b, mask, attr_int(op->a, "vector_axis", 0), shape_last(table->shape));
    return give_sparse(op, mask, values);
}

static Tensor *sparse_shift_scale(Op *op) {
    Tensor *mask = codes_of(op, "data_mask", 1);
    return give_sparse(op, mask, scale_by_block(op, spread(op, "nonzero_data", mask)));
}

static Tensor *widen(Op *op) {
    return mil_floats(op, "source_val");
}

/* Without a scale, unless there is one for the whole tensor. passes/fuse_quantized.c makes integer
 * operators of what lies between a dequantise and a quantise with such scales. */
static Quant whole_quant(Op *op, const Tensor *x) {
    const Tensor *scale = mil_tensor(op, "scale"), *zero = mil_optional(op, "zero_point");
    if (builder_failed(op->b) || tensor_is_fixed(x) || !tensor_is_fixed(scale) ||
        tensor_count(scale) != 1 || (zero && (!tensor_is_fixed(zero) || tensor_count(zero) != 1)))
        return NO_QUANT;
    Quant quant = {(float)tensor_real(scale, 0), 0, NULL};
    if (zero) quant.zero = saturate_i32(element_get_int(zero->type, tensor_data(zero), 0));
    attr_settle(op->a, "axis");
    return isnormal(quant.scale) && quant.scale > 0 && quant.zero >= INT8_MIN ? quant : NO_QUANT;
}

static Tensor *quantize(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_floats(op, "input");
    bool is_unsigned = attr_choice(op->a, "output_dtype", "int8 uint8");
    Quant quant = whole_quant(op, x);
    if (quant.scale == 0) {
        Tensor *y = build_unary(b, UNARY_ROUND, build_div(b, x, by_axis(op, "scale", x)));
        if (mil_optional(op, "zero_point")) y = build_add(b, y, by_axis(op, "zero_point", x));
        return build_cast(b, y, is_unsigned ? TYPE_U8 : TYPE_I8);
    }
    if (is_unsigned) quant.zero -= 128;
    x = build_quantize(b, x, TYPE_I8, quant, true);
    return is_unsigned ? build_to_unsigned(b, x) : x;
}

static Tensor *dequantize(Op *op) {
    Tensor *x = mil_tensor(op, "input");
    Quant quant = whole_quant(op, x);
    if (quant.scale == 0 || type_size(x->type) != 1) return scale_by_axis(op, x);
    if (!quant_equal(x->quant, quant)) x = build_with_quant(op->b, x, quant);
    return build_dequantize(op->b, build_to_signed(op->b, x));
}

const MilOperator mil_compressed[] = {
    {"constexpr_affine_dequantize", affine_dequantize, "quantized_data zero_point scale",
     .traits = MAKES_CONSTANT},
    {"constexpr_blockwise_shift_scale", blockwise_shift_scale, "data scale offset",
     .traits = MAKES_CONSTANT},
    {"constexpr_lut_to_dense", lut_to_dense, "indices lut", .traits = MAKES_CONSTANT},
    {"constexpr_sparse_to_dense", sparse_to_dense, "mask nonzero_data", .traits = MAKES_CONSTANT},
    {"constexpr_lut_to_sparse", lut_to_sparse, "indices_mask indices_nonzero_data lut",
     .traits = MAKES_CONSTANT},
    {"constexpr_sparse_blockwise_shift_scale", sparse_shift_scale,
     "data_mask nonzero_data scale offset", .traits = MAKES_CONSTANT},
    {"constexpr_cast", widen, "source_val", .traits = MAKES_CONSTANT, .settled = "output_dtype"},
    {"quantize", quantize, "input scale zero_point", .macc = 2},
    {"dequantize", dequantize, "input scale zero_point", .macc = 2},
    {0},
};
