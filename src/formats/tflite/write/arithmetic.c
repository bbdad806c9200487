/* Broadcast operators. They work in whatever shape their operand has been written in. */
#include "formats/tflite/write/writer.h"

enum { MOST_AXES = 4 }; /* that every such builtin broadcasts over */

static Shape held_shape(const Writer *w, const Tensor *x) {
    return tensor_is_fixed(x) ? x->shape : w->values[x->id]->form.shape;
}

/* The following give the operands' shapes, and after them the result's. */

/* If each operand is whole, a number, or a vector along the last axis, any shape will do. */
static bool shapes_as_held(const Writer *w, const Node *node, Shape *shapes) {
    Shape result = node->outputs[0]->shape, held = result;
    for (int i = node->input_count - 1; i >= 0; i--)
        if (!tensor_is_fixed(node->inputs[i]) &&
            tensor_count(node->inputs[i]) == shape_count(result))
            held = held_shape(w, node->inputs[i]);
    for (int i = 0; i < node->input_count; i++) {
        const Tensor *x = node->inputs[i];
        int64_t count = tensor_count(x);
        Shape own = held_shape(w, x);
        bool is_vector = count == shape_last(x->shape) && count == shape_last(held);
        if (count == shape_count(result))
            shapes[i] = held;
        else if (count > 1 && !is_vector)
            return false;
        else
            shapes[i] =
                own.rank <= held.rank && shape_last(own) == count ? own : SHAPE((int32_t)count);
    }
    shapes[node->input_count] = held;
    return held.rank <= MOST_AXES;
}

static int32_t size_along(Shape shape, int axis, int rank) {
    return axis < rank - shape.rank ? 1 : shape.dim[axis - (rank - shape.rank)];
}

/* Of equal ranks. With many axes, neighbours that are broadcast alike become one. */
static void shapes_aligned(const Node *node, Shape *shapes) {
    Shape result = node->outputs[0]->shape;
    int count = node->input_count, last = -1;
    for (int i = 0; i <= count; i++) shapes[i] = (Shape){0};
    for (int k = 0; k < result.rank; k++) {
        int stretched = 0;
        for (int i = 0; i < count; i++)
            stretched |= (size_along(node->inputs[i]->shape, k, result.rank) == 1) << i;
        if (result.rank > MOST_AXES && result.dim[k] == 1) continue;
        for (int i = 0; i <= count; i++) {
            Shape *shape = &shapes[i];
            if (result.rank <= MOST_AXES || stretched != last) shape->dim[shape->rank++] = 1;
            shape->dim[shape->rank - 1] *=
                size_along(i < count ? node->inputs[i]->shape : result, k, result.rank);
        }
        last = stretched;
    }
}

/* Returns the result's shape. The first `whole` operands are given in it. */
static Shape write_operands(Writer *w, const Node *node, int whole, Written **operands) {
    Shape shapes[4];
    if (!shapes_as_held(w, node, shapes)) shapes_aligned(node, shapes);
    Shape result = shapes[node->input_count], flat = SHAPE((int32_t)shape_count(result));
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = write_operand_as(w, node->inputs[i], shapes[i]);
        if (i < whole || result.rank > MOST_AXES)
            operands[i] = write_broadcast(w, operands[i], result);
        if (result.rank > MOST_AXES) operands[i] = write_reshaped(w, operands[i], flat);
    }
    return result.rank > MOST_AXES ? flat : result;
}

/* It has the sign of x, whose shape is the result's. */
static Written *remainder_of(Writer *w, Written *x, Written *y) {
    if (x->form.type != TYPE_F32)
        return write_simple(w, "SUB", x, write_simple(w, "MUL", write_simple(w, "DIV", x, y), y));
    y = write_simple(w, "ABS", y, NULL);
    Written *rest = write_simple(w, "FLOOR_MOD", write_simple(w, "ABS", x, NULL), y);
    return write_simple(w, "MUL", rest, write_simple(w, "SIGN", x, NULL));
}

Written *write_binary(Writer *w, const Node *node) {
    static const char *const names[BINARY_COUNT] = {[BINARY_ADD] = "ADD",
                                                    [BINARY_SUB] = "SUB",
                                                    [BINARY_MUL] = "MUL",
                                                    [BINARY_DIV] = "DIV",
                                                    [BINARY_MIN] = "MINIMUM",
                                                    [BINARY_MAX] = "MAXIMUM",
                                                    [BINARY_POW] = "POW",
                                                    [BINARY_FLOOR_DIV] = "FLOOR_DIV",
                                                    [BINARY_PRELU] = "PRELU",
                                                    [BINARY_FLOOR_MOD] = "FLOOR_MOD",
                                                    [BINARY_SQUARED_DIFFERENCE] =
                                                        "SQUARED_DIFFERENCE",
                                                    [BINARY_EQUAL] = "EQUAL",
                                                    [BINARY_LESS] = "LESS",
                                                    [BINARY_LESS_EQUAL] = "LESS_EQUAL"};
    enum { ACTIVATION, POWERS_OF_TWO };
    BinaryKind kind = node->attributes.binary;
    Clamp clamp = node->attributes.clamp;
    Builtin op = {.name = names[kind]};
    if (!op.name && kind != BINARY_REMAINDER) return writer_refuse_node(w, node);
    Shape shape =
        write_operands(w, node, kind == BINARY_PRELU || kind == BINARY_REMAINDER, op.inputs);
    Form y = form_shaped(writer_form(w, node->outputs[0]), shape), computed = y;

    Type type = node->inputs[0]->type;
    bool picks = kind == BINARY_MIN || kind == BINARY_MAX;
    if (kind == BINARY_SQUARED_DIFFERENCE && type == TYPE_I16 && y.quant.scale > 0 &&
        !w->options.exact) {
        for (int i = 0; i < 2; i++) op.inputs[i] = write_real(w, op.inputs[i]);
        Written *real = write_builtin(w, op, (Form){.type = TYPE_F32, .shape = shape});
        return write_quantized(w, write_clamped(w, real, clamp), y);
    }
    if (type == TYPE_BOOL && picks) {
        op.name = kind == BINARY_MIN ? "LOGICAL_AND" : "LOGICAL_OR";
    } else if (type_size(type) < 4 && y.quant.scale == 0) {
        /* Narrow integers that are plain numbers, or are compared, take part as int32. */
        for (int i = 0; i < 2; i++) op.inputs[i] = write_cast(w, op.inputs[i], TYPE_I32);
        if (y.type != TYPE_BOOL) computed.type = TYPE_I32;
    }
    if (computed.type == TYPE_I16 && kind <= BINARY_SUB)
        op.options[POWERS_OF_TWO] = FLAT_BYTE(false);
    if (kind <= BINARY_DIV)
        return write_cast(w, write_activated(w, op, ACTIVATION, computed, clamp), y.type);
    Written *result =
        op.name ? write_builtin(w, op, computed) : remainder_of(w, op.inputs[0], op.inputs[1]);
    return write_cast(w, write_clamped(w, result, clamp), y.type);
}

Written *write_select(Writer *w, const Node *node) {
    Builtin op = {"SELECT_V2", .typed_input = 1};
    Shape shape = write_operands(w, node, 0, op.inputs);
    return write_builtin(w, op, form_shaped(writer_form(w, node->outputs[0]), shape));
}
