/* A hash table from byte strings to pointers; all zeros is the empty one. Keys are not copied. */
#pragma once

#include "base/region.h"

typedef struct {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

/* NULL when the key is absent. */
void *map_get_bytes(const Map *map, const void *key, size_t length);
/* Adds the key, or replaces its value. */
void map_put_bytes(Region *region, Map *map, const void *key, size_t length, void *value);
/* Where the key's value lies, until another key is added. A new key's is NULL. */
void **map_place(Region *region, Map *map, const void *key, size_t length);

void *map_get(const Map *map, const char *key);
void map_put(Region *region, Map *map, const char *key, void *value);
