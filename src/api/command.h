/* What the commands share: each fills in a report, and a list of files to be saved. */
#pragma once

#include "api/compile.h"

typedef struct {
    Region *region;
    Error *error;
    const Model *model; /* NULL for a command that takes none */
    const ingot_options *options;
    const void *argument; /* of a command that takes something else than one model */
    Report *report;
    OutputFiles files;   /* named by their whole paths */
    const char *failure; /* of a validation */
    Shrunk shrunk;       /* reported last */
} Job;

typedef void Command(Job *job);

ingot_result *command_enter(Command *command, const ingot_model *model,
                            const ingot_options *options, ingot_error *error);
ingot_result *command_enter_with(Command *command, const void *argument,
                                 const ingot_options *options, ingot_error *error);
/* Adds a file to the result. `data` lives in the job's region. */
void job_add_file(Job *job, const char *folder, OutputFile file);
/* Saving refuses to replace a file that was read. This finds that out ahead of long work. */
bool job_may_write(Job *job, const char *folder, const char *name);
/* Compiles the job's model, and under --dump reports the graph and the program. NULL on an error.
 */
const Program *job_compile(Job *job, Purpose purpose);
