/* Convolutions and pools. ONNX has channels first, so each is wrapped in two transposes, which a
 * pass cancels. */
#include "build/windows.h"
#include "formats/onnx/reader.h"

typedef enum { PAD_GIVEN, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

static AutoPad auto_pad(Op *op) {
    return (AutoPad)attr_choice(op->a, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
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

/* `weights` is NULL for a pool. */
static Geometry read_geometry(Op *op, const Tensor *x, const Tensor *weights) {
    Geometry g = {.count = x->shape.rank - 2};
    if (g.count < 1 || g.count > WINDOW_AXES || (weights && weights->shape.rank != x->shape.rank)) {
        onnx_fail(op, "its input %s%s must have a batch, channels and 1 to %d more axes",
                  tensor_text(op->b->region, x), weights ? " and its weights" : "", WINDOW_AXES);
        return (Geometry){0};
    }
    int64_t sizes[WINDOW_AXES], strides[WINDOW_AXES], dilations[WINDOW_AXES], pads[2 * WINDOW_AXES];
    read_numbers(op, "kernel_shape", g.count, 1, sizes);
    read_numbers(op, "strides", g.count, 1, strides);
    read_numbers(op, "dilations", g.count, 1, dilations);
    read_numbers(op, "pads", 2 * g.count, 0, pads);
    bool sized = attr_ints(op->a, "kernel_shape").count;
    if (!weights && !sized) onnx_fail(op, "attribute 'kernel_shape' is missing");
    for (int k = 0; k < g.count; k++) {
        int64_t size = weights ? weights->shape.dim[2 + k] : sizes[k];
        if (sized && size != sizes[k])
            onnx_fail(op, "kernel_shape is not the shape of its weights");
        if (auto_pad(op) != PAD_GIVEN && (pads[k] || pads[g.count + k]))
            onnx_fail(op, "it has both pads and auto_pad");
        g.axes[k] = (WindowAxis){x->shape.dim[2 + k], size, strides[k], dilations[k], pads[k],
                                 pads[g.count + k],   0};
    }
    return g;
}

static void pad_same(Op *op, Geometry *g) {
    if (auto_pad(op) >= PAD_SAME_UPPER) geometry_pad_same(g, auto_pad(op) == PAD_SAME_UPPER);
}

static Tensor *channels_last(Op *op, Tensor *x) {
    return build_move_axis(op->b, x, 1, -1);
}

static Tensor *channels_first(Op *op, Tensor *x) {
    return build_move_axis(op->b, x, -1, 1);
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
    pad_same(op, &g);
    Tensor *arranged = channels_last(op, weights);
    Tensor *y = build_conv_over(op->b, channels_last(op, x), arranged, bias, &g, groups);
    y = channels_first(op, y);
    count_conv(op, y, weights, bias);
    return y;
}

static Tensor *conv(Op *op) {
    return onnx_conv(op, onnx_input(op, 0), onnx_input(op, 1), onnx_input(op, 2));
}

static Tensor *fused_conv(Op *op) {
    Tensor *y = conv(op), *residual = onnx_input(op, 3);
    return onnx_fused_activation(op, residual ? build_add(op->b, y, residual) : y);
}

static void crop_transposed(Op *op, Geometry *g) {
    int64_t extra[WINDOW_AXES];
    read_numbers(op, "output_padding", g->count, 0, extra);
    Ints wanted = attr_ints(op->a, "output_shape");
    if (wanted.count && wanted.count != g->count && wanted.count != g->count + 2)
        onnx_fail(op, "output_shape has %d numbers, where %d are needed", wanted.count, g->count);
    for (int k = 0; k < g->count && !onnx_failed(op); k++) {
        WindowAxis *axis = &g->axes[k];
        int64_t full = axis_transposed_length(axis) + extra[k];
        if (wanted.count || auto_pad(op) >= PAD_SAME_UPPER) {
            int64_t length = wanted.count ? saturate_i32(wanted.at[wanted.count - g->count + k])
                                          : MIN(full, axis->length * axis->stride);
            axis_crop_to(axis, length - extra[k], auto_pad(op) == PAD_SAME_UPPER);
        }
        axis->after -= extra[k];
    }
}

static Tensor *conv_transpose(Op *op) {
    Tensor *x = onnx_input(op, 0), *weights = onnx_input(op, 1), *bias = onnx_input(op, 2);
    Geometry g = read_geometry(op, x, weights);
    int32_t groups = saturate_i32(attr_int(op->a, "group", 1));
    Tensor *arranged = build_transposed_weights(op->b, weights, groups);
    crop_transposed(op, &g);
    if (onnx_failed(op)) return x;
    count_conv(op, x, weights, bias);
    return channels_first(
        op, build_conv_transpose_over(op->b, channels_last(op, x), arranged, bias, &g, groups));
}

static Geometry pool_geometry(Op *op, const Tensor *x) {
    Geometry g = read_geometry(op, x, NULL);
    if (onnx_failed(op)) return g;
    pad_same(op, &g);
    if (attr_flag(op->a, "ceil_mode", false)) geometry_round_up(&g);
    return g;
}

static int64_t window_area(const Geometry *g) {
    int64_t area = 1;
    for (int k = 0; k < g->count; k++) area *= g->axes[k].size;
    return area;
}

static Tensor *pool_over(Op *op, Tensor *x, PoolAttributes attributes, Geometry g) {
    if (onnx_failed(op)) return x;
    x = build_pool_over(op->b, channels_last(op, x), attributes, &g);
    op->layer->macc = size_mul(tensor_count(x), window_area(&g));
    return channels_first(op, x);
}

static Tensor *pool(Op *op, Tensor *x, PoolAttributes attributes) {
    return pool_over(op, x, attributes, pool_geometry(op, x));
}

static Tensor *maximum_of(Op *op, Tensor *x) {
    Builder *b = op->b;
    PoolAttributes maximum = {.kind = POOL_MAX};
    attr_settle(op->a, "storage_order"); /* of the indices, which are refused */
    if (type_size(x->type) != 1 || tensor_is_quantized(x)) return pool(op, x, maximum);
    Tensor *y = pool(op, build_to_signed(b, build_with_quant(b, x, (Quant){.scale = 1})), maximum);
    return build_with_quant(b, x->type == TYPE_U8 ? build_to_unsigned(b, y) : y, NO_QUANT);
}

static Tensor *max_pool(Op *op) {
    return maximum_of(op, onnx_input(op, 0));
}

static Tensor *max_pool_channels_last(Op *op) {
    return channels_last(op, maximum_of(op, channels_first(op, onnx_input(op, 0))));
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

/* All that a window hangs over counts as padding, so that its mean is its sum over its area. */
static Tensor *sum_pool(Op *op, Tensor *x) {
    Geometry g = pool_geometry(op, x);
    for (int k = 0; k < g.count; k++) {
        g.axes[k].after += g.axes[k].overhang;
        g.axes[k].overhang = 0;
    }
    x = pool_over(op, x, (PoolAttributes){.kind = POOL_AVERAGE, .count_padding = true}, g);
    return build_affine(op->b, x, (double)window_area(&g), 0);
}

static Tensor *norm_pool(Op *op) {
    Builder *b = op->b;
    double p = (double)attr_int(op->a, "p", 2);
    if (p < 1) return attr_refuse(op->a, "p");
    Tensor *x = onnx_input(op, 0);
    x = p == 2 ? build_mul(b, x, x) : build_unary(b, UNARY_ABS, x);
    if (p > 2) x = build_binary_scalar(b, BINARY_POW, x, p);
    x = op->row->variant ? onnx_global_pool(op, REDUCE_SUM, x) : sum_pool(op, x);
    if (p > 2) return build_binary_scalar(b, BINARY_POW, x, 1 / p);
    return p == 2 ? build_unary(b, UNARY_SQRT, x) : x;
}

const OnnxOperator onnx_windows[] = {
    {"Conv", conv, 2, 3, .macc = 0},
    {"ConvTranspose", conv_transpose, 2, 3, .macc = 0},
    {"MaxPool", max_pool, 1, 1, .traits = KEEPS_SCALE},
    {"AveragePool", average_pool, 1, 1, .macc = 0},
    {"GlobalAveragePool", global_pool, 1, 1, .variant = REDUCE_MEAN},
    {"GlobalMaxPool", global_pool, 1, 1, .variant = REDUCE_MAX},
    {"LpPool", norm_pool, 1, 1, .variant = false},
    {"GlobalLpPool", norm_pool, 1, 1, .variant = true},
    {"com.microsoft.FusedConv", fused_conv, 2, 4, .macc = 1},
    {"com.microsoft.NhwcMaxPool", max_pool_channels_last, 1, 1, .traits = KEEPS_SCALE},
    {0},
};
