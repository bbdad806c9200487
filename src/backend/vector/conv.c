/* Convolutions and dense layers, as runtime/vector/conv.h takes them. */
#include "backend/vector/conv.h"

DEFINE_LAYOUT(Int16Conv, INT16_CONV_FIELDS)

/* The products of one digit of an int16 must add up within a word. */
enum { MOST_INT16_TAPS = 1 << 16 };

/* A chunk's input and output should stay in the first cache. If the weights do not, a chunk must be
 * long enough to pay for fetching them. */
enum { CHUNK_BYTES = 16 << 10, LEAST_PIXELS = 96, PIXELS_FOR_LARGE_WEIGHTS = 192 };

/* Float layers widen 8-bit weights. */
static int64_t weight_bytes(const Filters *f) {
    return tensor_count(f->weights) * (f->ints ? 1 : 4);
}

static int32_t digits_of(const Filters *f) {
    return f->in->type == TYPE_I16 ? 2 : 1;
}

/* A window is read in runs: each of its rows if the taps there touch, else each tap. */
static int32_t run_taps(const Filters *f) {
    return f->groups == 1 && f->geometry.dilation_x == 1 ? f->geometry.width : 1;
}

static int32_t runs_per_term(const Filters *f) {
    return f->geometry.height * f->geometry.width / run_taps(f);
}

/* The bytes from one bundled pixel's window to its neighbour's. */
static int32_t bundle_shift(const Filters *f, int32_t pixel) {
    return pixel * f->geometry.stride_x * f->in_channels * f->size;
}

static int32_t run_bytes(const Filters *f) {
    return f->taps / runs_per_term(f) * f->size;
}

static int32_t run_words(const Filters *f) {
    return (run_bytes(f) + bundle_shift(f, f->bundle - 1) + 3) / 4;
}

static int32_t blocks_of(const Filters *f) {
    return f->groups * (int32_t)div_ceil(f->channels * f->bundle / f->groups, f->build->lanes);
}

/* Panels are as wide as the tile allows, and as equal as can be: a narrow one is slow. */
static int32_t panels_per_group(const Filters *f) {
    return (int32_t)div_ceil(blocks_of(f) / f->groups, f->build->tile_vectors);
}

/* The block at which a group's panel starts. The later panels are the narrower. */
static int32_t panel_start(const Filters *f, int64_t panel) {
    int64_t blocks = blocks_of(f) / f->groups, panels = panels_per_group(f);
    return (int32_t)(panel * (blocks / panels) + MIN(panel, blocks % panels));
}

typedef struct {
    int32_t channels;
    bool paired;
    int64_t vectors; /* of weights */
    double cycles;   /* for a pixel */
} Panel;

/* A tile of one vector waits for its own results. */
static Panel panel_as(const Filters *f, int32_t channels, bool paired, int32_t runs,
                      int32_t words) {
    int64_t width = div_ceil(channels << paired, f->build->lanes),
            steps = runs * div_ceil(words, 1 + paired);
    double cycles = (double)steps * (width == 1 ? 0.75 : 0.53 * (double)width) +
                    (paired ? 0.6 * (double)width : 0);
    return (Panel){channels, paired, steps * width, cycles};
}

static Panel panel_of(const Filters *f, int32_t index, int32_t runs, int32_t words) {
    const int32_t lanes = f->build->lanes, each = f->channels * f->bundle / f->groups;
    int32_t channels = MIN(panel_start(f, index + 1) * lanes, each) - panel_start(f, index) * lanes;
    Panel plain = panel_as(f, channels, false, runs, words),
          paired = panel_as(f, channels, true, runs, words);
    /* Pairs come in whole tiles only. */
    bool can_pair =
        words > 1 && 2 * channels <= lanes * f->build->tile_vectors &&
        (int64_t)f->out_height * f->geometry.out_width >= f->build->tile_pixels * f->bundle;
    return can_pair && paired.cycles < plain.cycles ? paired : plain;
}

double conv_pixel_cycles(const Filters *f, int32_t runs, int32_t words) {
    double cycles = 0;
    for (int32_t i = 0; i < panels_per_group(f); i++) cycles += panel_of(f, i, runs, words).cycles;
    return cycles * f->groups;
}

static double row_cost(const Filters *f) {
    int32_t pixels = f->geometry.out_width / f->bundle;
    return pixels *
           (digits_of(f) * conv_pixel_cycles(f, runs_per_term(f) * f->terms, run_words(f)) +
            blocks_of(f) * (digits_of(f) > 1 ? 10
                            : f->ints        ? 3.5
                                             : 1.5));
}

/* Bundling pads the weights with zeros, which would spread a float NaN. */
static void choose_bundle(Filters *f) {
    if (!f->ints || f->groups > 1 || f->channels >= 2 * f->build->lanes) return;
    for (Filters tried = *f; (tried.bundle *= 2) <= 8 && f->geometry.out_width % tried.bundle == 0;)
        if (row_cost(&tried) < 0.9 * row_cost(f)) *f = tried;
}

static void fill_runs(const Filters *f, int32_t channel, void *spare, uint8_t *words) {
    const int32_t runs = runs_per_term(f), bytes = run_bytes(f), step = 4 * run_words(f);
    words += bundle_shift(f, channel / f->channels);
    for (int32_t term = 0; term < f->terms; term++) {
        const uint8_t *weights = filters_of_channel(f, channel % f->channels, term, spare);
        for (int32_t run = 0; run < runs; run++, words += step)
            memcpy(words, weights + run * bytes, (size_t)bytes);
    }
}

static void plan_runs(const Filters *f, Staging *s) {
    const Geometry *g = &f->geometry;
    s->runs = runs_per_term(f) * f->terms;
    int32_t *offsets = NEW_ARRAY(f->l->region, int32_t, s->runs);
    for (int32_t run = 0; run < s->runs; run++) {
        int32_t tap = run % runs_per_term(f) * run_taps(f);
        offsets[run] = tap / g->width * g->dilation_y * s->pitch +
                       tap % g->width * g->dilation_x * f->in_channels * f->size;
    }
    s->run_offsets = lower_constant(f->l, TYPE_I32, offsets, s->runs);
}

void conv_pack(const Filters *f, VectorConv *p, FillWords *fill, int32_t runs) {
    const int32_t each = panels_per_group(f), count = p->parts.end = each * f->groups;
    int32_t *table = NEW_ARRAY(f->l->region, int32_t, count * PANEL_FIELD_COUNT), *row = table;
    int64_t vectors = 0;
    for (int32_t i = 0; i < count; i++, row += PANEL_FIELD_COUNT) {
        int32_t group = i / each, first = panel_start(f, i % each);
        Panel panel = panel_of(f, i % each, runs, p->run_words);
        row[PANEL_IN_OFFSET] = group * (f->in_channels / f->groups) * f->size;
        row[PANEL_CHANNEL] = group * (f->channels / f->groups) + first * f->build->lanes;
        row[PANEL_CHANNELS] = panel.channels;
        row[PANEL_BLOCK] = group * (blocks_of(f) / f->groups) + first;
        row[PANEL_WEIGHTS] = (int32_t)vectors;
        row[PANEL_PAIRED] = panel.paired;
        vectors += panel.vectors;
    }
    Packer packer = packer_begin(f, fill, vectors, runs * p->run_words);
    for (row = table; row < table + count * PANEL_FIELD_COUNT; row += PANEL_FIELD_COUNT) {
        if (row[PANEL_PAIRED])
            packer_add_pairs(&packer, row[PANEL_CHANNEL], row[PANEL_CHANNELS], p->run_words);
        else
            packer_add(&packer, row[PANEL_CHANNEL], row[PANEL_CHANNELS]);
    }
    p->panels = lower_constant(f->l, TYPE_I32, table, count * PANEL_FIELD_COUNT);
    p->weights = packer_end(&packer);
    p->prefetches = weight_bytes(f) > CHUNK_BYTES;
}

static bool is_stored_as_runs(const Filters *f) {
    const Tensor *w = f->weights;
    return !w->deferral && type_size(w->type) == f->size && w->quant.zero == 0 && f->bundle == 1 &&
           run_bytes(f) % 4 == 0 && (uintptr_t)tensor_data(w) % 4 == 0;
}

static int64_t chunk_pixels(const Filters *f) {
    int64_t in = (int64_t)f->in_channels * f->geometry.stride_x * f->geometry.stride_y;
    int64_t least = weight_bytes(f) > CHUNK_BYTES ? PIXELS_FOR_LARGE_WEIGHTS : LEAST_PIXELS;
    return MAX(least, CHUNK_BYTES / ((in + f->channels) * f->size * f->bundle));
}

/* A shortcut is often widened to fit the layer that it joins. */
static const Tensor *without_zero_channels(const Tensor *skip) {
    const Node *pad = tensor_made_by(skip, OP_PAD);
    if (!pad || pad->attributes.pad.value != 0 || pad->attributes.pad.before[3]) return skip;
    const Tensor *narrow = pad->inputs[0];
    /* State, or a view of it, may have been updated since. */
    bool is_safe =
        narrow->producer && narrow->producer->op != OP_RESHAPE && narrow->producer->op != OP_COPY;
    return is_safe && shape_product(narrow->shape, 0, 3) == shape_product(skip->shape, 0, 3)
               ? narrow
               : skip;
}

void conv_connect(const Filters *f, VectorConv *p) {
    Lowering *l = f->l;
    const Tensor *skip = NULL;
    p->epilogue = filters_epilogue(f, f->groups, &skip);
    p->out_width = f->geometry.out_width / f->bundle;
    p->out_step = f->channels * f->bundle;
    lower_read_window(l, &p->in, f->in, f->window);
    if (skip) {
        skip = without_zero_channels(skip);
        p->skip_channels = shape_last(skip->shape);
        lower_read_rows(l, &p->skip, skip, p->skip_channels == f->channels);
    }
    lower_write(l, &p->out)->pixel_step = f->bundle == 1 ? &p->out_step : NULL;
    l->call->macs = conv_macs(l->node);
}

static bool needs_staging(const Filters *f) {
    const Window *w = f->window;
    return f->ints || w->size[0] > 1 || w->before[0] || w->after[0] || w->before[1] || w->after[1];
}

static Cost cost_of(const Filters *f, Spacing spacing) {
    double copying = needs_staging(f) / (4.0 * f->build->lanes);
    return (Cost){.call = 60 + 15.0 * blocks_of(f) + (double)weight_bytes(f) / 64 +
                          copying * (double)MAX(spacing.halo, 0),
                  .row = row_cost(f) + copying * (double)spacing.row,
                  .tile_rows = (int32_t)div_ceil(f->build->tile_pixels / 2,
                                                 f->geometry.out_width / f->bundle)};
}

static bool choose(const Problem *problem, Filters *f) {
    if (!filters_open(f, problem)) return false;
    if (f->ints && f->build->dot_widens) {
        f->size = 2;
        f->terms = 1;
    }
    if (staging_too_large(staging_of_rows(f)) || (digits_of(f) > 1 && f->taps >= MOST_INT16_TAPS))
        return false;
    choose_bundle(f);
    return true;
}

static double cost(Problem *problem, const Method *method) {
    (void)method;
    Filters f;
    if (!choose(problem, &f)) return DECLINED;
    Cost cost = cost_of(&f, staging_of_rows(&f));
    return cost.call + cost.row * f.out_height;
}

static void lower(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    Filters f;
    if (!choose(problem, &f)) return;
    const Kernel *kernel = build_kernel(l->region, f.build, method->details,
                                        digits_of(&f) > 1 ? layout_Int16Conv : layout_VectorConv);
    VectorConv *p = lower_begin(l, kernel, f.out_height);
    conv_connect(&f, p);
    Spacing spacing = staging_of_rows(&f);
    staging_plan(&f, &p->staging, spacing, chunk_pixels(&f), needs_staging(&f));
    plan_runs(&f, &p->staging);
    p->run_words = run_words(&f);
    conv_pack(&f, p, is_stored_as_runs(&f) ? NULL : fill_runs, p->staging.runs);
    l->call->cost = cost_of(&f, spacing);
    if (digits_of(&f) == 1) return;
    Int16Conv *wide = l->call->params;
    lower_memory(l, &wide->low, ACCESS_SCRATCH, p->staging.scratch.pitch);
    lower_memory(l, &wide->sums, ACCESS_SCRATCH,
                 2 * RAW_PIXELS * f.build->tile_vectors * 4 * f.build->lanes);
}

enum { KINDS = KIND(CONV_PLAIN) | KIND(CONV_MULTIPLIED) | KIND(CONV_GROUPED) };

const Method vector_convs[] = {
    {"vector-panels", OP_CONV, KINDS, WITH_FLOAT32 | WITH_BYTE_WEIGHTS | WITH_ANY_WINDOW, 0, cost,
     lower, "packed_conv_f32"},
    {"vector-panels", OP_CONV, KINDS, WITH_INT8 | WITH_WEIGHT_ZERO | WITH_ANY_WINDOW, 0, cost,
     lower, "packed_conv_i8"},
    {"vector-panels", OP_CONV, KINDS, WITH_INT16 | WITH_NARROW_SUMS | WITH_ANY_WINDOW, 0, cost,
     lower, "packed_conv_i16"},
    {0},
};
