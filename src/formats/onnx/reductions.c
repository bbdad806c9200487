/* Sums, extremes and their kin over axes. */
#include "formats/onnx/reader.h"

static Tensor *reduce(Op *op) {
    Tensor *x = onnx_input(op, 0);
    unsigned axes = onnx_axis_set(op, onnx_ints(op, "axes", 1), x->shape.rank);
    if (!attr_flag(op->a, "noop_with_empty_axes", false) && !axes) axes = (1u << x->shape.rank) - 1;
    op->layer->macc = tensor_count(x);
    return build_reduction(op->b, op->row->variant, x, axes, attr_flag(op->a, "keepdims", true));
}

static Tensor *arg_extreme(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int axis = onnx_axis(op, 0, x->shape.rank);
    bool last = attr_flag(op->a, "select_last_index", false);
    Tensor *index =
        build_reduce(b, (ReduceKind)op->row->variant, last ? build_reverse(b, x, axis) : x,
                     1u << axis, attr_flag(op->a, "keepdims", true));
    op->layer->macc = tensor_count(x);
    return build_cast(b, last ? build_affine(b, index, -1, x->shape.dim[axis] - 1) : index,
                      TYPE_I64);
}

static Tensor *cumulative_sum(Op *op) {
    return build_cumulative_sum(op->b, onnx_input(op, 0), onnx_one_int(op, "axis", 1, 0),
                                attr_flag(op->a, "exclusive", false),
                                attr_flag(op->a, "reverse", false));
}

const OnnxOperator onnx_reductions[] = {
    {"ReduceSum", reduce, 1, 2, .variant = REDUCE_SUM},
    {"ReduceMean", reduce, 1, 2, .variant = REDUCE_MEAN},
    {"ReduceProd", reduce, 1, 2, .variant = REDUCE_PRODUCT},
    {"ReduceMax", reduce, 1, 2, .variant = REDUCE_MAX},
    {"ReduceMin", reduce, 1, 2, .variant = REDUCE_MIN},
    {"ReduceL1", reduce, 1, 2, .variant = REDUCTION_L1},
    {"ReduceL2", reduce, 1, 2, .variant = REDUCTION_L2},
    {"ReduceSumSquare", reduce, 1, 2, .variant = REDUCTION_SUM_OF_SQUARES},
    {"ReduceLogSum", reduce, 1, 2, .variant = REDUCTION_LOG_SUM},
    {"ReduceLogSumExp", reduce, 1, 2, .variant = REDUCTION_LOG_SUM_EXP},
    {"ArgMax", arg_extreme, 1, 1, .variant = REDUCE_ARG_MAX},
    {"ArgMin", arg_extreme, 1, 1, .variant = REDUCE_ARG_MIN},
    {"CumSum", cumulative_sum, 2, 2, .macc = 1},
    {0},
};
