/* Float nodes that lie between a dequantise and a quantise become integer nodes. The search goes
 * back from each quantise, by the table of forms. Where it finds none it gives NULL, and the float
 * nodes stay.
 *
 * A quantise that rounds ties to even is ONNX's or our quantiser's, and a result may be a step off.
 * Any other is TFLite's, whose integers are bit-exact: it gets only the exact forms. Our quantiser
 * measures what it gets, so its pairs may also be int16, or around a layer norm. */
#include "passes/fuse_quantized.h"

#include "build/integer_layers.h"
#include "passes/fuse_clamps.h"
#include "passes/integer_tables.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <stdlib.h>

enum { MOST_STEPS = 256 }; /* nodes that one search looks at, apart from the inputs of a concat */

typedef struct {
    Builder *b;
    bool ties_to_even, is_ours, in_concat;
    int steps_left;
} Search;

/* What the result is to be. A clamp and a bias are passed back to the operator that can do them. */
typedef struct {
    Type type;
    Quant quant;
    Clamp clamp;
    Tensor *bias;
} Goal;

static const Node *next_node(Search *s, const Tensor *x) {
    return x->type == TYPE_F32 && s->steps_left-- > 0 && !builder_failed(s->b) ? x->producer : NULL;
}

/* The node again, for the same layers, with other inputs. */
static Tensor *rebuild(Search *s, const Node *node, OpKind op, const Attributes *attributes,
                       Tensor *const *inputs, int count) {
    const Origin *origin = s->b->origin;
    s->b->origin = node->origin;
    Tensor *y = build_node(s->b, op, attributes, inputs, count);
    s->b->origin = origin;
    return y;
}

static Tensor *quantize(const Search *s, Tensor *x, Goal goal) {
    return build_quantize(s->b, build_clamp(s->b, x, goal.clamp), goal.type, goal.quant,
                          s->ties_to_even);
}

/* Whether each element of the result is one of the first input's, or padding. */
static bool only_picks(const Node *node) {
    const Attributes *a = &node->attributes;
    switch (node->op) {
    case OP_RESHAPE:
    case OP_COPY:
    case OP_GATHER:
    case OP_PAD: return true;
    case OP_POOL: return a->pool.kind == POOL_MAX;
    case OP_RESIZE: return a->resize.kind == RESIZE_NEAREST;
    case OP_REDUCE: return a->reduce.kind == REDUCE_MAX || a->reduce.kind == REDUCE_MIN;
    default: return false;
    }
}

/* The node on x, whose scale its result keeps. */
static Tensor *on_bytes(Search *s, const Node *node, Tensor *x) {
    if (!x) return NULL;
    Attributes attributes = node->attributes;
    attributes.quant = x->quant;
    if (node->op == OP_PAD) {
        Tensor *value = build_scalar(s->b, (float)attributes.pad.value);
        attributes.pad.value =
            tensor_stored(quantize(s, value, (Goal){x->type, .quant = x->quant}), 0);
    }
    Tensor *inputs[] = {x, node->inputs[node->input_count - 1]};
    return rebuild(s, node, node->op, &attributes, inputs, node->input_count);
}

static bool takes_type(const Search *s, Type type) {
    return type == TYPE_I8 || (type == TYPE_I16 && s->is_ours);
}

static bool dequantizes(const Search *s, const Node *node) {
    return node->op == OP_CONVERT && !node->attributes.convert.raw &&
           takes_type(s, node->inputs[0]->type) && node->inputs[0]->quant.scale != 0;
}

/* The integer tensor whose real values are exactly x. */
static Tensor *source_of(Search *s, Tensor *x) {
    if (tensor_is_fixed(x)) {
        Tensor *narrow = build_as_int8(s->b, x, false);
        return narrow->quant.scale != 0 ? narrow : NULL;
    }
    const Node *node = next_node(s, x);
    if (!node) return NULL;
    if (dequantizes(s, node)) return node->inputs[0];
    bool exact = only_picks(node) && !node->attributes.clamp.on &&
                 (node->op != OP_PAD || node->attributes.pad.value == 0);
    return exact ? on_bytes(s, node, source_of(s, node->inputs[0])) : NULL;
}

/* The same if it has the goal's type. A constant is rounded to int16, which loses next to nothing.
 */
static Tensor *operand_of(Search *s, Tensor *x, Goal goal) {
    if (tensor_is_fixed(x) && goal.type == TYPE_I16) {
        double peak = 0x1p-40;
        for (int64_t i = 0; i < tensor_count(x); i++) peak = fmax(peak, fabs(tensor_real(x, i)));
        return quantize(s, x, (Goal){TYPE_I16, .quant.scale = (float)(peak / INT16_MAX)});
    }
    Tensor *source = source_of(s, x);
    return source && source->type == goal.type ? source : NULL;
}

/* An expression in one integer tensor, element by element. */
typedef struct {
    const Tensor *variable;
    Tensor *source;
} Expression;

/* Finds the variable. False if x is no such expression. */
static bool is_expression(Search *s, Tensor *x, Expression *e) {
    if (tensor_is_fixed(x)) return tensor_count(x) == 1;
    const Node *node = next_node(s, x);
    if (node && (node->op == OP_UNARY || node->op == OP_BINARY))
        return is_expression(s, node->inputs[0], e) &&
               (node->input_count == 1 || is_expression(s, node->inputs[1], e));
    const Tensor *variable = node && dequantizes(s, node) ? node->inputs[0] : x;
    if (!e->variable) *e = (Expression){variable, source_of(s, x)};
    return variable == e->variable && e->source;
}

/* x, or where that is NULL the variable itself, after a clamp. */
typedef struct {
    Tensor *x;
    Clamp clamp;
} Formula;

static Tensor *value_of(Builder *b, Tensor *x, Tensor *arguments) {
    if (x && tensor_is_fixed(x)) return build_reshape(b, x, (Shape){0});
    const Node *node = x ? x->producer : NULL;
    if (!node || (node->op != OP_UNARY && node->op != OP_BINARY)) return arguments;
    Tensor *inputs[2];
    for (int i = 0; i < node->input_count; i++) inputs[i] = value_of(b, node->inputs[i], arguments);
    return build_node(b, node->op, &node->attributes, inputs, node->input_count);
}

static Tensor *evaluate(Builder *b, const void *context, Tensor *arguments) {
    const Formula *formula = context;
    return build_clamp(b, value_of(b, formula->x, arguments), formula->clamp);
}

/* A formula in `source`, as the goal. */
static Tensor *tabulate(Search *s, Tensor *source, Tensor *x, Goal goal) {
    Tabulated function = {evaluate, &(Formula){x, goal.clamp}, goal.quant};
    if (source->type == TYPE_I8 && goal.type == TYPE_I8)
        return build_byte_table(s->b, source, function, s->ties_to_even);
    bool computes =
        goal.clamp.on || (x && (tensor_made_by(x, OP_UNARY) || tensor_made_by(x, OP_BINARY)));
    if (computes)
        return source->type == goal.type ? build_curve_table(s->b, source, function) : NULL;
    bool same = source->type == goal.type && quant_equal(source->quant, goal.quant);
    return same ? source : build_quantize(s->b, source, goal.type, goal.quant, false);
}

static Tensor *rescale(Search *s, Tensor *x, Goal goal) {
    return !goal.clamp.on && quant_equal(x->quant, goal.quant) ? x : tabulate(s, x, NULL, goal);
}

static Tensor *as_table(Search *s, Tensor *x, Goal goal) {
    Expression e = {0};
    Tensor *y = is_expression(s, x, &e) && e.source ? tabulate(s, e.source, x, goal) : NULL;
    return y ? build_reshape(s->b, y, x->shape) : NULL;
}

/* The sum of the goal's bias and the layer's, either of which may be NULL, in the units of the
 * products. NULL if it leaves those no room in their sum, and cannot be cut by a trifle to do so.
 */
static Tensor *integer_bias(Builder *b, const Tensor *x, const Tensor *weights, const Tensor *bias,
                            Goal goal) {
    Shape shape = SHAPE(weights->shape.dim[0]);
    int64_t taps = tensor_count(weights) / shape.dim[0];
    Type type = x->type == TYPE_I16 ? TYPE_I64 : TYPE_I32;
    void *steps = builder_alloc(b, type, shape);
    for (int32_t c = 0; steps && c < shape.dim[0]; c++) {
        double unit = (double)x->quant.scale * tensor_scale(weights, c);
        double room = type == TYPE_I64 ? 0x1p46 : INT32_MAX;
        for (int64_t i = c * taps; i < (c + 1) * taps; i++)
            room -=
                UINT8_MAX * abs(((const int8_t *)tensor_data(weights))[i] - weights->quant.zero);
        double real =
            (bias ? tensor_real(bias, c) : 0) + (goal.bias ? tensor_real(goal.bias, c) : 0);
        double step = fmax(-room, fmin(rint(real / unit), room));
        if (room < 0 || !(fabs(step * unit - real) <= fmax(unit, goal.quant.scale / 8)))
            return NULL;
        element_set(type, steps, c, step);
    }
    return build_constant(b, type, shape, NO_QUANT, steps);
}

static Attributes toward(const Node *node, Goal goal) {
    Attributes attributes = node->attributes;
    attributes.quant = goal.quant;
    attributes.clamp = goal.clamp;
    return attributes;
}

static Tensor *as_conv(Search *s, const Node *node, Goal goal) {
    Tensor *weights = build_as_int8(s->b, node->inputs[1], false);
    Tensor *bias = node->input_count > 2 ? node->inputs[2] : NULL;
    if (weights->type != TYPE_I8 || !tensor_is_fixed(weights) || (bias && !tensor_is_fixed(bias)))
        return NULL;
    Tensor *x = source_of(s, node->inputs[0]);
    Tensor *inputs[] = {x, weights, x ? integer_bias(s->b, x, weights, bias, goal) : NULL};
    if (!inputs[2]) return NULL;
    Attributes attributes = toward(node, goal);
    if (x->type == goal.type) return rebuild(s, node, node->op, &attributes, inputs, 3);
    if (x->type != TYPE_I8 || goal.clamp.on || weights->quant.zero || !can_project(node))
        return NULL;
    inputs[1] = build_reshape(s->b, weights, SHAPE(weights->shape.dim[0], -1));
    return rebuild(s, node, OP_PROJECT, &(Attributes){.quant = goal.quant}, inputs, 3);
}

bool can_project(const Node *node) {
    const Attributes *a = &node->attributes;
    return node->op == OP_CONV && window_is_pointwise(&a->conv.window) && a->conv.groups == 1 &&
           !a->clamp.on;
}

/* Where all three have one scale, a projection takes the other term of a sum as its addend. The
 * later projection does, so that one of a step's input can still leave its loop. */
static Tensor *as_addend(Search *s, Tensor *const *terms, Goal goal) {
    const Node *project = NULL;
    Tensor *addend = NULL;
    for (int i = 0; i < 2; i++) {
        const Node *node = tensor_made_by(tensor_before_reshapes(terms[i]), OP_PROJECT);
        if (!quant_equal(terms[i]->quant, goal.quant)) return NULL;
        if (node && node->input_count == 3 &&
            (!project || node->outputs[0]->id > project->outputs[0]->id))
            project = node, addend = terms[!i];
    }
    if (!project || goal.clamp.on || !shape_equal(terms[0]->shape, terms[1]->shape)) return NULL;
    Tensor *inputs[] = {project->inputs[0], project->inputs[1], project->inputs[2],
                        build_reshape(s->b, addend, project->outputs[0]->shape)};
    return build_reshape(s->b, rebuild(s, project, OP_PROJECT, &project->attributes, inputs, 4),
                         addend->shape);
}

static Tensor *as_arithmetic(Search *s, const Node *node, Goal goal) {
    Tensor *inputs[2];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = operand_of(s, node->inputs[i], goal);
        if (!inputs[i]) return NULL;
    }
    bool adds = node->op == OP_BINARY && node->attributes.binary == BINARY_ADD;
    Tensor *sum = adds && s->is_ours ? as_addend(s, inputs, goal) : NULL;
    if (sum) return sum;
    Attributes attributes = toward(node, goal);
    if (node->op != OP_BINARY) attributes.clamp = NO_CLAMP;
    Tensor *y = rebuild(s, node, node->op, &attributes, inputs, node->input_count);
    return node->op == OP_BINARY ? y : rescale(s, y, goal);
}

static bool averages_all(const Node *node) {
    const PoolAttributes *pool = &node->attributes.pool;
    for (int k = 0; k < 2; k++)
        if (pool->window.size[k] != node->inputs[0]->shape.dim[k + 1] || pool->window.before[k] ||
            pool->window.after[k])
            return false;
    return true;
}

/* The pool's kernel keeps the scale. Under another, the average is a depthwise convolution with
 * equal weights, so that it is rounded only once. */
static Tensor *as_average(Search *s, const Node *node, Goal goal) {
    const PoolAttributes *pool = &node->attributes.pool;
    Tensor *x = operand_of(s, node->inputs[0], goal);
    if (!x) return NULL;
    Attributes attributes = toward(node, goal);
    if (quant_equal(x->quant, goal.quant)) return rebuild(s, node, OP_POOL, &attributes, &x, 1);
    const Window *w = &pool->window;
    bool padded = window_is_padded(w);
    if ((padded && !pool->count_padding) || pool->overhang[0] || pool->overhang[1]) return NULL;
    int32_t channels = shape_last(x->shape);
    if (averages_all(node))
        return rescale(s, build_reduce_quantized(s->b, REDUCE_MEAN, x, 6, true, goal.quant), goal);
    Quant share = {.scale = 1 / ((float)w->size[0] * (float)w->size[1])};
    Tensor *inputs[] = {
        x, build_filled(s->b, TYPE_I8, SHAPE(channels, w->size[0], w->size[1], 1), share, 1)};
    attributes.conv = (ConvAttributes){.window = *w, .groups = channels};
    return rebuild(s, node, OP_CONV, &attributes, inputs, 2);
}

static Tensor *as_resize(Search *s, const Node *node, Goal goal) {
    Tensor *x = operand_of(s, node->inputs[0], goal);
    return x && quant_equal(x->quant, goal.quant) ? rescale(s, on_bytes(s, node, x), goal) : NULL;
}

/* The integer kernel's steps must be no coarser than those asked for. */
static Tensor *as_softmax(Search *s, const Node *node, Goal goal) {
    Tensor *x = operand_of(s, node->inputs[0], goal);
    if (!x || goal.quant.scale < softmax_quant(goal.type).scale) return NULL;
    Attributes attributes = node->attributes;
    attributes.softmax.type = goal.type;
    attributes.quant = softmax_quant(goal.type);
    return rescale(s, rebuild(s, node, OP_SOFTMAX, &attributes, &x, 1), goal);
}

/* A row's values, times the root of their count, must stay well within 32 bits. */
static Tensor *as_layer_norm(Search *s, const Node *node, Goal goal) {
    int32_t count = shape_last(node->inputs[0]->shape);
    bool fits = count <= 1 << 15 && sqrt(count) / goal.quant.scale < 0x1p21 &&
                node->attributes.epsilon >= 0;
    return s->is_ours && fits ? as_arithmetic(s, node, goal) : NULL;
}

static Tensor *reach(Search *s, Tensor *x, Goal goal);

static Tensor *reach_or_quantize(Search *s, Tensor *x, Goal goal) {
    s->steps_left = MOST_STEPS;
    Tensor *y = reach(s, x, goal);
    if (y) return y;
    /* Until it is flattened a tensor has rows, so bytes can overwrite the floats row by row. */
    const Node *reshape = tensor_made_by(x, OP_RESHAPE);
    bool flattens = reshape && shape_rows(x->shape) == 1;
    return build_reshape(s->b, quantize(s, flattens ? reshape->inputs[0] : x, goal), x->shape);
}

static Tensor *as_pick(Search *s, const Node *node, Goal goal) {
    if (node->op == OP_PAD && goal.clamp.on) return NULL;
    return on_bytes(s, node, reach(s, node->inputs[0], goal));
}

static Tensor *as_concat(Search *s, const Node *node, Goal goal) {
    if (s->in_concat) return NULL;
    Tensor **pieces = NEW_ARRAY(s->b->region, Tensor *, node->input_count);
    s->in_concat = true;
    for (int i = 0; i < node->input_count; i++)
        pieces[i] = reach_or_quantize(s, node->inputs[i], goal);
    s->in_concat = false;
    return rebuild(s, node, OP_CONCAT, &node->attributes, pieces, node->input_count);
}

/* A matrix product and then the sum with a vector, as a dense layer is often written. */
static Tensor *with_bias(Search *s, const Node *node, Goal goal) {
    int which = tensor_is_fixed(node->inputs[1]);
    Tensor *x = node->inputs[!which];
    goal.bias = node->inputs[which];
    int32_t channels = shape_last(x->shape);
    bool is_bias = node->attributes.binary == BINARY_ADD && tensor_is_fixed(goal.bias) &&
                   tensor_count(goal.bias) == channels &&
                   shape_last(goal.bias->shape) == channels &&
                   shape_equal(x->shape, node->outputs[0]->shape);
    return is_bias ? reach(s, x, goal) : NULL;
}

/* The only axis of x along which a constant that broadcasts over it varies, or -1. */
static int axis_of_vector(const Tensor *vector, const Tensor *x) {
    int lead = x->shape.rank - vector->shape.rank;
    for (int k = 0; tensor_is_fixed(vector) && lead >= 0 && k < vector->shape.rank; k++)
        if (vector->shape.dim[k] == tensor_count(vector) && tensor_count(vector) > 1)
            return vector->shape.dim[k] == x->shape.dim[lead + k] ? lead + k : -1;
    return -1;
}

/* A gain and an offset for each channel, as a batch norm has, are a depthwise convolution. */
static Tensor *as_affine(Search *s, const Node *sum, Goal goal) {
    Builder *b = s->b;
    const Node *product = tensor_made_by(sum->inputs[0], OP_BINARY);
    if (sum->attributes.binary != BINARY_ADD || !product ||
        product->attributes.binary != BINARY_MUL || product->attributes.clamp.on)
        return NULL;
    const Tensor *gain = product->inputs[1], *offset = sum->inputs[1];
    int axis = axis_of_vector(gain, product->inputs[0]);
    if (axis < 0 || axis != axis_of_vector(offset, product->inputs[0])) return NULL;
    Tensor *x = operand_of(s, product->inputs[0], goal);
    int32_t channels = (int32_t)tensor_count(gain);
    int8_t *signs = builder_alloc(b, TYPE_I8, SHAPE(channels));
    float *scales = builder_alloc(b, TYPE_F32, SHAPE(channels));
    if (!x || !signs || !scales) return NULL;
    for (int32_t c = 0; c < channels; c++) {
        double real = tensor_real(gain, c);
        if (!isfinite(real)) return NULL;
        /* A gain too small to show would leave no room for the offset. */
        double least = goal.quant.scale / x->quant.scale / (1 << 14);
        scales[c] = (float)(fmax(fabs(real), least) / INT8_MAX);
        signs[c] = (int8_t)rint(real / scales[c]);
    }
    Tensor *weights =
        build_constant(b, TYPE_I8, SHAPE(channels, 1, 1, 1), (Quant){.scales = scales}, signs);
    Tensor *bias = builder_failed(b) ? NULL : integer_bias(b, x, weights, offset, goal);
    if (!bias) return NULL;
    x = build_move_axis(b, x, axis, -1);
    Tensor *inputs[] = {build_reshape(b, x, SHAPE(1, shape_rows(x->shape), -1, channels)), weights,
                        bias};
    Attributes attributes = {goal.clamp, goal.quant,
                             .conv = {.window = window_of(1, 1), .groups = channels}};
    Tensor *y = rebuild(s, sum, OP_CONV, &attributes, inputs, 3);
    return build_move_axis(b, build_reshape(b, y, x->shape), -1, axis);
}

static Tensor *as_binary(Search *s, const Node *node, Goal goal) {
    Tensor *y = as_arithmetic(s, node, goal);
    if (!y) y = as_affine(s, node, goal);
    return y ? y : with_bias(s, node, goal);
}

typedef struct {
    Tensor *(*build)(Search *s, const Node *node, Goal goal);
    IntegerScale scale;
    bool exact; /* it gives the very integers that the float nodes would */
} Form;

static Form form_of(const Node *node) {
    static const Form forms[OP_COUNT] = {
        [OP_CONCAT] = {as_concat, SCALE_KEPT, true},
        [OP_CONV] = {as_conv, SCALE_FREE, false},
        [OP_CONV_TRANSPOSE] = {as_conv, SCALE_FREE, false},
        [OP_MATMUL] = {as_arithmetic, SCALE_FREE, false},
        [OP_REDUCE] = {as_arithmetic, SCALE_FREE, false},
        [OP_BINARY] = {as_binary, SCALE_FREE, false},
        [OP_POOL] = {as_average, SCALE_KEPT, false},
        [OP_RESIZE] = {as_resize, SCALE_KEPT, false},
        [OP_SOFTMAX] = {as_softmax, SCALE_SOFTMAX, false},
        [OP_LAYER_NORM] = {as_layer_norm, SCALE_FREE, false},
    };
    if (only_picks(node)) return (Form){as_pick, SCALE_KEPT, true};
    if ((node->op == OP_REDUCE && node->attributes.reduce.kind > REDUCE_MEAN) ||
        (node->op == OP_BINARY && node->attributes.binary > BINARY_MUL))
        return (Form){0};
    Form form = forms[node->op];
    if (node->op == OP_POOL && averages_all(node)) form.scale = SCALE_FREE;
    return form;
}

IntegerScale integer_scale(const Node *node) {
    return form_of(node).scale;
}

/* x as integers of the goal's scale, with no float node on the way; or NULL. */
static Tensor *reach(Search *s, Tensor *x, Goal goal) {
    Tensor *y = goal.bias ? NULL : tensor_is_fixed(x) ? quantize(s, x, goal) : as_table(s, x, goal);
    const Node *node = y ? NULL : next_node(s, x);
    if (!node) return y;
    const Attributes *a = &node->attributes;
    Form form = form_of(node);
    bool passes_bias =
        node->op == OP_RESHAPE && shape_last(node->inputs[0]->shape) == shape_last(x->shape);
    if (goal.bias && !passes_bias && (form.build != as_conv || a->clamp.on)) return NULL;
    /* A max pool clamps at no cost, where its input might need a table. */
    if (form.build != as_pick) goal.clamp = clamp_composed(a->clamp, goal.clamp);
    if (node->op == OP_UNARY && a->unary.kind == UNARY_IDENTITY)
        return reach(s, node->inputs[0], goal);
    return form.build && (form.exact || s->ties_to_even) ? form.build(s, node, goal) : NULL;
}

static Tensor *fuse(Rewrite *r, const Node *node, Tensor **inputs) {
    const Attributes *a = &node->attributes;
    if (node->op != OP_CONVERT || a->convert.raw || a->quant.scale == 0 ||
        inputs[0]->type != TYPE_F32)
        return NULL;
    bool even = a->convert.ties_to_even;
    Search s = {.b = r->b, .ties_to_even = even, .is_ours = even && r->context};
    if (!takes_type(&s, a->convert.type)) return NULL;
    return reach_or_quantize(&s, inputs[0], (Goal){a->convert.type, .quant = a->quant});
}

const Graph *fuse_quantized(Region *region, const Graph *graph, const PassOptions *options,
                            Error *error) {
    (void)options;
    return rewrite_graph(region, graph, &(Rewriter){.rule = fuse}, NULL, error);
}

const Graph *fuse_own_pairs(Region *region, const Graph *graph, Error *error) {
    return rewrite_graph(region, graph, &(Rewriter){.rule = fuse}, &(bool){true}, error);
}
