/* What a validation's samples should give. */
#pragma once

#include "commands/job.h"
#include "data/samples.h"
#include "validate/validation.h"

/* From -vo, or else from the inputs: a .npz that holds outputs too, a label column, or a folder of
 * classes. Fills in the validation's `expected`, and its clips if it is scored by those. */
bool read_expected(const Job *job, const SampleSource *source, Validation *v);
