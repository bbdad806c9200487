/* A level is a budget of bits a weight. Each layer is rounded alone, once, to see how much that
 * moves the outputs. A bit more quarters a layer's share of the squared error, so the budget is
 * spent a bit at a time, wherever it buys the most.
 *
 * The result is an ordinary layer whose int8 weights happen to be small; the planner packs them. */
#include "base/arithmetic.h"
#include "passes/rewrite.h"
#include "quantize/filters.h"
#include "quantize/trials.h"

enum { FEWEST_BITS = 3, MOST_BITS = 8, TRIAL_BITS = 4, MOST_TRIAL_SAMPLES = 32 };
/* Multiplications for all trials together; a large model gets fewer samples. */
#define TRIAL_WORK ((int64_t)4e9)
#define SYNTHETIC_DOUBT 0.1

static const double FLOAT_BUDGET[] = {[LOSS_LOW] = 8, [LOSS_MEDIUM] = 6.5, [LOSS_HIGH] = 5};
static const double INT8_BUDGET[] = {[LOSS_LOW] = 6.5, [LOSS_MEDIUM] = 5.5, [LOSS_HIGH] = 4.5};

typedef struct {
    int bits;  /* 0 leaves it as it is */
    bool open; /* its width is to be chosen; else it gets 8 bits, or is fragile and gets none */
    bool fragile;
    double effect; /* on the outputs, at `bits` */
} Choice;

typedef struct {
    const Graph *graph;
    const Calibration *calibration;
    Filters filters;
    Choice *choices; /* one for each filter */
    int64_t work;    /* of one run */
    bool embeddings; /* are narrowed too */
} Compressor;

static Tensor *rule(Rewrite *r, const Node *node, Tensor **inputs) {
    const Compressor *c = r->context;
    const Filter *filter = filter_of(&c->filters, node);
    if (!filter) return c->embeddings ? build_narrow_embedding(r->b, node, inputs) : NULL;
    int bits = c->choices[filter->index].bits;
    if (!bits || (bits == MOST_BITS && filter->weights->type == TYPE_I8)) return NULL;
    const float *least = inputs[0]->type == TYPE_F32 ? NULL
                                                     : least_scales(r->b->region, node, inputs[0],
                                                                    node->outputs[0]->quant.scale);
    double doubt = c->calibration->synthetic ? SYNTHETIC_DOUBT : 0;
    return build_rounded(r->b, node, inputs[0], filter_round(r->b, filter, bits, least, doubt));
}

static const Graph *apply_choices(Region *region, Compressor *c, Error *error) {
    static const Rewriter rewriter = {.rule = rule};
    return rewrite_graph(region, c->graph, &rewriter, c, error);
}

/* What decides the outputs, short of a last softmax or conversion: a softmax that is sure of the
 * samples would hide every error. */
static Tensors judged_tensors(Region *region, const Graph *graph) {
    Tensors tensors = {0};
    for (int i = 0; i < graph->outputs.count; i++) {
        Tensor *tensor = graph->outputs.items[i].tensor;
        while (tensor_made_by(tensor, OP_CONVERT) || tensor_made_by(tensor, OP_RESHAPE) ||
               tensor_made_by(tensor, OP_SOFTMAX))
            tensor = tensor->producer->inputs[0];
        LIST_PUSH(region, tensors, tensor);
    }
    return tensors;
}

/* Whether the layer has kernels for few bits, and gains by them. An int8 layer with one scale would
 * need a factor for each channel. */
static bool gains_by_few_bits(const Filter *filter) {
    enum { FACTOR_BYTES = 12, LEAST_GAIN = 160 };
    const Node *node = filter->node;
    int32_t groups = node->attributes.conv.groups, channels = filter->weights->shape.dim[0];
    if (node->op != OP_CONV) return false;
    if (node->inputs[0]->type == TYPE_F32)
        return groups == 1 ||
               (groups >= 4 && groups == channels && groups == node->inputs[0]->shape.dim[3]);
    int64_t factors = filter->weights->quant.scales ? 0 : (int64_t)channels * FACTOR_BYTES;
    return groups == 1 && tensor_count(filter->weights) / 3 - factors >= LEAST_GAIN;
}

static bool study_inputs(Region *region, Compressor *c, Error *error) {
    Region *scope = region_child(region);
    Tensors watched = judged_tensors(scope, c->graph);
    filters_watch(scope, &c->filters, c->graph, &watched);
    Observer *observer = observer_new(scope, c->graph, watched, error);
    Batch batch = c->calibration->batch;
    for (int64_t sample = 0; observer && sample < batch.count; sample++) {
        observer_run(observer, batch, sample);
        filters_observe(region, &c->filters, observer, batch.count);
        progress_report(c->calibration->progress, "calibrating", sample + 1, batch.count);
    }
    if (observer) c->work = observer_work(observer);
    for (int i = 0; i < c->filters.all.count; i++) {
        const Filter *filter = c->filters.all.items[i];
        c->choices[i].fragile = filter_is_fragile(filter);
        c->choices[i].open = !c->choices[i].fragile && gains_by_few_bits(filter);
    }
    region_free(scope);
    return observer != NULL;
}

/* Each tensor's squared error counts against its own energy. */
static double effect_of(Region *region, Tensors judged, const float *got, const float *want,
                        int64_t samples) {
    double *errors = NEW_ARRAY(region, double, judged.count);
    double *energies = NEW_ARRAY(region, double, judged.count), effect = 0;
    for (int64_t sample = 0; sample < samples; sample++)
        for (int k = 0; k < judged.count; k++)
            for (int64_t n = tensor_count(judged.items[k]); n--; got++, want++) {
                double difference = (double)*got - *want;
                if (!isfinite(difference)) continue;
                errors[k] += difference * difference;
                energies[k] += (double)*want * *want;
            }
    for (int k = 0; k < judged.count; k++) effect += energies[k] > 0 ? errors[k] / energies[k] : 0;
    return effect;
}

static bool try_each_layer(Region *region, Compressor *c, Error *error) {
    Batch batch = c->calibration->batch;
    int count = c->filters.all.count;
    int64_t samples = div_ceil(TRIAL_WORK, size_mul(MAX(c->work, 1), count));
    samples = MIN(samples, MIN(batch.count, MOST_TRIAL_SAMPLES));
    Tensors judged = judged_tensors(region, c->graph);
    const float *want = observe_all(region, c->graph, judged, batch, samples, error);
    for (int i = 0; !error->failed && i < count; i++) {
        progress_report(c->calibration->progress, "trying layers", i + 1, count);
        if (!c->choices[i].open) continue;
        Region *scope = region_child(region);
        c->choices[i].bits = TRIAL_BITS;
        const Graph *trial = apply_choices(scope, c, error);
        c->choices[i].bits = 0;
        const float *got =
            trial ? observe_all(scope, trial, judged_tensors(scope, trial), batch, samples, error)
                  : NULL;
        if (got) c->choices[i].effect = effect_of(scope, judged, got, want, samples);
        region_free(scope);
    }
    return !error->failed;
}

static double budget_of(const Filter *filter, Loss loss) {
    return (filter->weights->type == TYPE_F32 ? FLOAT_BUDGET : INT8_BUDGET)[loss];
}

static void spend_bits(Compressor *c, Loss loss) {
    int count = c->filters.all.count;
    double left = 0, total_effect = 0, total_weights = 0;
    for (int i = 0; i < count; i++) {
        total_effect += c->choices[i].effect;
        total_weights += (double)tensor_count(c->filters.all.items[i]->weights);
    }
    for (int i = 0; i < count; i++) {
        const Filter *filter = c->filters.all.items[i];
        double weights = (double)tensor_count(filter->weights);
        Choice *choice = &c->choices[i];
        choice->bits = choice->open ? FEWEST_BITS : choice->fragile ? 0 : MOST_BITS;
        if (choice->open) left += weights * (budget_of(filter, loss) - FEWEST_BITS);
        /* A layer that the samples did not exercise may still matter to others. */
        choice->effect += (0.03 * total_effect + 1e-12) * weights / total_weights;
    }
    for (;;) {
        Choice *best = NULL;
        double best_gain = 0, best_cost = 0;
        for (int i = 0; i < count; i++) {
            double cost = (double)tensor_count(c->filters.all.items[i]->weights);
            double gain = c->choices[i].effect / cost;
            if (!c->choices[i].open || c->choices[i].bits == MOST_BITS || cost > left ||
                gain <= best_gain)
                continue;
            best = &c->choices[i], best_gain = gain, best_cost = cost;
        }
        if (!best) return;
        best->bits++;
        best->effect /= 4;
        left -= best_cost;
    }
}

/* The sites of this change (trials.h) are the filters, then all embeddings as one. */
static const Graph *build(Region *region, void *context, const bool *tried, Error *error) {
    Compressor c = *(const Compressor *)context;
    int count = c.filters.all.count;
    c.choices = region_copy(region, c.choices, (size_t)count * sizeof(Choice));
    for (int i = 0; tried && i < count; i++) c.choices[i].bits *= tried[i];
    c.embeddings &= !tried || tried[count];
    return apply_choices(region, &c, error);
}

static bool is_lossy(const void *context, int site) {
    const Compressor *c = context;
    if (site == c->filters.all.count) return c->embeddings;
    return c->choices[site].bits &&
           c->choices[site].bits < 8 * type_size(c->filters.all.items[site]->weights->type);
}

static bool spare(void *context, int site) {
    Compressor *c = context;
    if (site == c->filters.all.count) {
        c->embeddings = false;
    } else {
        int *bits = &c->choices[site].bits;
        *bits = *bits == MOST_BITS ? 0 : MIN(*bits + 2, MOST_BITS);
    }
    return true;
}

static const char *blame(Region *region, const void *context, int site) {
    const Compressor *c = context;
    return region_format(region, "%s\n  choose a lower --compression%s",
                         site < c->filters.all.count
                             ? node_text(region, c->filters.all.items[site]->node)
                             : "an embedding",
                         c->calibration->synthetic ? ", give real samples with --calibration" : "");
}

static bool needs_trials(const Filters *filters, Loss loss) {
    for (int i = 0; i < filters->all.count; i++)
        if (budget_of(filters->all.items[i], loss) < MOST_BITS) return true;
    return false;
}

bool compress_weights(Region *region, const Judge *judge, const Calibration *calibration,
                      Shrunk *shrunk, Error *error) {
    Region *scope = region_child(region);
    const ShrinkOptions *options = &shrunk->options;
    Loss loss = options->loss;
    Compressor c = {.graph = shrunk->graph,
                    .calibration = calibration,
                    .filters = filters_find(scope, shrunk->graph, options->dense_only)};
    c.choices = NEW_ARRAY(scope, Choice, c.filters.all.count);
    if (study_inputs(scope, &c, error) &&
        (!needs_trials(&c.filters, loss) || try_each_layer(scope, &c, error))) {
        spend_bits(&c, loss);
        c.embeddings = !options->dense_only;
        /* The user asked for these widths. */
        int sites = c.filters.all.count + 1;
        bool *dear = NEW_ARRAY(scope, bool, sites);
        for (int site = 0; site < sites; site++) dear[site] = true;
        Change change = {&c, sites, dear, build, is_lossy, spare, blame};
        change_with_care(region, &change, judge, calibration->progress, shrunk, error);
    }
    for (int i = 0; i < c.filters.all.count; i++) {
        const Filter *filter = c.filters.all.items[i];
        const Origin *origin = filter->node->origin;
        LIST_PUSH(
            region, shrunk->widths,
            (Width){origin ? origin->layer : NULL, tensor_count(filter->weights),
                    c.choices[i].bits ? c.choices[i].bits : 8 * type_size(filter->weights->type)});
    }
    region_free(scope);
    return !error->failed;
}
