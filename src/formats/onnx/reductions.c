/* Sums, extremes and their kin over axes. */
#include "formats/onnx/reader.h"

enum { NORM_L1 = REDUCE_COUNT, NORM_L2, SUM_OF_SQUARES, LOG_OF_SUM, LOG_SUM_EXP };

/* The maximum is taken out first, unless it is infinite, so that no exponential overflows. */
static Tensor *log_sum_exp(Builder *b, Tensor *x, unsigned axes, bool keep) {
    Tensor *top = build_clamp(b, build_reduce(b, REDUCE_MAX, x, axes, true), CLAMP(-3e38f, 3e38f));
    Tensor *terms = build_unary(b, UNARY_EXP, onnx_sub(b, x, top));
    Tensor *logarithm = build_unary(b, UNARY_LOG, build_reduce(b, REDUCE_SUM, terms, axes, keep));
    return onnx_add(b, logarithm, build_reshape(b, top, logarithm->shape));
}

static Tensor *reduce_as(Builder *b, int kind, Tensor *x, unsigned axes, bool keep) {
    switch (kind) {
    case NORM_L1: return reduce_as(b, REDUCE_SUM, onnx_signed_unary(b, UNARY_ABS, x), axes, keep);
    case SUM_OF_SQUARES: return reduce_as(b, REDUCE_SUM, onnx_mul(b, x, x), axes, keep);
    case NORM_L2: return build_unary(b, UNARY_SQRT, reduce_as(b, SUM_OF_SQUARES, x, axes, keep));
    case LOG_OF_SUM: return build_unary(b, UNARY_LOG, reduce_as(b, REDUCE_SUM, x, axes, keep));
    case LOG_SUM_EXP: return axes ? log_sum_exp(b, x, axes, keep) : x;
    default: return axes ? build_reduce(b, (ReduceKind)kind, x, axes, keep) : x;
    }
}

static Tensor *reduce(Op *op) {
    Tensor *x = onnx_input(op, 0);
    unsigned axes = onnx_axis_set(op, onnx_ints(op, "axes", 1), x->shape.rank);
    if (!onnx_flag(op, "noop_with_empty_axes", false) && !axes) axes = (1u << x->shape.rank) - 1;
    op->layer->macc = tensor_count(x);
    return reduce_as(op->b, op->row->variant, x, axes, onnx_flag(op, "keepdims", true));
}

static Tensor *arg_extreme(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int axis = onnx_axis(op, 0, x->shape.rank);
    bool last = onnx_flag(op, "select_last_index", false);
    Tensor *index =
        build_reduce(b, (ReduceKind)op->row->variant, last ? build_reverse(b, x, axis) : x,
                     1u << axis, onnx_flag(op, "keepdims", true));
    op->layer->macc = tensor_count(x);
    return build_cast(b, last ? onnx_affine(b, index, -1, x->shape.dim[axis] - 1) : index,
                      TYPE_I64);
}

static Tensor *cumulative_sum(Op *op) {
    return build_cumulative_sum(op->b, onnx_input(op, 0), onnx_one_int(op, "axis", 1, 0),
                                onnx_flag(op, "exclusive", false), onnx_flag(op, "reverse", false));
}

Tensor *onnx_norm(Op *op, Tensor *x, int64_t p, unsigned axes) {
    if (p != 1 && p != 2) return onnx_fail(op, "p = %lld is not supported", (long long)p);
    return reduce_as(op->b, p == 1 ? NORM_L1 : NORM_L2, x, axes, true);
}

const OnnxOperator onnx_reductions[] = {
    {"ReduceSum", reduce, 1, 2, .variant = REDUCE_SUM},
    {"ReduceMean", reduce, 1, 2, .variant = REDUCE_MEAN},
    {"ReduceProd", reduce, 1, 2, .variant = REDUCE_PRODUCT},
    {"ReduceMax", reduce, 1, 2, .variant = REDUCE_MAX},
    {"ReduceMin", reduce, 1, 2, .variant = REDUCE_MIN},
    {"ReduceL1", reduce, 1, 2, .variant = NORM_L1},
    {"ReduceL2", reduce, 1, 2, .variant = NORM_L2},
    {"ReduceSumSquare", reduce, 1, 2, .variant = SUM_OF_SQUARES},
    {"ReduceLogSum", reduce, 1, 2, .variant = LOG_OF_SUM},
    {"ReduceLogSumExp", reduce, 1, 2, .variant = LOG_SUM_EXP},
    {"ArgMax", arg_extreme, 1, 1, .variant = REDUCE_ARG_MAX},
    {"ArgMin", arg_extreme, 1, 1, .variant = REDUCE_ARG_MIN},
    {"CumSum", cumulative_sum, 2, 2, .macc = 1},
    {0},
};
