#include "support/harness.h"

#include "passes/passes.h"
#include "support/running.h"

typedef enum {
    SAME,
    SHAPE_OF_INPUT,
    OPERATOR,
    ORDER_OF_OPERANDS,
    CONSTANT,
    NAME_OF_TENSOR,
    NAME_OF_OUTPUT,
    WHICH_OUTPUT,
    WHICH_UPDATE,
    CHANGE_COUNT
} Change;

static const Graph *graph_with(Region *region, Tensor *constant, Change change) {
    static const char *const names[] = {"x", "y", "z"};
    Error *error = NEW(region, Error);
    Builder *b = builder_new(region, error);
    Tensor *state = build_state(b, constant);
    Tensor *x =
        build_input(b, names[0], TYPE_F32, SHAPE(change == SHAPE_OF_INPUT ? 1 : 4), NO_QUANT);
    Tensor *first = change == ORDER_OF_OPERANDS
                        ? build_binary(b, BINARY_SUB, state, x)
                        : build_binary(b, change == OPERATOR ? BINARY_DIV : BINARY_SUB, x, state);
    if (change == CONSTANT) constant = build_filled(b, TYPE_F32, SHAPE(4), NO_QUANT, 3);
    Tensor *second = build_binary(b, BINARY_MUL, first, constant);
    if (change == NAME_OF_TENSOR) builder_name(first, names[2]);
    build_output(b, names[change == NAME_OF_OUTPUT ? 2 : 1],
                 change == WHICH_OUTPUT ? first : second);
    build_update(b, state, change == WHICH_UPDATE ? first : second);
    const Graph *graph = builder_finish(b);
    assert_no_error(error);
    return graph;
}

static Tensor *twos(Region *region) {
    return build_filled(builder_new(region, NEW(region, Error)), TYPE_F32, SHAPE(4), NO_QUANT, 2);
}

static void any_change_makes_it_no_copy(void **state) {
    Tensor *constant = twos(*state);
    const Graph *graph = graph_with(*state, constant, SAME);
    assert_true(graph_is_copy(graph, freeze(*state, graph, &(PassOptions){0}, &(Error){0})));
    for (Change change = SAME + 1; change < CHANGE_COUNT; change++) {
        assert_false(graph_is_copy(graph, graph_with(*state, constant, change)));
        assert_false(graph_is_copy(graph_with(*state, constant, change), graph));
    }
}

static void a_pass_is_kept_only_if_it_changed_something(void **state) {
    Error error = {0};
    Builder *b = builder_new(*state, &error);
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(4), NO_QUANT);
    build_output(b, "y",
                 build_binary(b, BINARY_MUL, x, build_parameter(b, "w", twos(*state), true)));
    const Graph *graph = builder_finish(b);
    const Graph *frozen = run_pass(freeze, *state, graph, &(PassOptions){0}, &error);
    assert_no_error(&error);
    assert_int_equal(frozen->nodes.items[0]->inputs[1]->role, ROLE_CONSTANT);
    assert_ptr_equal(run_pass(freeze, *state, frozen, &(PassOptions){0}, &error), frozen);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(any_change_makes_it_no_copy),
        TEST(a_pass_is_kept_only_if_it_changed_something),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
