#include "os/file.h"
#include "os/process.h"
#include "support/harness.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void arguments_are_not_interpreted(void **state) {
    Process process = process_run(*state, WORDS("echo", "$HOME; `id` *", "two  spaces"), ".", 60);
    assert_int_equal(process.end, PROCESS_SUCCEEDED);
    assert_string_equal(process.output, "$HOME; `id` * two  spaces\n");
}

static void each_ending_is_told_apart(void **state) {
    Process failed = process_run(*state, WORDS("sh", "-c", "echo why >&2; exit 3"), ".", 60);
    assert_int_equal(failed.end, PROCESS_FAILED);
    assert_string_equal(failed.output, "why\n");
    assert_int_equal(process_run(*state, WORDS("ingot-no-such-tool"), ".", 60).end,
                     PROCESS_MISSING);
    assert_int_equal(process_run(*state, WORDS("sleep", "600"), ".", 0.05).end, PROCESS_TIMED_OUT);
}

static void a_temporary_folder_goes_with_its_region(void **state) {
    Region *scope = region_child(*state);
    Error error = {0};
    const char *file = path_join(*state, temporary_folder(scope, &error), "made");
    const char *folder = path_folder(*state, file);
    assert_int_equal(process_run(scope, WORDS("touch", "made"), folder, 60).end, PROCESS_SUCCEEDED);
    assert_true(path_exists(file));
    region_free(scope);
    assert_false(path_exists(folder));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(arguments_are_not_interpreted),
                                       TEST(each_ending_is_told_apart),
                                       TEST(a_temporary_folder_goes_with_its_region)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
