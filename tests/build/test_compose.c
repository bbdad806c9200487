/* Composed operations on small constants, against answers worked out as NumPy defines them. */
#include "build/compose.h"
#include "ops/table.h"
#include "support/harness.h"
#include "support/running.h"

#define VALUES(...) (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))

static Builder *new_builder(void **state) {
    return builder_new(*state, NEW(*state, Error));
}

static Tensor *array(Builder *b, Type type, Shape shape, const double *values, int count) {
    void *data = builder_alloc(b, type, shape);
    for (int i = 0; i < count; i++) element_set(type, data, i, values[i]);
    return build_constant(b, type, shape, NO_QUANT, data);
}

/* 0, 1, 2 and so on. */
static Tensor *counting(Builder *b, Shape shape) {
    return build_reshape(b, build_cast(b, build_iota(b, shape_count(shape)), TYPE_F32), shape);
}

static void assert_array(Builder *b, const Tensor *x, Shape shape, const double *values,
                         int count) {
    assert_no_error(b->error);
    assert_string_equal(shape_text(b->region, x->shape), shape_text(b->region, shape));
    assert_int_equal(tensor_count(x), count);
    for (int i = 0; i < count; i++)
        if (element_get(x->type, tensor_data(x), i) != values[i])
            fail_msg("element %d is %g, not %g", i, element_get(x->type, tensor_data(x), i),
                     values[i]);
}

static void assert_refused(Builder *b, const char *part) {
    assert_error(b->error, part);
    error_clear(b->error);
}

static void data_moves(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(2, 3));
    assert_array(b, build_move_axis(b, x, 0, 1), SHAPE(3, 2), VALUES(0, 3, 1, 4, 2, 5));
    assert_array(b, build_slice_python(b, x, -1, -1, INT64_MIN, -2), SHAPE(2, 2),
                 VALUES(2, 0, 5, 3));
    assert_array(b, build_tile(b, x, 1, 2), SHAPE(2, 6),
                 VALUES(0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5));
    assert_array(b, build_repeat(b, x, 0, 2), SHAPE(4, 3),
                 VALUES(0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5));
    assert_array(b, build_stack(b, (Tensor *[]){x, build_reverse(b, x, 0)}, 2, -1), SHAPE(2, 3, 2),
                 VALUES(0, 3, 1, 4, 2, 5, 3, 0, 4, 1, 5, 2));
    assert_array(b, build_depth_to_space(b, counting(b, SHAPE(1, 1, 1, 8)), 2, true),
                 SHAPE(1, 2, 2, 2), VALUES(0, 4, 1, 5, 2, 6, 3, 7));
    assert_int_equal(tensor_count(build_slice_python(b, x, 0, 5, 9, 1)), 0);
}

static void pads_of_every_mode(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(3));
    const int32_t four[] = {4}, one[] = {1}, minus[] = {-1};
    assert_array(b, build_pad(b, x, four, one, PAD_REFLECT, 0), SHAPE(8),
                 VALUES(0, 1, 2, 1, 0, 1, 2, 1));
    assert_array(b, build_pad(b, x, four, one, PAD_SYMMETRIC, 0), SHAPE(8),
                 VALUES(2, 2, 1, 0, 0, 1, 2, 2));
    assert_array(b, build_pad(b, x, four, one, PAD_WRAP, 0), SHAPE(8),
                 VALUES(2, 0, 1, 2, 0, 1, 2, 0));
    assert_array(b, build_pad(b, x, one, four, PAD_EDGE, 0), SHAPE(8),
                 VALUES(0, 0, 1, 2, 2, 2, 2, 2));
    assert_array(b, build_pad(b, x, minus, one, PAD_CONSTANT, 9), SHAPE(3), VALUES(1, 2, 9));
}

static void padding_of_many_laps_takes_few_nodes(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(3));
    const int32_t nine[] = {9}, thirteen[] = {13}, none[] = {0}, many[] = {100000};
    assert_array(b, build_pad(b, x, nine, none, PAD_REFLECT, 0), SHAPE(12),
                 VALUES(1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2));
    assert_array(b, build_pad(b, x, none, thirteen, PAD_SYMMETRIC, 0), SHAPE(16),
                 VALUES(0, 1, 2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0, 1, 2, 2));
    assert_array(b, build_pad(b, x, thirteen, none, PAD_WRAP, 0), SHAPE(16),
                 VALUES(2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2));
    build_pad(b, build_input(b, "x", TYPE_F32, SHAPE(3), NO_QUANT), many, many, PAD_REFLECT, 0);
    assert_no_error(b->error);
    assert_in_range(b->graph->nodes.count, 1, 30);
}

static void a_single_mirror_fits_its_axis(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(3));
    const int32_t none[] = {0}, two[] = {2}, three[] = {3}, four[] = {4};
    assert_array(b, build_pad_once(b, x, two, none, PAD_REFLECT, 0), SHAPE(5),
                 VALUES(2, 1, 0, 1, 2));
    assert_array(b, build_pad_once(b, x, none, three, PAD_SYMMETRIC, 0), SHAPE(6),
                 VALUES(0, 1, 2, 2, 1, 0));
    build_pad_once(b, x, three, none, PAD_REFLECT, 0);
    assert_refused(b, "too short to mirror 3 elements");
    build_pad_once(b, x, none, four, PAD_SYMMETRIC, 0);
    assert_refused(b, "too short to mirror 4 elements");
}

static void padding_with_a_run_time_value_stores_no_mask(void **state) {
    Builder *b = new_builder(state);
    Tensor *value = build_input(b, "value", TYPE_F32, SHAPE(1), NO_QUANT);
    Tensor *x = build_pad_with(b, counting(b, SHAPE(2, 2)), (int32_t[]){1, -1},
                               (int32_t[]){0, 1000}, value);
    build_output(b, "y", x);
    const Program *program =
        compile_graph(*state, builder_finish(b), "generic", (PlanOptions){0}, b->error);
    assert_no_error(b->error);
    assert_in_range(program->weights_bytes, 0, 64);
    int64_t count;
    const double *y = run_seeded(*state, program, 1, &count);
    assert_int_equal(count, 3 * 1001);
    assert_true(y[0] != 0);
    for (int i = 0; i < count; i++) assert_true(y[i] == (i == 1001 ? 1 : i == 2002 ? 3 : y[0]));
}

static void indexing(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(2, 3)),
           *at = array(b, TYPE_I64, SHAPE(2, 2), VALUES(1, -1, 0, 1));
    assert_array(b, build_gather(b, x, at, 1, 0), SHAPE(2, 2, 2), VALUES(1, 2, 0, 1, 4, 5, 3, 4));
    assert_array(b, build_gather(b, x, at, 1, 1), SHAPE(2, 2), VALUES(1, 2, 3, 4));
    assert_array(b, build_gather_elements(b, x, at, 1), SHAPE(2, 2), VALUES(1, 2, 3, 4));
    assert_array(b, build_gather_nd(b, x, at, 0), SHAPE(2), VALUES(5, 1));
    assert_array(b, build_scatter_nd(b, x, at, array(b, TYPE_F32, SHAPE(2), VALUES(10, 20)), true),
                 SHAPE(2, 3), VALUES(0, 21, 2, 3, 4, 15));
    assert_array(b, build_top_k(b, array(b, TYPE_F32, SHAPE(5), VALUES(1, 7, 3, 7, 5)), 3),
                 SHAPE(3), VALUES(1, 3, 4));
    build_gather(b, x, array(b, TYPE_I32, SHAPE(1), VALUES(3)), 1, 0);
    assert_refused(b, "index 3 lies outside");
}

static void integer_division_never_traps(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = array(b, TYPE_I32, SHAPE(4), VALUES(-7, 7, 5, INT32_MIN)),
           *y = array(b, TYPE_I32, SHAPE(4), VALUES(2, -2, 0, -1));
    assert_array(b, build_binary(b, BINARY_DIV, x, y), SHAPE(4), VALUES(-3, -3, 0, INT32_MIN));
    assert_array(b, build_binary(b, BINARY_FLOOR_DIV, x, y), SHAPE(4),
                 VALUES(-4, -4, 0, INT32_MIN));
    assert_array(b, build_binary(b, BINARY_FLOOR_MOD, x, y), SHAPE(4), VALUES(1, -1, 0, 0));
    assert_array(b, build_binary(b, BINARY_REMAINDER, x, y), SHAPE(4), VALUES(-1, 1, 0, 0));
}

static void conversions_round_and_saturate(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = array(b, TYPE_F32, SHAPE(5), VALUES(0.25, -0.75, 1e30, -INFINITY, NAN));
    Quant quant = {0.5f, 3, NULL};
    assert_array(b, build_quantize(b, x, TYPE_I8, quant, false), SHAPE(5),
                 VALUES(4, 1, 127, -128, 3));
    assert_array(b, build_quantize(b, x, TYPE_U8, quant, true), SHAPE(5), VALUES(3, 1, 255, 0, 3));
    assert_array(b, build_cast(b, x, TYPE_I32), SHAPE(5), VALUES(0, 0, INT32_MAX, INT32_MIN, 0));
}

static void reductions_and_products(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(2, 3, 2));
    assert_array(b, build_reduce(b, REDUCE_SUM, x, 5, false), SHAPE(3), VALUES(14, 22, 30));
    assert_array(b, build_reduce(b, REDUCE_MEAN, x, 3, true), SHAPE(1, 1, 2), VALUES(5, 6));
    assert_array(b, build_cumulative_sum(b, counting(b, SHAPE(5)), 0, true, true), SHAPE(5),
                 VALUES(10, 9, 7, 4, 0));
    assert_array(b, build_matmul(b, x, counting(b, SHAPE(2)), NO_QUANT), SHAPE(2, 3),
                 VALUES(1, 3, 5, 7, 9, 11));
    assert_array(b, build_matmul(b, counting(b, SHAPE(1, 3)), x, NO_QUANT), SHAPE(2, 1, 2),
                 VALUES(10, 13, 28, 31));
}

static void a_conv_and_its_matrix_form_agree(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = counting(b, SHAPE(1, 4, 3, 4)), *weights = counting(b, SHAPE(6, 3, 2, 2));
    Attributes attributes = {
        .conv = {.window = {{3, 2}, {2, 1}, {1, 2}, {1, 0}, {0, 1}}, .groups = 2}};
    for (OpKind op = OP_CONV; op <= OP_CONV_TRANSPOSE; op++) {
        const Tensor *direct = build_node(b, op, &attributes, (Tensor *[]){x, weights}, 2);
        const Tensor *product = build_conv_as_matmul(b, op, x, weights, NULL, attributes);
        assert_no_error(b->error);
        assert_true(shape_equal(direct->shape, product->shape));
        assert_memory_equal(tensor_data(direct), tensor_data(product),
                            (size_t)tensor_bytes(direct));
    }
}

static void needless_nodes_are_never_made(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = build_input(b, "x", TYPE_U8, SHAPE(1, 4, 6), (Quant){0.5f, 3, NULL});
    assert_ptr_equal(build_to_unsigned(b, build_to_signed(b, x)), x);
    assert_ptr_equal(build_move_axis(b, build_move_axis(b, x, 1, 2), 2, 1), x);
    assert_ptr_equal(
        build_slice(b, build_concat(b, (Tensor *[]){build_reverse(b, x, 1), x}, 2, 2), 2, 6, 6, 1),
        x);
    build_output(b, "y", build_slice(b, build_reverse(b, x, 2), 2, 1, 2, 2));
    assert_string_equal(
        graph_dump(b->region, builder_finish(b)),
        "input %0 'x' -> uint8[1, 4, 6] scale=0.5 zero=3\n"
        "%6 = copy %0 axis=0,1,2 start=0,0,4 step=1,1,-2 -> uint8[1, 4, 2] scale=0.5 zero=3\n"
        "output %6 'y' -> uint8[1, 4, 2] scale=0.5 zero=3\n");
}

static void faults_and_limits_are_named(void **state) {
    Builder *b = new_builder(state);
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, 4, 4, 3), NO_QUANT);
    build_binary(b, BINARY_ADD, x, counting(b, SHAPE(2)));
    assert_refused(b, "add cannot take float32[1, 4, 4, 3] and float32[2]");
    build_reshape(b, x, SHAPE(5, -1));
    assert_refused(b, "cannot reshape");
    build_conv(b, x, counting(b, SHAPE(2, 5, 5, 3)), NULL,
               (Attributes){.conv = {.window = window_of(5, 5), .groups = 1}});
    assert_refused(b, "leaves nothing");
    build_tile(b, x, 1, INT64_MAX);
    assert_refused(b, "past the limit");
    scan_begin(b, LIMIT_TRIPS + 1, false);
    assert_refused(b, "more often than the limit");
    Tensor *large = build_filled(b, TYPE_F32, SHAPE(2048, 2048), NO_QUANT, 1);
    build_matmul(b, large, large, NO_QUANT);
    assert_refused(b, "takes more than the limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(data_moves),
        TEST(pads_of_every_mode),
        TEST(padding_of_many_laps_takes_few_nodes),
        TEST(a_single_mirror_fits_its_axis),
        TEST(padding_with_a_run_time_value_stores_no_mask),
        TEST(indexing),
        TEST(integer_division_never_traps),
        TEST(conversions_round_and_saturate),
        TEST(reductions_and_products),
        TEST(a_conv_and_its_matrix_form_agree),
        TEST(needless_nodes_are_never_made),
        TEST(faults_and_limits_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
