#include "passes/move_channels.h"

#include "passes/rewrite.h"

static Tensor *moved(Builder *b, Tensor *x, ChannelMove move) {
    if (move == CHANNELS_STAY || x->shape.rank < 3) return x;
    return move == CHANNELS_TO_LAST ? build_move_axis(b, x, 1, -1) : build_move_axis(b, x, -1, 1);
}

static void move_input(Rewrite *r, const Port *port, ChannelMove move) {
    const Tensor *old = port->tensor;
    Shape shape = old->shape;
    bool to_last = move == CHANNELS_TO_LAST;
    for (int i = 1, rest = shape.rank - 1; i <= rest; i++)
        shape.dim[i] = old->shape.dim[1 + (to_last ? i : i - 2 + rest) % rest];
    Tensor *x = rewrite_input_as(r, port, old->type, shape, old->quant);
    r->mapped[old->id] = moved(r->b, x, to_last ? CHANNELS_TO_FIRST : CHANNELS_TO_LAST);
}

const Graph *move_channels(Region *region, const Graph *graph, ChannelMove inputs,
                           ChannelMove outputs, Error *error) {
    static const Rewriter rewriter = {0};
    if (inputs == CHANNELS_STAY && outputs == CHANNELS_STAY) return graph;
    Rewrite *r = rewrite_begin(region, graph, &rewriter, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++) {
        if (inputs == CHANNELS_STAY)
            rewrite_input(r, &graph->inputs.items[i]);
        else
            move_input(r, &graph->inputs.items[i], inputs);
    }
    if (!error->failed) rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count && !error->failed; i++) {
        const Port *port = &graph->outputs.items[i];
        rewrite_output(r, port, moved(r->b, rewrite_mapped(r, port->tensor), outputs));
    }
    return error->failed ? NULL : rewrite_finish(r);
}
