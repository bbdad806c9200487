#include "api/train.h"

#include "api/samples.h"
#include "os/file.h"
#include "report/table.h"
#include "train/trainer.h"

static const Flag flags[] = {
    {.name = "targets",
     .value = "FILE",
     .help = "what an output should be for each sample of -i: values, or class numbers; one for "
             "each output",
     .repeats = true,
     .words = INGOT_WORDS_MANY},
    {.name = "data",
     .value = "PATH",
     .help = "in place of -i and --targets: a folder of images with a subfolder for each class, or "
             "a CSV file"},
    {.name = "label-column",
     .value = "NAME",
     .help = "the CSV's column of labels, by its heading or its number from 1"},
    {.name = "epochs",
     .value = "N",
     .help = "passes over the data",
     .fallback = "1",
     .check = flag_count,
     .least = 1,
     .most = LIMIT_STEPS},
    {.name = "steps",
     .value = "N",
     .help = "stop after this many batches, in place of --epochs",
     .check = flag_count,
     .least = 1,
     .most = LIMIT_STEPS},
    {.name = "validation-split",
     .value = "SHARE",
     .help = "hold out this share of the samples, and test on them after each epoch",
     .check = flag_real,
     .most = 0.99},
    {.name = "no-shuffle", .help = "take the samples in the order of the data"},
    {.name = "resume",
     .help = "go on from the checkpoint in the folder of -o; epochs and steps count from the very "
             "start"},
    {.name = "checkpoint-seconds",
     .value = "S",
     .help = "how often a checkpoint is written",
     .fallback = "60",
     .check = flag_real,
     .most = 1e9},
};

const FlagGroup train_flags = {"Training", "train", flags, COUNT_OF(flags)};

static SampleFormat for_training(SampleFormat format) {
    format.for_training = true;
    return format;
}

static bool open_labelled(Job *job, const Learner *learner, Dataset *dataset) {
    const Graph *graph = learner->graph;
    if (option_given(job->options, "input") || option_given(job->options, "targets"))
        return FAIL(job->error,
                    "--data stands in place of -i and --targets\n  give one or the other");
    if (graph->inputs.count != 1 || graph->outputs.count != 1)
        return FAIL(job->error,
                    "--data is for a model with one input and one output\n  give -i and --targets");
    LabelledData data = {
        option_text(job->options, "data"), option_text(job->options, "label-column"),
        input_format(job->region, graph, 0, job->options), output_format(job->region, graph, 0),
        loss_has_classes(learner->recipe.losses.items)};
    return dataset_open_labelled(job->region, &data, dataset, job->error);
}

static bool open_files(Job *job, const Graph *graph, Dataset *dataset) {
    Region *region = job->region;
    Strings inputs = option_all(region, job->options, "input"),
            targets = option_all(region, job->options, "targets");
    if (!inputs.count || !targets.count || option_given(job->options, "label-column"))
        return FAIL(
            job->error,
            "the training data is not given in full\n  give -i and --targets, or else --data");
    if (!spread_paths(region, &inputs, &graph->inputs, "input", job->error) ||
        !spread_paths(region, &targets, &graph->outputs, "targets", job->error))
        return false;
    for (int i = 0; i < inputs.count; i++) {
        SampleFormat format = for_training(input_format(region, graph, i, job->options));
        if (!dataset_add_input(region, dataset, inputs.items[i], &format, job->error)) return false;
    }
    for (int i = 0; i < targets.count; i++) {
        SampleFormat format = for_training(output_format(region, graph, i));
        if (!dataset_add_target(region, dataset, targets.items[i], &format, job->error))
            return false;
    }
    return true;
}

/* The model takes on the names of the data's classes and columns, unless it has its own. */
static bool open_dataset(Job *job, const Learner *learner, Dataset *dataset) {
    const Graph *graph = learner->graph;
    if (!(option_given(job->options, "data") ? open_labelled(job, learner, dataset)
                                             : open_files(job, graph, dataset)))
        return false;
    if (dataset->labels.count) graph->outputs.items[0].labels = dataset->labels;
    for (int i = 0; i < graph->inputs.count; i++)
        if (!graph->inputs.items[i].labels.count)
            graph->inputs.items[i].labels = dataset_column_names(dataset, i);
    for (int k = 0; k < graph->outputs.count; k++)
        dataset->columns.items[graph->inputs.count + k].is_binary =
            learner->recipe.losses.items[k].kind == LOSS_BINARY;
    return true;
}

static void add_score(Report *report, Table *table, json_t *json, const char *prefix, Score score,
                      bool has_classes) {
    Region *region = report->region;
    if (!score.samples) return;
    TABLE_ADD(table, region_format(region, "%.4f", score.loss));
    report_put(report, json, region_format(region, "%sloss", prefix), report_real(score.loss));
    if (!has_classes) return;
    TABLE_ADD(table, share_text(region, score.accuracy, 1));
    report_put(report, json, region_format(region, "%saccuracy", prefix),
               report_real(score.accuracy));
}

static void report_epochs(Report *report, const Training *training, bool has_classes) {
    Region *region = report->region;
    int scores = training->validation_samples ? 2 : 1;
    Table table = {
        region, region_string(region, "rrrrr", (size_t)(1 + scores * (1 + has_classes))), {0}};
    TABLE_ADD(&table, "Epoch");
    for (int i = 0; i < scores; i++) {
        TABLE_ADD(&table, i ? "Held-out loss" : "Loss");
        if (has_classes) TABLE_ADD(&table, i ? "Held-out accuracy" : "Accuracy");
    }
    json_t *epochs = report_put(report, report->json, "epochs", json_array());
    for (int i = 0; i < training->epochs.count; i++) {
        const Epoch *epoch = &training->epochs.items[i];
        json_t *json =
            report_push(report, epochs, json_pack("{s:I}", "epoch", (json_int_t)epoch->number));
        TABLE_ADD(&table, with_commas(region, epoch->number));
        add_score(report, &table, json, "", epoch->training, has_classes);
        add_score(report, &table, json, "validation_", epoch->validation, has_classes);
    }
    text_add(&report->text, "\n");
    table_print(&table, &report->text);
}

static void report_training(Report *report, const Training *t) {
    Region *region = report->region;
    report_line(report, "Trained", "%s values, in an arena of %s",
                with_commas(region, t->trained_values), bytes_text(region, t->arena_bytes));
    report_line(report, "Samples", "%s in batches of %d, and %s held out",
                with_commas(region, t->training_samples), t->batch,
                with_commas(region, t->validation_samples));
    report_line(report, "Steps", "%s in %.1f s%s", with_commas(region, t->losses.count), t->seconds,
                t->first_step
                    ? region_format(region, ", after %s before", with_commas(region, t->first_step))
                    : "");
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {{"trained_values", t->trained_values},
                  {"ram_bytes", t->arena_bytes},
                  {"samples", t->training_samples},
                  {"validation_samples", t->validation_samples},
                  {"batch_size", t->batch},
                  {"first_step", t->first_step}};
    for (int i = 0; i < COUNT_OF(counts); i++)
        report_put(report, report->json, counts[i].key, json_integer(counts[i].value));
    report_put(report, report->json, "seconds", report_real(t->seconds));
    json_t *losses = report_put(report, report->json, "losses", json_array());
    for (int i = 0; i < t->losses.count; i++)
        report_push(report, losses, report_real(t->losses.items[i]));
}

static void train(Job *job) {
    const ingot_options *options = job->options;
    const char *folder = option_text(options, "output");
    TrainerOptions wanted = {{.target = target_find(job->region, "host", job->error),
                              .level = LEVEL_TIME,
                              .threads = (int)option_count(options, "threads")},
                             batch_option(options),
                             option_count(options, "epochs"),
                             option_count(options, "steps"),
                             option_number(options, "validation-split"),
                             !option_given(options, "no-shuffle"),
                             option_given(options, "resume"),
                             folder,
                             option_number(options, "checkpoint-seconds"),
                             options_progress(options)};
    if (wanted.resumes && !folder)
        error_set(job->error, "--resume needs the folder of the checkpoint\n  give it with -o");
    Learner learner;
    Dataset dataset = {0};
    Training training;
    if (job->error->failed || !job_open_learner(job, &learner) ||
        (folder && !folder_check_writable(job->region, folder, job->error)) ||
        (wanted.resumes && !trainer_recall_names(job->region, &learner, folder, job->error)) ||
        !open_dataset(job, &learner, &dataset) || !job_may_save_model(job, learner.source) ||
        !trainer_run(job->region, &learner, &dataset, &wanted, &training, job->error))
        return;
    report_recipe(job, &learner);
    report_training(job->report, &training);
    if (folder) {
        job_save_model(job, learner.source, learner.graph);
        for (int i = 0; i < training.files.count; i++)
            job_add_file(job, folder, training.files.items[i]);
    } else {
        report_line(job->report, "Note", "nothing is saved without -o");
    }
    report_epochs(job->report, &training, loss_has_classes(learner.recipe.losses.items));
}

ingot_result *ingot_train(const ingot_model *model, const ingot_options *options,
                          ingot_error *error) {
    return command_enter(train, model, options, error);
}
