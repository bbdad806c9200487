/* Holds a compiled program's outputs against the plain graph's, and against what a user expects. */
#pragma once

#include "base/progress.h"
#include "report/report.h"
#include "validate/trace.h"

typedef enum {
    PAIR_COMPILED_PLAIN,
    PAIR_TARGET_HOST, /* the generated C, built for the target, against the same program here */
    PAIR_COMPILED_EXPECTED,
    PAIR_PLAIN_EXPECTED,
} Pairing;

typedef struct {
    Pairing pairing;
    int output;
    Difference difference;
    Accuracy accuracy; /* its total is 0 unless the values are classes */
    bool judged;
    double error, tolerance; /* see worst_error */
} Comparison;

typedef struct {
    const float *data; /* NULL if nothing is expected of this output */
    bool are_labels;
    bool are_independent; /* a sample may have any number of the labels */
    bool is_truth;        /* and not what the model gave elsewhere, so it is never judged by it */
} Expected;

/* The samples [first, end). */
typedef struct {
    int64_t first, end;
} Stretch;

typedef struct {
    const Program *plain, *compiled;
    Batch inputs;
    Expected *expected;   /* for each output */
    LIST(Stretch) clips;  /* if any, what is expected is held against the mean over each */
    Batch target_outputs; /* no samples unless the generated C was run */
    double tolerance;     /* negative for the usual one */
    bool lossy;           /* weights were changed, so only a tolerance that is given applies */
    bool lenient;         /* the same holds of what is expected */
    bool classifier;      /* give accuracies even where outputs do not look like shares */
    Progress progress;

    /* What validate finds. */
    Batch plain_inputs, plain_outputs, outputs;
    LIST(Comparison) comparisons;
    Trace trace;
    const TracedTensor *departure; /* the first that is outside the tolerance, after a failure */
    const char *failure;
} Validation;

/* Whether each of its values is a probability of its own, as a sigmoid's is. */
bool gives_probabilities(const Port *output);
/* Sets `are_independent`, for `count` rows of `width` values. */
void expected_classify(Expected *expected, int64_t count, int64_t width);

/* False on an error, which a failed comparison is not. */
bool validate(Region *region, Validation *validation, Error *error);
void report_validation(Report *report, const Validation *validation);
const char *pairing_text(Pairing pairing);
