/* Loops. A converter writes a recurrent layer as a while loop with a counter, which fills a list or
 * a tensor one entry at a time. Here that becomes a scan, in three steps:
 *
 * 1. What depends on none of the loop's variables is built once, ahead of it.
 * 2. What depends only on counters is folded trip by trip. That gives the number of trips, and the
 *    progression of each index.
 * 3. The body is built as a scan's. A variable that it fills is a buffer: the scan collects the
 *    entries, and carries only the latest.
 *
 * If the buffers do not work out, they are carried whole. If there is no such scan either, as when
 * a shape changes from trip to trip, the loop is written out. */
#include "base/text.h"
#include "formats/coreml/mil/operators.h"

#include <string.h>

enum { LARGEST_COUNTER = LIMIT_RANK }; /* elements of what is folded on each trip */

/* The values that something has taken: while `is_regular`, first + trip * step. */
typedef struct Progression {
    const struct Loop *loop;
    int64_t seen;
    double first, step;
    bool is_regular;
    Variable latest;
} Progression;

typedef struct Loop {
    Op *op;
    MilLoop given;
    int count;     /* of its variables */
    Scope ahead;   /* has what does not vary */
    MilBlock body; /* the rest */
    int64_t trips;
    Variable *last_counters;
    Progression *of_variables, *of_operations;
    Scan *scan;
} Loop;

typedef struct Buffer {
    const Loop *loop;
    const Variable *initial;
    const Progression *written, *read;
    Tensor *entry, *before;      /* this trip's, and what the scan carries */
    struct Buffer *once_written; /* marks the variable after the write; NULL in that mark */
} Buffer;

static bool has_failed(const Loop *loop) {
    return loop->op->blocked || builder_failed(loop->op->b);
}

static void bind_inputs(Scope *scope, const MilBlock *block, const Variable *variables) {
    for (int i = 0; i < block->inputs.count; i++)
        scope_set(scope, block->inputs.items[i].name, variables[i]);
}

/* Whether all that an operation reads can be had. */
typedef struct {
    const Scope *scope;
    const MilOperation *operation;
    bool is_ready;
} Check;

static bool is_counter(const Variable *variable) {
    const Tensor *x = variable->blob.value.tensor;
    return x && tensor_is_fixed(x) && tensor_count(x) <= LARGEST_COUNTER && !variable->only_shape &&
           variable->blob.value.kind == MASKED_NOT;
}

static void check_read(void *check, const char *name) {
    Check *c = check;
    const Variable *variable = scope_lookup(c->scope, name);
    const MilOperator *row = c->operation->row;
    c->scope->run->work_left--;
    if (!variable || variable->texts.count) return;
    c->is_ready &= !variable->blob.failed &&
                   (!c->scope->counts || is_counter(variable) ||
                    (row && row->masked == MASKED_MEASURES && variable->blob.value.tensor));
}

static bool is_ready(const Scope *scope, const MilOperation *operation) {
    Check check = {scope, operation, operation->outputs.count && !operation->blocks.count};
    scope->run->work_left--;
    if (check.is_ready) mil_visit_reads(operation, check_read, &check);
    return check.is_ready;
}

static bool is_new(const Scope *scope, const MilOperation *operation) {
    for (int i = 0; i < operation->outputs.count; i++)
        if (scope_lookup(scope, operation->outputs.items[i].name)) return false;
    return true;
}

static void build_ahead(Loop *loop) {
    const MilBlock *body = loop->given.body;
    Scope varying = scope_within(&loop->ahead);
    loop->body = (MilBlock){.inputs = body->inputs, .outputs = body->outputs};
    for (int i = 0; i < loop->count; i++)
        scope_set(&varying, body->inputs.items[i].name, failed_variable);
    for (int i = 0; i < body->operations.count && loop->ahead.run->work_left >= 0; i++) {
        MilOperation *operation = body->operations.items[i];
        if (is_ready(&varying, operation) && is_new(&varying, operation)) {
            loop->op->blocked |= !mil_run(&loop->ahead, operation);
        } else {
            mil_fail_outputs(&varying, operation);
            LIST_PUSH(loop->op->b->region, loop->body.operations, operation);
        }
    }
}

static void note(const Loop *loop, Progression *p, const Variable *variable) {
    if (!is_counter(variable) || tensor_count(variable->blob.value.tensor) != 1) return;
    double value = tensor_real(variable->blob.value.tensor, 0);
    if (!p->seen) *p = (Progression){loop, 0, value, 0, true, *variable};
    if (p->seen == 1) p->step = value - p->first;
    p->is_regular &= value == p->first + (double)p->seen++ * p->step;
}

static const Progression *if_regular(const Loop *loop, const Progression *p) {
    return p->seen == loop->trips && p->is_regular ? p : NULL;
}

/* Runs those operations that read only counters. */
static void fold_block(const Loop *loop, Scope *scope, const MilBlock *block, Progression *notes) {
    for (int i = 0; i < block->operations.count && !has_failed(loop); i++) {
        const MilOperation *operation = block->operations.items[i];
        if (!is_ready(scope, operation) || !mil_run(scope, operation))
            mil_fail_outputs(scope, operation);
        else if (notes && operation->outputs.count == 1)
            note(loop, &notes[i], scope_lookup(scope, operation->outputs.items[0].name));
    }
}

/* The test's result: 0, 1, or -1 if it is not known. */
static int verdict(const Scope *scope, const MilBlock *test) {
    const Variable *holds =
        test->outputs.count == 1 ? scope_lookup(scope, test->outputs.items[0]) : NULL;
    if (!holds || !is_counter(holds) || tensor_count(holds->blob.value.tensor) != 1) return -1;
    return tensor_real(holds->blob.value.tensor, 0) != 0;
}

/* A variable that is no counter keeps its shape, or else there is no scan. */
static Variable while_counting(const Variable *variable, const Variable *initial) {
    if (variable && is_counter(variable)) return *variable;
    return (Variable){.blob = initial->blob, .only_shape = true};
}

/* False if the counters do not decide it. */
static bool count_trips(Loop *loop) {
    Region *region = loop->op->b->region;
    const MilBlock *test = loop->given.test, *body = &loop->body;
    const Variable *initial = loop->given.variables;
    Variable *now = loop->last_counters = NEW_ARRAY(region, Variable, loop->count + 1);
    Scope testing = scope_within(&loop->ahead), stepping = testing;
    testing.counts = stepping.counts = true;
    loop->of_variables = NEW_ARRAY(region, Progression, loop->count + 1);
    loop->of_operations = NEW_ARRAY(region, Progression, body->operations.count + 1);
    for (int i = 0; i < loop->count; i++) now[i] = while_counting(&initial[i], &initial[i]);
    for (; loop->trips < loop->given.most_trips; loop->trips++) {
        if (has_failed(loop) || !run_afford(testing.run, OPERATION_WORK + loop->count))
            return false;
        if (test) {
            bind_inputs(&testing, test, now);
            fold_block(loop, &testing, test, NULL);
            if (verdict(&testing, test) != 1)
                return !has_failed(loop) && verdict(&testing, test) == 0;
        }
        for (int i = 0; i < loop->count; i++) note(loop, &loop->of_variables[i], &now[i]);
        bind_inputs(&stepping, body, now);
        fold_block(loop, &stepping, body, loop->of_operations);
        for (int i = 0; i < loop->count; i++)
            now[i] = while_counting(scope_lookup(&stepping, body->outputs.items[i]), &initial[i]);
    }
    return !has_failed(loop);
}

static bool is_write(const char *type) {
    return !strcmp(type, "scatter") || !strcmp(type, "list_write");
}

/* Whether the body writes entries of that variable, or of a copy or a cast of it. */
static bool is_filled(const Loop *loop, const char *name) {
    Region *region = loop->op->b->region;
    Map names = {0};
    map_put(region, &names, name, &names);
    for (int i = 0; i < loop->body.operations.count && loop->ahead.run->work_left >= 0; i++) {
        const MilOperation *operation = loop->body.operations.items[i];
        bool passes = operation->row && operation->row->masked == MASKED_PASSES;
        loop->ahead.run->work_left -= 1 + operation->arguments.count;
        for (int k = 0; k < operation->arguments.count; k++) {
            const MilArgument *argument = &operation->arguments.items[k];
            const char *variable = argument->bindings.items[0].variable;
            if (!variable || !map_get(&names, variable)) continue;
            if (is_write(operation->type) && has_word("data ls", argument->parameter)) return true;
            if (passes && operation->outputs.count)
                map_put(region, &names, operation->outputs.items[0].name, &names);
        }
    }
    return false;
}

/* An index that stays, or goes on by one each trip. NULL for any other. */
static const Progression *index_progression(const Loop *loop, const Variable *index) {
    const Progression *p = index->progression;
    if (is_counter(index)) {
        Progression *constant = NEW(loop->op->b->region, Progression);
        note(loop, constant, index);
        p = constant;
    }
    bool fits = p && p->loop == loop && fabs(p->step) == (p->step != 0) && p->first >= 0 &&
                p->first <= LIMIT_TRIPS && p->first == trunc(p->first);
    return fits ? p : NULL;
}

static Tensor *initial_entries(const Buffer *buffer, double first, int64_t count, double step) {
    Builder *b = buffer->loop->op->b;
    return build_slice(b, blob_logical(b, &buffer->initial->blob), 0, (int64_t)first, count,
                       (int64_t)step);
}

static Tensor *read_buffer(Op *op, Buffer *buffer, const Progression *at, Shape index) {
    Builder *outer = buffer->loop->op->b;
    if (buffer->read && (buffer->read->first != at->first || buffer->read->step != at->step))
        return builder_fail(op->b, "the loop reads its buffer at two places");
    if (!buffer->read)
        buffer->before = scan_carry(
            buffer->loop->scan, build_squeeze(outer, initial_entries(buffer, at->first, 1, 1), 0));
    buffer->read = at;
    return build_reshape(op->b, buffer->before,
                         builder_splice(op->b, buffer->before->shape, 0, 0, index));
}

static Tensor *write_buffer(Op *op, Buffer *buffer, const Progression *at, bool is_list) {
    Builder *b = op->b;
    const Loop *loop = buffer->loop;
    bool adds = !is_list && attr_choice(op->a, "mode", "add update") == 0;
    if (buffer->written || (adds && at->step == 0))
        return builder_fail(b, "the loop writes an entry of its buffer twice");
    Tensor *entry = mil_tensor(op, is_list ? "value" : "updates");
    if (!is_list) {
        Shape whole = blob_logical(loop->op->b, &buffer->initial->blob)->shape;
        entry = build_reshape(b, entry, builder_splice(b, whole, 0, 1, (Shape){0}));
    }
    Tensor *under = adds ? initial_entries(buffer, at->first, loop->trips, at->step) : NULL;
    if (under && !tensor_is_all(under, 0))
        entry = build_add(b, entry, scan_slice(loop->scan, under));
    buffer->written = at;
    buffer->entry = entry;
    op->outputs[0].buffer = buffer->once_written;
    return NULL;
}

/* A copy does, and so does a cast between float16 and float32. */
static bool passes_buffer(Op *op) {
    if (op->row->masked != MASKED_PASSES || op->output_count != 1) return false;
    const Buffer *buffer = mil_variable(op, "x")->buffer;
    Type stated = mil_type(op->b, op->source->outputs.items[0].type.element);
    return buffer && buffer->initial->blob.value.tensor->type == stated;
}

/* An error here only makes the loop carry its buffers whole. */
Tensor *mil_use_buffer(Op *op) {
    const char *type = op->row->type;
    bool is_list = starts_with(type, "list_");
    if (passes_buffer(op)) return op->outputs[0] = *mil_variable(op, "x"), NULL;
    Buffer *buffer = mil_variable(op, is_list ? "ls" : is_write(type) ? "data" : "x")->buffer;
    if (!buffer || !buffer->once_written || op->b != scan_body(buffer->loop->scan))
        return builder_fail(op->b, "the loop uses its buffer as a whole");
    if (op->row->masked == MASKED_MEASURES)
        return build_sizes(op->b, TYPE_I32,
                           blob_logical(buffer->loop->op->b, &buffer->initial->blob)->shape);
    const char *index = is_list ? "index" : "indices";
    const Progression *at = index_progression(buffer->loop, mil_variable(op, index));
    attr_settle(op->a, "axis=0 batch_dims=0");
    if (!at || !has_word("gather scatter list_read list_write", type))
        return builder_fail(op->b, "the loop uses its buffer out of order");
    if (is_write(type)) return write_buffer(op, buffer, at, is_list);
    return read_buffer(op, buffer, at, is_list ? (Shape){0} : mil_tensor(op, index)->shape);
}

static Variable new_buffer(const Loop *loop, const Variable *initial) {
    Buffer *pair = NEW_ARRAY(loop->op->b->region, Buffer, 2);
    pair[0] = (Buffer){.loop = loop, .initial = initial, .once_written = pair + 1};
    pair[1] = (Buffer){.loop = loop, .initial = initial};
    return (Variable){.buffer = pair};
}

/* A trip may read only what the one before it wrote. */
static void close_buffer(const Loop *loop, Buffer *buffer, const Variable *next) {
    Builder *b = loop->op->b;
    const Progression *written = buffer->written, *read = buffer->read;
    if (next->buffer != buffer->once_written || !written ||
        (read && (read->step != written->step || read->first != written->first - written->step))) {
        builder_fail(b, "the loop uses its buffer out of order");
        return;
    }
    const Tensor *entry = buffer->entry;
    if (!read && written->step == 0)
        buffer->before =
            scan_carry(loop->scan, build_filled(b, entry->type, entry->shape, NO_QUANT, 0));
    if (buffer->before) scan_next(loop->scan, buffer->before, buffer->entry);
    if (written->step != 0) scan_collect(loop->scan, buffer->entry);
}

static Variable filled_buffer(const Loop *loop, const Buffer *buffer) {
    Builder *b = loop->op->b;
    const Progression *at = buffer->written;
    Tensor *entries = at->step == 0 ? build_expand_dims(b, scan_last(loop->scan, buffer->before), 0)
                                    : scan_stack(loop->scan, buffer->entry);
    if (at->step < 0) entries = build_reverse(b, entries, 0);
    int64_t first = (int64_t)at->first - (at->step < 0 ? loop->trips - 1 : 0);
    Variable whole = *buffer->initial;
    whole.blob = (Blob){.value.tensor = blob_logical(b, &whole.blob)};
    Tensor *x = mil_list_for(b, &whole, buffer->entry, first + entries->shape.dim[0]);
    return (Variable){.blob.value.tensor = mil_replace(b, x, 0, first, entries),
                      .list_grows = whole.list_grows};
}

static Tensor *tensor_in(Builder *b, const Variable *variable) {
    if (variable->blob.value.tensor && variable->blob.value.kind == MASKED_NOT)
        return blob_logical(b, &variable->blob);
    return builder_fail(b, "a variable of the loop is no tensor");
}

static Variable enter_scan(const Loop *loop, int index, bool with_buffers) {
    const Variable *initial = &loop->given.variables[index];
    Tensor *x = tensor_in(loop->op->b, initial);
    if (with_buffers && x->shape.rank && is_filled(loop, loop->body.inputs.items[index].name))
        return new_buffer(loop, initial);
    return (Variable){.blob.value.tensor = scan_carry(loop->scan, x),
                      .list_grows = initial->list_grows,
                      .progression = if_regular(loop, &loop->of_variables[index])};
}

/* What was the same on every trip is a constant, which may decide a branch. */
static bool run_in_scan(const Loop *loop, Scope *scope) {
    for (int i = 0; i < loop->body.operations.count; i++) {
        const MilOperation *operation = loop->body.operations.items[i];
        const Progression *p = if_regular(loop, &loop->of_operations[i]);
        if (p && p->step == 0)
            scope_set(scope, operation->outputs.items[0].name, p->latest);
        else if (!mil_run(scope, operation))
            return false;
        else if (p)
            scope_lookup(scope, operation->outputs.items[0].name)->progression = p;
    }
    return true;
}

static void build_scan(Loop *loop, bool with_buffers) {
    Op *op = loop->op;
    loop->scan = scan_begin(op->b, loop->trips, false);
    Scope scope = scope_within(&loop->ahead);
    scope.b = scan_body(loop->scan);
    scope.repeats = size_mul(scope.repeats, loop->trips);
    Variable *inside = NEW_ARRAY(op->b->region, Variable, loop->count + 1);
    for (int i = 0; i < loop->count; i++) inside[i] = enter_scan(loop, i, with_buffers);
    bind_inputs(&scope, &loop->body, inside);
    op->blocked |= has_failed(loop) || !run_in_scan(loop, &scope);
    const Variable *next = op->blocked ? NULL : mil_results(op, &scope, &loop->body, loop->count);
    for (int i = 0; next && i < loop->count; i++) {
        if (inside[i].buffer)
            close_buffer(loop, inside[i].buffer, &next[i]);
        else
            scan_next(loop->scan, inside[i].blob.value.tensor, tensor_in(scope.b, &next[i]));
    }
    if (!has_failed(loop)) scan_end(loop->scan);
    for (int i = 0; i < loop->count && !has_failed(loop); i++) {
        if (inside[i].buffer)
            inside[i] = filled_buffer(loop, inside[i].buffer);
        else if (is_counter(&loop->last_counters[i]))
            inside[i] = loop->last_counters[i];
        else
            inside[i].blob.value.tensor = scan_last(loop->scan, inside[i].blob.value.tensor);
        inside[i].progression = NULL;
    }
    if (!has_failed(loop))
        memcpy(loop->given.variables, inside, (size_t)loop->count * sizeof *inside);
}

static void write_out(const Loop *loop) {
    Op *op = loop->op;
    const MilBlock *test = loop->given.test;
    Variable *now = loop->given.variables;
    for (int64_t trip = 0; trip < loop->given.most_trips; trip++) {
        Scope testing = scope_within(&loop->ahead), stepping = testing;
        if (!run_afford(testing.run, (int64_t)OPERATION_WORK * (1 + loop->count))) return;
        if (test) {
            bind_inputs(&testing, test, now);
            op->blocked |= !mil_run_all(&testing, test);
            if (!op->blocked && verdict(&testing, test) < 0)
                builder_fail(op->b, "its number of trips depends on run-time data\n"
                                    "  fix the input that decides it: --input-value NAME=VALUE");
            if (verdict(&testing, test) != 1) return;
        }
        bind_inputs(&stepping, &loop->body, now);
        op->blocked |= !mil_run_all(&stepping, &loop->body);
        const Variable *next = mil_results(op, &stepping, &loop->body, loop->count);
        if (!next) return;
        memcpy(now, next, (size_t)loop->count * sizeof *now);
    }
}

void mil_loop(Op *op, const MilLoop *given) {
    Importer *im = op->im;
    Loop *loop = NEW(im->region, Loop);
    *loop = (Loop){op, *given, given->body->inputs.count, .ahead = scope_within(op->scope)};
    if (given->body->outputs.count != loop->count) {
        builder_fail(op->b, "its body does not give its %d variables", loop->count);
        return;
    }
    build_ahead(loop);
    if (has_failed(loop)) return;
    int blockers = im->blockers.count, layers = im->model->layers.count;
    bool scans = count_trips(loop) && loop->trips > 1;
    for (int attempt = 0; attempt < 2; attempt++) {
        if (scans) build_scan(loop, attempt == 0);
        if (scans && !has_failed(loop)) return;
        im->blockers.count = blockers;
        im->model->layers.count = layers;
        op->blocked = false;
        error_clear(im->error);
    }
    write_out(loop);
}
