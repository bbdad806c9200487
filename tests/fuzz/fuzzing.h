/* What the fuzz targets share. scripts/fuzz runs them. */
#pragma once

#include "os/file.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A region for one input, and the folder in which that input's files go. */
static inline Region *fuzz_region(const char **folder) {
    Region *region = region_new();
    *folder = getenv("INGOT_FUZZ_FOLDER");
    if (!region || !*folder) abort();
    return region;
}

static inline const char *fuzz_file(Region *region, const char *folder, const char *name,
                                    Bytes bytes) {
    Error error = {0};
    const char *path = path_join(region, folder, name);
    OutputFile file = {path_name(region, path), bytes.data, bytes.size};
    return files_write(region, path_folder(region, path), &file, 1, &error) ? path : NULL;
}
