#include "support/harness.h"

#include "base/random.h"
#include "build/compose.h"
#include "build/recurrent.h"
#include "quantize/outline.h"
#include "quantize/range.h"
#include "quantize/shrink.h"

enum { SAMPLES = 60 };

static float *noise(Region *region, Random *random, int64_t count, float size) {
    float *values = NEW_ARRAY(region, float, count);
    for (int64_t i = 0; i < count; i++) values[i] = random_uniform(random, -size, size);
    return values;
}

static Tensor *constant(Builder *b, Shape shape, float size) {
    Random random = {(uint64_t)b->graph->nodes.count};
    return build_constant(b, TYPE_F32, shape, NO_QUANT,
                          noise(b->region, &random, shape_count(shape), size));
}

static Tensor *dense(Builder *b, Tensor *x, int32_t units) {
    return build_dense(b, x, constant(b, SHAPE(units, shape_last(x->shape)), 0.4f),
                       constant(b, SHAPE(units), 0.2f), (Attributes){0});
}

static Tensor *begin(Region *region, Builder **b, Shape shape) {
    *b = builder_new(region, NEW(region, Error));
    return build_input(*b, "x", TYPE_F32, shape, NO_QUANT);
}

/* With `shared`, all of a sample's values move together around a mean that is not 0. Inputs after
 * the first are 0. An error is left in the builder. */
static Shrunk attempt(Builder *b, Tensor *y, ShrinkOptions options, float shared) {
    build_output(b, "y", y);
    const Graph *graph = builder_finish(b);
    assert_no_error(b->error);
    Random random = {77};
    int64_t size = tensor_count(graph->inputs.items[0].tensor);
    float *data = noise(b->region, &random, SAMPLES * size, 1);
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        float level = random_uniform(&random, 0, shared);
        for (int64_t i = 0; i < size; i++) data[sample * size + i] += level;
    }
    Shrunk shrunk;
    float *zeros = NEW_ARRAY(b->region, float, (SAMPLES * size));
    Calibration calibration = {.batch = {.data = (void *[]){data, zeros}, .count = SAMPLES}};
    if (options.max_error == 0) options.max_error = -1;
    options.max_accuracy_drop = -1;
    shrink(b->region, graph, &options, &calibration, &shrunk, b->error);
    return shrunk;
}

static Shrunk finish(Builder *b, Tensor *y, ShrinkOptions options, float shared) {
    Shrunk shrunk = attempt(b, y, options, shared);
    assert_no_error(b->error);
    return shrunk;
}

static const ShrinkOptions INT8 = {.quantize = QUANTIZE_INT8};

static int count_of(const Shrunk *shrunk, OpKind op, Type type) {
    int count = 0;
    for (int i = 0; i < shrunk->graph->nodes.count; i++) {
        const Node *node = shrunk->graph->nodes.items[i];
        count += node->op == op && node->outputs[0]->type == type;
    }
    return count;
}

static double error_of(const Shrunk *shrunk) {
    return shrunk->deviations.items[0].relative;
}

static void a_wild_sample_does_not_set_the_range(void **state) {
    Histogram *h = histogram_new(*state);
    Random random = {1};
    Range range;
    for (int i = 0; i < 40; i++)
        histogram_add(h, noise(*state, &random, 100, i == 7 ? 1000 : 2), 100);
    assert_true(histogram_range(h, TYPE_I8, &range));
    assert_true(range.low > -8.5f && range.low < -1.9f && range.high > 1.9f && range.high < 8.5f);
    histogram_add(h, &(float){INFINITY}, 1);
    assert_false(histogram_range(h, TYPE_I8, &range));
}

static void rare_sounds_among_silence_do(void **state) {
    Histogram *h = histogram_new(*state);
    Range range;
    for (int i = 0; i < 100; i++) histogram_add(h, &(float){i == 50 ? 3 : 0}, 1);
    assert_true(histogram_range(h, TYPE_I8, &range));
    assert_true(range.low == 0 && range.high == 3);
}

static void a_network_is_integer_between_two_conversions(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 6, 6, 4));
    x = dense(b, build_binary_scalar(b, BINARY_MUL, x, 0.5), 8);
    Tensor *gate = build_clamp(b, build_binary_scalar(b, BINARY_ADD, x, 3), CLAMP(0, 6));
    Tensor *swish = build_binary(b, BINARY_MUL, x, build_binary_scalar(b, BINARY_DIV, gate, 6));
    Tensor *sum = build_binary(b, BINARY_ADD, swish, dense(b, swish, 8));
    Tensor *y = build_concat(b, (Tensor *[]){sum, x, constant(b, SHAPE(1, 6, 6, 1), 1)}, 3, 3);
    y = build_pad(b, y, (int32_t[]){0, 1, 1, 0}, (int32_t[]){0, 1, 1, 0}, PAD_CONSTANT, 0.25);
    y = build_pool(b, y, (Attributes){.pool = {.kind = POOL_MAX, .window = window_of(2, 2)}});
    y = build_pool(b, y, (Attributes){.pool = {.kind = POOL_AVERAGE, .window = window_of(7, 7)}});
    Shrunk shrunk = finish(b, build_softmax(b, dense(b, y, 5), -1), INT8, 2);
    for (int i = 0; i + 1 < shrunk.graph->nodes.count; i++)
        assert_int_equal(shrunk.graph->nodes.items[i]->outputs[0]->type, TYPE_I8);
    assert_int_equal(count_of(&shrunk, OP_LOOKUP, TYPE_I8), 2);
    assert_int_equal(count_of(&shrunk, OP_CONVERT, TYPE_I8), 1);
    assert_true(error_of(&shrunk) > 0 && error_of(&shrunk) < 0.015);
}

static void masks_and_normalisation_stay_float(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(4, 8));
    x = build_layer_norm(b, dense(b, x, 4), 1, 1e-5f);
    static const float mask[] = {0, 0, -1e9f, 0};
    Tensor *masked = build_binary(b, BINARY_ADD, dense(b, x, 4),
                                  build_constant(b, TYPE_F32, SHAPE(4), NO_QUANT, mask));
    Shrunk shrunk = finish(b, build_matmul(b, build_softmax(b, masked, -1), x, NO_QUANT), INT8, 0);
    assert_int_equal(count_of(&shrunk, OP_CONV, TYPE_I8), 2);
    assert_int_equal(count_of(&shrunk, OP_MATMUL, TYPE_I8), 1);
    assert_int_equal(count_of(&shrunk, OP_BINARY, TYPE_F32), 1);
    assert_true(error_of(&shrunk) < 0.03);
}

static void a_channel_of_tiny_weights_keeps_its_bias(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 2));
    static const float weights[] = {1e-30f, -1e-30f, 1, 0.5f}, bias[] = {1, 0};
    Tensor *y = build_dense(b, x, build_constant(b, TYPE_F32, SHAPE(2, 2), NO_QUANT, weights),
                            build_constant(b, TYPE_F32, SHAPE(2), NO_QUANT, bias), (Attributes){0});
    Shrunk shrunk = finish(b, y, INT8, 0);
    assert_true(error_of(&shrunk) < 0.01);
}

/* Nearest rounding to 5 bits leaves uniform weights 1/31 off, and the outputs likewise. */
static void rounding_uses_what_the_inputs_have_in_common(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(16, 32));
    Shrunk shrunk = finish(b, dense(b, x, 32), (ShrinkOptions){.loss = LOSS_HIGH}, 20);
    assert_int_equal(shrunk.widths.items[0].bits, 5);
    assert_true(error_of(&shrunk) < 0.3 / 31);
}

static void bits_go_to_the_layer_that_matters(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 32));
    Tensor *faint = build_binary_scalar(b, BINARY_MUL, dense(b, x, 32), 0.01);
    Tensor *y = build_binary(b, BINARY_ADD, faint, dense(b, x, 32));
    Shrunk shrunk = finish(b, y, (ShrinkOptions){.loss = LOSS_HIGH}, 0);
    assert_true(shrunk.widths.items[0].bits + 2 <= shrunk.widths.items[1].bits);
    assert_int_equal(shrunk.widths.items[0].bits + shrunk.widths.items[1].bits, 10);
}

/* Half the inputs of the second layer are 10,000 times the others, and its weights undo that. */
static void inputs_in_unlike_units_are_not_drowned(void **state) {
    const ShrinkOptions ways[] = {INT8, {.loss = LOSS_LOW}};
    static const float units[] = {1e4f, 1}, weights[] = {1e-4f, 1, -1e-4f, 1};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        Builder *b;
        Tensor *x = begin(*state, &b, SHAPE(1, 2));
        x = build_binary(b, BINARY_MUL, x, build_constant(b, TYPE_F32, SHAPE(2), NO_QUANT, units));
        x = build_dense(b, x, build_constant(b, TYPE_F32, SHAPE(2, 2), NO_QUANT, weights), NULL,
                        (Attributes){0});
        Shrunk shrunk = finish(b, dense(b, x, 4), ways[i], 0);
        assert_true(error_of(&shrunk) > 0 && error_of(&shrunk) < 0.02);
    }
}

static Tensor *by_channel(Builder *b, BinaryKind kind, Tensor *x, const float *values) {
    return build_binary(b, kind, x,
                        build_constant(b, TYPE_F32, SHAPE(shape_last(x->shape)), NO_QUANT, values));
}

static void features_stay_float_until_they_are_scaled(void **state) {
    static const float units[] = {1000, 1, 0.01f}, means[] = {300, 0, 0}, gains[] = {1e-3f, 1, 100};
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 3));
    x = by_channel(b, BINARY_MUL, x, units);
    x = by_channel(b, BINARY_MUL, by_channel(b, BINARY_SUB, x, means), gains);
    Shrunk shrunk = finish(b, dense(b, dense(b, x, 8), 4), INT8, 0);
    assert_int_equal(count_of(&shrunk, OP_CONV, TYPE_I8), 2);
    assert_true(error_of(&shrunk) < 0.02);
}

static void a_power_spectrum_stays_float_before_its_logarithm(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(4, 16));
    x = dense(b, x, 16);
    x = build_binary_scalar(b, BINARY_ADD, build_binary(b, BINARY_MUL, x, x), 1e-3);
    Shrunk shrunk = finish(b, dense(b, build_unary(b, UNARY_LOG, x), 4), INT8, 0);
    assert_true(count_of(&shrunk, OP_CONV, TYPE_I8) >= 1);
    assert_true(error_of(&shrunk) < 0.04);
}

static void what_depends_on_an_input_of_zeros_stays_float(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 8));
    Tensor *memory = build_input(b, "memory", TYPE_F32, x->shape, NO_QUANT);
    x = dense(b, x, 8);
    x = build_binary(b, BINARY_ADD, x, dense(b, memory, 8));
    Shrunk shrunk = finish(b, dense(b, x, 4), INT8, 0);
    assert_int_equal(count_of(&shrunk, OP_CONV, TYPE_I8), 1);
    assert_int_equal(shrunk.unvaried_inputs.count, 1);
    assert_string_equal(shrunk.unvaried_inputs.items[0], "memory");
}

static Tensor *boxes_and_scores(Region *region, Builder **b) {
    Tensor *x = begin(region, b, SHAPE(10, 8));
    Tensor *boxes = build_binary_scalar(*b, BINARY_MUL, dense(*b, x, 4), 300);
    Tensor *scores = build_unary(*b, UNARY_SIGMOID, dense(*b, x, 2));
    return build_concat(*b, (Tensor *[]){boxes, scores}, 2, 1);
}

static void scores_beside_boxes_need_a_float_output(void **state) {
    Builder *b;
    Tensor *y = boxes_and_scores(*state, &b);
    assert_true(finish(b, y, INT8, 0).deviations.items[0].loss < 0.05);
    ShrinkOptions options = INT8;
    LIST_PUSH(*state, options.output_types, TYPE_I8);
    y = boxes_and_scores(*state, &b);
    attempt(b, y, options, 0);
    assert_true(b->error->failed);
    assert_non_null(strstr(b->error->message, "--output-data-type float32"));
}

static void logits_with_a_wide_range_stay_float(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(1, 2));
    static const float weights[] = {1, 0, 0, 1}, bias[] = {900, 900};
    x = build_dense(b, x, build_constant(b, TYPE_F32, SHAPE(2, 2), NO_QUANT, weights),
                    build_constant(b, TYPE_F32, SHAPE(2), NO_QUANT, bias), (Attributes){0});
    Shrunk shrunk = finish(b, build_softmax(b, x, -1), INT8, 0);
    assert_true(error_of(&shrunk) < 0.01);
}

static void an_embedding_is_kept_in_int8(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(3));
    Tensor *rows =
        build_gather(b, constant(b, SHAPE(128, 32), 1), build_cast(b, x, TYPE_I32), 0, 0);
    Shrunk shrunk = finish(b, rows, (ShrinkOptions){.loss = LOSS_LOW}, 100);
    assert_int_equal(count_of(&shrunk, OP_GATHER, TYPE_I8), 1);
    assert_true(error_of(&shrunk) < 0.005);
}

static void recurrent_weights_shrink_too(void **state) {
    const ShrinkOptions ways[] = {INT8, {.loss = LOSS_HIGH}};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        Builder *b;
        Tensor *x = begin(*state, &b, SHAPE(5, 1, 8));
        Scan *scan = scan_begin(b, 5, false);
        Builder *body = scan_body(scan);
        Tensor *h = scan_carry(scan, build_filled(b, TYPE_F32, SHAPE(1, 8), NO_QUANT, 0));
        Tensor *sum = build_binary(body, BINARY_ADD, scan_slice(scan, x), dense(body, h, 8));
        scan_next(scan, h, build_unary(body, UNARY_TANH, sum));
        scan_end(scan);
        Shrunk shrunk = finish(b, scan_last(scan, h), ways[i], 0);
        assert_true(error_of(&shrunk) > 0 && error_of(&shrunk) < (i ? 0.04 : 0.004));
    }
}

static Tensor *gate_or_tanh(void *context, Builder *b, CellRole role, Tensor *x) {
    (void)context;
    return build_unary(b, role == CELL_GATE ? UNARY_SIGMOID : UNARY_TANH, x);
}

static Tensor *recurrent_layer(Builder *b, CellKind kind) {
    enum { STEPS = 12, FEATURES = 24, UNITS = 24 };
    Random random = {3};
    int32_t rows = UNITS * (kind == CELL_LSTM ? 4 : kind == CELL_GRU ? 3 : 1);
    Cell cell = {.kind = kind, .reset_after = kind == CELL_GRU};
    cell.weights = build_constant(b, TYPE_F32, SHAPE(rows, FEATURES), NO_QUANT,
                                  noise(b->region, &random, (int64_t)rows * FEATURES, 0.3f));
    cell.recurrent_weights = build_constant(b, TYPE_F32, SHAPE(rows, UNITS), NO_QUANT,
                                            noise(b->region, &random, (int64_t)rows * UNITS, 0.2f));
    cell.activate = gate_or_tanh;
    Recurrence run = {.steps = build_input(b, "x", TYPE_F32, SHAPE(STEPS, 1, FEATURES), NO_QUANT),
                      .sequence = true};
    return build_recurrent(b, &cell, &run);
}

static void recurrent_layers_compute_in_integers(void **state) {
    for (CellKind kind = CELL_SIMPLE; kind <= CELL_LSTM; kind++) {
        Error error = {0};
        Builder *b = builder_new(*state, &error);
        Shrunk shrunk = finish(b, recurrent_layer(b, kind), INT8, 0);
        const Outline *outline = outline_new(*state, shrunk.graph);
        int projections = 0;
        for (int n = 0; n < outline->nodes.count; n++) {
            const Node *node = outline->nodes.items[n];
            projections += node->op == OP_PROJECT;
            if (outline_in_loop(outline, node))
                assert_int_not_equal(node->outputs[0]->type, TYPE_F32);
        }
        assert_int_equal(projections, 2);
        assert_true(shrunk.deviations.items[0].loss < 0.015);
    }
}

static void int16_is_several_times_as_exact_as_int8(void **state) {
    double losses[2];
    for (int wide = 0; wide < 2; wide++) {
        Error error = {0};
        Random random = {4};
        Builder *b = builder_new(*state, &error);
        Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(6, 16), NO_QUANT);
        Tensor *weights = build_constant(b, TYPE_F32, SHAPE(16, 16), NO_QUANT,
                                         noise(b->region, &random, 256, 0.5f));
        x = build_layer_norm(b, build_dense(b, x, weights, NULL, (Attributes){0}), -1, 1e-5f);
        x = build_unary(b, UNARY_GELU, x);
        x = build_matmul(
            b, build_softmax(b, build_matmul(b, x, build_move_axis(b, x, 0, 1), NO_QUANT), -1), x,
            NO_QUANT);
        Shrunk shrunk =
            finish(b, x, (ShrinkOptions){.quantize = wide ? QUANTIZE_INT16 : QUANTIZE_INT8}, 0);
        for (int n = 0; n + 1 < shrunk.graph->nodes.count; n++)
            assert_int_equal(shrunk.graph->nodes.items[n]->outputs[0]->type,
                             wide ? TYPE_I16 : TYPE_I8);
        losses[wide] = shrunk.deviations.items[0].loss;
    }
    assert_true(losses[0] < 0.05 && losses[1] < losses[0] / 2);
}

/* Two conversions take longer than this layer. */
static void a_model_that_integers_would_slow_down_stays_float(void **state) {
    for (int never_slower = 0; never_slower < 2; never_slower++) {
        Error error = {0};
        Random random = {5};
        Builder *b = builder_new(*state, &error);
        Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, 64, 2), NO_QUANT);
        Tensor *weights =
            build_constant(b, TYPE_F32, SHAPE(2, 2), NO_QUANT, noise(b->region, &random, 4, 1));
        PlanOptions plan = {.target = target_find(*state, "cortex-m4", &error), .threads = 1};
        ShrinkOptions options = {QUANTIZE_INT8, .passes = &(PassOptions){.channel_multiple = 1},
                                 .plan = &plan, .never_slower = never_slower};
        Shrunk shrunk = finish(b, build_dense(b, x, weights, NULL, (Attributes){0}), options, 0);
        assert_int_equal(shrunk.kept_for_speed, never_slower);
        assert_int_equal(count_of(&shrunk, OP_CONV, TYPE_F32), never_slower);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_model_that_integers_would_slow_down_stays_float),
        TEST(recurrent_layers_compute_in_integers),
        TEST(int16_is_several_times_as_exact_as_int8),
        TEST(a_wild_sample_does_not_set_the_range),
        TEST(rare_sounds_among_silence_do),
        TEST(a_network_is_integer_between_two_conversions),
        TEST(masks_and_normalisation_stay_float),
        TEST(a_channel_of_tiny_weights_keeps_its_bias),
        TEST(rounding_uses_what_the_inputs_have_in_common),
        TEST(bits_go_to_the_layer_that_matters),
        TEST(inputs_in_unlike_units_are_not_drowned),
        TEST(features_stay_float_until_they_are_scaled),
        TEST(a_power_spectrum_stays_float_before_its_logarithm),
        TEST(what_depends_on_an_input_of_zeros_stays_float),
        TEST(scores_beside_boxes_need_a_float_output),
        TEST(logits_with_a_wide_range_stay_float),
        TEST(an_embedding_is_kept_in_int8),
        TEST(recurrent_weights_shrink_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
