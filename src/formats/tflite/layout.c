/* Operators that rearrange a tensor's elements by a rule known at import. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

/* The new shape is an input, an option, or only the shape that the output is declared with. */
Tensor *tflite_reshape(Op *op) {
    Tensor *given = op->in[1];
    Shape shape = op->to[0]->shape;
    FlatVector option = flat_vector(op->options, 0, 4);
    if (given && given->shape.rank == 1) {
        shape = import_shape(op->b, given, "the new shape");
    } else if (option.count > LIMIT_RANK) {
        return builder_fail(op->b, "the new shape has more than %d axes", LIMIT_RANK);
    } else if (option.count) {
        /* Old files spell a scalar's shape [0]. */
        shape.rank = option.count == 1 && !flat_int_at(option, 0) ? 0 : option.count;
        for (int i = 0; i < shape.rank; i++) shape.dim[i] = (int32_t)flat_int_at(option, i);
    }
    return build_reshape(op->b, op->in[0], shape);
}

Tensor *tflite_squeeze(Op *op) {
    Tensor *x = op->in[0];
    FlatVector listed = flat_vector(op->options, 0, 4);
    unsigned axes = 0;
    for (int i = 0; i < listed.count; i++)
        axes |= 1u << builder_axis(op->b, flat_int_at(listed, i), x->shape.rank);
    return build_squeeze_axes(op->b, x, axes);
}

Tensor *tflite_expand_dims(Op *op) {
    return build_expand_dims(op->b, op->in[0], tflite_int(op, 1, "the axis"));
}

Tensor *tflite_transpose(Op *op) {
    Shape shape = op->in[0]->shape;
    const int64_t *given = import_exactly(op->b, op->in[1], "the order of axes", shape.rank);
    int32_t order[LIMIT_RANK], latest = -1;
    for (int i = 0; i < shape.rank; i++) {
        order[i] = builder_axis(op->b, given[i], shape.rank);
        if (shape.dim[order[i]] == 1) continue;
        /* ST counts a transpose that does more than move axes of size 1. */
        if (order[i] < latest) op->macc = shape_count(shape) / 2;
        latest = order[i];
    }
    return build_transpose(op->b, op->in[0], order, shape.rank);
}

/* uint8 pieces of another scale are converted in float32, with halves away from zero. */
static Tensor *rescale_piece(Op *op, int input) {
    const Quant *from = &op->from[input]->quant, *to = &op->to[0]->quant;
    float ratio = from->scale * (1 / to->scale), offset = (float)-from->zero * ratio;
    int8_t table[256];
    for (int i = 0; i < 256; i++) {
        float value = roundf((float)i * ratio + offset) + (float)to->zero;
        table[i] = (int8_t)(fminf(fmaxf(value, 0), 255) - 128);
    }
    return build_lookup(op->b, op->in[input], table, op->quant);
}

static Tensor **pieces_in_output_scale(Op *op, bool rescale) {
    Tensor **pieces = NEW_ARRAY(op->b->region, Tensor *, op->input_count);
    for (int i = 0; i < op->input_count; i++) {
        Tensor *x = tflite_tensor(op->b, op->values[i]);
        if (!rescale || x->type == TYPE_F32 || type_size(x->type) > 2 ||
            quant_equal(x->quant, op->quant))
            pieces[i] = build_with_quant(op->b, x, op->quant);
        else if (op->from[i]->type == TYPE_U8 && op->to[0]->type == TYPE_U8 && op->quant.scale > 0)
            pieces[i] = rescale_piece(op, i);
        else
            pieces[i] = builder_fail(op->b, "its input %d has another scale than its output", i);
    }
    return pieces;
}

Tensor *tflite_concatenation(Op *op) {
    enum { AXIS, ACTIVATION };
    if (flat_byte(op->options, ACTIVATION))
        return builder_fail(op->b, "a fused activation is not supported, as in TFLite");
    if (op->values[0].whole) return tflite_list_write(op);
    return build_concat(op->b, pieces_in_output_scale(op, true), op->input_count,
                        flat_int(op->options, AXIS, 0));
}

Tensor *tflite_pack(Op *op) {
    return build_stack(op->b, pieces_in_output_scale(op, false), op->input_count,
                       flat_int(op->options, 1, 0));
}

static Tensor *split(Op *op, Tensor *x, int64_t axis, const int64_t *sizes) {
    Tensors pieces = build_split(op->b, x, axis, sizes, op->output_count);
    for (int i = 0; i < pieces.count; i++) op->results[i].tensor = pieces.items[i];
    return NULL;
}

Tensor *tflite_split(Op *op) {
    return split(op, op->in[1], tflite_int(op, 0, "the axis"), NULL);
}

Tensor *tflite_split_v(Op *op) {
    return split(op, op->in[0], tflite_int(op, 2, "the axis"),
                 import_exactly(op->b, op->in[1], "the list of sizes", op->output_count));
}

Tensor *tflite_unpack(Op *op) {
    int32_t axis = flat_int(op->options, 1, 0);
    split(op, op->in[0], axis, NULL);
    for (int i = 0; i < op->output_count && !builder_failed(op->b); i++)
        op->results[i].tensor = build_squeeze(op->b, op->results[i].tensor, axis);
    return NULL;
}

/* Padding is the output's zero point. */
static Tensor *in_output_scale(Op *op) {
    return build_with_quant(op->b, op->in[0], op->quant);
}

Tensor *tflite_pad(Op *op) {
    return tensorflow_pad(op->b, in_output_scale(op), op->in[1], PAD_CONSTANT, op->in[2]);
}

Tensor *tflite_mirror_pad(Op *op) {
    int mode = flat_byte(op->options, 0);
    if (mode > 1) return builder_fail(op->b, "the mode %d is unknown", mode);
    return tensorflow_pad(op->b, op->in[0], op->in[1], mode ? PAD_SYMMETRIC : PAD_REFLECT, NULL);
}

Tensor *tflite_tile(Op *op) {
    return build_tiles(op->b, op->in[0], import_shape(op->b, op->in[1], "the list of multiples"));
}

Tensor *tflite_reverse(Op *op) {
    return tensorflow_reverse(op->b, op->in[0], op->in[1]);
}

Tensor *tflite_broadcast_to(Op *op) {
    return build_broadcast(op->b, op->in[0], import_shape(op->b, op->in[1], "the new shape"));
}

Tensor *tflite_depth_to_space(Op *op) {
    return build_depth_to_space(op->b, op->in[0], flat_int(op->options, 0, 0), false);
}

Tensor *tflite_space_to_depth(Op *op) {
    return build_space_to_depth(op->b, op->in[0], flat_int(op->options, 0, 0), false);
}

Tensor *tflite_move_batch(Op *op) {
    return tensorflow_move_batch(op->b, in_output_scale(op), op->in[1], op->in[2], op->info->kind);
}
