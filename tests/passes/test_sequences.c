/* The passes and the integer operators of transformers and recurrent layers. */
#include "build/integer_layers.h"
#include "folding.h"
#include "support/running.h"

enum { SIDE = 6 };

/* The shapes of a gain and an offset, where a rank of 0 means none, and the axis of the means. */
static const Graph *keras_norm(Region *region, Shape gain, Shape offset, int axis, Shape spread) {
    Builder *b = builder_new(region, NEW(region, Error));
    Random random = {1};
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, SIDE, SIDE), NO_QUANT);
    Tensor *mean = build_reduce(b, REDUCE_MEAN, x, 1U << axis, true), *d = build_sub(b, x, mean);
    Tensor *variance = build_reduce(b, REDUCE_MEAN, build_mul(b, d, d), 1U << axis, false);
    Tensor *scale = build_unary(b, UNARY_RSQRT, build_binary_scalar(b, BINARY_ADD, variance, 0.1));
    scale = build_reshape(b, scale, spread);
    if (gain.rank) scale = build_mul(b, scale, random_floats(b, &random, gain));
    Tensor *rest = offset.rank
                       ? build_sub(b, random_floats(b, &random, offset), build_mul(b, mean, scale))
                       : build_mul(b, build_unary(b, UNARY_NEG, mean), scale);
    build_output(b, "y", build_add(b, build_mul(b, x, scale), rest));
    return apply_checked(b, fuse_normalising);
}

static void the_layer_norm_of_keras_becomes_one_operator(void **state) {
    Shape none = {0}, channels = SHAPE(SIDE), vectors = SHAPE(1, SIDE, 1);
    assert_int_equal(keras_norm(*state, none, none, 2, vectors)->nodes.count, 1);
    assert_int_equal(keras_norm(*state, none, channels, 2, vectors)->nodes.count, 2);
    assert_int_equal(keras_norm(*state, channels, channels, 2, vectors)->nodes.count, 3);
}

static void operands_along_another_axis_are_no_layer_norm(void **state) {
    Shape channels = SHAPE(SIDE), vectors = SHAPE(1, SIDE, 1);
    const Graph *others[] = {keras_norm(*state, vectors, channels, 2, vectors),
                             keras_norm(*state, channels, vectors, 2, vectors),
                             keras_norm(*state, channels, channels, 2, channels),
                             keras_norm(*state, channels, channels, 1, channels)};
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(count_nodes(others[i], OP_LAYER_NORM), 0);
}

static void a_positive_factor_goes_into_a_softmax(void **state) {
    for (int sign = -1; sign <= 1; sign += 2) {
        Builder *b = builder_new(*state, NEW(*state, Error));
        Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(3, 5), NO_QUANT);
        build_output(b, "y", build_softmax(b, build_binary_scalar(b, BINARY_DIV, x, 3 * sign), -1));
        assert_int_equal(count_nodes(apply_checked(b, fuse_normalising), OP_BINARY), sign < 0);
    }
}

static Tensor *with_number(Builder *b, BinaryKind kind, Tensor *x, float number, Quant quant) {
    Tensor *y = build_filled(b, TYPE_I8, SHAPE(1), (Quant){number / 255, INT8_MIN, NULL}, INT8_MAX);
    return kind == BINARY_SUB ? build_binary_quantized(b, kind, y, x, quant, NO_CLAMP)
                              : build_binary_quantized(b, kind, x, y, quant, NO_CLAMP);
}

static void arithmetic_with_numbers_is_one_table_or_none(void **state) {
    for (int subtracts = 0; subtracts < 2; subtracts++) {
        Builder *b = builder_new(*state, NEW(*state, Error));
        Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(40, 50), (Quant){0.1f, 3, NULL});
        if (subtracts) x = with_number(b, BINARY_SUB, x, 2, (Quant){0.1f, -9, NULL});
        if (subtracts) x = with_number(b, BINARY_ADD, x, 1, (Quant){0.1f, 3, NULL});
        build_output(b, "y", with_number(b, BINARY_MUL, x, 0.25f, (Quant){0.025f, 3, NULL}));
        const Graph *after = apply_checked(b, make_tables);
        assert_int_equal(after->nodes.count, 1);
        assert_int_equal(count_nodes(after, OP_LOOKUP), subtracts);
    }
}

static const Graph *integer_lstm(Region *region, bool reverse) {
    enum { STEPS = 7, BATCH = 2, FEATURES = 5, UNITS = 3 };
    Builder *b = builder_new(region, NEW(region, Error));
    Random random = {2};
    Quant bytes = {.scale = 1.0f / 128};
    IntegerLstm lstm = {.output = bytes};
    lstm.weights = random_constant(b, &random, TYPE_I8, SHAPE(4 * UNITS, FEATURES), bytes);
    lstm.recurrent_weights = random_constant(b, &random, TYPE_I8, SHAPE(4 * UNITS, UNITS), bytes);
    Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(STEPS, BATCH, FEATURES), bytes);
    Scan *scan = scan_begin(b, STEPS, reverse);
    Tensor *carried[2], *next[2];
    for (int i = 0; i < 2; i++)
        next[i] = carried[i] =
            scan_carry(scan, build_filled(b, i ? TYPE_I16 : TYPE_I8, SHAPE(BATCH, UNITS),
                                          i ? LSTM_SUMS_QUANT : bytes, 0));
    build_integer_lstm_step(scan_body(scan), &lstm, scan_slice(scan, x), next);
    for (int i = 0; i < 2; i++) scan_next(scan, carried[i], next[i]);
    scan_collect(scan, next[0]);
    scan_end(scan);
    build_output(b, "y", scan_stack(scan, next[0]));
    const Graph *graph = builder_finish(b);
    assert_no_error(b->error);
    return graph;
}

static void the_input_half_leaves_its_loop_if_there_is_room(void **state) {
    for (int reverse = 0; reverse < 2; reverse++) {
        Error error = {0};
        const Graph *before = integer_lstm(*state, reverse);
        const Graph *tight =
            hoist_projections(*state, before, &(PassOptions){.spare_bytes = 335}, &error);
        const Graph *roomy =
            hoist_projections(*state, before, &(PassOptions){.spare_bytes = 336}, &error);
        assert_no_error(&error);
        assert_int_equal(count_nodes(tight, OP_PROJECT), 0);
        assert_int_equal(count_nodes(roomy, OP_PROJECT), 1);
        PlanOptions plain = {.plain = true, .threads = 1};
        assert_same_results(*state, compile_graph(*state, before, "generic", plain, &error),
                            compile_graph(*state, roomy, "generic", plain, &error), 0);
    }
}

/* Against the float operator, from a spread of a few steps to the whole range. */
static void an_integer_layer_norm_rounds_the_real_one(void **state) {
    Random random = {3};
    for (int trial = 0; trial < 60; trial++) {
        Builder *b = builder_new(*state, NEW(*state, Error));
        Type type = trial % 2 ? TYPE_I16 : TYPE_I8;
        int32_t most = (int32_t)type_info(type)->highest, count = random_between(&random, 8, 600);
        int32_t spread = trial % 3 ? most : 3, centre = trial % 3 ? 0 : most - spread;
        void *values = builder_alloc(b, type, SHAPE(count));
        for (int32_t i = 0; i < count; i++)
            element_set(type, values, i, centre + random_between(&random, -spread - 1, spread));
        Tensor *x = build_constant(b, type, SHAPE(count), (Quant){.scale = 0.25f}, values);
        Tensor *gains = random_floats(b, &random, x->shape);
        Tensor *offsets = random_floats(b, &random, x->shape);
        Quant quant = {8.0f / (float)most, type == TYPE_I8 ? 5 : 0, NULL};
        Tensor *got = build_layer_norm_quantized(b, x, 0.01f, gains, offsets, quant);
        Tensor *real = build_binary_scalar(b, BINARY_SUB, build_dequantize(b, x), centre / 4.0);
        real = build_add(b, build_mul(b, build_layer_norm(b, real, -1, 0.01f), gains), offsets);
        assert_no_error(b->error);
        /* Of int16, at a gain of 4: the deviations' 12 fraction bits lose two steps, and the 15
         * bits of their factor one. */
        double allowed = type == TYPE_I8 ? 0.51 : 3.6;
        for (int32_t i = 0; i < count; i++) {
            double wanted = tensor_real(real, i) / quant.scale + quant.zero;
            assert_true(fabs(tensor_stored(got, i) - fmin(fmax(wanted, -most - 1), most)) <
                        allowed);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_layer_norm_of_keras_becomes_one_operator),
                                       TEST(operands_along_another_axis_are_no_layer_norm),
                                       TEST(a_positive_factor_goes_into_a_softmax),
                                       TEST(arithmetic_with_numbers_is_one_table_or_none),
                                       TEST(the_input_half_leaves_its_loop_if_there_is_room),
                                       TEST(an_integer_layer_norm_rounds_the_real_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
