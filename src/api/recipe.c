/* The flags that say what is trained, and how. */
#include "api/train.h"

#include "formats/keras/save.h"

#define REAL(low, high) .check = flag_real, .least = (low), .most = (high)

static const Flag flags[] = {
    {.name = "train",
     .help = "print one step of training, NAME_train_step, and beside it NAME_predict",
     .commands = "generate"},
    {.name = "loss",
     .value =
         "categorical_crossentropy|sparse_categorical_crossentropy|binary_crossentropy|mse|mae",
     .help = "for every output (default: the model's, or the one that suits its last activation)",
     .check = flag_choice},
    {.name = "from-logits", .help = "the outputs are logits, not probabilities"},
    {.name = "optimizer",
     .value = "sgd|adam|adamw|rmsprop",
     .help = "with Keras's defaults, in place of the model's (default: the model's, or adam)",
     .check = flag_choice},
    {.name = "learning-rate",
     .value = "R",
     .help = "in place of the model's rate or schedule",
     REAL(0, 1e30)},
    {.name = "decay-rate",
     .value = "F",
     .help = "what the rate is multiplied by over every --decay-steps",
     REAL(1e-9, 1)},
    {.name = "decay-steps",
     .value = "N",
     .help = "the steps of one period of exponential decay",
     .check = flag_count,
     .least = 1,
     .most = INT32_MAX},
    {.name = "momentum",
     .value = "M",
     .help = "of SGD or RMSprop, or Adam's first beta",
     REAL(0, 0.99999)},
    {.name = "weight-decay", .value = "D", .help = "decoupled, as in AdamW", REAL(0, 1e6)},
    {.name = "dropout",
     .value = "RATE",
     .help = "in place of the rate of every layer that drops out",
     REAL(0, 0.999)},
    {.name = "train-last",
     .value = "N",
     .help = "train only the last N layers that have weights, whatever the model says",
     .check = flag_count,
     .least = 1,
     .most = LIMIT_NODES},
    {.name = "classes",
     .value = "N",
     .help = "replace the last layer by a new one with N outputs",
     .check = flag_count,
     .least = 1,
     .most = 1 << 20},
    {.name = "inexact",
     .help = "train without the augmentation, constraints and the like that are not supported"},
};

const FlagGroup recipe_flags = {"What is trained, and how", "train generate", flags,
                                COUNT_OF(flags)};

static double real_or_none(const ingot_options *options, const char *name) {
    return option_given(options, name) ? option_number(options, name) : -1;
}

int32_t batch_option(const ingot_options *options) {
    return option_given(options, "batch-size") ? (int32_t)option_count(options, "batch-size") : 32;
}

bool job_open_learner(Job *job, Learner *learner) {
    const ingot_options *options = job->options;
    LearnerOptions wanted = {
        {option_text(options, "loss"), option_text(options, "optimizer"),
         option_given(options, "from-logits"), real_or_none(options, "learning-rate"),
         real_or_none(options, "decay-rate"),
         option_given(options, "decay-steps") ? (double)option_count(options, "decay-steps") : -1,
         real_or_none(options, "momentum"), real_or_none(options, "weight-decay")},
        (uint32_t)option_count(options, "seed"),
        real_or_none(options, "dropout"),
        (int32_t)option_count(options, "train-last"),
        (int32_t)option_count(options, "classes"),
        option_given(options, "inexact")};
    if (option_given(options, "cut-output-tensors") || option_given(options, "input-value"))
        return FAIL(job->error,
                    "a model is trained whole\n  leave out --cut-output-tensors and --input-value");
    learner_open(job->region, job->model, &wanted, learner, job->error);
    error_prefix(job->error, "%s", job->model->path);
    return !job->error->failed;
}

static void report_notes(Report *report, const char *key, const char *start, Strings notes) {
    json_t *list = report_put(report, report->json, key, json_array());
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
    report_put(report, report->json, "learning_rate", report_real(o->rate));
    report_notes(report, "left_out", "trained without, in ", learner->left_out);
}

bool job_may_save_model(Job *job, const KerasSource *source) {
    const char *folder = option_text(job->options, "output");
    Region *scope = region_child(job->region);
    Saved trial = {0};
    if (folder) keras_save(scope, source, job->model->graph, &trial, job->error);
    for (int i = 0; i < trial.files.count; i++)
        job_may_write(job, folder, trial.files.items[i].name);
    region_free(scope);
    return !job->error->failed;
}

void job_save_model(Job *job, const KerasSource *source, const Graph *named) {
    Saved saved;
    if (!keras_save(job->region, source, named, &saved, job->error)) return;
    for (int i = 0; i < saved.files.count; i++)
        job_add_file(job, option_text(job->options, "output"), saved.files.items[i]);
    report_notes(job->report, "notes", "", saved.notes);
}
