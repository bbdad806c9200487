/* This program's fread cuts the file short first, as another process might. */
#include "support/harness.h"

#include "os/file.h"

#include <stdio.h>
#include <unistd.h>

static const char *victim;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
size_t fread(void *data, size_t size, size_t count, FILE *stream) {
    if (victim) assert_int_equal(truncate(victim, 3), 0);
    ssize_t bytes = read(fileno(stream), data, size * count);
    return bytes > 0 ? (size_t)bytes / size : 0;
}

static void a_file_that_shrinks_while_it_is_read_is_an_error(void **state) {
    const char *folder = scratch_folder(*state);
    Error error = {0};
    assert_true(files_write(*state, folder, &(OutputFile){"x.csv", "1,2\n3,4\n", 8}, 1, &error));
    victim = path_join(*state, folder, "x.csv");
    assert_false(file_read(*state, victim, &(Bytes){0}, &error));
    victim = NULL;
    assert_error(&error, "x.csv: changed while it was being read");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_file_that_shrinks_while_it_is_read_is_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
