/* From a model and options to a Program: the one pipeline that every command uses. */
#pragma once

#include "compile/options.h"
#include "emit/emit.h"

/* What compiling finds out besides the program. */
typedef struct {
    Shrunk shrunk;              /* what lossy options did */
    const PoolName *pool_names; /* for each pool of the program; NULL if there is one arena */
} CompileRecord;

typedef struct {
    const char *default_target;
    bool survey;           /* also find what each level would give */
    bool plain;            /* the reference for validation: same interface, nothing optimised */
    bool figures_only;     /* stand-ins for missing weights will do */
    CompileRecord *record; /* is filled in; may be NULL */
} Purpose;

/* Whether the model has a graph, and its weights unless `figures_only`; if not, with an error. */
bool has_network(const Model *model, bool figures_only, Error *error);
/* NULL after an error. */
const Program *compile_model(Region *region, const Model *model, const CompileOptions *options,
                             Purpose purpose, Error *error);
