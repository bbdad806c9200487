/* Arithmetic without weights. Every blob is float, truth values included. */
#include "base/arithmetic.h"
#include "build/functions.h"
#include "formats/coreml/espresso/layer.h"

enum {
    CONFIRMED = 1,
    CHAINS = 2,    /* it takes more than two operands */
    TAKES_EPS = 4, /* which is added first */
    AT_LEAST = 8,  /* these two clamp, with alpha as their one bound */
    AT_MOST = 16,
    FIXED = 32, /* the layer's alpha and beta mean nothing */
};

/* What the number in an attribute stands for. A table ends with a row that costs nothing. */
typedef struct {
    int32_t code;
    int kind; /* from build/functions.h */
    int cost; /* MACC for each element */
    unsigned traits;
} Code;

/* The row for the attribute's value, with a note if it is not confirmed; or NULL. */
static const Code *find_code(Op *op, const char *key, const Code *row) {
    for (int32_t code = op_required(op, key); row->cost; row++) {
        if (row->code != code) continue;
        if (!(row->traits & CONFIRMED)) op_unconfirmed(op, key);
        return row;
    }
    return NULL;
}

static Tensor *apply(Op *op, const Code *row, Tensor *x, float alpha, float beta) {
    Function f = row->traits & FIXED      ? function_of(row->kind)
                 : row->traits & AT_LEAST ? (Function){row->kind, alpha, INFINITY}
                 : row->traits & AT_MOST  ? (Function){row->kind, -INFINITY, alpha}
                                          : (Function){row->kind, alpha, beta};
    op->layer->macc = row->cost * tensor_count(x);
    return build_function(op->b, f, x);
}

static Tensor *activation(Op *op) {
    static const Code modes[] = {{0, FUNCTION_RELU, 1, CONFIRMED},
                                 {1, UNARY_TANH, 10, CONFIRMED},
                                 {2, UNARY_LEAKY_RELU, 1, 0},
                                 {3, UNARY_SIGMOID, 10, CONFIRMED},
                                 {5, FUNCTION_SCALED_TANH, 1, 0},
                                 {6, FUNCTION_AFFINE, 1, CONFIRMED},
                                 {7, FUNCTION_HARD_SIGMOID, 1, CONFIRMED},
                                 {8, UNARY_ELU, 1, 0},
                                 {9, FUNCTION_THRESHOLD, 1, 0},
                                 {10, UNARY_SOFTPLUS, 20, 0},
                                 {12, FUNCTION_SOFTSIGN, 1, 0},
                                 {13, FUNCTION_CLAMP, 1, AT_LEAST},
                                 {16, FUNCTION_SELU, 1, FIXED},
                                 {19, UNARY_GELU, 12, 0},
                                 {20, UNARY_ERF, 10, 0},
                                 {21, UNARY_GELU_TANH, 12, 0},
                                 {22, FUNCTION_QUICK_GELU, 1, FIXED},
                                 {23, FUNCTION_STEP, 1, 0},
                                 {24, FUNCTION_CLAMP, 1, AT_MOST},
                                 {25, UNARY_SWISH, 11, 0},
                                 {26, UNARY_HARD_SWISH, 4, 0},
                                 {0, 0, 0, 0}};
    const Code *row = find_code(op, "mode", modes);
    if (!row) return attr_refuse(op->a, "mode");
    return apply(op, row, op->inputs[0], attr_real(op->a, "alpha", 1), attr_real(op->a, "beta", 0));
}

static Tensor *one_operand(Op *op) {
    static const Code with_alpha[] = {{0, BINARY_ADD, 1, 0},
                                      {2, BINARY_ADD, 1, 0},
                                      {3, BINARY_MUL, 1, 0},
                                      {13, BINARY_POW, 1, 0},
                                      {0, 0, 0, 0}};
    static const Code functions[] = {{1, FUNCTION_AFFINE, 1, CONFIRMED},
                                     {10, FUNCTION_RECIPROCAL, 1, CONFIRMED | TAKES_EPS},
                                     {11, UNARY_SQRT, 10, 0},
                                     {12, UNARY_RSQRT, 10, TAKES_EPS},
                                     {24, UNARY_ABS, 2, 0},
                                     {25, FUNCTION_CLAMP, 1, CONFIRMED | AT_LEAST},
                                     {26, UNARY_LOG, 10, TAKES_EPS},
                                     {27, UNARY_EXP, 10, CONFIRMED},
                                     {35, FUNCTION_EXP2, 1, 0},
                                     {37, UNARY_ROUND, 1, 0},
                                     {38, UNARY_SIGN, 1, 0},
                                     {114, UNARY_COS, 10, 0},
                                     {115, UNARY_SIN, 10, 0},
                                     {117, UNARY_FLOOR, 1, 0},
                                     {118, UNARY_CEIL, 1, 0},
                                     {119, FUNCTION_CLAMP, 1, 0},
                                     {121, FUNCTION_TAN, 1, 0},
                                     {122, FUNCTION_COSH, 1, 0},
                                     {123, FUNCTION_SINH, 1, 0},
                                     {124, UNARY_TANH, 10, 0},
                                     {125, FUNCTION_ACOS, 1, 0},
                                     {126, FUNCTION_ASIN, 1, 0},
                                     {127, UNARY_ATAN, 10, 0},
                                     {128, FUNCTION_ACOSH, 1, 0},
                                     {129, FUNCTION_ASINH, 1, 0},
                                     {130, FUNCTION_ATANH, 1, 0},
                                     {0, 0, 0, 0}};
    Tensor *x = op->inputs[0];
    float alpha = attr_real(op->a, "alpha", 1);
    const Code *row = find_code(op, "operation", with_alpha);
    if (row) {
        attr_settle(op->a, "beta=0");
        op->layer->macc = tensor_count(x);
        return build_binary_scalar(op->b, (BinaryKind)row->kind, x, alpha);
    }
    row = find_code(op, "operation", functions);
    if (!row) return attr_refuse(op->a, "operation");
    if (row->kind != FUNCTION_CLAMP || row->traits & AT_LEAST) attr_settle(op->a, "beta=0");
    if (!function_parameters(row->kind)) attr_settle(op->a, "alpha=1");
    if (row->traits & TAKES_EPS && attr_real(op->a, "eps", 0) != 0) {
        op_unconfirmed(op, "eps");
        x = build_affine(op->b, x, 1, attr_real(op->a, "eps", 0));
    } else {
        attr_settle(op->a, "eps=0");
    }
    return apply(op, row, x, alpha, attr_real(op->a, "beta", 0));
}

static Tensor *elementwise(Op *op) {
    enum { SELECT = 101 };
    static const Code operations[] = {{0, BINARY_ADD, 1, CONFIRMED | CHAINS},
                                      {1, BINARY_MUL, 1, CONFIRMED | CHAINS},
                                      {13, BINARY_POW, 1, 0},
                                      {22, BINARY_MIN, 1, CHAINS},
                                      {23, BINARY_MAX, 1, CHAINS},
                                      {33, BINARY_SUB, 1, CONFIRMED},
                                      {36, BINARY_FLOOR_MOD, 1, 0},
                                      {100, BINARY_EQUAL, 1, 0},
                                      {102, BINARY_DIV, 1, 0},
                                      {103, BINARY_LESS, 1, 0},
                                      {104, BINARY_LESS_EQUAL, 1, 0},
                                      {105, OPERATION_GREATER, 1, 0},
                                      {106, OPERATION_GREATER_EQUAL, 1, 0},
                                      {107, OPERATION_NOT_EQUAL, 1, 0},
                                      {1021, BINARY_FLOOR_DIV, 1, 0},
                                      {0, 0, 0, 0}};
    int32_t code = op_required(op, "operation");
    if (op->input_count == 1) return one_operand(op);
    attr_settle(op->a, "alpha=1 beta=0");
    if (code == SELECT && op->input_count == 3) {
        op_unconfirmed(op, "operation");
        return build_select(op->b, build_cast(op->b, op->inputs[0], TYPE_BOOL), op->inputs[1],
                            op->inputs[2]);
    }
    const Code *row = find_code(op, "operation", operations);
    if (!row || (op->input_count > 2 && !(row->traits & CHAINS)))
        return builder_fail(op->b, "operation = %d with %d inputs is not supported", code,
                            op->input_count);
    Tensor *y = build_chain(op->b, row->kind, op->inputs, op->input_count);
    op->layer->macc = tensor_count(y) * (op->input_count - 1);
    return build_cast(op->b, y, TYPE_F32);
}

/* With `nd_mode` a logical axis; else one bit for a storage axis. */
static int reduced_axis(Op *op, int rank) {
    if (op_int(op, "nd_mode", 0)) {
        attr_settle(op->a, "axis_mode");
        return builder_axis(op->b, op_required(op, "nd_axis"), rank);
    }
    attr_settle(op->a, "nd_axis");
    int32_t bit = op_required(op, "axis_mode");
    if (bit == 1 || bit == 2)
        op_unconfirmed(op, "axis_mode");
    else if (bit != 4)
        attr_refuse(op->a, "axis_mode");
    return builder_axis(op->b, bit == 4 ? -3 : -bit, rank);
}

static Tensor *reduce(Op *op) {
    static const Code modes[] = {{0, REDUCE_SUM, 1, CONFIRMED},
                                 {1, REDUCE_MEAN, 1, 0},
                                 {2, REDUCE_PRODUCT, 1, 0},
                                 {4, REDUCTION_SUM_OF_SQUARES, 1, 0},
                                 {5, REDUCTION_L2, 1, 0},
                                 {8, REDUCTION_L1, 1, 0},
                                 {9, REDUCE_MAX, 1, 0},
                                 {10, REDUCE_MIN, 1, 0},
                                 {11, REDUCE_ARG_MAX, 1, 0},
                                 {12, REDUCE_ARG_MIN, 1, 0},
                                 {0, 0, 0, 0}};
    Tensor *x = op->inputs[0];
    unsigned axes = 1u << reduced_axis(op, x->shape.rank);
    const Code *row = find_code(op, "mode", modes);
    if (!row) return attr_refuse(op->a, "mode");
    if (row->traits & CONFIRMED && op_int(op, "nd_mode", 0)) op_unconfirmed(op, "nd_mode");
    op->layer->macc = tensor_count(x);
    return build_cast(op->b, build_reduction(op->b, row->kind, x, axes, true), TYPE_F32);
}

static Tensor *softmax_along(Op *op, int32_t axis) {
    op->layer->macc = 15 * tensor_count(op->inputs[0]);
    return build_softmax(op->b, op->inputs[0], axis);
}

static Tensor *softmax(Op *op) {
    return softmax_along(op, op->inputs[0]->shape.rank >= 3 ? -3 : -1);
}

static Tensor *softmax_nd(Op *op) {
    return softmax_along(op, op_required(op, "nd_axis"));
}

static Tensor *local_response_norm(Op *op) {
    op_unconfirmed(op, NULL);
    int32_t size = op_size(op, "local_size");
    if (size % 2 == 0) return attr_refuse(op->a, "local_size");
    Tensor *y =
        build_local_response_norm(op->b, blob_to_image(op->b, op->inputs[0]), size, 1,
                                  attr_real(op->a, "alpha", 1), attr_real(op->a, "beta", 0));
    op->layer->macc = tensor_count(y) * size;
    return image_to_blob(op->b, y, op->inputs[0]);
}

static Tensor *batch_matmul(Op *op) {
    op_unconfirmed(op, NULL);
    Tensor *y = build_matmul(op->b, op->inputs[0], op->inputs[1], NO_QUANT);
    op->layer->macc = tensor_count(y) * shape_last(op->inputs[0]->shape);
    return y;
}

static SamplingGrid bilinear_grid(Op *op) {
    op_unconfirmed(op, "mode");
    if (op_int(op, "align_corners", 0)) return GRID_CORNERS;
    return op_int(op, "is_legacy_mode", 1) ? GRID_FROM_ORIGIN : GRID_CENTRES;
}

static Tensor *upsample(Op *op) {
    enum { REPEAT, BILINEAR };
    Shape s = shape_at_rank(op->inputs[0]->shape, STORAGE_AXES);
    int32_t mode = op_required(op, "mode");
    if (mode != REPEAT && mode != BILINEAR) return attr_refuse(op->a, "mode");
    double height = (double)s.dim[AXIS_H] * op_size(op, "scaling_factor_y");
    double width = (double)s.dim[AXIS_W] * op_size(op, "scaling_factor_x");
    return layer_resize(op->b, op->inputs[0], mode == REPEAT ? RESIZE_NEAREST : RESIZE_LINEAR,
                        height, width, mode == REPEAT ? GRID_FROM_ORIGIN : bilinear_grid(op));
}

const LayerType espresso_math_layers[] = {
    {"activation", activation, 1, 1, 0, NULL},
    {"elementwise", elementwise, 1, ANY_COUNT, 0, "nd_mode"},
    {"reduce", reduce, 1, 1, LAYER_LOGICAL, "use_version=1"},
    {"softmax", softmax, 1, 1, 0, "C"},
    {"softmax_nd", softmax_nd, 1, 1, LAYER_LOGICAL, NULL},
    {"lrn", local_response_norm, 1, 1, 0, NULL},
    {"batch_matmul", batch_matmul, 2, 2, 0, NULL},
    {"upsample", upsample, 1, 1, 0,
     "use_fractional_scale_factors=0 fractional_scaling_factor_* align_corners is_legacy_mode"},
    {0},
};
