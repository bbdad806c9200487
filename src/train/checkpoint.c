#include "train/checkpoint.h"

#include "base/text.h"

#include <string.h>

enum { VERSION = 1 };

typedef struct {
    char magic[8];
    uint32_t version, json_bytes;
} Header;

static const Header expected = {{'I', 'N', 'G', 'O', 'T', 'C', 'K', 'P'}, VERSION, 0};

uint64_t fingerprint(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return hash;
}

static json_t *described(Region *region, const json_t *settings, StateArrays state) {
    json_t *all = json_hold(region, json_deep_copy(settings)), *arrays = json_array();
    int failures = json_object_set_new(all, "arrays", arrays);
    for (int i = 0; !failures && i < state.count; i++)
        failures = json_array_append_new(
            arrays, json_pack("[sI]", state.items[i].name, (json_int_t)state.items[i].bytes));
    if (failures) region_exhausted(region);
    return all;
}

Bytes checkpoint_write(Region *region, const json_t *settings, StateArrays state) {
    Bytes json = json_write(region, described(region, settings, state), JSON_COMPACT);
    Header header = expected;
    header.json_bytes = (uint32_t)json.size;
    size_t size = sizeof header + header.json_bytes + sizeof(uint64_t);
    for (int i = 0; i < state.count; i++) size += state.items[i].bytes;
    uint8_t *data = region_alloc(region, size, 1), *at = data + sizeof header;
    memcpy(data, &header, sizeof header);
    at = (uint8_t *)memcpy(at, json.data, json.size) + json.size;
    for (int i = 0; i < state.count; at += state.items[i++].bytes)
        memcpy(at, state.items[i].data, state.items[i].bytes);
    uint64_t sum = fingerprint(FINGERPRINT_START, data, (size_t)(at - data));
    memcpy(at, &sum, sizeof sum);
    return (Bytes){data, size};
}

static bool check_settings(Region *region, const json_t *stored, json_t *wanted, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach(wanted, key, value) {
        const json_t *other = json_object_get(stored, key);
        if (!json_equal(value, other))
            return FAIL(error,
                        "it was made with %s %s, and this run has %s\n"
                        "  repeat the command that made it, or leave out --resume",
                        key, json_excerpt(region, other), json_excerpt(region, value));
    }
    return true;
}

/* Splits a checkpoint into its settings and its arrays. */
static bool unpack(Region *region, Bytes bytes, const json_t **settings, Bytes *arrays,
                   Error *error) {
    Header header;
    uint64_t sum;
    if (bytes.size < sizeof header + sizeof sum ||
        memcmp(bytes.data, expected.magic, sizeof expected.magic) != 0)
        return FAIL(error, "it is not a checkpoint\n  leave out --resume to start afresh");
    memcpy(&header, bytes.data, sizeof header);
    if (header.version != VERSION)
        return FAIL(error,
                    "its version is %u, and this ingot reads %d\n  train from the model that was "
                    "saved with it",
                    header.version, VERSION);
    size_t left = bytes.size - sizeof sum;
    memcpy(&sum, bytes.data + left, sizeof sum);
    if (sum != fingerprint(FINGERPRINT_START, bytes.data, left) ||
        header.json_bytes > left - sizeof header)
        return FAIL(error, "it is damaged or cut short\n  leave out --resume to start afresh");
    const uint8_t *at = bytes.data + sizeof header;
    *settings = json_read(region, (Bytes){at, header.json_bytes}, error);
    *arrays = (Bytes){at + header.json_bytes, left - sizeof header - header.json_bytes};
    return *settings;
}

const json_t *checkpoint_settings(Region *region, Bytes bytes, Error *error) {
    const json_t *settings;
    return unpack(region, bytes, &settings, &(Bytes){0}, error) ? settings : NULL;
}

bool checkpoint_read(Region *region, Bytes bytes, const json_t *settings, StateArrays state,
                     Error *error) {
    const json_t *stored;
    Bytes arrays;
    if (!unpack(region, bytes, &stored, &arrays, error) ||
        !check_settings(region, stored, described(region, settings, state), error))
        return false;
    size_t left = arrays.size;
    for (int i = 0; i < state.count; i++) left -= state.items[i].bytes;
    if (left)
        return FAIL(
            error,
            "its arrays are not the size that it says\n  leave out --resume to start afresh");
    const uint8_t *at = arrays.data;
    for (int i = 0; i < state.count; at += state.items[i++].bytes)
        memcpy(state.items[i].data, at, state.items[i].bytes);
    return true;
}
