/* A graph's loops. The converter spells them as frames of nodes among the others, or with
 * --control_flow_v2 as While nodes that name two functions. Either becomes a scan. */
#include "formats/tfjs/graph.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <string.h>

/* The node that makes an input, if that is an `op`. */
static Vertex *source_of(GraphReader *g, const Net *net, const Vertex *vertex, size_t input,
                         const char *op) {
    const char *reference = vertex ? tf_reference(vertex, input) : "";
    Vertex *source = *reference ? tf_vertex_named(g, net, reference, &(int){0}) : NULL;
    return source && strcmp(source->op, op) == 0 ? source : NULL;
}

static void enter_frame(GraphReader *g, const Net *net, Map *frames, Vertex *enter) {
    Region *region = g->im->region;
    const json_t *given = tf_attribute(enter, "frame_name", "s");
    const char *name = tf_decoded(region, given);
    Loop *loop = map_get(frames, name);
    if (!loop) {
        map_put(region, frames, name, loop = NEW(region, Loop));
        *loop = (Loop){.vertex = {.name = name, .op = "While", .index = enter->index, .loop = loop},
                       .test = net,
                       .body = net};
    }
    enter->loop = loop;
    enter->place = loop->initial.count;
    enter->is_argument = true;
    LIST_PUSH(region, loop->initial, tf_reference(enter, 0));
    LIST_PUSH(region, loop->next, NULL);
}

static void find_variable(GraphReader *g, const Net *net, Vertex *merge) {
    for (size_t k = 0; k < 2; k++) {
        const Vertex *enter = source_of(g, net, merge, k, "Enter");
        const Vertex *next = source_of(g, net, merge, 1 - k, "NextIteration");
        if (!enter || !next) continue;
        merge->loop = enter->loop;
        merge->place = enter->place;
        merge->is_argument = true;
        merge->loop->next.items[merge->place] = tf_reference(next, 0);
    }
}

static void find_exit(GraphReader *g, const Net *net, Vertex *exit) {
    const Vertex *choice = source_of(g, net, exit, 0, "Switch");
    const Vertex *merge = source_of(g, net, choice, 0, "Merge");
    const Vertex *test = source_of(g, net, choice, 1, "LoopCond");
    if (!merge || !merge->loop || !test) return;
    exit->loop = merge->loop;
    exit->place = merge->place;
    exit->loop->condition = tf_reference(test, 0);
}

void tf_find_frames(GraphReader *g, Net *net) {
    Map frames = {0};
    Vertex *end = net->vertices + net->count;
    for (Vertex *vertex = net->vertices; vertex < end; vertex++)
        if (strcmp(vertex->op, "Enter") == 0) enter_frame(g, net, &frames, vertex);
    for (Vertex *vertex = net->vertices; vertex < end; vertex++)
        if (strcmp(vertex->op, "Merge") == 0) find_variable(g, net, vertex);
    for (Vertex *vertex = net->vertices; vertex < end; vertex++)
        if (strcmp(vertex->op, "Exit") == 0) find_exit(g, net, vertex);
}

static const char *result_of(const Net *net, int place) {
    const json_t *all = json_object_get(json_object_get(net->function, "signature"), "outputArg");
    const char *name = json_text_at(json_array_get(all, (size_t)place), "name", "");
    return json_text_at(json_object_get(net->function, "ret"), name, "");
}

static const Net *function_under(GraphReader *g, const Vertex *vertex, const char *attribute) {
    const char *name = json_text_at(tf_attribute(vertex, attribute, "func"), "name", "");
    const Net *net = map_get(&g->functions, name);
    if (!net)
        error_set(g->im->error, "the file has no function '%s'", printable(g->im->region, name));
    return net;
}

const Loop *tf_loop_of_functions(GraphReader *g, const Vertex *vertex, int count) {
    Region *region = g->im->region;
    Loop *loop = NEW(region, Loop);
    loop->test = function_under(g, vertex, "cond");
    loop->body = function_under(g, vertex, "body");
    if (!loop->test || !loop->body) return NULL;
    loop->condition = result_of(loop->test, 0);
    for (int i = 0; i < count; i++) {
        LIST_PUSH(region, loop->initial, tf_reference(vertex, (size_t)i));
        LIST_PUSH(region, loop->next, result_of(loop->body, i));
    }
    return loop;
}

/* Whether the body hands the value on as it came. */
static bool stays(GraphReader *g, const Loop *loop, int place) {
    const char *reference = loop->next.items[place];
    while (reference && tf_spend(g, 1)) {
        const Vertex *vertex = tf_vertex_named(g, loop->body, reference, &(int){0});
        if (!vertex) return false;
        if (vertex->is_argument) return vertex->place == place;
        if (!has_word("Identity Switch", vertex->op)) return false;
        reference = tf_reference(vertex, 0);
    }
    return true;
}

static Scope inner_scope(const Scope *outer, const Loop *loop, const Net *net,
                         const Operand *arguments, bool *needed) {
    return (Scope){.g = outer->g,
                   .net = net,
                   .b = outer->b,
                   .depth = outer->depth + 1,
                   .loop = loop,
                   .arguments = arguments,
                   .needed = needed};
}

/* Runs only what the condition depends on, which folds, until it fails. */
static int64_t count_trips(const Scope *outer, const Loop *loop, Operands initial,
                           const LoopVariable *variables) {
    Builder *b = outer->b;
    size_t count = (size_t)initial.count, bytes = count * sizeof(Operand);
    Operand *values = region_copy(b->region, initial.items, bytes);
    Operand *next = region_copy(b->region, initial.items, bytes);
    bool *needed = NEW_ARRAY(b->region, bool, count), *done = NEW_ARRAY(b->region, bool, count);
    for (int64_t trips = 0;; trips++) {
        Scope test = inner_scope(outer, loop, loop->test, values, needed);
        if (!loop_goes_on(b, operand_tensor(b, tf_evaluate(&test, loop->condition)), trips))
            return trips;
        Scope body = inner_scope(outer, loop, loop->body, values, needed);
        memset(done, 0, count);
        for (bool grew = true; grew && tf_spend(outer->g, 1 + initial.count / 16);) {
            grew = false;
            for (size_t i = 0; i < count; i++) {
                if (!needed[i] || done[i] || !variables[i].is_carried) continue;
                next[i] = tf_evaluate(&body, loop->next.items[i]);
                grew = done[i] = true;
            }
        }
        memcpy(values, next, bytes);
    }
}

Operands tf_run_loop(const Scope *outer, const Loop *loop, Operands initial, Layer *row) {
    Builder *b = outer->b;
    int count = initial.count;
    if (outer->depth == LIMIT_NESTING)
        builder_fail(b, "loops nest deeper than the limit of %d", LIMIT_NESTING);
    if (!count) builder_fail(b, "it has no inputs");
    if (!loop || builder_failed(b)) return (Operands){0};
    LoopVariable *variables = NEW_ARRAY(b->region, LoopVariable, count);
    for (int i = 0; i < count; i++)
        variables[i] =
            (LoopVariable){.initial = initial.items[i], .is_carried = !stays(outer->g, loop, i)};
    int64_t trips = count_trips(outer, loop, initial, variables);
    if (builder_failed(b)) return (Operands){0};
    if (!trips) return initial;

    Scan *scan = scan_begin(b, trips, false);
    Operand *inside = NEW_ARRAY(b->region, Operand, count);
    for (int i = 0; i < count; i++) {
        loop_enter(scan, &variables[i]);
        inside[i] = variables[i].inside;
    }
    Scope body = inner_scope(outer, loop, loop->body, inside, NEW_ARRAY(b->region, bool, count));
    body.b = scan_body(scan);
    body.row = row;
    body.repeats = trips;
    for (int i = 0; i < count && !builder_failed(b); i++)
        if (variables[i].is_carried) variables[i].next = tf_evaluate(&body, loop->next.items[i]);
    loop_close(b, scan, trips, variables, count);
    Operands last = {0};
    for (int i = 0; i < count; i++) LIST_PUSH(b->region, last, variables[i].last);
    return last;
}
