/* Operators that map each element to another type or scale: convert and lookup. */
#include "ops/operators.h"
#include "runtime/portable/convert.h"

DEFINE_LAYOUT(Conversion, CONVERSION_FIELDS)
DEFINE_LAYOUT(Lookup, LOOKUP_FIELDS)
DEFINE_KERNEL(convert_quantize, Conversion)
DEFINE_KERNEL(convert_dequantize, Conversion)
DEFINE_KERNEL(convert_requantize, Conversion)
DEFINE_KERNEL(convert_signedness, Conversion)
DEFINE_KERNEL(cast_int_to_int, Conversion)
DEFINE_KERNEL(cast_int_to_bool, Conversion)
DEFINE_KERNEL(cast_int_to_f32, Conversion)
DEFINE_KERNEL(cast_f32_to_int, Conversion)
DEFINE_KERNEL(cast_f32_to_bool, Conversion)
DEFINE_KERNEL(lookup_i8, Lookup)

static bool is_cast(const Node *node) {
    return node->attributes.convert.raw ||
           (!tensor_is_quantized(node->inputs[0]) && node->attributes.quant.scale == 0);
}

static bool takes_scale(Type type) {
    return type != TYPE_F32 && type != TYPE_BOOL && type != TYPE_I64;
}

static bool infer_convert(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    Type type = in->node->attributes.convert.type;
    Quant quant = in->node->attributes.quant;
    if (quant.scale != 0 || quant.scales || (!is_cast(in->node) && type != TYPE_F32)) {
        REQUIRE(takes_scale(type), "%s cannot be quantised", type_name(type));
        if (!infer_check_quant(in, type, quant)) return false;
    }
    if (!is_cast(in->node)) {
        REQUIRE(x->type == TYPE_F32 || (tensor_is_quantized(x) && takes_scale(x->type)),
                "cannot rescale %s", infer_text(in, 0));
        REQUIRE(!x->quant.scales || type == TYPE_F32,
                "cannot requantise a tensor with a scale for each channel");
    }
    return infer_result(in, type, x->shape, quant);
}

bool convert_flips_sign(const Node *node) {
    const Tensor *x = node->inputs[0], *y = node->outputs[0];
    int32_t shift = x->type == TYPE_U8 && y->type == TYPE_I8   ? -128
                    : x->type == TYPE_I8 && y->type == TYPE_U8 ? 128
                                                               : 0;
    return !is_cast(node) && shift && x->quant.scale == y->quant.scale &&
           y->quant.zero == x->quant.zero + shift;
}

static const Kernel *convert_kernel(const Node *node) {
    Type from = node->inputs[0]->type, to = node->outputs[0]->type;
    if (!is_cast(node))
        return from == TYPE_F32           ? &kernel_convert_quantize
               : to == TYPE_F32           ? &kernel_convert_dequantize
               : convert_flips_sign(node) ? &kernel_convert_signedness
                                          : &kernel_convert_requantize;
    if (from == TYPE_F32)
        return to == TYPE_BOOL ? &kernel_cast_f32_to_bool : &kernel_cast_f32_to_int;
    return to == TYPE_F32    ? &kernel_cast_int_to_f32
           : to == TYPE_BOOL ? &kernel_cast_int_to_bool
                             : &kernel_cast_int_to_int;
}

static int32_t convert_offset(const Node *node) {
    return is_cast(node) && node->inputs[0]->type == node->outputs[0]->type ? 0 : -1;
}

static void lower_convert(Lowering *l) {
    const Tensor *x = l->node->inputs[0], *y = l->node->outputs[0];
    if (convert_offset(l->node) == 0) {
        lower_move(l, x, y, 0);
        return;
    }
    const Kernel *kernel = convert_kernel(l->node);
    Conversion *p =
        lower_begin(l, kernel, x->quant.scales ? x->shape.dim[0] : shape_rows(x->shape));
    p->count = (int32_t)tensor_count(x) / l->call->rows;
    p->in_width = integer_width(x->type);
    p->out_width = integer_width(y->type);
    p->in_zero = x->quant.zero;
    p->out_zero = y->quant.zero;
    p->scale = x->type == TYPE_F32 ? y->quant.scale : x->quant.scale;
    if (x->quant.scales) p->scales = lower_constant(l, TYPE_F32, x->quant.scales, l->call->rows);
    if (kernel == &kernel_convert_requantize) {
        double given = l->node->attributes.convert.factor;
        Factor factor = factor_of(given != 0 ? given : (double)x->quant.scale / y->quant.scale);
        p->multiplier = factor.multiplier;
        p->exponent = factor.exponent;
    }
    p->ties_to_even = l->node->attributes.convert.ties_to_even;
    p->low = type_info(y->type)->lowest;
    p->high = type_info(y->type)->highest;
    lower_read_rows(l, &p->in, x, type_size(x->type) == type_size(y->type));
    lower_write(l, &p->out);
    lower_work(l, (kernel == &kernel_convert_signedness ? 1.5 : 25) * p->count);
}

static void describe_convert(const Node *node, Text *text) {
    if (is_cast(node)) text_add(text, " cast");
}

const Operator op_convert = {
    "convert",     1, 1, OP_ELEMENTWISE, infer_convert, lower_convert, describe_convert,
    convert_offset};

static bool infer_lookup(const Inference *in) {
    const Tensor *x = in->node->inputs[0], *table = in->node->inputs[1];
    Quant quant = in->node->attributes.quant;
    REQUIRE(x->type == TYPE_I8 && table->type == TYPE_I8 && tensor_is_fixed(table) &&
                tensor_count(table) == 256,
            "cannot look %s up in %s", infer_text(in, 0), infer_text(in, 1));
    return (quant.scale == 0 || infer_check_quant(in, TYPE_I8, quant)) &&
           infer_result(in, TYPE_I8, x->shape, quant);
}

static void lower_lookup(Lowering *l) {
    const Tensor *x = l->node->inputs[0];
    Lookup *p = lower_begin(l, &kernel_lookup_i8, shape_rows(x->shape));
    p->count = (int32_t)tensor_count(x) / l->call->rows;
    p->table = lower_constant(l, TYPE_I8, tensor_data(l->node->inputs[1]), 256);
    lower_read_rows(l, &p->in, x, true);
    lower_write(l, &p->out);
    lower_work(l, 7.0 * p->count);
}

const Operator op_lookup = {"lookup", 2, 2, OP_ELEMENTWISE, infer_lookup, lower_lookup, NULL, NULL};
