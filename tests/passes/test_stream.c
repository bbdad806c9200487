/* Streams that do more than follow the window: layers that wait their turn, and recurrent ones. */
#include "support/harness.h"
#include "support/running.h"

#include "build/spectra.h"
#include "exec/exec.h"
#include "passes/passes.h"

typedef enum { FORWARD, BOTH_WAYS, NO_LOOP } Loops;

/* state = tanh(state / 2 + x) along [steps, channels], as all its steps. */
static Tensor *recurrence(Builder *b, Tensor *x, bool reverse) {
    Scan *scan = scan_begin(b, x->shape.dim[0], reverse);
    Builder *body = scan_body(scan);
    Tensor *state =
        scan_carry(scan, build_filled(b, TYPE_F32, SHAPE(x->shape.dim[1]), NO_QUANT, 0.25));
    Tensor *next = build_unary(
        body, UNARY_TANH, build_add(body, build_affine(body, state, 0.9, 0), scan_slice(scan, x)));
    scan_next(scan, state, next);
    scan_collect(scan, next);
    scan_end(scan);
    return scan_stack(scan, next);
}

/* Frames of 16 samples, 4 apart; a convolution by 2; loops; and the mean of the last three steps.
 */
static const Graph *listener(Region *region, int32_t samples, Loops loops) {
    Error *error = NEW(region, Error);
    Builder *b = builder_new(region, error);
    Random random = {7};
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, samples), NO_QUANT);
    x = build_stft(
        b, x, NULL,
        (SpectrumAttributes){framing_of(b, x, 16, 4, 0, 0, false), 16, SPECTRUM_MAGNITUDE});
    Attributes conv = {.conv = {.window = window_of(3, 1), .groups = 1}};
    conv.conv.window.stride[0] = 2;
    Tensor *weights =
        build_affine(b, random_constant(b, &random, TYPE_F32, SHAPE(2, 3, 9), NO_QUANT), 0.02, 0);
    x = build_squeeze(b, build_conv(b, x, weights, NULL, conv), 0);
    Tensor *y = loops == NO_LOOP ? x : recurrence(b, x, false);
    if (loops == BOTH_WAYS) y = build_add(b, y, recurrence(b, x, true));
    y = build_slice(b, y, 0, y->shape.dim[0] - 3, 3, 1);
    build_output(b, "y", build_reduce(b, REDUCE_MEAN, y, 1, false));
    const Graph *graph = builder_finish(b);
    assert_no_error(error);
    return graph;
}

static Machine *machine_for(Region *region, const Graph *graph, int32_t hop) {
    Error error = {0};
    PassOptions passes = {.streams = hop > 0, .stream_axis = 1, .hop = hop};
    graph = run_passes(region, graph, &passes, &error);
    assert_no_error(&error);
    PlanOptions options = {.target = target_find(region, "generic", &error), .threads = 1};
    const Program *program = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    return exec_new(region, program, &error);
}

static const float *run(Machine *machine, const float *input) {
    exec_set_input(machine, 0, input);
    exec_run(machine);
    return exec_output(machine, 0);
}

enum { WINDOW = 74, SAMPLES = 192 };

static const float *some_signal(Region *region) {
    Builder *b = builder_new(region, NEW(region, Error));
    return tensor_data(random_constant(b, &(Random){3}, TYPE_F32, SHAPE(SAMPLES), NO_QUANT));
}

/* A forward layer's result is that of one window over all that has been fed. */
static void assert_stream(Region *region, Loops loops, int32_t hop) {
    const float *signal = some_signal(region);
    Machine *stepped = machine_for(region, listener(region, WINDOW, loops), hop);
    const Streaming *s = stepped->program->graph->outputs.items[0].streaming;
    assert_int_equal(s->remembers, loops == FORWARD);
    assert_int_equal(s->call_period, hop == 12 ? 2 : hop < 8 ? 8 / hop : 1);
    for (int32_t call = 1; call * hop <= SAMPLES; call++) {
        const float *got = run(stepped, signal + (call - 1) * hop);
        int32_t since = call - s->first_call, start = (since - since % s->call_period) * hop;
        if (since < 0) continue;
        const float *wanted =
            loops == FORWARD
                ? run(machine_for(region, listener(region, start + WINDOW, loops), 0), signal)
                : run(machine_for(region, listener(region, WINDOW, loops), 0), signal + start);
        for (int i = 0; i < 2; i++) assert_float_equal(got[i], wanted[i], 1e-5);
    }
}

static void a_recurrent_layer_carries_its_state_from_the_first_frame(void **state) {
    for (int32_t hop = 2; hop <= 16; hop += hop < 4 ? 2 : 4) assert_stream(*state, FORWARD, hop);
}

static void a_bidirectional_layer_takes_the_window(void **state) {
    assert_stream(*state, BOTH_WAYS, 8);
}

typedef struct {
    const Program *program;
    int ffts, convs;
} Tally;

static void count_rows(void *context, int step, int32_t begin, int32_t end) {
    Tally *tally = context;
    const Node *node = tally->program->steps.items[step].call->node;
    if (node && node->op == OP_FFT) tally->ffts += end - begin;
    if (node && node->op == OP_CONV) tally->convs += end - begin;
}

static void strided_layers_work_only_when_they_are_due(void **state) {
    const float *signal = some_signal(*state);
    for (int32_t hop = 1; hop <= 16; hop *= 2) {
        assert_stream(*state, NO_LOOP, hop);
        Machine *machine = machine_for(*state, listener(*state, WINDOW, NO_LOOP), hop);
        Tally tally = {.program = machine->program};
        machine->observe = count_rows;
        machine->context = &tally;
        for (int32_t at = 0; at < SAMPLES; at += hop) run(machine, signal + at);
        assert_int_equal(tally.ffts, SAMPLES / 4);
        assert_int_equal(tally.convs, SAMPLES / 8);
    }
}

static void a_hop_that_does_not_fit_is_refused(void **state) {
    static const struct {
        int32_t hop;
        const char *cause;
    } hops[] = {{75, "longer than the window"}, {11, "moves on by 8 frames"}};
    for (int i = 0; i < COUNT_OF(hops); i++) {
        Error error = {0};
        PassOptions passes = {.streams = true, .stream_axis = 1, .hop = hops[i].hop};
        assert_null(run_passes(*state, listener(*state, WINDOW, NO_LOOP), &passes, &error));
        assert_error(&error, hops[i].cause);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_recurrent_layer_carries_its_state_from_the_first_frame),
        TEST(a_bidirectional_layer_takes_the_window),
        TEST(strided_layers_work_only_when_they_are_due), TEST(a_hop_that_does_not_fit_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
