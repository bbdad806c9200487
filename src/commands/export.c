#include "compile/export.h"
#include "commands/job.h"
#include "report/analysis.h"

static void report_operators(Report *report, const TfliteFile *file) {
    json_t *counts = report_put(report, report->json, "operators", json_object());
    Text list = text_new(report->region);
    int all = 0, in_float = 0;
    for (int i = 0; i < file->operators.count; i++) {
        const OperatorCount *op = file->operators.items[i];
        put_count(report, counts, op->name, op->count);
        text_format(&list, "%s%d %s", i ? ", " : "", op->count, op->name);
        all += op->count;
        in_float += op->in_float;
    }
    put_count(report, report->json, "float_operators", in_float);
    report_line(report, "Operators", "%d, of which %d in float:", all, in_float);
    report_paragraph(report, 2, list.data);
}

void command_export(Job *job) {
    const char *path = job->options->output ? job->options->output : "model.tflite";
    if (!ends_with(path, ".tflite")) {
        error_set(
            job->error,
            "-o %s: only TensorFlow Lite is written\n  give a file's name that ends in .tflite",
            path);
        error_classify(job->error, ERROR_OPTION);
        return;
    }
    Export result;
    if (!job_may_write(job, "", path) ||
        !export_model(job->region, job->model, &job->options->compile, &job->record.shrunk, &result,
                      job->error))
        return;
    LIST_PUSH(job->region, job->files,
              (OutputFile){region_format(job->region, "%s", path), result.file.bytes.data,
                           result.file.bytes.size});
    Report *report = job->report;
    report_heading(report, job->model, NULL);
    report_interface(report, result.graph);
    report_operators(report, &result.file);
    Model noted = {.notes = result.file.notes};
    report_model_notes(report, &noted);
}
