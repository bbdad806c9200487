#include "commands/job.h"

void command_targets(Job *job) {
    Report *report = job->report;
    Targets all = target_list(job->region, job->error);
    json_t *list = put_list(report, report->json, "targets");
    for (int i = 0; i < all.count; i++) {
        const Target *target = all.items[i];
        json_t *entry = report_push(
            report, list,
            json_pack("{ss ss ss ss sb}", "name", target->name, "description", target->description,
                      "isa", target->isa, "default_optimization", level_name(target->default_level),
                      "emulated", target->board != NULL));
        json_t *aliases = put_list(report, entry, "aliases");
        text_format(&report->text, "%-12s %s (kernels: %s%s)\n", target->name, target->description,
                    target->isa, target->board ? "; emulated" : "");
        if (!target->aliases) continue;
        Strings words = split_text(job->region, target->aliases, " ");
        for (int w = 0; w < words.count; w++)
            report_push(report, aliases, json_string(words.items[w]));
        report_paragraph(report, 13, region_format(job->region, "also: %s", target->aliases));
    }
}
