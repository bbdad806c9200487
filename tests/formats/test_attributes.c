#include "formats/attributes.h"
#include "support/harness.h"

#include <string.h>

static Attrs *attrs_of(void **state, const char *text) {
    Attrs *a = attrs_new(builder_new(*state, NEW(*state, Error)));
    json_t *object = json_read(*state, (Bytes){(const uint8_t *)text, strlen(text)}, a->b->error);
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) attr_add_json(a, key, value);
    return a;
}

static void assert_refused(Attrs *a, const char *part) {
    assert_error(a->b->error, part);
    error_clear(a->b->error);
}

static void values_are_read_by_kind(void **state) {
    Attrs *a =
        attrs_of(state, "{n: 3.0, on: true, gain: 0.5, pads: [1, 2], mode: 'edge', none: []}");
    assert_int_equal(attr_int(a, "n", 0), 3);
    assert_int_equal(attr_int(a, "absent", 7), 7);
    assert_true(attr_flag(a, "on", false));
    assert_true(attr_real(a, "on", 0) == 1 && attr_real(a, "gain", 0) == 0.5f);
    assert_int_equal(attr_ints(a, "pads").at[1], 2);
    assert_true(attr_ints(a, "none").given && !attr_ints(a, "absent").given);
    assert_int_equal(attr_choice(a, "mode", "constant edge"), 1);
    assert_int_equal(attr_choice(a, "absent", "constant edge"), 0);
    attr_refuse_unread(a);
    assert_no_error(a->b->error);
}

static void a_wrong_value_is_quoted(void **state) {
    Attrs *a = attrs_of(state, "{gain: 0.5, pads: [1, 2], mode: 'ed', inner: {k: 1}}");
    attr_int(a, "gain", 0);
    assert_refused(a, "gain is 0.5, not a whole number");
    attr_int(a, "pads", 0);
    assert_refused(a, "pads is [1");
    attr_real(a, "inner", 0);
    assert_refused(a, "not a number");
    attr_texts(a, "pads");
    assert_refused(a, "not a list of strings");
    attr_choice(a, "mode", "constant edge");
    assert_refused(a, "these are: constant edge");
    attr_required(a, "axis");
    assert_refused(a, "'axis' is missing");
}

static void what_is_not_read_is_refused(void **state) {
    Attrs *a = attrs_of(state, "{hint_a: 1, hint_b: 'x', version: 2, seed: 5, slope: 3}");
    attr_settle(a, "hint_* version=2 seed absent=1");
    assert_no_error(a->b->error);
    assert_non_null(attr_find(a, "slope"));
    attr_refuse_unread(a);
    assert_refused(a, "attribute 'slope' is not supported (its value is 3)");
    attr_settle(a, "slope=1");
    assert_refused(a, "slope = 3 is not supported");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(values_are_read_by_kind),
        TEST(a_wrong_value_is_quoted),
        TEST(what_is_not_read_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
