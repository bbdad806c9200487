/* Files as values: their contents and their paths. os/file.h reads and writes them. */
#pragma once

#include "base/error.h"
#include "base/region.h"

#include <stdint.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef LIST(const char *) Strings;

const char *path_join(Region *region, const char *folder, const char *name);
/* "a/b/c.txt" gives "a/b" and "c.txt"; the folder of a bare name is ".". */
const char *path_folder(Region *region, const char *path);
const char *path_name(Region *region, const char *path);

typedef struct {
    const char *name; /* within the folder */
    const void *data;
    size_t size;
} OutputFile;

typedef LIST(OutputFile) OutputFiles;
