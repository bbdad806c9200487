/* Depthwise convolutions, as runtime/vector/depthwise.h and sliding.h take them. */
#include "backend/vector/filters.h"

DEFINE_LAYOUT(VectorDepthwise, VECTOR_DEPTHWISE_FIELDS)
DEFINE_LAYOUT(SlidingDepthwise, SLIDING_DEPTHWISE_FIELDS)

/* The scratch should stay in the first cache, but each block must have a few pixels to work on. */
enum { CHUNK_BYTES = 16 << 10, LEAST_PIXELS = 12 };

/* The products of int16 must add up within a word. */
enum { MOST_INT16_TAPS = 511 };

static bool has_planes(const Filters *f) {
    return f->size == 1;
}

/* A word holds a float, an int16, or four rows of bytes. */
static int32_t rows_per_word(const Filters *f) {
    return 4 / f->size;
}

static int32_t planes_of(const Filters *f) {
    return (int32_t)div_ceil(f->geometry.height, rows_per_word(f));
}

static int32_t runs_of(const Filters *f) {
    return f->terms * planes_of(f) * f->geometry.width;
}

static int32_t blocks_of(const Filters *f) {
    return (int32_t)div_ceil(f->channels * f->bundle, f->build->lanes);
}

static void fill_taps(const Filters *f, int32_t channel, void *spare, uint8_t *words) {
    const int32_t width = f->geometry.width, byte_rows = has_planes(f) ? f->geometry.height : 0;
    for (int32_t term = 0; term < f->terms; term++, words += 4 * planes_of(f) * width) {
        const uint8_t *weights = filters_of_channel(f, channel % f->channels, term, spare);
        if (!has_planes(f)) memcpy(words, weights, (size_t)f->taps * sizeof(float));
        for (int32_t y = 0; y < byte_rows; y++) {
            uint8_t *row = words + y / 4 * 4 * width + y % 4;
            for (int32_t x = 0; x < width; x++) row[4 * x] = *weights++;
        }
    }
}

static double vectors_per_row(const Filters *f) {
    int32_t pixels = f->geometry.out_width / f->bundle;
    return (double)pixels * blocks_of(f);
}

/* At stride 1 the taps of neighbouring pixels are neighbours too, so bundling costs nothing. */
static void choose_bundle(Filters *f) {
    if (!f->ints || f->geometry.stride_x > 1) return;
    for (Filters tried = *f;
         (tried.bundle *= 2) <= f->build->lanes && f->geometry.out_width % tried.bundle == 0;)
        if (vectors_per_row(&tried) < 0.8 * vectors_per_row(f)) *f = tried;
}

/* For input that is staged row for row, or for bytes as planes of four rows. */
static Spacing spacing_of(const Filters *f) {
    const int64_t pixel = 4 * (int64_t)f->in_channels;
    return has_planes(f) ? (Spacing){pixel, staging_pitch(f, pixel) * planes_of(f), 0}
                         : staging_of_rows(f);
}

static bool choose(const Problem *problem, Filters *f) {
    if (!filters_open(f, problem)) return false;
    if (f->in->type == TYPE_I16) f->size = 4;
    if (staging_too_large(spacing_of(f)) || (f->in->type == TYPE_I16 && f->taps > MOST_INT16_TAPS))
        return false;
    choose_bundle(f);
    return true;
}

static const char *sliding_kernel(const Geometry *g) {
    if (g->height != g->width || g->stride_y != g->stride_x || g->stride_x > 2) return NULL;
    if (g->width == 3) return g->stride_x == 1 ? "sliding_3x3" : "sliding_3x3_by_2";
    if (g->width == 5) return g->stride_x == 1 ? "sliding_5x5" : "sliding_5x5_by_2";
    return NULL;
}

static Cost sliding_estimate(const Filters *f) {
    return (Cost){60, vectors_per_row(f) * (0.6 * f->taps + 1) + 15.0 * blocks_of(f), 1};
}

static double sliding_cost(Problem *problem, const Method *method) {
    (void)method;
    Filters f;
    if (!sliding_kernel(&problem->geometry) || !choose(problem, &f)) return DECLINED;
    return cost_of_rows(sliding_estimate(&f), f.out_height);
}

static void lower_sliding(Problem *problem, const Method *method) {
    (void)method;
    Lowering *l = problem->l;
    Filters filters, *f = &filters;
    if (!choose(problem, f)) return;
    const char *name = sliding_kernel(&f->geometry);
    SlidingDepthwise *p = lower_begin(
        l, build_kernel(l->region, f->build, name, layout_SlidingDepthwise), f->out_height);
    p->epilogue = filters_epilogue(f, 1, NULL);
    p->geometry = f->geometry;
    p->channels = p->out_step = f->channels;
    p->weights = filters_pack_by_block(f, fill_taps, runs_of(f));
    lower_memory(l, &p->zeros, ACCESS_SCRATCH,
                 4 * ((int64_t)f->geometry.in_width * f->channels + f->build->lanes));
    lower_read_window(l, &p->in, f->in, f->window);
    lower_write(l, &p->out)->pixel_step = &p->out_step;
    l->call->cost = sliding_estimate(f);
    l->call->macs = conv_macs(l->node);
}

static Cost staged_estimate(const Filters *f) {
    Spacing spacing = spacing_of(f);
    double vector_bytes = 4.0 * f->build->lanes;
    return (Cost){
        60 + 15.0 * blocks_of(f) + (double)MAX(spacing.halo, 0) / vector_bytes,
        vectors_per_row(f) * (0.6 * runs_of(f) + 2) + 1.5 * (double)spacing.row / vector_bytes, 1};
}

static double staged_cost(Problem *problem, const Method *method) {
    (void)method;
    Filters f;
    return choose(problem, &f) ? cost_of_rows(staged_estimate(&f), f.out_height) : DECLINED;
}

static void plan_multiplier(const Filters *f, VectorDepthwise *p) {
    const int32_t lanes = f->build->lanes, count = blocks_of(f) * lanes;
    int32_t *sources = NEW_ARRAY(f->l->region, int32_t, count);
    p->multiplier = f->channels / f->in_channels;
    for (int32_t c = 0; c < count; c++)
        sources[c] = c / p->multiplier - (c - c % lanes) / p->multiplier;
    p->sources = lower_constant(f->l, TYPE_I32, sources, count);
}

static void lower_staged(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    Filters filters, *f = &filters;
    if (!choose(problem, f)) return;
    const Spacing spacing = spacing_of(f);
    const Geometry *g = &f->geometry;
    VectorDepthwise *p =
        lower_begin(l, build_kernel(l->region, f->build, method->details, layout_VectorDepthwise),
                    f->out_height);
    Staging *s = &p->staging;
    p->epilogue = filters_epilogue(f, 1, NULL);
    p->height = g->height;
    p->dilation = g->dilation_y;
    p->out_width = g->out_width / f->bundle;
    p->channels = p->out_step = f->channels * f->bundle;
    p->weights = filters_pack_by_block(f, fill_taps, runs_of(f));
    if (f->channels > f->in_channels) plan_multiplier(f, p);
    staging_plan(f, s, spacing, MAX(LEAST_PIXELS, CHUNK_BYTES / spacing.row * p->out_width), true);
    s->runs = runs_of(f);
    int32_t *offsets = NEW_ARRAY(l->region, int32_t, s->runs);
    for (int32_t run = 0; run < s->runs; run++) {
        int32_t row = run / g->width % planes_of(f) * (has_planes(f) ? 1 : g->dilation_y);
        offsets[run] = row * s->pitch + run % g->width * g->dilation_x * (int32_t)spacing.pixel;
    }
    s->run_offsets = lower_constant(l, TYPE_I32, offsets, s->runs);
    lower_read_window(l, &p->in, f->in, f->window);
    lower_write(l, &p->out)->pixel_step = f->bundle == 1 ? &p->out_step : NULL;
    l->call->cost = staged_estimate(f);
    l->call->macs = conv_macs(l->node);
}

enum { KINDS = KIND(CONV_DEPTHWISE) | KIND(CONV_MULTIPLIED) };
enum { FLOATS = WITH_FLOAT32 | WITH_BYTE_WEIGHTS, BYTES = WITH_INT8 | WITH_WEIGHT_ZERO };

const Method vector_depthwise[] = {
    {"vector-sliding", OP_CONV, KIND(CONV_DEPTHWISE), FLOATS | WITH_PADDED | WITH_STRIDED,
     .cost = sliding_cost, .lower = lower_sliding},
    {"vector-staged", OP_CONV, KINDS, FLOATS | WITH_ANY_WINDOW, 0, staged_cost, lower_staged,
     "staged_depthwise_f32"},
    {"vector-staged", OP_CONV, KINDS, BYTES | WITH_ANY_WINDOW, 0, staged_cost, lower_staged,
     "staged_depthwise_i8"},
    {"vector-staged", OP_CONV, KINDS, WITH_INT16 | WITH_NARROW_SUMS | WITH_ANY_WINDOW, 0,
     staged_cost, lower_staged, "staged_depthwise_i16"},
    {0},
};
