#include "commands/expected.h"

#include "compile/samples.h"
#include "data/recording.h"
#include "os/file.h"

typedef struct {
    const Job *job;
    const SampleSource *source;
    Validation *v;
    LIST(Clip) clips;
    int64_t lead; /* the samples at a clip's start that give no result yet */
    bool by_clip; /* something is expected of each clip as a whole */
} Reader;

/* A streamed array is a clip for each of the model's windows, if it is whole windows. */
static void find_clips(Reader *r) {
    const Recording *recording = r->source->recording;
    if (recording) {
        r->clips.items = recording->clips.items;
        r->clips.count = recording->clips.count;
        r->lead = recording->lead;
        return;
    }
    const Ports *whole = &r->job->model->graph->inputs, *streamed = &r->v->compiled->graph->inputs;
    if (r->job->options->compile.passes.stream_axis < 0 || whole->count != streamed->count) return;
    int64_t window = tensor_count(whole->items[0].tensor),
            step = tensor_count(streamed->items[0].tensor);
    int64_t calls = window / step;
    if (calls < 2 || window % step || r->v->inputs.count % calls) return;
    r->lead = calls - 1;
    for (int64_t first = 0; first < r->v->inputs.count; first += calls)
        LIST_PUSH(r->job->region, r->clips, (Clip){.first = first, .count = calls});
}

/* The imported graph is asked, since compiling may hide a sigmoid. */
static bool is_probability(const Job *job, const Port *output) {
    const Ports *sources = &job->model->graph->outputs;
    for (int k = 0; k < sources->count; k++)
        if (strcmp(sources->items[k].name, output->name) == 0 &&
            gives_probabilities(&sources->items[k]))
            return true;
    return job->options->validate.classifier && tensor_count(output->tensor) == 1 &&
           !is_class_number(output->tensor);
}

static bool repeat_over_clips(const Reader *r, const Port *output, Samples *samples) {
    Tensor floats = {.type = TYPE_F32, .shape = output->tensor->shape};
    Ports ports = {&(Port){.name = output->name, .tensor = &floats}, 1, 1};
    Batch all;
    if (!batch_new(r->job->region, &ports, r->v->inputs.count, &all, r->job->error)) return false;
    int64_t bytes = tensor_bytes(&floats);
    for (int i = 0; i < r->clips.count; i++)
        for (int64_t k = 0; k < r->clips.items[i].count; k++)
            memcpy((uint8_t *)all.data[0] + (r->clips.items[i].first + k) * bytes,
                   (const uint8_t *)samples->data + i * bytes, (size_t)bytes);
    samples->data = all.data[0];
    return true;
}

/* One for each sample, or else one for each clip. */
static bool read_file(Reader *r, const char *path, const Port *port, const SampleFormat *format,
                      Samples *samples, bool *are_labels) {
    const Job *job = r->job;
    Error *first = r->clips.count ? NEW(job->region, Error) : job->error;
    if (samples_read_expected(job->region, path, format, r->v->inputs.count, samples, are_labels,
                              first))
        return true;
    if (!r->clips.count) return false;
    r->by_clip = true;
    Error *second =
        r->source->recording && r->clips.count > 1 ? job->error : NEW(job->region, Error);
    if (samples_read_expected(job->region, path, format, r->clips.count, samples, are_labels,
                              second))
        return repeat_over_clips(r, port, samples);
    return FAIL(job->error, "%s", first->message);
}

/* The labels are meant for each output that they fit as classes, or else for the first. */
static bool read_own_labels(Reader *r, const SampleFormat *formats, Expected *expected) {
    const Ports *outputs = &r->v->compiled->graph->outputs;
    Error *first = NEW(r->job->region, Error);
    bool any = false;
    for (int k = 0; k < outputs->count; k++) {
        Samples samples;
        bool are_labels = false;
        if ((!r->source->labels && !formats[k].names.count) ||
            !samples_labelled(r->job->region, r->source, &formats[k], &samples, &are_labels,
                              k ? NEW(r->job->region, Error) : first))
            continue;
        are_labels |= is_class_number(outputs->items[k].tensor);
        if (k && !are_labels) continue;
        expected[k] = (Expected){.data = samples.data, .are_labels = are_labels, .is_truth = true};
        any = true;
    }
    r->by_clip = any;
    return any || !r->source->labels || FAIL(r->job->error, "%s", first->message);
}

/* A stream's answer to a clip is the mean of its results. A model with a state of its own has no
 * window to say when those begin, so it answers with its last. */
static void score_by_clip(const Reader *r) {
    Validation *v = r->v;
    if (!r->by_clip || !(r->lead || v->compiled->state_bytes) || !r->clips.count) return;
    bool *restarts = NEW_ARRAY(r->job->region, bool, v->inputs.count);
    for (int i = 0; i < r->clips.count; i++) {
        const Clip *clip = &r->clips.items[i];
        int64_t end = clip->first + clip->count;
        LIST_PUSH(r->job->region, v->clips,
                  (Stretch){r->lead ? clip->first + r->lead : end - 1, end});
        restarts[clip->first] = true;
    }
    v->inputs.restarts = restarts;
}

bool read_expected(const Job *job, const SampleSource *source, Validation *v) {
    Region *region = job->region;
    const Ports *outputs = &v->compiled->graph->outputs;
    Strings given = job->options->validate.inputs, paths = job->options->validate.outputs;
    const char *inputs = given.items[given.count - 1];
    if (paths.count && !spread_paths(region, &paths, outputs, "valoutput", job->error))
        return false;
    Reader r = {.job = job, .source = source, .v = v};
    find_clips(&r);
    SampleFormat *formats = NEW_ARRAY(region, SampleFormat, outputs->count);
    for (int k = 0; k < outputs->count; k++) {
        const Port *port = &outputs->items[k];
        Expected *expected = &v->expected[k];
        Samples samples;
        formats[k] = output_format(region, v->compiled->graph, k);
        formats[k].is_probability = is_probability(job, port);
        if (!paths.count && !samples_hold_expected(region, inputs, &formats[k])) continue;
        if (!read_file(&r, paths.count ? paths.items[k] : inputs, port, &formats[k], &samples,
                       &expected->are_labels))
            return false;
        expected->data = samples.data;
        expected->are_labels |= is_class_number(port->tensor) &&
                                (port->labels.count || job->options->validate.classifier);
    }
    bool has_labels = source->labels || (source->path && path_is_folder(source->path));
    if (!paths.count && has_labels && !read_own_labels(&r, formats, v->expected)) return false;
    for (int k = 0; k < outputs->count; k++)
        if (!is_class_number(outputs->items[k].tensor))
            expected_classify(&v->expected[k], v->inputs.count, shape_count(formats[k].shape));
    score_by_clip(&r);
    return true;
}
