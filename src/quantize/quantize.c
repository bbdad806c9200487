/* Post-training quantisation: watch the float graph on the samples, round the weights, and put a
 * quantise and a dequantise on each tensor of the nodes that are to be integer ones. fuse_quantized
 * then makes them so.
 *
 * The sites of this change (trials.h) are the nodes, then the inputs, then the outputs. */
#include "base/arithmetic.h"
#include "passes/rewrite.h"
#include "quantize/forms.h"
#include "quantize/trials.h"

#include <string.h>

typedef struct {
    const Graph *graph;
    Shrunk *shrunk;
    Filters filters;
    Fact *measured; /* by tensor id, with the ranges alone */
    /* By site: the least that it may have, and what it had in the last whole graph. */
    Precision *allowed, *taken;

    /* The rest is for one build. */
    Precision *precisions;
    int site;
    Fact *facts;
    /* By tensor id: it in int8, and before it was rounded to that. */
    Tensor **integers, **unrounded;
} Quantizer;

static bool calibrate(Region *region, Quantizer *q, const Calibration *calibration, Error *error) {
    const Graph *graph = q->graph;
    Region *scope = region_child(region);
    Tensors watched = {0};
    const int *readers = graph_count_readers(scope, graph);
    for (int id = 0; id < graph->tensors.count; id++) {
        Tensor *tensor = graph->tensors.items[id];
        if (tensor->type == TYPE_F32 && readers[id]) LIST_PUSH(scope, watched, tensor);
    }
    int floats = watched.count;
    Histogram **histograms = NEW_ARRAY(scope, Histogram *, floats);
    for (int i = 0; i < floats; i++) histograms[i] = histogram_new(scope);
    filters_watch(scope, &q->filters, graph, &watched);
    Observer *observer = observer_new(scope, graph, watched, error);
    int64_t count = calibration->batch.count;
    for (int64_t sample = 0; observer && sample < count; sample++) {
        observer_run(observer, calibration->batch, sample);
        for (int i = 0; i < floats; i++)
            histogram_add(histograms[i], observer_value(observer, watched.items[i]),
                          tensor_count(watched.items[i]));
        filters_observe(region, &q->filters, observer, count);
        progress_report(calibration->progress, "calibrating", sample + 1, count);
    }
    for (int i = 0; i < floats; i++) {
        Fact *fact = &q->measured[watched.items[i]->id];
        fact->ranged = histogram_range(histograms[i], &fact->range);
    }
    region_free(scope);
    return observer != NULL;
}

/* An input with one value in all samples, as a first state or a full mask, will have others in use.
 * The samples then show the range of nothing that depends on it, and no trial can tell. */
static void forget_unvaried(Region *region, Quantizer *q, Batch batch) {
    const Graph *graph = q->graph;
    bool *unknown = NEW_ARRAY(region, bool, graph->tensors.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        if (calibration_varies(port->tensor, batch.data[i], batch.count)) continue;
        unknown[port->tensor->id] = true;
        LIST_PUSH(region, q->shrunk->unvaried_inputs, port->name);
    }
    /* The second sweep is for what reaches a state. */
    for (int sweep = 0; sweep < 2; sweep++) {
        for (int n = 0; n < graph->nodes.count; n++) {
            const Node *node = graph->nodes.items[n];
            bool depends = false;
            for (int i = 0; i < node->input_count; i++)
                depends |= !tensor_is_fixed(node->inputs[i]) && unknown[node->inputs[i]->id];
            for (int k = 0; k < node->output_count; k++) unknown[node->outputs[k]->id] = depends;
        }
        for (int i = 0; i < graph->updates.count; i++) {
            Update update = graph->updates.items[i];
            unknown[update.state->id] = !tensor_is_fixed(update.next) && unknown[update.next->id];
        }
    }
    for (int id = 0; id < graph->tensors.count; id++) q->measured[id].ranged &= !unknown[id];
}

static Tensor *in_int8(Rewrite *r, Tensor *old) {
    Quantizer *q = r->context;
    bool fixed = tensor_is_fixed(old);
    if (!fixed && q->integers[old->id]) return q->integers[old->id];
    Tensor *x =
        build_quantize(r->b, rewrite_mapped(r, old), TYPE_I8, chosen_quant(q->facts, old), true);
    if (!fixed) q->integers[old->id] = x;
    return x;
}

static Tensor *between_pairs(Rewrite *r, const Node *node, Tensor **inputs) {
    Quantizer *q = r->context;
    const Tensor *old = node->outputs[0];
    const Fact *fact = &q->facts[old->id];
    Quant quant = fact->scale == SCALE_SOFTMAX ? SOFTMAX_QUANT : chosen_quant(q->facts, old);
    for (int i = 0; i < operand_count(node); i++) {
        Tensor *x = node->inputs[i];
        if (tensor_is_fixed(x) && (fact->argument || fact->scale == SCALE_KEPT)) continue;
        /* A table is one function of its argument, with no rounding on the way. */
        bool in_table = fact->argument && x != fact->argument;
        inputs[i] = in_table ? q->unrounded[x->id] : build_dequantize(r->b, in_int8(r, x));
    }
    if (fact->scale == SCALE_KEPT && node->op != OP_CONCAT)
        quant = in_int8(r, node->inputs[0])->quant;
    const Filter *filter = filter_of(&q->filters, node);
    Tensor **y = &q->unrounded[old->id];
    if (filter) {
        float in_scale = in_int8(r, node->inputs[0])->quant.scale;
        const float *least = least_scales(r->b->region, node, in_scale, quant.scale);
        *y = build_rounded(r->b, node, inputs[0], filter_round(r->b, filter, 8, least, 0));
    } else {
        *y = build_node(r->b, node->op, &node->attributes, inputs, node->input_count);
    }
    return build_quantize(r->b, *y, TYPE_I8, quant, true);
}

static void note_float(Region *region, Shrunk *shrunk, const Node *node) {
    bool computes = node->op > OP_SELECT && node->op != OP_CONVERT;
    if (!computes || node->inputs[0]->type != TYPE_F32 || !node->origin) return;
    for (int i = 0; i < shrunk->float_layers.count; i++)
        if (shrunk->float_layers.items[i] == node->origin->layer) return;
    LIST_PUSH(region, shrunk->float_layers, node->origin->layer);
}

/* A layer that stays float, as those in a loop do, can still have 8-bit weights. */
static Tensor *keep_float(Rewrite *r, const Node *node, Tensor **inputs) {
    Quantizer *q = r->context;
    if (q->precisions[q->site] == PRECISION_FLOAT) return NULL;
    const Filter *filter = filter_of(&q->filters, node);
    if (!filter) return build_narrow_embedding(r->b, node, inputs);
    if (filter->weights->type != TYPE_F32 || filter_is_fragile(filter)) return NULL;
    return build_rounded(r->b, node, inputs[0], filter_round(r->b, filter, 8, NULL, 0));
}

static Tensor *rule(Rewrite *r, const Node *node, Tensor **inputs) {
    Quantizer *q = r->context;
    const Tensor *old = node->outputs[0];
    if (r->in_body || !q->facts[old->id].scale) {
        note_float(r->b->region, q->shrunk, node);
        Tensor *narrow = keep_float(r, node, inputs);
        if (narrow) q->taken[q->site] = PRECISION_INT8_WEIGHTS;
        return narrow;
    }
    Tensor *y = q->integers[old->id] = between_pairs(r, node, inputs);
    q->shrunk->integer_layers++;
    q->taken[q->site] = PRECISION_INT8;
    builder_name(y, old->name);
    return build_dequantize(r->b, y);
}

/* The input or output that a site past the nodes stands for. */
static const Port *edge_at(const Graph *graph, int site, bool *is_input) {
    int index = site - graph->nodes.count;
    *is_input = index < graph->inputs.count;
    return *is_input ? &graph->inputs.items[index]
                     : &graph->outputs.items[index - graph->inputs.count];
}

static int count_sites(const Graph *graph) {
    return graph->nodes.count + graph->inputs.count + graph->outputs.count;
}

static Tensor *at_edge(Rewrite *r, int site, Tensor *old) {
    Quantizer *q = r->context;
    q->taken[site] = q->precisions[site];
    return q->precisions[site] == PRECISION_INT8 ? build_dequantize(r->b, in_int8(r, old))
                                                 : rewrite_mapped(r, old);
}

static const Graph *rebuild(Region *region, Quantizer *q, Error *error) {
    static const Rewriter rewriter = {.rule = rule};
    const Graph *graph = q->graph;
    Rewrite *r = rewrite_begin(region, graph, &rewriter, q, error);
    int edge = graph->nodes.count;
    for (int i = 0; i < graph->inputs.count; i++) {
        Tensor *old = graph->inputs.items[i].tensor;
        rewrite_input(r, &graph->inputs.items[i]);
        r->mapped[old->id] = at_edge(r, edge++, old);
    }
    for (q->site = 0; q->site < graph->nodes.count && !error->failed; q->site++) {
        const Node *node = graph->nodes.items[q->site];
        q->taken[q->site] = PRECISION_FLOAT;
        rewrite_node(r, node);
        if (node->origin) error_prefix(error, "%s", layer_text(region, node->origin->layer));
    }
    for (int i = 0; i < graph->outputs.count && !error->failed; i++)
        rewrite_output(r, &graph->outputs.items[i],
                       at_edge(r, edge++, graph->outputs.items[i].tensor));
    graph = rewrite_finish(r);
    return graph ? fuse_quantized(region, graph, NULL, error) : NULL;
}

static const Graph *build(Region *region, void *context, const bool *tried, Error *error) {
    Quantizer q = *(const Quantizer *)context;
    int sites = count_sites(q.graph), tensors = q.graph->tensors.count;
    q.facts = region_copy(region, q.measured, (size_t)tensors * sizeof(Fact));
    q.integers = NEW_ARRAY(region, Tensor *, tensors);
    q.unrounded = NEW_ARRAY(region, Tensor *, tensors);
    q.precisions = NEW_ARRAY(region, Precision, sites);
    for (int site = 0; site < sites; site++)
        q.precisions[site] = !tried        ? q.allowed[site]
                             : tried[site] ? q.taken[site]
                                           : PRECISION_FLOAT;
    for (int i = 0, first = sites - q.graph->outputs.count; first + i < sites; i++)
        if (q.precisions[first + i] == PRECISION_INT8)
            q.facts[q.graph->outputs.items[i].tensor->id].wanted = true;
    if (tried) q.taken = NEW_ARRAY(region, Precision, sites), q.shrunk = NEW(region, Shrunk);
    q.shrunk->integer_layers = 0;
    memset(&q.shrunk->float_layers, 0, sizeof q.shrunk->float_layers);
    choose_forms(q.graph, &q.filters, q.precisions, tried != NULL, q.facts);
    return rebuild(region, &q, error);
}

static bool is_lossy(const void *context, int site) {
    return ((const Quantizer *)context)->taken[site] != PRECISION_FLOAT;
}

/* The type of an edge is the user's choice. */
static bool spare(void *context, int site) {
    Quantizer *q = context;
    if (site < q->graph->nodes.count) q->allowed[site] = (Precision)(q->taken[site] + 1);
    return site < q->graph->nodes.count;
}

static const char *blame(Region *region, const void *context, int site) {
    const Graph *graph = ((const Quantizer *)context)->graph;
    if (site < graph->nodes.count)
        return region_format(region, "%s\n  calibrate on more varied samples, leave out --quantize",
                             node_text(region, graph->nodes.items[site]));
    bool is_input;
    const Port *port = edge_at(graph, site, &is_input);
    const char *edge = is_input ? "input" : "output";
    const Node *maker = port->tensor->producer;
    return region_format(
        region,
        "%s '%.200s'%s%s, for whose values 8 bits are too few\n  give --%s-data-type float32", edge,
        port->name, maker ? " of " : "", maker ? node_text(region, maker) : "", edge);
}

/* From its first convolution of an image on, a CNN is worth having wholly in int8: one float layer
 * there can take more RAM than all the rest. */
static const bool *find_dear(Region *region, const Graph *graph) {
    bool *dear = NEW_ARRAY(region, bool, count_sites(graph));
    bool *follows = NEW_ARRAY(region, bool, graph->tensors.count);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        const int32_t *size = node->attributes.conv.window.size;
        dear[n] = node->op == OP_CONV && size[0] > 1 && size[1] > 1;
        for (int i = 0; i < node->input_count; i++)
            dear[n] |= !tensor_is_fixed(node->inputs[i]) && follows[node->inputs[i]->id];
        follows[node->outputs[0]->id] = dear[n];
    }
    return dear;
}

/* The edges are float, but for those that the user wants as integers. */
static bool allow_edges(Quantizer *q, Error *error) {
    const Graph *graph = q->graph;
    const Shrunk *shrunk = q->shrunk;
    for (int site = graph->nodes.count; site < count_sites(graph); site++) {
        bool is_input;
        const Port *port = edge_at(graph, site, &is_input);
        EdgeTypes types = is_input ? shrunk->options.input_types : shrunk->options.output_types;
        int index = (int)(port - (is_input ? graph->inputs : graph->outputs).items);
        bool integer = types.count && types.items[MIN(index, types.count - 1)] != TYPE_F32 &&
                       port->tensor->type == TYPE_F32 && !tensor_is_fixed(port->tensor);
        bool ranged = integer && q->measured[port->tensor->id].ranged;
        q->allowed[site] = ranged ? PRECISION_INT8 : PRECISION_FLOAT;
        if (integer && !ranged && shrunk->unvaried_inputs.count)
            return FAIL(error,
                        "the range of '%.200s' is unknown, as input '%.200s' has one value in all "
                        "samples\n  give that input real samples, or tie it with --state",
                        port->name, shrunk->unvaried_inputs.items[0]);
    }
    return true;
}

bool quantize_to_int8(Region *region, const Judge *judge, const Calibration *calibration,
                      Shrunk *shrunk, Error *error) {
    const Graph *graph = shrunk->graph;
    Region *scope = region_child(region);
    int sites = count_sites(graph);
    Quantizer q = {.graph = graph,
                   .shrunk = shrunk,
                   .filters = filters_find(scope, graph, false),
                   .measured = NEW_ARRAY(scope, Fact, graph->tensors.count),
                   .allowed = NEW_ARRAY(scope, Precision, sites),
                   .taken = NEW_ARRAY(scope, Precision, sites)};
    Change change = {&q, sites, find_dear(scope, graph), build, is_lossy, spare, blame};
    if (calibrate(scope, &q, calibration, error)) {
        forget_unvaried(region, &q, calibration->batch);
        if (allow_edges(&q, error))
            change_with_care(region, &change, judge, calibration->progress, shrunk, error);
    }
    region_free(scope);
    return !error->failed;
}
