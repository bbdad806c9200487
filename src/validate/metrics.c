#include "validate/metrics.h"

#include "base/arithmetic.h"
#include "report/report.h"

#include <float.h>
#include <math.h>

static double value_at(Values values, int64_t index) {
    return real_at(values.tensor, values.data, index);
}

void difference_add(Difference *d, Values reference, Values result, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double r = value_at(reference, i), p = value_at(result, i), error = r - p;
        if (!isfinite(error)) {
            if (r != p && !(isnan(r) && isnan(p))) d->worst = INFINITY;
            continue;
        }
        d->count++;
        d->error += error;
        d->error_squares += error * error;
        d->error_sizes += fabs(error);
        d->reference += r;
        d->reference_squares += r * r;
        d->result_squares += p * p;
        d->products += r * p;
        d->worst = MAX(d->worst, fabs(error));
        d->largest = MAX(d->largest, fabs(r));
    }
}

Metrics metrics_of(const Difference *d) {
    double n = (double)MAX(d->count, 1);
    double spread = d->reference_squares - d->reference * d->reference / n;
    double norms = sqrt(d->reference_squares * d->result_squares);
    bool same = d->error_squares == 0;
    return (Metrics){.rmse = sqrt(d->error_squares / n),
                     .mae = d->error_sizes / n,
                     .l2r = sqrt(d->error_squares) / (sqrt(d->result_squares) + FLT_EPSILON),
                     .mean = d->error / n,
                     .std =
                         sqrt(fmax(d->error_squares - d->error * d->error / n, 0) / fmax(n - 1, 1)),
                     .nse = same ? 1 : 1 - d->error_squares / fmax(spread, FLT_EPSILON),
                     .cos = norms > 0 ? d->products / norms : same};
}

double worst_error(const Difference *d, const Tensor *tensor) {
    if (tensor->type == TYPE_F32) return d->worst / (d->largest > 0 ? d->largest : 1);
    return round(d->worst / (tensor_is_quantized(tensor) ? tensor->quant.scale : 1));
}

/* An integer network may have floats at its edges, which are only converted. */
static bool rounds_floats(const Program *program) {
    for (int i = 0; i < program->steps.count; i++) {
        const Node *node = program->steps.items[i].call->node;
        if (node && node->op != OP_CONVERT && node->outputs[0]->type == TYPE_F32) return true;
    }
    return false;
}

double usual_tolerance(const Program *program, const Tensor *tensor) {
    if (tensor->type == TYPE_F32) return 1e-3;
    return tensor_is_quantized(tensor) && rounds_floats(program);
}

bool is_class_number(const Tensor *tensor) {
    return (tensor->type == TYPE_I32 || tensor->type == TYPE_I64) && !tensor_is_quantized(tensor) &&
           tensor_count(tensor) == 1;
}

static Accuracy accuracy_of_numbers(Region *region, Values reference, Values result,
                                    int64_t samples) {
    Accuracy accuracy = {.total = samples, .classes = 2};
    for (int64_t i = 0; i < 2 * samples; i++) {
        double number = value_at(i % 2 ? result : reference, i / 2);
        accuracy.classes =
            MAX(accuracy.classes,
                (number >= 0 && number < MAX_CONFUSION ? (int)number : MAX_CONFUSION) + 1);
    }
    if (accuracy.classes <= MAX_CONFUSION)
        accuracy.confusion = NEW_ARRAY(region, int64_t, accuracy.classes * accuracy.classes);
    for (int64_t i = 0; i < samples; i++) {
        double wanted = value_at(reference, i), got = value_at(result, i);
        accuracy.right += wanted == got;
        if (accuracy.confusion) accuracy.confusion[(int)wanted * accuracy.classes + (int)got]++;
    }
    return accuracy;
}

static int class_of(Values values, int64_t row, int width, bool logits) {
    if (width == 1) return logits ? value_at(values, row) > 0 : value_at(values, row) >= 0.5;
    int best = 0;
    for (int i = 1; i < width; i++)
        if (value_at(values, row * width + i) > value_at(values, row * width + best)) best = i;
    return best;
}

Accuracy accuracy_of(Region *region, Values reference, Values result, int64_t samples,
                     bool independent, bool logits) {
    if (is_class_number(result.tensor))
        return accuracy_of_numbers(region, reference, result, samples);
    Shape shape = result.tensor->shape;
    int64_t count = shape_count(shape);
    /* Scores of shape [1, classes, 1, 1] are one row too. */
    int width = shape_rows(shape) == count ? (int)count : shape_last(shape);
    if (independent) width = 1;
    Accuracy accuracy = {.total = samples * count / MAX(width, 1), .classes = MAX(width, 2)};
    if (accuracy.classes <= MAX_CONFUSION)
        accuracy.confusion = NEW_ARRAY(region, int64_t, accuracy.classes * accuracy.classes);
    for (int64_t row = 0; row < accuracy.total; row++) {
        int wanted = class_of(reference, row, width, logits),
            got = class_of(result, row, width, logits);
        accuracy.right += wanted == got;
        if (accuracy.confusion) accuracy.confusion[wanted * accuracy.classes + got]++;
    }
    return accuracy;
}

const char *accuracy_text(Region *region, const Accuracy *accuracy) {
    if (!accuracy->total) return "n.a.";
    return region_format(region, "%.2f%%",
                         100.0 * (double)accuracy->right / (double)accuracy->total);
}
