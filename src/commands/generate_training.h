#pragma once

#include "commands/job.h"

/* All that `generate` does under --train. */
void generate_training(Job *job);
