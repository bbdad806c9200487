#include "commands/recipe.h"

#include "commands/scores.h"
#include "os/file.h"

#include <string.h>

static void list_tasks(Job *job, Server *server) {
    Region *region = job->region;
    Report *report = job->report;
    Tasks tasks;
    if (!tasks_fetch(region, server, &tasks)) {
        error_prefix(job->error, "%s", server->url);
        return;
    }
    Table table = {region, "llll", {0}};
    TABLE_ADD(&table, "Task", "Title", "Data", "Can be joined");
    json_t *list = put_list(report, report->json, "tasks");
    for (int i = 0; i < tasks.count; i++) {
        const Task *task = &tasks.items[i];
        TABLE_ADD(&table, task_text(region, task->id), task_text(region, task->title),
                  task_text(region, task->data_type),
                  task->refusal ? region_format(region, "no: %s", task->refusal) : "yes");
        json_t *json = report_push(report, list, json_object());
        put_text(report, json, "id", task->id);
        put_text(report, json, "title", task->title);
        put_text(report, json, "data_type", task->data_type);
        report_put(report, json, "supported", json_boolean(!task->refusal));
        if (task->refusal) put_text(report, json, "reason", task->refusal);
    }
    table_print(&table, &report->text);
}

static void report_rounds(Report *report, const Member *member) {
    static const char *const outcomes[] = {"mean", "rejoined", "restarted"};
    Region *region = report->region;
    bool has_classes = loss_has_classes(member->learner.recipe.losses.items);
    Table table = score_table(region, (const char *const[]){"Round", "Participants"}, 2,
                              member->validation_samples, has_classes);
    json_t *list = put_list(report, report->json, "rounds");
    for (int i = 0; i < member->rounds.count; i++) {
        const Round *round = &member->rounds.items[i];
        json_t *json = report_push(report, list, json_object());
        TABLE_ADD(&table, with_commas(region, round->number),
                  round->participants < 0 ? "" : with_commas(region, round->participants));
        put_count(report, json, "round", round->number);
        if (round->participants >= 0) put_count(report, json, "participants", round->participants);
        put_text(report, json, "outcome", outcomes[round->outcome]);
        report_put(report, json, "sent", json_boolean(round->was_sent));
        put_real(report, json, "seconds", round->seconds);
        add_score(report, &table, json, "", round->training, has_classes);
        add_score(report, &table, json, "validation_", round->validation, has_classes);
    }
    text_add(&report->text, "\n");
    table_print(&table, &report->text);
}

static void report_scaling(Report *report, const char *key, const char *label,
                           const double *numbers, int32_t count) {
    Text text = text_new(report->region);
    json_t *list = put_list(report, report->json, key);
    for (int32_t i = 0; i < count; i++) {
        text_format(&text, "%s%.7g", i ? ", " : "", numbers[i]);
        report_push(report, list, report_real(numbers[i]));
    }
    report_line(report, label, "%s", text.data);
}

static void report_member(Job *job, const Member *member) {
    Region *region = job->region;
    Report *report = job->report;
    const Task *task = member->link.task;
    const LocalData *data = &member->data;
    const char *privacy = privacy_text(region, &task->privacy, member->options.rounds);
    report_line(report, "Task", "%s, at %s", task_text(region, task->id), member->link.server->url);
    report_line(report, "Learnt", "%s", data->summary);
    report_line(report, "Samples", "%s, and %s held out",
                with_commas(region, member->training_samples),
                with_commas(region, member->validation_samples));
    report_line(report, "Privacy", "%s", privacy);
    put_text(report, report->json, "task", task->id);
    put_text(report, report->json, "data", data->summary);
    put_count(report, report->json, "samples", member->training_samples);
    put_count(report, report->json, "validation_samples", member->validation_samples);
    put_count(report, report->json, "sent_values", member->common.inventory.values);
    put_text(report, report->json, "privacy", privacy);
    if (data->means) {
        report_scaling(report, "input_means", "Means", data->means, data->width);
        report_scaling(report, "input_deviations", "Deviations", data->deviations, data->width);
    }
    json_t *earlier = put_list(report, report->json, "earlier_models");
    for (int i = 0; i < member->earlier.count; i++) {
        report_push(report, earlier, report_string(report, member->earlier.items[i]));
        report_line(report, "Note", "the common model before a restart is in %s",
                    printable(region, member->earlier.items[i]));
    }
    report_recipe(job, &member->learner);
    job_save_model(job, member->learner.source, member->learner.graph);
    report_rounds(report, member);
}

static void take_part(Job *job, Server *server) {
    const Options *options = job->options;
    MemberOptions wanted = options->join.member;
    wanted.data = options->train.data;
    wanted.folder = options->output;
    wanted.seed = options->seed;
    wanted.plan = (PlanOptions){.target = target_find(job->region, "host", job->error),
                                .level = LEVEL_TIME,
                                .threads = options->compile.plan.threads};
    Member *member = NEW(job->region, Member);
    if (job->error->failed ||
        (wanted.folder && !folder_check_writable(job->region, wanted.folder, job->error)) ||
        !member_prepare(job->region, server, &wanted, member))
        return;
    job->model = member->common.model;
    if (job_may_save_model(job, member->learner.source) && member_take_part(member))
        report_member(job, member);
}

/* Any room's message may quote the server's model. */
static void make_printable(Region *region, Error *error) {
    Strings lines = split_text(region, error->message, "\n");
    char *at = error->message;
    for (int i = 0; i < lines.count; i++) {
        size_t length = strlen(lines.items[i]);
        memcpy(at, printable(region, lines.items[i]), length);
        at += length + 1;
    }
}

void command_join(Job *job) {
    ServerOptions wanted = job->options->join.server;
    wanted.progress = job->options->compile.progress;
    Server *server = server_new(job->region, job->address, &wanted, job->error);
    if (!server) return;
    put_text(job->report, job->report->json, "server", server->url);
    (job->options->join.member.task ? take_part : list_tasks)(job, server);
    if (job->error->failed) make_printable(job->region, job->error);
}
