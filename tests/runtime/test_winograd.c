/* One huge value changes only the results whose window holds it, though a tile mixes its inputs. */
#include "support/harness.h"

#include "exec/exec.h"
#include "support/running.h"

#include <float.h>

enum { SIDE = 18, CHANNELS = 20, FILTERS = 33 };

static const float *run(Region *region, const Program *program, const float *input) {
    Error error = {0};
    Machine *machine = exec_new(region, program, &error);
    assert_no_error(&error);
    exec_set_input(machine, 0, input);
    exec_run(machine);
    return exec_output(machine, 0);
}

static void outliers_stay_in_their_windows(void **state) {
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
    const Graph *graph = builder_finish(b);
    const Program *plain = compile_graph(*state, graph, "generic", (PlanOptions){0}, &error);
    const Program *tiled = compile_graph(*state, graph, "aarch64", (PlanOptions){0}, &error);
    assert_no_error(&error);
    assert_string_equal(tiled->steps.items[0].call->kernel->name, "winograd_4x4");
    const Program *programs[] = {tiled,
                                 compile_graph(*state, graph, "host", (PlanOptions){0}, &error)};

    const float outliers[] = {1e4f, -1e6f, 1e20f, FLT_MAX, INFINITY, NAN};
    for (int trial = 0; trial < 4 * COUNT_OF(outliers); trial++) {
        float *input = NEW_ARRAY(*state, float, tensor_count(x));
        for (int64_t i = 0; i < tensor_count(x); i++) input[i] = random_uniform(&random, 0, 1);
        input[random_between(&random, 0, (int32_t)tensor_count(x) - 1)] = outliers[trial / 4];
        const float *want = run(*state, plain, input),
                    *got = run(*state, programs[trial % 2], input);
        for (int i = 0; i < SIDE * SIDE * FILTERS; i++)
            if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])) &&
                !(fabsf(got[i] - want[i]) <= 1e-3f * fmaxf(fabsf(want[i]), 1)))
                fail_msg("with %g, result %d is %g, not %g", outliers[trial / 4], i, got[i],
                         want[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(outliers_stay_in_their_windows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
