#include "passes/rewrite.h"

static Rewrite *rewrite_new(Builder *b, const Graph *graph, const Rewriter *rewriter,
                            void *context) {
    Rewrite *r = NEW(b->region, Rewrite);
    *r = (Rewrite){.b = b,
                   .source = graph,
                   .in_body = b->scan != NULL,
                   .readers = graph_count_readers(b->region, graph),
                   .mapped = NEW_ARRAY(b->region, Tensor *, graph->tensors.count),
                   .context = context,
                   .rewriter = rewriter};
    return r;
}

static const Rewriter none = {0};

Rewrite *rewrite_into(Builder *b, const Graph *graph) {
    return rewrite_new(b, graph, &none, NULL);
}

Rewrite *rewrite_begin(Region *region, const Graph *graph, const Rewriter *rewriter, void *context,
                       Error *error) {
    Rewrite *r =
        rewrite_new(builder_new(region, error), graph, rewriter ? rewriter : &none, context);
    r->b->defers = r->rewriter->defers;
    bool *updated = NEW_ARRAY(region, bool, graph->tensors.count);
    for (int i = 0; i < graph->updates.count; i++)
        updated[graph->updates.items[i].state->id] = true;
    for (int id = 0; id < graph->tensors.count; id++) {
        const Tensor *old = graph->tensors.items[id];
        if (old->role != ROLE_STATE || !(r->readers[id] || updated[id])) continue;
        r->mapped[id] = build_state(
            r->b, build_constant(r->b, old->type, old->shape, old->quant, tensor_data(old)));
        builder_name(r->mapped[id], old->name);
    }
    return r;
}

Tensor *rewrite_mapped(Rewrite *r, Tensor *old) {
    if (!tensor_is_fixed(old)) return r->mapped[old->id];
    return r->rewriter->fixed_rule ? r->rewriter->fixed_rule(r, old) : old;
}

Tensor *rewrite_input_as(Rewrite *r, const Port *port, Type type, Shape shape, Quant quant) {
    Tensor *input = build_input(r->b, port->name, type, shape, quant);
    if (builder_failed(r->b)) return input;
    Port *added = &r->b->graph->inputs.items[r->b->graph->inputs.count - 1];
    *added = *port;
    return added->tensor = input;
}

void rewrite_input(Rewrite *r, const Port *port) {
    const Tensor *old = port->tensor;
    r->mapped[old->id] = rewrite_input_as(r, port, old->type, old->shape, old->quant);
}

void rewrite_output(Rewrite *r, const Port *port, Tensor *tensor) {
    Port *added = build_output(r->b, port->name, tensor);
    *added = *port;
    added->tensor = tensor;
}

Rewrite *rewrite_scan_begin(Rewrite *r, const Node *node, Tensor **inputs) {
    const ScanAttributes *loop = &node->attributes.scan;
    const Graph *body = loop->body;
    Scan *scan = scan_begin(r->b, loop->trips, loop->reverse);
    Rewrite *inner = rewrite_new(scan_body(scan), body, r->rewriter, r->context);
    Tensor **carried = inner->carried = NEW_ARRAY(r->b->region, Tensor *, loop->carried);
    for (int i = 0; i < node->input_count; i++) {
        Tensor *inside = inputs[i];
        if (i < loop->carried)
            inside = carried[i] = scan_carry(scan, inputs[i]);
        else if (i < loop->carried + loop->sliced)
            inside = r->rewriter->slice_rule ? r->rewriter->slice_rule(r, scan, node, i) : NULL;
        if (!inside) inside = scan_slice(scan, inputs[i]);
        inner->mapped[body->inputs.items[i].tensor->id] = inside;
    }
    if (loop->guarded) scan_guard(scan, inputs[node->input_count - 1]);
    return inner;
}

void rewrite_scan_end(Rewrite *r, Rewrite *inner, const Node *node, Tensor **values) {
    Scan *scan = inner->b->scan;
    int carried = node->attributes.scan.carried;
    if (builder_failed(r->b)) return;
    if (!values) {
        values = NEW_ARRAY(r->b->region, Tensor *, node->output_count);
        for (int i = 0; i < node->output_count; i++)
            values[i] = rewrite_mapped(inner, inner->source->outputs.items[i].tensor);
    }
    for (int i = 0; i < carried; i++) scan_next(scan, inner->carried[i], values[i]);
    for (int i = carried; i < node->output_count; i++) scan_collect(scan, values[i]);
    scan_end(scan);
    for (int i = 0; i < node->output_count; i++)
        r->mapped[node->outputs[i]->id] =
            i < carried ? scan_last(scan, inner->carried[i]) : scan_stack(scan, values[i]);
}

/* A replacement that was there before the node has gained the node's readers, and lost the node. */
static void record(Rewrite *r, const Tensor *old, int tensors_before) {
    Tensor *replacement = r->mapped[old->id];
    if (!replacement || replacement->graph != r->b->graph) return;
    while (r->uses.count < r->b->graph->tensors.count) LIST_PUSH(r->b->region, r->uses, 0);
    int *uses = &r->uses.items[replacement->id];
    *uses += r->readers[old->id] - (replacement->id < tensors_before && *uses == 1);
    if (replacement->type == old->type && shape_equal(replacement->shape, old->shape) &&
        quant_equal(replacement->quant, old->quant))
        builder_name(replacement, old->name);
}

void rewrite_node(Rewrite *r, const Node *node) {
    Builder *b = r->b;
    const Rewriter *rewriter = r->rewriter;
    Tensor **inputs = NEW_ARRAY(b->region, Tensor *, node->input_count);
    b->origin = node->origin;
    for (int i = 0; i < node->input_count; i++) inputs[i] = rewrite_mapped(r, node->inputs[i]);
    int tensors_before = b->graph->tensors.count;
    if (node->op != OP_SCAN) {
        Tensor *result = rewriter->rule ? rewriter->rule(r, node, inputs) : NULL;
        r->mapped[node->outputs[0]->id] =
            result ? result : build_node(b, node->op, &node->attributes, inputs, node->input_count);
    } else if (!rewriter->scan_rule || !rewriter->scan_rule(r, node, inputs)) {
        Rewrite *inner = rewrite_scan_begin(r, node, inputs);
        rewrite_nodes(inner);
        rewrite_scan_end(r, inner, node, NULL);
    }
    for (int i = 0; i < node->output_count; i++) record(r, node->outputs[i], tensors_before);
    b->origin = NULL;
}

void rewrite_nodes(Rewrite *r) {
    for (int n = 0; n < r->source->nodes.count && !builder_failed(r->b); n++) {
        const Node *node = r->source->nodes.items[n];
        rewrite_node(r, node);
        if (builder_failed(r->b) && node->origin && !r->in_body)
            error_prefix(r->b->error, "%s", layer_text(r->b->region, node->origin->layer));
    }
}

const Graph *rewrite_finish(Rewrite *r) {
    for (int i = 0; i < r->source->updates.count && !builder_failed(r->b); i++) {
        Update update = r->source->updates.items[i];
        build_update(r->b, r->mapped[update.state->id], rewrite_mapped(r, update.next));
    }
    return builder_finish(r->b);
}

const Graph *rewrite_graph(Region *region, const Graph *graph, const Rewriter *rewriter,
                           void *context, Error *error) {
    Rewrite *r = rewrite_begin(region, graph, rewriter, context, error);
    for (int i = 0; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count && !error->failed; i++)
        rewrite_output(r, &graph->outputs.items[i],
                       rewrite_mapped(r, graph->outputs.items[i].tensor));
    return rewrite_finish(r);
}

const Node *rewrite_only_producer(const Rewrite *r, const Tensor *tensor, OpKind op) {
    if (tensor->graph != r->b->graph) return NULL;
    return tensor->id < r->uses.count && r->uses.items[tensor->id] > 1 ? NULL
                                                                       : tensor_made_by(tensor, op);
}

const Node *rewrite_sole_producer(const Rewrite *r, const Node *node, int index, OpKind op) {
    const Tensor *old = node->inputs[index];
    if (tensor_is_fixed(old) || r->readers[old->id] != 1) return NULL;
    return rewrite_only_producer(r, r->mapped[old->id], op);
}

void rewrite_merge_origin(Rewrite *r, const Node *first) {
    r->b->origin = origin_join(r->b->region, first->origin, r->b->origin);
}
