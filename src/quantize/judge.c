/* An error counts against the standard deviation of the values that it falls on. One output may
 * hold values in unlike units, as scores beside boxes, and the large would hide the ruin of the
 * small. So an output is cut into parts where the sizes of its slices lie far apart, and its worst
 * part speaks for it. */
#include "quantize/judge.h"

#include "base/arithmetic.h"
#include "quantize/observe.h"

#include <math.h>

/* It uses as many samples as keep the inputs and outputs to this many values. */
enum { MEASURED_VALUES = 1 << 21, FEWEST_MEASURED = 4, MOST_MEASURED = 256 };
/* Sizes are in octaves below the output's largest value. Past the last is float's own noise. */
enum { OCTAVES = 24, OCTAVES_APART = 4 };

/* The values at one index of one axis. */
typedef struct {
    float peak;
    bool negative;
    int64_t zeros;
    int octave;
} Slice;

static bool makes_probabilities(const Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op == OP_SOFTMAX || node->op == OP_LOOKUP ||
            (node->op == OP_UNARY && node->attributes.unary.kind == UNARY_SIGMOID))
            return true;
    }
    return false;
}

/* A class that is seldom likely, and a unit that seldom fires, are small but in no other unit. */
static void find_octaves(const Judge *judge, Slice *slices, int32_t count, int64_t values) {
    bool probabilities = makes_probabilities(judge->original);
    float largest = 0;
    for (int32_t i = 0; i < count; i++) {
        if (probabilities && !slices[i].negative) slices[i].peak = fmaxf(slices[i].peak, 1);
        largest = fmaxf(largest, slices[i].peak);
    }
    for (int32_t i = 0; i < count; i++) {
        int octave = slices[i].peak > 0 ? ilogb((double)largest / slices[i].peak) : 0;
        slices[i].octave = octave < OCTAVES && 2 * slices[i].zeros <= values ? octave : 0;
    }
}

/* A part is named by its first octave, and begins after an empty one: a spectrum that falls off
 * gradually is one part. */
static void cut_along(Region *region, const Judge *judge, int64_t first, Shape shape, int axis) {
    int32_t count = shape.dim[axis];
    int64_t size = shape_count(shape), inner = shape_product(shape, axis + 1, shape.rank);
    Slice *slices = NEW_ARRAY(region, Slice, count);
    for (int64_t sample = 0; sample < judge->samples; sample++)
        for (int64_t i = 0; i < size; i++) {
            float value = judge->want[sample * judge->stride + first + i];
            Slice *slice = &slices[i / inner % count];
            if (isfinite(value)) slice->peak = fmaxf(slice->peak, fabsf(value));
            slice->negative |= value < 0;
            slice->zeros += value == 0;
        }
    find_octaves(judge, slices, count, judge->samples * size / count);
    bool used[OCTAVES] = {0};
    uint8_t parts[OCTAVES] = {0};
    for (int32_t i = 0; i < count; i++) used[slices[i].octave] = true;
    for (int k = 1; k < OCTAVES; k++)
        parts[k] = used[k] && !used[k - 1] && k >= parts[k - 1] + OCTAVES_APART ? (uint8_t)k
                                                                                : parts[k - 1];
    for (int64_t i = 0; i < size; i++)
        judge->parts[first + i] =
            MAX(judge->parts[first + i], parts[slices[i / inner % count].octave]);
}

static int64_t values_of(const Ports *ports, int end) {
    int64_t count = 0;
    for (int i = 0; i < end; i++) count += tensor_count(ports->items[i].tensor);
    return count;
}

static float *outputs_of(Region *region, const Judge *judge, const Graph *graph, Error *error) {
    Tensors outputs = {0};
    for (int k = 0; k < graph->outputs.count; k++)
        LIST_PUSH(region, outputs, graph->outputs.items[k].tensor);
    return observe_all(region, graph, outputs, judge->batch, judge->samples, error);
}

static double work_of(const Graph *graph) {
    enum { WORK_OF_VALUE = 10 };
    double work = 0;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        Shape last = node->inputs[node->input_count > 1]->shape;
        int64_t terms = node->op == OP_MATMUL ? shape_last(node->inputs[0]->shape)
                        : node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE
                            ? shape_product(last, 1, last.rank)
                            : 0;
        work += node->op == OP_SCAN
                    ? node->attributes.scan.trips * work_of(node->attributes.scan.body)
                    : (double)tensor_count(node->outputs[0]) * (double)(terms + WORK_OF_VALUE);
    }
    return work;
}

Judge *judge_new(Region *region, const Graph *original, const Calibration *given, Error *error) {
    Batch batch = given->batch;
    const Ports *inputs = &original->inputs, *outputs = &original->outputs;
    int64_t stride = values_of(outputs, outputs->count);
    int64_t samples = MEASURED_VALUES / (1 + stride + values_of(inputs, inputs->count));
    Judge *judge = NEW(region, Judge);
    *judge = (Judge){.original = original,
                     .batch = batch,
                     .samples = MIN(MAX(samples, FEWEST_MEASURED), MIN(batch.count, MOST_MEASURED)),
                     .stride = stride,
                     .labels = given->labels,
                     .parts = NEW_ARRAY(region, uint8_t, stride)};
    if (judge->labels) judge->samples = batch.count;
    judge->work = work_of(original);
    judge->want = outputs_of(region, judge, original, error);
    for (int k = 0; judge->want && k < outputs->count; k++) {
        Shape shape = outputs->items[k].tensor->shape;
        for (int axis = 0; shape_count(shape) && axis < shape.rank; axis++)
            if (shape.dim[axis] > 1) cut_along(region, judge, values_of(outputs, k), shape, axis);
    }
    return judge->want ? judge : NULL;
}

typedef struct {
    double count, mean, spread; /* the last is the sum of squares about the mean */
    double error, changed;
} Sums;

static void add_value(Sums *sums, float got, float want) {
    if (!isfinite(want)) return;
    double step = want - sums->mean, difference = isnan(got) ? INFINITY : (double)got - want;
    sums->mean += step / ++sums->count;
    sums->spread += step * (want - sums->mean);
    sums->error += difference * difference;
    sums->changed += got != want;
}

static double energy_of(const Sums *sums) {
    return sums->spread + sums->count * sums->mean * sums->mean;
}

/* Values that never vary count by their size. Plain integers may be classes, where one wrong is as
 * bad as another: with half of them changed, nothing is left. */
static double loss_of(const Sums *sums, const Tensor *tensor) {
    double yardstick = sums->spread > 0 ? sums->spread : energy_of(sums);
    double loss = yardstick > 0 ? sqrt(sums->error / yardstick) : 0;
    bool plain = tensor->type != TYPE_F32 && !tensor_is_quantized(tensor);
    return plain && loss > 0 ? fmin(loss, 2 * sums->changed / sums->count) : loss;
}

static int64_t largest_at(const float *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (values[i] > values[best]) best = i;
    return best;
}

/* One value alone is the probability of class 1, or its logit. */
static int64_t class_of(const float *values, int64_t count, bool is_logit) {
    return count == 1 ? *values > (is_logit ? 0 : 0.5f) : largest_at(values, count);
}

static double accuracy_of(const Judge *judge, const float *all) {
    int64_t size = tensor_count(judge->original->outputs.items[0].tensor), right = 0;
    bool logits = !makes_probabilities(judge->original);
    for (int64_t sample = 0; sample < judge->samples; sample++)
        right += class_of(all + sample * judge->stride, size, logits) ==
                 class_of(judge->labels + sample * size, size, false);
    return 100.0 * (double)right / (double)judge->samples;
}

static Deviation deviation_of(const Judge *judge, const Port *port, const float *all,
                              int64_t first) {
    int64_t size = tensor_count(port->tensor), same = 0;
    Sums whole = {0}, parts[OCTAVES] = {0};
    for (int64_t sample = 0; sample < judge->samples; sample++) {
        int64_t at = sample * judge->stride + first;
        const float *got = all + at, *want = judge->want + at;
        for (int64_t i = 0; i < size; i++) {
            add_value(&whole, got[i], want[i]);
            add_value(&parts[judge->parts[first + i]], got[i], want[i]);
        }
        same += largest_at(got, size) == largest_at(want, size);
    }
    bool classes = size > 1 && size == shape_last(port->tensor->shape);
    Deviation d = {.name = port->name,
                   .rmse = sqrt(whole.error / fmax(whole.count, 1)),
                   .relative = whole.error == 0 ? 0 : sqrt(whole.error / energy_of(&whole)),
                   .same_class = classes ? (double)same / (double)judge->samples : -1};
    for (int k = 0; k < OCTAVES; k++) {
        double loss = loss_of(&parts[k], port->tensor);
        if (loss > d.loss) d.loss = loss, d.in_small_values = k > 0;
    }
    return d;
}

bool judge_compare(Region *region, const Judge *judge, const Graph *graph, Deviation *deviations,
                   Error *error) {
    Region *scope = region_child(region);
    const Ports *outputs = &judge->original->outputs;
    const float *got = outputs_of(scope, judge, graph, error);
    for (int k = 0; got && k < outputs->count; k++)
        deviations[k] = deviation_of(judge, &outputs->items[k], got, values_of(outputs, k));
    if (got && judge->labels)
        deviations[0].accuracy_drop = accuracy_of(judge, judge->want) - accuracy_of(judge, got);
    region_free(scope);
    return got != NULL;
}
