/* GridSample, and the grids that AffineGrid makes for it. A grid runs from -1 to 1 across an image,
 * and has the last axis's coordinate first. */
#include "build/sampling.h"
#include "formats/onnx/reader.h"

enum { CUBIC_TAPS = 4 };

static Tensor *in_pixels(Builder *b, Tensor *grid, int coordinate, int32_t size, bool corners) {
    Tensor *at = build_squeeze(b, build_slice(b, grid, -1, coordinate, 1, 1), -1);
    at = build_affine(b, at, 1, 1);
    return corners ? build_affine(b, at, (size - 1) / 2.0, 0)
                   : build_affine(b, at, size / 2.0, -0.5);
}

/* Keys's cubic with a = -0.75, for distances up to 2. */
static Tensor *cubic_weights(Builder *b, Tensor *distance) {
    Tensor *d = build_unary(b, UNARY_ABS, distance), *square = build_mul(b, d, d);
    Tensor *inner = build_affine(b, build_mul(b, build_affine(b, d, 1.25, -2.25), square), 1, 1);
    Tensor *outer = build_function(b, function_of(FUNCTION_SQUARE), build_affine(b, d, 1, -2));
    outer = build_mul(b, outer, build_affine(b, d, -0.75, 0.75));
    return build_select(b, build_binary_scalar(b, BINARY_LESS, d, 1), inner, outer);
}

/* The 4 x 4 pixels around each place lie along two more axes, which are summed. */
static Tensor *sample_cubic(Builder *b, Tensor *image, Tensor *const *at, PadMode padding) {
    Tensor *taps[2], *weights[2];
    for (int k = 0; k < 2; k++) {
        Tensor *place = build_expand_axes(b, at[k], 0x18);
        Tensor *steps = build_affine(b, build_cast(b, build_iota(b, CUBIC_TAPS), TYPE_F32), 1, -1);
        steps = build_along_axis(b, steps, 3 + k, 5);
        taps[k] = build_add(b, build_unary(b, UNARY_FLOOR, place), steps);
        weights[k] = cubic_weights(b, build_sub(b, taps[k], place));
    }
    Tensor *both = build_mul(b, weights[0], weights[1]);
    Tensor *pixels = build_sampled(b, image, build_broadcast(b, taps[0], both->shape), taps[1],
                                   RESIZE_NEAREST, padding, 0);
    return build_reduce(b, REDUCE_SUM, build_mul(b, pixels, build_expand_dims(b, both, -1)), 0x18,
                        false);
}

static Tensor *grid_sample(Op *op) {
    enum { LINEAR, CUBIC, NEAREST, MODES };
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0), *grid = onnx_input(op, 1), *at[2];
    int mode = attr_choice(op->a, "mode", "linear cubic nearest bilinear bicubic") % MODES;
    bool corners = attr_flag(op->a, "align_corners", false);
    const PadMode paddings[] = {PAD_CONSTANT, PAD_EDGE, corners ? PAD_REFLECT : PAD_SYMMETRIC};
    PadMode padding = paddings[attr_choice(op->a, "padding_mode", "zeros border reflection")];
    if (x->shape.rank != 4 || x->type != TYPE_F32)
        return onnx_fail(op, "it can only sample float images of two dimensions, not %s",
                         tensor_text(b->region, x));
    if (grid->shape.rank != 4 || grid->shape.dim[0] != x->shape.dim[0] || grid->shape.dim[3] != 2)
        return onnx_fail(op, "a grid of %s does not fit %s", tensor_text(b->region, grid),
                         tensor_text(b->region, x));
    for (int k = 0; k < 2; k++) at[k] = in_pixels(b, grid, 1 - k, x->shape.dim[2 + k], corners);
    x = build_move_axis(b, x, 1, -1);
    x = mode == CUBIC ? sample_cubic(b, x, at, padding)
                      : build_sampled(b, x, at[0], at[1],
                                      mode == LINEAR ? RESIZE_LINEAR : RESIZE_NEAREST, padding, 0);
    op->layer->macc = tensor_count(x) * (mode == CUBIC ? 16 : mode == LINEAR ? 4 : 0);
    return build_move_axis(b, x, -1, 1);
}

/* Each axis adds its own share, so that no constant is as large as the grid. */
static Tensor *affine_grid(Op *op) {
    Builder *b = op->b;
    Tensor *matrices = onnx_input(op, 0);
    Shape image = onnx_shape(op, onnx_ints(op, "size", 1));
    bool corners = attr_flag(op->a, "align_corners", false);
    int axes = image.rank - 2;
    if (axes < 2 || axes > 3 || !shape_equal(matrices->shape, SHAPE(image.dim[0], axes, axes + 1)))
        return onnx_fail(op, "matrices of %s do not fit images of %s",
                         tensor_text(b->region, matrices), shape_text(b->region, image));
    matrices = build_expand_axes(b, matrices, (2u << axes) - 2);
    Tensor *grid = build_squeeze(b, build_slice(b, matrices, -1, axes, 1, 1), -1);
    for (int k = 0; k < axes; k++) {
        int32_t size = image.dim[2 + k];
        double step = 2 / MAX((double)size - corners, 1);
        Tensor *at = build_cast(b, build_iota(b, size), TYPE_F32);
        at = build_along_axis(b, build_affine(b, at, step, corners ? -1 : step / 2 - 1), 1 + k,
                              image.rank);
        Tensor *column = build_squeeze(b, build_slice(b, matrices, -1, axes - 1 - k, 1, 1), -1);
        grid = build_add(b, grid, build_mul(b, at, column));
    }
    return grid;
}

const OnnxOperator onnx_grids[] = {
    {"GridSample", grid_sample, 2, 2, .macc = 0},
    {"AffineGrid", affine_grid, 2, 2, .macc = 1},
    {"com.microsoft.GridSample", grid_sample, 2, 2, .macc = 0},
    {0},
};
