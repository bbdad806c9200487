#include "report/report.h"

#include <math.h>

enum { LINE_WIDTH = 100, LABEL_WIDTH = 12 };

Report *report_new(Region *region) {
    Report *report = NEW(region, Report);
    *report = (Report){region, text_new(region), json_hold(region, json_object())};
    return report;
}

json_t *report_put(Report *report, json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value)) region_exhausted(report->region);
    return value;
}

json_t *report_push(Report *report, json_t *array, json_t *value) {
    if (json_array_append_new(array, value)) region_exhausted(report->region);
    return value;
}

void put_count(Report *report, json_t *object, const char *key, int64_t count) {
    report_put(report, object, key, json_integer(count));
}

void put_real(Report *report, json_t *object, const char *key, double value) {
    report_put(report, object, key, report_real(value));
}

void put_text(Report *report, json_t *object, const char *key, const char *text) {
    report_put(report, object, key, report_string(report, text));
}

json_t *put_list(Report *report, json_t *object, const char *key) {
    return report_put(report, object, key, json_array());
}

json_t *report_string(Report *report, const char *text) {
    return text ? json_string_nocheck(printable(report->region, text)) : json_null();
}

json_t *report_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *report_shape(Report *report, Shape shape) {
    json_t *sizes = json_hold(report->region, json_array());
    for (int i = 0; i < shape.rank; i++) report_push(report, sizes, json_integer(shape.dim[i]));
    return json_incref(sizes);
}

json_t *report_port(Report *report, const Port *port) {
    const Tensor *tensor = port->tensor;
    json_t *entry = json_hold(report->region, json_object());
    put_text(report, entry, "name", port->name);
    report_put(report, entry, "type", json_string(type_name(tensor->type)));
    report_put(report, entry, "shape", report_shape(report, tensor->shape));
    put_count(report, entry, "bytes", tensor_bytes(tensor));
    if (tensor_is_quantized(tensor)) {
        put_real(report, entry, "scale", tensor->quant.scale);
        put_count(report, entry, "zero_point", tensor->quant.zero);
    }
    if (port->sample_rate > 0) put_real(report, entry, "sample_rate", port->sample_rate);
    if (port->labels.count) {
        json_t *labels = put_list(report, entry, "labels");
        for (int i = 0; i < port->labels.count; i++)
            report_push(report, labels, report_string(report, port->labels.items[i]));
    }
    return json_incref(entry);
}

void report_line(Report *report, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *value = region_vformat(report->region, format, arguments);
    va_end(arguments);
    text_format(&report->text, "%-*s %s\n", LABEL_WIDTH, label, printable(report->region, value));
}

void report_paragraph(Report *report, int indent, const char *words) {
    words = printable(report->region, words);
    for (int column = 0; *words; words += strspn(words, " ")) {
        int length = (int)strcspn(words, " ");
        if (column && column + 1 + length > LINE_WIDTH) {
            text_add(&report->text, "\n");
            column = 0;
        }
        int gap = column ? 1 : indent;
        text_format(&report->text, "%*s%.*s", gap, "", length, words);
        column += gap + length;
        words += length;
    }
    text_add(&report->text, "\n");
}

const char *json_as_text(Region *region, const json_t *value, size_t flags) {
    Bytes text = json_write(region, value, flags | JSON_REAL_PRECISION(9));
    char *lines = memcpy(NEW_ARRAY(region, char, text.size + 2), text.data, text.size);
    lines[text.size] = '\n';
    return lines;
}

const char *bytes_text(Region *region, int64_t bytes) {
    const char *exact = with_commas(region, bytes);
    if (bytes < 1024) return region_format(region, "%s B", exact);
    bool large = bytes >= 1 << 20;
    return region_format(region, "%s B (%.1f %s)", exact, (double)bytes / (large ? 1 << 20 : 1024),
                         large ? "MiB" : "KiB");
}

const char *share_text(Region *region, double part, double whole) {
    return part > 0 && whole > 0 ? region_format(region, "%.1f%%", 100 * part / whole) : "";
}

double real_at(const Tensor *tensor, const void *data, int64_t index) {
    double stored = element_get(tensor->type, data, index);
    return tensor_is_quantized(tensor) ? (stored - tensor->quant.zero) * tensor->quant.scale
                                       : stored;
}
