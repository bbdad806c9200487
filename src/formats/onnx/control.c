/* If, Loop and Scan. A loop becomes a scan where its body is the same on every trip; where the body
 * needs to know the trip, as for the bounds of a slice, it is written out trip by trip. */
#include "formats/onnx/reader.h"

/* Imports a subgraph with `b`. NULL if it fails, and then so does the node. */
static Value *run_graph(Op *op, Builder *b, const OnnxGraph *graph, const Value *inputs, int count,
                        int64_t repeats) {
    if (onnx_failed(op)) return NULL;
    Scope scope = {.reader = op->reader,
                   .b = b,
                   .outer = op->scope,
                   .call = op->scope->call,
                   .opset = op->opset,
                   .repeats = size_mul(op->scope->repeats, repeats)};
    Body body = scope_open_graph(&scope, graph);
    for (int i = 0; i < count; i++) scope_define(&scope, graph->inputs[i]->name, inputs[i]);
    Value *results = scope_run(&scope, &body);
    op->blocked = !results;
    return results;
}

static const OnnxGraph *subgraph(Op *op, const char *name, int inputs, int outputs) {
    const OnnxGraph *graph = onnx_graph(op, name);
    if (!graph || (graph->n_inputs >= (size_t)inputs && graph->n_outputs == (size_t)outputs))
        return graph;
    onnx_fail(op, "its %s has %zu inputs and %zu outputs, where %d and %d are needed", name,
              graph->n_inputs, graph->n_outputs, inputs, outputs);
    return NULL;
}

static Tensor *numbers_in(const Op *op, Builder *b, const Value *value) {
    return value_numbers(&(Scope){.reader = op->reader, .b = b}, value);
}

static Tensor *as_scalar(Builder *b, Tensor *x) {
    return build_reshape(b, x, (Shape){0});
}

static bool is_known(const Op *op, const Tensor *x) {
    return !onnx_failed(op) && tensor_is_fixed(x);
}

static const char *advice_to_fix(const Op *op) {
    const Tensor *x = op->inputs[0].tensor;
    while (x && x->producer) {
        const Node *node = x->producer;
        x = node->inputs[node->input_count > 1 && tensor_is_fixed(node->inputs[0])];
    }
    bool named = x && x->role == ROLE_INPUT && x->name;
    return region_format(op->b->region, "fix the input that decides it: --input-value %.200s=VALUE",
                         named ? x->name : "NAME");
}

static Tensor *branch(Op *op) {
    Builder *b = op->b;
    Tensor *condition = as_scalar(b, onnx_input(op, 0));
    const OnnxGraph *then = subgraph(op, "then_branch", 0, op->output_count);
    const OnnxGraph *otherwise = subgraph(op, "else_branch", 0, op->output_count);
    if (onnx_failed(op)) return NULL;
    if (tensor_is_fixed(condition)) {
        Value *results =
            run_graph(op, b, tensor_real(condition, 0) != 0 ? then : otherwise, NULL, 0, 1);
        if (results) op->outputs = results;
        return NULL;
    }
    const Value *yes = run_graph(op, b, then, NULL, 0, 1);
    const Value *no = run_graph(op, b, otherwise, NULL, 0, 1);
    if (!yes || !no)
        return onnx_fail(op, "it chooses at run time, so both its branches must work\n  %s",
                         advice_to_fix(op));
    for (int i = 0; i < op->output_count; i++) {
        Tensor *x = numbers_in(op, b, &yes[i]), *y = numbers_in(op, b, &no[i]);
        if (!shape_equal(x->shape, y->shape))
            return onnx_fail(op, "it chooses at run time between %s and %s\n  %s",
                             tensor_text(b->region, x), tensor_text(b->region, y),
                             advice_to_fix(op));
        onnx_output(op, i, build_select(b, condition, x, y));
    }
    return NULL;
}

/* A loop's body as it is being made into a scan. */
typedef struct {
    Scan *scan;
    Builder *b;
    Value *inputs;
} Scanning;

static Scanning begin_scan(Op *op, int64_t trips, int inputs) {
    Scan *scan = scan_begin(op->b, trips, false);
    return (Scanning){scan, scan_body(scan), NEW_ARRAY(op->b->region, Value, inputs)};
}

/* `results` are the next values of `carried`, and then the values to stack. */
static void end_scan(Op *op, const Scanning *s, const Value *carried, int carried_count,
                     const Value *results) {
    Tensor **ends = NEW_ARRAY(op->b->region, Tensor *, op->output_count);
    for (int i = 0; i < op->output_count; i++) {
        ends[i] = numbers_in(op, s->b, &results[i]);
        if (i < carried_count)
            scan_next(s->scan, carried[i].tensor, ends[i]);
        else
            scan_collect(s->scan, ends[i]);
    }
    scan_end(s->scan);
    for (int i = 0; i < op->output_count; i++)
        onnx_output(op, i,
                    i < carried_count ? scan_last(s->scan, carried[i].tensor)
                                      : scan_stack(s->scan, ends[i]));
}

/* The numbers of an attribute that has one for each sequence, or is left out. */
static const int64_t *for_each_sequence(Op *op, const char *name, int count) {
    Ints given = attr_ints(op->a, name);
    if (given.count && given.count == count) return given.at;
    if (given.count) onnx_fail(op, "%s has %d numbers for %d tensors", name, given.count, count);
    return NEW_ARRAY(op->b->region, int64_t, count);
}

static Tensor *scan(Op *op) {
    Builder *b = op->b;
    if (op->opset < 9) return onnx_fail(op, "the batched Scan of opset 8 is not supported");
    int64_t given = attr_int(op->a, "num_scan_inputs", 0);
    if (given < 1 || given > op->input_count || op->input_count - given > op->output_count)
        return onnx_fail(op, "num_scan_inputs does not fit its inputs and outputs");
    int sliced = (int)given, carried = op->input_count - sliced,
        stacked = op->output_count - carried;
    const OnnxGraph *body = subgraph(op, "body", op->input_count, op->output_count);
    const int64_t *in_axes = for_each_sequence(op, "scan_input_axes", sliced);
    const int64_t *in_reversed = for_each_sequence(op, "scan_input_directions", sliced);
    const int64_t *out_axes = for_each_sequence(op, "scan_output_axes", stacked);
    const int64_t *out_reversed = for_each_sequence(op, "scan_output_directions", stacked);
    Tensor **inputs = onnx_inputs(op), **sequences = inputs + carried;
    for (int i = 0; i < sliced; i++) {
        sequences[i] = build_move_axis(b, sequences[i], in_axes[i], 0);
        if (in_reversed[i]) sequences[i] = build_reverse(b, sequences[i], 0);
    }
    if (onnx_failed(op)) return NULL;
    int32_t trips = sequences[0]->shape.dim[0];
    Scanning s = begin_scan(op, trips, op->input_count);
    for (int i = 0; i < op->input_count; i++)
        s.inputs[i].tensor =
            i < carried ? scan_carry(s.scan, inputs[i]) : scan_slice(s.scan, inputs[i]);
    const Value *results = run_graph(op, s.b, body, s.inputs, op->input_count, trips);
    if (!results) return NULL;
    end_scan(op, &s, s.inputs, carried, results);
    for (int i = 0; i < stacked; i++) {
        Tensor *y = op->outputs[carried + i].tensor;
        if (out_reversed[i]) y = build_reverse(b, y, 0);
        onnx_output(op, carried + i, build_move_axis(b, y, 0, out_axes[i]));
    }
    return NULL;
}

/* A longer loop is tried as a scan first. */
enum { MOST_TRIPS_WRITTEN_OUT = 64 };

/* A loop's inputs, and its body's, are the trip, the condition and the carried values; the body's
 * outputs are the condition, the carried values and the values to stack. */
typedef struct {
    Op *op;
    const OnnxGraph *body;
    int carried;
    int64_t most_trips;
    Tensor *condition; /* NULL if only the count ends it */
} Loop;

/* With `checks`, it fails unless the body's condition always holds. */
static void loop_as_scan(const Loop *loop, int64_t trips, bool checks) {
    Op *op = loop->op;
    Scanning s = begin_scan(op, trips, 2 + loop->carried);
    Tensor *trip = scan_carry(s.scan, onnx_index(op->b, 0));
    scan_next(s.scan, trip, build_affine(s.b, trip, 1, 1));
    s.inputs[0].tensor = trip;
    s.inputs[1].tensor = build_number(op->b, TYPE_BOOL, 1);
    for (int i = 2; i < 2 + loop->carried; i++)
        s.inputs[i].tensor = scan_carry(s.scan, onnx_input(op, i));
    const Value *results = run_graph(op, s.b, loop->body, s.inputs, 2 + loop->carried, trips);
    if (!results) return;
    Tensor *holds = as_scalar(s.b, numbers_in(op, s.b, results));
    if (checks && !(is_known(op, holds) && tensor_real(holds, 0) != 0)) op->blocked = true;
    if (!onnx_failed(op)) end_scan(op, &s, s.inputs + 2, loop->carried, results + 1);
}

static Tensor *refuse_open_ended(Op *op) {
    return onnx_fail(op, "its number of trips depends on run-time data\n"
                         "  fix the input that decides it: --input-value NAME=VALUE");
}

/* Returns the number of trips. */
static int64_t loop_written_out(const Loop *loop) {
    Op *op = loop->op;
    Builder *b = op->b;
    int count = 2 + loop->carried, stacked = op->output_count - loop->carried;
    Value *values = region_copy(b->region, op->inputs, (size_t)count * sizeof *values);
    Tensors *stacks = NEW_ARRAY(b->region, Tensors, stacked);
    Tensor *holds = loop->condition ? loop->condition : build_number(b, TYPE_BOOL, 1);
    int64_t trip = 0;
    for (; trip < loop->most_trips; trip++) {
        if (!is_known(op, holds)) return refuse_open_ended(op), 0;
        if (tensor_real(holds, 0) == 0) break;
        values[0] = (Value){.tensor = onnx_index(b, trip)};
        values[1] = (Value){.tensor = holds};
        const Value *results = run_graph(op, b, loop->body, values, count, 1);
        if (!results) return 0;
        if (loop->condition) holds = as_scalar(b, numbers_in(op, b, results));
        memcpy(values + 2, results + 1, (size_t)loop->carried * sizeof *values);
        for (int i = 0; i < stacked; i++)
            LIST_PUSH(b->region, stacks[i], numbers_in(op, b, &results[1 + loop->carried + i]));
    }
    if (stacked && !trip) return onnx_fail(op, "it makes no trip, so it has nothing to stack"), 0;
    memcpy(op->outputs, values + 2, (size_t)loop->carried * sizeof *values);
    for (int i = 0; i < stacked; i++)
        onnx_output(op, loop->carried + i, build_stack(b, stacks[i].items, stacks[i].count, 0));
    return trip;
}

/* What an attempt may change, apart from nodes that nothing will read. */
typedef struct {
    int blockers, layers;
} Mark;

static void undo(Op *op, Mark mark) {
    Importer *im = op->reader->im;
    im->blockers.count = mark.blockers;
    im->model->layers.count = mark.layers;
    op->blocked = false;
    error_clear(im->error);
}

static bool has_constant_outputs(const Op *op) {
    for (int i = 0; i < op->output_count; i++)
        if (op->outputs[i].tensor && tensor_is_fixed(op->outputs[i].tensor)) return true;
    return false;
}

static Tensor *loop(Op *op) {
    Loop l = {.op = op, .carried = op->input_count - 2};
    if (l.carried < 0 || l.carried > op->output_count)
        return onnx_fail(op, "its inputs do not fit its outputs");
    for (int i = 2; i < op->input_count; i++)
        if (!onnx_has_input(op, i)) return onnx_fail(op, "its input %d is missing", i);
    l.body = subgraph(op, "body", op->input_count, 1 + op->output_count);
    l.most_trips = onnx_one_int(op, "the number of trips", 0, INT64_MAX);
    if (onnx_has_input(op, 1)) l.condition = as_scalar(op->b, onnx_input(op, 1));
    if (onnx_failed(op)) return NULL;
    Mark mark = {op->reader->im->blockers.count, op->reader->im->model->layers.count};
    bool starts = !l.condition || (is_known(op, l.condition) && tensor_real(l.condition, 0) != 0);
    if (starts && l.most_trips > MOST_TRIPS_WRITTEN_OUT && l.most_trips <= LIMIT_TRIPS) {
        loop_as_scan(&l, l.most_trips, l.condition);
        if (!onnx_failed(op)) return NULL;
        undo(op, mark);
    }
    /* Writing it out counts the trips, and shows whether a result is a constant. */
    int64_t trips = loop_written_out(&l);
    if (onnx_failed(op) || trips < 2 || has_constant_outputs(op)) return NULL;
    undo(op, mark);
    loop_as_scan(&l, trips, false);
    if (!onnx_failed(op)) return NULL;
    undo(op, mark);
    loop_written_out(&l);
    return NULL;
}

const OnnxOperator onnx_control[] = {
    {"If", branch, 1, 1, .macc = 0},
    {"Loop", loop, 0, MANY, .traits = HAS_GAPS},
    {"Scan", scan, 1, MANY, .macc = 0},
    {0},
};
