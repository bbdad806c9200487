#include "build/functions.h"

static const struct {
    int parameters;
    float alpha, beta;
} usual[FUNCTION_COUNT] = {
    [UNARY_LEAKY_RELU] = {1, 0.01f, 0},
    [UNARY_ELU] = {1, 1, 0},
    [FUNCTION_CLAMP] = {2, 0, 1},
    [FUNCTION_AFFINE] = {2, 1, 0},
    [FUNCTION_HARD_SIGMOID] = {2, 0.2f, 0.5f},
    [FUNCTION_THRESHOLD] = {1, 1, 0},
    [FUNCTION_SHRINK] = {2, 0.5f, 0},
    [FUNCTION_SELU] = {2, 1.67326319f, 1.05070102f},
    [FUNCTION_CELU] = {1, 1, 0},
    [FUNCTION_SCALED_TANH] = {2, 1, 1},
    [FUNCTION_SCALED_SWISH] = {1, 1, 0},
    [FUNCTION_QUICK_GELU] = {1, 1.702f, 0},
};

Function function_of(int kind) {
    return (Function){kind, usual[kind].alpha, usual[kind].beta};
}

int function_parameters(int kind) {
    return usual[kind].parameters;
}

Clamp function_clamp(Function f) {
    switch (f.kind) {
    case FUNCTION_RELU: return RELU;
    case FUNCTION_RELU_6: return CLAMP(0, 6);
    case FUNCTION_HARD_TANH: return CLAMP(-1, 1);
    case FUNCTION_CLAMP: return CLAMP(f.alpha, f.beta);
    default: return NO_CLAMP;
    }
}

/* NULL if it has no form for integers. */
static Tensor *of_integers(Builder *b, int kind, Tensor *x) {
    switch (kind) {
    case UNARY_NEG: return build_binary_scalar(b, BINARY_MUL, x, -1);
    case UNARY_ABS:
        return x->type == TYPE_U8 ? x
                                  : build_binary(b, BINARY_MAX, x, of_integers(b, UNARY_NEG, x));
    case UNARY_SIGN:
        return build_cast(b, build_unary(b, UNARY_SIGN, build_cast(b, x, TYPE_F32)), x->type);
    case FUNCTION_RELU: return build_binary_scalar(b, BINARY_MAX, x, 0);
    default: return NULL;
    }
}

static Tensor *apply(Builder *b, int kind, Tensor *x) {
    return build_function(b, function_of(kind), x);
}

/* (1 + x) / (1 - x) */
static Tensor *odds(Builder *b, Tensor *x) {
    Tensor *more = build_affine(b, x, 1, 1);
    return build_div(b, more, build_affine(b, x, -1, 1));
}

/* log(x + sqrt(x * x + offset)) */
static Tensor *area(Builder *b, Tensor *x, double offset) {
    Tensor *root = apply(b, UNARY_SQRT, build_affine(b, build_mul(b, x, x), 1, offset));
    return apply(b, UNARY_LOG, build_add(b, x, root));
}

static Tensor *trigonometric(Builder *b, int kind, Tensor *x) {
    Tensor *t;
    switch (kind) {
    case FUNCTION_TAN: t = apply(b, UNARY_COS, x); return build_div(b, apply(b, UNARY_SIN, x), t);
    case FUNCTION_ASIN:
        t = build_affine(b, x, -1, 1);
        t = apply(b, UNARY_SQRT, build_mul(b, build_affine(b, x, 1, 1), t));
        return apply(b, UNARY_ATAN, build_div(b, x, t));
    case FUNCTION_ACOS:
        t = apply(b, UNARY_SQRT, odds(b, apply(b, UNARY_NEG, x)));
        return build_affine(b, apply(b, UNARY_ATAN, t), 2, 0);
    case FUNCTION_COSH:
        t = apply(b, UNARY_EXP, apply(b, UNARY_NEG, x));
        return build_affine(b, build_add(b, apply(b, UNARY_EXP, x), t), 0.5, 0);
    case FUNCTION_SINH: /* a difference of exponentials would cancel near 0 */
        t = apply(b, FUNCTION_COSH, x);
        return build_mul(b, apply(b, UNARY_TANH, x), t);
    case FUNCTION_ASINH:
        t = area(b, apply(b, UNARY_ABS, x), 1);
        return build_mul(b, apply(b, UNARY_SIGN, x), t);
    case FUNCTION_ACOSH: return area(b, x, -1);
    default: return build_affine(b, apply(b, UNARY_LOG, odds(b, x)), 0.5, 0);
    }
}

/* `value` where x is above the threshold, and else 0. */
static Tensor *above(Builder *b, Tensor *x, float threshold, Tensor *value) {
    Tensor *passes = build_binary(b, BINARY_LESS, build_scalar(b, threshold), x);
    return build_select(b, passes, value, build_scalar(b, 0));
}

Tensor *build_function(Builder *b, Function f, Tensor *x) {
    Tensor *t = x->type == TYPE_F32 ? NULL : of_integers(b, f.kind, x);
    if (t) return t;
    if (f.kind == UNARY_IDENTITY || function_clamp(f).on)
        return build_clamp(b, x, function_clamp(f));
    if (f.kind < UNARY_COUNT)
        return build_unary_alpha(b, (UnaryKind)f.kind, x, usual[f.kind].parameters ? f.alpha : 0);
    switch (f.kind) {
    case FUNCTION_AFFINE: return build_affine(b, x, f.alpha, f.beta);
    case FUNCTION_HARD_SIGMOID:
        return build_clamp(b, build_affine(b, x, f.alpha, f.beta), CLAMP(0, 1));
    case FUNCTION_THRESHOLD: return above(b, x, f.alpha, x);
    case FUNCTION_STEP:
        return build_cast(b, build_binary(b, BINARY_LESS_EQUAL, build_scalar(b, 0), x), TYPE_F32);
    case FUNCTION_SHRINK:
        t = build_sub(b, x, build_affine(b, apply(b, UNARY_SIGN, x), f.beta, 0));
        return above(b, apply(b, UNARY_ABS, x), f.alpha, t);
    case FUNCTION_SELU:
        return build_affine(b, build_unary_alpha(b, UNARY_ELU, x, f.alpha), f.beta, 0);
    case FUNCTION_CELU:
        if (!(f.alpha > 0)) return builder_fail(b, "alpha must be above 0");
        t = apply(b, UNARY_ELU, build_affine(b, x, 1 / f.alpha, 0));
        return build_affine(b, t, f.alpha, 0);
    case FUNCTION_SCALED_TANH:
        return build_affine(b, apply(b, UNARY_TANH, build_affine(b, x, f.beta, 0)), f.alpha, 0);
    case FUNCTION_SCALED_SWISH:
    case FUNCTION_QUICK_GELU:
        return build_mul(b, x, apply(b, UNARY_SIGMOID, build_affine(b, x, f.alpha, 0)));
    case FUNCTION_SOFTSIGN: return build_div(b, x, build_affine(b, apply(b, UNARY_ABS, x), 1, 1));
    case FUNCTION_MISH: return build_mul(b, x, apply(b, UNARY_TANH, apply(b, UNARY_SOFTPLUS, x)));
    case FUNCTION_LOG_SIGMOID:
        return apply(b, UNARY_NEG, apply(b, UNARY_SOFTPLUS, apply(b, UNARY_NEG, x)));
    case FUNCTION_TANH_SHRINK: return build_sub(b, x, apply(b, UNARY_TANH, x));
    case FUNCTION_SQUARE: return build_mul(b, x, x);
    case FUNCTION_RECIPROCAL: return build_div(b, build_scalar(b, 1), x);
    case FUNCTION_EXP2: return build_binary(b, BINARY_POW, build_scalar(b, 2), x);
    case FUNCTION_LOG1P: return apply(b, UNARY_LOG, build_affine(b, x, 1, 1));
    case FUNCTION_ERFC: return build_sub(b, build_scalar(b, 1), apply(b, UNARY_ERF, x));
    case FUNCTION_NOT: return build_not(b, x);
    case FUNCTION_IS_NAN: return build_operation(b, OPERATION_NOT_EQUAL, x, x);
    default: return trigonometric(b, f.kind, x);
    }
}

/* A reciprocal has the sign of a zero too. */
static Tensor *is_negative(Builder *b, Tensor *x) {
    return build_binary_scalar(b, BINARY_LESS, apply(b, FUNCTION_RECIPROCAL, x), 0);
}

static Tensor *angle_of(Builder *b, Tensor *rise, Tensor *run) {
    Tensor *slope = build_div(b, rise, run);
    slope = build_select(b, build_binary_scalar(b, BINARY_EQUAL, rise, 0), rise, slope);
    Tensor *angle = apply(b, UNARY_ATAN, slope);
    Tensor *half_turn = build_select(b, is_negative(b, rise), build_scalar(b, (float)-M_PI),
                                     build_scalar(b, (float)M_PI));
    Tensor *turned = build_add(b, angle, half_turn);
    return build_select(b, is_negative(b, run), turned, angle);
}

Tensor *build_operation(Builder *b, int kind, Tensor *x, Tensor *y) {
    switch (kind) {
    case OPERATION_GREATER: return build_binary(b, BINARY_LESS, y, x);
    case OPERATION_GREATER_EQUAL: return build_binary(b, BINARY_LESS_EQUAL, y, x);
    case OPERATION_NOT_EQUAL: return build_not(b, build_binary(b, BINARY_EQUAL, x, y));
    case OPERATION_SQUARED_DIFFERENCE: return apply(b, FUNCTION_SQUARE, build_sub(b, x, y));
    case OPERATION_DIV_OR_ZERO:
    case OPERATION_MUL_OR_ZERO:
        x = build_binary(b, kind == OPERATION_DIV_OR_ZERO ? BINARY_DIV : BINARY_MUL, x, y);
        return build_select(b, build_not(b, y), build_number(b, x->type, 0), x);
    case OPERATION_ATAN2: return angle_of(b, x, y);
    default: return build_binary(b, (BinaryKind)kind, x, y);
    }
}

Tensor *build_chain(Builder *b, int kind, Tensor *const *operands, int count) {
    Tensor *result = operands[0];
    for (int i = 1; i < count; i++) result = build_operation(b, kind, result, operands[i]);
    return result;
}

/* The maximum is taken out first, unless it is infinite, so that no exponential overflows. */
static Tensor *log_sum_exp(Builder *b, Tensor *x, unsigned axes, bool keep) {
    Tensor *top = build_clamp(b, build_reduce(b, REDUCE_MAX, x, axes, true), CLAMP(-3e38f, 3e38f));
    Tensor *terms = apply(b, UNARY_EXP, build_sub(b, x, top));
    Tensor *logarithm = build_reduction(b, REDUCTION_LOG_SUM, terms, axes, keep);
    return build_add(b, logarithm, build_reshape(b, top, logarithm->shape));
}

Tensor *build_reduction(Builder *b, int kind, Tensor *x, unsigned axes, bool keep) {
    switch (kind) {
    case REDUCTION_L1: return build_reduce(b, REDUCE_SUM, apply(b, UNARY_ABS, x), axes, keep);
    case REDUCTION_L2:
        return apply(b, UNARY_SQRT, build_reduction(b, REDUCTION_SUM_OF_SQUARES, x, axes, keep));
    case REDUCTION_SUM_OF_SQUARES:
        return build_reduce(b, REDUCE_SUM, build_mul(b, x, x), axes, keep);
    case REDUCTION_MEAN_SQUARE: return build_reduce(b, REDUCE_MEAN, build_mul(b, x, x), axes, keep);
    case REDUCTION_LOG_SUM: return apply(b, UNARY_LOG, build_reduce(b, REDUCE_SUM, x, axes, keep));
    case REDUCTION_LOG_SUM_EXP: return axes ? log_sum_exp(b, x, axes, keep) : x;
    default: return build_reduce(b, (ReduceKind)kind, x, axes, keep);
    }
}
