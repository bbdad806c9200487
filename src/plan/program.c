/* The order in which a program's calls run. Running, checking and timing all follow this walk. */
#include "plan/program.h"

typedef struct {
    const Program *program;
    Visit *visit;
    void *context;
    const uint8_t *state; /* NULL to pass every guard */
} Walk;

static bool is_left_out(const Walk *walk, const Stage *stage) {
    return walk->state && stage->guarded && *(const int32_t *)(walk->state + stage->guard);
}

void program_walk_tick(const Program *program, const Stage *stage, int32_t tick, Visit *visit,
                       void *context) {
    for (int step = stage->first; step < stage->first + stage->count; step++) {
        const Pace *pace = &program->steps.items[step].pace;
        int32_t begin = rows_done(pace, tick - stage->band), end = rows_done(pace, tick);
        if (begin < end) visit(context, step, begin, end);
    }
}

static void walk_ticks(const Walk *walk, const Stage *stage, int32_t first_tick) {
    for (int32_t tick = first_tick; tick - stage->band < stage->last_tick; tick += stage->band)
        program_walk_tick(walk->program, stage, tick, walk->visit, walk->context);
}

static void walk_stages(const Walk *walk, int first, int end, int32_t trip) {
    for (int s = first; s < end; s++) {
        const Stage *stage = &walk->program->stages.items[s];
        if (stage->trips) {
            for (int32_t i = 0; i < stage->trips && !is_left_out(walk, stage); i++)
                walk_stages(walk, s + 1, s + 1 + stage->body,
                            stage->reverse ? stage->trips - 1 - i : i);
            s += stage->body;
            continue;
        }
        const Step *step = &walk->program->steps.items[stage->first];
        if (step->by_trip)
            walk->visit(walk->context, stage->first, trip, trip + 1);
        else if (stage->count == 1 && stage->band >= stage->last_tick)
            walk->visit(walk->context, stage->first, 0, step->pace.rows);
        else
            walk_ticks(walk, stage, stage->band);
    }
}

void program_walk(const Program *program, Visit *visit, void *context) {
    walk_stages(&(Walk){program, visit, context, NULL}, 0, program->stages.count, 0);
}

void program_walk_run(const Program *program, const uint8_t *state, Visit *visit, void *context) {
    const Walk walk = {program, visit, context, state};
    const Stage *first = program->stages.items;
    bool fed = program->feed.input >= 0;
    if (fed) walk_ticks(&walk, first, (program->feed.height / first->band + 1) * first->band);
    walk_stages(&walk, fed, program->stages.count, 0);
}

int64_t program_repeats(const Program *program, int step) {
    int64_t repeats = 1;
    for (int s = 0; s < program->stages.count && program->stages.items[s].first <= step; s++) {
        const Stage *stage = &program->stages.items[s], *last = stage + stage->body;
        if (stage->trips && step < last->first + last->count) repeats *= stage->trips;
    }
    return repeats;
}

bool program_state_is_uniform(const Program *program) {
    const uint8_t *state = program->initial_state;
    return program->state_bytes < 2 ||
           memcmp(state, state + 1, (size_t)program->state_bytes - 1) == 0;
}

double program_step_cost(const Program *program, int step) {
    const Call *call = program->steps.items[step].call;
    return cost_of_rows(call->cost, call->rows) * (double)program_repeats(program, step);
}
