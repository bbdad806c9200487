#include "api/samples.h"

#include "base/text.h"
#include "validate/noise.h"

#include <strings.h>

static bool parse_range(Region *region, const char *text, double *low, double *high) {
    Strings ends = split_text(region, text, ",");
    return ends.count == 2 && parse_real(ends.items[0], low) && parse_real(ends.items[1], high) &&
           *low != *high;
}

static bool check_range(Region *region, const Flag *flag, const char *value, Error *error) {
    double low, high;
    return parse_range(region, value, &low, &high) ||
           FAIL(error, "expected two different numbers, as in --%s -1,1", flag->name);
}

static const Flag flags[] = {
    {.name = "input",
     .aliases = "i",
     .value = "FILE",
     .help = "samples for an input: .npy, .npz, raw, CSV, PNG, JPEG or a folder of images; one for "
             "each input, in order",
     .commands = "run generate bench train",
     .repeats = true,
     .words = INGOT_WORDS_MANY,
     .incidental = true},
    {.name = "input-range",
     .value = "LO,HI",
     .help = "what the pixel values 0 and 255 of an image become",
     .check = check_range},
    {.name = "output",
     .aliases = "o",
     .value = "DIR",
     .help = "the folder for the files that are written",
     .commands = "analyze run generate validate train average",
     .incidental = true},
};

const FlagGroup sample_flags = {"Files", MODEL_COMMANDS, flags, COUNT_OF(flags)};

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

Port with_input_range(Region *region, const Port *input, const ingot_options *options) {
    Port port = *input;
    const char *range = option_text(options, "input-range");
    double low, high;
    if (!range || !parse_range(region, range, &low, &high)) return port;
    port.has_pixel_map = true;
    for (int c = 0; c < COUNT_OF(port.gain); c++) {
        port.gain[c] = (float)((high - low) / 255);
        port.offset[c] = (float)low;
    }
    return port;
}

SampleFormat input_format(Region *region, const Graph *graph, int index,
                          const ingot_options *options) {
    Port port = with_input_range(region, &graph->inputs.items[index], options);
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
    if (ending && strcasecmp(ending, ".npz") == 0)
        for (const char *path = paths->items[0]; paths->count < ports->count;)
            LIST_PUSH(region, *paths, path);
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
                 const ingot_options *options, const char *flag, Batch *batch, Error *error) {
    Strings paths = option_all(region, options, flag);
    if (!spread_paths(region, &paths, &graph->inputs, flag, error)) return false;
    *batch = (Batch){NEW_ARRAY(region, void *, paths.count), 1};
    for (int i = 0; i < paths.count; i++) {
        SampleFormat format = input_format(region, graph, i, options);
        if (option_given(options, "stream")) {
            format.window = source_shape(model, format.key);
            format.window_axis = (int)option_count(options, "stream");
        }
        Samples samples;
        if (!samples_read(region, paths.items[i], &format, &samples, error)) return false;
        if (i && samples.count != batch->count)
            return FAIL(error,
                        "%s: holds %lld samples, and %s holds %lld\n  give every input the same "
                        "number, or fix one with --input-value",
                        paths.items[i], (long long)samples.count, paths.items[0],
                        (long long)batch->count);
        batch->data[i] = samples.data;
        batch->count = samples.count;
    }
    return true;
}

bool one_sample(Region *region, const Model *model, const Graph *graph,
                const ingot_options *options, Batch *batch, Error *error) {
    bool ok = option_given(options, "input")
                  ? read_inputs(region, model, graph, options, "input", batch, error)
                  : noise_batch(region, &graph->inputs, 1, (Noise){.seed = 1}, batch, error);
    batch->count = 1;
    return ok;
}
