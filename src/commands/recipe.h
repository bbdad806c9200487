/* What `train`, `average` and `generate --train` share. */
#pragma once

#include "commands/job.h"

/* Opens the job's model under the flags of the recipe. */
bool job_open_learner(Job *job, Learner *learner);
/* The size of a batch, from --batch-size or else Keras's default. */
int32_t batch_option(const Options *options);
void report_recipe(Job *job, const Learner *learner);
/* Adds the model's weights, its files in the folder of -o, and the notes on them. See keras_save.
 */
void job_save_model(Job *job, const KerasSource *source, const Graph *named);
/* Whether that would spare every file that has been read. */
bool job_may_save_model(Job *job, const KerasSource *source);
ingot_array weight_array(const KerasWeight *weight);
