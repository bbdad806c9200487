/* The graph is first trimmed to the outputs' last frame. That removes the padding which this frame
 * does not depend on, as in a causal network. A layer that still cannot follow the window, as one
 * that reads padding cannot, takes the whole of it. */
#include "passes/timeline.h"

#include "base/arithmetic.h"
#include "passes/rewrite.h"
#include "passes/trim_unread.h"

#define MIXES_TIME                                                                                \
    "it mixes all of time\n  run the model on whole windows, or if the layer has a state of its " \
    "own, export it for one step and use --state OUT=IN"

const Timeline *timeline_of(const Timing *t, const Tensor *tensor) {
    bool timed = !tensor_is_fixed(tensor) && t->lines[tensor->id].axis >= 0;
    return timed ? &t->lines[tensor->id] : NULL;
}

static int32_t size_along(const Tensor *tensor, int axis) {
    axis += axis < 0 ? tensor->shape.rank : 0;
    return axis >= 0 && axis < tensor->shape.rank ? tensor->shape.dim[axis] : 0;
}

static int64_t common_multiple(int64_t a, int64_t b) {
    return MIN(size_mul(a / common_divisor(a, b), b), INT32_MAX);
}

/* The inputs that are as long as the window are streamed. The first window starts with the first
 * call, so if it is no whole number of hops, each ends a little before its call does. */
static void start_timelines(Timing *t) {
    const Graph *graph = t->graph;
    t->lines = NEW_ARRAY(t->region, Timeline, graph->tensors.count);
    t->windowed = NEW_ARRAY(t->region, bool, graph->tensors.count);
    for (int i = 0; i < graph->tensors.count; i++) t->lines[i].axis = -1;
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *x = graph->inputs.items[i].tensor;
        if (size_along(x, t->axis) != t->frames) continue;
        t->lines[x->id] = (Timeline){t->axis + (t->axis < 0 ? x->shape.rank : 0), 1, x,
                                     round_up(t->frames, t->hop) - t->frames};
    }
}

static bool is_sliced(const Node *node, int input) {
    const ScanAttributes *scan = &node->attributes.scan;
    return input >= scan->carried && input < scan->carried + scan->sliced;
}

int timing_axis(const Timing *t, const Node *node, int input, Link *link) {
    const Timeline *line = timeline_of(t, node->inputs[input]);
    if (line && node->op == OP_SCAN) {
        *link = (Link){0, 0, 1, 1, 1};
        return is_sliced(node, input) && !line->axis && !node->attributes.scan.reverse ? 0 : -1;
    }
    for (int axis = 0; line && axis < node->outputs[0]->shape.rank; axis++)
        if (link_find(node, axis, input, link) && link->axis == line->axis) return axis;
    return -1;
}

static int32_t steps_of(const Node *node, int axis) {
    return node->op == OP_SCAN ? node->attributes.scan.trips : node->outputs[0]->shape.dim[axis];
}

/* A loop's carried values have none. */
static void set_timelines(Timing *t, const Node *node, int axis, int64_t period) {
    int first = node->op == OP_SCAN ? node->attributes.scan.carried : 0;
    for (int k = first; k < node->output_count && steps_of(node, axis) > 1; k++)
        t->lines[node->outputs[k]->id] = (Timeline){axis, period, node->outputs[k], 0};
}

static int64_t slowest_period(const Timing *t) {
    int64_t period = 1;
    for (int id = 0; id < t->graph->tensors.count; id++)
        if (t->lines[id].axis >= 0) period = common_multiple(period, t->lines[id].period);
    return period;
}

/* Follows time through the graph as it is written, past any obstacle. */
static void sketch_timelines(Timing *t) {
    start_timelines(t);
    for (int n = 0; n < t->graph->nodes.count; n++) {
        const Node *node = t->graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++) {
            Link link;
            int axis = timing_axis(t, node, i, &link);
            if (axis < 0) continue;
            int64_t period = timeline_of(t, node->inputs[i])->period * MAX(link.step, 1);
            set_timelines(t, node, axis, MIN(period, INT32_MAX));
        }
    }
}

static const Graph *keep_last_frames(const Timing *t, Error *error) {
    const Graph *graph = t->graph;
    Rewrite *r = rewrite_begin(t->region, graph, NULL, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count; i++) {
        const Port *port = &graph->outputs.items[i];
        const Timeline *line = timeline_of(t, port->tensor);
        Tensor *y = rewrite_mapped(r, port->tensor);
        if (line)
            y = build_slice(r->b, y, line->axis, size_along(port->tensor, line->axis) - 1, 1, 1);
        rewrite_output(r, port, y);
    }
    graph = rewrite_finish(r);
    return graph ? trim_all_unread(t->region, graph, error) : NULL;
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

Link timing_last_read(const Timing *t, const Node *node, int input) {
    const Tensor *x = node->inputs[input];
    int time = timeline_of(t, x)->axis;
    Link link;
    int axis = t->windowed[node->outputs[0]->id] ? -1 : timing_axis(t, node, input, &link);
    if (axis < 0) return (Link){time, 0, 1, x->shape.dim[time], 1};
    link.start += (steps_of(node, axis) - 1) * link.step;
    return link;
}

int64_t timing_age(const Timing *t, const Tensor *tensor, int64_t index) {
    const Timeline *line = timeline_of(t, tensor);
    return line->delay + (tensor->shape.dim[line->axis] - 1 - index) * line->period;
}

static const char *padding_obstacle(const Node *node) {
    if (node->op == OP_CONCAT)
        return "it joins pieces along time, so its result depends on where the window ends";
    if (node->op == OP_FFT)
        return "it reads padding at an end of the window, where a stream has real samples\n"
               "  make the frames without padding, as with center=False";
    return "it reads padding at an end of the window, where a stream has real frames\n"
           "  use 'valid' padding along time, or 'causal' padding with a window that covers the "
           "receptive field";
}

/* The output's axis of time and its period, as the inputs so far have them. */
typedef struct {
    int axis;
    int64_t period;
} Motion;

/* Why one input that has time stops the node from streaming, or NULL. */
static const char *follow_input(const Timing *t, const Node *node, int input, Motion *motion) {
    const Timeline *line = timeline_of(t, node->inputs[input]);
    Link link, read = timing_last_read(t, node, input);
    int axis = timing_axis(t, node, input, &link);
    if (axis < 0 && node->op == OP_RESHAPE)
        return "it splits time, or folds it into another axis\n"
               "  stream along an axis that stays whole through the model";
    if (axis < 0 && link_is_framing(node, line->axis)) return padding_obstacle(node);
    if (axis < 0 || (motion->axis >= 0 && motion->axis != axis)) return MIXES_TIME;
    int64_t last = read.start + (read.taps - 1) * read.dilation;
    if (link.start < 0 || last >= node->inputs[input]->shape.dim[line->axis])
        return padding_obstacle(node);
    if (steps_of(node, axis) > 1 && link.step <= 0) return "it reverses or repeats time";
    if (steps_of(node, axis) > 1 && motion->axis >= 0 && motion->period != line->period * link.step)
        return "it combines sequences that move at different rates";
    *motion = (Motion){axis, line->period * link.step};
    return NULL;
}

/* Marks, by id, all that is made from what is marked. */
static void spread(const Graph *graph, bool *marked) {
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        for (int i = 0; i < node->input_count; i++)
            for (int k = 0; k < node->output_count && !tensor_is_fixed(node->inputs[i]); k++)
                marked[node->outputs[k]->id] |= marked[node->inputs[i]->id];
    }
}

/* Whether a loop carries something that the sequence has no part in. */
static bool counts_steps(Region *region, const Node *node) {
    const Graph *body = node->attributes.scan.body;
    bool *fed = NEW_ARRAY(region, bool, body->tensors.count), counts = false;
    for (int i = 0; i < node->input_count; i++)
        fed[body->inputs.items[i].tensor->id] = is_sliced(node, i);
    spread(body, fed);
    for (int i = 0; i < node->attributes.scan.carried; i++) {
        const Tensor *next = body->outputs.items[i].tensor;
        counts |= tensor_is_fixed(next) || !fed[next->id];
    }
    return counts;
}

static const char *follow_others(const Timing *t, const Node *node, int axis) {
    for (int i = 0; steps_of(node, axis) > 1 && i < node->input_count; i++) {
        Link link;
        if (timeline_of(t, node->inputs[i])) continue;
        if (!tensor_is_fixed(node->inputs[i]))
            return "it combines every frame with a value that can change with each window";
        if (node->op == OP_SCAN ? is_sliced(node, i)
                                : link_find(node, axis, i, &link) && link.axis >= 0)
            return "it has a constant for each position in the window";
    }
    return node->op == OP_SCAN && counts_steps(t->region, node)
               ? "it counts its steps from the window's start"
               : NULL;
}

/* Whether a node's result is some of its input's frames, as they are. */
static bool shows_frames(const Node *node, int axis) {
    const CopyAttributes *copy = &node->attributes.copy;
    Shape in = node->inputs[0]->shape;
    bool shows = node->op == OP_RESHAPE || node->op == OP_COPY;
    for (int k = 0; node->op == OP_COPY && k < in.rank; k++)
        shows &= copy->axis[k] == k &&
                 (k == axis || (copy->step[k] == 1 && copy->shape.dim[k] == in.dim[k]));
    return shows;
}

/* Sets the outputs' timelines. Returns why it cannot, or NULL. */
static const char *follow_node(Timing *t, const Node *node) {
    Motion motion = {-1, 0};
    for (int i = 0; i < node->input_count; i++) {
        const char *obstacle =
            timeline_of(t, node->inputs[i]) ? follow_input(t, node, i, &motion) : NULL;
        if (obstacle) return obstacle;
    }
    const char *obstacle = motion.axis < 0 ? NULL : follow_others(t, node, motion.axis);
    t->windowed[node->outputs[0]->id] = motion.axis < 0;
    if (motion.axis < 0 || obstacle) return obstacle;
    set_timelines(t, node, motion.axis, motion.period);
    Timeline *out = &t->lines[node->outputs[0]->id];
    if (out->axis >= 0 && shows_frames(node, motion.axis)) {
        out->owner = timeline_of(t, node->inputs[0])->owner;
        out->delay = timing_age(t, node->inputs[0], timing_last_read(t, node, 0).start);
    }
    return NULL;
}

static bool carries_state(const Timing *t, const Node *node) {
    return node->op == OP_SCAN && node->attributes.scan.carried &&
           !t->windowed[node->outputs[0]->id];
}

/* A loop that carries its state on, beside one that starts anew in each window, as the two halves
 * of a bidirectional layer would. NULL if there is none. */
static const Node *find_lopsided(const Timing *t) {
    const Graph *graph = t->graph;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (!carries_state(t, node)) continue;
        bool *follows = NEW_ARRAY(t->region, bool, graph->tensors.count);
        for (int k = 0; k < node->output_count; k++) follows[node->outputs[k]->id] = true;
        spread(graph, follows);
        for (int k = 0; k < graph->nodes.count; k++) {
            const Node *other = graph->nodes.items[k];
            int id = other->outputs[0]->id;
            if (other->op == OP_SCAN && t->windowed[id] && !follows[id]) return node;
        }
    }
    return NULL;
}

static bool is_heavy(OpKind op) {
    return op == OP_CONV || op == OP_POOL || op == OP_MATMUL || op == OP_FFT || op == OP_SCAN;
}

/* `barred` loops, by id, take whole windows. Returns whether streaming saves any real work. */
static bool follow_graph(Timing *t, const bool *barred) {
    bool saves = false;
    start_timelines(t);
    t->streaming = (Streaming){0};
    for (int n = 0; n < t->graph->nodes.count; n++) {
        const Node *node = t->graph->nodes.items[n];
        int id = node->outputs[0]->id;
        const char *obstacle = barred[id] ? MIXES_TIME : follow_node(t, node);
        t->windowed[id] |= obstacle != NULL;
        saves |= !t->windowed[id] && is_heavy(node->op);
        t->streaming.remembers |= carries_state(t, node);
        if (!obstacle || t->streaming.reason || summarises_time(node)) continue;
        t->streaming.windowed = node->origin ? node->origin->layer : NULL;
        t->streaming.reason = obstacle;
    }
    return saves;
}

static bool find_window(Timing *t, Error *error) {
    const Graph *graph = t->graph;
    if (graph->updates.count)
        return FAIL(error, "--stream: the model already keeps a state from call to call\n"
                           "  run it on one frame at a time, with --input-shape if need be");
    if (!graph->inputs.count) return FAIL(error, "--stream: the model has no inputs");
    for (int i = 0; i < graph->inputs.count; i++)
        t->frames = MAX(t->frames, size_along(graph->inputs.items[i].tensor, t->axis));
    const Port *port = &graph->inputs.items[0];
    if (t->frames <= 1)
        return FAIL(error,
                    "--stream %d: input '%.200s' is %s, with no window of frames on that axis\n"
                    "  give the axis of time, counting from 0",
                    t->axis, port->name, shape_text(t->region, port->tensor->shape));
    return t->hop <= t->frames ||
           FAIL(error, "--hop %d is longer than the window, which has %d frames", t->hop,
                t->frames);
}

/* Trimming turns dilations into strides, so `strides` are those of the graph as it was written. A
 * recurrent layer has one state, so it can follow only one sequence of steps. */
static bool find_interval(Timing *t, int64_t strides, Error *error) {
    if (t->streaming.reason) strides = common_divisor(strides, slowest_period(t));
    for (int n = 0; n < t->graph->nodes.count; n++) {
        const Node *node = t->graph->nodes.items[n];
        if (carries_state(t, node))
            strides = common_multiple(
                strides, timeline_of(t, node->inputs[node->attributes.scan.carried])->period);
    }
    t->interval = common_multiple(strides, t->hop);
    t->streaming.first_call = (int32_t)div_ceil(t->frames, t->hop);
    t->streaming.call_period = (int32_t)(t->interval / t->hop);
    return t->interval <= MAX(t->frames, strides) ||
           FAIL(error,
                "--hop %d is out of step with the model, which moves on by %lld frames at a time\n"
                "  give a multiple or a divisor of that",
                t->hop, (long long)strides);
}

const Timing *timing_find(Region *region, const Graph *graph, const PassOptions *options,
                          Error *error) {
    Timing *t = NEW(region, Timing);
    *t = (Timing){.region = region,
                  .graph = graph,
                  .axis = options->stream_axis,
                  .hop = MAX(options->hop, 1)};
    if (!find_window(t, error)) return NULL;
    sketch_timelines(t);
    int64_t strides = options->hop ? slowest_period(t) : 1;
    if (!(t->graph = keep_last_frames(t, error))) return NULL;
    bool *barred = NEW_ARRAY(region, bool, t->graph->tensors.count),
         saves = follow_graph(t, barred);
    for (const Node *loop; (loop = find_lopsided(t)); saves = follow_graph(t, barred))
        barred[loop->outputs[0]->id] = true;
    const Streaming *s = &t->streaming;
    if (s->reason && !saves)
        error_set(error, "--stream %d: %s cannot be streamed: %s", t->axis,
                  s->windowed ? layer_text(region, s->windowed) : "a layer", s->reason);
    return !error->failed && find_interval(t, strides, error) ? t : NULL;
}
