/* Convolutions without groups, as strips: each method is an inner loop, whose patches are laid out
 * within the working memory allowed. */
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

typedef struct Loop {
    const Kernel *kernel;
    MultiplyGenerator *generator;
    const char *macro;
    /* Fits a copy of the loop to the filters, and sets their form. False if it cannot take them. */
    bool (*adapt)(const Problem *p, struct Loop *loop, Filters *f);
    int32_t tile;
    /* In cycles: a multiplication in a full tile and in a single pixel, and a result. */
    double tiled, single, result;
} Loop;

static int64_t pixels_of(const Problem *p) {
    return shape_product(p->y->shape, 0, 3);
}

static bool adapt_portable(const Problem *p, Loop *loop, Filters *f) {
    loop->tile = mcu_core(p)->tile_pixels;
    loop->tiled = mcu_portable_cost(p);
    loop->single = loop->tiled + 1;
    loop->result = 25;
    return !f->overflows;
}

static bool adapt_helium(const Problem *p, Loop *loop, Filters *f) {
    (void)p, (void)loop;
    return f->packed.scales_down;
}

static bool adapt_dsp(const Problem *p, Loop *loop, Filters *f) {
    int32_t form = filters_dsp_form(f);
    bool one_pixel = pixels_of(p) == 1;
    /* The shared loop is quick only on tiles in the paired form. */
    if (form < 0 || (!loop->generator && (one_pixel || !form))) return false;
    f->packed.form = form | (one_pixel ? DSP_DENSE : 0);
    /* The weights' zero point takes a register from the tile. */
    if (!form && f->packed.weight_zero) loop->tile = 3;
    return true;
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

static Patches lay_out(const Problem *problem, const Filters *f, const Loop *loop) {
    const Geometry *g = &problem->geometry;
    int32_t channels = problem->conv.in_channels;
    bool wide = gather_form(loop, f) != GATHER_BYTES;
    int32_t multiple = wide ? 4 : 1;
    Patches p = {.wide = wide,
                 .column = g->height * channels,
                 .size = f->floats ? 4 : 1 + (wide || f->int16s)};
    p.in_place = !wide && g->height == 1 && (g->width == 1 || g->dilation_x == 1) && !g->pad_top &&
                 !g->pad_left &&
                 (int64_t)(g->out_width - 1) * g->stride_x + g->width <= g->in_width &&
                 (int64_t)(problem->y->shape.dim[1] - 1) * g->stride_y < g->in_height;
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

/* A tile divides the row if it can, and its offsets fit an instruction. It may take several times
 * the allowance, since a full tile saves much more time than a long strip does. */
static int32_t choose_tile(const Strips *s, const Patches *p, int32_t tile, int64_t pixels,
                           int64_t allowance) {
    enum { TILE_SHARE = 8 };
    const Geometry *g = &s->geometry;
    if (tile == 4 && g->out_width % 4 && g->out_width % 3 == 0) tile = 3;
    tile = (int32_t)MIN(tile, p->spans_rows ? pixels : g->out_width);
    while (tile > 1 && ((p->wide && (int64_t)(tile - 1) * s->patch_bytes + 64 > RANGE_CORE) ||
                        (!p->in_place && strip_bytes(g, p, tile) > TILE_SHARE * allowance)))
        tile--;
    return tile;
}

static int32_t choose_strip(const Strips *s, const Patches *p, int64_t pixels, int64_t allowance) {
    int64_t most = p->spans_rows ? pixels : s->geometry.out_width;
    if (p->in_place) return (int32_t)most;
    int64_t fits = (allowance - strip_bytes(&s->geometry, p, 1)) / s->patch_bytes + 1;
    int64_t strips = div_ceil(most, MAX(fits / s->tile, 1) * s->tile);
    return (int32_t)MIN(round_up(div_ceil(most, strips), s->tile), most);
}

/* Pixels that are not whole words are gathered as bytes in the upper half, and widened afterwards.
 */
static void plan_gathering(const Problem *problem, Strips *s, const Patches *p, const Loop *loop,
                           const Filters *f) {
    Lowering *l = problem->l;
    bool routines = loop->generator, two_passes = p->wide && s->pixel_bytes % 4;
    int32_t size = two_passes ? 1 : p->size, channels = f->weights->shape.dim[3];
    int64_t bytes = strip_bytes(&s->geometry, p, s->strip);
    lower_memory(l, &s->scratch, ACCESS_SCRATCH, bytes);
    s->whole_patches = p->whole_patches;
    s->tap_bytes = channels * size;
    s->column_bytes = p->column * size;
    s->gather = mcu_gathering(problem, routines, s->pixel_bytes,
                              (p->whole_patches ? p->depth : p->column) * size,
                              two_passes ? GATHER_BYTES : gather_form(loop, f));
    if (two_passes) {
        s->staged_at = (int32_t)(bytes / 2);
        s->widen =
            mcu_gathering(problem, routines, WIDEN_BYTES, 2 * WIDEN_BYTES, gather_form(loop, f));
    }
    if (problem->needs & WITH_PADDED) {
        void *pixel = memset(region_alloc(l->region, (size_t)s->pixel_bytes, 1), f->packed.in_zero,
                             (size_t)s->pixel_bytes);
        s->padding = lower_constant_aligned(l, TYPE_I8, pixel, s->pixel_bytes, 4);
    }
}

static void add_routines(const Problem *p, Strips *s, const Loop *loop) {
    Fit fit = {p->l->region, s->tile, pixels_of(p) == 1, p->l->absorbed > 0, mcu_core(p)->fused};
    s->tiles = lower_routine(p->l, loop->macro, loop->generator(&fit, s));
    fit.pixels = 1;
    if (s->geometry.out_width % s->tile)
        s->singles = lower_routine(p->l, loop->macro, loop->generator(&fit, s));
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

/* All that is decided before a call is begun. */
typedef struct {
    Loop loop;
    Filters filters;
    Patches patches;
    Strips strips;
    Cost cost;
} Choice;

static bool choose(Problem *p, const Method *method, Choice *c) {
    c->loop = *(const Loop *)method->details;
    c->filters = filters_of(p);
    if (c->loop.adapt && !c->loop.adapt(p, &c->loop, &c->filters)) return false;
    int32_t element = type_size(p->x->type), allowance = mcu_scratch_allowance(p);
    c->patches = lay_out(p, &c->filters, &c->loop);
    Strips *s = &c->strips;
    *s = (Strips){.geometry = p->geometry,
                  .pixel_bytes = p->conv.in_channels * element,
                  .out_bytes = p->conv.channels * element,
                  .patch_bytes = c->patches.step * c->patches.size,
                  .spans_rows = c->patches.spans_rows};
    s->tile = choose_tile(s, &c->patches, c->loop.tile, pixels_of(p), allowance);
    s->strip = choose_strip(s, &c->patches, pixels_of(p), allowance);
    c->cost = estimate(s, &c->patches, &c->loop, &c->filters);
    return true;
}

static double cost(Problem *p, const Method *method) {
    Choice c;
    return choose(p, method, &c) ? cost_of_rows(c.cost, p->y->shape.dim[1]) : DECLINED;
}

static void lower(Problem *p, const Method *method) {
    Lowering *l = p->l;
    Choice c;
    if (!choose(p, method, &c)) return;
    Filters *f = &c.filters;
    Strips *s = lower_begin(l, c.loop.kernel, p->y->shape.dim[1]);
    *s = c.strips;
    /* A pixel that was gathered is not read again. */
    lower_read_window(l, &s->in, p->x, &p->window)->in_place =
        !c.patches.in_place && s->geometry.height * s->geometry.width == 1 &&
        shape_equal(p->x->shape, p->y->shape) && !(p->needs & WITH_STRIDED);
    absorb_residual(l, s, f);
    lower_write(l, &s->out);
    if (!c.patches.in_place) plan_gathering(p, s, &c.patches, &c.loop, f);

    filters_order(f, c.patches.column, c.patches.depth);
    if (c.loop.kernel == &kernel_conv_dsp_i8) {
        filters_pack_dsp(f);
    } else {
        f->packed.form = MIN(s->tile, BLOCK_PIXELS);
        filters_pack_blocks(f, 0, c.loop.kernel == &kernel_conv_helium_i8 ? HELIUM_BYTES : 1);
    }
    s->filters = f->packed;
    if (p->conv.tile_channels) s->filters.channels = p->conv.tile_channels;
    if (c.loop.generator) add_routines(p, s, &c.loop);
    l->call->cost = c.cost;
    l->call->macs = conv_macs(p->node);
    l->call->specialise = !c.loop.generator && !p->options->small_code;
}

#define STRIPS(name, handles, requires, ...)                                                 \
    {                                                                                        \
        name, OP_CONV, KIND(CONV_PLAIN), (handles) | WITH_ANY_WINDOW, requires, cost, lower, \
            &(const Loop) {                                                                  \
            __VA_ARGS__                                                                      \
        }                                                                                    \
    }

enum { ANY_INT8 = WITH_INT8 | WITH_WEIGHT_ZERO };

const Method mcu_convs[] = {
    STRIPS("helium-strips", ANY_INT8, HAS_HELIUM, &kernel_conv_helium_i8, helium_multiply_i8,
           "INGOT_HELIUM", adapt_helium, 1, 0.17, 0.17, 5),
    STRIPS("helium-strips", WITH_FLOAT32, HAS_HELIUM, &kernel_conv_blocks_f32, helium_multiply_f32,
           "INGOT_HELIUM_FLOAT", NULL, 4, 0.7, 1.2, 3),
    STRIPS("dsp-strips", ANY_INT8, HAS_DSP | OWN_CODE, &kernel_conv_dsp_i8, dsp_multiply,
           "INGOT_DSP", adapt_dsp, 4, 1.1, 1.5, 8),
    STRIPS("dsp-shared-strips", ANY_INT8, HAS_DSP, &kernel_conv_dsp_i8, NULL, NULL, adapt_dsp,
           BLOCK_PIXELS, 2.2, 8, 32),
    STRIPS("fpu-strips", WITH_FLOAT32, HAS_FPU | OWN_CODE, &kernel_conv_blocks_f32, fpu_multiply,
           "INGOT_FPU", NULL, 4, 3.3, 5.5, 7),
    STRIPS("c-strips", ANY_INT8, 0, &kernel_conv_blocks_i8, .adapt = adapt_portable),
    STRIPS("c-strips", WITH_INT16, 0, &kernel_conv_blocks_i16, .adapt = adapt_portable),
    STRIPS("c-strips", WITH_FLOAT32, 0, &kernel_conv_blocks_f32, .adapt = adapt_portable),
    {0},
};
