#include "report/page_data.h"

#include "base/arithmetic.h"
#include "report/figures.h"

#include <math.h>
#include <string.h>

static void push_number(Report *report, json_t *list, int64_t number) {
    report_push(report, list, json_integer(number));
}

static void add_edge(Report *report, json_t *edges, int from, int to) {
    if (from < 0 || from == to) return;
    json_t *edge = report_push(report, edges, json_array());
    push_number(report, edge, from);
    push_number(report, edge, to);
}

/* Vertices are numbered through the layers, the inputs and the outputs. A node that belongs to no
 * layer passes its input's vertex on. */
static void put_graph(Report *report, json_t *data, const Model *model) {
    const Graph *graph = model->graph;
    json_t *ports = put_list(report, data, "ports");
    json_t *edges = put_list(report, data, "edges");
    int *vertex = NEW_ARRAY(report->region, int, graph->tensors.count), next = model->layers.count;
    for (int i = 0; i < graph->tensors.count; i++) vertex[i] = -1;
    for (int i = 0; i < graph->inputs.count; i++) {
        report_push(report, ports, report_port(report, &graph->inputs.items[i]));
        vertex[graph->inputs.items[i].tensor->id] = next++;
    }
    put_count(report, data, "input_count", graph->inputs.count);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        int own = node->origin ? node->origin->layer->position : -1;
        bool reads_data = false;
        for (int i = 0; i < node->input_count; i++) {
            int from = tensor_is_fixed(node->inputs[i]) ? -1 : vertex[node->inputs[i]->id];
            if (own < 0) own = from;
            reads_data |= from >= 0;
            add_edge(report, edges, from, own);
        }
        for (int i = 0; reads_data && i < node->output_count; i++)
            vertex[node->outputs[i]->id] = own;
    }
    for (int i = 0; i < graph->outputs.count; i++, next++) {
        const Port *port = &graph->outputs.items[i];
        report_push(report, ports, report_port(report, port));
        if (!tensor_is_fixed(port->tensor)) add_edge(report, edges, vertex[port->tensor->id], next);
    }
}

/* Rows live and die one by one, so a buffer is drawn as strips of addresses, each with the first
 * and last time that it is touched. Time counts steps, and a stage's calls share its steps evenly.
 */
enum { ARENA_STRIPS = 160 };

typedef struct {
    double first, last;
} Life;

typedef struct {
    Life *strips;
    int count;
    int32_t strip_bytes;
    bool in_loop;
    int row; /* of the step that first writes it, or -1 */
} Trace;

typedef struct {
    const Model *model;
    const Program *program;
    Trace *traces;         /* by buffer */
    int *stage_of;         /* by step */
    bool *repeats;         /* by step */
    int64_t *calls, *done; /* by stage */
} Replay;

static void count_call(void *context, int step, int32_t begin, int32_t end) {
    (void)begin, (void)end;
    const Replay *replay = context;
    replay->calls[replay->stage_of[step]]++;
}

static void touch(Trace *trace, int64_t first, int64_t end, Life life) {
    int64_t last = MIN((end - 1) / trace->strip_bytes, trace->count - 1);
    for (int64_t i = first / trace->strip_bytes; i <= last; i++)
        trace->strips[i] =
            (Life){MIN(trace->strips[i].first, life.first), MAX(trace->strips[i].last, life.last)};
}

static void trace_call(void *context, int index, int32_t begin, int32_t end) {
    const Replay *replay = context;
    const Step *step = &replay->program->steps.items[index];
    int s = replay->stage_of[index];
    const Stage *stage = &replay->program->stages.items[s];
    double share = (double)stage->count / (double)replay->calls[s];
    double now = stage->first + share * (double)replay->done[s]++;
    for (int i = 0; i < step->call->access_count; i++) {
        const Access *access = &step->call->accesses[i];
        const Buffer *buffer = &replay->program->buffers.items[access->buffer];
        Trace *trace = &replay->traces[access->buffer];
        RowRange rows = access_rows(access, step->call->rows, begin, end);
        if (rows.first >= rows.end) continue;
        if (trace->row < 0 && access_writes(access)) trace->row = step_row(replay->model, step);
        trace->in_loop |= replay->repeats[index];
        Life life = {now, now + share};
        if (buffer->slots || !buffer->tensor)
            touch(trace, 0, buffer->bytes, life);
        else
            touch(trace, access->offset + (int64_t)rows.first * access->pitch,
                  access->offset + (int64_t)(rows.end - 1) * access->pitch + access->bytes, life);
    }
}

static const Trace *trace_buffers(Region *region, const Model *model, const Program *program) {
    Replay replay = {model,
                     program,
                     NEW_ARRAY(region, Trace, program->buffers.count),
                     NEW_ARRAY(region, int, program->steps.count),
                     NEW_ARRAY(region, bool, program->steps.count),
                     NEW_ARRAY(region, int64_t, program->stages.count),
                     NEW_ARRAY(region, int64_t, program->stages.count)};
    for (int s = 0; s < program->stages.count; s++) {
        const Stage *stage = &program->stages.items[s];
        for (int i = stage->first; i < stage->first + stage->count; i++) {
            replay.stage_of[i] = s;
            replay.repeats[i] = program_repeats(program, i) > 1;
        }
    }
    for (int i = 0; i < program->buffers.count; i++) {
        Trace *trace = &replay.traces[i];
        int64_t bytes = MAX(program->buffers.items[i].bytes, 1);
        /* A power of two, as rows so often are. */
        for (trace->strip_bytes = 1;
             (int64_t)trace->strip_bytes * ARENA_STRIPS < program->arena_bytes;)
            trace->strip_bytes *= 2;
        trace->count = (int)div_ceil(bytes, trace->strip_bytes);
        trace->strips = NEW_ARRAY(region, Life, trace->count);
        trace->row = -1;
        for (int k = 0; k < trace->count; k++) trace->strips[k] = (Life){INFINITY, -INFINITY};
    }
    program_walk(program, count_call, &replay);
    program_walk(program, trace_call, &replay);
    return replay.traces;
}

static Life strip_life(const Program *program, const Buffer *buffer, const Trace *trace,
                       int strip) {
    Life life = trace->strips[strip];
    if (trace->in_loop || buffer->first_step < 0) life.first = MAX(buffer->first_step, 0);
    if (trace->in_loop || buffer->last_step >= program->steps.count)
        life.last = MIN(buffer->last_step + 1, program->steps.count);
    return life;
}

/* Each is [first address, end address, first time, last time]. Neighbours that agree are joined. */
static void put_strips(Report *report, json_t *entry, const Program *program, const Buffer *buffer,
                       const Trace *trace) {
    json_t *strips = put_list(report, entry, "strips");
    for (int first = 0, end; first < trace->count; first = end) {
        Life life = strip_life(program, buffer, trace, first);
        for (end = first + 1; end < trace->count; end++) {
            Life next = strip_life(program, buffer, trace, end);
            if (next.first != life.first || next.last != life.last) break;
        }
        if (life.first >= life.last) continue;
        json_t *strip = report_push(report, strips, json_array());
        push_number(report, strip, buffer->offset + (int64_t)first * trace->strip_bytes);
        push_number(report, strip,
                    buffer->offset + MIN((int64_t)end * trace->strip_bytes, buffer->bytes));
        report_push(report, strip, report_real(life.first));
        report_push(report, strip, report_real(life.last));
    }
}

static const char *buffer_kind(const Program *program, const Buffer *buffer) {
    if (!buffer->tensor) return "scratch";
    if (buffer->tensor->role == ROLE_STATE) return "state";
    if (buffer->first_step < 0) return "input";
    if (buffer->last_step >= program->steps.count) return "output";
    return buffer->slots ? "ring" : "tensor";
}

static void put_arena(Report *report, json_t *data, const Model *model, const Program *program) {
    const Trace *traces = trace_buffers(report->region, model, program);
    json_t *buffers = put_list(report, data, "buffers");
    for (int i = 0; i < program->buffers.count; i++) {
        const Buffer *buffer = &program->buffers.items[i];
        json_t *entry = report_push(report, buffers, json_object());
        report_put(report, entry, "kind", json_string(buffer_kind(program, buffer)));
        report_put(report, entry, "name",
                   report_string(report, buffer->tensor ? buffer->tensor->name : NULL));
        put_count(report, entry, "layer", traces[i].row);
        put_count(report, entry, "offset", buffer->offset);
        put_count(report, entry, "bytes", buffer->bytes);
        put_strips(report, entry, program, buffer, &traces[i]);
    }
    json_t *steps = put_list(report, data, "step_layers");
    for (int i = 0; i < program->steps.count; i++)
        push_number(report, steps, step_row(model, &program->steps.items[i]));
    json_t *stages = put_list(report, data, "stages");
    for (int s = 0; s < program->stages.count; s++) {
        const Stage *stage = &program->stages.items[s];
        if (!stage->count) continue;
        json_t *entry = report_push(report, stages, json_object());
        put_count(report, entry, "first", stage->first);
        put_count(report, entry, "count", stage->count);
        put_count(report, entry, "live_bytes", stage->live_bytes);
    }
}

const char *page_data(Report *report, const Model *model, const Program *program) {
    json_t *data = json_hold(report->region, json_object());
    if (json_object_update(data, report->json)) region_exhausted(report->region);
    if (program) {
        put_graph(report, data, model);
        put_arena(report, data, model, program);
    }
    /* Only strings can hold a '<', and without one nothing can end the script or open a comment. */
    Text safe = text_new(report->region);
    for (const char *json = json_as_text(report->region, data, JSON_COMPACT); *json;) {
        size_t length = strcspn(json, "<");
        text_append(&safe, json, length);
        if (json[length]) text_add(&safe, "\\u003c");
        json += length + (json[length] != 0);
    }
    return safe.data;
}
