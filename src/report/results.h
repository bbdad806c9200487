#pragma once

#include "report/report.h"

/* What a run gave: the top classes, or a summary, of the first samples. `data` has `samples`
 * samples for each output. The JSON also holds every value, in real units, if `with_values`. */
void report_results(Report *report, const Ports *outputs, void *const *data, int64_t samples,
                    bool with_values);
/* The JSON alone. With the values come the top classes of every sample. */
void report_all_results(Report *report, const Ports *outputs, void *const *data, int64_t samples,
                        bool with_values);
/* One sample in a few words: its best class, or its first values. */
const char *answer_text(Region *region, const Port *port, const void *data);
/* Whether a sample is one row of scores for classes: it has labels, or sums to one. */
bool holds_scores(const Port *port, const void *data);
