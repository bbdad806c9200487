#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const TfOperator *const tables[] = {tf_layer_operators, tf_tensor_operators};

void tf_list_operators(Region *region, Strings *names) {
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const TfOperator *op = tables[i]; op->name; op++) LIST_PUSH(region, *names, op->name);
}

const TfOperator *tf_operator(Builder *b, const char *name) {
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const TfOperator *op = tables[i]; op->name; op++)
            if (strcmp(op->name, name) == 0) return op;
    builder_fail(b, "the operator '%s' is not supported", printable(b->region, name));
    return NULL;
}

static bool is_among(const char *name, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

/* Types that the inputs have anyway, counts of inputs, and hints for TensorFlow's own kernels. */
static bool is_harmless(const char *name) {
    static const char *const names[] = {"N",
                                        "Index",
                                        "SrcT",
                                        "index_type",
                                        "use_cudnn_on_gpu",
                                        "U",
                                        "num_args",
                                        "num_host_args",
                                        "grad_a",
                                        "grad_b",
                                        "grad_x",
                                        "grad_y",
                                        "incompatible_shape_error"};
    return name[0] == '_' || name[0] == 'T' || is_among(name, names, COUNT_OF(names));
}

void tf_build(TfNode *n) {
    const TfOperator *op = tf_operator(n->b, n->op);
    if (op && n->inputs.count < op->inputs)
        builder_fail(n->b, "it has %d inputs, but needs %d", n->inputs.count, op->inputs);
    if (!op || builder_failed(n->b)) return;
    n->variant = op->variant;
    LIST_PUSH(n->b->region, n->outputs, NULL);
    Tensor *first = op->build(n);
    n->outputs.items[0] = first;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)n->attributes, name, value) {
        if (!is_harmless(name) && !is_among(name, n->read.items, n->read.count))
            builder_fail(n->b, "the attribute '%s' is not known", printable(n->b->region, name));
    }
}

bool tf_to_int(const json_t *value, int64_t *result) {
    if (!json_is_string(value)) return json_to_int(value, result);
    char *end;
    *result = strtoll(json_string_value(value), &end, 10);
    return !*end && end != json_string_value(value);
}

Type tf_type(const json_t *value) {
    static const struct {
        const char *name;
        int64_t number;
        Type type;
    } types[] = {{"DT_FLOAT", 1, TYPE_F32},
                 {"DT_INT32", 3, TYPE_I32},
                 {"DT_UINT8", 4, TYPE_U8},
                 {"DT_INT64", 9, TYPE_I32},
                 {"DT_BOOL", 10, TYPE_BOOL}};
    /* TF.js has no 64-bit integers, and its converter stores such constants in 32 bits. */
    for (int i = 0; i < COUNT_OF(types); i++)
        if (json_is_string(value) ? strcmp(json_string_value(value), types[i].name) == 0
                                  : json_integer_value(value) == types[i].number)
            return types[i].type;
    return TYPE_COUNT;
}

Tensor *tf_refuse(TfNode *n, const char *name, const char *value) {
    return builder_fail(n->b, "'%s' is %s, which is not supported", name,
                        printable(n->b->region, value));
}

static void refuse_attribute(TfNode *n, const char *name) {
    tf_refuse(n, name, json_excerpt(n->b->region, json_object_get(n->attributes, name)));
}

/* The attribute's value, if it is of that kind. */
static const json_t *take(TfNode *n, const char *name, const char *kind) {
    const json_t *attribute = json_object_get(n->attributes, name);
    const json_t *value = json_object_get(attribute, kind);
    LIST_PUSH(n->b->region, n->read, name);
    if (json_object_size(attribute) && !value) refuse_attribute(n, name);
    return value;
}

int64_t tf_int(TfNode *n, const char *name, int64_t otherwise) {
    const json_t *value = take(n, name, "i");
    if (value && !tf_to_int(value, &otherwise)) refuse_attribute(n, name);
    return otherwise;
}

float tf_real(TfNode *n, const char *name, float otherwise) {
    const json_t *value = take(n, name, "f");
    if (value && !json_is_number(value)) refuse_attribute(n, name);
    if (value) element_set(TYPE_F32, &otherwise, 0, json_number_value(value));
    return otherwise;
}

bool tf_flag(TfNode *n, const char *name, bool otherwise) {
    const json_t *value = take(n, name, "b");
    return value ? json_is_true(value) : otherwise;
}

/* Base64, or in old files a list of bytes. */
static const char *decoded(Region *region, const json_t *value) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    Text text = text_new(region);
    for (size_t i = 0; i < json_array_size(value); i++)
        text_append(&text, &(char){(char)json_integer_value(json_array_get(value, i))}, 1);
    unsigned bits = 0, count = 0;
    for (const char *at = json_string_value(value), *digit;
         at && *at && (digit = strchr(digits, *at)); at++) {
        bits = (bits & 0xff) << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count >= 8) text_append(&text, &(char){(char)(bits >> (count -= 8))}, 1);
    }
    return text.data;
}

const char *tf_text(TfNode *n, const char *name, const char *otherwise) {
    const json_t *value = take(n, name, "s");
    return value ? decoded(n->b->region, value) : otherwise;
}

Strings tf_texts(TfNode *n, const char *name) {
    const json_t *list = json_object_get(take(n, name, "list"), "s");
    Strings texts = {0};
    for (size_t i = 0; i < json_array_size(list); i++)
        LIST_PUSH(n->b->region, texts, decoded(n->b->region, json_array_get(list, i)));
    return texts;
}

Shape tf_ints(TfNode *n, const char *name) {
    const json_t *list = json_object_get(take(n, name, "list"), "i");
    Shape values = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        int64_t value;
        if (i == LIMIT_RANK || !tf_to_int(json_array_get(list, i), &value)) {
            refuse_attribute(n, name);
            break;
        }
        values.dim[values.rank++] = saturate_i32(value);
    }
    return values;
}

Type tf_type_of(TfNode *n, const char *name, Type otherwise) {
    const json_t *value = take(n, name, "type");
    if (value && tf_type(value) == TYPE_COUNT) refuse_attribute(n, name);
    return value && !builder_failed(n->b) ? tf_type(value) : otherwise;
}

const int64_t *tf_input_ints(TfNode *n, int index, int *count) {
    const char *what = region_format(n->b->region, "input %d", index);
    const int64_t *values = import_ints(n->b, n->inputs.items[index], what, count);
    if (!values) *count = 0;
    return values;
}

int64_t tf_input_int(TfNode *n, int index) {
    int count;
    const int64_t *values = tf_input_ints(n, index, &count);
    if (count != 1) builder_fail(n->b, "input %d is not one number", index);
    return count == 1 ? values[0] : 0;
}

Tensor *tf_count(TfNode *n, Tensor *tensor, int64_t each) {
    if (!tensor_is_fixed(tensor))
        n->row->macc = size_add(n->row->macc, size_mul(tensor_count(tensor), each));
    return tensor;
}
