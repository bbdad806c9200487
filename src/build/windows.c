#include "build/windows.h"

static int64_t span(const WindowAxis *axis) {
    return (axis->size - 1) * axis->dilation + 1;
}

static void share_padding(WindowAxis *axis, int64_t total, bool odd_one_last) {
    axis->before = odd_one_last ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

void geometry_pad_same(Geometry *g, bool odd_one_last) {
    for (WindowAxis *axis = g->axes; axis < g->axes + g->count; axis++) {
        int64_t covered = (div_ceil(axis->length, axis->stride) - 1) * axis->stride + span(axis);
        share_padding(axis, MAX(0, covered - axis->length), odd_one_last);
    }
}

void geometry_round_up(Geometry *g) {
    for (WindowAxis *axis = g->axes; axis < g->axes + g->count; axis++) {
        int64_t padded = axis->before + axis->length + axis->after;
        int64_t last_start = round_up(padded - span(axis), axis->stride);
        if (last_start >= axis->before + axis->length) last_start -= axis->stride;
        axis->overhang = last_start + span(axis) - padded;
        axis->after = MAX(0, axis->after + axis->overhang);
        axis->overhang = MAX(0, axis->overhang);
    }
}

int64_t axis_transposed_length(const WindowAxis *axis) {
    return (axis->length - 1) * axis->stride + span(axis);
}

void axis_crop_to(WindowAxis *axis, int64_t length, bool odd_one_last) {
    int64_t full = axis_transposed_length(axis);
    share_padding(axis, MAX(0, full - length), odd_one_last);
    axis->after -= MAX(0, length - full);
}

static Window window_along(const WindowAxis *axes, int count) {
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

/* Of the last two axes, if there are three. */
static Attributes conv_in_planes(const Geometry *g, int32_t groups) {
    int count = MIN(g->count, 2);
    return (Attributes){
        .conv = {.window = window_along(g->axes + g->count - count, count), .groups = groups}};
}

/* [batch, depth, height, width, channels] as a batch of planes, and back. */
static Tensor *as_planes(Builder *b, Tensor *x) {
    return build_reshape(b, x, SHAPE(-1, x->shape.dim[2], x->shape.dim[3], x->shape.dim[4]));
}

static Tensor *as_volumes(Builder *b, Tensor *x, int32_t batch) {
    return build_reshape(b, x, SHAPE(batch, -1, x->shape.dim[1], x->shape.dim[2], x->shape.dim[3]));
}

static Tensor *pad_second_axis(Builder *b, Tensor *x, int64_t before, int64_t after) {
    return build_pad(b, x, (int32_t[LIMIT_RANK]){0, saturate_i32(before)},
                     (int32_t[LIMIT_RANK]){0, saturate_i32(after)}, PAD_CONSTANT, 0);
}

static Tensor *tap_in_depth(Builder *b, Tensor *weights, int64_t tap) {
    return build_squeeze(b, build_slice(b, weights, 1, tap, 1, 1), 1);
}

/* In 3-D it is a sum of planar convolutions, one for each tap in depth. */
Tensor *build_conv_over(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, const Geometry *g,
                        int32_t groups) {
    Attributes attributes = conv_in_planes(g, groups);
    if (g->count < 3) return build_conv(b, x, build_as_int8(b, weights, true), bias, attributes);
    const WindowAxis *depth = g->axes;
    x = pad_second_axis(b, x, depth->before, depth->after);
    int64_t planes = div_floor(x->shape.dim[1] - span(depth), depth->stride) + 1;
    if (planes < 1) return builder_fail(b, "its window is larger than its input");
    Tensor *sum = x;
    for (int64_t tap = 0; tap < depth->size && !builder_failed(b); tap++) {
        Tensor *read = build_slice(b, x, 1, tap * depth->dilation, planes, depth->stride);
        Tensor *term = build_conv(b, as_planes(b, read), tap_in_depth(b, weights, tap),
                                  tap ? NULL : bias, attributes);
        sum = tap ? build_add(b, sum, term) : term;
    }
    return as_volumes(b, sum, x->shape.dim[0]);
}

/* In 3-D each tap in depth gives planes, which are spaced by the stride and shifted by the tap. */
Tensor *build_conv_transpose_over(Builder *b, Tensor *x, Tensor *weights, Tensor *bias,
                                  const Geometry *g, int32_t groups) {
    Attributes attributes = conv_in_planes(g, groups);
    if (g->count < 3)
        return build_conv_transpose(b, x, build_as_int8(b, weights, true), bias, attributes);
    const WindowAxis *depth = g->axes;
    int64_t length = axis_transposed_length(depth) - depth->before - depth->after;
    Tensor *sum = x;
    for (int64_t tap = 0; tap < depth->size && !builder_failed(b); tap++) {
        Tensor *term = build_conv_transpose(b, as_planes(b, x), tap_in_depth(b, weights, tap), NULL,
                                            attributes);
        term = pad_second_axis(b, build_expand_dims(b, term, 1), 0, depth->stride - 1);
        term = as_volumes(b, as_planes(b, term), x->shape.dim[0]);
        int64_t shift = tap * depth->dilation - depth->before;
        term = pad_second_axis(b, term, shift, length - shift - term->shape.dim[1]);
        sum = tap ? build_add(b, sum, term) : term;
    }
    return bias ? build_add(b, sum, bias) : sum;
}

Tensor *build_transposed_weights(Builder *b, Tensor *weights, int32_t groups) {
    Shape shape = weights->shape;
    if (shape.rank < 3 || groups < 1 || shape.dim[0] % groups)
        return builder_fail(b, "its weights do not fall into %d groups", groups);
    shape.dim[0] = -1;
    for (int k = 2; k < shape.rank; k++) shape.dim[k - 1] = shape.dim[k];
    shape.dim[shape.rank - 1] = weights->shape.dim[0] / groups;
    Tensor *grouped = build_reshape(b, weights, SHAPE(groups, shape_last(shape), -1));
    return build_reshape(b, build_move_axis(b, grouped, 1, 2), shape);
}

static Tensor *pool_along(Builder *b, Tensor *x, PoolAttributes pool, const WindowAxis *axes,
                          int count) {
    pool.window = window_along(axes, count);
    for (int k = 0; k < count; k++) pool.overhang[k] = saturate_i32(axes[k].overhang);
    return build_pool(b, x, (Attributes){.pool = pool, .quant = x->quant});
}

/* In 3-D it is one pool over the planes, and then one in depth. */
Tensor *build_pool_over(Builder *b, Tensor *x, PoolAttributes pool, const Geometry *g) {
    if (g->count < 3) return pool_along(b, x, pool, g->axes, g->count);
    x = as_volumes(b, pool_along(b, as_planes(b, x), pool, g->axes + 1, 2), x->shape.dim[0]);
    Shape shape = x->shape;
    x = pool_along(b, build_reshape(b, x, SHAPE(shape.dim[0], shape.dim[1], -1)), pool, g->axes, 1);
    shape.dim[1] = -1;
    return build_reshape(b, x, shape);
}
