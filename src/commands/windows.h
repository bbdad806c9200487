/* What a report says of a recording. */
#pragma once

#include "commands/job.h"
#include "data/samples.h"
#include "exec/invoke.h"

/* One line on how it was cut. */
void report_recording(const Job *job, const struct Recording *recording);
/* Each window's place in it, beside the answers. */
void report_windows(const Job *job, const struct Recording *recording, const Ports *ports,
                    Batch outputs);
