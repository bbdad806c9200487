#include "train/learner.h"

#include "base/arithmetic.h"
#include "base/random.h"
#include "base/text.h"
#include "train/step.h"

#include <string.h>

/* Makes a layer trainable, and leaves the others as they are. */
static void unfreeze(KerasLayer *layer) {
    KerasLayer *parent = layer->parent;
    if (parent && !keras_is_trainable(parent)) {
        for (int i = 0; i < parent->children.count; i++)
            parent->children.items[i]->trainable = false;
        unfreeze(parent);
    }
    layer->trainable = true;
}

static bool replace_head(Region *region, KerasSource *source, const LearnerOptions *options,
                         Error *error) {
    const KerasWeights *all = &source->weights;
    KerasLayer *head = all->count ? all->items[all->count - 1]->layer : NULL;
    bool is_dense = head && strcmp(head->class_name, "Dense") == 0;
    if (!is_dense && !(head && strcmp(head->class_name, "Conv2D") == 0))
        return FAIL(error, "--classes needs a Dense or Conv2D layer as the last with weights");
    if (json_object_set_new(head->config, is_dense ? "units" : "filters",
                            json_integer(options->classes)))
        region_exhausted(region);
    /* Glorot's uniform kernel, and a bias of zeros. */
    Random random = {options->seed};
    for (int i = 0; i < head->weights.count; i++) {
        KerasWeight *weight = head->weights.items[i];
        Shape *shape = &weight->shape;
        shape->dim[shape->rank - 1] = options->classes;
        if (shape_count(*shape) > LIMIT_TENSOR_BYTES / (int64_t)sizeof(float))
            return FAIL(error, "the new head is past the limit of %s bytes",
                        with_commas(region, LIMIT_TENSOR_BYTES));
        weight->data = NEW_ARRAY(region, float, shape_count(*shape));
        if (i) continue;
        int64_t fans = shape_product(*shape, 0, shape->rank - 2) *
                       ((int64_t)shape->dim[shape->rank - 2] + options->classes);
        float bound = sqrtf(6 / (float)fans);
        for (int64_t k = 0; k < shape_count(*shape); k++)
            weight->data[k] = random_uniform(&random, -bound, bound);
    }
    unfreeze(head);
    return true;
}

static bool keep_last(KerasSource *source, int32_t wanted, Error *error) {
    source->root->trainable = false;
    int32_t count = 0;
    for (int i = source->weights.count; i-- > 0;) {
        const KerasWeight *weight = source->weights.items[i];
        if (weight->is_statistic) continue;
        bool is_new = !keras_is_trainable(keras_listed_layer(weight->layer));
        if (is_new && count == wanted) return true;
        count += is_new;
        unfreeze(weight->layer);
    }
    return count == wanted ||
           FAIL(error, "--train-last is %d, but %d layers have weights", wanted, count);
}

static bool learns(const KerasWeight *weight) {
    return !weight->is_statistic && keras_is_trainable(weight->layer);
}

static bool check_left_out(Region *region, Learner *learner, bool inexact, Error *error) {
    const KerasSource *source = learner->source;
    bool any_learns = false;
    learner->left_out = source->left_out;
    for (int i = 0; i < source->weights.count; i++) {
        const KerasWeight *weight = source->weights.items[i];
        any_learns |= learns(weight);
        if (weight->constraint && learns(weight))
            LIST_PUSH(region, learner->left_out,
                      region_format(region, "weight '%s': its constraint", weight->name));
    }
    if (!any_learns) return FAIL(error, "no weight is trainable\n  choose some with --train-last");
    if (inexact || !learner->left_out.count) return true;
    Text text = text_new(region);
    for (int i = 0; i < MIN(learner->left_out.count, 20); i++)
        text_format(&text, "\n  - %s", learner->left_out.items[i]);
    return FAIL(
        error, "training would lack what Keras does for:%s\n  give --inexact to train without that",
        text.data);
}

bool learner_open(Region *region, const Model *model, const LearnerOptions *options,
                  Learner *learner, Error *error) {
    KerasSource *source = keras_copy(region, model, error);
    if (!source || (options->classes && !replace_head(region, source, options, error)) ||
        (options->train_last && !keep_last(source, options->train_last, error)))
        return false;
    source->trains_as_tfjs = options->as_tfjs;
    bool is_tfjs = source->by_tfjs || options->as_tfjs;
    *learner = (Learner){model, source, keras_rebuild(region, model, source, 1, error),
                         .recipe = {.seed = options->seed,
                                    .dropout = options->dropout,
                                    .stores_unbiased = source->version == 2 && !is_tfjs}};
    for (int i = 0; options->classes && learner->graph && i < learner->graph->outputs.count; i++)
        learner->graph->outputs.items[i].labels = (Strings){0};
    return learner->graph && check_left_out(region, learner, options->inexact, error) &&
           recipe_read(region, source, learner->graph, &options->overrides, &learner->recipe,
                       error);
}

/* Keras 3 leaves the penalties of frozen weights out of the loss. */
static bool list_variables(Region *region, const KerasSource *source, ObjectiveMode mode,
                           Variables *variables, Error *error) {
    for (int i = 0; i < source->weights.count; i++) {
        const KerasWeight *weight = source->weights.items[i];
        Variable variable = {weight->parameter, .learns = mode != MODE_TEST && learns(weight)};
        if ((source->version < 3 || learns(weight)) &&
            !regularizer_read(region, weight->regularizer, &variable.l1, &variable.l2, error)) {
            error_prefix(error, "weight '%s'", weight->name);
            return false;
        }
        LIST_PUSH(region, *variables, variable);
    }
    return true;
}

static bool objective_for(Region *region, const Learner *learner, int32_t batch, ObjectiveMode mode,
                          Objective *objective, Error *error) {
    const Graph *graph = keras_rebuild(region, learner->model, learner->source, batch, error);
    Variables variables = {0};
    return graph && list_variables(region, learner->source, mode, &variables, error) &&
           objective_build(region, graph, variables, &learner->recipe, mode, objective, error);
}

static int32_t samples_in_part(const Graph *graph, int32_t batch, int64_t part_bytes) {
    if (graph_mixes_samples(graph)) return batch;
    int64_t bytes = 1;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (node->op != OP_RESHAPE && !node->outputs[0]->settled)
            bytes += tensor_bytes(node->outputs[0]);
    }
    int32_t samples = (int32_t)MAX(MIN(part_bytes / bytes, batch), 1);
    while (batch % samples) samples--;
    return samples;
}

bool learner_step(Region *region, const Learner *learner, int32_t batch, int64_t part_bytes,
                  TrainingStep *step, Error *error) {
    int32_t part = samples_in_part(learner->graph, batch, part_bytes);
    Objective objective;
    if (!objective_for(region, learner, part, MODE_TRAIN, &objective, error)) return false;
    *step = (TrainingStep){
        step_build(region, &objective, &learner->recipe.optimizer, batch / part, error),
        objective.weights, objective.statistics};
    return step->graph;
}

const Graph *learner_test(Region *region, const Learner *learner, Error *error) {
    Objective objective;
    return objective_for(region, learner, 1, MODE_TEST, &objective, error) ? objective.graph : NULL;
}

const Graph *learner_predictor(Region *region, const Learner *learner, Error *error) {
    Objective objective;
    return objective_for(region, learner, 1, MODE_PREDICT, &objective, error)
               ? predictor_build(region, &objective, error)
               : NULL;
}
