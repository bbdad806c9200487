/* A trial of each site would take time by the square of the graph's size. But ruin is rare, and a
 * stretch of sites that does little harm together has no ruinous one in it: only harmful stretches
 * are halved, the worst first. A sound model needs no trial at all. When the trials run out, a
 * stretch that is still harmful is spared whole. */
#include "quantize/trials.h"

#include "base/arithmetic.h"

#include <math.h>

/* A round has this many trials, or for a small job as many as this work pays for. */
enum { ROUNDS = 4, FEWEST_TRIALS = 48, WORK_OF_NODE = 200000 };
#define ROUND_WORK 1e10
/* The loss that one site may not cause alone. */
#define RUINOUS 0.07
#define USUAL_LIMIT 0.25

typedef struct {
    int first, end; /* among the lossy sites */
    double loss;
} Stretch;

typedef struct {
    Region *region;
    Error *error;
    const Change *change;
    const Judge *judge;
    LIST(int) lossy;
    double loss_before; /* of the graph without the change */
} Search;

static const Deviation *worst_of(const Deviation *deviations, int count) {
    static const Deviation none = {0};
    const Deviation *worst = &none;
    for (int k = 0; k < count; k++)
        if (deviations[k].loss > worst->loss) worst = &deviations[k];
    return worst;
}

const Deviation *worst_deviation(const Shrunk *shrunk) {
    return worst_of(shrunk->deviations.items, shrunk->deviations.count);
}

double error_limit(const ShrinkOptions *options) {
    return options->max_error < 0 ? USUAL_LIMIT : options->max_error;
}

bool is_within_limits(const Shrunk *shrunk) {
    double allowed = shrunk->options.max_accuracy_drop;
    return worst_deviation(shrunk)->loss <= error_limit(&shrunk->options) &&
           (allowed < 0 || shrunk->deviations.items[0].accuracy_drop <= allowed);
}

/* Independent errors add as squares. */
static double added_loss(const Search *s, double loss) {
    return sqrt(fmax(loss * loss - s->loss_before * s->loss_before, 0));
}

static Stretch try_stretch(const Search *s, int first, int end) {
    Region *scope = region_child(s->region);
    int outputs = s->judge->original->outputs.count;
    Deviation *deviations = NEW_ARRAY(scope, Deviation, outputs);
    bool *tried = NEW_ARRAY(scope, bool, s->change->sites);
    for (int i = first; i < end; i++) tried[s->lossy.items[i]] = true;
    const Graph *graph =
        s->error->failed ? NULL : s->change->build(scope, s->change->context, tried, s->error);
    if (graph) judge_compare(scope, s->judge, graph, deviations, s->error);
    Stretch stretch = {first, end, added_loss(s, worst_of(deviations, outputs)->loss)};
    region_free(scope);
    return stretch;
}

int trials_of_round(const Judge *judge) {
    double work =
        WORK_OF_NODE * (judge->original->nodes.count + 1.0) + (double)judge->samples * judge->work;
    return (int)fmax(FEWEST_TRIALS, ROUND_WORK / work);
}

/* Some harm takes two sites, as when a logarithm is taken of a sum that is 0 only if both terms
 * are. The shortest stretch that still does half of it has such a site at each end. */
static Stretch tightened(const Search *s, Stretch whole) {
    for (int low = whole.first + 1; low < whole.end;) {
        int middle = (low + whole.end) / 2;
        if (try_stretch(s, whole.first, middle).loss >= whole.loss / 2)
            whole.end = middle;
        else
            low = middle + 1;
    }
    for (int high = whole.end - 1; whole.first < high;) {
        int middle = (whole.first + high + 1) / 2;
        if (try_stretch(s, middle, whole.end).loss >= whole.loss / 2)
            whole.first = middle;
        else
            high = middle - 1;
    }
    return whole;
}

/* Whether any site was spared. */
static bool spare_ruinous(const Search *s, double loss, Progress progress) {
    const Change *change = s->change;
    LIST(Stretch) stretches = {0};
    LIST_PUSH(s->region, stretches, (Stretch){0, s->lossy.count, loss});
    for (int done = 0, trials = trials_of_round(s->judge); done < trials; done += 2) {
        Stretch *worst = NULL;
        for (Stretch *at = stretches.items; at < stretches.items + stretches.count; at++)
            if (at->end - at->first > 1 && at->loss > (worst ? worst->loss : RUINOUS)) worst = at;
        progress_report(progress, "trying layers", worst ? MIN(done + 2, trials) : trials, trials);
        if (!worst) break;
        int middle = (worst->first + worst->end) / 2;
        Stretch a = try_stretch(s, worst->first, middle), b = try_stretch(s, middle, worst->end);
        if (fmax(a.loss, b.loss) <= RUINOUS && worst->loss > 2 * (a.loss + b.loss)) {
            Stretch joint = tightened(s, *worst);
            a = (Stretch){joint.first, joint.first + 1, joint.loss};
            b = (Stretch){joint.end - 1, joint.end, joint.end - joint.first > 1 ? joint.loss : 0};
        }
        *worst = a;
        LIST_PUSH(s->region, stretches, b);
    }
    bool spared = false;
    for (Stretch *at = stretches.items; at < stretches.items + stretches.count; at++)
        for (int i = at->first; at->loss > RUINOUS && i < at->end; i++)
            spared |= change->spare(change->context, s->lossy.items[i]);
    return spared;
}

static int worst_site(const Search *s) {
    Stretch worst = {0, s->lossy.count, 0};
    while (worst.end - worst.first > 1) {
        int middle = (worst.first + worst.end) / 2;
        Stretch a = try_stretch(s, worst.first, middle), b = try_stretch(s, middle, worst.end);
        worst = b.loss > a.loss ? b : a;
    }
    return s->lossy.items[worst.first];
}

const char *node_text(Region *region, const Node *node) {
    return node->origin ? layer_text(region, node->origin->layer) : "a conversion";
}

static void refuse(const Search *s, const Deviation *worst, const ShrinkOptions *options) {
    const char *blame = s->change->blame(s->region, s->change->context, worst_site(s));
    if (s->error->failed) return;
    double limit = error_limit(options);
    if (worst->loss <= limit) {
        error_set(
            s->error,
            "shrinking loses more accuracy than --max-accuracy-drop allows, %g points\n  most "
            "to blame is %s, or allow more",
            options->max_accuracy_drop, blame);
        return;
    }
    error_set(s->error,
              "shrinking ruins output '%.200s': the RMS error%s is %.3g of their standard "
              "deviation, and the limit is %g\n  most to blame is %s, or accept the loss with "
              "--max-error",
              worst->name,
              worst->in_small_values ? " of its small values, which lie beside far larger ones,"
                                     : " of its values",
              worst->loss, limit, blame);
}

void refuse_change(Region *region, const Change *change, const Judge *judge, const Shrunk *shrunk,
                   Error *error) {
    Search s = {region, error, change, judge, .loss_before = 0};
    for (int site = 0; site < change->sites; site++)
        if (change->is_lossy(change->context, site)) LIST_PUSH(region, s.lossy, site);
    if (s.lossy.count) refuse(&s, worst_deviation(shrunk), &shrunk->options);
}

bool change_with_care(Region *region, const Change *change, const Judge *judge, Progress progress,
                      Shrunk *shrunk, Error *error) {
    Deviation *deviations = shrunk->deviations.items;
    int outputs = shrunk->deviations.count;
    Search s = {region_child(region), error, change, judge,
                .loss_before = worst_of(deviations, outputs)->loss};
    for (int round = 0; !error->failed; round++) {
        Region *own = region_child(region);
        shrunk->graph = change->build(own, change->context, NULL, error);
        if (!shrunk->graph || !judge_compare(own, judge, shrunk->graph, deviations, error)) break;
        double loss = worst_of(deviations, outputs)->loss;
        bool bearable = loss <= error_limit(&shrunk->options);
        s.lossy.count = 0;
        for (int site = 0; site < change->sites; site++)
            if (change->is_lossy(change->context, site) && !(bearable && change->dear[site]))
                LIST_PUSH(s.region, s.lossy, site);
        loss = added_loss(&s, loss);
        if (bearable && loss > RUINOUS)
            loss = s.lossy.count ? try_stretch(&s, 0, s.lossy.count).loss : 0;
        if (round == ROUNDS || loss <= RUINOUS || !spare_ruinous(&s, loss, progress)) break;
        region_free(own);
    }
    if (!error->failed && s.lossy.count && !is_within_limits(shrunk))
        refuse(&s, worst_deviation(shrunk), &shrunk->options);
    region_free(s.region);
    return !error->failed;
}
