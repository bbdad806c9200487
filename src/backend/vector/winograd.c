/* 3x3 float convolutions, as runtime/vector/winograd.h takes them. */
#include "backend/vector/conv.h"

DEFINE_LAYOUT(Winograd, WINOGRAD_FIELDS)

enum { TILE = 4, SPAN = TILE + 2, POSITIONS = SPAN * SPAN };

/* Transformed weights are four times as large; past the second cache, they come in slowly. */
enum { CACHED_WEIGHT_BYTES = 640 << 10, MOST_CHANNELS = 512 };

/* What three taps become at each position along a tile. */
static const float spread[SPAN][3] = {{0.25f, 0, 0},
                                      {-1.0f / 6, -1.0f / 6, -1.0f / 6},
                                      {-1.0f / 6, 1.0f / 6, -1.0f / 6},
                                      {1.0f / 24, 1.0f / 12, 1.0f / 6},
                                      {1.0f / 24, -1.0f / 12, 1.0f / 6},
                                      {0, 0, 1}};

/* The same layer, with each tile as one pixel. */
static Filters tiled(Filters f) {
    Geometry *g = &f.geometry;
    g->stride_y = g->stride_x = TILE;
    g->height = g->width = SPAN;
    g->out_width = (int32_t)div_ceil(g->out_width, TILE);
    f.out_height = (int32_t)div_ceil(f.out_height, TILE);
    return f;
}

static void fill_spectrum(const Filters *tiles, int32_t channel, void *spare, uint8_t *words) {
    const int32_t count = tiles->in_channels;
    const float *taps = filters_of_channel(tiles, channel, 0, spare);
    for (int32_t c = 0; c < count; c++) {
        for (int32_t x = 0; x < SPAN; x++) {
            float column[3];
            for (int32_t y = 0; y < 3; y++) {
                const float *row = taps + 3 * y * count + c;
                column[y] = spread[x][0] * row[0] + spread[x][1] * row[count] +
                            spread[x][2] * row[2 * count];
            }
            for (int32_t y = 0; y < SPAN; y++)
                ((float *)words)[(x * SPAN + y) * count + c] =
                    spread[y][0] * column[0] + spread[y][1] * column[1] + spread[y][2] * column[2];
        }
    }
}

static void fill_taps(const Filters *f, int32_t channel, void *spare, uint8_t *words) {
    memcpy(words, filters_of_channel(f, channel, 0, spare), (size_t)f->taps * sizeof(float));
}

/* One vector more than a tile needs, so that tiles fall in different sets of the cache. */
static int32_t tile_bytes(const Filters *tiles) {
    const int32_t lanes = tiles->build->lanes;
    int64_t channels = round_up(tiles->in_channels, lanes) + round_up(tiles->channels, lanes);
    return (int32_t)(4 * (POSITIONS * channels + lanes));
}

static int32_t group_of(const Filters *tiles) {
    return 2 * tiles->build->tile_pixels;
}

static Cost cost_of(const Filters *tiles) {
    const int32_t lanes = tiles->build->lanes, across = tiles->geometry.out_width;
    double in_blocks = (double)div_ceil(tiles->in_channels, lanes),
           blocks = (double)div_ceil(tiles->channels, lanes);
    double bytes = 4.0 * POSITIONS * tiles->channels * tiles->in_channels;
    double fetch = bytes / (bytes > CACHED_WEIGHT_BYTES ? 24 : 128);
    double tile = conv_pixel_cycles(tiles, POSITIONS, tiles->in_channels) +
                  POSITIONS * (5 * in_blocks + 8 * blocks);
    return (Cost){.call = 100 + fetch,
                  .row = tile * across / TILE,
                  .tile_rows = TILE * (int32_t)div_ceil(tiles->build->tile_pixels / 2, across)};
}

/* Its estimate is the less certain, and it takes more memory: it must win by a tenth. */
static double cost(Problem *problem, const Method *method) {
    (void)method;
    Filters f;
    if (!filters_open(&f, problem) || f.l->little_ram || f.geometry.height != 3 ||
        f.geometry.width != 3 || MAX(f.in_channels, f.channels) > MOST_CHANNELS)
        return DECLINED;
    const Filters tiles = tiled(f);
    if (staging_too_large(staging_of_rows(&tiles))) return DECLINED;
    return cost_of_rows(cost_of(&tiles), f.out_height) / 0.9;
}

static void lower(Problem *problem, const Method *method) {
    (void)method;
    Lowering *l = problem->l;
    Filters filters, *f = &filters;
    if (!filters_open(f, problem)) return;
    const Filters tiles = tiled(*f);
    Winograd *p = lower_begin(l, build_kernel(l->region, f->build, "winograd_4x4", layout_Winograd),
                              f->out_height);
    p->in_channels = f->in_channels;
    p->channels = f->channels;
    p->group = group_of(&tiles);
    conv_connect(f, &p->conv);
    p->taps = filters_pack_by_block(f, fill_taps, f->taps);
    p->conv.run_words = f->in_channels;
    conv_pack(&tiles, &p->conv, fill_spectrum, POSITIONS);
    Staging *s = &p->conv.staging;
    staging_plan(&tiles, s, staging_of_rows(&tiles), p->group, true);
    s->rows *= TILE;
    s->stride = 1;
    s->span = 3;
    int32_t *offsets = NEW_ARRAY(l->region, int32_t, p->group);
    for (int32_t i = 0; i < p->group; i++) offsets[i] = i * tile_bytes(&tiles);
    p->tile_offsets = lower_constant(l, TYPE_I32, offsets, p->group);
    lower_memory(l, &p->spectra, ACCESS_SCRATCH, (int64_t)p->group * tile_bytes(&tiles));
    l->call->row_multiple = TILE;
    l->call->cost = cost_of(&tiles);
}

const Method vector_winograd[] = {
    {"winograd", OP_CONV, KIND(CONV_PLAIN), WITH_FLOAT32 | WITH_BYTE_WEIGHTS | WITH_PADDED,
     .cost = cost, .lower = lower},
    {0},
};
