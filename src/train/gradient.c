#include "train/gradient.h"

#include "base/arithmetic.h"
#include "ops/table.h"
#include "train/algebra.h"
#include "train/rules.h"

/* Past this many terms, a sum is worth the RAM for carrying its rounding error along. */
enum { LONGEST_PLAIN_SUM = 256 };
enum { LONGEST_SCATTER = 4096 };

Tape *tape_new(Builder *outer, const Graph *graph) {
    Region *region = outer->region;
    int count = graph->tensors.count;
    Tape *tape = NEW(region, Tape);
    *tape = (Tape){graph,
                   NEW_ARRAY(region, Tensor *, count),
                   NEW_ARRAY(region, Tensor *, count),
                   NEW_ARRAY(region, bool, count),
                   NEW_ARRAY(region, bool, count),
                   outer,
                   NEW_ARRAY(region, Tensor *, count)};
    return tape;
}

Tensor *tape_value(const Tape *tape, Tensor *tensor) {
    return tensor_is_fixed(tensor) ? tensor : tape->values[tensor->id];
}

bool tape_needs(const Tape *tape, const Tensor *tensor) {
    return !tensor_is_fixed(tensor) && tape->needed[tensor->id];
}

void tape_add(Builder *b, Tape *tape, const Tensor *tensor, Tensor *gradient) {
    if (!tape_needs(tape, tensor)) return;
    Tensor **sum = &tape->gradients[tensor->id];
    *sum = *sum ? build_binary(b, BINARY_ADD, *sum, gradient) : gradient;
}

Tensor *build_zeros(Builder *b, Shape shape) {
    return build_filled(b, TYPE_F32, shape, NO_QUANT, 0);
}

Tensor *tape_gradient(Builder *b, const Tape *tape, const Tensor *tensor) {
    Tensor *gradient = tape->gradients[tensor->id];
    return gradient ? gradient : build_zeros(b, tensor->shape);
}

Tensor *build_joined(Builder *b, Tensors pieces, Shape shape) {
    int64_t rest = shape_count(shape);
    for (int i = 0; i < pieces.count; i++) {
        rest -= tensor_count(pieces.items[i]);
        pieces.items[i] = build_reshape(b, pieces.items[i], SHAPE(-1));
    }
    if (rest > 0) LIST_PUSH(b->region, pieces, build_zeros(b, SHAPE((int32_t)rest)));
    return build_reshape(b, build_concat(b, pieces.items, pieces.count, 0), shape);
}

/* A scatter keeps one running sum for a row, and one row may get most slices, as a padding token's
 * does. So many slices go in halves, unless a table for each half would cost more than they do. */
static Tensor *scattered(Builder *b, Shape shape, Tensor *rows, Tensor *slices) {
    int32_t count = rows->shape.dim[0];
    if (builder_failed(b) || count <= MAX(LONGEST_SCATTER, shape.dim[0] / 8))
        return build_node(b, OP_SCATTER, &(Attributes){.scatter_adds = true},
                          (Tensor *[]){build_broadcast(b, NUMBER(0), shape), rows, slices}, 3);
    Tensor *halves[2];
    for (int i = 0; i < 2; i++) {
        int32_t first = i * (count / 2), length = i ? count - first : count / 2;
        halves[i] = scattered(b, shape, build_slice(b, rows, 0, first, length, 1),
                              build_slice(b, slices, 0, first, length, 1));
    }
    return ADD(halves[0], halves[1]);
}

Tensor *build_row_sums(Builder *b, Shape shape, Tensor *rows, Tensor *slices) {
    /* The rows that were read, after the gather's own wrapping and clamping. */
    Tensor *read =
        build_gather(b, build_iota(b, shape.dim[0]), build_reshape(b, rows, SHAPE(-1)), 0, 0);
    slices = build_reshape(b, slices, builder_splice(b, shape, 0, 1, SHAPE(-1)));
    return scattered(b, shape, read, slices);
}

Tensor *scan_total(Builder *outer, Scan *scan, int32_t trips, Tensor *term) {
    Builder *b = scan_body(scan);
    Tensor *sum = scan_carry(scan, build_zeros(outer, term->shape));
    Tensor *excess =
        trips > LONGEST_PLAIN_SUM ? scan_carry(scan, build_zeros(outer, term->shape)) : NULL;
    if (excess) term = SUB(term, excess);
    Tensor *next = ADD(sum, term);
    scan_next(scan, sum, next);
    if (excess) scan_next(scan, excess, SUB(SUB(next, sum), term));
    return sum;
}

static Tensor **values_of(Region *region, const Tape *tape, const Node *node) {
    Tensor **values = NEW_ARRAY(region, Tensor *, node->input_count);
    for (int i = 0; i < node->input_count; i++) values[i] = tape_value(tape, node->inputs[i]);
    return values;
}

static Tensor *body_input(const Node *node, int index) {
    return node->attributes.scan.body->inputs.items[index].tensor;
}

static Tensor *body_output(const Node *node, int index) {
    return node->attributes.scan.body->outputs.items[index].tensor;
}

/* One trip of a scan's body, from the values that it carries. */
static Tape *replay_body(Builder *b, const Tape *tape, const Node *node, Scan *scan,
                         Tensor *const *carried) {
    const ScanAttributes *loop = &node->attributes.scan;
    Tape *inner = tape_new(b, loop->body);
    for (int i = 0; i < node->input_count; i++) {
        const Tensor *inside = body_input(node, i);
        Tensor *outside = tape_value(tape, node->inputs[i]);
        bool is_carried = i < loop->carried, is_sliced = i < loop->carried + loop->sliced;
        inner->values[inside->id] = is_carried  ? carried[i]
                                    : is_sliced ? scan_slice(scan, outside)
                                                : outside;
        inner->needed[inside->id] =
            tape_needs(tape, is_carried ? node->outputs[i] : node->inputs[i]);
    }
    tape_forward(scan_body(scan), inner, NODES_VARYING);
    return inner;
}

static void scan_forward(Builder *b, Tape *tape, const Node *node, bool keeps_history) {
    const ScanAttributes *loop = &node->attributes.scan;
    Scan *scan = scan_begin(b, loop->trips, loop->reverse);
    Tensor **inside = NEW_ARRAY(b->region, Tensor *, node->output_count);
    for (int i = 0; i < loop->carried; i++)
        inside[i] = scan_carry(scan, tape_value(tape, node->inputs[i]));
    const Tape *inner = replay_body(b, tape, node, scan, inside);
    if (builder_failed(b)) return;
    for (int i = 0; i < node->output_count; i++) {
        Tensor *result = tape_value(inner, body_output(node, i));
        if (i < loop->carried) scan_next(scan, inside[i], result);
        if (i >= loop->carried) inside[i] = result;
        if (i >= loop->carried || keeps_history) scan_collect(scan, inside[i]);
    }
    scan_end(scan);
    for (int i = 0; i < node->output_count; i++) {
        int id = node->outputs[i]->id;
        tape->values[id] = (i < loop->carried ? scan_last : scan_stack)(scan, inside[i]);
        if (i < loop->carried && keeps_history) tape->histories[id] = scan_stack(scan, inside[i]);
    }
}

/* Runs the loop the other way. Each trip computes its values again from those it started with. */
static void scan_backward(Builder *b, Tape *tape, const Node *node) {
    const ScanAttributes *loop = &node->attributes.scan;
    Scan *scan = scan_begin(b, loop->trips, !loop->reverse);
    Builder *body = scan_body(scan);
    Tensor **inside = NEW_ARRAY(b->region, Tensor *, node->input_count);
    for (int i = 0; i < loop->carried; i++)
        inside[i] = scan_slice(scan, tape->histories[node->outputs[i]->id]);
    Tape *inner = replay_body(b, tape, node, scan, inside);
    for (int i = 0; i < node->output_count && !builder_failed(b); i++) {
        const Tensor *result = node->outputs[i];
        if (i < loop->carried && tape_needs(tape, result))
            tape_add(body, inner, body_output(node, i),
                     inside[i] = scan_carry(scan, tape_gradient(b, tape, result)));
        else if (tape->gradients[result->id])
            tape_add(body, inner, body_output(node, i),
                     scan_slice(scan, tape->gradients[result->id]));
    }
    tape_backward(body, inner, NODES_VARYING);
    int sequences_end = loop->carried + loop->sliced;
    for (int i = 0; i < node->input_count; i++) {
        if (!tape_needs(inner, body_input(node, i))) continue;
        Tensor *gradient = tape_gradient(body, inner, body_input(node, i));
        if (i < loop->carried)
            scan_next(scan, inside[i], gradient);
        else if (i < sequences_end)
            scan_collect(scan, inside[i] = gradient);
        else
            inside[i] = scan_total(b, scan, loop->trips, gradient);
    }
    scan_end(scan);
    for (int i = 0; i < node->input_count; i++)
        if (tape_needs(tape, node->inputs[i]) && tape_needs(inner, body_input(node, i)))
            tape_add(b, tape, node->inputs[i],
                     (i >= loop->carried && i < sequences_end ? scan_stack : scan_last)(scan,
                                                                                        inside[i]));
}

static bool is_in(const Tape *tape, const Node *node, NodeSet set) {
    bool invariant = true;
    for (int i = 0; i < node->input_count; i++)
        invariant &= tensor_is_fixed(node->inputs[i]) || tape->invariant[node->inputs[i]->id];
    return invariant == (set == NODES_INVARIANT);
}

static void node_forward(Builder *b, Tape *tape, const Node *node, NodeSet set) {
    bool needed = false;
    for (int i = 0; i < node->input_count; i++) needed |= tape_needs(tape, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        tape->needed[node->outputs[i]->id] = needed && node->outputs[i]->type == TYPE_F32;
        tape->invariant[node->outputs[i]->id] = set == NODES_INVARIANT;
    }
    if (node->op == OP_SCAN)
        scan_forward(b, tape, node, needed);
    else
        tape->values[node->outputs[0]->id] = build_node(
            b, node->op, &node->attributes, values_of(b->region, tape, node), node->input_count);
}

void tape_forward(Builder *b, Tape *tape, NodeSet set) {
    for (int n = 0; n < tape->graph->nodes.count && !builder_failed(b); n++) {
        const Node *node = tape->graph->nodes.items[n];
        b->origin = node->origin;
        if (is_in(tape, node, set)) node_forward(b, tape, node, set);
    }
    b->origin = NULL;
}

static void node_backward(Builder *b, Tape *tape, const Node *node) {
    int id = node->outputs[0]->id;
    Backward back = {
        b,
        tape->outer,
        node,
        values_of(b->region, tape, node),
        tape->values[id],
        gradient_of_clamp(b, node->attributes.clamp, tape->values[id], tape->gradients[id])};
    for (int i = 0; i < node->input_count && !builder_failed(b); i++) {
        if (!tape_needs(tape, node->inputs[i])) continue;
        Tensor *gradient = gradient_rule(&back, i);
        if (gradient) {
            tape_add(b, tape, node->inputs[i], gradient);
            continue;
        }
        Text text = text_new(b->region);
        const Operator *op = operator_of(node->op);
        if (op->describe) op->describe(node, &text);
        builder_fail(b,
                     "'%s%s' has no gradient\n  train only the layers after it, with --train-last",
                     op->name, text.data);
        if (node->origin) error_prefix(b->error, "%s", layer_text(b->region, node->origin->layer));
    }
}

void tape_backward(Builder *b, Tape *tape, NodeSet set) {
    for (int n = tape->graph->nodes.count; n-- > 0 && !builder_failed(b);) {
        const Node *node = tape->graph->nodes.items[n];
        bool is_reached = false;
        for (int i = 0; i < node->output_count; i++)
            is_reached |= tape->gradients[node->outputs[i]->id] != NULL;
        if (!is_reached || !is_in(tape, node, set)) continue;
        b->origin = node->origin;
        (node->op == OP_SCAN ? scan_backward : node_backward)(b, tape, node);
    }
    b->origin = NULL;
}
