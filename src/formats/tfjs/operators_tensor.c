/* TensorFlow's arithmetic, and its ways of moving data. */
#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "build/functions.h"
#include "formats/tensorflow.h"

static Tensor *identity(TfNode *n) {
    for (int i = 1; i < n->inputs.count; i++) LIST_PUSH(n->b->region, n->outputs, IN(i));
    return IN(0);
}

static Tensor *binary(TfNode *n) {
    return build_operation(n->b, n->variant, IN(0), IN(1));
}

static Tensor *add_all(TfNode *n) {
    Tensor *sum = build_chain(n->b, BINARY_ADD, n->inputs.items, n->inputs.count);
    return tf_count(n, sum, n->inputs.count - 1);
}

static Tensor *clip(TfNode *n) {
    return build_binary(n->b, BINARY_MAX, build_binary(n->b, BINARY_MIN, IN(0), IN(2)), IN(1));
}

static Tensor *choose(TfNode *n) {
    return tensorflow_select(n->b, IN(0), IN(1), IN(2), n->variant);
}

static Tensor *cast(TfNode *n) {
    return build_cast(n->b, IN(0), tf_type_of(n, "DstT", TYPE_F32));
}

static Tensor *reduce(TfNode *n) {
    Type type = IN(0)->type;
    Tensor *x = tf_count(n, type == TYPE_BOOL ? build_cast(n->b, IN(0), TYPE_F32) : IN(0), 1);
    Tensor *y =
        build_reduce(n->b, (ReduceKind)n->variant, x, import_axes(n->b, IN(1), x->shape.rank),
                     attr_flag(n->a, "keep_dims", false));
    return build_cast(n->b, y,
                      n->variant >= REDUCE_ARG_MAX ? tf_type_of(n, "output_type", TYPE_I32) : type);
}

static Tensor *cumulative_sum(TfNode *n) {
    bool is_exclusive = attr_flag(n->a, "exclusive", false);
    return build_cumulative_sum(n->b, IN(0), tf_input_int(n, 1), is_exclusive,
                                attr_flag(n->a, "reverse", false));
}

static Tensor *top_k(TfNode *n) {
    attr_settle(n->a, "sorted");
    Tensor *indices = build_top_k(n->b, IN(0), tf_input_int(n, 1));
    LIST_PUSH(n->b->region, n->outputs, indices);
    return build_gather_elements(n->b, IN(0), indices, -1);
}

static Tensor *shape_of(TfNode *n) {
    return build_sizes(n->b, tf_type_of(n, "out_type", TYPE_I32), IN(0)->shape);
}

static Tensor *size_of(TfNode *n) {
    return build_filled(n->b, tf_type_of(n, "out_type", TYPE_I32), (Shape){0}, NO_QUANT,
                        (double)(n->variant ? IN(0)->shape.rank : tensor_count(IN(0))));
}

static Tensor *fill(TfNode *n) {
    return build_broadcast(n->b, IN(1), import_shape(n->b, IN(0), "the shape"));
}

static Tensor *fill_like(TfNode *n) {
    return build_filled(n->b, IN(0)->type, IN(0)->shape, NO_QUANT, n->variant);
}

static Tensor *range(TfNode *n) {
    return build_range(n->b, IN(0), IN(1), IN(2));
}

static Tensor *one_hot(TfNode *n) {
    return tensorflow_one_hot(n->b, IN(0), IN(1), attr_int(n->a, "axis", -1), IN(2), IN(3));
}

static Tensor *to_shape(TfNode *n) {
    return (n->variant ? build_broadcast : build_reshape)(n->b, IN(0),
                                                          import_shape(n->b, IN(1), "the shape"));
}

static Tensor *permute(TfNode *n) {
    Shape order = import_shape(n->b, IN(1), "the order of axes");
    n->row->macc += tensor_count(IN(0)) / 2;
    return build_transpose(n->b, IN(0), order.dim, order.rank);
}

static Tensor *add_axis(TfNode *n) {
    return build_expand_dims(n->b, IN(0), tf_input_int(n, 1));
}

static Tensor *drop_axes(TfNode *n) {
    Ints axes = attr_ints(n->a, "squeeze_dims");
    return build_squeeze_axes(n->b, IN(0),
                              builder_axes(n->b, axes.at, axes.count, IN(0)->shape.rank));
}

static Tensor *concat(TfNode *n) {
    int count = n->inputs.count - 1;
    return build_concat(n->b, n->inputs.items + n->variant, count,
                        tf_input_int(n, n->variant ? 0 : count));
}

static Tensor *pack(TfNode *n) {
    return build_stack(n->b, n->inputs.items, n->inputs.count, attr_int(n->a, "axis", 0));
}

enum { SPLIT_EVENLY, SPLIT_BY_SIZES, SPLIT_INTO_ELEMENTS };

static Tensor *split(TfNode *n) {
    Builder *b = n->b;
    bool unpacks = n->variant == SPLIT_INTO_ELEMENTS, is_even = n->variant == SPLIT_EVENLY;
    int64_t axis = unpacks ? attr_int(n->a, "axis", 0) : tf_input_int(n, is_even ? 0 : 2);
    const char *count_name = unpacks ? "num" : "num_split";
    int64_t count = attr_required(n->a, count_name);
    if (count < 1 || count > LIMIT_NODES) return attr_refuse(n->a, count_name);
    const int64_t *sizes =
        unpacks || is_even ? NULL : import_exactly(b, IN(1), "the list of sizes", (int)count);
    Tensors pieces = build_split(b, IN(is_even), axis, sizes, count);
    for (int i = 0; unpacks && i < pieces.count; i++)
        pieces.items[i] = build_squeeze(b, pieces.items[i], axis);
    if (builder_failed(b)) return IN(0);
    n->outputs = pieces;
    return pieces.items[0];
}

static Tensor *slice(TfNode *n) {
    Shape begin = import_shape(n->b, IN(1), "the start"),
          size = import_shape(n->b, IN(2), "the size");
    Tensor *x = IN(0);
    for (int k = 0; k < IN(0)->shape.rank; k++)
        x = build_slice(n->b, x, k, begin.dim[k],
                        size.dim[k] < 0 ? (int64_t)IN(0)->shape.dim[k] - begin.dim[k] : size.dim[k],
                        1);
    return x;
}

static Tensor *strided_slice(TfNode *n) {
    StridedSlice s = {.begin_mask = attr_int(n->a, "begin_mask", 0),
                      .end_mask = attr_int(n->a, "end_mask", 0),
                      .ellipsis_mask = attr_int(n->a, "ellipsis_mask", 0),
                      .new_axis_mask = attr_int(n->a, "new_axis_mask", 0),
                      .shrink_axis_mask = attr_int(n->a, "shrink_axis_mask", 0)};
    s.begin = import_ints(n->b, IN(1), "the start", &s.count);
    s.end = import_exactly(n->b, IN(2), "the end", s.count);
    s.strides = import_exactly(n->b, IN(3), "the list of strides", s.count);
    return build_strided_slice(n->b, IN(0), &s);
}

static Tensor *pad(TfNode *n) {
    bool is_symmetric = n->variant && attr_choice(n->a, "mode", "REFLECT SYMMETRIC");
    PadMode mode = is_symmetric ? PAD_SYMMETRIC : n->variant ? PAD_REFLECT : PAD_CONSTANT;
    return tensorflow_pad(n->b, IN(0), IN(1), mode, n->inputs.count > 2 ? IN(2) : NULL);
}

static Tensor *tile(TfNode *n) {
    return build_tiles(n->b, IN(0), import_shape(n->b, IN(1), "the multiples"));
}

static Tensor *reverse(TfNode *n) {
    return tensorflow_reverse(n->b, IN(0), IN(1));
}

static Tensor *gather(TfNode *n) {
    attr_settle(n->a, "validate_indices");
    return build_gather(n->b, IN(0), IN(1), n->inputs.count > 2 ? tf_input_int(n, 2) : 0,
                        saturate_i32(attr_int(n->a, "batch_dims", 0)));
}

static Tensor *gather_nd(TfNode *n) {
    attr_settle(n->a, "bad_indices_policy");
    return build_gather_nd(n->b, IN(0), IN(1), 0);
}

static Tensor *move_batch(TfNode *n) {
    return tensorflow_move_batch(n->b, IN(0), IN(1), IN(2), n->variant);
}

const TfOperator tf_tensor_operators[] = {
    {"Identity", identity, 1, 0, 0},
    {"IdentityN", identity, 1, 0, 0},
    {"StopGradient", identity, 1, 0, 0},
    {"Snapshot", identity, 1, 0, 0},
    {"Abs", tf_function, 1, UNARY_ABS, 1},
    {"Neg", tf_function, 1, UNARY_NEG, 1},
    {"Sign", tf_function, 1, UNARY_SIGN, 1},
    {"Floor", tf_function, 1, UNARY_FLOOR, 1},
    {"Ceil", tf_function, 1, UNARY_CEIL, 1},
    {"Round", tf_function, 1, UNARY_ROUND, 1},
    {"Sqrt", tf_function, 1, UNARY_SQRT, 10},
    {"Rsqrt", tf_function, 1, UNARY_RSQRT, 10},
    {"Exp", tf_function, 1, UNARY_EXP, 10},
    {"Log", tf_function, 1, UNARY_LOG, 10},
    {"Sin", tf_function, 1, UNARY_SIN, 10},
    {"Cos", tf_function, 1, UNARY_COS, 10},
    {"Atan", tf_function, 1, UNARY_ATAN, 10},
    {"Erf", tf_function, 1, UNARY_ERF, 10},
    {"Softplus", tf_function, 1, UNARY_SOFTPLUS, 10},
    {"Log1p", tf_function, 1, FUNCTION_LOG1P, 10},
    {"Erfc", tf_function, 1, FUNCTION_ERFC, 10},
    {"Reciprocal", tf_function, 1, FUNCTION_RECIPROCAL, 1},
    {"Square", tf_function, 1, FUNCTION_SQUARE, 1},
    {"SquaredDifference", binary, 2, OPERATION_SQUARED_DIFFERENCE, 2},
    {"Add", binary, 2, BINARY_ADD, 1},
    {"AddV2", binary, 2, BINARY_ADD, 1},
    {"AddN", add_all, 1, 0, 0},
    {"Sub", binary, 2, BINARY_SUB, 1},
    {"Mul", binary, 2, BINARY_MUL, 1},
    {"Div", binary, 2, BINARY_DIV, 1},
    {"RealDiv", binary, 2, BINARY_DIV, 1},
    {"DivNoNan", binary, 2, OPERATION_DIV_OR_ZERO, 1},
    {"MulNoNan", binary, 2, OPERATION_MUL_OR_ZERO, 1},
    {"FloorDiv", binary, 2, BINARY_FLOOR_DIV, 1},
    {"FloorMod", binary, 2, BINARY_FLOOR_MOD, 1},
    {"Pow", binary, 2, BINARY_POW, 1},
    {"Maximum", binary, 2, BINARY_MAX, 1},
    {"Minimum", binary, 2, BINARY_MIN, 1},
    {"Prelu", binary, 2, BINARY_PRELU, 1},
    {"LogicalAnd", binary, 2, BINARY_MIN, 1},
    {"LogicalOr", binary, 2, BINARY_MAX, 1},
    {"LogicalNot", tf_function, 1, FUNCTION_NOT, 0},
    {"Equal", binary, 2, BINARY_EQUAL, 1},
    {"NotEqual", binary, 2, OPERATION_NOT_EQUAL, 1},
    {"Less", binary, 2, BINARY_LESS, 1},
    {"LessEqual", binary, 2, BINARY_LESS_EQUAL, 1},
    {"Greater", binary, 2, OPERATION_GREATER, 1},
    {"GreaterEqual", binary, 2, OPERATION_GREATER_EQUAL, 1},
    {"ClipByValue", clip, 3, 0, 1},
    {"Select", choose, 3, 1, 0},
    {"SelectV2", choose, 3, 2, 0},
    {"Cast", cast, 1, 0, 0},
    {"Sum", reduce, 2, REDUCE_SUM, 0},
    {"Mean", reduce, 2, REDUCE_MEAN, 0},
    {"Prod", reduce, 2, REDUCE_PRODUCT, 0},
    {"Max", reduce, 2, REDUCE_MAX, 0},
    {"Min", reduce, 2, REDUCE_MIN, 0},
    {"Any", reduce, 2, REDUCE_MAX, 0},
    {"All", reduce, 2, REDUCE_MIN, 0},
    {"ArgMax", reduce, 2, REDUCE_ARG_MAX, 0},
    {"ArgMin", reduce, 2, REDUCE_ARG_MIN, 0},
    {"Cumsum", cumulative_sum, 2, 0, 0},
    {"TopKV2", top_k, 2, 0, 0},
    {"Shape", shape_of, 1, 0, 0},
    {"Size", size_of, 1, false, 0},
    {"Rank", size_of, 1, true, 0},
    {"Fill", fill, 2, 0, 0},
    {"ZerosLike", fill_like, 1, 0, 0},
    {"OnesLike", fill_like, 1, 1, 0},
    {"Range", range, 3, 0, 0},
    {"OneHot", one_hot, 4, 0, 0},
    {"Reshape", to_shape, 2, false, 0},
    {"BroadcastTo", to_shape, 2, true, 0},
    {"Transpose", permute, 2, 0, 0},
    {"ExpandDims", add_axis, 2, 0, 0},
    {"Squeeze", drop_axes, 1, 0, 0},
    {"ConcatV2", concat, 2, false, 0},
    {"Concat", concat, 2, true, 0},
    {"Pack", pack, 1, 0, 0},
    {"Split", split, 2, SPLIT_EVENLY, 0},
    {"SplitV", split, 3, SPLIT_BY_SIZES, 0},
    {"Unpack", split, 1, SPLIT_INTO_ELEMENTS, 0},
    {"Slice", slice, 3, 0, 0},
    {"StridedSlice", strided_slice, 4, 0, 0},
    {"Pad", pad, 2, false, 0},
    {"PadV2", pad, 3, false, 0},
    {"MirrorPad", pad, 2, true, 0},
    {"Tile", tile, 2, 0, 0},
    {"ReverseV2", reverse, 2, 0, 0},
    {"Gather", gather, 2, 0, 0},
    {"GatherV2", gather, 3, 0, 0},
    {"GatherNd", gather_nd, 2, 0, 0},
    {"SpaceToBatchND", move_batch, 3, true, 0},
    {"BatchToSpaceND", move_batch, 3, false, 0},
    {0},
};
