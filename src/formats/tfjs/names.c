#include "formats/tfjs/names.h"

#include "base/text.h"

bool labels_fit(Strings labels, const Tensor *output) {
    return labels.count == shape_last(output->shape) ||
           (labels.count == 2 && shape_last(output->shape) == 1);
}

static Strings strings_of(Region *region, const json_t *list) {
    Strings names = {0};
    for (size_t i = 0; json_is_string(json_array_get(list, i)); i++)
        LIST_PUSH(region, names, printable(region, json_string_value(json_array_get(list, i))));
    return names;
}

/* Teachable Machine's audio models have their own word. */
static const char *labels_key(const json_t *object) {
    return !json_object_get(object, "labels") && json_object_get(object, "wordLabels")
               ? "wordLabels"
               : "labels";
}

void names_read(Region *region, const json_t *object, const Graph *graph) {
    Strings labels = strings_of(region, json_object_get(object, labels_key(object)));
    if (graph->outputs.count == 1 && labels_fit(labels, graph->outputs.items[0].tensor))
        graph->outputs.items[0].labels = labels;
    for (int i = 0; i < graph->inputs.count; i++) {
        Port *port = &graph->inputs.items[i];
        Strings columns =
            strings_of(region, json_object_get(json_object_get(object, "columns"), port->name));
        if (columns.count && tensor_count(port->tensor) % columns.count == 0)
            port->labels = columns;
        double rate =
            json_number_value(json_object_get(json_object_get(object, "sampleRates"), port->name));
        if (rate > 0) port->sample_rate = rate;
    }
}

static void put_strings(Region *region, json_t *object, const char *key, Strings names) {
    json_t *list = json_hold(region, json_array());
    int failures = json_object_set(object, key, list);
    for (int i = 0; i < names.count; i++)
        failures |= json_array_append_new(list, json_string(names.items[i]));
    if (failures) region_exhausted(region);
}

/* An empty one is left out. */
static void put_object(Region *region, json_t *object, const char *key, json_t *value) {
    json_object_del(object, key);
    if (json_object_size(value) && json_object_set(object, key, value)) region_exhausted(region);
}

void names_write(Region *region, const Graph *graph, json_t *object) {
    put_strings(region, object, labels_key(object), graph->outputs.items[0].labels);
    json_t *columns = json_hold(region, json_object()), *rates = json_hold(region, json_object());
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        if (port->labels.count) put_strings(region, columns, port->name, port->labels);
        if (port->sample_rate > 0 &&
            json_object_set_new(rates, port->name, json_real(port->sample_rate)))
            region_exhausted(region);
    }
    put_object(region, object, "columns", columns);
    put_object(region, object, "sampleRates", rates);
}
