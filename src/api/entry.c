#include "api/entry.h"

#include "os/sources.h"
#include "os/system.h"

#include <stdio.h>

static void *guarded(Region *region, Work *work, const void *arguments, Error *error) {
    jmp_buf escape;
    if (setjmp(escape)) {
        error_clear(error);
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
    if (error)
        snprintf(error->message, sizeof error->message, "%s",
                 cause.failed ? cause.message : "out of memory");
    return NULL;
}

const char *ingot_version(void) {
    return INGOT_VERSION;
}
