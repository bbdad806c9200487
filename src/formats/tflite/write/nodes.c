/* The walk over a graph: its ports, its nodes, loops unrolled, and state as resource variables. */
#include "formats/tflite/write/writer.h"
#include "ops/table.h"

static Written *write_reshape(Writer *w, const Node *node) {
    Tensor *x = node->inputs[0];
    return tensor_is_fixed(x) ? write_operand(w, x) : w->values[x->id];
}

/* An operator that has no row is refused. */
static WriteNode *const writers[OP_COUNT] = {
    [OP_RESHAPE] = write_reshape,
    [OP_COPY] = write_copy,
    [OP_CONCAT] = write_concat,
    [OP_PAD] = write_pad,
    [OP_GATHER] = write_gather,
    [OP_SCATTER] = write_scatter,
    [OP_SELECT] = write_select,
    [OP_UNARY] = write_unary,
    [OP_BINARY] = write_binary,
    [OP_CONVERT] = write_convert,
    [OP_LOOKUP] = write_lookup,
    [OP_CONV] = write_conv,
    [OP_MATMUL] = write_matmul,
    [OP_CONV_TRANSPOSE] = write_conv_transpose,
    [OP_POOL] = write_pool,
    [OP_RESIZE] = write_resize,
    [OP_REDUCE] = write_reduce,
    [OP_SOFTMAX] = write_softmax,
    [OP_TOP_K] = write_top_k,
    [OP_CURVE] = write_curve,
    [OP_LAYER_NORM] = write_layer_norm,
};

typedef enum { SIGNED, EITHER_SIGN, UNSIGNED } Sign;

/* In which of int8 and uint8 TFLite computes the node's very integers. Only uint8 weights may have
 * a zero point. */
static Sign sign_of(const Node *node) {
    const Attributes *a = &node->attributes;
    const Tensor *y = node->outputs[0];
    if (y->type != TYPE_I8 || !tensor_is_quantized(y)) return SIGNED;
    switch (node->op) {
    case OP_CONV:
    case OP_CONV_TRANSPOSE: {
        Quant weights = node->inputs[1]->quant;
        if (weights.scales || (!weights.zero && !a->conv.float_product)) return SIGNED;
        bool is_dense =
            node->op == OP_CONV && a->conv.groups == 1 && window_is_pointwise(&a->conv.window);
        return is_dense && !weights.zero ? EITHER_SIGN : UNSIGNED;
    }
    case OP_POOL:
        return a->pool.kind == POOL_MAX ? EITHER_SIGN : a->pool.was_unsigned ? UNSIGNED : SIGNED;
    case OP_RESIZE:
        return a->resize.kind == RESIZE_NEAREST ? EITHER_SIGN
               : a->resize.was_unsigned         ? UNSIGNED
                                                : SIGNED;
    case OP_BINARY: return a->binary <= BINARY_MAX ? EITHER_SIGN : SIGNED;
    case OP_REDUCE: /* TFLite's sum differs by the sign, so it keeps the source's */
        return a->reduce.kind == REDUCE_SUM && node->origin &&
                       node->origin->layer->output_type == TYPE_U8
                   ? UNSIGNED
                   : SIGNED;
    case OP_COPY:
    case OP_CONCAT:
    case OP_PAD:
    case OP_SOFTMAX: return EITHER_SIGN;
    default: return SIGNED;
    }
}

static bool runs_unsigned(const Writer *w, const Node *node) {
    const Tensor *x = node->inputs[0];
    if (sign_of(node) != EITHER_SIGN) return sign_of(node) == UNSIGNED;
    return !tensor_is_fixed(x) && w->values[x->id]->form.type == TYPE_U8;
}

static void write_node(Writer *w, const Node *node);

/* One trip's item of a sequence. */
static Written *write_item(Writer *w, Tensor *sequence, int32_t trip) {
    Shape shape = sequence->shape;
    if (shape.rank > 4) shape = SHAPE(shape.dim[0], (int32_t)shape_product(shape, 1, shape.rank));
    Written *all = write_operand_as(w, sequence, shape);
    shape.dim[0] = 1;
    return write_slice(w, all, (int32_t[]){trip, 0, 0, 0}, (int32_t[]){1, 1, 1, 1}, shape);
}

static void write_loop(Writer *w, const Node *node) {
    const ScanAttributes *loop = &node->attributes.scan;
    const Graph *body = loop->body;
    Written **outer = w->values, **inner = NEW_ARRAY(w->region, Written *, body->tensors.count);
    Written **given = NEW_ARRAY(w->region, Written *, node->input_count);
    Written ***stacks = NEW_ARRAY(w->region, Written **, node->output_count);
    for (int i = 0; i < node->input_count; i++)
        if (i < loop->carried || i >= loop->carried + loop->sliced)
            given[i] = write_held(w, node->inputs[i]);
    for (int i = loop->carried; i < node->output_count; i++)
        stacks[i] = NEW_ARRAY(w->region, Written *, loop->trips);

    for (int32_t n = 0; n < loop->trips && !builder_failed(w->b); n++) {
        int32_t trip = loop->reverse ? loop->trips - 1 - n : n;
        for (int i = 0; i < node->input_count; i++)
            inner[body->inputs.items[i].tensor->id] =
                given[i] ? given[i] : write_item(w, node->inputs[i], trip);
        w->values = inner;
        for (int k = 0; k < body->nodes.count && !builder_failed(w->b); k++)
            write_node(w, body->nodes.items[k]);
        for (int i = 0; i < node->output_count && !builder_failed(w->b); i++) {
            Tensor *result = body->outputs.items[i].tensor;
            if (i < loop->carried)
                given[i] = write_held(w, result);
            else
                stacks[i][trip] =
                    write_operand_as(w, result, SHAPE(1, (int32_t)tensor_count(result)));
        }
        w->values = outer;
    }
    for (int i = 0; i < node->output_count && !builder_failed(w->b); i++)
        outer[node->outputs[i]->id] =
            i < loop->carried ? given[i] : write_joined(w, stacks[i], loop->trips, 0);
}

static void write_node(Writer *w, const Node *node) {
    if (node->op == OP_SCAN) {
        write_loop(w, node);
    } else if (writers[node->op]) {
        w->is_unsigned = runs_unsigned(w, node);
        w->values[node->outputs[0]->id] = writers[node->op](w, node);
        w->is_unsigned = false;
    } else if (node->op == OP_PROJECT || node->op == OP_LSTM) {
        builder_fail(w->b,
                     "an integer recurrent layer cannot be exported\n  export the model in float");
    } else {
        writer_refuse_node(w, node);
    }
}

typedef struct {
    bool is_needed;
    const Composed *composed;
} Task;

/* By node. Those inside a composed operator are not needed. */
static const Task *find_tasks(Writer *w, const Graph *graph) {
    Task *tasks = NEW_ARRAY(w->region, Task, graph->nodes.count);
    int *readers = graph_count_readers(w->region, graph);
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.items[n];
        Task *task = &tasks[n];
        for (int i = 0; i < node->output_count; i++)
            task->is_needed |= readers[node->outputs[i]->id] > 0;
        if (task->is_needed) task->composed = composed_ending_in(w, node);
        for (int i = 0; task->composed && i < task->composed->count; i++)
            if (!tensor_is_fixed(task->composed->operands[i]))
                readers[task->composed->operands[i]->id]++;
        for (int i = 0; (task->composed || !task->is_needed) && i < node->input_count; i++)
            if (!tensor_is_fixed(node->inputs[i])) readers[node->inputs[i]->id]--;
        w->has_unsigned_layers |= sign_of(node) == UNSIGNED;
        w->has_integer_layers |= node->op == OP_CONV && node->outputs[0]->type != TYPE_F32;
    }
    return tasks;
}

static void write_layer(Writer *w, const Node *node, const Task *task) {
    const Tensor *y = node->outputs[0];
    if (task->composed)
        w->values[y->id] = write_composed(w, task->composed, node);
    else
        write_node(w, node);
    const Layer *layer = node->origin ? node->origin->layer : NULL;
    if (layer && builder_failed(w->b))
        error_prefix(w->b->error, "%s", layer_text(w->region, layer));
    Written *result = w->values[y->id];
    if (result && !result->name) result->name = y->name ? y->name : layer ? layer->name : NULL;
}

static Written *write_handle(Writer *w, const Tensor *state) {
    enum { CONTAINER, NAME };
    Written **handle = writer_memo(w, state, 0);
    if (*handle) return *handle;
    Builtin op = {.name = "VAR_HANDLE"};
    op.options[CONTAINER] = flat_field_ref(flat_write_string(&w->flat, ""));
    op.options[NAME] = flat_field_ref(
        flat_write_string(&w->flat, region_format(w->region, "state_%d", state->id)));
    *handle = write_builtin(w, op, (Form){.type = TYPE_I32});
    (*handle)->code = CODE_RESOURCE;
    return *handle;
}

static void write_assignment(Writer *w, const Tensor *state, Written *value) {
    Builtin op = {"ASSIGN_VARIABLE", .inputs = {write_handle(w, state), value},
                  .has_no_output = true};
    write_builtin(w, op, (Form){0});
}

/* The subgraph `reset` runs before the first inference, and gives the variables their values. */
static void write_state(Writer *w, const Tensor *state, Part *reset) {
    Part *main = w->part;
    Form form = writer_form(w, state);
    if (!reset->operators.count)
        write_builtin(w, (Builtin){"CALL_ONCE", .options = {FLAT_INT(1)}, .has_no_output = true},
                      form);
    w->part = reset;
    write_assignment(w, state, write_constant(w, form, tensor_data(state)));
    w->part = main;
    w->values[state->id] =
        write_builtin(w, (Builtin){"READ_VARIABLE", .inputs = {write_handle(w, state)}}, form);
}

static Written *as_port(Written *tensor, const Port *port) {
    tensor->name = port->name;
    tensor->is_port = true;
    return tensor;
}

void write_graph(Writer *w, const Graph *graph, Part *main, Part *reset) {
    const Task *tasks = find_tasks(w, graph);
    w->part = main;
    w->values = NEW_ARRAY(w->region, Written *, graph->tensors.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        Written *x = w->values[port->tensor->id] = write_tensor(w, writer_form(w, port->tensor));
        LIST_PUSH(w->region, main->inputs, as_port(x, port));
    }
    for (int id = 0; id < graph->tensors.count; id++)
        if (graph->tensors.items[id]->role == ROLE_STATE)
            write_state(w, graph->tensors.items[id], reset);
    for (int n = 0; n < graph->nodes.count && !builder_failed(w->b); n++)
        if (tasks[n].is_needed) write_layer(w, graph->nodes.items[n], &tasks[n]);
    if (builder_failed(w->b)) return;

    for (int i = 0; i < graph->updates.count; i++) {
        Update update = graph->updates.items[i];
        write_assignment(w, update.state, write_operand(w, update.next));
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        const Port *port = &graph->outputs.items[i];
        Written *y = write_operand(w, port->tensor);
        if (y->is_port || y->buffer) y = write_relabelled(w, y, y->form);
        LIST_PUSH(w->region, main->outputs, as_port(y, port));
    }
}
