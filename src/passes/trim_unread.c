/* Removes the positions that never reach an output. Going backward, each axis of each tensor gets
 * the least arithmetic progression that holds every index read. Going forward, each node computes
 * just those, from inputs that hold just theirs. In a dilated network with one output frame, this
 * turns each dilation into a stride. */
#include "passes/trim_unread.h"

#include "base/arithmetic.h"
#include "ops/lower.h"
#include "passes/link.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <stdlib.h>

/* first, first + step, ..., last. A lone index may have step 0. Otherwise the step also reaches the
 * padding that is read, so that a window can be restated in units of it. */
typedef struct {
    int64_t first, last, step;
} Span;

typedef struct {
    bool is_read;
    Span axes[LIMIT_RANK];
} Part;

static int32_t span_count(Span span) {
    return (int32_t)((span.last - span.first) / MAX(span.step, 1) + 1);
}

static Part whole(Shape shape) {
    Part part = {.is_read = true};
    for (int axis = 0; axis < shape.rank; axis++)
        part.axes[axis] = (Span){0, shape.dim[axis] - 1, 1};
    return part;
}

static Shape part_shape(const Part *part, Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = span_count(part->axes[axis]);
    return shape;
}

/* The indices below `size` that `out` reads through a link. False if there are none. */
static bool project(Span out, const Link *link, int32_t size, Span *in) {
    int64_t a = link->start + out.first * link->step, b = link->start + out.last * link->step;
    int64_t first = MIN(a, b), last = MAX(a, b) + (link->taps - 1) * link->dilation;
    int64_t step = common_divisor(a == b ? 0 : out.step * llabs(link->step),
                                  link->taps > 1 ? link->dilation : 0);
    if (first < 0) first += round_up(-first, MAX(step, 1)) * (step > 0);
    if (last >= size) last -= round_up(last + 1 - size, MAX(step, 1)) * (step > 0);
    *in = (Span){first, last, step};
    return first >= 0 && last < size && first <= last;
}

static void require(Part *parts, const Tensor *tensor, const Part *wanted) {
    if (tensor_is_fixed(tensor)) return;
    Part *part = &parts[tensor->id];
    if (!part->is_read) *part = *wanted;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        Span a = part->axes[axis], b = wanted->axes[axis];
        part->axes[axis] =
            (Span){MIN(a.first, b.first), MAX(a.last, b.last),
                   common_divisor(common_divisor(a.step, b.step), llabs(a.first - b.first))};
    }
}

static void require_whole(Part *parts, const Tensor *tensor) {
    Part all = whole(tensor->shape);
    require(parts, tensor, &all);
}

/* A node computes all of an axis that it cannot cut, or of which only padding is wanted. */
static void widen_to_computable(const Node *node, Part *out) {
    Shape shape = node->outputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        Link link;
        Span in;
        if (link_find(node, axis, 0, &link) &&
            (link.axis < 0 || node->op == OP_CONCAT ||
             project(out->axes[axis], &link, node->inputs[0]->shape.dim[link.axis], &in)))
            continue;
        out->axes[axis] = whole(shape).axes[axis];
    }
}

/* What `out` needs of one input. Only a piece of a concatenation can be left unread. */
static Part needed_of(const Node *node, const Part *out, int input) {
    Shape shape = node->inputs[input]->shape;
    Part in = whole(shape);
    for (int axis = 0; axis < node->outputs[0]->shape.rank; axis++) {
        Link link;
        Span span;
        if (!link_find(node, axis, input, &link) || link.axis < 0) continue;
        if (project(out->axes[axis], &link, shape.dim[link.axis], &span))
            in.axes[link.axis] = span;
        else if (node->op == OP_CONCAT)
            in.is_read = false;
    }
    return in;
}

/* By tensor id, the part that is computed. */
static Part *find_parts(Region *region, const Graph *graph) {
    Part *parts = NEW_ARRAY(region, Part, graph->tensors.count);
    for (int i = 0; i < graph->tensors.count; i++) {
        const Tensor *tensor = graph->tensors.items[i];
        if (!tensor->producer || tensor->producer->op == OP_SCAN) require_whole(parts, tensor);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        require_whole(parts, graph->outputs.items[i].tensor);
    for (int i = 0; i < graph->updates.count; i++)
        require_whole(parts, graph->updates.items[i].next);
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.items[n];
        if (node->op == OP_SCAN) {
            for (int i = 0; i < node->input_count; i++) require_whole(parts, node->inputs[i]);
            continue;
        }
        Part *out = &parts[node->outputs[0]->id];
        if (out->is_read) widen_to_computable(node, out);
        for (int i = 0; out->is_read && i < node->input_count; i++) {
            Part in = needed_of(node, out, i);
            if (in.is_read) require(parts, node->inputs[i], &in);
        }
    }
    return parts;
}

static Part held_part(const Part *parts, const Tensor *tensor) {
    return tensor_is_fixed(tensor) ? whole(tensor->shape) : parts[tensor->id];
}

static bool is_whole(const Part *parts, const Tensor *tensor) {
    Part part = held_part(parts, tensor);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (span_count(part.axes[axis]) != tensor->shape.dim[axis] || part.axes[axis].step > 1)
            return false;
    return part.is_read;
}

/* The link between what is computed of the output and what is held of the input. */
static Link restate(Link link, Span out, Span held) {
    int64_t unit = MAX(held.step, 1);
    link.start = (link.start + out.first * link.step - held.first) / unit;
    link.step = out.first == out.last ? 1 : link.step * out.step / unit;
    link.dilation = link.taps > 1 ? link.dilation / unit : 1;
    return link;
}

/* Slices off what the node could not skip by itself, and adjusts the link to that. A copy skips
 * anything, and a window steps over rows, but it starts at the first and ends near the last. */
static Tensor *fit_input(Builder *b, const Node *node, Tensor *x, int32_t outputs, Link *link) {
    if (node->op == OP_COPY || link_is_framing(node, link->axis) || builder_failed(b)) return x;
    int32_t size = x->shape.dim[link->axis];
    if ((node->op == OP_CONV || node->op == OP_POOL) && link->axis > 0) {
        int64_t first = MAX(link->start, 0);
        int64_t end =
            link->start + (outputs - 1) * link->step + (link->taps - 1) * link->dilation + 1;
        if (!first && size - end < link->step) return x;
        link->start -= first;
        return build_slice(b, x, link->axis, first, MIN(end, size) - first, 1);
    }
    Span read;
    project((Span){0, outputs - 1, 1}, link, size, &read);
    x = build_slice(b, x, link->axis, read.first, span_count(read), link->step);
    link->start = (link->start - read.first) / link->step;
    link->step = 1;
    return x;
}

/* A reshape is free, so it passes on all that its input holds. */
static void widen_reshape(const Node *node, Part *parts) {
    Part held = held_part(parts, node->inputs[0]);
    for (int axis = 0; axis < node->outputs[0]->shape.rank; axis++) {
        Link link;
        if (link_find(node, axis, 0, &link))
            parts[node->outputs[0]->id].axes[axis] = held.axes[link.axis];
    }
}

static Tensor *trim_node(Rewrite *r, const Node *node, Tensor **inputs) {
    if (r->in_body) return NULL;
    Part *parts = r->context;
    const Part *out = &parts[node->outputs[0]->id];
    if (!out->is_read) return build_scalar(r->b, 0);
    if (node->op == OP_RESHAPE) widen_reshape(node, parts);
    bool unchanged = is_whole(parts, node->outputs[0]);
    for (int i = 0; i < node->input_count; i++) unchanged &= is_whole(parts, node->inputs[i]);
    if (unchanged) return NULL;

    Shape shape = part_shape(out, node->outputs[0]->shape);
    Link links[LIMIT_RANK] = {0};
    Tensor **kept = NEW_ARRAY(r->b->region, Tensor *, node->input_count);
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!needed_of(node, out, i).is_read) continue;
        Part held = held_part(parts, node->inputs[i]);
        Tensor *x = inputs[i];
        for (int axis = 0; axis < shape.rank; axis++) {
            Link link;
            if (!link_find(node, axis, i, &link) || link.axis < 0) continue;
            link = restate(link, out->axes[axis], held.axes[link.axis]);
            x = fit_input(r->b, node, x, shape.dim[axis], &link);
            if (i == 0) links[axis] = link;
        }
        kept[count++] = x;
    }
    return link_rebuild(r->b, node, kept, count, shape, links);
}

const Graph *trim_all_unread(Region *region, const Graph *graph, Error *error) {
    Region *scratch = region_child(region);
    Part *parts = find_parts(scratch, graph);
    bool trims = false;
    for (int n = 0; n < graph->nodes.count; n++)
        trims |= !is_whole(parts, graph->nodes.items[n]->outputs[0]);
    static const Rewriter rewriter = {.rule = trim_node};
    if (trims) graph = rewrite_graph(region, graph, &rewriter, parts, error);
    region_free(scratch);
    return graph;
}

/* In multiplications, of which writing an element is worth a few. */
static double work(const Graph *graph) {
    enum { PER_ELEMENT = 4 };
    double total = 0;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        double elements = (double)tensor_count(node->outputs[0]);
        if (node->op == OP_CONV) total += (double)conv_macs(node);
        if (node->op == OP_MATMUL) total += elements * shape_last(node->inputs[0]->shape);
        if (node->op != OP_RESHAPE) total += PER_ELEMENT * elements;
    }
    return total;
}

const Graph *trim_unread(Region *region, const Graph *graph, const PassOptions *options,
                         Error *error) {
    (void)options;
    const Graph *trimmed = trim_all_unread(region, graph, error);
    return !trimmed || work(trimmed) < work(graph) ? trimmed : graph;
}
