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

static Tensor *joined_like(Builder *b, Tensors pieces, const Tensor *array) {
    int64_t rest = tensor_count(array);
    for (int i = 0; i < pieces.count; i++) {
        rest -= tensor_count(pieces.items[i]);
        pieces.items[i] = build_reshape(b, pieces.items[i], SHAPE(-1));
    }
    if (rest > 0) LIST_PUSH(b->region, pieces, build_zeros(b, SHAPE((int32_t)rest)));
    return build_reshape(b, build_concat(b, pieces.items, pieces.count, 0), array->shape);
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
    tape_add(b, s->tape, output_at(s, OBJECTIVE_LOSS), NUMBER(1.0 / s->trips));
    tape_backward(b, s->tape, NODES_VARYING);
    for (int i = 0; i < COUNT_OF(s->results); i++)
        s->results[i] = tape_value(s->tape, output_at(s, i));
}

/* The loop sums the gradients by whatever it read from outside. */
static void run_parts(StepBuilder *s, Scan *scan) {
    Builder *b = s->b;
    Tape *tape = s->tape;
    run_part(s, scan_body(scan));
    if (builder_failed(b)) return;
    for (int id = 0; id < tape->graph->tensors.count; id++)
        if (tape->invariant[id] && tape->gradients[id])
            tape->gradients[id] = scan_total(b, scan, tape->gradients[id]);
    for (int i = 0; i < OBJECTIVE_PREDICTION; i++)
        s->results[i] = scan_total(b, scan, s->results[i]);
    Tensor *prediction = s->results[OBJECTIVE_PREDICTION];
    scan_collect(scan, prediction);
    scan_end(scan);
    for (int id = 0; id < tape->graph->tensors.count; id++)
        if (tape->invariant[id] && tape->gradients[id])
            tape->gradients[id] = scan_last(scan, tape->gradients[id]);
    for (int i = 0; i < OBJECTIVE_PREDICTION; i++)
        s->results[i] = DIV(scan_last(scan, s->results[i]), NUMBER(s->trips));
    Shape whole = prediction->shape;
    whole.dim[0] = -1;
    s->results[OBJECTIVE_PREDICTION] = build_reshape(b, scan_stack(scan, prediction), whole);
}

static void add_updates(StepBuilder *s, const Optimizer *optimizer, Tensor *weights,
                        Tensor *statistics) {
    Builder *b = s->b;
    const Objective *objective = s->objective;
    Tensors gradients = {0}, moved = {0};
    for (int i = 0; i < objective->weights.count; i++) {
        Tensor *gradient = tape_gradient(b, s->tape, input_at(s, objective->data_inputs + 1 + i));
        LIST_PUSH(b->region, gradients, optimizer_clip(b, optimizer, gradient));
    }
    Tensor *step = build_reshape(b, build_cast(b, s->step, TYPE_F32), (Shape){0});
    build_update(b, weights,
                 optimizer_update(b, optimizer, step, weights, joined_like(b, gradients, weights)));
    for (int i = 0; i < objective->statistics.count; i++)
        LIST_PUSH(b->region, moved, tape_value(s->tape, output_at(s, OBJECTIVE_STATISTICS + i)));
    if (statistics) build_update(b, statistics, joined_like(b, moved, statistics));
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
