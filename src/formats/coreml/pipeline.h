/* Networks and programs that run one after another, joined by the names of their inputs and
 * outputs. A lone one is a pipeline of one. */
#pragma once

#include "formats/coreml/blob.h"
#include "formats/coreml/description.h"

/* What a stage says of one of its inputs. It starts as the description has it. */
typedef struct {
    const Feature *feature;
    Type type;
    Shape shape;
    bool has_shape;
    bool ranked;   /* else it has five axes, of which the first may be left out */
    bool any_size; /* else --input-shape must be one that the description allows */
    Preprocessing pixels;
} StageInput;

typedef struct Stage Stage;

typedef struct {
    void (*describe)(Importer *im, const Stage *stage, StageInput *input);
    /* Under --cut-output-tensors: notes which layers the wanted names need, and adds their inputs.
     */
    void (*mark)(Importer *im, Stage *stage, Map *wanted);
    /* The map has a Blob for each input, and gets one for each name that the stage defines. */
    void (*build)(Importer *im, Stage *stage, Map *blobs);
} StageKind;

/* The start of a struct of its kind's. */
struct Stage {
    const StageKind *kind;
    Description description;
    Strings outputs;
    bool ranked; /* else its outputs leave out a first axis of 1 among five */
};

typedef struct {
    LIST(Stage *) stages;
    const Description *description; /* of the whole, or NULL */
    const char *unsupported; /* why the model after the last of `stages` cannot run, or NULL */
} Pipeline;

/* The input as one of five axes, where a declared vector lies along k. */
void stage_input_without_rank(StageInput *input);
/* Ends the pipeline at a model of a type that cannot run. */
void pipeline_stop_at(Importer *im, Pipeline *pipeline, const char *stage, uint32_t type);
void pipeline_import(Importer *im, const Pipeline *pipeline);
