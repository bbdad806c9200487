/* Elementwise arithmetic: unary and binary. */
#include "ops/operators.h"
#include "runtime/portable/binary_quantized.h"
#include "runtime/portable/unary.h"

DEFINE_LAYOUT(Unary, UNARY_FIELDS)
DEFINE_LAYOUT(FloatPair, FLOAT_PAIR_FIELDS)
DEFINE_LAYOUT(IntegerPair, INTEGER_PAIR_FIELDS)
DEFINE_LAYOUT(Scaling, SCALING_FIELDS)
DEFINE_LAYOUT(QuantizedPair, QUANTIZED_PAIR_FIELDS)

/* The kind, the kernel's name, and the work for an element. */
#define UNARIES(X)                \
    X(IDENTITY, identity, 8)      \
    X(ABS, abs, 9)                \
    X(NEG, neg, 9)                \
    X(SIGN, sign, 12)             \
    X(FLOOR, floor, 16)           \
    X(CEIL, ceil, 16)             \
    X(ROUND, round, 24)           \
    X(SQRT, sqrt, 24)             \
    X(RSQRT, rsqrt, 38)           \
    X(EXP, exp, 60)               \
    X(LOG, log, 70)               \
    X(SIN, sin, 100)              \
    X(COS, cos, 100)              \
    X(ATAN, atan, 100)            \
    X(ERF, erf, 100)              \
    X(TANH, tanh, 90)             \
    X(SIGMOID, sigmoid, 80)       \
    X(SOFTPLUS, softplus, 150)    \
    X(SWISH, swish, 80)           \
    X(GELU, gelu, 110)            \
    X(GELU_TANH, gelu_tanh, 90)   \
    X(HARD_SWISH, hard_swish, 18) \
    X(LEAKY_RELU, leaky_relu, 12) \
    X(ELU, elu, 40)

#define BINARIES(X)                               \
    X(ADD, add, 10)                               \
    X(SUB, sub, 10)                               \
    X(MUL, mul, 10)                               \
    X(DIV, div, 24)                               \
    X(MIN, min, 14)                               \
    X(MAX, max, 14)                               \
    X(POW, pow, 200)                              \
    X(FLOOR_DIV, floor_div, 34)                   \
    X(FLOOR_MOD, floor_mod, 80)                   \
    X(REMAINDER, remainder, 80)                   \
    X(PRELU, prelu, 14)                           \
    X(SQUARED_DIFFERENCE, squared_difference, 12) \
    X(EQUAL, equal, 8)                            \
    X(LESS, less, 8)                              \
    X(LESS_EQUAL, less_equal, 8)

#define UNARY_KERNEL(KIND, name, work) DEFINE_KERNEL(unary_##name, Unary)
#define BINARY_KERNELS(KIND, name, work) \
    DEFINE_KERNEL(binary_##name##_f32, FloatPair) DEFINE_KERNEL(binary_##name##_int, IntegerPair)
UNARIES(UNARY_KERNEL)
BINARIES(BINARY_KERNELS)
DEFINE_KERNEL(binary_add_i8, QuantizedPair)
DEFINE_KERNEL(binary_add_i16, QuantizedPair)
DEFINE_KERNEL(binary_squared_difference_i8, QuantizedPair)
DEFINE_KERNEL(binary_squared_difference_i16, QuantizedPair)
DEFINE_KERNEL(binary_mul_i8, QuantizedPair)
DEFINE_KERNEL(binary_mul_i16, QuantizedPair)

typedef struct {
    const char *name;
    double work;
    const Kernel *on_floats, *on_integers;
} Function;

#define UNARY_ROW(KIND, name, work) [UNARY_##KIND] = {#name, work, &kernel_unary_##name, NULL},
#define BINARY_ROW(KIND, name, work) \
    [BINARY_##KIND] = {#name, work, &kernel_binary_##name##_f32, &kernel_binary_##name##_int},
static const Function unaries[UNARY_COUNT] = {UNARIES(UNARY_ROW)};
static const Function binaries[BINARY_COUNT] = {BINARIES(BINARY_ROW)};

static bool infer_unary(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    REQUIRE(x->type == TYPE_F32, "%s takes float32, not %s",
            unaries[in->node->attributes.unary.kind].name, infer_text(in, 0));
    return infer_result(in, TYPE_F32, x->shape, (Quant){0});
}

static void lower_unary(Lowering *l) {
    const Attributes *attributes = &l->node->attributes;
    const Function *function = &unaries[attributes->unary.kind];
    const Tensor *x = l->node->inputs[0];
    FloatBounds bounds = float_bounds(attributes->clamp);
    Unary *p = lower_begin(l, function->on_floats, shape_rows(x->shape));
    p->count = (int32_t)tensor_count(x) / l->call->rows;
    p->alpha = attributes->unary.alpha;
    p->low = bounds.low;
    p->high = bounds.high;
    lower_read_rows(l, &p->in, x, true);
    lower_write(l, &p->out);
    lower_work(l, function->work * p->count);
}

static void describe_unary(const Node *node, Text *text) {
    text_format(text, " %s", unaries[node->attributes.unary.kind].name);
    if (node->attributes.unary.alpha != 0)
        text_format(text, " alpha=%g", node->attributes.unary.alpha);
}

const Operator op_unary = {
    "unary", 1, 1, OP_ELEMENTWISE | OP_CLAMPS, infer_unary, lower_unary, describe_unary, NULL};

static bool rescales(const Node *node) {
    BinaryKind kind = node->attributes.binary;
    return (kind <= BINARY_MUL || kind == BINARY_SQUARED_DIFFERENCE) &&
           tensor_is_quantized(node->inputs[0]);
}

static bool infer_binary(const Inference *in) {
    const Attributes *attributes = &in->node->attributes;
    const Tensor *a = in->node->inputs[0], *b = in->node->inputs[1];
    BinaryKind kind = attributes->binary;
    bool compares = kind >= BINARY_EQUAL,
         orders = compares || kind == BINARY_MIN || kind == BINARY_MAX;
    Shape shape;
    bool fits = a->type == b->type && shape_broadcast(a->shape, b->shape, &shape);
    if (rescales(in->node))
        fits = fits && is_signed_quantized(a) && is_signed_quantized(b);
    else if (orders)
        fits = fits && quant_equal(a->quant, b->quant) && !a->quant.scales;
    else
        fits = fits && !tensor_is_quantized(a) && !tensor_is_quantized(b) && a->type != TYPE_BOOL;
    REQUIRE(fits, "%s cannot take %s and %s", binaries[kind].name, infer_text(in, 0),
            infer_text(in, 1));
    if (rescales(in->node))
        return infer_check_quant(in, a->type, attributes->quant) &&
               infer_result(in, a->type, shape, attributes->quant);
    REQUIRE(!attributes->clamp.on || (a->type == TYPE_F32 && !compares), "%s of %s takes no clamp",
            binaries[kind].name, infer_text(in, 0));
    return infer_result(in, compares ? TYPE_BOOL : a->type, shape,
                        compares ? (Quant){0} : a->quant);
}

static void lower_operands(Lowering *l, Operands *o, double work) {
    o->extent = lower_broadcast(l, l->node->inputs, (Rows *[]){&o->a, &o->b},
                                (Strides *[]){&o->a_strides, &o->b_strides}, 2);
    lower_write(l, &o->out);
    lower_work(l, (double)o->extent.blocks * o->extent.runs * (10 + work * o->extent.count));
}

static void lower_rescaling(Lowering *l, int32_t rows) {
    static const Kernel *const kernels[][2] = {
        [BINARY_ADD] = {&kernel_binary_add_i8, &kernel_binary_add_i16},
        [BINARY_SUB] = {&kernel_binary_add_i8, &kernel_binary_add_i16},
        [BINARY_MUL] = {&kernel_binary_mul_i8, &kernel_binary_mul_i16},
        [BINARY_SQUARED_DIFFERENCE] = {&kernel_binary_squared_difference_i8,
                                       &kernel_binary_squared_difference_i16}};
    const Node *node = l->node;
    Quant a = node->inputs[0]->quant, b = node->inputs[1]->quant, out = node->outputs[0]->quant;
    BinaryKind kind = node->attributes.binary;
    bool multiplies = kind == BINARY_MUL;
    QuantizedPair *p = lower_begin(l, kernels[kind][node->inputs[0]->type == TYPE_I16], rows);
    AddFactors f = multiplies ? (AddFactors){.out = factor_of(a.scale * b.scale / out.scale)}
                              : add_factors(node);
    IntBounds bounds = int_bounds(node);
    p->a = (Scaling){a.zero, f.a.multiplier, f.a.exponent};
    p->b = (Scaling){b.zero, f.b.multiplier, f.b.exponent};
    p->out = (Scaling){out.zero, f.out.multiplier, f.out.exponent};
    p->shift = f.shift;
    p->sign = kind == BINARY_ADD || multiplies ? 1 : -1;
    p->low = bounds.low;
    p->high = bounds.high;
    lower_operands(l, &p->operands, multiplies ? 25 : 50);
}

static void lower_binary(Lowering *l) {
    const Function *function = &binaries[l->node->attributes.binary];
    Type type = l->node->inputs[0]->type;
    int32_t rows = shape_rows(l->node->outputs[0]->shape);
    if (rescales(l->node)) {
        lower_rescaling(l, rows);
    } else if (type == TYPE_F32) {
        FloatPair *p = lower_begin(l, function->on_floats, rows);
        FloatBounds bounds = float_bounds(l->node->attributes.clamp);
        p->low = bounds.low;
        p->high = bounds.high;
        lower_operands(l, &p->operands, function->work);
    } else {
        IntegerPair *p = lower_begin(l, function->on_integers, rows);
        p->width = integer_width(type);
        lower_operands(l, &p->operands, function->work + 10);
    }
}

static void describe_binary(const Node *node, Text *text) {
    text_format(text, " %s", binaries[node->attributes.binary].name);
}

const Operator op_binary = {
    "binary", 2, 2, OP_ELEMENTWISE | OP_CLAMPS, infer_binary, lower_binary, describe_binary, NULL};
