#include "api/command.h"
#include "api/samples.h"
#include "report/results.h"

#define OUTPUT_NAME "output_%d.npy"

static void run(Job *job) {
    Region *region = job->region;
    const Program *program = job_compile(job, (Purpose){.default_target = "host"});
    Batch inputs, outputs;
    if (!program || !read_inputs(region, job->model, program->graph, job->options, "input", &inputs,
                                 job->error))
        return;
    const char *folder = option_text(job->options, "output");
    const Ports *ports = &program->graph->outputs;
    for (int k = 0; folder && k < ports->count; k++)
        if (!job_may_write(job, folder, region_format(region, OUTPUT_NAME, k))) return;
    if (!invoke_batch(region, program, inputs, &outputs, options_progress(job->options),
                      job->error))
        return;
    report_results(job->report, ports, outputs.data, outputs.count,
                   !folder && option_given(job->options, "json"));
    for (int k = 0; folder && k < ports->count; k++) {
        const Tensor *tensor = ports->items[k].tensor;
        Bytes npy = samples_as_npy(region, tensor->type, tensor->shape,
                                   (Samples){outputs.data[k], outputs.count});
        job_add_file(job, folder,
                     (OutputFile){region_format(region, OUTPUT_NAME, k), npy.data, npy.size});
    }
}

ingot_result *ingot_run(const ingot_model *model, const ingot_options *options,
                        ingot_error *error) {
    return command_enter(run, model, options, error);
}
