#include "base/error.h"

#include <stdio.h>
#include <string.h>

void error_vset(Error *error, const char *format, va_list arguments) {
    if (error->failed) return;
    error->failed = true;
    if (vsnprintf(error->message, ERROR_BYTES, format, arguments) >= ERROR_BYTES)
        memcpy(error->message + ERROR_BYTES - sizeof "...", "...", sizeof "...");
    /* Messages quote names from untrusted files, which must not steer a terminal. */
    for (char *c = error->message; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7f) *c = '?';
}

void error_set(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, format, arguments);
    va_end(arguments);
}

void error_prefix(Error *error, const char *format, ...) {
    if (!error->failed) return;
    char context[ERROR_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    Error cause = *error;
    error_clear(error);
    error_set(error, "%s: %s", context, cause.message);
    error->kind = cause.kind;
}

void error_classify(Error *error, ErrorKind kind) {
    if (error->failed && error->kind == ERROR_OTHER) error->kind = kind;
}

void error_clear(Error *error) {
    error->failed = false;
    error->kind = ERROR_OTHER;
    error->message[0] = '\0';
}
