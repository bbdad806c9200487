/* The lossy ways to a smaller program: int8 arithmetic, and weights of few bits. Both are Graph to
 * Graph, and leave only ordinary operators behind, so every target and pass takes the result. All
 * that decides a number is portable kernels and IEEE arithmetic in a fixed order: the same inputs
 * give the same graph on every machine. */
#pragma once

#include "base/progress.h"
#include "data/samples.h"
#include "exec/invoke.h"
#include "passes/passes.h"

typedef enum { LOSS_NONE, LOSS_LOW, LOSS_MEDIUM, LOSS_HIGH } Loss;

/* Samples for the inputs of the graph that is being shrunk. */
typedef struct {
    Batch batch;
    bool synthetic;
    Progress progress;
} Calibration;

typedef struct {
    bool quantize;
    /* The caller will drop the conversions at the integer edges, so they must be there. */
    EdgeTypes input_types, output_types;
    Loss loss;
    bool dense_only;  /* only float dense layers are compressed, as in ST Edge AI */
    double max_error; /* a greater loss in any output is refused */
} ShrinkOptions;

typedef struct {
    const Layer *layer; /* may be NULL */
    int64_t weights;
    int bits;
} Width;

/* How far an output is from the original's. */
typedef struct {
    const char *name;
    double rmse, relative; /* the latter over the original's root mean square */
    double same_class;     /* the share of samples with the same largest value; -1 for no classes */
    /* The RMS error over the original's standard deviation, in the part where that is worst. */
    double loss;
    bool in_small_values; /* that part is of values far smaller than the others */
} Deviation;

typedef struct {
    const Graph *graph;
    ShrinkOptions options;
    int integer_layers;
    LIST(const Layer *) float_layers; /* that have no integer form, or that it would ruin */
    Strings unvaried_inputs;          /* what depends on these stays float */
    LIST(Width) widths;
    LIST(Deviation) deviations;
    int64_t measured; /* how many samples gave the deviations */
    bool synthetic;
} Shrunk;

/* The passes that must come first: they fold into the weights whatever can be. The result has the
 * inputs that calibration data is for, and the given ties are made. */
const Graph *shrink_prepare(Region *region, const Graph *graph, const PassOptions *options,
                            Error *error);
/* Seeded samples with structure at every scale, as pictures and signals have. Each format tells the
 * range of its input, if it has a pixel map. */
bool calibration_synthesize(Region *region, const Graph *graph, const SampleFormat *formats,
                            Batch *batch, Error *error);
/* Whether the samples of one input have more than one value. */
bool calibration_varies(const Tensor *input, const void *data, int64_t count);
/* Refuses samples of one input that say nothing of its range. */
bool calibration_check(const Port *port, const void *data, int64_t count, Error *error);

bool shrink(Region *region, const Graph *graph, const ShrinkOptions *options,
            const Calibration *calibration, Shrunk *shrunk, Error *error);

/* The two steps of the above. Each replaces `shrunk`'s graph and deviations. */
struct Judge;
bool quantize_to_int8(Region *region, const struct Judge *judge, const Calibration *calibration,
                      Shrunk *shrunk, Error *error);
bool compress_weights(Region *region, const struct Judge *judge, const Calibration *calibration,
                      Shrunk *shrunk, Error *error);
