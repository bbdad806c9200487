/* Operators that move elements to places that are known before the model runs. */
#include "formats/onnx/reader.h"

static Tensor *identity(Op *op) {
    op->outputs[0] = op->inputs[0];
    return NULL;
}

static Tensor *reshape(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Ints sizes = onnx_ints(op, "shape", 1);
    if (!sizes.given) return onnx_fail(op, "it has no shape");
    Shape shape = onnx_shape(op, sizes);
    bool zero_copies = !attr_flag(op->a, "allowzero", false);
    for (int k = 0; zero_copies && k < MIN(shape.rank, x->shape.rank); k++)
        if (shape.dim[k] == 0) shape.dim[k] = x->shape.dim[k];
    return build_reshape(op->b, x, shape);
}

Tensor *onnx_flatten(Builder *b, Tensor *x, int axis) {
    return build_reshape(b, x,
                         SHAPE(saturate_i32(shape_product(x->shape, 0, axis)),
                               saturate_i32(shape_product(x->shape, axis, x->shape.rank))));
}

static Tensor *flatten(Op *op) {
    Tensor *x = onnx_input(op, 0);
    int rank = x->shape.rank;
    return onnx_flatten(op->b, x,
                        attr_int(op->a, "axis", 1) == rank ? rank : onnx_axis(op, 1, rank));
}

static Tensor *squeeze(Op *op) {
    Tensor *x = onnx_input(op, 0);
    return build_squeeze_axes(op->b, x, onnx_axis_set(op, onnx_ints(op, "axes", 1), x->shape.rank));
}

static Tensor *unsqueeze(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Ints axes = onnx_ints(op, "axes", 1);
    if (axes.count > LIMIT_RANK - x->shape.rank)
        return onnx_fail(op, "its result has more than the limit of %d axes", LIMIT_RANK);
    return build_expand_axes(op->b, x, onnx_axis_set(op, axes, x->shape.rank + axes.count));
}

static Tensor *transpose(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Ints given = attr_ints(op->a, "perm");
    int rank = x->shape.rank;
    if (given.given && given.count != rank)
        return onnx_fail(op, "perm has %d axes, and the input %d", given.count, rank);
    int32_t order[LIMIT_RANK] = {0};
    for (int k = 0; k < rank; k++)
        order[k] = given.given ? builder_axis(op->b, given.at[k], rank) : rank - 1 - k;
    return build_transpose(op->b, x, order, rank);
}

static Tensor *concat(Op *op) {
    return build_concat(op->b, onnx_inputs(op), op->input_count, attr_required(op->a, "axis"));
}

Ints onnx_even_sizes(Op *op, int64_t length, int64_t step) {
    int64_t count = step > 0 ? div_ceil(length, step) : -1;
    if (count < 0 || count > LIMIT_NODES) {
        onnx_fail(op, "%lld cannot be split into parts of %lld", (long long)length,
                  (long long)step);
        return (Ints){0};
    }
    int64_t *sizes = NEW_ARRAY(op->b->region, int64_t, count);
    for (int64_t i = 0; i < count; i++) sizes[i] = MIN(step, length - i * step);
    return (Ints){sizes, (int)count, true};
}

Tensors onnx_split(Op *op, Tensor *x, int axis, Ints sizes) {
    op->reader->nodes_left -= sizes.count;
    return build_split(op->b, x, axis, sizes.at, sizes.count);
}

static Tensor *split(Op *op) {
    Tensor *x = onnx_input(op, 0);
    int axis = onnx_axis(op, 0, x->shape.rank), count = op->output_count;
    attr_require(op->a, "num_outputs", count);
    Ints sizes = onnx_ints(op, "split", 1);
    int32_t length = x->shape.dim[axis];
    if (!sizes.count) sizes = onnx_even_sizes(op, length, div_ceil(length, count));
    if (sizes.count != count)
        return onnx_fail(op, "it has %d parts for %d outputs", sizes.count, count);
    Tensors pieces = onnx_split(op, x, axis, sizes);
    for (int i = 0; i < pieces.count; i++) onnx_output(op, i, pieces.items[i]);
    return NULL;
}

static Tensor *slice(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Ints starts = onnx_ints(op, "starts", 1), ends = onnx_ints(op, "ends", 2);
    Ints axes = onnx_ints(op, "axes", 3), steps = onnx_ints(op, "steps", 4);
    if (!starts.given || ends.count != starts.count || (axes.given && axes.count != starts.count) ||
        (steps.given && steps.count != starts.count))
        return onnx_fail(op, "its starts, ends, axes and steps differ in length");
    onnx_axis_set(op, axes, x->shape.rank);
    for (int i = 0; i < starts.count && !onnx_failed(op); i++) {
        int axis = builder_axis(op->b, axes.given ? axes.at[i] : i, x->shape.rank);
        /* Unlike Python's, a backward slice that starts before the first element has that one. */
        int64_t start = MAX(starts.at[i], -(int64_t)x->shape.dim[axis]);
        x = build_slice_python(op->b, x, axis, start, ends.at[i], steps.given ? steps.at[i] : 1);
    }
    return x;
}

static Tensor *pad(Op *op) {
    static const PadMode modes[] = {PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP};
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *fill = onnx_input(op, 2);
    PadMode mode = modes[attr_choice(op->a, "mode", "constant reflect edge wrap")];
    Ints pads = onnx_ints(op, "pads", 1), axes = onnx_ints(op, "axes", 3);
    int rank = x->shape.rank, count = axes.given ? axes.count : rank;
    onnx_axis_set(op, axes, rank);
    if (onnx_failed(op) || pads.count != 2 * count)
        return onnx_fail(op, "it has %d pads for %d axes", pads.count, count);
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis = axes.given ? builder_axis(b, axes.at[i], rank) : i;
        before[axis] = saturate_i32(pads.at[i]);
        after[axis] = saturate_i32(pads.at[count + i]);
    }
    double value = attr_real(op->a, "value", 0);
    if (!fill || !tensor_count(fill) || mode != PAD_CONSTANT)
        return build_pad(b, x, before, after, mode, value);
    return build_pad_with(b, x, before, after, fill);
}

/* An odd element is added or taken at the end. */
static Tensor *center_crop_pad(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Shape sizes = onnx_shape(op, onnx_ints(op, "shape", 1));
    Ints axes = attr_ints(op->a, "axes");
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    onnx_axis_set(op, axes, x->shape.rank);
    if (sizes.rank != (axes.count ? axes.count : x->shape.rank))
        return onnx_fail(op, "it does not have a size for each of its axes");
    for (int i = 0; i < sizes.rank; i++) {
        if (sizes.dim[i] < 1) return onnx_fail(op, "its sizes must be positive");
        int k = axes.count ? builder_axis(op->b, axes.at[i], x->shape.rank) : i;
        int32_t growth = sizes.dim[i] - x->shape.dim[k];
        before[k] = growth / 2;
        after[k] = growth - before[k];
    }
    return build_pad(op->b, x, before, after, PAD_CONSTANT, 0);
}

static Tensor *expand(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Shape given = onnx_shape(op, onnx_ints(op, "shape", 1));
    Shape shape = given.rank >= x->shape.rank ? given : x->shape;
    for (int k = 1; k <= MIN(given.rank, x->shape.rank); k++) {
        int32_t size = given.dim[given.rank - k];
        shape.dim[shape.rank - k] = size == 1 ? x->shape.dim[x->shape.rank - k] : size;
    }
    return build_broadcast(op->b, x, shape);
}

static Tensor *tile(Op *op) {
    return build_tiles(op->b, onnx_input(op, 0), onnx_shape(op, onnx_ints(op, "repeats", 1)));
}

static Tensor *depth_to_space(Op *op) {
    Tensor *x = build_move_axis(op->b, onnx_input(op, 0), 1, -1);
    x = build_depth_to_space(op->b, x, attr_int(op->a, "blocksize", 0),
                             attr_choice(op->a, "mode", "DCR CRD"));
    return build_move_axis(op->b, x, -1, 1);
}

static Tensor *space_to_depth(Op *op) {
    Tensor *x = build_move_axis(op->b, onnx_input(op, 0), 1, -1);
    x = build_space_to_depth(op->b, x, attr_int(op->a, "blocksize", 0), false);
    return build_move_axis(op->b, x, -1, 1);
}

const OnnxOperator onnx_shaping[] = {
    {"Identity", identity, 1, 1, .traits = 0},
    {"Reshape", reshape, 1, 2, .traits = KEEPS_SCALE},
    {"Flatten", flatten, 1, 1, .traits = KEEPS_SCALE},
    {"Squeeze", squeeze, 1, 2, .traits = KEEPS_SCALE},
    {"Unsqueeze", unsqueeze, 1, 2, .traits = KEEPS_SCALE},
    {"Transpose", transpose, 1, 1, .traits = KEEPS_SCALE},
    {"Concat", concat, 1, MANY, .traits = 0},
    {"Split", split, 1, 2, .traits = KEEPS_SCALE},
    {"Slice", slice, 1, 5, .traits = KEEPS_SCALE},
    {"Pad", pad, 1, 4, .traits = 0},
    {"CenterCropPad", center_crop_pad, 2, 2, .traits = 0},
    {"Expand", expand, 2, 2, .traits = KEEPS_SCALE},
    {"Tile", tile, 2, 2, .traits = KEEPS_SCALE},
    {"DepthToSpace", depth_to_space, 1, 1, .traits = KEEPS_SCALE},
    {"SpaceToDepth", space_to_depth, 1, 1, .traits = KEEPS_SCALE},
    {0},
};
