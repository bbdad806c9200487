/* Checking the user's samples, and making some when there are none. */
#include "base/arithmetic.h"
#include "base/random.h"
#include "quantize/shrink.h"

#include <math.h>

enum { MOST_SAMPLES = 64, FEWEST_SAMPLES = 8, MOST_VALUES = 1 << 20, SEED = 9 };

bool calibration_varies(const Tensor *input, const void *data, int64_t count) {
    int64_t values = count * tensor_count(input);
    for (int64_t i = 1; i < values; i++)
        if (element_get(input->type, data, i) != element_get(input->type, data, 0)) return true;
    return !values;
}

bool calibration_check(const Port *port, const void *data, int64_t count, Error *error) {
    const Tensor *tensor = port->tensor;
    int64_t size = tensor_count(tensor);
    for (int64_t i = 0; i < count * size; i++) {
        double value = element_get(tensor->type, data, i);
        if (!isfinite(value))
            return FAIL(error, "sample %lld, value %lld is %s\n  remove that sample, or mend it",
                        (long long)(i / size), (long long)(i % size),
                        isnan(value) ? "not a number" : "infinite");
    }
    /* A second input, such as a mask or a first state, may well be constant. */
    return calibration_varies(tensor, data, count) ||
           tensor != tensor->graph->inputs.items[0].tensor ||
           FAIL(error,
                "every value for input '%s' is %g, which tells nothing of its range\n  give real "
                "samples: a hundred or so, as varied as the model will meet",
                port->name, element_get(tensor->type, data, 0));
}

/* A flat input is often a picture that the model reshapes first. */
static Shape true_shape(const Graph *graph, const Tensor *input) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if ((node->op == OP_RESHAPE || node->op == OP_CONVERT) && node->inputs[0] == input)
            input = node->outputs[0];
    }
    return input->shape;
}

/* Boxes of every size, laid over each other with the small ones last, have flat areas and edges as
 * natural data has. Each gets a level, and along a short axis (the colours) a tint. */
static void paint(Random *random, Shape shape, float *values) {
    enum { BOXES = 48, SHORT_AXIS = 4 };
    for (int box = 0; box < BOXES; box++) {
        int32_t first[LIMIT_RANK], size[LIMIT_RANK];
        int64_t count = 1;
        for (int k = 0; k < shape.rank; k++) {
            int32_t whole = shape.dim[k];
            size[k] = !box || whole <= SHORT_AXIS
                          ? whole
                          : random_between(random, 1, (int32_t)div_ceil(whole, 1 + box / 12));
            first[k] = random_between(random, 0, whole - size[k]);
            count *= size[k];
        }
        float level = random_uniform(random, -0.2f, 1.1f), grain = random_uniform(random, 0, 0.4f);
        float tints[SHORT_AXIS];
        for (int c = 0; c < SHORT_AXIS; c++) tints[c] = random_uniform(random, -0.15f, 0.15f);
        for (int64_t i = 0; i < count; i++) {
            int64_t at = 0, stride = 1, rest = i;
            float value = level + grain * random_uniform(random, -grain, grain);
            for (int k = shape.rank - 1; k >= 0; stride *= shape.dim[k], rest /= size[k--]) {
                at += (first[k] + rest % size[k]) * stride;
                if (size[k] > 1 && shape.dim[k] <= SHORT_AXIS) value += tints[rest % size[k]];
            }
            values[at] = fminf(fmaxf(value, 0), 1);
        }
    }
}

static double stored_value(const SampleFormat *format, float share) {
    const TypeInfo *type = type_info(format->type);
    if (format->type == TYPE_F32)
        return format->has_pixel_map ? share * 255 * format->gain[0] + format->offset[0] : share;
    /* A wide integer is most likely an index, and small ones are valid. */
    if (format->scale == 0 && type->size > 1) return roundf(share * 9);
    return round((double)type->lowest + share * (double)(type->highest - type->lowest));
}

bool calibration_synthesize(Region *region, const Graph *graph, const SampleFormat *formats,
                            Batch *batch, Error *error) {
    int64_t values = 1;
    for (int i = 0; i < graph->inputs.count; i++)
        values += tensor_count(graph->inputs.items[i].tensor);
    int64_t count = MAX(FEWEST_SAMPLES, MIN(MOST_VALUES / values, MOST_SAMPLES));
    if (!batch_new(region, &graph->inputs, count, batch, error)) return false;
    Random random = {SEED};
    for (int i = 0; i < graph->inputs.count; i++) {
        const Tensor *input = graph->inputs.items[i].tensor;
        int64_t size = tensor_count(input);
        float *shares = NEW_ARRAY(region, float, size);
        for (int64_t sample = 0; size && sample < count; sample++) {
            paint(&random, true_shape(graph, input), shares);
            for (int64_t e = 0; e < size; e++)
                element_set(input->type, batch->data[i], sample * size + e,
                            stored_value(&formats[i], shares[e]));
        }
    }
    return true;
}
