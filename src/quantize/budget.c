/* Precision against time. The errors of layers are taken to add as squares, so each is measured
 * alone, and the layer that has the most to give for a cycle is raised first. Whenever that sum
 * says that the limit is met, the whole graph is measured. */
#include "base/arithmetic.h"
#include "quantize/quantizer.h"

#include <math.h>

enum { PRECISION_COUNT = PRECISION_FLOAT + 1 };

/* Neighbouring sites that are raised together: one source layer, or in a large graph several. */
typedef struct {
    int first, end;
    int layers;
    Precision level;
    double cycles[PRECISION_COUNT];
    double squared; /* its error alone */
} Group;

typedef LIST(Group) Groups;

static const Layer *layer_at(const Quantizer *q, int site) {
    const Origin *origin = q->outline->nodes.items[site]->origin;
    return origin ? origin->layer : NULL;
}

/* The estimated cycles of a graph on the target; infinite if it cannot be planned there. */
typedef struct {
    double total;
    Map by_layer;
} Price;

static double *price_of_layer(Region *region, Price *price, const Layer *layer) {
    void **place =
        map_place(region, &price->by_layer, region_copy(region, &layer, sizeof(const Layer *)),
                  sizeof(const Layer *));
    if (!*place) *place = NEW(region, double);
    return *place;
}

static Price price_of(Region *region, const ShrinkOptions *options, const Graph *graph,
                      bool within_memory) {
    Region *scope = region_child(region);
    Error *ignored = NEW(scope, Error);
    PlanOptions plan = *options->plan;
    PassOptions passes = *options->passes;
    passes.input_types = passes.output_types = (EdgeTypes){0};
    plan.survey = false;
    if (!within_memory) plan.ram_limit = 0, plan.pools.count = 0;
    if (graph) graph = run_passes(scope, graph, &passes, ignored);
    const Program *program = graph ? plan_program(scope, graph, &plan, ignored) : NULL;
    Price price = {.total = program ? program->cost : INFINITY};
    for (int i = 0; program && i < program->steps.count; i++) {
        const Call *call = program->steps.items[i].call;
        *price_of_layer(region, &price, call->origin ? call->origin->layer : NULL) +=
            program_step_cost(program, i);
    }
    region_free(scope);
    return price;
}

static Groups group_sites(Region *region, const Quantizer *q, int most) {
    Groups layers = {0}, groups = {0};
    const Layer *latest = NULL;
    for (int n = 0; n < q->outline->nodes.count; n++) {
        bool computes = q->outline->nodes.items[n]->op > OP_SELECT;
        if (!n || (computes && latest && layer_at(q, n) != latest))
            LIST_PUSH(region, layers, (Group){.first = n});
        if (computes) latest = layer_at(q, n);
        layers.items[layers.count - 1].end = n + 1;
    }
    for (int i = 0, each = (int)div_ceil(layers.count, most); i < layers.count; i += each)
        LIST_PUSH(region, groups,
                  (Group){.first = layers.items[i].first,
                          .end = layers.items[MIN(i + each, layers.count) - 1].end,
                          .layers = MIN(each, layers.count - i)});
    return groups;
}

static void raise_sites(Precision *precisions, int first, int end, Precision level) {
    for (int site = first; site < end; site++) precisions[site] = MAX(precisions[site], level);
}

/* A layer's cycles count for the group that has its first site. */
static void price_groups(Region *region, const Quantizer *q, Groups groups, Precision level) {
    Region *scope = region_child(region);
    Precision *precisions = region_copy(scope, q->allowed, (size_t)q->sites * sizeof *precisions);
    raise_sites(precisions, 0, q->outline->nodes.count, level);
    const Graph *graph = quantizer_build(scope, q, precisions, false, NULL, NEW(scope, Error));
    Price price = price_of(scope, &q->shrunk->options, graph, false);
    for (Group *group = groups.items; group < groups.items + groups.count; group++) {
        for (int site = group->first; site < group->end; site++) {
            double *cycles = price_of_layer(scope, &price, layer_at(q, site));
            group->cycles[level] += *cycles;
            *cycles = 0;
        }
    }
    region_free(scope);
}

/* Int16 is passed over where float is no slower. Float with 8-bit weights is never the faster. */
static Precision next_level(const Group *group) {
    bool pays = group->cycles[PRECISION_INT16] < group->cycles[PRECISION_FLOAT];
    return group->level == PRECISION_INT8 && pays ? PRECISION_INT16 : PRECISION_FLOAT;
}

static void measure_group(Region *region, const Quantizer *q, const Judge *judge, Group *group,
                          Error *error) {
    Region *scope = region_child(region);
    Shrunk trial = {.deviations = q->shrunk->deviations};
    trial.deviations.items = NEW_ARRAY(scope, Deviation, trial.deviations.count);
    bool *tried = NEW_ARRAY(scope, bool, q->sites), lossy = false;
    for (int site = group->first; site < group->end; site++)
        lossy |= tried[site] = q->taken[site] != PRECISION_FLOAT;
    const Graph *graph = lossy && !error->failed ? quantizer_try(scope, q, tried, error) : NULL;
    if (graph) judge_compare(scope, judge, graph, trial.deviations.items, error);
    group->squared = pow(fmin(worst_deviation(&trial)->loss, 1e6), 2);
    region_free(scope);
}

static double sum_of_squares(Groups groups) {
    double sum = 0;
    for (int i = 0; i < groups.count; i++) sum += groups.items[i].squared;
    return sum;
}

/* NULL if all are float. */
static Group *best_to_raise(Groups groups) {
    Group *best = NULL;
    double most = -1;
    for (Group *group = groups.items; group < groups.items + groups.count; group++) {
        double cycles = group->cycles[next_level(group)] - group->cycles[group->level];
        double gain = group->squared / fmax(cycles, 1);
        if (group->level != PRECISION_FLOAT && gain > most) most = gain, best = group;
    }
    return best;
}

/* The share of the squared error that must go. Accuracy tells only that some must. */
static double share_to_remove(const Shrunk *shrunk) {
    double loss = worst_deviation(shrunk)->loss, limit = error_limit(&shrunk->options);
    return loss > limit ? 1 - pow(limit / loss, 2) : 0.3;
}

bool fit_budget(Region *region, Quantizer *q, const Judge *judge, Progress progress, double *shares,
                Error *error) {
    Groups groups = group_sites(region, q, trials_of_round(judge));
    if (!groups.count) return true;
    bool wide = q->shrunk->options.quantize == QUANTIZE_INT16;
    for (int i = 0; i < groups.count; i++) {
        groups.items[i].level = wide ? PRECISION_INT16 : PRECISION_INT8;
        measure_group(region, q, judge, &groups.items[i], error);
        progress_report(progress, "trying layers", i + 1, groups.count);
    }
    for (Precision level = 0; level <= PRECISION_FLOAT && !is_within_limits(q->shrunk); level++)
        if (level != PRECISION_INT8_WEIGHTS) price_groups(region, q, groups, level);
    while (!error->failed && !is_within_limits(q->shrunk) && best_to_raise(groups)) {
        double goal = sum_of_squares(groups) * (1 - share_to_remove(q->shrunk));
        for (Group *group; (group = best_to_raise(groups));) {
            group->level = next_level(group);
            raise_sites(q->allowed, group->first, group->end, group->level);
            raise_sites(q->taken, group->first, group->end, group->level);
            measure_group(region, q, judge, group, error);
            if (sum_of_squares(groups) <= goal) break;
        }
        Region *scope = region_child(region);
        quantizer_adopt(scope, q, judge, error);
        region_free(scope);
    }
    double sum = sum_of_squares(groups);
    for (const Group *group = groups.items; group < groups.items + groups.count; group++)
        for (int site = group->first; site < group->end; site++)
            shares[site] = sum > 0 ? group->squared / sum / group->layers : 0;
    return !error->failed;
}

/* The layers that are slower go first. If the conversions between the rest still are, all go. */
bool keep_speed(Region *region, Quantizer *q, const Judge *judge, Error *error) {
    Shrunk *shrunk = q->shrunk;
    int nodes = q->outline->nodes.count;
    if (!shrunk->options.never_slower) return true;
    Region *scope = region_child(region);
    Price before = price_of(scope, &shrunk->options, q->outline->graph, true);
    for (int round = 0; round < 2 && !error->failed; round++) {
        Price now = price_of(scope, &shrunk->options, shrunk->graph, false);
        if (!(now.total > before.total)) break;
        for (int site = 0; site < nodes; site++)
            if (round || *price_of_layer(scope, &now, layer_at(q, site)) >
                             *price_of_layer(scope, &before, layer_at(q, site)))
                q->allowed[site] = PRECISION_FLOAT;
        shrunk->kept_for_speed = true;
        quantizer_adopt(region, q, judge, error);
    }
    region_free(scope);
    return !error->failed;
}
