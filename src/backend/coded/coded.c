/* Narrow weights need no mark in the graph: a float layer's are int8 or were float16, and an int8
 * layer's take as many bits as their values span. On a small target they stay narrow, and are
 * decoded for the target's own kernels a tile at a time. Elsewhere they are widened once, here. */
#include "backend/coded/coded.h"

#include "backend/coded/encode.h"
#include "backend/coded/inner.h"
#include "backend/mcu/layouts.h"
#include "backend/mcu/mcu.h"
#include "base/arithmetic.h"
#include "runtime/coded/dense.h"
#include "runtime/coded/tiles.h"

DEFINE_LAYOUT(CodedDense, CODED_DENSE_FIELDS)
DEFINE_LAYOUT(CodedWords, CODED_WORDS_FIELDS)
DEFINE_LAYOUT(CodedStrips, CODED_STRIPS_FIELDS)
DEFINE_LAYOUT(CodedLines, CODED_LINES_FIELDS)
DEFINE_KERNEL(dense_coded_f32, CodedDense)
DEFINE_KERNEL(dense_half_f32, CodedDense)
DEFINE_KERNEL(conv_coded_f32, CodedStrips)
DEFINE_KERNEL(conv_coded_i8, CodedStrips)
DEFINE_KERNEL(conv_coded_dsp, CodedStrips)
DEFINE_KERNEL(conv_coded_helium, CodedStrips)
DEFINE_KERNEL(depthwise_coded_f32, CodedLines)

static const struct {
    const char *wrapped;
    const Kernel *kernel;
} WRAPPERS[] = {
    {"conv_blocks_f32", &kernel_conv_coded_f32},
    {"conv_blocks_i8", &kernel_conv_coded_i8},
    {"conv_dsp_i8", &kernel_conv_coded_dsp},
    {"conv_helium_i8", &kernel_conv_coded_helium},
    {"depthwise_blocks_f32", &kernel_depthwise_coded_f32},
};

enum {
    TILE_BYTES = 4096,
    SMALL_TILE_BYTES = 960,
    LEAST_SAVING = 128, /* bytes that are worth decoding an int8 layer for */
    TILE_CYCLES = 250,
    FLOAT_WEIGHT_CYCLES = 9,
    INT8_WEIGHT_CYCLES = 4
};

static const Kernel *wrapper_of(const Inner *inner) {
    for (int i = 0; inner->call && i < COUNT_OF(WRAPPERS); i++)
        if (strcmp(WRAPPERS[i].wrapped, inner->call->kernel->name) == 0) return WRAPPERS[i].kernel;
    return NULL;
}

static bool lower_dense(Lowering *l, Narrow layer) {
    const Node *node = layer.node;
    const Tensor *weights = node->inputs[1];
    const Window *window = &node->attributes.conv.window;
    int32_t channels = weights->shape.dim[0], depth = weights->shape.dim[3];
    if (tensor_count(node->inputs[0]) != depth || tensor_count(node->outputs[0]) != channels ||
        tensor_count(weights) != (int64_t)channels * depth || window->before[0] ||
        window->before[1])
        return false;
    int32_t places = (int32_t)round_up(channels, CODE_LANES);
    float *blocks = NEW_ARRAY(l->region, float, ((int64_t)places * (depth + 1)));
    for (int64_t c = 0; c < channels; c++) {
        float *lane = blocks + (c - c % CODE_LANES) * (depth + 1) + c % CODE_LANES;
        lane[0] = (float)(c + 1);
        for (int64_t k = 0; k < depth; k++)
            lane[(k + 1) * CODE_LANES] =
                (float)element_get(weights->type, tensor_data(weights), c * depth + k);
    }
    l->method = "coded-dense";
    CodedDense *p = lower_begin(
        l, weights->type == TYPE_F32 ? &kernel_dense_half_f32 : &kernel_dense_coded_f32, 1);
    FloatBounds bounds = float_bounds(node->attributes.clamp);
    p->filters = encode_floats(l, layer, blocks, places, depth);
    p->channels = channels;
    p->low = bounds.low;
    p->high = bounds.high;
    lower_read_whole(l, &p->in, node->inputs[0]);
    lower_write(l, &p->out);
    l->call->macs = conv_macs(node);
    lower_work(l, (double)l->call->macs * FLOAT_WEIGHT_CYCLES);
    return true;
}

static bool lower_depthwise(Lowering *l, const PlanOptions *options, Narrow layer) {
    Inner inner = inner_new(l, options, node_with_floats(l->region, layer.node, false), 0);
    if (wrapper_of(&inner) != &kernel_depthwise_coded_f32) return false;
    const Lines *lines = inner.call->params;
    const McuFilters *f = &lines->filters;
    CodedLines *p = inner_adopt(l, &inner, &kernel_depthwise_coded_f32, f->weights);
    p->places = (int32_t)round_up(lines->channels, f->channels);
    p->floats = encode_floats(l, layer, f->weights, p->places, f->depth);
    lower_memory(l, &p->tile, ACCESS_SCRATCH, inner_constant(&inner, f->weights)->bytes);
    l->call->cost.call += TILE_CYCLES + (double)p->places * f->depth * FLOAT_WEIGHT_CYCLES;
    return true;
}

/* Whole blocks, spread evenly over the fewest tiles that fit. */
static int32_t choose_tile(const Lowering *l, const Node *node) {
    const Tensor *weights = node->inputs[1];
    int32_t channels = weights->shape.dim[0];
    int64_t block = ((int64_t)tensor_bytes(weights) / channels + 4) * BLOCK_LANES;
    int64_t most = MAX((l->little_ram ? SMALL_TILE_BYTES : TILE_BYTES) / block, 1) * BLOCK_LANES;
    return (int32_t)MIN(round_up(div_ceil(channels, div_ceil(channels, most)), BLOCK_LANES),
                        channels);
}

/* A packed int8 layer, split into the words that hold only weights and those that do not. */
typedef struct {
    LIST(uint16_t) runs;
    LIST(uint32_t) plain, coded;
} Split;

static bool is_within(uint32_t word, Codes codes) {
    for (int lane = 0; lane < CODE_LANES; lane++, word >>= 8)
        if ((uint32_t)((int8_t)word - codes.lowest) >> codes.bits) return false;
    return true;
}

/* A place in the tile is coded if its word is within the weights' span in every tile. That is told
 * from the words alone, so any packing will do. */
static Split split_words(Region *region, const uint32_t *words, const CodedWords *w, Codes span) {
    bool *plain = NEW_ARRAY(region, bool, w->tile_words);
    for (int32_t i = 0; i < w->all_words; i++)
        plain[i % w->tile_words] |= !is_within(words[i], span);
    Split split = {0};
    for (int32_t i = 0; i < w->tile_words || split.runs.count % 2;) {
        uint16_t length = 0;
        for (; i < w->tile_words && plain[i] == !(split.runs.count % 2) && length < UINT16_MAX; i++)
            length++;
        LIST_PUSH(region, split.runs, length);
    }
    for (int32_t i = 0; i < w->all_words; i++) {
        if (plain[i % w->tile_words])
            LIST_PUSH(region, split.plain, words[i]);
        else
            LIST_PUSH(region, split.coded, words[i]);
    }
    return split;
}

/* Leaves the constants out of the program, and returns false, if too little is saved. */
static bool encode_words(Lowering *l, const Inner *inner, int32_t tile, CodedWords *w) {
    const Tensor *weights = l->node->inputs[1];
    const McuFilters *f = &((const Strips *)inner->call->params)->filters;
    int32_t bytes = inner_constant(inner, f->weights)->bytes, channels = weights->shape.dim[0];
    bool dsp = wrapper_of(inner) == &kernel_conv_coded_dsp;
    int32_t places = dsp ? channels : (int32_t)round_up(channels, BLOCK_LANES);
    int64_t each = dsp ? bytes / channels : f->depth;
    *w = (CodedWords){.tile_words = (int32_t)((tile == channels ? places : tile) * each / 4),
                      .all_words = (int32_t)(places * each / 4),
                      .scale_step = dsp ? 0 : 3 * tile};
    Codes span = codes_for(tensor_data(weights), tensor_count(weights));
    span.lowest = -(1 << (span.bits - 1));
    uint32_t *words = region_copy(l->region, f->weights, (size_t)w->all_words * 4);
    Split split = split_words(l->region, words, w, span);
    if ((int64_t)split.coded.count * (8 - span.bits) / 2 - 2 * (int64_t)split.runs.count <
        LEAST_SAVING)
        return false;
    w->codes = encode_values(l, (const int8_t *)split.coded.items, 4 * (int64_t)split.coded.count);
    w->runs = lower_constant(l, TYPE_I16, split.runs.items, split.runs.count);
    if (split.plain.count)
        w->plain = lower_constant(l, TYPE_I32, split.plain.items, split.plain.count);
    return true;
}

static bool lower_tiles(Lowering *l, const PlanOptions *options, Narrow layer) {
    bool floats = layer.node->inputs[0]->type == TYPE_F32;
    const Node *stored = floats ? node_with_floats(l->region, layer.node, false) : layer.node;
    int32_t channels = stored->inputs[1]->shape.dim[0], tile = choose_tile(l, stored);
    Inner inner = inner_new(l, options, stored, tile);
    const Kernel *kernel = wrapper_of(&inner);
    CodedWords words = {0};
    if (!kernel || (!floats && !encode_words(l, &inner, tile, &words))) return false;
    const McuFilters *f = &((const Strips *)inner.call->params)->filters;
    CodedStrips *p = inner_adopt(l, &inner, kernel, f->weights);
    p->channels = channels;
    p->words = words;
    if (floats)
        p->floats =
            encode_floats(l, layer, f->weights, (int32_t)round_up(channels, BLOCK_LANES), f->depth);
    if (channels % tile) {
        Inner last = inner_new(l, options, stored, channels % tile);
        const Strips *strips = last.call->params;
        p->last_tiles = inner_keep(l, &last, strips->tiles);
        p->last_singles = inner_keep(l, &last, strips->singles);
    }
    /* Helium's last vector of weights may reach past their end. */
    lower_memory(l, &p->tile, ACCESS_SCRATCH,
                 floats ? round_up(tile, BLOCK_LANES) * (f->depth + 1) * 4
                        : 4 * (int64_t)words.tile_words + HELIUM_BYTES);
    Call *call = l->call;
    for (Access *a = call->accesses; a < call->accesses + call->access_count; a++)
        if (tile < channels && a->view == &p->strips.in) a->in_place = false;
    call->cost.call +=
        (double)div_ceil(channels, tile) * TILE_CYCLES +
        (double)channels * f->depth * (floats ? FLOAT_WEIGHT_CYCLES : INT8_WEIGHT_CYCLES);
    return true;
}

static bool lower_widened(Lowering *l, const PlanOptions *options) {
    const Node *node = l->node;
    int first = l->calls.count;
    l->node = node_with_floats(l->region, node, true);
    Problem problem = problem_decode(l, options);
    const Method *method = method_choose(&problem);
    bool lowered = method != &portable_method;
    if (lowered) method_lower(&problem, method);
    l->node = node;
    for (int i = first; i < l->calls.count; i++) l->calls.items[i]->node = node;
    return lowered;
}

static bool has_fixed_weights(const Node *node) {
    for (int i = 1; i < node->input_count; i++)
        if (!tensor_is_fixed(node->inputs[i])) return false;
    return node->op == OP_CONV && tensor_count(node->inputs[1]);
}

bool shrink_lower(Lowering *l, const PlanOptions *options) {
    const Node *node = l->node;
    if (!has_fixed_weights(node) || !options->target->methods) return false;
    const Tensor *weights = node->inputs[1];
    bool small = options->target->methods == mcu_methods && options->storage != STORAGE_WIDE;
    bool grouped = node->attributes.conv.groups > 1;
    if (node->inputs[0]->type != TYPE_F32)
        return small && options->storage == STORAGE_PACKED && !grouped &&
               codes_for(tensor_data(weights), tensor_count(weights)).bits < 8 &&
               lower_tiles(l, options, (Narrow){.node = node});
    if (!small) return weights->type == TYPE_I8 && lower_widened(l, options);
    Narrow layer = narrow_layer(l->region, node);
    if (!layer.node) return false;
    if (grouped) return lower_depthwise(l, options, layer);
    return lower_dense(l, layer) || lower_tiles(l, options, layer);
}
