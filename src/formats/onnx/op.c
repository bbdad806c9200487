/* A node's inputs, outputs and attributes. */
#include "base/text.h"
#include "formats/onnx/counted.h"

Tensor *value_tensor(Scope *scope, const Value *value) {
    if (value->is_text) return builder_fail(scope->b, "strings can only be a classifier's labels");
    if (value->count) return count_refuse(scope->b, value->count);
    if (value->sizes) return value->sizes->at[AT_RUN_TIME];
    if (value->stored) return onnx_constant(scope->reader, value->stored);
    if (value->masked.kind != MASKED_NOT) return masked_refuse(scope->b, value->masked);
    if (!value->tensor) return builder_fail(scope->b, "a sequence stands where a tensor must");
    if (!value->is_unsigned) return value->tensor;
    if (value->tensor->type != TYPE_I16) return build_to_unsigned(scope->b, value->tensor);
    return build_affine(scope->b, build_cast(scope->b, value->tensor, TYPE_I32), 1, UINT16_MIDDLE);
}

Tensor *value_numbers(Scope *scope, const Value *value) {
    Tensor *x = value_tensor(scope, value);
    return tensor_is_quantized(x) ? build_with_quant(scope->b, x, NO_QUANT) : x;
}

bool onnx_failed(const Op *op) {
    return op->blocked || builder_failed(op->b);
}

bool onnx_has_input(const Op *op, int index) {
    return index < op->input_count && !op->inputs[index].left_out;
}

bool onnx_wants_output(const Op *op, int index) {
    return index < op->output_count && op->node->outputs[index][0];
}

Tensor *onnx_input(Op *op, int index) {
    if (!onnx_has_input(op, index)) return NULL;
    const Value *value = &op->inputs[index];
    bool as_it_is = index == 0 && op->row->traits & KEEPS_SCALE && value->tensor && !value->sizes;
    return as_it_is ? value->tensor : value_numbers(op->scope, value);
}

Tensor **onnx_inputs(Op *op) {
    Tensor **inputs = NEW_ARRAY(op->b->region, Tensor *, op->input_count);
    for (int i = 0; i < op->input_count; i++) inputs[i] = onnx_input(op, i);
    return inputs;
}

void onnx_output(Op *op, int index, Tensor *tensor) {
    if (index >= op->output_count) return;
    bool is_unsigned =
        op->row->traits & KEEPS_SCALE && op->inputs[0].is_unsigned && tensor_is_quantized(tensor);
    op->outputs[index] = (Value){.tensor = tensor, .is_unsigned = is_unsigned};
}

Value *onnx_import_with(const Op *op, Value *inputs) {
    Op other = *op;
    other.inputs = inputs;
    other.outputs = NEW_ARRAY(op->b->region, Value, op->output_count + 1);
    Tensor *first = op->row->import(&other);
    if (first) onnx_output(&other, 0, first);
    return other.outputs;
}

bool onnx_is(const Op *op, const char *words) {
    return has_word(words, op->node->type);
}

bool onnx_is_arithmetic(const Op *op) {
    const OnnxOperator *row = onnx_arithmetic;
    while (row->name && row != op->row) row++;
    return row->name;
}

/* As the file numbers them. */
enum { NUMBER = 1, INTEGER, TEXT, TENSOR, GRAPH, NUMBERS, INTEGERS, TEXTS };

void onnx_add_attribute(Op *op, const OnnxAttribute *given) {
    Attr attr = {.name = given->name, .count = 1};
    switch (given->kind) {
    case NUMBER: attr.reals = &given->number; break;
    case INTEGER: attr.integers = &given->integer; break;
    case TEXT: attr.texts = (const char *const *)&given->text; break;
    case NUMBERS: attr.reals = given->numbers, attr.count = (int)given->n_numbers; break;
    case INTEGERS: attr.integers = given->integers, attr.count = (int)given->n_integers; break;
    case TEXTS:
        attr.texts = (const char *const *)given->texts;
        attr.count = (int)given->n_texts;
        break;
    default: attr.other = given;
    }
    attr_add(op->a, attr);
}

void onnx_bind_attributes(Op *op) {
    op->reader->nodes_left -= (int64_t)(op->node->n_attributes + op->node->n_outputs) / 8;
    for (size_t i = 0; i < op->node->n_attributes; i++) {
        const OnnxAttribute *attribute = op->node->attributes[i];
        if (!attribute->refers_to[0]) {
            onnx_add_attribute(op, attribute);
        } else if (!op->scope->call) {
            onnx_fail(op, "attribute '%.200s' refers to a function's, but is in no function",
                      attribute->name);
        } else if (attr_find(op->scope->call->a, attribute->refers_to)) {
            Attr given = *attr_find(op->scope->call->a, attribute->refers_to);
            given.name = attribute->name;
            attr_add(op->a, given);
        }
    }
}

const OnnxTensor *onnx_tensor(Op *op, const char *name) {
    const Attr *attr = attr_take(op->a, name);
    const OnnxAttribute *given = attr ? attr->other : NULL;
    if (given && given->kind == TENSOR) return given->tensor;
    if (attr) onnx_fail(op, "attribute '%s' must be a tensor", name);
    return NULL;
}

const OnnxGraph *onnx_graph(Op *op, const char *name) {
    const Attr *attr = attr_take(op->a, name);
    const OnnxAttribute *given = attr ? attr->other : NULL;
    if (given && given->kind == GRAPH) return onnx_unpack_graph(op->reader, &given->graph);
    onnx_fail(op, "attribute '%s' is missing, or is no graph", name);
    return NULL;
}

int onnx_axis(Op *op, int64_t otherwise, int rank) {
    return builder_axis(op->b, attr_int(op->a, "axis", otherwise), rank);
}

static const char *input_text(Op *op, const char *name, int index) {
    return region_format(op->b->region, "its input '%.200s' (%s)", op->node->inputs[index], name);
}

Ints onnx_ints(Op *op, const char *name, int index) {
    if (!onnx_has_input(op, index)) return attr_ints(op->a, name);
    Ints ints = {.given = true};
    ints.at = import_ints(op->b, onnx_input(op, index), input_text(op, name, index), &ints.count);
    return ints.at ? ints : (Ints){0};
}

Floats onnx_floats(Op *op, const char *name, int index) {
    if (!onnx_has_input(op, index)) return attr_reals(op->a, name);
    const Tensor *x = build_cast(op->b, onnx_input(op, index), TYPE_F32);
    if (!tensor_is_fixed(x)) onnx_ints(op, name, index); /* for its error */
    return onnx_failed(op) ? (Floats){0} : (Floats){tensor_data(x), (int)tensor_count(x)};
}

int64_t onnx_one_int(Op *op, const char *name, int index, int64_t otherwise) {
    if (!onnx_has_input(op, index)) return attr_int(op->a, name, otherwise);
    return *import_exactly(op->b, onnx_input(op, index), input_text(op, name, index), 1);
}

unsigned onnx_axis_set(Op *op, Ints axes, int rank) {
    unsigned set = builder_axes(op->b, axes.at, axes.count, rank);
    if (__builtin_popcount(set) != axes.count) onnx_fail(op, "it names an axis twice");
    return set;
}

Shape onnx_shape(Op *op, Ints sizes) {
    return import_shape(op->b, build_ints(op->b, TYPE_I64, sizes.at, sizes.count), "its shape");
}
