/* Packed weights give what the portable kernels give, on every small target. */
#include "support/harness.h"

#include "base/random.h"
#include "build/compose.h"
#include "exec/exec.h"
#include "passes/passes.h"
#include "runtime/coded/codes.h"

#include <stdlib.h>
#if defined(__SSE__)
#include <xmmintrin.h>
#endif

typedef enum {
    HYBRID,
    HALVES,
    INTEGER,
    AFFINE,
    SCALED_HALVES,
    BLOCKS,
    PALETTE,
    GROUPED_PALETTES,
    SPARSE_FLOATS,
    SPARSE_HALVES,
    SPARSE_PALETTE,
    SPARSE_BLOCKS,
    KIND_COUNT
} Kind;

typedef struct {
    Kind kind;
    int bits;
    int32_t size, in, out, window, stride;
    bool depthwise, residual;
} Case;

static Tensor *uniform(Builder *b, Random *random, Type type, Shape shape, float low, float high) {
    void *data = builder_alloc(b, type, shape);
    for (int64_t i = 0; i < shape_count(shape); i++)
        element_set(type, data, i, random_uniform(random, low, high));
    return build_constant(b, type, shape, NO_QUANT, data);
}

static Tensor *halves(Builder *b, Random *random, Shape shape) {
    float *values = builder_alloc(b, TYPE_F32, shape);
    for (int64_t i = 0; i < shape_count(shape); i++)
        values[i] = half_to_float((uint16_t)(random_next(random) & 0xbfff));
    return build_with_encoding(b, build_constant(b, TYPE_F32, shape, NO_QUANT, values),
                               &encoding_float16);
}

static Tensor *integers(Builder *b, Random *random, Shape shape, int bits) {
    float most = (float)(1 << (bits - 1)) - 0.5f;
    Tensor *weights = uniform(b, random, TYPE_I8, shape, -most, most);
    float *scales = NEW_ARRAY(b->region, float, shape.dim[0]);
    for (int32_t i = 0; i < shape.dim[0]; i++)
        scales[i] = bits % 2 ? (float)random_between(random, 64, 127) / 8192
                             : random_uniform(random, 0.005f, 0.02f);
    return build_with_quant(b, build_with_encoding(b, weights, bits == 4 ? &encoding_int4 : NULL),
                            (Quant){.scales = scales});
}

/* As ONNX has them: input channels first, in blocks of 32, each with a zero point and a scale. */
static Tensor *blocks(Builder *b, Random *random, Shape shape, int bits) {
    int32_t depth = shape.dim[3], rows = (int32_t)shape_product(shape, 0, 3);
    Shape each = SHAPE((int32_t)div_ceil(depth, 32), rows);
    float top = (float)(1 << bits) - 0.5f;
    Tensor *x = build_cast(b, uniform(b, random, TYPE_U8, SHAPE(depth, rows), 0, top), TYPE_F32);
    Tensor *by[] = {build_cast(b, uniform(b, random, TYPE_U8, each, 0, top), TYPE_F32),
                    uniform(b, random, TYPE_F32, each, 0.001f, 0.004f)};
    for (int i = 0; i < 2; i++)
        x = build_binary(b, i ? BINARY_MUL : BINARY_SUB, x,
                         build_slice(b, build_repeat(b, by[i], 0, 32), 0, 0, depth, 1));
    return build_reshape(b, build_move_axis(b, x, 1, 0), shape);
}

static Tensor *palettized(Builder *b, Random *random, Shape shape, int bits, bool grouped) {
    Shape groups = SHAPE(1, 1, 1, 1, 1 << bits);
    if (grouped) groups.dim[0] = (int32_t)common_divisor(shape.dim[0], 4);
    if (grouped) groups.dim[3] = (int32_t)common_divisor(shape.dim[3], 2);
    Tensor *indices = uniform(b, random, TYPE_U8, shape, 0, (float)(1 << bits) - 0.5f);
    return build_palettized(b, indices, uniform(b, random, TYPE_F32, groups, -1, 1));
}

/* A quarter of them stay. */
static Tensor *sparse(Builder *b, Random *random, Tensor *x) {
    Tensor *mask = build_cast(b, uniform(b, random, TYPE_U8, x->shape, 0, 4), TYPE_BOOL);
    return build_sparse(b, x, build_not(b, mask));
}

static Tensor *random_weights(Builder *b, Random *r, const Case *c) {
    Shape shape = SHAPE(c->out, c->window, c->window, c->depthwise ? 1 : c->in);
    Tensor *by_channel = uniform(b, r, TYPE_F32, SHAPE(c->out, 1, 1, 1), -1, 1);
    switch (c->kind) {
    case HALVES: return halves(b, r, shape);
    case SCALED_HALVES: return build_binary(b, BINARY_MUL, halves(b, r, shape), by_channel);
    case AFFINE:
        return build_binary(b, BINARY_ADD, build_dequantize(b, integers(b, r, shape, c->bits)),
                            by_channel);
    case BLOCKS: return blocks(b, r, shape, c->bits);
    case PALETTE: return palettized(b, r, shape, c->bits, false);
    case GROUPED_PALETTES:
        return build_binary(b, BINARY_MUL, palettized(b, r, shape, c->bits, true), by_channel);
    case SPARSE_FLOATS: return sparse(b, r, uniform(b, r, TYPE_F32, shape, -1, 1));
    case SPARSE_HALVES: return sparse(b, r, halves(b, r, shape));
    case SPARSE_PALETTE: return sparse(b, r, palettized(b, r, shape, c->bits, false));
    case SPARSE_BLOCKS: return sparse(b, r, blocks(b, r, shape, c->bits));
    default: return integers(b, r, shape, c->bits);
    }
}

static const Graph *finished(Builder *b, Tensor *y) {
    build_output(b, "y", y);
    const Graph *graph = builder_finish(b);
    assert_no_error(b->error);
    return graph;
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
    return finished(b, y);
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
                        random_uniform(&random, -1, 1) * (x->type == TYPE_F32 ? 1.0 : 128.0));
        exec_set_input(machine, k, data);
    }
    exec_run(machine);
    return machine;
}

/* The program of `graph`, which gives what the portable kernels give for `reference`. */
static const Program *checked(Region *region, const Graph *reference, const Graph *graph,
                              const char *target, PlanOptions options) {
    const Tensor *y = graph->outputs.items[0].tensor;
    const void *want =
        exec_output(run(region, reference, "generic", (PlanOptions){.plain = true}), 0);
    Machine *machine = run(region, graph, target, options);
    const void *got = exec_output(machine, 0);
    for (int64_t i = 0; i < tensor_count(y); i++)
        assert_true(fabs(element_get(y->type, got, i) - element_get(y->type, want, i)) < 1e-3);
    return machine->program;
}

/* After the passes, with default options: the bits of flash for each of `count` weights. */
static double bits_each(Region *region, const Graph *graph, int64_t count) {
    Error error = {0};
    const Graph *passed = run_passes(region, graph, &(PassOptions){0}, &error);
    assert_no_error(&error);
    const Program *program = checked(region, graph, passed, "cortex-m4", (PlanOptions){0});
    return 8.0 * (double)program->weights_bytes / (double)count;
}

static void random_layers_match_the_portable_kernels(void **state) {
    static const char *const targets[] = {"generic", "cortex-m0", "cortex-m4", "cortex-m55"};
    Random random = {1};
    for (int trial = 0; trial < (getenv("INGOT_SANITIZED") ? 120 : 600); trial++) {
        Region *region = region_child(*state);
        Case c = {.kind = (Kind)(trial / 4 % KIND_COUNT), .depthwise = trial % 5 == 0};
        c.bits = random_between(&random, 2, 8);
        c.size = random_between(&random, 1, 7);
        c.in = random_between(&random, 1, 40);
        c.out = c.depthwise ? c.in : random_between(&random, 1, 70);
        c.window = random_between(&random, 1, 3);
        c.stride = random_between(&random, 1, 2);
        c.residual = c.kind != INTEGER && trial % 7 < 2;
        if (trial % 11 == 0) c.out = c.in, c.window = c.stride = 1;
        PlanOptions packed = {.storage = STORAGE_PACKED,
                              .level = (Level)random_between(&random, 0, 2)};
        const Graph *graph = layer_graph(region, &random, &c);
        checked(region, graph, graph, targets[trial % 4], packed);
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

static Tensor *as_conv(Builder *b, Tensor *weights, int32_t size, bool transposed) {
    Attributes a = {.conv = {.window = window_of(1, 1), .groups = 1}};
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, size, size, 256), NO_QUANT);
    return (transposed ? build_conv_transpose : build_conv)(b, x, weights, NULL, a);
}

/* Gates' weights are cut apart and joined again, and each step reads them. */
static Tensor *as_recurrence(Builder *b, Tensor *weights) {
    weights = build_reshape(b, weights, SHAPE(128, 256));
    Tensor *gates[] = {build_slice(b, weights, 0, 64, 64, 1), build_slice(b, weights, 0, 0, 64, 1)};
    Scan *scan = scan_begin(b, 3, false);
    Builder *body = scan_body(scan);
    Tensor *state = scan_carry(scan, build_input(b, "x", TYPE_F32, SHAPE(1, 128), NO_QUANT));
    Tensor *sum = build_dense(body, build_tile(body, state, 1, 2), build_concat(b, gates, 2, 0),
                              NULL, (Attributes){0});
    scan_next(scan, state,
              build_unary(body, UNARY_TANH, build_binary_scalar(body, BINARY_MUL, sum, 0.1f)));
    scan_end(scan);
    return scan_last(scan, state);
}

enum { DENSE, CONV_AND_SCALE, TRANSPOSED, RECURRENT, EMBEDDING, USE_COUNT };

static Tensor *used_as(Builder *b, Random *random, int use, Tensor *weights) {
    switch (use) {
    case DENSE: return as_conv(b, weights, 1, false);
    case CONV_AND_SCALE:
        return build_binary(b, BINARY_MUL, as_conv(b, weights, 3, false),
                            uniform(b, random, TYPE_F32, SHAPE(128), -1, 1));
    case TRANSPOSED: return as_conv(b, weights, 3, true);
    case RECURRENT: return as_recurrence(b, weights);
    default:
        return build_gather(b, weights, build_input(b, "x", TYPE_I32, SHAPE(1, 9), NO_QUANT), 0, 0);
    }
}

static void each_encoding_stays_small_in_each_kind_of_layer(void **state) {
    const struct {
        Kind kind;
        int bits;
        double most;
    } cases[] = {{HALVES, 16, 16.2},       {SCALED_HALVES, 16, 16.2},  {AFFINE, 8, 8.4},
                 {AFFINE, 4, 4.4},         {BLOCKS, 4, 5.3},           {PALETTE, 4, 4.2},
                 {PALETTE, 6, 6.3},        {GROUPED_PALETTES, 4, 4.6}, {SPARSE_FLOATS, 32, 9.6},
                 {SPARSE_HALVES, 16, 5.5}, {SPARSE_PALETTE, 4, 2.4},   {SPARSE_BLOCKS, 4, 3.5}};
    Random random = {3};
    for (int i = 0; i < COUNT_OF(cases) * USE_COUNT; i++) {
        Region *region = region_child(*state);
        Builder *b = builder_new(region, NEW(region, Error));
        int k = i / USE_COUNT;
        Case c = {cases[k].kind, cases[k].bits, .in = 256, .out = 128, .window = 1};
        Tensor *weights = random_weights(b, &random, &c);
        const Graph *graph = finished(b, used_as(b, &random, i % USE_COUNT, weights));
        double bits = bits_each(region, graph, tensor_count(weights));
        if (bits > cases[k].most) fail_msg("case %d, use %d: %g bits", k, i % USE_COUNT, bits);
        region_free(region);
    }
}

static void four_bit_integers_stay_so_by_default(void **state) {
    Random random = {4};
    for (Kind kind = HYBRID; kind <= INTEGER; kind += INTEGER - HYBRID) {
        Case c = {kind, 4, 4, 64, 64, 3, 1, false, false};
        assert_true(bits_each(*state, layer_graph(*state, &random, &c), 36864) < 4.5);
    }
}

static void weights_that_left_their_grid_are_stored_as_floats(void **state) {
    Random random = {6};
    Builder *b = builder_new(*state, NEW(*state, Error));
    Tensor *weights = uniform(b, &random, TYPE_F32, SHAPE(8, 1, 1, 256), -1, 1);
    Tensor *y = as_conv(b, build_with_encoding(b, weights, &encoding_float16), 2, false);
    assert_true(bits_each(*state, finished(b, y), tensor_count(weights)) >= 32);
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
        wrong += isfinite(value) && float_to_half(value) != half;
    }
#if defined(__SSE__)
    _mm_setcsr(before);
#endif
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(random_layers_match_the_portable_kernels),
        TEST(each_encoding_stays_small_in_each_kind_of_layer),
        TEST(four_bit_integers_stay_so_by_default),
        TEST(weights_that_left_their_grid_are_stored_as_floats),
        TEST(every_half_is_exact_even_where_subnormals_are_flushed),
        TEST(weights_take_their_own_width_and_ram_barely_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
