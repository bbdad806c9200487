#include "api/entry.h"

#include "os/sources.h"
#include "os/system.h"
#include "st/st.h"

#include <stdio.h>

_Static_assert((int)ERROR_CANCELLED == (int)INGOT_ERROR_CANCELLED, "the two lists are one");
/* Callers allocate an ingot_error, so it cannot grow. Its code is the byte after any message. */
_Static_assert(sizeof(ingot_error) == ERROR_BYTES + 1, "one byte is left for the code");

static void *guarded(Region *region, Work *work, const void *arguments, Error *error) {
    jmp_buf escape;
    if (setjmp(escape)) {
        if (error->kind != ERROR_CANCELLED) error_clear(error);
        return NULL;
    }
    region_set_escape(region, &escape);
    sources_watch(region);
    return work(region, arguments, error);
}

void *api_enter(Work *work, const void *arguments, ingot_error *error) {
    Error cause;
    error_clear(&cause);
    void *locale = locale_make_plain();
    Region *region = locale ? region_new() : NULL;
    void *handle = region ? guarded(region, work, arguments, &cause) : NULL;
    locale_restore(locale);
    if (handle && !cause.failed) {
        region_set_escape(region, NULL);
        return handle;
    }
    region_free(region);
    if (!cause.failed) cause = (Error){true, ERROR_MEMORY, "out of memory"};
    if (error) {
        snprintf(error->message, ERROR_BYTES, "%s", cause.message);
        error->message[ERROR_BYTES] = (char)cause.kind;
    }
    return NULL;
}

ingot_code ingot_error_code(const ingot_error *error) {
    return (ingot_code)error->message[ERROR_BYTES];
}

void api_cancel(Region *region, Error *error) {
    *error = (Error){true, ERROR_CANCELLED, "cancelled"};
    region_exhausted(region);
}

const char *ingot_version(void) {
    return INGOT_VERSION;
}

const char *ingot_st_version(void) {
    return ST_VERSION_LINE "\n   STM32CubeAI 10." ST_MINOR ".0";
}
