#include "exec/exec.h"

#include "exec/workers.h"

Machine *exec_new(Region *region, const Program *program, Error *error) {
    const Target *target = program->options.target;
    if (target->runs_here && !target->runs_here(target)) {
        error_set(error, "this CPU cannot run code for %s\n  use --target host", target->name);
        return NULL;
    }
    Machine *machine = NEW(region, Machine);
    machine->program = program;
    machine->workers = workers_new(region, program);
    machine->arena =
        region_alloc_aligned(region, machine->workers ? workers_arena_bytes(machine->workers)
                                                      : (size_t)program->arena_bytes);
    exec_reset(machine);
    return machine;
}

void exec_reset(Machine *machine) {
    const Program *program = machine->program;
    memcpy(machine->arena, program->initial_state, (size_t)program->state_bytes);
}

static void run_band(void *context, int step, int32_t begin, int32_t end) {
    const Machine *machine = context;
    const Call *call = machine->program->steps.items[step].call;
    if (call->kernel && machine->workers)
        workers_run(machine->workers, step, machine->arena, begin, end);
    else if (call->kernel)
        call->kernel->run(call->params, machine->arena, begin, end);
    if (machine->observe) machine->observe(machine->context, step, begin, end);
}

void exec_feed_rows(Machine *machine, const void *rows, int32_t first, int32_t count) {
    const Program *program = machine->program;
    const Stage *stage = &program->stages.items[0];
    const uint8_t *source = rows;
    for (int32_t row = first; row < first + count; row++, source += program->feed.row_bytes) {
        memcpy(rows_out(machine->arena, program->feed.rows, row), source,
               (size_t)program->feed.row_bytes);
        if ((row + 1) % stage->band == 0)
            program_walk_tick(program, stage, row + 1, run_band, machine);
    }
}

void exec_set_input(Machine *machine, int index, const void *data) {
    const Program *program = machine->program;
    const Edge *input = &program->inputs.items[index];
    if (index == program->feed.input)
        exec_feed_rows(machine, data, 0, program->feed.height);
    else
        memcpy(machine->arena + input->offset, data, (size_t)input->bytes);
}

static void run_stages(void *context) {
    Machine *machine = context;
    program_walk_run(machine->program, machine->arena, run_band, machine);
}

void exec_run(Machine *machine) {
    if (machine->workers)
        workers_attend(machine->workers, run_stages, machine);
    else
        run_stages(machine);
}

const void *exec_output(const Machine *machine, int index) {
    return machine->arena + machine->program->outputs.items[index].offset;
}
