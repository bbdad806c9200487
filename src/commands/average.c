#include "commands/recipe.h"
#include "compile/load.h"
#include "report/table.h"

/* NULL after an error. */
static Participant *participants_of(const Job *job) {
    int count = job->models.count;
    Reals counts = job->options->counts;
    double total = counts.count ? 0 : count;
    for (int i = 0; i < counts.count; i++) total += counts.items[i];
    if (!count) error_set(job->error, "there is no model to average");
    if ((counts.count && counts.count != count) || total == 0) {
        error_set(
            job->error,
            "--counts: expected %d numbers of samples, one for each model, with commas between",
            count);
        error_classify(job->error, ERROR_OPTION);
        return NULL;
    }
    Participant *participants = NEW_ARRAY(job->region, Participant, count);
    for (int i = 0; i < count; i++)
        participants[i] = (Participant){.model = job->models.items[i],
                                        .share = (counts.count ? counts.items[i] : 1) / total};
    return participants;
}

static void report_participants(Report *report, const Participant *participants, int count,
                                const AverageOptions *options) {
    Table table = {report->region, options->base ? "lrrl" : "lr", {0}};
    TABLE_ADD(&table, "Model", "Share");
    if (options->base) TABLE_ADD(&table, "Change", "");
    json_t *list = put_list(report, report->json, "models");
    for (int i = 0; i < count; i++) {
        const Participant *p = &participants[i];
        json_t *json = report_push(report, list, json_object());
        TABLE_ADD(&table, p->model->path, share_text(report->region, p->share, 1));
        put_text(report, json, "path", p->model->path);
        put_real(report, json, "share", p->share);
        if (!options->base) continue;
        TABLE_ADD(&table, region_format(report->region, "%.4g", p->change),
                  options->clip > 0 && p->change > options->clip ? "clipped" : "");
        put_real(report, json, "change", p->change);
    }
    table_print(&table, &report->text);
}

void command_average(Job *job) {
    Region *region = job->region;
    int count = job->models.count;
    Participant *participants = participants_of(job);
    AverageOptions options = job->options->average;
    if (participants && job->options->base)
        options.base =
            load_model(region, job->options->base, NULL, &job->options->load, job->error);
    if (job->error->failed) return;
    const KerasSource *mean = average_models(region, participants, count, &options, job->error);
    error_classify(job->error, ERROR_MODEL);
    if (!mean) return;
    report_participants(job->report, participants, count, &options);
    job_save_model(job, mean, average_names(region, participants, count));
}
