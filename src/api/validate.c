#include "api/command.h"
#include "api/emulated.h"
#include "api/placement.h"
#include "api/samples.h"
#include "api/st.h"
#include "report/analysis.h"
#include "validate/noise.h"
#include "validate/validation.h"

#include <float.h>

/* The other spellings are ST's. */
static bool runs_on_target(const char *mode) {
    return has_word("target target-io-only stm32 stm32_io_only", " ", mode);
}

static bool check_mode(Region *region, const Flag *flag, const char *value, Error *error) {
    return runs_on_target(value) || has_word("host-io-only x86", " ", value) ||
           flag_choice(region, flag, value, error);
}

static const Flag flags[] = {
    {.name = "valinput",
     .aliases = "vi",
     .value = "FILE",
     .help = "samples, a file for each input or one .npz (default: random ones)",
     .repeats = true,
     .words = INGOT_WORDS_MANY},
    {.name = "valoutput",
     .aliases = "vo",
     .value = "FILE",
     .help = "expected outputs or labels, a file for each output or one .npz",
     .repeats = true,
     .words = INGOT_WORDS_MANY},
    {.name = "mode",
     .value = "host|target",
     .help = "run the program here, or build its C and run that on the target's emulator",
     .fallback = "host",
     .check = check_mode},
    {.name = "tolerance",
     .value = "X",
     .help = "the largest error that passes: for floats over the largest expected value (default: "
             "0.001), for integers in steps (default: 0)",
     .check = flag_real,
     .most = FLT_MAX},
    {.name = "classifier", .help = "give accuracies even if the outputs are not probabilities"},
    {.name = "batch-size",
     .aliases = "b batches",
     .value = "N",
     .help = "how many samples to validate on (default: all, or 10 random ones), or to train on in "
             "one step (default: 32)",
     .commands = "validate train generate",
     .check = flag_count,
     .least = 1,
     .most = INT32_MAX},
    {.name = "range",
     .value = "MIN MAX",
     .help = "the bounds of random samples, for all inputs or for each (default: 0 1, or an 8-bit "
             "type's own)",
     .check = flag_real,
     .least = -FLT_MAX,
     .most = FLT_MAX,
     .repeats = true,
     .words = INGOT_WORDS_MANY},
    {.name = "seed",
     .value = "N",
     .help = "of the random numbers",
     .fallback = "42",
     .commands = "validate train generate",
     .check = flag_count,
     .most = UINT32_MAX},
};

const FlagGroup validate_flags = {"Validation", "validate", flags, COUNT_OF(flags)};

enum { RANDOM_SAMPLES = 10 };

static bool random_inputs(const Job *job, const Graph *graph, Batch *inputs) {
    Strings ends = option_all(job->region, job->options, "range");
    double *bounds = NEW_ARRAY(job->region, double, ends.count);
    bool ordered = true;
    for (int i = 0; i < ends.count; i++) {
        parse_real(ends.items[i], &bounds[i]);
        ordered &= i % 2 == 0 || bounds[i - 1] <= bounds[i];
    }
    if (!ordered || (ends.count && ends.count != 2 && ends.count != 2 * graph->inputs.count))
        return FAIL(job->error, "--range takes MIN MAX, once or for each of the model's %d inputs",
                    graph->inputs.count);
    if (option_given(job->options, "valoutput"))
        return FAIL(job->error, "-vo needs the inputs that it belongs to\n  add -vi FILE");
    int64_t count = option_count(job->options, "batch-size");
    Noise noise = {(uint32_t)option_count(job->options, "seed"), bounds, ends.count / 2};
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
    return option_given(job->options, "classifier") && tensor_count(output->tensor) == 1;
}

/* From -vo, or else from the inputs: a .npz that holds outputs too, or a folder of classes. */
static bool read_expected(const Job *job, const Graph *graph, int64_t count, Expected *expected) {
    Region *region = job->region;
    const char *inputs = option_text(job->options, "valinput");
    Strings paths = option_all(region, job->options, "valoutput");
    if (paths.count && !spread_paths(region, &paths, &graph->outputs, "valoutput", job->error))
        return false;
    for (int k = 0; inputs && k < graph->outputs.count; k++) {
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
    if (!option_given(job->options, "valinput")) return random_inputs(job, graph, &v->inputs);
    if (!read_inputs(job->region, job->model, graph, job->options, "valinput", &v->inputs,
                     job->error) ||
        !read_expected(job, graph, v->inputs.count, expected))
        return false;
    int64_t most = option_count(job->options, "batch-size");
    if (most && most < v->inputs.count) v->inputs.count = most;
    return true;
}

static void validate_model(Job *job) {
    Region *region = job->region;
    const ingot_options *options = job->options;
    Validation v = {
        .tolerance = option_given(options, "tolerance") ? option_number(options, "tolerance") : -1,
        .lossy = options_are_lossy(options),
        .lenient = acts_as_st(options),
        .classifier = option_given(options, "classifier"),
        .progress = options_progress(options)};
    bool emulated = runs_on_target(option_text(options, "mode"));
    v.compiled = job_compile(job, (Purpose){.default_target = emulated ? "cortex-m4" : "generic"});
    if (!v.compiled || !gather_samples(job, &v) || !job_may_add_st_samples(job)) return;
    DeviceFigures figures;
    if (emulated &&
        !run_emulated(job, in_one_arena(region, v.compiled), v.inputs, &v.target_outputs, &figures))
        return;
    v.plain = compile_model(region, job->model, options, (Purpose){.plain = true}, job->error);
    if (!v.plain || !validate(region, &v, job->error)) return;
    report_heading(job->report, job->model, v.compiled);
    report_line(job->report, "Samples", "%s%s, run on %s", with_commas(region, v.inputs.count),
                option_given(options, "valinput") ? "" : " random",
                emulated ? "the emulated core" : "this machine");
    if (emulated) report_emulated(job, &figures);
    report_validation(job->report, &v);
    job_add_st_reports(job, "validate", v.compiled, &v);
    job->failure = v.failure;
}

ingot_result *ingot_validate(const ingot_model *model, const ingot_options *options,
                             ingot_error *error) {
    return command_enter(validate_model, model, options, error);
}
