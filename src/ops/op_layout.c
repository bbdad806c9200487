/* Operators that rearrange elements: reshape, copy, concat and pad. */
#include "ops/operators.h"
#include "runtime/portable/move.h"

#include <limits.h>

DEFINE_LAYOUT(Copy, COPY_FIELDS)
DEFINE_LAYOUT(Move, MOVE_FIELDS)
DEFINE_LAYOUT(Padding, PADDING_FIELDS)
DEFINE_KERNEL(copy_strided, Copy)
DEFINE_KERNEL(move_rows, Move)
DEFINE_KERNEL(pad_constant, Padding)

static void lower_copy_work(Lowering *l, const Copy *p) {
    bool dense = p->in_strides.step == 1 && p->out_strides.step == 1;
    lower_work(l, (double)p->extent.blocks * p->extent.runs *
                      (25 + p->extent.count * (dense ? p->size * 0.4 : 4)));
}

void lower_move(Lowering *l, const Tensor *from, const Tensor *to, int32_t trips) {
    int32_t rows = trips ? trips : shape_rows(to->shape);
    Move *p = lower_begin(l, &kernel_move_rows, rows);
    p->bytes = MAX(tensor_bytes(from), tensor_bytes(to)) / rows;
    const Tensor *ends[] = {from, to};
    for (int k = 0; k < 2; k++) {
        int32_t height = tensor_bytes(ends[k]) / p->bytes;
        lower_access(l, k ? &p->out : &p->in,
                     (Access){.kind = k ? ACCESS_WRITE : ACCESS_READ,
                              .tensor = ends[k],
                              .pitch = p->bytes,
                              .bytes = p->bytes,
                              .height = height,
                              .reach = {height == rows, 1, 0, 0},
                              .in_place = !k && !trips});
    }
    lower_work(l, p->bytes * 0.4);
}

static bool infer_reshape(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    Shape shape = in->node->attributes.shape;
    if (!check_array_size(in->region, x->type, shape, in->error)) return false;
    REQUIRE(shape_count(shape) == tensor_count(x), "cannot reshape %s to %s", infer_text(in, 0),
            shape_text(in->region, shape));
    if (x->quant.scales && shape.rank && shape.dim[0] == x->shape.dim[0])
        return infer_result(in, x->type, shape, x->quant);
    return infer_moved(in, shape);
}

static void lower_reshape(Lowering *l) {
    lower_move(l, l->node->inputs[0], l->node->outputs[0], 0);
}

static int32_t reshape_offset(const Node *node) {
    (void)node;
    return 0;
}

const Operator op_reshape = {"reshape",     1, 1, 0, infer_reshape, lower_reshape, NULL,
                             reshape_offset};

static bool infer_copy(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    const CopyAttributes *copy = &in->node->attributes.copy;
    REQUIRE(copy->shape.rank == x->shape.rank, "a copy of %s needs %d axes", infer_text(in, 0),
            x->shape.rank);
    if (!check_array_size(in->region, x->type, copy->shape, in->error)) return false;
    unsigned seen = 0;
    for (int k = 0; k < x->shape.rank; k++) {
        int32_t axis = copy->axis[k];
        REQUIRE(axis >= 0 && axis < x->shape.rank && !(seen >> axis & 1),
                "the order of axes is not a permutation of those of %s", infer_text(in, 0));
        seen |= 1U << axis;
        int64_t last = copy->start[k] + ((int64_t)copy->shape.dim[k] - 1) * copy->step[k];
        REQUIRE(!copy->shape.dim[k] || (MIN(copy->start[k], last) >= 0 &&
                                        MAX(copy->start[k], last) < x->shape.dim[axis]),
                "indices %d to %lld lie outside axis %d of %s", copy->start[k], (long long)last,
                axis, infer_text(in, 0));
    }
    if (!x->quant.scales || copy->axis[0] != 0) return infer_moved(in, copy->shape);
    float *scales = NEW_ARRAY(in->region, float, copy->shape.dim[0]);
    for (int32_t i = 0; i < copy->shape.dim[0]; i++)
        scales[i] = x->quant.scales[copy->start[0] + i * copy->step[0]];
    return infer_result(in, x->type, copy->shape, (Quant){x->quant.scale, x->quant.zero, scales});
}

/* The input's strides, then the output's; and the element at which the walk starts. */
static Axes copy_axes(const Node *node, int32_t *start) {
    const CopyAttributes *copy = &node->attributes.copy;
    Axes axes = {.shape = copy->shape};
    int32_t source[LIMIT_RANK];
    dense_strides(node->inputs[0]->shape, source);
    dense_strides(copy->shape, axes.stride[1]);
    *start = 0;
    for (int k = 0; k < copy->shape.rank; k++) {
        axes.stride[0][k] = copy->shape.dim[k] > 1 ? source[copy->axis[k]] * copy->step[k] : 0;
        *start += source[copy->axis[k]] * copy->start[k];
    }
    return axes;
}

/* Whether each row of the output comes from one row of the input, and in order. */
static bool copy_follows_rows(const Node *node, int row_axis) {
    const CopyAttributes *copy = &node->attributes.copy;
    if (row_axis < 0 || copy->step[row_axis] < 0) return false;
    return shape_product(node->inputs[0]->shape, 0, copy->axis[row_axis]) == 1;
}

static void lower_copy(Lowering *l) {
    const CopyAttributes *copy = &l->node->attributes.copy;
    const Tensor *x = l->node->inputs[0];
    int row_axis = shape_row_axis(copy->shape);
    Copy *p = lower_begin(l, &kernel_copy_strided, shape_rows(copy->shape));
    Axes axes = copy_axes(l->node, &p->in_start);
    p->size = type_size(x->type);
    if (copy_follows_rows(l->node, row_axis)) {
        int32_t height = x->shape.dim[copy->axis[row_axis]];
        p->first_row = copy->start[row_axis];
        p->row_step = copy->step[row_axis];
        p->in_start -= p->first_row * (int32_t)(tensor_count(x) / height);
        lower_read(l, &p->in, x, height, (Reach){p->row_step, 1, p->first_row, p->first_row});
    } else {
        p->in_advance = row_axis < 0 ? 0 : axes.stride[0][row_axis];
        lower_read_whole(l, &p->in, x);
    }
    p->extent =
        lower_walk(l, &axes, row_axis + 1, (Strides *[]){&p->in_strides, &p->out_strides}, 2);
    lower_write(l, &p->out);
    lower_copy_work(l, p);
}

static int32_t copy_offset(const Node *node) {
    int32_t start;
    Axes axes = copy_axes(node, &start);
    for (int k = 0; k < axes.shape.rank; k++)
        if (axes.shape.dim[k] > 1 && axes.stride[0][k] != axes.stride[1][k]) return -1;
    return start * type_size(node->inputs[0]->type);
}

static void describe_copy(const Node *node, Text *text) {
    const CopyAttributes *copy = &node->attributes.copy;
    describe_numbers(text, "axis", copy->axis, copy->shape.rank);
    describe_numbers(text, "start", copy->start, copy->shape.rank);
    describe_numbers(text, "step", copy->step, copy->shape.rank);
}

const Operator op_copy = {"copy", 1, 1, 0, infer_copy, lower_copy, describe_copy, copy_offset};

static bool infer_concat(const Inference *in) {
    const Tensor *first = in->node->inputs[0];
    int32_t axis = in->node->attributes.axis;
    Shape shape = first->shape;
    REQUIRE(axis >= 0 && axis < shape.rank, "%s has no axis %d", infer_text(in, 0), axis);
    int64_t total = 0;
    for (int i = 0; i < in->node->input_count; i++) {
        const Tensor *piece = in->node->inputs[i];
        shape.dim[axis] = piece->shape.dim[axis];
        REQUIRE(piece->type == first->type && shape_equal(piece->shape, shape),
                "cannot join %s and %s along axis %d", infer_text(in, 0), infer_text(in, i), axis);
        REQUIRE(quant_equal(piece->quant, first->quant), "cannot join tensors of different scales");
        total += shape.dim[axis];
    }
    shape.dim[axis] = saturate_i32(total);
    return infer_moved(in, shape);
}

/* Copies a piece that starts at index `position` of the axis. */
static void lower_piece(Lowering *l, const Tensor *piece, int32_t position) {
    const Tensor *whole = l->node->outputs[0];
    int axis = l->node->attributes.axis;
    int32_t size = type_size(piece->type), rows = shape_rows(piece->shape);
    int32_t inner = (int32_t)shape_product(piece->shape, axis + 1, piece->shape.rank) * size;
    int32_t runs = (int32_t)shape_product(piece->shape, 0, axis);
    int32_t run = piece->shape.dim[axis] * inner, stride = whole->shape.dim[axis] * inner;
    bool interleaved = runs > 1;
    if (!interleaved) run = stride = run / rows;
    runs = interleaved ? runs / rows : 1;

    Copy *p = lower_begin(l, &kernel_copy_strided, rows);
    p->size = size;
    p->row_step = 1;
    p->extent = (Extent){.count = run / size, .runs = runs, .blocks = 1};
    p->in_strides = (Strides){.step = 1, .run = run / size};
    p->out_strides = (Strides){.step = 1, .run = stride / size};
    lower_read_rows(l, &p->in, piece, false);
    Access *out = lower_write(l, &p->out);
    p->out.offset = out->offset = position * inner;
    p->out.pitch = out->pitch = runs * stride;
    out->bytes = (runs - 1) * stride + run;
    l->call->piece.run = run;
    l->call->piece.stride = stride;
    lower_copy_work(l, p);
}

static void lower_concat(Lowering *l) {
    for (int32_t i = 0, position = 0; i < l->node->input_count; i++) {
        lower_piece(l, l->node->inputs[i], position);
        position += l->node->inputs[i]->shape.dim[l->node->attributes.axis];
    }
}

static void describe_concat(const Node *node, Text *text) {
    describe_numbers(text, "axis", &node->attributes.axis, 1);
}

const Operator op_concat = {"concat",        1,   INT_MAX, 0, infer_concat, lower_concat,
                            describe_concat, NULL};

static bool infer_pad(const Inference *in) {
    const PadAttributes *pad = &in->node->attributes.pad;
    Shape shape = in->node->inputs[0]->shape;
    for (int k = 0; k < shape.rank; k++) {
        REQUIRE(pad->before[k] >= 0 && pad->after[k] >= 0, "the padding is negative");
        shape.dim[k] = saturate_i32((int64_t)shape.dim[k] + pad->before[k] + pad->after[k]);
    }
    return infer_moved(in, shape);
}

static void lower_pad(Lowering *l) {
    const PadAttributes *pad = &l->node->attributes.pad;
    const Tensor *x = l->node->inputs[0], *y = l->node->outputs[0];
    int row_axis = shape_row_axis(y->shape);
    Padding *p = lower_begin(l, &kernel_pad_constant, shape_rows(y->shape));
    Copy *copy = &p->copy;
    Axes axes = {.shape = x->shape};
    dense_strides(x->shape, axes.stride[0]);
    dense_strides(y->shape, axes.stride[1]);
    for (int k = row_axis + 1; k < x->shape.rank; k++)
        p->start += pad->before[k] * axes.stride[1][k];
    p->in_height = row_axis < 0 ? 1 : x->shape.dim[row_axis];
    p->count = (int32_t)tensor_count(y) / l->call->rows;
    void *value = NEW(l->region, int64_t);
    element_set(x->type, value, 0, pad->value);
    p->value = lower_constant(l, x->type, value, 1);
    copy->size = type_size(x->type);
    copy->first_row = row_axis < 0 ? 0 : -pad->before[row_axis];
    copy->row_step = 1;
    copy->extent =
        lower_walk(l, &axes, row_axis + 1, (Strides *[]){&copy->in_strides, &copy->out_strides}, 2);
    lower_read(l, &copy->in, x, p->in_height, (Reach){1, 1, copy->first_row, copy->first_row});
    lower_write(l, &copy->out);
    lower_copy_work(l, copy);
    l->call->cost.row += 100 + p->count * copy->size * 0.4;
}

static void describe_pad(const Node *node, Text *text) {
    const PadAttributes *pad = &node->attributes.pad;
    describe_numbers(text, "before", pad->before, node->inputs[0]->shape.rank);
    describe_numbers(text, "after", pad->after, node->inputs[0]->shape.rank);
    text_format(text, " value=%g", pad->value);
}

const Operator op_pad = {"pad", 1, 1, 0, infer_pad, lower_pad, describe_pad, NULL};
