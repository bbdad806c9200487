/* Paths are kept, and not inodes: a file that is deleted during the work may pass its inode on to
 * one that the work writes. */
#include "base/sources.h"

#include "base/file.h"
#include "base/map.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct Sources {
    Region *region;
    Strings paths; /* absolute, since the current folder may change before a result is saved */
    Map listed;
} Sources;

void sources_watch(Region *region) {
    region_set_sources(region, region_copy(region, &(Sources){.region = region}, sizeof(Sources)));
}

static void list(Sources *sources, const char *path) {
    if (map_get(&sources->listed, path)) return;
    char *copy = region_string(sources->region, path, strlen(path));
    map_put(sources->region, &sources->listed, copy, copy);
    LIST_PUSH(sources->region, sources->paths, copy);
}

void sources_add(Region *region, const char *path) {
    Sources *sources = region_sources(region);
    char real[PATH_MAX];
    if (sources) list(sources, realpath(path, real) ? real : path);
}

void sources_inherit(Region *region, const Region *from) {
    Sources *sources = region_sources(region);
    const Sources *others = region_sources(from);
    for (int i = 0; sources && others && i < others->paths.count; i++)
        list(sources, others->paths.items[i]);
}

/* A path may pass through folders that writing would create, and leave them again by "..". */
static bool status_once_written(Region *region, const char *path, struct stat *status) {
    if (stat(path, status) == 0) return true;
    for (const char *up = path; (up = strstr(up, "/../")); up++) {
        const char *folder = region_string(region, path, (size_t)(up - path));
        if (!*folder || path_exists(folder)) continue;
        const char *left = path_folder(region, folder);
        bool stays = strcmp(path_name(region, folder), ".") == 0;
        return status_once_written(region, path_join(region, left, up + (stays ? 1 : 4)), status);
    }
    return false;
}

bool sources_allow(Region *region, const char *path, Error *error) {
    const Sources *sources = region_sources(region);
    struct stat target, source;
    if (!sources || !status_once_written(region, path, &target)) return true;
    for (int i = 0; i < sources->paths.count; i++)
        if (stat(sources->paths.items[i], &source) == 0 && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino)
            return FAIL(error,
                        "%s: would replace %s, which this command reads\n  write to another place, "
                        "or read from a copy",
                        path, sources->paths.items[i]);
    return true;
}
