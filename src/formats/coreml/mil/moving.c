/* Operations that give data another shape or order, and those that make it from a shape. */
#include "formats/coreml/mil/operators.h"

static Tensor *identity(Op *op) {
    op->outputs[0] = *mil_variable(op, "x");
    return NULL;
}

/* A 0 is the input's size at that place from the end, or else 1. */
static Tensor *reshape(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    Shape shape = mil_shape(op, "shape");
    for (int k = 0; k < shape.rank && tensor_count(x); k++) {
        int own = k + x->shape.rank - shape.rank;
        if (!shape.dim[k]) shape.dim[k] = own < 0 ? 1 : x->shape.dim[own];
    }
    return build_reshape(op->b, x, shape);
}

static Tensor *reshape_like(Op *op) {
    Builder *b = op->b;
    Tensors likes = mil_tensors(op, "ref_tensors"), begins = mil_tensors(op, "begins");
    Tensors ends = mil_tensors(op, "ends"), masks = mil_tensors(op, "end_masks");
    if (begins.count != likes.count || ends.count != likes.count || masks.count != likes.count)
        return builder_fail(b, "it must have a range of axes for each tensor");
    for (int i = 0; i < likes.count; i++) {
        int64_t begin = *import_exactly(b, begins.items[i], "a range's start", 1);
        int64_t end = *import_exactly(b, ends.items[i], "a range's end", 1);
        if (*import_exactly(b, masks.items[i], "a range's mask", 1)) end = INT64_MAX;
        likes.items[i] = build_slice_python(b, build_sizes(b, TYPE_I32, likes.items[i]->shape), 0,
                                            begin, end, 1);
    }
    return build_reshape(
        b, mil_tensor(op, "x"),
        import_shape(b, build_concat(b, likes.items, likes.count, 0), "the shape"));
}

static Tensor *flatten(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank,
        axis = attr_int(op->a, "axis", 1) == rank ? rank : mil_axis(op, "axis", 1, rank);
    return build_reshape(op->b, x,
                         SHAPE((int32_t)shape_product(x->shape, 0, axis),
                               (int32_t)shape_product(x->shape, axis, rank)));
}

static Tensor *expand_dims(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank + attr_ints(op->a, "axes").count;
    unsigned axes = rank > LIMIT_RANK ? 0 : mil_axes(op, "axes", rank);
    if (x->shape.rank + __builtin_popcount(axes) != rank) return attr_refuse(op->a, "axes");
    return build_expand_axes(op->b, x, axes);
}

/* An axis that is longer than 1 stays. */
static Tensor *squeeze(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    unsigned axes = mil_axes(op, "axes", x->shape.rank);
    if (attr_flag(op->a, "all_axes", !attr_find(op->a, "axes"))) axes = last_axes(x, LIMIT_RANK);
    for (int k = 0; k < x->shape.rank; k++)
        if (x->shape.dim[k] != 1) axes &= ~(1U << k);
    return axes ? build_squeeze_axes(op->b, x, axes) : x;
}

static Tensor *transpose(Op *op) {
    Shape order = mil_shape(op, "perm");
    Tensor *y = build_transpose(op->b, mil_tensor(op, "x"), order.dim, order.rank);
    op->layer->macc = tensor_count(y) / 2;
    return y;
}

static Tensor *reverse(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank;
    unsigned axes = attr_find(op->a, "axes") ? mil_axes(op, "axes", rank) : last_axes(x, rank);
    for (int k = 0; k < rank; k++)
        if (axes >> k & 1) x = build_reverse(op->b, x, k);
    return x;
}

/* Shorter shapes get 1s in front. */
static Tensor *concat(Op *op) {
    Tensors values = mil_tensors(op, "values");
    int rank = 1;
    for (int i = 0; i < values.count; i++) rank = MAX(rank, values.items[i]->shape.rank);
    for (int i = 0; i < values.count; i++) values.items[i] = at_rank(op->b, values.items[i], rank);
    Shape shape = values.items[0]->shape;
    int axis = mil_axis(op, "axis", INT32_MAX, shape.rank);
    if (!attr_flag(op->a, "interleave", false))
        return build_concat(op->b, values.items, values.count, axis);
    shape.dim[axis] = -1;
    return build_reshape(op->b, build_stack(op->b, values.items, values.count, axis + 1), shape);
}

static Tensor *stack(Op *op) {
    Tensors values = mil_tensors(op, "values");
    return build_stack(op->b, values.items, values.count, attr_required(op->a, "axis"));
}

/* Without sizes, the first pieces take what does not divide. */
static Tensor *split(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    Ints given = attr_ints(op->a, "split_sizes");
    int64_t parts = attr_int(op->a, "num_splits", 0);
    int axis = mil_axis(op, "axis", INT32_MAX, x->shape.rank), count = op->output_count;
    if (!count || (given.count ? given.count : parts) != count)
        return builder_fail(op->b, "its pieces do not fit its %d outputs", count);
    int64_t *sizes = NEW_ARRAY(op->b->region, int64_t, count);
    for (int i = 0; i < count; i++)
        sizes[i] = given.count ? given.at[i] : div_ceil(x->shape.dim[axis] - i, count);
    Tensors pieces = build_split(op->b, x, axis, sizes, count);
    for (int i = 0; i < pieces.count; i++) mil_output(op, i, pieces.items[i]);
    return NULL;
}

static Tensor *tile(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    Shape times = import_shape(op->b, mil_tensor(op, "reps"), "its 'reps'");
    return build_tiles(op->b, x, shape_at_rank(times, x->shape.rank));
}

/* The amounts are pairs, for the last axes. */
static Tensor *pad(Op *op) {
    static const PadMode modes[] = {PAD_CONSTANT, PAD_REFLECT, PAD_EDGE};
    Tensor *x = mil_tensor(op, "x");
    Ints amounts = attr_ints(op->a, "pad");
    int32_t sides[2][LIMIT_RANK] = {0};
    int first = x->shape.rank - amounts.count / 2;
    if (first < 0 || amounts.count % 2) return attr_refuse(op->a, "pad");
    for (int i = 0; i < amounts.count; i++)
        sides[i % 2][first + i / 2] = saturate_i32(amounts.at[i]);
    PadMode mode = modes[attr_choice(op->a, "mode", "constant reflect replicate")];
    float value = attr_real(op->a, "constant_val", 0);
    return (mode == PAD_REFLECT ? build_pad_once : build_pad)(op->b, x, sides[0], sides[1], mode,
                                                              value);
}

static Tensor *shape_of(Op *op) {
    return build_sizes(op->b, TYPE_I32, mil_tensor(op, "x")->shape);
}

static Tensor *fill(Op *op) {
    Tensor *like = mil_optional(op, "ref_tensor"), *value = mil_optional(op, "value");
    value = value ? build_reshape(op->b, value, (Shape){0}) : build_scalar(op->b, 0);
    return build_broadcast(op->b, value, like ? like->shape : mil_shape(op, "shape"));
}

static Tensor *range(Op *op) {
    return build_range(op->b, mil_tensor(op, "start"), mil_tensor(op, "end"),
                       mil_tensor(op, "step"));
}

const MilOperator mil_moving[] = {
    {"identity", identity, "x", .traits = FROM_THE_END, MASKED_PASSES},
    {"reshape", reshape, "x", .masked = MASKED_MOVES},
    {"reshape_like", reshape_like, "x ref_tensors begins ends end_masks", .macc = 0},
    {"flatten2d", flatten, "x", .macc = 0},
    {"expand_dims", expand_dims, "x", .masked = MASKED_MOVES},
    {"squeeze", squeeze, "x", .masked = MASKED_MOVES},
    {"transpose", transpose, "x", .macc = 0},
    {"reverse", reverse, "x", .macc = 0},
    {"concat", concat, "values", .masked = MASKED_JOINS},
    {"stack", stack, "values", .masked = MASKED_JOINS},
    {"split", split, "x", .macc = 0},
    {"tile", tile, "x reps", .masked = MASKED_TILES},
    {"pad", pad, "x", .macc = 0},
    {"shape", shape_of, "x", .masked = MASKED_MEASURES},
    {"fill", fill, "value", .macc = 0},
    {"fill_like", fill, "ref_tensor value", .macc = 0},
    {"range_1d", range, "start end step", .macc = 0},
    {0},
};
