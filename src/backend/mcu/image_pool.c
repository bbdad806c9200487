/* Pools and reductions over all axes but the last. */
#include "runtime/mcu/image_pool.h"
#include "backend/mcu/mcu.h"

DEFINE_LAYOUT(ImagePool, IMAGE_POOL_FIELDS)
DEFINE_KERNEL(sum_image_i8, ImagePool)
DEFINE_KERNEL(sum_image_i16, ImagePool)
DEFINE_KERNEL(sum_image_f32, ImagePool)
DEFINE_KERNEL(max_image_i8, ImagePool)
DEFINE_KERNEL(max_image_i16, ImagePool)
DEFINE_KERNEL(max_image_f32, ImagePool)

static const Kernel *const kernels[TYPE_COUNT][2] = {
    [TYPE_I8] = {&kernel_sum_image_i8, &kernel_max_image_i8},
    [TYPE_I16] = {&kernel_sum_image_i16, &kernel_max_image_i16},
    [TYPE_F32] = {&kernel_sum_image_f32, &kernel_max_image_f32},
};

static bool takes_largest(const Problem *p) {
    return p->kind == (p->node->op == OP_POOL ? POOL_GLOBAL_MAX : REDUCE_MAX);
}

static int32_t pixels_of(const Tensor *x) {
    return (int32_t)(tensor_count(x) / shape_last(x->shape));
}

static Cost estimate(const Problem *p) {
    const Tensor *x = p->x;
    double value = x->type == TYPE_I8 ? 2 : takes_largest(p) ? 7 : 4;
    return (Cost){CODE_FETCH_CYCLES / 4 + 12.0 * shape_last(x->shape),
                  value * (double)tensor_count(x) / shape_rows(x->shape), 1};
}

/* A float sum has two levels, of which neither may be so long that it drifts. */
static double cost(Problem *p, const Method *method) {
    (void)method;
    int32_t rows = shape_rows(p->x->shape);
    bool drifts = rows > SUM_BLOCK || pixels_of(p->x) > SUM_BLOCK * SUM_BLOCK;
    if (rows == 1 || (p->x->type == TYPE_F32 && !takes_largest(p) && drifts)) return DECLINED;
    return cost_of_rows(estimate(p), rows);
}

static void set_integers(const Problem *problem, ImagePool *p) {
    const Node *node = problem->node;
    int32_t pixels = pixels_of(problem->x);
    p->requant.low = int_bounds(node).low;
    p->requant.high = int_bounds(node).high;
    if (takes_largest(problem)) {
        p->start = INT16_MIN;
    } else if (node->op == OP_REDUCE) {
        p->start = (int32_t)((uint32_t)-problem->x->quant.zero * (uint32_t)pixels);
        p->requant = lower_requant(problem->l, node, reduce_factor(node));
    } else {
        p->count = pixels;
        p->origin = node->attributes.pool.was_unsigned ? INT8_MIN : 0;
    }
}

static void lower(Problem *problem, const Method *method) {
    (void)method;
    Lowering *l = problem->l;
    const Tensor *x = problem->x;
    int32_t rows = shape_rows(x->shape);
    bool largest = takes_largest(problem);
    ImagePool *p = lower_begin(l, kernels[x->type][largest], rows);
    *p =
        (ImagePool){.height = rows, .width = pixels_of(x) / rows, .channels = shape_last(x->shape)};
    lower_read_rows(l, &p->in, x, false);
    l->call->cost = estimate(problem);
    if (x->type != TYPE_F32) {
        lower_memory(l, &p->sums, ACCESS_SUMS, 4 * (int64_t)p->channels);
        lower_write_whole(l, &p->out, ACCESS_RESULT);
        set_integers(problem, p);
        return;
    }
    lower_write_whole(l, &p->sums, ACCESS_SUMS);
    lower_write_whole(l, &p->out, ACCESS_SUMS);
    FloatBounds bounds = float_bounds(problem->node->attributes.clamp);
    bool sums = problem->node->op == OP_REDUCE && problem->kind == REDUCE_SUM;
    p->count = largest || sums ? 1 : pixels_of(x);
    p->low = bounds.low, p->high = bounds.high;
}

#define IMAGE(name, op, kinds) \
    { name, op, kinds, WITH_INT8 | WITH_INT16 | WITH_FLOAT32, .cost = cost, .lower = lower }

const Method mcu_image_pools[] = {
    IMAGE("image-sum", OP_POOL, KIND(POOL_GLOBAL_AVERAGE)),
    IMAGE("image-sum", OP_REDUCE, KIND(REDUCE_SUM) | KIND(REDUCE_MEAN)),
    IMAGE("image-max", OP_POOL, KIND(POOL_GLOBAL_MAX)),
    IMAGE("image-max", OP_REDUCE, KIND(REDUCE_MAX)),
    {0},
};
