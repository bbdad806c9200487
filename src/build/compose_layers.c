/* Layers: normalisations, windows, matrix products and resizing. */
#include "base/arithmetic.h"
#include "build/compose.h"

Tensor *build_softmax(Builder *b, Tensor *x, int64_t axis) {
    x = build_move_axis(b, x, axis, -1);
    return build_move_axis(
        b, build_node(b, OP_SOFTMAX, &(Attributes){.softmax = {x->type, 1}}, &x, 1), -1, axis);
}

Tensor *build_log_softmax(Builder *b, Tensor *x, int64_t axis) {
    unsigned axes = 1U << builder_axis(b, axis, x->shape.rank);
    x = build_sub(b, x, build_reduce(b, REDUCE_MAX, x, axes, true));
    Tensor *total = build_reduce(b, REDUCE_SUM, build_unary(b, UNARY_EXP, x), axes, true);
    return build_sub(b, x, build_unary(b, UNARY_LOG, total));
}

Tensor *build_layer_norm(Builder *b, Tensor *x, int64_t first_axis, float epsilon) {
    Shape shape = x->shape;
    int k = builder_axis(b, first_axis, shape.rank);
    x = build_reshape(b, x,
                      builder_splice(b, shape, k, shape.rank,
                                     SHAPE((int32_t)shape_product(shape, k, shape.rank))));
    return build_reshape(b, build_node(b, OP_LAYER_NORM, &(Attributes){.epsilon = epsilon}, &x, 1),
                         shape);
}

/* The mean over neighbouring channels is a pool along the rows of [pixels, channels, 1]. */
Tensor *build_local_response_norm(Builder *b, Tensor *x, int64_t size, double bias, double alpha,
                                  double beta) {
    if (size < 1 || size > LIMIT_WINDOW)
        return builder_fail(b, "its size is %lld", (long long)size);
    PoolAttributes pool = {POOL_AVERAGE, window_of(1, (int32_t)size), .count_padding = true};
    pool.window.before[1] = (int32_t)(size - 1) / 2;
    pool.window.after[1] = (int32_t)size / 2;
    Tensor *squares = build_reshape(b, build_mul(b, x, x), SHAPE(1, -1, shape_last(x->shape), 1));
    Tensor *mean = build_reshape(b, build_pool(b, squares, (Attributes){.pool = pool}), x->shape);
    Tensor *base = build_affine(b, mean, alpha, bias);
    return build_mul(b, x, build_binary_scalar(b, BINARY_POW, base, -beta));
}

Window window_of(int32_t height, int32_t width) {
    return (Window){.size = {height, width}, .stride = {1, 1}, .dilation = {1, 1}};
}

void window_pad_same(Window *w, int32_t height, int32_t width) {
    for (int k = 0; k < 2; k++) {
        int64_t size = k ? width : height, stride = MAX(w->stride[k], 1);
        int64_t span = ((int64_t)w->size[k] - 1) * w->dilation[k] + 1;
        int32_t total = saturate_i32(MAX((div_ceil(size, stride) - 1) * stride + span - size, 0));
        w->before[k] = total / 2;
        w->after[k] = total - total / 2;
    }
}

void window_crop_to(Window *w, Shape image, int64_t height, int64_t width) {
    for (int k = 0; k < 2; k++) {
        int64_t span = ((int64_t)w->size[k] - 1) * w->dilation[k] + 1;
        int64_t full = ((int64_t)image.dim[1 + k] - 1) * w->stride[k] + span;
        w->after[k] = saturate_i32(full - w->before[k] - (k ? width : height));
    }
}

/* Makes a sequence an image one pixel wide. */
static Tensor *as_column(Builder *b, Tensor *x, Window *w) {
    w->size[1] = w->stride[1] = w->dilation[1] = 1;
    w->before[1] = w->after[1] = 0;
    return build_expand_dims(b, x, 2);
}

static Tensor *convolve(Builder *b, OpKind op, Tensor *x, Tensor *weights, Tensor *bias,
                        Attributes attributes) {
    Window *w = &attributes.conv.window;
    if (x->shape.rank == 3 && weights->shape.rank == 3) {
        x = as_column(b, x, w);
        return build_squeeze(
            b, convolve(b, op, x, build_expand_dims(b, weights, 2), bias, attributes), 2);
    }
    w->size[0] = weights->shape.dim[1];
    w->size[1] = weights->shape.dim[2];
    if (x->type == TYPE_F32 && bias && !tensor_is_settled(bias)) {
        Clamp clamp = attributes.clamp;
        attributes.clamp = NO_CLAMP;
        return build_clamp(b, build_add(b, convolve(b, op, x, weights, NULL, attributes), bias),
                           clamp);
    }
    if (x->type == TYPE_F32 && weights->type == TYPE_F32 && !tensor_is_settled(weights))
        return build_conv_as_matmul(b, op, x, weights, bias, attributes);
    return build_node(b, op, &attributes, (Tensor *[]){x, weights, bias}, bias ? 3 : 2);
}

Tensor *build_conv(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Attributes attributes) {
    return convolve(b, OP_CONV, x, weights, bias, attributes);
}

Tensor *build_conv_transpose(Builder *b, Tensor *x, Tensor *weights, Tensor *bias,
                             Attributes attributes) {
    return convolve(b, OP_CONV_TRANSPOSE, x, weights, bias, attributes);
}

Tensor *build_pool(Builder *b, Tensor *x, Attributes attributes) {
    if (x->shape.rank == 3) {
        x = as_column(b, x, &attributes.pool.window);
        attributes.pool.overhang[1] = 0;
        return build_squeeze(b, build_pool(b, x, attributes), 2);
    }
    if (x->type != TYPE_U8 || !tensor_is_quantized(x))
        return build_node(b, OP_POOL, &attributes, &x, 1);
    attributes.pool.was_unsigned = true;
    return build_to_unsigned(b, build_pool(b, build_to_signed(b, x), attributes));
}

Tensor *build_dense(Builder *b, Tensor *x, Tensor *weights, Tensor *bias, Attributes attributes) {
    Shape shape = x->shape;
    int32_t units = weights->shape.dim[0], depth = shape_last(shape), rows = shape_rows(shape);
    if (!shape.rank || weights->shape.rank != 2 || weights->shape.dim[1] != depth)
        return builder_fail(b, "weights of %s do not fit an input of %s",
                            tensor_text(b->region, weights), tensor_text(b->region, x));
    attributes.conv.window = window_of(1, 1);
    attributes.conv.groups = 1;
    x = build_reshape(
        b, x, SHAPE(1, rows, (int32_t)shape_product(shape, 0, shape.rank - 1) / rows, depth));
    shape.dim[shape.rank - 1] = units;
    return build_reshape(
        b, build_conv(b, x, build_reshape(b, weights, SHAPE(units, 1, 1, depth)), bias, attributes),
        shape);
}

/* Gives the operands equal leading axes. */
static void broadcast_batches(Builder *b, Tensor **x, Tensor **y) {
    Shape a = (*x)->shape, c = (*y)->shape, batch = a.rank > c.rank ? a : c;
    batch.rank -= 2;
    for (int k = 3; k <= MIN(a.rank, c.rank); k++)
        batch.dim[batch.rank + 2 - k] =
            a.dim[a.rank - k] == 1 ? c.dim[c.rank - k] : a.dim[a.rank - k];
    *x = build_broadcast(b, *x, builder_splice(b, a, 0, a.rank - 2, batch));
    *y = build_broadcast(b, *y, builder_splice(b, c, 0, c.rank - 2, batch));
}

/* y is one matrix, whatever its rank. */
static Tensor *times_one_matrix(Builder *b, Tensor *x, Tensor *y, Quant quant) {
    Shape shape = x->shape;
    while (shape.rank < y->shape.rank && !builder_failed(b))
        shape = builder_splice(b, shape, 0, 0, SHAPE(1));
    if (builder_failed(b)) return x;
    int32_t depth = shape_last(shape);
    shape.dim[shape.rank - 1] = shape_last(y->shape);
    y = build_reshape(b, y, SHAPE(y->shape.dim[y->shape.rank - 2], shape_last(y->shape)));
    if (tensor_is_settled(y) && y->type != TYPE_I16) {
        Attributes attributes = {.quant = quant, .conv.float_product = true};
        return build_reshape(b, build_dense(b, x, build_move_axis(b, y, 0, 1), NULL, attributes),
                             shape);
    }
    x = build_reshape(b, x, SHAPE((int32_t)shape_product(x->shape, 0, x->shape.rank - 1), depth));
    return build_reshape(
        b, build_node(b, OP_MATMUL, &(Attributes){.quant = quant}, (Tensor *[]){x, y}, 2), shape);
}

Tensor *build_matmul(Builder *b, Tensor *x, Tensor *y, Quant quant) {
    if (!x->shape.rank || !y->shape.rank)
        return builder_fail(b, "a matrix product takes no scalar");
    if (y->shape.rank == 1)
        return build_squeeze(b, build_matmul(b, x, build_expand_dims(b, y, 1), quant), -1);
    if (x->shape.rank == 1)
        return build_squeeze(b, build_matmul(b, build_expand_dims(b, x, 0), y, quant), -2);
    if (shape_last(x->shape) != y->shape.dim[y->shape.rank - 2])
        return builder_fail(b, "cannot multiply the matrices %s and %s", tensor_text(b->region, x),
                            tensor_text(b->region, y));
    if (x->type != TYPE_F32 && !tensor_is_quantized(x)) {
        Tensor *terms = build_mul(b, build_expand_dims(b, x, -1), build_expand_dims(b, y, -3));
        return build_reduce(b, REDUCE_SUM, terms, 1U << builder_axis(b, -2, terms->shape.rank),
                            false);
    }
    if (shape_product(y->shape, 0, y->shape.rank - 2) == 1) return times_one_matrix(b, x, y, quant);
    broadcast_batches(b, &x, &y);
    return build_node(b, OP_MATMUL, &(Attributes){.quant = quant}, (Tensor *[]){x, y}, 2);
}

static float sample_position(ResizeKind kind, Sampling sampling, bool fixed_point, int64_t i,
                             int64_t from, int64_t to) {
    bool corners = sampling == SAMPLE_ALIGN_CORNERS && to > 1, half = sampling == SAMPLE_HALF_PIXEL;
    from -= corners;
    to -= corners;
    if (fixed_point) {
        int64_t step = (1024 * from + to / 2) / to,
                position = i * step + (half ? step / 2 - 512 : 0);
        return (float)position / 1024;
    }
    float position = ((float)i + (half ? 0.5f : 0)) * ((float)from / (float)to);
    if (kind == RESIZE_LINEAR) return half ? position - 0.5f : position;
    return sampling == SAMPLE_ALIGN_CORNERS ? roundf(position) : floorf(position);
}

Tensor *build_resize(Builder *b, Tensor *x, ResizeKind kind, int64_t height, int64_t width,
                     Sampling sampling) {
    ResizeAttributes resize = {.kind = kind, .size = {saturate_i32(height), saturate_i32(width)}};
    bool fixed_point = kind == RESIZE_LINEAR && (x->type == TYPE_I8 || x->type == TYPE_I16);
    for (int k = 0; k < 2; k++) {
        float *at = builder_alloc(b, TYPE_F32, SHAPE(resize.size[k]));
        for (int32_t i = 0; at && i < resize.size[k]; i++)
            at[i] = sample_position(kind, sampling, fixed_point, i, x->shape.dim[1 + k],
                                    resize.size[k]);
        resize.at[k] = at;
    }
    return build_resize_at(b, x, resize);
}

Tensor *build_resize_at(Builder *b, Tensor *x, ResizeAttributes resize) {
    if (resize.kind == RESIZE_LINEAR && x->type == TYPE_U8 && tensor_is_quantized(x)) {
        resize.was_unsigned = true;
        return build_to_unsigned(b, build_resize_at(b, build_to_signed(b, x), resize));
    }
    bool changes = x->shape.rank != 4;
    for (int k = 0; k < 2; k++) {
        float *at = builder_alloc(b, TYPE_F32, SHAPE(resize.size[k]));
        changes |= resize.size[k] != x->shape.dim[1 + k];
        for (int32_t i = 0; at && i < resize.size[k]; i++) {
            at[i] = fminf(fmaxf(resize.at[k][i], 0), (float)(x->shape.dim[1 + k] - 1));
            changes |= at[i] != (float)i;
        }
        resize.at[k] = at;
    }
    return changes ? build_node(b, OP_RESIZE, &(Attributes){.resize = resize}, &x, 1) : x;
}
