/* A node's inputs, outputs and attributes. */
#include "formats/onnx/reader.h"

Tensor *value_tensor(Scope *scope, const Value *value) {
    if (value->stored) return onnx_constant(scope->reader, value->stored);
    if (value->masked.kind != MASKED_NOT) return onnx_refuse_masked(scope->b, value);
    if (!value->tensor) return builder_fail(scope->b, "a sequence stands where a tensor must");
    return value->is_unsigned ? build_to_unsigned(scope->b, value->tensor) : value->tensor;
}

Tensor *value_numbers(Scope *scope, const Value *value) {
    Tensor *x = value_tensor(scope, value);
    return tensor_is_quantized(x) ? build_with_quant(scope->b, x, NO_QUANT) : x;
}

bool onnx_failed(const Op *op) {
    return op->blocked || builder_failed(op->b);
}

bool onnx_has_input(const Op *op, int index) {
    return index >= 0 && index < op->input_count && !op->inputs[index].left_out;
}

bool onnx_wants_output(const Op *op, int index) {
    return index < op->output_count && op->node->outputs[index][0];
}

Tensor *onnx_input(Op *op, int index) {
    if (!onnx_has_input(op, index)) return NULL;
    const Value *value = &op->inputs[index];
    bool as_it_is = index == 0 && op->row->traits & KEEPS_SCALE && value->tensor;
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

typedef struct {
    const OnnxAttribute *attribute;
    bool read;
} Bound;

static void bind(Op *op, const char *name, const OnnxAttribute *attribute) {
    Bound *bound = NEW(op->b->region, Bound);
    bound->attribute = attribute;
    map_put(op->b->region, &op->attributes, name, bound);
}

void onnx_add_attribute(Op *op, const OnnxAttribute *attribute) {
    bind(op, attribute->name, attribute);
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
        } else {
            const Bound *given = map_get(&op->scope->call->attributes, attribute->refers_to);
            if (given) bind(op, attribute->name, given->attribute);
        }
    }
}

void onnx_refuse_unread_attributes(Op *op) {
    for (size_t i = 0; i < op->node->n_attributes; i++) {
        const char *name = op->node->attributes[i]->name;
        const Bound *bound = map_get(&op->attributes, name);
        if (bound && !bound->read) onnx_fail(op, "attribute '%.200s' is not supported", name);
    }
}

bool onnx_has(const Op *op, const char *name) {
    return map_get(&op->attributes, name);
}

/* As the file numbers them. */
typedef enum { NUMBER = 1, INTEGER, TEXT, TENSOR, GRAPH, NUMBERS, INTEGERS, TEXTS } Kind;

static const OnnxAttribute *find(Op *op, const char *name, Kind kind) {
    static const char *const kinds[] = {"",        "a float", "an integer", "a string", "a tensor",
                                        "a graph", "floats",  "integers",   "strings"};
    Bound *bound = map_get(&op->attributes, name);
    if (!bound) return NULL;
    bound->read = true;
    if (bound->attribute->kind == (int32_t)kind) return bound->attribute;
    onnx_fail(op, "attribute '%s' must be %s", name, kinds[kind]);
    return NULL;
}

int64_t onnx_int(Op *op, const char *name, int64_t otherwise) {
    const OnnxAttribute *attribute = find(op, name, INTEGER);
    return attribute ? attribute->integer : otherwise;
}

bool onnx_flag(Op *op, const char *name, bool otherwise) {
    return onnx_int(op, name, otherwise) != 0;
}

float onnx_float(Op *op, const char *name, float otherwise) {
    const OnnxAttribute *attribute = find(op, name, NUMBER);
    return attribute ? attribute->number : otherwise;
}

const char *onnx_text(Op *op, const char *name, const char *otherwise) {
    const OnnxAttribute *attribute = find(op, name, TEXT);
    return attribute ? attribute->text : otherwise;
}

Strings onnx_texts(Op *op, const char *name) {
    const OnnxAttribute *attribute = find(op, name, TEXTS);
    Strings texts = {0};
    for (size_t i = 0; attribute && i < attribute->n_texts; i++)
        LIST_PUSH(op->b->region, texts, attribute->texts[i]);
    return texts;
}

int onnx_choice(Op *op, const char *name, const char *choices) {
    const char *text = onnx_text(op, name, "");
    if (!text[0]) return 0;
    int index = 0;
    for (const char *word = choices; *word; index++) {
        size_t length = strcspn(word, " ");
        if (strlen(text) == length && memcmp(text, word, length) == 0) return index;
        word += length + (word[length] == ' ');
    }
    onnx_fail(op, "%s '%.200s' is not supported\n  these are: %s", name, text, choices);
    return 0;
}

const OnnxTensor *onnx_tensor(Op *op, const char *name) {
    const OnnxAttribute *attribute = find(op, name, TENSOR);
    return attribute ? attribute->tensor : NULL;
}

const OnnxGraph *onnx_graph(Op *op, const char *name) {
    const OnnxAttribute *attribute = find(op, name, GRAPH);
    if (attribute) return onnx_unpack_graph(op->reader, &attribute->graph);
    onnx_fail(op, "attribute '%s' is missing", name);
    return NULL;
}

int onnx_axis(Op *op, int64_t otherwise, int rank) {
    return builder_axis(op->b, onnx_int(op, "axis", otherwise), rank);
}

void onnx_require(Op *op, const char *name, int64_t usual) {
    int64_t value = onnx_int(op, name, usual);
    if (value != usual) onnx_fail(op, "%s = %lld is not supported", name, (long long)value);
}

static const char *input_text(Op *op, const char *name, int index) {
    return region_format(op->b->region, "its input '%.200s' (%s)", op->node->inputs[index], name);
}

Ints onnx_ints(Op *op, const char *name, int index) {
    if (onnx_has_input(op, index)) {
        Ints ints = {.given = true};
        ints.at =
            import_ints(op->b, onnx_input(op, index), input_text(op, name, index), &ints.count);
        return ints.at ? ints : (Ints){0};
    }
    const OnnxAttribute *attribute = find(op, name, INTEGERS);
    return attribute ? (Ints){attribute->integers, (int)attribute->n_integers, true} : (Ints){0};
}

Floats onnx_floats(Op *op, const char *name, int index) {
    if (onnx_has_input(op, index)) {
        const Tensor *x = build_cast(op->b, onnx_input(op, index), TYPE_F32);
        if (!tensor_is_fixed(x)) onnx_ints(op, name, index); /* for its error */
        return onnx_failed(op) ? (Floats){0} : (Floats){tensor_data(x), (int)tensor_count(x)};
    }
    const OnnxAttribute *attribute = find(op, name, NUMBERS);
    return attribute ? (Floats){attribute->numbers, (int)attribute->n_numbers} : (Floats){0};
}

int64_t onnx_one_int(Op *op, const char *name, int index, int64_t otherwise) {
    if (!onnx_has_input(op, index)) return onnx_int(op, name, otherwise);
    Ints ints = onnx_ints(op, name, index);
    if (ints.count == 1) return ints.at[0];
    onnx_fail(op, "%s must be one number", input_text(op, name, index));
    return otherwise;
}

unsigned onnx_axis_set(Op *op, Ints axes, int rank) {
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++) {
        unsigned bit = 1u << builder_axis(op->b, axes.at[i], rank);
        if (set & bit) onnx_fail(op, "it names axis %lld twice", (long long)axes.at[i]);
        set |= bit;
    }
    return set;
}

Shape onnx_shape(Op *op, Ints sizes) {
    return import_shape(op->b, build_ints(op->b, TYPE_I64, sizes.at, sizes.count), "its shape");
}
