/* Quantisation. Every quantised operator is read as what it means: dequantise, compute in float,
 * quantise. passes/fuse_quantized.c then makes integer operators of what it can. */
#include "formats/onnx/reader.h"

/* real = (stored - zero) * scale, with one of each in all, for each index of `axis`, or for each
 * block along it. */
typedef struct {
    Tensor *scale, *zero; /* `zero` may be NULL */
    int64_t axis, block;
} Scaling;

/* From the input `index` and the one after it. */
static Scaling scaling_at(Op *op, int index, int64_t axis) {
    if (!onnx_has_input(op, index)) return (Scaling){.scale = onnx_fail(op, "a scale is missing")};
    return (Scaling){onnx_input(op, index), onnx_input(op, index + 1), axis, 0};
}

static bool is_positive(const Tensor *scale) {
    for (int64_t i = 0; i < tensor_count(scale); i++)
        if (!isnormal(tensor_real(scale, i)) || tensor_real(scale, i) < 0) return false;
    return tensor_count(scale) > 0;
}

/* Whether the scales are known, and there is one zero point for all. */
static bool is_regular(const Scaling *s, Type type) {
    if (!tensor_is_fixed(s->scale) || s->scale->type != TYPE_F32 || !is_positive(s->scale))
        return false;
    if (!s->zero) return !s->block;
    if (s->block || !tensor_is_fixed(s->zero) || s->zero->type != type) return false;
    for (int64_t i = 1; i < tensor_count(s->zero); i++)
        if (tensor_real(s->zero, i) != tensor_real(s->zero, 0)) return false;
    return tensor_count(s->zero) > 0;
}

static int32_t zero_of(const Scaling *s) {
    return s->zero ? (int32_t)tensor_real(s->zero, 0) : 0;
}

/* Without a scale, unless a tensor of that type can carry this one. */
static Quant quant_of(const Scaling *s, Type type) {
    bool carries = type == TYPE_I8 || type == TYPE_U8 || type == TYPE_I16;
    if (!carries || !is_regular(s, type) || tensor_count(s->scale) != 1) return NO_QUANT;
    return (Quant){.scale = (float)tensor_real(s->scale, 0), .zero = zero_of(s)};
}

/* The same for uint16, as the scale of its int16 twin. */
static Quant quant_of_twin(const Scaling *s) {
    if (!is_regular(s, TYPE_I32) || tensor_count(s->scale) != 1 || zero_of(s) < 0 ||
        zero_of(s) > UINT16_MAX)
        return NO_QUANT;
    return (Quant){.scale = (float)tensor_real(s->scale, 0), .zero = zero_of(s) - UINT16_MIDDLE};
}

static Quant for_int8(Quant quant, Type type) {
    if (type == TYPE_U8) quant.zero -= 128;
    return quant;
}

/* Scales or zero points as floats that broadcast over x. */
static Tensor *spread(Builder *b, const Scaling *s, Tensor *values, const Tensor *x) {
    values = build_cast(b, values, TYPE_F32);
    if (tensor_count(values) == 1) return build_reshape(b, values, (Shape){0});
    if (!s->block && values->shape.rank > 1) return values;
    int axis = builder_axis(b, s->axis, x->shape.rank);
    if (s->block)
        return build_slice(b, build_repeat(b, values, axis, s->block), axis, 0, x->shape.dim[axis],
                           1);
    if (tensor_count(values) != x->shape.dim[axis])
        return builder_fail(b, "it has %lld scales or zero points for axis %d of %s",
                            (long long)tensor_count(values), axis, tensor_text(b->region, x));
    return build_along_axis(b, values, axis, x->shape.rank);
}

static Tensor *real_values(Builder *b, Tensor *stored, Scaling s) {
    Tensor *y = build_cast(b, stored, TYPE_F32);
    if (s.zero) y = build_sub(b, y, spread(b, &s, s.zero, stored));
    return build_mul(b, y, spread(b, &s, s.scale, stored));
}

static Tensor *dequantize(Op *op, int index, Scaling s) {
    Builder *b = op->b;
    const Value *value = &op->inputs[index];
    bool is_twin = value->is_unsigned && value->tensor->type == TYPE_I16;
    Tensor *x = is_twin ? value->tensor : value_tensor(op->scope, value);
    if (onnx_failed(op)) return x;
    Quant quant = is_twin ? quant_of_twin(&s) : quant_of(&s, x->type);
    if (quant.scale != 0 && !tensor_is_fixed(x)) {
        if (!quant_equal(x->quant, quant)) x = build_with_quant(b, x, quant);
        return build_dequantize(b, build_to_signed(b, x));
    }
    return real_values(b, onnx_input(op, index), s);
}

Tensor *onnx_real_input(Op *op, int index, int scale, int zero, int64_t axis) {
    if (!onnx_has_input(op, scale)) return onnx_fail(op, "a scale is missing");
    return dequantize(op, index, (Scaling){onnx_input(op, scale), onnx_input(op, zero), axis, 0});
}

/* Not yet saturated. */
static Tensor *steps_of(Builder *b, Tensor *x, Scaling s) {
    Tensor *y = build_unary(b, UNARY_ROUND, build_div(b, x, spread(b, &s, s.scale, x)));
    return s.zero ? build_add(b, y, spread(b, &s, s.zero, x)) : y;
}

/* Sets the node's first output. Nothing quantises to int32, so that type stands for uint16. */
static Tensor *quantize(Op *op, Tensor *x, Scaling s, Type type) {
    Builder *b = op->b;
    if (onnx_failed(op)) return x;
    if (type == TYPE_F32) return onnx_fail(op, "it must give integers");
    x = build_cast(b, x, TYPE_F32);
    bool is_wide = type == TYPE_I32;
    Quant quant = is_wide ? quant_of_twin(&s) : quant_of(&s, type);
    if (quant.scale == 0 || tensor_is_fixed(x)) {
        Tensor *y = steps_of(b, x, s);
        return build_cast(b, is_wide ? build_clamp(b, y, CLAMP(0, UINT16_MAX)) : y, type);
    }
    Type held = type_size(type) > 1 ? TYPE_I16 : TYPE_I8;
    op->outputs[0] = (Value){.tensor = build_quantize(b, x, held, for_int8(quant, type), true),
                             .is_unsigned = type != held};
    return NULL;
}

static Scaling declared_scaling(Op *op) {
    Scaling s = scaling_at(op, 1, attr_int(op->a, "axis", 1));
    s.block = attr_int(op->a, "block_size", 0);
    return s;
}

static Tensor *quantize_linear(Op *op) {
    enum { UINT8 = 2 };
    Scaling s = declared_scaling(op);
    attr_flag(op->a, "saturate", true); /* for float8 */
    attr_require(op->a, "precision", 0);
    const OnnxTensor *zero = s.zero ? op->inputs[2].stored : NULL;
    if (zero && onnx_is_narrow(zero->type))
        return onnx_fail(op, "quantising to 4 bits is not supported");
    int64_t element = attr_int(op->a, "output_dtype", 0);
    Type type = s.zero                   ? s.zero->type
                : element == ONNX_UINT16 ? TYPE_I32
                                         : onnx_type(op->reader, element ? element : UINT8);
    return quantize(op, onnx_input(op, 0), s, type);
}

static Tensor *dequantize_linear(Op *op) {
    int64_t element = attr_int(op->a, "output_dtype", 0);
    if (element && onnx_type(op->reader, element) != TYPE_F32)
        return onnx_fail(op, "it must give floats");
    return dequantize(op, 0, declared_scaling(op));
}

/* For uint8, from the range of x. */
static Scaling measured_scaling(Builder *b, Tensor *x) {
    Tensor *flat = build_reshape(b, x, SHAPE(-1));
    Tensor *low = build_clamp(b, build_reduce(b, REDUCE_MIN, flat, 1, false), CLAMP(-INFINITY, 0));
    Tensor *high = build_clamp(b, build_reduce(b, REDUCE_MAX, flat, 1, false), RELU);
    Tensor *scale = build_binary_scalar(b, BINARY_DIV, build_sub(b, high, low), UINT8_MAX);
    scale = build_select(b, build_binary(b, BINARY_EQUAL, high, low), build_scalar(b, 1), scale);
    Tensor *zero = build_unary(b, UNARY_ROUND, build_div(b, build_unary(b, UNARY_NEG, low), scale));
    return (Scaling){.scale = scale, .zero = build_cast(b, zero, TYPE_U8)};
}

static Tensor *quantize_dynamically(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Scaling s = measured_scaling(op->b, x);
    onnx_output(op, 1, s.scale);
    onnx_output(op, 2, s.zero);
    return quantize(op, x, s, TYPE_U8);
}

/* The real values of an input that is followed by its scale and zero point. */
static Tensor *real_input(Op *op, int index, int64_t axis) {
    if (!onnx_has_input(op, index)) return onnx_fail(op, "its input %d is missing", index);
    return onnx_real_input(op, index, index + 1, index + 2, axis);
}

/* Quantises by the input `index` and the next; without the latter, to the type of input `like`. */
static Tensor *quantize_result(Op *op, Tensor *y, int index, int like) {
    Scaling s = scaling_at(op, index, 1);
    if (onnx_failed(op)) return y;
    op->layer->macc = size_add(op->layer->macc, op->row->macc * tensor_count(y));
    op->layer->param_bytes += op->layer->params;
    return quantize(op, y, s, s.zero ? s.zero->type : onnx_input(op, like)->type);
}

/* A bias is in units of the product of the scales of the two operands, inputs 1 and 4. */
static Tensor *real_bias(Op *op, int index) {
    Builder *b = op->b;
    if (!onnx_has_input(op, index) || onnx_failed(op)) return NULL;
    Tensor *bias = onnx_input(op, index),
           *unit = build_mul(b, onnx_input(op, 1), onnx_input(op, 4));
    op->layer->param_bytes = tensor_count(bias) * (type_size(bias->type) - 1);
    return build_mul(b, build_cast(b, bias, TYPE_F32), build_reshape(b, unit, SHAPE(-1)));
}

static Tensor *linear_conv(Op *op) {
    int channels = op->row->variant && attr_flag(op->a, "channels_last", false) ? -1 : 1;
    Tensor *x = build_move_axis(op->b, real_input(op, 0, channels), channels, 1);
    Tensor *weights = real_input(op, 3, 0);
    x = onnx_conv(op, x, weights, real_bias(op, 8));
    return quantize_result(op, build_move_axis(op->b, x, 1, channels), 6, 0);
}

static Tensor *linear_matmul(Op *op) {
    Tensor *x = real_input(op, 0, -2);
    return quantize_result(op, onnx_matmul(op, x, real_input(op, 3, -1)), 6, 0);
}

static Tensor *linear_gemm(Op *op) {
    Tensor *x = real_input(op, 0, 0),
           *y = real_input(op, 3, attr_flag(op->a, "transB", false) ? 0 : 1);
    y = onnx_gemm(op, x, y, real_bias(op, 6), attr_real(op->a, "alpha", 1));
    return onnx_has_input(op, 7) ? quantize_result(op, y, 7, 0) : y;
}

static Tensor *linear_binary(Op *op) {
    Tensor *x = real_input(op, 0, 1), *y = real_input(op, 3, 1);
    onnx_count_weights(op, x, y);
    return quantize_result(op, build_binary(op->b, (BinaryKind)op->row->variant, x, y), 6, 0);
}

static Tensor *linear_sigmoid(Op *op) {
    return quantize_result(op, build_unary(op->b, UNARY_SIGMOID, real_input(op, 0, 1)), 3, 0);
}

static Tensor *linear_leaky_relu(Op *op) {
    Tensor *x = real_input(op, 0, 1);
    float alpha = attr_real(op->a, "alpha", 0.01f);
    return quantize_result(op, build_unary_alpha(op->b, UNARY_LEAKY_RELU, x, alpha), 3, 0);
}

static Tensor *linear_softmax(Op *op) {
    Tensor *x = real_input(op, 0, 1);
    return quantize_result(op, onnx_softmax(op, x, attr_int(op->a, "opset", 13), -1), 3, 0);
}

static Tensor *linear_pool(Op *op) {
    int channels = attr_flag(op->a, "channels_last", false) ? -1 : 1;
    Tensor *x = build_move_axis(op->b, real_input(op, 0, 1), channels, 1);
    x = op->row->variant ? onnx_global_pool(op, REDUCE_MEAN, x) : onnx_average_pool(op, x);
    return quantize_result(op, build_move_axis(op->b, x, 1, channels), 3, 0);
}

static Tensor *linear_concat(Op *op) {
    Tensors pieces = {0};
    for (int i = 2; i < op->input_count; i += 3)
        LIST_PUSH(op->b->region, pieces, real_input(op, i, 1));
    Tensor *y = build_concat(op->b, pieces.items, pieces.count, attr_int(op->a, "axis", 0));
    return quantize_result(op, y, 0, 2);
}

static Tensor *linear_where(Op *op) {
    Tensor *x = real_input(op, 1, 1), *y = real_input(op, 4, 1);
    return quantize_result(op, build_select(op->b, onnx_input(op, 0), x, y), 7, 1);
}

/* The products of dynamic quantisation are taken in float, with their weights left as 8 bits. */
static Tensor *integer_product(Op *op) {
    Builder *b = op->b;
    bool is_conv = op->row->variant;
    Tensor *one = build_scalar(b, 1);
    Tensor *x = dequantize(op, 0, (Scaling){one, onnx_input(op, 2), is_conv ? 1 : -2, 0});
    Tensor *y = dequantize(op, 1, (Scaling){one, onnx_input(op, 3), is_conv ? 0 : -1, 0});
    y = is_conv ? onnx_conv(op, x, y, NULL) : onnx_matmul(op, x, y);
    op->layer->param_bytes = op->layer->params;
    return build_cast(b, y, TYPE_I32);
}

/* x times the 8-bit weights of input 1, plus the input `bias`. */
static Tensor *scaled_product(Op *op, Tensor *x, int scale, int zero, int bias) {
    Tensor *y = onnx_matmul(op, x, onnx_real_input(op, 1, scale, zero, -1));
    op->layer->param_bytes = op->layer->params;
    return onnx_has_input(op, bias) ? build_add(op->b, y, onnx_input(op, bias)) : y;
}

static Tensor *matmul_to_float(Op *op) {
    enum { X, WEIGHTS, X_SCALE, SCALE, X_ZERO, ZERO, BIAS };
    return scaled_product(op, onnx_real_input(op, X, X_SCALE, X_ZERO, -1), SCALE, ZERO, BIAS);
}

static Tensor *dynamic_matmul(Op *op) {
    enum { X, WEIGHTS, SCALE, ZERO, BIAS };
    Builder *b = op->b;
    Tensor *x = onnx_input(op, X);
    Scaling s = measured_scaling(b, x);
    x = real_values(b, build_clamp(b, steps_of(b, x, s), CLAMP(0, UINT8_MAX)), s);
    return scaled_product(op, x, SCALE, ZERO, BIAS);
}

/* The first `count` numbers of `bits` bits in each row of bytes, the low bits first. */
static Tensor *unpacked(Builder *b, const Tensor *bytes, int64_t bits, int64_t count) {
    Shape shape = bytes->shape;
    int64_t width = shape_last(shape);
    if (bits != 2 && bits != 4 && bits != 8)
        return builder_fail(b, "weights of %lld bits are not supported", (long long)bits);
    if (!tensor_is_fixed(bytes) || bytes->type != TYPE_U8 || !shape.rank || count < 1 ||
        count > width * 8 / bits)
        return builder_fail(b, "%s is no constant with %lld numbers of %lld bits in a row",
                            tensor_text(b->region, bytes), (long long)count, (long long)bits);
    shape.dim[shape.rank - 1] = saturate_i32(count);
    const uint8_t *packed = tensor_data(bytes);
    uint8_t *codes = builder_alloc(b, TYPE_U8, shape);
    for (int64_t i = 0, all = codes ? shape_count(shape) : 0; i < all; i++) {
        int64_t bit = i % count * bits;
        codes[i] = (uint8_t)(packed[i / count * width + bit / 8] >> bit % 8 & ((1 << bits) - 1));
    }
    return build_with_encoding(b, build_constant(b, TYPE_U8, shape, NO_QUANT, codes),
                               bits <= 4 ? &encoding_int4 : NULL);
}

/* Bytes of zero points are packed as the weights are. Without any, the middle number is zero. */
static Tensor *packed_weights(Builder *b, Tensor *bytes, int64_t bits, int64_t count, Scaling s) {
    Tensor *codes = unpacked(b, bytes, bits, count);
    if (builder_failed(b)) return codes;
    if (!s.zero)
        s.zero = build_number(b, TYPE_U8, 1 << (bits - 1));
    else if (s.zero->type == TYPE_U8)
        s.zero = unpacked(b, s.zero, bits, shape_last(s.scale->shape));
    return real_values(b, codes, s);
}

/* Float arithmetic is at least as accurate as any `accuracy_level` asks. */
static Tensor *matmul_n_bits(Op *op) {
    enum { X, WEIGHTS, SCALES, ZEROS, GROUPS, BIAS };
    Builder *b = op->b;
    int64_t depth = attr_int(op->a, "K", 0), bits = attr_int(op->a, "bits", 4);
    Shape rows = SHAPE(saturate_i32(attr_int(op->a, "N", 0)), -1);
    Scaling s = scaling_at(op, SCALES, 1);
    s.block = attr_int(op->a, "block_size", 0);
    attr_int(op->a, "accuracy_level", 0);
    if (onnx_has_input(op, GROUPS)) return onnx_fail(op, "its input g_idx is not supported");
    if (rows.dim[0] < 1 || depth < 1 || s.block < 1)
        return onnx_fail(op, "its K, N and block_size must be positive");
    s.scale = build_reshape(b, s.scale, rows);
    if (s.zero) s.zero = build_reshape(b, s.zero, rows);
    if (shape_last(s.scale->shape) != div_ceil(depth, s.block))
        return onnx_fail(op, "it does not have a scale for each block");
    Tensor *weights =
        packed_weights(b, build_reshape(b, onnx_input(op, WEIGHTS), rows), bits, depth, s);
    Tensor *bias = onnx_input(op, BIAS);
    Tensor *y =
        build_dense(b, onnx_input(op, X), build_as_int8(b, weights, true), bias, (Attributes){0});
    onnx_count_weights(op, weights, bias);
    op->layer->macc = size_mul(tensor_count(y), depth + (bias != NULL));
    op->layer->param_bytes = tensor_bytes(onnx_input(op, WEIGHTS)) + tensor_bytes(s.scale) +
                             (bias ? tensor_bytes(bias) : 0);
    return y;
}

static Tensor *gather_blocks(Op *op) {
    enum { TABLE, INDICES, SCALES };
    Builder *b = op->b;
    Tensor *table = onnx_input(op, TABLE);
    Scaling s = scaling_at(op, SCALES, attr_int(op->a, "quantize_axis", 1));
    s.block = attr_int(op->a, "block_size", 128);
    int64_t bits = attr_int(op->a, "bits", 4), axis = attr_int(op->a, "gather_axis", 0);
    if (s.block < 1 || bits < 1) return onnx_fail(op, "its block_size and bits must be positive");
    bool is_packed = !op->inputs[TABLE].stored || !onnx_is_narrow(op->inputs[TABLE].stored->type);
    /* ONNX Runtime wants each row of them padded to whole bytes, and reads them as if none were. */
    if (is_packed && s.zero && bits < 8 && shape_last(s.scale->shape) * bits % 8)
        return onnx_fail(op, "rows of packed zero points that end within a byte are not supported");
    table = is_packed
                ? packed_weights(b, table, bits, (int64_t)shape_last(table->shape) * 8 / bits, s)
                : real_values(b, table, s);
    onnx_count_weights(op, table, NULL);
    op->layer->param_bytes = tensor_count(table) * MIN(bits, 8) / 8 + tensor_bytes(s.scale);
    return build_gather(b, table, onnx_input(op, INDICES), axis, 0);
}

static const OnnxTensor *stored_by_name(Scope *scope, const OnnxGraph *graph, const char *name) {
    const Value *value = scope_find(scope, name);
    if (value) return value->stored;
    for (size_t n = 0; n < graph->n_nodes; n++) {
        const OnnxNode *node = graph->nodes[n];
        if (strcmp(node->type, "Constant") == 0 && node->n_outputs && node->n_attributes &&
            strcmp(node->outputs[0], name) == 0)
            return node->attributes[0]->tensor;
    }
    return NULL;
}

static bool only_moves(const OnnxNode *node) {
    return node->n_outputs == 1 &&
           (strcmp(node->type, "Transpose") == 0 || strcmp(node->type, "Reshape") == 0);
}

Quant onnx_input_quant(Scope *scope, const OnnxGraph *graph, const char *name, Type type) {
    if (type != TYPE_I8 && type != TYPE_U8 && type != TYPE_I16) return NO_QUANT;
    scope->reader->nodes_left -= (int64_t)graph->n_nodes / 64;
    for (size_t n = 0; n < graph->n_nodes && scope->reader->nodes_left > 0; n++) {
        const OnnxNode *node = graph->nodes[n];
        if (node->n_inputs < 1 || strcmp(node->inputs[0], name) != 0) continue;
        if (only_moves(node)) name = node->outputs[0];
        if (node->n_inputs < 2 ||
            (strcmp(node->type, "DequantizeLinear") != 0 && strcmp(node->type, "QLinearConv") != 0))
            continue;
        bool has_zero = node->n_inputs > 2 && node->inputs[2][0];
        const OnnxTensor *scale = stored_by_name(scope, graph, node->inputs[1]);
        const OnnxTensor *zero = has_zero ? stored_by_name(scope, graph, node->inputs[2]) : NULL;
        if (!scale || (has_zero && !zero)) break;
        Scaling s = {.scale = onnx_constant(scope->reader, scale),
                     .zero = zero ? onnx_constant(scope->reader, zero) : NULL};
        return builder_failed(scope->b) ? NO_QUANT : quant_of(&s, type);
    }
    return NO_QUANT;
}

const OnnxOperator onnx_quantized[] = {
    {"QuantizeLinear", quantize_linear, 2, 3, .macc = 0},
    {"DequantizeLinear", dequantize_linear, 2, 3, .macc = 0},
    {"DynamicQuantizeLinear", quantize_dynamically, 1, 1, .macc = 2},
    {"QLinearConv", linear_conv, 8, 9, .macc = 0},
    {"QLinearMatMul", linear_matmul, 8, 8, .macc = 0},
    {"ConvInteger", integer_product, 2, 4, .variant = true},
    {"MatMulInteger", integer_product, 2, 4, .variant = false},
    {"com.microsoft.QuantizeLinear", quantize_linear, 2, 3, .macc = 0},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 2, 3, .macc = 0},
    {"com.microsoft.MatMulNBits", matmul_n_bits, 3, 6, .macc = 0},
    {"com.microsoft.GatherBlockQuantized", gather_blocks, 3, 4, .macc = 0},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul, 3, 5, .macc = 0},
    {"com.microsoft.MatMulIntegerToFloat", matmul_to_float, 4, 7, .macc = 0},
    {"com.microsoft.QLinearConv", linear_conv, 8, 9, .variant = true},
    {"com.microsoft.QLinearWhere", linear_where, 9, 9, .macc = 1},
    {"com.microsoft.QGemm", linear_gemm, 5, 9, .macc = 0},
    {"com.microsoft.QLinearAdd", linear_binary, 2, 8, BINARY_ADD, .macc = 1},
    {"com.microsoft.QLinearMul", linear_binary, 2, 8, BINARY_MUL, .macc = 1},
    {"com.microsoft.QLinearSigmoid", linear_sigmoid, 2, 5, .macc = 10},
    {"com.microsoft.QLinearLeakyRelu", linear_leaky_relu, 2, 5, .macc = 1},
    {"com.microsoft.QLinearSoftmax", linear_softmax, 2, 5, .macc = 15},
    {"com.microsoft.QLinearAveragePool", linear_pool, 2, 5, .variant = false},
    {"com.microsoft.QLinearGlobalAveragePool", linear_pool, 5, 5, .variant = true},
    {"com.microsoft.QLinearConcat", linear_concat, 5, MANY, .macc = 0},
    {0},
};
