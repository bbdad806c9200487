/* Packed weights give what the portable kernels give, on every small target. */
#include "support/harness.h"

#include "base/random.h"
#include "build/compose.h"
#include "exec/exec.h"
#include "runtime/coded/codes.h"

#include <stdlib.h>
#if defined(__SSE__)
#include <xmmintrin.h>
#endif

typedef enum { HYBRID, HALVES, INTEGER, AFFINE } Kind;

typedef struct {
    Kind kind;
    int bits;
    int32_t size, in, out, window, stride;
    bool depthwise, residual;
} Case;

static Tensor *random_weights(Builder *b, Random *random, const Case *c) {
    Shape shape = SHAPE(c->out, c->window, c->window, c->depthwise ? 1 : c->in);
    Type type = c->kind == HALVES ? TYPE_F32 : TYPE_I8;
    void *data = builder_alloc(b, type, shape);
    int32_t most = (1 << (c->bits - 1)) - 1;
    for (int64_t i = 0; i < shape_count(shape); i++)
        element_set(type, data, i,
                    c->kind == HALVES ? half_to_float((uint16_t)(random_next(random) & 0xbfff))
                                      : (float)random_between(random, -most, most));
    float *scales = NEW_ARRAY(b->region, float, c->out);
    for (int32_t i = 0; i < c->out; i++)
        scales[i] = c->bits % 2 ? (float)random_between(random, 64, 127) / 8192
                                : random_uniform(random, 0.005f, 0.02f);
    Tensor *weights =
        build_constant(b, type, shape, (Quant){.scales = type == TYPE_I8 ? scales : NULL}, data);
    weights->was_half = c->kind == HALVES;
    if (c->kind != AFFINE) return weights;
    float *reals = builder_alloc(b, TYPE_F32, shape);
    for (int64_t i = 0, length = shape_product(shape, 1, 4); i < shape_count(shape); i++)
        reals[i] = (float)tensor_real(weights, i) + 0.37f - 40 * scales[i / length];
    return build_constant(b, TYPE_F32, shape, NO_QUANT, reals);
}

static const Graph *layer_graph(Region *region, Random *random, const Case *c) {
    Error *error = NEW(region, Error);
    Builder *b = builder_new(region, error);
    bool integer = c->kind == INTEGER;
    Tensor *x = build_input(b, "x", integer ? TYPE_I8 : TYPE_F32, SHAPE(1, c->size, c->size, c->in),
                            integer ? (Quant){.scale = 0.01f, .zero = 7} : NO_QUANT);
    Type bias_type = integer ? TYPE_I32 : TYPE_F32;
    void *bias = builder_alloc(b, bias_type, SHAPE(c->out));
    for (int32_t i = 0; i < c->out; i++)
        element_set(bias_type, bias, i, random_uniform(random, -1, 1) * (integer ? 900.0 : 1.0));
    Attributes a = {
        .conv = {.window = window_of(c->window, c->window), .groups = c->depthwise ? c->in : 1}};
    a.conv.window.stride[0] = a.conv.window.stride[1] = c->stride;
    window_pad_same(&a.conv.window, c->size, c->size);
    if (integer) a.quant = (Quant){.scale = 0.001f * (float)(1 << c->bits), .zero = -3};
    if (c->out % 3 == 0) a.clamp = RELU;
    Tensor *y = build_conv(b, x, random_weights(b, random, c),
                           build_constant(b, bias_type, SHAPE(c->out), NO_QUANT, bias), a);
    if (c->residual)
        y = build_binary(b, BINARY_ADD, y, build_input(b, "skip", TYPE_F32, y->shape, NO_QUANT));
    build_output(b, "y", y);
    const Graph *graph = builder_finish(b);
    assert_no_error(error);
    return graph;
}

static Machine *run(Region *region, const Graph *graph, const char *target, PlanOptions options) {
    Error error = {0};
    options.target = target_find(region, target, &error);
    options.threads = 1;
    const Program *program = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    Machine *machine = exec_new(region, program, &error);
    Random random = {5};
    for (int k = 0; k < graph->inputs.count; k++) {
        const Tensor *x = graph->inputs.items[k].tensor;
        void *data = region_alloc(region, 1, (size_t)tensor_bytes(x));
        for (int64_t i = 0; i < tensor_count(x); i++)
            element_set(x->type, data, i,
                        random_uniform(&random, -1, 1) * (x->type == TYPE_I8 ? 128.0 : 1.0));
        exec_set_input(machine, k, data);
    }
    exec_run(machine);
    return machine;
}

static void random_layers_match_the_portable_kernels(void **state) {
    static const char *const targets[] = {"generic", "cortex-m0", "cortex-m4", "cortex-m55"};
    Random random = {1};
    for (int trial = 0; trial < (getenv("INGOT_SANITIZED") ? 120 : 600); trial++) {
        Region *region = region_child(*state);
        Case c = {.kind = (Kind)(trial / 4 % 4), .depthwise = trial % 5 == 0};
        c.bits = random_between(&random, 2, 8);
        c.size = random_between(&random, 1, 7);
        c.in = random_between(&random, 1, 40);
        c.out = c.depthwise ? c.in : random_between(&random, 1, 70);
        c.window = random_between(&random, 1, 3);
        c.stride = random_between(&random, 1, 2);
        c.residual = c.kind != INTEGER && trial % 7 < 2;
        if (trial % 11 == 0) c.out = c.in, c.window = c.stride = 1;
        const Graph *graph = layer_graph(region, &random, &c);
        const Tensor *y = graph->outputs.items[0].tensor;
        const void *want =
            exec_output(run(region, graph, "generic", (PlanOptions){.plain = true}), 0);
        PlanOptions packed = {.storage = STORAGE_PACKED,
                              .level = (Level)random_between(&random, 0, 2)};
        const void *got = exec_output(run(region, graph, targets[trial % 4], packed), 0);
        for (int64_t i = 0; i < tensor_count(y); i++)
            if (!(fabs(element_get(y->type, got, i) - element_get(y->type, want, i)) < 1e-3))
                fail_msg("trial %d differs at %d", trial, (int)i);
        region_free(region);
    }
}

static void weights_take_their_own_width_and_ram_barely_grows(void **state) {
    const Case cases[] = {
        {HYBRID, 3, 8, 64, 128, 1, 1, false, false},  {HYBRID, 8, 1, 2000, 64, 1, 1, false, false},
        {AFFINE, 8, 8, 64, 128, 1, 1, false, false},  {AFFINE, 8, 1, 500, 64, 1, 1, false, false},
        {HALVES, 16, 8, 64, 128, 1, 1, false, false}, {INTEGER, 5, 8, 32, 64, 3, 1, false, false}};
    Random random = {2};
    for (const Case *c = cases; c < cases + COUNT_OF(cases); c++) {
        const Graph *graph = layer_graph(*state, &random, c);
        PlanOptions options = {.level = LEVEL_RAM, .storage = STORAGE_WIDE};
        const Program *wide = run(*state, graph, "cortex-m4", options)->program;
        options.storage = c->kind == INTEGER ? STORAGE_PACKED : STORAGE_NARROW;
        const Program *narrow = run(*state, graph, "cortex-m4", options)->program;
        int64_t weights = (int64_t)c->in * c->out * c->window * c->window;
        assert_true(wide->weights_bytes >= weights * (c->kind == INTEGER ? 1 : 4));
        assert_in_range(narrow->weights_bytes, 1, weights * c->bits / 8 + 20 * (int64_t)c->out);
        assert_in_range(narrow->arena_bytes, 1, wide->arena_bytes + 1300);
    }
}

static void every_half_is_exact_even_where_subnormals_are_flushed(void **state) {
    (void)state;
#if defined(__SSE__)
    enum { FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40 };
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | FLUSH_RESULTS | FLUSH_OPERANDS);
#endif
    int wrong = 0;
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        float value = half_to_float((uint16_t)half);
        wrong += isfinite(value) && float_of_half(half << 16 | 0xabcd) != value;
    }
#if defined(__SSE__)
    _mm_setcsr(before);
#endif
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(random_layers_match_the_portable_kernels),
        TEST(every_half_is_exact_even_where_subnormals_are_flushed),
        TEST(weights_take_their_own_width_and_ram_barely_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
