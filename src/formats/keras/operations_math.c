/* Functions used as layers that compute: arithmetic, activations, reductions and products. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "build/einsum.h"

#include <string.h>

#define SECOND_OPERAND "y|x2|b|bias"

enum { LOGICAL = 1 << 8 };

static Tensor *binary(LayerCall *c) {
    const Argument *first = call_argument(c, 0, FIRST_OPERAND),
                   *second = call_argument(c, 1, SECOND_OPERAND);
    int kind = c->variant % LOGICAL;
    bool adapts = kind < BINARY_EQUAL && kind != BINARY_FLOOR_MOD;
    Type type = c->variant & LOGICAL ? TYPE_BOOL
                : kind == BINARY_DIV && call_is_keras3(c)
                    ? TYPE_F32
                    : call_common_type(c, first, second, adapts);
    Type computed = kind == BINARY_DIV ? TYPE_F32 : type;
    Tensor *x = build_cast(c->b, argument_as(c, first, type), computed);
    Tensor *y = build_cast(c->b, argument_as(c, second, type), computed);
    y = build_operation(c->b, kind, x, y);
    call_count(c, y, kind == OPERATION_SQUARED_DIFFERENCE ? 2 : 1);
    return y;
}

static Tensor *bias_add(LayerCall *c) {
    if (!config_choice(c, "data_format", "nhwc|nchw")) return binary(c);
    Tensor *bias = argument_as(c, call_argument(c, 1, SECOND_OPERAND), c->x->type);
    int rank = c->x->shape.rank;
    call_count(c, c->x, 1);
    return build_add(c->b, c->x, build_along_axis(c->b, bias, builder_axis(c->b, 1, rank), rank));
}

/* Keras 3 counts with bools. */
static Tensor *as_numbers(LayerCall *c, Tensor *x) {
    return x->type == TYPE_BOOL ? build_cast(c->b, x, TYPE_I32) : x;
}

static Tensor *square(LayerCall *c) {
    Tensor *x = as_numbers(c, c->x);
    call_inputs_type(c);
    call_count(c, x, 1);
    return build_mul(c->b, x, x);
}

static Tensor *unary(LayerCall *c) {
    if (c->variant < UNARY_COUNT) call_count(c, c->x, c->variant < UNARY_SQRT ? 1 : 10);
    if (config_int(c, "decimals", 0)) return argument_refuse(c, call_option(c, "decimals"));
    Type type = call_inputs_type(c);
    bool is_idle = c->variant == UNARY_ROUND ||
                   (c->variant == UNARY_ABS && (type == TYPE_U8 || type == TYPE_BOOL));
    if (type != TYPE_F32 && is_idle) return call_pass(c);
    return build_function(c->b, function_of(c->variant), c->x);
}

static Tensor *activation(LayerCall *c) {
    return keras_activation_named(c, c->kind->name, c->x);
}

static Tensor *with_slope(LayerCall *c) {
    float alpha = argument_real(c, call_argument(c, 1, "alpha|negative_slope"),
                                c->variant == UNARY_ELU ? 1 : 0.2F);
    call_count(c, c->x, 1);
    return build_unary_alpha(c->b, (UnaryKind)c->variant, c->x, alpha);
}

static Tensor *gelu(LayerCall *c) {
    bool approximates = argument_flag(c, call_argument(c, 1, "approximate"), false);
    return keras_activation_named(c, approximates ? "gelu_new" : "gelu", c->x);
}

static Tensor *swish(LayerCall *c) {
    if (config_real(c, "beta", 1) != 1) return argument_refuse(c, call_option(c, "beta"));
    return activation(c);
}

static Tensor *softmax(LayerCall *c) {
    int64_t axis = call_axis(c, 1, -1);
    if (call_is_none(c, "axis")) {
        Tensor *flat = build_reshape(c->b, c->x, SHAPE(-1));
        return build_reshape(c->b, keras_activation_named(c, c->kind->name, flat), c->x->shape);
    }
    Tensor *y = keras_activation_named(c, c->kind->name, build_move_axis(c->b, c->x, axis, -1));
    return build_move_axis(c->b, y, -1, axis);
}

/* TensorFlow wraps others around, and past 2^24 a float has lost the integer. */
static bool is_bound_of(Type type, float bound) {
    int64_t element;
    element_set(type, &element, 0, bound);
    return type == TYPE_F32 || type == TYPE_BOOL || isinf(bound) ||
           (fabsf(bound) <= 0x1p24F && element_get(type, &element, 0) == bound);
}

static Tensor *clip(LayerCall *c) {
    float low = argument_real(c, call_argument(c, 1, "clip_value_min|x_min"), -INFINITY);
    float high = argument_real(c, call_argument(c, 2, "clip_value_max|x_max"), INFINITY);
    call_count(c, c->x, 1);
    if (!is_bound_of(c->x->type, low) || !is_bound_of(c->x->type, high))
        return builder_fail(c->b, "a bound that does not fit %s is not supported",
                            type_name(c->x->type));
    return keras_clip(c->b, as_numbers(c, c->x), low, high);
}

static Tensor *where(LayerCall *c) {
    Tensor *condition = call_mask(c, 0, "condition", NULL);
    const Argument *yes = call_argument(c, 1, "x|x1"), *no = call_argument(c, 2, "y|x2");
    if (!condition || !yes || !no) return argument_refuse(c, NULL);
    Type type = call_common_type(c, yes, no, true);
    Tensor *chosen = argument_as(c, yes, type);
    return build_select(c->b, condition, chosen, argument_as(c, no, type));
}

static Tensor *cast(LayerCall *c) {
    c->x = build_cast(c->b, c->x, argument_type(c, call_argument(c, 1, "dtype"), c->x->type));
    return call_pass(c);
}

static Tensor *identity(LayerCall *c) {
    return c->x;
}

static Tensor *stop_gradient(LayerCall *c) {
    call_leave_out(c, "the stopping of gradients");
    return c->x;
}

static Tensor *filled_like(LayerCall *c) {
    Type type = argument_type(c, call_argument(c, 1, "dtype"), c->x->type);
    return build_filled(c->b, type, c->x->shape, NO_QUANT, c->variant);
}

static bool keeps_axes(LayerCall *c) {
    return argument_flag(c, call_argument(c, 2, "keepdims"), false);
}

static Tensor *reduce(LayerCall *c) {
    call_count(c, c->x, 1);
    return build_reduce(c->b, (ReduceKind)c->variant, c->x, call_axes(c, 1), keeps_axes(c));
}

static Tensor *mean(LayerCall *c) {
    Tensor *y = reduce(c);
    return call_axes(c, 1) ? y : call_pass(c);
}

/* Keras 3 adds and multiplies narrow integers in 32 bits. */
static Tensor *accumulate(LayerCall *c) {
    Type type = call_inputs_type(c);
    if (type != TYPE_F32 && type_size(type) < 4) {
        c->is_uint32 = type == TYPE_U8;
        type = c->is_uint32 ? TYPE_I64 : TYPE_I32;
    }
    c->x = build_cast(c->b, c->x, type);
    return reduce(c);
}

static Tensor *average(LayerCall *c) {
    Builder *b = c->b;
    const Argument *given = call_argument(c, 1, "weights");
    unsigned axes = call_axes(c, -1);
    call_count(c, c->x, 1);
    if (!given) return build_reduce(b, REDUCE_MEAN, c->x, axes, false);
    Tensor *weights = argument_as(c, given, TYPE_F32);
    if (weights->shape.rank != c->x->shape.rank) {
        if (weights->shape.rank != 1 || !axes || axes & (axes - 1))
            return argument_refuse(c, given);
        weights = build_along_axis(b, weights, __builtin_ctz(axes), c->x->shape.rank);
    }
    Tensor *sum = build_reduce(b, REDUCE_SUM, build_mul(b, c->x, weights), axes, false);
    return build_div(b, sum, build_reduce(b, REDUCE_SUM, weights, axes, false));
}

static Tensor *reduce_flags(LayerCall *c) {
    c->x = build_cast(c->b, build_cast(c->b, c->x, TYPE_BOOL), TYPE_F32);
    return build_cast(c->b, reduce(c), TYPE_BOOL);
}

static Tensor *arg_reduce(LayerCall *c) {
    if (call_is_keras3(c)) return reduce(c);
    unsigned axis = 1u << builder_axis(c->b, call_axis(c, 1, 0), c->x->shape.rank);
    Type type = config_choice(c, "output_type", "int64|int32") ? TYPE_I32 : TYPE_I64;
    return build_cast(c->b, build_reduce(c->b, (ReduceKind)c->variant, c->x, axis, false), type);
}

static Tensor *variance(LayerCall *c) {
    Builder *b = c->b;
    unsigned axes = call_axes(c, 1);
    c->x = build_sub(b, c->x, build_reduce(b, REDUCE_MEAN, c->x, axes, true));
    return build_unary(b, (UnaryKind)c->variant,
                       build_reduce(b, REDUCE_MEAN, square(c), axes, keeps_axes(c)));
}

static Tensor *normalize(LayerCall *c) {
    if (config_int(c, "order", 2) != 2) return argument_refuse(c, call_option(c, "order"));
    float epsilon = config_real(c, "epsilon", call_is_keras3(c) ? 1e-7F : 1e-12F);
    call_count(c, c->x, 12);
    return keras_unit_length(c->b, c->x, call_axes(c, 1),
                             call_is_keras3(c) ? epsilon * epsilon : epsilon);
}

static Tensor *cumulative_sum(LayerCall *c) {
    bool is_flat = call_is_keras3(c) && !call_argument(c, 1, "axis");
    Tensor *x = is_flat ? build_reshape(c->b, c->x, SHAPE(-1)) : c->x;
    x = as_numbers(c, build_cast(c->b, x, argument_type(c, call_option(c, "dtype"), x->type)));
    if (!call_option(c, "dtype")) call_inputs_type(c);
    bool is_exclusive = config_flag(c, "exclusive", false);
    return build_cumulative_sum(c->b, x, call_axis(c, 1, 0), is_exclusive,
                                config_flag(c, "reverse", false));
}

static Tensor *integer_matmul(Builder *b, Tensor *x, Tensor *y) {
    if (type_size(x->type) < 4 || x->shape.rank < 2 || y->shape.rank < 2)
        return builder_fail(b, "it multiplies %s by %s; cast them to float32 first",
                            tensor_text(b->region, x), tensor_text(b->region, y));
    Tensor *terms = build_mul(b, build_expand_dims(b, x, -1), build_expand_dims(b, y, -3));
    return build_reduce(b, REDUCE_SUM, terms, 1u << builder_axis(b, -2, terms->shape.rank), false);
}

static Tensor *matmul(LayerCall *c) {
    const Argument *first = call_argument(c, 0, FIRST_OPERAND),
                   *second = call_argument(c, 1, SECOND_OPERAND);
    Type type = call_common_type(c, first, second, false);
    Tensor *pair[2] = {argument_as(c, first, type)};
    pair[1] = argument_as(c, second, type);
    if (config_flag(c, "transpose_a", false)) pair[0] = build_move_axis(c->b, pair[0], -1, -2);
    if (config_flag(c, "transpose_b", false)) pair[1] = build_move_axis(c->b, pair[1], -1, -2);
    config_refuse(c, "adjoint_a|adjoint_b");
    Tensor *y = type == TYPE_F32 ? build_matmul(c->b, pair[0], pair[1], NO_QUANT)
                                 : integer_matmul(c->b, pair[0], pair[1]);
    call_count(c, y, shape_last(pair[0]->shape));
    return y;
}

static Tensor *einsum(LayerCall *c) {
    const Argument *equation = call_option(c, "subscripts");
    if (!equation || !json_is_string(equation->json)) return argument_refuse(c, equation);
    Tensors all = {0};
    bool has_float = false;
    for (const Argument *next; (next = call_argument(c, all.count, ""));) {
        has_float |= call_common_type(c, next, NULL, false) == TYPE_F32;
        LIST_PUSH(c->b->region, all, argument_as(c, next, TYPE_F32));
    }
    if (!has_float) return builder_fail(c->b, "it multiplies integers; cast them to float32 first");
    return build_einsum(c->b, json_string_value(equation->json), all.items, all.count);
}

/* `axes` counts the last of the first operand and the first of the second, or lists those of each.
 */
static Tensor *tensordot(LayerCall *c) {
    Builder *b = c->b;
    const Argument *first = call_argument(c, 0, FIRST_OPERAND),
                   *second = call_argument(c, 1, SECOND_OPERAND),
                   *given = call_argument(c, 2, "axes");
    if (call_common_type(c, first, second, false) != TYPE_F32)
        return builder_fail(b, "it multiplies integers; cast them to float32 first");
    Tensor *pair[2] = {argument_as(c, first, TYPE_F32)};
    pair[1] = argument_as(c, second, TYPE_F32);
    int listed = 0, ranks[] = {pair[0]->shape.rank, pair[1]->shape.rank};
    const int64_t *axes = given && given->is_list ? argument_ints(c, given, &listed) : NULL;
    int64_t count = axes ? listed / 2 : argument_int(c, given, 2), depth = 1;
    if (listed % 2 || count < 0 || count > MIN(ranks[0], ranks[1]))
        return argument_refuse(c, given);
    char terms[2][LIMIT_RANK + 1] = {{0}}, result[2 * LIMIT_RANK + 1] = {0};
    for (int k = 0; k < count; k++) {
        int left = builder_axis(b, axes ? axes[k] : k - count, ranks[0]);
        int right = builder_axis(b, axes ? axes[count + k] : k, ranks[1]);
        if (terms[0][left] || terms[1][right]) return argument_refuse(c, given);
        terms[0][left] = terms[1][right] = (char)('z' - k);
        depth *= pair[0]->shape.dim[left];
    }
    for (int i = 0, kept = 0; i < 2; i++) {
        for (int k = 0; k < ranks[i]; k++) {
            if (terms[i][k]) continue;
            result[kept] = terms[i][k] = (char)('a' + kept);
            kept++;
        }
    }
    Tensor *y =
        build_einsum(b, region_format(b->region, "%s,%s->%s", terms[0], terms[1], result), pair, 2);
    call_count(c, y, depth);
    return y;
}

const LayerKind keras_math_operations[] = {
    {"add", binary, BINARY_ADD, KEEPS_TYPE},
    {"bias_add", bias_add, BINARY_ADD, KEEPS_TYPE},
    {"subtract", binary, BINARY_SUB, KEEPS_TYPE},
    {"multiply", binary, BINARY_MUL, KEEPS_TYPE},
    {"divide", binary, BINARY_DIV, KEEPS_TYPE},
    {"truediv", binary, BINARY_DIV, KEEPS_TYPE},
    {"true_divide", binary, BINARY_DIV, KEEPS_TYPE},
    {"floordiv", binary, BINARY_FLOOR_DIV, KEEPS_TYPE},
    {"floor_div", binary, BINARY_FLOOR_DIV, KEEPS_TYPE},
    {"floor_divide", binary, BINARY_FLOOR_DIV, KEEPS_TYPE},
    {"floormod", binary, BINARY_FLOOR_MOD, KEEPS_TYPE},
    {"mod", binary, BINARY_FLOOR_MOD, KEEPS_TYPE},
    {"pow", binary, BINARY_POW, KEEPS_TYPE},
    {"power", binary, BINARY_POW, KEEPS_TYPE},
    {"maximum", binary, BINARY_MAX, KEEPS_TYPE},
    {"minimum", binary, BINARY_MIN, KEEPS_TYPE},
    {"logical_and", binary, BINARY_MIN | LOGICAL, KEEPS_TYPE},
    {"logical_or", binary, BINARY_MAX | LOGICAL, KEEPS_TYPE},
    {"equal", binary, BINARY_EQUAL, KEEPS_TYPE},
    {"eq", binary, BINARY_EQUAL, KEEPS_TYPE},
    {"not_equal", binary, OPERATION_NOT_EQUAL, KEEPS_TYPE},
    {"ne", binary, OPERATION_NOT_EQUAL, KEEPS_TYPE},
    {"less", binary, BINARY_LESS, KEEPS_TYPE},
    {"less_equal", binary, BINARY_LESS_EQUAL, KEEPS_TYPE},
    {"greater", binary, OPERATION_GREATER, KEEPS_TYPE},
    {"greater_equal", binary, OPERATION_GREATER_EQUAL, KEEPS_TYPE},
    {"squared_difference", binary, OPERATION_SQUARED_DIFFERENCE, KEEPS_TYPE},
    {"square", square, 0, KEEPS_TYPE},
    {"logical_not", unary, FUNCTION_NOT, KEEPS_TYPE},
    {"reciprocal", unary, FUNCTION_RECIPROCAL, ONLY_FLOATS},
    {"abs", unary, UNARY_ABS, KEEPS_TYPE},
    {"absolute", unary, UNARY_ABS, KEEPS_TYPE},
    {"negative", unary, UNARY_NEG, KEEPS_TYPE},
    {"sign", unary, UNARY_SIGN, KEEPS_TYPE},
    {"floor", unary, UNARY_FLOOR, 0},
    {"ceil", unary, UNARY_CEIL, 0},
    {"round", unary, UNARY_ROUND, KEEPS_TYPE},
    {"sqrt", unary, UNARY_SQRT, 0},
    {"rsqrt", unary, UNARY_RSQRT, 0},
    {"exp", unary, UNARY_EXP, 0},
    {"log", unary, UNARY_LOG, 0},
    {"log1p", unary, FUNCTION_LOG1P, 0},
    {"sin", unary, UNARY_SIN, 0},
    {"cos", unary, UNARY_COS, 0},
    {"atan", unary, UNARY_ATAN, 0},
    {"arctan", unary, UNARY_ATAN, 0},
    {"erf", unary, UNARY_ERF, 0},
    {"relu", activation, 0, KEEPS_TYPE},
    {"relu6", activation, 0, KEEPS_TYPE},
    {"sigmoid", activation, 0, 0},
    {"tanh", activation, 0, 0},
    {"softplus", activation, 0, 0},
    {"softsign", activation, 0, 0},
    {"selu", activation, 0, 0},
    {"mish", activation, 0, 0},
    {"hard_sigmoid", activation, 0, 0},
    {"hard_silu", activation, 0, 0},
    {"hard_tanh", activation, 0, 0},
    {"log_sigmoid", activation, 0, 0},
    {"silu", swish, 0, 0},
    {"swish", swish, 0, 0},
    {"gelu", gelu, 0, 0},
    {"elu", with_slope, UNARY_ELU, 0},
    {"leaky_relu", with_slope, UNARY_LEAKY_RELU, 0},
    {"softmax", softmax, 0, 0},
    {"log_softmax", softmax, 0, 0},
    {"clip", clip, 0, KEEPS_TYPE},
    {"clip_by_value", clip, 0, KEEPS_TYPE},
    {"where", where, 0, KEEPS_TYPE},
    {"cast", cast, 0, KEEPS_TYPE},
    {"identity", identity, 0, KEEPS_TYPE},
    {"convert_to_tensor", cast, 0, KEEPS_TYPE},
    {"stop_gradient", stop_gradient, 0, KEEPS_TYPE},
    {"zeros_like", filled_like, 0, KEEPS_TYPE},
    {"ones_like", filled_like, 1, KEEPS_TYPE},
    {"sum", accumulate, REDUCE_SUM, KEEPS_TYPE},
    {"reduce_sum", reduce, REDUCE_SUM, KEEPS_TYPE},
    {"average", average, 0, 0},
    {"mean", mean, REDUCE_MEAN, 0},
    {"reduce_mean", reduce, REDUCE_MEAN, KEEPS_TYPE},
    {"prod", accumulate, REDUCE_PRODUCT, KEEPS_TYPE},
    {"reduce_prod", reduce, REDUCE_PRODUCT, KEEPS_TYPE},
    {"max", reduce, REDUCE_MAX, KEEPS_TYPE},
    {"amax", reduce, REDUCE_MAX, KEEPS_TYPE},
    {"reduce_max", reduce, REDUCE_MAX, KEEPS_TYPE},
    {"min", reduce, REDUCE_MIN, KEEPS_TYPE},
    {"amin", reduce, REDUCE_MIN, KEEPS_TYPE},
    {"reduce_min", reduce, REDUCE_MIN, KEEPS_TYPE},
    {"any", reduce_flags, REDUCE_MAX, KEEPS_TYPE},
    {"reduce_any", reduce_flags, REDUCE_MAX, KEEPS_TYPE},
    {"all", reduce_flags, REDUCE_MIN, KEEPS_TYPE},
    {"reduce_all", reduce_flags, REDUCE_MIN, KEEPS_TYPE},
    {"argmax", arg_reduce, REDUCE_ARG_MAX, KEEPS_TYPE},
    {"argmin", arg_reduce, REDUCE_ARG_MIN, KEEPS_TYPE},
    {"var", variance, UNARY_IDENTITY, 0},
    {"reduce_variance", variance, UNARY_IDENTITY, 0},
    {"std", variance, UNARY_SQRT, 0},
    {"reduce_std", variance, UNARY_SQRT, 0},
    {"normalize", normalize, 0, 0},
    {"l2_normalize", normalize, 0, 0},
    {"cumsum", cumulative_sum, 0, KEEPS_TYPE},
    {"matmul", matmul, 0, 0},
    {"einsum", einsum, 0, 0},
    {"tensordot", tensordot, 0, KEEPS_TYPE},
    {0},
};
