/* Where a function has a corner, its gradient there is TensorFlow's. */
#include "train/rules.h"

#include "base/arithmetic.h"
#include "train/algebra.h"
#include "train/gradient.h"

#define ROOT_HALF 0.7071067811865476
#define ROOT_TWO_OVER_PI 0.7978845608028654

static Tensor *between(Builder *b, Tensor *dy, Tensor *by, float low, float high) {
    return build_node(b, OP_GATE, &(Attributes){.gate = {.low = low, .high = high}},
                      (Tensor *[]){dy, by}, 2);
}

Tensor *gradient_of_clamp(Builder *b, Clamp clamp, Tensor *y, Tensor *dy) {
    return clamp.on ? between(b, dy, y, clamp.low, clamp.high) : dy;
}

/* Undoes broadcasting. */
static Tensor *summed_to(Builder *b, Tensor *gradient, Shape shape) {
    int extra = gradient->shape.rank - shape.rank;
    unsigned axes = 0;
    for (int k = 0; k < gradient->shape.rank; k++)
        if (k < extra || shape.dim[k - extra] == 1) axes |= 1U << k;
    if (tensor_count(gradient) > shape_count(shape))
        gradient = build_reduce(b, REDUCE_SUM, gradient, axes, true);
    return build_reshape(b, gradient, shape);
}

static Tensor *of_reshape(const Backward *back, int index) {
    return build_reshape(back->b, back->dy, back->x[index]->shape);
}

static Tensor *pad_along(Builder *b, Tensor *x, int axis, int32_t before, int32_t after) {
    int32_t edges[2][LIMIT_RANK] = {{0}};
    edges[0][axis] = before;
    edges[1][axis] = after;
    return build_pad(b, x, edges[0], edges[1], PAD_CONSTANT, 0);
}

/* Puts step - 1 zeros after each element along an axis. */
static Tensor *spaced(Builder *b, Tensor *x, int axis, int32_t step) {
    Shape shape = x->shape;
    x = build_reshape(b, x, SHAPE((int32_t)shape_product(shape, 0, axis + 1), 1, -1));
    shape.dim[axis] = -1;
    return build_reshape(b, pad_along(b, x, 1, 0, step - 1), shape);
}

static Tensor *of_copy(const Backward *back, int index) {
    Builder *b = back->b;
    const CopyAttributes *copy = &back->node->attributes.copy;
    Shape whole = back->x[index]->shape;
    Tensor *dx = back->dy;
    int32_t order[LIMIT_RANK], before[LIMIT_RANK], after[LIMIT_RANK];
    for (int k = 0; k < whole.rank; k++) {
        int32_t count = copy->shape.dim[k], step = count > 1 ? copy->step[k] : 1,
                axis = copy->axis[k];
        if (step == 0) dx = build_reduce(b, REDUCE_SUM, dx, 1U << k, true);
        if (step < 0) dx = build_reverse(b, dx, k);
        if (step < -1 || step > 1) dx = spaced(b, dx, k, MAX(step, -step));
        order[axis] = k;
        before[axis] = copy->start[k] + MIN(step, 0) * (count - 1);
        after[axis] = whole.dim[axis] - before[axis] - dx->shape.dim[k];
    }
    return build_pad(b, build_transpose(b, dx, order, whole.rank), before, after, PAD_CONSTANT, 0);
}

static Tensor *of_concat(const Backward *back, int index) {
    int32_t axis = back->node->attributes.axis, start = 0;
    for (int i = 0; i < index; i++) start += back->x[i]->shape.dim[axis];
    return build_slice(back->b, back->dy, axis, start, back->x[index]->shape.dim[axis], 1);
}

static Tensor *of_pad(const Backward *back, int index) {
    Tensor *dx = back->dy;
    for (int k = 0; k < back->x[index]->shape.rank; k++)
        dx = build_slice(back->b, dx, k, back->node->attributes.pad.before[k],
                         back->x[index]->shape.dim[k], 1);
    return dx;
}

static Tensor *of_gather(const Backward *back, int index) {
    Builder *b = back->b;
    Shape table = back->x[index]->shape;
    int32_t axis = back->node->attributes.axis, size = table.dim[axis];
    int32_t outer = (int32_t)shape_product(table, 0, axis),
            inner = (int32_t)shape_product(table, axis + 1, table.rank);
    Tensor *rows = build_move_axis(b, build_reshape(b, back->dy, SHAPE(outer, -1, inner)), 1, 0);
    Tensor *sums = build_row_sums(b, SHAPE(size, outer, inner), back->x[1], rows);
    return build_reshape(b, build_move_axis(b, sums, 0, 1), table);
}

static Tensor *where(Builder *b, Tensor *condition, bool holds, Tensor *dy) {
    return build_select(b, condition, holds ? dy : NUMBER(0), holds ? NUMBER(0) : dy);
}

static Tensor *of_select(const Backward *back, int index) {
    return summed_to(back->b, where(back->b, back->x[0], index == 1, back->dy),
                     back->x[index]->shape);
}

static Tensor *bell(Builder *b, Tensor *x) {
    return APPLY(EXP, APPLY(NEG, build_square(b, x)));
}

static Tensor *slope_of_gelu_tanh(Builder *b, Tensor *x) {
    Tensor *square = build_square(b, x);
    Tensor *gate =
        APPLY(SIGMOID, MUL(x, TIMES(PLUS(TIMES(square, 0.044715), 1), 2 * ROOT_TWO_OVER_PI)));
    Tensor *inner = TIMES(PLUS(TIMES(square, 3 * 0.044715), 1), 2 * ROOT_TWO_OVER_PI);
    return MUL(gate, PLUS(MUL(MUL(x, inner), SUB(NUMBER(1), gate)), 1));
}

/* The derivative at x, where the function's value is y. */
static Tensor *slope_of(Builder *b, UnaryKind kind, float alpha, Tensor *x, Tensor *y) {
    switch (kind) {
    case UNARY_ABS: return APPLY(SIGN, x);
    case UNARY_NEG: return NUMBER(-1);
    case UNARY_SQRT: return DIV(NUMBER(0.5), y);
    case UNARY_RSQRT: return TIMES(DIV(y, x), -0.5);
    case UNARY_EXP: return y;
    case UNARY_LOG: return DIV(NUMBER(1), x);
    case UNARY_SIN: return APPLY(COS, x);
    case UNARY_COS: return APPLY(NEG, APPLY(SIN, x));
    case UNARY_ATAN: return DIV(NUMBER(1), PLUS(build_square(b, x), 1));
    case UNARY_ERF: return TIMES(bell(b, x), ROOT_TWO_OVER_PI / ROOT_HALF);
    case UNARY_TANH: return SUB(NUMBER(1), build_square(b, y));
    case UNARY_SIGMOID: return MUL(y, SUB(NUMBER(1), y));
    case UNARY_SOFTPLUS: return APPLY(SIGMOID, x);
    case UNARY_SWISH: return ADD(y, MUL(APPLY(SIGMOID, x), SUB(NUMBER(1), y)));
    case UNARY_GELU:
        x = TIMES(x, ROOT_HALF);
        return ADD(PLUS(TIMES(APPLY(ERF, x), 0.5), 0.5),
                   TIMES(MUL(x, bell(b, x)), ROOT_TWO_OVER_PI * ROOT_HALF));
    case UNARY_GELU_TANH: return slope_of_gelu_tanh(b, x);
    case UNARY_HARD_SWISH:
        y = TIMES(x, 1 / 6.0);
        return ADD(build_clamp(b, PLUS(y, 0.5), CLAMP(0, 1)), between(b, y, x, -3, 3));
    case UNARY_ELU: return build_select(b, LESS(NUMBER(0), x), NUMBER(1), PLUS(y, alpha));
    default: return NUMBER(0); /* of the step functions */
    }
}

static Tensor *of_unary(const Backward *back, int index) {
    Builder *b = back->b;
    UnaryKind kind = back->node->attributes.unary.kind;
    float alpha = back->node->attributes.unary.alpha;
    Tensor *x = back->x[index], *dy = back->dy;
    if (kind == UNARY_IDENTITY) return dy;
    if (kind == UNARY_LEAKY_RELU)
        return ADD(TIMES(dy, alpha), TIMES(between(b, dy, x, 0, INFINITY), 1 - alpha));
    return MUL(dy, slope_of(b, kind, alpha, x, back->y));
}

static Tensor *binary_gradient(Builder *b, BinaryKind kind, int index, Tensor *x, Tensor *z,
                               Tensor *y, Tensor *dy) {
    switch (kind) {
    case BINARY_ADD: return dy;
    case BINARY_SUB: return index ? TIMES(dy, -1) : dy;
    case BINARY_MUL: return MUL(dy, index ? x : z);
    case BINARY_DIV: return DIV(index ? TIMES(MUL(dy, y), -1) : dy, z);
    case BINARY_MIN: return where(b, LESS(z, x), index, dy);
    case BINARY_MAX: return where(b, LESS(x, z), index, dy);
    case BINARY_POW:
        if (index) return where(b, LESS(NUMBER(0), x), true, MUL(MUL(dy, y), APPLY(LOG, x)));
        return MUL(MUL(dy, z), build_binary(b, BINARY_POW, x, PLUS(z, -1)));
    case BINARY_PRELU:
        if (index) return MUL(dy, build_clamp(b, x, CLAMP(-INFINITY, 0)));
        x = build_broadcast(b, x, dy->shape);
        return ADD(between(b, dy, x, 0, INFINITY), MUL(between(b, dy, x, -INFINITY, 0), z));
    default: return NULL;
    }
}

static Tensor *of_binary(const Backward *back, int index) {
    Tensor *gradient = binary_gradient(back->b, back->node->attributes.binary, index, back->x[0],
                                       back->x[1], back->y, back->dy);
    return gradient ? summed_to(back->b, gradient, back->x[index]->shape) : NULL;
}

/* What is made outside a loop is transposed there, once. */
static Tensor *transposed(const Backward *back, Tensor *x) {
    return build_move_axis(x->graph == back->outer->graph ? back->outer : back->b, x, -1, -2);
}

static Tensor *of_matmul(const Backward *back, int index) {
    Builder *b = back->b;
    Tensor *left = back->x[0], *dy = back->dy;
    if (index == 0) return build_matmul(b, dy, transposed(back, back->x[1]), NO_QUANT);
    /* Either the left operand is transposed, or the gradient and then the result. */
    if (tensor_count(left) <= tensor_count(dy) + tensor_count(back->x[1]))
        return build_matmul(b, transposed(back, left), dy, NO_QUANT);
    return transposed(back, build_matmul(b, transposed(back, dy), left, NO_QUANT));
}

static Tensor *taps(Builder *b, TapsKind kind, Window window, Shape image, Tensor *first,
                    Tensor *second) {
    Attributes attributes = {.taps = {kind, window, {image.dim[1], image.dim[2]}}};
    return build_node(b, OP_TAPS, &attributes, (Tensor *[]){first, second}, 2);
}

static Tensor *of_taps(const Backward *back, int index) {
    const TapsAttributes *a = &back->node->attributes.taps;
    Shape image = back->x[0]->shape;
    if (a->kind != TAPS_FILTER) return NULL;
    if (index == 2) return summed_to(back->b, back->dy, back->x[2]->shape);
    return index ? taps(back->b, TAPS_CORRELATE, a->window, image, back->x[0], back->dy)
                 : taps(back->b, TAPS_SPREAD, a->window, image, back->dy, back->x[1]);
}

/* Its weights are constants: one that is trained has become a matrix product or taps. */
static Tensor *of_conv(const Backward *back, int index) {
    Builder *b = back->b;
    ConvAttributes conv = back->node->attributes.conv;
    Window *w = &conv.window;
    Shape image = back->x[index]->shape, shape = back->x[1]->shape;
    Tensor *dy = back->dy;
    if (back->node->op == OP_CONV && conv.groups == shape.dim[0] && shape.dim[3] == 1)
        return taps(b, TAPS_SPREAD, *w, image, dy,
                    build_move_axis(b, build_squeeze(b, back->x[1], 3), 0, 2));
    Tensor *weights = build_reshape(
        b, back->x[1], SHAPE(conv.groups, -1, shape.dim[1], shape.dim[2], shape.dim[3]));
    weights = build_reshape(b, build_transpose(b, weights, (int32_t[]){0, 4, 2, 3, 1}, 5),
                            SHAPE(image.dim[3], shape.dim[1], shape.dim[2], -1));
    for (int k = 0; k < 2; k++) {
        if (back->node->op == OP_CONV) {
            w->after[k] = (dy->shape.dim[1 + k] - 1) * w->stride[k] +
                          (w->size[k] - 1) * w->dilation[k] + 1 - w->before[k] - image.dim[1 + k];
        } else {
            dy = pad_along(b, dy, 1 + k, w->before[k], w->after[k]);
            w->before[k] = w->after[k] = 0;
        }
    }
    Attributes attributes = {.conv = conv};
    return back->node->op == OP_CONV
               ? build_conv_as_matmul(b, OP_CONV_TRANSPOSE, dy, weights, NULL, attributes)
               : build_conv(b, dy, weights, NULL, attributes);
}

static Tensor *ones(Builder *b, Shape shape) {
    return build_filled(b, TYPE_F32, shape, NO_QUANT, 1);
}

static Tensor *of_pool(const Backward *back, int index) {
    Builder *b = back->b;
    const PoolAttributes *pool = &back->node->attributes.pool;
    Shape image = back->x[index]->shape;
    const int32_t *size = pool->window.size;
    if (pool->kind == POOL_MAX)
        return taps(b, TAPS_ROUTE, pool->window, image, back->x[index], back->dy);
    /* Over ones, the average divided by the sum is each element's share. */
    Tensor *plane = ones(b, SHAPE(1, image.dim[1], image.dim[2], 1));
    Tensor *share = DIV(build_pool(b, plane, (Attributes){.pool = *pool}),
                        build_conv(b, plane, ones(b, SHAPE(1, size[0], size[1], 1)), NULL,
                                   (Attributes){.conv = {.window = pool->window, .groups = 1}}));
    return taps(b, TAPS_SPREAD, pool->window, image, MUL(back->dy, share),
                ones(b, SHAPE(size[0], size[1], image.dim[3])));
}

/* Along each axis, a resize is a product with a constant matrix. */
static Tensor *of_resize(const Backward *back, int index) {
    Builder *b = back->b;
    const ResizeAttributes *resize = &back->node->attributes.resize;
    Tensor *dx = back->dy;
    for (int k = 0; k < 2; k++) {
        Shape shape = SHAPE(resize->size[k], back->x[index]->shape.dim[1 + k]);
        float *shares = builder_alloc(b, TYPE_F32, shape);
        for (int32_t i = 0; shares && i < shape.dim[0]; i++) {
            int32_t low = (int32_t)resize->at[k][i];
            float rest = resize->at[k][i] - (float)low;
            shares[i * shape.dim[1] + low] += 1 - rest;
            shares[i * shape.dim[1] + MIN(low + 1, shape.dim[1] - 1)] += rest;
        }
        dx = build_matmul(b, build_move_axis(b, dx, 1 + k, -1),
                          build_constant(b, TYPE_F32, shape, NO_QUANT, shares), NO_QUANT);
        dx = build_move_axis(b, dx, -1, 1 + k);
    }
    return dx;
}

/* Equal extremes share the gradient. */
static Tensor *of_reduce(const Backward *back, int index) {
    Builder *b = back->b;
    const Attributes *a = &back->node->attributes;
    Tensor *x = back->x[index], *dy = back->dy;
    if (a->reduce.kind == REDUCE_PRODUCT) return NULL;
    if (a->reduce.kind == REDUCE_MEAN)
        dy = TIMES(dy, (double)tensor_count(dy) / (double)tensor_count(x));
    if (a->reduce.kind == REDUCE_MEAN || a->reduce.kind == REDUCE_SUM)
        return build_broadcast(b, dy, x->shape);
    Tensor *chosen = build_cast(b, build_binary(b, BINARY_EQUAL, x, back->y), TYPE_F32);
    unsigned axes = (1U << a->reduce.end) - (1U << a->reduce.first);
    return MUL(chosen, DIV(dy, build_reduce(b, REDUCE_SUM, chosen, axes, true)));
}

static Tensor *of_softmax(const Backward *back, int index) {
    (void)index;
    Builder *b = back->b;
    Tensor *dx =
        MUL(back->y, SUB(back->dy, build_along_last(b, REDUCE_SUM, MUL(back->dy, back->y))));
    return TIMES(dx, back->node->attributes.softmax.beta);
}

static Tensor *of_layer_norm(const Backward *back, int index) {
    Builder *b = back->b;
    Tensor *x = back->x[index], *y = back->y, *dy = back->dy;
    Tensor *variance = build_along_last(
        b, REDUCE_MEAN, build_square(b, SUB(x, build_along_last(b, REDUCE_MEAN, x))));
    Tensor *dx = SUB(SUB(dy, build_along_last(b, REDUCE_MEAN, dy)),
                     MUL(y, build_along_last(b, REDUCE_MEAN, MUL(dy, y))));
    return MUL(dx, APPLY(RSQRT, PLUS(variance, back->node->attributes.epsilon)));
}

static Tensor *of_gate(const Backward *back, int index) {
    return index ? NULL
                 : build_node(back->b, OP_GATE, &back->node->attributes,
                              (Tensor *[]){back->dy, back->x[1]}, 2);
}

Tensor *gradient_rule(const Backward *back, int index) {
    static Tensor *(*const rules[OP_COUNT])(const Backward *, int) = {
        [OP_RESHAPE] = of_reshape, [OP_COPY] = of_copy,
        [OP_CONCAT] = of_concat,   [OP_PAD] = of_pad,
        [OP_GATHER] = of_gather,   [OP_SELECT] = of_select,
        [OP_UNARY] = of_unary,     [OP_BINARY] = of_binary,
        [OP_CONV] = of_conv,       [OP_CONV_TRANSPOSE] = of_conv,
        [OP_MATMUL] = of_matmul,   [OP_POOL] = of_pool,
        [OP_RESIZE] = of_resize,   [OP_REDUCE] = of_reduce,
        [OP_SOFTMAX] = of_softmax, [OP_LAYER_NORM] = of_layer_norm,
        [OP_TAPS] = of_taps,       [OP_GATE] = of_gate,
    };
    return rules[back->node->op] ? rules[back->node->op](back, index) : NULL;
}
