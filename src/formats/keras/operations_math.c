/* Functions used as layers that compute: arithmetic, activations, reductions and products. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "build/einsum.h"

#include <string.h>

#define SECOND_OPERAND "y|x2|b"

enum { SWAPPED = 1 << 8, NEGATED = 1 << 9 };

/* A number takes the type of the tensor beside it; unlike types meet in float. */
static void operands(LayerCall *c, const Argument *first, const Argument *second, Tensor **pair) {
    Type type = c->x->type;
    for (int i = 0; i < 2; i++) {
        const Argument *argument = i ? second : first;
        if (!argument) continue;
        const Tensor *tensor = argument->value.tensor;
        if (tensor ? tensor->type != type && call_is_keras3(c) : json_is_real(argument->json))
            type = TYPE_F32;
    }
    for (int i = 0; i < 2; i++)
        pair[i] = build_cast(c->b, argument_tensor(c, i ? second : first, type), type);
}

static Tensor *binary(LayerCall *c) {
    Tensor *pair[2];
    bool swaps = c->variant & SWAPPED;
    operands(c, call_argument(c, 0, FIRST_OPERAND), call_argument(c, 1, SECOND_OPERAND), pair);
    BinaryKind kind = (BinaryKind)(c->variant % SWAPPED);
    for (int i = 0; kind == BINARY_DIV && i < 2; i++) pair[i] = build_cast(c->b, pair[i], TYPE_F32);
    Tensor *y = build_binary(c->b, kind, pair[swaps], pair[!swaps]);
    call_count(c, y, 1);
    return c->variant & NEGATED ? build_not(c->b, y) : y;
}

static Tensor *square(LayerCall *c) {
    call_count(c, c->x, 1);
    return build_binary(c->b, BINARY_MUL, c->x, c->x);
}

static Tensor *squared_difference(LayerCall *c) {
    c->x = binary(c);
    return square(c);
}

static Tensor *reciprocal(LayerCall *c) {
    return build_binary(c->b, BINARY_DIV, build_scalar(c->b, 1), c->x);
}

static Tensor *unary(LayerCall *c) {
    call_count(c, c->x, c->variant < UNARY_SQRT ? 1 : 10);
    if (config_int(c, "decimals", 0)) return argument_refuse(c, call_option(c, "decimals"));
    return build_unary(c->b, (UnaryKind)c->variant, c->x);
}

static Tensor *log_of_successor(LayerCall *c) {
    return build_unary(c->b, UNARY_LOG, build_binary_scalar(c->b, BINARY_ADD, c->x, 1));
}

static Tensor *logical_not(LayerCall *c) {
    return build_not(c->b, build_cast(c->b, c->x, TYPE_BOOL));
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
    Tensor *y = keras_activation_named(c, c->kind->name, build_move_axis(c->b, c->x, axis, -1));
    return build_move_axis(c->b, y, -1, axis);
}

static Tensor *clip(LayerCall *c) {
    float low = argument_real(c, call_argument(c, 1, "clip_value_min|x_min"), -INFINITY);
    float high = argument_real(c, call_argument(c, 2, "clip_value_max|x_max"), INFINITY);
    call_count(c, c->x, 1);
    return build_clamp(c->b, c->x, CLAMP(low, high));
}

static Tensor *where(LayerCall *c) {
    Tensor *condition = call_mask(c, 0, "condition", NULL), *pair[2];
    const Argument *yes = call_argument(c, 1, "x|x1"), *no = call_argument(c, 2, "y|x2");
    if (!condition || !yes || !no) return argument_refuse(c, NULL);
    c->x = yes->value.tensor ? yes->value.tensor : argument_tensor(c, no, TYPE_F32);
    operands(c, yes, no, pair);
    return build_select(c->b, condition, pair[0], pair[1]);
}

static Tensor *cast(LayerCall *c) {
    const Argument *type = call_argument(c, 1, "dtype");
    const char *name = type ? json_string_value(type->json) : NULL;
    for (Type t = TYPE_F32; name && t < TYPE_COUNT; t++)
        if (strcmp(name, type_name(t)) == 0) return build_cast(c->b, c->x, t);
    return argument_refuse(c, type);
}

static Tensor *identity(LayerCall *c) {
    return c->x;
}

static Tensor *stop_gradient(LayerCall *c) {
    call_leave_out(c, "the stopping of gradients");
    return c->x;
}

static Tensor *filled_like(LayerCall *c) {
    c->x = build_filled(c->b, c->x->type, c->x->shape, NO_QUANT, c->variant);
    const Argument *type = call_option(c, "dtype");
    return type && json_is_string(type->json) ? cast(c) : c->x;
}

static bool keeps_axes(LayerCall *c) {
    return argument_flag(c, call_argument(c, 2, "keepdims"), false);
}

static Tensor *reduce(LayerCall *c) {
    call_count(c, c->x, 1);
    return build_reduce(c->b, (ReduceKind)c->variant, c->x, call_axes(c, 1), keeps_axes(c));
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
    c->x = build_binary(b, BINARY_SUB, c->x, build_reduce(b, REDUCE_MEAN, c->x, axes, true));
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
    bool is_exclusive = config_flag(c, "exclusive", false);
    return build_cumulative_sum(c->b, x, call_axis(c, 1, 0), is_exclusive,
                                config_flag(c, "reverse", false));
}

static Tensor *matmul(LayerCall *c) {
    Tensor *pair[2];
    operands(c, call_argument(c, 0, FIRST_OPERAND), call_argument(c, 1, SECOND_OPERAND), pair);
    if (config_flag(c, "transpose_a", false)) pair[0] = build_move_axis(c->b, pair[0], -1, -2);
    if (config_flag(c, "transpose_b", false)) pair[1] = build_move_axis(c->b, pair[1], -1, -2);
    config_refuse(c, "adjoint_a|adjoint_b");
    Tensor *y = build_matmul(c->b, pair[0], pair[1], NO_QUANT);
    call_count(c, y, shape_last(pair[0]->shape));
    return y;
}

static Tensor *einsum(LayerCall *c) {
    const Argument *equation = call_option(c, "subscripts");
    if (!equation || !json_is_string(equation->json)) return argument_refuse(c, equation);
    Tensors all = {0};
    for (const Argument *next; (next = call_argument(c, all.count, ""));)
        LIST_PUSH(c->b->region, all, argument_tensor(c, next, TYPE_F32));
    return build_einsum(c->b, json_string_value(equation->json), all.items, all.count);
}

const LayerKind keras_math_operations[] = {
    {"add", binary, BINARY_ADD, KEEPS_TYPE},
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
    {"logical_and", binary, BINARY_MIN, KEEPS_TYPE},
    {"logical_or", binary, BINARY_MAX, KEEPS_TYPE},
    {"equal", binary, BINARY_EQUAL, KEEPS_TYPE},
    {"eq", binary, BINARY_EQUAL, KEEPS_TYPE},
    {"not_equal", binary, BINARY_EQUAL | NEGATED, KEEPS_TYPE},
    {"ne", binary, BINARY_EQUAL | NEGATED, KEEPS_TYPE},
    {"less", binary, BINARY_LESS, KEEPS_TYPE},
    {"less_equal", binary, BINARY_LESS_EQUAL, KEEPS_TYPE},
    {"greater", binary, BINARY_LESS | SWAPPED, KEEPS_TYPE},
    {"greater_equal", binary, BINARY_LESS_EQUAL | SWAPPED, KEEPS_TYPE},
    {"squared_difference", squared_difference, BINARY_SUB, KEEPS_TYPE},
    {"square", square, 0, KEEPS_TYPE},
    {"logical_not", logical_not, 0, KEEPS_TYPE},
    {"reciprocal", reciprocal, 0, 0},
    {"abs", unary, UNARY_ABS, 0},
    {"absolute", unary, UNARY_ABS, 0},
    {"negative", unary, UNARY_NEG, 0},
    {"sign", unary, UNARY_SIGN, 0},
    {"floor", unary, UNARY_FLOOR, 0},
    {"ceil", unary, UNARY_CEIL, 0},
    {"round", unary, UNARY_ROUND, 0},
    {"sqrt", unary, UNARY_SQRT, 0},
    {"rsqrt", unary, UNARY_RSQRT, 0},
    {"exp", unary, UNARY_EXP, 0},
    {"log", unary, UNARY_LOG, 0},
    {"log1p", log_of_successor, 0, 0},
    {"sin", unary, UNARY_SIN, 0},
    {"cos", unary, UNARY_COS, 0},
    {"atan", unary, UNARY_ATAN, 0},
    {"arctan", unary, UNARY_ATAN, 0},
    {"erf", unary, UNARY_ERF, 0},
    {"relu", activation, 0, 0},
    {"relu6", activation, 0, 0},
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
    {"clip", clip, 0, 0},
    {"clip_by_value", clip, 0, 0},
    {"where", where, 0, KEEPS_TYPE},
    {"cast", cast, 0, KEEPS_TYPE},
    {"identity", identity, 0, KEEPS_TYPE},
    {"convert_to_tensor", identity, 0, KEEPS_TYPE},
    {"stop_gradient", stop_gradient, 0, KEEPS_TYPE},
    {"zeros_like", filled_like, 0, KEEPS_TYPE},
    {"ones_like", filled_like, 1, KEEPS_TYPE},
    {"sum", reduce, REDUCE_SUM, KEEPS_TYPE},
    {"reduce_sum", reduce, REDUCE_SUM, KEEPS_TYPE},
    {"mean", reduce, REDUCE_MEAN, 0},
    {"reduce_mean", reduce, REDUCE_MEAN, KEEPS_TYPE},
    {"prod", reduce, REDUCE_PRODUCT, KEEPS_TYPE},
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
    {0},
};
