/* LSTM, RNN and SVDF. Their state lies in input tensors that are marked as variables. */
#include "build/recurrent.h"
#include "base/arithmetic.h"
#include "build/integer_layers.h"
#include "formats/tflite/operators.h"

/* The state in an input, as [batch, size]. */
static Tensor *state_in(Op *op, int input, int32_t batch) {
    if (op->in[input] && op->from[input]->variable)
        return build_reshape(op->b, op->in[input], SHAPE(batch, -1));
    return builder_fail(op->b, "its input %d is not a variable", input);
}

static void keep_state(Op *op, int input, Tensor *next) {
    if (builder_failed(op->b)) return;
    Tensor *state = op->in[input];
    op->from[input]->variable->current =
        build_with_quant(op->b, build_reshape(op->b, next, state->shape), state->quant);
}

/* An LSTM's inputs. Most are one for each gate, but the candidate has no peephole. */
enum { LSTM_WEIGHTS = 1, LSTM_RECURRENT = 5, LSTM_PEEPHOLES = 9, LSTM_BIASES = 12 };
enum { LSTM_PROJECTION = 16, LSTM_PROJECTION_BIAS, LSTM_STATES, LSTM_NORMS = 20 };
enum { LSTM_ACTIVATION, LSTM_CELL_CLIP, LSTM_PROJECTION_CLIP, LSTM_TIME_MAJOR, LSTM_DIAGONAL = 5 };

static RecurrentStep integer_lstm_step;

/* The states are the inputs from `first_state` on. Without a cell it is an int8 LSTM. */
static Tensor *recur(Op *op, const Cell *cell, int first_state, bool time_major) {
    Builder *b = op->b;
    bool is_sequence = op->info->kind == SEQUENCE;
    if (!tflite_has_rank(op, 0, is_sequence ? 3 : 2)) return NULL;
    Tensor *x = !is_sequence ? build_expand_dims(b, op->in[0], 0)
                : time_major ? op->in[0]
                             : build_move_axis(b, op->in[0], 1, 0);
    Recurrence run = {.steps = x, .sequence = true};
    int state_count = first_state == LSTM_STATES ? 2 : 1;
    for (int i = 0; i < state_count; i++)
        run.states[i] = state_in(op, first_state + i, x->shape.dim[1]);
    if (builder_failed(b)) return NULL;
    Tensor *y = cell ? build_recurrent(b, cell, &run) : build_steps(b, &run, integer_lstm_step, op);
    for (int i = 0; i < state_count; i++) keep_state(op, first_state + i, run.states[i]);
    op->macc = size_mul(cell ? cell_macc(cell) : op->macc, shape_product(x->shape, 0, 2));
    return !is_sequence ? build_squeeze(b, y, 0) : time_major ? y : build_move_axis(b, y, 0, 1);
}

Tensor *tflite_rnn(Op *op) {
    enum { FORWARD = 1, RECURRENT, BIAS, STATE };
    if (op->type != TYPE_F32) return tflite_refuse_types(op);
    Cell cell = {.kind = CELL_SIMPLE,
                 .weights = tflite_weights(op, FORWARD, 0),
                 .recurrent_weights = tflite_weights(op, RECURRENT, 0),
                 .bias = tflite_bias(op, BIAS)};
    cell.functions[CELL_CANDIDATE] =
        tflite_fused_function(op, flat_byte(op->options, op->info->kind == SEQUENCE));
    return recur(op, &cell, STATE, flat_byte(op->options, 0));
}

static Clamp clip(const Op *op, int slot) {
    float limit = flat_float(op->options, slot);
    return limit > 0 ? CLAMP(-limit, limit) : NO_CLAMP;
}

/* The inputs from `first` on, one for each gate, as the rows of one constant. */
static Tensor *join_gates(Op *op, int first) {
    Tensor *pieces[LSTM_GATES];
    int count = 0;
    for (int i = first + !op->in[LSTM_WEIGHTS]; i < first + LSTM_GATES; i++)
        pieces[count++] = tflite_weights(op, i, 0);
    return build_gates(op->b, pieces, count);
}

static Cell float_lstm(Op *op) {
    Function activation = tflite_fused_function(op, flat_byte(op->options, LSTM_ACTIVATION));
    Cell cell = {.kind = CELL_LSTM,
                 .weights = join_gates(op, LSTM_WEIGHTS),
                 .recurrent_weights = join_gates(op, LSTM_RECURRENT),
                 .bias = join_gates(op, LSTM_BIASES),
                 .functions = {function_of(UNARY_SIGMOID), activation, activation},
                 .coupling = op->in[LSTM_WEIGHTS] ? COUPLE_NONE : COUPLE_INPUT,
                 .projection_bias = tflite_bias(op, LSTM_PROJECTION_BIAS),
                 .cell_clamp = clip(op, LSTM_CELL_CLIP),
                 .projection_clamp = clip(op, LSTM_PROJECTION_CLIP)};
    if (op->in[LSTM_PROJECTION]) cell.projection = tflite_weights(op, LSTM_PROJECTION, 0);
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        int peephole = LSTM_PEEPHOLES + MIN(gate, LSTM_CANDIDATE);
        if (gate != LSTM_CANDIDATE && op->in[peephole])
            cell.peepholes[gate] = tflite_real(op, peephole);
        cell.norms[gate] = op->in[LSTM_NORMS + gate];
    }
    return cell;
}

/* The same in an int8 LSTM, whose biases need no scales. */
static Tensor *join_integer_gates(Op *op, Builder *b, int first) {
    Tensor *pieces[LSTM_GATES];
    int count = 0;
    for (int i = first + !op->in[LSTM_WEIGHTS]; i < first + LSTM_GATES; i++) {
        if (!tflite_is_present(op, i)) return builder_fail(b, "a gate is missing");
        Tensor *gate = op->in[i];
        if (first == LSTM_BIASES)
            gate = build_with_quant(b, gate, NO_QUANT);
        else if (!(gate->quant.scale > 0) || gate->quant.zero)
            return builder_fail(b, "its input %d needs one scale and no zero point", i);
        if (count && !shape_equal(gate->shape, pieces[0]->shape))
            return builder_fail(b, "its gates differ in size");
        pieces[count++] = gate;
    }
    return build_gates(b, pieces, count);
}

static void integer_lstm_step(void *context, Builder *b, Tensor *x, Tensor **states) {
    enum { HIDDEN = 4 }; /* of the intermediate tensors, which are there for their scales */
    Op *op = context;
    FlatVector intermediates = flat_vector(op->table, OPERATOR_INTERMEDIATES, 4);
    if (intermediates.count != HIDDEN + 1) builder_fail(b, "it needs 5 intermediate tensors");
    if (builder_failed(b)) return;
    const Declared *hidden =
        tflite_declared(op->scope->file, op->scope->subgraph, flat_int_at(intermediates, HIDDEN));
    if (!hidden) return;
    IntegerLstm lstm = {.cell_clip = flat_float(op->options, LSTM_CELL_CLIP),
                        .output = hidden->quant};
    lstm.weights = join_integer_gates(op, b, LSTM_WEIGHTS);
    lstm.recurrent_weights = join_integer_gates(op, b, LSTM_RECURRENT);
    lstm.bias = join_integer_gates(op, b, LSTM_BIASES);
    build_integer_lstm_step(b, &lstm, x, states);
    op->macc = tensor_count(lstm.weights) + tensor_count(lstm.recurrent_weights) +
               5 * (int64_t)shape_last(states[1]->shape);
}

static bool is_plain_lstm(const Op *op) {
    for (int i = LSTM_PEEPHOLES; i < LSTM_NORMS + LSTM_GATES; i++)
        if (op->in[i] && (i < LSTM_BIASES || i == LSTM_PROJECTION || i >= LSTM_NORMS)) return false;
    return flat_byte(op->options, LSTM_ACTIVATION) == FUSED_TANH;
}

Tensor *tflite_lstm(Op *op) {
    bool is_sequence = op->info->kind == SEQUENCE, option = flat_byte(op->options, LSTM_TIME_MAJOR);
    if (!is_sequence && option) return builder_fail(op->b, "the basic kernel is not supported");
    if (flat_byte(op->options, LSTM_DIAGONAL))
        return builder_fail(op->b, "diagonal recurrent weights are not supported");
    if (op->type == TYPE_F32) {
        Cell cell = float_lstm(op);
        return recur(op, &cell, LSTM_STATES, option);
    }
    if (op->to[0]->type != TYPE_I8)
        return builder_fail(op->b, "only float32 and int8 are supported, not %s",
                            tflite_type_name(op->to[0]));
    if (!is_plain_lstm(op))
        return builder_fail(op->b, "in int8 it is supported only with tanh, and without peepholes, "
                                   "projection and layer norm");
    return recur(op, NULL, LSTM_STATES, option);
}

enum { SVDF_FEATURES = 1, SVDF_TIME, SVDF_BIAS, SVDF_STATE };

/* Each filter's newest activation, as the state holds it. */
static Tensor *svdf_features(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0], *weights = op->in[SVDF_FEATURES], *state = op->in[SVDF_STATE];
    op->macc += tensor_count(weights);
    if (x->type == TYPE_F32)
        return build_dense(b, x, tflite_weights(op, SVDF_FEATURES, 0), NULL, (Attributes){0});
    float factor = x->quant.scale * weights->quant.scale / state->quant.scale;
    return tflite_rescale(b, tflite_integer_sums(b, x, weights), factor, state->type, state->quant);
}

/* Filters over features, each followed by one over time; an output adds `rank` of them. */
Tensor *tflite_svdf(Op *op) {
    enum { RANK, ACTIVATION };
    Builder *b = op->b;
    if (!tflite_has_rank(op, 0, 2) || !tflite_has_rank(op, SVDF_FEATURES, 2) ||
        !tflite_has_rank(op, SVDF_TIME, 2) || !tflite_is_present(op, SVDF_STATE))
        return NULL;
    Tensor *time = op->in[SVDF_TIME], *bias = tflite_bias(op, SVDF_BIAS);
    int32_t batch = op->in[0]->shape.dim[0], filters = time->shape.dim[0],
            memory = time->shape.dim[1];
    int32_t rank = flat_int(op->options, RANK, 0), activation = flat_byte(op->options, ACTIVATION);
    if (rank < 1 || filters % rank) return builder_fail(b, "its rank does not divide its filters");

    Tensor *state =
        build_reshape(b, state_in(op, SVDF_STATE, batch), SHAPE(batch, filters, memory));
    Tensor *pieces[2] = {build_slice(b, state, 2, 1, memory - 1, 1)};
    pieces[1] = build_expand_dims(b, svdf_features(op), 2);
    state = build_concat(b, pieces, 2, 2);
    keep_state(op, SVDF_STATE, state);
    op->macc = size_mul(op->macc + tensor_count(time), batch);

    bool is_float = op->type == TYPE_F32;
    Tensor *terms = is_float ? build_mul(b, state, tflite_real(op, SVDF_TIME))
                             : build_mul(b, tflite_centred(b, state), tflite_centred(b, time));
    Tensor *y = build_reduce(
        b, REDUCE_SUM, build_reshape(b, terms, SHAPE(batch, filters / rank, -1)), 1u << 2, false);
    if (bias) y = build_add(b, y, bias);
    if (is_float) return tflite_activate(op, y, activation);
    /* The integer kernel accepts only RELU, and leaves it to the output's range. */
    float factor = state->quant.scale * time->quant.scale / op->quant.scale;
    return tflite_rescale(b, y, factor, op->type, op->quant);
}
