#include "api/command.h"
#include "api/placement.h"
#include "api/samples.h"
#include "api/st.h"
#include "api/train.h"
#include "emit/emit.h"
#include "emit/names.h"
#include "emit/spelling.h"
#include "emit/weights_file.h"
#include "report/analysis.h"
#include "validate/metrics.h"

enum { LONGEST_NAME = 100 };

static bool check_name(Region *region, const Flag *flag, const char *value, Error *error) {
    (void)region, (void)flag;
    return (is_c_name(value) && strlen(value) <= LONGEST_NAME) ||
           FAIL(error, "expected a name for C: a letter, then up to %d letters, digits or '_'",
                LONGEST_NAME - 1);
}

static const Flag flags[] = {
    {.name = "name",
     .aliases = "n",
     .value = "NAME",
     .help = "the prefix of the files and of every name in them",
     .fallback = "network",
     .commands = "analyze generate validate",
     .check = check_name},
    {.name = "weights-file",
     .help = "write the weights as NAME.weights, for external flash or an update in the field"},
    {.name = "self-test",
     .help = "add NAME_self_test, which runs a stored sample (the first of -i, or a random one) "
             "and checks the outputs"},
};

const FlagGroup generate_flags = {"Generated code", "generate", flags, COUNT_OF(flags)};

static bool add_self_test(Job *job, const Program *program, EmitOptions *emit) {
    Batch inputs, outputs;
    if (!one_sample(job->region, job->model, program->graph, job->options, &inputs, job->error) ||
        !invoke_batch(job->region, program, inputs, &outputs, (Progress){0}, job->error))
        return false;
    double *slack = NEW_ARRAY(job->region, double, program->outputs.count);
    for (int k = 0; k < program->outputs.count; k++) {
        const Tensor *tensor = program->outputs.items[k].port->tensor;
        Values values = {tensor, outputs.data[k]};
        Difference difference = {0};
        difference_add(&difference, values, values, tensor_count(tensor));
        slack[k] =
            usual_tolerance(program, tensor) * (tensor->type == TYPE_F32 ? difference.largest : 1);
    }
    emit->test_slack = slack;
    emit->test_inputs = inputs.data;
    emit->test_outputs = outputs.data;
    return true;
}

static bool emit_own(Job *job, const Program *program, OutputFiles *files) {
    Region *region = job->region;
    const ingot_options *options = job->options;
    Port *inputs = NEW_ARRAY(region, Port, program->inputs.count);
    for (int i = 0; i < program->inputs.count; i++)
        inputs[i] = with_input_range(region, program->inputs.items[i].port, options);
    EmitOptions emit = {.name = option_text(options, "name"),
                        .model = job->model,
                        .flags = options_spelled(region, options, false),
                        .inputs = inputs,
                        .pool_names = pool_names(region, options, job->error)};
    if (option_given(options, "self-test") && !add_self_test(job, program, &emit)) return false;
    if (option_given(options, "weights-file"))
        return emit_with_weights_file(region, program, &emit, files, job->error);
    return emit_program(region, program, &emit, files, job->error);
}

static void generate(Job *job) {
    const ingot_options *options = job->options;
    const char *name = option_text(options, "name");
    if (hides_a_system_header(job->region, name))
        error_set(job->error,
                  "%s.h would hide the system's header of that name\n  choose another --name, such "
                  "as %s_model",
                  name, name);
    if (job->error->failed || generate_training(job)) return;
    if (option_given(options, "input") && !option_given(options, "self-test"))
        error_set(job->error, "-i gives the sample of a self-test\n  add --self-test");
    if (job->error->failed || !check_st_flags(job)) return;
    const Program *program = job_compile(job, (Purpose){.default_target = "generic"});
    OutputFiles files = {0};
    if (!program || !(option_given(options, "c-api") ? emit_for_st(job, program, &files)
                                                     : emit_own(job, program, &files)))
        return;
    const char *folder = option_text(options, "output");
    for (int i = 0; i < files.count; i++) job_add_file(job, folder ? folder : "", files.items[i]);
    report_analysis(job->report, job->model, program, false);
    report_placement(job, program);
    job_add_st_reports(job, "generate", program, NULL);
}

ingot_result *ingot_generate(const ingot_model *model, const ingot_options *options,
                             ingot_error *error) {
    return command_enter(generate, model, options, error);
}
