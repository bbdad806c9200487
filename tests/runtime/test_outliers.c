/* One huge value changes only the results that read it, in the kernels that mix their inputs. */
#include "support/harness.h"

#include "exec/exec.h"
#include "support/running.h"

#include <float.h>

static const float *run(Region *region, const Program *program, const float *input) {
    Error error = {0};
    Machine *machine = exec_new(region, program, &error);
    assert_no_error(&error);
    exec_set_input(machine, 0, input);
    exec_run(machine);
    return exec_output(machine, 0);
}

/* The outlier lands among the first `places` elements of the input. */
static void check_outliers(Region *region, const Graph *graph, const char *kernel, int32_t places) {
    Error error = {0};
    Random random = {3};
    const Program *plain = compile_graph(region, graph, "generic", (PlanOptions){0}, &error);
    const Program *programs[] = {compile_graph(region, graph, "aarch64", (PlanOptions){0}, &error),
                                 compile_graph(region, graph, "host", (PlanOptions){0}, &error)};
    assert_no_error(&error);
    assert_string_equal(programs[0]->steps.items[0].call->kernel->name, kernel);

    const int64_t count = tensor_count(graph->inputs.items->tensor);
    const float outliers[] = {1e4f, -1e6f, 1e20f, FLT_MAX, INFINITY, NAN};
    for (int trial = 0; trial < 4 * COUNT_OF(outliers); trial++) {
        float *input = NEW_ARRAY(region, float, count);
        for (int64_t i = 0; i < count; i++) input[i] = random_uniform(&random, 0, 1);
        input[random_between(&random, 0, places - 1)] = outliers[trial / 4];
        const float *want = run(region, plain, input),
                    *got = run(region, programs[trial % 2], input);
        for (int i = 0; i < tensor_count(graph->outputs.items->tensor); i++)
            if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])) &&
                !(fabsf(got[i] - want[i]) <= 1e-3f * fmaxf(fabsf(want[i]), 1)))
                fail_msg("with %g, result %d is %g, not %g", outliers[trial / 4], i, got[i],
                         want[i]);
    }
}

static void outliers_stay_in_their_windows(void **state) {
    enum { SIDE = 18, CHANNELS = 20, FILTERS = 33 };
    Error error = {0};
    Random random = {3};
    Builder *b = builder_new(*state, &error);
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, SIDE, SIDE, CHANNELS), NO_QUANT);
    Attributes same = {.conv = {.window = window_of(3, 3), .groups = 1}};
    window_pad_same(&same.conv.window, SIDE, SIDE);
    Tensor *weights =
        random_constant(b, &random, TYPE_F32, SHAPE(FILTERS, 3, 3, CHANNELS), NO_QUANT);
    Tensor *bias = random_constant(b, &random, TYPE_F32, SHAPE(FILTERS), NO_QUANT);
    build_output(b, "y", build_conv(b, x, weights, bias, same));
    check_outliers(*state, builder_finish(b), "winograd_4x4", SIDE * SIDE * CHANNELS);
}

static void outliers_do_not_pass_a_weight_of_zero(void **state) {
    enum { DEPTH = 150, CHANNELS = 83, PLACES = 21 };
    Error error = {0};
    Random random = {3};
    Builder *b = builder_new(*state, &error);
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, 1, 1, DEPTH), NO_QUANT);
    int8_t *stored = NEW_ARRAY(*state, int8_t, CHANNELS * DEPTH);
    for (int i = 0; i < CHANNELS * DEPTH; i++)
        if (i % DEPTH >= PLACES || i / DEPTH % 2)
            stored[i] = (int8_t)random_between(&random, -128, 127);
    Tensor *weights =
        build_constant(b, TYPE_I8, SHAPE(CHANNELS, 1, 1, DEPTH), (Quant){.scale = 0.01f}, stored);
    Attributes dense = {.conv = {.window = window_of(1, 1), .groups = 1}};
    build_output(b, "y", build_conv(b, x, weights, NULL, dense));
    check_outliers(*state, builder_finish(b), "packed_dense_digits", PLACES);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(outliers_stay_in_their_windows),
                                       TEST(outliers_do_not_pass_a_weight_of_zero)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
