/* The training loop, on this machine. */
#pragma once

#include "base/progress.h"
#include "plan/program.h"
#include "train/checkpoint.h"
#include "train/dataset.h"
#include "train/learner.h"

#define CHECKPOINT_NAME "checkpoint.ingot"

/* The step is counted in a float, which is exact this far. */
enum { LIMIT_STEPS = 1 << 24 };

/* What an optimiser remembers from one run to the next: all of the state but the model's own. */
typedef struct {
    Region *region;
    StateArrays arrays; /* empty before the first run */
} Moments;

typedef struct {
    PlanOptions plan;
    int32_t batch;
    int64_t epochs, steps; /* in all, those of a resumed run included; steps count if not 0 */
    double validation_share;
    bool holds_out_in_turn; /* see is_held_in_turn */
    bool shuffles, resumes;
    Moments *moments;   /* taken up and handed on, unless it is NULL. Not with a folder */
    const char *folder; /* of the checkpoint; NULL for none */
    double checkpoint_seconds;
    Progress progress;
} TrainerOptions;

typedef struct {
    double loss, accuracy;
    int64_t samples;
} Score;

typedef struct {
    int64_t number;
    Score training, validation; /* the first is over this run's steps */
} Epoch;

typedef struct {
    int64_t first_step, training_samples, validation_samples, trained_values;
    int32_t batch, arena_bytes;
    LIST(float) losses;
    LIST(Epoch) epochs;
    double seconds;
    OutputFiles files; /* not yet written: the last checkpoint, and perhaps an earlier run's */
} Training;

/* Whether a sample is held out, after `held` of those before it: at a fifth, samples 0, 5, 10... */
static inline bool is_held_in_turn(int64_t sample, int64_t held, double share) {
    return (double)held / (double)(sample + 1) < share;
}

/* Gives the learner's ports the names that the folder's checkpoint was trained under. The data of a
 * resumed run is read after this, so that no class or column changes its place. */
bool trainer_recall_names(Region *region, const Learner *learner, const char *folder, Error *error);
/* Leaves the trained weights in the learner. */
bool trainer_run(Region *region, const Learner *learner, const Dataset *dataset,
                 const TrainerOptions *options, Training *training, Error *error);

/* Where a program of a training step has one of its state tensors, or NULL. */
const Buffer *program_state_named(const Program *program, const char *name);
