#include "base/arithmetic.h"
#include "formats/coreml/layer.h"

#include <stdlib.h>
#include <string.h>

/* The objects inside a layer whose keys count as its attributes. */
static const char *const groups[] = {"weights", "attributes"};

static const json_t *lookup(const Op *op, const char *key) {
    const char *dot = strchr(key, '.');
    if (!dot) return json_object_get(op->source->json, key);
    return json_object_get(json_object_getn(op->source->json, key, (size_t)(dot - key)), dot + 1);
}

static const json_t *tick(Op *op, const char *key) {
    const json_t *value = lookup(op, key);
    if (value) map_put(op->im->region, &op->ticked, key, op);
    return value;
}

bool op_has(const Op *op, const char *key) {
    return lookup(op, key) != NULL;
}

static const char *value_text(const Op *op, const char *key) {
    const json_t *value = lookup(op, key);
    return value ? json_excerpt(op->im->region, value) : "(absent)";
}

Tensor *op_refuse(Op *op, const char *key) {
    return builder_fail(op->b, "%.100s = %s is not supported", key, value_text(op, key));
}

void op_unconfirmed(Op *op, const char *key) {
    const char *detail = "";
    if (key && !op_has(op, key))
        detail = region_format(op->im->region, " without %s", key);
    else if (key)
        detail = region_format(op->im->region, " with %s %s", key, value_text(op, key));
    import_note(op->im, "unconfirmed: %s%s", op->layer->type, detail);
}

static double number(Op *op, const char *key, double otherwise) {
    const json_t *value = tick(op, key);
    if (json_is_boolean(value)) return json_is_true(value);
    if (json_is_number(value)) return json_number_value(value);
    if (value) builder_fail(op->b, "%.100s is %s, not a number", key, value_text(op, key));
    return otherwise;
}

float op_float(Op *op, const char *key, float otherwise) {
    return (float)number(op, key, otherwise);
}

int32_t op_int(Op *op, const char *key, int32_t otherwise) {
    double value = number(op, key, otherwise);
    if (value != floor(value)) builder_fail(op->b, "%.100s is %g, not a whole number", key, value);
    return (int32_t)MAX(-INT32_MAX, MIN(value, INT32_MAX));
}

int32_t op_required(Op *op, const char *key) {
    if (!op_has(op, key)) builder_fail(op->b, "the attribute '%s' is missing", key);
    return op_int(op, key, 0);
}

int32_t op_size(Op *op, const char *key) {
    int32_t size = op_required(op, key);
    if (size < 1 || size > LIMIT_TENSOR_BYTES / 16) op_refuse(op, key);
    return builder_failed(op->b) ? 1 : size;
}

const char *op_key(Op *op, const char *prefix, const char *suffix) {
    return region_format(op->im->region, "%s%s", prefix, suffix);
}

const char *op_numbered(Op *op, const char *prefix, int number) {
    return region_format(op->im->region, "%s%d", prefix, number);
}

static void tick_prefixed(Op *op, const char *prefix, size_t length) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)op->source->json, key, value) {
        if (!strncmp(key, prefix, length)) tick(op, key);
    }
}

void op_settle(Op *op, const char *settled) {
    while (settled && *settled) {
        size_t length = strcspn(settled, " =*");
        const char *key = region_string(op->im->region, settled, length);
        if (settled[length] == '*') {
            tick_prefixed(op, key, length);
        } else if (settled[length] == '=') {
            double only = (double)strtol(settled + length + 1, NULL, 10);
            if (number(op, key, only) != only) op_refuse(op, key);
        } else {
            tick(op, key);
        }
        settled += strcspn(settled, " ");
        settled += strspn(settled, " ");
    }
}

static void refuse_unticked_in(Op *op, const json_t *object, const char *prefix) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        const char *name = *prefix ? op_key(op, prefix, key) : key;
        if (!map_get(&op->ticked, name))
            builder_fail(op->b, "the attribute '%.100s' (%s) is not known", name,
                         json_excerpt(op->im->region, value));
    }
}

void op_refuse_unticked(Op *op) {
    for (int i = 0; i < COUNT_OF(groups); i++)
        if (json_is_object(lookup(op, groups[i])))
            refuse_unticked_in(op, tick(op, groups[i]), op_key(op, groups[i], "."));
    refuse_unticked_in(op, op->source->json, "");
}
