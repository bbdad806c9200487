/* Operators that pick or place elements by index. */
#include "formats/onnx/reader.h"

static Tensor *gather(Op *op) {
    return build_gather(op->b, onnx_input(op, 0), onnx_input(op, 1), attr_int(op->a, "axis", 0), 0);
}

static Tensor *gather_elements(Op *op) {
    return build_gather_elements(op->b, onnx_input(op, 0), onnx_input(op, 1),
                                 attr_int(op->a, "axis", 0));
}

static Tensor *gather_nd(Op *op) {
    return build_gather_nd(op->b, onnx_input(op, 0), onnx_input(op, 1),
                           saturate_i32(attr_int(op->a, "batch_dims", 0)));
}

static Tensor *scatter_elements(Op *op) {
    return build_scatter_elements(op->b, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2),
                                  attr_int(op->a, "axis", 0),
                                  attr_choice(op->a, "reduction", "none add"));
}

static Tensor *scatter_nd(Op *op) {
    return build_scatter_nd(op->b, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2),
                            attr_choice(op->a, "reduction", "none add"));
}

static Tensor *one_hot(Op *op) {
    Builder *b = op->b;
    Tensor *indices = build_cast(b, onnx_input(op, 0), TYPE_I64), *values = onnx_input(op, 2);
    int axis = onnx_axis(op, -1, indices->shape.rank + 1);
    int64_t depth = onnx_one_int(op, "depth", 1, 0);
    if (op->opset >= 11)
        indices = build_select(b, build_binary_scalar(b, BINARY_LESS, indices, 0),
                               build_add(b, indices, onnx_index(b, depth)), indices);
    Tensor *hot = build_one_hot(b, build_expand_dims(b, indices, axis), depth, axis);
    return build_select(b, hot, build_slice(b, values, 0, 1, 1, 1),
                        build_slice(b, values, 0, 0, 1, 1));
}

static Tensor *top_k(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int axis = onnx_axis(op, -1, x->shape.rank);
    attr_settle(op->a, "sorted"); /* sorted is one of the orders that it allows */
    Tensor *rows = build_move_axis(b, x, axis, -1), *keys = build_cast(b, rows, TYPE_F32);
    if (type_size(x->type) > 2 && x->type != TYPE_F32)
        import_note(op->reader->im, "TopK compares integers as float32, so exactly up to 2^24");
    if (!attr_flag(op->a, "largest", true)) keys = build_unary(b, UNARY_NEG, keys);
    Tensor *indices = build_top_k(b, keys, onnx_one_int(op, "k", 1, -1));
    onnx_output(op, 1, build_cast(b, build_move_axis(b, indices, -1, axis), TYPE_I64));
    return build_move_axis(b, build_gather_elements(b, rows, indices, -1), -1, axis);
}

static Tensor *reverse_sequence(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    int rank = x->shape.rank, time = builder_axis(b, attr_int(op->a, "time_axis", 0), rank);
    int batch = builder_axis(b, attr_int(op->a, "batch_axis", 1), rank);
    if (time + batch != 1) return onnx_fail(op, "its batch and time must be the first two axes");
    Tensor *lengths = build_expand_dims(b, build_cast(b, onnx_input(op, 1), TYPE_I32), 1);
    Tensor *steps = build_iota(b, x->shape.dim[time]);
    Tensor *mirrored = build_sub(b, build_affine(b, lengths, 1, -1), steps);
    Tensor *indices =
        build_select(b, build_binary(b, BINARY_LESS, steps, lengths), mirrored, steps);
    Tensor *reversed = build_gather(b, build_move_axis(b, x, batch, 0), indices, 1, 1);
    return build_move_axis(b, reversed, 0, batch);
}

/* The flat indices of a constant's elements that are not 0. */
static Tensor *true_places(Op *op, const Tensor *x) {
    if (!tensor_is_fixed(x))
        return onnx_fail(op, "the shape of its result depends on run-time data%s",
                         onnx_cut_advice(op));
    int64_t *places = builder_alloc(op->b, TYPE_I64, SHAPE((int32_t)tensor_count(x)));
    int32_t count = 0;
    for (int64_t i = 0; places && i < tensor_count(x); i++)
        if (tensor_real(x, i) != 0) places[count++] = i;
    return build_constant(op->b, TYPE_I64, SHAPE(count), NO_QUANT, places);
}

static Tensor *non_zero(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    if (!tensor_is_fixed(x) && x->shape.rank) {
        op->outputs[0].masked = masked_nonzero(b, x, true, "NonZero", onnx_cut_advice(op));
        return NULL;
    }
    Tensor *places = true_places(op, x), *rows[LIMIT_RANK] = {places};
    for (int k = x->shape.rank - 1; k >= 0; k--) {
        rows[k] = build_binary_scalar(b, BINARY_REMAINDER, places, x->shape.dim[k]);
        places = build_binary_scalar(b, BINARY_DIV, places, x->shape.dim[k]);
    }
    return build_stack(b, rows, MAX(1, x->shape.rank), 0);
}

static Tensor *compress(Op *op) {
    Tensor *x = onnx_input(op, 0);
    if (!attr_find(op->a, "axis")) x = build_reshape(op->b, x, SHAPE(-1));
    return build_gather(op->b, x, true_places(op, onnx_input(op, 1)), attr_int(op->a, "axis", 0),
                        0);
}

const OnnxOperator onnx_indexing[] = {
    {"Gather", gather, 2, 2, .traits = KEEPS_SCALE | WEIGHTED},
    {"GatherElements", gather_elements, 2, 2, .traits = KEEPS_SCALE},
    {"GatherND", gather_nd, 2, 2, .traits = KEEPS_SCALE},
    {"Scatter", scatter_elements, 3, 3, .macc = 0},
    {"ScatterElements", scatter_elements, 3, 3, .macc = 0},
    {"ScatterND", scatter_nd, 3, 3, .macc = 0},
    {"OneHot", one_hot, 3, 3, .macc = 0},
    {"TopK", top_k, 1, 2, .macc = 0},
    {"ReverseSequence", reverse_sequence, 2, 2, .traits = KEEPS_SCALE},
    {"NonZero", non_zero, 1, 1, .macc = 0},
    {"Compress", compress, 2, 2, .traits = KEEPS_SCALE},
    {0},
};
