/* The microcontroller kernels against the plain ones, on seeded random layers: their C twins here,
 * and their assembly on the emulated cores. $INGOT_SEEDS asks for more rounds. */
#include "emulator/emulator.h"
#include "support/harness.h"
#include "support/random_layers.h"

#include <stdlib.h>

#define STRICT " -Wall -Wextra -Werror"
#define CLANG "clang --target=arm-none-eabi -isystem /usr/include/newlib"

typedef struct {
    const char *target;
    Level level;
    bool small_code;
    const char *compiler;
} Setup;

static int rounds(void) {
    const char *text = getenv("INGOT_SEEDS");
    return text ? (int)strtol(text, NULL, 10) : 1;
}

static const Program *plan(Region *region, const LayerCase *c, Setup setup) {
    Error error = {0};
    PlanOptions options = {.target = target_find(region, setup.target, &error),
                           .level = setup.level,
                           .small_code = setup.small_code,
                           .threads = 1};
    const Program *program = plan_program(region, c->model.graph, &options, &error);
    assert_no_error(&error);
    return program;
}

static void twins_equal_the_plain_kernels(void **state) {
    static const char *const targets[] = {"generic", "cortex-m0", "cortex-m4", "cortex-m55"};
    for (int seed = 0; seed < (getenv("INGOT_SANITIZED") ? 48 : 240) * rounds(); seed++) {
        Region *region = region_child(*state);
        Error error = {0};
        LayerCase c = random_layers(region, (uint64_t)seed,
                                    seed % 5 == 0 ? TYPE_F32
                                    : seed % 11   ? TYPE_I8
                                                  : TYPE_I16,
                                    2);
        Setup setup = {targets[seed % 4], (Level)(seed % 3), seed % 7 == 0, NULL};
        Batch outputs;
        assert_true(invoke_batch(region, plan(region, &c, setup), c.inputs, &outputs, (Progress){0},
                                 &error));
        assert_expected_outputs(region, &c, outputs, region_format(region, "seed %d", seed));
        region_free(region);
    }
}

static bool uses(const Program *program, const char *kernel) {
    for (int i = 0; i < program->steps.count; i++)
        if (strcmp(program->steps.items[i].call->kernel->name, kernel) == 0) return true;
    return false;
}

/* `kernels`, which end in NULL, must all be among those that ran. */
static void emulate(Region *parent, Setup setup, Type type, int chains,
                    const char *const *kernels) {
    static uint64_t seed = 1000;
    for (int round = 0; round < rounds(); round++) {
        Region *region = region_child(parent);
        Error error = {0};
        LayerCase c = random_layers(region, ++seed, type, chains);
        const Program *program = plan(region, &c, setup);
        for (int i = 0; kernels && kernels[i] && rounds() == 1; i++)
            if (!uses(program, kernels[i])) fail_msg("no layer uses %s", kernels[i]);
        Batch outputs;
        assert_true(batch_new(region, &program->graph->outputs, c.inputs.count, &outputs, &error));
        DeviceJob job = {&c.model,     program,       c.inputs.data,
                         outputs.data, outputs.count, .compiler = setup.compiler};
        DeviceFigures figures;
        device_run(region, &job, &figures, &error);
        assert_no_error(&error);
        assert_expected_outputs(region, &c, outputs,
                                region_format(region, "%s, seed %d", setup.target, (int)seed));
        region_free(region);
    }
}

#define KERNELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define GCC(flags) "arm-none-eabi-gcc " flags STRICT

static void dsp_routines(void **state) {
    const char *const *kernels =
        KERNELS("conv_dsp_i8", "depthwise_dsp_i8", "depthwise_blocks_i8", "pairs_add_i8",
                "pairs_multiply_i8", "sum_image_i8", "pool_small_i8");
    emulate(*state, (Setup){"cortex-m4", LEVEL_TIME, false, GCC("-O0")}, TYPE_I8, 60, kernels);
    emulate(*state, (Setup){"cortex-m33", LEVEL_RAM, false, GCC("-Os")}, TYPE_I8, 20, NULL);
    emulate(*state, (Setup){"cortex-m7", LEVEL_BALANCED, false, CLANG " -O0" STRICT}, TYPE_I8, 20,
            NULL);
}

static void fpu_routines(void **state) {
    const char *const *kernels = KERNELS("conv_blocks_f32", "depthwise_blocks_f32");
    emulate(*state, (Setup){"cortex-m4", LEVEL_TIME, false, GCC("-O2 -fno-omit-frame-pointer")},
            TYPE_F32, 25, kernels);
    emulate(*state, (Setup){"cortex-m7", LEVEL_RAM, false, CLANG " -Os" STRICT}, TYPE_F32, 12,
            kernels);
}

static void helium_routines(void **state) {
    emulate(*state, (Setup){"cortex-m55", LEVEL_TIME, false, GCC("-O0")}, TYPE_I8, 60,
            KERNELS("conv_helium_i8", "depthwise_blocks_i8", "pairs_add_i8", "pairs_multiply_i8",
                    "sum_image_i8", "pool_small_i8"));
    emulate(*state, (Setup){"cortex-m55", LEVEL_RAM, false, CLANG " -O2" STRICT}, TYPE_I8, 12,
            NULL);
    emulate(*state, (Setup){"cortex-m55", LEVEL_BALANCED, false, GCC("-O2")}, TYPE_F32, 25,
            KERNELS("conv_blocks_f32", "depthwise_blocks_f32"));
    emulate(*state, (Setup){"cortex-m55", LEVEL_RAM, true, CLANG " -O0" STRICT}, TYPE_F32, 10,
            NULL);
}

static void shared_and_portable_code(void **state) {
    emulate(*state, (Setup){"cortex-m4", LEVEL_BALANCED, true, GCC("-Os")}, TYPE_I8, 20,
            KERNELS("conv_dsp_i8"));
    emulate(*state, (Setup){"cortex-m0", LEVEL_RAM, false, GCC("-O2")}, TYPE_I8, 5,
            KERNELS("conv_blocks_i8"));
    emulate(*state, (Setup){"cortex-m3", LEVEL_TIME, true, GCC("-O2")}, TYPE_I16, 8,
            KERNELS("conv_blocks_i16", "depthwise_blocks_i16"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(twins_equal_the_plain_kernels), TEST(dsp_routines),
                                       TEST(fpu_routines), TEST(helium_routines),
                                       TEST(shared_and_portable_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
