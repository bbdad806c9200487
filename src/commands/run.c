#include "commands/windows.h"
#include "compile/samples.h"
#include "report/results.h"

#define OUTPUT_NAME "output_%d.npy"

void command_run(Job *job) {
    Region *region = job->region;
    const Options *options = job->options;
    const Program *program = job_compile(job, (Purpose){.default_target = "host"});
    Batch inputs, outputs;
    SampleSource source;
    if (!program || !read_inputs_from(region, job->model, program->graph, &options->compile,
                                      options->inputs, "input", &inputs, &source, job->error))
        return;
    const char *folder = options->output;
    const Ports *ports = &program->graph->outputs;
    for (int k = 0; folder && k < ports->count; k++)
        if (!job_may_write(job, folder, region_format(region, OUTPUT_NAME, k))) return;
    if (!invoke_batch(region, program, inputs, &outputs, options->compile.progress, job->error))
        return;
    if (source.recording)
        report_windows(job, source.recording, ports, outputs);
    else
        report_results(job->report, ports, outputs.data, outputs.count, !folder && options->json);
    job_add_outputs(job, program, outputs);
    OutputFiles files = {0};
    for (int k = 0; folder && k < ports->count; k++) {
        const Tensor *tensor = ports->items[k].tensor;
        Bytes npy = samples_as_npy(region, tensor->type, tensor->shape,
                                   (Samples){outputs.data[k], outputs.count});
        LIST_PUSH(region, files,
                  (OutputFile){region_format(region, OUTPUT_NAME, k), npy.data, npy.size});
    }
    job_add_files(job, folder, files);
}
