/* The files that ST Edge AI's flags ask of analyze, generate and validate. */
#pragma once

#include "commands/job.h"

/* ST's C files, in place of ingot's own. */
bool emit_for_st(const Job *job, const Program *program, OutputFiles *files);
/* Adds ST's reports if there is a workspace. The job's files so far count as generated code.
 * `validation` may be NULL. */
void job_add_st_reports(Job *job, const char *command, const Program *program,
                        const Validation *validation);
/* Whether the samples that a validation saves would spare those that it has read. */
bool job_may_add_st_samples(Job *job);
