/* LSTMs whose products are convolutions; a row's variant is their number of axes. */
#include "formats/keras/recurrent.h"

#include "base/arithmetic.h"
#include "build/windows.h"

typedef struct {
    LayerCall *call;
    Tensor *weights, *recurrent_weights, *bias;
    Geometry window, recurrent_window;
    int64_t filters;
} ConvCell;

static Tensor *gate(Builder *b, const ConvCell *cell, Tensor *sums, int place) {
    Tensor *sum = build_slice(b, sums, -1, place * cell->filters, cell->filters, 1);
    return keras_activate_cell(cell->call, b, place == LSTM_CANDIDATE ? CELL_CANDIDATE : CELL_GATE,
                               sum);
}

static void step(void *context, Builder *b, Tensor *x, Tensor **states) {
    const ConvCell *cell = context;
    Tensor *sums = build_conv_over(b, x, cell->weights, cell->bias, &cell->window, 1);
    sums = build_add(
        b, sums,
        build_conv_over(b, states[0], cell->recurrent_weights, NULL, &cell->recurrent_window, 1));
    Tensor *kept = build_mul(b, gate(b, cell, sums, LSTM_FORGET), states[1]);
    Tensor *input = gate(b, cell, sums, LSTM_INPUT);
    states[1] = build_add(b, kept, build_mul(b, input, gate(b, cell, sums, LSTM_CANDIDATE)));
    Tensor *output = gate(b, cell, sums, LSTM_OUTPUT);
    states[0] = build_mul(b, output, keras_activate_cell(cell->call, b, CELL_OUTPUT, states[1]));
}

static Tensor *run(void *context, Builder *b, Recurrence *recurrence) {
    return build_steps(b, recurrence, step, context);
}

/* `frame` has the input's length along each axis. Returns the shape of one sample's state, whose
 * own convolution has no stride and no dilation, and keeps its size. */
static Shape read_windows(LayerCall *c, const int32_t *frame, ConvCell *cell) {
    int32_t size[] = {1, 1, 1}, stride[] = {1, 1, 1}, dilation[] = {1, 1, 1};
    if (!call_option(c, "kernel_size")) builder_fail(c->b, "'kernel_size' is missing");
    config_sizes(c, "kernel_size", c->variant, 1, size);
    config_sizes(c, "strides", c->variant, 1, stride);
    config_sizes(c, "dilation_rate", c->variant, 1, dilation);
    bool is_same = config_choice(c, "padding", "valid|same");
    cell->window.count = cell->recurrent_window.count = c->variant;
    Shape state = {0};
    for (int k = 0; k < c->variant; k++) {
        int64_t lost = is_same ? 0 : (int64_t)(size[k] - 1) * dilation[k];
        if (lost >= frame[k]) builder_fail(c->b, "its window is larger than its input");
        state.dim[state.rank++] = saturate_i32(div_ceil(MAX(frame[k] - lost, 1), stride[k]));
        cell->window.axes[k] = (WindowAxis){frame[k], size[k], stride[k], .dilation = dilation[k]};
        cell->recurrent_window.axes[k] = (WindowAxis){state.dim[k], size[k], 1, .dilation = 1};
    }
    if (is_same) geometry_pad_same(&cell->window, true);
    geometry_pad_same(&cell->recurrent_window, true);
    state.dim[state.rank++] = (int32_t)cell->filters;
    return state;
}

static Tensor *conv_lstm(LayerCall *c) {
    Builder *b = c->b;
    if (call_is_tfjs(c)) return builder_fail(b, "it is not supported in a model that tfjs saved");
    if (!call_has_rank(c, c->x, c->variant + 3)) return c->x;
    ConvCell cell = {.call = c, .filters = config_size(c, "filters")};
    Stepping stepping = {
        .run = run, .context = &cell, .states = 2, .channels_first = config_channels_first(c)};
    if (stepping.channels_first) c->x = build_move_axis(b, c->x, 2, -1);
    stepping.state = read_windows(c, c->x->shape.dim + 2, &cell);

    KerasLayer *owner = call_part(c, "cell", "conv_lstm_cell");
    Shape kernel = {.rank = c->variant + 2};
    for (int k = 0; k < c->variant; k++) kernel.dim[k] = (int32_t)cell.window.axes[k].size;
    kernel.dim[c->variant] = shape_last(c->x->shape);
    kernel.dim[c->variant + 1] = saturate_i32(LSTM_GATES * cell.filters);
    cell.weights = build_move_axis(b, call_part_weight(c, owner, 0, "kernel", kernel), -1, 0);
    kernel.dim[c->variant] = (int32_t)cell.filters;
    cell.recurrent_weights =
        build_move_axis(b, call_part_weight(c, owner, 1, "recurrent_kernel", kernel), -1, 0);
    if (config_flag(c, "use_bias", true))
        cell.bias = call_part_weight(c, owner, 2, "bias", SHAPE(shape_last(kernel)));
    keras_read_cell_dropout(c);
    config_ignore(c, "unit_forget_bias");
    stepping.macc = size_mul(shape_product(stepping.state, 0, c->variant),
                             tensor_count(cell.weights) + tensor_count(cell.recurrent_weights));
    return keras_run_steps(c, &stepping);
}

const LayerKind keras_conv_lstm_layers[] = {
    {"ConvLSTM1D", conv_lstm, 1, 0},
    {"ConvLSTM2D", conv_lstm, 2, 0},
    {"ConvLSTM3D", conv_lstm, 3, 0},
    {0},
};
