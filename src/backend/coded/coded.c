/* Encoded weights stay encoded in flash, and are decoded for a microcontroller's own kernels a tile
 * at a time. */
#include "backend/coded/coded.h"

#include "backend/coded/encode.h"
#include "backend/coded/inner.h"
#include "backend/mcu/layouts.h"
#include "base/arithmetic.h"
#include "runtime/coded/dense.h"
#include "runtime/coded/tiles.h"

#include <float.h>

DEFINE_LAYOUT(CodedDense, CODED_DENSE_FIELDS)
DEFINE_LAYOUT(CodedWords, CODED_WORDS_FIELDS)
DEFINE_LAYOUT(CodedStrips, CODED_STRIPS_FIELDS)
DEFINE_LAYOUT(CodedLines, CODED_LINES_FIELDS)
DEFINE_LAYOUT(MatrixDense, MATRIX_DENSE_FIELDS)
DEFINE_LAYOUT(MatrixGather, MATRIX_GATHER_FIELDS)
DEFINE_LAYOUT(MatrixStrips, MATRIX_STRIPS_FIELDS)
DEFINE_LAYOUT(MatrixLines, MATRIX_LINES_FIELDS)
DEFINE_KERNEL(dense_matrix_f32, MatrixDense)
DEFINE_KERNEL(gather_matrix_f32, MatrixGather)
DEFINE_KERNEL(conv_matrix_f32, MatrixStrips)
DEFINE_KERNEL(depthwise_matrix_f32, MatrixLines)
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
    MATRIX_WEIGHT_CYCLES = 22,
    INT8_WEIGHT_CYCLES = 4,
};

static const Kernel *wrapper_of(const Inner *inner) {
    for (int i = 0; inner->call && i < COUNT_OF(WRAPPERS); i++)
        if (strcmp(WRAPPERS[i].wrapped, inner->call->kernel->name) == 0) return WRAPPERS[i].kernel;
    return NULL;
}

static Tensor *float_constant(Region *region, Shape shape, float **data) {
    *data = region_alloc_aligned(region, (size_t)shape_count(shape) * sizeof(float));
    Tensor *tensor = NEW(region, Tensor);
    *tensor = (Tensor){.role = ROLE_CONSTANT, .type = TYPE_F32, .shape = shape, .held = *data};
    return tensor;
}

static const Tensor *real_weights(Region *region, const Tensor *weights) {
    if (weights->type == TYPE_F32) return weights;
    float *values;
    Tensor *reals = float_constant(region, weights->shape, &values);
    for (int64_t i = 0, n = tensor_count(weights); i < n; i++)
        values[i] = (float)tensor_real(weights, i);
    reals->encoding = encoding_of_integers(region, weights, false);
    return reals;
}

/* The same problem as if its weights were plain, and of the type that it computes in. */
static Problem as_plain(const Problem *p, const Tensor *weights, const Tensor *bias) {
    Problem plain = *p;
    plain.conv.weights = weights;
    plain.conv.bias = bias;
    plain.needs &= ~(Features)(WITH_CODED_WEIGHTS | WITH_BYTE_WEIGHTS |
                               (weights->quant.zero ? 0 : WITH_WEIGHT_ZERO));
    plain.study = NULL;
    return plain;
}

/* A float layer whose weight k is k, and whose bias c is c + 1. Packed, it shows the order in which
 * a kernel wants them. */
static Problem numbered(const Problem *p) {
    float *values, *biases;
    Tensor *weights = float_constant(p->l->region, p->conv.weights->shape, &values);
    Tensor *bias = float_constant(p->l->region, SHAPE(p->conv.channels), &biases);
    for (int32_t c = 0; c < p->conv.channels; c++) {
        biases[c] = (float)(c + 1);
        for (int32_t k = 0; k < p->conv.taps; k++) *values++ = (float)k;
    }
    return as_plain(p, weights, bias);
}

static bool read_filters(const Problem *p, Order order, Coded *coded) {
    Region *region = p->l->region;
    return coded_read(region, real_weights(region, p->conv.weights), p->conv.bias, order, coded);
}

/* In the order of `packed`, which has `rows` numbered channels in blocks of four. */
static bool read_as_packed(const Problem *p, const McuFilters *packed, int32_t rows, Coded *coded) {
    const float *blocks = packed->weights;
    int32_t *channels = NEW_ARRAY(p->l->region, int32_t, rows);
    int32_t *weights = NEW_ARRAY(p->l->region, int32_t, packed->depth);
    for (int64_t r = 0; r < rows; r++)
        channels[r] =
            (int32_t)blocks[(r - r % CODE_LANES) * (packed->depth + 1) + r % CODE_LANES] - 1;
    for (int64_t k = 0; k < packed->depth; k++) weights[k] = (int32_t)blocks[(k + 1) * CODE_LANES];
    return read_filters(p, (Order){rows, channels, weights}, coded);
}

static double decoding_cycles(const Coded *coded) {
    return (double)coded->rows * coded->columns *
           (coded_fits_lanes(coded) ? FLOAT_WEIGHT_CYCLES : MATRIX_WEIGHT_CYCLES);
}

/* A float layer on one pixel, which needs no tile. */
static bool is_dense(const Problem *p) {
    return p->x->type == TYPE_F32 && tensor_count(p->x) == p->conv.in_channels &&
           tensor_count(p->y) == p->conv.channels && p->conv.taps == p->conv.in_channels &&
           !p->window.before[0] && !p->window.before[1];
}

static bool lower_dense(const Problem *problem) {
    Lowering *l = problem->l;
    const Node *node = problem->node;
    int32_t channels = problem->conv.channels;
    Coded coded;
    if (!is_dense(problem) ||
        !read_filters(problem, (Order){.rows = (int32_t)round_up(channels, CODE_LANES)}, &coded))
        return false;
    FloatBounds bounds = float_bounds(node->attributes.clamp);
    bool halves = coded.encoding->kind == ENCODING_FLOAT16, lanes = coded_fits_lanes(&coded);
    const Kernel *kernel = halves ? &kernel_dense_half_f32 : &kernel_dense_coded_f32;
    CodedDense *p = lower_begin(l, lanes ? kernel : &kernel_dense_matrix_f32, 1);
    *p = (CodedDense){.channels = channels, .low = bounds.low, .high = bounds.high};
    if (lanes)
        p->filters = encode_floats(l, &coded);
    else
        ((MatrixDense *)p)->matrix = encode_matrix(l, &coded);
    lower_read_whole(l, &p->in, problem->x);
    lower_write(l, &p->out);
    l->call->macs = conv_macs(node);
    lower_work(l, decoding_cycles(&coded));
    return true;
}

static bool lower_embedding(const Problem *problem) {
    Lowering *l = problem->l;
    const Tensor *table = problem->x, *indices = problem->node->inputs[1];
    Shape shape = problem->y->shape;
    Coded coded;
    if (!coded_read(l->region, table, NULL, (Order){.rows = table->shape.dim[0]}, &coded))
        return false;
    int32_t rows = shape_row_axis(shape) < indices->shape.rank ? shape_rows(shape) : 1;
    MatrixGather *p = lower_begin(l, &kernel_gather_matrix_f32, rows);
    p->matrix = encode_matrix(l, &coded);
    p->entries = coded.rows;
    p->count = (int32_t)tensor_count(indices) / rows;
    lower_read_rows(l, &p->indices, indices, false);
    lower_write(l, &p->out);
    lower_work(l, (double)p->count * coded.columns * MATRIX_WEIGHT_CYCLES);
    return true;
}

static bool lower_depthwise(const Problem *problem) {
    Lowering *l = problem->l;
    Inner inner = inner_new(numbered(problem), 0);
    if (wrapper_of(&inner) != &kernel_depthwise_coded_f32) return false;
    const Lines *lines = inner.call->params;
    const McuFilters *f = &lines->filters;
    Coded coded;
    if (!read_as_packed(problem, f, (int32_t)round_up(lines->channels, f->channels), &coded))
        return false;
    bool lanes = coded_fits_lanes(&coded);
    CodedLines *p = inner_adopt(
        l, &inner, lanes ? &kernel_depthwise_coded_f32 : &kernel_depthwise_matrix_f32, f->weights);
    p->places = coded.rows;
    if (lanes)
        p->floats = encode_floats(l, &coded);
    else
        ((MatrixLines *)p)->matrix = encode_matrix(l, &coded);
    lower_memory(l, &p->tile, ACCESS_SCRATCH, inner_constant(&inner, f->weights)->bytes);
    l->call->cost.call += TILE_CYCLES + decoding_cycles(&coded);
    return true;
}

/* Whole blocks, spread evenly over the fewest tiles that fit. */
static int32_t choose_tile(const Problem *p) {
    int32_t channels = p->conv.channels;
    int64_t block = ((int64_t)p->conv.taps * type_size(p->x->type) + 4) * BLOCK_LANES;
    int64_t most = MAX((p->l->little_ram ? SMALL_TILE_BYTES : TILE_BYTES) / block, 1) * BLOCK_LANES;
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
static bool encode_words(const Problem *p, const Inner *inner, int32_t tile, CodedWords *w) {
    Lowering *l = p->l;
    const Tensor *weights = p->conv.weights;
    const McuFilters *f = &((const Strips *)inner->call->params)->filters;
    int32_t bytes = inner_constant(inner, f->weights)->bytes, channels = weights->shape.dim[0];
    bool dsp = wrapper_of(inner) == &kernel_conv_coded_dsp;
    int32_t places = dsp ? channels : (int32_t)round_up(channels, BLOCK_LANES);
    int64_t each = dsp ? bytes / channels : f->depth;
    *w = (CodedWords){.tile_words = (int32_t)((tile == channels ? places : tile) * each / 4),
                      .all_words = (int32_t)(places * each / 4),
                      .scale_step = dsp ? 0 : 3 * tile};
    Codes span = codes_for(tensor_data(weights), tensor_count(weights));
    if (span.bits == 8) return false;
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

static bool lower_tiles(const Problem *problem) {
    if (is_dense(problem)) return false;
    Lowering *l = problem->l;
    const Conv *conv = &problem->conv;
    bool floats = problem->x->type == TYPE_F32;
    Problem stored = floats ? numbered(problem) : as_plain(problem, conv->weights, conv->bias);
    int32_t channels = conv->channels, tile = choose_tile(problem);
    Inner inner = inner_new(stored, tile);
    const Kernel *kernel = wrapper_of(&inner);
    CodedWords words = {0};
    if (!kernel || (!floats && !encode_words(problem, &inner, tile, &words))) return false;
    const McuFilters *f = &((const Strips *)inner.call->params)->filters;
    Coded coded;
    if (floats && !read_as_packed(problem, f, (int32_t)round_up(channels, BLOCK_LANES), &coded))
        return false;
    bool matrix = floats && !coded_fits_lanes(&coded);
    CodedStrips *p = inner_adopt(l, &inner, matrix ? &kernel_conv_matrix_f32 : kernel, f->weights);
    p->channels = channels;
    p->words = words;
    if (matrix)
        ((MatrixStrips *)p)->matrix = encode_matrix(l, &coded);
    else if (floats)
        p->floats = encode_floats(l, &coded);
    if (channels % tile) {
        Inner last = inner_new(stored, channels % tile);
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
        (floats ? decoding_cycles(&coded) : (double)channels * f->depth * INT8_WEIGHT_CYCLES);
    return true;
}

typedef struct {
    bool (*lower)(const Problem *p); /* false, having begun nothing, if it does not pay */
} Decoder;

/* Only the values tell whether they can be encoded, so the layer is lowered apart and dropped. */
static double cost(Problem *p, const Method *method) {
    if (!(p->needs & WITH_CODED_WEIGHTS)) return DECLINED;
    Lowering apart = lowering_apart(p->l, region_child(p->l->region));
    Problem trial = *p;
    trial.l = &apart;
    double cycles = ((const Decoder *)method->details)->lower(&trial)
                        ? cost_of_rows(apart.call->cost, apart.call->rows)
                        : DECLINED;
    region_free(apart.region);
    return cycles;
}

static void lower(Problem *p, const Method *method) {
    ((const Decoder *)method->details)->lower(p);
}

static Problem widened(const Problem *p) {
    const Tensor *weights = p->conv.weights;
    if (p->needs & WITH_BYTE_WEIGHTS) weights = real_weights(p->l->region, weights);
    return as_plain(p, weights, p->conv.bias);
}

/* Flash comes before time: weights that should stay encoded are widened only if no method decodes
 * them, which the portable kernel does for bytes. */
static double cost_widened(Problem *p, const Method *method) {
    (void)method;
    bool coded = p->needs & WITH_CODED_WEIGHTS, bytes = p->needs & WITH_BYTE_WEIGHTS;
    if (coded == bytes) return DECLINED;
    Problem wide = widened(p);
    const Method *best = method_choose(&wide);
    if (best == &portable_method) return DECLINED;
    return coded ? FLT_MAX : method_cost(&wide, best);
}

static void lower_widened(Problem *p, const Method *method) {
    (void)method;
    Problem wide = widened(p);
    method_lower(&wide, method_choose(&wide));
}

enum {
    ANY_FILTERS = WITH_CODED_WEIGHTS | WITH_ANY_WINDOW,
    INT8_FILTERS = ANY_FILTERS | WITH_INT8 | WITH_WEIGHT_ZERO,
    FLOAT_FILTERS = ANY_FILTERS | WITH_FLOAT32 | WITH_BYTE_WEIGHTS,
};

const Method coded_methods[] = {
    {"coded-dense", OP_CONV, KIND(CONV_PLAIN), FLOAT_FILTERS & ~WITH_ANY_WINDOW, 0, cost, lower,
     &(const Decoder){lower_dense}},
    {"coded-strips", OP_CONV, KIND(CONV_PLAIN), FLOAT_FILTERS, 0, cost, lower,
     &(const Decoder){lower_tiles}},
    {"coded-strips", OP_CONV, KIND(CONV_PLAIN), INT8_FILTERS, 0, cost, lower,
     &(const Decoder){lower_tiles}},
    {"coded-lines", OP_CONV, KIND(CONV_DEPTHWISE), FLOAT_FILTERS, 0, cost, lower,
     &(const Decoder){lower_depthwise}},
    {"coded-embedding", OP_GATHER, ANY_KIND, WITH_CODED_WEIGHTS | WITH_FLOAT32, 0, cost, lower,
     &(const Decoder){lower_embedding}},
    {"widened", OP_CONV, ANY_KIND, FLOAT_FILTERS | INT8_FILTERS, 0, cost_widened, lower_widened,
     NULL},
    {0},
};
