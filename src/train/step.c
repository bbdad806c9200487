#include "train/step.h"

#include "base/arithmetic.h"
#include "train/algebra.h"
#include "train/gradient.h"
#include "train/optimizer.h"

#include <string.h>

/* A long array is cut into rows, which threads and cascades can share out. */
enum { ROW = 1024, LONGEST_SINGLE_ROW = 64 * ROW };

typedef struct {
    Builder *b;
    const Objective *objective;
    Tape *tape;
    int32_t trips;
    Tensor *step;
    Tensor *results[OBJECTIVE_STATISTICS];
    LIST(const Node *) lookups; /* the gathers whose gradients are kept as slices */
} StepBuilder;

static Tensor *input_at(const StepBuilder *s, int index) {
    return s->objective->graph->inputs.items[index].tensor;
}

static Tensor *output_at(const StepBuilder *s, int index) {
    return s->objective->graph->outputs.items[index].tensor;
}

static Shape array_shape(Tensors parameters) {
    int64_t count = 0;
    for (int i = 0; i < parameters.count; i++) count += tensor_count(parameters.items[i]);
    return count > LONGEST_SINGLE_ROW ? SHAPE(saturate_i32(div_ceil(count, ROW)), ROW)
                                      : SHAPE((int32_t)count);
}

/* Gives the objective's inputs from `first` on their parts of an array. */
static void share_out(StepBuilder *s, Tensor *array, int count, int first, bool learns) {
    Builder *b = s->b;
    Tensor *flat = build_reshape(b, array, SHAPE(-1));
    int64_t at = 0;
    for (int i = first; i < first + count; at += tensor_count(input_at(s, i++))) {
        const Tensor *input = input_at(s, i);
        s->tape->values[input->id] =
            build_reshape(b, build_slice(b, flat, 0, at, tensor_count(input), 1), input->shape);
        s->tape->needed[input->id] = learns;
        s->tape->invariant[input->id] = true;
    }
}

static Tensor *add_array(StepBuilder *s, const char *name, Tensors parameters, int first,
                         bool learns) {
    Builder *b = s->b;
    Shape shape = array_shape(parameters);
    float *data = builder_alloc(b, TYPE_F32, shape), *at = data;
    for (int i = 0; data && i < parameters.count; at += tensor_count(parameters.items[i++]))
        memcpy(at, tensor_data(parameters.items[i]), (size_t)tensor_bytes(parameters.items[i]));
    Tensor *state = build_state(b, build_constant(b, TYPE_F32, shape, NO_QUANT, data));
    builder_name(state, name);
    share_out(s, state, parameters.count, first, learns);
    return state;
}

/* As in TensorFlow, a gradient is slices if nothing but gathers of rows reads the weight. */
static void find_lookups(StepBuilder *s) {
    const Graph *graph = s->objective->graph;
    int *others = graph_count_readers(s->b->region, graph);
    for (int pass = 0; pass < 2; pass++)
        for (int n = 0; n < graph->nodes.count; n++) {
            const Node *node = graph->nodes.items[n];
            const Tensor *table = node->inputs[0];
            if (node->op != OP_GATHER || node->attributes.axis || table->role != ROLE_INPUT ||
                !tape_needs(s->tape, table))
                continue;
            if (!pass)
                others[table->id]--;
            else if (!others[table->id])
                LIST_PUSH(s->b->region, s->lookups, node);
        }
}

static Tensor *add_input(StepBuilder *s, int index, int32_t times) {
    Port port = s->objective->graph->inputs.items[index];
    Shape shape = port.tensor->shape;
    shape.dim[0] = saturate_i32((int64_t)shape.dim[0] * times);
    port.tensor = build_input(s->b, port.name, port.tensor->type, shape, NO_QUANT);
    s->b->graph->inputs.items[index] = port;
    return port.tensor;
}

/* `scan` is NULL if the batch is one part. */
static void add_inputs(StepBuilder *s, Scan *scan) {
    Builder *b = s->b;
    for (int i = 0; i < s->objective->data_inputs; i++) {
        Shape part = input_at(s, i)->shape;
        Tensor *x = add_input(s, i, s->trips);
        if (scan)
            x = scan_slice(scan,
                           build_reshape(b, x, builder_splice(b, part, 0, 0, SHAPE(s->trips))));
        s->tape->values[input_at(s, i)->id] = x;
    }
    Tensor *seeds =
        ADD(build_binary_scalar(b, BINARY_MUL, s->step, LIMIT_TRIPS + 1), build_iota(b, s->trips));
    s->tape->values[input_at(s, s->objective->data_inputs)->id] =
        scan ? scan_slice(scan, build_expand_dims(b, seeds, 1)) : seeds;
}

static void run_part(StepBuilder *s, Builder *b) {
    tape_forward(b, s->tape, NODES_VARYING);
    if (builder_failed(b)) return;
    tape_add(b, s->tape, output_at(s, s->objective->graph->outputs.count - 1),
             NUMBER(1.0 / s->trips));
    tape_backward(b, s->tape, NODES_VARYING);
    for (int i = 0; i < COUNT_OF(s->results); i++)
        s->results[i] = tape_value(s->tape, output_at(s, i));
}

/* The loop sums the gradients by whatever it read from outside, and collects the slices. */
static void run_parts(StepBuilder *s, Scan *scan) {
    Builder *b = s->b;
    Tape *tape = s->tape;
    run_part(s, scan_body(scan));
    if (builder_failed(b)) return;
    Tensors inside = {0}; /* the rows and the slices of each lookup, or NULL */
    for (int i = 0; i < s->lookups.count; i++) {
        const Node *node = s->lookups.items[i];
        Tensor *slices = tape->gradients[node->outputs[0]->id];
        bool varies = slices && !tape->invariant[node->outputs[0]->id];
        tape->gradients[node->inputs[0]->id] = NULL;
        LIST_PUSH(b->region, inside, varies ? tape_value(tape, node->inputs[1]) : NULL);
        LIST_PUSH(b->region, inside, varies ? slices : NULL);
    }
    for (int i = 0; i < inside.count; i++)
        if (inside.items[i]) scan_collect(scan, inside.items[i]);
    for (int id = 0; id < tape->graph->tensors.count; id++)
        if (tape->invariant[id] && tape->gradients[id])
            tape->gradients[id] = scan_total(b, scan, s->trips, tape->gradients[id]);
    for (int i = 0; i < OBJECTIVE_PREDICTION; i++)
        s->results[i] = scan_total(b, scan, s->trips, s->results[i]);
    Tensor *prediction = s->results[OBJECTIVE_PREDICTION];
    scan_collect(scan, prediction);
    scan_end(scan);
    for (int i = 0; i < inside.count; i += 2) {
        const Node *node = s->lookups.items[i / 2];
        if (!inside.items[i]) continue;
        tape->values[node->inputs[1]->id] = scan_stack(scan, inside.items[i]);
        tape->gradients[node->outputs[0]->id] = scan_stack(scan, inside.items[i + 1]);
    }
    for (int id = 0; id < tape->graph->tensors.count; id++)
        if (tape->invariant[id] && tape->gradients[id])
            tape->gradients[id] = scan_last(scan, tape->gradients[id]);
    for (int i = 0; i < OBJECTIVE_PREDICTION; i++)
        s->results[i] = DIV(scan_last(scan, s->results[i]), NUMBER(s->trips));
    Shape whole = prediction->shape;
    whole.dim[0] = -1;
    s->results[OBJECTIVE_PREDICTION] = build_reshape(b, scan_stack(scan, prediction), whole);
}

static Gradient gradient_by(const StepBuilder *s, const Tensor *weight) {
    Builder *b = s->b;
    Tensors rows = {0}, slices = {0};
    for (int i = 0; i < s->lookups.count; i++) {
        const Node *node = s->lookups.items[i];
        Tensor *gradient = s->tape->gradients[node->outputs[0]->id];
        if (node->inputs[0] != weight || !gradient) continue;
        LIST_PUSH(b->region, rows,
                  build_reshape(b, tape_value(s->tape, node->inputs[1]), SHAPE(-1)));
        LIST_PUSH(b->region, slices, build_reshape(b, gradient, SHAPE(-1)));
    }
    if (!rows.count) return (Gradient){weight->shape, s->tape->gradients[weight->id], NULL};
    return (Gradient){weight->shape, build_concat(b, slices.items, slices.count, 0),
                      build_concat(b, rows.items, rows.count, 0)};
}

static void add_updates(StepBuilder *s, const Optimizer *optimizer, Tensor *weights,
                        Tensor *statistics) {
    Builder *b = s->b;
    const Objective *objective = s->objective;
    int count = objective->weights.count;
    Gradient *gradients = NEW_ARRAY(b->region, Gradient, count);
    for (int i = 0; i < count; i++)
        gradients[i] = gradient_by(s, input_at(s, objective->data_inputs + 1 + i));
    Tensor *step = build_reshape(b, build_cast(b, s->step, TYPE_F32), (Shape){0});
    build_update(b, weights, optimizer_update(b, optimizer, step, weights, gradients, count));
    Tensors moved = {0};
    for (int i = 0; i < objective->statistics.count; i++)
        LIST_PUSH(b->region, moved, tape_value(s->tape, output_at(s, OBJECTIVE_STATISTICS + i)));
    if (statistics) build_update(b, statistics, build_joined(b, moved, statistics->shape));
    build_update(b, s->step, build_binary_scalar(b, BINARY_ADD, s->step, 1));
}

const Graph *step_build(Region *region, const Objective *objective, const Optimizer *optimizer,
                        int32_t trips, Error *error) {
    Builder *b = builder_new(region, error);
    StepBuilder s = {b, objective, tape_new(b, objective->graph), trips,
                     .step = build_state(b, build_filled(b, TYPE_I32, SHAPE(1), NO_QUANT, 0))};
    builder_name(s.step, "step");
    int first = objective->data_inputs + 1;
    Tensor *weights = add_array(&s, "weights", objective->weights, first, true), *statistics = NULL;
    if (objective->statistics.count)
        statistics = add_array(&s, "statistics", objective->statistics,
                               first + objective->weights.count, false);
    if (optimizer_minds_slices(optimizer)) find_lookups(&s);
    tape_forward(b, s.tape, NODES_INVARIANT);
    Scan *scan = trips > 1 ? scan_begin(b, trips, false) : NULL;
    add_inputs(&s, scan);
    if (scan)
        run_parts(&s, scan);
    else
        run_part(&s, b);
    tape_backward(b, s.tape, NODES_INVARIANT);
    if (builder_failed(b)) return NULL;
    add_updates(&s, optimizer, weights, statistics);
    for (int i = 0; i < COUNT_OF(s.results); i++) {
        const Port *port = &objective->graph->outputs.items[i];
        build_output(b, port->name, s.results[i])->labels = port->labels;
    }
    return builder_finish(b);
}

const Graph *predictor_build(Region *region, const Objective *objective, Error *error) {
    Builder *b = builder_new(region, error);
    StepBuilder s = {b, objective, .tape = tape_new(b, objective->graph)};
    for (int i = 0; i < objective->model_inputs; i++)
        s.tape->values[input_at(&s, i)->id] = add_input(&s, i, 1);
    const Tensors arrays[] = {objective->weights, objective->statistics};
    for (int i = 0, first = objective->data_inputs + 1; i < 2 && arrays[i].count;
         first += arrays[i++].count) {
        Tensor *array = build_input(b, i ? "statistics" : "weights", TYPE_F32,
                                    array_shape(arrays[i]), NO_QUANT);
        share_out(&s, array, arrays[i].count, first, false);
    }
    /* Nothing is hoisted, so that what is derived from a weight lives no longer than its layer. */
    memset(s.tape->invariant, 0, (size_t)objective->graph->tensors.count);
    tape_forward(b, s.tape, NODES_VARYING);
    for (int i = 0; i < objective->graph->outputs.count && !builder_failed(b); i++) {
        const Port *port = &objective->graph->outputs.items[i];
        build_output(b, port->name, tape_value(s.tape, port->tensor))->labels = port->labels;
    }
    return builder_finish(b);
}
