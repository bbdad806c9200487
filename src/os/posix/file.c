#include "os/file.h"

#include "base/limits.h"
#include "base/text.h"
#include "os/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool system_failure(Error *error, const char *path, const char *action) {
    if (error->failed) return false;
    error_set(error, "%s: cannot %s: %s", path, action, strerror(errno));
    error_classify(error, ERROR_FILE);
    return false;
}

static void close_stream(void *stream) {
    fclose(stream);
}

static bool has_changed(FILE *stream, const struct stat *before) {
    struct stat now;
    return S_ISREG(before->st_mode) && fstat(fileno(stream), &now) == 0 &&
           now.st_size != before->st_size;
}

static bool read_stream(Region *region, FILE *stream, const char *path, Bytes *bytes,
                        Error *error) {
    struct stat status;
    if (fstat(fileno(stream), &status)) return system_failure(error, path, "read");
    if (S_ISDIR(status.st_mode)) return FAIL(error, "%s: is a folder, not a file", path);
    /* A pipe has no size, so the buffer grows until a read falls short of it. */
    uint8_t *data = NULL;
    size_t size = 0;
    for (size_t room = (size_t)status.st_size + 1; room <= LIMIT_FILE_BYTES + 1;
         room = 2 * room + 4096) {
        uint8_t *larger = region_alloc_aligned(region, room);
        data = size ? memcpy(larger, data, size) : larger;
        size += fread(data + size, 1, room - size, stream);
        if (ferror(stream)) return system_failure(error, path, "read");
        if (has_changed(stream, &status))
            return FAIL(error, "%s: changed while it was being read\n  try again once it is whole",
                        path);
        if (size < room) {
            *bytes = (Bytes){data, size};
            return true;
        }
    }
    return FAIL(error, "%s: is larger than the limit of %s bytes for a file", path,
                with_commas(region, LIMIT_FILE_BYTES));
}

bool file_read_to_replace(Region *region, const char *path, Bytes *bytes, Error *error) {
    Region *scope = region_child(region);
    FILE *stream = fopen(path, "rb");
    if (stream) region_defer(scope, close_stream, stream);
    bool ok = stream ? read_stream(region, stream, path, bytes, error)
                     : system_failure(error, path, "open");
    region_free(scope);
    if (!ok) error_classify(error, ERROR_FILE);
    return ok;
}

bool file_read(Region *region, const char *path, Bytes *bytes, Error *error) {
    if (sources_borrow(region, path, bytes)) return true;
    sources_add(region, path);
    return file_read_to_replace(region, path, bytes, error);
}

size_t file_peek(const char *path, void *start, size_t size) {
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!stream) return 0;
    size = fread(start, 1, size, stream);
    fclose(stream);
    return size;
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *path_real(Region *region, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? region_string(region, real, strlen(real)) : NULL;
}

bool paths_are_one_file(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

const char *path_inside(Region *region, const char *folder, const char *name, Error *error) {
    const char *path = path_join(region, folder, name);
    char root[PATH_MAX], real[PATH_MAX];
    bool climbs = name[0] == '/' || strncmp(name, "../", 3) == 0;
    if (!climbs && (!realpath(folder, root) || !realpath(path, real))) {
        system_failure(error, path, "open");
        return NULL;
    }
    const char *prefix = climbs ? "" : path_join(region, root, "");
    if (!climbs && strncmp(real, prefix, strlen(prefix)) == 0) return path;
    error_set(error,
              "'%s' lies outside the model's folder\n  put the file beside the model, and refer to "
              "it by its name",
              name);
    return NULL;
}

static void close_folder(void *folder) {
    closedir(folder);
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool folder_list(Region *region, const char *folder, Strings *names, Error *error) {
    Region *scope = region_child(region);
    DIR *stream = opendir(folder);
    if (!stream) return system_failure(error, folder, "open");
    region_defer(scope, close_folder, stream);
    *names = (Strings){0};
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            LIST_PUSH(region, *names, region_string(region, entry->d_name, strlen(entry->d_name)));
    region_free(scope);
    if (names->count) qsort(names->items, (size_t)names->count, sizeof *names->items, by_name);
    return true;
}

/* Permissions do not tell of a full or a virtual file system, so it is tried. */
bool folder_check_writable(Region *region, const char *folder, Error *error) {
    const char *nearest = *folder ? folder : ".";
    struct stat status;
    while (lstat(nearest, &status) && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = path_folder(region, nearest);
    char *trial = (char *)path_join(region, nearest, ".ingot-XXXXXX");
    if (!mkdtemp(trial)) return system_failure(error, folder, "write there");
    rmdir(trial);
    return true;
}

static bool make_folder(Region *region, const char *path, Error *error) {
    if (path_is_folder(path)) return true;
    const char *parent = path_folder(region, path);
    if (strcmp(parent, path) != 0 && !path_exists(parent) && !make_folder(region, parent, error))
        return false;
    return mkdir(path, 0777) == 0 || path_is_folder(path) ||
           system_failure(error, path, "create the folder");
}

static bool write_whole(const char *draft, const char *path, const OutputFile *file, Error *error) {
    unlink(draft);
    FILE *stream = fopen(draft, "wbx");
    if (!stream) return system_failure(error, path, "write");
    if ((file->size && fwrite(file->data, file->size, 1, stream) != 1) || fflush(stream))
        system_failure(error, path, "write");
    if (fclose(stream)) system_failure(error, path, "write");
    return !error->failed;
}

bool files_write(Region *region, const char *folder, const OutputFile *files, int count,
                 Error *error) {
    const char **drafts = NEW_ARRAY(region, const char *, count);
    const char **paths = NEW_ARRAY(region, const char *, count);
    for (int i = 0; i < count; i++) {
        paths[i] = path_join(region, folder, files[i].name);
        if (!sources_allow(region, paths[i], error)) return false;
    }
    for (int i = 0; i < count; i++) {
        const char *parent = path_folder(region, paths[i]);
        drafts[i] =
            region_format(region, "%s/.ingot-%ld-%p-%d", parent, (long)getpid(), (void *)paths, i);
        if (!make_folder(region, parent, error)) return false;
    }
    /* An interrupt waits until the folder holds either the old files or the new, and no draft. */
    sigset_t interrupts, before;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &interrupts, &before);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) ok = write_whole(drafts[i], paths[i], &files[i], error);
    for (int i = 0; ok && i < count; i++)
        ok = rename(drafts[i], paths[i]) == 0 || system_failure(error, paths[i], "write");
    for (int i = 0; !ok && i < count; i++) unlink(drafts[i]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}
