#include "commands/scores.h"

#include <string.h>

Table score_table(Region *region, const char *const *headings, int count, bool validates,
                  bool has_classes) {
    int scores = validates ? 2 : 1;
    size_t columns = (size_t)(count + scores * (1 + has_classes));
    Table table = {region, memset(region_alloc(region, columns + 1, 1), 'r', columns), {0}};
    table_add(&table, headings, count);
    for (int i = 0; i < scores; i++) {
        TABLE_ADD(&table, i ? "Held-out loss" : "Loss");
        if (has_classes) TABLE_ADD(&table, i ? "Held-out accuracy" : "Accuracy");
    }
    return table;
}

void add_score(Report *report, Table *table, json_t *json, const char *prefix, Score score,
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
