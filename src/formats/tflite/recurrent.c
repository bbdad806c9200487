/* LSTM, RNN and SVDF. Their state lies in input tensors that are marked as variables. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

enum { MAX_STATES = 2 };

/* One step of a layer on `x` [batch, features]. It replaces `states`, whose first is its output. */
typedef void Step(Op *op, Tensor *x, Tensor **states);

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

static Tensor *step_through(Op *op, Step *step, Tensor *sequence, Tensor **states,
                            int state_count) {
    Builder *outer = op->b;
    Scan *scan = scan_begin(outer, sequence->shape.dim[0], false);
    Tensor *carried[MAX_STATES];
    for (int i = 0; i < state_count; i++) states[i] = carried[i] = scan_carry(scan, states[i]);
    op->b = scan_body(scan);
    step(op, scan_slice(scan, sequence), states);
    op->b = outer;
    Tensor *output = states[0];
    for (int i = 0; i < state_count; i++) scan_next(scan, carried[i], states[i]);
    scan_collect(scan, output);
    scan_end(scan);
    for (int i = 0; i < state_count; i++) states[i] = scan_last(scan, carried[i]);
    return scan_stack(scan, output);
}

/* The states are the inputs from `first_state` on. `op->macc` is that of one step of one sample. */
static Tensor *recur(Op *op, Step *step, int first_state, int state_count, bool time_major) {
    Builder *b = op->b;
    bool is_sequence = op->info->kind == SEQUENCE;
    if (!tflite_has_rank(op, 0, is_sequence ? 3 : 2)) return NULL;
    Tensor *x = !is_sequence ? build_expand_dims(b, op->in[0], 0)
                : time_major ? op->in[0]
                             : build_move_axis(b, op->in[0], 1, 0);
    Tensor *states[MAX_STATES], *y;
    for (int i = 0; i < state_count; i++)
        states[i] = state_in(op, first_state + i, x->shape.dim[1]);
    if (builder_failed(b)) return NULL;
    if (x->shape.dim[0] == 1) {
        step(op, build_squeeze(b, x, 0), states);
        y = build_expand_dims(b, states[0], 0);
    } else {
        y = step_through(op, step, x, states, state_count);
    }
    for (int i = 0; i < state_count; i++) keep_state(op, first_state + i, states[i]);
    op->macc = size_mul(op->macc, shape_product(x->shape, 0, 2));
    return !is_sequence ? build_squeeze(b, y, 0) : time_major ? y : build_move_axis(b, y, 0, 1);
}

static Tensor *product(Op *op, Tensor *x, int weights, Tensor *bias) {
    if (op->in[weights]) op->macc += tensor_count(op->in[weights]);
    return build_dense(op->b, x, tflite_weights(op, weights, 0), bias, (Attributes){0});
}

static void rnn_step(Op *op, Tensor *x, Tensor **states) {
    enum { FORWARD = 1, RECURRENT, BIAS };
    Tensor *sum = product(op, x, FORWARD, tflite_bias(op, BIAS));
    sum = build_binary(op->b, BINARY_ADD, sum, product(op, states[0], RECURRENT, NULL));
    states[0] = tflite_activate(op, sum, flat_byte(op->options, op->info->kind == SEQUENCE));
}

Tensor *tflite_rnn(Op *op) {
    if (op->type != TYPE_F32) return tflite_refuse_types(op);
    return recur(op, rnn_step, 4, 1, flat_byte(op->options, 0));
}

/* An LSTM's inputs. Most are one for each gate, but the cell's gate has no peephole. */
enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATES };
enum { LSTM_WEIGHTS = 1, LSTM_RECURRENT = 5, LSTM_PEEPHOLES = 9, LSTM_BIASES = 12 };
enum { LSTM_PROJECTION = 16, LSTM_PROJECTION_BIAS, LSTM_STATES, LSTM_NORMS = 20 };
enum { LSTM_ACTIVATION, LSTM_CELL_CLIP, LSTM_PROJECTION_CLIP, LSTM_TIME_MAJOR, LSTM_DIAGONAL = 5 };

static Tensor *gate(Op *op, int which, Tensor *x, Tensor *output, Tensor *cell) {
    Builder *b = op->b;
    Tensor *bias = tflite_bias(op, LSTM_BIASES + which), *norm = op->in[LSTM_NORMS + which];
    Tensor *sum = product(op, x, LSTM_WEIGHTS + which, norm ? NULL : bias);
    sum = build_binary(b, BINARY_ADD, sum, product(op, output, LSTM_RECURRENT + which, NULL));
    int peephole = LSTM_PEEPHOLES + MIN(which, GATE_CELL);
    if (which != GATE_CELL && op->in[peephole])
        sum = build_binary(b, BINARY_ADD, sum,
                           build_binary(b, BINARY_MUL, cell, tflite_real(op, peephole)));
    if (norm) sum = build_binary(b, BINARY_MUL, build_layer_norm(b, sum, -1, 1e-8f), norm);
    if (norm && bias) sum = build_binary(b, BINARY_ADD, sum, bias);
    if (which == GATE_CELL)
        return tflite_activate(op, sum, flat_byte(op->options, LSTM_ACTIVATION));
    return build_unary(b, UNARY_SIGMOID, sum);
}

static Tensor *clip(Op *op, Tensor *x, int slot) {
    float limit = flat_float(op->options, slot);
    return limit > 0 ? build_clamp(op->b, x, CLAMP(-limit, limit)) : x;
}

static void lstm_step(Op *op, Tensor *x, Tensor **states) {
    Builder *b = op->b;
    Tensor *output = states[0], *cell = states[1], *forget = gate(op, GATE_FORGET, x, output, cell);
    Tensor *admit = op->in[LSTM_WEIGHTS] ? gate(op, GATE_INPUT, x, output, cell)
                                         : build_binary(b, BINARY_SUB, build_scalar(b, 1), forget);
    Tensor *fresh = build_binary(b, BINARY_MUL, admit, gate(op, GATE_CELL, x, output, cell));
    cell = build_binary(b, BINARY_ADD, build_binary(b, BINARY_MUL, forget, cell), fresh);
    cell = states[1] = clip(op, cell, LSTM_CELL_CLIP);
    Tensor *shown = gate(op, GATE_OUTPUT, x, output, cell);
    shown = build_binary(b, BINARY_MUL, shown,
                         tflite_activate(op, cell, flat_byte(op->options, LSTM_ACTIVATION)));
    if (op->in[LSTM_PROJECTION])
        shown = clip(op, product(op, shown, LSTM_PROJECTION, tflite_bias(op, LSTM_PROJECTION_BIAS)),
                     LSTM_PROJECTION_CLIP);
    states[0] = shown;
    op->macc += 5 * (int64_t)shape_last(cell->shape);
}

/* The inputs from `first` on, one for each gate, as one constant. */
static Tensor *stack_gates(Op *op, int first, float *scales) {
    Tensor *pieces[GATES];
    int count = 0;
    for (int i = first + !op->in[LSTM_WEIGHTS]; i < first + GATES; i++) {
        if (!tflite_is_present(op, i)) return builder_fail(op->b, "a gate is missing");
        Quant quant = op->in[i]->quant;
        if (scales && (!(quant.scale > 0) || quant.zero))
            builder_fail(op->b, "its input %d needs one scale and no zero point", i);
        if (scales) scales[2 * count] = quant.scale;
        pieces[count++] = build_with_quant(op->b, op->in[i], NO_QUANT);
    }
    return build_stack(op->b, pieces, count, 0);
}

static void integer_lstm_step(Op *op, Tensor *x, Tensor **states) {
    enum { HIDDEN = 4 }; /* of the intermediate tensors, which are there for their scales */
    Builder *b = op->b;
    FlatVector intermediates = flat_vector(op->table, OPERATOR_INTERMEDIATES, 4);
    if (intermediates.count != HIDDEN + 1) builder_fail(b, "it needs 5 intermediate tensors");
    if (builder_failed(b)) return;
    const Declared *hidden =
        tflite_declared(op->scope->file, op->scope->subgraph, flat_int_at(intermediates, HIDDEN));
    if (!hidden) return;
    float *scales = NEW_ARRAY(b->region, float, 2 * GATES);
    Tensor *inputs[6] = {x, states[0], states[1]};
    inputs[3] = stack_gates(op, LSTM_WEIGHTS, scales);
    inputs[4] = stack_gates(op, LSTM_RECURRENT, scales + 1);
    inputs[5] = stack_gates(op, LSTM_BIASES, NULL);
    Attributes attributes = {.quant = hidden->quant,
                             .lstm = {scales, flat_float(op->options, LSTM_CELL_CLIP)}};
    Tensor *both = build_node(b, OP_LSTM, &attributes, inputs, COUNT_OF(inputs));
    int32_t units = shape_last(states[1]->shape);
    for (int i = 0; i < 2; i++) {
        Tensor *part = build_cast(b, build_slice(b, both, 1, i * units, units, 1), states[i]->type);
        states[i] = build_with_quant(b, part, states[i]->quant);
    }
    op->macc = tensor_count(inputs[3]) + tensor_count(inputs[4]) + 5 * (int64_t)units;
}

static bool is_plain_lstm(const Op *op) {
    for (int i = LSTM_PEEPHOLES; i < LSTM_NORMS + GATES; i++)
        if (op->in[i] && (i < LSTM_BIASES || i == LSTM_PROJECTION || i >= LSTM_NORMS)) return false;
    return flat_byte(op->options, LSTM_ACTIVATION) == FUSED_TANH;
}

Tensor *tflite_lstm(Op *op) {
    bool is_sequence = op->info->kind == SEQUENCE, option = flat_byte(op->options, LSTM_TIME_MAJOR);
    if (!is_sequence && option) return builder_fail(op->b, "the basic kernel is not supported");
    if (flat_byte(op->options, LSTM_DIAGONAL))
        return builder_fail(op->b, "diagonal recurrent weights are not supported");
    if (op->type == TYPE_F32) return recur(op, lstm_step, LSTM_STATES, 2, option);
    if (op->to[0]->type != TYPE_I8)
        return builder_fail(op->b, "only float32 and int8 are supported, not %s",
                            tflite_type_name(op->to[0]));
    if (!is_plain_lstm(op))
        return builder_fail(op->b, "in int8 it is supported only with tanh, and without peepholes, "
                                   "projection and layer norm");
    return recur(op, integer_lstm_step, LSTM_STATES, 2, option);
}

enum { SVDF_FEATURES = 1, SVDF_TIME, SVDF_BIAS, SVDF_STATE };

/* Each filter's newest activation, as the state holds it. */
static Tensor *svdf_features(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0], *weights = op->in[SVDF_FEATURES], *state = op->in[SVDF_STATE];
    if (x->type == TYPE_F32) return product(op, x, SVDF_FEATURES, NULL);
    op->macc += tensor_count(weights);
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
    Tensor *terms =
        is_float ? build_binary(b, BINARY_MUL, state, tflite_real(op, SVDF_TIME))
                 : build_binary(b, BINARY_MUL, tflite_centred(b, state), tflite_centred(b, time));
    Tensor *y = build_reduce(
        b, REDUCE_SUM, build_reshape(b, terms, SHAPE(batch, filters / rank, -1)), 1u << 2, false);
    if (bias) y = build_binary(b, BINARY_ADD, y, bias);
    if (is_float) return tflite_activate(op, y, activation);
    /* The integer kernel accepts only RELU, and leaves it to the output's range. */
    float factor = state->quant.scale * time->quant.scale / op->quant.scale;
    return tflite_rescale(b, y, factor, op->type, op->quant);
}
