/* `rnn_arch`: x is [seq][n][features], and the states [1][n][units], with the last axis in k. */
#include "formats/coreml/espresso/layer.h"

typedef struct {
    int32_t units, features, batch;
    Cell cell; /* what the directions share */
    bool every_step;
} Lstm;

static Function read_function(Op *op, const char *key) {
    enum { TANH = 0, SIGMOID = 2, HARD_SIGMOID = 3 };
    int32_t code = op_required(op, key);
    if (code == TANH) return function_of(UNARY_TANH);
    if (code != SIGMOID && code != HARD_SIGMOID) attr_refuse(op->a, key);
    op_unconfirmed(op, key);
    return function_of(code == SIGMOID ? UNARY_SIGMOID : FUNCTION_HARD_SIGMOID);
}

static Tensor *gates_parameter(Op *op, const char *name, Tensor *rows) {
    return op_parameter(op, name, lstm_rows_in_order(op->b, rows));
}

/* [4 * units, columns], stored so as "W_x" or transposed as "W_t_x". */
static Tensor *read_matrix(Op *op, const Lstm *lstm, const char *name, int32_t columns) {
    const char *key = op_key(op, "weights.W_", name),
               *transposed = op_key(op, "weights.W_t_", name);
    if (!attr_find(op->a, transposed))
        return gates_parameter(op, name, op_floats(op, key, SHAPE(4 * lstm->units, columns)));
    import_note(op->im, "unconfirmed: rnn_arch with transposed weights (W_t_x, W_t_h)");
    Tensor *matrix = op_floats(op, transposed, SHAPE(columns, 4 * lstm->units));
    return gates_parameter(op, name, build_move_axis(op->b, matrix, 0, 1));
}

static Tensor *as_blob(Builder *b, const Lstm *lstm, Tensor *x) {
    return build_reshape(b, x, SHAPE(-1, lstm->batch, shape_last(x->shape), 1, 1));
}

static Cell read_direction(Op *op, const Lstm *lstm, const char *suffix) {
    const char *bias_key = op_key(op, "weights.b", suffix);
    Cell cell = lstm->cell;
    cell.weights = read_matrix(op, lstm, op_key(op, "x", suffix), lstm->features);
    cell.recurrent_weights = read_matrix(op, lstm, op_key(op, "h", suffix), lstm->units);
    if (op_int(op, "bias_vector_flag", 0))
        cell.bias = gates_parameter(op, op_key(op, "b", suffix),
                                    op_floats(op, bias_key, SHAPE(LSTM_GATES * lstm->units)));
    attr_settle(op->a, bias_key);
    return cell;
}

Tensor *espresso_lstm(Op *op) {
    Builder *b = op->b;
    Shape shape = shape_at_rank(op->inputs[0]->shape, STORAGE_AXES);
    float clip = attr_real(op->a, "cell_clip_threshold", INFINITY);
    if (clip <= 0) return attr_refuse(op->a, "cell_clip_threshold");
    Lstm lstm = {.batch = shape.dim[AXIS_N], .cell = {CELL_LSTM, .cell_clamp = CLAMP(-clip, clip)}};
    lstm.units = op_size(op, "hidden_size");
    lstm.features = op_size(op, "input_size");
    lstm.cell.functions[CELL_GATE] = read_function(op, "internal_nonlinearity_type");
    lstm.cell.functions[CELL_CANDIDATE] = read_function(op, "internal_nonlinearity_second_type");
    lstm.cell.functions[CELL_OUTPUT] = read_function(op, "nonlinearity_type");
    lstm.every_step = op_int(op, "encoder_output_sequence", 0);
    if (lstm.every_step) op_unconfirmed(op, "encoder_output_sequence");
    int32_t two_ways = op_int(op, "encoder_bidirectional_mode", 0);
    if (two_ways != 0 && two_ways != 1) return attr_refuse(op->a, "encoder_bidirectional_mode");
    int blobs = 3 + 2 * two_ways;
    if ((op->input_count != 1 && op->input_count != blobs) || op->output_count > blobs)
        return builder_fail(b, "it cannot have %d inputs and %d outputs", op->input_count,
                            op->output_count);
    if (shape_product(shape, AXIS_K, STORAGE_AXES) != lstm.features)
        return builder_fail(b, "it takes %d features a step, but its input is %s", lstm.features,
                            shape_text(b->region, shape));
    Tensor *x = build_reshape(b, op->inputs[0], SHAPE(-1, lstm.batch, lstm.features));
    Directions d = {
        {read_direction(op, &lstm, "")}, .two_ways = two_ways, .sequence = lstm.every_step};
    if (two_ways) {
        op_unconfirmed(op, "encoder_bidirectional_mode");
        d.cells[1] = read_direction(op, &lstm, "_reverse");
    }
    for (int i = 1; i < op->input_count; i++) d.states[(i - 1) / 2][(i - 1) % 2] = op->inputs[i];
    Tensor *y = layer_recurrent(b, op->layer, x, &d);
    for (int i = 1; i < op->output_count && !builder_failed(b); i++)
        op->outputs[i] = as_blob(b, &lstm, d.states[(i - 1) / 2][(i - 1) % 2]);
    return as_blob(b, &lstm, y);
}
