/* A program has one batch size, so a last, smaller batch has a second one, and the state moves
 * between the two. The order of the samples follows from the seed and the epoch, so the step's
 * number is all that a checkpoint needs in order to go on. */
#include "train/trainer.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "base/text.h"
#include "exec/exec.h"
#include "formats/tfjs/names.h"
#include "os/file.h"
#include "os/sources.h"
#include "os/system.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <stdio.h>

/* A part of a batch should stay in the last-level cache. */
enum { PART_BYTES = 4 << 20 };

static const char *const state_names[] = {"step",     "weights",  "statistics",
                                          "moment_1", "moment_2", "moment_3"};

enum { LARGE_ARENA_BYTES = 4 << 20 };

typedef struct {
    Region *region;
    Machine *machine;
    TrainingStep step;
    StateArrays state;
} Runner;

typedef struct {
    Region *region;
    Error *error;
    const Learner *learner;
    const Dataset *dataset;
    const TrainerOptions *options;
    Training *result;
    Runner runners[2], *current; /* for whole batches, and for the last */
    int64_t *samples, *order;    /* those for training, then for validation; this epoch's order */
    int64_t steps_in_epoch;
    json_t *settings;
    bool owns_checkpoint; /* the one in the folder is this run's, and may be replaced */
} Trainer;

const Buffer *program_state_named(const Program *program, const char *name) {
    for (int i = 0; i < program->buffers.count; i++) {
        const Tensor *tensor = program->buffers.items[i].tensor;
        if (tensor && tensor->role == ROLE_STATE && tensor->name && strcmp(tensor->name, name) == 0)
            return &program->buffers.items[i];
    }
    return NULL;
}

static Machine *compile(Region *region, const Trainer *t, const Graph *graph) {
    const PlanOptions *plan = &t->options->plan;
    PassOptions passes = {.channel_multiple = plan->target->channel_multiple};
    if (graph) graph = run_passes(region, graph, &passes, t->error);
    const Program *program = graph ? plan_program(region, graph, plan, t->error) : NULL;
    return program ? exec_new(region, program, t->error) : NULL;
}

static bool start_runner(Trainer *t, Runner *runner, int32_t batch) {
    runner->region = region_child(t->region);
    if (learner_step(runner->region, t->learner, batch, PART_BYTES, &runner->step, t->error))
        runner->machine = compile(runner->region, t, runner->step.graph);
    if (!runner->machine) {
        error_prefix(t->error, "%s", t->learner->model->path);
        return false;
    }
    for (int i = 0; i < COUNT_OF(state_names); i++) {
        const Buffer *buffer = program_state_named(runner->machine->program, state_names[i]);
        if (buffer)
            LIST_PUSH(runner->region, runner->state,
                      (StateArray){state_names[i], runner->machine->arena + buffer->offset,
                                   (size_t)tensor_bytes(buffer->tensor)});
    }
    return true;
}

static bool diverged(const Trainer *t, const char *what) {
    return FAIL(t->error,
                "%s not finite at step %lld, so nothing is saved\n"
                "  %slook for NaN and huge values in the data",
                what, (long long)(t->result->first_step + t->result->losses.count),
                t->options->moments ? "" : "lower --learning-rate, or ");
}

/* Copies the trained values out to the learner. */
static bool keep_weights(const Trainer *t) {
    const Runner *runner = t->current;
    const Tensors arrays[] = {runner->step.weights, runner->step.statistics};
    for (int a = 0; a < COUNT_OF(arrays) && arrays[a].count; a++) {
        const float *at = runner->state.items[1 + a].data;
        for (int i = 0; i < arrays[a].count; i++) {
            float *values = (float *)tensor_data(arrays[a].items[i]);
            for (int64_t k = 0, count = tensor_count(arrays[a].items[i]); k < count; k++)
                if (!isfinite(values[k] = *at++)) return diverged(t, "the weights are");
        }
    }
    return true;
}

/* Into the run, or out of it. */
static void carry_moments(const Trainer *t, bool inwards) {
    Moments *moments = t->options->moments;
    if (!moments || (inwards && !moments->arrays.count)) return;
    for (int i = 0, k = 0; i < t->current->state.count; i++) {
        const StateArray *own = &t->current->state.items[i];
        if (has_word("weights statistics", own->name)) continue;
        if (k == moments->arrays.count)
            LIST_PUSH(
                moments->region, moments->arrays,
                (StateArray){own->name, region_alloc(moments->region, own->bytes, 1), own->bytes});
        void *kept = moments->arrays.items[k++].data;
        memcpy(inwards ? own->data : kept, inwards ? kept : own->data, own->bytes);
    }
}

/* Where the moments are kept outside the run, a large program is freed before the next is built,
 * and built again when it is needed. */
static bool make_room(Trainer *t) {
    Runner *runner = t->current;
    if (!runner) return true;
    if (!t->options->moments || runner->machine->program->arena_bytes < LARGE_ARENA_BYTES)
        return true;
    if (!keep_weights(t)) return false;
    carry_moments(t, false);
    region_free(runner->region);
    *runner = (Runner){0};
    t->current = NULL;
    return true;
}

static bool use_batch(Trainer *t, int32_t batch) {
    Runner *runner = &t->runners[batch != t->result->batch];
    if (!runner->machine && !(make_room(t) && start_runner(t, runner, batch))) return false;
    for (int i = 0; t->current && t->current != runner && i < runner->state.count; i++)
        memcpy(runner->state.items[i].data, t->current->state.items[i].data,
               runner->state.items[i].bytes);
    bool is_first = !t->current;
    t->current = runner;
    if (is_first) carry_moments(t, true);
    return true;
}

static void shuffle(int64_t *items, int64_t count, uint64_t seed) {
    Random random = {seed};
    for (int64_t i = count; i > 1; i--) {
        int64_t other = (int64_t)(random_next(&random) % (uint64_t)i), item = items[i - 1];
        items[i - 1] = items[other];
        items[other] = item;
    }
}

/* Returns how many are left for training. */
static int64_t hold_out_in_turn(Trainer *t) {
    int64_t count = t->dataset->count, kept = 0, held = 0;
    for (int64_t i = 0; i < count; i++)
        t->samples[is_held_in_turn(i, held, t->options->validation_share) ? count - ++held
                                                                          : kept++] = i;
    return kept;
}

/* As in Keras the last samples are held out, but of sorted data a random choice. */
static bool split_samples(Trainer *t) {
    int64_t count = t->dataset->count,
            kept = (int64_t)((double)count * (1 - t->options->validation_share));
    t->samples = NEW_ARRAY(t->region, int64_t, count);
    for (int64_t i = 0; i < count; i++) t->samples[i] = i;
    if (t->options->holds_out_in_turn)
        kept = hold_out_in_turn(t);
    else if (t->dataset->is_sorted && kept < count)
        shuffle(t->samples, count, t->learner->recipe.seed);
    if (kept < 1)
        return FAIL(t->error, "%s leaves none of the %lld samples for training",
                    t->options->holds_out_in_turn ? "validation" : "--validation-split",
                    (long long)count);
    t->order = NEW_ARRAY(t->region, int64_t, kept);
    t->result->training_samples = kept;
    t->result->validation_samples = count - kept;
    t->result->batch = (int32_t)MIN(t->options->batch, kept);
    t->steps_in_epoch = div_ceil(kept, t->result->batch);
    return true;
}

static void begin_epoch(Trainer *t, int64_t epoch) {
    int64_t count = t->result->training_samples;
    memcpy(t->order, t->samples, (size_t)count * sizeof *t->order);
    if (t->options->shuffles)
        shuffle(t->order, count, (uint64_t)(epoch + 1) << 32 | t->learner->recipe.seed);
    LIST_PUSH(t->region, t->result->epochs, (Epoch){.number = epoch + 1});
}

/* Runs the machine on some samples, and adds to the score. Returns their loss. */
static float run_samples(Trainer *t, Machine *machine, const int64_t *samples, int32_t count,
                         Score *score) {
    for (int i = 0; i < t->dataset->columns.count; i++) {
        const Edge *input = &machine->program->inputs.items[i];
        for (int32_t k = 0; k < count; k++)
            if (!dataset_get(t->region, &t->dataset->columns.items[i], samples[k],
                             machine->arena + input->offset + k * (input->bytes / count), t->error))
                return 0;
    }
    exec_run(machine);
    float loss = *(const float *)exec_output(machine, OBJECTIVE_LOSS);
    float accuracy = *(const float *)exec_output(machine, OBJECTIVE_ACCURACY);
    score->samples += count;
    score->loss += (loss - score->loss) * count / (double)score->samples;
    score->accuracy += (accuracy - score->accuracy) * count / (double)score->samples;
    return loss;
}

static bool validate(Trainer *t, Score *score) {
    if (!t->result->validation_samples) return true;
    if (!keep_weights(t) || !make_room(t)) return false;
    Region *scope = region_child(t->region);
    Machine *machine = compile(scope, t, learner_test(scope, t->learner, t->error));
    for (int64_t i = t->result->training_samples;
         machine && i < t->dataset->count && !t->error->failed; i++) {
        run_samples(t, machine, &t->samples[i], 1, score);
        progress_report(t->options->progress, "validating", score->samples,
                        t->result->validation_samples);
    }
    region_free(scope);
    return !t->error->failed;
}

/* The weights that this run does not change, by their values, and those that it does, by name. */
static const char *model_fingerprint(const Trainer *t) {
    const KerasWeights *all = &t->learner->source->weights;
    const Tensors arrays[] = {t->current->step.weights, t->current->step.statistics};
    Map changing = {0};
    for (int a = 0; a < COUNT_OF(arrays); a++)
        for (int i = 0; i < arrays[a].count; i++)
            map_put_bytes(t->region, &changing, &arrays[a].items[i]->held, sizeof(void *),
                          &changing);
    uint64_t hash = FINGERPRINT_START;
    for (int i = 0; i < all->count; i++) {
        const KerasWeight *weight = all->items[i];
        hash = fingerprint(hash, weight->layer->name, strlen(weight->layer->name));
        if (!map_get_bytes(&changing, &weight->data, sizeof(void *)))
            hash =
                fingerprint(hash, weight->data, (size_t)shape_count(weight->shape) * sizeof(float));
    }
    return region_format(t->region, "%016" PRIx64, hash);
}

bool trainer_recall_names(Region *region, const Learner *learner, const char *folder,
                          Error *error) {
    Region *scope = region_child(region);
    const char *path = path_join(scope, folder, CHECKPOINT_NAME);
    Bytes bytes;
    if (file_read_to_replace(scope, path, &bytes, error)) {
        names_read(region, checkpoint_settings(scope, bytes, error), learner->graph);
        error_prefix(error, "%s", path);
    }
    region_free(scope);
    return !error->failed;
}

static bool resume(Trainer *t) {
    const Training *r = t->result;
    t->settings = json_hold(
        t->region, json_pack("{s:s,s:s,s:i,s:I,s:I,s:b}", "model", model_fingerprint(t),
                             "optimizer", t->learner->recipe.optimizer.name, "batch_size", r->batch,
                             "samples", (json_int_t)r->training_samples, "seed",
                             (json_int_t)t->learner->recipe.seed, "shuffle", t->options->shuffles));
    if (!t->options->resumes) return true;
    Region *scope = region_child(t->region);
    const char *path = path_join(scope, t->options->folder, CHECKPOINT_NAME);
    Bytes bytes;
    if (file_read_to_replace(scope, path, &bytes, t->error) &&
        !checkpoint_read(scope, bytes, t->settings, t->current->state, t->error))
        error_prefix(t->error, "%s", path);
    region_free(scope);
    t->result->first_step = MAX(*(const int32_t *)t->current->state.items[0].data, 0);
    return !t->error->failed;
}

/* Another run's checkpoint moves to the first free name of checkpoint-1.ingot,
 * checkpoint-2.ingot... It comes first, since files are put in place in their order. */
static bool checkpoint_files(Region *region, const Trainer *t, OutputFiles *files) {
    const char *folder = t->options->folder, *path = path_join(region, folder, CHECKPOINT_NAME);
    Bytes now = checkpoint_write(region, t->settings, t->current->state), earlier = now;
    if (!t->owns_checkpoint && path_exists(path) &&
        !file_read_to_replace(region, path, &earlier, t->error))
        return false;
    if (earlier.size != now.size || memcmp(earlier.data, now.data, now.size) != 0) {
        const char *name = CHECKPOINT_NAME;
        for (int n = 1; path_exists(path_join(region, folder, name)); n++)
            name = region_format(region, "checkpoint-%d.ingot", n);
        LIST_PUSH(region, *files, (OutputFile){name, earlier.data, earlier.size});
    }
    LIST_PUSH(region, *files, (OutputFile){CHECKPOINT_NAME, now.data, now.size});
    return true;
}

static bool save_checkpoint(Trainer *t) {
    if (!keep_weights(t)) return false;
    Region *scope = region_child(t->region);
    OutputFiles files = {0};
    t->owns_checkpoint = checkpoint_files(scope, t, &files) &&
                         files_write(scope, t->options->folder, files.items, files.count, t->error);
    region_free(scope);
    return !t->error->failed;
}

static void show_progress(const Trainer *t, const Epoch *epoch, int64_t done, int64_t total) {
    char task[128];
    int length = snprintf(task, sizeof task, "epoch %lld, loss %.4g", (long long)epoch->number,
                          epoch->training.loss);
    if (loss_has_classes(t->learner->recipe.losses.items))
        (void)snprintf(task + length, sizeof task - (size_t)length, ", accuracy %.3f",
                       epoch->training.accuracy);
    progress_report(t->options->progress, task, done, total);
}

static bool take_step(Trainer *t, int64_t step, int64_t total) {
    Training *r = t->result;
    int64_t first = step % t->steps_in_epoch * r->batch;
    int32_t count = (int32_t)MIN(r->batch, r->training_samples - first);
    if (!first || step == r->first_step) begin_epoch(t, step / t->steps_in_epoch);
    if (!use_batch(t, count)) return false;
    Epoch *epoch = &r->epochs.items[r->epochs.count - 1];
    float loss = run_samples(t, t->current->machine, t->order + first, count, &epoch->training);
    if (t->error->failed) return false;
    LIST_PUSH(t->region, r->losses, loss);
    if (!isfinite(loss)) return diverged(t, "the loss is");
    show_progress(t, epoch, step + 1, total);
    return (first + count < r->training_samples && step + 1 < total) ||
           validate(t, &epoch->validation);
}

bool trainer_run(Region *region, const Learner *learner, const Dataset *dataset,
                 const TrainerOptions *options, Training *training, Error *error) {
    *training = (Training){0};
    Trainer t = {region, error, learner, dataset, options, .result = training};
    if (options->folder &&
        !sources_allow(region, path_join(region, options->folder, CHECKPOINT_NAME), error))
        return false;
    if (!split_samples(&t) || !use_batch(&t, training->batch) || !resume(&t)) return false;
    t.owns_checkpoint = options->resumes;
    names_write(region, learner->graph, t.settings);
    training->arena_bytes = t.current->machine->program->arena_bytes;
    for (int i = 0; i < t.current->step.weights.count; i++)
        training->trained_values += tensor_count(t.current->step.weights.items[i]);
    int64_t total = options->steps ? options->steps : size_mul(options->epochs, t.steps_in_epoch);
    if (total > LIMIT_STEPS)
        return FAIL(error, "that is more than the limit of %s steps",
                    with_commas(region, LIMIT_STEPS));
    if (training->first_step > total)
        return FAIL(error,
                    "the checkpoint is already at step %lld\n  --steps and --epochs count from the "
                    "very start",
                    (long long)training->first_step);
    double start = clock_seconds(), saved = start;
    for (int64_t step = training->first_step; step < total; step++) {
        if (!take_step(&t, step, total)) return false;
        if (!options->folder || step + 1 == total ||
            clock_seconds() - saved < options->checkpoint_seconds)
            continue;
        if (!save_checkpoint(&t)) return false;
        saved = clock_seconds();
    }
    training->seconds = clock_seconds() - start;
    if (!t.current) return true;
    carry_moments(&t, false);
    return keep_weights(&t) && (!options->folder || checkpoint_files(region, &t, &training->files));
}
