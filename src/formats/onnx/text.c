/* Strings, as far as the labels of classes need them. A tensor of strings is held as their places
 * in a list, so it can be moved about, and be an output. */
#include "formats/onnx/reader.h"

enum { STRING = 8 };

Value onnx_decode_text(Scope *scope, Value value) {
    const OnnxTensor *stored = value.stored;
    if (!stored || stored->type != STRING) return value;
    Builder *b = scope->b;
    int count = saturate_i32((int64_t)stored->n_strings);
    Tensor *sizes = build_ints(b, TYPE_I64, stored->dims, saturate_i32((int64_t)stored->n_dims));
    Tensor *places = build_cast(b, build_iota(b, count), TYPE_I64);
    return (Value){.tensor =
                       build_reshape(b, places, import_shape(b, sizes, "a constant of strings")),
                   .labels = {(const char **)stored->strings, count, count},
                   .is_text = true};
}

bool onnx_reads_text(const Op *op) {
    return op->input_count && op->inputs[0].is_text;
}

Tensor *onnx_continue_text(Op *op) {
    Value text = op->inputs[0];
    if (onnx_is(op, "LabelEncoder")) return op->row->import(op);
    if (onnx_is(op, "Cast") && attr_int(op->a, "to", 0) == STRING) {
        attr_settle(op->a, "saturate round_mode");
        op->outputs[0] = text;
        return NULL;
    }
    if (!onnx_is(op, "Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Gather "
                     "ArrayFeatureExtractor") &&
        !(onnx_is(op, "Concat") && op->input_count == 1))
        return value_tensor(op->scope, &text);
    op->inputs[0] = (Value){.tensor = text.tensor};
    text.tensor = onnx_import_with(op, op->inputs)->tensor;
    op->outputs[0] = text;
    return NULL;
}
