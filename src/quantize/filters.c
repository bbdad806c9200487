#include "quantize/filters.h"

#include "base/arithmetic.h"
#include "build/compose.h"
#include "quantize/moments.h"
#include "quantize/range.h"

enum { PATCHES = 4096, FEWEST_PATCHES = 8 }; /* for each filter, over all samples */
#define MOST_NOISE 0.05 /* in a layer's output, over the variance of its signal */
enum { SMALLEST_EMBEDDING = 4096 };

static bool is_finite_constant(const Tensor *tensor) {
    if (!tensor_is_fixed(tensor)) return false;
    for (int64_t i = 0, n = tensor->type == TYPE_F32 ? tensor_count(tensor) : 0; i < n; i++)
        if (!isfinite(((const float *)tensor_data(tensor))[i])) return false;
    return true;
}

static bool is_float_dense(const Node *node) {
    return node->inputs[0]->type == TYPE_F32 &&
           tensor_count(node->inputs[0]) == shape_last(node->inputs[1]->shape);
}

static bool is_layer(const Filters *filters, const Node *node) {
    return (node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE) &&
           (!filters->dense_only || is_float_dense(node)) && node->inputs[0]->type != TYPE_I16 &&
           tensor_count(node->inputs[1]) &&
           (node->input_count < 3 || is_finite_constant(node->inputs[2]));
}

Filter *filter_of(const Filters *filters, const Node *node) {
    if (!is_layer(filters, node)) return NULL;
    const Tensor *weights = node->inputs[1];
    return map_get_bytes(&filters->by_weights, &weights, sizeof(const Tensor *));
}

static void find_in(Region *region, const Graph *graph, Filters *filters) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op == OP_SCAN) find_in(region, node->attributes.scan.body, filters);
        if (!is_layer(filters, node) || filter_of(filters, node) ||
            !is_finite_constant(node->inputs[1]))
            continue;
        Filter *filter = NEW(region, Filter);
        *filter = (Filter){.weights = node->inputs[1], .node = node, .index = filters->all.count};
        LIST_PUSH(region, filters->all, filter);
        map_put_bytes(region, &filters->by_weights, &filter->weights, sizeof(const Tensor *),
                      filter);
    }
}

Filters filters_find(Region *region, const Graph *graph, bool dense_only) {
    Filters filters = {.dense_only = dense_only};
    find_in(region, graph, &filters);
    return filters;
}

static bool is_observed(const Outline *outline, const Filter *filter) {
    const Node *node = filter->node;
    return node->op == OP_CONV && tensor_count(node->outputs[0]) &&
           can_observe(outline, node->inputs[0]);
}

void filters_watch(Region *region, const Filters *filters, const Graph *graph, Tensors *watched) {
    const Outline *outline = outline_new(region, graph);
    for (int i = 0; i < filters->all.count; i++)
        if (is_observed(outline, filters->all.items[i]))
            LIST_PUSH(region, *watched, filters->all.items[i]->node->inputs[0]);
}

/* In a loop, the patches come from trips that are spread evenly, the last among them. */
void filters_observe(Region *region, const Filters *filters, const Observer *observer,
                     int64_t samples) {
    for (int i = 0; i < filters->all.count; i++) {
        Filter *filter = filters->all.items[i];
        if (!is_observed(observer->outline, filter)) continue;
        const Tensor *x = filter->node->inputs[0];
        const uint8_t *values = observer_value(observer, x);
        int64_t patches = div_ceil(PATCHES, samples), trips = observer_trips(observer, x);
        if (!filter->moments) filter->moments = moments_new(region, filter->node);
        for (int64_t k = 1, taken = MIN(trips, patches); k <= taken; k++)
            moments_add(filter->moments, filter->node,
                        values + (k * trips / taken - 1) * tensor_bytes(x), patches / taken);
    }
}

/* Rounding to a step adds the variance step^2 / 12, or at worst loses the value. */
bool filter_is_fragile(const Filter *filter) {
    const Moments *m = filter->moments;
    if (!m || m->count < FEWEST_PATCHES) return false;
    int32_t channels = filter->weights->shape.dim[0];
    double signal = 0, noise = 0;
    for (int32_t c = 0; c < channels; c++) {
        int64_t first = (int64_t)c * m->length;
        double step = 0;
        for (int32_t j = 0; j < m->length; j++)
            step = fmax(step, fabs(tensor_real(filter->weights, first + j)) / INT8_MAX);
        for (int32_t j = 0; j < m->length; j++) {
            double w = tensor_real(filter->weights, first + j);
            double variance = fmax(moments_covariance(m, c / (channels / m->groups), j, j), 0);
            signal += w * w * variance;
            noise += fmin(step * step / 12, w * w) * variance;
        }
    }
    return noise > MOST_NOISE * signal;
}

static double real_bias(const Node *node, int32_t channel) {
    if (node->input_count < 3) return 0;
    double stored = element_get(node->inputs[2]->type, tensor_data(node->inputs[2]), channel);
    if (node->inputs[0]->type == TYPE_F32) return stored;
    return stored * node->inputs[0]->quant.scale * tensor_scale(node->inputs[1], channel);
}

const float *least_scales(Region *region, const Node *node, const Tensor *x, float out_scale) {
    double unit = x->type == TYPE_I16 ? 0x1p-31 : 0x1p-28;
    int32_t channels = node->inputs[1]->shape.dim[0];
    float *scales = NEW_ARRAY(region, float, channels);
    for (int32_t c = 0; c < channels; c++)
        scales[c] =
            (float)(fmax(fabs(real_bias(node, c)) * unit, out_scale * 0x1p-20) / x->quant.scale);
    return scales;
}

Tensor *build_rounded(Builder *b, const Node *node, Tensor *x, Rounded rounded) {
    if (builder_failed(b)) return x;
    int32_t channels = rounded.weights->shape.dim[0];
    Type type = x->type == TYPE_F32 ? TYPE_F32 : TYPE_I32;
    void *bias = region_alloc(b->region, (size_t)channels, 4);
    for (int32_t c = 0; c < channels; c++) {
        double value = real_bias(node, c) + rounded.drift[c];
        if (type == TYPE_I32)
            value = round(value / x->quant.scale / tensor_scale(rounded.weights, c));
        element_set(type, bias, c, value);
    }
    Tensor *inputs[] = {x, rounded.weights,
                        build_constant(b, type, SHAPE(channels), NO_QUANT, bias)};
    return build_node(b, node->op, &node->attributes, inputs, 3);
}

Tensor *build_narrow_embedding(Builder *b, const Node *node, Tensor *const *inputs) {
    const Tensor *table = node->inputs[0];
    if (node->op != OP_GATHER || table->type != TYPE_F32 ||
        tensor_count(table) < SMALLEST_EMBEDDING || !is_finite_constant(table))
        return NULL;
    Quant quant = range_quant(range_of(tensor_data(table), tensor_count(table)), TYPE_I8);
    Tensor *operands[] = {build_quantize(b, inputs[0], TYPE_I8, quant, false), inputs[1]};
    return build_dequantize(b, build_node(b, OP_GATHER, &node->attributes, operands, 2));
}
