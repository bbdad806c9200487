#include "report/results.h"

#include "base/arithmetic.h"
#include "report/table.h"

#include <math.h>

enum { SHOWN_SAMPLES = 10, SHOWN_CLASSES = 5, SHOWN_VALUES = 8 };

bool holds_scores(const Port *port, const void *data) {
    const Tensor *tensor = port->tensor;
    int64_t count = tensor_count(tensor);
    if (count < 2 || (shape_rows(tensor->shape) != count && shape_last(tensor->shape) != count))
        return false;
    if (port->labels.count == count) return true;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = real_at(tensor, data, i);
        if (!(value >= 0 && value <= 1)) return false;
        sum += value;
    }
    /* Quantised shares are each rounded. */
    return fabs(sum - 1) <= 0.01 + (double)count * tensor->quant.scale / 2;
}

static const char *label_of(const Port *port, int64_t index) {
    return index >= 0 && index < port->labels.count ? port->labels.items[index] : NULL;
}

/* Fills `top` with the indices of the largest values, and returns how many there are. */
static int find_top(const Tensor *tensor, const void *data, int64_t *top) {
    int count = 0;
    for (int64_t i = 0, end = tensor_count(tensor); i < end; i++) {
        int place = count;
        while (place && real_at(tensor, data, i) > real_at(tensor, data, top[place - 1])) place--;
        if (place == SHOWN_CLASSES) continue;
        count = MIN(count + 1, SHOWN_CLASSES);
        memmove(top + place + 1, top + place, (size_t)(count - 1 - place) * sizeof *top);
        top[place] = i;
    }
    return count;
}

static void show_classes(Report *report, const Port *port, const void *data, json_t *list) {
    Region *region = report->region;
    Table table = {.region = region, .alignment = "lrrl"};
    int64_t top[SHOWN_CLASSES];
    for (int i = 0, count = find_top(port->tensor, data, top); i < count; i++) {
        double score = real_at(port->tensor, data, top[i]);
        const char *label = label_of(port, top[i]);
        TABLE_ADD(&table, " ", region_format(region, "%.4f", score),
                  region_format(region, "class %lld", (long long)top[i]), label ? label : "");
        report_push(report, list,
                    json_pack("{sI so so}", "class", (json_int_t)top[i], "label",
                              report_string(report, label), "score", report_real(score)));
    }
    table_print(&table, &report->text);
}

static void show_values(Report *report, const Port *port, const void *data) {
    const Tensor *tensor = port->tensor;
    int64_t count = tensor_count(tensor);
    bool whole = tensor->type != TYPE_F32 && !tensor_is_quantized(tensor);
    double low = INFINITY, high = -INFINITY, sum = 0;
    text_add(&report->text, "  ");
    for (int64_t i = 0; i < count; i++) {
        double value = real_at(tensor, data, i);
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
        if (i >= SHOWN_VALUES) continue;
        text_format(&report->text, " %.*g", whole ? 17 : 6, value);
        const char *label = whole ? label_of(port, element_get_int(tensor->type, data, i)) : NULL;
        if (label) text_format(&report->text, " (%s)", printable(report->region, label));
    }
    if (count > SHOWN_VALUES) {
        int64_t top[SHOWN_CLASSES];
        find_top(tensor, data, top);
        text_format(&report->text, " ...\n   least %.6g, mean %.6g, largest %.6g at index %lld",
                    low, sum / (double)count, high, (long long)top[0]);
    }
    text_add(&report->text, "\n");
}

static void list_values(Report *report, json_t *entry, const Tensor *tensor, const void *data,
                        int64_t samples) {
    json_t *all = put_list(report, entry, "values");
    for (int64_t sample = 0, count = tensor_count(tensor); sample < samples; sample++) {
        json_t *row = report_push(report, all, json_array());
        for (int64_t i = sample * count; i < (sample + 1) * count; i++)
            report_push(report, row,
                        tensor->type == TYPE_F32 || tensor_is_quantized(tensor)
                            ? report_real(real_at(tensor, data, i))
                            : json_integer(element_get_int(tensor->type, data, i)));
    }
}

void report_results(Report *report, const Ports *outputs, void *const *data, int64_t samples,
                    bool with_values) {
    Region *region = report->region;
    put_count(report, report->json, "samples", samples);
    json_t *list = put_list(report, report->json, "outputs");
    for (int k = 0; k < outputs->count; k++) {
        const Port *port = &outputs->items[k];
        json_t *entry = report_push(report, list, report_port(report, port));
        json_t *tops = holds_scores(port, data[k]) ? put_list(report, entry, "top") : NULL;
        text_format(&report->text, "%sOutput %d '%s' %s\n", k ? "\n" : "", k,
                    printable(region, port->name), tensor_text(region, port->tensor));
        for (int64_t sample = 0; sample < MIN(samples, SHOWN_SAMPLES); sample++) {
            const void *values = (const uint8_t *)data[k] + sample * tensor_bytes(port->tensor);
            if (samples > 1) text_format(&report->text, " sample %lld\n", (long long)sample);
            if (tops)
                show_classes(report, port, values, report_push(report, tops, json_array()));
            else
                show_values(report, port, values);
        }
        if (samples > SHOWN_SAMPLES)
            text_format(&report->text, " and %s more, which -o DIR or --json gives\n",
                        with_commas(region, samples - SHOWN_SAMPLES));
        if (with_values) list_values(report, entry, port->tensor, data[k], samples);
    }
}
