#include "backend/problem.h"

#include "backend/target.h"
#include "graph/values.h"

_Static_assert((int)FEATURE_BOOLEAN == (int)TYPE_BOOL, "the first features are the types");

const char *feature_text(int index) {
#define FEATURE_TEXT(NAME, text) text,
    static const char *const texts[] = {FEATURES(FEATURE_TEXT)};
    return texts[index];
}

static Features when(bool condition, Features features) {
    return condition ? features : 0;
}

static Features type_features(const Tensor *tensor) {
    return 1U << tensor->type | when(tensor->quant.scales, WITH_CHANNEL_SCALES) |
           when(tensor->type != TYPE_F32 && !tensor_is_quantized(tensor), WITH_UNSCALED);
}

/* Below these sizes, a scale and an offset for each channel leave little to be saved. */
static Features encoding_features(const Problem *p, const Tensor *weights) {
    enum { SHORTEST_CHANNEL = 8, FEWEST_WEIGHTS = 1024 };
    Storage storage = p->options->storage;
    int64_t count = tensor_count(weights);
    if (!(p->options->target->abilities & KEEPS_ENCODINGS) || storage == STORAGE_WIDE || !count)
        return 0;
    bool saves = tensor_is_encoded_as(weights, ENCODING_FLOAT16) ||
                 (weights->encoding && count >= FEWEST_WEIGHTS &&
                  count / weights->shape.dim[0] >= SHORTEST_CHANNEL);
    if (p->node->op == OP_GATHER)
        saves &= weights->type == TYPE_F32 && count >= FEWEST_WEIGHTS && !p->node->attributes.axis;
    else if (p->x->type == TYPE_F32)
        saves |= weights->type == TYPE_I8;
    else
        saves = p->x->type == TYPE_I8 && (weights->encoding || storage == STORAGE_PACKED);
    return when(saves, WITH_CODED_WEIGHTS);
}

static void decode_window(Problem *p, const Window *w) {
    p->window = *w;
    p->geometry = lower_geometry(p->node, w);
    for (int k = 0; k < 2; k++)
        p->needs |= when(w->before[k] || w->after[k], WITH_PADDED) |
                    when(w->stride[k] > 1, WITH_STRIDED) | when(w->dilation[k] > 1, WITH_DILATED);
}

static void decode_conv(Problem *p) {
    const ConvAttributes *attributes = &p->node->attributes.conv;
    const Tensor *weights = p->node->inputs[1];
    Conv *c = &p->conv;
    *c = (Conv){.weights = weights,
                .bias = p->node->input_count > 2 ? p->node->inputs[2] : NULL,
                .in_channels = p->x->shape.dim[3],
                .channels = weights->shape.dim[0],
                .groups = attributes->groups,
                .taps = (int32_t)shape_product(weights->shape, 1, 4)};
    decode_window(p, &attributes->window);
    p->kind = c->groups == 1               ? CONV_PLAIN
              : c->groups < c->in_channels ? CONV_GROUPED
              : c->groups < c->channels    ? CONV_MULTIPLIED
                                           : CONV_DEPTHWISE;
    p->needs |= when(weights->quant.zero, WITH_WEIGHT_ZERO) |
                when(p->x->type == TYPE_F32 && weights->type != TYPE_F32, WITH_BYTE_WEIGHTS) |
                when(p->x->type == TYPE_I16 && attributes->narrow_sums, WITH_NARROW_SUMS);
    if (p->node->op == OP_CONV) p->needs |= encoding_features(p, weights);
}

static void decode_pool(Problem *p) {
    const PoolAttributes *pool = &p->node->attributes.pool;
    decode_window(p, &pool->window);
    p->kind = (int)pool->kind;
    if (p->needs & WITH_PADDED || p->geometry.height != p->geometry.in_height ||
        p->geometry.width != p->geometry.in_width)
        return;
    p->kind += POOL_GLOBAL_MAX;
    p->needs &= ~(Features)WITH_ANY_WINDOW;
}

static void decode_binary(Problem *p) {
    int64_t count = tensor_count(p->y);
    bool swapped = tensor_count(p->x) != count;
    p->kind = (int)p->node->attributes.binary;
    p->binary = (Binary){p->node->inputs[swapped], p->node->inputs[!swapped], swapped};
    const Tensor *other = p->binary.other;
    bool is_pixel = tensor_count(other) == shape_last(p->y->shape) &&
                    tensor_count(other) == shape_last(other->shape);
    p->needs |= tensor_count(p->binary.whole) != count ? WITH_BROADCAST
                : tensor_count(other) == count         ? 0
                : tensor_count(other) == 1             ? WITH_SCALAR_OPERAND
                : is_pixel                             ? WITH_PIXEL_OPERAND
                                                       : WITH_BROADCAST;
}

static void decode_reduce(Problem *p) {
    const Attributes *a = &p->node->attributes;
    int kept = p->x->shape.rank - a->reduce.end;
    p->kind = (int)a->reduce.kind;
    p->needs |= when(!kept, WITH_LAST_AXIS) | when(kept > 1, WITH_TRAILING_AXES) |
                when(shape_product(p->x->shape, 0, a->reduce.first) != 1, WITH_LEADING_AXES);
}

Problem problem_decode(Lowering *l, const struct PlanOptions *options) {
    const Node *node = l->node;
    Problem p = {.l = l,
                 .options = options,
                 .node = node,
                 .x = node->inputs[node->op == OP_SELECT],
                 .y = node->outputs[0]};
    p.needs = type_features(p.x) | type_features(p.y);
    switch (node->op) {
    case OP_CONV:
    case OP_CONV_TRANSPOSE: decode_conv(&p); break;
    case OP_GATHER: p.needs |= encoding_features(&p, p.x); break;
    case OP_POOL: decode_pool(&p); break;
    case OP_BINARY: decode_binary(&p); break;
    case OP_REDUCE: decode_reduce(&p); break;
    case OP_UNARY: p.kind = (int)node->attributes.unary.kind; break;
    case OP_RESIZE: p.kind = (int)node->attributes.resize.kind; break;
    case OP_LSTM: p.kind = (int)node->attributes.lstm.kind; break;
    case OP_TAPS: p.kind = (int)node->attributes.taps.kind; break;
    default: break;
    }
    return p;
}
