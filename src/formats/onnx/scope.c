/* Goes through the nodes of a graph or function, giving each name its value. */
#include "base/text.h"
#include "formats/onnx/reader.h"

static const void *const families[] = {onnx_windows,
                                       onnx_arithmetic,
                                       onnx_shaping,
                                       onnx_activations,
                                       onnx_creating,
                                       onnx_indexing,
                                       onnx_products,
                                       onnx_normalizations,
                                       onnx_quantized,
                                       onnx_reductions,
                                       onnx_resizing,
                                       onnx_recurrent,
                                       onnx_control,
                                       onnx_sequences,
                                       onnx_classical,
                                       onnx_spectra,
                                       onnx_trees,
                                       onnx_vector_machines,
                                       onnx_detection,
                                       onnx_attention,
                                       onnx_fused_attention,
                                       onnx_grids,
                                       NULL};
static const OperatorTables operators = {sizeof(OnnxOperator), families};

void onnx_list_operators(Region *region, Strings *names) {
    operators_list(&operators, region, names);
}

static bool is_standard(const char *domain) {
    return !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

const char *onnx_function_key(Region *region, const char *domain, const char *name,
                              const char *overload) {
    if (overload[0]) name = region_format(region, "%s:%s", name, overload);
    return is_standard(domain) ? name : region_format(region, "%s.%s", domain, name);
}

int64_t onnx_opset(OnnxOpset *const *opsets, size_t count, int64_t otherwise) {
    for (size_t i = 0; i < count; i++)
        if (is_standard(opsets[i]->domain)) otherwise = opsets[i]->version;
    return otherwise;
}

void scope_define(Scope *scope, const char *name, Value value) {
    Region *region = scope->b->region;
    if (name[0]) map_put(region, &scope->values, name, region_copy(region, &value, sizeof value));
}

const Value *scope_find(const Scope *scope, const char *name) {
    for (; scope; scope = scope->outer) {
        const Value *value = map_get(&scope->values, name);
        if (value) return value;
    }
    return NULL;
}

Body scope_open_graph(Scope *scope, const OnnxGraph *graph) {
    if (graph->n_sparse_initializers)
        builder_fail(scope->b, "sparse initializers are not supported\n  store them as dense ones");
    scope->reader->nodes_left -= (int64_t)(graph->n_initializers + graph->n_outputs);
    for (size_t i = 0; i < graph->n_initializers; i++)
        scope_define(scope, graph->initializers[i]->name,
                     (Value){.stored = graph->initializers[i]});
    Body body = {.nodes = graph->nodes, .node_count = graph->n_nodes};
    for (size_t i = 0; i < graph->n_outputs; i++)
        LIST_PUSH(scope->b->region, body.results, graph->outputs[i]->name);
    return body;
}

static bool has_content(const Value *value) {
    return value->tensor || value->stored || value->sequence || value->masked.kind != MASKED_NOT;
}

/* False if the name's node has failed, or, with an error, if there is no such name. */
static bool look_up(Scope *scope, const char *name, Value *value) {
    const Value *found = scope_find(scope, name);
    if (!found) return FAIL(scope->b->error, "there is no tensor named '%.200s'", name);
    *value = onnx_decode_text(scope, *found);
    return has_content(value);
}

static Tensor *call_function(Op *op, const OnnxFunction *function) {
    if ((size_t)op->input_count > function->n_inputs ||
        (size_t)op->output_count > function->n_outputs)
        return onnx_fail(op, "it has more inputs or outputs than its function");
    op->reader->nodes_left -=
        (int64_t)(function->n_defaults + function->n_inputs + function->n_outputs);
    for (size_t i = 0; i < function->n_defaults; i++)
        if (!attr_find(op->a, function->defaults[i]->name))
            onnx_add_attribute(op, function->defaults[i]);
    Scope inner = {.reader = op->reader,
                   .b = op->b,
                   .call = op,
                   .opset = onnx_opset(function->opsets, function->n_opsets, op->opset),
                   .repeats = op->scope->repeats};
    for (int i = 0; (size_t)i < function->n_inputs; i++)
        scope_define(&inner, function->inputs[i],
                     onnx_has_input(op, i) ? op->inputs[i] : (Value){.left_out = true});
    Body body = {.nodes = function->nodes, .node_count = function->n_nodes};
    for (int i = 0; i < op->output_count; i++)
        if (onnx_wants_output(op, i)) LIST_PUSH(op->b->region, body.results, function->outputs[i]);
    const Value *results = scope_run(&inner, &body);
    op->blocked = !results;
    for (int i = 0; results && i < op->output_count; i++)
        if (onnx_wants_output(op, i)) op->outputs[i] = *results++;
    return NULL;
}

static void count_parameters(Op *op) {
    for (int i = 0; i < op->input_count; i++) {
        if (!onnx_has_input(op, i)) continue;
        const Tensor *input = value_tensor(op->scope, &op->inputs[i]);
        if (tensor_is_fixed(input) && input->type == TYPE_F32 && input->shape.rank)
            op->layer->params += tensor_count(input);
    }
}

static void apply_row(Op *op) {
    const OnnxOperator *row = op->row;
    int needed = row->most_inputs == MANY && !(row->traits & HAS_GAPS)
                     ? MAX(row->least_inputs, op->input_count)
                     : row->least_inputs;
    for (int i = 0; i < needed; i++)
        if (!onnx_has_input(op, i)) onnx_fail(op, "its input %d is missing", i);
    if (op->input_count > row->most_inputs)
        onnx_fail(op, "it has %d inputs, and takes %d at most", op->input_count, row->most_inputs);
    if (onnx_failed(op)) return;
    Tensor *(*import)(Op *) = onnx_reads_count(op)    ? onnx_continue_counted
                              : onnx_masked_input(op) ? onnx_continue_masked
                              : onnx_reads_text(op)   ? onnx_continue_text
                              : onnx_reads_tree(op)   ? onnx_continue_tree
                                                      : row->import;
    if (row->traits & WEIGHTED && import == row->import) count_parameters(op);
    if (onnx_failed(op)) return;
    Tensor *first = import(op);
    if (onnx_failed(op)) return;
    if (first) onnx_output(op, 0, first);
    attr_refuse_unread(op->a);
    Layer *layer = op->layer;
    if (first) layer->macc = size_add(layer->macc, row->macc * tensor_count(first));
    layer->macc = size_mul(layer->macc, op->scope->repeats);
    if (!layer->param_bytes) layer->param_bytes = layer->params * (int64_t)sizeof(float);
}

/* False if one of them has failed. */
static bool gather_inputs(Op *op) {
    bool whole = true;
    for (int i = 0; i < op->input_count; i++) {
        op->inputs[i].left_out = !op->node->inputs[i][0];
        if (op->inputs[i].left_out) continue;
        whole &= look_up(op->scope, op->node->inputs[i], &op->inputs[i]) || op->inputs[i].left_out;
    }
    return whole;
}

static void import_op(Op *op) {
    const OnnxNode *node = op->node;
    const char *key = onnx_function_key(op->b->region, node->domain, node->type, node->overload);
    const OnnxFunction *function = map_get(&op->reader->functions, key);
    op->row = operators_find(&operators, key);
    if (!function && !op->row) {
        onnx_fail(op, "the operator %.200s is not supported%s", key,
                  strcmp(node->domain, "com.microsoft.nchwc") == 0
                      ? "\n  its layout is one CPU's: save the model at ORT_ENABLE_EXTENDED"
                      : onnx_cut_advice(op));
        return;
    }
    op->blocked = !gather_inputs(op);
    if (!function && !onnx_reads_count(op)) onnx_check_masked(op);
    if (op->blocked) return;
    onnx_bind_attributes(op);
    if (function)
        call_function(op, function);
    else
        apply_row(op);
    for (int i = 0; i < op->output_count && !op->blocked; i++)
        if (onnx_wants_output(op, i) && !has_content(&op->outputs[i]))
            onnx_fail(op, "its output %d is not supported", i);
}

const char *onnx_cut_advice(const Op *op) {
    if (op->reader->depth > 1 || !op->input_count) return "";
    return region_format(op->b->region,
                         "\n  end the model before it, for example: --cut-output-tensors %.200s",
                         op->node->inputs[0]);
}

static void import_node(Scope *scope, const OnnxNode *node, int index) {
    Importer *im = scope->reader->im;
    Op op = {.reader = scope->reader,
             .scope = scope,
             .b = scope->b,
             .node = node,
             .layer = import_begin(im, node->name, node->type, index),
             .opset = scope->opset,
             .a = attrs_new(scope->b),
             .inputs = NEW_ARRAY(im->region, Value, node->n_inputs),
             .outputs = NEW_ARRAY(im->region, Value, node->n_outputs),
             .input_count = (int)node->n_inputs,
             .output_count = (int)node->n_outputs};
    scope->b->origin = im->b->origin;
    import_op(&op);
    bool failed = onnx_failed(&op);
    const Tensor *shown = NULL;
    for (int i = 0; i < op.output_count; i++) {
        Value value = failed ? (Value){0} : op.outputs[i];
        scope_define(scope, node->outputs[i], value);
        /* NonZero may have cast its input to a mask. */
        if (value.masked.kind == MASKED_TRANSPOSED) shown = value.masked.tensor;
        if (!value.tensor || tensor_is_fixed(value.tensor) || !node->outputs[i][0]) continue;
        if (!value.is_unsigned && !scope->call) builder_name(value.tensor, node->outputs[i]);
        if (!shown) shown = value.tensor;
    }
    import_end(im, op.layer, shown);
    /* What has been computed already, such as a shape, is no layer of the network. */
    if (!shown && op.layer->position == im->model->layers.count - 1) im->model->layers.count--;
}

static Value *collect_results(Scope *scope, const Body *body) {
    Value *results = NEW_ARRAY(scope->b->region, Value, body->results.count);
    bool whole = true;
    for (int i = 0; i < body->results.count; i++)
        whole &= look_up(scope, body->results.items[i], &results[i]);
    return whole ? results : NULL;
}

Value *scope_run(Scope *scope, const Body *body) {
    Reader *reader = scope->reader;
    Builder *b = scope->b;
    const Origin *origin = b->origin;
    int count = 0, blockers = reader->im->blockers.count;
    if (reader->depth >= LIMIT_NESTING)
        builder_fail(b, "subgraphs and functions nest deeper than the limit of %d", LIMIT_NESTING);
    if (builder_failed(b)) return NULL;
    const int *order = --reader->nodes_left < 0 ? NULL : onnx_order_nodes(reader, body, &count);
    reader->depth++;
    for (int n = 0; n < count && reader->nodes_left >= 0 && !builder_failed(b); n++)
        import_node(scope, body->nodes[order[n]], order[n]);
    reader->depth--;
    b->origin = origin;
    if (reader->nodes_left < 0 && reader->im->blockers.count == blockers)
        builder_fail(b,
                     "with its functions and loops written out, the model has too many nodes: "
                     "the limit is %s",
                     with_commas(b->region, LIMIT_NODES_READ));
    if (reader->nodes_left < 0 || builder_failed(b)) return NULL;
    Value *results = collect_results(scope, body);
    if (!results && !reader->im->blockers.count) builder_fail(b, "a result has no value");
    return results;
}
