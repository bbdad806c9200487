#include "validate/timing.h"

#include "base/arithmetic.h"
#include "os/system.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 100000, PARTS = 100 };

/* A round is long enough that reading the clock does not count. */
static const double shortest_round = 20e-6;
static const double share_for_steps = 0.15;

typedef struct {
    Machine *machine;
    const void *const *inputs;
    void *const *outputs;
} Subject;

static double time_round(const Subject *s, int64_t runs) {
    double start = clock_seconds();
    for (int64_t i = 0; i < runs; i++) invoke(s->machine, s->inputs, s->outputs);
    return (clock_seconds() - start) / (double)runs;
}

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void time_whole(Region *region, const Subject *s, double seconds, Progress progress,
                       Timing *timing) {
    double end = clock_seconds() + seconds;
    time_round(s, 1); /* fills the caches */
    double once = fmax(time_round(s, 1), 1e-9);
    int64_t runs = (int64_t)ceil(fmax(shortest_round, seconds / MOST_ROUNDS) / once);
    LIST(double) rounds = {0};
    /* Progress is told seldom, since whoever listens disturbs the caches. */
    for (int part = 1; part <= PARTS; part++) {
        double until = end - seconds * (PARTS - part) / PARTS;
        while (rounds.count < LEAST_ROUNDS || clock_seconds() < until)
            LIST_PUSH(region, rounds, time_round(s, runs));
        progress_report(progress, "timing", part, PARTS);
    }
    qsort(rounds.items, (size_t)rounds.count, sizeof *rounds.items, by_value);
    timing->runs = runs * rounds.count;
    timing->median = rounds.items[rounds.count / 2];
    timing->least = rounds.items[0];
}

typedef struct {
    double *spent; /* by step */
    double last;
} Stopwatch;

static void lap(void *context, int step, int32_t begin, int32_t end) {
    (void)begin, (void)end;
    Stopwatch *watch = context;
    double now = clock_seconds();
    watch->spent[step] += now - watch->last;
    watch->last = now;
}

/* Each step's least time, which other work on the machine disturbs least. */
static const double *time_steps(Region *region, const Subject *s, double seconds) {
    const Program *program = s->machine->program;
    int count = program->steps.count;
    double *least = NEW_ARRAY(region, double, count), end = clock_seconds() + seconds;
    Stopwatch watch = {.spent = NEW_ARRAY(region, double, count)};
    s->machine->observe = lap;
    s->machine->context = &watch;
    for (bool first = true; first || clock_seconds() < end; first = false) {
        memset(watch.spent, 0, (size_t)count * sizeof *watch.spent);
        watch.last = clock_seconds();
        invoke(s->machine, s->inputs, s->outputs);
        for (int i = 0; i < count; i++)
            least[i] = first ? watch.spent[i] : MIN(least[i], watch.spent[i]);
    }
    s->machine->observe = NULL;
    s->machine->context = NULL;
    return least;
}

bool time_program(Region *region, const Program *program, Batch inputs, double seconds,
                  Progress progress, Timing *timing, Error *error) {
    Batch outputs;
    if (!batch_new(region, &program->graph->outputs, 1, &outputs, error)) return false;
    Region *scope = region_child(region);
    Subject subject = {exec_new(scope, program, error), (const void *const *)inputs.data,
                       outputs.data};
    if (subject.machine) {
        time_whole(scope, &subject, seconds * (1 - share_for_steps), progress, timing);
        timing->steps = time_steps(region, &subject, seconds * share_for_steps);
    }
    region_free(scope);
    return !error->failed;
}
