/* Elementwise arithmetic, comparisons and logic. */
#include "formats/onnx/reader.h"

static Tensor *combine(Op *op) {
    return build_chain(op->b, op->row->variant, onnx_inputs(op), op->input_count);
}

static Tensor *mean(Op *op) {
    return build_binary_scalar(op->b, BINARY_DIV, combine(op), op->input_count);
}

static Tensor *where(Op *op) {
    return build_select(op->b, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2));
}

static Tensor *modulo(Op *op) {
    BinaryKind kind = attr_flag(op->a, "fmod", false) ? BINARY_REMAINDER : BINARY_FLOOR_MOD;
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
        if (exponent == 2) return build_mul(b, x, x);
        if (exponent == 3) return build_mul(b, build_mul(b, x, x), x);
        if (exponent == 0.5 && x->type == TYPE_F32) return build_unary(b, UNARY_SQRT, x);
    }
    Type type = y->type == TYPE_F32 ? TYPE_F32 : x->type;
    Tensor *result = build_binary(b, BINARY_POW, build_cast(b, x, type), build_cast(b, y, type));
    return build_cast(b, result, x->type);
}

static Tensor *cast(Op *op) {
    attr_settle(op->a, "saturate round_mode"); /* for float8 */
    Tensor *x = onnx_input(op, 0), *like = onnx_input(op, 1);
    Type type = like ? like->type : onnx_type(op->reader, attr_int(op->a, "to", 0));
    if (type != x->type || !op->inputs[0].labels.count) return build_cast(op->b, x, type);
    op->outputs[0] = (Value){.tensor = x, .labels = op->inputs[0].labels};
    return NULL;
}

static Tensor *is_infinite(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    double low = attr_flag(op->a, "detect_negative", true) ? -INFINITY : NAN;
    double high = attr_flag(op->a, "detect_positive", true) ? INFINITY : NAN;
    return build_binary(b, BINARY_MAX, build_binary_scalar(b, BINARY_EQUAL, x, low),
                        build_binary_scalar(b, BINARY_EQUAL, x, high));
}

const OnnxOperator onnx_arithmetic[] = {
    {"Add", combine, 2, 2, BINARY_ADD, 1, WEIGHTED},
    {"Sub", combine, 2, 2, BINARY_SUB, 1, WEIGHTED},
    {"Mul", combine, 2, 2, BINARY_MUL, 1, WEIGHTED},
    {"Div", combine, 2, 2, BINARY_DIV, 1, WEIGHTED},
    {"Pow", power, 2, 2, .macc = 1},
    {"Mod", modulo, 2, 2, .macc = 1},
    {"Sum", combine, 1, MANY, BINARY_ADD, .macc = 1},
    {"Mean", mean, 1, MANY, BINARY_ADD, .macc = 1},
    {"Min", combine, 1, MANY, BINARY_MIN, .macc = 1},
    {"Max", combine, 1, MANY, BINARY_MAX, .macc = 1},
    {"Equal", combine, 2, 2, BINARY_EQUAL, .macc = 1},
    {"Less", combine, 2, 2, BINARY_LESS, .macc = 1},
    {"LessOrEqual", combine, 2, 2, BINARY_LESS_EQUAL, .macc = 1},
    {"Greater", combine, 2, 2, OPERATION_GREATER, .macc = 1},
    {"GreaterOrEqual", combine, 2, 2, OPERATION_GREATER_EQUAL, .macc = 1},
    {"And", combine, 2, 2, BINARY_MIN, .macc = 1},
    {"Or", combine, 2, 2, BINARY_MAX, .macc = 1},
    {"Xor", combine, 2, 2, OPERATION_NOT_EQUAL, .macc = 1},
    {"Not", onnx_function, 1, 1, FUNCTION_NOT, .macc = 1},
    {"Where", where, 3, 3, .macc = 1},
    {"IsNaN", onnx_function, 1, 1, FUNCTION_IS_NAN, .macc = 1},
    {"IsInf", is_infinite, 1, 1, .macc = 1},
    {"Cast", cast, 1, 1, .macc = 0},
    {"CastLike", cast, 2, 2, .macc = 0},
    {"Abs", onnx_function, 1, 1, UNARY_ABS, .macc = 2},
    {"Neg", onnx_function, 1, 1, UNARY_NEG, .macc = 1},
    {"Sign", onnx_function, 1, 1, UNARY_SIGN, .macc = 1},
    {"Floor", onnx_function, 1, 1, UNARY_FLOOR, .macc = 1},
    {"Ceil", onnx_function, 1, 1, UNARY_CEIL, .macc = 1},
    {"Round", onnx_function, 1, 1, UNARY_ROUND, .macc = 1},
    {"Reciprocal", onnx_function, 1, 1, FUNCTION_RECIPROCAL, .macc = 1},
    {"Sqrt", onnx_function, 1, 1, UNARY_SQRT, .macc = 10},
    {"Exp", onnx_function, 1, 1, UNARY_EXP, .macc = 10},
    {"Log", onnx_function, 1, 1, UNARY_LOG, .macc = 10},
    {"Erf", onnx_function, 1, 1, UNARY_ERF, .macc = 10},
    {"Sin", onnx_function, 1, 1, UNARY_SIN, .macc = 10},
    {"Cos", onnx_function, 1, 1, UNARY_COS, .macc = 10},
    {"Tan", onnx_function, 1, 1, FUNCTION_TAN, .macc = 10},
    {"Asin", onnx_function, 1, 1, FUNCTION_ASIN, .macc = 10},
    {"Acos", onnx_function, 1, 1, FUNCTION_ACOS, .macc = 10},
    {"Atan", onnx_function, 1, 1, UNARY_ATAN, .macc = 10},
    {"Sinh", onnx_function, 1, 1, FUNCTION_SINH, .macc = 10},
    {"Cosh", onnx_function, 1, 1, FUNCTION_COSH, .macc = 10},
    {"Asinh", onnx_function, 1, 1, FUNCTION_ASINH, .macc = 10},
    {"Acosh", onnx_function, 1, 1, FUNCTION_ACOSH, .macc = 10},
    {"Atanh", onnx_function, 1, 1, FUNCTION_ATANH, .macc = 10},
    {0},
};
