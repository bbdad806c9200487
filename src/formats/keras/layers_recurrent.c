/* A recurrent layer is one product that projects every step's input, then a scan over the steps. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"

#include <string.h>

typedef enum { CELL_SIMPLE, CELL_GRU, CELL_LSTM, CELL_OF_LAYER } CellKind;

static const struct {
    const char *class_name;
    int32_t gates, states;
    int64_t extra_macc; /* for each unit and step, beyond the products */
} cell_kinds[] = {{"SimpleRNNCell", 1, 1, 1}, {"GRUCell", 3, 1, 2}, {"LSTMCell", 4, 2, 5}};

typedef struct {
    LayerCall *c; /* has the cell's options */
    CellKind kind;
    int32_t units;
    bool reset_after;
    Tensor *kernel, *bias;
    Tensor *recurrent, *recurrent_bias; /* [gates * units, units] and, after a reset, its bias */
    Tensor *candidate; /* a GRU that resets first has the last gate's rows apart from `recurrent` */
} Cell;

static Tensor *gate_of(Builder *b, const Cell *cell, Tensor *all, int64_t first, int64_t count) {
    return build_slice(b, all, -1, first * cell->units, count * cell->units, 1);
}

static void read_cell(Cell *cell, KerasLayer *owner, int32_t inputs) {
    LayerCall *c = cell->c;
    Builder *b = c->b;
    cell->units = config_size(c, "units");
    cell->reset_after = cell->kind == CELL_GRU && config_flag(c, "reset_after", false);
    int32_t width = saturate_i32((int64_t)cell_kinds[cell->kind].gates * cell->units);
    cell->kernel = call_part_weight(c, owner, 0, "kernel", SHAPE(inputs, width));
    Tensor *recurrent =
        call_part_weight(c, owner, 1, "recurrent_kernel", SHAPE(cell->units, width));
    if (config_flag(c, "use_bias", true))
        cell->bias = call_part_weight(c, owner, 2, "bias",
                                      cell->reset_after ? SHAPE(2, width) : SHAPE(width));
    if (cell->bias && cell->reset_after) {
        cell->recurrent_bias = build_squeeze(b, build_slice(b, cell->bias, 0, 1, 1, 1), 0);
        cell->bias = build_squeeze(b, build_slice(b, cell->bias, 0, 0, 1, 1), 0);
    }
    if (cell->kind == CELL_GRU && !cell->reset_after) {
        cell->candidate = build_move_axis(b, gate_of(b, cell, recurrent, 2, 1), 0, 1);
        recurrent = gate_of(b, cell, recurrent, 0, 2);
    }
    cell->recurrent = build_move_axis(b, recurrent, 0, 1);
    if (config_real(c, "dropout", 0) + config_real(c, "recurrent_dropout", 0) > 0) {
        call_refuse_random(c);
        call_leave_out(c, "its dropout");
    }
    config_ignore(c, "implementation|unit_forget_bias");
}

static Tensor *add(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_ADD, x, y);
}

static Tensor *multiply(Builder *b, Tensor *x, Tensor *y) {
    return build_binary(b, BINARY_MUL, x, y);
}

static Tensor *activate(const Cell *cell, Tensor *x) {
    return keras_activate(cell->c, "activation", "tanh", x);
}

static Tensor *open_gate(const Cell *cell, Tensor *x) {
    return keras_activate(cell->c, "recurrent_activation", "sigmoid", x);
}

static void step_gru(Builder *b, const Cell *cell, Tensor *x, Tensor *fed_back, Tensor **states) {
    Tensor *sums = add(b, gate_of(b, cell, x, 0, 2), gate_of(b, cell, fed_back, 0, 2));
    Tensor *update = open_gate(cell, gate_of(b, cell, sums, 0, 1));
    Tensor *reset = open_gate(cell, gate_of(b, cell, sums, 1, 1));
    Tensor *past = cell->reset_after ? multiply(b, reset, gate_of(b, cell, fed_back, 2, 1))
                                     : build_dense(b, multiply(b, reset, states[0]),
                                                   cell->candidate, NULL, (Attributes){0});
    Tensor *fresh = activate(cell, add(b, gate_of(b, cell, x, 2, 1), past));
    states[0] = add(b, fresh, multiply(b, update, build_binary(b, BINARY_SUB, states[0], fresh)));
}

static void step_lstm(Builder *b, const Cell *cell, Tensor *sums, Tensor **states) {
    Tensor *kept = multiply(b, open_gate(cell, gate_of(b, cell, sums, 1, 1)), states[1]);
    Tensor *input = open_gate(cell, gate_of(b, cell, sums, 0, 1));
    states[1] = add(b, kept, multiply(b, input, activate(cell, gate_of(b, cell, sums, 2, 1))));
    Tensor *output = open_gate(cell, gate_of(b, cell, sums, 3, 1));
    states[0] = multiply(b, output, activate(cell, states[1]));
}

/* Replaces the states by the next ones; the first is the output. */
static void step(Builder *body, const Cell *cell, Tensor *x, Tensor **states) {
    Builder *outside = cell->c->b;
    cell->c->b = body;
    Tensor *fed_back =
        build_dense(body, states[0], cell->recurrent, cell->recurrent_bias, (Attributes){0});
    if (cell->kind == CELL_GRU)
        step_gru(body, cell, x, fed_back, states);
    else if (cell->kind == CELL_LSTM)
        step_lstm(body, cell, add(body, fed_back, x), states);
    else
        states[0] = activate(cell, add(body, fed_back, x));
    cell->c->b = outside;
}

/* Keras 2 passes them as further inputs. */
static Values initial_states(LayerCall *c) {
    Values states = {0};
    for (int i = 1; i < c->inputs.count; i++) LIST_PUSH(c->b->region, states, c->inputs.items[i]);
    argument_flatten(c->b->region, call_argument(c, 1, "initial_state"), &states);
    return states;
}

/* Keras 3 does not hand an input's mask to a layer that is given other tensors too. */
static Tensor *step_mask(LayerCall *c) {
    bool is_lost = call_is_keras3(c) && initial_states(c).count;
    return call_mask(c, -1, "mask", is_lost ? NULL : c->inputs.items[0].mask);
}

typedef struct {
    Tensor *steps, *mask; /* time comes first */
    bool backwards, sequences, zeroes_masked;
    Tensor *states[2]; /* the first, and afterwards the last */
} Run;

static Tensor *run_cell(Builder *b, const Cell *cell, Run *run) {
    int count = cell_kinds[cell->kind].states;
    Tensor *zeros = build_filled(b, TYPE_F32, run->states[0]->shape, NO_QUANT, 0);
    Tensor *projected = keras_project(cell->c, run->steps, cell->kernel, cell->bias);
    Scan *scan = scan_begin(b, run->steps->shape.dim[0], run->backwards);
    Builder *body = scan_body(scan);
    Tensor *carried[2] = {0}, *next[2] = {0};
    for (int i = 0; i < count; i++) next[i] = carried[i] = scan_carry(scan, run->states[i]);
    /* A masked step repeats the output before it, which at the start only tfjs takes from the
     * state. */
    Tensor *shown =
        run->mask ? scan_carry(scan, call_is_tfjs(cell->c) ? run->states[0] : zeros) : carried[0];
    step(body, cell, scan_slice(scan, projected), next);
    Tensor *output = next[0];
    if (run->mask) {
        Tensor *is_kept = scan_slice(scan, run->mask);
        output = build_select(body, is_kept, output, run->zeroes_masked ? zeros : shown);
        scan_next(scan, shown, output);
        for (int i = 0; i < count; i++) next[i] = build_select(body, is_kept, next[i], carried[i]);
    }
    for (int i = 0; i < count; i++) scan_next(scan, carried[i], next[i]);
    if (run->sequences) scan_collect(scan, output);
    scan_end(scan);
    for (int i = 0; i < count; i++) run->states[i] = scan_last(scan, carried[i]);
    if (!run->sequences) return scan_last(scan, shown);
    return run->backwards ? build_reverse(b, scan_stack(scan, output), 0)
                          : scan_stack(scan, output);
}

static Tensor *run_layer(LayerCall *c, Cell *cell, KerasLayer *owner) {
    Builder *b = c->b;
    int time = !config_flag(c, "time_major", false), count = cell_kinds[cell->kind].states;
    int64_t macc = c->row->macc;
    read_cell(cell, owner, shape_last(c->x->shape));
    Tensor *mask = step_mask(c);
    Run run = {build_move_axis(b, c->x, time, 0),
               mask ? build_move_axis(b, keras_mask_for(b, mask, c->x), time, 0) : NULL,
               config_flag(c, "go_backwards", false), config_flag(c, "return_sequences", false),
               .zeroes_masked = config_flag(c, "zero_output_for_mask", false)};
    Values given = initial_states(c);
    if (given.count && given.count != count)
        return builder_fail(b, "it has %d states, but is given %d", count, given.count);
    bool is_stateful = config_flag(c, "stateful", false);
    if (is_stateful && given.count) return builder_fail(b, "it is stateful, and is given a state");
    Tensor *kept[2] = {0};
    for (int i = 0; i < count; i++) {
        Shape shape = SHAPE(run.steps->shape.dim[1], cell->units);
        run.states[i] = given.count ? build_cast(b, given.items[i].tensor, TYPE_F32)
                                    : build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
        if (is_stateful) run.states[i] = kept[i] = build_state(b, run.states[i]);
    }
    if (builder_failed(b)) return c->x;
    /* Unrolled and backwards, Keras zeroes the outputs by a mask that it has not reversed. */
    bool zeroes_late = config_flag(c, "unroll", false) && run.backwards && run.sequences && mask &&
                       run.zeroes_masked && !call_is_tfjs(c);
    run.zeroes_masked &= !zeroes_late;
    Tensor *y = run_cell(b, cell, &run);
    if (zeroes_late) y = build_select(b, run.mask, y, build_scalar(b, 0));
    bool returns_states = config_flag(c, "return_state", false);
    for (int i = 0; i < count; i++) {
        if (is_stateful) build_update(b, kept[i], run.states[i]);
        if (returns_states) LIST_PUSH(b->region, c->outputs, (Value){.tensor = run.states[i]});
    }
    int64_t each =
        (int64_t)cell_kinds[cell->kind].gates * (shape_last(c->x->shape) + (int64_t)cell->units);
    int64_t units = size_mul(shape_product(c->x->shape, 0, 2), cell->units);
    c->row->macc = size_add(macc, size_mul(units, each + cell_kinds[cell->kind].extra_macc));
    config_ignore(c, "use_cudnn");
    if (run.sequences) c->mask = mask && !call_is_tfjs(c) ? mask : c->inputs.items[0].mask;
    return run.sequences ? build_move_axis(b, y, 0, time) : y;
}

static Tensor *recurrent(LayerCall *c) {
    if (!call_has_rank(c, c->x, 3)) return c->x;
    if (c->variant != CELL_OF_LAYER) {
        const char *name = keras_snake_case(c->b->region, cell_kinds[c->variant].class_name);
        return run_layer(c, &(Cell){.c = c, .kind = (CellKind)c->variant},
                         call_part(c, "cell", name));
    }
    KerasLayer *layer = call_child(c, "cell", "cell");
    for (int kind = 0; layer && keras_is_in_library(layer->entry) && kind < COUNT_OF(cell_kinds);
         kind++) {
        if (strcmp(layer->class_name, cell_kinds[kind].class_name) != 0) continue;
        LayerCall options = call_new(c, layer);
        layer->was_built = true;
        call_add_keywords(&options, layer->config, NULL, NULL);
        Tensor *y = run_layer(c, &(Cell){.c = &options, .kind = (CellKind)kind}, layer);
        call_apply_policy(&options, 0);
        call_refuse_unread(&options);
        /* tfjs repeats the cell's options in the layer's. */
        for (int i = 0; call_is_tfjs(c) && i < options.arguments.count; i++)
            config_ignore(c, options.arguments.items[i].key);
        return y;
    }
    return argument_refuse(c, call_option(c, "cell"));
}

static void add_keyword(LayerCall *c, const char *key, Argument argument) {
    argument.key = key;
    LIST_PUSH(c->b->region, c->arguments, argument);
}

/* One half of a Bidirectional. Keywords take precedence over the configuration. */
static Values run_direction(LayerCall *c, bool is_backward, Values states) {
    bool has_own = is_backward && call_option(c, "backward_layer");
    KerasLayer *layer = call_child(c, has_own ? "backward_layer" : "layer",
                                   is_backward ? "backward_layer" : "forward_layer");
    if (!layer) return (Values){0};
    LayerCall half = call_new(c, layer);
    LIST_PUSH(c->b->region, half.arguments, (Argument){.value = c->inputs.items[0]});
    add_keyword(&half, "mask", (Argument){.value.tensor = step_mask(c)});
    states.count /= 2;
    if (states.count && is_backward) states.items += states.count;
    add_keyword(&half, "initial_state", argument_from_values(c->b->region, states));
    bool sequences = json_is_true(keras_field(layer->config, "return_sequences"));
    bool backwards = json_is_true(keras_field(layer->config, "go_backwards"));
    add_keyword(&half, "zero_output_for_mask",
                (Argument){.json = json_boolean(sequences && !call_is_tfjs(c))});
    add_keyword(&half, "go_backwards",
                (Argument){.json = json_boolean(backwards != (is_backward && !has_own))});
    if (json_is_true(keras_field(layer->config, "time_major")))
        builder_fail(c->b, "'time_major' is true, which is not supported here");
    call_apply(&half);
    if (half.outputs.count && is_backward && sequences)
        half.outputs.items[0].tensor = build_reverse(c->b, half.outputs.items[0].tensor, 1);
    return half.outputs;
}

static Tensor *bidirectional(LayerCall *c) {
    enum { MERGE_CONCAT, MERGE_SUM, MERGE_MUL, MERGE_AVERAGE };
    Builder *b = c->b;
    Values states = initial_states(c);
    if (states.count % 2) return builder_fail(b, "it is given an odd number of states");
    Values halves[2];
    for (int i = 0; i < 2; i++) halves[i] = run_direction(c, i, states);
    if (!halves[0].count || !halves[1].count) return c->x;
    Tensor *both[] = {halves[0].items[0].tensor, halves[1].items[0].tensor};
    int mode = config_choice(c, "merge_mode", "concat|sum|mul|ave");
    bool stay_apart = json_is_null(json_object_get(c->layer->config, "merge_mode"));
    c->mask = halves[0].items[0].mask;
    if (stay_apart) LIST_PUSH(b->region, c->outputs, halves[1].items[0]);
    for (int i = 0; i < 2; i++)
        for (int k = 1; k < halves[i].count; k++)
            LIST_PUSH(b->region, c->outputs, halves[i].items[k]);
    if (stay_apart) return both[0];
    if (mode == MERGE_CONCAT) return build_concat(b, both, 2, -1);
    call_count(c, both[0], 1);
    if (mode == MERGE_MUL) return multiply(b, both[0], both[1]);
    Tensor *sum = add(b, both[0], both[1]);
    return mode == MERGE_SUM ? sum : build_binary_scalar(b, BINARY_MUL, sum, 0.5);
}

const LayerKind keras_recurrent_layers[] = {
    {"SimpleRNN", recurrent, CELL_SIMPLE, 0}, {"GRU", recurrent, CELL_GRU, 0},
    {"LSTM", recurrent, CELL_LSTM, 0},        {"RNN", recurrent, CELL_OF_LAYER, 0},
    {"Bidirectional", bidirectional, 0, 0},   {0},
};
