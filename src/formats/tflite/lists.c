/* TensorFlow's operators on lists, which the converter leaves in a model with SELECT_TF_OPS. */
#include "base/text.h"
#include "formats/tflite/operators.h"

#include <string.h>

const ListOperator *tflite_list_operator(const char *name) {
    name += starts_with(name, "Flex") ? strlen("Flex") : 0;
    return starts_with(name, "TensorList") ? list_operator(name) : NULL;
}

/* The options hold TensorFlow's node as a protocol buffer, where only one attribute bears on the
 * result. These are its name and the value true. */
static bool may_grow(const Op *op) {
    static const char entry[] = "resize_if_index_out_of_bounds\x12\x02\x28\x01";
    FlatVector options = flat_vector(op->table, OPERATOR_CUSTOM_OPTIONS, 1);
    if (!tflite_spend(op->scope->file, options.count / 256)) return false;
    for (int at = 0; at + (int)strlen(entry) <= options.count; at++)
        if (memcmp(options.data + at, entry, strlen(entry)) == 0) return true;
    return false;
}

Tensor *tflite_on_list(Op *op) {
    const char *name, *refusal;
    tflite_find_operator(op->scope->file, op->table, &name, &refusal);
    Operand *inputs = NEW_ARRAY(op->b->region, Operand, op->input_count);
    for (int i = 0; i < op->input_count; i++) inputs[i] = tflite_operand(op->values[i]);
    ListCall call = {op->b, inputs, op->type, may_grow(op)};
    Operand result = list_apply(tflite_list_operator(name), &call, op->input_count);
    op->results[0].list = result.list;
    return result.tensor;
}
