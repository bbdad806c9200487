#include "base/arithmetic.h"
#include "formats/coreml/espresso/layer.h"

#include <string.h>

void op_add_attributes(Op *op) {
    const char *key, *inner_key;
    json_t *value, *inner;
    json_object_foreach((json_t *)op->source->json, key, value) {
        if (!json_is_object(value) ||
            (strcmp(key, "weights") != 0 && strcmp(key, "attributes") != 0)) {
            attr_add_json(op->a, key, value);
            continue;
        }
        json_object_foreach(value, inner_key, inner)
            attr_add_json(op->a, region_format(op->im->region, "%s.%s", key, inner_key), inner);
    }
}

void op_unconfirmed(Op *op, const char *key) {
    const char *detail = "";
    if (key && !attr_find(op->a, key))
        detail = region_format(op->im->region, " without %s", key);
    else if (key)
        detail = region_format(op->im->region, " with %s %s", key, attr_quote(op->a, key));
    import_note(op->im, "unconfirmed: %s%s", op->layer->type, detail);
}

int32_t op_int(Op *op, const char *key, int32_t otherwise) {
    return MAX(-INT32_MAX, saturate_i32(attr_int(op->a, key, otherwise)));
}

int32_t op_required(Op *op, const char *key) {
    return MAX(-INT32_MAX, saturate_i32(attr_required(op->a, key)));
}

int32_t op_size(Op *op, const char *key) {
    int32_t size = op_required(op, key);
    if (size < 1 || size > LIMIT_TENSOR_BYTES / 16) attr_refuse(op->a, key);
    return builder_failed(op->b) ? 1 : size;
}

const char *op_key(Op *op, const char *prefix, const char *suffix) {
    return region_format(op->im->region, "%s%s", prefix, suffix);
}

const char *op_numbered(Op *op, const char *prefix, int number) {
    return region_format(op->im->region, "%s%d", prefix, number);
}
