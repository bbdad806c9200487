/* The parts of an integer recurrent layer: the sums of its gates, and an LSTM's gates themselves.
 */
#include "ops/operators.h"
#include "runtime/portable/lstm.h"
#include "runtime/portable/project.h"

#include <math.h>

DEFINE_LAYOUT(Projection, PROJECTION_FIELDS)
DEFINE_LAYOUT(Lstm, LSTM_FIELDS)
DEFINE_KERNEL(project_i8, Projection)
DEFINE_KERNEL(lstm_cell_i16, Lstm)
DEFINE_KERNEL(lstm_output_i8, Lstm)

static bool is_array(const Tensor *x, Type type, Shape shape) {
    return x->type == type && shape_equal(x->shape, shape);
}

enum { DATA, WEIGHTS, BIAS, ADDEND };

static bool infer_project(const Inference *in) {
    Tensor *const *x = in->node->inputs;
    Quant quant = in->node->attributes.quant;
    Shape shape = x[DATA]->shape;
    int32_t channels = x[WEIGHTS]->shape.dim[0];
    REQUIRE(shape.rank && x[DATA]->type == TYPE_I8 && is_signed_quantized(x[DATA]) &&
                is_array(x[WEIGHTS], TYPE_I8, SHAPE(channels, shape_last(shape))) &&
                is_array(x[BIAS], TYPE_I32, SHAPE(channels)),
            "the weights of a recurrent layer, %s, or their bias do not fit %s",
            infer_text(in, WEIGHTS), infer_text(in, DATA));
    REQUIRE(tensor_is_fixed(x[WEIGHTS]) && tensor_is_fixed(x[BIAS]) &&
                tensor_is_quantized(x[WEIGHTS]) && !x[WEIGHTS]->quant.zero,
            "an integer recurrent layer needs constant weights, with scales and no zero point");
    shape.dim[shape.rank - 1] = channels;
    REQUIRE(in->node->input_count == ADDEND ||
                (is_array(x[ADDEND], TYPE_I16, shape) && quant_equal(x[ADDEND]->quant, quant)),
            "%s cannot be added to the sums of a recurrent layer", infer_text(in, ADDEND));
    return infer_check_quant(in, TYPE_I16, quant) && infer_result(in, TYPE_I16, shape, quant);
}

static void lower_project(Lowering *l) {
    Tensor *const *x = l->node->inputs;
    Projection *p = lower_begin(l, &kernel_project_i8, shape_rows(x[DATA]->shape));
    p->depth = shape_last(x[DATA]->shape);
    p->channels = x[WEIGHTS]->shape.dim[0];
    p->vectors = (int32_t)tensor_count(x[DATA]) / p->depth / l->call->rows;
    p->weights = lower_constant(l, TYPE_I8, tensor_data(x[WEIGHTS]), tensor_count(x[WEIGHTS]));
    if (!tensor_is_all(x[BIAS], 0))
        p->bias = lower_constant(l, TYPE_I32, tensor_data(x[BIAS]), p->channels);
    p->in_zero = x[DATA]->quant.zero;
    p->requant = lower_conv_requant(l, l->node);
    lower_read_rows(l, &p->in, x[DATA], false);
    if (l->node->input_count > ADDEND) lower_read_rows(l, &p->addend, x[ADDEND], true);
    lower_write(l, &p->out);
    l->call->macs = tensor_count(x[DATA]) * p->channels;
    lower_work(l, (double)p->vectors * p->channels * (50 + 9.0 * p->depth));
}

const Operator op_project = {"project", 3, 4, 0, infer_project, lower_project, NULL, NULL};

enum { SUMS, CELL };

static int32_t cell_whole_bits(const Node *node) {
    return 15 + (int32_t)lroundf(log2f(node->inputs[CELL]->quant.scale));
}

static bool infer_lstm(const Inference *in) {
    Tensor *const *x = in->node->inputs;
    const Attributes *a = &in->node->attributes;
    int32_t batch = x[SUMS]->shape.dim[0], width = shape_last(x[SUMS]->shape);
    int64_t units = shape_last(x[CELL]->shape);
    REQUIRE(is_array(x[SUMS], TYPE_I16, SHAPE(batch, width)) &&
                is_array(x[CELL], TYPE_I16, SHAPE(batch, (int32_t)units)) &&
                (width == 3 * units || width == 4 * units) &&
                quant_equal(x[SUMS]->quant, LSTM_SUMS_QUANT),
            "the cell of an LSTM, %s, does not fit its gates, %s", infer_text(in, CELL),
            infer_text(in, SUMS));
    REQUIRE(is_signed_quantized(x[CELL]) && cell_whole_bits(in->node) >= 0 &&
                cell_whole_bits(in->node) <= 6,
            "an integer LSTM needs scales, and for its cell one from 2^-15 to 2^-9\n  calibrate "
            "the model on data like the real, or keep the LSTM in float32");
    if (a->lstm.kind == LSTM_NEXT_CELL)
        return infer_result(in, TYPE_I16, x[CELL]->shape, x[CELL]->quant);
    return infer_check_quant(in, TYPE_I8, a->quant) &&
           infer_result(in, TYPE_I8, x[CELL]->shape, a->quant);
}

static void lower_lstm(Lowering *l) {
    Tensor *const *x = l->node->inputs;
    const Attributes *a = &l->node->attributes;
    bool is_cell = a->lstm.kind == LSTM_NEXT_CELL;
    Lstm *p = lower_begin(l, is_cell ? &kernel_lstm_cell_i16 : &kernel_lstm_output_i8,
                          x[CELL]->shape.dim[0]);
    p->units = shape_last(x[CELL]->shape);
    p->gates = shape_last(x[SUMS]->shape) / p->units;
    p->cell_whole_bits = cell_whole_bits(l->node);
    if (is_cell) {
        float clip = fminf(a->lstm.cell_clip / x[CELL]->quant.scale, INT16_MAX);
        bool clips = a->lstm.cell_clip > 0 && clip >= 1;
        p->cell_high = clips ? (int32_t)clip : INT16_MAX;
        p->cell_low = clips ? -p->cell_high : INT16_MIN;
    } else {
        Factor factor = factor_of(0x1p-30f / a->quant.scale);
        p->multiplier = factor.multiplier;
        p->exponent = factor.exponent;
        p->zero = a->quant.zero;
    }
    lower_read_rows(l, &p->sums, x[SUMS], false);
    lower_read_rows(l, &p->cell, x[CELL], is_cell);
    lower_write(l, &p->out);
    lower_work(l, (is_cell ? 500.0 : 350.0) * p->units);
}

static void describe_lstm(const Node *node, Text *text) {
    text_add(text, node->attributes.lstm.kind == LSTM_NEXT_CELL ? " cell" : " output");
}

const Operator op_lstm = {"lstm", 2, 2, 0, infer_lstm, lower_lstm, describe_lstm, NULL};
