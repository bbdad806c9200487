/* --state OUT=IN: an input becomes a state that starts as zeros, and an output its next value. */
#include "base/text.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <string.h>

/* By its name, or else its index. -1 with an error if there is none. */
static int find_port(Region *region, const Ports *ports, const char *what, const char *name,
                     Error *error) {
    for (int i = 0; i < ports->count; i++)
        if (!strcmp(ports->items[i].name, name)) return i;
    Text known = text_new(region);
    for (int i = 0; i < ports->count; i++) {
        if (!strcmp(region_format(region, "%d", i), name)) return i;
        text_format(&known, "%s%d '%.200s' %s", i ? ", " : "", i, ports->items[i].name,
                    tensor_text(region, ports->items[i].tensor));
    }
    error_set(error,
              "--state: there is no %s '%.200s'\n  give OUT=IN by name or index; the %ss are %s",
              what, name, what, ports->count ? known.data : "none");
    return -1;
}

/* Fills in, for each input, the output that feeds it. */
static bool match_ports(Region *region, const Graph *graph, const PassOptions *options,
                        const Port **feeders, Error *error) {
    for (int i = 0; i < options->ties.count; i++) {
        const StateTie *tie = &options->ties.items[i];
        int output = find_port(region, &graph->outputs, "output", tie->output, error);
        int input = find_port(region, &graph->inputs, "input", tie->input, error);
        if (output < 0 || input < 0) return false;
        if (feeders[input]) return FAIL(error, "--state: input '%.200s' is fed twice", tie->input);
        feeders[input] = &graph->outputs.items[output];
        const Tensor *from = feeders[input]->tensor, *to = graph->inputs.items[input].tensor;
        if (!shape_equal(shape_without_ones(from->shape), shape_without_ones(to->shape)) ||
            from->type != to->type || tensor_is_quantized(from) != tensor_is_quantized(to))
            return FAIL(
                error, "--state: output '%.200s' is %s, which does not fit input '%.200s', %s",
                tie->output, tensor_text(region, from), tie->input, tensor_text(region, to));
    }
    return true;
}

/* The output's real value, on the input's scale. */
static Tensor *as_state(Builder *b, Tensor *next, const Tensor *state) {
    if (!quant_equal(next->quant, state->quant))
        next = build_quantize(b, next, state->type, state->quant, false);
    return build_reshape(b, next, state->shape);
}

const Graph *tie_state(Region *region, const Graph *graph, const PassOptions *options,
                       Error *error) {
    if (!options->ties.count) return graph;
    const Port **feeders = NEW_ARRAY(region, const Port *, graph->inputs.count);
    if (!match_ports(region, graph, options, feeders, error)) return NULL;
    Rewrite *r = rewrite_begin(region, graph, NULL, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Tensor *x = graph->inputs.items[i].tensor;
        if (!feeders[i])
            rewrite_input(r, &graph->inputs.items[i]);
        else
            r->mapped[x->id] =
                build_state(r->b, build_filled(r->b, x->type, x->shape, x->quant, x->quant.zero));
    }
    rewrite_nodes(r);
    for (int k = 0; k < graph->outputs.count; k++) {
        const Port *port = &graph->outputs.items[k];
        Tensor *y = rewrite_mapped(r, port->tensor);
        bool tied = false;
        for (int i = 0; i < graph->inputs.count; i++) {
            if (feeders[i] != port) continue;
            Tensor *state = rewrite_mapped(r, graph->inputs.items[i].tensor);
            build_update(r->b, state, as_state(r->b, y, state));
            tied = true;
        }
        if (!tied) rewrite_output(r, port, y);
    }
    if (!r->b->graph->outputs.count)
        error_set(error, "--state: every output would become a state, leaving no result\n"
                         "  name the result once more, with --cut-output-tensors");
    return rewrite_finish(r);
}
