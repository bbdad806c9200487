#include "commands/job.h"
#include "compile/load.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_format(Report *report, json_t *all, const Format *format) {
    Strings names = {0};
    format->list_operators(report->region, &names);
    if (names.count) qsort(names.items, (size_t)names.count, sizeof *names.items, by_name);
    json_t *list = report_put(report, all, format->name, json_array());
    Text words = text_new(report->region);
    for (int i = 0; i < names.count; i++) {
        if (i && strcmp(names.items[i], names.items[i - 1]) == 0) continue;
        report_push(report, list, json_string(names.items[i]));
        text_format(&words, "%s%s", i ? ", " : "", names.items[i]);
    }
    text_format(&report->text, "%s%s (%zu)\n", report->text.length ? "\n" : "", format->name,
                json_array_size(list));
    report_paragraph(report, 2, words.data);
}

void command_supported_ops(Job *job) {
    const char *wanted = job->options->load.format;
    json_t *all = report_put(job->report, job->report->json, "formats", json_object());
    Text names = text_new(job->region);
    for (int i = 0; i < format_count; i++) {
        if (!formats[i]->list_operators) continue;
        text_format(&names, "%s%s", names.length ? ", " : "", formats[i]->name);
        if (is_format(wanted, formats[i]->name)) list_format(job->report, all, formats[i]);
    }
    if (!json_object_size(all))
        error_set(job->error, "unknown format '%s'\n  choose one of %s", wanted, names.data);
}
