/* From a model and options to a Program: the one pipeline that every command uses. */
#pragma once

#include "api/shrink.h"
#include "plan/program.h"

typedef struct {
    const char *default_target;
    bool survey;       /* also find what each level would give */
    bool plain;        /* the reference for validation: same interface, nothing optimised */
    bool figures_only; /* stand-ins for missing weights will do */
    Shrunk *shrunk;    /* receives what lossy options did; may be NULL */
} Purpose;

/* NULL after an error. */
const Program *compile_model(Region *region, const Model *model, const ingot_options *options,
                             Purpose purpose, Error *error);
