/* Activations, arithmetic and reductions. */
#include "formats/coreml/mil/operators.h"

/* The ReLU of dequantised values lies on their grid. Saying so keeps the next layer in int8. */
static Tensor *on_grid_of(Builder *b, Tensor *y, const Tensor *x) {
    const Node *node = tensor_made_by(x, OP_CONVERT);
    const Tensor *codes = node && !node->attributes.convert.raw ? node->inputs[0] : x;
    if (codes->type != TYPE_I8 || codes->quant.scale == 0) return y;
    return build_dequantize(b, build_quantize(b, y, TYPE_I8, codes->quant, true));
}

/* A threshold here lets its own value pass. A hard sigmoid's slope is taken to be what the source
 * had, before it was rounded to float16. */
Tensor *mil_activate(Op *op, Function f, Tensor *x) {
    if (f.kind == FUNCTION_HARD_SIGMOID && f.alpha == half_to_float(float_to_half(1.0f / 6)))
        f.alpha = 1.0f / 6;
    op->outputs[0].function = f;
    op->outputs[0].operand = x;
    if (f.kind == FUNCTION_THRESHOLD) f.alpha = nextafterf(f.alpha, -INFINITY);
    Tensor *y = build_function(op->b, f, x);
    return f.kind == FUNCTION_RELU ? on_grid_of(op->b, y, x) : y;
}

static Tensor *function(Op *op) {
    Function f = function_of(op->row->variant);
    if (function_parameters(f.kind) > 0) f.alpha = attr_real(op->a, "alpha", f.alpha);
    if (function_parameters(f.kind) > 1) f.beta = attr_real(op->a, "beta", f.beta);
    bool keeps_type = f.kind == UNARY_ABS || f.kind == FUNCTION_SQUARE || f.kind == FUNCTION_NOT;
    return mil_activate(op, f, keeps_type ? mil_tensor(op, "x") : mil_floats(op, "x"));
}

static Tensor *with_epsilon(Op *op) {
    int kind = op->row->variant;
    float usual = kind == UNARY_LOG ? 1e-45f : kind == UNARY_RSQRT ? 1e-12f : 1e-4f;
    Tensor *x = build_affine(op->b, mil_floats(op, "x"), 1, attr_real(op->a, "epsilon", usual));
    return build_function(op->b, function_of(kind), x);
}

static Tensor *threshold(Op *op) {
    return build_clamp(op->b, mil_floats(op, "x"), CLAMP(attr_real(op->a, "alpha", 0), INFINITY));
}

static Tensor *clamped_relu(Op *op) {
    float slope = attr_real(op->a, "alpha", 0), most = attr_real(op->a, "beta", 0);
    Tensor *x = mil_floats(op, "x");
    if (slope == 0 && most >= 0) return build_clamp(op->b, x, CLAMP(0, most));
    return build_clamp(op->b, build_unary_alpha(op->b, UNARY_LEAKY_RELU, x, slope),
                       CLAMP(-INFINITY, most));
}

static Tensor *gelu(Op *op) {
    static const int kinds[] = {UNARY_GELU, UNARY_GELU_TANH, FUNCTION_QUICK_GELU};
    int mode = attr_choice(op->a, "mode", "EXACT TANH_APPROXIMATION SIGMOID_APPROXIMATION");
    return build_function(op->b, function_of(kinds[mode]), mil_floats(op, "x"));
}

static Tensor *by_channel(Op *op, const char *parameter) {
    return build_along_axis(op->b, mil_floats(op, parameter), 1, mil_tensor(op, "x")->shape.rank);
}

static Tensor *prelu(Op *op) {
    return build_binary(op->b, BINARY_PRELU, mil_floats(op, "x"), by_channel(op, "alpha"));
}

Tensor *mil_scaled_softplus(Builder *b, Tensor *x, Tensor *alpha, Tensor *beta) {
    return build_mul(b, build_unary(b, UNARY_SOFTPLUS, build_mul(b, x, beta)), alpha);
}

static Tensor *softplus_parametric(Op *op) {
    Tensor *alpha = by_channel(op, "alpha");
    return mil_scaled_softplus(op->b, mil_floats(op, "x"), alpha, by_channel(op, "beta"));
}

static Tensor *softmax(Op *op) {
    return build_softmax(op->b, mil_floats(op, "x"), attr_int(op->a, "axis", -1));
}

/* The type is the one that the output states. */
static Tensor *cast(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    return tensor_is_quantized(x) ? build_with_quant(op->b, x, NO_QUANT) : x;
}

static Tensor *binary(Op *op) {
    Tensor *x = mil_tensor(op, "x"), *y = mil_tensor(op, "y");
    if (x->type != y->type) x = mil_floats(op, "x"), y = mil_floats(op, "y");
    return build_operation(op->b, op->row->variant, x, y);
}

/* Hard swish is written as a threshold times a hard sigmoid that is 0 below it anyway. Without the
 * threshold, a pass knows it. */
static bool is_gated(const Operand *own, const Variable *gate) {
    const Variable *x = own->variable;
    return x->operand && (gate->operand == x->operand || gate->operand == own->tensor) &&
           x->function.kind == FUNCTION_THRESHOLD && gate->function.kind == FUNCTION_HARD_SIGMOID &&
           gate->function.alpha > 0 &&
           gate->function.alpha * x->function.alpha + gate->function.beta <= 0;
}

Tensor *mil_multiply(Op *op) {
    const Operand *both = op->operands.items;
    for (int i = 0; i < 2; i++) {
        Tensor *x = both[i].variable->operand;
        if (is_gated(&both[i], both[!i].variable))
            return build_mul(op->b, x, build_function(op->b, both[!i].variable->function, x));
    }
    return build_mul(op->b, both[0].tensor, both[1].tensor);
}

static Tensor *multiply(Op *op) {
    bool are_alike = mil_tensor(op, "x")->type == mil_tensor(op, "y")->type;
    return are_alike && op->operands.count == 2 && !builder_failed(op->b) ? mil_multiply(op)
                                                                          : binary(op);
}

static Tensor *power(Op *op) {
    Tensor *x = mil_tensor(op, "x"), *y = mil_tensor(op, "y");
    bool squares = tensor_count(y) == 1 && y->shape.rank <= x->shape.rank && tensor_is_all(y, 2);
    return squares ? build_mul(op->b, x, x) : binary(op);
}

static Tensor *truth(Op *op, const char *parameter) {
    return build_cast(op->b, mil_tensor(op, parameter), TYPE_BOOL);
}

static Tensor *logical(Op *op) {
    Tensor *x = truth(op, "x");
    return build_operation(op->b, op->row->variant, x, truth(op, "y"));
}

static Tensor *choose(Op *op) {
    Tensor *x = mil_tensor(op, "a"), *y = mil_tensor(op, "b");
    if (x->type != y->type) x = mil_floats(op, "a"), y = mil_floats(op, "b");
    return build_select(op->b, truth(op, "cond"), x, y);
}

/* `all_axes` and `drop_dims` are a neural network's. */
static Tensor *reduce(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int kind = op->row->variant;
    unsigned axes = mil_axes(op, "axes", x->shape.rank);
    if (attr_flag(op->a, "all_axes", !attr_find(op->a, "axes"))) axes = last_axes(x, LIMIT_RANK);
    if (kind >= REDUCE_COUNT || kind == REDUCE_MEAN) x = mil_floats(op, "x");
    op->layer->macc = tensor_count(x);
    return build_reduction(op->b, kind, x, axes, attr_flag(op->a, "keep_dims", false));
}

static Tensor *reduce_to_index(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    bool keeps = attr_flag(op->a, "keep_dims", !attr_flag(op->a, "drop_dims", true));
    op->layer->macc = tensor_count(x);
    return build_reduction(op->b, op->row->variant, x,
                           1U << mil_axis(op, "axis", -1, x->shape.rank), keeps);
}

static Tensor *cumsum(Op *op) {
    return build_cumulative_sum(op->b, mil_tensor(op, "x"), attr_int(op->a, "axis", 0),
                                attr_flag(op->a, "exclusive", false),
                                attr_flag(op->a, "reverse", false));
}

const MilOperator mil_arithmetic[] = {
    {"abs", function, "x", UNARY_ABS, .macc = 2, FROM_THE_END},
    {"acos", function, "x", FUNCTION_ACOS, .macc = 10, FROM_THE_END},
    {"acosh", function, "x", FUNCTION_ACOSH, .macc = 10, FROM_THE_END},
    {"asin", function, "x", FUNCTION_ASIN, .macc = 10, FROM_THE_END},
    {"asinh", function, "x", FUNCTION_ASINH, .macc = 10, FROM_THE_END},
    {"atan", function, "x", UNARY_ATAN, .macc = 10, FROM_THE_END},
    {"atanh", function, "x", FUNCTION_ATANH, .macc = 10, FROM_THE_END},
    {"ceil", function, "x", UNARY_CEIL, .macc = 1, FROM_THE_END},
    {"clip", function, "x", FUNCTION_CLAMP, .macc = 1, FROM_THE_END},
    {"cos", function, "x", UNARY_COS, .macc = 10, FROM_THE_END},
    {"cosh", function, "x", FUNCTION_COSH, .macc = 10, FROM_THE_END},
    {"elu", function, "x", UNARY_ELU, .macc = 10, FROM_THE_END},
    {"erf", function, "x", UNARY_ERF, .macc = 10, FROM_THE_END},
    {"exp", function, "x", UNARY_EXP, .macc = 10, FROM_THE_END},
    {"exp2", function, "x", FUNCTION_EXP2, .macc = 10, FROM_THE_END},
    {"floor", function, "x", UNARY_FLOOR, .macc = 1, FROM_THE_END},
    {"leaky_relu", function, "x", UNARY_LEAKY_RELU, .macc = 1, FROM_THE_END},
    {"linear_activation", function, "x", FUNCTION_AFFINE, .macc = 1, FROM_THE_END},
    {"logical_not", function, "x", FUNCTION_NOT, .macc = 1, FROM_THE_END},
    {"relu", function, "x", FUNCTION_RELU, .macc = 1, FROM_THE_END},
    {"relu6", function, "x", FUNCTION_RELU_6, .macc = 1, FROM_THE_END},
    {"round", function, "x", UNARY_ROUND, .macc = 1, FROM_THE_END},
    {"scaled_tanh", function, "x", FUNCTION_SCALED_TANH, .macc = 10, FROM_THE_END},
    {"sigmoid", function, "x", UNARY_SIGMOID, .macc = 10, FROM_THE_END},
    {"sigmoid_hard", function, "x", FUNCTION_HARD_SIGMOID, .macc = 1, FROM_THE_END},
    {"sign", function, "x", UNARY_SIGN, .macc = 1, FROM_THE_END},
    {"silu", function, "x", UNARY_SWISH, .macc = 11, FROM_THE_END},
    {"sin", function, "x", UNARY_SIN, .macc = 10, FROM_THE_END},
    {"sinh", function, "x", FUNCTION_SINH, .macc = 10, FROM_THE_END},
    {"softplus", function, "x", UNARY_SOFTPLUS, .macc = 20, FROM_THE_END},
    {"softsign", function, "x", FUNCTION_SOFTSIGN, .macc = 1, FROM_THE_END},
    {"sqrt", function, "x", UNARY_SQRT, .macc = 10, FROM_THE_END},
    {"square", function, "x", FUNCTION_SQUARE, .macc = 1, FROM_THE_END},
    {"tan", function, "x", FUNCTION_TAN, .macc = 10, FROM_THE_END},
    {"tanh", function, "x", UNARY_TANH, .macc = 10, FROM_THE_END},
    {"thresholded_relu", function, "x", FUNCTION_THRESHOLD, .macc = 1, FROM_THE_END},
    {"inverse", with_epsilon, "x", FUNCTION_RECIPROCAL, .macc = 1},
    {"log", with_epsilon, "x", UNARY_LOG, .macc = 10},
    {"rsqrt", with_epsilon, "x", UNARY_RSQRT, .macc = 10},
    {"threshold", threshold, "x", .macc = 1},
    {"clamped_relu", clamped_relu, "x", .macc = 1, FROM_THE_END},
    {"gelu", gelu, "x", .macc = 12, FROM_THE_END},
    {"prelu", prelu, "x alpha", .macc = 2, HAS_WEIGHTS},
    {"softplus_parametric", softplus_parametric, "x alpha beta", .macc = 22, HAS_WEIGHTS},
    {"softmax", softmax, "x", .macc = 15},
    {"cast", cast, "x", .masked = MASKED_PASSES, .settled = "dtype"},
    {"add", binary, "x y", BINARY_ADD, .macc = 1, HAS_WEIGHTS | FROM_THE_END},
    {"sub", binary, "x y", BINARY_SUB, .macc = 1, HAS_WEIGHTS | FROM_THE_END},
    {"real_div", binary, "x y", BINARY_DIV, .macc = 1, FROM_THE_END},
    {"floor_div", binary, "x y", BINARY_FLOOR_DIV, .macc = 1, FROM_THE_END},
    {"mod", binary, "x y", BINARY_FLOOR_MOD, .macc = 1, FROM_THE_END},
    {"maximum", binary, "x y", BINARY_MAX, .macc = 1, FROM_THE_END},
    {"minimum", binary, "x y", BINARY_MIN, .macc = 1, FROM_THE_END},
    {"equal", binary, "x y", BINARY_EQUAL, .macc = 1, FROM_THE_END},
    {"not_equal", binary, "x y", OPERATION_NOT_EQUAL, .macc = 1, FROM_THE_END},
    {"less", binary, "x y", BINARY_LESS, .macc = 1, FROM_THE_END},
    {"less_equal", binary, "x y", BINARY_LESS_EQUAL, .macc = 1, FROM_THE_END},
    {"greater", binary, "x y", OPERATION_GREATER, .macc = 1, FROM_THE_END},
    {"greater_equal", binary, "x y", OPERATION_GREATER_EQUAL, .macc = 1, FROM_THE_END},
    {"mul", multiply, "x y", BINARY_MUL, .macc = 1, HAS_WEIGHTS | FROM_THE_END},
    {"pow", power, "x y", BINARY_POW, .macc = 1, FROM_THE_END},
    {"logical_and", logical, "x y", BINARY_MIN, .macc = 1},
    {"logical_or", logical, "x y", BINARY_MAX, .macc = 1},
    {"logical_xor", logical, "x y", OPERATION_NOT_EQUAL, .macc = 1},
    {"select", choose, "cond a b", .macc = 1, .masked = MASKED_JOINS},
    {"reduce_l1_norm", reduce, "x", .variant = REDUCTION_L1},
    {"reduce_l2_norm", reduce, "x", .variant = REDUCTION_L2},
    {"reduce_log_sum", reduce, "x", .variant = REDUCTION_LOG_SUM},
    {"reduce_log_sum_exp", reduce, "x", .variant = REDUCTION_LOG_SUM_EXP},
    {"reduce_max", reduce, "x", .variant = REDUCE_MAX},
    {"reduce_mean", reduce, "x", .variant = REDUCE_MEAN},
    {"reduce_min", reduce, "x", .variant = REDUCE_MIN},
    {"reduce_prod", reduce, "x", .variant = REDUCE_PRODUCT},
    {"reduce_sum", reduce, "x", .variant = REDUCE_SUM},
    {"reduce_sum_square", reduce, "x", .variant = REDUCTION_SUM_OF_SQUARES},
    {"reduce_argmax", reduce_to_index, "x", REDUCE_ARG_MAX, .settled = "output_dtype"},
    {"reduce_argmin", reduce_to_index, "x", REDUCE_ARG_MIN, .settled = "output_dtype"},
    {"cumsum", cumsum, "x", .macc = 1},
    {0},
};
