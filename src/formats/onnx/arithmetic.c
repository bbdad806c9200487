/* Elementwise arithmetic, comparisons and logic. */
#include "formats/onnx/reader.h"

static Tensor *binary(Op *op) {
    return build_binary(op->b, (BinaryKind)op->row->variant, onnx_input(op, 0), onnx_input(op, 1));
}

static Tensor *swapped(Op *op) {
    return build_binary(op->b, (BinaryKind)op->row->variant, onnx_input(op, 1), onnx_input(op, 0));
}

static Tensor *variadic(Op *op) {
    Tensor *result = onnx_input(op, 0);
    for (int i = 1; i < op->input_count; i++)
        result = build_binary(op->b, (BinaryKind)op->row->variant, result, onnx_input(op, i));
    return result;
}

static Tensor *mean(Op *op) {
    return build_binary_scalar(op->b, BINARY_DIV, variadic(op), op->input_count);
}

static Tensor *exclusive_or(Op *op) {
    return build_not(op->b,
                     build_binary(op->b, BINARY_EQUAL, onnx_input(op, 0), onnx_input(op, 1)));
}

static Tensor *logical_not(Op *op) {
    return build_not(op->b, onnx_input(op, 0));
}

static Tensor *where(Op *op) {
    return build_select(op->b, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2));
}

static Tensor *modulo(Op *op) {
    BinaryKind kind = onnx_flag(op, "fmod", false) ? BINARY_REMAINDER : BINARY_FLOOR_MOD;
    return build_binary(op->b, kind, onnx_input(op, 0), onnx_input(op, 1));
}

/* The exponent may be of another type; the result has the base's. */
static Tensor *power(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *y = onnx_input(op, 1);
    if (onnx_failed(op)) return x;
    if (tensor_is_fixed(y) && tensor_count(y) == 1 && y->shape.rank <= x->shape.rank) {
        double exponent = tensor_real(y, 0);
        if (exponent == 1) return x;
        if (exponent == 2) return onnx_mul(b, x, x);
        if (exponent == 3) return onnx_mul(b, onnx_mul(b, x, x), x);
        if (exponent == 0.5 && x->type == TYPE_F32) return build_unary(b, UNARY_SQRT, x);
    }
    Type type = y->type == TYPE_F32 ? TYPE_F32 : x->type;
    Tensor *result = build_binary(b, BINARY_POW, build_cast(b, x, type), build_cast(b, y, type));
    return build_cast(b, result, x->type);
}

static Tensor *cast(Op *op) {
    onnx_flag(op, "saturate", true); /* these two are for float8 */
    onnx_text(op, "round_mode", "");
    Tensor *x = onnx_input(op, 0), *like = onnx_input(op, 1);
    return build_cast(op->b, x, like ? like->type : onnx_type(op->reader, onnx_int(op, "to", 0)));
}

static Tensor *unary(Op *op) {
    return build_unary(op->b, (UnaryKind)op->row->variant, onnx_input(op, 0));
}

Tensor *onnx_signed_unary(Builder *b, UnaryKind kind, Tensor *x) {
    if (x->type == TYPE_F32 || kind == UNARY_SIGN)
        return build_cast(b, build_unary(b, kind, build_cast(b, x, TYPE_F32)), x->type);
    if (kind == UNARY_ABS && x->type == TYPE_U8) return x;
    Tensor *negated = build_binary_scalar(b, BINARY_MUL, x, -1);
    return kind == UNARY_NEG ? negated : build_binary(b, BINARY_MAX, x, negated);
}

static Tensor *signed_unary(Op *op) {
    return onnx_signed_unary(op->b, (UnaryKind)op->row->variant, onnx_input(op, 0));
}

static Tensor *reciprocal(Op *op) {
    return onnx_div(op->b, build_scalar(op->b, 1), onnx_input(op, 0));
}

static Tensor *tangent(Op *op) {
    Tensor *x = onnx_input(op, 0);
    return onnx_div(op->b, build_unary(op->b, UNARY_SIN, x), build_unary(op->b, UNARY_COS, x));
}

/* (1 + x) / (1 - x) */
static Tensor *odds(Builder *b, Tensor *x) {
    return onnx_div(b, onnx_affine(b, x, 1, 1), onnx_affine(b, x, -1, 1));
}

static Tensor *arc_sine(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    Tensor *square = onnx_mul(b, onnx_affine(b, x, 1, 1), onnx_affine(b, x, -1, 1));
    return build_unary(b, UNARY_ATAN, onnx_div(b, x, build_unary(b, UNARY_SQRT, square)));
}

static Tensor *arc_cosine(Op *op) {
    Builder *b = op->b;
    Tensor *ratio = odds(b, build_unary(b, UNARY_NEG, onnx_input(op, 0)));
    return onnx_affine(b, build_unary(b, UNARY_ATAN, build_unary(b, UNARY_SQRT, ratio)), 2, 0);
}

static Tensor *hyperbolic_cosine(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *falling = build_unary(b, UNARY_NEG, x);
    Tensor *sum = onnx_add(b, build_unary(b, UNARY_EXP, x), build_unary(b, UNARY_EXP, falling));
    return onnx_affine(b, sum, 0.5, 0);
}

/* A difference of exponentials would cancel near 0. */
static Tensor *hyperbolic_sine(Op *op) {
    return onnx_mul(op->b, build_unary(op->b, UNARY_TANH, onnx_input(op, 0)),
                    hyperbolic_cosine(op));
}

/* log(x + sqrt(x * x + offset)) */
static Tensor *area(Builder *b, Tensor *x, double offset) {
    Tensor *root = build_unary(b, UNARY_SQRT, onnx_affine(b, onnx_mul(b, x, x), 1, offset));
    return build_unary(b, UNARY_LOG, onnx_add(b, x, root));
}

static Tensor *area_sine(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    return onnx_mul(b, build_unary(b, UNARY_SIGN, x), area(b, build_unary(b, UNARY_ABS, x), 1));
}

static Tensor *area_cosine(Op *op) {
    return area(op->b, onnx_input(op, 0), -1);
}

static Tensor *area_tangent(Op *op) {
    return onnx_affine(op->b, build_unary(op->b, UNARY_LOG, odds(op->b, onnx_input(op, 0))), 0.5,
                       0);
}

static Tensor *is_nan(Op *op) {
    Tensor *x = onnx_input(op, 0);
    return build_not(op->b, build_binary(op->b, BINARY_EQUAL, x, x));
}

static Tensor *is_infinite(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    double low = onnx_flag(op, "detect_negative", true) ? -INFINITY : NAN;
    double high = onnx_flag(op, "detect_positive", true) ? INFINITY : NAN;
    return build_binary(b, BINARY_MAX, build_binary_scalar(b, BINARY_EQUAL, x, low),
                        build_binary_scalar(b, BINARY_EQUAL, x, high));
}

const OnnxOperator onnx_arithmetic[] = {
    {"Add", binary, 2, 2, BINARY_ADD, 1, WEIGHTED},
    {"Sub", binary, 2, 2, BINARY_SUB, 1, WEIGHTED},
    {"Mul", binary, 2, 2, BINARY_MUL, 1, WEIGHTED},
    {"Div", binary, 2, 2, BINARY_DIV, 1, WEIGHTED},
    {"Pow", power, 2, 2, .macc = 1},
    {"Mod", modulo, 2, 2, .macc = 1},
    {"Sum", variadic, 1, MANY, BINARY_ADD, .macc = 1},
    {"Mean", mean, 1, MANY, BINARY_ADD, .macc = 1},
    {"Min", variadic, 1, MANY, BINARY_MIN, .macc = 1},
    {"Max", variadic, 1, MANY, BINARY_MAX, .macc = 1},
    {"Equal", binary, 2, 2, BINARY_EQUAL, .macc = 1},
    {"Less", binary, 2, 2, BINARY_LESS, .macc = 1},
    {"LessOrEqual", binary, 2, 2, BINARY_LESS_EQUAL, .macc = 1},
    {"Greater", swapped, 2, 2, BINARY_LESS, .macc = 1},
    {"GreaterOrEqual", swapped, 2, 2, BINARY_LESS_EQUAL, .macc = 1},
    {"And", binary, 2, 2, BINARY_MIN, .macc = 1},
    {"Or", binary, 2, 2, BINARY_MAX, .macc = 1},
    {"Xor", exclusive_or, 2, 2, .macc = 1},
    {"Not", logical_not, 1, 1, .macc = 1},
    {"Where", where, 3, 3, .macc = 1},
    {"IsNaN", is_nan, 1, 1, .macc = 1},
    {"IsInf", is_infinite, 1, 1, .macc = 1},
    {"Cast", cast, 1, 1, .macc = 0},
    {"CastLike", cast, 2, 2, .macc = 0},
    {"Abs", signed_unary, 1, 1, UNARY_ABS, .macc = 2},
    {"Neg", signed_unary, 1, 1, UNARY_NEG, .macc = 1},
    {"Sign", signed_unary, 1, 1, UNARY_SIGN, .macc = 1},
    {"Floor", unary, 1, 1, UNARY_FLOOR, .macc = 1},
    {"Ceil", unary, 1, 1, UNARY_CEIL, .macc = 1},
    {"Round", unary, 1, 1, UNARY_ROUND, .macc = 1},
    {"Reciprocal", reciprocal, 1, 1, .macc = 1},
    {"Sqrt", unary, 1, 1, UNARY_SQRT, .macc = 10},
    {"Exp", unary, 1, 1, UNARY_EXP, .macc = 10},
    {"Log", unary, 1, 1, UNARY_LOG, .macc = 10},
    {"Erf", unary, 1, 1, UNARY_ERF, .macc = 10},
    {"Sin", unary, 1, 1, UNARY_SIN, .macc = 10},
    {"Cos", unary, 1, 1, UNARY_COS, .macc = 10},
    {"Tan", tangent, 1, 1, .macc = 10},
    {"Asin", arc_sine, 1, 1, .macc = 10},
    {"Acos", arc_cosine, 1, 1, .macc = 10},
    {"Atan", unary, 1, 1, UNARY_ATAN, .macc = 10},
    {"Sinh", hyperbolic_sine, 1, 1, .macc = 10},
    {"Cosh", hyperbolic_cosine, 1, 1, .macc = 10},
    {"Asinh", area_sine, 1, 1, .macc = 10},
    {"Acosh", area_cosine, 1, 1, .macc = 10},
    {"Atanh", area_tangent, 1, 1, .macc = 10},
    {0},
};
