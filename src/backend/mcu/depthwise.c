/* Lowers a depthwise convolution to lines: chooses its inner loop, and how many channels it takes
 * at a time. */
#include "backend/mcu/filters.h"
#include "backend/mcu/layouts.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/assembly.h"
#include "backend/mcu/thumb/routines.h"
#include "base/arithmetic.h"
#include "runtime/mcu/blocks.h"
#include "runtime/mcu/dsp.h"

DEFINE_KERNEL(depthwise_blocks_i8, Lines)
DEFINE_KERNEL(depthwise_blocks_i16, Lines)
DEFINE_KERNEL(depthwise_blocks_f32, Lines)
DEFINE_KERNEL(depthwise_dsp_i8, Lines)

/* A routine that slides has code for each column of padding, and of a stride. The other has code
 * for each row. */
enum { MOST_PADDING = 8, MOST_STRIDE = 4, MOST_HEIGHT = 16 };

/* An inner loop. Its costs are in cycles: for a multiplication, a result, and a channel in a call.
 * Without a routine, a multiplication's is a factor on the core's own.
 */
typedef struct {
    const Kernel *kernel;
    SlideGenerator *generator;
    const char *macro;
    double multiply, result, channel;
} Loop;

static const Loop dsp_3x3 = {&kernel_depthwise_dsp_i8, dsp_slide, "INGOT_DSP", 1.35, 4, 45};
static const Loop dsp_any = {&kernel_depthwise_blocks_i8, dsp_windows, "INGOT_DSP", 2.9, 16, 15};
static const Loop helium_i8 = {
    &kernel_depthwise_blocks_i8, helium_slide_i8, "INGOT_HELIUM", 1, 3, 5};
static const Loop helium_f32 = {
    &kernel_depthwise_blocks_f32, helium_slide_f32, "INGOT_HELIUM_FLOAT", 0.7, 2, 5};
static const Loop fpu = {&kernel_depthwise_blocks_f32, fpu_slide, "INGOT_FPU", 2.5, 4, 60};
static const Loop portable_i8 = {&kernel_depthwise_blocks_i8, NULL, NULL, 1.5, 25, 10};
static const Loop portable_i16 = {&kernel_depthwise_blocks_i16, NULL, NULL, 1.5, 50, 10};
static const Loop portable_f32 = {&kernel_depthwise_blocks_f32, NULL, NULL, 1.4, 16, 10};

static const Loop *choose_loop(const Device *d, const Window *w, const Filters *f) {
    if (f->halves) return &portable_i16;
    if (!device_has_routines(d)) return f->floats ? &portable_f32 : &portable_i8;
    int32_t under_way = (int32_t)div_ceil(w->size[1], w->stride[1]);
    bool slides = (w->dilation[1] == 1 || w->size[1] == 1) && w->stride[1] <= MOST_STRIDE &&
                  MAX(w->before[1], w->after[1]) <= MOST_PADDING;
    if (d->core->helium && slides && under_way <= HELIUM_SUMS && f->taps <= HELIUM_TAPS &&
        (f->floats || f->packed.shrinks))
        return f->floats ? &helium_f32 : &helium_i8;
    if (f->floats)
        return d->core->fpu && slides && w->size[1] <= FPU_SUMS && f->taps <= FPU_TAPS
                   ? &fpu
                   : &portable_f32;
    if (slides && w->size[0] == 3 && w->size[1] == 3 && filters_suit_dsp_slide(f)) return &dsp_3x3;
    return (w->size[1] == 1 || w->size[0] <= MOST_HEIGHT) && filters_suit_dsp_windows(f)
               ? &dsp_any
               : &portable_i8;
}

/* As many whole blocks as fit, spread evenly. */
static int32_t choose_group(int64_t bytes, int64_t pixels, int32_t channels, int32_t element) {
    int64_t blocks = MAX(MIN(bytes / pixels / BLOCK_LANES / element, channels / BLOCK_LANES), 1);
    int64_t groups = div_ceil(channels, blocks * BLOCK_LANES);
    return (int32_t)round_up(div_ceil(channels, groups), BLOCK_LANES);
}

/* Rows that are read in the tensor are not copied, but a short band has few of them. */
static Cost estimate(const Lines *p, const Loop *loop, double unit) {
    const Geometry *g = &p->geometry;
    double places = (double)round_up(p->channels, p->filters.channels),
           groups = places / p->filters.channels;
    double row =
        places * g->out_width *
        (p->filters.depth * loop->multiply * unit + loop->result + 5.0 * (g->stride_x - 1));
    double copy = groups * g->height * (50 + 8.0 * p->runs + 0.6 * p->pitch);
    double start = places * loop->channel + 80 * groups + CODE_FETCH_CYCLES / 2;
    if (p->in_tensor)
        return (Cost){CODE_FETCH_CYCLES / 2 + start + copy, row + places * loop->channel / 4, 1};
    return (Cost){CODE_FETCH_CYCLES / 2, row + start + copy, 1};
}

static void plan_copies(const Device *d, Lines *p, const Loop *loop) {
    const Window *window = &d->l->node->attributes.conv.window;
    int32_t group = p->filters.channels, pixel = group * p->element,
            width = d->l->node->inputs[0]->shape.dim[2];
    p->margins = p->geometry.in_width > width;
    p->margin = p->margins ? window->before[1] * pixel : 0;
    p->in_tensor = group == p->channels && window->dilation[0] == 1 && !p->margins;
    p->pitch = p->geometry.in_width * pixel;
    p->runs = group == p->channels ? 1 : width;
    int32_t run = width * pixel / p->runs;
    p->gather = device_gathering(d, loop->generator, run, run, GATHER_BYTES);
    lower_memory(d->l, &p->scratch, ACCESS_SCRATCH, (int64_t)p->geometry.height * p->pitch);
}

bool device_lower_depthwise(const Device *d) {
    Lowering *l = d->l;
    const Tensor *in = l->node->inputs[0];
    const Window *window = &l->node->attributes.conv.window;
    int32_t channels = in->shape.dim[3], element = type_size(in->type);
    Filters f;
    if (l->node->attributes.conv.groups != channels ||
        l->node->outputs[0]->shape.dim[3] != channels || channels < BLOCK_LANES ||
        !filters_read(l, &f))
        return false;
    const Loop *loop = choose_loop(d, window, &f);
    Geometry g = lower_geometry(l->node, window);
    int64_t width =
        g.in_width + (loop == &dsp_any ? (int64_t)window->before[1] + window->after[1] : 0);
    /* The 3x3 loop reaches all its rows from one pointer. */
    int32_t allowed = loop == &dsp_3x3 ? MIN(d->scratch_bytes, RANGE_CORE) : d->scratch_bytes;
    /* Narrow groups cost much less time here than narrow strips do in other convolutions. */
    int32_t group =
        choose_group(l->little_ram ? allowed / 4 : allowed, g.height * width, channels, element);
    if (size_mul(g.height * width, group * element) > MAX(tensor_bytes(in), allowed)) return false;
    if (loop == &dsp_any) g.in_width = (int32_t)width, g.pad_left = 0;
    filters_order(&f, g.height, f.taps);
    f.packed.channels = group;
    if (loop == &dsp_3x3)
        filters_pack_dsp_slide(&f, group);
    else
        filters_pack_blocks(&f, group, 1);

    Lines *p = lower_begin(l, loop->kernel, l->node->outputs[0]->shape.dim[1]);
    *p = (Lines){.geometry = g, .channels = channels, .element = element, .filters = f.packed};
    p->weight_bytes = group * (loop == &dsp_3x3 ? 4 * DSP_DEPTHWISE_WORDS
                               : f.floats       ? (f.taps + 1) * element
                                                : f.taps);
    p->scale_count = f.packed.scales ? 3 * group : 0;
    lower_read_window(l, &p->in, in, window);
    lower_write(l, &p->out);
    plan_copies(d, p, loop);
    if (loop->generator)
        p->routine =
            lower_routine(l, loop->macro,
                          loop->generator(&(Fit){.region = l->region, .fused = d->core->fused}, p));
    l->call->cost = estimate(p, loop, loop->generator ? 1 : device_portable_cost(d, f.floats));
    l->call->macs = conv_macs(l->node);
    l->call->specialise = !loop->generator && !d->small_code;
    return true;
}
