/* Int8 pools whose window lies inside the image, and is small or covers it all. */
#include "runtime/mcu/pool.h"
#include "backend/mcu/mcu.h"
#include "backend/mcu/thumb/routines.h"

DEFINE_LAYOUT(SmallPool, SMALL_POOL_FIELDS)
DEFINE_KERNEL(pool_small_i8, SmallPool)
DEFINE_LAYOUT(ImageSum, IMAGE_SUM_FIELDS)
DEFINE_KERNEL(sum_image_i8, ImageSum)

/* Over all axes but the last. */
static Cost image_sum_estimate(const Tensor *x) {
    return (Cost){CODE_FETCH_CYCLES / 4 + 6.0 * shape_last(x->shape),
                  3.0 * tensor_bytes(x) / shape_rows(x->shape), 1};
}

static double image_sum_cost(Problem *p, const Method *method) {
    (void)method;
    int32_t rows = shape_rows(p->x->shape);
    if (shape_last(p->x->shape) % BLOCK_LANES || rows == 1) return DECLINED;
    return cost_of_rows(image_sum_estimate(p->x), rows);
}

static void lower_image_sum(Problem *problem, const Method *method) {
    (void)method;
    Lowering *l = problem->l;
    const Node *node = problem->node;
    const Tensor *x = problem->x;
    int32_t channels = shape_last(x->shape), rows = shape_rows(x->shape),
            count = tensor_bytes(x) / channels, zero = node->op == OP_POOL ? 0 : x->quant.zero;
    ImageSum *p = lower_begin(l, &kernel_sum_image_i8, rows);
    *p = (ImageSum){.height = rows,
                    .width = count / rows,
                    .channels = channels,
                    .offset = (int32_t)((uint32_t)(INT8_MIN - zero) * (uint32_t)count)};
    lower_read_rows(l, &p->in, x, false);
    lower_memory(l, &p->sums, ACCESS_SUMS, 4 * (int64_t)channels);
    lower_write_whole(l, &p->out, ACCESS_RESULT);
    l->call->cost = image_sum_estimate(x);
    if (node->op == OP_REDUCE) {
        p->requant = lower_requant(l, node, reduce_factor(node));
        return;
    }
    p->count = count;
    p->origin = node->attributes.pool.was_unsigned ? INT8_MIN : 0;
    p->requant.low = int_bounds(node).low;
    p->requant.high = int_bounds(node).high;
}

typedef struct {
    const char *(*generator)(Region *region, const SmallPool *p);
    const char *macro;
    double result, tap; /* in cycles */
} Loop;

static Cost small_estimate(const Problem *p, const Loop *loop) {
    double element = loop->result + loop->tap * p->geometry.height * p->geometry.width;
    return (Cost){CODE_FETCH_CYCLES / 2, 100 + element * (double)shape_product(p->y->shape, 2, 4),
                  1};
}

static double small_cost(Problem *p, const Method *method) {
    const Loop *loop = method->details;
    const Geometry *g = &p->geometry;
    int32_t rows = p->y->shape.dim[1];
    /* A pool with one row of results can take its input a row at a time, as a reduction. */
    if (MAX(g->height, g->width) > SMALL_POOL_SIDE || (rows == 1 && g->height > 1) ||
        (loop->generator && shape_last(p->x->shape) % BLOCK_LANES))
        return DECLINED;
    return cost_of_rows(small_estimate(p, loop), rows);
}

static void lower_small(Problem *problem, const Method *method) {
    Lowering *l = problem->l;
    const Loop *loop = method->details;
    SmallPool *p = lower_begin(l, &kernel_pool_small_i8, problem->y->shape.dim[1]);
    IntBounds bounds = int_bounds(problem->node);
    *p = (SmallPool){.geometry = problem->geometry,
                     .channels = shape_last(problem->x->shape),
                     .start = INT8_MIN,
                     .low = bounds.low,
                     .high = bounds.high};
    if (problem->kind == POOL_AVERAGE) {
        /* A reciprocal that is a little too large rounds halves away from the origin. */
        int32_t origin = problem->node->attributes.pool.was_unsigned ? INT8_MIN : 0,
                taps = p->geometry.height * p->geometry.width;
        p->start = -origin * taps;
        p->reciprocal = (1 << AVERAGE_SHIFT) / taps + 1;
        p->constant = (2 * origin + 1) * (1 << (AVERAGE_SHIFT - 1));
    }
    if (loop->generator) p->routine = lower_routine(l, loop->macro, loop->generator(l->region, p));
    lower_read_window(l, &p->in, problem->x, &problem->window);
    lower_write(l, &p->out);
    l->call->cost = small_estimate(problem, loop);
    l->call->specialise = !p->routine && !problem->options->small_code;
}

#define SMALL(name, requires, ...)                                                              \
    {                                                                                           \
        name, OP_POOL, KIND(POOL_MAX) | KIND(POOL_AVERAGE), WITH_INT8 | WITH_STRIDED, requires, \
            small_cost, lower_small, &(const Loop) {                                            \
            __VA_ARGS__                                                                         \
        }                                                                                       \
    }

const Method mcu_pools[] = {
    SMALL("helium-pool", HAS_HELIUM, helium_pool, "INGOT_HELIUM", 1, 0.5),
    SMALL("dsp-pool", HAS_DSP | OWN_CODE, dsp_pool, "INGOT_DSP", 3, 1),
    SMALL("c-pool", 0, NULL, NULL, 8, 3),
    {"image-sum", OP_POOL, KIND(POOL_GLOBAL_AVERAGE), WITH_INT8, .cost = image_sum_cost,
     .lower = lower_image_sum},
    {"image-sum", OP_REDUCE, KIND(REDUCE_SUM) | KIND(REDUCE_MEAN), WITH_INT8,
     .cost = image_sum_cost, .lower = lower_image_sum},
    {0},
};
