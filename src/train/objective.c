/* Two rewrites. The first folds each batch norm that keeps its statistics into the weights before
 * it, as formulas in the parameters, so that its gamma and beta still learn but cost no pass over
 * the activations. The second makes the trained parameters inputs, and spells what reads them in
 * operators whose weights may be run-time data. */
#include "train/objective.h"

#include "base/arithmetic.h"
#include "base/map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "train/algebra.h"

typedef struct {
    const Recipe *recipe;
    ObjectiveMode mode;
    Builder *top;
    Map current; /* by the address of a parameter: its input, or its latest value */
    Tensor *seed;
    int32_t dropouts;
} Context;

static bool takes_statistics(const Node *node) {
    return node->op == OP_BATCH_NORM && node->attributes.batch_norm.trains;
}

bool graph_mixes_samples(const Graph *graph) {
    for (int n = 0; n < graph->nodes.count; n++)
        if (takes_statistics(graph->nodes.items[n])) return true;
    return false;
}

static Tensor *fold_batch_norm(Rewrite *r, const Node *node, Tensor **inputs) {
    const Context *context = r->context;
    Builder *b = r->b;
    if (node->op != OP_BATCH_NORM || (context->mode == MODE_TRAIN && takes_statistics(node)))
        return NULL;
    Tensor *scale =
        MUL(inputs[1], APPLY(RSQRT, PLUS(inputs[4], node->attributes.batch_norm.epsilon)));
    const Node *conv = rewrite_sole_producer(r, node, 0, OP_CONV);
    Tensor *mean = conv && conv->input_count > 2 ? SUB(inputs[3], conv->inputs[2]) : inputs[3];
    Tensor *shift = SUB(inputs[2], MUL(mean, scale));
    if (!conv) return ADD(MUL(inputs[0], scale), shift);
    /* With the outputs last, as Keras has them, the transposes cancel. */
    Tensor *weights =
        build_move_axis(b, MUL(build_move_axis(b, conv->inputs[1], 0, -1), scale), -1, 0);
    rewrite_merge_origin(r, conv);
    return build_conv(b, conv->inputs[0], weights, shift, conv->attributes);
}

static Tensor *current_value(const Context *context, const Tensor *parameter) {
    return map_get_bytes(&context->current, &parameter, sizeof parameter);
}

static void set_value(Context *context, const Tensor *parameter, Tensor *value) {
    Region *region = context->top->region;
    map_put_bytes(region, &context->current, region_copy(region, &parameter, sizeof parameter),
                  sizeof parameter, value);
}

static Tensor *input_or_constant(Rewrite *r, Tensor *fixed) {
    Tensor *value = current_value(r->context, fixed);
    if (value || fixed->role == ROLE_CONSTANT) return value ? value : fixed;
    return build_constant(r->b, fixed->type, fixed->shape, fixed->quant, tensor_data(fixed));
}

/* For each channel. The squares of a large batch are taken in pieces, so that they are never all
 * held; that pays only in a frozen layer, since a gradient would keep them anyway. */
static Tensor *mean_square(Builder *b, Tensor *x, bool is_frozen) {
    enum { PIECE_BYTES = 4 << 20 };
    if (!is_frozen || tensor_bytes(x) <= PIECE_BYTES)
        return build_reduce(b, REDUCE_MEAN, build_square(b, x), (1U << (x->shape.rank - 1)) - 1,
                            false);
    int64_t count = x->shape.dim[0], step = div_ceil(count, div_ceil(tensor_bytes(x), PIECE_BYTES));
    Tensor *sum = NUMBER(0);
    for (int64_t first = 0; first < count; first += step) {
        Tensor *piece = build_slice(b, x, 0, first, MIN(step, count - first), 1);
        sum = ADD(sum,
                  TIMES(mean_square(b, piece, false), (double)piece->shape.dim[0] / (double)count));
    }
    return sum;
}

static Tensor *train_batch_norm(Rewrite *r, const Node *node, Tensor **inputs) {
    Context *context = r->context;
    Builder *b = r->b;
    Shape shape = inputs[0]->shape;
    unsigned axes = (1U << (shape.rank - 1)) - 1;
    Tensor *mean = build_reduce(b, REDUCE_MEAN, inputs[0], axes, false),
           *centred = SUB(inputs[0], mean);
    Tensor *variance = mean_square(b, centred, tensor_is_fixed(inputs[1]));
    double count = (double)shape_product(shape, 0, shape.rank - 1),
           momentum = node->attributes.batch_norm.momentum;
    bool corrects =
        context->recipe->stores_unbiased && (shape.rank == 4 || shape.rank == 5) && count > 1;
    Tensor *seen[] = {mean, corrects ? TIMES(variance, count / (count - 1)) : variance};
    for (int i = 0; i < 2; i++)
        set_value(context, node->inputs[3 + i],
                  SUB(inputs[3 + i], TIMES(SUB(inputs[3 + i], seen[i]), 1 - momentum)));
    Tensor *scale =
        MUL(inputs[1], APPLY(RSQRT, PLUS(variance, node->attributes.batch_norm.epsilon)));
    return ADD(MUL(centred, scale), inputs[2]);
}

static Tensor *train_dropout(Rewrite *r, const Node *node, Tensor *x) {
    Context *context = r->context;
    float rate = context->recipe->dropout < 0 ? node->attributes.dropout_rate
                                              : (float)context->recipe->dropout;
    if (context->mode != MODE_TRAIN || rate == 0) return x;
    uint32_t salt = context->recipe->seed * 0x9e3779b9U + (uint32_t)context->dropouts++;
    return build_node(r->b, OP_GATE,
                      &(Attributes){.gate = {.rate = rate, .salt = (int32_t)(salt & INT32_MAX)}},
                      (Tensor *[]){x, context->seed}, 2);
}

/* What does not change inside a loop is made outside it. */
static Builder *builder_for(Rewrite *r, Tensor *const *inputs, int count) {
    Builder *top = ((Context *)r->context)->top;
    for (int i = 0; i < count; i++)
        if (!tensor_is_fixed(inputs[i]) && inputs[i]->graph != top->graph) return r->b;
    return top;
}

static Tensor *train_depthwise(Builder *b, const Node *node, Tensor *x, Tensor *weights,
                               Tensor *bias) {
    int32_t channels = weights->shape.dim[0];
    Tensor *inputs[] = {build_repeat(b, x, 3, channels / x->shape.dim[3]),
                        build_squeeze(b, build_move_axis(b, weights, 0, -1), 2),
                        bias ? bias : build_filled(b, TYPE_F32, SHAPE(channels), NO_QUANT, 0)};
    Attributes attributes = {.clamp = node->attributes.clamp,
                             .taps = {TAPS_FILTER, node->attributes.conv.window, {0}}};
    return build_node(b, OP_TAPS, &attributes, inputs, 3);
}

/* The weights [out, ...] as a matrix [in, out], by way of the kernel that they were made from. */
static Tensor *as_matrix(Builder *b, Tensor *weights) {
    int32_t outputs = weights->shape.dim[0];
    while (tensor_made_by(weights, OP_RESHAPE) &&
           weights->producer->inputs[0]->shape.dim[0] == outputs)
        weights = weights->producer->inputs[0];
    return build_reshape(b, build_move_axis(b, weights, 0, -1), SHAPE(-1, outputs));
}

static Tensor *train_conv(Rewrite *r, const Node *node, Tensor **inputs) {
    Builder *b = r->b;
    const ConvAttributes *conv = &node->attributes.conv;
    Tensor *x = inputs[0], *weights = inputs[1], *bias = node->input_count > 2 ? inputs[2] : NULL;
    Shape shape = node->outputs[0]->shape;
    if (node->op == OP_CONV_TRANSPOSE)
        return build_conv_transpose(b, x, weights, bias, node->attributes);
    if (tensor_is_fixed(weights)) return build_conv(b, x, weights, bias, node->attributes);
    if (conv->groups > 1 && weights->shape.dim[3] == 1)
        return train_depthwise(b, node, x, weights, bias);
    const Window *w = &conv->window;
    bool is_pointwise = tensor_count(weights) == (int64_t)shape.dim[3] * x->shape.dim[3] &&
                        conv->groups == 1 && w->stride[0] * w->stride[1] == 1 &&
                        shape_product(shape, 0, 3) == shape_product(x->shape, 0, 3);
    if (!is_pointwise) return build_conv(b, x, weights, bias, node->attributes);
    Tensor *y = build_matmul(b, x, as_matrix(builder_for(r, &weights, 1), weights), NO_QUANT);
    return build_clamp(b, bias ? ADD(y, bias) : y, node->attributes.clamp);
}

static Tensor *for_training(Rewrite *r, const Node *node, Tensor **inputs) {
    switch (node->op) {
    case OP_BATCH_NORM: return train_batch_norm(r, node, inputs);
    case OP_DROPOUT: return train_dropout(r, node, inputs[0]);
    case OP_CONV:
    case OP_CONV_TRANSPOSE: return train_conv(r, node, inputs);
    default:
        return build_node(builder_for(r, inputs, node->input_count), node->op, &node->attributes,
                          inputs, node->input_count);
    }
}

static void add_input(Context *context, Tensor *parameter, Tensors *list) {
    if (current_value(context, parameter)) return;
    LIST_PUSH(context->top->region, *list, parameter);
    set_value(context, parameter,
              build_input(context->top, parameter->name, TYPE_F32, parameter->shape, NO_QUANT));
}

static void add_inputs(Rewrite *r, const Graph *original, Variables variables,
                       Objective *objective) {
    const Graph *model = r->source;
    objective->model_inputs = model->inputs.count;
    for (int i = 0; i < model->inputs.count; i++) rewrite_input(r, &model->inputs.items[i]);
    for (int i = 0; i < model->outputs.count; i++) {
        const Port *output = &model->outputs.items[i];
        if (output->tensor->type != TYPE_F32)
            builder_fail(r->b, "the output '%s' is not float32, so it has no loss", output->name);
        build_input(r->b, region_format(r->b->region, "target of %s", output->name), TYPE_F32,
                    output->tensor->shape, NO_QUANT);
    }
    objective->data_inputs = r->b->graph->inputs.count;
    ((Context *)r->context)->seed = build_input(r->b, "seed", TYPE_I32, SHAPE(1), NO_QUANT);
    for (int i = 0; i < variables.count; i++)
        if (variables.items[i].learns)
            add_input(r->context, variables.items[i].parameter, &objective->weights);
    if (((Context *)r->context)->mode == MODE_TEST) return;
    for (int n = 0; n < original->nodes.count; n++)
        for (int i = 3; i < 5 && takes_statistics(original->nodes.items[n]); i++)
            add_input(r->context, original->nodes.items[n]->inputs[i], &objective->statistics);
}

static Tensor *penalty_of(Rewrite *r, Variables variables) {
    Builder *b = r->b;
    Tensor *sum = NUMBER(0);
    for (int i = 0; i < variables.count; i++) {
        const Variable *v = &variables.items[i];
        Tensor *w = input_or_constant(r, v->parameter);
        if (v->l1 > 0) sum = ADD(sum, TIMES(build_total(b, REDUCE_SUM, APPLY(ABS, w)), v->l1));
        if (v->l2 > 0) sum = ADD(sum, TIMES(build_total(b, REDUCE_SUM, build_square(b, w)), v->l2));
    }
    return sum;
}

static void add_outputs(Rewrite *r, Variables variables, const Objective *objective) {
    Builder *b = r->b;
    const Context *context = r->context;
    const Ports *outputs = &r->source->outputs;
    for (int i = 0; context->mode == MODE_PREDICT && i < outputs->count; i++)
        rewrite_output(r, &outputs->items[i], rewrite_mapped(r, outputs->items[i].tensor));
    if (context->mode == MODE_PREDICT) return;
    const Port *targets = b->graph->inputs.items + r->source->inputs.count;
    const LossFunction *losses = context->recipe->losses.items;
    Tensor *penalty = penalty_of(r, variables),
           *first = rewrite_mapped(r, outputs->items[0].tensor);
    LossValue loss = {penalty, penalty};
    for (int i = 0; i < outputs->count; i++)
        add_loss(b, &losses[i], rewrite_mapped(r, outputs->items[i].tensor), targets[i].tensor,
                 &loss);
    build_output(b, "loss", loss.value);
    build_output(b, "accuracy", build_accuracy(b, &losses[0], first, targets[0].tensor));
    rewrite_output(r, &outputs->items[0], first);
    for (int i = 0; i < objective->statistics.count; i++)
        build_output(b, objective->statistics.items[i]->name,
                     current_value(context, objective->statistics.items[i]));
    if (context->mode == MODE_TRAIN) build_output(b, "descended", loss.descended);
}

bool objective_build(Region *region, const Graph *model, Variables variables, const Recipe *recipe,
                     ObjectiveMode mode, Objective *objective, Error *error) {
    static const Rewriter training = {.rule = for_training, .fixed_rule = input_or_constant};
    Context context = {.recipe = recipe, .mode = mode};
    *objective = (Objective){0};
    if (model->updates.count) return FAIL(error, "a stateful layer cannot be trained");
    const Graph *original = model;
    model = rewrite_graph(region, model, &(Rewriter){.rule = fold_batch_norm}, &context, error);
    if (model) model = fuse_clamps(region, model, NULL, error);
    if (!model) return false;
    Rewrite *r = rewrite_begin(region, model, &training, &context, error);
    context.top = r->b;
    add_inputs(r, original, variables, objective);
    rewrite_nodes(r);
    if (!error->failed) add_outputs(r, variables, objective);
    objective->graph = rewrite_finish(r);
    if (objective->graph) objective->graph = fuse_clamps(region, objective->graph, NULL, error);
    return !error->failed;
}
