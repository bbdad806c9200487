#include "exec/workers.h"

#include "base/arithmetic.h"
#include "os/system.h"
#include "runtime/vector/params.h"

#include <pthreadpool.h>
#include <stdatomic.h>

/* ThreadSanitizer cannot see the pool's own synchronisation, which is in a library. */
#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define ANNOTATE
#endif
#endif
#if defined(ANNOTATE) || defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#define PUBLISH(address) __tsan_release(address)
#define RECEIVE(address) __tsan_acquire(address)
#else
#define PUBLISH(address) (void)(address)
#define RECEIVE(address) (void)(address)
#endif

enum { LEAST_CYCLES_PER_THREAD = 1200, CACHE_LINE = 64, SPINS_BEFORE_YIELD = 200 };

/* How one step is shared. Each thread has its own copy of the parameters. */
typedef struct {
    int threads; /* 1 if it is not */
    bool by_parts;
    void **params;
} Sharing;

/* The band that is being shared. */
typedef struct {
    const Call *call;
    const Sharing *sharing;
    uint8_t *arena;
    int32_t begin, end, threads;
} Job;

typedef enum { SHARE_DONE, SHARE_OPEN, SHARE_TAKEN, RUN_OVER } ShareState;

/* The one cache line that passes between the leader and a helper. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_int state;
    Job job;
} Seat;

struct Workers {
    const Program *program;
    Sharing *steps;
    int64_t arena_bytes;
    pthreadpool_t pool;
    long owner; /* a fork copies the pool, but not its threads */
    int threads;
    Seat *seats;
    void (*lead)(void *);
    void *context;
    char forked, joined; /* addresses for the sanitizer */
};

static int threads_worth(const Call *call, int32_t rows, int most) {
    double threads = (call->cost.call + call->cost.row * rows) / LEAST_CYCLES_PER_THREAD;
    return threads >= most ? most : MAX((int)threads, 1);
}

static bool rows_are_independent(const Call *call) {
    for (int i = 0; i < call->access_count; i++) {
        const Access *a = &call->accesses[i];
        if (a->kind == ACCESS_RESULT || a->kind == ACCESS_SUMS) return false;
        if (a->kind == ACCESS_WRITE &&
            (a->reach.scale != a->reach.divisor || a->reach.first != a->reach.last))
            return false;
    }
    return true;
}

/* The share of the work that falls to the busiest thread. */
static double largest_share(int64_t pieces, int threads) {
    return (double)div_ceil(pieces, threads) / (double)pieces;
}

static int32_t row_unit(const Call *call) {
    return MAX(call->row_multiple, 1);
}

/* NULL if the kernel has none. */
static Parts *parts_in(const Call *call, void *params) {
    const Layout *layout = call->kernel->params();
    for (int i = 0; i < layout->field_count; i++)
        if (strcmp(layout->fields[i].layout()->name, "Parts") == 0)
            return (Parts *)((uint8_t *)params + layout->fields[i].offset);
    return NULL;
}

static Sharing choose_sharing(const Call *call, int most) {
    if (!call->kernel || !rows_are_independent(call)) return (Sharing){.threads = 1};
    int threads = threads_worth(call, call->rows, most);
    int32_t strips = (int32_t)div_ceil(call->rows, row_unit(call));
    const Parts *range = parts_in(call, call->params);
    int32_t parts = range ? range->end - range->first : 1;
    /* Strips each pay the whole cost of a call, such as fetching weights. Parts each fetch the
     * whole input, much of it from another core's cache. */
    double work = call->cost.row * call->rows;
    bool by_parts = (call->cost.call + work) * largest_share(parts, threads) * 1.1 <
                    call->cost.call + work * largest_share(strips, threads);
    return (Sharing){.threads = MIN(threads, by_parts ? parts : strips), .by_parts = by_parts};
}

/* Moves the copy's scratch to `offset`, and returns where it ends. */
static int64_t move_scratch(const Call *call, void *copy, int64_t offset) {
    for (int i = 0; i < call->access_count; i++) {
        const Access *a = &call->accesses[i];
        if (a->kind != ACCESS_SCRATCH) continue;
        Rows *view = (Rows *)((uint8_t *)copy + ((uint8_t *)a->view - (uint8_t *)call->params));
        view->offset = saturate_i32(offset);
        offset += round_up(a->bytes, CACHE_LINE);
    }
    return offset;
}

/* Gives a thread its parameters for every step. Its scratch starts at the arena's end so far. */
static void equip(Region *region, Workers *w, int thread) {
    const int64_t scratch = round_up(w->arena_bytes, CACHE_LINE);
    for (int step = 0; step < w->program->steps.count; step++) {
        const Call *call = w->program->steps.items[step].call;
        Sharing *s = &w->steps[step];
        if (s->threads == 1 || thread >= s->threads) continue;
        void *copy = s->params[thread] =
            region_copy(region, call->params, call->kernel->params()->size);
        int64_t end = move_scratch(call, copy, scratch);
        w->arena_bytes = MAX(w->arena_bytes, end);
        if (!s->by_parts) continue;
        Parts *parts = parts_in(call, copy);
        int64_t first = parts->first, count = parts->end - first;
        parts->first = (int32_t)(first + count * thread / s->threads);
        parts->end = (int32_t)(first + count * (thread + 1) / s->threads);
    }
}

static void set_seats(Workers *w, ShareState state) {
    for (int thread = 1; thread < w->threads; thread++)
        atomic_store_explicit(&w->seats[thread].state, state, memory_order_release);
}

/* A run may have been left by the region's escape. */
static void dismiss(void *workers) {
    Workers *w = workers;
    set_seats(w, RUN_OVER);
    if (process_id() == w->owner) pthreadpool_destroy(w->pool);
}

Workers *workers_new(Region *region, const Program *program) {
    if (program->options.threads <= 1) return NULL;
    Workers *w = NEW(region, Workers);
    *w = (Workers){.program = program,
                   .steps = NEW_ARRAY(region, Sharing, program->steps.count),
                   .arena_bytes = program->arena_bytes};
    int threads = 1;
    for (int step = 0; step < program->steps.count; step++) {
        Sharing *s = &w->steps[step];
        *s = choose_sharing(program->steps.items[step].call, program->options.threads);
        s->params = NEW_ARRAY(region, void *, s->threads);
        threads = MAX(threads, s->threads);
    }
    for (int thread = 0; thread < threads; thread++) equip(region, w, thread);
    if (threads == 1 || w->arena_bytes > INT32_MAX) return NULL;
    w->threads = threads;
    w->seats = region_alloc_aligned(region, (size_t)threads * sizeof *w->seats);
    w->pool = pthreadpool_create((size_t)threads);
    w->owner = process_id();
    if (!w->pool) region_exhausted(region);
    region_defer(region, dismiss, w);
    return w;
}

size_t workers_arena_bytes(const Workers *workers) {
    return (size_t)workers->arena_bytes;
}

static int32_t strip_start(const Job *job, int thread) {
    int64_t unit = row_unit(job->call), strips = div_ceil(job->end - job->begin, unit);
    return (int32_t)MIN(job->begin + strips * thread / job->threads * unit, job->end);
}

static void run_share(const Job *job, int thread) {
    bool whole = job->sharing->by_parts;
    int32_t begin = whole ? job->begin : strip_start(job, thread);
    int32_t end = whole ? job->end : strip_start(job, thread + 1);
    if (begin < end) job->call->kernel->run(job->sharing->params[thread], job->arena, begin, end);
}

/* Whoever comes first does a share, so a helper that has no core holds nothing up. */
static void try_share(Seat *seat, int thread) {
    int open = SHARE_OPEN;
    if (!atomic_compare_exchange_strong(&seat->state, &open, SHARE_TAKEN)) return;
    run_share(&seat->job, thread);
    atomic_store_explicit(&seat->state, SHARE_DONE, memory_order_release);
}

/* Returns the state that follows `state`. */
static int wait_past(Seat *seat, int state) {
    for (int spins = 0;; spins += spins < SPINS_BEFORE_YIELD) {
        int now = atomic_load_explicit(&seat->state, memory_order_acquire);
        if (now != state) return now;
        if (spins == SPINS_BEFORE_YIELD) thread_yield();
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}

static void take_part(void *workers, size_t thread) {
    Workers *w = workers;
    RECEIVE(&w->forked);
    if (thread == 0) {
        w->lead(w->context);
        set_seats(w, RUN_OVER);
    } else {
        while (wait_past(&w->seats[thread], SHARE_DONE) != RUN_OVER)
            try_share(&w->seats[thread], (int)thread);
    }
    PUBLISH(&w->joined);
}

/* The pool starts this thread on task 0, and no helper is free to steal it. */
void workers_attend(Workers *workers, void (*lead)(void *), void *context) {
    set_seats(workers, SHARE_DONE);
    if (process_id() != workers->owner) {
        lead(context); /* which does every share that no helper takes */
        return;
    }
    workers->lead = lead;
    workers->context = context;
    PUBLISH(&workers->forked);
    pthreadpool_parallelize_1d(workers->pool, take_part, workers, (size_t)workers->threads, 0);
    RECEIVE(&workers->joined);
}

void workers_run(Workers *workers, int step, uint8_t *arena, int32_t begin, int32_t end) {
    const Call *call = workers->program->steps.items[step].call;
    const Sharing *sharing = &workers->steps[step];
    int threads = threads_worth(call, end - begin, sharing->threads);
    if (threads == 1) {
        call->kernel->run(call->params, arena, begin, end);
        return;
    }
    const Job job = {call,  sharing, arena,
                     begin, end,     sharing->by_parts ? sharing->threads : threads};
    Seat *seats = workers->seats;
    for (int thread = 1; thread < job.threads; thread++) {
        seats[thread].job = job;
        atomic_store_explicit(&seats[thread].state, SHARE_OPEN, memory_order_release);
    }
    run_share(&job, 0);
    for (int thread = 1; thread < job.threads; thread++) try_share(&seats[thread], thread);
    for (int thread = 1; thread < job.threads; thread++) wait_past(&seats[thread], SHARE_TAKEN);
}
