/* RNN, GRU and LSTM: for each direction, a scan over time whose body is the cell. */
#include "formats/onnx/reader.h"

/* A row's variant is its number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { X, WEIGHTS, RECURRENT_WEIGHTS, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };

/* One direction. */
typedef struct {
    int gates;
    int32_t units;
    Tensor *weights, *recurrent_weights, *bias, *recurrent_bias, *peepholes;
    OnnxActivation activations[3];
    Clamp clip;
    bool linear_before_reset, input_forget;
} Cell;

/* [batch, units] each; only an LSTM has `c`. */
typedef struct {
    Tensor *h, *c;
} State;

static Tensor *part(Builder *b, const Cell *cell, Tensor *x, int axis, int first, int count) {
    if (!x) return NULL;
    return build_slice(b, x, axis, (int64_t)first * cell->units, (int64_t)count * cell->units, 1);
}

static Tensor *linear(Builder *b, Tensor *x, Tensor *weights, Tensor *bias) {
    return build_dense(b, x, weights, bias, (Attributes){0});
}

static Tensor *activate(Builder *b, const Cell *cell, int which, Tensor *x) {
    return onnx_activate(b, cell->activations[which],
                         cell->clip.on ? build_clamp(b, x, cell->clip) : x);
}

/* The gates [first, first + count) before their activation. */
static Tensor *gate_sums(Builder *b, const Cell *cell, Tensor *x, Tensor *h, int first, int count) {
    Tensor *bias = cell->bias ? onnx_add(b, cell->bias, cell->recurrent_bias) : NULL;
    return onnx_add(b,
                    linear(b, x, part(b, cell, cell->weights, 0, first, count),
                           part(b, cell, bias, 0, first, count)),
                    linear(b, h, part(b, cell, cell->recurrent_weights, 0, first, count), NULL));
}

/* The gates are update, reset and candidate. */
static State gru_step(Builder *b, const Cell *cell, Tensor *x, State state) {
    Tensor *both = activate(b, cell, 0, gate_sums(b, cell, x, state.h, 0, 2));
    Tensor *update = part(b, cell, both, 1, 0, 1), *reset = part(b, cell, both, 1, 1, 1), *sum;
    if (cell->linear_before_reset) {
        Tensor *remembered = linear(b, state.h, part(b, cell, cell->recurrent_weights, 0, 2, 1),
                                    part(b, cell, cell->recurrent_bias, 0, 2, 1));
        Tensor *seen =
            linear(b, x, part(b, cell, cell->weights, 0, 2, 1), part(b, cell, cell->bias, 0, 2, 1));
        sum = onnx_add(b, seen, onnx_mul(b, reset, remembered));
    } else {
        sum = gate_sums(b, cell, x, onnx_mul(b, reset, state.h), 2, 1);
    }
    Tensor *candidate = activate(b, cell, 1, sum);
    return (State){
        .h = onnx_add(b, candidate, onnx_mul(b, update, onnx_sub(b, state.h, candidate)))};
}

enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE };

/* Without peepholes the three gates have been activated together. */
static Tensor *lstm_gate(Builder *b, const Cell *cell, Tensor *gates, int which, Tensor *c) {
    Tensor *gate = part(b, cell, gates, 1, which, 1);
    if (!cell->peepholes) return gate;
    Tensor *peeped = onnx_mul(b, c, part(b, cell, cell->peepholes, 0, which, 1));
    return activate(b, cell, 0, onnx_add(b, gate, peeped));
}

static State lstm_step(Builder *b, const Cell *cell, Tensor *x, State state) {
    Tensor *sums = gate_sums(b, cell, x, state.h, 0, LSTM);
    Tensor *gates = cell->peepholes ? sums : activate(b, cell, 0, part(b, cell, sums, 1, 0, 3));
    Tensor *input = lstm_gate(b, cell, gates, INPUT_GATE, state.c);
    Tensor *forget = cell->input_forget ? onnx_affine(b, input, -1, 1)
                                        : lstm_gate(b, cell, gates, FORGET_GATE, state.c);
    Tensor *candidate = activate(b, cell, 1, part(b, cell, sums, 1, CANDIDATE, 1));
    Tensor *c = onnx_add(b, onnx_mul(b, forget, state.c), onnx_mul(b, input, candidate));
    Tensor *output = lstm_gate(b, cell, gates, OUTPUT_GATE, c);
    return (State){onnx_mul(b, output, onnx_activate(b, cell->activations[2], c)), c};
}

/* Where `valid` is given and false, the state stays and the output is 0. */
static Tensor *step(Builder *b, const Cell *cell, Tensor *x, Tensor *valid, State *state) {
    State next = cell->gates == LSTM ? lstm_step(b, cell, x, *state)
                 : cell->gates == GRU
                     ? gru_step(b, cell, x, *state)
                     : (State){.h = activate(b, cell, 0, gate_sums(b, cell, x, state->h, 0, 1))};
    state->h = valid ? build_select(b, valid, next.h, state->h) : next.h;
    if (next.c) state->c = valid ? build_select(b, valid, next.c, state->c) : next.c;
    return valid ? build_select(b, valid, next.h, build_scalar(b, 0)) : next.h;
}

/* Returns the output of every step, and leaves the last state. */
static Tensor *run(Op *op, const Cell *cell, Tensor *x, Tensor *valid, bool reverse, State *state) {
    Builder *b = op->b;
    if (x->shape.dim[0] == 1) {
        valid = valid ? build_squeeze(b, valid, 0) : NULL;
        return build_expand_dims(b, step(b, cell, build_squeeze(b, x, 0), valid, state), 0);
    }
    Scan *scan = scan_begin(b, x->shape.dim[0], reverse);
    State carried = {scan_carry(scan, state->h), state->c ? scan_carry(scan, state->c) : NULL};
    State next = carried;
    Tensor *frame = scan_slice(scan, x);
    Tensor *y = step(scan_body(scan), cell, frame, valid ? scan_slice(scan, valid) : NULL, &next);
    scan_next(scan, carried.h, next.h);
    if (carried.c) scan_next(scan, carried.c, next.c);
    if (onnx_wants_output(op, 0)) scan_collect(scan, y);
    scan_end(scan);
    *state = (State){scan_last(scan, carried.h), carried.c ? scan_last(scan, carried.c) : NULL};
    return onnx_wants_output(op, 0) ? scan_stack(scan, y) : NULL;
}

/* [time, batch, 1]: whether a step is within its sequence. NULL if all are. */
static Tensor *valid_steps(Op *op, int32_t steps) {
    Builder *b = op->b;
    if (!onnx_has_input(op, LENGTHS)) return NULL;
    Tensor *lengths = onnx_along_axis(b, build_cast(b, onnx_input(op, LENGTHS), TYPE_I32), 1, 3);
    Tensor *valid =
        build_binary(b, BINARY_LESS, onnx_along_axis(b, build_iota(b, steps), 0, 3), lengths);
    bool all = !onnx_failed(op) && tensor_is_fixed(valid) &&
               !memchr(tensor_data(valid), false, (size_t)tensor_count(valid));
    return all ? NULL : valid;
}

/* One direction's share of an input, which must have that shape. */
static Tensor *share(Op *op, int index, int axis, int direction, int directions, Shape shape) {
    Tensor *x = onnx_input(op, index);
    if (!x) return NULL;
    Tensor *own = build_squeeze(op->b, build_slice(op->b, x, axis, direction, 1, 1), axis);
    if (onnx_failed(op) || (x->shape.dim[axis] == directions && shape_equal(own->shape, shape)))
        return own;
    return onnx_fail(op, "its input %d is %s, where %s is needed for each of %d directions", index,
                     tensor_text(op->b->region, x), shape_text(op->b->region, shape), directions);
}

static void read_activations(Op *op, Cell *cells, int directions) {
    static const char *const usual[] = {"Sigmoid", "Tanh", "Tanh"};
    int gates = op->row->variant, each = gates == RNN ? 1 : gates - 1;
    Strings names = onnx_texts(op, "activations");
    Floats alphas = onnx_floats(op, "activation_alpha", NO_INPUT);
    Floats betas = onnx_floats(op, "activation_beta", NO_INPUT);
    if (names.count && names.count < each * directions)
        onnx_fail(op, "it has %d activations, where %d are needed", names.count, each * directions);
    for (int i = 0; i < each * directions && !onnx_failed(op); i++) {
        const char *name = names.count ? names.items[i] : usual[gates == RNN ? 1 : i % each];
        cells[i / each].activations[i % each] = onnx_find_activation(op->b, name, &alphas, &betas);
    }
}

static Cell read_cell(Op *op, int32_t width, int direction, int directions) {
    Cell cell = {.gates = op->row->variant,
                 .units = shape_last(onnx_input(op, RECURRENT_WEIGHTS)->shape)};
    int32_t rows = saturate_i32((int64_t)cell.gates * cell.units);
    onnx_require(op, "hidden_size", cell.units);
    float clip = onnx_float(op, "clip", INFINITY);
    if (clip < INFINITY) cell.clip = CLAMP(-clip, clip);
    cell.linear_before_reset = cell.gates == GRU && onnx_flag(op, "linear_before_reset", false);
    cell.input_forget = cell.gates == LSTM && onnx_flag(op, "input_forget", false);
    cell.weights = share(op, WEIGHTS, 0, direction, directions, SHAPE(rows, width));
    cell.recurrent_weights =
        share(op, RECURRENT_WEIGHTS, 0, direction, directions, SHAPE(rows, cell.units));
    if (onnx_failed(op)) return cell;
    Tensor *biases = share(op, BIAS, 0, direction, directions, SHAPE(2 * rows));
    cell.bias = part(op->b, &cell, biases, 0, 0, cell.gates);
    cell.recurrent_bias = part(op->b, &cell, biases, 0, cell.gates, cell.gates);
    cell.peepholes = share(op, PEEPHOLES, 0, direction, directions, SHAPE(3 * cell.units));
    return cell;
}

static void count_cell(Op *op, const Cell *cell, const Tensor *x) {
    int64_t weights = tensor_count(cell->weights) + tensor_count(cell->recurrent_weights);
    int64_t extra = cell->gates == LSTM ? 5 : cell->gates - 1;
    int biases = cell->bias ? 1 + cell->linear_before_reset : 0;
    op->layer->params += weights + (int64_t)biases * cell->gates * cell->units;
    op->layer->macc += shape_product(x->shape, 0, 2) * (weights + extra * cell->units);
}

static Tensor *recurrent(Op *op) {
    Builder *b = op->b;
    int batch_first = onnx_flag(op, "layout", false);
    int way = onnx_choice(op, "direction", "forward reverse bidirectional"),
        count = 1 + (way == BOTH);
    Tensor *x = build_move_axis(b, onnx_input(op, X), batch_first, 0), *ys[2], *hs[2], *cs[2];
    if (x->shape.rank != 3) return onnx_fail(op, "its input must have three axes");
    Cell cells[2];
    for (int d = 0; d < count; d++) cells[d] = read_cell(op, x->shape.dim[2], d, count);
    read_activations(op, cells, count);
    Tensor *valid = valid_steps(op, x->shape.dim[0]);
    for (int d = 0; d < count; d++) {
        Shape shape = SHAPE(x->shape.dim[1], cells[d].units);
        State state = {share(op, INITIAL_H, batch_first, d, count, shape),
                       share(op, INITIAL_C, batch_first, d, count, shape)};
        if (!state.h) state.h = build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
        if (!state.c && cells[d].gates == LSTM)
            state.c = build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
        if (onnx_failed(op)) return x;
        ys[d] = run(op, &cells[d], x, valid, way == REVERSE || d, &state);
        hs[d] = state.h;
        cs[d] = state.c;
        count_cell(op, &cells[d], x);
    }
    onnx_output(op, 1, build_stack(b, hs, count, batch_first));
    if (cs[0]) onnx_output(op, 2, build_stack(b, cs, count, batch_first));
    if (!ys[0]) return NULL;
    return build_move_axis(b, build_stack(b, ys, count, 1), 2, batch_first ? 0 : 2);
}

const OnnxOperator onnx_recurrent[] = {
    {"RNN", recurrent, 3, 6, .variant = RNN},
    {"GRU", recurrent, 3, 6, .variant = GRU},
    {"LSTM", recurrent, 3, 8, .variant = LSTM},
    {0},
};
