#include "formats/coreml/description.h"

#include "base/arithmetic.h"
#include "formats/coreml/cursor.h"

#include <string.h>

bool model_is_network(uint32_t type) {
    return type == MODEL_NETWORK || type == MODEL_CLASSIFIER || type == MODEL_REGRESSOR;
}

bool model_is_pipeline(uint32_t type) {
    return type >= MODEL_PIPELINE_CLASSIFIER && type <= MODEL_PIPELINE;
}

static const char *text_of(Region *region, Bytes bytes) {
    return region_string(region, (const char *)bytes.data, bytes.size);
}

static int32_t size_of(uint64_t value) {
    return (int32_t)MIN(value, (uint64_t)INT32_MAX);
}

static bool read_image(Bytes bytes, Feature *feature) {
    Cursor cursor = {.rest = bytes};
    feature->kind = FEATURE_IMAGE;
    feature->shape = SHAPE(1, 1, 0, 0);
    for (ProtoField field; cursor_field(&cursor, &field);) {
        if (field.number == 1) feature->shape.dim[3] = size_of(field.value);
        if (field.number == 2) feature->shape.dim[2] = size_of(field.value);
        if (field.number == 3) feature->color = size_of(field.value);
    }
    if (feature->color == COLOR_RGB || feature->color == COLOR_BGR) feature->shape.dim[1] = 3;
    return !cursor.failed;
}

static bool read_array(Bytes bytes, Feature *feature) {
    Cursor cursor = {.rest = bytes};
    feature->kind = FEATURE_ARRAY;
    for (ProtoField field; cursor_field(&cursor, &field);) {
        if (field.number != 1) continue;
        for (Cursor sizes = {.rest = field.bytes}; sizes.rest.size;) {
            if (feature->shape.rank == 5 || sizes.failed) return false;
            feature->shape.dim[feature->shape.rank++] = size_of(cursor_varint(&sizes));
        }
    }
    return !cursor.failed;
}

static bool read_feature_type(Bytes bytes, Feature *feature) {
    Cursor cursor = {.rest = bytes};
    for (ProtoField field; cursor_field(&cursor, &field);) {
        if (field.number == 4 && !read_image(field.bytes, feature)) return false;
        if (field.number == 5 && !read_array(field.bytes, feature)) return false;
        if (field.number == 6) feature->kind = FEATURE_DICTIONARY;
    }
    return !cursor.failed;
}

static bool read_feature(Region *region, Bytes bytes, Features *features) {
    Cursor cursor = {.rest = bytes};
    Feature feature = {0};
    for (ProtoField field; cursor_field(&cursor, &field);) {
        if (field.number == 1) feature.name = text_of(region, field.bytes);
        if (field.number == 3 && !read_feature_type(field.bytes, &feature)) return false;
    }
    LIST_PUSH(region, *features, feature);
    return !cursor.failed && feature.name && features->count <= LIMIT_FEATURES;
}

static bool read_interface(Region *region, Bytes bytes, Description *d) {
    Cursor cursor = {.rest = bytes};
    for (ProtoField field; cursor_field(&cursor, &field);) {
        if (field.number == 1 && !read_feature(region, field.bytes, &d->inputs)) return false;
        if (field.number == 10 && !read_feature(region, field.bytes, &d->outputs)) return false;
    }
    return !cursor.failed;
}

static void read_labels(Region *region, Cursor *cursor, Description *d) {
    enum { TEXTS = 100, NUMBERS = 101 };
    uint64_t kind = cursor_number(cursor, 8);
    cursor->failed |= kind != TEXTS && kind != NUMBERS;
    for (int left = cursor_count(cursor, 8); left > 0 && !cursor->failed; left--) {
        const char *label =
            kind == TEXTS ? text_of(region, cursor_string(cursor))
                          : region_format(region, "%lld", (long long)cursor_number(cursor, 8));
        LIST_PUSH(region, d->labels, label);
    }
    Bytes blob = cursor_string(cursor);
    if (blob.size) d->probabilities = text_of(region, blob);
}

bool description_read(Region *region, Bytes bytes, Description *d) {
    enum { THREE_NUMBERS = 24 };
    Cursor cursor = {.rest = bytes};
    d->type = (uint32_t)cursor_number(&cursor, 4);
    if (!model_is_network(d->type) && !model_is_pipeline(d->type)) return !cursor.failed;
    cursor_take(&cursor, THREE_NUMBERS); /* the compiler's version */
    cursor_string(&cursor);
    d->specification = cursor_number(&cursor, 8);
    cursor_take(&cursor, THREE_NUMBERS);
    if (!read_interface(region, cursor_string(&cursor), d)) return false;
    if (model_is_pipeline(d->type)) return !cursor.failed;
    if (cursor_number(&cursor, 8) != d->type) return false;
    if (d->type == MODEL_CLASSIFIER) read_labels(region, &cursor, d);
    int count = cursor_count(&cursor, 8);
    if (count > LIMIT_FEATURES) return false;
    for (int i = 0; i < count; i++)
        LIST_PUSH(region, d->output_blobs, text_of(region, cursor_string(&cursor)));
    return !cursor.failed;
}

bool preprocessing_read(Bytes bytes, const char *input, Preprocessing *p) {
    /* A map from input to number for each of these. */
    enum { IS_IMAGE, IS_BGR, IS_GRAY, BLUE, GREEN, RED, GRAY, SCALE, MAPS };
    float values[MAPS] = {[SCALE] = 1};
    Cursor cursor = {.rest = bytes};
    for (int map = 0; map < MAPS; map++)
        for (int left = cursor_count(&cursor, 12); left > 0; left--) {
            Bytes name = cursor_string(&cursor);
            float value = cursor_float(&cursor);
            if (name.size == strlen(input) && !memcmp(name.data, input, name.size))
                values[map] = value;
        }
    *p = (Preprocessing){values[IS_IMAGE] != 0, values[IS_BGR] != 0, values[SCALE], values[RED],
                         values[GREEN],         values[BLUE],        values[GRAY]};
    return !cursor.failed;
}

/* ONNX files start alike, but have no field numbered as high as a Core ML model's type. */
bool is_source_model(Bytes bytes) {
    Cursor cursor = {.rest = bytes};
    ProtoField version, interface, body;
    if (!cursor_field(&cursor, &version) || version.number != 1 || version.has_bytes) return false;
    if (!cursor_field(&cursor, &interface) || interface.number != 2) return false;
    if (!cursor_field(&cursor, &body)) return false;
    if (body.number == 10 && !cursor_field(&cursor, &body)) return false; /* "is updatable" */
    return body.number >= MODEL_PIPELINE_CLASSIFIER && body.has_bytes;
}
