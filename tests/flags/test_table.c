/* The table of flags, walked: a new row is tested without a new test. */
#include "flags/settings.h"
#include "support/harness.h"

static void assert_flags(Region *region, const char *names) {
    Strings words = split_text(region, names, " ");
    for (int i = 0; i < words.count; i++)
        assert_string_equal(flag_find(words.items[i])->name, words.items[i]);
}

static void rules_name_flags_that_exist(void **state) {
    for (const Rule *rule = rule_table; rule->commands; rule++) {
        assert_flags(*state, rule->flags);
        assert_flags(*state, rule->others);
    }
}

static void every_default_and_choice_parses(void **state) {
    for (const Flag *flag = flag_table; flag->name || flag->title; flag++) {
        Error error = {0};
        if (flag->fallback) setting_check(*state, &(Setting){flag, flag->fallback, NULL}, &error);
        Strings words = split_text(*state, flag->parse == parse_choice ? flag->value : "", "|");
        for (int i = 0; i < words.count && *words.items[i]; i++)
            setting_check(*state, &(Setting){flag, words.items[i], NULL}, &error);
        assert_no_error(&error);
    }
}

static const Options *parsed(Region *region, const char *name, const char *value) {
    return settings_parse(region, &(Setting){flag_find(name), value, NULL}, "load", &(Error){0});
}

/* A choice is stored by its position, so the words must follow the enum. */
static void choices_follow_their_enums(void **state) {
    for (Level level = 0; level < LEVEL_COUNT; level++)
        assert_int_equal(parsed(*state, "O", level_name(level))->compile.level, level);
    assert_int_equal(parsed(*state, "c", "high")->compile.compression, COMPRESSION_HIGH);
    assert_int_equal(parsed(*state, "c", "4")->compile.compression, COMPRESSION_LOW);
    assert_int_equal(parsed(*state, "c-api", "st-ai")->st.job.api, ST_AI);
    assert_int_equal(parsed(*state, "inputs-ch-position", "chlast")->compile.input_channels,
                     CHANNELS_LAST);
    assert_true(parsed(*state, "mode", "stm32")->validate.on_target);
    assert_true(parsed(*state, "code", "small")->compile.plan.small_code);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(rules_name_flags_that_exist),
                                       TEST(every_default_and_choice_parses),
                                       TEST(choices_follow_their_enums)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
