#include "train/optimizer.h"

#include "train/algebra.h"
#include "train/gradient.h"

typedef struct {
    Builder *b;
    const Optimizer *optimizer;
    Tensor *step, *rate, *gradient, *square;
    Tensor *active; /* NULL, or false where a weight and its moments stay as they are */
    int moments;
} Descent;

static bool clips(const Optimizer *o) {
    return o->clip_value + o->clip_norm + o->global_clip_norm > 0;
}

/* Keras 3's clipping by the global norm adds the slices up. */
static bool squares_slices(const Optimizer *o) {
    return o->dialect == DIALECT_KERAS_3 && o->kind != OPTIMIZER_SGD && !(o->global_clip_norm > 0);
}

static bool skips_unread_rows(const Optimizer *o) {
    return o->dialect == DIALECT_LEGACY && o->momentum > 0;
}

bool optimizer_minds_slices(const Optimizer *o) {
    return clips(o) || squares_slices(o) || skips_unread_rows(o);
}

static Tensor *squared_norm(Builder *b, Tensor *x) {
    return build_total(b, REDUCE_SUM, build_square(b, x));
}

static Tensor *factor_within(Builder *b, Tensor *squared, double most) {
    return DIV(NUMBER(most), build_clamp(b, APPLY(SQRT, squared), CLAMP((float)most, INFINITY)));
}

static void clip(Builder *b, const Optimizer *o, Gradient *gradients, int count) {
    Tensor *total = NUMBER(0);
    for (int i = 0; i < count; i++) {
        Tensor *x = gradients[i].values;
        if (!x) continue;
        if (o->clip_value > 0)
            x = build_clamp(b, x, CLAMP((float)-o->clip_value, (float)o->clip_value));
        if (o->clip_norm > 0) x = MUL(x, factor_within(b, squared_norm(b, x), o->clip_norm));
        if (o->global_clip_norm > 0) total = ADD(total, squared_norm(b, x));
        gradients[i].values = x;
    }
    if (!(o->global_clip_norm > 0)) return;
    Tensor *factor = factor_within(b, total, o->global_clip_norm);
    for (int i = 0; i < count; i++)
        if (gradients[i].values) gradients[i].values = MUL(gradients[i].values, factor);
}

/* TERM_ONE is 1 for every weight that has a gradient, and TERM_READS counts its slices. */
typedef enum { TERM_GRADIENT, TERM_SQUARE, TERM_ONE, TERM_READS } Term;

/* For each weight, the sum of a term over its slices. */
static Tensor *summed(Builder *b, Term term, const Gradient *gradients, int count, Shape shape) {
    Tensors pieces = {0};
    for (const Gradient *g = gradients; g < gradients + count; g++) {
        Tensor *x = !g->values            ? build_broadcast(b, NUMBER(0), g->shape)
                    : term == TERM_ONE    ? build_broadcast(b, NUMBER(1), g->shape)
                    : term == TERM_READS  ? build_broadcast(b, NUMBER(1), g->values->shape)
                    : term == TERM_SQUARE ? build_square(b, g->values)
                                          : g->values;
        LIST_PUSH(b->region, pieces,
                  g->rows && term != TERM_ONE ? build_row_sums(b, g->shape, g->rows, x) : x);
    }
    return build_joined(b, pieces, shape);
}

static Tensor *power(Builder *b, double base, Tensor *exponent) {
    return build_binary(b, BINARY_POW, NUMBER(base), exponent);
}

static Tensor *rate_at(Builder *b, const Optimizer *o, Tensor *step) {
    Tensor *rate = DIV(NUMBER(o->rate), PLUS(TIMES(step, o->inverse_decay), 1));
    if (!(o->decay_steps > 0)) return rate;
    Tensor *periods = DIV(step, NUMBER(o->decay_steps));
    return MUL(rate, power(b, o->decay_rate, o->staircase > 0 ? APPLY(FLOOR, periods) : periods));
}

static Tensor *new_moment(Descent *d) {
    Tensor *state = build_state(d->b, build_zeros(d->b, d->gradient->shape));
    builder_name(state, region_format(d->b->region, "moment_%d", ++d->moments));
    return state;
}

static Tensor *where_active(const Descent *d, Tensor *next, Tensor *now) {
    return d->active ? build_select(d->b, d->active, next, now) : next;
}

static Tensor *updated(const Descent *d, Tensor *state, Tensor *next) {
    build_update(d->b, state, where_active(d, next, state));
    return next;
}

static Tensor *moving_average(Descent *d, Tensor *value, double keep) {
    Builder *b = d->b;
    Tensor *average = new_moment(d);
    return updated(d, average, ADD(average, TIMES(SUB(value, average), 1 - keep)));
}

static Tensor *with_momentum(Descent *d, Tensor *change) {
    Builder *b = d->b;
    const Optimizer *o = d->optimizer;
    if (!(o->momentum > 0)) return change;
    Tensor *velocity = new_moment(d);
    velocity = updated(d, velocity, ADD(TIMES(velocity, o->momentum), change));
    return o->nesterov > 0 ? ADD(TIMES(velocity, o->momentum), change) : velocity;
}

static Tensor *adam(Descent *d) {
    Builder *b = d->b;
    const Optimizer *o = d->optimizer;
    Tensor *mean = moving_average(d, d->gradient, o->beta_1);
    Tensor *square = moving_average(d, d->square, o->beta_2), *count = PLUS(d->step, 1);
    if (o->amsgrad > 0) {
        Tensor *most = new_moment(d);
        square = updated(d, most, build_binary(b, BINARY_MAX, most, square));
    }
    Tensor *correction = APPLY(SQRT, SUB(NUMBER(1), power(b, o->beta_2, count)));
    Tensor *rate = DIV(MUL(d->rate, correction), SUB(NUMBER(1), power(b, o->beta_1, count)));
    /* tfjs adds epsilon after it has corrected the square's bias. */
    Tensor *epsilon =
        o->dialect == DIALECT_TFJS ? TIMES(correction, o->epsilon) : NUMBER(o->epsilon);
    return DIV(MUL(mean, rate), ADD(APPLY(SQRT, square), epsilon));
}

static Tensor *rmsprop(Descent *d) {
    Builder *b = d->b;
    const Optimizer *o = d->optimizer;
    Tensor *square = moving_average(d, d->square, o->rho);
    if (o->centered > 0)
        square = SUB(square, build_square(b, moving_average(d, d->gradient, o->rho)));
    Tensor *root = o->dialect == DIALECT_LEGACY && !(o->momentum > 0)
                       ? PLUS(APPLY(SQRT, square), o->epsilon)
                       : APPLY(SQRT, PLUS(square, o->epsilon));
    return with_momentum(d, DIV(MUL(d->gradient, d->rate), root));
}

Tensor *optimizer_update(Builder *b, const Optimizer *o, Tensor *step, Tensor *weights,
                         Gradient *gradients, int count) {
    bool has_slices = false, has_idle = false;
    for (int i = 0; i < count; i++) {
        has_slices |= gradients[i].rows != NULL;
        has_idle |= !gradients[i].values;
    }
    clip(b, o, gradients, count);
    Descent d = {b, o, step, .rate = rate_at(b, o, step)};
    d.gradient = summed(b, TERM_GRADIENT, gradients, count, weights->shape);
    d.square = has_slices && squares_slices(o)
                   ? summed(b, TERM_SQUARE, gradients, count, weights->shape)
                   : build_square(b, d.gradient);
    Tensor *next = weights;
    if (o->weight_decay > 0) next = SUB(weights, MUL(weights, TIMES(d.rate, o->weight_decay)));
    bool is_lazy = has_slices && skips_unread_rows(o);
    if (is_lazy || (has_idle && o->weight_decay > 0)) {
        d.active = LESS(NUMBER(0), summed(b, is_lazy ? TERM_READS : TERM_ONE, gradients, count,
                                          weights->shape));
    }
    Tensor *change = o->kind == OPTIMIZER_ADAM      ? adam(&d)
                     : o->kind == OPTIMIZER_RMSPROP ? rmsprop(&d)
                                                    : with_momentum(&d, MUL(d.gradient, d.rate));
    return where_active(&d, SUB(next, change), weights);
}
