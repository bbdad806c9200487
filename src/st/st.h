/* ST Edge AI's files, made from an ordinary Program: its two C interfaces and its reports. */
#pragma once

#include "emit/emit.h"
#include "validate/validation.h"

/* The release of ST Edge AI Core whose behaviour is followed. */
#define ST_MAJOR "2"
#define ST_MINOR "2"
#define ST_VERSION ST_MAJOR "." ST_MINOR ".0-0"
#define ST_VERSION_LINE                                                                      \
    "ST Edge AI Core v" ST_VERSION " compatible: this is ingot " INGOT_VERSION ", not ST's " \
    "product"

typedef enum { ST_NO_API, ST_LEGACY, ST_LEGACY_7_0, ST_AI } StApi;

typedef struct {
    Region *region;
    const Model *model;
    const Program *program;
    const char *name;              /* for C */
    const PoolName *pool_names;    /* may be NULL */
    const char *model_name, *hash; /* see st_identify */

    /* For the C files. */
    StApi api;
    const char *flags;
    bool split_weights;
    bool binary, intel_hex;         /* the weights are a file of their own */
    uint32_t address, copy_address; /* where that file lies, and where it is copied; or 0 */
    bool owns_activations, owns_states;

    /* For the reports. */
    const char *command, *arguments, *date;
    const char *series, *compression, *workspace, *output;
    const Validation *validation; /* may be NULL */
    OutputFiles code;             /* what was generated, by whole paths */
    int64_t code_bytes;           /* of flash without the weights; 0 if it was not measured */
    int64_t code_ram_bytes;
} StJob;

/* Sets `model_name`, `hash` and `date`. */
void st_identify(StJob *st);

/* Each of these appends files, named without a folder. */
bool st_code(const StJob *st, OutputFiles *files, Error *error);
void st_report_json(const StJob *st, OutputFiles *files);
void st_c_info(const StJob *st, OutputFiles *files);
void st_text_report(const StJob *st, OutputFiles *files);
#define ST_SAMPLES_NAME "%s_val_io.npz"
/* A validation's inputs and outputs. The CSV files are cut short unless `whole`. */
void st_validation_data(const StJob *st, bool whole, OutputFiles *files);
