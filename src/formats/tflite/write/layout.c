/* Operators that move elements. Few of TFLite's take more than four axes, so a tensor with more is
 * handled an axis at a time, as [before, axis, after]. */
#include "base/arithmetic.h"
#include "formats/tflite/write/writer.h"

#include <string.h>

enum { MOST_AXES = 4 };

static Shape around_axis(Shape shape, int axis) {
    return SHAPE((int32_t)shape_product(shape, 0, axis), shape.dim[axis],
                 (int32_t)shape_product(shape, axis + 1, shape.rank));
}

Written *write_slice(Writer *w, Written *x, const int32_t *start, const int32_t *step,
                     Shape shape) {
    Shape now = x->form.shape;
    int32_t end[LIMIT_RANK], strides[LIMIT_RANK], open_ends = 0;
    bool is_whole = true, is_dense = true;
    for (int k = 0; k < shape.rank; k++) {
        strides[k] = shape.dim[k] > 1 ? step[k] : 1;
        end[k] = start[k] + (shape.dim[k] - 1) * strides[k] + (strides[k] < 0 ? -1 : 1);
        open_ends |= (end[k] < 0) << k;
        is_dense &= strides[k] == 1;
        bool keeps_axis = strides[k] == 1 && shape.dim[k] == now.dim[k];
        is_whole &= keeps_axis;
        if (shape.rank <= MOST_AXES || keeps_axis) continue;
        x = write_reshaped(w, x, around_axis(now, k));
        now.dim[k] = shape.dim[k];
        x = write_slice(w, x, (int32_t[]){0, start[k], 0}, (int32_t[]){1, step[k], 1},
                        around_axis(now, k));
    }
    if (is_whole || shape.rank > MOST_AXES) return x;
    Builtin op = {is_dense ? "SLICE" : "STRIDED_SLICE", .inputs = {x}};
    op.inputs[1] = write_ints(w, start, shape.rank);
    op.inputs[2] = write_ints(w, is_dense ? shape.dim : end, shape.rank);
    if (!is_dense) {
        op.inputs[3] = write_ints(w, strides, shape.rank);
        op.options[1] = FLAT_INT(open_ends);
    }
    return write_builtin(w, op, form_shaped(x->form, shape));
}

typedef struct {
    Shape from;
    int32_t order[LIMIT_RANK];
} Transposition;

/* Without the axes of size 1, and with those that move together made one. */
static Transposition compacted(Transposition t) {
    int32_t runs[LIMIT_RANK], sizes[LIMIT_RANK], last = -1; /* a run by its first axis */
    int count = 0;
    for (int k = 0; k < t.from.rank; k++) {
        int32_t axis = t.order[k];
        if (t.from.dim[axis] == 1) continue;
        if (last < 0 || axis < last || shape_product(t.from, last + 1, axis) > 1) {
            runs[count] = axis;
            sizes[count++] = 1;
        }
        sizes[count - 1] *= t.from.dim[axis];
        last = axis;
    }
    Transposition small = {.from.rank = count};
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < count; i++) small.order[k] += runs[i] < runs[k];
        small.from.dim[small.order[k]] = sizes[k];
    }
    return small;
}

static Written *write_transposed(Writer *w, Written *x, Transposition t) {
    Transposition small = compacted(t);
    if (small.from.rank <= 1) return x;
    if (t.from.rank > MOST_AXES || !shape_equal(x->form.shape, t.from)) t = small;
    if (t.from.rank <= MOST_AXES) {
        Shape to = t.from;
        for (int k = 0; k < to.rank; k++) to.dim[k] = t.from.dim[t.order[k]];
        x = write_reshaped(w, x, t.from);
        return write_builtin(w,
                             (Builtin){"TRANSPOSE", .inputs = {x, write_ints(w, t.order, to.rank)}},
                             form_shaped(x->form, to));
    }
    /* The first axis that is out of place goes to its place, and the rest follow. */
    int k = 0;
    while (t.order[k] == k) k++;
    int32_t axis = t.order[k];
    Shape from = t.from, around = around_axis(from, axis);
    int32_t settled = (int32_t)shape_product(from, 0, k);
    x = write_transposed(
        w, x,
        (Transposition){SHAPE(settled, around.dim[0] / settled, around.dim[1], around.dim[2]),
                        {0, 2, 1, 3}});
    for (int i = k; i < from.rank; i++) {
        int32_t old = t.order[i];
        t.order[i] = old == axis ? k : old + (old < axis);
        t.from.dim[t.order[i]] = from.dim[old];
    }
    return write_transposed(w, x, t);
}

Written *write_broadcast(Writer *w, Written *x, Shape shape) {
    if (shape_equal(x->form.shape, shape)) return x;
    return write_builtin(
        w, (Builtin){"BROADCAST_TO", .inputs = {x, write_ints(w, shape.dim, shape.rank)}},
        form_shaped(x->form, shape));
}

Written *write_copy(Writer *w, const Node *node) {
    const CopyAttributes *copy = &node->attributes.copy;
    Tensor *input = node->inputs[0];
    Shape moved = copy->shape;
    Transposition t = {.from.rank = moved.rank};
    int32_t start[LIMIT_RANK], step[LIMIT_RANK];
    bool slices = false;
    for (int k = 0; k < moved.rank; k++) {
        int32_t axis = t.order[k] = copy->axis[k];
        if (!copy->step[k]) moved.dim[k] = 1;
        t.from.dim[axis] = moved.dim[k];
        start[axis] = copy->start[k];
        step[axis] = copy->step[k];
        slices |= moved.dim[k] != input->shape.dim[axis] || start[axis];
    }
    Written *x = slices ? write_slice(w, write_operand(w, input), start, step, t.from)
                        : write_held(w, input);
    x = write_transposed(w, x, t);
    if (shape_equal(moved, copy->shape)) return x;
    return write_broadcast(w, write_reshaped(w, x, moved), copy->shape);
}

Written *write_joined(Writer *w, Written **pieces, int count, int axis) {
    if (count == 1) return pieces[0];
    Form form = pieces[0]->form;
    for (int i = 1; i < count; i++) form.shape.dim[axis] += pieces[i]->form.shape.dim[axis];
    return write_builtin(w,
                         (Builtin){"CONCATENATION", .pieces = pieces, .piece_count = count,
                                   .options = {FLAT_INT(axis)}},
                         form);
}

Written *write_concat(Writer *w, const Node *node) {
    int axis = node->attributes.axis;
    bool is_small = node->outputs[0]->shape.rank <= MOST_AXES;
    Written **pieces = NEW_ARRAY(w->region, Written *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        Shape shape = node->inputs[i]->shape;
        pieces[i] =
            write_operand_as(w, node->inputs[i], is_small ? shape : around_axis(shape, axis));
    }
    return write_joined(w, pieces, node->input_count, is_small ? axis : 1);
}

Written *write_padded(Writer *w, Written *x, const int32_t *before, const int32_t *after,
                      double stored) {
    Shape shape = x->form.shape;
    int32_t amounts[LIMIT_RANK][2];
    for (int k = 0; k < shape.rank; k++) {
        if (shape.rank > MOST_AXES && (before[k] || after[k]))
            x = write_padded(w, write_reshaped(w, x, around_axis(shape, k)),
                             (int32_t[]){0, before[k], 0}, (int32_t[]){0, after[k], 0}, stored);
        amounts[k][0] = before[k];
        amounts[k][1] = after[k];
        shape.dim[k] += before[k] + after[k];
    }
    if (shape.rank > MOST_AXES || shape_equal(shape, x->form.shape)) return x;
    bool is_zero = stored == x->form.quant.zero;
    Builtin op = {is_zero ? "PAD" : "PADV2", .inputs = {x}};
    op.inputs[1] =
        write_constant(w, (Form){.type = TYPE_I32, .shape = SHAPE(shape.rank, 2)}, amounts);
    if (!is_zero) op.inputs[2] = write_scalar(w, x, stored);
    return write_builtin(w, op, form_shaped(x->form, shape));
}

Written *write_pad(Writer *w, const Node *node) {
    const PadAttributes *pad = &node->attributes.pad;
    Tensor *input = node->inputs[0];
    Written *x = write_operand(w, input);
    double stored = pad->value - input->quant.zero + x->form.quant.zero;
    if (input->type != TYPE_BOOL) return write_padded(w, x, pad->before, pad->after, stored);
    x = write_padded(w, write_cast(w, x, TYPE_I32), pad->before, pad->after, stored);
    return write_cast(w, x, TYPE_BOOL);
}

Written *write_picked(Writer *w, Written *x, Written *indices, int axis) {
    Shape shape = builder_splice(w->b, x->form.shape, axis, axis + 1, indices->form.shape);
    return write_builtin(w,
                         (Builtin){"GATHER", .inputs = {x, indices}, .options = {FLAT_INT(axis)}},
                         form_shaped(x->form, shape));
}

/* TFLite stops at an index that is negative or too large. */
Written *write_gather(Writer *w, const Node *node) {
    int axis = node->attributes.axis;
    Tensor *given = node->inputs[1];
    int32_t size = node->inputs[0]->shape.dim[axis];
    Written *x = write_operand(w, node->inputs[0]), *indices;
    if (tensor_is_fixed(given)) {
        int32_t *places = NEW_ARRAY(w->region, int32_t, tensor_count(given));
        for (int64_t i = 0; i < tensor_count(given); i++)
            places[i] =
                ((int32_t)fmin(fmax(tensor_stored(given, i), -size), size - 1) + size) % size;
        indices = write_constant(w, (Form){.type = TYPE_I32, .shape = given->shape}, places);
    } else {
        indices = write_operand_as(w, given, SHAPE((int32_t)tensor_count(given)));
        indices = write_with_number(w, "MAXIMUM", indices, -size);
        indices = write_with_number(w, "MINIMUM", indices, size - 1);
        indices = write_with_number(w, "FLOOR_MOD", indices, size);
    }
    return write_picked(w, x, indices, axis);
}

/* An update at a time: it replaces, or adds to, the item whose place is its index. */
static Written *scatter_in_turn(Writer *w, const Node *node) {
    enum { MOST_UPDATES = 64 };
    Tensor *input = node->inputs[0];
    bool adds = node->attributes.scatter_adds;
    int32_t size = input->shape.dim[0], count = node->inputs[2]->shape.dim[0];
    int32_t width = (int32_t)(tensor_count(input) / size);
    if (count > MOST_UPDATES || (adds && type_size(input->type) < 4))
        return writer_refuse(w, "a scatter that sums, or that finds many places at run time,");
    Written *x = write_operand_as(w, input, SHAPE(size, width));
    Written *indices = write_operand_as(w, node->inputs[1], SHAPE(count, 1));
    Written *updates = write_operand_as(w, node->inputs[2], SHAPE(count, width));
    Written *places = write_operand_as(w, build_iota(w->b, size), SHAPE(size, 1));
    for (int32_t i = 0; i < count; i++) {
        int32_t start[] = {i, 0}, step[] = {1, 1};
        Written *index = write_slice(w, indices, start, step, SHAPE(1, 1));
        Written *is_here = write_builtin(w, (Builtin){"EQUAL", .inputs = {places, index}},
                                         (Form){.type = TYPE_BOOL, .shape = SHAPE(size, 1)});
        Written *update = write_slice(w, updates, start, step, SHAPE(1, width));
        if (adds) update = write_simple(w, "ADD", x, update);
        x = write_builtin(
            w, (Builtin){"SELECT_V2", .inputs = {is_here, update, x}, .typed_input = 1}, x->form);
    }
    return x;
}

/* The result's items are picked from among the old ones and the updates. */
Written *write_scatter(Writer *w, const Node *node) {
    const Tensor *given = node->inputs[1];
    if (!tensor_is_fixed(given) || node->attributes.scatter_adds) return scatter_in_turn(w, node);
    int32_t size = node->inputs[0]->shape.dim[0];
    int32_t *places = NEW_ARRAY(w->region, int32_t, size);
    for (int32_t i = 0; i < size; i++) places[i] = i;
    for (int32_t i = 0; i < tensor_count(given); i++) {
        int64_t place = (int64_t)tensor_stored(given, i);
        if (place >= 0 && place < size) places[place] = size + i;
    }
    Written *pieces[2];
    for (int i = 0; i < 2; i++) {
        Tensor *piece = node->inputs[i ? 2 : 0];
        pieces[i] = write_operand_as(w, piece, around_axis(piece->shape, 0));
    }
    Written *all = write_joined(w, pieces, 2, 1);
    return write_picked(w, all, write_ints(w, places, size), 1);
}
