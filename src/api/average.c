#include "train/average.h"

#include "api/model.h"
#include "api/train.h"
#include "os/sources.h"
#include "report/table.h"

static const Flag flags[] = {
    {.name = "counts",
     .value = "N,N,...",
     .help = "each model's number of samples, for a weighted mean"},
    {.name = "base", .value = "MODEL", .help = "the model that all were trained from"},
    {.name = "clip",
     .value = "R",
     .help = "scale down any model's change from the base to this length",
     .check = flag_real,
     .least = 1e-30,
     .most = 1e30},
    {.name = "noise",
     .value = "S",
     .help = "add Gaussian noise of this standard deviation to the mean; this promises no formal "
             "privacy",
     .check = flag_real,
     .most = 1e6},
};

const FlagGroup average_flags = {"Averaging", "average", flags, COUNT_OF(flags)};

typedef struct {
    const ingot_model *const *models;
    int count;
} Models;

static bool read_shares(Job *job, Participant *participants, int count) {
    const char *text = option_text(job->options, "counts");
    Strings counts = text ? split_text(job->region, text, ",") : (Strings){0};
    bool fit = !text || counts.count == count;
    double total = 0;
    for (int i = 0; fit && i < count; total += participants[i++].share) {
        participants[i].share = 1;
        fit = !text ||
              (parse_real(counts.items[i], &participants[i].share) && participants[i].share >= 0);
    }
    if (!fit || !(total > 0) || !isfinite(total))
        return FAIL(
            job->error,
            "--counts %s: expected %d numbers of samples, one for each model, with commas between",
            text ? text : "", count);
    for (int i = 0; i < count; i++) participants[i].share /= total;
    return true;
}

static void release_model(void *model) {
    ingot_model_free(model);
}

static const Model *load_base(Job *job) {
    const char *path = option_text(job->options, "base");
    if (!path && (option_given(job->options, "clip") || option_given(job->options, "noise")))
        error_set(job->error,
                  "--clip and --noise act on the changes from a base\n  give it with --base");
    if (!path) return NULL;
    ingot_error failure;
    ingot_model *base = ingot_load(path, job->options, &failure);
    if (!base) error_set(job->error, "%s", failure.message);
    region_defer(job->region, release_model, base);
    if (base) sources_inherit(job->region, base->region);
    return base ? base->model : NULL;
}

static void report_participants(Report *report, const Participant *participants, int count,
                                const AverageOptions *options) {
    Table table = {report->region, options->base ? "lrrl" : "lr", {0}};
    TABLE_ADD(&table, "Model", "Share");
    if (options->base) TABLE_ADD(&table, "Change", "");
    json_t *list = report_put(report, report->json, "models", json_array());
    for (int i = 0; i < count; i++) {
        const Participant *p = &participants[i];
        json_t *json = report_push(report, list, json_object());
        TABLE_ADD(&table, p->model->path, share_text(report->region, p->share, 1));
        report_put(report, json, "path", report_string(report, p->model->path));
        report_put(report, json, "share", report_real(p->share));
        if (!options->base) continue;
        TABLE_ADD(&table, region_format(report->region, "%.4g", p->change),
                  options->clip > 0 && p->change > options->clip ? "clipped" : "");
        report_put(report, json, "change", report_real(p->change));
    }
    table_print(&table, &report->text);
}

static void average(Job *job) {
    const Models *given = job->argument;
    if (given->count < 1) error_set(job->error, "there is no model to average");
    if (!option_given(job->options, "output"))
        error_set(job->error, "the mean needs a folder\n  give it with -o");
    if (job->error->failed) return;
    Participant *participants = NEW_ARRAY(job->region, Participant, given->count);
    for (int i = 0; i < given->count; i++) {
        participants[i].model = given->models[i]->model;
        sources_inherit(job->region, given->models[i]->region);
    }
    AverageOptions options = {load_base(job), option_number(job->options, "clip"),
                              option_number(job->options, "noise")};
    if (job->error->failed || !read_shares(job, participants, given->count)) return;
    const KerasSource *mean =
        average_models(job->region, participants, given->count, &options, job->error);
    if (!mean) return;
    report_participants(job->report, participants, given->count, &options);
    job_save_model(job, mean, average_names(job->region, participants, given->count));
}

ingot_result *ingot_average(const ingot_model *const *models, int count,
                            const ingot_options *options, ingot_error *error) {
    return command_enter_with(average, &(Models){models, count}, options, error);
}
