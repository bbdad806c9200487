/* Small allocations share blocks. With REGION_SHARES_NOTHING each has its own, so that the
 * sanitizers see every bound, and a test can fail each in turn. */
#include "base/region.h"

#include "base/arithmetic.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, FIRST_SHARED = 1 << 10, LARGEST_SHARED = 16 << 10 };

#ifdef REGION_SHARES_NOTHING
enum { SMALL = 0 };
#else
enum { SMALL = FIRST_SHARED };
#endif

typedef union Block {
    union Block *next;
    max_align_t alignment;
} Block;

typedef struct Deferred {
    void (*release)(void *);
    void *object;
    struct Deferred *next;
} Deferred;

struct Region {
    Block *blocks;
    char *shared; /* the latest shared block */
    size_t shared_bytes, used_bytes;
    Deferred *deferred;
    jmp_buf *escape;
    struct Sources *sources;
    Region *parent, *children, *sibling;
};

Region *region_new(void) {
    return calloc(1, sizeof(Region));
}

Region *region_child(Region *parent) {
    Region *child = region_new();
    if (!child) region_exhausted(parent);
    child->parent = parent;
    child->sibling = parent->children;
    parent->children = child;
    return child;
}

static void release_all(Region *region) {
    for (Region *child = region->children, *next; child; child = next) {
        next = child->sibling;
        release_all(child);
    }
    for (Deferred *d = region->deferred; d; d = d->next) d->release(d->object);
    for (Block *block = region->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(region);
}

void region_free(Region *region) {
    if (!region) return;
    if (region->parent) {
        Region **link = &region->parent->children;
        while (*link != region) link = &(*link)->sibling;
        *link = region->sibling;
    }
    release_all(region);
}

void region_set_escape(Region *region, jmp_buf *escape) {
    region->escape = escape;
}

void region_set_sources(Region *region, struct Sources *sources) {
    region->sources = sources;
}

struct Sources *region_sources(const Region *region) {
    while (region && !region->sources) region = region->parent;
    return region ? region->sources : NULL;
}

void region_exhausted(Region *region) {
    for (; region; region = region->parent)
        if (region->escape) longjmp(*region->escape, 1);
    abort();
}

static void *new_block(Region *region, size_t bytes) {
    Block *block = bytes < PTRDIFF_MAX - sizeof(Block) ? calloc(1, sizeof(Block) + bytes) : NULL;
    if (!block) return NULL;
    block->next = region->blocks;
    region->blocks = block;
    return block + 1;
}

static void *try_alloc(Region *region, size_t bytes) {
    if (!bytes || bytes > SMALL) return new_block(region, bytes);
    bytes += -bytes % _Alignof(max_align_t);
    if (bytes > region->shared_bytes - region->used_bytes) {
        size_t size = MIN(MAX(2 * region->shared_bytes, FIRST_SHARED), LARGEST_SHARED);
        char *block = new_block(region, size);
        if (!block) return NULL;
        region->shared = block;
        region->shared_bytes = size;
        region->used_bytes = 0;
    }
    region->used_bytes += bytes;
    return region->shared + region->used_bytes - bytes;
}

void region_defer(Region *region, void (*release)(void *), void *object) {
    Deferred *deferred = try_alloc(region, sizeof(Deferred));
    if (!deferred) {
        release(object);
        region_exhausted(region);
    }
    *deferred = (Deferred){release, object, region->deferred};
    region->deferred = deferred;
}

void *region_alloc(Region *region, size_t count, size_t size) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : try_alloc(region, bytes);
    if (!memory) region_exhausted(region);
    return memory;
}

void *region_alloc_aligned(Region *region, size_t bytes) {
    if (bytes > PTRDIFF_MAX) region_exhausted(region);
    char *memory = region_alloc(region, 1, bytes + CACHE_LINE - 1);
    return memory + (CACHE_LINE - (uintptr_t)memory % CACHE_LINE) % CACHE_LINE;
}

void *region_copy(Region *region, const void *data, size_t bytes) {
    void *copy = region_alloc(region, 1, bytes);
    if (bytes) memcpy(copy, data, bytes);
    return copy;
}

char *region_string(Region *region, const char *text, size_t length) {
    char *copy = region_alloc(region, 1, length + 1);
    if (length) memcpy(copy, text, length);
    return copy;
}

char *region_vformat(Region *region, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char brief[256];
    int length = vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    if (length < 0) region_exhausted(region);
    if ((size_t)length < sizeof brief) return region_string(region, brief, (size_t)length);
    char *text = region_alloc(region, 1, (size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *region_format(Region *region, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = region_vformat(region, format, arguments);
    va_end(arguments);
    return text;
}

void *region_grow(Region *region, void *items, int count, int more, int *capacity, size_t size) {
    if (more <= *capacity - count) return items;
    if (MAX(count, more) > INT_MAX / 2) region_exhausted(region);
    int larger = MAX(count + MAX(count, more), 8);
    void *copy = region_alloc(region, (size_t)larger, size);
    if (count) memcpy(copy, items, (size_t)count * size);
    *capacity = larger;
    return copy;
}
