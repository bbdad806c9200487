/* RNN, GRU and LSTM. A row's variant is its CellKind. */
#include "build/recurrent.h"
#include "formats/onnx/reader.h"

enum { X, WEIGHTS, RECURRENT_WEIGHTS, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };
/* The order of an LSTM's gates. The other cells have ours. */
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE };

/* [time, batch, 1]: whether a step is within its sequence. NULL if all are. */
static Tensor *valid_steps(Op *op, int32_t steps) {
    Builder *b = op->b;
    if (!onnx_has_input(op, LENGTHS)) return NULL;
    Tensor *lengths = build_along_axis(b, build_cast(b, onnx_input(op, LENGTHS), TYPE_I32), 1, 3);
    Tensor *valid =
        build_binary(b, BINARY_LESS, build_along_axis(b, build_iota(b, steps), 0, 3), lengths);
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
    static const char *const usual[CELL_ROLES] = {"Sigmoid", "Tanh", "Tanh"};
    int first = cells->kind == CELL_SIMPLE ? CELL_CANDIDATE : CELL_GATE;
    int each = (cells->kind == CELL_LSTM ? CELL_ROLES : CELL_OUTPUT) - first;
    Strings names = attr_texts(op->a, "activations");
    Floats alphas = attr_reals(op->a, "activation_alpha");
    Floats betas = attr_reals(op->a, "activation_beta");
    if (names.count && names.count < each * directions)
        onnx_fail(op, "it has %d activations, where %d are needed", names.count, each * directions);
    for (int i = 0; i < each * directions && !onnx_failed(op); i++) {
        int role = first + i % each;
        const char *name = names.count ? names.items[i] : usual[role];
        cells[i / each].functions[role] = onnx_find_activation(op->b, name, &alphas, &betas);
    }
}

static void arrange_lstm(Op *op, Cell *cell, Tensor *peepholes) {
    static const int all[] = {INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE};
    static const int coupled[] = {INPUT_GATE, CANDIDATE, OUTPUT_GATE};
    bool couples = attr_flag(op->a, "input_forget", false);
    cell->coupling = couples ? COUPLE_FORGET : COUPLE_NONE;
    Tensor **parts[] = {&cell->weights, &cell->recurrent_weights, &cell->bias,
                        &cell->recurrent_bias};
    for (int i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = build_pick_gates(op->b, *parts[i], LSTM_GATES, couples ? coupled : all,
                                     LSTM_GATES - couples);
    for (int gate = 0; gate < LSTM_GATES; gate++)
        if (gate != LSTM_CANDIDATE)
            cell->peepholes[gate] = build_pick_gates(op->b, peepholes, CANDIDATE, &all[gate], 1);
}

static Cell read_cell(Op *op, int32_t width, int32_t units, int direction, int directions) {
    Cell cell = {.kind = (CellKind)op->row->variant};
    int64_t gates = cell.kind == CELL_LSTM ? LSTM_GATES : cell.kind == CELL_GRU ? GRU_GATES : 1;
    int32_t rows = saturate_i32(gates * units);
    float clip = attr_real(op->a, "clip", INFINITY);
    if (clip < INFINITY) cell.sum_clamp = CLAMP(-clip, clip);
    cell.reset_after = cell.kind == CELL_GRU && attr_flag(op->a, "linear_before_reset", false);
    cell.weights = share(op, WEIGHTS, 0, direction, directions, SHAPE(rows, width));
    cell.recurrent_weights =
        share(op, RECURRENT_WEIGHTS, 0, direction, directions, SHAPE(rows, units));
    if (onnx_failed(op)) return cell;
    Tensor *biases = share(op, BIAS, 0, direction, directions, SHAPE(2 * rows));
    if (biases) cell.bias = build_slice(op->b, biases, 0, 0, rows, 1);
    if (biases) cell.recurrent_bias = build_slice(op->b, biases, 0, rows, rows, 1);
    op->layer->params += rows * ((int64_t)width + units + (biases ? 1 + cell.reset_after : 0));
    if (cell.kind == CELL_LSTM)
        arrange_lstm(op, &cell, share(op, PEEPHOLES, 0, direction, directions, SHAPE(3 * units)));
    return cell;
}

static Tensor *recurrent(Op *op) {
    Builder *b = op->b;
    int batch_first = attr_flag(op->a, "layout", false);
    int way = attr_choice(op->a, "direction", "forward reverse bidirectional");
    int count = 1 + (way == BOTH);
    int32_t units = shape_last(onnx_input(op, RECURRENT_WEIGHTS)->shape);
    attr_require(op->a, "hidden_size", units);
    Tensor *x = build_move_axis(b, onnx_input(op, X), batch_first, 0), *ys[2], *hs[2], *cs[2];
    if (x->shape.rank != 3) return onnx_fail(op, "its input must have three axes");
    Cell cells[2];
    for (int d = 0; d < count; d++) cells[d] = read_cell(op, x->shape.dim[2], units, d, count);
    read_activations(op, cells, count);
    Tensor *valid = valid_steps(op, x->shape.dim[0]);
    for (int d = 0; d < count; d++) {
        Recurrence run = {.steps = x,
                          .mask = valid,
                          .zeroes_masked = true,
                          .reverse = way == REVERSE || d,
                          .sequence = onnx_wants_output(op, 0)};
        for (int i = 0; i < 2; i++)
            run.states[i] =
                share(op, INITIAL_H + i, batch_first, d, count, SHAPE(x->shape.dim[1], units));
        if (onnx_failed(op)) return x;
        ys[d] = build_recurrent(b, &cells[d], &run);
        hs[d] = run.states[0];
        cs[d] = run.states[1];
        op->layer->macc += shape_product(x->shape, 0, 2) * cell_macc(&cells[d]);
    }
    onnx_output(op, 1, build_stack(b, hs, count, batch_first));
    if (cs[0]) onnx_output(op, 2, build_stack(b, cs, count, batch_first));
    if (!onnx_wants_output(op, 0)) return NULL;
    return build_move_axis(b, build_stack(b, ys, count, 1), 2, batch_first ? 0 : 2);
}

/* Its weights are 8 bits and transposed, with scales for each direction or for each of its rows.
 * The activations stay float, where ONNX Runtime rounds them to 8 bits for each product. */
static Tensor *quantized_lstm(Op *op) {
    Builder *b = op->b;
    for (int i = WEIGHTS; i <= RECURRENT_WEIGHTS; i++) {
        int scale = PEEPHOLES + 1 + 2 * (i - WEIGHTS);
        Tensor *stored = build_move_axis(b, onnx_input(op, i), 1, 2);
        op->inputs[i] = (Value){.tensor = stored};
        for (int k = scale; k < scale + 2 && onnx_has_input(op, k); k++) {
            Shape by_row = SHAPE(stored->shape.dim[0], -1, 1);
            op->inputs[k] = (Value){.tensor = build_reshape(b, onnx_input(op, k), by_row)};
        }
        op->inputs[i] = (Value){.tensor = onnx_real_input(op, i, scale, scale + 1, 1)};
    }
    Tensor *y = onnx_failed(op) ? NULL : recurrent(op);
    op->layer->param_bytes = op->layer->params;
    return y;
}

const OnnxOperator onnx_recurrent[] = {
    {"RNN", recurrent, 3, 6, .variant = CELL_SIMPLE},
    {"GRU", recurrent, 3, 6, .variant = CELL_GRU},
    {"LSTM", recurrent, 3, 8, .variant = CELL_LSTM},
    {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm, 3, 12, .variant = CELL_LSTM},
    {0},
};
