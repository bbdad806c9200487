#include "compile/samples.h"

#include "base/text.h"
#include "data/recording.h"

#include <math.h>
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

void settle_pixel_range(CompileOptions *options, Error *error) {
    const PerChannel *means = &options->pixel_means, *deviations = &options->pixel_deviations;
    if (means->count > 1 && deviations->count > 1 && means->count != deviations->count)
        error_set(error, "--input-mean has %d numbers, and --input-std %d", means->count,
                  deviations->count);
    if (options->pixels.low != options->pixels.high || (!means->count && !deviations->count))
        return;
    bool small = false, large = false;
    for (int c = 0; c < COUNT_OF(means->of); c++) {
        double sizes[] = {fabs(means->of[c]), deviations->of[c]};
        for (int i = 0; i < COUNT_OF(sizes); i++) {
            small |= sizes[i] > 0 && sizes[i] < 1;
            large |= sizes[i] > 1;
        }
    }
    if (small == large)
        error_set(error,
                  "--input-mean and --input-std may be meant for pixels from 0 to 1, or to 255\n"
                  "  add --input-range 0,1 or --input-range 0,255");
    options->pixels = (PixelRange){0, small ? 1 : 255};
}

Port with_input_range(const Port *input, const CompileOptions *options) {
    Port port = *input;
    double low = options->pixels.low, high = options->pixels.high;
    if (port.sample_rate == 0) port.sample_rate = options->recording.rate;
    if (low == high || port.sample_rate > 0) return port;
    port.has_pixel_map = true;
    for (int c = 0; c < COUNT_OF(port.gain); c++) {
        double deviation = options->pixel_deviations.count ? options->pixel_deviations.of[c] : 1;
        port.gain[c] = (float)((high - low) / 255 / deviation);
        port.offset[c] = (float)((low - options->pixel_means.of[c]) / deviation);
    }
    return port;
}

SampleFormat input_format(Region *region, const Graph *graph, int index,
                          const CompileOptions *options) {
    Port port = with_input_range(&graph->inputs.items[index], options);
    SampleFormat format = port_format(region, &graph->inputs, index, "input");
    format.has_pixel_map = port.has_pixel_map;
    format.bgr = port.bgr;
    format.mapped_channels = MAX(options->pixel_means.count, options->pixel_deviations.count);
    format.sample_rate = port.sample_rate;
    format.channels = port.channels;
    format.recording = options->recording;
    format.recording.low = options->pixels.low;
    format.recording.high = options->pixels.high;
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

static SampleFormat format_for(Region *region, const Model *model, const Graph *graph, int index,
                               const CompileOptions *options, const char *flag) {
    SampleFormat format = input_format(region, graph, index, options);
    if (options->passes.stream_axis >= 0) {
        format.window = source_shape(model, format.key);
        format.window_axis = options->passes.stream_axis;
        const Streaming *streaming = graph->outputs.items[0].streaming;
        if (streaming) format.call_period = streaming->call_period;
    }
    for (int k = 0; !format.classes.count && k < graph->outputs.count; k++)
        format.classes = graph->outputs.items[k].labels;
    /* Calibration may come in another form than the samples that the flags describe. */
    format.recording.where_they_fit = strcmp(flag, "calibration") == 0;
    if (format.recording.where_they_fit && format.recording.columns.count)
        format.recording.label_column = NULL;
    return format;
}

/* What a model remembers of one clip has no bearing on the next. */
static const bool *clip_starts(Region *region, const Recording *recording) {
    bool *starts = NEW_ARRAY(region, bool, recording->count);
    for (int i = 0; i < recording->clips.count; i++) starts[recording->clips.items[i].first] = true;
    return starts;
}

bool read_inputs_from(Region *region, const Model *model, const Graph *graph,
                      const CompileOptions *options, Strings paths, const char *flag, Batch *batch,
                      SampleSource *first, Error *error) {
    spread_paths(region, &paths, &graph->inputs, flag, error);
    *batch = (Batch){.data = NEW_ARRAY(region, void *, paths.count), .count = 1};
    *first = (SampleSource){0};
    for (int i = 0; i < paths.count && !error->failed; i++) {
        SampleFormat format = format_for(region, model, graph, i, options, flag);
        Region *scope = region_child(region);
        SampleSource source;
        Samples samples;
        if (!samples_open(scope, paths.items[i], &format, &source, error) ||
            !samples_load(region, &source, &samples, error))
            break;
        if (i && samples.count != batch->count)
            error_set(error,
                      "%s: holds %lld samples, and %s holds %lld\n  give every input the same "
                      "number, or fix one with --input-value",
                      paths.items[i], (long long)samples.count, paths.items[0],
                      (long long)batch->count);
        batch->data[i] = samples.data;
        batch->count = samples.count;
        if (i || (source.array && !source.labels))
            region_free(scope);
        else
            *first = source;
    }
    if (first->recording && !error->failed) batch->restarts = clip_starts(region, first->recording);
    error_classify(error, ERROR_DATA);
    return !error->failed;
}

bool read_inputs(Region *region, const Model *model, const Graph *graph,
                 const CompileOptions *options, Strings paths, const char *flag, Batch *batch,
                 Error *error) {
    return read_inputs_from(region, model, graph, options, paths, flag, batch, &(SampleSource){0},
                            error);
}
