#include "build/integer_layers.h"

Tensor *build_project(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Tensor *addend,
                      Quant quant) {
    if (!bias) bias = build_filled(b, TYPE_I32, SHAPE(weights->shape.dim[0]), NO_QUANT, 0);
    Attributes attributes = {.quant = quant, .conv.float_product = true};
    return build_node(b, OP_PROJECT, &attributes, (Tensor *[]){x, weights, bias, addend},
                      addend ? 4 : 3);
}

void build_integer_lstm_step(Builder *b, const IntegerLstm *lstm, Tensor *x, Tensor **states) {
    Tensor *sums = build_project(b, x, lstm->weights, lstm->bias, NULL, LSTM_SUMS_QUANT);
    sums = build_project(b, states[0], lstm->recurrent_weights, NULL, sums, LSTM_SUMS_QUANT);
    Attributes cell = {.lstm = {LSTM_NEXT_CELL, lstm->cell_clip}};
    Attributes output = {.quant = lstm->output, .lstm.kind = LSTM_NEXT_OUTPUT};
    states[1] = build_node(b, OP_LSTM, &cell, (Tensor *[]){sums, states[1]}, 2);
    Tensor *y = build_node(b, OP_LSTM, &output, (Tensor *[]){sums, states[1]}, 2);
    if (!shape_equal(y->shape, states[0]->shape))
        builder_fail(b, "an LSTM's output, %s, does not fit its cell",
                     tensor_text(b->region, states[0]));
    states[0] = build_with_quant(b, y, states[0]->quant);
}

Tensor *build_curve(Builder *b, Tensor *x, CurveAttributes curve, Quant quant) {
    curve.knots = region_copy(b->region, curve.knots, (CURVE_PIECES + 1) * sizeof *curve.knots);
    return build_node(b, OP_CURVE, &(Attributes){.quant = quant, .curve = curve}, &x, 1);
}

static const float *channel_values(Builder *b, const Tensor *values, const Tensor *x) {
    if (!values || builder_failed(b)) return NULL;
    if (values->role == ROLE_CONSTANT && values->type == TYPE_F32 &&
        tensor_count(values) == shape_last(x->shape))
        return tensor_data(values);
    builder_fail(b, "%s is not a constant for each channel of %s", tensor_text(b->region, values),
                 tensor_text(b->region, x));
    return NULL;
}

Tensor *build_layer_norm_quantized(Builder *b, Tensor *x, float epsilon, const Tensor *gains,
                                   const Tensor *offsets, Quant quant) {
    Attributes attributes = {.quant = quant};
    attributes.epsilon = epsilon;
    attributes.gains = channel_values(b, gains, x);
    attributes.offsets = channel_values(b, offsets, x);
    return build_node(b, OP_LAYER_NORM, &attributes, &x, 1);
}
