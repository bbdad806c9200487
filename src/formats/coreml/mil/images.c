/* Operations on the last two axes: resizing, sampling, and trading pixels for channels. */
#include "build/compose_tf.h"
#include "build/sampling.h"
#include "formats/coreml/mil/operators.h"

static int32_t side_of(const Tensor *x, int axis) {
    return shape_at_rank(x->shape, MAX(x->shape.rank, 2)).dim[MAX(x->shape.rank, 2) + axis];
}

static SamplingGrid upsampling_grid(Op *op) {
    if (op->row->variant == RESIZE_NEAREST) return GRID_FROM_ORIGIN;
    bool corners = attr_flag(op->a, "align_corners", true);
    bool centres = attr_flag(op->a, "half_pixel_centers", !corners);
    if (corners && centres) attr_refuse(op->a, "half_pixel_centers");
    return corners ? GRID_CORNERS : centres ? GRID_CENTRES : GRID_FROM_ORIGIN;
}

static Tensor *upsample(Op *op) {
    Tensor *x = mil_floats(op, "x");
    double height = (double)attr_real(op->a, "scale_factor_height", 1) * side_of(x, -2);
    double width = (double)attr_real(op->a, "scale_factor_width", 1) * side_of(x, -1);
    return layer_resize(op->b, x, (ResizeKind)op->row->variant, height, width, upsampling_grid(op));
}

/* By default the nearest pixel goes by centres, as converters from TensorFlow rely on. */
static SamplingGrid sampling_grid(Op *op, ResizeKind kind) {
    static const SamplingGrid grids[] = {GRID_FROM_ORIGIN, GRID_CENTRES, GRID_CORNERS,
                                         GRID_CORNERS_OR_MIDDLE, GRID_INSIDE_CORNERS};
    if (kind == RESIZE_NEAREST)
        return attr_choice(op->a, "sampling_mode", "DEFAULT UNALIGN_CORNERS"), GRID_CENTRES;
    return grids[attr_choice(
        op->a, "sampling_mode",
        "DEFAULT UNALIGN_CORNERS STRICT_ALIGN_CORNERS ALIGN_CORNERS OFFSET_CORNERS")];
}

static Tensor *resize_to_size(Op *op) {
    ResizeKind kind = (ResizeKind)op->row->variant;
    return layer_resize(op->b, mil_floats(op, "x"), kind,
                        (double)attr_int(op->a, "target_size_height", 1),
                        (double)attr_int(op->a, "target_size_width", 1), sampling_grid(op, kind));
}

/* The last `resized_dims` sizes of the shape count, but for a 0. */
static Tensor *resize_to_shape(Op *op) {
    Tensor *x = mil_floats(op, "x");
    Shape shape = mil_shape(op, "shape");
    int64_t count = attr_required(op->a, "resized_dims");
    if (count < 0 || count > MIN(shape.rank, x->shape.rank))
        return attr_refuse(op->a, "resized_dims");
    double sides[2] = {side_of(x, -1), side_of(x, -2)};
    for (int k = 1; k <= count; k++) {
        int32_t size = shape.dim[shape.rank - k];
        if (size && k <= 2) sides[k - 1] = size;
        if (size && k > 2 && size != x->shape.dim[x->shape.rank - k])
            return builder_fail(op->b, "only the last two axes can be resized");
    }
    bool nearest = attr_choice(op->a, "interpolation_mode", "LINEAR NEAREST_NEIGHBOR");
    ResizeKind kind = nearest ? RESIZE_NEAREST : RESIZE_LINEAR;
    return layer_resize(op->b, x, kind, sides[1], sides[0], sampling_grid(op, kind));
}

static Tensor *crop(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    for (int axis = -2; axis < 0; axis++) {
        const int64_t *cut = mil_numbers(op, axis == -2 ? "crop_height" : "crop_width", 2, 0);
        int64_t before = saturate_i32(cut[0]), after = saturate_i32(cut[1]);
        x = build_slice(op->b, x, axis, before, side_of(x, axis) - before - after, 1);
    }
    return x;
}

/* `points` is [batch, height, width, 2], with the horizontal coordinate first. */
static Tensor *sample_at(Op *op, Tensor *points) {
    enum { PIXELS, AROUND_ZERO };
    static const PadMode paddings[] = {PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_SYMMETRIC};
    Builder *b = op->b;
    Tensor *x = mil_floats(op, "x"), *at[2];
    int units = attr_choice(op->a, "coordinates_mode",
                            "unnormalized normalized_minus_one_to_one normalized_zero_to_one");
    bool corners = attr_flag(op->a, "align_corners", false);
    for (int i = 0; i < 2; i++) {
        double reach = side_of(x, -1 - i) - corners, first = corners ? 0 : -0.5;
        at[i] = build_squeeze(b, build_slice(b, points, -1, i, 1, 1), -1);
        if (units == AROUND_ZERO) reach /= 2, first += reach;
        if (units != PIXELS) at[i] = build_affine(b, at[i], reach, first);
    }
    bool nearest = attr_choice(op->a, "sampling_mode", "bilinear nearest");
    PadMode padding =
        paddings[attr_choice(op->a, "padding_mode", "constant border reflection symmetric")];
    Tensor *y = build_sampled(b, blob_to_image(b, x), at[1], at[0],
                              nearest ? RESIZE_NEAREST : RESIZE_LINEAR, padding,
                              attr_real(op->a, "padding_value", 0));
    return image_to_blob(b, y, x);
}

static Tensor *resample(Op *op) {
    return sample_at(op, mil_floats(op, "coordinates"));
}

/* The matrices, [batch, 2, 3], act on the result's own coordinates from -1 to 1. */
static Tensor *affine(Op *op) {
    Builder *b = op->b;
    Shape shape = SHAPE(saturate_i32(attr_required(op->a, "output_height")),
                        saturate_i32(attr_required(op->a, "output_width")));
    attr_require(op->a, "align_corners", 1);
    attr_choice(op->a, "coordinates_mode", "normalized_minus_one_to_one");
    Tensor *parts[3] = {[2] = build_filled(b, TYPE_F32, shape, NO_QUANT, 1)};
    for (int i = 0; i < 2 && !builder_failed(b); i++) {
        int32_t size = shape.dim[1 - i];
        Tensor *places = build_cast(b, build_iota(b, size), TYPE_F32);
        places = build_affine(b, places, 2.0 / MAX(size - 1, 1), size > 1 ? -1 : 0);
        parts[i] = build_broadcast(b, build_along_axis(b, places, 1 - i, 2), shape);
    }
    if (builder_failed(b)) return parts[2];
    Tensor *matrices = build_reshape(b, mil_floats(op, "transform_matrix"), SHAPE(-1, 1, 2, 3));
    return sample_at(op, build_matmul(b, build_stack(b, parts, 3, -1),
                                      build_move_axis(b, matrices, -1, -2), NO_QUANT));
}

enum { TO_SPACE = 1, CHANNEL_MAJOR = 2 };

static Tensor *reorganize(Op *op) {
    static const char *const sizes[] = {"block_size", "block_size", "downscale_factor",
                                        "upscale_factor"};
    int kind = op->row->variant;
    return layer_reorganize(op->b, mil_tensor(op, "x"), attr_required(op->a, sizes[kind]),
                            kind & TO_SPACE, kind & CHANNEL_MAJOR);
}

static Tensor *trade_with_batch(Op *op) {
    Builder *b = op->b;
    Tensor *x = build_move_axis(b, mil_tensor(op, "x"), 1, -1);
    const int64_t *block = mil_numbers(op, "block_shape", 2, 1);
    x = op->row->variant == TO_SPACE
            ? build_batch_to_space(b, x, block, mil_numbers(op, "crops", 4, 0), 2)
            : build_space_to_batch(b, x, block, mil_numbers(op, "paddings", 4, 0), 2, 0);
    return build_move_axis(b, x, -1, 1);
}

const MilOperator mil_images[] = {
    {"upsample_nearest_neighbor", upsample, "x", .variant = RESIZE_NEAREST},
    {"upsample_bilinear", upsample, "x", RESIZE_LINEAR, .macc = 4},
    {"resize_nearest_neighbor", resize_to_size, "x", .variant = RESIZE_NEAREST},
    {"resize_bilinear", resize_to_size, "x", RESIZE_LINEAR, .macc = 4},
    {"resize", resize_to_shape, "x", .macc = 4},
    {"crop", crop, "x", .macc = 0},
    {"resample", resample, "x coordinates", .macc = 4},
    {"affine", affine, "x transform_matrix", .macc = 4},
    {"space_to_depth", reorganize, "x", .variant = 0},
    {"depth_to_space", reorganize, "x", .variant = TO_SPACE},
    {"pixel_unshuffle", reorganize, "x", .variant = CHANNEL_MAJOR},
    {"pixel_shuffle", reorganize, "x", .variant = TO_SPACE | CHANNEL_MAJOR},
    {"space_to_batch", trade_with_batch, "x", .variant = 0},
    {"batch_to_space", trade_with_batch, "x", .variant = TO_SPACE},
    {0},
};
