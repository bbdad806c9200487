#include "codec/flatbuffers_write.h"

#include <string.h>

FlatField flat_field_float(float value) {
    FlatField field = {.size = sizeof value};
    memcpy(&field.bits, &value, sizeof value);
    return field;
}

FlatField flat_field_ref(FlatRef object) {
    return (FlatField){object ? sizeof object : 0, true, object};
}

/* Zeroed bytes before all that is written. */
static uint8_t *prepend(FlatWriter *w, size_t bytes) {
    if (w->size + bytes > w->capacity || !w->data) {
        size_t capacity = 2 * w->capacity + bytes + 1024;
        uint8_t *data = region_alloc(w->region, capacity, 1);
        if (w->data) memcpy(data + capacity - w->size, w->data + w->capacity - w->size, w->size);
        w->data = data;
        w->capacity = capacity;
    }
    w->size += bytes;
    return w->data + w->capacity - w->size;
}

/* Pads so that the next `bytes` start aligned. */
static void align_for(FlatWriter *w, size_t bytes, size_t alignment) {
    prepend(w, (alignment - (w->size + bytes) % alignment) % alignment);
}

static FlatRef prepend_field(FlatWriter *w, FlatField field) {
    size_t size = (size_t)field.size;
    align_for(w, size, size);
    uint8_t *at = prepend(w, size);
    uint32_t bits = field.is_ref ? (uint32_t)w->size - field.bits : field.bits;
    for (size_t i = 0; i < size; i++) at[i] = (uint8_t)(bits >> 8 * i);
    return (FlatRef)w->size;
}

FlatRef flat_write_vector(FlatWriter *w, const void *elements, int64_t count, size_t size,
                          size_t alignment) {
    size_t bytes = (size_t)count * size;
    align_for(w, bytes, alignment);
    if (bytes) memcpy(prepend(w, bytes), elements, bytes);
    return prepend_field(w, FLAT_INT(count));
}

FlatRef flat_write_ints(FlatWriter *w, const int32_t *ints, int count) {
    return flat_write_vector(w, ints, count, sizeof *ints, sizeof *ints);
}

FlatRef flat_write_string(FlatWriter *w, const char *text) {
    prepend(w, 1);
    return flat_write_vector(w, text, (int64_t)strlen(text), 1, 4);
}

FlatRef flat_write_refs(FlatWriter *w, const FlatRef *objects, int count) {
    for (int i = count - 1; i >= 0; i--) prepend_field(w, flat_field_ref(objects[i]));
    return prepend_field(w, FLAT_INT(count));
}

static void prepend_short(FlatWriter *w, size_t value) {
    prepend_field(w, (FlatField){.size = 2, .bits = (uint32_t)value});
}

/* The table's list of slots lies right before it. */
FlatRef flat_write_table(FlatWriter *w, const FlatField *fields, int slots) {
    while (slots && !fields[slots - 1].size) slots--;
    FlatRef places[FLAT_MOST_SLOTS] = {0};
    size_t end = w->size, list_bytes = 2 * (size_t)(2 + slots);
    for (int size = 4; size; size /= 4)
        for (int i = 0; i < slots; i++)
            if (fields[i].size == size) places[i] = prepend_field(w, fields[i]);
    FlatRef table = prepend_field(w, FLAT_INT(list_bytes));
    for (int i = slots - 1; i >= 0; i--) prepend_short(w, places[i] ? table - places[i] : 0);
    prepend_short(w, table - end);
    prepend_short(w, list_bytes);
    return table;
}

Bytes flat_finish(FlatWriter *w, FlatRef root, const char *identifier) {
    align_for(w, 8, FLAT_ALIGNMENT);
    memcpy(prepend(w, 4), identifier, 4);
    prepend_field(w, flat_field_ref(root));
    return (Bytes){prepend(w, 0), w->size};
}
