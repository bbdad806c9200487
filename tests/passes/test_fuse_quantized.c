/* Each graph is run before and after the pass, so the float nodes are the reference. */
#include "support/harness.h"

#include "base/random.h"
#include "build/compose.h"
#include "passes/fuse_quantized.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

static const Quant IN = {.scale = 0.05f, .zero = 3}, OUT = {.scale = 0.08f, .zero = -9};

static Tensor *begin(Region *region, Builder **b, Shape shape) {
    *b = builder_new(region, NEW(region, Error));
    return build_dequantize(*b, build_input(*b, "x", TYPE_I8, shape, IN));
}

/* On a constant input, the builder computes every node. */
static const Tensor *result_of(Region *region, const Graph *graph) {
    Error error = {0};
    Rewrite *r = rewrite_begin(region, graph, NULL, NULL, &error);
    const Tensor *x = graph->inputs.items[0].tensor;
    int8_t *values = builder_alloc(r->b, TYPE_I8, x->shape);
    Random random = {5};
    for (int64_t i = 0; i < tensor_count(x); i++)
        values[i] = (int8_t)(i % 401 ? random_between(&random, -128, 20) : 127);
    r->mapped[x->id] = build_constant(r->b, TYPE_I8, x->shape, IN, values);
    rewrite_nodes(r);
    assert_no_error(&error);
    return rewrite_mapped(r, graph->outputs.items[0].tensor);
}

/* Gives the number of float nodes that are left. */
static int fuse(Builder *b, Tensor *y, Quant quant, bool ties_to_even, int steps) {
    build_output(b, "y", build_quantize(b, y, TYPE_I8, quant, ties_to_even));
    const Graph *before = builder_finish(b);
    assert_no_error(b->error);
    const Graph *after = fuse_quantized(b->region, before, NULL, b->error);
    assert_no_error(b->error);
    const Tensor *want = result_of(b->region, before), *got = result_of(b->region, after);
    assert_true(quant_equal(got->quant, quant));
    for (int64_t i = 0; i < tensor_count(want); i++)
        assert_true(fabs(tensor_stored(got, i) - tensor_stored(want, i)) <= steps);
    int floats = 0;
    for (int n = 0; n < after->nodes.count; n++)
        floats += after->nodes.items[n]->outputs[0]->type == TYPE_F32;
    return floats;
}

static void a_long_softmax_is_an_integer_one(void **state) {
    Builder *b;
    Tensor *x = begin(*state, &b, SHAPE(2, 3000));
    assert_int_equal(fuse(b, build_softmax(b, x, -1), softmax_quant(TYPE_I8), true, 1), 0);
}

static void tables_and_padding_are_exact(void **state) {
    for (int ties_to_even = 0; ties_to_even < 2; ties_to_even++) {
        Builder *b;
        Tensor *x = begin(*state, &b, SHAPE(30, 20));
        x = build_binary(b, BINARY_MUL, x, build_unary(b, UNARY_TANH, x));
        x = build_pad(b, x, (int32_t[]){1, 0}, (int32_t[]){0, 2}, PAD_CONSTANT, 1.5);
        assert_int_equal(fuse(b, x, OUT, ties_to_even, 0), 0);
    }
}

static void a_form_that_may_be_a_step_off_is_not_for_tflite(void **state) {
    for (int ties_to_even = 0; ties_to_even < 2; ties_to_even++) {
        Builder *b;
        Tensor *x = begin(*state, &b, SHAPE(20, 20));
        x = build_binary_quantized(b, BINARY_ADD, x, build_move_axis(b, x, 0, 1), NO_QUANT,
                                   CLAMP(-6, 0));
        assert_int_equal(fuse(b, x, OUT, ties_to_even, ties_to_even) == 0, ties_to_even);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_long_softmax_is_an_integer_one),
        TEST(tables_and_padding_are_exact),
        TEST(a_form_that_may_be_a_step_off_is_not_for_tflite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
