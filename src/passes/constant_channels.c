/* A filter's output is constant when its weights on the varying channels are zero; in int8 also
 * when the least and greatest possible sums round alike, as they do after training has let it die.
 */
#include "passes/constant_channels.h"

#include "base/arithmetic.h"
#include "build/compose.h"
#include "ops/table.h"

enum { FILTERS_AHEAD = 8 };

typedef struct {
    Region *region;
    double **values;
} Finder;

static const double *values_of(const Finder *f, const Tensor *tensor) {
    return tensor_is_fixed(tensor) ? NULL : f->values[tensor->id];
}

bool conv_sees_constant(const Node *conv, double value) {
    return isfinite(value) && (value == conv->inputs[0]->quant.zero ||
                               !window_is_padded(&conv->attributes.conv.window));
}

/* One filter, and the input channels that it reads. */
typedef struct {
    const Node *conv;
    int32_t index, depth, size;
    const double *inputs; /* may be NULL */
    /* In int8: those of all filters, and the input's scale over the output's. */
    const int8_t *weights;
    const int32_t *biases;
    double gain;
} Filter;

static double float_filter(Filter filter) {
    const Node *conv = filter.conv;
    double sum = conv->input_count > 2 ? tensor_real(conv->inputs[2], filter.index) : 0;
    for (int32_t i = 0; i < filter.size; i++) {
        double weight = tensor_real(conv->inputs[1], (int64_t)filter.index * filter.size + i);
        if (weight == 0) continue;
        if (!filter.inputs || !conv_sees_constant(conv, filter.inputs[i % filter.depth]))
            return NAN;
        sum += weight * filter.inputs[i % filter.depth];
    }
    FloatBounds bounds = float_bounds(conv->attributes.clamp);
    return clamp_f32((float)sum, bounds.low, bounds.high);
}

static int32_t stored_result(int64_t sum, Factor factor, int32_t zero, IntBounds bounds) {
    return clamp_i32(rescale(saturate_32(sum), factor.multiplier, factor.exponent),
                     bounds.low - zero, bounds.high - zero) +
           zero;
}

/* What the input channels of a group can be, less the zero point. */
typedef struct {
    IntBounds *ranges; /* a range that is not one value includes 0, like padding */
    int32_t *fixed;    /* the channels that are one value, other than 0 */
    int32_t fixed_count;
} Inputs;

static void bound_inputs(Filter filter, IntBounds range, Inputs *in) {
    in->fixed_count = 0;
    for (int32_t c = 0; c < filter.depth; c++) {
        double value = filter.inputs ? filter.inputs[c] : NAN;
        in->ranges[c] = range;
        if (isnan(value)) continue;
        int32_t known = (int32_t)value - filter.conv->inputs[0]->quant.zero;
        bool is_fixed = conv_sees_constant(filter.conv, value);
        in->ranges[c] =
            is_fixed ? (IntBounds){known, known} : (IntBounds){MIN(known, 0), MAX(known, 0)};
        if (is_fixed && known) in->fixed[in->fixed_count++] = c;
    }
}

/* Whether the results of these sums lie so far apart that no rounding can join them. `steps` are
 * the bounds of a result, less its zero point. */
static bool surely_differ(int64_t low, int64_t high, double scale, IntBounds steps) {
    return MIN((double)high * scale, steps.high) - MAX((double)low * scale, steps.low) > 2;
}

static double integer_filter(Filter filter, const Inputs *in, IntBounds bounds) {
    const Node *conv = filter.conv;
    const int8_t *weights = filter.weights + (int64_t)filter.index * filter.size;
    /* Few weights of each filter are read, so waiting for them would be most of the time. */
    if (filter.index + FILTERS_AHEAD < conv->inputs[1]->shape.dim[0])
        __builtin_prefetch(weights + (int64_t)FILTERS_AHEAD * filter.size);
    int32_t weight_zero = conv->inputs[1]->quant.zero, zero = conv->outputs[0]->quant.zero;
    const IntBounds steps = {bounds.low - zero, bounds.high - zero};
    const double scale = filter.gain * tensor_scale(conv->inputs[1], filter.index);
    int64_t low = filter.biases ? filter.biases[filter.index] : 0;
    for (int32_t k = 0; k < in->fixed_count; k++)
        for (int32_t i = in->fixed[k]; i < filter.size; i += filter.depth)
            low += (weights[i] - weight_zero) * in->ranges[in->fixed[k]].low;
    /* From here the range only grows, and most filters show their life at once. */
    int64_t high = low;
    for (int32_t i = 0, c = 0; i < filter.size; i++, c = c + 1 < filter.depth ? c + 1 : 0) {
        IntBounds x = in->ranges[c];
        int32_t weight = x.low == x.high ? 0 : weights[i] - weight_zero;
        low += MIN(weight * x.low, weight * x.high);
        high += MAX(weight * x.low, weight * x.high);
        if (i % 4 == 3 && surely_differ(low, high, scale, steps)) return NAN;
    }
    Factor factor = conv_factor(conv, filter.index);
    int32_t result = stored_result(low, factor, zero, bounds);
    return low >= INT32_MIN && high <= INT32_MAX &&
                   result == stored_result(high, factor, zero, bounds)
               ? (double)result
               : NAN;
}

static void through_conv(const Finder *f, const Node *conv, double *out) {
    const Tensor *x = conv->inputs[0];
    Shape weights = conv->inputs[1]->shape;
    const double *in = values_of(f, x);
    if (x->type == TYPE_I16) return;
    IntBounds range = x->producer && x->type == TYPE_I8 ? int_bounds(x->producer)
                                                        : (IntBounds){INT8_MIN, INT8_MAX};
    range = (IntBounds){MIN(range.low - x->quant.zero, 0), MAX(range.high - x->quant.zero, 0)};
    IntBounds bounds = int_bounds(conv);
    const int32_t depth = weights.dim[3], each = weights.dim[0] / conv->attributes.conv.groups;
    Region *scratch = region_child(f->region);
    Inputs inputs = {NEW_ARRAY(scratch, IntBounds, depth), NEW_ARRAY(scratch, int32_t, depth), 0};
    Filter filter = {.conv = conv, .depth = depth, .size = (int32_t)shape_product(weights, 1, 4)};
    if (x->type == TYPE_I8) {
        filter.weights = tensor_data(conv->inputs[1]);
        filter.biases = conv->input_count > 2 ? tensor_data(conv->inputs[2]) : NULL;
        filter.gain = (double)x->quant.scale / conv->outputs[0]->quant.scale;
    }
    for (int32_t group = 0; group < conv->attributes.conv.groups; group++) {
        filter.inputs = in ? in + group * depth : NULL;
        if (x->type == TYPE_I8) bound_inputs(filter, range, &inputs);
        for (; filter.index < (group + 1) * each; filter.index++)
            out[filter.index] = x->type == TYPE_F32 ? float_filter(filter)
                                                    : integer_filter(filter, &inputs, bounds);
    }
    region_free(scratch);
}

/* Runs the node on a single pixel, through constant folding. */
static void through_pixel(const Finder *f, const Node *node, double *out) {
    int32_t channels = shape_last(node->outputs[0]->shape);
    Error error = {0};
    Builder *b = builder_new(region_child(f->region), &error);
    Tensor *operands[2];
    bool *varies = NEW_ARRAY(b->region, bool, channels), known = true;
    for (int i = 0; i < node->input_count && known; i++) {
        Tensor *x = operands[i] = node->inputs[i];
        const double *in = values_of(f, x);
        int32_t width = shape_last(x->shape);
        known = tensor_is_fixed(x) ? tensor_count(x) == width : in && width == channels;
        if (!in || !known) continue;
        void *pixel = builder_alloc(b, x->type, SHAPE(channels));
        for (int32_t c = 0; pixel && c < channels; c++) {
            varies[c] |= isnan(in[c]) != 0;
            element_set(x->type, pixel, c, in[c]);
        }
        operands[i] = build_constant(b, x->type, SHAPE(channels), x->quant, pixel);
    }
    const Tensor *y =
        known ? build_node(b, node->op, &node->attributes, operands, node->input_count) : NULL;
    for (int32_t c = 0; y && !builder_failed(b) && c < channels; c++)
        if (!varies[c]) out[c] = element_get(y->type, tensor_data(y), c);
    region_free(b->region);
}

/* What a pool or reduction makes of equal values, or NaN. */
static double pooled(const Node *node, double value) {
    const Attributes *a = &node->attributes;
    const Tensor *x = node->inputs[0], *y = node->outputs[0];
    if (node->op == OP_POOL && window_is_padded(&a->pool.window)) return NAN;
    if (node->op == OP_REDUCE && (a->reduce.kind != REDUCE_MEAN || a->reduce.end == x->shape.rank))
        return NAN;
    if (x->type == TYPE_F32)
        return clamp_f32((float)value, float_bounds(a->clamp).low, float_bounds(a->clamp).high);
    if (isnan(value) || !tensor_is_quantized(x)) return NAN;
    if (node->op == OP_POOL)
        return clamp_i32((int32_t)value, int_bounds(node).low, int_bounds(node).high);
    int64_t sum = ((int64_t)value - x->quant.zero) * (tensor_count(x) / tensor_count(y));
    return sum == saturate_32(sum)
               ? (double)stored_result(sum, reduce_factor(node), y->quant.zero, int_bounds(node))
               : NAN;
}

static void through_node(const Finder *f, const Node *node, double *out) {
    const Tensor *x = node->inputs[0];
    const double *in = values_of(f, x);
    int32_t from = shape_last(x->shape), to = shape_last(node->outputs[0]->shape);
    if (node->op == OP_CONV) {
        through_conv(f, node, out);
    } else if (node->op == OP_RESHAPE) {
        for (int32_t c = 0; in && to % from == 0 && c < to; c++) out[c] = in[c % from];
    } else if (node->op == OP_POOL || node->op == OP_REDUCE) {
        for (int32_t c = 0; in && c < to; c++) out[c] = pooled(node, in[c]);
    } else if (operator_of(node->op)->traits & OP_ELEMENTWISE && node->input_count <= 2 &&
               type_size(x->type) < 8 && type_size(node->outputs[0]->type) < 8) {
        through_pixel(f, node, out);
    }
}

double **find_constant_channels(Region *region, const Graph *graph) {
    Finder f = {region, NEW_ARRAY(region, double *, graph->tensors.count)};
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        bool may_have = node->op == OP_CONV;
        for (int i = 0; i < node->input_count; i++)
            may_have |= values_of(&f, node->inputs[i]) != NULL;
        if (!may_have || node->op == OP_SCAN) continue;
        int32_t channels = shape_last(node->outputs[0]->shape);
        double *out = NEW_ARRAY(region, double, channels);
        for (int32_t c = 0; c < channels; c++) out[c] = NAN;
        through_node(&f, node, out);
        for (int32_t c = 0; c < channels; c++)
            if (!isnan(out[c])) f.values[node->outputs[0]->id] = out;
    }
    return f.values;
}
