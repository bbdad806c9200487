/* Layers without weights. The oldest know only the axes seq, n, k, h and w. */
#include "formats/coreml/network/layers.h"

static Shape five_axes(Op *op) {
    return shape_at_rank(mil_tensor(op, "x")->shape, STORAGE_AXES);
}

static Tensor *unary(Op *op) {
    enum { SQRT, RSQRT, INVERSE, POWER, EXP, LOG, ABS, THRESHOLD, KINDS };
    static const int functions[KINDS] = {UNARY_SQRT,      UNARY_RSQRT,   FUNCTION_RECIPROCAL,
                                         FUNCTION_SQUARE, UNARY_EXP,     UNARY_LOG,
                                         UNARY_ABS,       FUNCTION_CLAMP};
    Builder *b = op->b;
    int kind = network_choice(op, "kind", KINDS);
    float alpha = attr_real(op->a, "alpha", 0), epsilon = attr_real(op->a, "epsilon", 0);
    Tensor *x = build_affine(b, mil_tensor(op, "x"), attr_real(op->a, "scale", 1),
                             attr_real(op->a, "shift", 0));
    if (kind == RSQRT || kind == INVERSE) x = build_affine(b, x, 1, epsilon);
    if (kind == POWER && alpha != 2) return build_binary_scalar(b, BINARY_POW, x, alpha);
    return build_function(b, (Function){functions[kind], alpha, INFINITY}, x);
}

/* With one input, a sum or a product takes the number `y`. */
static Tensor *combine(Op *op) {
    Tensors values = mil_tensors(op, "values");
    int kind = op->row->variant;
    float number = attr_real(op->a, "y", 0);
    if (values.count == 1 && (kind == BINARY_ADD || kind == BINARY_MUL))
        return build_binary_scalar(op->b, (BinaryKind)kind, values.items[0], number);
    if (values.count == 2 && kind == BINARY_MUL && !builder_failed(op->b)) return mil_multiply(op);
    return build_chain(op->b, kind, values.items, values.count);
}

static Tensor *average(Op *op) {
    Tensors values = mil_tensors(op, "values");
    return build_affine(op->b, build_chain(op->b, BINARY_ADD, values.items, values.count),
                        1.0 / values.count, 0);
}

static Tensor *softmax(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    return build_softmax(op->b, x, x->shape.rank < 3 ? -1 : -3);
}

static Tensor *mean_variance_norm(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    int count = attr_flag(op->a, "across_channels", false) ? 3 : 2;
    float epsilon = attr_real(op->a, "epsilon", 0);
    if (!attr_flag(op->a, "divides", false))
        return build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, last_axes(x, count), true));
    Shape s = five_axes(op);
    if (shape_product(s, STORAGE_AXES - count, AXIS_W) == 1)
        return build_layer_norm(b, x, -1, epsilon);
    return layer_normalize(b, x, last_axes(x, count), epsilon, NULL, NULL);
}

static Tensor *dot(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x"), *y = mil_tensor(op, "y");
    unsigned axes = last_axes(x, 3);
    Tensor *sum = build_reduce(b, REDUCE_SUM, build_mul(b, x, y), axes, true);
    if (!attr_flag(op->a, "cosine", false)) return sum;
    sum = build_div(b, sum, build_reduction(b, REDUCTION_L2, x, axes, true));
    return build_div(b, sum, build_reduction(b, REDUCTION_L2, y, last_axes(y, 3), true));
}

static Tensor *reduce(Op *op) {
    enum { SUM_OF_LOGS = 3 };
    static const int kinds[] = {
        REDUCE_SUM,   REDUCE_MEAN,  REDUCE_PRODUCT, REDUCE_SUM, REDUCTION_SUM_OF_SQUARES,
        REDUCTION_L1, REDUCTION_L2, REDUCE_MAX,     REDUCE_MIN, REDUCE_ARG_MAX};
    static const int spans[][2] = {{3, 0}, {2, 0}, {3, 2}, {2, 1}, {1, 0}}; /* from the end */
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    int kind = network_choice(op, "kind", COUNT_OF(kinds));
    const int *span = spans[network_choice(op, "axes", COUNT_OF(spans))];
    float epsilon = attr_real(op->a, "epsilon", 0);
    if (kind == SUM_OF_LOGS) x = build_unary(b, UNARY_LOG, build_affine(b, x, 1, epsilon));
    op->layer->macc = tensor_count(x);
    return build_reduction(b, kinds[kind], x, last_axes(x, span[0]) & ~last_axes(x, span[1]), true);
}

/* With a second input, it takes that one's size from `offset` on. */
static Tensor *crop(Op *op) {
    Tensor *x = mil_tensor(op, "x"), *like = mil_optional(op, "like");
    Shape size = shape_at_rank((like ? like : x)->shape, STORAGE_AXES);
    const int64_t *offset = mil_numbers(op, "offset", 2, 0);
    int32_t before[2], after[2];
    network_border(op, network_part(op, "border", 0), before, after);
    for (int k = 0; k < 2; k++)
        x = build_slice(op->b, x, k - 2, like ? offset[k] : before[k],
                        size.dim[AXIS_H + k] - (like ? 0 : before[k] + after[k]), 1);
    return x;
}

static Tensor *padding(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    const Ingot__Nn__Coefficients *constant = network_part(op, "constant", 0);
    bool reflects = network_part(op, "reflect", 0), replicates = network_part(op, "replicate", 0);
    int32_t before[4] = {0}, after[4] = {0};
    network_border(op, network_part(op, "border", 0), before + 1, after + 1);
    Tensor *image = blob_to_image(b, x);
    image = reflects ? build_pad_once(b, image, before, after, PAD_REFLECT, 0)
                     : build_pad(b, image, before, after, replicates ? PAD_EDGE : PAD_CONSTANT,
                                 constant ? constant->alpha : 0);
    return image_to_blob(b, image, x);
}

static Tensor *upsample(Op *op) {
    static const SamplingGrid grids[] = {GRID_FROM_ORIGIN, GRID_CORNERS, GRID_CENTRES};
    Floats fractions = attr_reals(op->a, "fractions");
    if (fractions.count && fractions.count != 2) return attr_refuse(op->a, "fractions");
    double sides[2];
    for (int k = 0; k < 2; k++) {
        double whole = (double)mil_numbers(op, "factors", 2, 1)[k];
        sides[k] = five_axes(op).dim[AXIS_H + k] * (fractions.count ? fractions.at[k] : whole);
    }
    bool is_linear = network_choice(op, "kind", 2);
    SamplingGrid grid = grids[network_choice(op, "sampling", COUNT_OF(grids))];
    return layer_resize(op->b, mil_tensor(op, "x"), is_linear ? RESIZE_LINEAR : RESIZE_NEAREST,
                        sides[0], sides[1], is_linear ? grid : GRID_FROM_ORIGIN);
}

static Tensor *resize(Op *op) {
    const Ingot__Nn__Sampling *sampling = network_part(op, "sampling", 0);
    const int64_t *size = mil_numbers(op, "size", 2, 1);
    int64_t method = sampling ? sampling->method : 0;
    if (method < 0 || method > GRID_INSIDE_CORNERS)
        return builder_fail(op->b, "sampling method %lld is not supported", (long long)method);
    return layer_resize(op->b, mil_tensor(op, "x"), RESIZE_LINEAR, (double)size[0], (double)size[1],
                        (SamplingGrid)method);
}

/* To [k, h, w], or [seq, k, h, w]; the batch stays. */
static Tensor *reshape(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    Shape given = mil_shape(op, "shape"), shape = five_axes(op);
    if (given.rank != 3 && given.rank != 4) return attr_refuse(op->a, "shape");
    for (int k = 1; k <= 3; k++) shape.dim[STORAGE_AXES - k] = given.dim[given.rank - k];
    if (given.rank == 4) shape.dim[AXIS_SEQ] = given.dim[0];
    bool channels_last = network_choice(op, "channels_last", 2);
    return at_rank(
        b, channels_last ? layer_reshape_channels_last(b, x, shape) : build_reshape(b, x, shape),
        MAX(x->shape.rank, 3));
}

static Tensor *flatten(Op *op) {
    return layer_flatten(op->b, mil_tensor(op, "x"), network_choice(op, "channels_last", 2));
}

/* Its order is of seq, k, h and w. */
static Tensor *permute(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    const int64_t *given = mil_numbers(op, "perm", 4, -1);
    int32_t order[STORAGE_AXES] = {[AXIS_N] = AXIS_N};
    if (!attr_find(op->a, "perm")) return x;
    for (int k = 0; k < 4; k++) {
        if (given[k] < 0 || given[k] > 3) return attr_refuse(op->a, "perm");
        order[k + (k > 0)] = (int32_t)given[k] + (given[k] > 0);
    }
    return at_rank(op->b,
                   build_transpose(op->b, at_rank(op->b, x, STORAGE_AXES), order, STORAGE_AXES),
                   x->shape.rank);
}

static Tensor *concat(Op *op) {
    Tensors values = mil_tensors(op, "values");
    bool along_sequence = attr_flag(op->a, "along_sequence", false);
    for (int i = 0; along_sequence && i < values.count; i++)
        values.items[i] = at_rank(op->b, values.items[i], STORAGE_AXES);
    return build_concat(op->b, values.items, values.count, along_sequence ? AXIS_SEQ : -3);
}

static Tensor *split(Op *op) {
    Tensors pieces = build_split(op->b, mil_tensor(op, "x"), -3, NULL, op->output_count);
    for (int i = 0; i < pieces.count; i++) mil_output(op, i, pieces.items[i]);
    return NULL;
}

static Tensor *repeat_sequence(Op *op) {
    return build_tile(op->b, at_rank(op->b, mil_tensor(op, "x"), STORAGE_AXES), AXIS_SEQ,
                      MAX(attr_int(op->a, "count", 1), 1));
}

static Tensor *reorganize(Op *op) {
    enum { TO_DEPTH, TO_SPACE, SHUFFLE, KINDS };
    int kind = network_choice(op, "kind", KINDS);
    return layer_reorganize(op->b, mil_tensor(op, "x"), attr_int(op->a, "block", 0),
                            kind != TO_DEPTH, kind == SHUFFLE);
}

static Tensor *slice(Op *op) {
    return build_slice_python(op->b, mil_tensor(op, "x"), network_choice(op, "axis", 3) - 3,
                              attr_int(op->a, "begin", 0), attr_int(op->a, "end", 0),
                              attr_int(op->a, "stride", 1));
}

static Tensor *slice_by_size(Op *op) {
    Tensor *x = mil_tensor(op, "x"),
           *start = build_reshape(op->b, mil_tensor(op, "begin"), (Shape){0});
    return mil_slice_from(op->b, x, mil_axis(op, "axis", 0, x->shape.rank), start,
                          attr_int(op->a, "size", 0));
}

static Tensor *reverse(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank;
    const int64_t *reversed = mil_numbers(op, "reversed", rank, 1);
    for (int k = 0; k < rank; k++)
        if (reversed[k]) x = build_reverse(op->b, x, k);
    return x;
}

static Tensor *triangle(Op *op) {
    double diagonal = (double)attr_int(op->a, "diagonal", 0);
    bool is_upper = op->row->variant;
    return mil_band(op->b, mil_tensor(op, "x"), is_upper ? diagonal : -INFINITY,
                    is_upper ? INFINITY : diagonal);
}

static Tensor *reshape_like(Op *op) {
    return build_reshape(op->b, mil_tensor(op, "x"), mil_tensor(op, "like")->shape);
}

/* The shape is another blob's, or its values, or a field. */
static Tensor *broadcast(Op *op) {
    Tensor *like = mil_optional(op, "like"), *sizes = mil_optional(op, "sizes");
    Shape shape = like    ? like->shape
                  : sizes ? import_shape(op->b, sizes, "its shape")
                          : mil_shape(op, "shape");
    return build_broadcast(op->b, mil_tensor(op, "x"), shape);
}

const MilOperator network_plain[] = {
    {"unary", unary, "x", .macc = 1, FROM_THE_END},
    {"add", combine, "values", BINARY_ADD, .macc = 1, FROM_THE_END},
    {"multiply", combine, "values", BINARY_MUL, .macc = 1, FROM_THE_END},
    {"max", combine, "values", BINARY_MAX, .macc = 1, FROM_THE_END},
    {"min", combine, "values", BINARY_MIN, .macc = 1, FROM_THE_END},
    {"average", average, "values", .macc = 2, FROM_THE_END},
    {"softmax", softmax, "x", .macc = 15, FROM_THE_END},
    {"mvn", mean_variance_norm, "x", .macc = 4, FROM_THE_END},
    {"dot", dot, "x y", .traits = FROM_THE_END},
    {"reduce", reduce, "x", .traits = FROM_THE_END},
    {"crop", crop, "x like", .traits = FROM_THE_END},
    {"padding", padding, "x", .traits = FROM_THE_END},
    {"upsample", upsample, "x", .traits = FROM_THE_END},
    {"resizeBilinear", resize, "x", .macc = 4, FROM_THE_END},
    {"reshape", reshape, "x", .traits = FROM_THE_END},
    {"flatten", flatten, "x", .traits = FROM_THE_END},
    {"permute", permute, "x", .traits = FROM_THE_END},
    {"concat", concat, "values", .traits = FROM_THE_END},
    {"split", split, "x", .traits = FROM_THE_END, .settled = "count"},
    {"sequenceRepeat", repeat_sequence, "x", .macc = 0},
    {"reorganizeData", reorganize, "x", .traits = FROM_THE_END},
    {"slice", slice, "x", .traits = FROM_THE_END, MASKED_MOVES},
    {"sliceBySize", slice_by_size, "x begin", .macc = 0},
    {"reverse", reverse, "x", .macc = 0},
    {"lowerTriangular", triangle, "x", false, .macc = 1},
    {"upperTriangular", triangle, "x", true, .macc = 1},
    {"reshapeLike", reshape_like, "x like", .macc = 0},
    {"broadcastToLike", broadcast, "x like", .macc = 0},
    {"broadcastToStatic", broadcast, "x", .macc = 0},
    {"broadcastToDynamic", broadcast, "x sizes", .masked = MASKED_BROADCASTS},
    {0},
};
