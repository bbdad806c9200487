/* Depthwise convolutions, as runtime/vector/depthwise.h and sliding.h take them. */
#include "backend/vector/filters.h"

DEFINE_LAYOUT(VectorDepthwise, VECTOR_DEPTHWISE_FIELDS)
DEFINE_LAYOUT(SlidingDepthwise, SLIDING_DEPTHWISE_FIELDS)

/* The scratch should stay in the first cache, but each block must have a few pixels to work on. */
enum { CHUNK_BYTES = 16 << 10, LEAST_PIXELS = 12 };

/* A word holds a float, or four rows of bytes. */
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
    return (int32_t)div_ceil(f->channels * f->fold, f->build->lanes);
}

static void fill_taps(const Filters *f, int32_t channel, void *spare, uint8_t *words) {
    const int32_t width = f->geometry.width, byte_rows = f->ints ? f->geometry.height : 0;
    for (int32_t term = 0; term < f->terms; term++, words += 4 * planes_of(f) * width) {
        const uint8_t *weights = filters_of_channel(f, channel % f->channels, term, spare);
        if (!f->ints) memcpy(words, weights, (size_t)f->taps * sizeof(float));
        for (int32_t y = 0; y < byte_rows; y++) {
            uint8_t *row = words + y / 4 * 4 * width + y % 4;
            for (int32_t x = 0; x < width; x++) row[4 * x] = *weights++;
        }
    }
}

static double vectors_per_row(const Filters *f) {
    int32_t pixels = f->geometry.out_width / f->fold;
    return (double)pixels * blocks_of(f);
}

/* At stride 1 the taps of neighbouring pixels are neighbours too, so folding costs nothing. */
static void choose_fold(Filters *f) {
    if (!f->ints || f->geometry.stride_x > 1) return;
    for (Filters tried = *f;
         (tried.fold *= 2) <= f->build->lanes && f->geometry.out_width % tried.fold == 0;)
        if (vectors_per_row(&tried) < 0.8 * vectors_per_row(f)) *f = tried;
}

static const char *sliding_kernel(const Filters *f) {
    const Geometry *g = &f->geometry;
    if (f->ints || g->height != g->width || g->stride_y != g->stride_x || g->stride_x > 2 ||
        g->dilation_y > 1 || g->dilation_x > 1)
        return NULL;
    if (g->width == 3) return g->stride_x == 1 ? "sliding_3x3" : "sliding_3x3_by_2";
    if (g->width == 5) return g->stride_x == 1 ? "sliding_5x5" : "sliding_5x5_by_2";
    return NULL;
}

static void lower_sliding(const Filters *f, const char *name) {
    Lowering *l = f->l;
    SlidingDepthwise *p = lower_begin(
        l, build_kernel(l->region, f->build, name, layout_SlidingDepthwise), f->out_height);
    p->finish = filters_finish(f, 1, NULL);
    p->geometry = f->geometry;
    p->channels = p->out_step = f->channels;
    p->weights = filters_pack_by_block(f, fill_taps, runs_of(f));
    lower_memory(l, &p->zeros, ACCESS_SCRATCH,
                 4 * ((int64_t)f->geometry.in_width * f->channels + f->build->lanes));
    lower_read_window(l, &p->in, f->in, &l->node->attributes.conv.window);
    lower_write(l, &p->out)->pixel_step = &p->out_step;
    l->call->cost = (Cost){.call = 60,
                           .row = vectors_per_row(f) * (0.6 * f->taps + 1) + 15.0 * blocks_of(f),
                           .tile_rows = 1};
}

static void lower_staged(const Filters *f, Spacing spacing) {
    Lowering *l = f->l;
    const Geometry *g = &f->geometry;
    const char *name = f->ints ? "staged_depthwise_i8" : "staged_depthwise_f32";
    VectorDepthwise *p = lower_begin(
        l, build_kernel(l->region, f->build, name, layout_VectorDepthwise), f->out_height);
    Staging *s = &p->staging;
    p->finish = filters_finish(f, 1, NULL);
    p->height = g->height;
    p->dilation = g->dilation_y;
    p->out_width = g->out_width / f->fold;
    p->channels = p->out_step = f->channels * f->fold;
    p->weights = filters_pack_by_block(f, fill_taps, runs_of(f));
    staging_plan(f, s, spacing, MAX(LEAST_PIXELS, CHUNK_BYTES / spacing.row * p->out_width), true);
    s->runs = runs_of(f);
    int32_t *offsets = NEW_ARRAY(l->region, int32_t, s->runs);
    for (int32_t run = 0; run < s->runs; run++) {
        int32_t row = run / g->width % planes_of(f) * (f->ints ? 1 : g->dilation_y);
        offsets[run] = row * s->pitch + run % g->width * g->dilation_x * (int32_t)spacing.pixel;
    }
    s->run_offsets = lower_constant(l, TYPE_I32, offsets, s->runs);
    lower_read_window(l, &p->in, f->in, &l->node->attributes.conv.window);
    lower_write(l, &p->out)->pixel_step = f->fold == 1 ? &p->out_step : NULL;
    double vector_bytes = 4.0 * f->build->lanes;
    l->call->cost = (Cost){
        .call = 60 + 15.0 * blocks_of(f) + (double)MAX(spacing.halo, 0) / vector_bytes,
        .row = vectors_per_row(f) * (0.6 * s->runs + 2) + 1.5 * (double)spacing.row / vector_bytes,
        .tile_rows = 1};
}

bool lower_vector_depthwise(Lowering *l, const Build *build) {
    Filters f;
    if (!filters_open(&f, l, build) || f.groups == 1 || f.groups != f.channels ||
        f.groups != f.in_channels)
        return false;
    const int64_t pixel = 4 * (int64_t)f.channels, pitch = staging_pitch(&f, pixel);
    Spacing spacing = f.ints ? (Spacing){pixel, pitch * planes_of(&f), 0} : staging_of_rows(&f);
    if (staging_too_large(spacing)) return false;
    choose_fold(&f);
    const char *sliding = sliding_kernel(&f);
    if (sliding)
        lower_sliding(&f, sliding);
    else
        lower_staged(&f, spacing);
    l->call->macs = conv_macs(l->node);
    return true;
}
