/* Lowers a convolution without groups to strips: chooses its inner loop, lays its patches out
 * within the working memory allowed, and says what a band costs. */
#include "backend/mcu/filters.h"
#include "backend/mcu/layouts.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/routines.h"
#include "base/arithmetic.h"
#include "runtime/mcu/blocks.h"
#include "runtime/mcu/dsp.h"

DEFINE_KERNEL(conv_blocks_i8, Strips)
DEFINE_KERNEL(conv_blocks_i16, Strips)
DEFINE_KERNEL(conv_blocks_f32, Strips)
DEFINE_KERNEL(conv_helium_i8, Strips)
DEFINE_KERNEL(conv_dsp_i8, Strips)

/* An inner loop. Its costs are in cycles: for a multiplication in a full tile and in a single
 * pixel, and for a result. */
typedef struct {
    const Kernel *kernel;
    MultiplyGenerator *generator;
    const char *macro;
    int32_t tile;
    double tiled, single, result;
} Loop;

static const Loop helium_i8 = {
    &kernel_conv_helium_i8, helium_multiply_i8, "INGOT_HELIUM", 1, 0.17, 0.17, 5};
static const Loop helium_f32 = {
    &kernel_conv_blocks_f32, helium_multiply_f32, "INGOT_HELIUM_FLOAT", 4, 0.7, 1.2, 3};
static const Loop fpu = {&kernel_conv_blocks_f32, fpu_multiply, "INGOT_FPU", 4, 3.3, 5.5, 7};
static const Loop dsp = {&kernel_conv_dsp_i8, dsp_multiply, "INGOT_DSP", 4, 1.1, 1.5, 8};
static const Loop dsp_shared = {&kernel_conv_dsp_i8, NULL, NULL, BLOCK_PIXELS, 2.2, 8, 32};

static Loop portable_loop(const Device *d, const Filters *f) {
    double cost = device_portable_cost(d, f->floats);
    return (Loop){f->floats   ? &kernel_conv_blocks_f32
                  : f->halves ? &kernel_conv_blocks_i16
                              : &kernel_conv_blocks_i8,
                  NULL,
                  NULL,
                  d->core->tile_pixels,
                  cost,
                  cost + 1,
                  25};
}

/* Also sets the form of the filters, for the DSP extension. */
static Loop choose_loop(const Device *d, Filters *f, bool one_pixel) {
    const Core *core = d->core;
    bool routines = device_has_routines(d);
    if (f->floats)
        return core->helium ? helium_f32 : core->fpu && routines ? fpu : portable_loop(d, f);
    if (f->halves) return portable_loop(d, f);
    if (core->helium && f->packed.shrinks) return helium_i8;
    int32_t form = core->dsp ? filters_dsp_form(f) : -1;
    /* The shared loop is quick only on tiles in the paired form. */
    if (form < 0 || (!routines && (one_pixel || !form))) return portable_loop(d, f);
    f->packed.form = form | (one_pixel ? DSP_DENSE : 0);
    Loop loop = routines ? dsp : dsp_shared;
    /* The weights' zero point takes a register from the tile. */
    if (!form && f->packed.weight_zero) loop.tile = 3;
    return loop;
}

static int32_t gather_form(const Loop *loop, const Filters *f) {
    if (loop->kernel != &kernel_conv_dsp_i8 || f->packed.form & DSP_DENSE) return GATHER_BYTES;
    return f->packed.form & DSP_PAIRED ? GATHER_PAIRED : GATHER_SPLIT;
}

/* How a strip is laid out, in elements of the input. */
typedef struct {
    bool wide, in_place, whole_patches, spans_rows;
    int32_t column, depth, step; /* a column, a patch, and from one patch to the next */
    int32_t size;                /* the bytes of an element there */
} Patches;

static Patches lay_out(const Geometry *g, const Filters *f, const Loop *loop, int32_t channels) {
    bool wide = gather_form(loop, f) != GATHER_BYTES;
    int32_t multiple = wide ? 4 : 1;
    Patches p = {.wide = wide,
                 .column = g->height * channels,
                 .size = f->floats ? 4 : 1 + (wide || f->halves)};
    p.in_place = !wide && g->height == 1 && (g->width == 1 || g->dilation_x == 1) && !g->pad_top &&
                 !g->pad_left &&
                 (int64_t)(g->out_width - 1) * g->stride_x + g->width <= g->in_width &&
                 (int64_t)(f->l->node->outputs[0]->shape.dim[1] - 1) * g->stride_y < g->in_height;
    p.whole_patches =
        !p.in_place && (g->stride_x >= g->width || g->dilation_x > 1 || g->out_width < 3);
    /* Each patch must start at a word. */
    while (!p.whole_patches && (int64_t)g->stride_x * p.column % multiple) p.column++;
    p.depth = (int32_t)round_up((g->width - 1) * p.column + g->height * channels, multiple);
    p.step = p.whole_patches ? p.depth
                             : MIN(g->stride_x, p.in_place ? g->in_width : g->width) * p.column;
    p.spans_rows =
        p.whole_patches || (p.in_place && g->stride_y == 1 &&
                            (int64_t)g->out_width * p.step == (int64_t)g->in_width * channels);
    return p;
}

enum { WIDEN_BYTES = 16 };

static int64_t strip_bytes(const Geometry *g, const Patches *p, int32_t pixels) {
    int64_t elements =
        (int64_t)(pixels - 1) * p->step + MAX(p->depth, (int64_t)g->width * p->column);
    return round_up(elements, p->wide ? WIDEN_BYTES : 1) * p->size;
}

/* A tile divides the row if it can, and its offsets fit an instruction. Memory buys tiles before it
 * buys longer strips, since they are worth much more. */
static int32_t choose_tile(const Device *d, const Strips *s, const Patches *p, int32_t tile,
                           int64_t pixels) {
    enum { TILE_SHARE = 8 };
    const Geometry *g = &s->geometry;
    if (tile == 4 && g->out_width % 4 && g->out_width % 3 == 0) tile = 3;
    tile = (int32_t)MIN(tile, p->spans_rows ? pixels : g->out_width);
    while (tile > 1 &&
           ((p->wide && (int64_t)(tile - 1) * s->patch_bytes + 64 > RANGE_CORE) ||
            (!p->in_place && strip_bytes(g, p, tile) > (int64_t)TILE_SHARE * d->scratch_bytes)))
        tile--;
    return tile;
}

static int32_t choose_strip(const Device *d, const Strips *s, const Patches *p, int64_t pixels) {
    int64_t most = p->spans_rows ? pixels : s->geometry.out_width;
    if (p->in_place) return (int32_t)most;
    int64_t fits = (d->scratch_bytes - strip_bytes(&s->geometry, p, 1)) / s->patch_bytes + 1;
    int64_t strips = div_ceil(most, MAX(fits / s->tile, 1) * s->tile);
    return (int32_t)MIN(round_up(div_ceil(most, strips), s->tile), most);
}

/* Pixels that are not whole words are gathered as bytes in the upper half, and widened afterwards.
 */
static void plan_gathering(const Device *d, Strips *s, const Patches *p, const Loop *loop,
                           const Filters *f) {
    Lowering *l = d->l;
    bool routines = loop->generator, two_passes = p->wide && s->pixel_bytes % 4;
    int32_t size = two_passes ? 1 : p->size, channels = f->weights->shape.dim[3];
    int64_t bytes = strip_bytes(&s->geometry, p, s->strip);
    lower_memory(l, &s->scratch, ACCESS_SCRATCH, bytes);
    s->whole_patches = p->whole_patches;
    s->tap_bytes = channels * size;
    s->column_bytes = p->column * size;
    s->gather = device_gathering(d, routines, s->pixel_bytes,
                                 (p->whole_patches ? p->depth : p->column) * size,
                                 two_passes ? GATHER_BYTES : gather_form(loop, f));
    if (two_passes) {
        s->staged_at = (int32_t)(bytes / 2);
        s->widen =
            device_gathering(d, routines, WIDEN_BYTES, 2 * WIDEN_BYTES, gather_form(loop, f));
    }
    const Window *w = &l->node->attributes.conv.window;
    if (w->before[0] || w->before[1] || w->after[0] || w->after[1]) {
        void *pixel = memset(region_alloc(l->region, (size_t)s->pixel_bytes, 1), f->packed.in_zero,
                             (size_t)s->pixel_bytes);
        s->padding = lower_constant_aligned(l, TYPE_I8, pixel, s->pixel_bytes, 4);
    }
}

static void add_routines(const Device *d, Strips *s, const Loop *loop, int64_t pixels) {
    Fit fit = {d->l->region, s->tile, pixels == 1, d->l->absorbed > 0, d->core->fused};
    s->tiles = lower_routine(d->l, loop->macro, loop->generator(&fit, s));
    fit.pixels = 1;
    if (s->geometry.out_width % s->tile)
        s->singles = lower_routine(d->l, loop->macro, loop->generator(&fit, s));
}

/* Every strip fetches the loops and the weights anew. Where strips span rows, a band adds about
 * half a strip to those that its rows fill, and half a tile of single pixels. */
static Cost estimate(const Strips *s, const Patches *p, const Loop *loop, const Filters *f) {
    const Geometry *g = &s->geometry;
    double macs = (double)f->count * p->depth, weight_bytes = macs * (f->floats ? 4 : 1);
    double pixel = macs * (s->tile > 1 ? loop->tiled : loop->single) + f->count * loop->result;
    double single = macs * (loop->single - loop->tiled), fetch = weight_bytes * FLASH_BYTE_CYCLES;
    double strip = 100 + fetch + (p->in_place ? 0 : CODE_FETCH_CYCLES), row = 0;
    if (!p->in_place) {
        double gathers = g->height * (p->whole_patches ? g->width : 1);
        pixel += (double)p->step * p->size * 0.7 + 8.0 * p->step / f->weights->shape.dim[3];
        row = 90 * gathers;
        strip += row / 2;
    }
    row += g->out_width * pixel;
    int32_t odd = g->out_width % s->tile;
    if (!p->spans_rows)
        return (Cost){CODE_FETCH_CYCLES / 2,
                      row + (double)div_ceil(g->out_width, s->strip) * strip +
                          (odd ? odd * single + fetch : 0),
                      1};
    double share = (double)g->out_width / s->strip;
    return (Cost){CODE_FETCH_CYCLES / 2 + strip * (share < 1 ? 1 - share : 0) +
                      (odd ? single * s->tile / 2 + fetch : 0),
                  row + strip * share, 1};
}

static void absorb_residual(Lowering *l, Strips *s, Filters *f) {
    const Tensor *skip = f->floats ? lower_residual(l) : NULL;
    if (!skip) return;
    FloatBounds bounds = float_bounds(l->followers[0]->attributes.clamp);
    f->packed.sum_low = bounds.low, f->packed.sum_high = bounds.high;
    l->absorbed = 1;
    lower_read_rows(l, &s->skip, skip, true);
}

bool device_lower_conv(const Device *d) {
    Lowering *l = d->l;
    Filters f;
    if (!filters_read(l, &f)) return false;
    const Tensor *in = l->node->inputs[0];
    const Window *window = &l->node->attributes.conv.window;
    Geometry g = lower_geometry(l->node, window);
    int32_t rows = l->node->outputs[0]->shape.dim[1], element = type_size(in->type);
    int64_t pixels = (int64_t)rows * g.out_width;
    Loop loop = choose_loop(d, &f, pixels == 1);
    Patches p = lay_out(&g, &f, &loop, in->shape.dim[3]);

    Strips *s = lower_begin(l, loop.kernel, rows);
    s->geometry = g;
    s->pixel_bytes = in->shape.dim[3] * element;
    s->out_bytes = f.count * element;
    s->patch_bytes = p.step * p.size;
    s->spans_rows = p.spans_rows;
    s->tile = choose_tile(d, s, &p, loop.tile, pixels);
    s->strip = choose_strip(d, s, &p, pixels);
    Access *read = lower_read_window(l, &s->in, in, window);
    /* A pixel that was gathered is not read again. */
    read->in_place = !p.in_place && g.height * g.width == 1 &&
                     shape_equal(in->shape, l->node->outputs[0]->shape) &&
                     g.stride_x * (int64_t)g.stride_y == 1;
    absorb_residual(l, s, &f);
    lower_write(l, &s->out);
    if (!p.in_place) plan_gathering(d, s, &p, &loop, &f);

    filters_order(&f, p.column, p.depth);
    if (loop.kernel == &kernel_conv_dsp_i8) {
        filters_pack_dsp(&f);
    } else {
        f.packed.form = MIN(s->tile, BLOCK_PIXELS);
        filters_pack_blocks(&f, 0, loop.kernel == &kernel_conv_helium_i8 ? HELIUM_BYTES : 1);
    }
    s->filters = f.packed;
    if (d->tile_channels) s->filters.channels = d->tile_channels;
    if (loop.generator) add_routines(d, s, &loop, pixels);
    l->call->cost = estimate(s, &p, &loop, &f);
    l->call->macs = conv_macs(l->node);
    l->call->specialise = !loop.generator && !d->small_code;
    return true;
}
