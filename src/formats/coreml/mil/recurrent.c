/* lstm, gru and rnn. Data is [time, batch, features], and a state [batch, directions * units]. */
#include "formats/coreml/mil/operators.h"

static Function read_function(Op *op, const char *name, int usual) {
    static const Function functions[] = {{UNARY_SIGMOID, 0, 0},
                                         {UNARY_TANH, 0, 0},
                                         {FUNCTION_RELU, 0, 0},
                                         {UNARY_IDENTITY, 0, 0},
                                         {FUNCTION_HARD_SIGMOID, 0.2f, 0.5f},
                                         {FUNCTION_HARD_SIGMOID, 0.2f, 0.5f},
                                         {FUNCTION_SCALED_TANH, 1.71f, 2.0f / 3}};
    if (!attr_find(op->a, name)) return function_of(usual);
    return functions[attr_choice(op->a, name,
                                 "sigmoid tanh relu linear sigmoid_hard hard_sigmoid scaled_tanh")];
}

/* A GRU's rows come as reset, candidate, update. NULL if they are absent. */
static Tensor *rows_of(Op *op, const char *name, const char *suffix) {
    static const int gru_places[GRU_GATES] = {2, 0, 1};
    Tensor *rows = mil_optional(op, region_format(op->b->region, "%s%s", name, suffix));
    CellKind kind = (CellKind)op->row->variant;
    if (!rows || kind == CELL_SIMPLE) return rows;
    int gates = kind == CELL_LSTM ? LSTM_GATES : GRU_GATES;
    if (rows->shape.dim[0] % gates)
        return builder_fail(op->b, "its '%s' does not fall into %d gates", name, gates);
    return kind == CELL_LSTM ? lstm_rows_in_order(op->b, rows)
                             : build_pick_gates(op->b, rows, GRU_GATES, gru_places, GRU_GATES);
}

static void read_lstm(Op *op, Cell *cell, const char *suffix) {
    static const int peeping[] = {LSTM_INPUT, LSTM_FORGET, LSTM_OUTPUT};
    cell->functions[CELL_OUTPUT] = cell->functions[CELL_CANDIDATE];
    cell->functions[CELL_CANDIDATE] = read_function(op, "cell_activation", UNARY_TANH);
    float clip = attr_real(op->a, "clip", 0);
    if (clip > 0) cell->cell_clamp = CLAMP(-clip, clip);
    Tensor *peepholes = mil_optional(op, region_format(op->b->region, "peephole%s", suffix));
    Tensors parts = peepholes ? build_split(op->b, peepholes, 0, NULL, 3) : (Tensors){0};
    for (int i = 0; i < MIN(parts.count, COUNT_OF(peeping)); i++)
        cell->peepholes[peeping[i]] = parts.items[i];
}

static Cell read_cell(Op *op, const char *suffix) {
    Cell cell = {.kind = (CellKind)op->row->variant};
    cell.weights = rows_of(op, "weight_ih", suffix);
    cell.recurrent_weights = rows_of(op, "weight_hh", suffix);
    cell.bias = rows_of(op, "bias", suffix);
    if (!cell.weights || !cell.recurrent_weights)
        cell.weights = cell.recurrent_weights = builder_fail(op->b, "its weights are missing");
    cell.functions[CELL_GATE] = read_function(op, "recurrent_activation", UNARY_SIGMOID);
    cell.functions[CELL_CANDIDATE] = read_function(op, "activation", UNARY_TANH);
    if (cell.kind == CELL_LSTM) read_lstm(op, &cell, suffix);
    if (cell.kind == CELL_GRU) {
        cell.reset_after = attr_flag(op->a, "reset_after", false);
        cell.recurrent_bias = cell.bias;
        cell.bias = rows_of(op, "input_bias", "");
    }
    return cell;
}

static Tensor *recurrent(Op *op) {
    enum { FORWARD, REVERSE, BOTH };
    static const char *const states[] = {"initial_h", "initial_c"};
    Builder *b = op->b;
    int direction = attr_choice(op->a, "direction", "forward reverse bidirectional");
    int ways = 1 + (direction == BOTH), count = 1 + (op->row->variant == CELL_LSTM);
    Directions d = {.two_ways = direction == BOTH,
                    .sequence = attr_flag(op->a, "output_sequence", false),
                    .reverse = direction == REVERSE};
    for (int way = 0; way < ways; way++) d.cells[way] = read_cell(op, way ? "_back" : "");
    for (int i = 0; i < count; i++) {
        Tensors parts = build_split(b, mil_floats(op, states[i]), -1, NULL, ways);
        for (int way = 0; way < parts.count; way++) d.states[way][i] = parts.items[way];
    }
    Tensor *y = layer_recurrent(b, op->layer, mil_floats(op, "x"), &d);
    for (int i = 0; i < count && !builder_failed(b); i++)
        mil_output(op, 1 + i,
                   build_concat(b, (Tensor *[]){d.states[0][i], d.states[1][i]}, ways, -1));
    return y;
}

const MilOperator mil_recurrent[] = {
    {"rnn", recurrent, "x initial_h weight_ih weight_hh bias", CELL_SIMPLE, .traits = HAS_WEIGHTS},
    {"gru", recurrent, "x initial_h weight_ih weight_hh bias input_bias", CELL_GRU,
     .traits = HAS_WEIGHTS},
    {"lstm", recurrent,
     "x initial_h initial_c weight_ih weight_hh bias peephole weight_ih_back weight_hh_back "
     "bias_back "
     "peephole_back",
     CELL_LSTM, .traits = HAS_WEIGHTS},
    {0},
};
