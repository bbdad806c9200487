/* Softmax and layer norm; and batch norm and dropout, which freezing turns into other operators. */
#include "ops/operators.h"
#include "runtime/portable/normalise.h"

DEFINE_LAYOUT(Normalising, NORMALISING_FIELDS)
DEFINE_LAYOUT(FixedSoftmax, FIXED_SOFTMAX_FIELDS)
DEFINE_LAYOUT(FixedNorm, FIXED_NORM_FIELDS)
DEFINE_KERNEL(layer_norm_i8, FixedNorm)
DEFINE_KERNEL(layer_norm_i16, FixedNorm)
DEFINE_KERNEL(softmax_f32, Normalising)
DEFINE_KERNEL(layer_norm_f32, Normalising)
DEFINE_KERNEL(softmax_i8, FixedSoftmax)
DEFINE_KERNEL(softmax_i8_to_i16, FixedSoftmax)
DEFINE_KERNEL(softmax_i16, FixedSoftmax)

static bool infer_softmax(const Inference *in) {
    const Attributes *a = &in->node->attributes;
    const Tensor *x = in->node->inputs[0];
    Type type = a->softmax.type;
    REQUIRE(a->softmax.beta > 0 && isfinite(a->softmax.beta), "beta is %g", a->softmax.beta);
    if (x->type == TYPE_F32 && type == TYPE_F32)
        return infer_result(in, type, x->shape, (Quant){0});
    REQUIRE(is_signed_quantized(x) && (type == x->type || type == TYPE_I16),
            "softmax cannot take %s to %s", infer_text(in, 0), type_name(type));
    Quant quant = type == TYPE_I8      ? (Quant){0x1p-8f, INT8_MIN, NULL}
                  : x->type == TYPE_I8 ? (Quant){0x1p-16f, INT16_MIN, NULL}
                                       : (Quant){0x1p-15f, 0, NULL};
    if (a->quant.scale == 0) return infer_result(in, type, x->shape, quant);
    REQUIRE(a->quant.zero == quant.zero && fabsf(a->quant.scale / quant.scale - 1) < 0.005f,
            "a softmax's result has scale %g and zero point %d, not %g and %d", quant.scale,
            quant.zero, a->quant.scale, a->quant.zero);
    return infer_result(in, type, x->shape, a->quant);
}

static void lower_normalising(Lowering *l, const Kernel *kernel, float constant, double work) {
    const Tensor *x = l->node->inputs[0];
    Normalising *p = lower_begin(l, kernel, shape_rows(x->shape));
    p->count = shape_last(x->shape);
    p->vectors = (int32_t)tensor_count(x) / p->count / l->call->rows;
    p->constant = constant;
    lower_read_rows(l, &p->in, x, true);
    lower_write(l, &p->out);
    lower_work(l, work * p->vectors * p->count);
}

static int32_t q31(double value) {
    return (int32_t)llround(value * 0x1p31);
}

/* exp(a) with 31 fraction bits, for a <= 0 with 26: a series about -1/8 for the last quarter, times
 * a constant for each higher bit. */
static int32_t fixed_exp(int32_t a) {
    if (a == 0) return INT32_MAX;
    int32_t quarter = 1 << 24, rest = (a & (quarter - 1)) - quarter, centre = q31(exp(-0.125));
    int32_t x = rest * 32 + (1 << 28), x2 = multiply_q31(x, x);
    int32_t high = (int32_t)shift_rounding(multiply_q31(x2, x2), 2) + multiply_q31(x2, x);
    int32_t series = x + (int32_t)shift_rounding(multiply_q31(high, q31(1.0 / 3)) + x2, 1);
    int32_t y = saturate_32((int64_t)centre + multiply_q31(centre, series));
    for (int bit = -2; bit < 5; bit++)
        if ((rest - a) >> (26 + bit) & 1) y = multiply_q31(y, q31(exp(-ldexp(1, bit))));
    return y;
}

const int32_t *softmax_exps(const Lowering *l, int32_t *entries) {
    double step = (double)l->node->attributes.softmax.beta * l->node->inputs[0]->quant.scale;
    int exponent;
    double fraction = frexp(fmin(step * 0x1p26, INT32_MAX), &exponent);
    int32_t *exps = NEW_ARRAY(l->region, int32_t, 256);
    for (*entries = 0; *entries < 256 && ldexp(*entries, exponent) <= 31 * 0x1p26; ++*entries) {
        int32_t multiplier = saturate_32(llround(fraction * 0x1p31));
        int32_t e = fixed_exp(rescale(-*entries, multiplier, MAX(exponent, -31)));
        if (!e) break;
        exps[*entries] = e;
    }
    return exps;
}

/* 513 values of a function, each moved so that interpolation errs equally on both sides. */
static const void *lower_interpolated(Lowering *l, double (*function)(double), double low,
                                      double high) {
    int16_t *table = NEW_ARRAY(l->region, int16_t, 513);
    double step = (high - low) / 512;
    for (int i = 0; i <= 512; i++) {
        double x = low + i * step, value = round(function(x) * 32768);
        double between = round((function(x + step) * 32768 + value) / 2);
        double bias = i < 512 ? round((between - round(function(x + step / 2) * 32768)) / 2) : 0;
        element_set(TYPE_I16, table, i, value - bias);
    }
    return lower_constant(l, TYPE_I16, table, 513);
}

static double reciprocal_of_next(double x) {
    return 1 / (1 + x);
}

static void lower_softmax(Lowering *l) {
    const Tensor *x = l->node->inputs[0], *y = l->node->outputs[0];
    float beta = l->node->attributes.softmax.beta;
    if (x->type == TYPE_F32) {
        lower_normalising(l, &kernel_softmax_f32, beta, 75);
        return;
    }
    const Kernel *kernel = x->type == TYPE_I16   ? &kernel_softmax_i16
                           : y->type == TYPE_I16 ? &kernel_softmax_i8_to_i16
                                                 : &kernel_softmax_i8;
    FixedSoftmax *p = lower_begin(l, kernel, shape_rows(x->shape));
    p->count = shape_last(x->shape);
    p->vectors = (int32_t)tensor_count(x) / p->count / l->call->rows;
    if (x->type == TYPE_I8) {
        const int32_t *exps = softmax_exps(l, &p->entries);
        p->exps = lower_constant(l, TYPE_I32, exps, p->entries);
    } else {
        Factor factor = factor_of(x->quant.scale * beta / (10.0 / 65535));
        p->multiplier = factor.multiplier;
        p->exponent = factor.exponent;
        p->exps = lower_interpolated(l, exp, -10, 0);
        p->reciprocals = lower_interpolated(l, reciprocal_of_next, 0, 1);
    }
    lower_read_rows(l, &p->in, x, x->type == y->type);
    lower_write(l, &p->out);
    lower_work(l, p->vectors * (150 + 60.0 * p->count));
}

const Operator op_softmax = {"softmax", 1, 1, 0, infer_softmax, lower_softmax, NULL, NULL};

static bool infer_floats(const Inference *in) {
    const Tensor *x = in->node->inputs[0];
    REQUIRE(x->type == TYPE_F32, "%s takes float32, not %s", operator_of(in->node->op)->name,
            infer_text(in, 0));
    return infer_moved(in, x->shape);
}

/* In the result's steps; NULL stands for `otherwise`. */
static double channel_steps(const Node *node, const float *values, int32_t c, double otherwise) {
    return (values ? values[c] : otherwise) / node->attributes.quant.scale;
}

static bool infer_layer_norm(const Inference *in) {
    enum { LONGEST = 1 << 15, MOST_STEPS = 1 << 22 };
    const Attributes *a = &in->node->attributes;
    const Tensor *x = in->node->inputs[0];
    int32_t count = shape_last(x->shape);
    if (!is_signed_quantized(x)) return infer_floats(in);
    REQUIRE(count <= LONGEST && a->epsilon >= 0,
            "an integer layer norm takes at most %d channels, and no epsilon below 0", LONGEST);
    if (!infer_check_quant(in, x->type, a->quant)) return false;
    for (int32_t c = 0; c < count; c++)
        REQUIRE(fabs(channel_steps(in->node, a->gains, c, 1)) * sqrt(count) +
                        fabs(channel_steps(in->node, a->offsets, c, 0)) <
                    MOST_STEPS,
                "the result's scale, %g, is too small", a->quant.scale);
    return infer_result(in, x->type, x->shape, a->quant);
}

static void lower_fixed_norm(Lowering *l) {
    const Attributes *a = &l->node->attributes;
    const Tensor *x = l->node->inputs[0];
    FixedNorm *p =
        lower_begin(l, x->type == TYPE_I8 ? &kernel_layer_norm_i8 : &kernel_layer_norm_i16,
                    shape_rows(x->shape));
    p->count = shape_last(x->shape);
    p->vectors = (int32_t)tensor_count(x) / p->count / l->call->rows;
    p->epsilon = (float)fmin(a->epsilon * pow(p->count / (double)x->quant.scale, 2), 0x1p100);
    double largest = 1;
    for (int32_t c = 0; c < p->count; c++)
        largest = fmax(largest, fabs(channel_steps(l->node, a->gains, c, 1)));
    int gain_bits = 29 - ilogb(largest);
    int32_t *gains = NEW_ARRAY(l->region, int32_t, p->count);
    int32_t *offsets = NEW_ARRAY(l->region, int32_t, p->count);
    for (int32_t c = 0; c < p->count; c++) {
        gains[c] = (int32_t)lround(ldexp(channel_steps(l->node, a->gains, c, 1), gain_bits));
        offsets[c] =
            (int32_t)lround(256 * (channel_steps(l->node, a->offsets, c, 0) + a->quant.zero + 0.5));
    }
    p->gains = lower_constant(l, TYPE_I32, gains, p->count);
    p->offsets = lower_constant(l, TYPE_I32, offsets, p->count);
    p->shift = 28 - 8 * type_size(x->type) + gain_bits - 8;
    lower_read_rows(l, &p->in, x, true);
    lower_write(l, &p->out);
    lower_work(l, p->vectors * (300 + 45.0 * p->count));
}

static void lower_layer_norm(Lowering *l) {
    if (l->node->inputs[0]->type == TYPE_F32)
        lower_normalising(l, &kernel_layer_norm_f32, l->node->attributes.epsilon, 18);
    else
        lower_fixed_norm(l);
}

const Operator op_layer_norm = {"layer_norm",     1,    1,   0, infer_layer_norm,
                                lower_layer_norm, NULL, NULL};

static bool infer_batch_norm(const Inference *in) {
    Shape channels = SHAPE(shape_last(in->node->inputs[0]->shape));
    REQUIRE(in->node->inputs[0]->shape.rank, "a scalar has no channels to normalise");
    for (int i = 1; i < 5; i++)
        REQUIRE(in->node->inputs[i]->type == TYPE_F32 &&
                    shape_equal(in->node->inputs[i]->shape, channels),
                "statistics of %s do not fit %s", infer_text(in, i), infer_text(in, 0));
    return infer_floats(in);
}

const Operator op_batch_norm = {"batch_norm", 5, 5, 0, infer_batch_norm, NULL, NULL, NULL};

static bool infer_dropout(const Inference *in) {
    return infer_moved(in, in->node->inputs[0]->shape);
}

const Operator op_dropout = {"dropout", 1, 1, OP_ELEMENTWISE, infer_dropout, NULL, NULL, NULL};
