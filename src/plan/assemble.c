/* Turns a draft, its cuts and its placement into a Program, and writes each address into the calls.
 */
#include "base/arithmetic.h"
#include "base/text.h"
#include "plan/draft.h"

static int32_t draft_alignment(const Draft *draft) {
    int32_t alignment = draft->options.target->alignment;
    for (int s = 0; s < draft->stores.count; s++)
        alignment = MAX(alignment, draft->stores.items[s].alignment);
    return alignment;
}

int64_t draft_state_bytes(const Draft *draft) {
    int64_t bytes = 0;
    for (int s = 0; s < draft->stores.count; s++) {
        const Store *store = &draft->stores.items[s];
        if (store->is_state) bytes = round_up(bytes, store->alignment) + store->bytes;
    }
    return round_up(bytes, draft_alignment(draft));
}

int64_t *draft_walls(Region *region, const Draft *draft) {
    int64_t *walls = NEW_ARRAY(region, int64_t, draft->options.pools.count),
            end = -draft_state_bytes(draft);
    int32_t alignment = draft_alignment(draft);
    for (int i = 0; i < draft->options.pools.count; i++)
        walls[i] = end +=
            MIN(draft->options.pools.items[i], LIMIT_ARENA_BYTES) / alignment * alignment;
    return walls;
}

/* Closes the gaps that the pools' unused ends leave, and returns where the last pool ends. */
static int64_t lay_out_pools(Program *program, const Draft *draft, Lives *lives, int64_t *offsets) {
    const int64_t *walls = draft_walls(draft->region, draft);
    int count = MAX(draft->options.pools.count, 1);
    int64_t end = program->state_bytes;
    for (int pool = 0; pool < count; pool++) {
        int64_t start = pool ? round_up(end, program->alignment) : 0,
                base = pool ? start - walls[pool - 1] : end;
        end = MAX(end, start);
        for (int i = 0; i < lives->all.count; i++) {
            const Life *life = &lives->all.items[i];
            if (!store_is_planned(draft, &draft->stores.items[life->store]) ||
                (pool && life->offset < walls[pool - 1]) ||
                (pool < count - 1 && life->offset >= walls[pool]))
                continue;
            offsets[i] = base + life->offset;
            end = MAX(end, offsets[i] + life->bytes);
        }
        end = round_up(end, draft->options.target->alignment);
        LIST_PUSH(draft->region, program->pools,
                  (Segment){saturate_i32(start), saturate_i32(end - start)});
    }
    return end;
}

/* Returns, by store, its buffer; or NULL if the arena is too large. */
static int *add_buffers(Program *program, const Draft *draft, Lives *lives) {
    Region *region = draft->region;
    int64_t *offsets = NEW_ARRAY(region, int64_t, lives->all.count);
    int *buffer_of = NEW_ARRAY(region, int, draft->stores.count);
    int64_t end = lay_out_pools(program, draft, lives, offsets), state_end = 0;
    for (int i = 0; i < lives->all.count; i++) buffer_of[lives->all.items[i].store] = i;
    for (int s = 0; s < draft->stores.count; s++) {
        const Store *store = &draft->stores.items[s];
        if (store_is_planned(draft, store)) continue;
        int64_t *next = store->is_state ? &state_end : &end;
        offsets[buffer_of[s]] = round_up(*next, store->alignment);
        *next = offsets[buffer_of[s]] + store->bytes;
    }
    if (end >= LIMIT_ARENA_BYTES) return NULL;
    program->arena_bytes = (int32_t)end;
    uint8_t *initial = region_alloc(region, (size_t)program->state_bytes + 1, 1);
    /* Gaps repeat the first byte, so that a uniform state stays so. */
    if (state_end)
        memset(initial, *(const uint8_t *)tensor_data(draft->stores.items[0].tensor),
               (size_t)program->state_bytes);
    for (int i = 0; i < lives->all.count; i++) {
        const Life *life = &lives->all.items[i];
        const Store *store = &draft->stores.items[life->store];
        LIST_PUSH(region, program->buffers,
                  (Buffer){store->tensor, (int32_t)offsets[i], life->bytes, life->slots,
                           store->first_task, store->last_task});
        if (store->is_state)
            memcpy(initial + offsets[i], tensor_data(store->tensor), (size_t)life->bytes);
    }
    program->initial_state = initial;
    return buffer_of;
}

static void add_step(Program *program, const Draft *draft, const Task *task, Pace pace,
                     const int *buffer_of) {
    Call *call = task->call;
    for (int i = 0; i < call->access_count; i++) {
        Access *access = &call->accesses[i];
        access->buffer = buffer_of[access->buffer];
        const Buffer *buffer = &program->buffers.items[access->buffer];
        *access->view = (Rows){buffer->offset + access->offset, access->pitch,
                               buffer->slots ? buffer->slots : access->height, NULL};
    }
    program->executed_macs =
        size_add(program->executed_macs, size_mul(call->macs, (int64_t)task->repeats));
    LIST_PUSH(draft->region, program->steps, (Step){call, pace, task->by_trip});
}

static void add_stages(Program *program, const Draft *draft, const Cuts *cuts, const Lives *lives,
                       const int *buffer_of) {
    const int32_t *peaks = peak_live_bytes(draft->region, draft, lives, cuts->spans.count);
    int *stage_of = NEW_ARRAY(draft->region, int, draft->loops.count), next_loop = 0;
    for (int s = 0; s < cuts->spans.count; s++) {
        const Span *span = &cuts->spans.items[s];
        for (; next_loop < draft->loops.count && draft->loops.items[next_loop].first <= span->first;
             next_loop++) {
            const Loop *loop = &draft->loops.items[next_loop];
            stage_of[next_loop] = program->stages.count;
            Stage stage = {.first = span->first, .trips = loop->trips, .reverse = loop->reverse};
            stage.guarded = loop->guard >= 0;
            if (stage.guarded) stage.guard = program->buffers.items[buffer_of[loop->guard]].offset;
            if (loop->first < loop->end) LIST_PUSH(draft->region, program->stages, stage);
        }
        for (int k = draft->tasks.items[span->first].loop; k >= 0; k = draft->loops.items[k].outer)
            program->stages.items[stage_of[k]].body = program->stages.count - stage_of[k];
        LIST_PUSH(draft->region, program->stages,
                  (Stage){.first = span->first,
                          .count = span->end - span->first,
                          .band = span->band,
                          .last_tick = span->last_tick,
                          .live_bytes = peaks[s] + program->state_bytes});
        for (int t = span->first; t < span->end; t++)
            add_step(program, draft, &draft->tasks.items[t], span->paces[t - span->first],
                     buffer_of);
    }
}

static Edge edge_at(const Program *program, const Port *port, View view, const int *buffer_of) {
    int buffer = buffer_of[view.store];
    return (Edge){port, program->buffers.items[buffer].offset + view.offset,
                  tensor_bytes(port->tensor), buffer};
}

Program *assemble_program(Draft *draft, const Cuts *cuts, Lives *lives, Error *error) {
    Region *region = draft->region;
    const Graph *graph = draft->graph;
    Program *program = NEW(region, Program);
    *program = (Program){.options = draft->options,
                         .graph = graph,
                         .constants = draft->constants,
                         .alignment = draft_alignment(draft),
                         .state_bytes = saturate_i32(draft_state_bytes(draft)),
                         .feed.input = draft->fed_input,
                         .cost = lives->cost};
    const int *buffer_of = add_buffers(program, draft, lives);
    if (!buffer_of) {
        error_set(error, "the model needs more RAM than the limit of %s bytes",
                  with_commas(region, LIMIT_ARENA_BYTES));
        return NULL;
    }
    add_stages(program, draft, cuts, lives, buffer_of);
    for (int i = 0; i < graph->inputs.count; i++)
        LIST_PUSH(region, program->inputs,
                  edge_at(program, &graph->inputs.items[i], draft->inputs.items[i], buffer_of));
    for (int i = 0; i < graph->outputs.count; i++)
        LIST_PUSH(region, program->outputs,
                  edge_at(program, &graph->outputs.items[i], draft->outputs.items[i], buffer_of));
    if (draft->fed_input >= 0) {
        const Access *rows = &draft->tasks.items[0].call->accesses[0];
        program->feed.rows = rows->view;
        program->feed.height = rows->height;
        program->feed.row_bytes = rows->bytes;
    }
    program->weights_bytes = program_state_is_uniform(program) ? 0 : program->state_bytes;
    for (int i = 0; i < program->constants.all.count; i++)
        if (!program->constants.all.items[i]->routine_for)
            program->weights_bytes += program->constants.all.items[i]->bytes;
    return program;
}
