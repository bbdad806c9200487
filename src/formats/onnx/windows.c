/* Convolutions and pools. ONNX has channels first, so each is wrapped in two transposes, which a
 * pass cancels. */
#include "formats/onnx/reader.h"

enum { MOST_AXES = 3 };
typedef enum { PAD_GIVEN, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

/* A window along one axis. */
typedef struct {
    int64_t length; /* of the input */
    int64_t size, stride, dilation, before, after, overhang;
} Axis;

typedef struct {
    int count;
    Axis axes[MOST_AXES];
    AutoPad auto_pad;
} Geometry;

static int64_t span(const Axis *axis) {
    return (axis->size - 1) * axis->dilation + 1;
}

/* An attribute of `count` numbers, none below `least`. */
static void read_numbers(Op *op, const char *name, int count, int64_t least, int64_t *numbers) {
    Ints given = attr_ints(op->a, name);
    if (given.count && given.count != count)
        onnx_fail(op, "%s has %d numbers, where %d are needed", name, given.count, count);
    for (int k = 0; k < count; k++) {
        numbers[k] = given.count == count ? given.at[k] : least;
        if (numbers[k] >= least && numbers[k] <= LIMIT_WINDOW) continue;
        onnx_fail(op, "%s holds %lld, outside %lld to %d", name, (long long)numbers[k],
                  (long long)least, LIMIT_WINDOW);
        numbers[k] = least;
    }
}

static void share_padding(Axis *axis, int64_t total, bool odd_one_last) {
    axis->before = odd_one_last ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

/* `weights` is NULL for a pool. */
static Geometry read_geometry(Op *op, const Tensor *x, const Tensor *weights) {
    Geometry g = {.count = x->shape.rank - 2};
    if (g.count < 1 || g.count > MOST_AXES || (weights && weights->shape.rank != x->shape.rank)) {
        onnx_fail(op, "its input %s%s must have a batch, channels and 1 to %d more axes",
                  tensor_text(op->b->region, x), weights ? " and its weights" : "", MOST_AXES);
        return (Geometry){0};
    }
    int64_t sizes[MOST_AXES], strides[MOST_AXES], dilations[MOST_AXES], pads[2 * MOST_AXES];
    read_numbers(op, "kernel_shape", g.count, 1, sizes);
    read_numbers(op, "strides", g.count, 1, strides);
    read_numbers(op, "dilations", g.count, 1, dilations);
    read_numbers(op, "pads", 2 * g.count, 0, pads);
    bool sized = attr_ints(op->a, "kernel_shape").count;
    if (!weights && !sized) onnx_fail(op, "attribute 'kernel_shape' is missing");
    g.auto_pad = (AutoPad)attr_choice(op->a, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    for (int k = 0; k < g.count; k++) {
        int64_t size = weights ? weights->shape.dim[2 + k] : sizes[k];
        if (sized && size != sizes[k])
            onnx_fail(op, "kernel_shape is not the shape of its weights");
        if (g.auto_pad != PAD_GIVEN && (pads[k] || pads[g.count + k]))
            onnx_fail(op, "it has both pads and auto_pad");
        g.axes[k] = (Axis){x->shape.dim[2 + k], size, strides[k], dilations[k], pads[k],
                           pads[g.count + k],   0};
    }
    return g;
}

static void pad_same(Geometry *g) {
    for (int k = 0; k < g->count && g->auto_pad >= PAD_SAME_UPPER; k++) {
        Axis *axis = &g->axes[k];
        int64_t covered = (div_ceil(axis->length, axis->stride) - 1) * axis->stride + span(axis);
        share_padding(axis, MAX(0, covered - axis->length), g->auto_pad == PAD_SAME_UPPER);
    }
}

static Window window_along(const Axis *axes, int count) {
    Window window = window_of(1, 1);
    for (int k = 0; k < count; k++) {
        window.size[k] = saturate_i32(axes[k].size);
        window.stride[k] = saturate_i32(axes[k].stride);
        window.dilation[k] = saturate_i32(axes[k].dilation);
        window.before[k] = saturate_i32(axes[k].before);
        window.after[k] = saturate_i32(axes[k].after);
    }
    return window;
}

static Tensor *channels_last(Op *op, Tensor *x) {
    return build_move_axis(op->b, x, 1, -1);
}

static Tensor *channels_first(Op *op, Tensor *x) {
    return build_move_axis(op->b, x, -1, 1);
}

/* [batch, depth, height, width, channels] as a batch of planes, and back. */
static Tensor *as_planes(Builder *b, Tensor *x) {
    return build_reshape(b, x, SHAPE(-1, x->shape.dim[2], x->shape.dim[3], x->shape.dim[4]));
}

static Tensor *as_volumes(Builder *b, Tensor *x, int32_t batch) {
    return build_reshape(b, x, SHAPE(batch, -1, x->shape.dim[1], x->shape.dim[2], x->shape.dim[3]));
}

/* A sum of planar convolutions, one for each tap in depth. */
static Tensor *conv_in_depth(Op *op, Tensor *x, Tensor *weights, Tensor *bias, const Geometry *g,
                             int32_t groups) {
    Builder *b = op->b;
    const Axis *depth = g->axes;
    int32_t before[LIMIT_RANK] = {0, saturate_i32(depth->before)};
    int32_t after[LIMIT_RANK] = {0, saturate_i32(depth->after)};
    x = build_pad(b, x, before, after, PAD_CONSTANT, 0);
    int64_t planes = div_floor(x->shape.dim[1] - span(depth), depth->stride) + 1;
    if (planes < 1) return onnx_fail(op, "its window is larger than its input");
    Attributes attributes = {.conv = {.window = window_along(g->axes + 1, 2), .groups = groups}};
    Tensor *sum = x;
    for (int64_t tap = 0; tap < depth->size && !onnx_failed(op); tap++) {
        Tensor *read = build_slice(b, x, 1, tap * depth->dilation, planes, depth->stride);
        Tensor *plane = build_squeeze(b, build_slice(b, weights, 1, tap, 1, 1), 1);
        Tensor *term = build_conv(b, as_planes(b, read), plane, tap ? NULL : bias, attributes);
        sum = tap ? build_add(b, sum, term) : term;
    }
    return as_volumes(b, sum, x->shape.dim[0]);
}

void onnx_count_weights(Op *op, const Tensor *weights, const Tensor *bias) {
    op->layer->params = tensor_is_fixed(weights) ? tensor_count(weights) : 0;
    if (bias && tensor_is_fixed(bias)) op->layer->params += tensor_count(bias);
}

static void count_conv(Op *op, const Tensor *at, const Tensor *weights, const Tensor *bias) {
    int64_t pixels = at->shape.dim[0] * shape_product(at->shape, 2, at->shape.rank);
    op->layer->macc = pixels * tensor_count(weights) + (bias ? tensor_count(bias) : 0);
    onnx_count_weights(op, weights, bias);
}

Tensor *onnx_conv(Op *op, Tensor *x, Tensor *weights, Tensor *bias) {
    Geometry g = read_geometry(op, x, weights);
    int32_t groups = saturate_i32(attr_int(op->a, "group", 1));
    if (onnx_failed(op)) return x;
    pad_same(&g);
    Tensor *arranged = channels_last(op, weights), *y;
    if (g.count == 3) {
        y = conv_in_depth(op, channels_last(op, x), arranged, bias, &g, groups);
    } else {
        Attributes attributes = {
            .conv = {.window = window_along(g.axes, g.count), .groups = groups}};
        y = build_conv(op->b, channels_last(op, x), build_as_int8(op->b, arranged, true), bias,
                       attributes);
    }
    y = channels_first(op, y);
    count_conv(op, y, weights, bias);
    return y;
}

static Tensor *conv(Op *op) {
    return onnx_conv(op, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2));
}

static void crop_transposed(Op *op, Geometry *g) {
    int64_t extra[MOST_AXES];
    read_numbers(op, "output_padding", g->count, 0, extra);
    Ints wanted = attr_ints(op->a, "output_shape");
    if (wanted.count && wanted.count != g->count && wanted.count != g->count + 2)
        onnx_fail(op, "output_shape has %d numbers, where %d are needed", wanted.count, g->count);
    for (int k = 0; k < g->count && !onnx_failed(op); k++) {
        Axis *axis = &g->axes[k];
        int64_t full = (axis->length - 1) * axis->stride + span(axis) + extra[k];
        if (wanted.count || g->auto_pad >= PAD_SAME_UPPER) {
            int64_t length = wanted.count ? saturate_i32(wanted.at[wanted.count - g->count + k])
                                          : MIN(full, axis->length * axis->stride);
            share_padding(axis, MAX(0, full - length), g->auto_pad == PAD_SAME_UPPER);
            axis->after -= MAX(0, length - full);
        }
        axis->after -= extra[k];
    }
}

/* From [in, out / groups, ...] to [out, ..., in / groups]. */
static Tensor *arrange_transposed_weights(Builder *b, Tensor *weights, int32_t groups) {
    Shape shape = weights->shape;
    shape.dim[0] = -1;
    for (int k = 2; k < shape.rank; k++) shape.dim[k - 1] = shape.dim[k];
    shape.dim[shape.rank - 1] = weights->shape.dim[0] / groups;
    Tensor *grouped = build_reshape(b, weights, SHAPE(groups, shape_last(shape), -1));
    return build_reshape(b, build_move_axis(b, grouped, 1, 2), shape);
}

static Tensor *conv_transpose(Op *op) {
    Tensor *x = onnx_input(op, 0), *weights = onnx_input(op, 1), *bias = onnx_input(op, 2);
    Geometry g = read_geometry(op, x, weights);
    int32_t groups = saturate_i32(attr_int(op->a, "group", 1));
    if (g.count == 3) return onnx_fail(op, "a transposed convolution in 3-D is not supported");
    if (groups < 1 || weights->shape.dim[0] % groups)
        return onnx_fail(op, "its weights do not fall into %d groups", groups);
    crop_transposed(op, &g);
    if (onnx_failed(op)) return x;
    Tensor *arranged = arrange_transposed_weights(op->b, weights, groups);
    Attributes attributes = {.conv = {.window = window_along(g.axes, g.count), .groups = groups}};
    count_conv(op, x, weights, bias);
    return channels_first(op, build_conv_transpose(op->b, channels_last(op, x),
                                                   build_as_int8(op->b, arranged, true), bias,
                                                   attributes));
}

/* Under ceil_mode a last window may hang over the padding, if it starts inside the input. */
static void round_up_windows(Axis *axis) {
    int64_t padded = axis->before + axis->length + axis->after;
    int64_t last_start = round_up(padded - span(axis), axis->stride);
    if (last_start >= axis->before + axis->length) last_start -= axis->stride;
    axis->overhang = last_start + span(axis) - padded;
    axis->after = MAX(0, axis->after + axis->overhang);
    axis->overhang = MAX(0, axis->overhang);
}

static Tensor *pool_along(Builder *b, Tensor *x, PoolAttributes pool, const Axis *axes, int count) {
    pool.window = window_along(axes, count);
    for (int k = 0; k < count; k++) pool.overhang[k] = saturate_i32(axes[k].overhang);
    return build_pool(b, x, (Attributes){.pool = pool, .quant = x->quant});
}

/* A pool in 3-D is one over the planes, and then one in depth. */
static Tensor *pool_in_depth(Builder *b, Tensor *x, PoolAttributes pool, const Geometry *g) {
    x = as_volumes(b, pool_along(b, as_planes(b, x), pool, g->axes + 1, 2), x->shape.dim[0]);
    Shape shape = x->shape;
    x = pool_along(b, build_reshape(b, x, SHAPE(shape.dim[0], shape.dim[1], -1)), pool, g->axes, 1);
    shape.dim[1] = -1;
    return build_reshape(b, x, shape);
}

static Tensor *pool(Op *op, Tensor *x, PoolAttributes attributes) {
    Geometry g = read_geometry(op, x, NULL);
    bool rounds_up = attr_flag(op->a, "ceil_mode", false);
    if (onnx_failed(op)) return x;
    pad_same(&g);
    int64_t area = 1;
    for (int k = 0; k < g.count; k++) {
        if (rounds_up) round_up_windows(&g.axes[k]);
        area *= g.axes[k].size;
    }
    x = channels_last(op, x);
    x = g.count == 3 ? pool_in_depth(op->b, x, attributes, &g)
                     : pool_along(op->b, x, attributes, g.axes, g.count);
    op->layer->macc = size_mul(tensor_count(x), area);
    return channels_first(op, x);
}

static Tensor *max_pool(Op *op) {
    Builder *b = op->b;
    Tensor *x = onnx_input(op, 0);
    PoolAttributes maximum = {.kind = POOL_MAX};
    attr_settle(op->a, "storage_order"); /* of the indices, which are refused */
    if (type_size(x->type) != 1 || tensor_is_quantized(x)) return pool(op, x, maximum);
    Tensor *y = pool(op, build_to_signed(b, build_with_quant(b, x, (Quant){.scale = 1})), maximum);
    return build_with_quant(b, x->type == TYPE_U8 ? build_to_unsigned(b, y) : y, NO_QUANT);
}

Tensor *onnx_average_pool(Op *op, Tensor *x) {
    bool count_padding = attr_flag(op->a, "count_include_pad", false);
    return pool(op, x, (PoolAttributes){.kind = POOL_AVERAGE, .count_padding = count_padding});
}

static Tensor *average_pool(Op *op) {
    return onnx_average_pool(op, onnx_input(op, 0));
}

Tensor *onnx_global_pool(Op *op, ReduceKind kind, Tensor *x) {
    if (x->shape.rank < 3) return onnx_fail(op, "its input must have at least three axes");
    op->layer->macc = tensor_count(x);
    return build_reduce(op->b, kind, x, (1u << x->shape.rank) - 4, true);
}

static Tensor *global_pool(Op *op) {
    return onnx_global_pool(op, (ReduceKind)op->row->variant, onnx_input(op, 0));
}

const OnnxOperator onnx_windows[] = {
    {"Conv", conv, 2, 3, .macc = 0},
    {"ConvTranspose", conv_transpose, 2, 3, .macc = 0},
    {"MaxPool", max_pool, 1, 1, .traits = KEEPS_SCALE},
    {"AveragePool", average_pool, 1, 1, .macc = 0},
    {"GlobalAveragePool", global_pool, 1, 1, .variant = REDUCE_MEAN},
    {"GlobalMaxPool", global_pool, 1, 1, .variant = REDUCE_MAX},
    {0},
};
