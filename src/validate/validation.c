#include "validate/validation.h"

#include "base/arithmetic.h"
#include "report/results.h"

#include <math.h>

enum { TRACED_SAMPLES = 16 };

const char *pairing_text(Pairing pairing) {
    static const char *const texts[] = {"compiled vs plain", "target vs host",
                                        "compiled vs expected", "plain vs expected"};
    return texts[pairing];
}

bool gives_probabilities(const Port *output) {
    const Tensor *y = output->tensor;
    if (output->labels.count == 2 && shape_last(y->shape) == 1)
        return y->type == TYPE_F32 || tensor_is_quantized(y);
    while (tensor_made_by(y, OP_RESHAPE) || tensor_made_by(y, OP_CONVERT)) {
        if (tensor_is_quantized(y) && y->quant.scale == 1.0F / 256) break;
        y = y->producer->inputs[0];
    }
    /* An 8-bit sigmoid is a table by now, but its scale is prescribed. */
    if (tensor_is_quantized(y))
        return y->quant.scale == 1.0F / 256 && y->quant.zero == type_info(y->type)->lowest;
    const Node *last = tensor_made_by(y, OP_UNARY);
    return last && last->attributes.unary.kind == UNARY_SIGMOID;
}

void expected_classify(Expected *expected, int64_t count, int64_t width) {
    for (int64_t row = 0; expected->are_labels && row < count; row++) {
        int64_t ones = 0;
        for (int64_t k = 0; k < width; k++) ones += expected->data[row * width + k] == 1;
        expected->are_independent |= ones != 1;
    }
}

/* One value for two classes, with no function after the last layer to make it a probability. */
static bool gives_logit(const Port *output) {
    const Tensor *y = output->tensor;
    while (tensor_made_by(y, OP_RESHAPE)) y = y->producer->inputs[0];
    return output->labels.count == 2 && shape_last(output->tensor->shape) == 1 &&
           tensor_made_by(y, OP_CONV);
}

/* The same real values, for ports that may have other types. */
static bool batch_convert(Region *region, Batch batch, const Ports *from, const Ports *to,
                          Batch *result, Error *error) {
    bool same = true;
    for (int i = 0; i < from->count; i++)
        same &= from->items[i].tensor->type == to->items[i].tensor->type;
    *result = batch;
    if (same) return true;
    if (!batch_new(region, to, batch.count, result, error)) return false;
    result->restarts = batch.restarts;
    for (int i = 0; i < from->count; i++) {
        const Tensor *old = from->items[i].tensor, *new = to->items[i].tensor;
        for (int64_t e = 0, count = batch.count * tensor_count(old); e < count; e++) {
            double value = real_at(old, batch.data[i], e);
            if (tensor_is_quantized(new)) value = round(value / new->quant.scale) + new->quant.zero;
            element_set(new->type, result->data[i], e, value);
        }
    }
    return true;
}

static double tolerance_for(const Validation *v, const Tensor *tensor) {
    return v->tolerance >= 0 ? v->tolerance : usual_tolerance(v->compiled, tensor);
}

/* A class's number has no mean, so the last stands for a clip. */
static Values by_clip(Region *region, const Validation *v, Values values) {
    int64_t size = tensor_count(values.tensor);
    bool is_class = is_class_number(values.tensor);
    Tensor *tensor = NEW(region, Tensor);
    *tensor =
        (Tensor){.type = is_class ? values.tensor->type : TYPE_F32, .shape = values.tensor->shape};
    void *means = region_alloc(region, (size_t)v->clips.count, (size_t)tensor_bytes(tensor));
    for (int64_t i = 0; i < v->clips.count * size; i++) {
        Stretch clip = v->clips.items[i / size];
        if (is_class) clip.first = clip.end - 1;
        double sum = 0;
        for (int64_t sample = clip.first; sample < clip.end; sample++)
            sum += real_at(values.tensor, values.data, sample * size + i % size);
        element_set(tensor->type, means, i, sum / (double)(clip.end - clip.first));
    }
    return (Values){tensor, means};
}

static void compare(Region *region, Validation *v, Comparison c, Values reference, Values result) {
    const Port *port = &v->compiled->graph->outputs.items[c.output];
    int64_t count = v->inputs.count;
    if (v->clips.count && c.pairing >= PAIR_COMPILED_EXPECTED) {
        reference = by_clip(region, v, reference);
        result = by_clip(region, v, result);
        count = v->clips.count;
    }
    difference_add(&c.difference, reference, result, count * tensor_count(port->tensor));
    if (v->classifier || v->expected[c.output].are_labels ||
        holds_scores(port, v->plain_outputs.data[c.output]))
        c.accuracy =
            accuracy_of(region, reference, result, count, v->expected[c.output].are_independent,
                        gives_logit(&v->plain->graph->outputs.items[c.output]));
    c.error = worst_error(&c.difference, port->tensor);
    c.tolerance = tolerance_for(v, port->tensor);
    LIST_PUSH(region, v->comparisons, c);
    if (c.judged && c.error > c.tolerance && !v->failure)
        v->failure = region_format(
            region, "validation failed: output %d '%s', %s, is off by %.3g %s, and %g is allowed",
            c.output, printable(region, port->name), pairing_text(c.pairing), c.error,
            port->tensor->type == TYPE_F32 ? "of its largest value" : "steps", c.tolerance);
}

static void compare_output(Region *region, Validation *v, int k) {
    const Tensor *tensor = v->compiled->graph->outputs.items[k].tensor;
    Values plain = {v->plain->graph->outputs.items[k].tensor, v->plain_outputs.data[k]};
    Values host = {tensor, v->outputs.data[k]}, compiled = host;
    bool judged = !v->lossy || v->tolerance >= 0;
    if (v->target_outputs.count) compiled.data = v->target_outputs.data[k];
    compare(region, v, (Comparison){.pairing = PAIR_COMPILED_PLAIN, .output = k, .judged = judged},
            plain, compiled);
    if (v->target_outputs.count)
        compare(region, v, (Comparison){.pairing = PAIR_TARGET_HOST, .output = k, .judged = true},
                host, compiled);
    if (!v->expected[k].data) return;
    Values expected = {&(Tensor){.type = TYPE_F32, .shape = tensor->shape}, v->expected[k].data};
    judged &= !v->expected[k].are_labels && !v->expected[k].is_truth &&
              (!v->lenient || v->tolerance >= 0);
    compare(region, v,
            (Comparison){.pairing = PAIR_COMPILED_EXPECTED, .output = k, .judged = judged},
            expected, compiled);
    compare(region, v, (Comparison){.pairing = PAIR_PLAIN_EXPECTED, .output = k}, expected, plain);
}

static void find_departure(Region *region, Validation *v) {
    for (int i = 0; !v->departure && i < v->trace.count; i++) {
        const TracedTensor *traced = v->trace.items[i];
        if (worst_error(&traced->difference, traced->tensor) > tolerance_for(v, traced->tensor))
            v->departure = traced;
    }
    if (v->departure && v->departure->layer)
        v->failure =
            region_format(region, "%s\n  the first to depart from the plain graph is %s",
                          v->failure, printable(region, layer_text(region, v->departure->layer)));
    else if (v->tolerance < 0)
        v->failure = region_format(region, "%s\n  --tolerance sets what is allowed", v->failure);
}

bool validate(Region *region, Validation *v, Error *error) {
    if (!batch_convert(region, v->inputs, &v->compiled->graph->inputs, &v->plain->graph->inputs,
                       &v->plain_inputs, error) ||
        !invoke_batch(region, v->plain, v->plain_inputs, &v->plain_outputs, v->progress, error) ||
        !invoke_batch(region, v->compiled, v->inputs, &v->outputs, v->progress, error))
        return false;
    for (int k = 0; k < v->compiled->outputs.count; k++) compare_output(region, v, k);
    Batch traced[2] = {v->plain_inputs, v->inputs};
    if (!v->failure) traced[0].count = MIN(traced[0].count, TRACED_SAMPLES);
    if (!trace_programs(region, v->plain, v->compiled, traced, &v->trace, error)) return false;
    if (v->failure) find_departure(region, v);
    return true;
}
