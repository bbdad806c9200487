#include "support/random_layers.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "build/compose.h"
#include "ops/table.h"
#include "support/harness.h"

#include <stdio.h>

enum { SAMPLES = 2 };

typedef struct {
    Builder *b;
    Random random;
    Type type;
} Maker;

static int32_t between(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

static bool one_in(Maker *m, int32_t count) {
    return between(m, 1, count) == 1;
}

static int32_t some_channels(Maker *m) {
    return one_in(m, 2) ? 4 * between(m, 1, one_in(m, 6) ? 40 : 8) : between(m, 1, 19);
}

static Quant some_quant(Maker *m) {
    if (m->type == TYPE_F32) return NO_QUANT;
    if (m->type == TYPE_I16) return (Quant){.scale = random_uniform(&m->random, 1e-4f, 2e-4f)};
    return (Quant){random_uniform(&m->random, 0.02f, 0.05f),
                   one_in(m, 2) ? INT8_MIN : between(m, -60, 60), NULL};
}

static Attributes some_result(Maker *m) {
    const Clamp clamps[] = {NO_CLAMP, NO_CLAMP, RELU, RELU, CLAMP(0, 2), CLAMP(-1, 1)};
    return (Attributes){.clamp = clamps[between(m, 0, COUNT_OF(clamps) - 1)],
                        .quant = some_quant(m)};
}

static void fill(Maker *m, Type type, void *data, int64_t count, float bound) {
    for (int64_t i = 0; i < count; i++)
        element_set(type, data, i, random_uniform(&m->random, -bound, bound));
}

/* Mostly the usual ones; it always fits the padded image. */
static Window some_window(Maker *m, Shape image, int32_t usual) {
    Window w;
    bool unusual = one_in(m, 3), same = !one_in(m, 4);
    int32_t stride = one_in(m, 3) ? 2 : 1;
    for (int k = 0; k < 2; k++) {
        w.size[k] = unusual ? between(m, 1, 5) : usual;
        w.stride[k] = unusual ? between(m, 1, 3) : stride;
        w.dilation[k] = unusual && one_in(m, 4) ? 2 : 1;
        int32_t span = (w.size[k] - 1) * w.dilation[k] + 1;
        w.before[k] = !same ? 0
                      : unusual
                          ? between(m, 0, span)
                          : between(m, (span - 1) / 2 - (stride > 1 && span > 2), (span - 1) / 2);
        w.after[k] = MAX(same ? span / 2 : 0, span - image.dim[1 + k] - w.before[k]);
    }
    return w;
}

/* The scales spread results over their range. Some layers have what the fastest forms cannot take:
 * a weight of -128, a zero point in the weights, a huge bias, or a channel that is constant. */
static Tensor *quantized_conv(Maker *m, Tensor *x, Shape shape, Attributes attributes) {
    Builder *b = m->b;
    int32_t count = shape.dim[0], taps = (int32_t)(shape_count(shape) / count);
    int8_t *weights = builder_alloc(b, TYPE_I8, shape);
    Type bias_type = m->type == TYPE_I8 ? TYPE_I32 : TYPE_I64;
    void *bias = builder_alloc(b, bias_type, SHAPE(count));
    float spread = 8000 * sqrtf((float)taps),
          scale = attributes.quant.scale * 60 / x->quant.scale / spread;
    fill(m, TYPE_I8, weights, shape_count(shape), one_in(m, 4) ? 140 : 127.9f);
    fill(m, bias_type, bias, count, spread);
    Quant quant = {scale, m->type == TYPE_I8 && one_in(m, 2) ? between(m, -20, 20) : 0, NULL};
    if (!one_in(m, 3)) {
        float *scales = NEW_ARRAY(b->region, float, count);
        for (int32_t c = 0; c < count; c++) scales[c] = scale * random_uniform(&m->random, 0.3f, 2);
        if (one_in(m, 5)) scales[0] *= 1e-6f;
        if (one_in(m, 12)) scales[count - 1] *= 300;
        quant = (Quant){.scales = scales};
    }
    if (one_in(m, 8))
        element_set(bias_type, bias, count / 2,
                    one_in(m, 2)         ? 0x1p24
                    : m->type == TYPE_I8 ? -0x1p30
                                         : -0x1p33);
    return build_conv(b, x, build_constant(b, TYPE_I8, shape, quant, weights),
                      build_constant(b, bias_type, SHAPE(count), NO_QUANT, bias), attributes);
}

static Tensor *some_conv(Maker *m, Tensor *x, Window window, int32_t count, int32_t groups) {
    Builder *b = m->b;
    Attributes attributes = some_result(m);
    attributes.conv = (ConvAttributes){
        .window = window, .groups = groups, .narrow_sums = m->type == TYPE_I16 && one_in(m, 4)};
    Shape shape = SHAPE(count, window.size[0], window.size[1], x->shape.dim[3] / groups);
    if (m->type != TYPE_F32) return quantized_conv(m, x, shape, attributes);
    float *weights = builder_alloc(b, TYPE_F32, shape),
          *bias = builder_alloc(b, TYPE_F32, SHAPE(count));
    fill(m, TYPE_F32, weights, shape_count(shape), 2 / sqrtf((float)shape_product(shape, 1, 4)));
    fill(m, TYPE_F32, bias, count, 1);
    return build_conv(b, x, build_constant(b, TYPE_F32, shape, NO_QUANT, weights),
                      build_constant(b, TYPE_F32, SHAPE(count), NO_QUANT, bias), attributes);
}

static Tensor *some_residual(Maker *m, Tensor *x) {
    int32_t half = between(m, 0, 1), side = 2 * half + 1;
    Window window = {{side, side}, {1, 1}, {1, 1}, {half, half}, {half, half}};
    Tensor *y = some_conv(m, x, window, x->shape.dim[3], 1);
    Attributes result = some_result(m);
    result.binary = m->type == TYPE_I8 && one_in(m, 4) ? BINARY_SUB : BINARY_ADD;
    return build_node(m->b, OP_BINARY, &result, (Tensor *[]){y, x}, 2);
}

/* With a tensor of the same shape, or with one pixel on either side. */
static Tensor *some_pair(Maker *m, Tensor *x) {
    Attributes result = some_result(m);
    result.binary = (BinaryKind)between(m, BINARY_ADD, BINARY_MUL);
    if (result.binary == BINARY_MUL) result.quant.scale *= 4;
    Shape shape = one_in(m, 3) ? x->shape : SHAPE(x->shape.dim[3]);
    void *values = builder_alloc(m->b, m->type, shape);
    fill(m, m->type, values, shape_count(shape), 135);
    Tensor *y = build_constant(m->b, m->type, shape, some_quant(m), values);
    return build_node(m->b, OP_BINARY, &result,
                      one_in(m, 3) ? (Tensor *[]){y, x} : (Tensor *[]){x, y}, 2);
}

static Tensor *some_pool(Maker *m, Tensor *x) {
    Attributes attributes = {.clamp = one_in(m, 4) ? CLAMP(0, 2) : NO_CLAMP};
    attributes.pool = (PoolAttributes){.kind = one_in(m, 2) ? POOL_MAX : POOL_AVERAGE,
                                       .was_unsigned = one_in(m, 3)};
    for (int k = 0; k < 2; k++) {
        Window *w = &attributes.pool.window;
        w->size[k] = between(m, 1, MIN(4, x->shape.dim[1 + k]));
        w->stride[k] = between(m, 1, 2);
        w->dilation[k] = 1;
    }
    if (one_in(m, 4))
        memcpy(attributes.pool.window.size, &x->shape.dim[1], sizeof attributes.pool.window.size);
    return build_pool(m->b, x, attributes);
}

static Tensor *some_layer(Maker *m, Tensor *x) {
    int32_t channels = x->shape.dim[3];
    switch (between(m, 0, m->type == TYPE_I8 ? 10 : 6)) {
    case 0:
    case 1: return some_conv(m, x, some_window(m, x->shape, 1), some_channels(m), 1);
    case 2: return some_conv(m, x, some_window(m, x->shape, 3), between(m, 1, 13), 1);
    case 3:
    case 4:
    case 5: return some_conv(m, x, some_window(m, x->shape, 3), channels, channels);
    case 6: return channels <= 32 ? some_residual(m, x) : x;
    case 7: return some_pair(m, x);
    case 8:
        return one_in(m, 2) ? some_pair(m, x)
                            : build_reduce_quantized(m->b, REDUCE_MEAN, x, 6, true, some_quant(m));
    default: return some_pool(m, x);
    }
}

static void add_chain(Maker *m, int index) {
    Builder *b = m->b;
    Shape shape =
        SHAPE(1, between(m, 1, 9), between(m, 1, one_in(m, 3) ? 40 : 9), some_channels(m));
    bool dense = one_in(m, 6);
    if (dense)
        shape = SHAPE(1, one_in(m, 4) ? between(m, 2, 9) : 1, 1,
                      between(m, 1, one_in(m, 3) ? 900 : 120));
    Tensor *x =
        build_input(b, region_format(b->region, "in%d", index), m->type, shape, some_quant(m));
    if (dense)
        x = some_conv(m, x, (Window){{1, 1}, {1, 1}, {1, 1}, {0}, {0}}, between(m, 1, 19), 1);
    for (int layers = dense ? 0 : between(m, 1, 3); layers > 0; layers--) x = some_layer(m, x);
    build_output(b, region_format(b->region, "out%d", index), x);
}

LayerCase random_layers(Region *region, uint64_t seed, Type type, int chains) {
    Error error = {0};
    Maker m = {builder_new(region, &error), {seed}, type};
    for (int i = 0; i < chains; i++) add_chain(&m, i);
    LayerCase c = {.model = {.path = "random", .format = "test", .graph = builder_finish(m.b)}};
    assert_no_error(&error);
    const Graph *graph = c.model.graph;
    assert_true(batch_new(region, &graph->inputs, SAMPLES, &c.inputs, &error));
    for (int i = 0; i < graph->inputs.count; i++)
        fill(&m, type, c.inputs.data[i], SAMPLES * tensor_count(graph->inputs.items[i].tensor),
             type == TYPE_F32 ? 2 : 1.05f * (float)type_info(type)->highest);
    /* Clamps let NaN pass, whatever its sign. */
    for (int i = 0; i < graph->inputs.count && type == TYPE_F32; i++)
        ((float *)c.inputs.data[i])[0] = i % 2 ? NAN : -NAN;
    PlanOptions options = {
        .target = target_find(region, "generic", &error), .plain = true, .threads = 1};
    const Program *plain = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    assert_true(invoke_batch(region, plain, c.inputs, &c.expected, (Progress){0}, &error));
    return c;
}

void assert_expected_outputs(Region *region, const LayerCase *c, Batch outputs, const char *what) {
    const Graph *graph = c->model.graph;
    for (int k = 0; k < graph->outputs.count; k++) {
        const Tensor *tensor = graph->outputs.items[k].tensor;
        for (int64_t i = 0; i < outputs.count * tensor_count(tensor); i++) {
            double got = element_get(tensor->type, outputs.data[k], i),
                   want = element_get(tensor->type, c->expected.data[k], i);
            if (fabs(got - want) <= 1e-4 || (isnan(got) && isnan(want))) continue;
            (void)fputs(graph_dump(region, graph), stderr);
            fail_msg("%s: element %lld of output %d, %s, is %g and not %g", what, (long long)i, k,
                     tensor_text(region, tensor), got, want);
        }
    }
}
