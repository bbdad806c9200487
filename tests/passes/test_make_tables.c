#include "passes/folding.h"

static const Quant in = {.scale = 0.05f, .zero = 7}, out = {.scale = 0.03f, .zero = -90};

static Tensor *some_table(Builder *b, Tensor *x, uint64_t seed) {
    Tensor *values =
        random_like(b, &(Random){seed}, &(Tensor){.type = TYPE_I8, .shape = SHAPE(256)});
    return build_lookup(b, x, tensor_data(values), (Quant){.scale = 1.0f / 256, .zero = -128});
}

static Tensor *combined(Builder *b, BinaryKind kind, Tensor *x, Tensor *y) {
    return build_node(b, OP_BINARY, &(Attributes){.binary = kind, .quant = out}, (Tensor *[]){x, y},
                      2);
}

static void a_chain_on_one_value_is_one_table(void **state) {
    Error error = {0};
    Builder *b = builder_new(*state, &error);
    Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(1, 40, 50), in);
    Tensor *y = combined(b, BINARY_MUL, x, some_table(b, x, 1));
    y = combined(b, BINARY_SUB, build_filled(b, TYPE_I8, SHAPE(1, 1), in, 30), y);
    build_output(b, "y", some_table(b, build_quantize(b, y, TYPE_I8, in, false), 2));
    const Graph *graph = apply_checked(b, make_tables);
    assert_int_equal(graph->nodes.count, 1);
    assert_int_equal(count_nodes(graph, OP_LOOKUP), 1);
}

static void other_operands_and_other_readers_stop_it(void **state) {
    Error error = {0};
    Builder *b = builder_new(*state, &error);
    Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(1, 40, 50), in), *shared = some_table(b, x, 1);
    Tensor *vector =
        random_like(b, &(Random){3}, &(Tensor){.type = TYPE_I8, .shape = SHAPE(50), .quant = in});
    build_output(b, "a", combined(b, BINARY_MUL, x, shared));
    build_output(b, "b", combined(b, BINARY_ADD, shared, vector));
    assert_int_equal(count_nodes(apply_checked(b, make_tables), OP_BINARY), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_chain_on_one_value_is_one_table),
                                       TEST(other_operands_and_other_readers_stop_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
