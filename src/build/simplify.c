/* Identities that hold whatever else reads the operands, applied to each node as it is built. No
 * node that survives them touches an empty tensor. */
#include "base/arithmetic.h"
#include "build/building.h"
#include "build/compose.h"
#include "ops/table.h"

static Tensor *simplify_reshape(Builder *b, const Node *node) {
    Tensor *x = node->inputs[0];
    if (shape_equal(x->shape, node->outputs[0]->shape)) return x;
    const Node *before = tensor_made_by(x, OP_RESHAPE);
    return before ? build_node(b, OP_RESHAPE, &node->attributes, before->inputs, 1) : NULL;
}

/* A copy that stays within one piece of a concatenation reads that piece. */
static Tensor *copy_from_piece(Builder *b, const Node *node, const Node *concat) {
    Attributes attributes = node->attributes;
    CopyAttributes *copy = &attributes.copy;
    int axis = concat->attributes.axis, k = 0;
    while (copy->axis[k] != axis) k++;
    int32_t reach = (copy->shape.dim[k] - 1) * copy->step[k];
    for (int i = 0; i < concat->input_count && copy->start[k] + MIN(reach, 0) >= 0; i++) {
        int32_t size = concat->inputs[i]->shape.dim[axis];
        if (copy->start[k] + MAX(reach, 0) < size)
            return build_node(b, OP_COPY, &attributes, concat->inputs + i, 1);
        copy->start[k] -= size;
    }
    return NULL;
}

static Tensor *simplify_copy(Builder *b, const Node *node) {
    Tensor *x = node->inputs[0];
    const CopyAttributes *copy = &node->attributes.copy;
    const Node *before = tensor_made_by(x, OP_COPY);
    Tensor *piece = tensor_made_by(x, OP_CONCAT) ? copy_from_piece(b, node, x->producer) : NULL;
    if (piece) return piece;
    if (before) {
        const CopyAttributes *first = &before->attributes.copy;
        Attributes merged = {.copy.shape = copy->shape};
        for (int k = 0; k < copy->shape.rank; k++) {
            int32_t via = copy->axis[k], step = x->shape.dim[via] > 1 ? first->step[via] : 0;
            merged.copy.axis[k] = first->axis[via];
            merged.copy.start[k] = first->start[via] + copy->start[k] * step;
            merged.copy.step[k] = copy->shape.dim[k] > 1 ? copy->step[k] * step : 1;
        }
        return build_node(b, OP_COPY, &merged, before->inputs, 1);
    }
    if (tensor_count(x) != shape_count(copy->shape) || operator_of(OP_COPY)->view_offset(node) != 0)
        return NULL;
    return build_reshape(b, x, copy->shape);
}

static Tensor *simplify_concat(Builder *b, const Node *node) {
    Tensor **pieces = NEW_ARRAY(b->region, Tensor *, node->input_count);
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        if (tensor_count(node->inputs[i])) pieces[count++] = node->inputs[i];
    if (count == 1) return pieces[0];
    return count < node->input_count ? build_node(b, OP_CONCAT, &node->attributes, pieces, count)
                                     : NULL;
}

static Tensor *simplify_pad(Builder *b, const Node *node) {
    Tensor *x = node->inputs[0];
    Shape shape = node->outputs[0]->shape;
    if (!tensor_count(x))
        return build_filled(b, x->type, shape, x->quant, node->attributes.pad.value);
    return shape_equal(x->shape, shape) ? x : NULL;
}

static Tensor *simplify_convert(const Node *node) {
    Tensor *x = node->inputs[0];
    const Tensor *y = node->outputs[0];
    if (x->type == y->type && quant_equal(x->quant, y->quant)) return x;
    const Node *before = tensor_made_by(x, OP_CONVERT);
    return before && convert_flips_sign(before) && convert_flips_sign(node) ? before->inputs[0]
                                                                            : NULL;
}

static void swap_pair(int32_t pair[2]) {
    int32_t first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

static Tensor *swap_height_and_width(Builder *b, Tensor *x) {
    Shape shape = x->shape;
    swap_pair(shape.dim + 1);
    return build_reshape(b, x, shape);
}

/* An image of one row is a sequence, and a sequence has time as its rows. */
static Tensor *turn_upright(Builder *b, const Node *node) {
    Attributes attributes = node->attributes;
    Window *w = node->op == OP_POOL ? &attributes.pool.window : &attributes.conv.window;
    Shape shape = node->inputs[0]->shape;
    if (shape.dim[1] != 1 || shape.dim[2] == 1 || w->size[0] != 1 || w->before[0] ||
        node->outputs[0]->shape.dim[1] != 1)
        return NULL;
    w->stride[0] = w->dilation[0] = 1;
    w->after[0] = 0;
    int32_t *pairs[] = {w->size, w->stride, w->dilation, w->before, w->after};
    for (int i = 0; i < COUNT_OF(pairs); i++) swap_pair(pairs[i]);
    if (node->op == OP_POOL) {
        attributes.pool.overhang[0] = attributes.pool.overhang[1];
        attributes.pool.overhang[1] = 0;
    }
    Tensor *inputs[3];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = i < 2 ? swap_height_and_width(b, node->inputs[i]) : node->inputs[i];
    return build_reshape(b, build_node(b, node->op, &attributes, inputs, node->input_count),
                         node->outputs[0]->shape);
}

static Tensor *simplify_conv(Builder *b, const Node *node) {
    if (node->input_count > 2 && node->inputs[2]->role == ROLE_CONSTANT &&
        tensor_is_all(node->inputs[2], 0))
        return build_node(b, node->op, &node->attributes, node->inputs, 2);
    return turn_upright(b, node);
}

static Tensor *simplify_by_operator(Builder *b, const Node *node) {
    const Attributes *a = &node->attributes;
    Tensor *x = node->inputs[0];
    switch (node->op) {
    case OP_RESHAPE: return simplify_reshape(b, node);
    case OP_COPY: return simplify_copy(b, node);
    case OP_CONCAT: return simplify_concat(b, node);
    case OP_PAD: return simplify_pad(b, node);
    case OP_CONVERT: return simplify_convert(node);
    case OP_SCATTER: return tensor_count(node->inputs[1]) ? NULL : x;
    case OP_UNARY: return a->unary.kind == UNARY_IDENTITY && !a->clamp.on ? x : NULL;
    case OP_CONV:
    case OP_CONV_TRANSPOSE: return simplify_conv(b, node);
    case OP_POOL: return turn_upright(b, node);
    default: return NULL;
    }
}

Tensor *simplify_node(Builder *b, const Node *node) {
    const Tensor *y = node->outputs[0];
    if (!tensor_count(y)) return build_constant(b, y->type, y->shape, y->quant, NULL);
    Tensor *simpler = simplify_by_operator(b, node);
    for (int i = 0; !simpler && i < node->input_count; i++)
        if (!tensor_count(node->inputs[i]))
            return builder_fail(b, "%s of the empty tensor %s is not supported",
                                operator_of(node->op)->name,
                                tensor_text(b->region, node->inputs[i]));
    return simpler;
}
