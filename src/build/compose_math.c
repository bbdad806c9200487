/* Conversions, elementwise arithmetic and reductions. */
#include "base/arithmetic.h"
#include "build/compose.h"

static Tensor *convert(Builder *b, Tensor *x, Type type, Quant quant, bool ties_to_even, bool raw) {
    return build_node(
        b, OP_CONVERT,
        &(Attributes){.quant = quant,
                      .convert = {.type = type, .ties_to_even = ties_to_even, .raw = raw}},
        &x, 1);
}

Tensor *build_cast(Builder *b, Tensor *x, Type type) {
    return convert(b, x, type, NO_QUANT, false, true);
}

Tensor *build_with_quant(Builder *b, Tensor *x, Quant quant) {
    if (x->role == ROLE_CONSTANT)
        return build_with_encoding(b, build_constant(b, x->type, x->shape, quant, tensor_data(x)),
                                   x->encoding);
    return convert(b, x, x->type, quant, false, true);
}

Tensor *build_quantize(Builder *b, Tensor *x, Type type, Quant quant, bool ties_to_even) {
    if (quant.scale == 0 && !quant.scales)
        return builder_fail(b, "cannot quantise with a scale of 0");
    return convert(b, x, type, quant, ties_to_even, false);
}

Tensor *build_dequantize(Builder *b, Tensor *x) {
    return convert(b, x, TYPE_F32, NO_QUANT, false, false);
}

static Tensor *flip_sign(Builder *b, Tensor *x, Type from, Type to, int32_t shift) {
    if (x->type != from || !tensor_is_quantized(x)) return x;
    Quant quant = {x->quant.scale, x->quant.zero + shift, x->quant.scales};
    if (!quant.scales) return build_quantize(b, x, to, quant, false);
    Tensor *one_scale = build_with_quant(b, x, (Quant){1, x->quant.zero, NULL});
    return build_with_quant(b, flip_sign(b, one_scale, from, to, shift), quant);
}

Tensor *build_to_signed(Builder *b, Tensor *x) {
    return flip_sign(b, x, TYPE_U8, TYPE_I8, -128);
}

Tensor *build_to_unsigned(Builder *b, Tensor *x) {
    return flip_sign(b, x, TYPE_I8, TYPE_U8, 128);
}

Tensor *build_lookup(Builder *b, Tensor *x, const int8_t table[256], Quant quant) {
    Tensor *values =
        build_constant(b, TYPE_I8, SHAPE(256), NO_QUANT, region_copy(b->region, table, 256));
    return build_node(b, OP_LOOKUP, &(Attributes){.quant = quant}, (Tensor *[]){x, values}, 2);
}

Tensor *build_unary_alpha(Builder *b, UnaryKind kind, Tensor *x, float alpha) {
    return build_node(b, OP_UNARY, &(Attributes){.unary = {kind, alpha}}, &x, 1);
}

Tensor *build_unary(Builder *b, UnaryKind kind, Tensor *x) {
    return build_unary_alpha(b, kind, x, 0);
}

Tensor *build_clamp(Builder *b, Tensor *x, Clamp clamp) {
    if (!clamp.on) return x;
    return build_node(b, OP_UNARY, &(Attributes){.clamp = clamp, .unary.kind = UNARY_IDENTITY}, &x,
                      1);
}

Tensor *build_binary(Builder *b, BinaryKind kind, Tensor *x, Tensor *y) {
    return build_binary_quantized(b, kind, x, y, NO_QUANT, NO_CLAMP);
}

Tensor *build_add(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_ADD, x, y);
}

Tensor *build_sub(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_SUB, x, y);
}

Tensor *build_mul(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_MUL, x, y);
}

Tensor *build_div(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_DIV, x, y);
}

Tensor *build_affine(Builder *b, Tensor *x, double gain, double offset) {
    if (gain != 1) x = build_binary_scalar(b, BINARY_MUL, x, gain);
    return offset != 0 ? build_binary_scalar(b, BINARY_ADD, x, offset) : x;
}

Tensor *build_number(Builder *b, Type type, double value) {
    return build_filled(b, type, (Shape){0}, NO_QUANT, value);
}

Tensor *build_binary_scalar(Builder *b, BinaryKind kind, Tensor *x, double y) {
    return build_binary(b, kind, x, build_number(b, x->type, y));
}

Tensor *build_binary_quantized(Builder *b, BinaryKind kind, Tensor *x, Tensor *y, Quant quant,
                               Clamp clamp) {
    return build_node(b, OP_BINARY, &(Attributes){.clamp = clamp, .quant = quant, .binary = kind},
                      (Tensor *[]){x, y}, 2);
}

Tensor *build_not(Builder *b, Tensor *x) {
    return build_binary_scalar(b, BINARY_EQUAL, x, 0);
}

Tensor *build_select(Builder *b, Tensor *condition, Tensor *x, Tensor *y) {
    return build_node(b, OP_SELECT, &(Attributes){0}, (Tensor *[]){condition, x, y}, 3);
}

/* Brings the axes together, behind the others if need be, and gives their range. */
static Tensor *gather_axes(Builder *b, Tensor *x, unsigned axes, Attributes *attributes) {
    int rank = x->shape.rank, first = rank, end = rank;
    for (int k = rank - 1; k >= 0; k--) {
        if (!(axes >> k & 1)) continue;
        if (first == rank) end = k + 1;
        first = k;
    }
    bool together = true;
    for (int k = first; k < end; k++)
        together = together && (axes >> k & 1 || x->shape.dim[k] == 1);
    if (!together) {
        int32_t order[LIMIT_RANK];
        first = 0;
        for (int k = 0; k < rank; k++)
            if (!(axes >> k & 1)) order[first++] = k;
        end = first;
        for (int k = 0; k < rank; k++)
            if (axes >> k & 1) order[end++] = k;
        x = build_transpose(b, x, order, rank);
    }
    attributes->reduce.first = first;
    attributes->reduce.end = end;
    return x;
}

Tensor *build_reduce_quantized(Builder *b, ReduceKind kind, Tensor *x, unsigned axes,
                               bool keep_axes, Quant quant) {
    if (axes >> x->shape.rank)
        return builder_fail(b, "%s lacks an axis that is to be reduced", tensor_text(b->region, x));
    Shape shape = {0};
    for (int k = 0; k < x->shape.rank; k++)
        if (keep_axes || !(axes >> k & 1))
            shape.dim[shape.rank++] = axes >> k & 1 ? 1 : x->shape.dim[k];
    if (shape_count(shape) == tensor_count(x) && kind < REDUCE_ARG_MAX && !tensor_is_quantized(x))
        return build_reshape(b, x, shape);
    Attributes attributes = {.quant = quant, .reduce.kind = kind};
    x = gather_axes(b, x, axes, &attributes);
    return build_reshape(b, build_node(b, OP_REDUCE, &attributes, &x, 1), shape);
}

Tensor *build_reduce(Builder *b, ReduceKind kind, Tensor *x, unsigned axes, bool keep_axes) {
    return build_reduce_quantized(b, kind, x, axes, keep_axes, NO_QUANT);
}

/* x moved `distance` places along an axis, with zeros behind it. */
static Tensor *shifted(Builder *b, Tensor *x, int axis, int32_t distance) {
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    before[axis] = distance;
    after[axis] = -distance;
    return build_pad(b, x, before, after, PAD_CONSTANT, 0);
}

/* Each step doubles how far back the sums reach. */
Tensor *build_cumulative_sum(Builder *b, Tensor *x, int64_t axis, bool exclusive, bool reverse) {
    int k = builder_axis(b, axis, x->shape.rank);
    int32_t size = x->shape.dim[k], direction = reverse ? -1 : 1;
    if (tensor_is_quantized(x))
        return builder_fail(b, "a cumulative sum takes no quantised tensor");
    if (exclusive && size) x = shifted(b, x, k, direction);
    for (int32_t reach = 1; reach < size; reach *= 2)
        x = build_binary(b, BINARY_ADD, x, shifted(b, x, k, direction * reach));
    return x;
}
