/* Reshapes and transposes are not done when they are met: each tensor is kept as an arrangement of
 * an earlier one. An operator that can work with its axes in any order takes the order that costs
 * the least copying, and leaves an arrangement in turn; any other operator gets its inputs put in
 * order, which costs nothing where the transposes have cancelled. Every tensor is also built in its
 * own order, and dropped at the end if nothing read it so. */
#include "base/arithmetic.h"
#include "base/map.h"
#include "passes/arrangement.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <string.h>

/* The order in which a tensor's readers will want its axes. */
typedef struct {
    bool known;
    Order order;
} Wish;

/* By tensor id, for a graph or a scan's body. */
typedef struct {
    const Graph *graph;
    Wish *wishes;
    Arrangement *arrangements;
} Facts;

typedef struct {
    Region *region;
    Map facts;  /* by graph */
    Map copies; /* by base and walk */
} Sinking;

/* The elements of `base` in the order of `walk`. */
typedef struct {
    const Tensor *base;
    Walk walk;
    Tensor *tensor;
    bool needed;
} Copy;

enum { COPY_KEY_BYTES = offsetof(Copy, walk) + sizeof(Walk), MOST_CANDIDATES = 8 };

static bool is_along_last_axis(OpKind op) {
    return op == OP_SOFTMAX || op == OP_LAYER_NORM || op == OP_TOP_K;
}

static bool is_mapping(OpKind op) {
    return op == OP_UNARY || op == OP_CONVERT || op == OP_LOOKUP || op == OP_CURVE;
}

static bool broadcasts(OpKind op) {
    return op == OP_BINARY || op == OP_SELECT;
}

static Order order_of_copy(const CopyAttributes *copy) {
    Order order = order_identity();
    memcpy(order.axis, copy->axis, (size_t)copy->shape.rank * sizeof *order.axis);
    return order;
}

/* How many of a node's inputs, from the first, can come in another order of axes. */
static int free_inputs(const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->quant.scales || !tensor_count(node->inputs[i])) return 0;
    if (!node->output_count || !tensor_count(node->outputs[0])) return 0;
    if (broadcasts(node->op) || node->op == OP_CONCAT) return node->input_count;
    if (node->op == OP_GATHER) return node->inputs[1]->shape.rank == 1;
    if (node->op == OP_COPY) return node->inputs[0]->shape.rank == node->outputs[0]->shape.rank;
    return is_mapping(node->op) || is_along_last_axis(node->op) || node->op == OP_PAD ||
           node->op == OP_REDUCE;
}

static void wish_for(Wish *wishes, const Tensor *tensor, Wish wish) {
    if (!tensor_is_fixed(tensor) && wish.known) wishes[tensor->id] = wish;
}

/* Where readers differ the first has its way, since its copy is there for the later ones. */
static Wish *find_wishes(Region *region, const Graph *graph) {
    Wish *wishes = NEW_ARRAY(region, Wish, graph->tensors.count), as_is = {true, order_identity()};
    for (int i = 0; i < graph->outputs.count; i++)
        wish_for(wishes, graph->outputs.items[i].tensor, as_is);
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.items[n];
        if (node->op == OP_RESHAPE) {
            Wish wish = wishes[node->outputs[0]->id];
            wish.known &=
                order_across_reshape(node->outputs[0]->shape, node->inputs[0]->shape, &wish.order);
            wish_for(wishes, node->inputs[0], wish);
            continue;
        }
        int free = free_inputs(node);
        for (int i = free; i < node->input_count; i++) wish_for(wishes, node->inputs[i], as_is);
        if (!free) continue;
        int rank = node->outputs[0]->shape.rank;
        Wish wish = wishes[node->outputs[0]->id];
        if (is_along_last_axis(node->op) && rank && wish.order.axis[rank - 1] != rank - 1)
            wish = as_is;
        for (int k = 0; k < rank && node->op == OP_COPY; k++)
            wish.order.axis[k] = node->attributes.copy.axis[wish.order.axis[k]];
        for (int i = 0; i < free; i++)
            if (node->inputs[i]->shape.rank == rank) wish_for(wishes, node->inputs[i], wish);
    }
    return wishes;
}

static Facts *facts_of(Sinking *s, const Graph *graph) {
    Facts *facts = map_get_bytes(&s->facts, &graph, sizeof graph);
    if (facts) return facts;
    facts = NEW(s->region, Facts);
    *facts = (Facts){graph, find_wishes(s->region, graph),
                     NEW_ARRAY(s->region, Arrangement, graph->tensors.count)};
    map_put_bytes(s->region, &s->facts, &facts->graph, sizeof graph, facts);
    return facts;
}

static Copy *copy_of(Sinking *s, const Arrangement *a) {
    Copy key = {.base = a->base, .walk = a->walk};
    Copy *copy = map_get_bytes(&s->copies, &key, COPY_KEY_BYTES);
    if (copy) return copy;
    copy = region_copy(s->region, &key, sizeof key);
    map_put_bytes(s->region, &s->copies, copy, COPY_KEY_BYTES, copy);
    return copy;
}

/* A copy that is needed serves all later readers, whatever shape they give it. */
static Tensor *put_in_order(Rewrite *r, const Arrangement *a, bool needed) {
    if (arrangement_is_dense(a)) return arrangement_build(r->b, a);
    Copy *copy = copy_of(r->context, a);
    bool fits = copy->tensor && (copy->needed || shape_equal(copy->tensor->shape, a->shape));
    if (!fits) copy->tensor = arrangement_build(r->b, a);
    copy->needed |= needed;
    return build_reshape(r->b, copy->tensor, a->shape);
}

static Arrangement transposed(Rewrite *r, Arrangement a, Order order) {
    if (arrangement_transpose(&a, order)) return a;
    a = arrangement_of(put_in_order(r, &a, true));
    if (!builder_failed(r->b)) arrangement_transpose(&a, order);
    return a;
}

/* A node, with its inputs as arrangements. Those of a node that broadcasts have its full rank. */
typedef struct {
    Rewrite *r;
    const Node *node;
    Attributes attributes;
    Arrangement *operands;
    int free;
    Shape shape; /* of the result, before a copy's own transpose */
    Wish wish;   /* for the same */
} Step;

/* Whether the node can work in that order, and with which attributes. */
static bool reorder_attributes(const Step *step, Order order, Attributes *to) {
    const Attributes *from = &step->attributes;
    int rank = step->shape.rank;
    Order place = order_inverse(order, rank);
    *to = *from;
    switch (step->node->op) {
    case OP_CONCAT:
    case OP_GATHER: to->axis = place.axis[from->axis]; return true;
    case OP_PAD:
        for (int k = 0; k < rank; k++) {
            to->pad.before[k] = from->pad.before[order.axis[k]];
            to->pad.after[k] = from->pad.after[order.axis[k]];
        }
        return true;
    case OP_COPY:
        to->copy.shape = shape_ordered(step->shape, order);
        for (int k = 0; k < rank; k++) {
            to->copy.start[k] = from->copy.start[order.axis[k]];
            to->copy.step[k] = from->copy.step[order.axis[k]];
        }
        return true;
    case OP_REDUCE: {
        Shape input = step->operands[0].shape;
        int first = rank, end = 0;
        for (int k = from->reduce.first; k < from->reduce.end; k++) {
            if (input.dim[k] == 1 && from->reduce.end - from->reduce.first > 1) continue;
            /* An index counts through the axes in their order. */
            if (from->reduce.kind >= REDUCE_ARG_MAX && place.axis[k] < end) return false;
            first = MIN(first, place.axis[k]);
            end = MAX(end, place.axis[k] + 1);
        }
        to->reduce.first = first;
        to->reduce.end = end;
        return first < end && shape_product(shape_ordered(input, order), first, end) ==
                                  shape_product(input, from->reduce.first, from->reduce.end);
    }
    default: return !is_along_last_axis(step->node->op) || order.axis[rank - 1] == rank - 1;
    }
}

/* The bytes to copy now, and, counted a little less, later for the result's readers. Each copy has
 * a price of its own too, so that one of a whole concat is better than one of each piece. */
static int64_t cost_of_order(const Step *step, Order order) {
    int64_t cost = 0, bytes = tensor_bytes(step->node->outputs[0]), price = bytes / 4;
    for (int i = 0; i < step->free; i++) {
        const Tensor *input = step->node->inputs[i];
        Arrangement a = step->operands[i];
        if (tensor_is_fixed(a.base)) continue;
        if (arrangement_transpose(&a, order) &&
            (arrangement_is_dense(&a) || copy_of(step->r->context, &a)->needed))
            continue;
        cost += 1 + (price + tensor_bytes(input)) / step->r->readers[input->id];
    }
    int rank = step->shape.rank;
    Order place = order_inverse(order, rank), later = order_identity();
    for (int k = 0; k < rank; k++)
        later.axis[k] = place.axis[step->wish.known ? step->wish.order.axis[k] : k];
    if (order_is_trivial(later, shape_ordered(step->shape, order))) return cost;
    return cost + (step->wish.known ? price + bytes : 1);
}

/* Of equally good orders the earliest wins, so that an operator stays next to its producer. */
static Order cheapest_order(const Step *step) {
    Order candidates[MOST_CANDIDATES], best = order_identity();
    int count = 0;
    for (int i = 0; i < step->free && count < MOST_CANDIDATES - 2; i++)
        if (!tensor_is_fixed(step->operands[i].base))
            candidates[count++] = arrangement_natural_order(&step->operands[i]);
    if (step->wish.known) candidates[count++] = step->wish.order;
    candidates[count++] = best;
    int64_t least = INT64_MAX;
    for (int i = 0; i < count; i++) {
        Attributes attributes;
        if (!reorder_attributes(step, candidates[i], &attributes)) continue;
        int64_t cost = cost_of_order(step, candidates[i]);
        if (cost < least) least = cost, best = candidates[i];
    }
    return best;
}

static Arrangement build_step(const Step *step, const Attributes *attributes, Tensor **inputs) {
    const Node *node = step->node;
    return arrangement_of(build_node(step->r->b, node->op, attributes, inputs, node->input_count));
}

static Arrangement build_as_it_is(const Step *step, Tensor **inputs) {
    for (int i = 0; i < step->node->input_count; i++) {
        Arrangement a = step->operands[i];
        a.shape = inputs[i]->shape;
        if (!arrangement_is_dense(&a)) inputs[i] = put_in_order(step->r, &a, true);
    }
    return build_step(step, &step->attributes, inputs);
}

static Arrangement build_in_best_order(const Step *step, Tensor **inputs) {
    int rank = step->shape.rank;
    Order order = rank ? cheapest_order(step) : order_identity();
    if (memcmp(order.axis, order_identity().axis, (size_t)rank * sizeof *order.axis) == 0)
        return build_as_it_is(step, inputs);
    for (int i = 0; i < step->free; i++) {
        if (tensor_count(inputs[i]) == 1 && inputs[i]->shape.rank < rank) continue;
        Arrangement a = transposed(step->r, step->operands[i], order);
        inputs[i] = put_in_order(step->r, &a, true);
    }
    Attributes attributes;
    reorder_attributes(step, order, &attributes);
    Arrangement result = build_step(step, &attributes, inputs);
    return builder_failed(step->r->b) ? result
                                      : transposed(step->r, result, order_inverse(order, rank));
}

/* A copy is a slice, which is done now, and then a transpose, which is not. */
static Arrangement sink_copy(Step *step, Tensor **inputs) {
    const CopyAttributes *copy = &step->node->attributes.copy;
    CopyAttributes *slice = &step->attributes.copy;
    Order order = order_of_copy(copy);
    bool whole = true;
    for (int k = 0; k < copy->shape.rank; k++) {
        int axis = order.axis[k];
        slice->axis[axis] = axis;
        slice->shape.dim[axis] = copy->shape.dim[k];
        slice->start[axis] = copy->start[k];
        slice->step[axis] = copy->step[k];
        step->wish.order.axis[k] = order.axis[step->wish.order.axis[k]];
        whole &= copy->shape.dim[k] == inputs[0]->shape.dim[axis] &&
                 (copy->step[k] == 1 || copy->shape.dim[k] == 1);
    }
    step->shape = slice->shape;
    Arrangement sliced = whole ? step->operands[0] : build_in_best_order(step, inputs);
    return builder_failed(step->r->b) ? sliced : transposed(step->r, sliced, order);
}

/* A shuffle of channels, such as a flattened image has, goes into the weights that read them. */
static Arrangement sink_into_weights(Step *step, Tensor **inputs) {
    Arrangement *x = &step->operands[0];
    bool absorbs = !arrangement_is_dense(x) && step->attributes.conv.groups == 1 &&
                   inputs[1]->role == ROLE_CONSTANT;
    Tensor *weights = absorbs ? arrangement_absorb(step->r->b, x, inputs[1]) : NULL;
    if (weights) {
        inputs[0] = build_reshape(step->r->b, x->base, x->shape);
        inputs[1] = weights;
        *x = arrangement_of(inputs[0]);
    }
    return build_as_it_is(step, inputs);
}

static Arrangement sink(Step *step, Tensor **inputs) {
    OpKind op = step->node->op;
    Arrangement first = step->operands[0];
    if (op == OP_RESHAPE) {
        first.shape = step->shape;
        return first;
    }
    if (op == OP_CONV) return sink_into_weights(step, inputs);
    if (!step->free) return build_as_it_is(step, inputs);
    if (op == OP_COPY) return sink_copy(step, inputs);
    if (is_mapping(op) && !arrangement_is_aligned(&first)) {
        inputs[0] = first.base;
        first.base = build_step(step, &step->attributes, inputs).base;
        return first;
    }
    return build_in_best_order(step, inputs);
}

static Shape with_rank(Shape shape, int rank) {
    Shape full = {.rank = rank};
    for (int k = 0, added = rank - shape.rank; k < rank; k++)
        full.dim[k] = k < added ? 1 : shape.dim[k - added];
    return full;
}

static Tensor *sink_node(Rewrite *r, const Node *node, Tensor **mapped) {
    Sinking *s = r->context;
    Facts *facts = facts_of(s, r->source);
    const Tensor *output = node->outputs[0];
    size_t count = (size_t)node->input_count;
    Tensor **inputs = region_copy(s->region, mapped, count * sizeof *inputs);
    Step step = {.r = r,
                 .node = node,
                 .attributes = node->attributes,
                 .operands = NEW_ARRAY(s->region, Arrangement, count),
                 .free = free_inputs(node),
                 .shape = output->shape,
                 .wish = facts->wishes[output->id]};
    for (int i = 0; i < node->input_count; i++) {
        const Tensor *input = node->inputs[i];
        bool known = !tensor_is_fixed(input) && facts->arrangements[input->id].base;
        step.operands[i] = known ? facts->arrangements[input->id] : arrangement_of(inputs[i]);
        if (broadcasts(node->op))
            step.operands[i].shape = with_rank(input->shape, output->shape.rank);
    }
    Arrangement result = sink(&step, inputs);
    if (builder_failed(r->b)) return result.base;
    facts->arrangements[output->id] = result;
    return put_in_order(r, &result, false);
}

const Graph *sink_transposes(Region *region, const Graph *graph, const PassOptions *options,
                             Error *error) {
    (void)options;
    Sinking sinking = {.region = region_child(region)};
    graph = rewrite_graph(region, graph, &(Rewriter){.rule = sink_node}, &sinking, error);
    region_free(sinking.region);
    return graph;
}
