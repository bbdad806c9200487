/* Arithmetic without weights. Every blob is float, truth values included. */
#include "base/arithmetic.h"
#include "formats/coreml/layer.h"

static Tensor *affine(Builder *b, Tensor *x, double scale, double shift) {
    if (scale != 1) x = build_binary_scalar(b, BINARY_MUL, x, scale);
    return shift != 0 ? build_binary_scalar(b, BINARY_ADD, x, shift) : x;
}

static Tensor *square(Builder *b, Tensor *x) {
    return build_binary(b, BINARY_MUL, x, x);
}

static Tensor *reciprocal(Builder *b, Tensor *x) {
    return build_binary(b, BINARY_DIV, build_scalar(b, 1), x);
}

/* A code that is one of the graph's functions as it stands. */
typedef struct {
    int32_t code;
    UnaryKind kind;
    bool confirmed;
    int cost; /* MACC for each element */
} Function;

static Tensor *apply_function(Op *op, const char *key, const Function *table, int count,
                              Tensor *x) {
    for (int i = 0; i < count; i++) {
        if (table[i].code != op_int(op, key, 0)) continue;
        if (!table[i].confirmed) op_unconfirmed(op, key);
        op->layer->macc = table[i].cost * tensor_count(x);
        return build_unary(op->b, table[i].kind, x);
    }
    return NULL;
}

static Tensor *reported_activation(Op *op, int32_t mode, Tensor *x, float alpha, float beta) {
    Builder *b = op->b;
    Tensor *zero = build_scalar(b, 0);
    op_unconfirmed(op, "mode");
    switch (mode) {
    case 2: return build_unary_alpha(b, UNARY_LEAKY_RELU, x, alpha);
    case 5: return affine(b, build_unary(b, UNARY_TANH, affine(b, x, beta, 0)), alpha, 0);
    case 8: return build_unary_alpha(b, UNARY_ELU, x, alpha);
    case 9:
        return build_select(b, build_binary(b, BINARY_LESS, build_scalar(b, alpha), x), x, zero);
    case 12: return build_binary(b, BINARY_DIV, x, affine(b, build_unary(b, UNARY_ABS, x), 1, 1));
    case 13: return build_clamp(b, x, CLAMP(alpha, INFINITY));
    case 16:
        return affine(b, build_unary_alpha(b, UNARY_ELU, x, 1.6732632f), 1.050701, 0); /* SELU */
    case 22:
        return build_binary(b, BINARY_MUL, x,
                            build_unary(b, UNARY_SIGMOID, affine(b, x, 1.702, 0)));
    case 23: return build_cast(b, build_binary(b, BINARY_LESS_EQUAL, zero, x), TYPE_F32);
    case 24: return build_clamp(b, x, CLAMP(-INFINITY, alpha));
    default: return op_refuse(op, "mode");
    }
}

static Tensor *activation(Op *op) {
    enum { RECTIFIER = 0, LINEAR = 6, HARD_SIGMOID = 7 };
    static const Function functions[] = {
        {1, UNARY_TANH, true, 10},       {3, UNARY_SIGMOID, true, 10},
        {10, UNARY_SOFTPLUS, false, 20}, {19, UNARY_GELU, false, 12},
        {20, UNARY_ERF, false, 10},      {21, UNARY_GELU_TANH, false, 12},
        {25, UNARY_SWISH, false, 11},    {26, UNARY_HARD_SWISH, false, 4}};
    Tensor *x = op->inputs[0];
    int32_t mode = op_required(op, "mode");
    float alpha = op_float(op, "alpha", 1), beta = op_float(op, "beta", 0);
    op->layer->macc = tensor_count(x);
    if (mode == RECTIFIER) return build_clamp(op->b, x, RELU);
    if (mode == LINEAR) return affine(op->b, x, alpha, beta);
    if (mode == HARD_SIGMOID) return build_clamp(op->b, affine(op->b, x, alpha, beta), CLAMP(0, 1));
    Tensor *y = apply_function(op, "mode", functions, COUNT_OF(functions), x);
    return y ? y : reported_activation(op, mode, x, alpha, beta);
}

/* Codes 121 to 130, from the functions that the graph has. NULL for any other. */
static Tensor *trigonometric(Builder *b, int32_t code, Tensor *x) {
    enum { TAN = 121, COSH, SINH, ACOS = 125, ASIN, ACOSH = 128, ASINH, ATANH };
    switch (code) {
    case TAN:
        return build_binary(b, BINARY_DIV, build_unary(b, UNARY_SIN, x),
                            build_unary(b, UNARY_COS, x));
    case COSH:
    case SINH: {
        Tensor *e = build_unary(b, UNARY_EXP, build_unary(b, UNARY_ABS, x));
        Tensor *mean = affine(b, build_binary(b, BINARY_ADD, e, reciprocal(b, e)), 0.5, 0);
        return code == COSH ? mean
                            : build_binary(b, BINARY_MUL, mean, build_unary(b, UNARY_TANH, x));
    }
    case ACOS: {
        Tensor *ratio = build_binary(b, BINARY_DIV, affine(b, x, -1, 1), affine(b, x, 1, 1));
        return affine(b, build_unary(b, UNARY_ATAN, build_unary(b, UNARY_SQRT, ratio)), 2, 0);
    }
    case ASIN: {
        Tensor *cosine = build_unary(b, UNARY_SQRT, affine(b, square(b, x), -1, 1));
        return build_unary(b, UNARY_ATAN, build_binary(b, BINARY_DIV, x, cosine));
    }
    case ACOSH:
    case ASINH: {
        Tensor *root =
            build_unary(b, UNARY_SQRT, affine(b, square(b, x), 1, code == ASINH ? 1 : -1));
        Tensor *size = code == ASINH ? build_unary(b, UNARY_ABS, x) : x;
        Tensor *y = build_unary(b, UNARY_LOG, build_binary(b, BINARY_ADD, size, root));
        return code == ASINH ? build_binary(b, BINARY_MUL, y, build_unary(b, UNARY_SIGN, x)) : y;
    }
    case ATANH: {
        Tensor *ratio = build_binary(b, BINARY_DIV, affine(b, x, 1, 1), affine(b, x, -1, 1));
        return affine(b, build_unary(b, UNARY_LOG, ratio), 0.5, 0);
    }
    default: return NULL;
    }
}

static Tensor *one_operand(Op *op, int32_t code) {
    enum { ADD = 0, SCALE, SHIFT, MULTIPLY, INVERSE = 10, SQRT, RSQRT, POWER };
    enum { AT_LEAST = 25, LOG, EXP2 = 35, CLIP = 119 };
    static const Function functions[] = {
        {SQRT, UNARY_SQRT, false, 10}, {RSQRT, UNARY_RSQRT, false, 10},
        {24, UNARY_ABS, false, 2},     {LOG, UNARY_LOG, false, 10},
        {27, UNARY_EXP, true, 10},     {37, UNARY_ROUND, false, 1},
        {38, UNARY_SIGN, false, 1},    {114, UNARY_COS, false, 10},
        {115, UNARY_SIN, false, 10},   {117, UNARY_FLOOR, false, 1},
        {118, UNARY_CEIL, false, 1},   {124, UNARY_TANH, false, 10},
        {127, UNARY_ATAN, false, 10}};
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    float alpha = op_float(op, "alpha", 1);
    op->layer->macc = tensor_count(x);
    if (code != CLIP) op_settle(op, "beta=0");
    if (code == SCALE) return affine(b, x, alpha, 0);
    if (code == AT_LEAST) return build_clamp(b, x, CLAMP(alpha, INFINITY));
    if (code == ADD || code == SHIFT || code == MULTIPLY || code == POWER || code == CLIP) {
        op_unconfirmed(op, "operation");
        if (code == CLIP) return build_clamp(b, x, CLAMP(alpha, op_float(op, "beta", 0)));
        BinaryKind kind = code == POWER ? BINARY_POW : code == MULTIPLY ? BINARY_MUL : BINARY_ADD;
        return build_binary_scalar(b, kind, x, alpha);
    }
    op_settle(op, "alpha=1");
    if (op_float(op, "eps", 0) != 0) {
        if (code != INVERSE && code != RSQRT && code != LOG) return op_refuse(op, "eps");
        op_unconfirmed(op, "eps");
        x = affine(b, x, 1, op_float(op, "eps", 0));
    }
    if (code == INVERSE) return reciprocal(b, x);
    Tensor *y = apply_function(op, "operation", functions, COUNT_OF(functions), x);
    if (y) return y;
    op_unconfirmed(op, "operation");
    y = code == EXP2 ? build_binary(b, BINARY_POW, build_scalar(b, 2), x)
                     : trigonometric(b, code, x);
    return y ? y : op_refuse(op, "operation");
}

enum { CONFIRMED = 1, CHAINS = 2, SWAPS = 4, NEGATES = 8 };

static const struct Combination {
    int32_t code;
    BinaryKind kind;
    unsigned traits;
} combinations[] = {
    {0, BINARY_ADD, CONFIRMED | CHAINS},
    {1, BINARY_MUL, CONFIRMED | CHAINS},
    {13, BINARY_POW, 0},
    {22, BINARY_MIN, CHAINS},
    {23, BINARY_MAX, CHAINS},
    {33, BINARY_SUB, CONFIRMED},
    {36, BINARY_FLOOR_MOD, 0},
    {100, BINARY_EQUAL, 0},
    {102, BINARY_DIV, 0},
    {103, BINARY_LESS, 0},
    {104, BINARY_LESS_EQUAL, 0},
    {105, BINARY_LESS, SWAPS},
    {106, BINARY_LESS_EQUAL, SWAPS},
    {107, BINARY_EQUAL, NEGATES},
    {1021, BINARY_FLOOR_DIV, 0},
};

static Tensor *combine(Op *op, const struct Combination *how) {
    Builder *b = op->b;
    Tensor *y = op->inputs[0];
    if (!(how->traits & CONFIRMED)) op_unconfirmed(op, "operation");
    for (int i = 1; i < op->input_count; i++) {
        y = how->traits & SWAPS ? build_binary(b, how->kind, op->inputs[i], y)
                                : build_binary(b, how->kind, y, op->inputs[i]);
        op->layer->macc += tensor_count(y);
    }
    return build_cast(b, how->traits & NEGATES ? build_not(b, y) : y, TYPE_F32);
}

static Tensor *elementwise(Op *op) {
    enum { SELECT = 101 };
    int32_t code = op_required(op, "operation");
    if (op->input_count == 1) return one_operand(op, code);
    op_settle(op, "alpha=1 beta=0");
    if (code == SELECT && op->input_count == 3) {
        op_unconfirmed(op, "operation");
        return build_select(op->b, build_cast(op->b, op->inputs[0], TYPE_BOOL), op->inputs[1],
                            op->inputs[2]);
    }
    for (int i = 0; i < COUNT_OF(combinations); i++)
        if (combinations[i].code == code &&
            (op->input_count == 2 || combinations[i].traits & CHAINS))
            return combine(op, &combinations[i]);
    return builder_fail(op->b, "operation = %d with %d inputs is not supported", code,
                        op->input_count);
}

/* With `nd_mode` a logical axis; else one bit for a storage axis. */
static int reduced_axis(Op *op, int rank) {
    if (op_int(op, "nd_mode", 0)) {
        op_settle(op, "axis_mode");
        return builder_axis(op->b, op_required(op, "nd_axis"), rank);
    }
    op_settle(op, "nd_axis");
    int32_t bit = op_required(op, "axis_mode");
    if (bit == 1 || bit == 2)
        op_unconfirmed(op, "axis_mode");
    else if (bit != 4)
        op_refuse(op, "axis_mode");
    return builder_axis(op->b, bit == 4 ? -3 : -bit, rank);
}

static Tensor *reduce(Op *op) {
    enum { SUM, MEAN, PRODUCT, SUM_OF_SQUARES = 4, L2, L1 = 8, LARGEST, LEAST, ARG_MAX, ARG_MIN };
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    unsigned axes = 1u << reduced_axis(op, x->shape.rank);
    int32_t mode = op_required(op, "mode");
    ReduceKind kind = REDUCE_SUM;
    switch (mode) {
    case SUM: break;
    case SUM_OF_SQUARES:
    case L2: x = square(b, x); break;
    case L1: x = build_unary(b, UNARY_ABS, x); break;
    case MEAN: kind = REDUCE_MEAN; break;
    case PRODUCT: kind = REDUCE_PRODUCT; break;
    case LARGEST: kind = REDUCE_MAX; break;
    case LEAST: kind = REDUCE_MIN; break;
    case ARG_MAX: kind = REDUCE_ARG_MAX; break;
    case ARG_MIN: kind = REDUCE_ARG_MIN; break;
    default: return op_refuse(op, "mode");
    }
    if (mode != SUM)
        op_unconfirmed(op, "mode");
    else if (op_int(op, "nd_mode", 0))
        op_unconfirmed(op, "nd_mode");
    op->layer->macc = tensor_count(x);
    Tensor *y = build_cast(b, build_reduce(b, kind, x, axes, true), TYPE_F32);
    return mode == L2 ? build_unary(b, UNARY_SQRT, y) : y;
}

static Tensor *softmax_along(Op *op, int32_t axis) {
    op->layer->macc = 15 * tensor_count(op->inputs[0]);
    return build_softmax(op->b, op->inputs[0], axis);
}

static Tensor *softmax(Op *op) {
    if (op->inputs[0]->shape.rank >= 3) return softmax_along(op, -3);
    import_note(op->im, "unconfirmed: softmax of a blob with no k axis, taken over its last");
    return softmax_along(op, -1);
}

static Tensor *softmax_nd(Op *op) {
    return softmax_along(op, op_required(op, "nd_axis"));
}

/* x / (1 + alpha * the mean of x * x over `local_size` channels) ^ beta */
static Tensor *local_response_norm(Op *op) {
    Builder *b = op->b;
    op_unconfirmed(op, NULL);
    int32_t size = op_size(op, "local_size");
    if (size % 2 == 0) return op_refuse(op, "local_size");
    Tensor *x = blob_to_image(b, op->inputs[0]);
    PoolAttributes pool = {
        .kind = POOL_AVERAGE, .window = window_of(1, size), .count_padding = true};
    pool.window.before[1] = pool.window.after[1] = size / 2;
    Tensor *mean = build_reshape(b, square(b, x), SHAPE(1, -1, shape_last(x->shape), 1));
    mean = build_reshape(b, build_pool(b, mean, (Attributes){.pool = pool}), x->shape);
    Tensor *factor = build_binary_scalar(
        b, BINARY_POW, affine(b, mean, op_float(op, "alpha", 1), 1), -op_float(op, "beta", 0));
    op->layer->macc = tensor_count(x) * size;
    return image_to_blob(b, build_binary(b, BINARY_MUL, x, factor), op->inputs[0]);
}

static Tensor *batch_matmul(Op *op) {
    op_unconfirmed(op, NULL);
    Tensor *y = build_matmul(op->b, op->inputs[0], op->inputs[1], NO_QUANT);
    op->layer->macc = tensor_count(y) * shape_last(op->inputs[0]->shape);
    return y;
}

static double source_position(Op *op, int32_t i, int32_t size, int32_t factor) {
    if (op_int(op, "align_corners", 0)) return (double)i * (size - 1) / MAX(1, size * factor - 1);
    return op_int(op, "is_legacy_mode", 1) ? (double)i / factor : (i + 0.5) / factor - 0.5;
}

static Tensor *upsample(Op *op) {
    enum { REPEAT, BILINEAR };
    Builder *b = op->b;
    Tensor *x = blob_to_image(b, op->inputs[0]);
    int32_t mode = op_required(op, "mode");
    if (mode == BILINEAR)
        op_unconfirmed(op, "mode");
    else if (mode != REPEAT)
        return op_refuse(op, "mode");
    ResizeAttributes resize = {.kind = mode == REPEAT ? RESIZE_NEAREST : RESIZE_LINEAR};
    for (int axis = 0; axis < 2; axis++) {
        const char *key = axis ? "scaling_factor_x" : "scaling_factor_y";
        int32_t factor = op_size(op, key), size = x->shape.dim[1 + axis];
        if (builder_failed(b) || (int64_t)size * factor > LIMIT_WINDOW) return op_refuse(op, key);
        float *at = NEW_ARRAY(b->region, float, size *factor);
        for (int32_t i = 0; i < size * factor; i++)
            at[i] = (float)(mode == REPEAT ? (double)div_floor(i, factor)
                                           : source_position(op, i, size, factor));
        resize.size[axis] = size * factor;
        resize.at[axis] = at;
    }
    return image_to_blob(b, build_resize_at(b, x, resize), op->inputs[0]);
}

const LayerType espresso_math_layers[] = {
    {"activation", activation, 1, 1, 0, NULL},
    {"elementwise", elementwise, 1, ANY_COUNT, 0, "nd_mode"},
    {"reduce", reduce, 1, 1, LAYER_LOGICAL, "use_version=1"},
    {"softmax", softmax, 1, 1, 0, "C"},
    {"softmax_nd", softmax_nd, 1, 1, LAYER_LOGICAL, NULL},
    {"lrn", local_response_norm, 1, 1, 0, NULL},
    {"batch_matmul", batch_matmul, 2, 2, 0, NULL},
    {"upsample", upsample, 1, 1, 0, "use_fractional_scale_factors=0 align_corners is_legacy_mode"},
    {0},
};
