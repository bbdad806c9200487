#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const void *const tables[] = {tf_layer_operators, tf_tensor_operators, NULL};
static const OperatorTables operators = {sizeof(TfOperator), tables};

void tf_list_operators(Region *region, Strings *names) {
    operators_list(&operators, region, names);
}

const TfOperator *tf_operator(Builder *b, const char *name) {
    const TfOperator *op = operators_find(&operators, name);
    if (!op) builder_fail(b, "the operator '%s' is not supported", printable(b->region, name));
    return op;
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

const char *tf_decoded(Region *region, const json_t *value) {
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

/* It is {KIND: value} or {"list": {KIND: values}}. Integers may be written as strings. */
static void add_attribute(TfNode *n, const char *name, const json_t *given) {
    const json_t *list = json_object_get(given, "list");
    void *member = json_object_iter((json_t *)(list ? list : given));
    const char *kind = member ? json_object_iter_key(member) : "";
    const json_t *value = json_object_iter_value(member);
    int count = !member ? 0 : list ? (int)json_array_size(value) : 1;
    int64_t *integers = NEW_ARRAY(n->b->region, int64_t, count);
    const char **texts = NEW_ARRAY(n->b->region, const char *, count);
    bool is_text = strcmp(kind, "s") == 0, is_whole = strcmp(kind, "i") == 0;
    for (int i = 0; i < count; i++) {
        const json_t *item = list ? json_array_get(value, (size_t)i) : value;
        if (is_text) texts[i] = tf_decoded(n->b->region, item);
        is_whole = is_whole && tf_to_int(item, &integers[i]);
    }
    if (is_text || is_whole || !member)
        attr_add(n->a,
                 (Attr){name, count, is_whole ? integers : NULL, .texts = is_text ? texts : NULL});
    else
        attr_add_json(n->a, name, value);
}

void tf_read_attributes(TfNode *n) {
    n->a = attrs_new(n->b);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)n->attributes, name, value) add_attribute(n, name, value);
    /* Types that the inputs have anyway, counts of inputs, and hints for TensorFlow's kernels. */
    attr_settle(n->a, "_* T* U N Index SrcT index_type use_cudnn_on_gpu num_args num_host_args "
                      "grad_a grad_b grad_x grad_y incompatible_shape_error");
}

void tf_build(TfNode *n) {
    const TfOperator *op = tf_operator(n->b, n->op);
    if (op && n->inputs.count < op->inputs)
        builder_fail(n->b, "it has %d inputs, but needs %d", n->inputs.count, op->inputs);
    if (!op || builder_failed(n->b)) return;
    n->variant = op->variant;
    tf_read_attributes(n);
    LIST_PUSH(n->b->region, n->outputs, NULL);
    Tensor *first = tf_count(n, op->build(n), op->macc);
    n->outputs.items[0] = first;
    attr_refuse_unread(n->a);
}

Type tf_type_of(TfNode *n, const char *name, Type otherwise) {
    const Attr *attr = attr_take(n->a, name);
    if (!attr || !attr->json) return otherwise;
    if (tf_type(attr->json) == TYPE_COUNT) attr_refuse(n->a, name);
    return builder_failed(n->b) ? otherwise : tf_type(attr->json);
}

int64_t tf_input_int(TfNode *n, int index) {
    return *import_exactly(n->b, IN(index), region_format(n->b->region, "input %d", index), 1);
}

Tensor *tf_count(TfNode *n, Tensor *tensor, int64_t each) {
    if (!tensor_is_fixed(tensor))
        n->row->macc = size_add(n->row->macc, size_mul(tensor_count(tensor), each));
    return tensor;
}
