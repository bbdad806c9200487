/* When each step of a cascade runs: at the rate at which its input comes, and as early as it can.
 * The clock counts the rows of the stage's first input. */
#include "base/arithmetic.h"
#include "plan/draft.h"

enum { MAX_PERIOD = 1 << 20, MAX_TICK = 1 << 28 };

/* The tick at which that many rows are done. */
static int64_t tick_of(const Pace *pace, int32_t rows) {
    return pace->lag + div_ceil(rows, pace->chunk) * pace->period;
}

int32_t pace_last_tick(const Pace *paces, int count) {
    int64_t last = 1;
    for (int i = 0; i < count; i++) last = MAX(last, tick_of(&paces[i], paces[i].rows));
    return (int32_t)last;
}

static bool goes_by_rows(const Access *access) {
    return access->kind <= ACCESS_WRITE && access->reach.scale > 0 && access->height > 1;
}

/* The largest operand that it reads by rows, or NULL. */
static const Access *main_read(const Call *call) {
    const Access *main = NULL;
    for (int i = 0; i < call->access_count; i++) {
        const Access *access = &call->accesses[i];
        if (access->kind == ACCESS_READ && goes_by_rows(access) &&
            (!main || access->pitch * access->height > main->pitch * main->height))
            main = access;
    }
    return main;
}

/* Spreads the rows over about `ticks`. */
static Pace even_pace(int32_t rows, int32_t ticks) {
    return (Pace){0, MAX((ticks + rows / 2) / rows, 1), MAX((rows + ticks / 2) / ticks, 1), rows};
}

/* Makes `pace` wait for what the access reads of `source`. The first source sets its rate. */
static bool follow(Pace *pace, const Call *call, const Access *read, const Pace *source) {
    if (!pace->period) {
        int64_t period = (int64_t)source->period * read->reach.scale,
                chunk = (int64_t)source->chunk * read->reach.divisor;
        int64_t common = common_divisor(period, chunk);
        period /= common;
        chunk /= common;
        int64_t grouping = call->row_multiple / common_divisor(chunk, call->row_multiple);
        if (MAX(period, chunk) > MAX_PERIOD / grouping) return false;
        *pace = (Pace){-MAX_TICK, (int32_t)(period * grouping), (int32_t)(chunk * grouping),
                       call->rows};
    }
    if (div_ceil(call->rows, pace->chunk) * pace->period > MAX_TICK) return false;
    for (int32_t begin = 0; begin < call->rows; begin += pace->chunk) {
        RowRange rows = access_rows(read, call->rows, begin, MIN(begin + pace->chunk, call->rows));
        int64_t lag =
            tick_of(source, MAX(rows.end, 1)) - (int64_t)(begin / pace->chunk + 1) * pace->period;
        if (lag > MAX_TICK) return false;
        pace->lag = (int32_t)MAX(pace->lag, lag);
    }
    return true;
}

/* Waits for the earlier tasks of the stage that write what the task reads. */
static bool follow_writers(const Draft *draft, int first, int task, Pace *paces) {
    const Call *call = draft->tasks.items[task].call;
    for (int i = 0; i < call->access_count; i++) {
        const Access *read = &call->accesses[i];
        const Store *store = &draft->stores.items[read->buffer];
        for (int earlier = first; earlier < task && read->kind == ACCESS_READ; earlier++) {
            const Call *writer = draft->tasks.items[earlier].call;
            for (int k = 0; k < writer->access_count; k++) {
                const Access *write = &writer->accesses[k];
                if (write->buffer != read->buffer || !access_writes(write)) continue;
                if (!goes_by_rows(read) || !goes_by_rows(write) || read->pitch != write->pitch ||
                    !access_is_regular(read, store) || !access_is_regular(write, store) ||
                    !follow(&paces[task - first], call, read, &paces[earlier - first]))
                    return false;
            }
        }
    }
    return true;
}

/* For a task that reads only what was there before the stage. */
static Pace leading_pace(const Call *call, int32_t ticks) {
    const Access *read = main_read(call);
    Pace pace = {0}, source = even_pace(read ? read->height : call->rows, ticks);
    if (read && follow(&pace, call, read, &source)) return pace;
    pace = even_pace(call->rows, ticks);
    pace.chunk *= call->row_multiple;
    pace.period *= call->row_multiple;
    return pace;
}

int pace_tasks(const Draft *draft, int first, int most, Pace *paces) {
    const Call *lead = draft->tasks.items[first].call;
    int32_t ticks = main_read(lead) ? main_read(lead)->height : lead->rows;
    int count = 0;
    for (; count < most && first + count < draft->tasks.count; count++) {
        const Task *task = &draft->tasks.items[first + count];
        paces[count] = (Pace){0};
        if (count && (task->begins_stage || draft->options.plain || task->call->rows == 1 ||
                      lead->rows == 1))
            break;
        if (!follow_writers(draft, first, first + count, paces)) break;
        if (!paces[count].period) paces[count] = leading_pace(task->call, ticks);
    }
    return count;
}
