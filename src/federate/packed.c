#include "federate/packed.h"

#include "base/arithmetic.h"
#include "os/library.h"

#include <math.h>
#include <string.h>

#define SYMBOLS(X) X(msgpack_unpack_next) X(msgpack_zone_free)

typedef struct {
    SYMBOLS(LIBRARY_MEMBER)
} Self;

typedef struct {
    Self library;
    msgpack_unpacked unpacked;
} Reading;

/* What follows each tag from 0xc0 to 0xdf: a length of so many bytes, then `fixed` bytes, then
 * `length` times either a byte or so many values. */
static const struct {
    uint8_t length, fixed, values;
} layouts[32] = {
    [0x04] = {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0},          {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0},          {0, 8, 0},                                   /* float */
    {0, 1, 0},          {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0},          {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0},          {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0},          {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1},          {4, 0, 1}, {2, 0, 2}, {4, 0, 2},             /* array, map */
};

/* msgpack-c allocates all that an array claims to hold, and has no limit of its own. This counts
 * the values that are claimed, until they are too many. */
static uint64_t count_values(Bytes bytes) {
    uint64_t claimed = 1;
    for (uint64_t at = 0; at < bytes.size && claimed <= LIMIT_PACKED_VALUES;) {
        unsigned tag = bytes.data[at++];
        if (tag < 0x80 || tag >= 0xe0) continue;
        if (tag < 0xa0) {
            claimed += (tag & 15) * (tag < 0x90 ? 2U : 1U);
        } else if (tag < 0xc0) {
            at += tag & 31;
        } else {
            uint64_t length = 0;
            for (int i = 0; i < layouts[tag & 31].length && at < bytes.size; i++)
                length = length << 8 | bytes.data[at++];
            claimed += length * layouts[tag & 31].values;
            at += layouts[tag & 31].fixed + (layouts[tag & 31].values ? 0 : length);
        }
    }
    return claimed;
}

static void release(void *object) {
    const Reading *reading = object;
    reading->library.msgpack_zone_free(reading->unpacked.zone);
}

const Packed *packed_read(Region *region, Bytes bytes, Error *error) {
    static const LibrarySymbol symbols[] = {SYMBOLS(LIBRARY_SYMBOL){0}};
    Reading *reading = NEW(region, Reading);
    if (!library_open((Library){MSGPACK_SONAME, "libmsgpackc2", "reads MessagePack", symbols},
                      &reading->library, error))
        return NULL;
    if (count_values(bytes) > LIMIT_PACKED_VALUES) {
        error_set(error, "is past the limit of %s values, or is no MessagePack",
                  with_commas(region, LIMIT_PACKED_VALUES));
        return NULL;
    }
    region_defer(region, release, reading);
    size_t end = 0;
    if (reading->library.msgpack_unpack_next(&reading->unpacked, (const char *)bytes.data,
                                             bytes.size, &end) == MSGPACK_UNPACK_SUCCESS &&
        end == bytes.size)
        return &reading->unpacked.data;
    error_set(error, "is no MessagePack, or is nested too deeply");
    return NULL;
}

const Packed *packed_field(const Packed *map, const char *key) {
    for (uint32_t i = 0; map && map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (pair->key.type == MSGPACK_OBJECT_STR && pair->key.via.str.size == strlen(key) &&
            memcmp(pair->key.via.str.ptr, key, strlen(key)) == 0)
            return pair->val.type == MSGPACK_OBJECT_NIL ? NULL : &pair->val;
    }
    return NULL;
}

int packed_count(const Packed *array) {
    return array && array->type == MSGPACK_OBJECT_ARRAY ? (int)array->via.array.size : 0;
}

int32_t packed_natural(const Packed *value) {
    return value && value->type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->via.u64 <= INT32_MAX
               ? (int32_t)value->via.u64
               : -1;
}

const char *packed_text(Region *region, const Packed *value) {
    enum { LONGEST = 300 };
    if (!value || value->type != MSGPACK_OBJECT_STR) return NULL;
    size_t length = MIN(value->via.str.size, (uint32_t)LONGEST);
    return length ? printable(region, region_string(region, value->via.str.ptr, length)) : "";
}

Bytes packed_extension(const Packed *value, int type) {
    if (!value || value->type != MSGPACK_OBJECT_EXT || value->via.ext.type != type)
        return (Bytes){0};
    return (Bytes){(const uint8_t *)value->via.ext.ptr, value->via.ext.size};
}

static json_t *new_json(const Packed *value);

static json_t *new_container(const Packed *value) {
    bool is_map = value->type == MSGPACK_OBJECT_MAP;
    json_t *json = is_map ? json_object() : json_array();
    bool fits = json;
    for (int i = 0; fits && i < packed_count(value); i++)
        fits = !json_array_append_new(json, new_json(&value->via.array.ptr[i]));
    for (uint32_t i = 0; fits && is_map && i < value->via.map.size; i++) {
        const msgpack_object_kv *pair = &value->via.map.ptr[i];
        fits = pair->key.type == MSGPACK_OBJECT_STR &&
               !json_object_setn_new(json, pair->key.via.str.ptr, pair->key.via.str.size,
                                     new_json(&pair->val));
    }
    if (fits) return json;
    json_decref(json);
    return NULL;
}

static json_t *new_json(const Packed *value) {
    const msgpack_object_union *via = &value->via;
    switch (value->type) {
    case MSGPACK_OBJECT_NIL: return json_null();
    case MSGPACK_OBJECT_BOOLEAN: return json_boolean(via->boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return via->u64 > INT64_MAX ? NULL : json_integer(via->i64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: return json_integer(via->i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return json_real(isinf(via->f64) ? copysign(1e308, via->f64) : via->f64);
    case MSGPACK_OBJECT_STR: return json_stringn(via->str.size ? via->str.ptr : "", via->str.size);
    case MSGPACK_OBJECT_ARRAY:
    case MSGPACK_OBJECT_MAP: return new_container(value);
    default: return NULL;
    }
}

json_t *packed_json(Region *region, const Packed *value) {
    json_t *json = value ? new_json(value) : NULL;
    return json ? json_hold(region, json) : NULL;
}

static int append(void *text, const char *bytes, size_t size) {
    text_append(text, bytes, size);
    return 0;
}

msgpack_packer packer_of(Text *text) {
    return (msgpack_packer){text, append};
}

void pack_text(msgpack_packer *packer, const char *text) {
    msgpack_pack_str_with_body(packer, text, strlen(text));
}
