/* An error is a message for the user: the file, the place, the cause, and on a second line,
 * indented by two spaces, the way out. The first failure is kept; callers add the context. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

enum { ERROR_BYTES = 4095 };

/* In the order of ingot_code, which describes them. */
typedef enum {
    ERROR_OTHER,
    ERROR_OPTION,
    ERROR_FILE,
    ERROR_MODEL,
    ERROR_DATA,
    ERROR_COMPILE,
    ERROR_MEMORY,
    ERROR_CANCELLED
} ErrorKind;

typedef struct {
    bool failed;
    ErrorKind kind;
    char message[ERROR_BYTES];
} Error;

/* Records the message unless there is one already. */
void error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void error_vset(Error *error, const char *format, va_list arguments);
/* The same, as an expression that is false: `return FAIL(error, "...");`. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

/* Puts "context: " before the message, if there is one. */
void error_prefix(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Gives a failure its kind, unless it has one. */
void error_classify(Error *error, ErrorKind kind);
void error_clear(Error *error);
