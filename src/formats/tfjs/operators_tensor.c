/* TensorFlow's arithmetic, and its ways of moving data. */
#include "formats/tfjs/node.h"

#include "base/arithmetic.h"
#include "build/compose_tf.h"

#include <string.h>

enum { SWAP = 1 << 8, NEGATE = 1 << 9 };

static Tensor *identity(TfNode *n) {
    for (int i = 1; i < n->inputs.count; i++) LIST_PUSH(n->b->region, n->outputs, IN(i));
    return IN(0);
}

static Tensor *unary(TfNode *n) {
    Tensor *y = build_unary(n->b, (UnaryKind)n->variant, build_cast(n->b, IN(0), TYPE_F32));
    return tf_count(n, build_cast(n->b, y, IN(0)->type), n->variant < UNARY_SQRT ? 1 : 10);
}

static Tensor *binary(TfNode *n) {
    int first = !!(n->variant & SWAP);
    Tensor *y = build_binary(n->b, (BinaryKind)(n->variant % SWAP), IN(first), IN(!first));
    return tf_count(n, n->variant & NEGATE ? build_not(n->b, y) : y, 1);
}

static Tensor *add_all(TfNode *n) {
    Tensor *sum = IN(0);
    for (int i = 1; i < n->inputs.count; i++)
        sum = tf_count(n, build_binary(n->b, BINARY_ADD, sum, IN(i)), 1);
    return sum;
}

static Tensor *square(TfNode *n) {
    Tensor *x = n->variant ? build_binary(n->b, BINARY_SUB, IN(0), IN(1)) : IN(0);
    return tf_count(n, build_binary(n->b, BINARY_MUL, x, x), 1 + n->variant);
}

static Tensor *zero_like(Builder *b, const Tensor *x) {
    return build_filled(b, x->type, (Shape){0}, NO_QUANT, 0);
}

static Tensor *zero_where_second_is(TfNode *n) {
    return build_select(n->b, build_binary_scalar(n->b, BINARY_EQUAL, IN(1), 0),
                        zero_like(n->b, IN(0)), binary(n));
}

static Tensor *reciprocal(TfNode *n) {
    return tf_count(n, build_binary(n->b, BINARY_DIV, build_scalar(n->b, 1), IN(0)), 1);
}

static Tensor *log_one_more(TfNode *n) {
    return tf_count(
        n, build_unary(n->b, UNARY_LOG, build_binary_scalar(n->b, BINARY_ADD, IN(0), 1)), 10);
}

static Tensor *erfc_of(TfNode *n) {
    Tensor *erf = build_unary(n->b, UNARY_ERF, IN(0));
    return tf_count(n, build_binary(n->b, BINARY_SUB, build_scalar(n->b, 1), erf), 10);
}

static Tensor *clip(TfNode *n) {
    Tensor *y = build_binary(n->b, BINARY_MIN, IN(0), IN(2));
    return tf_count(n, build_binary(n->b, BINARY_MAX, y, IN(1)), 1);
}

static Tensor *negation(TfNode *n) {
    return build_not(n->b, IN(0));
}

/* The first version matches a vector of conditions with the first axis. */
static Tensor *choose(TfNode *n) {
    Shape shape = IN(0)->shape;
    while (n->variant == 1 && shape.rank < IN(1)->shape.rank) shape.dim[shape.rank++] = 1;
    return build_select(n->b, build_reshape(n->b, IN(0), shape), IN(1), IN(2));
}

static Tensor *cast(TfNode *n) {
    return build_cast(n->b, IN(0), tf_type_of(n, "DstT", TYPE_F32));
}

static unsigned axes_of(TfNode *n, int index) {
    int count;
    const int64_t *axes = tf_input_ints(n, index, &count);
    unsigned bits = 0;
    for (int i = 0; i < count; i++) bits |= 1u << builder_axis(n->b, axes[i], IN(0)->shape.rank);
    return bits;
}

static Tensor *reduce(TfNode *n) {
    Type type = IN(0)->type;
    Tensor *x = tf_count(n, type == TYPE_BOOL ? build_cast(n->b, IN(0), TYPE_F32) : IN(0), 1);
    Tensor *y = build_reduce(n->b, (ReduceKind)n->variant, x, axes_of(n, 1),
                             tf_flag(n, "keep_dims", false));
    return build_cast(n->b, y,
                      n->variant >= REDUCE_ARG_MAX ? tf_type_of(n, "output_type", TYPE_I32) : type);
}

static Tensor *cumulative_sum(TfNode *n) {
    bool is_exclusive = tf_flag(n, "exclusive", false);
    return build_cumulative_sum(n->b, IN(0), tf_input_int(n, 1), is_exclusive,
                                tf_flag(n, "reverse", false));
}

static Tensor *top_k(TfNode *n) {
    tf_flag(n, "sorted", true);
    Tensor *indices = build_top_k(n->b, IN(0), tf_input_int(n, 1));
    LIST_PUSH(n->b->region, n->outputs, indices);
    return build_gather_elements(n->b, IN(0), indices, -1);
}

static Tensor *shape_of(TfNode *n) {
    int64_t sizes[LIMIT_RANK];
    for (int k = 0; k < IN(0)->shape.rank; k++) sizes[k] = IN(0)->shape.dim[k];
    return build_ints(n->b, tf_type_of(n, "out_type", TYPE_I32), sizes, IN(0)->shape.rank);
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
    Builder *b = n->b;
    for (int i = 0; i < 3; i++)
        if (IN(i)->role != ROLE_CONSTANT || tensor_count(IN(i)) != 1)
            return builder_fail(b, "its length depends on run-time data");
    int64_t count;
    element_set(TYPE_I64, &count, 0,
                ceil((tensor_real(IN(1), 0) - tensor_real(IN(0), 0)) / tensor_real(IN(2), 0)));
    Tensor *steps = build_cast(b, build_iota(b, count), IN(0)->type);
    return build_binary(b, BINARY_ADD, build_binary(b, BINARY_MUL, steps, IN(2)), IN(0));
}

static Tensor *one_hot(TfNode *n) {
    Builder *b = n->b;
    Tensor *ids = build_expand_dims(b, build_cast(b, IN(0), TYPE_I32), -1);
    Tensor *is_hot = build_binary(b, BINARY_EQUAL, ids, build_iota(b, tf_input_int(n, 1)));
    return build_move_axis(b, build_select(b, is_hot, IN(2), IN(3)), -1, tf_int(n, "axis", -1));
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
    Shape axes = tf_ints(n, "squeeze_dims");
    Tensor *x = IN(0);
    for (int k = x->shape.rank; k-- > 0;) {
        bool goes = !axes.rank && IN(0)->shape.dim[k] == 1;
        for (int i = 0; i < axes.rank; i++)
            goes |= builder_axis(n->b, axes.dim[i], IN(0)->shape.rank) == k;
        if (goes) x = build_squeeze(n->b, x, k);
    }
    return x;
}

static Tensor *concat(TfNode *n) {
    int count = n->inputs.count - 1;
    return build_concat(n->b, n->inputs.items + n->variant, count,
                        tf_input_int(n, n->variant ? 0 : count));
}

static Tensor *pack(TfNode *n) {
    return build_stack(n->b, n->inputs.items, n->inputs.count, tf_int(n, "axis", 0));
}

enum { SPLIT_EVENLY, SPLIT_BY_SIZES, SPLIT_INTO_ELEMENTS };

static Tensor *split(TfNode *n) {
    Builder *b = n->b;
    Tensor *x = IN(n->variant == SPLIT_EVENLY);
    bool unpacks = n->variant == SPLIT_INTO_ELEMENTS;
    int64_t named =
        unpacks ? tf_int(n, "axis", 0) : tf_input_int(n, n->variant == SPLIT_EVENLY ? 0 : 2);
    int axis = builder_axis(b, named, x->shape.rank), given = 0;
    int64_t count = tf_int(n, unpacks ? "num" : "num_split", 0), rest = x->shape.dim[axis];
    const int64_t *sizes = n->variant == SPLIT_BY_SIZES ? tf_input_ints(n, 1, &given) : NULL;
    if (count < 1 || (sizes ? given != count : rest % count != 0))
        return builder_fail(b, "its pieces do not fit %s", tensor_text(b->region, x));
    for (int i = 0; sizes && i < given; i++) rest -= MAX(saturate_i32(sizes[i]), 0);
    n->outputs.count = 0;
    for (int64_t i = 0, start = 0; i < count && !builder_failed(b); i++) {
        int64_t size = !sizes ? rest / count : sizes[i] < 0 ? rest : saturate_i32(sizes[i]);
        Tensor *piece = build_slice(b, x, axis, start, size, 1);
        LIST_PUSH(b->region, n->outputs, unpacks ? build_squeeze(b, piece, axis) : piece);
        start += size;
    }
    return n->outputs.items[0];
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
    int counts[3];
    StridedSlice s = {tf_input_ints(n, 1, &counts[0]), tf_input_ints(n, 2, &counts[1]),
                      tf_input_ints(n, 3, &counts[2]), 0,
                      tf_int(n, "begin_mask", 0),      tf_int(n, "end_mask", 0),
                      tf_int(n, "ellipsis_mask", 0),   tf_int(n, "new_axis_mask", 0),
                      tf_int(n, "shrink_axis_mask", 0)};
    s.count = counts[0];
    if (counts[1] != s.count || counts[2] != s.count)
        return builder_fail(n->b, "its bounds differ in length");
    return build_strided_slice(n->b, IN(0), &s);
}

static Tensor *pad(TfNode *n) {
    int count;
    const int64_t *amounts = tf_input_ints(n, 1, &count);
    const char *mode = tf_text(n, "mode", "");
    if (count != 2 * IN(0)->shape.rank)
        return builder_fail(n->b, "it needs two amounts for each axis");
    int32_t edges[2][LIMIT_RANK];
    for (int i = 0; i < count; i++) edges[i % 2][i / 2] = saturate_i32(amounts[i]);
    PadMode how = !n->variant                    ? PAD_CONSTANT
                  : strcmp(mode, "REFLECT") == 0 ? PAD_REFLECT
                                                 : PAD_SYMMETRIC;
    if (how == PAD_SYMMETRIC && strcmp(mode, "SYMMETRIC") != 0) return tf_refuse(n, "mode", mode);
    return how == PAD_CONSTANT && n->inputs.count > 2
               ? build_pad_with(n->b, IN(0), edges[0], edges[1], IN(2))
               : build_pad_once(n->b, IN(0), edges[0], edges[1], how, 0);
}

static Tensor *tile(TfNode *n) {
    Shape times = import_shape(n->b, IN(1), "the multiples");
    Tensor *x = IN(0);
    for (int k = 0; k < times.rank; k++) x = build_tile(n->b, x, k, times.dim[k]);
    return x;
}

static Tensor *reverse(TfNode *n) {
    Tensor *x = IN(0);
    for (unsigned axes = axes_of(n, 1); axes; axes &= axes - 1)
        x = build_reverse(n->b, x, __builtin_ctz(axes));
    return x;
}

static Tensor *gather(TfNode *n) {
    tf_flag(n, "validate_indices", true);
    return build_gather(n->b, IN(0), IN(1), n->inputs.count > 2 ? tf_input_int(n, 2) : 0,
                        saturate_i32(tf_int(n, "batch_dims", 0)));
}

static Tensor *gather_nd(TfNode *n) {
    tf_text(n, "bad_indices_policy", "");
    return build_gather_nd(n->b, IN(0), IN(1), 0);
}

static Tensor *move_batch(TfNode *n) {
    int axes, count;
    const int64_t *block = tf_input_ints(n, 1, &axes), *edges = tf_input_ints(n, 2, &count);
    if (count != 2 * axes) return builder_fail(n->b, "it needs two amounts for each block");
    return n->variant ? build_space_to_batch(n->b, IN(0), block, edges, axes, 0)
                      : build_batch_to_space(n->b, IN(0), block, edges, axes);
}

const TfOperator tf_tensor_operators[] = {
    {"Identity", identity, 1, 0},
    {"IdentityN", identity, 1, 0},
    {"StopGradient", identity, 1, 0},
    {"Snapshot", identity, 1, 0},
    {"Abs", unary, 1, UNARY_ABS},
    {"Neg", unary, 1, UNARY_NEG},
    {"Sign", unary, 1, UNARY_SIGN},
    {"Floor", unary, 1, UNARY_FLOOR},
    {"Ceil", unary, 1, UNARY_CEIL},
    {"Round", unary, 1, UNARY_ROUND},
    {"Sqrt", unary, 1, UNARY_SQRT},
    {"Rsqrt", unary, 1, UNARY_RSQRT},
    {"Exp", unary, 1, UNARY_EXP},
    {"Log", unary, 1, UNARY_LOG},
    {"Sin", unary, 1, UNARY_SIN},
    {"Cos", unary, 1, UNARY_COS},
    {"Atan", unary, 1, UNARY_ATAN},
    {"Erf", unary, 1, UNARY_ERF},
    {"Softplus", unary, 1, UNARY_SOFTPLUS},
    {"Log1p", log_one_more, 1, 0},
    {"Erfc", erfc_of, 1, 0},
    {"Reciprocal", reciprocal, 1, 0},
    {"Square", square, 1, false},
    {"SquaredDifference", square, 2, true},
    {"Add", binary, 2, BINARY_ADD},
    {"AddV2", binary, 2, BINARY_ADD},
    {"AddN", add_all, 1, 0},
    {"Sub", binary, 2, BINARY_SUB},
    {"Mul", binary, 2, BINARY_MUL},
    {"Div", binary, 2, BINARY_DIV},
    {"RealDiv", binary, 2, BINARY_DIV},
    {"DivNoNan", zero_where_second_is, 2, BINARY_DIV},
    {"MulNoNan", zero_where_second_is, 2, BINARY_MUL},
    {"FloorDiv", binary, 2, BINARY_FLOOR_DIV},
    {"FloorMod", binary, 2, BINARY_FLOOR_MOD},
    {"Pow", binary, 2, BINARY_POW},
    {"Maximum", binary, 2, BINARY_MAX},
    {"Minimum", binary, 2, BINARY_MIN},
    {"Prelu", binary, 2, BINARY_PRELU},
    {"LogicalAnd", binary, 2, BINARY_MIN},
    {"LogicalOr", binary, 2, BINARY_MAX},
    {"LogicalNot", negation, 1, 0},
    {"Equal", binary, 2, BINARY_EQUAL},
    {"NotEqual", binary, 2, BINARY_EQUAL | NEGATE},
    {"Less", binary, 2, BINARY_LESS},
    {"LessEqual", binary, 2, BINARY_LESS_EQUAL},
    {"Greater", binary, 2, BINARY_LESS | SWAP},
    {"GreaterEqual", binary, 2, BINARY_LESS_EQUAL | SWAP},
    {"ClipByValue", clip, 3, 0},
    {"Select", choose, 3, 1},
    {"SelectV2", choose, 3, 2},
    {"Cast", cast, 1, 0},
    {"Sum", reduce, 2, REDUCE_SUM},
    {"Mean", reduce, 2, REDUCE_MEAN},
    {"Prod", reduce, 2, REDUCE_PRODUCT},
    {"Max", reduce, 2, REDUCE_MAX},
    {"Min", reduce, 2, REDUCE_MIN},
    {"Any", reduce, 2, REDUCE_MAX},
    {"All", reduce, 2, REDUCE_MIN},
    {"ArgMax", reduce, 2, REDUCE_ARG_MAX},
    {"ArgMin", reduce, 2, REDUCE_ARG_MIN},
    {"Cumsum", cumulative_sum, 2, 0},
    {"TopKV2", top_k, 2, 0},
    {"Shape", shape_of, 1, 0},
    {"Size", size_of, 1, false},
    {"Rank", size_of, 1, true},
    {"Fill", fill, 2, 0},
    {"ZerosLike", fill_like, 1, 0},
    {"OnesLike", fill_like, 1, 1},
    {"Range", range, 3, 0},
    {"OneHot", one_hot, 4, 0},
    {"Reshape", to_shape, 2, false},
    {"BroadcastTo", to_shape, 2, true},
    {"Transpose", permute, 2, 0},
    {"ExpandDims", add_axis, 2, 0},
    {"Squeeze", drop_axes, 1, 0},
    {"ConcatV2", concat, 2, false},
    {"Concat", concat, 2, true},
    {"Pack", pack, 1, 0},
    {"Split", split, 2, SPLIT_EVENLY},
    {"SplitV", split, 3, SPLIT_BY_SIZES},
    {"Unpack", split, 1, SPLIT_INTO_ELEMENTS},
    {"Slice", slice, 3, 0},
    {"StridedSlice", strided_slice, 4, 0},
    {"Pad", pad, 2, false},
    {"PadV2", pad, 3, false},
    {"MirrorPad", pad, 2, true},
    {"Tile", tile, 2, 0},
    {"ReverseV2", reverse, 2, 0},
    {"Gather", gather, 2, 0},
    {"GatherV2", gather, 3, 0},
    {"GatherNd", gather_nd, 2, 0},
    {"SpaceToBatchND", move_batch, 3, true},
    {"BatchToSpaceND", move_batch, 3, false},
    {0},
};
