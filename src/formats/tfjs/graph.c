#include "formats/tfjs/graph.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/tfjs/manifest.h"

#include <stdlib.h>
#include <string.h>

Net *tf_net(Region *region, const json_t *nodes, const json_t *function) {
    const json_t *arguments = json_object_get(json_object_get(function, "signature"), "inputArg");
    int first = (int)json_array_size(arguments);
    Net *net = NEW(region, Net);
    *net = (Net){.count = first + (int)json_array_size(nodes), .function = function};
    net->vertices = NEW_ARRAY(region, Vertex, net->count);
    for (int i = 0; i < net->count; i++) {
        const json_t *json = i < first ? json_array_get(arguments, (size_t)i)
                                       : json_array_get(nodes, (size_t)(i - first));
        net->vertices[i] = (Vertex){.name = json_text_at(json, "name", ""),
                                    .op = json_text_at(json, "op", ""),
                                    .json = json,
                                    .index = i,
                                    .place = i,
                                    .is_argument = i < first};
        map_put(region, &net->by_name, net->vertices[i].name, &net->vertices[i]);
    }
    return net;
}

Vertex *tf_vertex_named(GraphReader *g, const Net *net, const char *reference, int *output) {
    reference += *reference == '^';
    const char *last = strrchr(reference, ':');
    const char *end = net->function ? strchr(reference, ':') : last;
    *output = last ? saturate_i32(strtoll(last + 1, NULL, 10)) : 0;
    /* A function names an operator's outputs. Of those that follow a first one, we have these. */
    if (end != last && (starts_with(end, ":indices:") || starts_with(end, ":flow:"))) *output = 1;
    if (end != last && (starts_with(end, ":batch_") || starts_with(end, ":reserve_"))) *output = -1;
    Vertex *vertex = map_get_bytes(&net->by_name, reference,
                                   end ? (size_t)(end - reference) : strlen(reference));
    if (!vertex)
        error_set(g->im->error, "no node is named '%s'", printable(g->im->region, reference));
    return vertex;
}

const char *tf_reference(const Vertex *vertex, size_t input) {
    const json_t *inputs = json_object_get(vertex->json, "input");
    const char *reference = json_string_value(json_array_get(inputs, input));
    return reference ? reference : "";
}

const json_t *tf_attribute(const Vertex *vertex, const char *name, const char *kind) {
    return json_object_get(json_object_get(json_object_get(vertex->json, "attr"), name), kind);
}

bool tf_spend(GraphReader *g, int64_t work) {
    enum { LIMIT = 16 * LIMIT_NODES };
    g->work += work;
    return g->work <= LIMIT ||
           FAIL(g->im->error, "counting the trips of its loops passes the limit of %d steps",
                LIMIT);
}

static bool is_op(const Vertex *vertex, const char *op) {
    return strcmp(vertex->op, op) == 0;
}

static bool is_frame(const Vertex *vertex) {
    return vertex->loop && vertex == &vertex->loop->vertex;
}

static Slot *slot_of(Scope *scope, Vertex *vertex) {
    if (!scope->depth || is_op(vertex, "Const") || is_op(vertex, "Placeholder"))
        return &vertex->slot;
    void **place = map_place(scope->b->region, &scope->slots, &vertex->index, sizeof vertex->index);
    if (!*place) *place = NEW(scope->b->region, Slot);
    return *place;
}

static Operand argument_of(Scope *scope, const Vertex *vertex) {
    const Loop *loop = scope->loop;
    if (!loop || (vertex->loop && vertex->loop != loop) || vertex->place >= loop->initial.count) {
        builder_fail(scope->b, "node '%s' is read outside its loop",
                     printable(scope->b->region, vertex->name));
        return (Operand){0};
    }
    scope->needed[vertex->place] = true;
    return scope->arguments[vertex->place];
}

/* Empty if it is not built yet, or has failed. */
static Operand demand(Scope *scope, const char *reference) {
    Region *region = scope->b->region;
    int output;
    Vertex *vertex = tf_vertex_named(scope->g, scope->net, reference, &output);
    if (!vertex) return (Operand){0};
    if (vertex->is_argument) return argument_of(scope, vertex);
    if (vertex->loop) {
        output = vertex->place;
        vertex = &vertex->loop->vertex;
    }
    const Slot *slot = slot_of(scope, vertex);
    if (slot->state == SLOT_NEW) LIST_PUSH(region, scope->stack, vertex);
    if (slot->state == SLOT_WAITING)
        builder_fail(scope->b, "node '%s' depends on its own output",
                     printable(region, vertex->name));
    if (output >= 0 && output < slot->outputs.count) return slot->outputs.items[output];
    if (slot->outputs.count)
        builder_fail(scope->b, "'%s' is no output that can be read", printable(region, reference));
    return (Operand){0};
}

static Tensor *constant_of(GraphReader *g, const Vertex *vertex) {
    Builder *b = g->im->b;
    const ManifestEntry *entry = map_get(&g->weights, vertex->name);
    if (!entry) return builder_fail(b, "the manifest has no value for it");
    if (!entry->bytes && entry->type == TYPE_F32) return import_stand_in(g->im, entry->shape);
    /* Shapes and axes are among the weights, so without them there is no graph. */
    if (!entry->bytes) return builder_fail(b, "%s", g->im->model->missing_weights);
    const void *data =
        builder_reserve(b, entry->type, entry->shape) ? manifest_values(b->region, entry) : NULL;
    Tensor *tensor = build_constant(b, entry->type, entry->shape, NO_QUANT, data);
    return build_with_encoding(b, tensor, manifest_encoding(b->region, entry));
}

/* An array of TensorFlow 1 is both its outputs, so any result is given twice. */
static Operands apply_to_list(TfNode *n, const ListOperator *op, Operands inputs) {
    tf_read_attributes(n);
    ListCall call = {.b = n->b, .in = inputs.items};
    call.type = tf_type_of(n, "element_dtype", tf_type_of(n, "dtype", TYPE_F32));
    call.grows = attr_flag(n->a, "resize_if_index_out_of_bounds", false) ||
                 attr_flag(n->a, "dynamic_size", false);
    attr_settle(n->a, "shape_type num_elements element_shape identical_element_shapes "
                      "clear_after_read tensor_array_name");
    attr_refuse_unread(n->a);
    Operand result = list_apply(op, &call, inputs.count);
    Operands outputs = {0};
    for (int i = 0; i < 2; i++) LIST_PUSH(n->b->region, outputs, result);
    return outputs;
}

static bool is_while(const Vertex *vertex) {
    return is_op(vertex, "While") || is_op(vertex, "StatelessWhile");
}

static Operands apply(Scope *scope, const Vertex *vertex, Operands inputs, Layer *row) {
    Builder *b = scope->b;
    if (is_frame(vertex)) return tf_run_loop(scope, vertex->loop, inputs, row);
    if (is_while(vertex))
        return tf_run_loop(scope, tf_loop_of_functions(scope->g, vertex, inputs.count), inputs,
                           row);
    TfNode n = {b, row, vertex->op, .attributes = json_object_get(vertex->json, "attr")};
    const ListOperator *on_list = list_operator(vertex->op);
    if (on_list) return apply_to_list(&n, on_list, inputs);
    for (int i = 0; i < inputs.count; i++)
        LIST_PUSH(b->region, n.inputs, operand_tensor(b, inputs.items[i]));
    tf_build(&n);
    Operands outputs = {0};
    for (int i = 0; i < n.outputs.count; i++)
        LIST_PUSH(b->region, outputs, (Operand){.tensor = n.outputs.items[i]});
    return outputs;
}

static Operands apply_as_layer(Scope *scope, const Vertex *vertex, Operands inputs,
                               bool has_inputs) {
    Importer *im = scope->g->im;
    Layer *row = import_begin(im, vertex->name, vertex->op, vertex->index);
    Operands outputs = {0};
    if (has_inputs)
        outputs = apply(scope, vertex, inputs, row);
    else if (!is_while(vertex) && !list_operator(vertex->op))
        tf_operator(im->b, vertex->op);
    Tensor *first = outputs.count && !builder_failed(im->b) ? outputs.items[0].tensor : NULL;
    if (first && !is_while(vertex)) builder_name(first, row->name);
    return import_end(im, row, first) ? outputs : (Operands){0};
}

static Operands apply_inside(Scope *scope, const Vertex *vertex, Operands inputs) {
    enum { WORK = 6, NAMED_DEPTH = 3 }; /* a longer path would crowd the cause out of the message */
    Layer own = {0}, *row = scope->row;
    if (!tf_spend(scope->g, WORK)) return (Operands){0};
    Operands outputs = apply(scope, vertex, inputs, &own);
    if (builder_failed(scope->b) && scope->depth <= NAMED_DEPTH)
        error_prefix(scope->b->error, "node '%s'", printable(scope->b->region, vertex->name));
    if (!row) return outputs;
    row->macc = size_add(row->macc, size_mul(own.macc, scope->repeats));
    row->params += own.params;
    row->param_bytes += own.param_bytes;
    return outputs;
}

/* Inside its loop, a Switch on the loop's condition always leads to the body. */
static bool is_loop_switch(const Scope *scope, const Vertex *vertex) {
    if (!scope->depth || !is_op(vertex, "Switch")) return false;
    const Vertex *chooser = map_get(&scope->net->by_name, tf_reference(vertex, 1));
    return chooser && is_op(chooser, "LoopCond");
}

static Operands build_vertex(Scope *scope, const Vertex *vertex, Operands inputs) {
    Region *region = scope->b->region;
    bool has_inputs = true;
    for (int i = 0; i < inputs.count; i++)
        has_inputs &= inputs.items[i].tensor || inputs.items[i].list;
    if (is_op(vertex, "Const")) {
        Operands value = {0};
        LIST_PUSH(region, value, (Operand){.tensor = constant_of(scope->g, vertex)});
        error_prefix(scope->b->error, "node '%s'", printable(region, vertex->name));
        return value;
    }
    if (has_inputs && is_loop_switch(scope, vertex)) {
        Operand value = inputs.items[0];
        LIST_PUSH(region, inputs, value);
        return inputs;
    }
    bool is_idle =
        is_op(vertex, "Identity") && inputs.count == 1 && (scope->depth || inputs.items[0].list);
    if (is_idle || is_op(vertex, "PlaceholderWithDefault"))
        return has_inputs ? inputs : (Operands){0};
    if (!scope->depth) return apply_as_layer(scope, vertex, inputs, has_inputs);
    return has_inputs ? apply_inside(scope, vertex, inputs) : (Operands){0};
}

static Operands demand_inputs(Scope *scope, const Vertex *vertex) {
    bool is_switch = is_loop_switch(scope, vertex);
    size_t count = is_switch ? 1 : json_array_size(json_object_get(vertex->json, "input"));
    if (is_frame(vertex)) count = (size_t)vertex->loop->initial.count;
    Operands inputs = {0};
    if (scope->depth && !tf_spend(scope->g, 1 + (int64_t)count / 4)) return inputs;
    for (size_t i = 0; i < count; i++) {
        const char *reference =
            is_frame(vertex) ? vertex->loop->initial.items[i] : tf_reference(vertex, i);
        if (*reference != '^' || is_frame(vertex) || is_switch)
            LIST_PUSH(scope->b->region, inputs, demand(scope, reference));
    }
    return inputs;
}

Operand tf_evaluate(Scope *scope, const char *reference) {
    demand(scope, reference);
    while (scope->stack.count && !builder_failed(scope->b)) {
        int height = scope->stack.count;
        Vertex *vertex = scope->stack.items[height - 1];
        Slot *slot = slot_of(scope, vertex);
        if (slot->state == SLOT_DONE) {
            scope->stack.count--;
            continue;
        }
        slot->state = SLOT_WAITING;
        Operands inputs = demand_inputs(scope, vertex);
        if (scope->stack.count > height || builder_failed(scope->b)) continue;
        slot->outputs = build_vertex(scope, vertex, inputs);
        slot->state = SLOT_DONE;
    }
    return builder_failed(scope->b) ? (Operand){0} : demand(scope, reference);
}
