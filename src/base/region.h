/* A region owns everything allocated from it and frees it all at once. Allocation never returns
 * NULL: when memory runs out it jumps to the region's escape, which each entry point of the library
 * sets, so code in between needs no checks and cannot leak. Whatever another library allocates is
 * tied to a region with region_defer. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

typedef struct Region Region;
struct Sources;

/* NULL when out of memory. */
Region *region_new(void);
/* A region for temporaries. It shares its parent's escape, and goes with it at the latest. */
Region *region_child(Region *parent);
void region_free(Region *region);

/* Where to jump when memory runs out. Without an escape the process aborts. */
void region_set_escape(Region *region, jmp_buf *escape);
/* Takes the escape. For when another library reports that it is out of memory. */
_Noreturn void region_exhausted(Region *region);
/* The list of the files that are read into it or into its children, or NULL: see os/sources.h. */
void region_set_sources(Region *region, struct Sources *sources);
struct Sources *region_sources(const Region *region);
/* Calls release(object) when the region is freed, the latest first. */
void region_defer(Region *region, void (*release)(void *), void *object);

/* Zeroed memory, aligned for any scalar. */
void *region_alloc(Region *region, size_t count, size_t size);
/* Zeroed memory, aligned to a cache line. */
void *region_alloc_aligned(Region *region, size_t bytes);
void *region_copy(Region *region, const void *data, size_t bytes);
char *region_string(Region *region, const char *text, size_t length);
char *region_format(Region *region, const char *format, ...) __attribute__((format(printf, 2, 3)));
char *region_vformat(Region *region, const char *format, va_list arguments);

#define NEW(region, T) ((T *)region_alloc(region, 1, sizeof(T)))
#define NEW_ARRAY(region, T, count) ((T *)region_alloc(region, (size_t)(count), sizeof(T)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A growing array; all zeros is the empty one. Pushing may move the items. */
#define LIST(T)              \
    struct {                 \
        T *items;            \
        int count, capacity; \
    }
#define LIST_PUSH(region, list, ...)                                            \
    (LIST_RESERVE(region, list, 1), (list).items[(list).count] = (__VA_ARGS__), \
     (void)(list).count++)
/* Makes room for `more` pushes at once. */
#define LIST_RESERVE(region, list, more)                                                    \
    ((list).items = region_grow(region, (list).items, (list).count, more, &(list).capacity, \
                                sizeof *(list).items))

/* Returns `items`, or a larger copy, with room for `more` after `count`. */
void *region_grow(Region *region, void *items, int count, int more, int *capacity, size_t size);
