/* Some converters write a dilated convolution tap by tap: a shifted slice of the input for each, a
 * 1x1 convolution of each slice, and a sum. This puts it together again. */
#include "base/arithmetic.h"
#include "passes/link.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <string.h>

enum { MOST_TAPS = 64, IMAGE_AXES = 4 };

typedef struct {
    const Node *conv, *slice;
} Tap;

/* The terms of a sum, and the window that they make up. */
typedef struct {
    Tap taps[MOST_TAPS];
    int count;
    int source_axis[IMAGE_AXES]; /* for each axis of the convolution's input; -1 for none */
    int32_t first[LIMIT_RANK];   /* by the source's axis, the least start of a slice */
    Window window;
} Sum;

static bool is_plain_add(const Node *node) {
    return node->op == OP_BINARY && node->attributes.binary == BINARY_ADD &&
           node->outputs[0]->type == TYPE_F32 &&
           shape_equal(node->inputs[0]->shape, node->inputs[1]->shape);
}

static bool is_pointwise(const Node *node) {
    if (node->op != OP_CONV || node->inputs[1]->type != TYPE_F32) return false;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i]->role != ROLE_CONSTANT) return false;
    return window_is_pointwise(&node->attributes.conv.window);
}

/* Adds the terms of `x`, which nothing but the sum may read. */
static bool collect(const Rewrite *r, const Tensor *x, int depth, Sum *sum) {
    const Node *node = x->producer;
    if (!node || r->readers[x->id] != 1 || node->attributes.clamp.on || depth > 4 * MOST_TAPS)
        return false;
    if (node->op == OP_RESHAPE) return collect(r, node->inputs[0], depth + 1, sum);
    if (is_plain_add(node))
        return collect(r, node->inputs[0], depth + 1, sum) &&
               collect(r, node->inputs[1], depth + 1, sum);
    if (!is_pointwise(node) || sum->count == MOST_TAPS) return false;
    const Node *slice = tensor_made_by(tensor_before_reshapes(node->inputs[0]), OP_COPY);
    sum->taps[sum->count++] = (Tap){node, slice};
    return slice != NULL;
}

/* Whether two taps differ in nothing but their weights and where their slices start. */
static bool alike(const Tap *a, const Tap *b) {
    Tensor *x = a->slice->inputs[0], *y = b->slice->inputs[0];
    const CopyAttributes *p = &a->slice->attributes.copy, *q = &b->slice->attributes.copy;
    bool same = tensor_before_reshapes(x) == tensor_before_reshapes(y) &&
                shape_equal(x->shape, y->shape) && shape_equal(p->shape, q->shape) &&
                a->conv->attributes.conv.groups == b->conv->attributes.conv.groups;
    for (int i = 0; i < 2; i++)
        same &= shape_equal(a->conv->inputs[i]->shape, b->conv->inputs[i]->shape);
    for (int k = 0; same && k < p->shape.rank; k++)
        same = p->axis[k] == q->axis[k] &&
               (p->shape.dim[k] == 1 || (p->step[k] == q->step[k] && p->step[k] > 0));
    return same;
}

/* The slice's own axis that walks the source's `axis`. */
static int walker(const Tap *tap, int axis) {
    const CopyAttributes *copy = &tap->slice->attributes.copy;
    int k = 0;
    while (copy->axis[k] != axis) k++;
    return k;
}

static int32_t start_of(const Tap *tap, int axis) {
    return tap->slice->attributes.copy.start[walker(tap, axis)];
}

static int32_t step_of(const Tap *tap, int axis) {
    const CopyAttributes *copy = &tap->slice->attributes.copy;
    return copy->shape.dim[walker(tap, axis)] > 1 ? copy->step[walker(tap, axis)] : 1;
}

/* Gives the window's height or width the shifts along the source's `axis`, if there are any. Where
 * the slices are one cell long, any such axis of the image will do. */
static bool place_shifts(Sum *sum, int axis) {
    int32_t first = INT32_MAX, last = 0, gap = INT32_MAX;
    for (int t = 0; t < sum->count; t++) {
        first = MIN(first, start_of(&sum->taps[t], axis));
        last = MAX(last, start_of(&sum->taps[t], axis));
    }
    sum->first[axis] = first;
    if (first == last) return true;
    for (int t = 0; t < sum->count; t++)
        if (start_of(&sum->taps[t], axis) > first)
            gap = MIN(gap, start_of(&sum->taps[t], axis) - first);
    bool is_placed = false;
    for (int i = 0; i < IMAGE_AXES; i++) is_placed |= sum->source_axis[i] == axis;
    for (int i = 0; i < 2; i++) {
        if (sum->source_axis[1 + i] != (is_placed ? axis : -1)) continue;
        sum->source_axis[1 + i] = axis;
        sum->window.size[i] = (last - first) / gap + 1;
        sum->window.dilation[i] = gap;
        sum->window.stride[i] = step_of(&sum->taps[0], axis);
        return last - first < LIMIT_WINDOW && sum->window.stride[i] < LIMIT_WINDOW;
    }
    return false;
}

/* The tap's index in the window, or -1 if it lies between two. */
static int place_of(const Sum *sum, const Tap *tap) {
    int place = 0;
    for (int i = 0; i < 2; i++) {
        int axis = sum->source_axis[1 + i];
        int32_t shift = axis < 0 ? 0 : start_of(tap, axis) - sum->first[axis];
        if (shift % sum->window.dilation[i]) return -1;
        place = place * sum->window.size[i] + shift / sum->window.dilation[i];
    }
    return place;
}

static bool find_window(Sum *sum) {
    const Tap *tap = &sum->taps[0];
    const CopyAttributes *copy = &tap->slice->attributes.copy;
    Shape image = tap->conv->inputs[0]->shape;
    for (int t = 0; t < sum->count; t++)
        if (!alike(tap, &sum->taps[t])) return false;
    for (int i = 0; i < IMAGE_AXES; i++) {
        int k = link_reshaped_axis(image, i, copy->shape);
        if (k < 0 && image.dim[i] > 1) return false;
        sum->source_axis[i] = k < 0 ? -1 : copy->axis[k];
    }
    sum->window = window_of(1, 1);
    for (int axis = 0; axis < copy->shape.rank; axis++)
        if (!place_shifts(sum, axis)) return false;
    if ((int64_t)sum->window.size[0] * sum->window.size[1] != sum->count) return false;
    bool taken[MOST_TAPS] = {0};
    for (int t = 0; t < sum->count; t++) {
        int place = place_of(sum, &sum->taps[t]);
        if (place < 0 || taken[place]) return false;
        taken[place] = true;
    }
    return true;
}

/* One slice that covers those of all taps, as an image. */
static Tensor *covering_image(Rewrite *r, const Sum *sum) {
    const Tap *tap = &sum->taps[0];
    const Window *w = &sum->window;
    Tensor *x = rewrite_mapped(r, tap->slice->inputs[0]);
    Shape image = tap->conv->inputs[0]->shape;
    int32_t order[LIMIT_RANK];
    int rank = x->shape.rank, placed = 0;
    bool is_placed[LIMIT_RANK] = {0};
    for (int i = 0; i < IMAGE_AXES; i++) {
        int axis = sum->source_axis[i];
        if (axis < 0) continue;
        bool slides = (i == 1 || i == 2) && w->size[i - 1] > 1;
        if (slides)
            image.dim[i] = (image.dim[i] - 1) * w->stride[i - 1] +
                           (w->size[i - 1] - 1) * w->dilation[i - 1] + 1;
        x = build_slice(r->b, x, axis, sum->first[axis], image.dim[i],
                        slides ? 1 : step_of(tap, axis));
        order[placed++] = axis;
        is_placed[axis] = true;
    }
    for (int axis = 0; axis < rank; axis++) {
        if (is_placed[axis]) continue;
        x = build_slice(r->b, x, axis, sum->first[axis], 1, 1);
        order[placed++] = axis;
    }
    return build_reshape(r->b, build_transpose(r->b, x, order, rank), image);
}

static Tensor *merge(Rewrite *r, const Node *node, Tensor **inputs) {
    (void)inputs;
    if (!is_plain_add(node)) return NULL;
    Sum sum = {0};
    if (!collect(r, node->inputs[0], 0, &sum) || !collect(r, node->inputs[1], 0, &sum) ||
        !find_window(&sum))
        return NULL;
    Builder *b = r->b;
    Tensor *slabs[MOST_TAPS], *bias = NULL;
    for (int t = sum.count - 1; t >= 0; t--) {
        const Node *conv = sum.taps[t].conv;
        slabs[place_of(&sum, &sum.taps[t])] = conv->inputs[1];
        if (conv->input_count > 2)
            bias = bias ? build_add(b, bias, conv->inputs[2]) : conv->inputs[2];
        rewrite_merge_origin(r, conv);
    }
    const Node *conv = sum.taps[0].conv;
    Shape shape = conv->inputs[1]->shape;
    memcpy(&shape.dim[1], sum.window.size, sizeof sum.window.size);
    Tensor *weights = build_reshape(b, build_concat(b, slabs, sum.count, 1), shape);
    Attributes attributes = {
        .clamp = node->attributes.clamp,
        .conv = {.window = sum.window, .groups = conv->attributes.conv.groups}};
    Tensor *y = build_conv(b, covering_image(r, &sum), weights, bias, attributes);
    return build_reshape(b, y, node->outputs[0]->shape);
}

const Graph *merge_taps(Region *region, const Graph *graph, const PassOptions *options,
                        Error *error) {
    (void)options;
    static const Rewriter rewriter = {.rule = merge};
    return rewrite_graph(region, graph, &rewriter, NULL, error);
}
