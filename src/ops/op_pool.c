/* Pooling. */
#include "ops/op_pool.h"

#include "ops/operators.h"

DEFINE_KERNEL(pool_max_f32, Pooling)
DEFINE_KERNEL(pool_average_f32, Pooling)
DEFINE_KERNEL(pool_long_average_f32, Pooling)
DEFINE_KERNEL(pool_max_i8, Pooling)
DEFINE_KERNEL(pool_average_i8, Pooling)
DEFINE_KERNEL(pool_max_i16, Pooling)
DEFINE_KERNEL(pool_average_i16, Pooling)

static const Kernel *const kernels[TYPE_COUNT][2] = {
    [TYPE_F32] = {&kernel_pool_max_f32, &kernel_pool_average_f32},
    [TYPE_I8] = {&kernel_pool_max_i8, &kernel_pool_average_i8},
    [TYPE_I16] = {&kernel_pool_max_i16, &kernel_pool_average_i16},
};

static bool infer_pool(const Inference *in) {
    const PoolAttributes *pool = &in->node->attributes.pool;
    const Window *w = &pool->window;
    Type type = in->node->inputs[0]->type;
    Shape shape;
    REQUIRE(kernels[type][0], "cannot pool %s", infer_text(in, 0));
    if (!infer_window(in, w, false, &shape)) return false;
    for (int k = 0; k < 2; k++)
        REQUIRE(pool->overhang[k] >= 0 && pool->overhang[k] <= w->after[k],
                "the window overhangs its padding");
    REQUIRE(type == TYPE_F32 || pool->kind == POOL_MAX ||
                (int64_t)w->size[0] * w->size[1] < INT32_MAX / (2 * type_info(type)->highest + 3),
            "a window of %d x %d is too large to average in 32 bits", w->size[0], w->size[1]);
    return infer_moved(in, shape);
}

void lower_pooling(Lowering *l, Pooling *p) {
    const PoolAttributes *pool = &l->node->attributes.pool;
    const Window *w = &pool->window;
    const Tensor *x = l->node->inputs[0];
    int32_t height = x->shape.dim[1], width = x->shape.dim[2];
    p->geometry = lower_geometry(l->node, w);
    p->frame = (PoolFrame){0, 0, height, width};
    if (pool->count_padding)
        p->frame = (PoolFrame){w->before[0], w->before[1],
                               height + w->before[0] + w->after[0] - pool->overhang[0],
                               width + w->before[1] + w->after[1] - pool->overhang[1]};
    p->out_step = p->channels = x->shape.dim[3];
    p->origin = pool->was_unsigned ? INT8_MIN : 0;
    p->zero = x->quant.zero;
    FloatBounds bounds = float_bounds(l->node->attributes.clamp);
    p->low = x->type == TYPE_F32 ? bounds.low : (float)int_bounds(l->node).low;
    p->high = x->type == TYPE_F32 ? bounds.high : (float)int_bounds(l->node).high;
    lower_read_window(l, &p->in, x, w);
    lower_write(l, &p->out)->pixel_step = &p->out_step;
}

static void lower_pool(Lowering *l) {
    const PoolAttributes *pool = &l->node->attributes.pool;
    const Window *w = &pool->window;
    const Tensor *x = l->node->inputs[0], *y = l->node->outputs[0];
    if (w->size[0] == x->shape.dim[1] && w->size[1] == x->shape.dim[2] && !window_is_padded(w)) {
        lower_global_pool(l);
        return;
    }
    const Kernel *kernel = kernels[x->type][pool->kind];
    if (kernel == &kernel_pool_average_f32 && (int64_t)w->size[0] * w->size[1] > LONG_WINDOW)
        kernel = &kernel_pool_long_average_f32;
    Pooling *p = lower_begin(l, kernel, y->shape.dim[1]);
    lower_pooling(l, p);
    lower_work(l, (15 + 7.0 * w->size[0] * w->size[1]) * y->shape.dim[2] * p->channels);
}

static void describe_pool(const Node *node, Text *text) {
    text_add(text, node->attributes.pool.kind == POOL_MAX ? " max" : " average");
    describe_window(text, &node->attributes.pool.window);
    if (node->attributes.pool.count_padding) text_add(text, " count_padding");
}

const Operator op_pool = {"pool",        1,   1, OP_CLAMPS | OP_SPATIAL, infer_pool, lower_pool,
                          describe_pool, NULL};
