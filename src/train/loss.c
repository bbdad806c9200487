/* Losses and accuracy, with the formulas of Keras on TensorFlow. */
#include "train/algebra.h"
#include "train/objective.h"

#define LEAST_PROBABILITY 1e-7F

bool loss_has_classes(const LossFunction *loss) {
    return loss->kind == LOSS_CATEGORICAL || loss->kind == LOSS_BINARY;
}

static bool only_moves(const Tensor *y) {
    return tensor_made_by(y, OP_RESHAPE) || tensor_made_by(y, OP_COPY);
}

const Node *last_activation(const Tensor *y) {
    while (only_moves(y)) y = y->producer->inputs[0];
    const Node *unary = tensor_made_by(y, OP_UNARY);
    if (unary && unary->attributes.unary.kind == UNARY_SIGMOID) return unary;
    return tensor_made_by(y, OP_SOFTMAX);
}

static Tensor *before_activation(Builder *b, const Tensor *y) {
    Tensor *x = y->producer->inputs[0];
    if (!only_moves(y)) return x;
    x = before_activation(b, x);
    return build_node(b, y->producer->op, &y->producer->attributes, &x, 1);
}

static Tensor *clipped(Builder *b, Tensor *p) {
    return build_clamp(b, p, CLAMP(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY));
}

/* Without logits, the sparse loss clips and then normalises; the other does the reverse. */
static Tensor *log_probabilities(Builder *b, const LossFunction *loss, Tensor *p) {
    if (loss->is_sparse) return build_log_softmax(b, APPLY(LOG, clipped(b, p)), -1);
    return APPLY(LOG, clipped(b, DIV(p, build_along_last(b, REDUCE_SUM, p))));
}

/* NULL if the loss sees only probabilities. */
static Tensor *logits_of(Builder *b, const LossFunction *loss, Tensor *output) {
    if (loss->undoes_activation && last_activation(output)) return before_activation(b, output);
    return loss->from_logits ? output : NULL;
}

static Tensor *smoothed(Builder *b, const LossFunction *loss, Tensor *target, int32_t classes) {
    if (!(loss->smoothing > 0)) return target;
    return PLUS(TIMES(target, 1 - loss->smoothing), loss->smoothing / classes);
}

static LossValue categorical(Builder *b, const LossFunction *loss, Tensor *p, Tensor *target) {
    if (shape_last(p->shape) < 2)
        builder_fail(b, "%s needs two classes or more\n  choose another with --loss", loss->name);
    target = smoothed(b, loss, target, shape_last(p->shape));
    Tensor *logits = logits_of(b, loss, p);
    Tensor *logs = logits ? build_log_softmax(b, logits, -1) : log_probabilities(b, loss, p);
    Tensor *value = TIMES(build_along_last(b, REDUCE_SUM, MUL(target, logs)), -1);
    if (!logits || loss->is_sparse) return (LossValue){value, value};
    /* TensorFlow's gradient is the softmax less the targets, even if they do not add up to 1. */
    Tensor *lack = SUB(NUMBER(1), build_along_last(b, REDUCE_SUM, target));
    Tensor *log_total = build_along_last(b, REDUCE_MEAN, SUB(logits, logs));
    return (LossValue){value, ADD(value, MUL(lack, log_total))};
}

static Tensor *binary(Builder *b, const LossFunction *loss, Tensor *p, Tensor *target) {
    target = smoothed(b, loss, target, 2);
    Tensor *logits = logits_of(b, loss, p);
    if (logits) return SUB(APPLY(SOFTPLUS, logits), MUL(target, logits));
    p = clipped(b, p);
    /* TensorFlow's graph optimiser adds the two constants first, which shows where p is near 1. */
    double epsilon = loss->adds_epsilon ? LEAST_PROBABILITY : 0;
    return SUB(MUL(PLUS(target, -1), APPLY(LOG, SUB(NUMBER(1 + epsilon), p))),
               MUL(target, APPLY(LOG, PLUS(p, epsilon))));
}

void add_loss(Builder *b, const LossFunction *loss, Tensor *output, Tensor *target,
              LossValue *sum) {
    LossValue each = {0};
    switch (loss->kind) {
    case LOSS_ABSENT: return;
    case LOSS_CATEGORICAL: each = categorical(b, loss, output, target); break;
    case LOSS_BINARY: each.value = binary(b, loss, output, target); break;
    case LOSS_SQUARED: each.value = build_square(b, SUB(output, target)); break;
    case LOSS_ABSOLUTE: each.value = APPLY(ABS, SUB(output, target)); break;
    }
    if (!each.descended) each.descended = each.value;
    sum->value = ADD(sum->value, TIMES(build_total(b, REDUCE_MEAN, each.value), loss->weight));
    sum->descended =
        ADD(sum->descended, TIMES(build_total(b, REDUCE_MEAN, each.descended), loss->weight));
}

static Tensor *class_of(Builder *b, const LossFunction *loss, Tensor *x, double threshold) {
    return loss->kind == LOSS_BINARY ? LESS(NUMBER(threshold), x)
                                     : build_along_last(b, REDUCE_ARG_MAX, x);
}

Tensor *build_accuracy(Builder *b, const LossFunction *loss, Tensor *output, Tensor *target) {
    if (!loss_has_classes(loss)) return NUMBER(0);
    double threshold = loss->from_logits && !last_activation(output) ? 0 : 0.5;
    Tensor *agree = build_binary(b, BINARY_EQUAL, class_of(b, loss, output, threshold),
                                 class_of(b, loss, target, 0.5));
    return build_total(b, REDUCE_MEAN, build_cast(b, agree, TYPE_F32));
}
