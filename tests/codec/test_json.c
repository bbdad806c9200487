#include "support/harness.h"

#include "base/text.h"
#include "codec/json.h"

#include <math.h>
#include <string.h>

static Bytes bytes_of(const char *text) {
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

static json_t *parsed(Region *region, const char *text) {
    Error error = {0};
    json_t *value = json_read(region, bytes_of(text), &error);
    assert_no_error(&error);
    return value;
}

static void assert_refused(Region *region, const char *text, const char *part) {
    Error error = {0};
    assert_null(json_read(region, bytes_of(text), &error));
    assert_error(&error, part);
}

static void dialects_mean_what_strict_json_does(void **state) {
    static const char *const pairs[][2] = {
        {"export default {a: [1, 2,], /* } */ $b : 'x\"\\'', // ]\n};\n",
         "{\"a\": [1, 2], \"$b\": \"x\\\"'\"}"},
        {"module.exports={a:!0,b:!1,c:.5,d:-.5e1,NaN:undefined}",
         "{\"a\": true, \"b\": false, \"c\": 0.5, \"d\": -5.0, \"NaN\": null}"},
        {"\xef\xbb\xbf[\"// a, ]\", \"\\\\\", \"\\\"\", NaN]",
         "[\"// a, ]\", \"\\\\\", \"\\\"\", \"NaN\"]"},
        {"[340282366920938463463374607431768211456]", "[3.402823669209385e38]"},
    };
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        json_t *strict = json_hold(*state, json_loads(pairs[i][1], 0, NULL));
        assert_true(json_equal(parsed(*state, pairs[i][0]), strict));
    }
}

static void infinity_is_infinite_as_a_float(void **state) {
    json_t *list = parsed(*state, "[Infinity, -Infinity]");
    assert_true((float)json_number_value(json_array_get(list, 0)) == INFINITY);
    assert_true((float)json_number_value(json_array_get(list, 1)) == -INFINITY);
}

static void faults_are_placed_by_line(void **state) {
    assert_refused(*state, "// one\n{/* two\n*/ a:\n run()}", "line 4: bad JSON");
    assert_refused(*state, "[1 2]", "line 1");
    assert_refused(*state, "{\"a\": \"cut sho", "bad JSON");
    assert_refused(*state, "", "bad JSON");
    assert_false(json_starts_object(bytes_of("")));
    assert_false(json_starts_object(bytes_of("export [")));
    assert_true(json_starts_object(bytes_of("/**/ export default\n{")));
}

static void too_many_tokens_are_refused(void **state) {
    Text text = text_new(*state);
    text_add(&text, "[");
    for (int i = 0; i < LIMIT_JSON_TOKENS; i++) text_add(&text, "{},");
    assert_refused(*state, text.data, "limit of 2,000,000");
}

static void whole_numbers_and_excerpts(void **state) {
    json_t *list = parsed(*state, "[3.0, 3.5, 1e30, '3']");
    int64_t number = 0;
    assert_true(json_to_int(json_array_get(list, 0), &number));
    assert_int_equal(number, 3);
    for (size_t i = 1; i < 5; i++) assert_false(json_to_int(json_array_get(list, i), &number));
    assert_string_equal(json_excerpt(*state, list), "[3.0, 3.5, 1e30, \"3\"]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(dialects_mean_what_strict_json_does), TEST(infinity_is_infinite_as_a_float),
        TEST(faults_are_placed_by_line),           TEST(too_many_tokens_are_refused),
        TEST(whole_numbers_and_excerpts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
