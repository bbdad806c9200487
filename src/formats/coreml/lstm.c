/* `rnn_arch`: x is [seq][n][features], and the states [1][n][units], with the last axis in k. */
#include "formats/coreml/layer.h"

enum { FUNCTION_TANH = 0, FUNCTION_SIGMOID = 2, FUNCTION_HARD_SIGMOID = 3 };

typedef struct {
    int32_t units, features, batch;
    int32_t gate, candidate, output; /* their functions */
    Clamp cell_clamp;
    bool every_step;
} Lstm;

static int32_t read_function(Op *op, const char *key) {
    int32_t code = op_required(op, key);
    if (code == FUNCTION_SIGMOID || code == FUNCTION_HARD_SIGMOID)
        op_unconfirmed(op, key);
    else if (code != FUNCTION_TANH)
        op_refuse(op, key);
    return code;
}

static Tensor *apply(Builder *b, int32_t function, Tensor *x) {
    if (function != FUNCTION_HARD_SIGMOID)
        return build_unary(b, function == FUNCTION_TANH ? UNARY_TANH : UNARY_SIGMOID, x);
    x = build_binary_scalar(b, BINARY_ADD, build_binary_scalar(b, BINARY_MUL, x, 0.2), 0.5);
    return build_clamp(b, x, CLAMP(0, 1));
}

/* [4 * units, columns], stored so as "W_x" or transposed as "W_t_x". */
static Tensor *read_matrix(Op *op, const Lstm *lstm, const char *name, int32_t columns) {
    const char *key = op_key(op, "weights.W_", name),
               *transposed = op_key(op, "weights.W_t_", name);
    if (!op_has(op, transposed))
        return op_parameter(op, name, op_floats(op, key, SHAPE(4 * lstm->units, columns)));
    import_note(op->im, "unconfirmed: rnn_arch with transposed weights (W_t_x, W_t_h)");
    Tensor *matrix = op_floats(op, transposed, SHAPE(columns, 4 * lstm->units));
    return op_parameter(op, name, build_move_axis(op->b, matrix, 0, 1));
}

static Tensor *initial_state(Op *op, const Lstm *lstm, int index) {
    Shape shape = SHAPE(lstm->batch, lstm->units);
    if (index < op->input_count) return build_reshape(op->b, op->inputs[index], shape);
    return build_filled(op->b, TYPE_F32, shape, NO_QUANT, 0);
}

static Tensor *as_blob(Builder *b, const Lstm *lstm, Tensor *x) {
    return build_reshape(b, x, SHAPE(-1, lstm->batch, shape_last(x->shape), 1, 1));
}

/* Sets this direction's final states as outputs, and returns its result. */
static Tensor *run_direction(Op *op, const Lstm *lstm, Tensor *x, bool reverse) {
    enum { INPUT, FORGET, OUTPUT, CANDIDATE, GATES };
    const char *suffix = reverse ? "_reverse" : "", *bias_key = op_key(op, "weights.b", suffix);
    int states = reverse ? 3 : 1;
    Tensor *from_input = read_matrix(op, lstm, op_key(op, "x", suffix), lstm->features);
    Tensor *from_state = read_matrix(op, lstm, op_key(op, "h", suffix), lstm->units), *bias = NULL;
    if (op_int(op, "bias_vector_flag", 0))
        bias = op_parameter(op, op_key(op, "b", suffix),
                            op_floats(op, bias_key, SHAPE(GATES * lstm->units)));
    else
        op_settle(op, bias_key);
    Tensor *first_h = initial_state(op, lstm, states),
           *first_c = initial_state(op, lstm, states + 1);
    if (builder_failed(op->b)) return x;

    Scan *scan = scan_begin(op->b, x->shape.dim[0], reverse);
    Builder *b = scan_body(scan);
    Tensor *h = scan_carry(scan, first_h), *c = scan_carry(scan, first_c), *gates[GATES];
    Tensor *sums = build_dense(b, scan_slice(scan, x), from_input, bias, (Attributes){0});
    sums = build_binary(b, BINARY_ADD, sums, build_dense(b, h, from_state, NULL, (Attributes){0}));
    for (int i = 0; i < GATES; i++)
        gates[i] = apply(b, i == CANDIDATE ? lstm->candidate : lstm->gate,
                         build_slice(b, sums, 1, i * lstm->units, lstm->units, 1));
    Tensor *kept = build_binary(b, BINARY_MUL, gates[FORGET], c);
    Tensor *added = build_binary(b, BINARY_MUL, gates[INPUT], gates[CANDIDATE]);
    Tensor *next_c = build_clamp(b, build_binary(b, BINARY_ADD, kept, added), lstm->cell_clamp);
    Tensor *next_h = build_binary(b, BINARY_MUL, gates[OUTPUT], apply(b, lstm->output, next_c));
    scan_next(scan, h, next_h);
    scan_next(scan, c, next_c);
    if (lstm->every_step) scan_collect(scan, next_h);
    scan_end(scan);

    for (int i = 0; i < 2 && states + i < op->output_count; i++)
        op->outputs[states + i] = as_blob(op->b, lstm, scan_last(scan, i ? c : h));
    op->layer->macc += (int64_t)x->shape.dim[0] * lstm->batch *
                       (tensor_count(from_input) + tensor_count(from_state) + 5 * lstm->units);
    return lstm->every_step ? scan_stack(scan, next_h) : scan_last(scan, h);
}

Tensor *espresso_lstm(Op *op) {
    Builder *b = op->b;
    Shape shape = shape_at_rank(op->inputs[0]->shape, STORAGE_AXES);
    float clip = op_float(op, "cell_clip_threshold", INFINITY);
    if (clip <= 0) return op_refuse(op, "cell_clip_threshold");
    Lstm lstm = {.batch = shape.dim[AXIS_N], .cell_clamp = CLAMP(-clip, clip)};
    lstm.units = op_size(op, "hidden_size");
    lstm.features = op_size(op, "input_size");
    lstm.gate = read_function(op, "internal_nonlinearity_type");
    lstm.candidate = read_function(op, "internal_nonlinearity_second_type");
    lstm.output = read_function(op, "nonlinearity_type");
    lstm.every_step = op_int(op, "encoder_output_sequence", 0);
    if (lstm.every_step) op_unconfirmed(op, "encoder_output_sequence");
    int32_t two_ways = op_int(op, "encoder_bidirectional_mode", 0);
    if (two_ways != 0 && two_ways != 1) return op_refuse(op, "encoder_bidirectional_mode");
    int blobs = 3 + 2 * two_ways;
    if ((op->input_count != 1 && op->input_count != blobs) || op->output_count > blobs)
        return builder_fail(b, "it cannot have %d inputs and %d outputs", op->input_count,
                            op->output_count);
    if (shape_product(shape, AXIS_K, STORAGE_AXES) != lstm.features)
        return builder_fail(b, "it takes %d features a step, but its input is %s", lstm.features,
                            shape_text(b->region, shape));
    Tensor *x = build_reshape(b, op->inputs[0], SHAPE(-1, lstm.batch, lstm.features));
    Tensor *y = run_direction(op, &lstm, x, false);
    if (two_ways) {
        op_unconfirmed(op, "encoder_bidirectional_mode");
        y = build_concat(b, (Tensor *[]){y, run_direction(op, &lstm, x, true)}, 2, -1);
    }
    return as_blob(b, &lstm, y);
}
