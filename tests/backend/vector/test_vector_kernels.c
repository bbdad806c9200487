/* Seeded random layers on every instruction set that this CPU can run, against the portable
 * kernels: whole, in cascades of rings, and shared among threads. Integers must be equal. */
#include "support/harness.h"

#include "backend/vector/build.h"
#include "base/arithmetic.h"
#include "base/random.h"
#include "build/compose.h"
#include "exec/exec.h"
#include "ops/table.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    Builder *b;
    Random random;
} Maker;

typedef Tensor *Make(Maker *m);

/* The names of the kernels that have run. */
static Map used;
static Region *lasting;

static int32_t pick(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

static bool one_in(Maker *m, int32_t n) {
    return pick(m, 1, n) == 1;
}

static int32_t pick_channels(Maker *m) {
    return one_in(m, 3) ? 8 * pick(m, 1, 9) : one_in(m, 2) ? pick(m, 1, 5) : pick(m, 1, 52);
}

/* Powers of two make halves to round. */
static Quant pick_quant(Maker *m, Type type) {
    if (type == TYPE_F32) return NO_QUANT;
    float scale =
        one_in(m, 3) ? ldexpf(1, -pick(m, 3, 6)) : random_uniform(&m->random, 0.01f, 0.1f);
    return (Quant){scale, (one_in(m, 3) ? -128 : pick(m, -128, 127)) + (type == TYPE_U8 ? 128 : 0),
                   NULL};
}

static Clamp pick_clamp(Maker *m) {
    const Clamp clamps[] = {NO_CLAMP, NO_CLAMP, RELU, CLAMP(0, 6), CLAMP(-1, 1)};
    return clamps[pick(m, 0, COUNT_OF(clamps) - 1)];
}

static Type pick_type(Maker *m) {
    return one_in(m, 2) ? TYPE_F32 : TYPE_I8;
}

static void fill(Random *random, Type type, void *data, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        element_set(type, data, i,
                    type == TYPE_F32  ? (double)random_uniform(random, -4, 4)
                    : type == TYPE_U8 ? random_between(random, 0, 255)
                                      : random_between(random, -128, 127));
}

static Tensor *input(Maker *m, Type type, Shape shape) {
    const char *name = region_format(m->b->region, "x%d", m->b->graph->inputs.count);
    return build_input(m->b, name, type, shape, pick_quant(m, type));
}

static Tensor *constant(Maker *m, Type type, Shape shape, Quant quant) {
    void *data = builder_alloc(m->b, type, shape);
    fill(&m->random, type, data, shape_count(shape));
    return build_constant(m->b, type, shape, quant, data);
}

static Tensor *image(Maker *m, Type type, int32_t channels) {
    int32_t width = one_in(m, 3) ? 4 * pick(m, 1, 3) : pick(m, 1, 11);
    return input(m, type, SHAPE(1, pick(m, 1, 11), width, channels));
}

static Window pick_window(Maker *m, const Tensor *x, bool dilated) {
    int32_t side = 2 * pick(m, 0, 2) + 1;
    Window w = window_of(side, side);
    w.stride[0] = w.stride[1] = pick(m, 1, 2);
    bool odd = one_in(m, 3);
    for (int k = 0; odd && k < 2; k++) {
        w.size[k] = pick(m, 1, 6);
        w.stride[k] = pick(m, 1, 3);
        w.dilation[k] = dilated ? pick(m, 1, 2) : 1;
    }
    window_pad_same(&w, x->shape.dim[1], x->shape.dim[2]);
    for (int k = 0; k < 2; k++) {
        int32_t span = (w.size[k] - 1) * w.dilation[k] + 1;
        if (!one_in(m, 4) || span > x->shape.dim[k + 1]) continue;
        w.before[k] = pick(m, 0, span - 1);
        w.after[k] = pick(m, 0, span - 1);
    }
    return w;
}

/* A few channels get factors far from the usual, to reach every way of scaling. */
static Tensor *conv(Maker *m, Tensor *x, Window window, int32_t channels, int32_t groups) {
    Shape shape = SHAPE(channels, window.size[0], window.size[1], x->shape.dim[3] / groups);
    Attributes a = {.conv = {.window = window, .groups = groups},
                    .clamp = pick_clamp(m),
                    .quant = pick_quant(m, x->type)};
    float spread = 1 / sqrtf((float)shape_product(shape, 1, 4));
    if (x->type == TYPE_F32) {
        Tensor *weights =
            one_in(m, 8) ? constant(m, TYPE_I8, shape, (Quant){spread / 64, 0, NULL})
                         : build_binary_scalar(m->b, BINARY_MUL,
                                               constant(m, TYPE_F32, shape, NO_QUANT), spread / 2);
        return build_conv(m->b, x, weights,
                          one_in(m, 4) ? NULL : constant(m, TYPE_F32, SHAPE(channels), NO_QUANT),
                          a);
    }
    float usual = spread / 128 * a.quant.scale / x->quant.scale;
    float *scales = NEW_ARRAY(m->b->region, float, channels);
    int32_t *bias = builder_alloc(m->b, TYPE_I32, SHAPE(channels));
    for (int32_t c = 0; c < channels; c++) {
        scales[c] = ldexpf(one_in(m, 4) ? 0x1p-8f : usual * random_uniform(&m->random, 0.5f, 1),
                           one_in(m, 12) ? pick(m, -18, 10) : 0);
        bias[c] = pick(m, -4000, 4000) * (one_in(m, 12) ? 1 << pick(m, 0, 17) : 1);
    }
    Quant quant = one_in(m, 5) ? (Quant){usual, one_in(m, 4) ? -128 : pick(m, -128, 127), NULL}
                               : (Quant){usual, 0, scales};
    return build_conv(m->b, x, constant(m, TYPE_I8, shape, quant),
                      build_constant(m->b, TYPE_I32, SHAPE(channels), NO_QUANT, bias), a);
}

static Tensor *depthwise(Maker *m, Tensor *x) {
    return conv(m, x, pick_window(m, x, true), x->shape.dim[3], x->shape.dim[3]);
}

static Tensor *add(Maker *m, Tensor *x, Tensor *y) {
    if (x->type == TYPE_F32)
        return build_node(m->b, OP_BINARY,
                          &(Attributes){.binary = BINARY_ADD, .clamp = pick_clamp(m)},
                          (Tensor *[]){x, y}, 2);
    return build_binary_quantized(m->b, one_in(m, 4) ? BINARY_SUB : BINARY_ADD, x, y,
                                  pick_quant(m, x->type), pick_clamp(m));
}

static Tensor *shortcut(Maker *m, const Tensor *like) {
    if (like->type != TYPE_F32 || one_in(m, 2)) return input(m, like->type, like->shape);
    Shape shape = like->shape;
    int32_t before[4] = {0}, after[4] = {0, 0, 0, pick(m, 0, shape.dim[3] - 1)};
    shape.dim[3] -= after[3];
    Tensor *narrow = build_pool(m->b, input(m, TYPE_F32, shape),
                                (Attributes){.pool.window = window_of(1, 1), .clamp = RELU});
    return build_pad(m->b, narrow, before, after, PAD_CONSTANT, one_in(m, 4));
}

/* What an epilogue may absorb. */
static Tensor *followed(Maker *m, Tensor *x) {
    if (builder_failed(m->b)) return x;
    if (one_in(m, 2)) x = add(m, x, shortcut(m, x));
    if (x->type != TYPE_F32 || one_in(m, 2)) return x;
    if (one_in(m, 2)) return build_unary_alpha(m->b, UNARY_LEAKY_RELU, x, 0.2f);
    return build_binary(m->b, BINARY_PRELU, x,
                        constant(m, TYPE_F32, SHAPE(x->shape.dim[3]), NO_QUANT));
}

static Tensor *make_conv(Maker *m) {
    int32_t groups = one_in(m, 5) ? pick(m, 2, 3) : 1;
    Tensor *x = image(m, pick_type(m), groups * pick(m, 1, 24 / groups));
    return followed(m, conv(m, x, pick_window(m, x, true), groups * pick_channels(m), groups));
}

static Tensor *make_winograd(Maker *m) {
    Tensor *x = input(m, TYPE_F32, SHAPE(1, pick(m, 3, 18), pick(m, 3, 18), pick(m, 12, 36)));
    Window w = window_of(3, 3);
    if (!one_in(m, 4)) window_pad_same(&w, x->shape.dim[1], x->shape.dim[2]);
    return followed(m, conv(m, x, w, pick_channels(m), 1));
}

static Tensor *make_depthwise(Maker *m) {
    return followed(m, depthwise(m, image(m, pick_type(m), pick_channels(m))));
}

static Tensor *pool(Maker *m, Tensor *x) {
    Attributes a = {.pool = {.kind = one_in(m, 2) ? POOL_MAX : POOL_AVERAGE,
                             .count_padding = one_in(m, 3),
                             .was_unsigned = one_in(m, 3)},
                    .clamp = pick_clamp(m)};
    a.pool.window =
        one_in(m, 4) ? window_of(x->shape.dim[1], x->shape.dim[2]) : pick_window(m, x, false);
    return build_pool(m->b, x, a);
}

static Tensor *make_pool(Maker *m) {
    return pool(m, image(m, pick_type(m), pick_channels(m)));
}

/* A bottleneck that is worth a cascade, joined to a branch. */
static Tensor *make_block(Maker *m) {
    Tensor *x = input(m, pick_type(m), SHAPE(1, pick(m, 10, 20), pick(m, 1, 10), pick(m, 1, 9)));
    Tensor *y =
        conv(m, x, one_in(m, 2) ? window_of(1, 1) : pick_window(m, x, true), pick(m, 16, 40), 1);
    y = one_in(m, 4) ? pool(m, y) : depthwise(m, y);
    y = followed(m, conv(m, y, pick_window(m, y, false), pick(m, 1, 20), 1));
    if (y->type != TYPE_F32) return y;
    Tensor *pieces[] = {conv(m, y, window_of(1, 1), pick(m, 1, 20), 1),
                        conv(m, y, window_of(1, 1), y->shape.dim[3], y->shape.dim[3])};
    return build_concat(m->b, pieces, 2, 3);
}

static Tensor *make_unary(Maker *m) {
    Tensor *x = image(m, TYPE_F32, pick_channels(m));
    const UnaryKind kinds[] = {UNARY_NEG,  UNARY_SQRT,      UNARY_RSQRT,      UNARY_EXP,
                               UNARY_ERF,  UNARY_TANH,      UNARY_SIGMOID,    UNARY_SWISH,
                               UNARY_GELU, UNARY_GELU_TANH, UNARY_HARD_SWISH, UNARY_LEAKY_RELU,
                               UNARY_ELU};
    UnaryKind kind = kinds[pick(m, 0, COUNT_OF(kinds) - 1)];
    x = build_binary_scalar(m->b, BINARY_MUL, x, pow(10, pick(m, -5, kind == UNARY_EXP ? 1 : 3)));
    if (kind == UNARY_SQRT || kind == UNARY_RSQRT) x = build_unary(m->b, UNARY_ABS, x);
    return one_in(m, 8) ? build_clamp(m->b, x, RELU) : build_unary_alpha(m->b, kind, x, 0.3f);
}

static Tensor *make_convert(Maker *m) {
    Type from = one_in(m, 3) ? TYPE_U8 : pick_type(m), to = one_in(m, 2) ? TYPE_U8 : TYPE_I8;
    Tensor *x = image(m, from, pick_channels(m));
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

static Tensor *make_resize(Maker *m) {
    Tensor *x = image(m, one_in(m, 3) ? TYPE_U8 : pick_type(m), pick_channels(m));
    return build_resize(m->b, x, RESIZE_LINEAR, pick(m, 1, 12), pick(m, 1, 12),
                        (Sampling)pick(m, 0, SAMPLE_HALF_PIXEL));
}

static Tensor *make_binary(Maker *m) {
    Tensor *x = image(m, pick_type(m), pick_channels(m));
    Shape shape = x->shape;
    for (int k = one_in(m, 2) ? 4 : 0; k < 4; k++)
        if (one_in(m, 2)) shape.dim[k] = 1;
    Tensor *y = one_in(m, 3) ? constant(m, x->type, shape, pick_quant(m, x->type))
                             : input(m, x->type, shape);
    Tensor *pair[] = {x, y};
    int first = pick(m, 0, 1);
    if (x->type == TYPE_I8 && one_in(m, 2)) return add(m, pair[first], pair[!first]);
    if (x->type == TYPE_I8) {
        Quant quant = pick_quant(m, TYPE_I8);
        quant.scale = ldexpf(quant.scale, pick(m, -10, 6));
        return build_binary_quantized(m->b, one_in(m, 2) ? BINARY_MUL : BINARY_ADD, pair[first],
                                      pair[!first], quant, pick_clamp(m));
    }
    const BinaryKind kinds[] = {BINARY_ADD, BINARY_SUB, BINARY_MUL, BINARY_DIV, BINARY_PRELU};
    return build_binary(m->b, kinds[pick(m, 0, COUNT_OF(kinds) - 1)], pair[first], pair[!first]);
}

static Tensor *make_reduce(Maker *m) {
    Tensor *x = image(m, pick_type(m), pick_channels(m));
    ReduceKind kind = one_in(m, 2) ? REDUCE_MEAN : REDUCE_SUM;
    unsigned axes = (one_in(m, 2) ? 6U : 1U << pick(m, 1, 3));
    if (x->type == TYPE_F32)
        return build_reduce(m->b, kind, build_unary(m->b, UNARY_ABS, x), axes, true);
    return build_reduce_quantized(m->b, kind, x, axes, true, pick_quant(m, x->type));
}

static Tensor *make_normalise(Maker *m) {
    Tensor *x = image(m, TYPE_F32, pick_channels(m) + 1);
    if (one_in(m, 2)) return build_layer_norm(m->b, x, 3, 0.1f);
    return build_softmax(m->b, build_binary_scalar(m->b, BINARY_MUL, x, pick(m, 1, 50)), -1);
}

static Tensor *make_matmul(Maker *m) {
    int32_t batch = pick(m, 1, 3), k = pick(m, 4, 20);
    Tensor *a = input(m, TYPE_F32, SHAPE(batch, pick(m, 1, 40), k));
    return build_matmul(m->b, a, input(m, TYPE_F32, SHAPE(batch, k, pick_channels(m))), NO_QUANT);
}

static Tensor *make_move(Maker *m) {
    Tensor *x =
        input(m, TYPE_F32, SHAPE(pick(m, 1, 3), pick(m, 1, 20), pick(m, 1, 20), pick_channels(m)));
    int32_t axis = pick(m, 0, 3);
    if (one_in(m, 2)) return build_move_axis(m->b, x, axis, pick(m, 0, 3));
    if (one_in(m, 4))
        return build_concat(m->b, (Tensor *[]){x, input(m, TYPE_F32, x->shape)}, 2, axis);
    return build_slice_python(m->b, x, axis, pick(m, 0, x->shape.dim[axis] - 1), INT64_MAX,
                              pick(m, 1, 3));
}

static const void *run(Region *region, const Graph *graph, PlanOptions options) {
    Error error = {0};
    const Program *program = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    for (int i = 0; i < program->steps.count; i++) {
        const char *name = program->steps.items[i].call->kernel->name;
        map_put(lasting, &used, name, &used);
        /* These layers are too small to be shared at their true cost. */
        if (options.threads > 1) program->steps.items[i].call->cost.row += 1e6;
    }
    Machine *machine = exec_new(region, program, &error);
    assert_no_error(&error);
    /* NaNs, so that nothing leans on what the arena held. */
    memset(machine->arena, 0xff, (size_t)program->arena_bytes);
    Random random = {1};
    for (int i = 0; i < graph->inputs.count; i++) {
        const Tensor *x = graph->inputs.items[i].tensor;
        void *data = region_alloc(region, (size_t)tensor_bytes(x), 1);
        fill(&random, x->type, data, tensor_count(x));
        exec_set_input(machine, i, data);
    }
    exec_run(machine);
    return exec_output(machine, 0);
}

/* The first element that is off by more than a little of the largest, or -1. A clamp may have cut
 * that down from sums of 10 or so, whose rounding errors remain. */
static int64_t first_departure(const Tensor *y, const void *actual, const void *expected) {
    double allowed = 0;
    for (int64_t i = 0; y->type == TYPE_F32 && i < tensor_count(y); i++)
        allowed = fmax(allowed, 1e-4 * fabs(element_get(y->type, expected, i)));
    for (int64_t i = 0; i < tensor_count(y); i++) {
        double a = element_get(y->type, actual, i), e = element_get(y->type, expected, i);
        if (a != e && !(fabs(a - e) <= allowed)) return i;
    }
    return -1;
}

static void check_target(Region *region, const Graph *graph, const Target *target,
                         const void *expected, int seed) {
    const Tensor *y = graph->outputs.items[0].tensor;
    PlanOptions options = {.target = target,
                           .level = seed % 2   ? LEVEL_TIME
                                    : seed % 4 ? LEVEL_BALANCED
                                               : LEVEL_RAM,
                           .threads = 1};
    const void *actual = run(region, graph, options);
    int64_t i = first_departure(y, actual, expected);
    if (i >= 0)
        fail_msg("%s, seed %d: element %lld is %g, not %g\n%s", target->isa, seed, (long long)i,
                 element_get(y->type, actual, i), element_get(y->type, expected, i),
                 graph_dump(region, graph));
    if (seed % 3 || strcmp(target->name, "host") != 0) return;
    options.threads = 2 + seed % 5 / 4;
    assert_memory_equal(run(region, graph, options), actual, (size_t)tensor_bytes(y));
}

static void check(void **state, Make *make, int count) {
    static const char *const names[] = {"host", "skylake-avx512", "x86-64-v3", "aarch64"};
    if (getenv("INGOT_SANITIZED")) count /= 3;
    for (int seed = 0; seed < count; seed++) {
        Region *region = region_child(*state);
        Error error = {0};
        Maker m = {builder_new(region, &error), {(uint64_t)seed}};
        build_output(m.b, "y", make(&m));
        const Graph *graph = builder_finish(m.b);
        assert_no_error(&error);
        const void *expected =
            run(region, graph,
                (PlanOptions){.target = target_find(region, "host", &error), .plain = true});
        for (int i = 0; i < COUNT_OF(names); i++) {
            const Target *target = target_find(region, names[i], &error);
            if (!target->runs_here || target->runs_here(target))
                check_target(region, graph, target, expected, seed);
        }
        region_free(region);
    }
}

#define CHECK(what, count)                             \
    static void what##_equals_portable(void **state) { \
        check(state, make_##what, count);              \
    }

CHECK(conv, 200)
CHECK(winograd, 30)
CHECK(depthwise, 300)
CHECK(pool, 150)
CHECK(block, 60)
CHECK(unary, 150)
CHECK(convert, 150)
CHECK(resize, 60)
CHECK(binary, 300)
CHECK(reduce, 80)
CHECK(normalise, 60)
CHECK(matmul, 40)
CHECK(move, 150)

/* But for those that only training has, which its tests compare. */
static void every_kernel_was_tried(void **state) {
    (void)state;
    if (getenv("INGOT_SANITIZED")) skip();
    for (const BuiltKernel *kernel = build_neon.kernels; kernel->name; kernel++)
        if (!map_get(&used, kernel->name) && !strstr(kernel->name, "_taps_") &&
            !strstr(kernel->name, "_gate_"))
            fail_msg("no test reached %s", kernel->name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(conv_equals_portable),      TEST(winograd_equals_portable),
        TEST(depthwise_equals_portable), TEST(pool_equals_portable),
        TEST(block_equals_portable),     TEST(unary_equals_portable),
        TEST(convert_equals_portable),   TEST(resize_equals_portable),
        TEST(binary_equals_portable),    TEST(reduce_equals_portable),
        TEST(normalise_equals_portable), TEST(matmul_equals_portable),
        TEST(move_equals_portable),      TEST(every_kernel_was_tried),
    };
    lasting = region_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    region_free(lasting);
    return failures;
}
