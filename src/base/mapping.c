// NOLINTNEXTLINE(bugprone-reserved-identifier): for anonymous mappings and madvise
#define _DEFAULT_SOURCE
#include "base/mapping.h"

#include "base/arithmetic.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The list is searched for every constant, so files past this many are read. */
enum { MOST_LISTED = 256 };
/* So that little is lost if the memory is sparsely used after all. */
enum { MOST_PAGED_IN = 8 << 20 };

static void unmap(void *mapping) {
    const Bytes *bytes = mapping;
    munmap((void *)bytes->data, bytes->size + 1);
}

/* 0 for what cannot be mapped, such as a pipe. */
static size_t mappable_size(const char *path) {
    struct stat status;
    return stat(path, &status) || !S_ISREG(status.st_mode) ? 0 : (size_t)status.st_size;
}

/* The file is laid over zeros that are a byte longer. */
static bool map(Region *region, const char *path, size_t size, Bytes *bytes, Error *error) {
    Bytes *mapping = NEW(region, Bytes);
    void *data = mmap(NULL, size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return FAIL(error, "%s: cannot read: %s", path, strerror(errno));
    *mapping = (Bytes){data, size};
    region_defer(region, unmap, mapping);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return FAIL(error, "%s: cannot open: %s", path, strerror(errno));
    data = mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
    int cause = errno;
    close(file);
    if (data == MAP_FAILED) return FAIL(error, "%s: cannot read: %s", path, strerror(cause));
    *bytes = *mapping;
    return true;
}

bool file_map(Region *region, const char *path, Bytes *bytes, Error *error) {
    size_t size = mappable_size(path);
    return size ? map(region, path, size, bytes, error) : file_read(region, path, bytes, error);
}

void memory_page_in(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
    size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + MIN(size, MOST_PAGED_IN), MADV_POPULATE_WRITE);
#else
    (void)memory, (void)size;
#endif
}

bool mappings_read(Region *region, Mappings *mappings, const char *path, Bytes *bytes,
                   Error *error) {
    size_t size = mappings && mappings->count < MOST_LISTED ? mappable_size(path) : 0;
    /* Not every file system can map. */
    if (!size || size > LIMIT_FILE_BYTES || !map(region, path, size, bytes, &(Error){0}))
        return file_read(region, path, bytes, error);
    LIST_PUSH(region, *mappings, *bytes);
    return true;
}

const Bytes *mappings_find(const Mappings *mappings, const void *address) {
    for (int i = 0; i < mappings->count; i++)
        if ((uintptr_t)address - (uintptr_t)mappings->items[i].data < mappings->items[i].size)
            return &mappings->items[i];
    return NULL;
}

void mappings_page_out(const Mappings *mappings, Bytes bytes) {
    const Bytes *file = mappings_find(mappings, bytes.data);
    if (!file) return;
    size_t start = (size_t)(bytes.data - file->data), end = MIN(start + bytes.size, file->size);
    start -= start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(file->data + start), end - start, MADV_DONTNEED);
}
