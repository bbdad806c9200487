/* Turns a model of a window of frames into one that takes a hop of them a call.
 *
 * A tensor with a timeline (timeline.h) is computed at evenly spaced times, its rows: as many as
 * the results need. A node computes only the rows that are new, and a tensor whose earlier ones are
 * read keeps them in a ring. Nodes whose rows come more seldom than the calls form a tier, which is
 * a loop of one trip that runs only when it is due. All that has no timeline is in the last tier.
 */
#include "base/arithmetic.h"
#include "passes/rewrite.h"
#include "passes/timeline.h"

/* A state, with its value before and after its tier. The latter lies outside once that is closed.
 */
typedef struct {
    Tensor *state, *before, *after;
    Tensor **mapped; /* where `after` is wanted too, or NULL */
} Kept;

typedef struct {
    int64_t slots;
    const Kept *position;
} Counter;

typedef struct {
    int64_t calls; /* from one of its runs to the next */
    Scan *scan;    /* NULL if that is 1 */
    LIST(Kept *) kept;
    LIST(Counter) counters;
} Tier;

/* Of a tensor that owns its timeline. A slot of its ring holds the rows of one run. */
typedef struct {
    Tensor *fresh;
    int64_t depth; /* the rows that its ring must hold */
    const Kept *ring, *position;
} History;

typedef struct {
    const Timing *t;
    Rewrite *r;   /* its builder is the open tier's */
    Builder *top; /* that of the whole graph */
    Tier tier;
    History *histories; /* by tensor id */
} Stream;

/* A run makes `rows` rows, `spacing` frames apart, once in `calls`. */
typedef struct {
    int64_t spacing, rows, calls;
} Beat;

static Beat beat_of(const Timing *t, const Timeline *line) {
    if (!line) return (Beat){t->interval, 1, t->interval / t->hop};
    int64_t spacing = common_divisor(t->interval, line->period),
            shared = common_divisor(spacing, t->hop);
    return (Beat){spacing, t->hop / shared, spacing / shared};
}

static bool is_windowed(const Timing *t, const Node *node) {
    return t->windowed[node->outputs[0]->id];
}

/* The timeline of its steps, which for a loop is that of its sequences; or NULL. */
static const Timeline *node_line(const Timing *t, const Node *node) {
    if (is_windowed(t, node)) return NULL;
    return timeline_of(t, node->op == OP_SCAN ? node->inputs[node->attributes.scan.carried]
                                              : node->outputs[0]);
}

static bool only_shows(const Timing *t, const Node *node) {
    const Timeline *line = timeline_of(t, node->outputs[0]);
    return line && line->owner != node->outputs[0];
}

/* What a node takes of an input in one run: `count` of its owner's rows, `step` apart, of which the
 * last is `age` rows old. */
typedef struct {
    int64_t count, step, age;
    bool is_fresh; /* they are just those of the owner's own run */
    Link link;     /* from the node's rows to these */
} Read;

static Read read_of(const Timing *t, const Node *node, int input) {
    const Tensor *x = node->inputs[input];
    const Timeline *line = timeline_of(t, x);
    Beat own = beat_of(t, node_line(t, node)), source = beat_of(t, timeline_of(t, line->owner));
    Link last = timing_last_read(t, node, input);
    int64_t stride = own.rows > 1 ? own.spacing : 0;
    int64_t gap = last.taps > 1 ? last.dilation * line->period : 0;
    int64_t unit = MAX(common_divisor(stride, gap), source.spacing);
    Read read = {.count = ((own.rows - 1) * stride + (last.taps - 1) * gap) / unit + 1,
                 .step = unit / source.spacing,
                 .age = timing_age(t, x, last.start + (last.taps - 1) * last.dilation) /
                        source.spacing,
                 .link = {last.axis, 0, MAX(stride / unit, 1), last.taps, MAX(gap / unit, 1)}};
    read.is_fresh =
        own.calls == source.calls && read.count == source.rows && read.step == 1 && !read.age;
    return read;
}

static int64_t oldest_age(const Read *read) {
    return read->age + (read->count - 1) * read->step;
}

static void size_rings(Stream *s) {
    const Timing *t = s->t;
    for (int n = 0; n < t->graph->nodes.count; n++) {
        const Node *node = t->graph->nodes.items[n];
        for (int i = 0; i < node->input_count && !only_shows(t, node); i++) {
            const Timeline *line = timeline_of(t, node->inputs[i]);
            if (!line) continue;
            Read read = read_of(t, node, i);
            History *history = &s->histories[line->owner->id];
            if (!read.is_fresh) history->depth = MAX(history->depth, oldest_age(&read) + 1);
        }
    }
}

static Kept *keep(Stream *s, Tensor *initial) {
    Kept *kept = NEW(s->top->region, Kept);
    kept->state = build_state(s->top, initial);
    kept->before = kept->after = s->tier.scan ? scan_carry(s->tier.scan, kept->state) : kept->state;
    LIST_PUSH(s->top->region, s->tier.kept, kept);
    return kept;
}

static Kept *keep_zeros(Stream *s, const Tensor *like, Shape shape) {
    return keep(s, build_filled(s->top, like->type, shape, like->quant, like->quant.zero));
}

static Tensor *plus_modulo(Builder *b, Tensor *x, int64_t addend, int64_t modulus) {
    return build_binary_scalar(b, BINARY_REMAINDER,
                               build_binary_scalar(b, BINARY_ADD, x, (double)addend),
                               (double)modulus);
}

/* Every tier runs in the call that gives the first result. */
static void open_tier(Stream *s, int64_t calls) {
    Builder *b = s->top;
    s->tier = (Tier){.calls = calls};
    if (calls == 1) return;
    Tensor *wait = build_state(
        b, build_number(b, TYPE_I32, (double)((s->t->streaming.first_call - 1) % calls)));
    build_update(b, wait, plus_modulo(b, wait, calls - 1, calls));
    s->tier.scan = scan_begin(b, 1, false);
    scan_guard(s->tier.scan, wait);
    s->r->b = scan_body(s->tier.scan);
}

static void close_tier(Stream *s) {
    Tier *tier = &s->tier;
    for (int i = 0; tier->scan && i < tier->kept.count; i++)
        scan_next(tier->scan, tier->kept.items[i]->before, tier->kept.items[i]->after);
    if (tier->scan) scan_end(tier->scan);
    s->r->b = s->top;
    for (int i = 0; i < tier->kept.count; i++) {
        Kept *kept = tier->kept.items[i];
        if (tier->scan) kept->after = scan_last(tier->scan, kept->before);
        if (kept->mapped) *kept->mapped = kept->after;
        build_update(s->top, kept->state, kept->after);
    }
}

/* A tier's rings of one size share the number of their newest slot. */
static const Kept *ring_position(Stream *s, int64_t slots) {
    for (int i = 0; i < s->tier.counters.count; i++)
        if (s->tier.counters.items[i].slots == slots) return s->tier.counters.items[i].position;
    Kept *position = keep(s, build_filled(s->top, TYPE_I32, SHAPE(1), NO_QUANT, 0));
    position->after = plus_modulo(s->r->b, position->before, 1, slots);
    LIST_PUSH(s->top->region, s->tier.counters, (Counter){slots, position});
    return position;
}

/* Takes the rows that this run has made of `old`. */
static void record_rows(Stream *s, const Tensor *old, Tensor *fresh) {
    Builder *b = s->r->b;
    const Timeline *line = timeline_of(s->t, old);
    History *history = &s->histories[old->id];
    history->fresh = fresh;
    if (!history->depth) return;
    int64_t slots = div_ceil(history->depth, beat_of(s->t, line).rows);
    Tensor *entry = build_reshape(b, build_move_axis(b, fresh, line->axis, 0), SHAPE(1, -1));
    Kept *ring = keep_zeros(s, entry, SHAPE((int32_t)slots, shape_last(entry->shape)));
    history->ring = ring;
    history->position = ring_position(s, slots);
    ring->after = build_node(b, OP_SCATTER, &(Attributes){0},
                             (Tensor *[]){ring->before, history->position->after, entry}, 3);
}

/* A slot below 0 counts from the ring's end, which is the wrapping. Slots of one row are picked
 * singly; longer ones are taken whole, and then cut. */
static Tensor *recall(Stream *s, const Tensor *x, const Read *read) {
    Builder *b = s->r->b;
    const Timeline *line = timeline_of(s->t, x);
    const History *history = &s->histories[line->owner->id];
    Shape shape = x->shape;
    shape.dim[line->axis] = (int32_t)read->count;
    if (read->is_fresh) return build_reshape(b, history->fresh, shape);
    int64_t rows = beat_of(s->t, timeline_of(s->t, line->owner)).rows, oldest = oldest_age(read);
    int count = (int)(rows == 1 ? read->count : oldest / rows - read->age / rows + 1);
    int64_t *ages = NEW_ARRAY(b->region, int64_t, count);
    for (int j = 0; j < count; j++) ages[j] = oldest / rows - j * (rows == 1 ? read->step : 1);
    Tensor *slots = build_sub(b, history->position->after, build_ints(b, TYPE_I32, ages, count));
    Tensor *frames =
        build_node(b, OP_GATHER, &(Attributes){0}, (Tensor *[]){history->ring->after, slots}, 2);
    int32_t outer = (int32_t)shape_product(shape, 0, line->axis);
    int32_t width = (int32_t)(tensor_count(x) / x->shape.dim[line->axis]);
    if (rows > 1) {
        frames = build_reshape(b, frames, width > 1 ? SHAPE(-1, width) : SHAPE(-1));
        frames = build_slice(b, frames, 0, rows - 1 - oldest % rows, read->count, read->step);
    }
    frames = build_reshape(b, frames, SHAPE((int32_t)read->count, outer, -1));
    return build_reshape(b, build_move_axis(b, frames, 0, 1), shape);
}

/* The outputs of a loop's body on `values`. `*ignored`, unless it is NULL, counts the steps that
 * are still to leave the carried values as they are. */
static Tensor **take_step(Builder *b, const Node *node, Tensor **ignored, Tensor **values) {
    const ScanAttributes *loop = &node->attributes.scan;
    Rewrite *r = rewrite_into(b, loop->body);
    for (int i = 0; i < node->input_count; i++)
        r->mapped[loop->body->inputs.items[i].tensor->id] = values[i];
    rewrite_nodes(r);
    b->origin = node->origin;
    Tensor **outputs = NEW_ARRAY(b->region, Tensor *, node->output_count);
    Tensor *counts = *ignored ? build_binary_scalar(b, BINARY_EQUAL, *ignored, 0) : NULL;
    for (int k = 0; k < node->output_count; k++) {
        outputs[k] =
            builder_failed(b) ? values[0] : rewrite_mapped(r, loop->body->outputs.items[k].tensor);
        if (counts && k < loop->carried)
            outputs[k] = build_select(b, counts, outputs[k], values[k]);
    }
    if (counts)
        *ignored =
            build_binary_scalar(b, BINARY_MAX, build_binary_scalar(b, BINARY_SUB, *ignored, 1), 0);
    return outputs;
}

/* The steps of one run, from the carried values and the sequences in `inputs`. */
static Tensor **take_steps(Builder *b, const Node *node, int64_t rows, Tensor **ignored,
                           Tensor **inputs) {
    const ScanAttributes *loop = &node->attributes.scan;
    Scan *scan = scan_begin(b, rows, false);
    for (int i = 0; i < loop->carried + loop->sliced; i++)
        inputs[i] = i < loop->carried ? scan_carry(scan, inputs[i]) : scan_slice(scan, inputs[i]);
    Tensor *count = *ignored ? scan_carry(scan, *ignored) : NULL, *next_count = count;
    Tensor **outputs = take_step(scan_body(scan), node, &next_count, inputs);
    if (count) scan_next(scan, count, next_count);
    for (int k = 0; k < node->output_count; k++) {
        if (k < loop->carried)
            scan_next(scan, inputs[k], outputs[k]);
        else
            scan_collect(scan, outputs[k]);
    }
    scan_end(scan);
    if (count) *ignored = scan_last(scan, count);
    for (int k = 0; k < node->output_count; k++)
        outputs[k] = k < loop->carried ? scan_last(scan, inputs[k]) : scan_stack(scan, outputs[k]);
    return outputs;
}

/* A loop's carried values become state. Its steps before the first window's first are ignored, so
 * that the first result is that window's. */
static void stream_loop(Stream *s, const Node *node, Tensor **inputs) {
    const ScanAttributes *loop = &node->attributes.scan;
    Beat beat = beat_of(s->t, node_line(s->t, node));
    int64_t early = div_ceil(s->t->streaming.first_call, beat.calls) * beat.rows - loop->trips;
    Kept *ignored = loop->carried && early ? keep(s, build_number(s->top, TYPE_I32, (double)early))
                                           : &(Kept){0};
    Kept **carried = NEW_ARRAY(s->top->region, Kept *, loop->carried);
    for (int i = 0; i < loop->carried; i++) {
        carried[i] = keep(s, inputs[i]);
        inputs[i] = carried[i]->before;
    }
    Tensor **outputs = take_steps(s->r->b, node, beat.rows, &ignored->after, inputs);
    for (int k = 0; k < loop->carried; k++) {
        carried[k]->mapped = &s->r->mapped[node->outputs[k]->id];
        carried[k]->after = *carried[k]->mapped = outputs[k];
    }
    for (int k = loop->carried; k < node->output_count; k++)
        record_rows(s, node->outputs[k], outputs[k]);
}

static void stream_node(Stream *s, const Node *node) {
    const Timing *t = s->t;
    Rewrite *r = s->r;
    Shape shape = node->outputs[0]->shape;
    Link links[LIMIT_RANK] = {0}, link;
    Tensor **inputs = NEW_ARRAY(r->b->region, Tensor *, node->input_count);
    r->b->origin = node->origin;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = rewrite_mapped(r, node->inputs[i]);
        if (!timeline_of(t, node->inputs[i])) continue;
        Read read = read_of(t, node, i);
        if (is_windowed(t, node)) {
            if (!inputs[i]) r->mapped[node->inputs[i]->id] = recall(s, node->inputs[i], &read);
            continue;
        }
        int axis = timing_axis(t, node, i, &link);
        inputs[i] = recall(s, node->inputs[i], &read);
        shape.dim[axis] = (int32_t)beat_of(t, node_line(t, node)).rows;
        links[axis] = read.link;
    }
    if (is_windowed(t, node)) {
        rewrite_node(r, node);
    } else if (node->op == OP_SCAN) {
        stream_loop(s, node, inputs);
    } else {
        Tensor *y = link_rebuild(r->b, node, inputs, node->input_count, shape, links);
        if (node_line(t, node))
            record_rows(s, node->outputs[0], y);
        else
            r->mapped[node->outputs[0]->id] = y;
    }
    r->b->origin = NULL;
}

static void stream_inputs(Stream *s) {
    const Ports *inputs = &s->t->graph->inputs;
    for (int i = 0; i < inputs->count; i++) {
        const Port *port = &inputs->items[i];
        const Tensor *x = port->tensor;
        const Timeline *line = timeline_of(s->t, x);
        Shape shape = x->shape;
        if (line) shape.dim[line->axis] = s->t->hop;
        Tensor *hop = rewrite_input_as(s->r, port, x->type, shape, x->quant);
        if (line)
            record_rows(s, x, hop);
        else
            s->r->mapped[x->id] = hop;
    }
}

/* Builds the open tier's nodes, and returns the next tier's calls; 0 after the last. */
static int64_t stream_tier(Stream *s) {
    const Timing *t = s->t;
    int64_t next = s->tier.calls < t->streaming.call_period ? t->streaming.call_period : 0;
    for (int n = 0; n < t->graph->nodes.count && !builder_failed(s->top); n++) {
        const Node *node = t->graph->nodes.items[n];
        int64_t calls = beat_of(t, node_line(t, node)).calls;
        if (only_shows(t, node)) continue;
        if (calls > s->tier.calls) next = MIN(next, calls);
        if (calls == s->tier.calls) stream_node(s, node);
        if (node->origin)
            error_prefix(s->top->error, "%s", layer_text(t->region, node->origin->layer));
    }
    return builder_failed(s->top) ? 0 : next;
}

const Graph *stream(Region *region, const Graph *graph, const PassOptions *options, Error *error) {
    if (!options->streams) return graph;
    const Timing *t = timing_find(region, graph, options, error);
    if (!t) return NULL;
    Rewrite *r = rewrite_begin(region, t->graph, NULL, NULL, error);
    Stream s = {t, r, r->b, .histories = NEW_ARRAY(region, History, t->graph->tensors.count)};
    size_rings(&s);
    open_tier(&s, 1);
    stream_inputs(&s);
    for (int64_t calls; (calls = stream_tier(&s)); open_tier(&s, calls)) close_tier(&s);
    if (error->failed) return NULL;

    /* Between the runs of the last tier, the outputs hold. */
    const Ports *ports = &t->graph->outputs;
    Tensor **outputs = NEW_ARRAY(region, Tensor *, ports->count);
    for (int k = 0; k < ports->count; k++) {
        outputs[k] = rewrite_mapped(r, ports->items[k].tensor);
        if (!s.tier.scan || tensor_is_fixed(outputs[k])) continue;
        Kept *held = keep_zeros(&s, outputs[k], outputs[k]->shape);
        held->after = outputs[k];
        held->mapped = &outputs[k];
    }
    close_tier(&s);
    for (int k = 0; k < ports->count; k++) {
        Port port = ports->items[k];
        port.streaming = &t->streaming;
        rewrite_output(r, &port, outputs[k]);
    }
    return rewrite_finish(r);
}
