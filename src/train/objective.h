/* Turns a model's graph into the function that training minimises. */
#pragma once

#include "build/compose.h"
#include "train/recipe.h"

typedef struct {
    Tensor *parameter;
    bool learns;
    double l1, l2;
} Variable;

typedef LIST(Variable) Variables;

/* The graph's inputs are the model's, a target for each output, an int32 seed for dropout, then
 * `weights`, then `statistics`. Its outputs are the loss, the accuracy of the first output (0 if it
 * has no classes), the model's first output, the next value of each statistic, and in training
 * the function to descend. Every other parameter has become a constant. */
typedef struct {
    const Graph *graph;
    int model_inputs, data_inputs; /* the second includes the targets */
    Tensors weights, statistics;   /* the parameters that those inputs stand for */
} Objective;

enum { OBJECTIVE_LOSS, OBJECTIVE_ACCURACY, OBJECTIVE_PREDICTION, OBJECTIVE_STATISTICS };

/* Outside training there is no dropout, and batch norm uses its moving statistics. A test has no
 * variable that learns, and no statistics among its inputs. To predict, the outputs are the
 * model's.
 */
typedef enum { MODE_TRAIN, MODE_TEST, MODE_PREDICT } ObjectiveMode;

bool objective_build(Region *region, const Graph *model, Variables variables, const Recipe *recipe,
                     ObjectiveMode mode, Objective *objective, Error *error);
/* Whether one sample's result depends on the others of its batch. */
bool graph_mixes_samples(const Graph *graph);

/* The loss that is reported, and the function whose gradient TensorFlow takes for the loss's. */
typedef struct {
    Tensor *value, *descended;
} LossValue;

/* These take the mean over the samples: loss.c. */
void add_loss(Builder *b, const LossFunction *loss, Tensor *output, Tensor *target, LossValue *sum);
Tensor *build_accuracy(Builder *b, const LossFunction *loss, Tensor *output, Tensor *target);
bool loss_has_classes(const LossFunction *loss);
/* The sigmoid or softmax whose values `y` holds, in any layout, or NULL. */
const Node *last_activation(const Tensor *y);
