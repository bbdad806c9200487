/* Every gradient rule against finite differences, on seeded shapes, on the portable kernels and on
 * this CPU's. */
#include "support/harness.h"
#include "support/running.h"

#include "base/arithmetic.h"
#include "exec/exec.h"
#include "train/algebra.h"
#include "train/gradient.h"

#include <stdlib.h>

typedef struct {
    Builder *b;
    Random random;
    int variant;
} Maker;

typedef Tensor *Function(Maker *m);

static int32_t pick(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

static Tensor *input(Maker *m, Shape shape) {
    return build_input(m->b, "x", TYPE_F32, shape, NO_QUANT);
}

static Tensor *constant(Maker *m, Shape shape) {
    return random_constant(m->b, &m->random, TYPE_F32, shape, NO_QUANT);
}

static Tensor *any(Maker *m) {
    int32_t first = pick(m, 1, 3), second = pick(m, 2, 4);
    return input(m, SHAPE(first, second, pick(m, 2, 19)));
}

static Tensor *positive(Builder *b, Tensor *x) {
    return PLUS(x, 1.5);
}

static Tensor *unary(Maker *m) {
    Builder *b = m->b;
    UnaryKind kind = (UnaryKind)m->variant;
    bool needs_positive = kind == UNARY_SQRT || kind == UNARY_RSQRT || kind == UNARY_LOG;
    bool has_jumps = kind >= UNARY_SIGN && kind <= UNARY_ROUND;
    Tensor *x = any(m);
    x = needs_positive ? positive(b, x) : has_jumps ? PLUS(TIMES(x, 0.1), 0.3) : TIMES(x, 4);
    return build_clamp(b, build_unary_alpha(b, kind, x, 0.3F), kind ? NO_CLAMP : CLAMP(-1, 2));
}

static Tensor *binary(Maker *m) {
    static const BinaryKind kinds[] = {BINARY_ADD, BINARY_SUB, BINARY_MUL, BINARY_DIV,
                                       BINARY_MIN, BINARY_MAX, BINARY_POW, BINARY_PRELU};
    BinaryKind kind = kinds[m->variant];
    int32_t size = pick(m, 2, 18);
    Tensor *x = input(m, SHAPE(2, pick(m, 0, 1) ? 3 : 1, size)),
           *y = input(m, SHAPE(3, pick(m, 0, 1) ? size : 1));
    return build_binary(m->b, kind, kind == BINARY_POW ? positive(m->b, x) : x,
                        kind == BINARY_DIV ? positive(m->b, y) : y);
}

static Tensor *movement(Maker *m) {
    Builder *b = m->b;
    Tensor *x = input(m, SHAPE(2, pick(m, 5, 7), pick(m, 3, 5)));
    switch (m->variant) {
    case 0: return build_move_axis(b, build_slice(b, x, 1, 4, 2, -pick(m, 1, 3)), 1, pick(m, 0, 2));
    case 1: return build_slice(b, build_slice(b, x, 1, 1, 2, 3), 2, 1, 2, 1);
    case 2: return build_repeat(b, build_tile(b, x, 0, 2), 2, 3);
    case 3: return build_concat(b, (Tensor *[]){x, build_reverse(b, x, 2), x}, 3, pick(m, 0, 2));
    case 4:
        return build_pad(b, x, (int32_t[]){0, 2, -1}, (int32_t[]){1, 0, 2}, (PadMode)pick(m, 0, 1),
                         0.5);
    case 5:
        return build_gather(b, x, build_ints(b, TYPE_I32, (int64_t[]){1, -1, 1, 0, 1}, 5),
                            pick(m, 0, 2), 0);
    default:
        return build_select(b, LESS(constant(m, x->shape), NUMBER(0)), x,
                            input(m, SHAPE(shape_last(x->shape))));
    }
}

static Tensor *reduction(Maker *m) {
    static const ReduceKind kinds[] = {REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN};
    Tensor *x = any(m);
    return build_reduce(m->b, kinds[m->variant], x, (unsigned)pick(m, 2, 7), false);
}

static Tensor *normalisation(Maker *m) {
    Tensor *x = input(m, SHAPE(2, 3, pick(m, 4, 18)));
    return m->variant ? build_layer_norm(m->b, x, pick(m, 1, 2), 0.01F)
                      : build_softmax(m->b, x, pick(m, 1, 2));
}

static Tensor *product(Maker *m) {
    int32_t rows = pick(m, 1, 20), depth = pick(m, 1, 20), columns = pick(m, 1, 20);
    Tensor *x = input(m, SHAPE(2, rows, depth));
    return build_matmul(
        m->b, x, input(m, m->variant ? SHAPE(2, depth, columns) : SHAPE(depth, columns)), NO_QUANT);
}

static Window some_window(Maker *m) {
    Window w;
    for (int k = 0; k < 2; k++) {
        w.size[k] = pick(m, 1, 3);
        w.stride[k] = pick(m, 1, 3);
        w.dilation[k] = pick(m, 1, 2);
        w.before[k] = pick(m, 0, w.size[k] - 1);
        w.after[k] = pick(m, 0, w.size[k] - 1);
    }
    return w;
}

static Tensor *image(Maker *m, int32_t channels) {
    int32_t batch = pick(m, 1, 2), height = pick(m, 5, 7);
    return input(m, SHAPE(batch, height, pick(m, 5, 7), channels));
}

/* By the bits of the variant: transposed, and with weights that are run-time data. */
static Tensor *convolution(Maker *m) {
    Window w = some_window(m);
    int32_t groups = pick(m, 1, 3), depth = pick(m, 1, 2), outputs = groups * pick(m, 1, 2);
    Tensor *x = image(m, groups * depth);
    Tensor *weights =
        (m->variant & 2 ? input : constant)(m, SHAPE(outputs, w.size[0], w.size[1], depth));
    Tensor *bias = (m->variant & 2 ? input : constant)(m, SHAPE(outputs));
    if (m->variant & 1) w.after[0] = -1;
    return (m->variant & 1 ? build_conv_transpose : build_conv)(
        m->b, x, weights, bias,
        (Attributes){.clamp = RELU, .conv = {.window = w, .groups = groups}});
}

static Tensor *depthwise(Maker *m) {
    Window w = some_window(m);
    int32_t channels = m->variant ? pick(m, 97, 115) : pick(m, 1, 20);
    Tensor *x = image(m, channels), *weights = input(m, SHAPE(w.size[0], w.size[1], channels));
    return build_node(m->b, OP_TAPS,
                      &(Attributes){.clamp = CLAMP(-1, 1), .taps = {TAPS_FILTER, w, {0}}},
                      (Tensor *[]){x, weights, input(m, SHAPE(channels))}, 3);
}

static Tensor *pool(Maker *m) {
    Window w = some_window(m);
    w.dilation[0] = w.dilation[1] = 1;
    PoolAttributes attributes = {.kind = m->variant ? POOL_AVERAGE : POOL_MAX,
                                 .window = w,
                                 .count_padding = m->variant == 2};
    return build_pool(m->b, image(m, 2), (Attributes){.pool = attributes});
}

static Tensor *resize(Maker *m) {
    Tensor *x = image(m, 2);
    int32_t height = pick(m, 2, 11);
    return build_resize(m->b, x, (ResizeKind)m->variant, height, pick(m, 8, 11), SAMPLE_HALF_PIXEL);
}

static Tensor *dropout(Maker *m) {
    Tensor *inputs[] = {any(m), build_ints(m->b, TYPE_I32, (int64_t[]){7}, 1)};
    return build_node(m->b, OP_GATE, &(Attributes){.gate = {.rate = 0.4F, .salt = 3}}, inputs, 2);
}

static Tensor *loop(Maker *m) {
    int32_t trips = pick(m, 2, 5), units = pick(m, 2, 5);
    Tensor *steps = input(m, SHAPE(trips, 2, units)), *weights = input(m, SHAPE(units, units));
    Scan *scan = scan_begin(m->b, trips, m->variant);
    Builder *b = scan_body(scan);
    Tensor *state = scan_carry(scan, input(m, SHAPE(2, units))),
           *other = scan_carry(scan, constant(m, SHAPE(2, units)));
    Tensor *next =
        APPLY(TANH, ADD(build_matmul(b, state, weights, NO_QUANT), scan_slice(scan, steps)));
    scan_next(scan, state, MUL(next, other));
    scan_next(scan, other, ADD(other, state));
    scan_collect(scan, next);
    scan_end(scan);
    b = m->b;
    return ADD(scan_stack(scan, next), scan_last(scan, other));
}

/* Its outputs are the function's value, then the gradients of its product with `weights`. */
static const Graph *with_gradients(Region *region, const Graph *graph, Tensor *weights,
                                   Error *error) {
    Builder *b = builder_new(region, error);
    Tape *tape = tape_new(b, graph);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Tensor *x = graph->inputs.items[i].tensor;
        tape->values[x->id] = build_input(b, "x", TYPE_F32, x->shape, NO_QUANT);
        tape->needed[x->id] = true;
    }
    Tensor *y = graph->outputs.items[0].tensor;
    tape_forward(b, tape, NODES_VARYING);
    tape_add(b, tape, y, weights);
    tape_backward(b, tape, NODES_VARYING);
    build_output(b, "y", tape_value(tape, y));
    for (int i = 0; i < graph->inputs.count; i++)
        build_output(b, "dx", tape_gradient(b, tape, graph->inputs.items[i].tensor));
    return builder_finish(b);
}

static double weighted_result(Machine *machine, float *const *inputs, const Tensor *weights) {
    for (int i = 0; i < machine->program->inputs.count; i++) exec_set_input(machine, i, inputs[i]);
    exec_run(machine);
    double sum = 0;
    for (int64_t k = 0; k < tensor_count(weights); k++)
        sum += (double)((const float *)exec_output(machine, 0))[k] * tensor_real(weights, k);
    return sum;
}

/* At a corner the slopes on the two sides differ, and the gradient may be anything between. A step
 * that passes several corners proves nothing, so a shorter one is tried too. */
static bool fits_slopes(Machine *machine, float *const *inputs, float *x, const Tensor *weights,
                        double gradient) {
    double centre = weighted_result(machine, inputs, weights), slopes[2];
    const float kept = *x, steps[] = {0x1p-9F, 0x1p-12F};
    for (int i = 0; i < COUNT_OF(steps); i++) {
        for (int side = 0; side < 2; side++) {
            *x = kept + (side ? steps[i] : -steps[i]);
            slopes[side] =
                (weighted_result(machine, inputs, weights) - centre) / ((double)*x - kept);
        }
        *x = kept;
        double slack = 2e-3 * (1 + fabs(slopes[0]));
        if (gradient >= fmin(slopes[0], slopes[1]) - slack &&
            gradient <= fmax(slopes[0], slopes[1]) + slack)
            return true;
    }
    return false;
}

static void check_input(Region *region, Machine *machine, float *const *inputs, int index,
                        const Tensor *weights, const char *what) {
    enum { PROBES = 12 };
    int32_t count = machine->program->inputs.items[index].bytes / 4;
    weighted_result(machine, inputs, weights);
    const float *gradient = region_copy(region, exec_output(machine, 1 + index), (size_t)count * 4);
    for (int32_t probe = 0; probe < MIN(count, PROBES); probe++) {
        int32_t k = count <= PROBES ? probe : (count - 1) - probe * 7919 % count;
        if (!fits_slopes(machine, inputs, &inputs[index][k], weights, gradient[k]))
            fail_msg("%s: input %d, element %d: the gradient %g is not the slope", what, index, k,
                     gradient[k]);
    }
}

static void check_function(Region *region, Function *function, int variant, uint64_t seed,
                           const char *what) {
    Error error = {0};
    Maker m = {builder_new(region, &error), {seed * 100 + (uint64_t)variant}, variant};
    Tensor *y = function(&m), *weights = constant(&m, y->shape);
    build_output(m.b, "y", y);
    const Graph *graph = builder_finish(m.b);
    assert_no_error(&error);
    float *inputs[3];
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = (float *)tensor_data(constant(&m, graph->inputs.items[i].tensor->shape));
    const Graph *both = with_gradients(region, graph, weights, &error);
    assert_no_error(&error);
    const Program *programs[2];
    for (int t = 0; t < 2; t++)
        programs[t] = compile_graph(region, both, t ? "host" : "generic",
                                    (PlanOptions){.threads = 1}, &error);
    assert_no_error(&error);
    assert_same_results(region, programs[0], programs[1], 1e-5);
    Machine *machine = exec_new(region, programs[1], &error);
    for (int i = 0; i < graph->inputs.count; i++)
        check_input(region, machine, inputs, i, weights, what);
}

static void every_rule_matches_finite_differences(void **state) {
    static const struct {
        const char *name;
        Function *function;
        int variants;
    } families[] = {{"unary", unary, UNARY_COUNT},
                    {"binary", binary, 8},
                    {"movement", movement, 7},
                    {"reduction", reduction, 4},
                    {"normalisation", normalisation, 2},
                    {"product", product, 2},
                    {"convolution", convolution, 4},
                    {"depthwise", depthwise, 2},
                    {"pool", pool, 3},
                    {"resize", resize, 2},
                    {"dropout", dropout, 1},
                    {"loop", loop, 2}};
    uint64_t seeds = getenv("INGOT_SANITIZED") ? 2 : 8;
    for (int f = 0; f < COUNT_OF(families); f++)
        for (int variant = 0; variant < families[f].variants; variant++)
            for (uint64_t seed = 0; seed < seeds; seed++) {
                Region *scope = region_child(*state);
                check_function(
                    scope, families[f].function, variant, seed,
                    region_format(scope, "%s %d, seed %d", families[f].name, variant, (int)seed));
                region_free(scope);
            }
}

static void an_operator_without_a_gradient_is_named(void **state) {
    Error error = {0};
    Maker m = {builder_new(*state, &error), {1}, 0};
    Tensor *y = build_reduce(m.b, REDUCE_PRODUCT, input(&m, SHAPE(2, 3)), 2, false);
    build_output(m.b, "y", y);
    assert_null(with_gradients(*state, builder_finish(m.b), constant(&m, y->shape), &error));
    assert_error(&error, "reduce_product");
}

static void dropout_drops_its_share_and_keeps_the_mean(void **state) {
    enum { COUNT = 20000 };
    Error error = {0};
    Builder *b = builder_new(*state, &error);
    const float *masks[2];
    for (int seed = 0; seed < 2; seed++) {
        Tensor *inputs[] = {build_filled(b, TYPE_F32, SHAPE(100, COUNT / 100), NO_QUANT, 3),
                            build_ints(b, TYPE_I32, (int64_t[]){seed}, 1)};
        masks[seed] =
            tensor_data(build_node(b, OP_GATE, &(Attributes){.gate = {.rate = 0.25F}}, inputs, 2));
    }
    int dropped = 0, in_both = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(masks[0][i] == 0 || fabsf(masks[0][i] - 4) < 1e-6F);
        dropped += masks[0][i] == 0;
        in_both += masks[0][i] == 0 && masks[1][i] == 0;
    }
    assert_in_range(dropped, COUNT / 4 - 250, COUNT / 4 + 250);
    assert_in_range(in_both, COUNT / 16 - 150, COUNT / 16 + 150);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_rule_matches_finite_differences),
                                       TEST(an_operator_without_a_gradient_is_named),
                                       TEST(dropout_drops_its_share_and_keeps_the_mean)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
