#include "passes/move_channels.h"

#include "ops/table.h"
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

/* With a move for each input, and then for each output. */
static const Graph *move_each(Region *region, const Graph *graph, const ChannelMove *moves,
                              Error *error) {
    bool any = false;
    for (int i = 0; i < graph->inputs.count + graph->outputs.count; i++)
        any |= moves[i] != CHANNELS_STAY;
    if (!any) return graph;
    Rewrite *r = rewrite_begin(region, graph, NULL, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++, moves++) {
        if (*moves == CHANNELS_STAY)
            rewrite_input(r, &graph->inputs.items[i]);
        else
            move_input(r, &graph->inputs.items[i], *moves);
    }
    if (!error->failed) rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count && !error->failed; i++, moves++) {
        const Port *port = &graph->outputs.items[i];
        rewrite_output(r, port, moved(r->b, rewrite_mapped(r, port->tensor), *moves));
    }
    return error->failed ? NULL : rewrite_finish(r);
}

const Graph *move_channels(Region *region, const Graph *graph, ChannelMove inputs,
                           ChannelMove outputs, Error *error) {
    int count = graph->inputs.count + graph->outputs.count;
    ChannelMove *moves = NEW_ARRAY(region, ChannelMove, count);
    for (int i = 0; i < count; i++) moves[i] = i < graph->inputs.count ? inputs : outputs;
    return move_each(region, graph, moves, error);
}

static bool is_spatial(const Node *node) {
    return operator_of(node->op)->traits & OP_SPATIAL;
}

static bool is_picture(Shape shape) {
    return shape.dim[1] <= 4 && shape.dim[2] > 4 && shape.dim[3] > 4;
}

/* Whether the first layer to read it finds its channels on axis 1. A picture whose pixels are first
 * regrouped counts too, unless that layer takes the last axis for the channels. */
static bool is_read_channels_first(Region *region, const Graph *graph, const Tensor *input) {
    bool *derived = NEW_ARRAY(region, bool, graph->tensors.count);
    derived[input->id] = true;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        bool reads = false;
        for (int i = 0; i < node->input_count; i++)
            reads |= !tensor_is_fixed(node->inputs[i]) && derived[node->inputs[i]->id];
        derived[node->outputs[0]->id] = reads;
        if (!reads || !is_spatial(node)) continue;
        Shape image = node->inputs[0]->shape, own = input->shape;
        if (image.dim[3] == own.dim[3]) return false;
        return image.dim[3] == own.dim[1] ||
               (is_picture(own) && image.dim[1] > 1 && image.dim[2] > 1);
    }
    return false;
}

/* Whether the layer that makes it has the height and width of its last two axes. */
static bool is_made_channels_first(const Tensor *output) {
    const Tensor *x = output;
    while (x->producer && !is_spatial(x->producer))
        x = x->producer
                ->inputs[x->producer->input_count > 1 && tensor_is_fixed(x->producer->inputs[0])];
    const int32_t *own = output->shape.dim, *image = x->shape.dim;
    return x->producer && image[1] == own[2] && image[2] == own[3] &&
           (image[1] != own[1] || image[2] != own[2]);
}

const Graph *move_images_last(Region *region, const Graph *graph, bool inputs, bool outputs,
                              Strings *notes, Error *error) {
    int count = graph->inputs.count + graph->outputs.count;
    ChannelMove *moves = NEW_ARRAY(region, ChannelMove, count);
    for (int i = 0; i < count; i++) {
        bool is_input = i < graph->inputs.count;
        const Port *port =
            is_input ? &graph->inputs.items[i] : &graph->outputs.items[i - graph->inputs.count];
        const Tensor *x = port->tensor;
        if (x->shape.rank != 4 || !(is_input ? inputs && is_read_channels_first(region, graph, x)
                                             : outputs && is_made_channels_first(x)))
            continue;
        moves[i] = CHANNELS_TO_LAST;
        const char *side = is_input ? "input" : "output";
        LIST_PUSH(region, *notes,
                  region_format(region,
                                "%s '%s' was %s, and now has its channels last; "
                                "--%ss-ch-position chfirst keeps them first",
                                side, printable(region, port->name), shape_text(region, x->shape),
                                side));
    }
    return move_each(region, graph, moves, error);
}
