/* What the samples show of a float graph. */
#include "quantize/quantizer.h"

static bool calibrate(Region *region, Quantizer *q, const Calibration *calibration, Error *error) {
    const Outline *outline = q->outline;
    Region *scope = region_child(region);
    Tensors watched = {0};
    const int *readers = NULL;
    for (int i = 0; i < outline->tensors.count; i++) {
        Tensor *tensor = outline->tensors.items[i];
        if (tensor->id == 0) readers = graph_count_readers(scope, tensor->graph);
        if (tensor->type == TYPE_F32 && !tensor_is_fixed(tensor) && readers &&
            readers[tensor->id] && can_observe(outline, tensor))
            LIST_PUSH(scope, watched, tensor);
    }
    int floats = watched.count;
    Histogram **histograms = NEW_ARRAY(scope, Histogram *, floats);
    for (int i = 0; i < floats; i++) histograms[i] = histogram_new(scope);
    filters_watch(scope, &q->filters, outline->graph, &watched);
    Observer *observer = observer_new(scope, outline->graph, watched, error);
    int64_t count = calibration->batch.count;
    for (int64_t sample = 0; observer && sample < count; sample++) {
        observer_run(observer, calibration->batch, sample);
        for (int i = 0; i < floats; i++)
            histogram_add(histograms[i], observer_value(observer, watched.items[i]),
                          observer_trips(observer, watched.items[i]) *
                              tensor_count(watched.items[i]));
        filters_observe(region, &q->filters, observer, count);
        progress_report(calibration->progress, "calibrating", sample + 1, count);
    }
    for (int i = 0; i < floats; i++) {
        Fact *fact = fact_of(q->measured, watched.items[i]);
        fact->ranged = histogram_range(histograms[i], TYPE_I8, &fact->range[0]) &&
                       histogram_range(histograms[i], TYPE_I16, &fact->range[1]);
    }
    region_free(scope);
    return observer != NULL;
}

static bool is_unknown(const Outline *outline, const bool *unknown, const Tensor *tensor) {
    return !tensor_is_fixed(tensor) && unknown[outline_index(outline, tensor)];
}

static void spread_unknown(const Outline *outline, bool *unknown) {
    for (int n = 0; n < outline->nodes.count; n++) {
        const Node *node = outline->nodes.items[n];
        bool depends = false;
        for (int i = 0; i < node->input_count; i++)
            depends |= is_unknown(outline, unknown, node->inputs[i]);
        for (int k = 0; k < node->output_count; k++)
            unknown[outline_index(outline, node->outputs[k])] = depends;
        for (int i = 0; node->op == OP_SCAN && i < node->attributes.scan.body->inputs.count; i++)
            unknown[outline_index(outline, node->attributes.scan.body->inputs.items[i].tensor)] =
                depends;
    }
    for (int i = 0; i < outline->graph->updates.count; i++) {
        Update update = outline->graph->updates.items[i];
        unknown[update.state->id] = is_unknown(outline, unknown, update.next);
    }
}

/* An input with one value in all samples, as a first state or a full mask, will have others in use.
 * The samples then show the range of nothing that depends on it, and no trial can tell. */
static void forget_unvaried(Region *region, Quantizer *q, Batch batch) {
    const Outline *outline = q->outline;
    bool *unknown = NEW_ARRAY(region, bool, outline->tensors.count);
    for (int i = 0; i < outline->graph->inputs.count; i++) {
        const Port *port = &outline->graph->inputs.items[i];
        if (calibration_varies(port->tensor, batch.data[i], batch.count)) continue;
        unknown[port->tensor->id] = true;
        LIST_PUSH(region, q->shrunk->unvaried_inputs, port->name);
    }
    /* The second sweep is for what reaches a state. */
    for (int sweep = 0; sweep < 2; sweep++) spread_unknown(outline, unknown);
    for (int i = 0; i < outline->tensors.count; i++) q->measured.items[i].ranged &= !unknown[i];
}

bool quantizer_measure(Region *region, Region *lasting, Quantizer *q,
                       const Calibration *calibration, Error *error) {
    if (!calibrate(region, q, calibration, error)) return false;
    forget_unvaried(lasting, q, calibration->batch);
    return true;
}
