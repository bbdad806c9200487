#include "support/networks.h"

#include "base/arithmetic.h"
#include "support/harness.h"
#include "support/running.h"

typedef struct {
    Builder *b;
    Random random;
    Type type;
    Quant quant; /* of every activation, so that any two can be joined */
    Tensors images;
} Maker;

static int32_t pick(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

static bool one_in(Maker *m, int32_t count) {
    return pick(m, 1, count) == 1;
}

static Clamp some_clamp(Maker *m) {
    return one_in(m, 2) ? NO_CLAMP : one_in(m, 2) ? RELU : CLAMP(-0.5f, 1);
}

static Window some_window(Maker *m, Shape image, bool keeps_size) {
    Window w = window_of(1, 1);
    for (int k = 0; k < 2; k++) {
        int32_t size = image.dim[1 + k];
        w.size[k] = one_in(m, 2) ? 3 : pick(m, 1, 5);
        w.dilation[k] = one_in(m, 5) ? 2 : 1;
        w.stride[k] = keeps_size || size < 6 || !one_in(m, 3) ? 1 : pick(m, 2, 3);
        int32_t reach = (w.size[k] - 1) * w.dilation[k];
        w.before[k] = pick(m, 0, reach);
        w.after[k] = keeps_size || size <= reach ? reach - w.before[k] : pick(m, 0, reach);
    }
    return w;
}

/* Some filters are dead, and the rest keep values in range. */
static Tensor *some_weights(Maker *m, Shape shape) {
    int32_t size = (int32_t)shape_product(shape, 1, 4);
    float gain = 1.7f / sqrtf((float)size), *scales = NEW_ARRAY(m->b->region, float, shape.dim[0]);
    void *data = builder_alloc(m->b, m->type, shape);
    for (int32_t filter = 0; filter < shape.dim[0]; filter++) {
        bool dead = one_in(m, 6);
        scales[filter] =
            gain / 127 * (one_in(m, 12) ? 1e-6f : random_uniform(&m->random, 0.7f, 1.3f));
        for (int32_t i = 0; i < size && !dead; i++)
            element_set(m->type, data, filter * size + i,
                        random_uniform(&m->random, -1, 1) * (m->type == TYPE_F32 ? gain : 127));
    }
    return build_constant(m->b, m->type, shape,
                          (Quant){.scales = m->type == TYPE_I8 ? scales : NULL}, data);
}

static Tensor *some_bias(Maker *m, int32_t count) {
    if (one_in(m, 4)) return NULL;
    if (m->type == TYPE_F32)
        return random_constant(m->b, &m->random, TYPE_F32, SHAPE(count), NO_QUANT);
    Tensor *raw = random_constant(m->b, &m->random, TYPE_I32, SHAPE(count), NO_QUANT);
    return build_binary_scalar(m->b, BINARY_DIV, raw, 16);
}

static Tensor *conv_with(Maker *m, Tensor *x, Window w, int32_t channels, int32_t groups) {
    Tensor *weights =
        some_weights(m, SHAPE(channels, w.size[0], w.size[1], x->shape.dim[3] / groups));
    Attributes attributes = {
        .clamp = some_clamp(m), .quant = m->quant, .conv = {.window = w, .groups = groups}};
    return build_conv(m->b, x, weights, some_bias(m, channels), attributes);
}

static Tensor *conv_to(Maker *m, Tensor *x, int32_t channels, bool keeps_size) {
    return conv_with(m, x, one_in(m, 2) ? window_of(1, 1) : some_window(m, x->shape, keeps_size),
                     channels, 1);
}

static Tensor *conv(Maker *m, Tensor *x) {
    return conv_to(m, x, one_in(m, 2) ? 4 * pick(m, 1, 5) : pick(m, 1, 9), false);
}

static Tensor *depthwise(Maker *m, Tensor *x) {
    int32_t channels = x->shape.dim[3];
    return conv_with(m, x, some_window(m, x->shape, false),
                     channels * (channels < 6 && one_in(m, 3) ? 2 : 1), channels);
}

static Tensor *pool(Maker *m, Tensor *x) {
    Window w = some_window(m, x->shape, false);
    for (int k = 0; k < 2; k++) {
        w.dilation[k] = 1;
        w.before[k] = MIN(w.before[k], w.size[k] - 1);
        w.after[k] =
            MAX(MIN(w.after[k], w.size[k] - 1), w.size[k] - w.before[k] - x->shape.dim[1 + k]);
    }
    return build_pool(m->b, x,
                      (Attributes){.clamp = some_clamp(m),
                                   .pool = {.kind = one_in(m, 2) ? POOL_MAX : POOL_AVERAGE,
                                            .window = w,
                                            .count_padding = one_in(m, 3)}});
}

static Tensor *combined(Maker *m, BinaryKind kind, Tensor *x, Tensor *y) {
    bool swaps = one_in(m, 2);
    return build_binary_quantized(m->b, kind, swaps ? y : x, swaps ? x : y, m->quant,
                                  some_clamp(m));
}

/* An earlier image of the same height and width; perhaps x itself. */
static Tensor *sibling(Maker *m, Tensor *x) {
    for (int i = pick(m, 0, m->images.count - 1); i < m->images.count; i++)
        if (m->images.items[i]->shape.dim[1] == x->shape.dim[1] &&
            m->images.items[i]->shape.dim[2] == x->shape.dim[2])
            return m->images.items[i];
    return x;
}

static Tensor *residual(Maker *m, Tensor *x) {
    Tensor *skip = sibling(m, x);
    if (one_in(m, 3)) skip = conv_to(m, skip, 8, true);
    if (one_in(m, 2)) x = conv_to(m, x, pick(m, 2, 12), true);
    return combined(m, one_in(m, 6) ? BINARY_SUB : BINARY_ADD, skip,
                    conv_to(m, x, skip->shape.dim[3], true));
}

static Tensor *concat(Maker *m, Tensor *x) {
    int axis = one_in(m, 4) && x->shape.dim[1] + x->shape.dim[2] < 24 ? pick(m, 1, 2) : 3;
    Tensor *pieces[3];
    for (int i = 0; i < 3; i++) {
        pieces[i] = axis == 3 ? sibling(m, x) : x;
        if (!one_in(m, 3) || pieces[i]->shape.dim[3] > 20)
            pieces[i] = conv_to(m, pieces[i], axis == 3 ? pick(m, 1, 8) : x->shape.dim[3], true);
    }
    return build_concat(m->b, pieces, pick(m, 2, 3), axis);
}

static Tensor *upsample(Maker *m, Tensor *x) {
    int32_t height = x->shape.dim[1], width = x->shape.dim[2];
    if (height * width < 150 && one_in(m, 2)) {
        Window w = window_of(pick(m, 1, 4), pick(m, 1, 3));
        w.stride[0] = w.stride[1] = 2;
        w.before[0] = pick(m, 0, w.size[0] - 1);
        Tensor *weights = some_weights(m, SHAPE(4, w.size[0], w.size[1], x->shape.dim[3]));
        return build_conv_transpose(
            m->b, x, weights, some_bias(m, 4),
            (Attributes){.quant = m->quant, .conv = {.window = w, .groups = 1}});
    }
    return build_resize(m->b, x, one_in(m, 2) ? RESIZE_NEAREST : RESIZE_LINEAR,
                        one_in(m, 2) && height < 20 ? 2 * height : pick(m, 2, 30), pick(m, 1, 12),
                        (Sampling)pick(m, 0, 2));
}

static Tensor *pad(Maker *m, Tensor *x) {
    int32_t before[4] = {0, pick(m, 0, 2), pick(m, 0, 2), one_in(m, 5)},
            after[4] = {0, pick(m, 0, 2), pick(m, 0, 1), 0};
    return build_pad(m->b, x, before, after, one_in(m, 4) ? PAD_REFLECT : PAD_CONSTANT,
                     m->quant.zero);
}

static Tensor *rearrange(Maker *m, Tensor *x) {
    int axis = pick(m, 1, 3);
    if (one_in(m, 4))
        return one_in(m, 2) ? build_reverse(m->b, x, axis) : build_move_axis(m->b, x, 1, 2);
    return build_slice_python(m->b, x, axis, pick(m, 0, (x->shape.dim[axis] - 1) / 2), INT64_MAX,
                              pick(m, 1, 2));
}

static Tensor *elementwise(Maker *m, Tensor *x) {
    Shape shape = one_in(m, 2) ? SHAPE(x->shape.dim[3]) : (Shape){0};
    if (one_in(m, 2))
        return combined(m, one_in(m, 2) ? BINARY_MUL : BINARY_ADD, x,
                        random_constant(m->b, &m->random, m->type, shape, m->quant));
    if (m->type == TYPE_F32)
        return one_in(m, 2) ? build_clamp(m->b, x, some_clamp(m))
                            : build_unary(m->b, one_in(m, 2) ? UNARY_NEG : UNARY_TANH, x);
    return build_lookup(
        m->b, x, tensor_data(random_constant(m->b, &m->random, TYPE_I8, SHAPE(256), NO_QUANT)),
        m->quant);
}

static Tensor *mean(Maker *m, Tensor *x) {
    return build_reduce_quantized(m->b, REDUCE_MEAN, x, 6, true, m->quant);
}

static Tensor *squeeze_and_excite(Maker *m, Tensor *x) {
    return combined(m, BINARY_MUL, x, conv_to(m, mean(m, x), x->shape.dim[3], true));
}

/* Two carried values, which change places, and a stack that goes into a concatenation. */
static Tensor *loop(Maker *m, Tensor *x) {
    Builder *outer = m->b;
    Shape row = SHAPE(1, x->shape.dim[2], 1, x->shape.dim[3]);
    Tensor *sequence = build_squeeze(outer, x, 0), *whole = mean(m, x);
    Scan *scan = scan_begin(outer, x->shape.dim[1], one_in(m, 2));
    m->b = scan_body(scan);
    Tensor *first = scan_carry(scan, random_constant(outer, &m->random, m->type, row, m->quant));
    Tensor *second = scan_carry(scan, build_broadcast(outer, whole, row));
    Tensor *step =
        combined(m, BINARY_ADD, build_reshape(m->b, scan_slice(scan, sequence), row), whole);
    /* Below 1, so that rounding errors do not grow from trip to trip. */
    Tensor *fading = build_filled(outer, m->type, (Shape){0}, m->quant,
                                  m->type == TYPE_F32 ? 0.5 : m->quant.zero + 24);
    Tensor *next = combined(m, BINARY_ADD, conv_to(m, step, row.dim[3], true),
                            combined(m, BINARY_MUL, first, fading));
    scan_next(scan, first, one_in(m, 2) ? second : next);
    scan_next(scan, second, one_in(m, 2) ? first : next);
    scan_collect(scan, next);
    scan_end(scan);
    m->b = outer;
    Shape one_row = SHAPE(1, -1, row.dim[1], row.dim[3]);
    Tensor *pieces[] = {elementwise(m, build_reshape(outer, scan_last(scan, second), one_row)),
                        build_reshape(outer, scan_stack(scan, next), one_row)};
    return build_concat(outer, pieces, 2, 1);
}

static Tensor *remember(Maker *m, Tensor *x) {
    Tensor *state =
        build_state(m->b, random_constant(m->b, &m->random, m->type, x->shape, m->quant));
    Tensor *sum =
        combined(m, BINARY_ADD, x, one_in(m, 2) ? state : conv_to(m, state, x->shape.dim[3], true));
    build_update(m->b, state, one_in(m, 2) ? sum : x);
    return one_in(m, 3) ? combined(m, BINARY_SUB, sum, state) : sum;
}

static Tensor *head(Maker *m, Tensor *x) {
    if (one_in(m, 3)) return x;
    if (one_in(m, 3))
        x = mean(m, x);
    else if (one_in(m, 2))
        x = build_pool(
            m->b, x,
            (Attributes){.pool = {.kind = (PoolKind)pick(m, 0, 1),
                                  .window = window_of(x->shape.dim[1], x->shape.dim[2])}});
    return conv_with(m, build_reshape(m->b, x, SHAPE(1, 1, 1, -1)), window_of(1, 1), pick(m, 1, 6),
                     1);
}

const Graph *random_network(Region *region, uint64_t seed, Type type) {
    static Tensor *(*const layers[])(Maker *, Tensor *) = {
        conv,   conv,      conv,     depthwise, depthwise,          residual,    residual,
        concat, pool,      upsample, pad,       rearrange,          elementwise, elementwise,
        conv,   depthwise, residual, concat,    squeeze_and_excite, loop,        remember};
    Error *error = NEW(region, Error);
    Maker m = {.b = builder_new(region, error), .random = {seed}, .type = type};
    if (type == TYPE_I8) m.quant = (Quant){1.0f / 48, pick(&m, -20, 20), NULL};
    int32_t height = pick(&m, 4, 28), width = one_in(&m, 6) ? 1 : pick(&m, 2, 12);
    Tensor *x = build_input(m.b, "x", type, SHAPE(1, height, width, pick(&m, 1, 4)), m.quant);
    for (int count = pick(&m, 1, 9); count; count--) {
        LIST_PUSH(region, m.images, x);
        if (one_in(&m, 10)) build_output(m.b, "early", x);
        if (one_in(&m, 10)) x = m.images.items[pick(&m, 0, m.images.count - 1)];
        x = layers[pick(&m, 0, COUNT_OF(layers) - 1)](&m, x);
        assert_no_error(error);
    }
    build_output(m.b, "y", head(&m, x));
    const Graph *graph = builder_finish(m.b);
    assert_no_error(error);
    return graph;
}
