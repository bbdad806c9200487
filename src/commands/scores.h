/* Losses and accuracies in a report, a row for each epoch or round. */
#pragma once

#include "report/report.h"
#include "report/table.h"
#include "train/trainer.h"

/* A table with these headings, then those of the scores. */
Table score_table(Region *region, const char *const *headings, int count, bool validates,
                  bool has_classes);
/* Adds its cells to the table, and its keys, after `prefix`, to the object. */
void add_score(Report *report, Table *table, json_t *json, const char *prefix, Score score,
               bool has_classes);
