#include "base/file.h"

#include <libgen.h>
#include <string.h>

const char *path_join(Region *region, const char *folder, const char *name) {
    size_t length = strlen(folder);
    return region_format(region, "%s%s%s", folder, !length || folder[length - 1] == '/' ? "" : "/",
                         name);
}

const char *path_folder(Region *region, const char *path) {
    return dirname(region_string(region, path, strlen(path)));
}

const char *path_name(Region *region, const char *path) {
    return basename(region_string(region, path, strlen(path)));
}
