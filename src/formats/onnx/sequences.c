/* Sequences of tensors, as PyTorch writes its lists. Their lengths and the positions used must be
 * known, so they exist only while importing. */
#include "formats/onnx/reader.h"

static Tensors sequence_input(Op *op) {
    if (op->inputs[0].sequence) return *op->inputs[0].sequence;
    onnx_fail(op, "its first input must be a sequence");
    return (Tensors){0};
}

static Tensor *give_sequence(Op *op, Tensors sequence) {
    op->reader->nodes_left -= sequence.count / 64;
    op->outputs[0].sequence = region_copy(op->b->region, &sequence, sizeof sequence);
    return NULL;
}

/* From -count to `last`, which is also the default. */
static int position(Op *op, int index, int count, int last) {
    int64_t given = onnx_one_int(op, "position", index, last),
            at = given < 0 ? given + count : given;
    if (at >= 0 && at <= last) return (int)at;
    onnx_fail(op, "position %lld is outside a sequence of %d", (long long)given, count);
    return 0;
}

static Tensor *construct(Op *op) {
    attr_settle(op->a, "dtype");
    return give_sequence(op, (Tensors){onnx_inputs(op), op->input_count, op->input_count});
}

static Tensor *length(Op *op) {
    return onnx_index(op->b, sequence_input(op).count);
}

static Tensor *element(Op *op) {
    Tensors sequence = sequence_input(op);
    int at = position(op, 1, sequence.count, sequence.count - 1);
    return onnx_failed(op) ? NULL : sequence.items[at];
}

static Tensor *insert(Op *op) {
    Tensors old = sequence_input(op), longer = {0};
    int at = position(op, 2, old.count, old.count);
    for (int i = 0; i <= old.count; i++)
        LIST_PUSH(op->b->region, longer, i == at ? onnx_input(op, 1) : old.items[i - (i > at)]);
    return give_sequence(op, longer);
}

static Tensor *erase(Op *op) {
    Tensors old = sequence_input(op), shorter = {0};
    int at = position(op, 1, old.count, old.count - 1);
    for (int i = 0; i < old.count; i++)
        if (i != at) LIST_PUSH(op->b->region, shorter, old.items[i]);
    return give_sequence(op, shorter);
}

static Tensor *split(Op *op) {
    Tensor *x = onnx_input(op, 0), *given = onnx_input(op, 1);
    int axis = onnx_axis(op, 0, x->shape.rank);
    bool squeezes = !attr_flag(op->a, "keepdims", true) && !given;
    Ints sizes = given && given->shape.rank
                     ? onnx_ints(op, "split", 1)
                     : onnx_even_sizes(op, x->shape.dim[axis], onnx_one_int(op, "split", 1, 1));
    Tensors pieces = onnx_split(op, x, axis, sizes);
    for (int i = 0; squeezes && i < pieces.count; i++)
        pieces.items[i] = build_squeeze(op->b, pieces.items[i], axis);
    return give_sequence(op, pieces);
}

static Tensor *join(Op *op) {
    Tensors pieces = sequence_input(op);
    if (!pieces.count) return onnx_fail(op, "its sequence is empty");
    return (attr_flag(op->a, "new_axis", false) ? build_stack : build_concat)(
        op->b, pieces.items, pieces.count, attr_int(op->a, "axis", 0));
}

const OnnxOperator onnx_sequences[] = {
    {"SequenceEmpty", construct, 0, 0, .macc = 0},
    {"SequenceConstruct", construct, 1, MANY, .macc = 0},
    {"SequenceLength", length, 1, 1, .macc = 0},
    {"SequenceAt", element, 2, 2, .macc = 0},
    {"SequenceInsert", insert, 2, 3, .macc = 0},
    {"SequenceErase", erase, 1, 2, .macc = 0},
    {"SplitToSequence", split, 1, 2, .macc = 0},
    {"ConcatFromSequence", join, 1, 1, .macc = 0},
    {0},
};
