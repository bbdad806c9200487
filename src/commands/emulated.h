/* The parts of `validate` and `bench` that run on a target's emulator. */
#pragma once

#include "commands/job.h"
#include "emulator/emulator.h"
#include "exec/invoke.h"

/* False after an error. */
bool run_emulated(const Job *job, const Program *program, Batch inputs, Batch *outputs,
                  EmulatedFigures *figures);
/* Flash, RAM and stack. */
void report_emulated(const Job *job, const EmulatedFigures *figures);
/* Reports one inference: its instructions in all and by layer, and the figures above. */
void bench_emulated(const Job *job, const Program *program, Batch inputs);
