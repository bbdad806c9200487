#include "commands/st.h"

#include "base/arithmetic.h"
#include "compile/placement.h"
#include "compile/shrink.h"
#include "emulator/emulator.h"

#include <strings.h>

static StJob st_job(const Job *job, const Program *program) {
    StJob st = job->options->st.job;
    st.region = job->region;
    st.model = job->model;
    st.program = program;
    st.name = job->options->name;
    st.pool_names = job->record.pool_names;
    st.flags = job->options->code_flags;
    st_identify(&st);
    return st;
}

bool emit_for_st(const Job *job, const Program *program, OutputFiles *files) {
    StJob st = st_job(job, program);
    if (st.binary && st.copy_address && !st.address)
        return FAIL(job->error, "--copy-weights-at with --binary needs --address");
    st.binary = st.binary || st.address;
    WeightsBlob blob = weights_blob(job->region, program);
    if ((st.address | st.copy_address) % (uint32_t)blob.alignment)
        return FAIL(job->error, "the weights' address must be a multiple of %d", blob.alignment);
    if (MAX(st.address, st.copy_address) + (uint64_t)blob.bytes.size > (uint64_t)1 << 32)
        return FAIL(job->error, "%zu bytes of weights do not fit at that address", blob.bytes.size);
    return st_code(&st, files, job->error);
}

/* As ST does, where the cross tools are installed. Their absence is no error. */
static void measure_code(const Job *job, StJob *st) {
    if (strncasecmp(st->series, "stm32", 5) != 0) return;
    Region *scope = region_child(job->region);
    Error *ignored = NEW(scope, Error);
    Emulation run = {.model = job->model, .program = in_one_arena(scope, st->program)};
    EmulatedFigures figures;
    Batch zeros;
    run.samples = batch_new(scope, &st->program->graph->inputs, 1, &zeros, ignored);
    run.inputs = zeros.data;
    if (run.samples && emulator_run(scope, &run, &figures, ignored)) {
        st->code_bytes = MAX(figures.flash_bytes - st->program->weights_bytes, 1);
        st->code_ram_bytes = MAX(figures.ram_bytes - st->program->arena_bytes, 0);
    }
    region_free(scope);
}

/* Where all of ST's reports but one go. */
static const char *output_folder(const Options *options) {
    return options->output ? options->output : options->st.job.workspace;
}

bool job_may_add_st_samples(Job *job) {
    return !job->options->st.job.workspace ||
           job_may_write(job, output_folder(job->options),
                         region_format(job->region, ST_SAMPLES_NAME, job->options->name));
}

void job_add_st_reports(Job *job, const char *command, const Program *program,
                        const Validation *validation) {
    Region *region = job->region;
    const Options *options = job->options;
    const char *target = options->compile.target.name;
    if (!program || !options->st.job.workspace) return;
    StJob st = st_job(job, program);
    st.command = command;
    st.arguments = region_format(region, "%s%s", command, options->all_flags);
    st.series = target ? target : program->options.target->name;
    st.compression = compression_name(options->compile.compression);
    st.output = output_folder(options);
    st.validation = validation;
    st.code = job->files;
    OutputFiles text = {0}, outputs = {0}, workspace = {0};
    st_text_report(&st, &text);
    if (!options->st.no_report) {
        measure_code(job, &st);
        st_c_info(&st, &outputs);
        job_add_files(job, st.output, text);
    }
    if (validation) st_validation_data(&st, options->st.save_csv, &outputs);
    if (!options->st.no_workspace) st_report_json(&st, &workspace);
    job_add_files(job, st.output, outputs);
    job_add_files(job, st.workspace, workspace);
    if (!options->compile.acts_as_st) return;
    job->report->text = text_new(region);
    json_array_clear(json_object_get(job->report->json, "notes")); /* to be told again */
    text_add(&job->report->text, text.items[0].data);
    if (options_are_lossy(&options->compile))
        text_add(&job->report->text,
                 "\nNote: as in ST's tool, --compression touched only float dense weights. Under "
                 "its own\nname, ingot shrinks convolutions and int8 models too.\n");
}
