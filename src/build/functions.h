/* The elementwise functions and the reductions that formats name. Each enum goes on from the
 * graph's own kinds with those that are composed of them, so an importer's row holds either. */
#pragma once

#include "build/compose.h"

enum {
    FUNCTION_RELU = UNARY_COUNT,
    FUNCTION_RELU_6,
    FUNCTION_HARD_TANH,    /* clamped to [-1, 1] */
    FUNCTION_CLAMP,        /* to [alpha, beta] */
    FUNCTION_AFFINE,       /* alpha * x + beta */
    FUNCTION_HARD_SIGMOID, /* that, clamped to [0, 1] */
    FUNCTION_THRESHOLD,    /* x above alpha, and else 0 */
    FUNCTION_STEP,         /* 1 from 0 on, and else 0 */
    FUNCTION_SHRINK,       /* 0 within alpha of 0, and else moved beta toward 0 */
    FUNCTION_SELU,         /* beta * elu(x, alpha) */
    FUNCTION_CELU,         /* alpha * elu(x / alpha) */
    FUNCTION_SCALED_TANH,  /* alpha * tanh(beta * x) */
    FUNCTION_SCALED_SWISH, /* x * sigmoid(alpha * x) */
    FUNCTION_QUICK_GELU,   /* the same, with another usual alpha */
    FUNCTION_SOFTSIGN,
    FUNCTION_MISH,
    FUNCTION_LOG_SIGMOID,
    FUNCTION_TANH_SHRINK,
    FUNCTION_SQUARE,
    FUNCTION_RECIPROCAL,
    FUNCTION_EXP2,
    FUNCTION_LOG1P,
    FUNCTION_ERFC,
    FUNCTION_TAN,
    FUNCTION_ASIN,
    FUNCTION_ACOS,
    FUNCTION_SINH,
    FUNCTION_COSH,
    FUNCTION_ASINH,
    FUNCTION_ACOSH,
    FUNCTION_ATANH,
    FUNCTION_NOT,
    FUNCTION_IS_NAN,
    FUNCTION_COUNT
};

/* A function of one operand. All zeros is the identity. */
typedef struct {
    int kind; /* a UnaryKind, or one of the above */
    float alpha, beta;
} Function;

/* With the alpha and beta that ONNX takes by default. */
Function function_of(int kind);
/* How many of those two it reads. */
int function_parameters(int kind);
/* Its bounds, if it is nothing but a clamp. */
Clamp function_clamp(Function f);
/* Of floats. Abs, neg, sign, ReLU, square and "not" take plain integers too. */
Tensor *build_function(Builder *b, Function f, Tensor *x);

enum {
    OPERATION_GREATER = BINARY_COUNT,
    OPERATION_GREATER_EQUAL,
    OPERATION_NOT_EQUAL,
    OPERATION_SQUARED_DIFFERENCE,
    OPERATION_DIV_OR_ZERO, /* these two give 0 where y is 0 */
    OPERATION_MUL_OR_ZERO,
    OPERATION_ATAN2, /* of x / y */
};

/* `kind` is a BinaryKind, or one of the above. */
Tensor *build_operation(Builder *b, int kind, Tensor *x, Tensor *y);
/* From the left, over one operand or more. */
Tensor *build_chain(Builder *b, int kind, Tensor *const *operands, int count);

enum {
    REDUCTION_L1 = REDUCE_COUNT,
    REDUCTION_L2,
    REDUCTION_SUM_OF_SQUARES,
    REDUCTION_MEAN_SQUARE,
    REDUCTION_LOG_SUM,
    REDUCTION_LOG_SUM_EXP,
};

/* As build_reduce. `kind` is a ReduceKind, or one of the above. */
Tensor *build_reduction(Builder *b, int kind, Tensor *x, unsigned axes, bool keep_axes);
