#include "commands/recipe.h"

#include "formats/keras/save.h"

int32_t batch_option(const Options *options) {
    return options->batch_size ? options->batch_size : 32;
}

bool job_open_learner(Job *job, Learner *learner) {
    const ImportOptions *import = &job->options->load.import;
    if (import->cuts.count || import->values.count)
        return FAIL(job->error,
                    "a model is trained whole\n  leave out --cut-output-tensors and --input-value");
    LearnerOptions wanted = job->options->train.learner;
    wanted.seed = job->options->seed;
    learner_open(job->region, job->model, &wanted, learner, job->error);
    error_prefix(job->error, "%s", job->model->path);
    error_classify(job->error, ERROR_MODEL);
    return !job->error->failed;
}

static void report_notes(Report *report, const char *key, const char *start, Strings notes) {
    json_t *list = put_list(report, report->json, key);
    for (int i = 0; i < notes.count; i++) {
        report_push(report, list, report_string(report, notes.items[i]));
        report_line(report, "Note", "%s%s", start, notes.items[i]);
    }
}

void report_recipe(Job *job, const Learner *learner) {
    Report *report = job->report;
    const Optimizer *o = &learner->recipe.optimizer;
    Text losses = text_new(job->region);
    for (int i = 0; i < learner->recipe.losses.count; i++)
        text_format(&losses, "%s%s", i ? " + " : "", learner->recipe.losses.items[i].name);
    const char *decay = o->decay_steps > 0 ? region_format(job->region, ", times %g every %g steps",
                                                           o->decay_rate, o->decay_steps)
                                           : "";
    report_line(report, "Loss", "%s", losses.data);
    report_line(report, "Optimiser", "%s at %g%s", o->name, o->rate, decay);
    report_put(report, report->json, "loss", json_string(losses.data));
    report_put(report, report->json, "optimizer", json_string(o->name));
    put_real(report, report->json, "learning_rate", o->rate);
    report_notes(report, "left_out", "trained without, in ", learner->left_out);
}

bool job_may_save_model(Job *job, const KerasSource *source) {
    const char *folder = job->options->output;
    Region *scope = region_child(job->region);
    Saved trial = {0};
    if (folder) keras_save(scope, source, job->model->graph, &trial, job->error);
    for (int i = 0; i < trial.files.count; i++)
        job_may_write(job, folder, trial.files.items[i].name);
    region_free(scope);
    return !job->error->failed;
}

void job_save_model(Job *job, const KerasSource *source, const Graph *named) {
    for (int i = 0; i < source->weights.count; i++)
        LIST_PUSH(job->region, job->arrays, weight_array(source->weights.items[i]));
    Saved saved;
    if (!job->options->output) {
        report_line(job->report, "Note", "nothing is saved without -o");
    } else if (keras_save(job->region, source, named, &saved, job->error)) {
        job_add_files(job, job->options->output, saved.files);
        report_notes(job->report, "notes", "", saved.notes);
    }
}

ingot_array weight_array(const KerasWeight *weight) {
    return array_like(&(Tensor){.type = TYPE_F32, .shape = weight->shape}, weight->name,
                      weight->data, -1);
}
