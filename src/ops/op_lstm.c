/* One step of an integer LSTM. Composed of other operators, its fixed-point functions alone would
 * take hundreds of nodes. */
#include "ops/operators.h"
#include "runtime/portable/lstm.h"

#include <math.h>

DEFINE_LAYOUT(Lstm, LSTM_FIELDS)
DEFINE_KERNEL(lstm_i8, Lstm)

enum { DATA, PREVIOUS, CELL, WEIGHTS, RECURRENT, BIAS };

static int32_t cell_whole_bits(const Node *node) {
    return 15 + (int32_t)lroundf(log2f(node->inputs[CELL]->quant.scale));
}

static bool is_array(const Tensor *x, Type type, Shape shape) {
    return x->type == type && shape_equal(x->shape, shape);
}

static bool infer_lstm(const Inference *in) {
    Tensor *const *x = in->node->inputs;
    int32_t batch = x[DATA]->shape.dim[0], features = shape_last(x[DATA]->shape);
    int32_t units = shape_last(x[CELL]->shape), gates = x[BIAS]->shape.dim[0];
    REQUIRE(is_array(x[DATA], TYPE_I8, SHAPE(batch, features)) &&
                is_array(x[PREVIOUS], TYPE_I8, SHAPE(batch, units)) &&
                is_array(x[CELL], TYPE_I16, SHAPE(batch, units)) && features &&
                (gates == 3 || gates == 4) &&
                is_array(x[WEIGHTS], TYPE_I8, SHAPE(gates, units, features)) &&
                is_array(x[RECURRENT], TYPE_I8, SHAPE(gates, units, units)) &&
                is_array(x[BIAS], TYPE_I32, SHAPE(gates, units)),
            "the state or weights of an LSTM do not fit its input, %s", infer_text(in, DATA));
    REQUIRE(tensor_is_fixed(x[WEIGHTS]) && tensor_is_fixed(x[RECURRENT]) &&
                tensor_is_fixed(x[BIAS]),
            "an integer LSTM needs constant weights");
    REQUIRE(is_signed_quantized(x[DATA]) && is_signed_quantized(x[PREVIOUS]) &&
                is_signed_quantized(x[CELL]) && cell_whole_bits(in->node) >= 0 &&
                cell_whole_bits(in->node) <= 6,
            "an integer LSTM needs scales, and for its cell one from 2^-15 to 2^-9\n  calibrate "
            "the model on data like the real, or keep the LSTM in float32");
    return infer_check_quant(in, TYPE_I8, in->node->attributes.quant) &&
           infer_result(in, TYPE_I16, SHAPE(batch, 2 * units), (Quant){0});
}

static void lower_factors(Lowering *l, Lstm *p) {
    const Attributes *a = &l->node->attributes;
    int count = 2 * p->gates + 1;
    int32_t *multipliers = NEW_ARRAY(l->region, int32_t, count);
    int8_t *exponents = NEW_ARRAY(l->region, int8_t, count);
    for (int i = 0; i < count; i++) {
        float operand = l->node->inputs[i % 2 ? PREVIOUS : DATA]->quant.scale;
        Factor factor = factor_of(i < count - 1 ? a->lstm.weight_scales[i] * operand * 0x1p12f
                                                : 0x1p-30f / a->quant.scale);
        multipliers[i] = factor.multiplier;
        exponents[i] = (int8_t)factor.exponent;
    }
    p->multipliers = lower_constant(l, TYPE_I32, multipliers, count);
    p->exponents = lower_constant(l, TYPE_I8, exponents, count);
}

static void lower_lstm(Lowering *l) {
    Tensor *const *x = l->node->inputs;
    const Attributes *a = &l->node->attributes;
    int32_t batch = x[DATA]->shape.dim[0];
    Lstm *p = lower_begin(l, &kernel_lstm_i8, batch);
    p->features = shape_last(x[DATA]->shape);
    p->units = shape_last(x[CELL]->shape);
    p->gates = x[BIAS]->shape.dim[0];
    p->weights = lower_constant(l, TYPE_I8, tensor_data(x[WEIGHTS]), tensor_count(x[WEIGHTS]));
    p->recurrent =
        lower_constant(l, TYPE_I8, tensor_data(x[RECURRENT]), tensor_count(x[RECURRENT]));
    p->bias = lower_constant(l, TYPE_I32, tensor_data(x[BIAS]), tensor_count(x[BIAS]));
    lower_factors(l, p);
    p->in_zero = x[DATA]->quant.zero;
    p->previous_zero = x[PREVIOUS]->quant.zero;
    p->out_zero = a->quant.zero;
    p->cell_whole_bits = cell_whole_bits(l->node);
    float clip = fminf(a->lstm.cell_clip / x[CELL]->quant.scale, INT16_MAX);
    bool clips = a->lstm.cell_clip > 0 && clip >= 1;
    p->cell_high = clips ? (int32_t)clip : INT16_MAX;
    p->cell_low = clips ? -p->cell_high : INT16_MIN;
    lower_read_rows(l, &p->in, x[DATA], false);
    lower_read_rows(l, &p->previous, x[PREVIOUS], false);
    lower_read_rows(l, &p->cell, x[CELL], false);
    lower_write(l, &p->out);
    int64_t products = tensor_count(x[WEIGHTS]) + tensor_count(x[RECURRENT]);
    l->call->macs = batch * products;
    lower_work(l, 6.0 * (double)products + 600.0 * p->units);
}

const Operator op_lstm = {"lstm", 6, 6, 0, infer_lstm, lower_lstm, NULL, NULL};
