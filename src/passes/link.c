#include "passes/link.h"

#include "base/arithmetic.h"
#include "ops/table.h"

static Link straight(int axis) {
    return (Link){.axis = axis, .step = 1, .taps = 1, .dilation = 1};
}

int link_reshaped_axis(Shape from, int axis, Shape to) {
    for (int other = 0; other < to.rank && from.dim[axis] > 1; other++)
        if (to.dim[other] == from.dim[axis] &&
            shape_product(to, 0, other) == shape_product(from, 0, axis))
            return other;
    return -1;
}

static const Window *window_in(const Node *node) {
    return node->op == OP_POOL ? &node->attributes.pool.window : &node->attributes.conv.window;
}

static bool link_window(const Node *node, int axis, int input, Link *link) {
    if (axis == 3) return false;
    if (axis && node->op == OP_POOL && node->attributes.pool.overhang[axis - 1]) return false;
    *link = straight(input == 0 ? axis : -1);
    if (axis == 0 || input > 0) return true;
    const Window *w = window_in(node);
    *link = (Link){axis, -w->before[axis - 1], w->stride[axis - 1], w->size[axis - 1],
                   w->dilation[axis - 1]};
    return true;
}

bool link_is_framing(const Node *node, int axis) {
    return (node->op == OP_FRAMES || node->op == OP_FFT) && axis == node->inputs[0]->shape.rank - 1;
}

/* A mirror reads samples that its frame does not cover. */
static bool link_frames(const Node *node, int axis, int input, Link *link) {
    const Framing *f = &node->attributes.spectrum.framing;
    int time = node->inputs[0]->shape.rank - 1;
    if (axis == time) *link = (Link){time, f->first, f->hop, f->size, 1};
    if (input) *link = straight(-1);
    return axis < time || (axis == time && !f->reflects);
}

static int gathered_axis(const Node *node, int axis, int input) {
    int first = node->attributes.axis, end = first + node->inputs[1]->shape.rank;
    if (axis >= first && axis < end) return input == 1 ? axis - first : -1;
    return input == 1 ? -1 : axis < first ? axis : axis - end + first + 1;
}

bool link_find(const Node *node, int axis, int input, Link *link) {
    const Attributes *a = &node->attributes;
    Shape in = node->inputs[input]->shape, out = node->outputs[0]->shape;
    *link = straight(axis);
    if (operator_of(node->op)->traits & OP_ELEMENTWISE) {
        int own = axis - (out.rank - in.rank);
        bool is_table = node->op == OP_LOOKUP && input == 1;
        link->axis = is_table || own < 0 || in.dim[own] == 1 ? -1 : own;
        return true;
    }
    switch (node->op) {
    case OP_RESHAPE: return (link->axis = link_reshaped_axis(out, axis, in)) >= 0;
    case OP_COPY:
        *link = (Link){a->copy.axis[axis], a->copy.start[axis], a->copy.step[axis], 1, 1};
        if (in.dim[link->axis] == 1) link->axis = -1;
        return true;
    case OP_CONCAT:
        for (int i = 0; axis == a->axis && i < input; i++)
            link->start -= node->inputs[i]->shape.dim[axis];
        return true;
    case OP_PAD: link->start = -a->pad.before[axis]; return true;
    case OP_GATHER: link->axis = gathered_axis(node, axis, input); return true;
    case OP_CONV:
    case OP_POOL: return link_window(node, axis, input, link);
    case OP_FRAMES:
    case OP_FFT: return link_frames(node, axis, input, link);
    case OP_FILTER_BANK: link->axis = input ? -1 : axis; return axis < out.rank - 1;
    case OP_MATMUL:
        if (axis == out.rank - 1 - input) link->axis = -1;
        return true;
    case OP_REDUCE: return axis < a->reduce.first || axis >= a->reduce.end;
    case OP_SOFTMAX:
    case OP_LAYER_NORM:
    case OP_TOP_K: return axis < out.rank - 1;
    default: return false;
    }
}

/* How far the last output index reads past the input's end. */
static int32_t overrun(const Link *link, int32_t outputs, Shape in) {
    int64_t last = link->start + (outputs - 1) * link->step + (link->taps - 1) * link->dilation;
    return (int32_t)MAX(0, last + 1 - in.dim[link->axis]);
}

Tensor *link_rebuild(Builder *b, const Node *node, Tensor *const *inputs, int count, Shape shape,
                     const Link *links) {
    Attributes a = node->attributes;
    if (builder_failed(b)) return inputs[0];
    if (node->op == OP_RESHAPE) a.shape = shape;
    if (node->op == OP_COPY) a.copy.shape = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        const Link *link = &links[axis];
        if (!link->taps || link->axis < 0) continue;
        if (node->op == OP_COPY) {
            a.copy.start[axis] = (int32_t)link->start;
            a.copy.step[axis] = (int32_t)link->step;
        } else if (link_is_framing(node, axis)) {
            if (link->dilation != 1) return builder_fail(b, "its frames cannot skip samples");
            a.spectrum.framing = (Framing){(int32_t)link->start, (int32_t)link->step,
                                           (int32_t)link->taps, shape.dim[axis], false};
        } else if (node->op == OP_PAD) {
            a.pad.before[axis] = (int32_t)-link->start;
            a.pad.after[axis] = overrun(link, shape.dim[axis], inputs[0]->shape);
        } else if ((node->op == OP_CONV || node->op == OP_POOL) && axis > 0) {
            Window *w = node->op == OP_POOL ? &a.pool.window : &a.conv.window;
            w->stride[axis - 1] = (int32_t)link->step;
            w->dilation[axis - 1] = (int32_t)link->dilation;
            w->before[axis - 1] = (int32_t)-link->start;
            w->after[axis - 1] = overrun(link, shape.dim[axis], inputs[0]->shape);
        }
    }
    return build_node(b, node->op, &a, inputs, count);
}
