/* ST Edge AI's flags, and the files that they ask of analyze, generate and validate. */
#pragma once

#include "api/command.h"
#include "validate/validation.h"

extern const FlagGroup st_flags, st_refused_flags;

/* Whether the program stands in for ST's, and so takes its defaults. */
bool acts_as_st(const ingot_options *options);
/* Refuses flags that need one of ST's interfaces without one, or that do not go with it. */
bool check_st_flags(const Job *job);
/* ST's C files, in place of ingot's own. */
bool emit_for_st(const Job *job, const Program *program, OutputFiles *files);
/* Adds ST's reports if there is a workspace. The job's files so far count as generated code.
 * `validation` may be NULL. */
void job_add_st_reports(Job *job, const char *command, const Program *program,
                        const Validation *validation);
/* Whether the samples that a validation saves would spare those that it has read. */
bool job_may_add_st_samples(Job *job);
