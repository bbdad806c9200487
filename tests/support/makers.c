#include "support/makers.h"

#include "base/arithmetic.h"
#include "build/encoded.h"
#include "build/integer_layers.h"
#include "build/spectra.h"

#define PICK_FROM(m, array) (array)[pick(m, 0, COUNT_OF(array) - 1)]

int32_t pick(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

bool one_in(Maker *m, int32_t count) {
    return pick(m, 1, count) == 1;
}

int32_t pick_channels(Maker *m) {
    return one_in(m, 2)   ? 4 * pick(m, 1, one_in(m, 4) ? 20 : 8)
           : one_in(m, 2) ? pick(m, 1, 5)
                          : pick(m, 1, 52);
}

/* Powers of two make halves to round. */
static Quant pick_quant(Maker *m, Type type) {
    if (type != TYPE_I8 && type != TYPE_U8 && type != TYPE_I16) return NO_QUANT;
    float scale =
        one_in(m, 3) ? ldexpf(1, -pick(m, 3, 6)) : random_uniform(&m->random, 0.01f, 0.1f);
    if (type == TYPE_I16) return (Quant){.scale = scale / 256};
    return (Quant){.scale = scale,
                   .zero = (one_in(m, 3) ? -128 : pick(m, -128, 127)) + 128 * (type == TYPE_U8)};
}

static Clamp pick_clamp(Maker *m) {
    const Clamp clamps[] = {NO_CLAMP, NO_CLAMP, RELU, RELU, CLAMP(0, 6), CLAMP(-1, 1)};
    return PICK_FROM(m, clamps);
}

void fill_randomly(Random *random, Type type, void *data, int64_t count) {
    int32_t low = type == TYPE_I16 ? INT16_MIN : type == TYPE_U8 ? 0 : INT8_MIN;
    int32_t high = type == TYPE_I16 ? INT16_MAX : low + UINT8_MAX;
    for (int64_t i = 0; i < count; i++)
        element_set(type, data, i,
                    type == TYPE_F32    ? (double)random_uniform(random, -4, 4)
                    : type == TYPE_BOOL ? random_between(random, 0, 1)
                                        : random_between(random, low, high));
}

static Tensor *input_of(Maker *m, Type type, Shape shape, Quant quant) {
    const char *name = region_format(m->b->region, "x%d", m->b->graph->inputs.count);
    return build_input(m->b, name, type, shape, quant);
}

Tensor *make_input(Maker *m, Shape shape) {
    return input_of(m, m->type, shape, pick_quant(m, m->type));
}

static Tensor *constant(Maker *m, Type type, Shape shape, Quant quant) {
    void *data = builder_alloc(m->b, type, shape);
    if (data) fill_randomly(&m->random, type, data, shape_count(shape));
    return build_constant(m->b, type, shape, quant, data);
}

/* Of the size of `bound`, and a third of the time float16. */
static Tensor *float_weights(Maker *m, Shape shape, float bound) {
    float *values = builder_alloc(m->b, TYPE_F32, shape);
    bool narrow = one_in(m, 3);
    for (int64_t i = 0; values && i < shape_count(shape); i++) {
        values[i] = random_uniform(&m->random, -bound, bound);
        if (narrow) values[i] = half_to_float(float_to_half(values[i]));
    }
    Tensor *weights = build_constant(m->b, TYPE_F32, shape, NO_QUANT, values);
    return narrow ? build_with_encoding(m->b, weights, &encoding_float16) : weights;
}

static Tensor *image(Maker *m, int32_t channels) {
    if (m->x) return m->x;
    int32_t width = one_in(m, 3) ? 4 * pick(m, 1, 3) : pick(m, 1, one_in(m, 6) ? 40 : 11);
    return make_input(m, SHAPE(1, pick(m, 1, 11), width, channels));
}

static Tensor *any_image(Maker *m) {
    return image(m, pick_channels(m));
}

static Window pick_window(Maker *m, const Tensor *x, int32_t most_dilation) {
    static const int32_t sides[] = {1, 3, 3, 5};
    int32_t side = PICK_FROM(m, sides);
    Window w = window_of(side, side);
    w.stride[0] = w.stride[1] = 1 + one_in(m, 3);
    bool odd = one_in(m, 3), unpadded = one_in(m, 5);
    for (int k = 0; odd && k < 2; k++) {
        w.size[k] = pick(m, 1, 6);
        w.stride[k] = pick(m, 1, 3);
        w.dilation[k] = one_in(m, 3) ? most_dilation : 1;
    }
    window_pad_same(&w, x->shape.dim[1], x->shape.dim[2]);
    for (int k = 0; k < 2; k++) {
        int32_t span = (w.size[k] - 1) * w.dilation[k] + 1;
        if (span > x->shape.dim[k + 1] || !(unpadded || one_in(m, 4))) continue;
        w.before[k] = unpadded ? 0 : pick(m, 0, span - (most_dilation == 1));
        w.after[k] = unpadded ? 0 : pick(m, 0, span - 1);
    }
    return w;
}

/* Weights and their bias. */
typedef struct {
    Tensor *weights, *bias;
} Filters;

static Filters float_filters(Maker *m, Shape shape) {
    float spread = 1 / sqrtf((float)shape_product(shape, 1, 4));
    Tensor *weights = one_in(m, 8) ? constant(m, TYPE_I8, shape, (Quant){.scale = spread / 64})
                                   : float_weights(m, shape, 2 * spread);
    return (Filters){weights,
                     one_in(m, 4) ? NULL : constant(m, TYPE_F32, SHAPE(shape.dim[0]), NO_QUANT)};
}

/* The scales spread results over their range. Some layers have what the fastest forms cannot take:
 * a weight of -128, a zero point in the weights, a huge bias, or factors far from the usual. */
static Filters integer_filters(Maker *m, const Tensor *x, Shape shape, float out_scale) {
    Builder *b = m->b;
    int32_t count = shape.dim[0], least = one_in(m, 4) ? -128 : -127;
    bool wide = x->type == TYPE_I16, wild = one_in(m, 4), nibbles = one_in(m, 8);
    Type bias_type = wide ? TYPE_I64 : TYPE_I32;
    int8_t *weights = builder_alloc(b, TYPE_I8, shape);
    void *bias = builder_alloc(b, bias_type, SHAPE(count));
    float *scales = NEW_ARRAY(b->region, float, count);
    float usual = out_scale / x->quant.scale / 128 / sqrtf((float)shape_product(shape, 1, 4));
    for (int64_t i = 0; weights && i < shape_count(shape); i++)
        weights[i] = (int8_t)(nibbles ? pick(m, -8, 7) : pick(m, least, 127));
    for (int32_t c = 0; bias && c < count; c++) {
        scales[c] = usual * random_uniform(&m->random, 0.3f, 2);
        if (wild && one_in(m, 4)) scales[c] = 0x1p-8f;
        if (wild && one_in(m, 6)) scales[c] = ldexpf(scales[c], pick(m, -18, wide ? 6 : 10));
        int shift = (wide ? 8 : 0) + (wild && one_in(m, 6) ? pick(m, 0, 17) : 0);
        element_set(bias_type, bias, c, ldexp(pick(m, -4000, 4000), shift));
    }
    if (one_in(m, 5)) scales[0] *= 1e-6f;
    int32_t zero = wide || one_in(m, 3) ? 0 : one_in(m, 2) ? pick(m, -20, 20) : pick(m, -128, 127);
    Quant quant = one_in(m, 4) ? (Quant){.scale = usual, .zero = zero} : (Quant){.scales = scales};
    Tensor *stored = build_constant(b, TYPE_I8, shape, quant, weights);
    return (Filters){nibbles ? build_with_encoding(b, stored, &encoding_int4) : stored,
                     build_constant(b, bias_type, SHAPE(count), NO_QUANT, bias)};
}

static Tensor *filtered(Maker *m, OpKind op, Tensor *x, Window window, int32_t channels,
                        int32_t groups) {
    Shape shape = SHAPE(channels, window.size[0], window.size[1], x->shape.dim[3] / groups);
    Attributes a = {.conv = {.window = window, .groups = groups},
                    .clamp = pick_clamp(m),
                    .quant = pick_quant(m, x->type)};
    a.conv.narrow_sums = x->type == TYPE_I16 && one_in(m, 4);
    if (x->type != TYPE_F32 && !tensor_is_quantized(x)) return builder_fail(m->b, "no scale");
    Filters f =
        x->type == TYPE_F32 ? float_filters(m, shape) : integer_filters(m, x, shape, a.quant.scale);
    return (op == OP_CONV ? build_conv : build_conv_transpose)(m->b, x, f.weights, f.bias, a);
}

Tensor *make_conv(Maker *m, Tensor *x, const Window *window, int32_t channels, int32_t groups) {
    if (builder_failed(m->b)) return x;
    return filtered(m, OP_CONV, x, window ? *window : pick_window(m, x, 2), channels, groups);
}

static Tensor *conv(Maker *m) {
    if (m->kind == CONV_PLAIN && !m->x && one_in(m, 5)) {
        Window pixel = window_of(1, 1);
        Shape shape = SHAPE(1, one_in(m, 4) ? pick(m, 2, 9) : 1, 1, pick(m, 1, 900));
        return make_conv(m, make_input(m, shape), &pixel, pick_channels(m), 1);
    }
    /* The commonest layer, on an image that is large enough for methods with much working memory.
     */
    if (m->kind == CONV_PLAIN && !m->x && one_in(m, 8)) {
        Window square = window_of(3, 3);
        Shape shape = SHAPE(1, pick(m, 11, 16), pick(m, 17, 24), 4 * pick(m, 1, 12));
        if (!one_in(m, 4)) window_pad_same(&square, shape.dim[1], shape.dim[2]);
        return make_conv(m, make_input(m, shape), &square, pick(m, 2, 5), 1);
    }
    if (m->kind == CONV_PLAIN)
        return make_conv(m, image(m, one_in(m, 2) ? 4 * pick(m, 1, 8) : pick(m, 1, 24)), NULL,
                         pick_channels(m), 1);
    int32_t groups = m->kind == CONV_GROUPED ? pick(m, 2, 4) : 0;
    Tensor *x = image(m, groups                       ? groups * pick(m, 2, 8)
                         : m->kind == CONV_MULTIPLIED ? pick(m, 2, 16)
                                                      : pick_channels(m));
    int32_t each = groups ? pick(m, 1, 20) : m->kind == CONV_MULTIPLIED ? pick(m, 2, 8) : 1;
    if (!groups || x->shape.dim[3] % groups) groups = x->shape.dim[3];
    return make_conv(m, x, NULL, groups * each, groups);
}

static Tensor *transposed_conv(Maker *m) {
    int32_t groups = m->kind == CONV_PLAIN ? 1 : pick(m, 2, 4);
    int32_t depth = m->kind == CONV_PLAIN     ? pick(m, 1, 16)
                    : m->kind == CONV_GROUPED ? pick(m, 2, 8)
                                              : 1;
    int32_t each = m->kind == CONV_DEPTHWISE ? 1 : pick(m, 1, groups > 1 ? 6 : 20);
    Tensor *x = image(m, groups * depth);
    Window w = window_of(pick(m, 1, 4), pick(m, 1, 4));
    for (int k = 0; k < 2; k++) {
        w.stride[k] = pick(m, 1, 3);
        w.dilation[k] = 1 + one_in(m, 5);
        w.before[k] = pick(m, 0, (w.size[k] - 1) / 2);
        w.after[k] = pick(m, -1, (w.size[k] - 1) / 2);
    }
    return filtered(m, OP_CONV_TRANSPOSE, x, w, groups * each, groups);
}

static Tensor *pool(Maker *m) {
    Tensor *x = any_image(m);
    Attributes a = {.pool = {.kind = (PoolKind)(m->kind % POOL_GLOBAL_MAX),
                             .count_padding = one_in(m, 3),
                             .was_unsigned = m->type == TYPE_I8 && one_in(m, 3)},
                    .clamp = pick_clamp(m)};
    a.pool.window = m->kind >= POOL_GLOBAL_MAX ? window_of(x->shape.dim[1], x->shape.dim[2])
                                               : pick_window(m, x, 1 + one_in(m, 4));
    return build_pool(m->b, x, a);
}

static Tensor *combined(Maker *m, BinaryKind kind, Tensor *x, Tensor *y) {
    Attributes a = {.binary = kind};
    if (kind <= BINARY_MUL || kind == BINARY_SQUARED_DIFFERENCE) a.quant = pick_quant(m, x->type);
    if (kind <= BINARY_MUL && (a.quant.scale > 0 || x->type == TYPE_F32)) a.clamp = pick_clamp(m);
    if (one_in(m, 3)) a.quant.scale = ldexpf(a.quant.scale, pick(m, -10, 6));
    if (kind >= BINARY_MUL) a.quant.scale *= 4;
    return build_node(m->b, OP_BINARY, &a, (Tensor *[]){x, y}, 2);
}

Tensor *make_sum(Maker *m, Tensor *x, Tensor *y) {
    return combined(m, x->type != TYPE_F32 && one_in(m, 4) ? BINARY_SUB : BINARY_ADD, x, y);
}

/* With a tensor of the same shape, one pixel, one number, or any broadcast. */
static Tensor *binary(Maker *m) {
    Tensor *x = any_image(m);
    Shape shape = x->shape;
    int spread = pick(m, 0, 5);
    for (int k = 0; k < 4; k++)
        if (spread == 0 || (spread == 1 && k < 3) || (spread == 2 && k == 3) ||
            (spread == 3 && one_in(m, 2)))
            shape.dim[k] = 1;
    Tensor *y =
        one_in(m, 3) ? constant(m, x->type, shape, pick_quant(m, x->type)) : make_input(m, shape);
    return one_in(m, 2) ? combined(m, (BinaryKind)m->kind, x, y)
                        : combined(m, (BinaryKind)m->kind, y, x);
}

static Tensor *unary(Maker *m) {
    UnaryKind kind = (UnaryKind)m->kind;
    Tensor *x = any_image(m);
    if (m->type != TYPE_F32) return builder_fail(m->b, "not a float");
    x = build_binary_scalar(m->b, BINARY_MUL, x, pow(10, pick(m, -5, kind == UNARY_EXP ? 1 : 3)));
    if (kind == UNARY_SQRT || kind == UNARY_RSQRT || kind == UNARY_LOG)
        x = build_binary(m->b, BINARY_MUL, x, x);
    return kind == UNARY_IDENTITY ? build_clamp(m->b, x, RELU)
                                  : build_unary_alpha(m->b, kind, x, 0.3f);
}

static Tensor *convert(Maker *m) {
    static const Type integers[] = {TYPE_U8, TYPE_I8, TYPE_I8, TYPE_I16};
    Type from = m->type, to = PICK_FROM(m, integers);
    Tensor *x = any_image(m);
    if (from != TYPE_F32 && !tensor_is_quantized(x))
        return build_cast(m->b, x, one_in(m, 2) ? TYPE_F32 : to);
    if (from != TYPE_F32 && one_in(m, 3)) return build_dequantize(m->b, x);
    if (from == TYPE_U8 && one_in(m, 3)) return build_to_signed(m->b, x);
    Quant quant = pick_quant(m, to);
    quant.scale = ldexpf(quant.scale, pick(m, -2, 2));
    /* Coarse floats meet halves, and roots of negative ones are NaN. */
    if (from == TYPE_F32 && one_in(m, 2))
        x = build_binary_scalar(
            m->b, BINARY_DIV,
            build_unary(m->b, UNARY_ROUND, build_binary_scalar(m->b, BINARY_MUL, x, 64)), 128);
    if (from == TYPE_F32 && one_in(m, 4)) x = build_unary(m->b, UNARY_SQRT, x);
    return build_quantize(m->b, x, to, quant, from == TYPE_F32 && one_in(m, 2));
}

static Tensor *lookup(Maker *m) {
    int8_t table[256];
    fill_randomly(&m->random, TYPE_I8, table, sizeof table);
    return build_lookup(m->b, any_image(m), table, pick_quant(m, TYPE_I8));
}

static Tensor *resize(Maker *m) {
    Tensor *x = any_image(m);
    if (one_in(m, 3)) x = build_to_unsigned(m->b, x);
    int32_t times = one_in(m, 3) ? 2 : 0;
    return build_resize(
        m->b, x, (ResizeKind)m->kind, times ? times * x->shape.dim[1] : pick(m, 1, 12),
        times ? times * x->shape.dim[2] : pick(m, 1, 12), (Sampling)pick(m, 0, SAMPLE_HALF_PIXEL));
}

static Tensor *reduce(Maker *m) {
    Tensor *x = any_image(m);
    ReduceKind kind = (ReduceKind)m->kind;
    unsigned axes = kind < REDUCE_ARG_MAX && one_in(m, 2) ? 6U : 1U << pick(m, 1, 3);
    if (kind <= REDUCE_MEAN && tensor_is_quantized(x))
        return build_reduce_quantized(m->b, kind, x, axes, true, pick_quant(m, x->type));
    /* Sums that cancel would leave nothing but their rounding errors. */
    if (kind <= REDUCE_MEAN) x = build_binary(m->b, BINARY_MUL, x, x);
    return build_reduce(m->b, kind, x, axes, true);
}

static Tensor *softmax(Maker *m) {
    Tensor *x = image(m, pick_channels(m) + 1);
    Attributes a = {.softmax = {m->type == TYPE_I8 && one_in(m, 6) ? TYPE_I16 : m->type,
                                m->type == TYPE_F32 ? (float)pick(m, 1, 50) : 1}};
    return build_node(m->b, OP_SOFTMAX, &a, &x, 1);
}

static Tensor *layer_norm(Maker *m) {
    Tensor *x = image(m, pick_channels(m) + 1);
    if (!tensor_is_quantized(x)) return build_layer_norm(m->b, x, 3, 0.1f);
    Shape channels = SHAPE(shape_last(x->shape));
    Tensor *gains = constant(m, TYPE_F32, channels, NO_QUANT);
    Tensor *offsets = one_in(m, 3) ? NULL : constant(m, TYPE_F32, channels, NO_QUANT);
    return build_layer_norm_quantized(m->b, x, 0.1f, gains, offsets, pick_quant(m, x->type));
}

static Tensor *matmul(Maker *m) {
    int32_t batch = pick(m, 1, 3), k = one_in(m, 2) ? 4 * pick(m, 1, 12) : pick(m, 1, 20);
    Tensor *x = make_input(m, SHAPE(batch, pick(m, 1, 40), k));
    Tensor *y = make_input(m, SHAPE(batch, k, pick_channels(m)));
    Quant quant = pick_quant(m, m->type);
    quant.scale *= 4 * sqrtf((float)k);
    return build_matmul(m->b, x, y, quant);
}

static Tensor *curve(Maker *m) {
    int16_t knots[CURVE_PIECES + 1];
    fill_randomly(&m->random, TYPE_I16, knots, COUNT_OF(knots));
    CurveAttributes c = EVEN_CURVE(knots);
    if (!one_in(m, 3)) {
        c.multiplier = pick(m, 1 << 14, INT16_MAX), c.shift = pick(m, 11, 16);
        c.halved = one_in(m, 2), c.symmetric = !one_in(m, 4), c.bits = 8 + c.halved;
        /* Half of the greatest height would round past the range. */
        for (int i = 0; i <= CURVE_PIECES; i++) knots[i] = MIN(knots[i], INT16_MAX - 1);
    }
    return build_curve(m->b, any_image(m), c, pick_quant(m, TYPE_I16));
}

/* Some have a weight of -128, or factors above 1. */
static Tensor *project(Maker *m) {
    int32_t depth = one_in(m, 3) ? pick(m, 1, 700) : pick_channels(m), channels = pick_channels(m);
    Shape shape = SHAPE(one_in(m, 2) ? 1 : pick(m, 2, 8), one_in(m, 4) ? pick(m, 2, 4) : 1, depth);
    Tensor *x = input_of(m, TYPE_I8, shape, pick_quant(m, TYPE_I8));
    int8_t *weights = builder_alloc(m->b, TYPE_I8, SHAPE(channels, depth));
    float *scales = NEW_ARRAY(m->b->region, float, channels), most = one_in(m, 3) ? 4e-2f : 1e-3f;
    int32_t least = one_in(m, 4) ? -128 : -127;
    for (int32_t i = 0; weights && i < channels * depth; i++)
        weights[i] = (int8_t)pick(m, least, 127);
    for (int32_t c = 0; c < channels; c++)
        scales[c] = one_in(m, 6) ? 0x1p-9f : random_uniform(&m->random, 1e-4f, most);
    Quant quant = one_in(m, 4) ? (Quant){.scale = scales[0]} : (Quant){.scales = scales};
    Tensor *bias = one_in(m, 2) ? constant(m, TYPE_I32, SHAPE(channels), NO_QUANT) : NULL;
    shape.dim[2] = channels;
    Tensor *addend = one_in(m, 2) ? input_of(m, TYPE_I16, shape, LSTM_SUMS_QUANT) : NULL;
    return build_project(m->b, x,
                         build_constant(m->b, TYPE_I8, SHAPE(channels, depth), quant, weights),
                         bias, addend, LSTM_SUMS_QUANT);
}

static Tensor *lstm(Maker *m) {
    int32_t batch = one_in(m, 2) ? 1 : pick(m, 2, 30), units = pick_channels(m);
    Tensor *inputs[2];
    inputs[0] = input_of(m, TYPE_I16, SHAPE(batch, (4 - one_in(m, 4)) * units), LSTM_SUMS_QUANT);
    inputs[1] =
        input_of(m, TYPE_I16, SHAPE(batch, units), (Quant){.scale = ldexpf(1, -pick(m, 9, 15))});
    Attributes a = {.quant.scale =
                        one_in(m, 2) ? 0x1p-7f : random_uniform(&m->random, 2e-3f, 8e-3f)};
    a.quant.zero = pick(m, -9, 9);
    a.lstm = (LstmAttributes){(LstmKind)m->kind, one_in(m, 2) ? 10 : 0};
    return build_node(m->b, OP_LSTM, &a, inputs, COUNT_OF(inputs));
}

static Tensor *array(Maker *m) {
    return m->x ? m->x
                : make_input(
                      m, SHAPE(pick(m, 1, 3), pick(m, 1, 12), pick(m, 1, 20), pick_channels(m)));
}

static Tensor *copy(Maker *m) {
    Tensor *x = array(m);
    int32_t axis = pick(m, 0, 3);
    if (one_in(m, 2)) return build_move_axis(m->b, x, axis, pick(m, 0, 3));
    return build_slice_python(m->b, x, axis, pick(m, 0, x->shape.dim[axis] - 1), INT64_MAX,
                              pick(m, 1, 3));
}

static Tensor *concat(Maker *m) {
    Tensor *x = array(m);
    Shape shape = x->shape;
    int32_t axis = pick(m, 0, 3);
    shape.dim[axis] = pick(m, 1, 9);
    return build_concat(m->b, (Tensor *[]){x, input_of(m, x->type, shape, x->quant)}, 2, axis);
}

static Tensor *pad(Maker *m) {
    int32_t before[4] = {0}, after[4] = {0};
    for (int k = 1; k < 4; k++) before[k] = pick(m, 0, 2), after[k] = pick(m, k == 1, 2);
    return build_pad(m->b, any_image(m), before, after, PAD_CONSTANT, pick(m, 0, 1));
}

static Tensor *gather(Maker *m) {
    bool embeds = m->type == TYPE_F32 && one_in(m, 2);
    Tensor *x = embeds ? float_weights(m, SHAPE(pick(m, 100, 200), pick_channels(m)), 1) : array(m);
    return build_gather(m->b, x, input_of(m, TYPE_I32, SHAPE(pick(m, 1, 9)), NO_QUANT),
                        embeds ? 0 : pick(m, 0, 3), 0);
}

static Tensor *taps(Maker *m) {
    Tensor *x = any_image(m);
    Attributes a = {.taps = {(TapsKind)m->kind, pick_window(m, x, 1), {0}}};
    const Window *w = &a.taps.window;
    Shape dy = x->shape, weights = SHAPE(w->size[0], w->size[1], x->shape.dim[3]);
    for (int k = 0; k < 2; k++) {
        a.taps.size[k] = x->shape.dim[k + 1];
        dy.dim[k + 1] =
            (a.taps.size[k] + w->before[k] + w->after[k] - w->size[k]) / w->stride[k] + 1;
    }
    Tensor *inputs[3] = {m->kind == TAPS_SPREAD ? make_input(m, dy) : x};
    inputs[1] = make_input(m, m->kind <= TAPS_SPREAD ? weights : dy);
    inputs[2] = make_input(m, SHAPE(x->shape.dim[3]));
    return build_node(m->b, OP_TAPS, &a, inputs, 2 + (m->kind == TAPS_FILTER));
}

static Tensor *gate(Maker *m) {
    Tensor *x = any_image(m);
    Attributes a = {.gate = {.low = -1, .high = one_in(m, 2) ? INFINITY : 2}};
    return build_node(m->b, OP_GATE, &a, (Tensor *[]){x, make_input(m, x->shape)}, 2);
}

/* A length with many small factors, but not only those. */
static Tensor *fft(Maker *m) {
    static const int32_t factors[] = {1, 2, 2, 3, 4, 4, 5, 7};
    int32_t length = one_in(m, 4) ? 1 : 8;
    for (int i = 0; i < 2; i++) length *= factors[pick(m, 0, COUNT_OF(factors) - 1)];
    int32_t size = one_in(m, 2) ? length : pick(m, 1, length), padding = pick(m, 0, 1) * (size / 2);
    Tensor *x = make_input(m, SHAPE(pick(m, 1, 2), size + pick(m, 0, 40)));
    if (x->type != TYPE_F32 && one_in(m, 2)) x = build_with_quant(m->b, x, NO_QUANT);
    SpectrumAttributes spectrum = {.length = length, .form = (SpectrumForm)pick(m, 0, 2)};
    int32_t hop = pick(m, 5, 30);
    spectrum.framing = framing_of(m->b, x, size, hop, padding, padding, one_in(m, 2));
    return build_stft(m->b, x, one_in(m, 3) ? NULL : constant(m, TYPE_F32, SHAPE(size), NO_QUANT),
                      spectrum);
}

static const struct {
    Tensor *(*make)(Maker *m);
    int kinds;
} makers[OP_COUNT] = {
    [OP_COPY] = {copy, 1},
    [OP_CONCAT] = {concat, 1},
    [OP_PAD] = {pad, 1},
    [OP_GATHER] = {gather, 1},
    [OP_UNARY] = {unary, UNARY_COUNT},
    [OP_BINARY] = {binary, BINARY_COUNT},
    [OP_CONVERT] = {convert, 1},
    [OP_LOOKUP] = {lookup, 1},
    [OP_CONV] = {conv, CONV_GROUPED + 1},
    [OP_CONV_TRANSPOSE] = {transposed_conv, CONV_GROUPED + 1},
    [OP_MATMUL] = {matmul, 1},
    [OP_POOL] = {pool, POOL_GLOBAL_AVERAGE + 1},
    [OP_RESIZE] = {resize, RESIZE_LINEAR + 1},
    [OP_REDUCE] = {reduce, REDUCE_COUNT},
    [OP_SOFTMAX] = {softmax, 1},
    [OP_LAYER_NORM] = {layer_norm, 1},
    [OP_CURVE] = {curve, 1},
    [OP_PROJECT] = {project, 1},
    [OP_LSTM] = {lstm, LSTM_NEXT_OUTPUT + 1},
    [OP_FFT] = {fft, 1},
    [OP_TAPS] = {taps, TAPS_ROUTE + 1},
    [OP_GATE] = {gate, 1},
};

int maker_kinds(OpKind op) {
    return makers[op].kinds;
}

Tensor *make_layer(Maker *m, OpKind op) {
    return makers[op].make(m);
}

/* A float shortcut may be widened with zeros to fit. */
static Tensor *shortcut(Maker *m, const Tensor *like) {
    Shape shape = like->shape;
    if (like->type != TYPE_F32 || one_in(m, 2)) return make_input(m, shape);
    int32_t before[4] = {0}, after[4] = {0, 0, 0, pick(m, 0, shape.dim[3] - 1)};
    shape.dim[3] -= after[3];
    Tensor *narrow = build_pool(m->b, make_input(m, shape),
                                (Attributes){.pool.window = window_of(1, 1), .clamp = RELU});
    return build_pad(m->b, narrow, before, after, PAD_CONSTANT, one_in(m, 4));
}

Tensor *make_followers(Maker *m, Tensor *x) {
    if (builder_failed(m->b)) return x;
    if (one_in(m, x->type == TYPE_F32 ? 2 : 6)) x = make_sum(m, x, shortcut(m, x));
    if (x->type == TYPE_I8 && one_in(m, 4)) {
        Maker next = {m->b, {(uint64_t)pick(m, 0, 9999)}, TYPE_I8, .x = x};
        return lookup(&next);
    }
    if (x->type != TYPE_F32 || one_in(m, 2)) return x;
    if (one_in(m, 2)) return build_unary_alpha(m->b, UNARY_LEAKY_RELU, x, 0.2f);
    return build_binary(m->b, BINARY_PRELU, x,
                        constant(m, TYPE_F32, SHAPE(x->shape.dim[3]), NO_QUANT));
}
