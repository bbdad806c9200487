#include "compile/samples.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

SampleFormat tensor_format(const Tensor *tensor, const char *name) {
    return (SampleFormat){.name = name,
                          .type = tensor->type,
                          .shape = tensor->shape,
                          .scale = tensor->quant.scale,
                          .zero = tensor->quant.zero,
                          .arrays = 1};
}

static SampleFormat port_format(Region *region, const Ports *ports, int index, const char *kind) {
    const Port *port = &ports->items[index];
    SampleFormat format =
        tensor_format(port->tensor, region_format(region, "%s '%s'", kind, port->name));
    format.index = index;
    format.arrays = ports->count;
    format.key = port->name;
    format.names = port->labels;
    return format;
}

Port with_input_range(const Port *input, const CompileOptions *options) {
    Port port = *input;
    double low = options->pixels.low, high = options->pixels.high;
    if (low == high) return port;
    port.has_pixel_map = true;
    for (int c = 0; c < COUNT_OF(port.gain); c++) {
        port.gain[c] = (float)((high - low) / 255);
        port.offset[c] = (float)low;
    }
    return port;
}

SampleFormat input_format(Region *region, const Graph *graph, int index,
                          const CompileOptions *options) {
    Port port = with_input_range(&graph->inputs.items[index], options);
    SampleFormat format = port_format(region, &graph->inputs, index, "input");
    format.has_pixel_map = port.has_pixel_map;
    format.bgr = port.bgr;
    memcpy(format.gain, port.gain, sizeof format.gain);
    memcpy(format.offset, port.offset, sizeof format.offset);
    return format;
}

SampleFormat output_format(Region *region, const Graph *graph, int index) {
    SampleFormat format = port_format(region, &graph->outputs, index, "output");
    format.is_output = true;
    return format;
}

bool spread_paths(Region *region, Strings *paths, const Ports *ports, const char *flag,
                  Error *error) {
    const char *ending = paths->count == 1 ? strrchr(paths->items[0], '.') : NULL;
    if (ending && strcasecmp(ending, ".npz") == 0) {
        const char *path = paths->items[0];
        *paths = (Strings){0}; /* the list was the options' own */
        do LIST_PUSH(region, *paths, path);
        while (paths->count < ports->count);
    }
    if (paths->count == ports->count) return true;
    Text wanted = text_new(region);
    for (int i = 0; i < ports->count; i++)
        text_format(&wanted, "%s'%s' %s", i ? ", " : "", ports->items[i].name,
                    tensor_text(region, ports->items[i].tensor));
    return FAIL(error, "--%s names %d file%s, and the model takes %d\n  give one for each of: %s",
                flag, paths->count, paths->count == 1 ? "" : "s", ports->count, wanted.data);
}

static Shape source_shape(const Model *model, const char *name) {
    const Ports *inputs = &model->graph->inputs;
    for (int i = 0; i < inputs->count; i++)
        if (strcmp(inputs->items[i].name, name) == 0) return inputs->items[i].tensor->shape;
    return (Shape){0};
}

bool read_inputs(Region *region, const Model *model, const Graph *graph,
                 const CompileOptions *options, Strings paths, const char *flag, Batch *batch,
                 Error *error) {
    spread_paths(region, &paths, &graph->inputs, flag, error);
    *batch = (Batch){NEW_ARRAY(region, void *, paths.count), 1};
    for (int i = 0; i < paths.count && !error->failed; i++) {
        SampleFormat format = input_format(region, graph, i, options);
        if (options->passes.stream_axis >= 0) {
            format.window = source_shape(model, format.key);
            format.window_axis = options->passes.stream_axis;
        }
        Samples samples;
        if (!samples_read(region, paths.items[i], &format, &samples, error)) break;
        if (i && samples.count != batch->count)
            error_set(error,
                      "%s: holds %lld samples, and %s holds %lld\n  give every input the same "
                      "number, or fix one with --input-value",
                      paths.items[i], (long long)samples.count, paths.items[0],
                      (long long)batch->count);
        batch->data[i] = samples.data;
        batch->count = samples.count;
    }
    error_classify(error, ERROR_DATA);
    return !error->failed;
}
