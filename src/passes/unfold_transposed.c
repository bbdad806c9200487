/* A transposed convolution of stride s is an ordinary one that makes s x s pixels at a time, as
 * channels, which are then moved to their places. In that form the tuned kernels can run it. */
#include "base/arithmetic.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* Where taps are fewer than the window's places, zeros fill in. They may grow the weights this
 * much. */
enum { MOST_GROWTH = 2 };
/* A target that takes them as they are has code for each phase, so it gains only while those are
 * few. It does not keep their weights encoded. */
enum { FEW_PHASES = 16 };

/* Tap k lands on phase k * dilation % stride of the block k * dilation / stride further on. Each
 * channel gets one more tap, of zeros, for the places where none lands. */
static Tensor *unfolded_weights(Builder *b, Tensor *weights, const Window *w, Shape shape) {
    const int32_t channels = weights->shape.dim[0], taps = w->size[0] * w->size[1];
    const Shape places = SHAPE(shape.dim[0], shape.dim[1], shape.dim[2]);
    int32_t *sources = builder_alloc(b, TYPE_I32, places);
    if (!sources) return NULL;
    for (int64_t i = 0; i < shape_count(places); i++)
        sources[i] = (int32_t)(i / shape.dim[1] / shape.dim[2] % channels) * (taps + 1) + taps;
    for (int32_t c = 0; c < channels; c++) {
        for (int32_t tap = 0; tap < taps; tap++) {
            int64_t y = tap / w->size[1] * w->dilation[0], x = tap % w->size[1] * w->dilation[1];
            int64_t channel = (y % w->stride[0] * w->stride[1] + x % w->stride[1]) * channels + c;
            int64_t row = (channel + 1) * shape.dim[1] - 1 - y / w->stride[0];
            sources[(row + 1) * shape.dim[2] - 1 - x / w->stride[1]] = c * (taps + 1) + tap;
        }
    }
    Quant quant = weights->quant;
    if (quant.scales) {
        float *scales = NEW_ARRAY(b->region, float, shape.dim[0]);
        for (int32_t c = 0; c < shape.dim[0]; c++) scales[c] = quant.scales[c % channels];
        quant.scales = scales;
    }
    Tensor *all =
        build_reshape(b, build_with_quant(b, weights, NO_QUANT), SHAPE(channels, taps, -1));
    all = build_pad(b, all, (int32_t[]){0, 0, 0}, (int32_t[]){0, 1, 0}, PAD_CONSTANT, quant.zero);
    all = build_gather(b, build_reshape(b, all, SHAPE(-1, shape.dim[3])),
                       build_constant(b, TYPE_I32, places, NO_QUANT, sources), 0, 0);
    return build_with_quant(b, all, quant);
}

static Tensor *unfold(Rewrite *r, const Node *node, Tensor **inputs) {
    if (node->op != OP_CONV_TRANSPOSE || node->attributes.conv.groups > 1 ||
        !tensor_is_fixed(inputs[1]))
        return NULL;
    const Window *w = &node->attributes.conv.window;
    const int64_t phases = size_mul(w->stride[0], w->stride[1]);
    const bool *transposes = r->context;
    if (*transposes && phases <= FEW_PHASES && !inputs[1]->encoding &&
        (inputs[0]->type != TYPE_F32 || inputs[1]->type == TYPE_F32))
        return NULL;
    const Shape in = inputs[0]->shape, out = node->outputs[0]->shape;
    Attributes attributes = node->attributes;
    Window *plain = &attributes.conv.window;
    *plain = window_of(1, 1);
    int32_t skipped[2];
    for (int k = 0; k < 2; k++) {
        plain->size[k] = (w->size[k] - 1) * w->dilation[k] / w->stride[k] + 1;
        int32_t first = MIN(w->before[k] / w->stride[k], plain->size[k] - 1);
        int32_t last = (out.dim[1 + k] - 1 + w->before[k]) / w->stride[k];
        plain->before[k] = plain->size[k] - 1 - first;
        plain->after[k] = MAX(last + 1 - in.dim[1 + k], 0);
        skipped[k] = w->before[k] - first * w->stride[k];
        if (plain->after[k] >= plain->size[k] || skipped[k] >= w->stride[k]) return NULL;
    }
    if (size_mul(phases, size_mul(plain->size[0], plain->size[1])) >
        (int64_t)MOST_GROWTH * w->size[0] * w->size[1])
        return NULL;

    Builder *b = r->b;
    Shape shape = SHAPE((int32_t)phases * out.dim[3], plain->size[0], plain->size[1], in.dim[3]);
    Tensor *weights = unfolded_weights(b, inputs[1], w, shape);
    if (!weights) return NULL;
    Tensor *y =
        build_conv(b, inputs[0], weights,
                   node->input_count > 2 ? build_tile(b, inputs[2], 0, phases) : NULL, attributes);
    if (builder_failed(b)) return y;
    const int32_t height = y->shape.dim[1], width = y->shape.dim[2];
    y = build_reshape(b, y,
                      SHAPE(out.dim[0], height, width, w->stride[0], w->stride[1] * out.dim[3]));
    y = build_reshape(b, build_move_axis(b, y, 3, 2),
                      SHAPE(out.dim[0], height * w->stride[0], width * w->stride[1], out.dim[3]));
    for (int k = 0; k < 2; k++) y = build_slice(b, y, 1 + k, skipped[k], out.dim[1 + k], 1);
    return y;
}

const Graph *unfold_transposed(Region *region, const Graph *graph, const PassOptions *options,
                               Error *error) {
    bool transposes = options->transposes;
    return rewrite_graph(region, graph, &(Rewriter){.rule = unfold}, &transposes, error);
}
