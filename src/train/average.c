#include "train/average.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "os/system.h"

#include <string.h>

static const char *weight_text(Region *region, const KerasWeights *weights, int index) {
    if (index >= weights->count) return "nothing";
    const KerasWeight *weight = weights->items[index];
    return region_format(region, "'%s' %s", weight->name, shape_text(region, weight->shape));
}

static Ports copy_ports(Region *region, const Ports *ports) {
    Ports copy = {0};
    for (int i = 0; i < ports->count; i++) LIST_PUSH(region, copy, ports->items[i]);
    return copy;
}

static void adopt_names(const Ports *ports, const Ports *other) {
    for (int i = 0; i < MIN(ports->count, other->count); i++)
        if (!ports->items[i].labels.count) ports->items[i].labels = other->items[i].labels;
}

const Graph *average_names(Region *region, const Participant *participants, int count) {
    Graph *named = NEW(region, Graph);
    named->inputs = copy_ports(region, &participants[0].model->graph->inputs);
    named->outputs = copy_ports(region, &participants[0].model->graph->outputs);
    for (int p = 1; p < count; p++) {
        adopt_names(&named->inputs, &participants[p].model->graph->inputs);
        adopt_names(&named->outputs, &participants[p].model->graph->outputs);
    }
    return named;
}

static bool same_names(const Ports *a, const Ports *b) {
    for (int k = 0; k < MIN(a->count, b->count); k++) {
        const Strings *x = &a->items[k].labels, *y = &b->items[k].labels;
        for (int i = 0; i < MIN(x->count, y->count); i++)
            if (strcmp(x->items[i], y->items[i]) != 0) return false;
    }
    return true;
}

static bool check_names(const Model *model, const Graph *named, Error *error) {
    bool classes_agree = same_names(&model->graph->outputs, &named->outputs);
    return (classes_agree && same_names(&model->graph->inputs, &named->inputs)) ||
           FAIL(error,
                "names its %s otherwise than the models before it\n  train every copy from one "
                "model that has the names",
                classes_agree ? "columns" : "classes");
}

static bool check_match(Region *region, const Model *model, const Model *first, Error *error) {
    if (!keras_has_weights(model, error)) return false;
    const KerasWeights *own = &keras_source(model)->weights,
                       *wanted = &keras_source(first)->weights;
    for (int i = 0; i < MAX(own->count, wanted->count); i++) {
        const char *has = weight_text(region, own, i), *needs = weight_text(region, wanted, i);
        if (strcmp(has, needs) != 0)
            return FAIL(error, "has %s where %s has %s\n  average copies of one model", has,
                        first->path, needs);
        for (int64_t k = 0, count = shape_count(own->items[i]->shape); k < count; k++)
            if (!isfinite(own->items[i]->data[k]))
                return FAIL(error, "%s is not finite\n  leave this model out", has);
    }
    return true;
}

static const float *values_of(const Model *model, int index) {
    return keras_source(model)->weights.items[index]->data;
}

static double distance(const Model *a, const Model *b) {
    const KerasWeights *weights = &keras_source(a)->weights;
    double sum = 0;
    for (int i = 0; i < weights->count; i++) {
        const float *x = values_of(a, i), *y = values_of(b, i);
        for (int64_t k = 0, count = shape_count(weights->items[i]->shape); k < count; k++)
            sum += ((double)x[k] - y[k]) * ((double)x[k] - y[k]);
    }
    return sqrt(sum);
}

/* Box and Muller's method, on 53 random bits for each of its two numbers. */
bool add_noise(Region *region, double *values, int64_t count, double deviation, Error *error) {
    uint64_t *bits = NEW_ARRAY(region, uint64_t, 2 * count);
    if (!entropy_fill(bits, (size_t)count * 2 * sizeof *bits, error)) return false;
    for (int64_t k = 0; k < count; k++, bits += 2) {
        double radius = sqrt(-2 * log((double)((bits[0] >> 11) + 1) * 0x1p-53));
        values[k] += deviation * radius * cos(2 * M_PI * (double)(bits[1] >> 11) * 0x1p-53);
    }
    return true;
}

/* Changes are summed, so that a weight which nobody changed stays exactly as it was. */
static void average_weight(Region *region, KerasWeight *weight, int index,
                           const Participant *participants, int count,
                           const AverageOptions *options, Error *error) {
    int64_t size = shape_count(weight->shape);
    double *sums = NEW_ARRAY(region, double, size);
    const float *base = values_of(options->base ? options->base : participants[0].model, index);
    for (int p = 0; p < count; p++) {
        double share = participants[p].share /
                       (options->clip > 0 ? fmax(1, participants[p].change / options->clip) : 1);
        const float *values = values_of(participants[p].model, index);
        for (int64_t k = 0; k < size; k++) sums[k] += share * ((double)values[k] - base[k]);
    }
    if (options->noise > 0 && !weight->is_statistic)
        add_noise(region, sums, size, options->noise, error);
    for (int64_t k = 0; k < size; k++) element_set(TYPE_F32, weight->data, k, base[k] + sums[k]);
}

KerasSource *average_models(Region *region, Participant *participants, int count,
                            const AverageOptions *options, Error *error) {
    const Model *first = participants[0].model;
    const Graph *named = average_names(region, participants, count);
    for (int p = 0; p < count + (options->base != NULL); p++) {
        const Model *model = p < count ? participants[p].model : options->base;
        if (check_match(region, model, first, error) && check_names(model, named, error)) continue;
        error_prefix(error, "%s", model->path);
        return NULL;
    }
    for (int p = 0; options->base && p < count; p++)
        participants[p].change = distance(participants[p].model, options->base);
    KerasSource *mean = keras_copy(region, first, error);
    error_prefix(error, "%s", first->path);
    for (int i = 0; mean && i < mean->weights.count && !error->failed; i++) {
        Region *scope = region_child(region);
        average_weight(scope, mean->weights.items[i], i, participants, count, options, error);
        region_free(scope);
    }
    return error->failed ? NULL : mean;
}
