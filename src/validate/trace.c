#include "validate/trace.h"

typedef struct {
    TracedTensor traced;
    uint8_t *values; /* the reference's, for the current sample */
} Pair;

/* By step, the write that is followed and its pair, or NULL. */
typedef struct {
    Machine *machine;
    const Access **writes;
    const char **names; /* of what is written */
    Pair **pairs;
    bool records; /* the plain program records, and the other compares */
} Watch;

/* One that covers a tensor in whole rows, as a piece of a concatenation does not. */
static const Access *whole_write(const Program *program, int step) {
    const Call *call = program->steps.items[step].call;
    for (int i = 0; call->kernel && i < call->access_count; i++) {
        const Access *access = &call->accesses[i];
        if ((access->kind == ACCESS_WRITE || access->kind == ACCESS_RESULT) && access->tensor &&
            (int64_t)access->height * access->bytes == tensor_bytes(access->tensor) &&
            program_repeats(program, step) == 1)
            return access;
    }
    return NULL;
}

/* A dense layer's name is on a reshape of what its kernel writes, which passes may merge away. So
 * a conv that is the last step of a layer stands for that layer's output. `later` holds the layers
 * of the steps that follow, and gains this one's. */
static const char *written_name(Region *region, const Call *call, const Access *write, Map *later) {
    const Layer *last = NULL;
    bool ends_layers = true;
    for (const Origin *o = call->origin; o; o = o->next) {
        const void *key = &o->layer->position;
        const Call *other = map_get_bytes(later, key, sizeof o->layer->position);
        ends_layers &= !other || other == call;
        if (!other) map_put_bytes(region, later, key, sizeof o->layer->position, (void *)call);
        if (!last || o->layer->position > last->position) last = o->layer;
    }
    if (!write || write->tensor->name) return write ? write->tensor->name : NULL;
    Shape shape = write->tensor->shape;
    bool is_dense = call->node && call->node->op == OP_CONV && last && last->output_shape.rank < 4;
    return is_dense && ends_layers && shape_count(shape) == shape_count(last->output_shape) &&
                   shape_last(shape) == shape_last(last->output_shape)
               ? last->output_name
               : NULL;
}

static void observe(void *context, int step, int32_t begin, int32_t end) {
    const Watch *watch = context;
    Pair *pair = watch->pairs[step];
    if (!pair) return;
    const Access *access = watch->writes[step];
    RowRange rows =
        access_rows(access, watch->machine->program->steps.items[step].call->rows, begin, end);
    int32_t count = access->bytes / type_size(access->tensor->type);
    for (int32_t row = rows.first; row < rows.end; row++) {
        const void *written = rows_in(watch->machine->arena, access->view, row);
        uint8_t *recorded =
            pair->values + (int64_t)row * count * type_size(pair->traced.tensor->type);
        if (watch->records)
            memcpy(recorded, written, (size_t)access->bytes);
        else
            difference_add(&pair->traced.difference, (Values){pair->traced.tensor, recorded},
                           (Values){access->tensor, written}, count);
    }
}

static bool watch_open(Region *region, const Program *program, Watch *watch, Error *error) {
    watch->machine = exec_new(region, program, error);
    if (!watch->machine) return false;
    watch->machine->observe = observe;
    watch->machine->context = watch;
    watch->writes = NEW_ARRAY(region, const Access *, program->steps.count);
    watch->pairs = NEW_ARRAY(region, Pair *, program->steps.count);
    watch->names = NEW_ARRAY(region, const char *, program->steps.count);
    Map later = {0};
    for (int i = program->steps.count - 1; i >= 0; i--) {
        watch->writes[i] = whole_write(program, i);
        watch->names[i] =
            written_name(region, program->steps.items[i].call, watch->writes[i], &later);
    }
    return true;
}

static bool same_layout(Shape a, Shape b) {
    return shape_count(a) == shape_count(b) && shape_last(a) == shape_last(b);
}

static void pair_up(Region *region, const Watch *plain, const Watch *compiled, Trace *trace) {
    const Program *program = compiled->machine->program;
    Map by_name = {0};
    for (int i = 0; i < program->steps.count; i++)
        if (compiled->names[i]) map_put(region, &by_name, compiled->names[i], &compiled->writes[i]);
    program = plain->machine->program;
    for (int i = 0; i < program->steps.count; i++) {
        const Tensor *reference = plain->names[i] ? plain->writes[i]->tensor : NULL;
        const Access **twin = reference ? map_get(&by_name, plain->names[i]) : NULL;
        if (!twin || !same_layout((*twin)->tensor->shape, reference->shape)) continue;
        const Origin *origin = program->steps.items[i].call->origin;
        Pair *pair = NEW(region, Pair);
        *pair = (Pair){
            {.name = plain->names[i], .tensor = reference, .layer = origin ? origin->layer : NULL},
            region_alloc(region, 1, (size_t)tensor_bytes(reference))};
        plain->pairs[i] = compiled->pairs[twin - compiled->writes] = pair;
        LIST_PUSH(region, *trace, &pair->traced);
    }
}

bool trace_programs(Region *region, const Program *plain, const Program *compiled,
                    const Batch inputs[2], Trace *trace, Error *error) {
    Watch watches[2] = {{.records = true}, {.records = false}};
    const Program *programs[2] = {plain, compiled};
    Batch outputs[2];
    for (int i = 0; i < 2; i++)
        if (!watch_open(region, programs[i], &watches[i], error) ||
            !batch_new(region, &programs[i]->graph->outputs, 1, &outputs[i], error))
            return false;
    pair_up(region, &watches[0], &watches[1], trace);
    void **in = NEW_ARRAY(region, void *, plain->inputs.count);
    for (int64_t sample = 0; sample < inputs[0].count; sample++)
        for (int i = 0; i < 2; i++) {
            batch_sample(inputs[i], &programs[i]->graph->inputs, sample, in);
            if (inputs[i].restarts && inputs[i].restarts[sample]) exec_reset(watches[i].machine);
            invoke(watches[i].machine, (const void *const *)in, outputs[i].data);
        }
    return true;
}
