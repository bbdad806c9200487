/* Recurrent layers: their cells, states and masks, and the two halves of a Bidirectional. */
#include "formats/keras/recurrent.h"

#include "base/arithmetic.h"

#include <string.h>

enum { CELL_OF_LAYER = -1 };

static const struct {
    const char *class_name;
    int32_t gates;
} cell_kinds[] = {[CELL_SIMPLE] = {"SimpleRNNCell", 1},
                  [CELL_GRU] = {"GRUCell", GRU_GATES},
                  [CELL_LSTM] = {"LSTMCell", LSTM_GATES}};

Tensor *keras_activate_cell(void *call, Builder *body, CellRole role, Tensor *x) {
    LayerCall *c = call;
    Builder *outside = c->b;
    c->b = body;
    x = role == CELL_GATE ? keras_activate(c, "recurrent_activation", "sigmoid", x)
                          : keras_activate(c, "activation", "tanh", x);
    c->b = outside;
    return x;
}

void keras_read_cell_dropout(LayerCall *c) {
    if (config_real(c, "dropout", 0) + config_real(c, "recurrent_dropout", 0) > 0) {
        call_refuse_random(c);
        call_leave_out(c, "its dropout");
    }
}

/* `c` has the cell's options. */
static Cell read_cell(LayerCall *c, CellKind kind, KerasLayer *owner, int32_t inputs) {
    Builder *b = c->b;
    Cell cell = {.kind = kind, .activate = keras_activate_cell, .context = c};
    cell.reset_after = kind == CELL_GRU && config_flag(c, "reset_after", false);
    int32_t units = config_size(c, "units");
    int32_t width = saturate_i32((int64_t)cell_kinds[kind].gates * units);
    Tensor *kernel = call_part_weight(c, owner, 0, "kernel", SHAPE(inputs, width));
    cell.weights = build_move_axis(b, kernel, 0, 1);
    kernel = call_part_weight(c, owner, 1, "recurrent_kernel", SHAPE(units, width));
    cell.recurrent_weights = build_move_axis(b, kernel, 0, 1);
    if (config_flag(c, "use_bias", true))
        cell.bias = call_part_weight(c, owner, 2, "bias",
                                     cell.reset_after ? SHAPE(2, width) : SHAPE(width));
    if (cell.bias && cell.reset_after) {
        cell.recurrent_bias = build_squeeze(b, build_slice(b, cell.bias, 0, 1, 1, 1), 0);
        cell.bias = build_squeeze(b, build_slice(b, cell.bias, 0, 0, 1, 1), 0);
    }
    keras_read_cell_dropout(c);
    config_ignore(c, "implementation|unit_forget_bias");
    return cell;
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

/* Time comes first, in the order in which the steps are taken. */
static Tensor *run_cell(LayerCall *c, const Stepping *stepping, Recurrence *run) {
    /* Unrolled and backwards, Keras zeroes the outputs by a mask that it has not reversed. */
    bool zeroes_late = config_flag(c, "unroll", false) && run->reverse && run->sequence &&
                       run->mask && run->zeroes_masked;
    run->zeroes_masked &= !zeroes_late;
    Tensor *y = stepping->run(stepping->context, c->b, run);
    if (run->sequence && run->reverse) y = build_reverse(c->b, y, 0);
    return zeroes_late ? build_select(c->b, run->mask, y, build_scalar(c->b, 0)) : y;
}

Tensor *keras_run_steps(LayerCall *c, const Stepping *stepping) {
    Builder *b = c->b;
    int time = !config_flag(c, "time_major", false), count = stepping->states;
    Tensor *mask = step_mask(c), *kept[2] = {0};
    /* Keras 2 does not hand the option on to the loop of a ConvLSTM. */
    bool can_zero = call_is_keras3(c) || (!call_is_tfjs(c) && stepping->state.rank == 1);
    bool is_first = stepping->channels_first;
    if (mask && stepping->state.rank > 1 && mask->shape.rank != 2)
        return builder_fail(b, "its mask must have one flag for each step");
    Recurrence run = {.steps = build_move_axis(b, c->x, time, 0),
                      .mask =
                          mask ? build_move_axis(b, keras_mask_for(b, mask, c->x), time, 0) : NULL,
                      .zeroes_masked = config_flag(c, "zero_output_for_mask", false) && can_zero,
                      .shows_state = call_is_tfjs(c),
                      .reverse = config_flag(c, "go_backwards", false),
                      .sequence = config_flag(c, "return_sequences", false),
                      .projects_ahead = true};
    Values given = initial_states(c);
    if (given.count && given.count != count)
        return builder_fail(b, "it has %d states, but is given %d", count, given.count);
    bool is_stateful = config_flag(c, "stateful", false);
    if (is_stateful && given.count) return builder_fail(b, "it is stateful, and is given a state");
    Shape state = builder_splice(b, stepping->state, 0, 0, SHAPE(run.steps->shape.dim[1]));
    for (int i = 0; i < count; i++) {
        run.states[i] = given.count ? build_cast(b, given.items[i].tensor, TYPE_F32)
                                    : build_filled(b, TYPE_F32, state, NO_QUANT, 0);
        if (given.count && is_first) run.states[i] = build_move_axis(b, run.states[i], 1, -1);
        if (is_stateful) run.states[i] = kept[i] = build_state(b, run.states[i]);
    }
    if (builder_failed(b)) return c->x;
    int64_t macc =
        size_add(c->row->macc, size_mul(shape_product(c->x->shape, 0, 2), stepping->macc));
    Tensor *y = run_cell(c, stepping, &run);
    if (is_first) y = build_move_axis(b, y, -1, 1 + run.sequence);
    c->row->macc = macc;
    bool returns_states = config_flag(c, "return_state", false);
    for (int i = 0; i < count; i++) {
        if (is_stateful) build_update(b, kept[i], run.states[i]);
        if (is_first) run.states[i] = build_move_axis(b, run.states[i], -1, 1);
        if (returns_states) LIST_PUSH(b->region, c->outputs, (Value){.tensor = run.states[i]});
    }
    config_ignore(c, "use_cudnn");
    if (run.sequence) c->mask = mask && !call_is_tfjs(c) ? mask : c->inputs.items[0].mask;
    return run.sequence ? build_move_axis(b, y, 0, time) : y;
}

static Tensor *run_dense_cell(void *cell, Builder *b, Recurrence *run) {
    return build_recurrent(b, cell, run);
}

static Tensor *run_layer(LayerCall *c, Cell cell) {
    int32_t units = shape_last(cell.recurrent_weights->shape);
    /* ST counts the activations only as it does here. */
    return keras_run_steps(
        c, &(Stepping){.run = run_dense_cell,
                       .context = &cell,
                       .states = 1 + (cell.kind == CELL_LSTM),
                       .state = SHAPE(units),
                       .macc = cell_macc(&cell) + (cell.kind == CELL_SIMPLE ? units : 0)});
}

static Tensor *recurrent(LayerCall *c) {
    if (!call_has_rank(c, c->x, 3)) return c->x;
    int32_t inputs = shape_last(c->x->shape);
    if (c->variant != CELL_OF_LAYER) {
        const char *name = keras_snake_case(c->b->region, cell_kinds[c->variant].class_name);
        return run_layer(c, read_cell(c, (CellKind)c->variant, call_part(c, "cell", name), inputs));
    }
    KerasLayer *layer = call_child(c, "cell", "cell");
    for (int kind = 0; layer && keras_is_in_library(layer->entry) && kind < COUNT_OF(cell_kinds);
         kind++) {
        if (strcmp(layer->class_name, cell_kinds[kind].class_name) != 0) continue;
        LayerCall options = call_new(c, layer);
        layer->was_built = true;
        call_add_keywords(&options, layer->config, NULL, NULL);
        Tensor *y = run_layer(c, read_cell(&options, (CellKind)kind, layer, inputs));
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
    add_keyword(&half, "zero_output_for_mask", (Argument){.json = json_boolean(sequences)});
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
    if (mode == MERGE_MUL) return build_mul(b, both[0], both[1]);
    Tensor *sum = build_add(b, both[0], both[1]);
    return mode == MERGE_SUM ? sum : build_binary_scalar(b, BINARY_MUL, sum, 0.5);
}

const LayerKind keras_recurrent_layers[] = {
    {"SimpleRNN", recurrent, CELL_SIMPLE, 0}, {"GRU", recurrent, CELL_GRU, 0},
    {"LSTM", recurrent, CELL_LSTM, 0},        {"RNN", recurrent, CELL_OF_LAYER, 0},
    {"Bidirectional", bidirectional, 0, 0},   {0},
};
