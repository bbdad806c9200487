/* Recurrent layers. Their data is [seq, batch, features, 1, 1], and so are their states, which are
 * optional inputs and outputs. */
#include "formats/coreml/network/layers.h"

/* Here an activation without coefficients has its usual ones. */
static Function read_function(Op *op, const char *field, int index) {
    Function f = network_function(op, network_part(op, field, index));
    if (f.alpha != 0 || f.beta != 0) return f;
    return f.kind == FUNCTION_SCALED_TANH ? (Function){f.kind, 1.71f, 2.0f / 3}
                                          : function_of(f.kind);
}

/* The rows of `count` gates. Without a field for `columns` they are a vector. */
static Tensor *gates_of(Op *op, const Ingot__Nn__Weights *const *gates, int count,
                        const char *columns) {
    Shape shape = SHAPE(network_size(op, "outputs"));
    if (columns) shape.dim[shape.rank++] = network_size(op, columns);
    Tensor *pieces[LSTM_GATES];
    for (int i = 0; i < count; i++) pieces[i] = network_decode(op, gates[i], shape, 0);
    return build_gates(op->b, pieces, count);
}

static Tensor *as_blob(Builder *b, Tensor *x, int32_t batch) {
    return build_reshape(b, x, SHAPE(-1, batch, shape_last(x->shape), 1, 1));
}

static Tensor *run(Op *op, Directions *d) {
    Builder *b = op->b;
    Shape s = shape_at_rank(mil_tensor(op, "x")->shape, STORAGE_AXES);
    Tensor *x = build_reshape(b, mil_tensor(op, "x"), SHAPE(s.dim[AXIS_SEQ], s.dim[AXIS_N], -1));
    int states = (d->cells[0].kind == CELL_LSTM ? 2 : 1) * (1 + d->two_ways);
    if (op->output_count > 1 + states)
        return builder_fail(b, "it cannot have %d outputs", op->output_count);
    d->reverse = attr_flag(op->a, "reverse", false);
    for (int i = 1; i < op->operands.count; i++)
        d->states[(i - 1) / 2][(i - 1) % 2] = mil_tensor(op, op->operands.items[i].parameter);
    Tensor *y = layer_recurrent(b, op->layer, x, d);
    for (int i = 0; i < states && !builder_failed(b); i++)
        mil_output(op, 1 + i, as_blob(b, d->states[i / 2][i % 2], s.dim[AXIS_N]));
    return as_blob(b, y, s.dim[AXIS_N]);
}

static Tensor *numbered_gates(Op *op, const char *prefix, int count, const char *columns) {
    const Ingot__Nn__Weights *gates[GRU_GATES];
    for (int i = 0; i < count; i++)
        gates[i] = network_part(op, region_format(op->b->region, "%s_%d", prefix, i), 0);
    return gates_of(op, gates, count, columns);
}

static Tensor *simple_or_gru(Op *op) {
    Cell cell = {.kind = (CellKind)op->row->variant};
    int gates = cell.kind == CELL_GRU ? GRU_GATES : 1;
    cell.weights = numbered_gates(op, "weights", gates, "inputs");
    cell.recurrent_weights = numbered_gates(op, "recurrent", gates, "outputs");
    if (attr_flag(op->a, "has_bias", false)) cell.bias = numbered_gates(op, "bias", gates, NULL);
    cell.functions[CELL_GATE] = read_function(op, "activations", 0);
    cell.functions[CELL_CANDIDATE] = read_function(op, "activations", cell.kind == CELL_GRU);
    return run(op, &(Directions){{cell}, .sequence = attr_flag(op->a, "sequence", false)});
}

static Tensor *lstm_gates(Op *op, const Ingot__Nn__Weights **gates, bool coupled,
                          const char *columns) {
    if (coupled) gates[LSTM_FORGET] = gates[LSTM_INPUT];
    return gates_of(op, gates + coupled, LSTM_GATES - coupled, columns);
}

/* `forget_bias` adds nothing: Keras's converter sets it where the stored bias has the 1 already. */
static Cell lstm_cell(Op *op, const Ingot__Nn__LstmOptions *options, const Ingot__Nn__Gates *g,
                      const char *activations) {
    typedef const Ingot__Nn__Weights *Four[LSTM_GATES];
    bool coupled = options->coupled;
    Cell cell = {CELL_LSTM, .coupling = coupled ? COUPLE_FORGET : COUPLE_NONE,
                 .cell_clamp = CLAMP(-options->clip, options->clip)};
    cell.weights = lstm_gates(
        op, (Four){g->input_weights, g->forget_weights, g->candidate_weights, g->output_weights},
        coupled, "inputs");
    cell.recurrent_weights = lstm_gates(op,
                                        (Four){g->input_recurrent, g->forget_recurrent,
                                               g->candidate_recurrent, g->output_recurrent},
                                        coupled, "outputs");
    if (options->has_bias)
        cell.bias =
            lstm_gates(op, (Four){g->input_bias, g->forget_bias, g->candidate_bias, g->output_bias},
                       coupled, NULL);
    Four peepholes = {g->input_peephole, g->forget_peephole, NULL, g->output_peephole};
    for (int i = 0; i < LSTM_GATES && options->has_peepholes; i++)
        if (peepholes[i]) cell.peepholes[i] = gates_of(op, peepholes + i, 1, NULL);
    for (int role = 0; role < CELL_ROLES; role++)
        cell.functions[role] = read_function(op, activations, role);
    return cell;
}

static Tensor *lstm(Op *op) {
    static const Ingot__Nn__LstmOptions usual = INGOT__NN__LSTM_OPTIONS__INIT;
    const Ingot__Nn__LstmOptions *options = network_part(op, "options", 0);
    if (!options) options = &usual;
    Directions d = {.two_ways = op->row->variant, .sequence = options->sequence};
    for (int way = 0; way <= d.two_ways; way++) {
        const Ingot__Nn__Gates *gates = network_part(op, "gates", way);
        if (!gates) return builder_fail(op->b, "its weights are missing");
        d.cells[way] = lstm_cell(op, options, gates, way ? "back_activations" : "activations");
    }
    return run(op, &d);
}

const MilOperator network_recurrent[] = {
    {"simpleRecurrent", simple_or_gru, "x h", CELL_SIMPLE, .settled = "bias_*"},
    {"gru", simple_or_gru, "x h", CELL_GRU, .settled = "bias_*"},
    {"uniDirectionalLSTM", lstm, "x h c", .variant = false},
    {"biDirectionalLSTM", lstm, "x h c back_h back_c", true, .settled = "reverse=0"},
    {0},
};
