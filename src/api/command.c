#include "api/command.h"

#include "api/entry.h"
#include "api/model.h"
#include "os/file.h"
#include "os/sources.h"
#include "report/analysis.h"
#include "report/dump.h"

static const Flag flags[] = {
    {.name = "threads",
     .value = "N",
     .help = "threads that work on one inference on this machine",
     .fallback = "1",
     .check = flag_count,
     .least = 1,
     .most = 256,
     .incidental = true},
    {.name = "json", .help = "print one JSON object in place of the text", .incidental = true},
    {.name = "dump",
     .help = "also print the optimised graph, and the program's stages and buffers",
     .commands = COMPILING_COMMANDS,
     .incidental = true},
};

const FlagGroup result_flags = {"General", NULL, flags, COUNT_OF(flags)};

struct ingot_result {
    Region *region;
    const char *text, *json, *failure;
    OutputFiles files;
};

typedef struct {
    Command *command;
    const ingot_model *model;
    const ingot_options *options;
    const void *argument;
} Request;

void job_add_file(Job *job, const char *folder, OutputFile file) {
    file.name = path_join(job->region, folder, file.name);
    LIST_PUSH(job->region, job->files, file);
}

bool job_may_write(Job *job, const char *folder, const char *name) {
    return sources_allow(job->region, path_join(job->region, folder, name), job->error);
}

const Program *job_compile(Job *job, Purpose purpose) {
    purpose.shrunk = &job->shrunk;
    const Program *program =
        compile_model(job->region, job->model, job->options, purpose, job->error);
    if (!program || !option_given(job->options, "dump")) return program;
    const char *dump = program_dump(job->region, program);
    text_format(&job->report->text, "%s\n", dump);
    report_put(job->report, job->report->json, "dump", json_string_nocheck(dump));
    return program;
}

static void list_files(Report *report, const OutputFiles *files) {
    json_t *paths = report_put(report, report->json, "files", json_array());
    if (files->count) text_add(&report->text, "\n");
    for (int i = 0; i < files->count; i++) {
        const char *path = printable(report->region, files->items[i].name);
        text_format(&report->text, "Wrote %s (%s bytes)\n", path,
                    with_commas(report->region, (int64_t)files->items[i].size));
        report_push(report, paths, json_string(path));
    }
}

static void *perform(Region *region, const void *arguments, Error *error) {
    const Request *request = arguments;
    Job job = {.region = region,
               .error = error,
               .model = request->model ? request->model->model : NULL,
               .options = request->options,
               .argument = request->argument,
               .report = report_new(region)};
    if (request->model) sources_inherit(region, request->model->region);
    request->command(&job);
    if (error->failed) return NULL;
    report_shrunk(job.report, &job.shrunk);
    if (job.model) report_model_notes(job.report, job.model);
    list_files(job.report, &job.files);
    ingot_result *result = NEW(region, ingot_result);
    *result = (ingot_result){region, job.report->text.data,
                             json_as_text(region, job.report->json, JSON_INDENT(2)), job.failure,
                             job.files};
    return result;
}

ingot_result *command_enter(Command *command, const ingot_model *model,
                            const ingot_options *options, ingot_error *error) {
    return api_enter(perform, &(Request){command, model, options, NULL}, error);
}

ingot_result *command_enter_with(Command *command, const void *argument,
                                 const ingot_options *options, ingot_error *error) {
    return api_enter(perform, &(Request){command, NULL, options, argument}, error);
}

const char *ingot_result_text(const ingot_result *result) {
    return result->text;
}

const char *ingot_result_json(const ingot_result *result) {
    return result->json;
}

const char *ingot_result_failure(const ingot_result *result) {
    return result->failure;
}

bool ingot_result_file(const ingot_result *result, int index, ingot_file *file) {
    if (index < 0 || index >= result->files.count) return false;
    const OutputFile *output = &result->files.items[index];
    *file = (ingot_file){output->name, output->data, output->size};
    return true;
}

static void *save(Region *region, const void *arguments, Error *error) {
    const ingot_result *result = arguments;
    sources_inherit(region, result->region);
    files_write(region, "", result->files.items, result->files.count, error);
    return region;
}

bool ingot_result_save(const ingot_result *result, ingot_error *error) {
    Region *region = api_enter(save, result, error);
    bool saved = region != NULL;
    region_free(region);
    return saved;
}

void ingot_result_free(ingot_result *result) {
    if (result) region_free(result->region);
}
