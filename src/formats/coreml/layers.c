#include "formats/coreml/layers.h"

static void count_macc(Layer *layer, int64_t results, int64_t each) {
    layer->macc = MIN(size_add(layer->macc, size_mul(results, each)), INT64_MAX / LIMIT_NODES_READ);
}

Geometry geometry_over(const Tensor *x, int count) {
    Geometry g = {.count = count};
    for (int k = 0, axis = x->shape.rank - count; k < count; k++, axis++)
        g.axes[k] = (WindowAxis){axis < 0 ? 1 : x->shape.dim[axis], 1, 1, 1, 0, 0, 0};
    return g;
}

bool geometry_check(Builder *b, const Geometry *g) {
    for (const WindowAxis *axis = g->axes; axis < g->axes + g->count; axis++) {
        if (MIN(MIN(axis->size, axis->stride), axis->dilation) < 1 ||
            MIN(axis->before, axis->after) < 0)
            builder_fail(b, "a size, stride or dilation of its window is below 1, or a padding "
                            "below 0");
        else if (MAX(size_mul(axis->size, axis->dilation), axis->stride) > LIMIT_WINDOW ||
                 MAX(axis->before, axis->after) > LIMIT_WINDOW)
            builder_fail(b, "its window spans more than %d cells", LIMIT_WINDOW);
    }
    return !builder_failed(b);
}

unsigned last_axes(const Tensor *x, int count) {
    int first = MAX(0, x->shape.rank - count);
    return ((1U << x->shape.rank) - 1) >> first << first;
}

/* [batch, the geometry's axes, channels], and back to the leading axes of `like`. */
static Tensor *to_channels_last(Builder *b, Tensor *x, const Geometry *g) {
    Shape shape = shape_at_rank(x->shape, MAX(x->shape.rank, g->count + 2));
    x = build_reshape(b, x, builder_splice(b, shape, 0, shape.rank - g->count - 1, SHAPE(-1)));
    return build_move_axis(b, x, 1, -1);
}

static Tensor *to_channels_first(Builder *b, Tensor *y, const Tensor *like) {
    y = build_move_axis(b, y, -1, 1);
    Shape batch = like->shape;
    batch.rank = MAX(0, batch.rank - (y->shape.rank - 1));
    Shape shape = builder_splice(b, y->shape, 0, 1, batch);
    return build_reshape(b, y, shape_at_rank(shape, like->shape.rank));
}

Tensor *layer_conv(Builder *b, Layer *layer, Tensor *x, Tensor *kernel, Tensor *bias,
                   const Geometry *g, int32_t groups, bool transposed) {
    Tensor *image = to_channels_last(b, x, g);
    if (builder_failed(b)) return image;
    if (kernel->shape.rank != image->shape.rank ||
        (int64_t)shape_last(kernel->shape) * groups != shape_last(image->shape))
        return builder_fail(b, "it takes %lld channels, but its input is %s",
                            (long long)shape_last(kernel->shape) * groups,
                            shape_text(b->region, x->shape));
    Tensor *y = transposed ? build_conv_transpose_over(b, image, kernel, bias, g, groups)
                           : build_conv_over(b, image, kernel, bias, g, groups);
    Shape counted = transposed ? image->shape : y->shape;
    count_macc(layer, shape_product(counted, 0, counted.rank - 1), tensor_count(kernel));
    if (bias && !transposed) layer->macc += tensor_count(bias);
    return to_channels_first(b, y, x);
}

void layer_crop_transposed(WindowAxis *axis, int64_t length, bool same, bool odd_one_last) {
    length = saturate_i32(length);
    if (same)
        axis_crop_to(axis, length ? length : axis->length * axis->stride, odd_one_last);
    else if (length)
        axis->after = axis_transposed_length(axis) - axis->before - length;
}

Tensor *layer_pool(Builder *b, Layer *layer, Tensor *x, Pooling kind, bool excludes_padding,
                   const Geometry *g) {
    Geometry window = *g;
    PoolAttributes pool = {.kind = kind == POOLING_MAX ? POOL_MAX : POOL_AVERAGE};
    int64_t area = 1;
    for (const WindowAxis *axis = g->axes; axis < g->axes + g->count; axis++) {
        area *= axis->size;
        pool.count_padding |= axis->before || axis->after > axis->overhang;
    }
    pool.count_padding =
        kind == POOLING_L2 || (kind == POOLING_AVERAGE && pool.count_padding && !excludes_padding);
    for (int k = 0; k < g->count && (kind == POOLING_L2 || !pool.count_padding); k++)
        window.axes[k].overhang = 0;
    Tensor *y = to_channels_last(b, x, g);
    y = build_pool_over(b, kind == POOLING_L2 ? build_mul(b, y, y) : y, pool, &window);
    if (kind == POOLING_L2) y = build_unary(b, UNARY_SQRT, build_affine(b, y, (double)area, 0));
    count_macc(layer, tensor_count(y), area);
    return to_channels_first(b, y, x);
}

Tensor *layer_global_pool(Builder *b, Layer *layer, Tensor *x, Pooling kind, int axes) {
    static const int reductions[] = {REDUCE_MAX, REDUCE_MEAN, REDUCTION_L2};
    Geometry g = {.count = axes};
    Tensor *image = to_channels_last(b, x, &g);
    layer->macc = tensor_count(x);
    return to_channels_first(b, build_reduction(b, reductions[kind], image, (2U << axes) - 2, true),
                             x);
}

Tensor *layer_dense(Builder *b, Layer *layer, Tensor *x, Tensor *matrix, Tensor *bias) {
    Tensor *y = build_dense(b, x, build_as_int8(b, matrix, true), bias, (Attributes){0});
    count_macc(layer, tensor_count(y), shape_last(x->shape) + (bias != NULL));
    return y;
}

/* x with the axes that an inner product takes together as one, which must be of `size`. */
static Tensor *as_vectors(Builder *b, Tensor *x, int32_t size) {
    int rank = x->shape.rank, first = MAX(0, rank - (rank <= 3 ? 1 : 3));
    if (shape_product(x->shape, first, rank) != size)
        return builder_fail(b, "it takes %d values at a time, but its input is %s", size,
                            shape_text(b->region, x->shape));
    return build_reshape(b, x, builder_splice(b, x->shape, first, rank, SHAPE(size)));
}

static Tensor *with_rank_of(Builder *b, Tensor *y, const Tensor *x) {
    Shape shape = y->shape;
    while (shape.rank < x->shape.rank) shape.dim[shape.rank++] = 1;
    return build_reshape(b, y, shape);
}

Tensor *layer_inner_product(Builder *b, Layer *layer, Tensor *x, Tensor *matrix, Tensor *bias) {
    Tensor *vectors = as_vectors(b, x, shape_last(matrix->shape));
    return with_rank_of(b, layer_dense(b, layer, vectors, matrix, bias), x);
}

Tensor *layer_embedding(Builder *b, Tensor *x, Tensor *table, Tensor *bias) {
    Tensor *indices = build_cast(b, build_squeeze(b, as_vectors(b, x, 1), -1), TYPE_I32);
    return with_rank_of(b, layer_scale(b, build_gather(b, table, indices, 0, 0), NULL, bias), x);
}

Tensor *layer_normalize(Builder *b, Tensor *x, unsigned axes, float epsilon, Tensor *gain,
                        Tensor *offset) {
    x = build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, axes, true));
    Tensor *variance = build_reduction(b, REDUCTION_MEAN_SQUARE, x, axes, true);
    Tensor *scale = build_unary(b, UNARY_RSQRT, build_affine(b, variance, 1, epsilon));
    return layer_scale(b, x, layer_scale(b, scale, gain, NULL), offset);
}

Tensor *layer_batch_norm(Builder *b, Tensor *x, Tensor *mean, Tensor *variance, float epsilon,
                         Tensor *gain, Tensor *offset) {
    Tensor *deviation = build_unary(b, UNARY_SQRT, build_affine(b, variance, 1, epsilon));
    Tensor *scale = build_div(b, gain ? gain : build_scalar(b, 1), deviation);
    Tensor *centre = build_mul(b, mean, scale);
    return layer_scale(b, x, scale, build_sub(b, offset ? offset : build_scalar(b, 0), centre));
}

Tensor *layer_scale(Builder *b, Tensor *x, Tensor *gain, Tensor *offset) {
    if (gain) x = build_mul(b, x, gain);
    return offset ? build_add(b, x, offset) : x;
}

static double position_on(SamplingGrid grid, double i, double in, double out) {
    switch (grid) {
    case GRID_FROM_ORIGIN: return i * in / out;
    case GRID_INSIDE_CORNERS: return (i + 0.5) * MAX(1, in - 1) / out;
    case GRID_CENTRES: return (i + 0.5) * in / out - 0.5;
    default: return out > 1 ? i * (in - 1) / (out - 1) : grid == GRID_CORNERS ? 0 : (in - 1) / 2;
    }
}

Tensor *layer_resize(Builder *b, Tensor *x, ResizeKind kind, double height, double width,
                     SamplingGrid grid) {
    Tensor *image = blob_to_image(b, x);
    ResizeAttributes resize = {.kind = kind};
    for (int axis = 0; axis < 2; axis++) {
        double size = floor(axis ? width : height);
        if (!(size >= 1 && size <= LIMIT_WINDOW))
            return builder_fail(b, "its result would have a side of %g", size);
        resize.size[axis] = (int32_t)size;
        float *at = builder_alloc(b, TYPE_F32, SHAPE(resize.size[axis]));
        if (!at) return x;
        for (int32_t i = 0; i < resize.size[axis]; i++) {
            double place = position_on(grid, i, image->shape.dim[1 + axis], size);
            if (kind == RESIZE_NEAREST) place = floor(place + (grid == GRID_FROM_ORIGIN ? 0 : 0.5));
            at[i] = (float)place;
        }
        resize.at[axis] = at;
    }
    return image_to_blob(b, build_resize_at(b, image, resize), x);
}

Tensor *layer_reshape_channels_last(Builder *b, Tensor *x, Shape shape) {
    const int32_t *d = shape.dim;
    x = build_reshape(b, blob_to_image(b, x),
                      SHAPE(d[AXIS_SEQ], d[AXIS_N], d[AXIS_H], d[AXIS_W], d[AXIS_K]));
    return build_move_axis(b, x, AXIS_W, AXIS_K);
}

Tensor *layer_flatten(Builder *b, Tensor *x, bool channels_last) {
    Shape s = shape_at_rank(x->shape, STORAGE_AXES);
    Shape flat =
        SHAPE(s.dim[AXIS_SEQ], s.dim[AXIS_N], (int32_t)shape_product(s, AXIS_K, s.rank), 1, 1);
    return build_reshape(b, channels_last ? blob_to_image(b, x) : x,
                         shape_at_rank(flat, x->shape.rank));
}

Tensor *layer_reorganize(Builder *b, Tensor *x, int64_t block, bool to_space, bool channel_major) {
    Tensor *image = blob_to_image(b, x);
    image = to_space ? build_depth_to_space(b, image, block, channel_major)
                     : build_space_to_depth(b, image, block, channel_major);
    return image_to_blob(b, image, x);
}

static Tensor *run_direction(Builder *b, Layer *layer, Tensor *x, Directions *d, int way) {
    const Cell *cell = &d->cells[way];
    int32_t units = shape_last(cell->recurrent_weights->shape);
    int gates = cell->kind == CELL_LSTM  ? LSTM_GATES - (cell->coupling != COUPLE_NONE)
                : cell->kind == CELL_GRU ? GRU_GATES
                                         : 1;
    if (x->shape.rank != 3 || !tensor_count(x) || !units ||
        !shape_equal(cell->weights->shape, SHAPE(gates * units, shape_last(x->shape))))
        builder_fail(b, "its input is %s, which weights of %s for %d units do not fit",
                     shape_text(b->region, x->shape), shape_text(b->region, cell->weights->shape),
                     units);
    Recurrence run = {.steps = x, .reverse = way || d->reverse, .sequence = d->sequence};
    for (int i = 0; i < 2; i++)
        if (d->states[way][i])
            run.states[i] = build_reshape(b, d->states[way][i], SHAPE(x->shape.dim[1], units));
    Tensor *y = builder_failed(b) ? x : build_recurrent(b, cell, &run);
    if (builder_failed(b)) return y;
    for (int i = 0; i < 2; i++) d->states[way][i] = run.states[i];
    count_macc(layer, shape_product(x->shape, 0, 2), cell_macc(cell));
    if (!d->sequence) return build_expand_dims(b, y, 0);
    return d->reverse ? build_reverse(b, y, 0) : y;
}

Tensor *layer_recurrent(Builder *b, Layer *layer, Tensor *x, Directions *d) {
    Tensor *y = run_direction(b, layer, x, d, 0);
    if (!d->two_ways) return y;
    return build_concat(b, (Tensor *[]){y, run_direction(b, layer, x, d, 1)}, 2, -1);
}

Tensor *lstm_rows_in_order(Builder *b, Tensor *rows) {
    static const int places[LSTM_GATES] = {0, 1, 3, 2};
    return build_pick_gates(b, rows, LSTM_GATES, places, LSTM_GATES);
}
