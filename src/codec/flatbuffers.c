#include "codec/flatbuffers.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_STRING = 1 << 16 };

void flat_fail(Flat *flat, const char *what, int64_t at) {
    flat->damaged = true;
    error_set(flat->error,
              "the file is truncated or damaged: bad %s at byte %" PRId64 " of %zu\n"
              "  copy or convert the model again",
              what, at, flat->bytes.size);
}

const uint8_t *flat_bytes(Flat *flat, int64_t at, int64_t size, const char *what) {
    int64_t end = (int64_t)flat->bytes.size;
    if (at < 0 || size < 0 || at > end || size > end - at) flat_fail(flat, what, at);
    return flat->damaged ? NULL : flat->bytes.data + at;
}

static uint32_t word_at(const uint8_t *data) {
    uint32_t word;
    memcpy(&word, data, sizeof word);
    return word;
}

int64_t flat_number(const uint8_t *data, int size) {
    if (!data) return 0;
    if (size == 4) return (int32_t)word_at(data);
    if (size == 8) return (int64_t)(word_at(data) | (uint64_t)word_at(data + 4) << 32);
    uint64_t value = 0;
    for (int i = 0; i < size; i++) value |= (uint64_t)data[i] << 8 * i;
    return (int64_t)value;
}

static float as_float(int64_t number) {
    uint32_t bits = (uint32_t)number;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int64_t number_at(Flat *flat, int64_t at, int size, const char *what) {
    return flat_number(flat_bytes(flat, at, size, what), size);
}

static int64_t follow(Flat *flat, int64_t at) {
    return at + (uint32_t)number_at(flat, at, 4, "offset");
}

static FlatTable table_at(Flat *flat, int64_t at) {
    int64_t slots_at = at - number_at(flat, at, 4, "table");
    int64_t bytes = number_at(flat, slots_at, 2, "table");
    if (bytes < 4) flat_fail(flat, "table", at);
    if (!flat_bytes(flat, slots_at, bytes, "table")) return (FlatTable){0};
    return (FlatTable){flat, at, slots_at + 4, (int)(bytes - 4) / 2};
}

/* Where the field lies, or 0. */
static int64_t field_at(FlatTable table, int slot) {
    if (slot >= table.slot_count) return 0;
    int64_t offset = number_at(table.flat, table.slots_at + 2 * slot, 2, "table");
    return offset ? table.at + offset : 0;
}

static int64_t scalar(FlatTable table, int slot, int size, int64_t otherwise) {
    int64_t at = field_at(table, slot);
    return at ? number_at(table.flat, at, size, "field") : otherwise;
}

FlatTable flat_root(Flat *flat) {
    return table_at(flat, follow(flat, 0));
}

bool flat_has(FlatTable table, int slot) {
    return field_at(table, slot) != 0;
}

int flat_byte(FlatTable table, int slot) {
    return (int)scalar(table, slot, 1, 0);
}

int32_t flat_int(FlatTable table, int slot, int32_t otherwise) {
    return (int32_t)scalar(table, slot, 4, otherwise);
}

int64_t flat_long(FlatTable table, int slot) {
    return scalar(table, slot, 8, 0);
}

float flat_float(FlatTable table, int slot) {
    return as_float(scalar(table, slot, 4, 0));
}

FlatTable flat_table(FlatTable table, int slot) {
    int64_t at = field_at(table, slot);
    return at ? table_at(table.flat, follow(table.flat, at)) : (FlatTable){0};
}

FlatVector flat_vector(FlatTable table, int slot, int size) {
    int64_t field = field_at(table, slot);
    if (!field) return (FlatVector){.flat = table.flat};
    int64_t at = follow(table.flat, field), count = number_at(table.flat, at, 4, "array");
    const uint8_t *data = flat_bytes(table.flat, at + 4, count * size, "array");
    return (FlatVector){table.flat, data, data ? (int)count : 0, size};
}

static int64_t position(FlatVector vector) {
    return vector.data ? vector.data - vector.flat->bytes.data : 0;
}

const char *flat_string(FlatTable table, int slot) {
    FlatVector text = flat_vector(table, slot, 1);
    if (!text.count) return NULL;
    if (text.count > LONGEST_STRING ||
        number_at(table.flat, position(text) + text.count, 1, "name"))
        flat_fail(table.flat, "name", position(text));
    return table.flat->damaged ? NULL : (const char *)text.data;
}

static const uint8_t *element(FlatVector vector, int64_t index) {
    if (index >= 0 && index < vector.count) return vector.data + index * vector.size;
    if (vector.flat) flat_fail(vector.flat, "index into the array", position(vector));
    return NULL;
}

int64_t flat_int_at(FlatVector vector, int64_t index) {
    return flat_number(element(vector, index), vector.size);
}

float flat_float_at(FlatVector vector, int64_t index) {
    return as_float(flat_int_at(vector, index));
}

const float *flat_floats(Region *region, FlatVector vector) {
    return region_copy(region, vector.data, (size_t)vector.count * sizeof(float));
}

bool flat_is_all_zero(FlatVector vector) {
    size_t bytes = (size_t)vector.count * (size_t)vector.size;
    return !bytes || (!vector.data[0] && memcmp(vector.data, vector.data + 1, bytes - 1) == 0);
}

FlatTable flat_table_at(FlatVector vector, int64_t index) {
    if (!element(vector, index)) return (FlatTable){0};
    return table_at(vector.flat, follow(vector.flat, position(vector) + 4 * index));
}

enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

/* Sizes and offsets, which point backward. */
static int64_t flex_size(Flat *flat, int64_t at, int64_t width) {
    if (width != 1 && width != 2 && width != 4 && width != 8) flat_fail(flat, "options", at);
    return (uint32_t)number_at(flat, at, (int)width, "options");
}

static double flex_value(Flat *flat, int64_t at, int width, int64_t type) {
    int64_t bits = number_at(flat, at, width, "options");
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    if (type == FLEX_FLOAT && width >= 4) return width == 4 ? as_float(bits) : wide;
    if (type == FLEX_INT)
        return width == 1 ? (int8_t)bits : width == 2 ? (int16_t)bits : (double)bits;
    if (type != FLEX_UINT && type != FLEX_BOOL) flat_fail(flat, "options", at);
    return (double)bits;
}

double flex_number(FlatVector map, const char *key, double otherwise) {
    if (map.count < 3) return otherwise;
    Flat *flat = map.flat;
    int root_width = map.data[map.count - 1], root_type = map.data[map.count - 2];
    int width = 1 << (root_type & 3);
    int64_t root = position(map) + map.count - 2 - root_width;
    if (root_type >> 2 != FLEX_MAP) flat_fail(flat, "options", root);
    int64_t values = root - flex_size(flat, root, root_width);
    int64_t count = flex_size(flat, values - width, width);
    int64_t key_width = flex_size(flat, values - 2 * width, width);
    int64_t keys = values - 3 * width - flex_size(flat, values - 3 * width, width);
    for (int64_t i = 0; i < count && !flat->damaged; i++) {
        int64_t entry = keys + i * key_width, at = entry - flex_size(flat, entry, key_width);
        const char *name = (const char *)flat_bytes(flat, at, 1, "options");
        if (!name || strncmp(name, key, flat->bytes.size - (size_t)at) != 0) continue;
        int64_t type = number_at(flat, values + count * width + i, 1, "options") >> 2;
        return flex_value(flat, values + i * width, width, type);
    }
    return otherwise;
}
