#include "base/map.h"

#include <stdint.h>
#include <string.h>

typedef struct MapEntry {
    const void *key;
    size_t length;
    uint64_t hash;
    void *value;
} MapEntry;

static uint64_t mix(uint64_t hash, const unsigned char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

/* Four words at a time, each in a chain of its own, since whole weight tensors are keys too. */
static uint64_t hash_of(const unsigned char *bytes, size_t length) {
    uint64_t hash = length, b = 1, c = 2, d = 3;
    for (; length >= 32; bytes += 32, length -= 32) {
        hash = mix(hash, bytes);
        b = mix(b, bytes + 8);
        c = mix(c, bytes + 16);
        d = mix(d, bytes + 24);
    }
    hash += 3 * b + 5 * c + 7 * d;
    for (; length >= 8; bytes += 8, length -= 8) hash = mix(hash, bytes);
    while (length--) hash = (hash ^ *bytes++) * 0x100000001b3u;
    return hash ^ hash >> 29;
}

static MapEntry *slot_of(const Map *map, const void *key, size_t length, uint64_t hash) {
    for (size_t i = hash;; i++) {
        MapEntry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->length == length &&
                            memcmp(entry->key, key, length) == 0))
            return entry;
    }
}

void *map_get_bytes(const Map *map, const void *key, size_t length) {
    return map->count ? slot_of(map, key, length, hash_of(key, length))->value : NULL;
}

void **map_place(Region *region, Map *map, const void *key, size_t length) {
    if (2 * map->count >= map->capacity) {
        size_t capacity = map->capacity ? 2 * map->capacity : 16;
        Map larger = {NEW_ARRAY(region, MapEntry, capacity), map->count, capacity};
        for (size_t i = 0; i < map->capacity; i++) {
            const MapEntry *old = &map->entries[i];
            if (old->key) *slot_of(&larger, old->key, old->length, old->hash) = *old;
        }
        *map = larger;
    }
    uint64_t hash = hash_of(key, length);
    MapEntry *entry = slot_of(map, key, length, hash);
    map->count += !entry->key;
    *entry = (MapEntry){key, length, hash, entry->value};
    return &entry->value;
}

void map_put_bytes(Region *region, Map *map, const void *key, size_t length, void *value) {
    *map_place(region, map, key, length) = value;
}

void *map_get(const Map *map, const char *key) {
    return map_get_bytes(map, key, strlen(key));
}

void map_put(Region *region, Map *map, const char *key, void *value) {
    map_put_bytes(region, map, key, strlen(key), value);
}
