/* Large layers, with their weights as Keras stores them or in int8. When the weights are packed
 * must make no difference at all. */
#include "support/harness.h"

#include "backend/vector/late.h"
#include "support/running.h"

#include <stdlib.h>
#include <string.h>

static Tensor *parameter(Builder *b, Random *random, Shape shape) {
    return build_parameter(b, "w", random_constant(b, random, TYPE_F32, shape, NO_QUANT), true);
}

static Tensor *float_layer(Builder *b, Random *random, Tensor *x, Shape filters, Attributes a) {
    Shape stored = SHAPE(filters.dim[1], filters.dim[2], filters.dim[3], filters.dim[0]);
    Tensor *y = build_conv(b, x, build_move_axis(b, parameter(b, random, stored), -1, 0), NULL, a);
    y = build_binary(b, BINARY_MUL, y, parameter(b, random, SHAPE(filters.dim[0])));
    if (random_between(random, 0, 1)) return y;
    return build_binary(b, BINARY_ADD, y, build_input(b, "skip", TYPE_F32, y->shape, NO_QUANT));
}

/* At any alignment. Some filters have the largest sums, and some a scale so small that the result
 * is constant, or all but. */
static Tensor *int_filters(Builder *b, Random *random, Shape shape, int32_t zero) {
    const int64_t taps = shape_product(shape, 1, 4);
    int8_t *data =
        NEW_ARRAY(b->region, int8_t, shape_count(shape) + 1) + random_between(random, 0, 1);
    float *scales = NEW_ARRAY(b->region, float, shape.dim[0]);
    for (int64_t i = 0; i < shape_count(shape); i++)
        data[i] = (int8_t)random_between(random, -128, 127);
    for (int32_t c = 0; c < shape.dim[0]; c++) {
        int32_t kind = random_between(random, 0, 60);
        scales[c] = random_uniform(random, 0.005f, 0.02f) * (kind == 0   ? 1e-3f
                                                             : kind == 1 ? 1e-6f
                                                                         : 1);
        if (kind == 2 || kind == 3)
            memset(data + c * taps, kind == 2 ? INT8_MIN : INT8_MAX, (size_t)taps);
    }
    return build_constant(b, TYPE_I8, shape,
                          zero ? (Quant){0.01f, zero, NULL} : (Quant){.scales = scales}, data);
}

static const Graph *large_layer(Region *region, uint64_t seed) {
    Error *error = NEW(region, Error);
    Builder *b = builder_new(region, error);
    Random random = {seed};
    const bool floats = seed % 2;
    const int32_t side = seed % 3 ? 1 : 2, groups = seed % 5 ? 1 : 2;
    const int32_t depth = random_between(&random, 130, 300),
                  channels = groups * random_between(&random, 130, floats ? 260 : 700);
    const Shape filters = SHAPE(channels, side, side, depth);
    Tensor *x = build_input(b, "x", floats ? TYPE_F32 : TYPE_I8,
                            SHAPE(1, random_between(&random, side, 3), 3, groups * depth),
                            floats ? NO_QUANT : (Quant){0.02f, 3, NULL});
    Attributes a = {.conv = {.window = window_of(side, side), .groups = groups}};
    if (floats) {
        build_output(b, "y", float_layer(b, &random, x, filters, a));
    } else {
        a.quant = (Quant){0.5f, -5, NULL};
        Tensor *weights = int_filters(b, &random, filters, seed % 4 ? 0 : 9);
        build_output(b, "y", build_conv(b, x, weights, NULL, a));
    }
    const Graph *graph = builder_finish(b);
    assert_no_error(error);
    return graph;
}

static const Program *compiled(Region *region, const Graph *graph, PlanOptions options) {
    Error error = {0};
    options.level = LEVEL_TIME;
    const Program *program = compile_graph(region, graph, "host", options, &error);
    assert_no_error(&error);
    return program;
}

static void assert_weights_were_not_copied(const Program *program) {
    const Tensor *weights = program->steps.items[0].call->node->inputs[1];
    assert_true(weights->type != TYPE_F32 || !weights->deferral->values);
}

static void late_equals_early(void **state) {
    for (uint64_t seed = 0; seed < (getenv("INGOT_SANITIZED") ? 8 : 30); seed++) {
        Region *region = region_child(*state);
        const Graph *graph = large_layer(region, seed);
        const Program *early = compiled(region, graph, (PlanOptions){0});
        if (!early->options.target->lower) skip();
        const Program *late = compiled(region, graph, (PlanOptions){.packs_late = true});
        assert_true(late->weights_bytes < early->weights_bytes / 2);
        assert_same_results(region, compiled(region, graph, (PlanOptions){.plain = true}), early,
                            1e-5);
        assert_same_results(region, early, late, 0);
        program_pack_now(region, late);
        assert_same_results(region, early, late, 0);
        assert_weights_were_not_copied(early);
        assert_weights_were_not_copied(late);
        region_free(region);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(late_equals_early)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
