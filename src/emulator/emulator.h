/* Builds a program's generated C with a cross compiler, and runs it on an emulated board. */
#pragma once

#include "emulator/plugin/files.h"
#include "plan/program.h"

typedef struct {
    const Model *model;
    const Program *program;
    void *const *inputs;  /* for each, `samples` samples back to back */
    void *const *outputs; /* the same, to be filled; may be NULL */
    int64_t samples;
    const bool *restarts; /* for each, whether the state is reset before it; may be NULL */
    bool count;           /* the instructions, over all samples */
    /* The command that compiles the model, as words between spaces. NULL for gcc at -O2. */
    const char *compiler;
    double seconds; /* after which the program counts as hung; 0 to judge by its cost */
} Emulation;

typedef struct {
    int64_t flash_bytes; /* code and constants, with what they take from the C library */
    int64_t ram_bytes;   /* the arena and any static data */
    int64_t stack_bytes;
    /* If counted: for each step, and then for the loops that call them. */
    const Tally *steps;
    Tally total;
    bool has_cycles; /* which are an estimate, and only of a Cortex-M4 */
} EmulatedFigures;

/* False after an error, such as a tool that is missing, or a fault or a hang in the emulator. */
bool emulator_run(Region *region, const Emulation *job, EmulatedFigures *figures, Error *error);
