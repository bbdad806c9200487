/* Lowers int8 pools whose window lies inside the image, and is small or covers it all. */
#include "runtime/mcu/pool.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/routines.h"

DEFINE_LAYOUT(SmallPool, SMALL_POOL_FIELDS)
DEFINE_KERNEL(pool_small_i8, SmallPool)
DEFINE_LAYOUT(ImageSum, IMAGE_SUM_FIELDS)
DEFINE_KERNEL(sum_image_i8, ImageSum)

/* Over all axes but the last. NULL, having begun nothing, if the kernel cannot take the input. */
static ImageSum *lower_image_sum(Lowering *l) {
    const Tensor *x = l->node->inputs[0];
    int32_t channels = shape_last(x->shape), rows = shape_rows(x->shape);
    if (x->type != TYPE_I8 || channels % BLOCK_LANES || rows == 1) return NULL;
    ImageSum *p = lower_begin(l, &kernel_sum_image_i8, rows);
    *p = (ImageSum){
        .height = rows, .width = tensor_bytes(x) / rows / channels, .channels = channels};
    lower_read_rows(l, &p->in, x, false);
    lower_memory(l, &p->sums, ACCESS_SUMS, 4 * (int64_t)channels);
    lower_write_whole(l, &p->out, ACCESS_RESULT);
    l->call->cost = (Cost){CODE_FETCH_CYCLES / 4 + 6.0 * channels, 3.0 * p->width * channels, 1};
    return p;
}

static int32_t offset_of(const ImageSum *p, int32_t zero) {
    return (int32_t)((uint32_t)(INT8_MIN - zero) * (uint32_t)(p->height * p->width));
}

bool device_lower_reduce(const Device *d) {
    const Node *node = d->l->node;
    const Tensor *x = node->inputs[0];
    if (node->attributes.reduce.kind > REDUCE_MEAN || !tensor_is_quantized(x) ||
        node->attributes.reduce.end != x->shape.rank - 1 ||
        shape_product(x->shape, 0, node->attributes.reduce.first) != 1)
        return false;
    ImageSum *p = lower_image_sum(d->l);
    if (!p) return false;
    p->offset = offset_of(p, x->quant.zero);
    p->requant = lower_requant(d->l, node, reduce_factor(node));
    return true;
}

static bool lower_global_average(Lowering *l) {
    ImageSum *p = lower_image_sum(l);
    if (!p) return false;
    p->offset = offset_of(p, 0);
    p->count = p->height * p->width;
    p->origin = l->node->attributes.pool.was_unsigned ? INT8_MIN : 0;
    p->requant.low = int_bounds(l->node).low;
    p->requant.high = int_bounds(l->node).high;
    return true;
}

static bool is_plain(const Window *w) {
    for (int k = 0; k < 2; k++)
        if (w->dilation[k] != 1 || w->before[k] || w->after[k]) return false;
    return true;
}

bool device_lower_pool(const Device *d) {
    Lowering *l = d->l;
    const PoolAttributes *pool = &l->node->attributes.pool;
    const Window *w = &pool->window;
    const Tensor *x = l->node->inputs[0];
    int32_t rows = l->node->outputs[0]->shape.dim[1], taps = w->size[0] * w->size[1];
    if (pool->kind == POOL_AVERAGE && w->size[0] == x->shape.dim[1] &&
        w->size[1] == x->shape.dim[2] && x->shape.dim[0] == 1 && is_plain(w))
        return lower_global_average(l);
    /* A pool with one row of results can take its input a row at a time, as a reduction. */
    if (x->type != TYPE_I8 || !is_plain(w) || max_i32(w->size[0], w->size[1]) > SMALL_POOL_SIDE ||
        x->shape.dim[0] != 1 || (rows == 1 && w->size[0] > 1))
        return false;
    SmallPool *p = lower_begin(l, &kernel_pool_small_i8, rows);
    IntBounds bounds = int_bounds(l->node);
    *p = (SmallPool){.geometry = lower_geometry(l->node, w),
                     .channels = x->shape.dim[3],
                     .start = INT8_MIN,
                     .low = bounds.low,
                     .high = bounds.high};
    if (pool->kind == POOL_AVERAGE) {
        /* A reciprocal that is a little too large rounds halves away from the origin. */
        int32_t origin = pool->was_unsigned ? INT8_MIN : 0;
        p->start = -origin * taps;
        p->reciprocal = (1 << AVERAGE_SHIFT) / taps + 1;
        p->constant = (2 * origin + 1) * (1 << (AVERAGE_SHIFT - 1));
    }
    double element = 8 + 3 * taps;
    if (p->channels % BLOCK_LANES == 0 && d->core->helium)
        p->routine = lower_routine(l, "INGOT_HELIUM", helium_pool(l->region, p)),
        element = 1 + 0.5 * taps;
    else if (p->channels % BLOCK_LANES == 0 && device_has_routines(d))
        p->routine = lower_routine(l, "INGOT_DSP", dsp_pool(l->region, p)), element = 3 + taps;
    lower_read_window(l, &p->in, x, w);
    lower_write(l, &p->out);
    l->call->cost =
        (Cost){CODE_FETCH_CYCLES / 2, 100 + element * p->geometry.out_width * p->channels, 1};
    l->call->specialise = !p->routine && !d->small_code;
    return true;
}
