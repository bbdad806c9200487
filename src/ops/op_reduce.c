/* Reductions, and the pools that are one. */
#include "ops/operators.h"
#include "runtime/portable/reduce.h"

DEFINE_LAYOUT(Reduction, REDUCTION_FIELDS)

#define REDUCTIONS(X)          \
    X(SUM, reduce_sum)         \
    X(MEAN, reduce_mean)       \
    X(PRODUCT, reduce_product) \
    X(MAX, reduce_max)         \
    X(MIN, reduce_min)         \
    X(ARG_MAX, arg_max)        \
    X(ARG_MIN, arg_min)
#define KERNELS(KIND, name) \
    DEFINE_KERNEL(name##_f32, Reduction) DEFINE_KERNEL(name##_int, Reduction)
#define ROW(KIND, name) [REDUCE_##KIND] = {#name, &kernel_##name##_f32, &kernel_##name##_int},

REDUCTIONS(KERNELS)
DEFINE_KERNEL(reduce_sum_quantized, Reduction)
DEFINE_KERNEL(reduce_pool_average, Reduction)
DEFINE_KERNEL(reduce_pool_max, Reduction)

static const struct {
    const char *name;
    const Kernel *on_floats, *on_integers;
} reductions[REDUCE_COUNT] = {REDUCTIONS(ROW)};

static bool rescales(const Node *node) {
    return node->attributes.reduce.kind <= REDUCE_MEAN && tensor_is_quantized(node->inputs[0]);
}

static bool infer_reduce(const Inference *in) {
    const Attributes *a = &in->node->attributes;
    const Tensor *x = in->node->inputs[0];
    ReduceKind kind = a->reduce.kind;
    Shape shape = x->shape;
    REQUIRE(a->reduce.first >= 0 && a->reduce.first <= a->reduce.end && a->reduce.end <= shape.rank,
            "%s has no axes %d to %d", infer_text(in, 0), a->reduce.first, a->reduce.end - 1);
    REQUIRE(rescales(in->node)   ? is_signed_quantized(x)
            : kind >= REDUCE_MAX ? !x->quant.scales
                                 : !tensor_is_quantized(x) && x->type != TYPE_BOOL,
            "%s cannot take %s", reductions[kind].name, infer_text(in, 0));
    for (int axis = a->reduce.first; axis < a->reduce.end; axis++) shape.dim[axis] = 1;
    if (kind >= REDUCE_ARG_MAX) return infer_result(in, TYPE_I32, shape, (Quant){0});
    if (!rescales(in->node)) return infer_moved(in, shape);
    return infer_check_quant(in, x->type, a->quant) && infer_result(in, x->type, shape, a->quant);
}

/* Over the axes [first, end). `sum_size` is the bytes of a partial result, or 0 if the kernel
 * cannot go on from one row to the next. */
static Reduction *lower_reduction(Lowering *l, const Kernel *kernel, int first, int end,
                                  int sum_size) {
    const Tensor *x = l->node->inputs[0];
    int row_axis = shape_row_axis(x->shape);
    bool by_rows = row_axis >= 0 && row_axis < first;
    bool accumulates = sum_size && row_axis >= first && row_axis < end;
    int32_t rows = by_rows || accumulates ? shape_rows(x->shape) : 1;
    Reduction *p = lower_begin(l, kernel, rows);
    FloatBounds bounds = float_bounds(l->node->attributes.clamp);
    p->outer = (int32_t)shape_product(x->shape, 0, first) / (by_rows ? rows : 1);
    p->total = (int32_t)shape_product(x->shape, first, end);
    p->count = p->total / (accumulates ? rows : 1);
    p->inner = (int32_t)shape_product(x->shape, end, x->shape.rank);
    p->height = accumulates ? rows : 0;
    p->width = integer_width(x->type);
    p->low = bounds.low;
    p->high = bounds.high;
    lower_read_rows(l, &p->in, x, false);
    if (!accumulates) {
        lower_write(l, &p->out);
    } else if (sum_size == type_size(x->type)) {
        lower_write_whole(l, &p->sums, ACCESS_SUMS);
        lower_write_whole(l, &p->out, ACCESS_SUMS);
    } else {
        lower_memory(l, &p->sums, ACCESS_SUMS, (int64_t)p->inner * sum_size);
        lower_write_whole(l, &p->out, ACCESS_RESULT);
    }
    bool adds_floats = kernel == &kernel_reduce_sum_f32 || kernel == &kernel_reduce_mean_f32;
    if (adds_floats && p->height > SUM_BLOCK)
        lower_memory(l, &p->excess, ACCESS_SUMS, (int64_t)p->inner * sum_size);
    lower_work(l, (double)p->outer * p->inner * (15 + 6.0 * p->count));
    return p;
}

static void lower_reduce(Lowering *l) {
    const Attributes *a = &l->node->attributes;
    const Tensor *x = l->node->inputs[0];
    ReduceKind kind = a->reduce.kind;
    if (rescales(l->node)) {
        Reduction *p =
            lower_reduction(l, &kernel_reduce_sum_quantized, a->reduce.first, a->reduce.end, 4);
        p->in_zero = x->quant.zero;
        p->requant = lower_requant(l, l->node, reduce_factor(l->node));
        return;
    }
    bool floats = x->type == TYPE_F32;
    lower_reduction(l, floats ? reductions[kind].on_floats : reductions[kind].on_integers,
                    a->reduce.first, a->reduce.end,
                    kind >= REDUCE_ARG_MAX ? 0
                    : floats               ? 4
                                           : 8);
}

void lower_global_pool(Lowering *l) {
    const PoolAttributes *pool = &l->node->attributes.pool;
    bool largest = pool->kind == POOL_MAX;
    if (l->node->inputs[0]->type == TYPE_F32) {
        lower_reduction(l, reductions[largest ? REDUCE_MAX : REDUCE_MEAN].on_floats, 1, 3, 4);
        return;
    }
    Reduction *p = lower_reduction(
        l, largest ? &kernel_reduce_pool_max : &kernel_reduce_pool_average, 1, 3, 4);
    p->in_zero = pool->was_unsigned ? INT8_MIN : 0;
    p->requant.low = int_bounds(l->node).low;
    p->requant.high = int_bounds(l->node).high;
}

static void describe_reduce(const Node *node, Text *text) {
    const Attributes *a = &node->attributes;
    text_format(text, " %s axes=%d:%d", reductions[a->reduce.kind].name, a->reduce.first,
                a->reduce.end);
}

const Operator op_reduce = {"reduce", 1, 1, 0, infer_reduce, lower_reduce, describe_reduce, NULL};
