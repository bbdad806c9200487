#include "base/arithmetic.h"
#include "build/building.h"
#include "ops/table.h"

#include <math.h>

Builder *builder_new(Region *region, Error *error) {
    Builder *b = NEW(region, Builder);
    *b = (Builder){.region = region,
                   .error = error,
                   .graph = NEW(region, Graph),
                   .budget = NEW(region, Budget)};
    b->budget->dummy = NEW(region, Tensor);
    *b->budget->dummy = (Tensor){.role = ROLE_CONSTANT, .held = NEW(region, int64_t)};
    return b;
}

bool builder_failed(const Builder *b) {
    return b->error->failed;
}

Tensor *builder_fail(Builder *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(b->error, format, arguments);
    va_end(arguments);
    return b->budget->dummy;
}

Graph *builder_finish(Builder *b) {
    if (builder_failed(b)) return NULL;
    graph_remove_unused(b->region, b->graph);
    return graph_verify(b->region, b->graph, b->error) ? b->graph : NULL;
}

Tensor *builder_tensor(Builder *b, Role role, const Tensor *like) {
    Tensor *tensor = NEW(b->region, Tensor);
    *tensor = (Tensor){.role = role,
                       .type = like->type,
                       .shape = like->shape,
                       .quant = like->quant,
                       .graph = b->graph,
                       .id = b->graph->tensors.count};
    LIST_PUSH(b->region, b->graph->tensors, tensor);
    return tensor;
}

static bool check_array(Builder *b, Type type, Shape shape, Quant quant) {
    if (builder_failed(b) || !check_array_size(b->region, type, shape, b->error)) return false;
    if (quant.scale == 0 && !quant.scales && !quant.zero) return true;
    if (type == TYPE_F32 || type == TYPE_BOOL)
        return FAIL(b->error, "%s takes no scale", type_name(type));
    if (quant.scales && !shape.rank) return FAIL(b->error, "a scalar has a scale for each channel");
    if (quant.zero < type_info(type)->lowest || quant.zero > type_info(type)->highest)
        return FAIL(b->error, "the zero point %d is outside %s", quant.zero, type_name(type));
    for (int32_t c = 0; c < (quant.scales ? shape.dim[0] : 1); c++) {
        float scale = quant.scales ? quant.scales[c] : quant.scale;
        if (!isfinite(scale) || scale < 0 || (scale == 0 && !quant.scales))
            return FAIL(b->error, "a tensor has the scale %g", scale);
    }
    return true;
}

Tensor *build_input(Builder *b, const char *name, Type type, Shape shape, Quant quant) {
    if (check_array(b, type, shape, quant) && !shape_count(shape))
        builder_fail(b, "an input of shape %s is empty", shape_text(b->region, shape));
    if (quant.scales) builder_fail(b, "an input has a scale for each channel");
    Tensor *tensor = b->budget->dummy;
    if (!builder_failed(b)) {
        tensor =
            builder_tensor(b, ROLE_INPUT, &(Tensor){.type = type, .shape = shape, .quant = quant});
        tensor->name = name;
    }
    LIST_PUSH(b->region, b->graph->inputs, (Port){.name = name, .tensor = tensor});
    return tensor;
}

Port *build_output(Builder *b, const char *name, Tensor *tensor) {
    if (tensor->quant.scales) builder_fail(b, "an output has a scale for each channel");
    LIST_PUSH(b->region, b->graph->outputs, (Port){.name = name, .tensor = tensor});
    return &b->graph->outputs.items[b->graph->outputs.count - 1];
}

Tensor *build_state(Builder *b, Tensor *initial) {
    if (b->scan) return builder_fail(b, "state inside a loop is not supported");
    if (!tensor_is_fixed(initial) || !tensor_count(initial) || initial->quant.scales)
        return builder_fail(
            b, "state must start as a constant with some elements and at most one scale");
    if (builder_failed(b)) return b->budget->dummy;
    Tensor *state = builder_tensor(b, ROLE_STATE, initial);
    state->held = tensor_data(initial);
    return state;
}

void build_update(Builder *b, Tensor *state, Tensor *next) {
    if (b->scan || state->role != ROLE_STATE)
        builder_fail(b, "only state is updated, and outside loops");
    if (state->type != next->type || !shape_equal(state->shape, next->shape) ||
        !quant_equal(state->quant, next->quant))
        builder_fail(b, "state of %s cannot take a value of %s, or of another scale",
                     tensor_text(b->region, state), tensor_text(b->region, next));
    for (int i = 0; i < b->graph->updates.count; i++)
        if (b->graph->updates.items[i].state == state) builder_fail(b, "state is updated twice");
    if (!builder_failed(b) && next != state)
        LIST_PUSH(b->region, b->graph->updates, (Update){state, next});
}

Tensor *build_constant(Builder *b, Type type, Shape shape, Quant quant, const void *data) {
    if (!check_array(b, type, shape, quant)) return b->budget->dummy;
    Tensor *tensor = NEW(b->region, Tensor);
    *tensor = (Tensor){.role = ROLE_CONSTANT,
                       .type = type,
                       .shape = shape,
                       .quant = quant,
                       .held = shape_count(shape) ? data : b->budget->dummy->held};
    return tensor;
}

bool builder_reserve(Builder *b, Type type, Shape shape) {
    if (!check_array(b, type, shape, (Quant){0})) return false;
    int64_t bytes = shape_count(shape) * type_size(type);
    if (b->budget->folded_bytes + bytes > LIMIT_FOLDED_BYTES) {
        builder_fail(b, "the constants come to more than the limit of %s bytes",
                     with_commas(b->region, LIMIT_FOLDED_BYTES));
        return false;
    }
    b->budget->folded_bytes += bytes;
    return true;
}

void *builder_alloc(Builder *b, Type type, Shape shape) {
    if (!builder_reserve(b, type, shape)) return NULL;
    return region_alloc(b->region, (size_t)MAX(shape_count(shape) * type_size(type), 1), 1);
}

Tensor *build_filled(Builder *b, Type type, Shape shape, Quant quant, double value) {
    uint8_t *data = builder_alloc(b, type, shape);
    int64_t size = type_size(type), bytes = data ? shape_count(shape) * size : 0;
    if (data && bytes) {
        element_set(type, data, 0, value);
        for (int64_t filled = size; filled < bytes && value != 0; filled *= 2)
            memcpy(data + filled, data, (size_t)MIN(filled, bytes - filled));
    }
    return build_constant(b, type, shape, quant, data);
}

Tensor *build_scalar(Builder *b, float value) {
    return build_filled(b, TYPE_F32, (Shape){0}, (Quant){0}, value);
}

Tensor *build_ints(Builder *b, Type type, const int64_t *values, int count) {
    void *data = builder_alloc(b, type, SHAPE(count));
    for (int i = 0; data && i < count; i++) element_set_int(type, data, i, values[i]);
    return build_constant(b, type, SHAPE(count), (Quant){0}, data);
}

Tensor *build_parameter(Builder *b, const char *name, Tensor *constant, bool trainable) {
    if (!tensor_is_fixed(constant)) builder_fail(b, "a parameter must start as a constant");
    if (builder_failed(b)) return b->budget->dummy;
    Tensor *parameter = region_copy(b->region, constant, sizeof *constant);
    parameter->role = ROLE_PARAMETER;
    parameter->name = name;
    parameter->trainable = trainable;
    return parameter;
}

void builder_name(Tensor *tensor, const char *name) {
    if (!tensor->name && !tensor_is_fixed(tensor)) tensor->name = name;
}

Node *builder_append(Builder *b, const Node *node, const Tensor *outputs) {
    if (++b->budget->nodes > LIMIT_NODES) {
        builder_fail(b, "the model has more operations than the limit of %d", LIMIT_NODES);
        return NULL;
    }
    Node *added = region_copy(b->region, node, sizeof *node);
    bool settled = node->op != OP_SCAN;
    for (int i = 0; i < node->input_count; i++)
        settled = settled && tensor_is_settled(node->inputs[i]);
    added->origin = b->origin;
    added->outputs = NEW_ARRAY(b->region, Tensor *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        added->outputs[i] = builder_tensor(b, ROLE_ACTIVATION, &outputs[i]);
        added->outputs[i]->producer = added;
        added->outputs[i]->settled = settled;
    }
    LIST_PUSH(b->region, b->graph->nodes, added);
    return added;
}

Tensor *build_node(Builder *b, OpKind op, const Attributes *attributes, Tensor *const *inputs,
                   int count) {
    Tensor result = {0}, *output = &result;
    Node node = {.op = op,
                 .attributes = *attributes,
                 .inputs = NEW_ARRAY(b->region, Tensor *, count),
                 .outputs = &output,
                 .input_count = count,
                 .output_count = 1};
    for (int i = 0; i < count; i++) node.inputs[i] = builder_capture(b, inputs[i]);
    if (builder_failed(b) || !operator_infer(&(Inference){&node, &result, b->region, b->error}))
        return b->budget->dummy;
    Tensor *known = simplify_node(b, &node);
    if (!known) known = fold_node(b, &node);
    if (known) return known;
    Node *added = builder_append(b, &node, &result);
    return added ? added->outputs[0] : b->budget->dummy;
}
