#include "commands/recipe.h"

#include "commands/scores.h"
#include "compile/samples.h"
#include "data/recording.h"
#include "os/file.h"

static SampleFormat for_training(SampleFormat format) {
    format.for_training = true;
    return format;
}

static bool open_labelled(Job *job, const Learner *learner, Dataset *dataset) {
    const Graph *graph = learner->graph;
    if (graph->inputs.count != 1 || graph->outputs.count != 1)
        return FAIL(job->error,
                    "--data is for a model with one input and one output\n  give -i and --targets");
    LabelledData data = {
        job->options->train.data, input_format(job->region, graph, 0, &job->options->compile),
        output_format(job->region, graph, 0), loss_has_classes(learner->recipe.losses.items)};
    return dataset_open_labelled(job->region, &data, dataset, job->error);
}

static bool open_files(Job *job, const Graph *graph, Dataset *dataset) {
    Region *region = job->region;
    Strings inputs = job->options->inputs, targets = job->options->train.targets;
    if (!inputs.count || !targets.count || job->options->compile.recording.label_column)
        return FAIL(
            job->error,
            "the training data is not given in full\n  give -i and --targets, or else --data");
    if (!spread_paths(region, &inputs, &graph->inputs, "input", job->error) ||
        !spread_paths(region, &targets, &graph->outputs, "targets", job->error))
        return false;
    for (int i = 0; i < inputs.count; i++) {
        SampleFormat format = for_training(input_format(region, graph, i, &job->options->compile));
        if (!dataset_add_input(region, dataset, inputs.items[i], &format, job->error)) return false;
    }
    for (int i = 0; i < targets.count; i++) {
        SampleFormat format = for_training(output_format(region, graph, i));
        if (!dataset_add_target(region, dataset, targets.items[i], &format, job->error))
            return false;
    }
    return true;
}

/* The model takes on the names of the data's classes and columns, unless it has its own, and a
 * recording's rate. */
static bool open_dataset(Job *job, const Learner *learner, Dataset *dataset) {
    const Graph *graph = learner->graph;
    if (!(job->options->train.data ? open_labelled(job, learner, dataset)
                                   : open_files(job, graph, dataset))) {
        error_classify(job->error, ERROR_DATA);
        return false;
    }
    if (dataset->labels.count) graph->outputs.items[0].labels = dataset->labels;
    for (int i = 0; i < graph->inputs.count; i++) {
        Port *port = &graph->inputs.items[i];
        const Recording *recording = dataset->columns.items[i].source.recording;
        if (!port->labels.count) port->labels = dataset_column_names(dataset, i);
        if (recording) port->sample_rate = recording->rate;
    }
    for (int k = 0; k < graph->outputs.count; k++)
        dataset->columns.items[graph->inputs.count + k].is_binary =
            learner->recipe.losses.items[k].kind == LOSS_BINARY;
    return true;
}

static void report_epochs(Report *report, const Training *training, bool has_classes) {
    Region *region = report->region;
    Table table = score_table(region, (const char *const[]){"Epoch"}, 1,
                              training->validation_samples, has_classes);
    json_t *epochs = put_list(report, report->json, "epochs");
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
        put_count(report, report->json, counts[i].key, counts[i].value);
    put_real(report, report->json, "seconds", t->seconds);
    json_t *losses = put_list(report, report->json, "losses");
    for (int i = 0; i < t->losses.count; i++)
        report_push(report, losses, report_real(t->losses.items[i]));
}

void command_train(Job *job) {
    const Options *options = job->options;
    const char *folder = options->output;
    TrainerOptions wanted = options->train.trainer;
    wanted.plan = (PlanOptions){.target = target_find(job->region, "host", job->error),
                                .level = LEVEL_TIME,
                                .threads = options->compile.plan.threads};
    wanted.batch = batch_option(options);
    wanted.shuffles = !options->train.keeps_order;
    wanted.folder = folder;
    wanted.progress = options->compile.progress;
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
    job_save_model(job, learner.source, learner.graph);
    job_add_files(job, folder, training.files);
    report_epochs(job->report, &training, loss_has_classes(learner.recipe.losses.items));
}
