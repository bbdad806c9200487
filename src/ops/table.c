#include "ops/operators.h"

static const Operator *const operators[OP_COUNT] = {
    [OP_RESHAPE] = &op_reshape,
    [OP_COPY] = &op_copy,
    [OP_CONCAT] = &op_concat,
    [OP_PAD] = &op_pad,
    [OP_GATHER] = &op_gather,
    [OP_SCATTER] = &op_scatter,
    [OP_SELECT] = &op_select,
    [OP_UNARY] = &op_unary,
    [OP_BINARY] = &op_binary,
    [OP_CONVERT] = &op_convert,
    [OP_LOOKUP] = &op_lookup,
    [OP_CURVE] = &op_curve,
    [OP_CONV] = &op_conv,
    [OP_CONV_TRANSPOSE] = &op_conv_transpose,
    [OP_MATMUL] = &op_matmul,
    [OP_PROJECT] = &op_project,
    [OP_POOL] = &op_pool,
    [OP_RESIZE] = &op_resize,
    [OP_REDUCE] = &op_reduce,
    [OP_SOFTMAX] = &op_softmax,
    [OP_LAYER_NORM] = &op_layer_norm,
    [OP_TOP_K] = &op_top_k,
    [OP_SUPPRESS] = &op_suppress,
    [OP_TREES] = &op_trees,
    [OP_COUPLE] = &op_couple,
    [OP_LSTM] = &op_lstm,
    [OP_FRAMES] = &op_frames,
    [OP_FFT] = &op_fft,
    [OP_FILTER_BANK] = &op_filter_bank,
    [OP_SIGNAL] = &op_signal,
    [OP_BATCH_NORM] = &op_batch_norm,
    [OP_DROPOUT] = &op_dropout,
    [OP_SCAN] = &op_scan,
    [OP_TAPS] = &op_taps,
    [OP_GATE] = &op_gate,
};

const Operator *operator_of(OpKind op) {
    return operators[op];
}
