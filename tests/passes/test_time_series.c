/* The passes that work along time, each against the plain graph: trim_unread, stream, merge_taps
 * and tie_state. */
#include "support/harness.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "build/compose.h"
#include "exec/exec.h"
#include "passes/passes.h"
#include "passes/trim_unread.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Region *region;
    Error error;
    Builder *b;
    Random random;
    Type type;
    bool padded; /* some layer may make the newest frame depend on the window's ends */
} Maker;

static Maker *maker_new(Region *region, uint64_t seed, Type type) {
    Maker *m = NEW(region, Maker);
    *m = (Maker){.region = region, .random = {seed}, .type = type};
    m->b = builder_new(region, &m->error);
    return m;
}

static int32_t pick(Maker *m, int32_t low, int32_t high) {
    return random_between(&m->random, low, high);
}

static Quant some_quant(Maker *m) {
    return m->type == TYPE_F32
               ? NO_QUANT
               : (Quant){random_uniform(&m->random, 0.01f, 0.02f), pick(m, -20, 20), NULL};
}

static Tensor *noise(Maker *m, Type type, Shape shape, Quant quant) {
    void *data = builder_alloc(m->b, type, shape);
    for (int64_t i = 0; i < shape_count(shape); i++)
        element_set(type, data, i,
                    random_uniform(&m->random, -1, 1) * (type == TYPE_F32 ? 1.0 : 100.0));
    return build_constant(m->b, type, shape, quant, data);
}

static Tensor *weights(Maker *m, Shape shape) {
    return noise(m, m->type, shape, m->type == TYPE_F32 ? NO_QUANT : (Quant){.scale = 0.006f});
}

static void in_layer(Maker *m, const char *name) {
    Layer layer = {.name = name, .type = "test"};
    Origin origin = {region_copy(m->region, &layer, sizeof layer), NULL};
    m->b->origin = region_copy(m->region, &origin, sizeof origin);
}

static Tensor *conv(Maker *m, Tensor *x, Window window, int32_t outputs, int32_t groups) {
    Tensor *w = weights(m, SHAPE(outputs, window.size[0], shape_last(x->shape) / groups));
    Tensor *bias = noise(m, m->type == TYPE_F32 ? TYPE_F32 : TYPE_I32, SHAPE(outputs), NO_QUANT);
    return build_conv(
        m->b, x, w, bias,
        (Attributes){.conv = {.window = window, .groups = groups}, .quant = some_quant(m)});
}

static Tensor *add(Maker *m, Tensor *x, Tensor *y) {
    if (m->type == TYPE_F32) return build_binary(m->b, BINARY_ADD, x, y);
    return build_binary_quantized(m->b, BINARY_ADD, x, y, some_quant(m), NO_CLAMP);
}

static int32_t frames_of(const Tensor *x) {
    return x->shape.dim[1];
}

static Window some_window(Maker *m, const Tensor *x, bool dilates) {
    Window w = window_of(pick(m, 1, MIN(3, frames_of(x))), 1);
    if (dilates && w.size[0] > 1)
        w.dilation[0] = pick(m, 1, MIN(5, (frames_of(x) - 1) / (w.size[0] - 1)));
    w.stride[0] = pick(m, 0, 3) ? 1 : pick(m, 2, 3);
    int32_t reach = (w.size[0] - 1) * w.dilation[0];
    if (!pick(m, 0, 4))
        w.before[0] = pick(m, 0, reach), w.after[0] = pick(m, 0, 3) ? 0 : pick(m, 0, reach);
    m->padded |= w.before[0] || w.after[0];
    return w;
}

static Tensor *some_slice(Maker *m, Tensor *x, int32_t count) {
    int32_t step = count > 1 && frames_of(x) >= 2 * count && !pick(m, 0, 3) ? 2 : 1;
    return build_slice(m->b, x, 1, pick(m, 0, frames_of(x) - 1 - (count - 1) * step), count, step);
}

/* On [1, time, channels]. */
static Tensor *some_layer(Maker *m, Tensor *x) {
    Builder *b = m->b;
    int32_t channels = shape_last(x->shape), frames = frames_of(x);
    switch (pick(m, 0, 11)) {
    case 0: return conv(m, x, some_window(m, x, true), channels, channels);
    case 1: {
        PoolAttributes pool = {.kind = pick(m, 0, 1) ? POOL_MAX : POOL_AVERAGE,
                               .window = some_window(m, x, false)};
        return build_pool(b, x, (Attributes){.pool = pool, .quant = x->quant});
    }
    case 2:
    case 3: {
        Window w = some_window(m, x, true);
        w.stride[0] = 1, w.before[0] = w.after[0] = 0;
        Tensor *y = conv(m, x, w, channels, 1);
        return add(m, y, build_slice(b, x, 1, pick(m, 0, frames - frames_of(y)), frames_of(y), 1));
    }
    case 4: return some_slice(m, x, pick(m, (frames + 2) / 3, frames));
    case 5: {
        int32_t count = frames - pick(m, 0, MIN(3, frames - 1));
        Tensor *early = build_slice(b, x, 1, 0, count, 1);
        return build_concat(b, (Tensor *[]){early, build_slice(b, x, 1, frames - count, count, 1)},
                            2, 2);
    }
    case 6: {
        Shape shape = {2, {pick(m, 1, 4), channels}};
        return build_dense(b, x, weights(m, shape), NULL, (Attributes){.quant = some_quant(m)});
    }
    case 7:
        m->padded = true;
        if (!pick(m, 0, 2)) return build_reverse(b, x, 1);
        if (pick(m, 0, 1))
            return build_concat(b, (Tensor *[]){some_slice(m, x, (frames + 1) / 2), x}, 2, 1);
        return build_pad(b, x, (int32_t[]){0, pick(m, 0, 3), 0}, (int32_t[]){0, pick(m, 0, 1), 0},
                         PAD_CONSTANT, 1);
    case 8: {
        Tensor *turned = build_move_axis(b, x, 1, 2);
        return build_move_axis(
            b, add(m, turned, noise(m, m->type, SHAPE(channels, 1), some_quant(m))), 2, 1);
    }
    default: return conv(m, x, some_window(m, x, true), pick(m, 1, 4), 1);
    }
}

static const Graph *finish(Maker *m, Tensor *y) {
    build_output(m->b, "y", y);
    const Graph *graph = builder_finish(m->b);
    assert_no_error(&m->error);
    return graph;
}

/* The input has time on `axis`, 1 or 2. */
static const Graph *some_network(Maker *m, int axis) {
    Builder *b = m->b;
    Shape shape = SHAPE(1, 1, 1);
    shape.dim[3 - axis] = pick(m, 1, 3);
    shape.dim[axis] = pick(m, 8, 48);
    Tensor *x = build_move_axis(b, build_input(b, "x", m->type, shape, some_quant(m)), axis, 1);
    for (int left = pick(m, 1, 6); left > 0; left--) {
        in_layer(m, region_format(m->region, "inner %d", left));
        x = some_layer(m, x);
        assert_no_error(&m->error);
    }
    int head = pick(m, 0, 5);
    if (head == 0) x = build_reduce(b, REDUCE_MAX, x, 1u << 1, true);
    if (head == 1) x = build_reshape(b, x, SHAPE(1, 1, -1));
    if (head == 2 || head == 3) x = some_slice(m, x, pick(m, 1, MIN(frames_of(x), 3)));
    return finish(m, conv(m, x, window_of(1, 1), 2, 1));
}

static Machine *machine_for(Region *region, const Graph *graph, bool plain) {
    Error error = {0};
    PlanOptions options = {.target = target_find(region, "generic", &error),
                           .level = LEVEL_RAM,
                           .plain = plain,
                           .threads = 1};
    const Program *program = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    Machine *machine = exec_new(region, program, &error);
    assert_no_error(&error);
    return machine;
}

static const uint8_t *run(Machine *machine, const void *input) {
    exec_set_input(machine, 0, input);
    exec_run(machine);
    return exec_output(machine, 0);
}

static void assert_same(const Tensor *like, const void *got, const void *wanted, uint64_t seed) {
    double largest = 1;
    for (int64_t i = 0; i < tensor_count(like); i++)
        largest = MAX(largest, fabs(element_get(like->type, wanted, i)));
    for (int64_t i = 0; i < tensor_count(like); i++) {
        double a = element_get(like->type, got, i), b = element_get(like->type, wanted, i);
        if (!(fabs(a - b) <= (like->type == TYPE_F32 ? 1e-5 * largest : 0)))
            fail_msg("seed %d, element %d: %g, expected %g", (int)seed, (int)i, a, b);
    }
}

static void assert_same_results(Maker *m, const Graph *changed, const Graph *plain, uint64_t seed) {
    assert_no_error(&m->error);
    const Tensor *x = plain->inputs.items[0].tensor, *y = plain->outputs.items[0].tensor;
    assert_true(shape_equal(changed->outputs.items[0].tensor->shape, y->shape));
    const void *input = tensor_data(noise(m, x->type, x->shape, x->quant));
    assert_same(y, run(machine_for(m->region, changed, true), input),
                run(machine_for(m->region, plain, true), input), seed);
}

static int64_t macs(Region *region, const Graph *graph) {
    return machine_for(region, graph, true)->program->executed_macs;
}

static int count_nodes(const Graph *graph, OpKind op) {
    int count = 0;
    for (int n = 0; n < graph->nodes.count; n++) count += graph->nodes.items[n]->op == op;
    return count;
}

static uint64_t seed_count(void) {
    return getenv("INGOT_SANITIZED") ? 200 : 1000;
}

static void trimming_changes_no_result(void **state) {
    uint64_t smaller = 0;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        Maker *m = maker_new(region_child(*state), seed, seed % 2 ? TYPE_I8 : TYPE_F32);
        const Graph *plain = some_network(m, pick(m, 1, 2));
        const Graph *trimmed = trim_all_unread(m->region, plain, &m->error);
        assert_same_results(m, trimmed, plain, seed);
        int64_t saved = macs(m->region, plain) - macs(m->region, trimmed);
        assert_true(saved >= 0);
        smaller += saved > 0;
        region_free(m->region);
    }
    assert_true(smaller > seed_count() / 5);
}

static const Graph *streamed(Maker *m, const Graph *graph, int axis) {
    return stream(m->region, graph, &(PassOptions){.streams = true, .stream_axis = axis},
                  &m->error);
}

/* Feeds three windows' worth of frames, twice with a reset in between. */
static void assert_stream_follows_window(Maker *m, const Graph *framed, const Graph *plain,
                                         int axis, uint64_t seed) {
    const Tensor *x = plain->inputs.items[0].tensor, *newest = framed->outputs.items[0].tensor;
    const Streaming *streaming = framed->outputs.items[0].streaming;
    int32_t window = x->shape.dim[axis], hop = framed->inputs.items[0].tensor->shape.dim[axis],
            skipped = tensor_bytes(plain->outputs.items[0].tensor) - tensor_bytes(newest);
    assert_int_equal(streaming->first_call, div_ceil(window, hop));
    Shape shape = x->shape;
    shape.dim[axis] *= 3;
    Machine *whole = machine_for(m->region, plain, true),
            *stepped = machine_for(m->region, framed, seed % 4 < 2);
    for (int round = 0; round < 2; round++) {
        Tensor *signal = noise(m, x->type, shape, x->quant);
        for (int32_t call = 0; call < shape.dim[axis] / hop; call++) {
            const void *got =
                run(stepped, tensor_data(build_slice(m->b, signal, axis, call * hop, hop, 1)));
            int32_t since = call + 1 - streaming->first_call;
            if (since < 0) continue;
            int32_t start = (since - since % streaming->call_period) * hop;
            const Tensor *frames = build_slice(m->b, signal, axis, start, window, 1);
            assert_same(newest, got, run(whole, tensor_data(frames)) + skipped, seed);
        }
        exec_reset(stepped);
    }
}

static const Graph *hopped(Maker *m, const Graph *graph, int axis, int32_t hop) {
    PassOptions options = {.streams = true, .stream_axis = axis, .hop = hop};
    return stream(m->region, graph, &options, &m->error);
}

static void a_stream_by_hops_equals_the_window(void **state) {
    uint64_t streams = 0, tiered = 0;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        Maker *m = maker_new(region_child(*state), seed + 9000, seed % 2 ? TYPE_I8 : TYPE_F32);
        int axis = pick(m, 1, 2);
        const Graph *plain = some_network(m, axis), *framed = hopped(m, plain, axis, pick(m, 1, 6));
        if (framed) {
            streams++;
            tiered += framed->outputs.items[0].streaming->call_period > 1;
            assert_stream_follows_window(m, framed, plain, axis, seed);
        } else if (!strstr(m->error.message, "out of step")) {
            assert_true(m->padded);
            assert_error(&m->error, "'inner ");
        }
        region_free(m->region);
    }
    assert_true(streams > seed_count() * 2 / 3 && tiered > seed_count() / 20);
}

static void a_stream_equals_the_window_or_is_refused(void **state) {
    uint64_t padded_and_streamed = 0;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        Maker *m = maker_new(region_child(*state), seed + 5000, seed % 2 ? TYPE_I8 : TYPE_F32);
        int axis = pick(m, 1, 2);
        const Graph *plain = some_network(m, axis), *framed = streamed(m, plain, axis);
        if (!m->padded) assert_no_error(&m->error);
        if (framed) {
            padded_and_streamed += m->padded;
            assert_int_equal(framed->inputs.items[0].tensor->shape.dim[axis], 1);
            assert_int_equal(framed->outputs.items[0].streaming->call_period, 1);
            if (!m->padded) assert_int_equal(frames_of(framed->outputs.items[0].tensor), 1);
            assert_stream_follows_window(m, framed, plain, axis, seed);
        } else {
            assert_error(&m->error, "'inner ");
        }
        region_free(m->region);
    }
    assert_true(padded_and_streamed > seed_count() / 20);
}

static Tensor *sequence(Maker *m, int32_t frames) {
    return build_input(m->b, "x", m->type, SHAPE(1, frames, 4), some_quant(m));
}

static const Graph *dilated_stack(Maker *m, int32_t frames, bool causal) {
    Tensor *x = sequence(m, frames);
    for (int32_t dilation = 1; dilation <= 9; dilation *= 3) {
        Window w = window_of(3, 1);
        w.dilation[0] = dilation;
        w.before[0] = causal ? 2 * dilation : 0;
        in_layer(m, region_format(m->region, "dilation %d", dilation));
        x = conv(m, x, w, 4, 1);
    }
    return finish(m, x);
}

static void dilation_becomes_stride_and_a_frame_costs_one_row(void **state) {
    enum { ROW = 3 * 4 * 4 };
    Maker *m = maker_new(*state, 1, TYPE_F32);
    const Graph *plain = dilated_stack(m, 27, false);
    assert_int_equal(macs(*state, plain), (25 + 19 + 1) * ROW);
    assert_int_equal(macs(*state, trim_unread(*state, plain, NULL, &m->error)), (9 + 3 + 1) * ROW);
    const Program *program = machine_for(*state, streamed(m, plain, 1), false)->program;
    assert_int_equal(program->executed_macs, 3 * ROW);
    /* The rings are updated in place, so nothing but them is large. */
    assert_true(program->state_bytes >= (3 + 7 + 19) * 16);
    assert_true(program->arena_bytes - program->state_bytes < 19 * 16);
}

static void causal_padding_streams_if_the_window_covers_its_reach(void **state) {
    Maker *m = maker_new(*state, 2, TYPE_I8);
    const Graph *plain = dilated_stack(m, 27, true), *framed = streamed(m, plain, 1);
    assert_no_error(&m->error);
    assert_stream_follows_window(m, framed, plain, 1, 2);
    m = maker_new(*state, 2, TYPE_I8);
    assert_null(streamed(m, dilated_stack(m, 26, true), 1));
    assert_error(&m->error, "'dilation 1' (test) cannot be streamed: it reads padding");
}

static void what_cannot_stream_is_named(void **state) {
    static const char *const causes[] = {"mixes all of time", "mixes all of time",
                                         "for each position", "can change with each window",
                                         "different rates",   "splits time",
                                         "reads padding"};
    for (int i = 0; i < COUNT_OF(causes); i++) {
        Maker *m = maker_new(*state, 3, TYPE_F32);
        Builder *b = m->b;
        Tensor *x = sequence(m, 8), *y;
        Window same = window_of(3, 1);
        window_pad_same(&same, 8, 1);
        in_layer(m, "culprit");
        if (i == 0)
            y = build_softmax(b, x, 1);
        else if (i == 1)
            y = build_matmul(b, x, build_move_axis(b, x, 1, 2), NO_QUANT);
        else if (i == 2)
            y = add(m, x, weights(m, x->shape));
        else if (i == 3)
            y = add(m, x, build_reduce(b, REDUCE_MEAN, x, 1u << 1, true));
        else if (i == 4)
            y = add(m, build_slice(b, x, 1, 0, 4, 2), build_slice(b, x, 1, 0, 4, 1));
        else if (i == 5)
            y = build_reshape(b, x, SHAPE(1, 4, 8));
        else
            y = conv(m, x, same, 4, 1);
        in_layer(m, "head");
        assert_null(
            streamed(m, finish(m, build_reduce(b, REDUCE_SUM, y, 1u << 1 | 1u << 2, true)), 1));
        assert_error(&m->error, "'culprit'");
        assert_error(&m->error, causes[i]);
    }
    for (int axis = -4; axis <= 4; axis += 4) {
        Maker *m = maker_new(*state, 3, TYPE_F32);
        assert_null(streamed(m, dilated_stack(m, 27, false), axis));
        assert_error(&m->error, "no window of frames");
    }
}

/* A spectrogram: time is the height of an image, and padding along frequency does no harm. */
static void images_stream_along_their_rows(void **state) {
    Maker *m = maker_new(*state, 4, TYPE_F32);
    Tensor *x = build_input(m->b, "x", TYPE_F32, SHAPE(1, 12, 5, 1), NO_QUANT);
    for (int i = 0; i < 2; i++) {
        Window w = window_of(3, 3);
        w.before[1] = w.after[1] = 1;
        w.stride[0] = 2 - i;
        x = build_conv(m->b, x, weights(m, SHAPE(2, 3, 3, 1 + i)), NULL,
                       (Attributes){.conv = {.window = w, .groups = 1}});
    }
    const Graph *plain = finish(m, build_reduce(m->b, REDUCE_MEAN, x, 1u << 1 | 1u << 2, false));
    const Graph *framed = streamed(m, plain, -3);
    assert_no_error(&m->error);
    assert_stream_follows_window(m, framed, plain, 1, 4);
}

/* A window of taps in a shuffled order. `flaw` moves the last one off the grid. */
static const Graph *split_by_tap(Maker *m, int32_t flaw) {
    Builder *b = m->b;
    int32_t size[2] = {pick(m, 1, 3), pick(m, 3, 4)}, dilation[2], stride[2], out[2], order[12];
    for (int i = 0; i < 2; i++)
        dilation[i] = pick(m, 2, 3), stride[i] = pick(m, 1, 2), out[i] = pick(m, 1, 3);
    bool channels_first = pick(m, 0, 1);
    Tensor *x = build_input(b, "x", TYPE_F32,
                            channels_first ? SHAPE(1, 3, 16, 18) : SHAPE(1, 16, 18, 3), NO_QUANT),
           *sum = NULL;
    if (channels_first) x = build_move_axis(b, x, 1, 3);
    int count = size[0] * size[1];
    for (int t = 0; t < count; t++) {
        int other = pick(m, 0, t);
        order[t] = other < t ? order[other] : t;
        order[other] = t;
    }
    for (int t = 0; t < count; t++) {
        int32_t column = order[t] % size[1] * dilation[1] + (order[t] == count - 1 ? flaw : 0);
        Tensor *part =
            build_slice(b, x, 1, 1 + order[t] / size[1] * dilation[0], out[0], stride[0]);
        part = build_slice(b, part, 2, column, out[1], stride[1]);
        Tensor *y = build_conv(b, part, weights(m, SHAPE(2, 1, 1, 3)),
                               pick(m, 0, 1) ? weights(m, SHAPE(2)) : NULL,
                               (Attributes){.conv = {.window = window_of(1, 1), .groups = 1}});
        sum = sum ? add(m, sum, y) : y;
    }
    return finish(m, sum);
}

static void taps_become_one_convolution(void **state) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        Maker *m = maker_new(region_child(*state), seed, TYPE_F32);
        int32_t flaw = seed % 4 == 0;
        const Graph *plain = split_by_tap(m, flaw),
                    *merged = merge_taps(m->region, plain, NULL, &m->error);
        assert_same_results(m, merged, plain, seed);
        assert_int_equal(count_nodes(merged, OP_CONV) == 1, !flaw);
        region_free(m->region);
    }
}

static const Graph *tied(Maker *m, const Graph *graph, const char *output, const char *input) {
    PassOptions options = {0};
    LIST_PUSH(m->region, options.ties, (StateTie){output, input});
    error_clear(&m->error);
    return tie_state(m->region, graph, &options, &m->error);
}

/* A running total, whose state comes in on one scale and leaves on another. */
static void a_tied_output_feeds_its_input(void **state) {
    Maker *m = maker_new(*state, 5, TYPE_I8);
    Builder *b = m->b;
    Quant units = {.scale = 1}, shifted = {.scale = 1, .zero = -100},
          halves = {.scale = 0.5f, .zero = 7};
    Tensor *before = build_input(b, "before", TYPE_I8, SHAPE(1, 2), shifted);
    Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(1, 2), units);
    Tensor *after = build_binary_quantized(b, BINARY_ADD, before, x, halves, NO_CLAMP);
    build_output(b, "after", build_reshape(b, after, SHAPE(2)));
    const Graph *plain = finish(m, build_dequantize(b, after));
    const Graph *graph = tied(m, plain, "after", "0");
    assert_no_error(&m->error);
    assert_int_equal(graph->inputs.count, 1);
    assert_int_equal(graph->outputs.count, 1);
    Machine *machine = machine_for(*state, graph, false);
    for (int t = 0; t < 8; t++) {
        if (t == 4) exec_reset(machine);
        float total[2] = {(float)(t % 4 + 1) * 3, (float)(t % 4 + 1) * -5};
        const void *got = run(machine, (int8_t[]){3, -5});
        assert_memory_equal(got, total, sizeof total);
    }
    assert_null(streamed(m, graph, 1));
    assert_error(&m->error, "already keeps a state");
    assert_null(tied(m, plain, "later", "before"));
    assert_error(&m->error, "no output 'later'");
    assert_null(tied(m, plain, "y", "before"));
    assert_error(&m->error, "does not fit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(trimming_changes_no_result),
        TEST(a_stream_equals_the_window_or_is_refused),
        TEST(a_stream_by_hops_equals_the_window),
        TEST(dilation_becomes_stride_and_a_frame_costs_one_row),
        TEST(causal_padding_streams_if_the_window_covers_its_reach),
        TEST(what_cannot_stream_is_named),
        TEST(images_stream_along_their_rows),
        TEST(taps_become_one_convolution),
        TEST(a_tied_output_feeds_its_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
