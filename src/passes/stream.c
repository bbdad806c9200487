/* Turns a model of a window of frames into one that takes a frame a call.
 *
 * Where every layer treats all times alike, index i of a tensor in this window is what its last
 * index was some calls ago. So each node computes only its last index, and a tensor whose earlier
 * ones are read keeps its latest values in a ring. A tensor with one index left, or none, is simply
 * the present window's, and what follows it stays as it is.
 *
 * The graph is first trimmed to the outputs' last frame. That removes the padding which this frame
 * does not depend on, as in a causal network; padding that is left would give other results. */
#include "base/arithmetic.h"
#include "passes/link.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/trim_unread.h"

typedef struct {
    int axis;       /* of time; -1 if it has none, or only one index along it */
    int64_t period; /* calls between an index and the next */
    /* A reshape or slice shares its source's ring: its last index is the owner's of `delay` calls
     * ago. */
    Tensor *owner;
    int64_t delay;
    int64_t slots;           /* of its own ring, the present frame included */
    Tensor *ring, *position; /* in the new graph: with the present frame, and that frame's slot */
} Timeline;

typedef struct {
    int64_t slots;
    Tensor *position;
} Counter;

typedef struct {
    Region *region;
    Error *error;
    int axis;        /* the user's, for the inputs */
    int32_t frames;  /* in the window */
    Timeline *lines; /* by tensor id */
    LIST(Counter) counters;
} Stream;

static Timeline *line_of(const Stream *s, const Tensor *tensor) {
    bool timed = !tensor_is_fixed(tensor) && s->lines[tensor->id].axis >= 0;
    return timed ? &s->lines[tensor->id] : NULL;
}

static int32_t size_along(const Tensor *tensor, int axis) {
    axis += axis < 0 ? tensor->shape.rank : 0;
    return axis >= 0 && axis < tensor->shape.rank ? tensor->shape.dim[axis] : 0;
}

/* The inputs that are as long as the window are streamed. */
static void start_timelines(Stream *s, const Graph *graph) {
    s->lines = NEW_ARRAY(s->region, Timeline, graph->tensors.count);
    for (int i = 0; i < graph->tensors.count; i++) s->lines[i].axis = -1;
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *x = graph->inputs.items[i].tensor;
        if (size_along(x, s->axis) != s->frames) continue;
        s->lines[x->id] = (Timeline){
            .axis = s->axis + (s->axis < 0 ? x->shape.rank : 0), .period = 1, .owner = x};
    }
}

/* The output's axis that walks an input's time, or -1. */
static int axis_along_time(const Stream *s, const Node *node, int input, Link *link) {
    const Timeline *line = line_of(s, node->inputs[input]);
    for (int axis = 0; line && axis < node->outputs[0]->shape.rank; axis++)
        if (link_find(node, axis, input, link) && link->axis == line->axis) return axis;
    return -1;
}

static const Graph *keep_last_frames(Stream *s, const Graph *graph) {
    start_timelines(s, graph);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++) {
            Link link;
            int axis = axis_along_time(s, node, i, &link);
            if (axis >= 0 && node->outputs[0]->shape.dim[axis] > 1)
                s->lines[node->outputs[0]->id].axis = axis;
        }
    }
    Rewrite *r = rewrite_begin(s->region, graph, NULL, NULL, s->error);
    for (int i = 0; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count; i++) {
        const Port *port = &graph->outputs.items[i];
        const Timeline *line = line_of(s, port->tensor);
        Tensor *y = rewrite_mapped(r, port->tensor);
        if (line)
            y = build_slice(r->b, y, line->axis, size_along(port->tensor, line->axis) - 1, 1, 1);
        rewrite_output(r, port, y);
    }
    graph = rewrite_finish(r);
    return graph ? trim_all_unread(s->region, graph, s->error) : NULL;
}

static bool is_vector(const Tensor *tensor) {
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dim[axis] == tensor_count(tensor)) return true;
    return false;
}

/* A head takes its window from a ring: a reduction over time, a flattening, or a dense layer on a
 * sequence of single numbers. */
static bool summarises_time(const Node *node) {
    return node->op == OP_REDUCE || (node->op == OP_RESHAPE && is_vector(node->outputs[0])) ||
           (node->op == OP_CONV && is_vector(node->inputs[0]));
}

/* The indices along an input's time that the output's last index reads: `taps` from `start`. */
static Link last_read(const Stream *s, const Node *node, int input) {
    const Tensor *x = node->inputs[input];
    Link link;
    int axis = axis_along_time(s, node, input, &link), time = line_of(s, x)->axis;
    if (axis < 0) return (Link){time, 0, 1, x->shape.dim[time], 1};
    link.start += (node->outputs[0]->shape.dim[axis] - 1) * link.step;
    return link;
}

static int64_t calls_ago(const Timeline *line, const Tensor *tensor, int64_t index) {
    return line->delay + (tensor->shape.dim[line->axis] - 1 - index) * line->period;
}

static bool is_present_frame(const Tensor *tensor, const Link *read) {
    return read->taps == 1 && read->start == tensor->shape.dim[read->axis] - 1;
}

#define MIXES_TIME                                                                             \
    "it mixes all of time\n  end the model before it with --cut-output-tensors, or if it has " \
    "a state of its own, export it for one step and use --state OUT=IN"

/* Why one input that has time stops the node from streaming, or NULL. */
static const char *follow_input(Stream *s, const Node *node, int input, int *time) {
    Tensor *x = node->inputs[input], *y = node->outputs[0];
    const Timeline *line = line_of(s, x);
    Link link;
    int axis = axis_along_time(s, node, input, &link);
    if (axis < 0 && node->op == OP_RESHAPE && !summarises_time(node))
        return "it splits time, or folds it into another axis\n"
               "  stream along an axis that stays whole through the model";
    if (axis < 0 ? !summarises_time(node) : *time >= 0 && *time != axis) return MIXES_TIME;
    Link read = last_read(s, node, input);
    if (axis >= 0 && (link.start < 0 ||
                      read.start + (read.taps - 1) * read.dilation >= x->shape.dim[line->axis]))
        return node->op == OP_CONCAT
                   ? "it joins pieces along time, so its result depends on where the window ends"
                   : "it reads padding at an end of the window, where a stream has real frames\n"
                     "  use 'valid' padding along time, or 'causal' padding with a window that "
                     "covers the receptive field";
    Timeline *owner = &s->lines[line->owner->id], *out = &s->lines[y->id];
    if (!is_present_frame(x, &read))
        owner->slots = MAX(owner->slots, calls_ago(line, x, read.start) + 1);
    *time = axis;
    if (axis < 0 || y->shape.dim[axis] == 1) return NULL;
    if (link.step <= 0) return "it reverses or repeats time";
    if (out->axis >= 0 && out->period != line->period * link.step)
        return "it combines sequences that move at different rates";
    *out = (Timeline){.axis = axis, .period = line->period * link.step, .owner = y};
    bool same_frames = node->op == OP_RESHAPE || node->op == OP_COPY;
    for (int k = 0; node->op == OP_COPY && k < y->shape.rank; k++) {
        const CopyAttributes *copy = &node->attributes.copy;
        same_frames &= y->shape.rank == x->shape.rank && copy->axis[k] == k &&
                       (k == axis || (copy->step[k] == 1 && y->shape.dim[k] == x->shape.dim[k]));
    }
    if (same_frames) out->owner = line->owner, out->delay = calls_ago(line, x, read.start);
    return NULL;
}

/* Sets the output's timeline, and sizes the inputs' rings. Returns why it cannot, or NULL. */
static const char *follow_node(Stream *s, const Node *node) {
    int time = -1;
    for (int i = 0; i < node->input_count; i++) {
        const char *obstacle = line_of(s, node->inputs[i]) ? follow_input(s, node, i, &time) : NULL;
        if (obstacle) return obstacle;
    }
    for (int i = 0; line_of(s, node->outputs[0]) && i < node->input_count; i++) {
        Link link;
        if (line_of(s, node->inputs[i])) continue;
        if (!tensor_is_fixed(node->inputs[i]))
            return "it combines every frame with a value that can change with each window";
        if (link_find(node, time, i, &link) && link.axis >= 0)
            return "it has a constant for each position in the window";
    }
    return NULL;
}

/* Rings of one size share a counter. */
static Tensor *ring_position(Stream *s, Builder *b, int64_t slots) {
    for (int i = 0; i < s->counters.count; i++)
        if (s->counters.items[i].slots == slots) return s->counters.items[i].position;
    Tensor *position = build_state(b, build_filled(b, TYPE_I32, SHAPE(1), NO_QUANT, 0));
    Tensor *next = build_binary_scalar(b, BINARY_ADD, position, 1);
    build_update(b, position, build_binary_scalar(b, BINARY_REMAINDER, next, (double)slots));
    LIST_PUSH(s->region, s->counters, (Counter){slots, position});
    return position;
}

static void build_ring(Rewrite *r, Timeline *line) {
    Builder *b = r->b;
    Tensor *frame = build_reshape(b, rewrite_mapped(r, line->owner), SHAPE(1, -1));
    Shape shape = SHAPE((int32_t)line->slots, shape_last(frame->shape));
    Tensor *state =
        build_state(b, build_filled(b, frame->type, shape, frame->quant, frame->quant.zero));
    line->position = ring_position(r->context, b, line->slots);
    line->ring =
        build_node(b, OP_SCATTER, &(Attributes){0}, (Tensor *[]){state, line->position, frame}, 3);
    build_update(b, state, line->ring);
}

/* A slot below 0 counts from the ring's end, which is the wrapping. */
static Tensor *recall(Rewrite *r, const Tensor *x, const Link *read) {
    Stream *s = r->context;
    Builder *b = r->b;
    const Timeline *line = line_of(s, x);
    Timeline *owner = &s->lines[line->owner->id];
    if (!owner->ring) build_ring(r, owner);
    int64_t *ages = NEW_ARRAY(s->region, int64_t, read->taps);
    for (int64_t j = 0; j < read->taps; j++)
        ages[j] = calls_ago(line, x, read->start + j * read->dilation);
    Tensor *slots = build_sub(b, owner->position, build_ints(b, TYPE_I32, ages, (int)read->taps));
    Tensor *frames =
        build_node(b, OP_GATHER, &(Attributes){0}, (Tensor *[]){owner->ring, slots}, 2);
    Shape shape = x->shape;
    shape.dim[line->axis] = (int32_t)read->taps;
    frames = build_reshape(
        b, frames, SHAPE(shape.dim[line->axis], (int32_t)shape_product(shape, 0, line->axis), -1));
    return build_reshape(b, build_move_axis(b, frames, 0, 1), shape);
}

static Tensor *stream_node(Rewrite *r, const Node *node, Tensor **inputs) {
    if (r->in_body) return NULL;
    const Stream *s = r->context;
    Shape shape = node->outputs[0]->shape;
    Link links[LIMIT_RANK] = {0}, link;
    Tensor **frames = NEW_ARRAY(s->region, Tensor *, node->input_count);
    bool timed = false;
    for (int i = 0; i < node->input_count; i++) {
        frames[i] = inputs[i];
        if (!line_of(s, node->inputs[i])) continue;
        timed = true;
        Link read = last_read(s, node, i);
        if (!is_present_frame(node->inputs[i], &read))
            frames[i] = recall(r, node->inputs[i], &read);
        int axis = axis_along_time(s, node, i, &link);
        if (axis < 0) continue;
        shape.dim[axis] = 1;
        links[axis] = (Link){read.axis, 0, 1, read.taps, 1};
    }
    return timed ? link_rebuild(r->b, node, frames, node->input_count, shape, links) : NULL;
}

static const Graph *build_stream(Stream *s, const Graph *graph) {
    static const Rewriter rewriter = {.rule = stream_node};
    Rewrite *r = rewrite_begin(s->region, graph, &rewriter, s, s->error);
    for (int i = 0; i < graph->inputs.count; i++) {
        Port port = graph->inputs.items[i];
        Tensor frame = *port.tensor;
        if (line_of(s, &frame)) frame.shape.dim[line_of(s, &frame)->axis] = 1, frame.name = NULL;
        port.tensor = &frame;
        rewrite_input(r, &port);
    }
    rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count; i++)
        rewrite_output(r, &graph->outputs.items[i],
                       rewrite_mapped(r, graph->outputs.items[i].tensor));
    return rewrite_finish(r);
}

static bool find_window(Stream *s, const Graph *graph) {
    if (graph->updates.count)
        return FAIL(s->error, "--stream: the model already keeps a state from call to call\n"
                              "  run it on one frame at a time, with --input-shape if need be");
    for (int i = 0; i < graph->inputs.count; i++)
        s->frames = MAX(s->frames, size_along(graph->inputs.items[i].tensor, s->axis));
    if (s->frames > 1) return true;
    if (!graph->inputs.count) return FAIL(s->error, "--stream: the model has no inputs");
    const Port *port = &graph->inputs.items[0];
    return FAIL(s->error,
                "--stream %d: input '%.200s' is %s, with no window of frames on that axis\n"
                "  give the axis of time, counting from 0",
                s->axis, port->name, shape_text(s->region, port->tensor->shape));
}

const Graph *stream(Region *region, const Graph *graph, const PassOptions *options, Error *error) {
    if (!options->streams) return graph;
    Stream s = {.region = region, .error = error, .axis = options->stream_axis};
    if (!find_window(&s, graph) || !(graph = keep_last_frames(&s, graph))) return NULL;
    start_timelines(&s, graph);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        const char *obstacle = follow_node(&s, node);
        if (!obstacle) continue;
        error_set(error, "--stream %d: %s cannot be streamed: %s", s.axis,
                  node->origin ? layer_text(region, node->origin->layer) : "a layer", obstacle);
        return NULL;
    }
    return build_stream(&s, graph);
}
