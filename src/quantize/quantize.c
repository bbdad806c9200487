/* The precision that each node starts from, and the steps by which that is raised. */
#include "quantize/quantizer.h"

#include <math.h>

/* The input or output that a site past the nodes stands for. */
static const Port *edge_at(const Quantizer *q, int site, bool *is_input) {
    const Graph *graph = q->outline->graph;
    int index = site - q->outline->nodes.count;
    *is_input = index < graph->inputs.count;
    return *is_input ? &graph->inputs.items[index]
                     : &graph->outputs.items[index - graph->inputs.count];
}

static const Graph *build(Region *region, void *context, const bool *tried, Error *error) {
    Quantizer *q = context;
    return tried ? quantizer_try(region, q, tried, error)
                 : quantizer_build(region, q, q->allowed, false, q->taken, error);
}

static bool is_lossy(const void *context, int site) {
    return ((const Quantizer *)context)->taken[site] != PRECISION_FLOAT;
}

/* What integers ruin goes to float. The type of an edge is the user's choice. */
static bool spare(void *context, int site) {
    Quantizer *q = context;
    if (site >= q->outline->nodes.count) return false;
    q->allowed[site] = q->taken[site] <= PRECISION_INT16 ? PRECISION_INT8_WEIGHTS : PRECISION_FLOAT;
    return true;
}

static const char *blame(Region *region, const void *context, int site) {
    const Quantizer *q = context;
    if (site < q->outline->nodes.count)
        return region_format(region, "%s\n  calibrate on more varied samples, leave out --quantize",
                             node_text(region, q->outline->nodes.items[site]));
    bool is_input;
    const Port *port = edge_at(q, site, &is_input);
    const char *edge = is_input ? "input" : "output";
    const Node *maker = port->tensor->producer;
    return region_format(
        region,
        "%s '%.200s'%s%s, for whose values %d bits are too few\n  give --%s-data-type float32",
        edge, port->name, maker ? " of " : "", maker ? node_text(region, maker) : "",
        8 * type_size(integer_type(q->allowed[site])), edge);
}

/* From its first convolution of an image on, a CNN is worth having wholly in integers: one float
 * layer there can take more RAM than all the rest. */
static const bool *find_dear(Region *region, const Quantizer *q) {
    const Outline *outline = q->outline;
    bool *dear = NEW_ARRAY(region, bool, q->sites);
    bool *follows = NEW_ARRAY(region, bool, outline->tensors.count);
    for (int n = 0; n < outline->nodes.count; n++) {
        const Node *node = outline->nodes.items[n];
        const int32_t *size = node->attributes.conv.window.size;
        dear[n] = node->op == OP_CONV && size[0] > 1 && size[1] > 1;
        for (int i = 0; i < node->input_count; i++)
            dear[n] |= !tensor_is_fixed(node->inputs[i]) &&
                       follows[outline_index(outline, node->inputs[i])];
        follows[outline_index(outline, node->outputs[0])] = dear[n];
    }
    return dear;
}

static bool has_loops(const Outline *outline) {
    return outline->nodes.count > outline->graph->nodes.count;
}

static double products_of(const Outline *outline, const Node *node) {
    if (!multiplies(node)) return 0;
    double products = node->op == OP_MATMUL ? (double)tensor_count(node->outputs[0]) *
                                                  shape_last(node->inputs[0]->shape)
                                            : (double)conv_macs(node);
    return products * (double)outline->repeats.items[outline_index(outline, node->outputs[0])];
}

/* The most products that a layer may have, for all such layers together to be a small part. */
static double small_layer(const Outline *outline) {
    enum { SMALL_SHARE = 8 };
    double all = 0, bound = 0;
    for (int n = 0; n < outline->nodes.count; n++)
        all += products_of(outline, outline->nodes.items[n]);
    for (int halvings = 0; halvings < 20 && bound == 0; halvings++) {
        double tried = ldexp(all / SMALL_SHARE, -halvings), sum = 0;
        for (int n = 0; n < outline->nodes.count; n++) {
            double products = products_of(outline, outline->nodes.items[n]);
            if (products <= tried) sum += products;
        }
        if (sum <= all / SMALL_SHARE) bound = tried;
    }
    return bound;
}

/* A recurrent model's errors build up from step to step. So all but its large layers, and any CNN,
 * compute in int16: gates, states and small layers. */
static void allow_nodes(Quantizer *q, const bool *dear) {
    const Outline *outline = q->outline;
    const ShrinkOptions *options = &q->shrunk->options;
    bool recurs = (has_loops(outline) || outline->graph->updates.count) && !options->standard_forms;
    double small = recurs ? small_layer(outline) : 0;
    for (int n = 0; n < outline->nodes.count; n++) {
        const Node *node = outline->nodes.items[n];
        bool in_loop = outline_in_loop(outline, node);
        bool wide = recurs && products_of(outline, node) <= small && (in_loop || !dear[n]);
        q->allowed[n] =
            wide || options->quantize == QUANTIZE_INT16 ? PRECISION_INT16 : PRECISION_INT8;
        if (options->standard_forms && (in_loop || node->op == OP_LAYER_NORM))
            q->allowed[n] = PRECISION_INT8_WEIGHTS;
    }
}

/* The edges are float, but for those that the user wants as integers. */
static bool allow_edges(Quantizer *q, Error *error) {
    const Graph *graph = q->outline->graph;
    const Shrunk *shrunk = q->shrunk;
    for (int site = q->outline->nodes.count; site < q->sites; site++) {
        bool is_input;
        const Port *port = edge_at(q, site, &is_input);
        EdgeTypes types = is_input ? shrunk->options.input_types : shrunk->options.output_types;
        int index = (int)(port - (is_input ? graph->inputs : graph->outputs).items);
        Type type = types.count ? types.items[MIN(index, types.count - 1)] : TYPE_F32;
        bool integer =
            type != TYPE_F32 && port->tensor->type == TYPE_F32 && !tensor_is_fixed(port->tensor);
        bool ranged = integer && fact_of(q->measured, port->tensor)->ranged;
        q->allowed[site] = !ranged            ? PRECISION_FLOAT
                           : type == TYPE_I16 ? PRECISION_INT16
                                              : PRECISION_INT8;
        if (integer && !ranged && shrunk->unvaried_inputs.count)
            return FAIL(error,
                        "the range of '%.200s' is unknown, as input '%.200s' has one value in all "
                        "samples\n  give that input real samples, or tie it with --state",
                        port->name, shrunk->unvaried_inputs.items[0]);
    }
    return true;
}

/* A layer is listed with the precision of its largest product, or else of its most exact node. */
static void list_layers(Region *region, const Quantizer *q, const double *shares) {
    Shrunk *shrunk = q->shrunk;
    Map places = {0};
    for (int n = 0; n < q->outline->nodes.count; n++) {
        const Node *node = q->outline->nodes.items[n];
        bool computes = node->op > OP_SELECT && node->op != OP_CONVERT && node->op != OP_SCAN;
        if (!computes || node->inputs[0]->type != TYPE_F32 || !node->origin) continue;
        void **place = map_place(region, &places, &node->origin->layer, sizeof(const Layer *));
        if (!*place) {
            *place = region_copy(region, &(LayerChoice){.layer = node->origin->layer, .share = -1},
                                 sizeof(LayerChoice));
            LIST_PUSH(region, shrunk->choices, *place);
        }
        LayerChoice *choice = *place;
        double products = products_of(q->outline, node);
        if (products > choice->products)
            choice->precision = q->taken[n], choice->products = products;
        if (choice->products == 0) choice->precision = MAX(choice->precision, q->taken[n]);
        choice->has_floats |= q->taken[n] > PRECISION_INT16;
        if (shares) choice->share = MAX(choice->share, shares[n]);
    }
}

/* With no budget of the user's, a model with loops has this one, unless its edges are integers. */
#define RECURRENT_ERROR 0.02

static double *meet_budget(Region *region, Region *scope, Quantizer *q, const Judge *judge,
                           Progress progress, Error *error) {
    double *shares = NEW_ARRAY(scope, double, q->sites);
    if (fit_budget(scope, q, judge, progress, shares, error))
        quantizer_adopt(region, q, judge, error);
    return shares;
}

static void choose_precisions(Region *region, Region *scope, Quantizer *q, const Judge *judge,
                              Progress progress, Error *error) {
    Shrunk *shrunk = q->shrunk;
    Change change = {q, q->sites, find_dear(scope, q), build, is_lossy, spare, blame};
    allow_nodes(q, change.dear);
    double *shares = NULL;
    if (has_budget(&shrunk->options)) {
        if (quantizer_adopt(scope, q, judge, error))
            shares = meet_budget(region, scope, q, judge, progress, error);
        if (!error->failed && !is_within_limits(shrunk))
            refuse_change(scope, &change, judge, shrunk, error);
    } else if (change_with_care(region, &change, judge, progress, shrunk, error) &&
               has_loops(q->outline) && !shrunk->options.standard_forms &&
               worst_deviation(shrunk)->loss > RECURRENT_ERROR &&
               !shrunk->options.input_types.count && !shrunk->options.output_types.count) {
        shrunk->options.max_error = RECURRENT_ERROR;
        shares = meet_budget(region, scope, q, judge, progress, error);
        shrunk->options.max_error = -1;
    }
    if (!error->failed && keep_speed(region, q, judge, error)) list_layers(region, q, shares);
}

bool quantize_graph(Region *region, const Judge *judge, const Calibration *calibration,
                    Shrunk *shrunk, Error *error) {
    const Graph *graph = shrunk->graph;
    Region *scope = region_child(region);
    const Outline *outline = outline_new(scope, graph);
    int sites = outline->nodes.count + graph->inputs.count + graph->outputs.count;
    Quantizer q = {.outline = outline,
                   .shrunk = shrunk,
                   .filters = filters_find(scope, graph, false),
                   .measured = {outline, NEW_ARRAY(scope, Fact, outline->tensors.count)},
                   .sites = sites,
                   .allowed = NEW_ARRAY(scope, Precision, sites),
                   .taken = NEW_ARRAY(scope, Precision, sites)};
    if (quantizer_measure(scope, region, &q, calibration, error) && allow_edges(&q, error))
        choose_precisions(region, scope, &q, judge, calibration->progress, error);
    region_free(scope);
    return !error->failed;
}
