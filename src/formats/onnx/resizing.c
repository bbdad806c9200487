/* Resize and Upsample. Nearest and linear sampling of an image have a kernel; the rest, along any
 * axis, is a gather or a weighted sum of gathers. */
#include "formats/onnx/reader.h"

typedef enum { NEAREST, LINEAR, CUBIC } Mode;
typedef enum {
    HALF_PIXEL,
    ASYMMETRIC,
    ALIGN_CORNERS,
    PYTORCH_HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    TF_HALF_PIXEL
} Transform;
typedef enum { ROUND_DOWN, ROUND_UP, FLOOR, CEIL, FLOOR_IF_GROWING } Rounding;
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } AspectPolicy;

typedef struct {
    Mode mode;
    Transform transform;
    Rounding rounding;
    float cubic_coefficient;
    bool exclude_outside, antialias;
    Shape from, to;
    float scales[LIMIT_RANK];
} Resize;

/* In float32, as other runtimes do: nearest sampling hangs on the last bit. */
static float position(const Resize *r, int axis, int32_t index) {
    float at = (float)index, scale = r->scales[axis];
    float from = (float)r->from.dim[axis], to = (float)r->to.dim[axis];
    switch (r->transform) {
    case ASYMMETRIC: return at / scale;
    case ALIGN_CORNERS: return to > 1 ? at * (from - 1) / (to - 1) : 0;
    case PYTORCH_HALF_PIXEL: return to > 1 ? (at + 0.5f) / scale - 0.5f : 0;
    case HALF_PIXEL_SYMMETRIC:
        return from / 2 * (1 - to / (scale * from)) + (at + 0.5f) / scale - 0.5f;
    case TF_HALF_PIXEL: return (at + 0.5f) / scale;
    default: return (at + 0.5f) / scale - 0.5f;
    }
}

static float rounded(const Resize *r, int axis, float at) {
    switch (r->rounding) {
    case ROUND_DOWN: return ceilf(at - 0.5f);
    case ROUND_UP: return roundf(at);
    case FLOOR: return floorf(at);
    case CEIL: return ceilf(at);
    default: return r->scales[axis] < 1 ? ceilf(at) : floorf(at);
    }
}

static bool changes(const Resize *r, int axis) {
    return r->scales[axis] != 1;
}

/* Within the input, and whole for nearest sampling. */
static Tensor *positions(Builder *b, const Resize *r, int axis) {
    Shape shape = SHAPE(r->to.dim[axis]);
    float *at = builder_alloc(b, TYPE_F32, shape), last = (float)r->from.dim[axis] - 1;
    for (int32_t i = 0; at && i < shape.dim[0]; i++) {
        at[i] = changes(r, axis) ? position(r, axis, i) : (float)i;
        if (r->mode == NEAREST) at[i] = rounded(r, axis, at[i]);
        at[i] = MAX(0, MIN(at[i], last));
    }
    return build_constant(b, TYPE_F32, shape, NO_QUANT, at);
}

/* Of a tensor of rank 4, along `first` and the axis after it. */
static Tensor *resize_image(Builder *b, const Resize *r, Tensor *x, int first) {
    ResizeAttributes resize = {.kind = r->mode == NEAREST ? RESIZE_NEAREST : RESIZE_LINEAR};
    for (int k = 0; k < 2; k++) {
        resize.size[k] = r->to.dim[first + k];
        resize.at[k] = tensor_data(positions(b, r, first + k));
    }
    if (builder_failed(b)) return x;
    int channels = first == 2 ? 1 : 3;
    return build_move_axis(b, build_resize_at(b, build_move_axis(b, x, channels, 3), resize), 3,
                           channels);
}

static double filter(const Resize *r, double distance) {
    double d = fabs(distance), a = r->cubic_coefficient;
    if (r->mode == LINEAR) return MAX(0, 1 - d);
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

static Tensor *interpolate_axis(Builder *b, const Resize *r, Tensor *x, int axis) {
    double shrink = r->antialias ? MIN(1, r->scales[axis]) : 1;
    int32_t reach = (int32_t)MIN(ceil((r->mode == CUBIC ? 2 : 1) / shrink), LIMIT_WINDOW);
    int32_t count = r->to.dim[axis], last = r->from.dim[axis] - 1;
    Shape shape = SHAPE(2 * reach, count);
    int32_t *indices = builder_alloc(b, TYPE_I32, shape);
    float *weights = builder_alloc(b, TYPE_F32, shape);
    if (!indices || !weights) return x;
    for (int32_t i = 0; i < count; i++) {
        double at = position(r, axis, i), total = 0;
        for (int32_t tap = 0; tap < 2 * reach; tap++) {
            double place = floor(at) - reach + 1 + tap, inside = MAX(0, MIN(place, last));
            double weight =
                r->exclude_outside && place != inside ? 0 : filter(r, (place - at) * shrink);
            indices[tap * count + i] = (int32_t)inside;
            weights[tap * count + i] = (float)weight;
            total += weight;
        }
        for (int32_t tap = 0; tap < 2 * reach; tap++) weights[tap * count + i] /= (float)total;
    }
    Tensor *sum = x;
    for (int32_t tap = 0; tap < 2 * reach && !builder_failed(b); tap++) {
        Tensor *places = build_constant(b, TYPE_I32, SHAPE(count), NO_QUANT, indices + tap * count);
        Tensor *gains = onnx_vector(b, (Floats){weights + tap * count, count});
        Tensor *term = build_mul(b, build_gather(b, x, places, axis, 0),
                                 build_along_axis(b, gains, axis, x->shape.rank));
        sum = tap ? build_add(b, sum, term) : term;
    }
    return sum;
}

static Tensor *resample(Op *op, const Resize *r, Tensor *x) {
    Builder *b = op->b;
    bool has_kernel =
        r->mode != CUBIC && !r->antialias && x->type == TYPE_F32 && x->shape.rank == 4;
    if (has_kernel && !changes(r, 0) && !changes(r, 1)) return resize_image(b, r, x, 2);
    if (has_kernel && !changes(r, 0) && !changes(r, 3)) return resize_image(b, r, x, 1);
    if (r->mode != NEAREST && (x->type == TYPE_U8 || x->type == TYPE_I8)) {
        Tensor *y = resample(op, r, build_cast(b, x, TYPE_F32));
        return build_cast(b, build_unary(b, UNARY_ROUND, y), x->type);
    }
    if (r->mode != NEAREST && x->type != TYPE_F32)
        return onnx_fail(op, "%s can only be resized with mode 'nearest'",
                         tensor_text(b->region, x));
    for (int axis = 0; axis < r->from.rank && !onnx_failed(op); axis++) {
        if (!changes(r, axis)) continue;
        x = r->mode == NEAREST
                ? build_gather(b, x, build_cast(b, positions(b, r, axis), TYPE_I32), axis, 0)
                : interpolate_axis(b, r, x, axis);
    }
    return x;
}

static void set_axis(Op *op, Resize *r, int axis, float scale, double size) {
    if (!(scale > 0 && size >= 1 && size <= INT32_MAX)) {
        onnx_fail(op, "axis %d would get a size of %g", axis, size);
        return;
    }
    r->scales[axis] = scale;
    r->to.dim[axis] = (int32_t)size;
    /* The format's own tests divide by the size before it is rounded, and its runtimes after. */
    if (r->transform == ALIGN_CORNERS &&
        fabs((double)scale * r->from.dim[axis] - r->to.dim[axis]) > 1e-3)
        onnx_fail(op, "with align_corners, a scale that gives no whole size is ambiguous\n"
                      "  export the model with sizes, not scales");
}

static void read_sizes(Op *op, Resize *r, Floats scales, Ints sizes) {
    Ints axes = attr_ints(op->a, "axes");
    int count = axes.count ? axes.count : r->from.rank, listed[LIMIT_RANK] = {0};
    AspectPolicy policy = (AspectPolicy)attr_choice(op->a, "keep_aspect_ratio_policy",
                                                    "stretch not_larger not_smaller");
    onnx_axis_set(op, axes, r->from.rank);
    if (scales.count + sizes.count != count || (scales.count && sizes.count))
        onnx_fail(op, "it needs either %d scales or %d sizes", count, count);
    if (onnx_failed(op)) return;
    float common = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < count; i++) {
        listed[i] = axes.count ? builder_axis(op->b, axes.at[i], r->from.rank) : i;
        float scale = sizes.count ? (float)sizes.at[i] / (float)r->from.dim[listed[i]] : 1;
        common = policy == NOT_LARGER ? MIN(common, scale) : MAX(common, scale);
    }
    for (int i = 0; i < count; i++) {
        float from = (float)r->from.dim[listed[i]];
        if (scales.count)
            set_axis(op, r, listed[i], scales.at[i], floorf(from * scales.at[i]));
        else if (policy == STRETCH)
            set_axis(op, r, listed[i], (float)sizes.at[i] / from, (double)sizes.at[i]);
        else
            set_axis(op, r, listed[i], common, roundf(from * common));
    }
}

static void read_sampling(Op *op, Resize *r) {
    r->transform = (Transform)attr_choice(op->a, "coordinate_transformation_mode",
                                          "half_pixel asymmetric align_corners pytorch_half_pixel "
                                          "half_pixel_symmetric tf_half_pixel_for_nn");
    r->rounding = (Rounding)attr_choice(op->a, "nearest_mode",
                                        "round_prefer_floor round_prefer_ceil floor ceil");
    r->cubic_coefficient = attr_real(op->a, "cubic_coeff_a", -0.75f);
    r->exclude_outside = attr_flag(op->a, "exclude_outside", false);
    r->antialias = attr_flag(op->a, "antialias", false) && r->mode != NEAREST;
    attr_settle(op->a, "extrapolation_value"); /* with the region, for tf_crop_and_resize */
}

static Tensor *resize(Op *op) {
    Tensor *x = onnx_input(op, 0);
    Resize r = {.mode = (Mode)attr_choice(op->a, "mode", "nearest linear cubic"),
                .transform = ASYMMETRIC,
                .rounding = FLOOR_IF_GROWING,
                .from = x->shape,
                .to = x->shape};
    for (int k = 0; k < LIMIT_RANK; k++) r.scales[k] = 1;
    bool is_old = op->row->variant || op->opset < 11;
    if (!is_old) read_sampling(op, &r);
    read_sizes(op, &r, onnx_floats(op, "scales", is_old ? 1 : 2), onnx_ints(op, "sizes", 3));
    if (onnx_failed(op)) return x;
    if (tensor_is_quantized(x)) /* a pass makes these three one integer operator */
        x = build_quantize(op->b, resample(op, &r, build_dequantize(op->b, x)), x->type, x->quant,
                           true);
    else
        x = resample(op, &r, x);
    op->layer->macc = r.mode == NEAREST ? 0 : 4 * tensor_count(x);
    return x;
}

const OnnxOperator onnx_resizing[] = {
    {"Resize", resize, 1, 4, .variant = false, .traits = KEEPS_SCALE},
    {"Upsample", resize, 1, 2, .variant = true, .traits = KEEPS_SCALE},
    {0},
};
