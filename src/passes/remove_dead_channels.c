/* Removes the channels that no result depends on, and folds constant ones into the next bias.
 *
 * Operators that keep channels apart tie their tensors into a group, which loses the same channels
 * throughout. Full convolutions lie between the groups: one needs an input channel if that varies
 * and a needed filter has a weight on it. A group that anything else touches stays whole. */
#include "base/arithmetic.h"
#include "ops/table.h"
#include "passes/constant_channels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* Element i of any of its tensors is in channel i % width. */
typedef struct Group {
    struct Group *leader;
    int32_t width, needed_count;
    bool whole;
    bool *needed;
} Group;

typedef struct {
    Region *region;
    Group *groups; /* by tensor id */
    double **constants;
} Channels;

static Group *group_of(const Channels *ch, const Tensor *tensor) {
    Group *group = &ch->groups[tensor->id];
    while (group->leader != group) group = group->leader = group->leader->leader;
    return group;
}

static bool is_needed(const Group *group, int32_t index) {
    return group->whole || group->needed[index % group->width];
}

static bool is_full_conv(const Node *node) {
    return node->op == OP_CONV && node->attributes.conv.groups == 1 &&
           !tensor_is_fixed(node->inputs[0]);
}

static bool keeps_channels_apart(const Node *node) {
    const Tensor *x = node->input_count ? node->inputs[0] : NULL;
    switch (node->op) {
    case OP_RESHAPE:
    case OP_POOL:
    case OP_RESIZE:
    case OP_UNARY:
    case OP_BINARY:
    case OP_CONVERT:
    case OP_LOOKUP: return x && node->outputs[0]->shape.rank;
    case OP_REDUCE: return x && node->attributes.reduce.end < x->shape.rank;
    case OP_CONV:
        return x && !tensor_is_fixed(x) && node->inputs[1]->shape.dim[3] == 1 &&
               node->inputs[1]->shape.dim[0] == x->shape.dim[3];
    default: return false;
    }
}

static void tie(Channels *ch, const Node *node) {
    bool apart = keeps_channels_apart(node);
    if (is_full_conv(node)) return;
    for (int i = 0; i < node->output_count; i++) group_of(ch, node->outputs[i])->whole |= !apart;
    for (int i = 0; i < node->input_count; i++) {
        if (tensor_is_fixed(node->inputs[i])) continue;
        Group *from = group_of(ch, node->inputs[i]), *to = group_of(ch, node->outputs[0]);
        bool broadcasts = node->op == OP_BINARY && shape_last(node->inputs[i]->shape) == 1 &&
                          shape_last(node->outputs[0]->shape) > 1;
        from->whole |= !apart || broadcasts;
        if (!apart || broadcasts) continue;
        from->leader = to;
        to->whole |= from->whole;
        to->width = (int32_t)common_divisor(to->width, from->width);
    }
}

static void find_groups(Channels *ch, const Graph *graph) {
    for (int id = 0; id < graph->tensors.count; id++) {
        const Tensor *tensor = graph->tensors.items[id];
        ch->groups[id] = (Group){.leader = &ch->groups[id],
                                 .width = shape_last(tensor->shape),
                                 .whole = tensor->role != ROLE_ACTIVATION};
    }
    for (int i = 0; i < graph->outputs.count + graph->updates.count; i++) {
        const Tensor *end = i < graph->outputs.count
                                ? graph->outputs.items[i].tensor
                                : graph->updates.items[i - graph->outputs.count].next;
        if (!tensor_is_fixed(end)) ch->groups[end->id].whole = true;
    }
    for (int n = 0; n < graph->nodes.count; n++) tie(ch, graph->nodes.items[n]);
    for (int id = 0; id < graph->tensors.count; id++) {
        Group *group = &ch->groups[id];
        if (group->leader == group && !group->whole)
            group->needed = NEW_ARRAY(ch->region, bool, group->width);
    }
}

static bool has_weight_on(const Node *conv, const Group *out, int32_t channel) {
    const Tensor *weights = conv->inputs[1];
    int64_t taps = shape_product(weights->shape, 1, 3);
    for (int32_t filter = 0; filter < weights->shape.dim[0]; filter++)
        for (int64_t tap = 0; tap < taps && is_needed(out, filter); tap++)
            if (tensor_stored(weights, (filter * taps + tap) * weights->shape.dim[3] + channel) !=
                weights->quant.zero)
                return true;
    return false;
}

static void need(Group *group, int32_t index) {
    group->needed[index % group->width] = true;
    group->needed_count++;
}

/* Returns whether it found any more. Kernels like a multiple of channels, so some dead ones stay.
 */
static bool spread_needs(Channels *ch, const Node *conv, int32_t multiple) {
    const Tensor *x = conv->inputs[0];
    Group *in = group_of(ch, x);
    const Group *out = group_of(ch, conv->outputs[0]);
    const double *values = ch->constants[x->id];
    int32_t before = in->needed_count;
    for (int32_t c = 0; c < shape_last(x->shape); c++)
        if (!is_needed(in, c) && !(values && conv_sees_constant(conv, values[c])) &&
            has_weight_on(conv, out, c))
            need(in, c);
    for (int32_t c = 0;
         multiple && c < in->width && (!in->needed_count || in->needed_count % multiple); c++)
        if (!is_needed(in, c)) need(in, c);
    return in->needed_count > before;
}

static void find_needs(Channels *ch, const Graph *graph, int32_t multiple) {
    for (bool more = true; more;) {
        more = false;
        for (int n = graph->nodes.count - 1; n >= 0; n--)
            if (is_full_conv(graph->nodes.items[n]))
                more |= spread_needs(ch, graph->nodes.items[n], multiple);
    }
}

static int32_t kept_size(const Group *group, int32_t size) {
    return group->whole ? size : size / group->width * group->needed_count;
}

/* A constant without the indices of an axis that the group does not need. */
static Tensor *thinned(Builder *b, Tensor *constant, int axis, const Group *group) {
    int32_t size = constant->shape.dim[axis], count = 0;
    if (kept_size(group, size) == size) return constant;
    int32_t *kept = NEW_ARRAY(b->region, int32_t, size);
    for (int32_t i = 0; i < size; i++)
        if (is_needed(group, i)) kept[count++] = i;
    Quant quant = constant->quant;
    if (quant.scales && axis == 0)
        quant.scales = tensor_data(
            thinned(b, build_constant(b, TYPE_F32, SHAPE(size), NO_QUANT, quant.scales), 0, group));
    Tensor *indices = build_constant(b, TYPE_I32, SHAPE(count), NO_QUANT, kept);
    return build_with_quant(
        b, build_gather(b, build_with_quant(b, constant, NO_QUANT), indices, axis, 0), quant);
}

/* The bias, with what the constant input channels that go would have added. */
static Tensor *folded_bias(Builder *b, const Node *conv, const Group *in, const double *values) {
    const Tensor *x = conv->inputs[0], *weights = conv->inputs[1],
                 *old = conv->input_count > 2 ? conv->inputs[2] : NULL;
    Type type = x->type == TYPE_I8 ? TYPE_I32 : x->type == TYPE_I16 ? TYPE_I64 : TYPE_F32;
    int32_t filters = weights->shape.dim[0], depth = weights->shape.dim[3];
    int64_t size = shape_product(weights->shape, 1, 4);
    void *bias = builder_alloc(b, type, SHAPE(filters));
    if (bias && old) memcpy(bias, tensor_data(old), (size_t)tensor_bytes(old));
    for (int32_t filter = 0; bias && values && filter < filters; filter++) {
        double sum = 0;
        for (int32_t c = 0; c < depth; c++) {
            for (int64_t i = filter * size + c;
                 i < (filter + 1) * size && !is_needed(in, c) && isfinite(values[c]); i += depth)
                sum += (values[c] - x->quant.zero) *
                       (type == TYPE_F32
                            ? tensor_real(weights, i)
                            : element_get(TYPE_I8, tensor_data(weights), i) - weights->quant.zero);
        }
        if (type == TYPE_I32)
            ((int32_t *)bias)[filter] =
                add_wrapping(((int32_t *)bias)[filter], (int32_t)(uint32_t)(int64_t)sum);
        else if (sum != 0)
            element_set(type, bias, filter, element_get(type, bias, filter) + sum);
    }
    return build_constant(b, type, SHAPE(filters), NO_QUANT, bias);
}

static Tensor *narrow(Rewrite *r, const Node *node, Tensor **inputs) {
    const Channels *ch = r->context;
    Builder *b = r->b;
    if (r->in_body) return NULL;
    const Group *out = group_of(ch, node->outputs[0]);
    Attributes attributes = node->attributes;
    if (is_full_conv(node)) {
        const Group *in = group_of(ch, node->inputs[0]);
        Tensor *bias = folded_bias(b, node, in, ch->constants[node->inputs[0]->id]);
        Tensor *operands[] = {inputs[0], thinned(b, thinned(b, inputs[1], 0, out), 3, in),
                              thinned(b, bias, 0, out)};
        return build_node(b, OP_CONV, &attributes, operands, 3);
    }
    if (out->whole) return NULL;
    if (node->op == OP_RESHAPE)
        attributes.shape.dim[attributes.shape.rank - 1] =
            kept_size(out, shape_last(attributes.shape));
    if (node->op == OP_CONV) attributes.conv.groups = kept_size(out, attributes.conv.groups);
    for (int i = 0; i < node->input_count; i++) {
        if (!tensor_is_fixed(node->inputs[i])) continue;
        if (node->op == OP_CONV) inputs[i] = thinned(b, inputs[i], 0, out);
        if (node->op == OP_BINARY && shape_last(inputs[i]->shape) > 1)
            inputs[i] = thinned(b, inputs[i], inputs[i]->shape.rank - 1, out);
    }
    return build_node(b, node->op, &attributes, inputs, node->input_count);
}

const Graph *remove_dead_channels(Region *region, const Graph *graph, const PassOptions *options,
                                  Error *error) {
    Region *scratch = region_child(region);
    Channels ch = {scratch, NEW_ARRAY(scratch, Group, graph->tensors.count),
                   find_constant_channels(scratch, graph)};
    find_groups(&ch, graph);
    find_needs(&ch, graph, 0);
    find_needs(&ch, graph, MAX(options->channel_multiple, 1));
    bool any = false;
    for (int id = 0; id < graph->tensors.count; id++) {
        Group *group = &ch.groups[id];
        /* Tensors that nothing reads are in groups that need nothing. */
        group->whole |= !group->needed_count;
        any |= group->leader == group && !group->whole && group->needed_count < group->width;
    }
    if (any) graph = rewrite_graph(region, graph, &(Rewriter){.rule = narrow}, &ch, error);
    region_free(scratch);
    return graph;
}
