#include "support/harness.h"

#include "os/process.h"

#include <string.h>

int harness_open(void **state) {
    *state = region_new();
    return *state == NULL;
}

int harness_close(void **state) {
    region_free(*state);
    return 0;
}

void assert_no_error(const Error *error) {
    if (error->failed) fail_msg("%s", error->message);
}

void assert_error(const Error *error, const char *part) {
    if (!error->failed) fail_msg("no error, where '%s' was expected", part);
    if (!strstr(error->message, part)) fail_msg("'%s' is not in: %s", part, error->message);
}

const char *scratch_folder(Region *region) {
    Error error = {0};
    const char *path = temporary_folder(region, &error);
    assert_no_error(&error);
    return path;
}
