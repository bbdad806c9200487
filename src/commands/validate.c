#include "commands/emulated.h"
#include "commands/st.h"
#include "compile/placement.h"
#include "compile/samples.h"
#include "compile/shrink.h"
#include "report/analysis.h"
#include "validate/noise.h"
#include "validate/validation.h"

enum { RANDOM_SAMPLES = 10 };

static bool random_inputs(const Job *job, const Graph *graph, Batch *inputs) {
    Reals ends = job->options->validate.range;
    bool ordered = true;
    for (int i = 1; i < ends.count; i += 2) ordered &= ends.items[i - 1] <= ends.items[i];
    if (!ordered || (ends.count && ends.count != 2 && ends.count != 2 * graph->inputs.count))
        return FAIL(job->error, "--range takes MIN MAX, once or for each of the model's %d inputs",
                    graph->inputs.count);
    int64_t count = job->options->batch_size;
    Noise noise = {job->options->seed, ends.items, ends.count / 2};
    return noise_batch(job->region, &graph->inputs, count ? count : RANDOM_SAMPLES, noise, inputs,
                       job->error);
}

/* The imported graph is asked, since compiling may hide a sigmoid. */
static bool is_probability(const Job *job, const Port *output) {
    const Ports *sources = &job->model->graph->outputs;
    for (int k = 0; k < sources->count; k++)
        if (strcmp(sources->items[k].name, output->name) == 0 &&
            gives_probabilities(&sources->items[k]))
            return true;
    return job->options->validate.classifier && tensor_count(output->tensor) == 1;
}

/* From -vo, or else from the inputs: a .npz that holds outputs too, or a folder of classes. */
static bool read_expected(const Job *job, const Graph *graph, int64_t count, Expected *expected) {
    Region *region = job->region;
    Strings given = job->options->validate.inputs, paths = job->options->validate.outputs;
    const char *inputs = given.items[given.count - 1];
    if (paths.count && !spread_paths(region, &paths, &graph->outputs, "valoutput", job->error))
        return false;
    for (int k = 0; k < graph->outputs.count; k++) {
        SampleFormat format = output_format(region, graph, k);
        format.is_probability = is_probability(job, &graph->outputs.items[k]);
        if (!paths.count && !samples_hold_expected(region, inputs, &format)) continue;
        Samples samples;
        if (!samples_read_expected(region, paths.count ? paths.items[k] : inputs, &format, count,
                                   &samples, &expected[k].are_labels, job->error))
            return false;
        expected[k].data = samples.data;
        expected_classify(&expected[k], count, shape_count(format.shape));
    }
    return true;
}

static bool gather_samples(const Job *job, Validation *v) {
    const Graph *graph = v->compiled->graph;
    Expected *expected = NEW_ARRAY(job->region, Expected, graph->outputs.count);
    v->expected = expected;
    Strings paths = job->options->validate.inputs;
    if (!paths.count) return random_inputs(job, graph, &v->inputs);
    if (!job_read_inputs(job, v->compiled, paths, "valinput", &v->inputs) ||
        !read_expected(job, graph, v->inputs.count, expected)) {
        error_classify(job->error, ERROR_DATA);
        return false;
    }
    int64_t most = job->options->batch_size;
    if (most && most < v->inputs.count) v->inputs.count = most;
    return true;
}

void command_validate(Job *job) {
    Region *region = job->region;
    const Options *options = job->options;
    Validation v = {.tolerance = options->validate.tolerance,
                    .lossy = options_are_lossy(&options->compile),
                    .lenient = options->compile.acts_as_st,
                    .classifier = options->validate.classifier,
                    .progress = options->compile.progress};
    bool emulated = options->validate.on_target;
    v.compiled = job_compile(job, (Purpose){.default_target = emulated ? "cortex-m4" : "generic"});
    if (!v.compiled || !gather_samples(job, &v) || !job_may_add_st_samples(job)) return;
    EmulatedFigures figures;
    if (emulated &&
        !run_emulated(job, in_one_arena(region, v.compiled), v.inputs, &v.target_outputs, &figures))
        return;
    v.plain = compile_model(region, job->model, &options->compile,
                            (Purpose){"generic", .plain = true}, job->error);
    if (!v.plain || !validate(region, &v, job->error)) return;
    report_heading(job->report, job->model, v.compiled);
    report_line(job->report, "Samples", "%s%s, run on %s", with_commas(region, v.inputs.count),
                options->validate.inputs.count ? "" : " random",
                emulated ? "the emulated core" : "this machine");
    if (emulated) report_emulated(job, &figures);
    report_validation(job->report, &v);
    job_add_st_reports(job, "validate", v.compiled, &v);
    job_add_outputs(job, v.compiled, emulated ? v.target_outputs : v.outputs);
    job->failure = v.failure;
}
