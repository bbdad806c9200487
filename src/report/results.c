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

/* `text` may be NULL. */
static void show_classes(Report *report, const Port *port, const void *data, json_t *list,
                         Text *text) {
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
    if (text) table_print(&table, text);
}

static void add_first_values(Text *text, const Port *port, const void *data, int64_t count) {
    const Tensor *tensor = port->tensor;
    bool whole = tensor->type != TYPE_F32 && !tensor_is_quantized(tensor);
    for (int64_t i = 0; i < MIN(count, tensor_count(tensor)); i++) {
        text_format(text, "%s%.*g", i ? " " : "", whole ? 17 : 6, real_at(tensor, data, i));
        const char *label = whole ? label_of(port, element_get_int(tensor->type, data, i)) : NULL;
        if (label) text_format(text, " (%s)", printable(text->region, label));
    }
    if (tensor_count(tensor) > count) text_add(text, " ...");
}

static void show_values(Report *report, const Port *port, const void *data) {
    const Tensor *tensor = port->tensor;
    int64_t count = tensor_count(tensor), top[SHOWN_CLASSES];
    text_add(&report->text, "   ");
    add_first_values(&report->text, port, data, SHOWN_VALUES);
    text_add(&report->text, "\n");
    if (count <= SHOWN_VALUES) return;
    double low = INFINITY, high = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = real_at(tensor, data, i);
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
    }
    find_top(tensor, data, top);
    text_format(&report->text, "   least %.6g, mean %.6g, largest %.6g at index %lld\n", low,
                sum / (double)count, high, (long long)top[0]);
}

const char *answer_text(Region *region, const Port *port, const void *data) {
    Text text = text_new(region);
    int64_t top[SHOWN_CLASSES];
    if (!holds_scores(port, data) || !find_top(port->tensor, data, top)) {
        add_first_values(&text, port, data, SHOWN_VALUES);
        return text.data;
    }
    const char *label = label_of(port, top[0]);
    return region_format(region, "%.4f %s", real_at(port->tensor, data, top[0]),
                         label ? label : region_format(region, "class %lld", (long long)top[0]));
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
                show_classes(report, port, values, report_push(report, tops, json_array()),
                             &report->text);
            else
                show_values(report, port, values);
        }
        if (samples > SHOWN_SAMPLES)
            text_format(&report->text, " and %s more, which -o DIR or --json gives\n",
                        with_commas(region, samples - SHOWN_SAMPLES));
        if (with_values) list_values(report, entry, port->tensor, data[k], samples);
    }
}

void report_all_results(Report *report, const Ports *outputs, void *const *data, int64_t samples,
                        bool with_values) {
    put_count(report, report->json, "samples", samples);
    json_t *list = put_list(report, report->json, "outputs");
    for (int k = 0; k < outputs->count; k++) {
        const Port *port = &outputs->items[k];
        const uint8_t *values = data[k];
        int32_t bytes = tensor_bytes(port->tensor);
        json_t *entry = report_push(report, list, report_port(report, port));
        if (!with_values) continue;
        list_values(report, entry, port->tensor, values, samples);
        if (!holds_scores(port, values + (samples - 1) * bytes)) continue;
        json_t *tops = put_list(report, entry, "top");
        for (int64_t i = 0; i < samples; i++)
            show_classes(report, port, values + i * bytes, report_push(report, tops, json_array()),
                         NULL);
    }
}
