/* Convolutions and pools over one to three axes; a row's variant is their number. A volume is a
 * batch of images, one for each depth, and its window is taken a depth at a time. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"

#include <string.h>

typedef enum { PADDING_VALID, PADDING_SAME, PADDING_CAUSAL } Padding;

typedef struct {
    int axes;
    int32_t size[3], stride[3], dilation[3], before[3], after[3];
    Padding padding;
    bool channels_first;
    Tensor *x; /* with its channels last */
} Space;

static bool enter(LayerCall *c, Space *s) {
    *s = (Space){
        c->variant, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, .channels_first = config_channels_first(c)};
    s->x = s->channels_first ? build_move_axis(c->b, c->x, 1, -1) : c->x;
    return call_has_rank(c, c->x, s->axes + 2);
}

static Tensor *leave(LayerCall *c, const Space *s, Tensor *y) {
    return s->channels_first ? build_move_axis(c->b, y, -1, 1) : y;
}

static int64_t span_of(const Space *s, int k) {
    return (int64_t)(s->size[k] - 1) * s->dilation[k] + 1;
}

static int64_t area_of(const Space *s) {
    return (int64_t)s->size[0] * s->size[1] * s->size[2];
}

static void read_padding(LayerCall *c, Space *s) {
    s->padding =
        (Padding)config_choice(c, "padding", s->axes == 1 ? "valid|same|causal" : "valid|same");
    for (int k = 0; k < s->axes; k++) {
        int64_t in = s->x->shape.dim[1 + k];
        int64_t total = (div_ceil(in, s->stride[k]) - 1) * s->stride[k] + span_of(s, k) - in;
        if (s->padding == PADDING_CAUSAL) s->before[k] = saturate_i32(span_of(s, k) - 1);
        if (s->padding != PADDING_SAME) continue;
        if (total < 0 && s->axes == 3 && call_is_tfjs(c))
            builder_fail(c->b, "tfjs shifts a 3D window that is smaller than its stride, which is "
                               "not supported");
        total = MAX(total, 0);
        s->before[k] = saturate_i32(total / 2);
        s->after[k] = saturate_i32(total - total / 2);
    }
}

static bool enter_conv(LayerCall *c, Space *s) {
    if (!enter(c, s)) return false;
    if (!call_option(c, "kernel_size")) builder_fail(c->b, "'kernel_size' is missing");
    config_sizes(c, "kernel_size", s->axes, 1, s->size);
    config_sizes(c, "strides", s->axes, 1, s->stride);
    config_sizes(c, "dilation_rate", s->axes, 1, s->dilation);
    read_padding(c, s);
    return !builder_failed(c->b);
}

static Window window_from(const Space *s, int first, int count) {
    Window window = window_of(1, 1);
    for (int k = 0; k < count; k++) {
        window.size[k] = s->size[first + k];
        window.stride[k] = s->stride[first + k];
        window.dilation[k] = s->dilation[first + k];
        window.before[k] = s->before[first + k];
        window.after[k] = s->after[first + k];
    }
    return window;
}

static Shape kernel_shape(const Space *s, int32_t rows, int32_t columns) {
    Shape shape = {.rank = s->axes + 2};
    memcpy(shape.dim, s->size, sizeof s->size);
    shape.dim[s->axes] = rows;
    shape.dim[s->axes + 1] = columns;
    return shape;
}

static Tensor *bias_of(LayerCall *c, int32_t channels) {
    if (!config_flag(c, "use_bias", true)) return NULL;
    c->row->macc = size_add(c->row->macc, channels);
    return call_weight(c, "bias", SHAPE(channels));
}

static Tensor *as_images(Builder *b, Tensor *volume) {
    const int32_t *dim = volume->shape.dim;
    return build_reshape(b, volume, SHAPE(-1, dim[2], dim[3], dim[4]));
}

static Tensor *as_volume(Builder *b, Tensor *images, int32_t batch) {
    const int32_t *dim = images->shape.dim;
    return build_reshape(b, images, SHAPE(batch, -1, dim[1], dim[2], dim[3]));
}

static Tensor *pad_axis(Builder *b, Tensor *x, int axis, int64_t before, int64_t after) {
    int32_t befores[LIMIT_RANK] = {0}, afters[LIMIT_RANK] = {0};
    befores[axis] = saturate_i32(before);
    afters[axis] = saturate_i32(after);
    return build_pad(b, x, befores, afters, PAD_CONSTANT, 0);
}

static Tensor *depth_tap(Builder *b, Tensor *weights, int32_t tap) {
    return build_squeeze(b, build_slice(b, weights, 1, tap, 1, 1), 1);
}

static Tensor *conv_volume(Builder *b, const Space *s, Tensor *weights, Tensor *bias,
                           Attributes attributes) {
    Tensor *x = pad_axis(b, s->x, 1, s->before[0], s->after[0]), *sum = NULL;
    int64_t depth = div_floor(x->shape.dim[1] - span_of(s, 0), s->stride[0]) + 1;
    for (int32_t tap = 0; !tap || (tap < s->size[0] && !builder_failed(b)); tap++) {
        Tensor *frames = build_slice(b, x, 1, (int64_t)tap * s->dilation[0], depth, s->stride[0]);
        Tensor *y = build_conv(b, as_images(b, frames), depth_tap(b, weights, tap),
                               tap ? NULL : bias, attributes);
        sum = tap ? build_add(b, sum, y) : y;
    }
    return as_volume(b, sum, s->x->shape.dim[0]);
}

/* The kernel is [window..., in / groups, out]. */
static Tensor *convolve(LayerCall *c, const Space *s, Tensor *kernel, Tensor *bias,
                        int32_t groups) {
    Attributes attributes = {
        .conv = {.window = window_from(s, s->axes == 3, MIN(s->axes, 2)), .groups = groups}};
    Tensor *weights = build_move_axis(c->b, kernel, -1, 0);
    Tensor *y = s->axes == 3 ? conv_volume(c->b, s, weights, bias, attributes)
                             : build_conv(c->b, s->x, weights, bias, attributes);
    call_count(c, y, shape_product(weights->shape, 1, weights->shape.rank));
    return y;
}

static Tensor *finish(LayerCall *c, const Space *s, Tensor *y) {
    return keras_activate(c, "activation", "linear", leave(c, s, y));
}

static Tensor *conv(LayerCall *c) {
    Space s;
    if (!enter_conv(c, &s)) return c->x;
    int32_t filters = config_size(c, "filters"), channels = shape_last(s.x->shape), groups = 1;
    config_sizes(c, "groups", 1, 1, &groups);
    call_read_adapter(c);
    Tensor *kernel = call_weight(c, "kernel", kernel_shape(&s, channels / groups, filters));
    return finish(c, &s, convolve(c, &s, kernel, bias_of(c, filters), groups));
}

static void refuse_groups(LayerCall *c) {
    if (config_int(c, "groups", 1) != 1) argument_refuse(c, call_option(c, "groups"));
}

static Tensor *depthwise_kernel(LayerCall *c, const Space *s) {
    int32_t channels = shape_last(s->x->shape), multiplier = 1;
    config_sizes(c, "depth_multiplier", 1, 1, &multiplier);
    refuse_groups(c);
    Tensor *kernel = call_weight(c, "depthwise_kernel", kernel_shape(s, channels, multiplier));
    return build_reshape(c->b, kernel, kernel_shape(s, 1, -1));
}

static Tensor *depthwise(LayerCall *c) {
    Space s;
    if (!enter_conv(c, &s)) return c->x;
    if (call_is_tfjs(c)) {
        /* tfjs saves the dilation, but never applies it. */
        s.dilation[0] = s.dilation[1] = 1;
        read_padding(c, &s);
    }
    Tensor *kernel = depthwise_kernel(c, &s), *bias = bias_of(c, shape_last(kernel->shape));
    return finish(c, &s, convolve(c, &s, kernel, bias, shape_last(s.x->shape)));
}

static Tensor *separable(LayerCall *c) {
    Space s;
    if (!enter_conv(c, &s)) return c->x;
    if (s.channels_first && call_is_tfjs(c) && config_flag(c, "use_bias", true))
        return builder_fail(c->b, "with channels first, tfjs adds its bias along another axis");
    Space point = {s.axes,
                   {1, 1, 1},
                   {1, 1, 1},
                   {1, 1, 1},
                   .x = convolve(c, &s, depthwise_kernel(c, &s), NULL, shape_last(s.x->shape))};
    int32_t filters = config_size(c, "filters");
    Tensor *kernel = call_weight(c, "pointwise_kernel",
                                 kernel_shape(&point, shape_last(point.x->shape), filters));
    return finish(c, &s, convolve(c, &point, kernel, bias_of(c, filters), 1));
}

/* A transposed convolution crops what the convolution from its output to its input would pad. */
static void read_cropping(LayerCall *c, Space *s) {
    int32_t extra[3] = {-1, -1, -1};
    config_sizes(c, "output_padding", s->axes, 0, extra);
    if (s->padding == PADDING_CAUSAL) argument_refuse(c, call_option(c, "padding"));
    for (int k = 0; k < s->axes; k++) {
        int64_t span = span_of(s, k), stride = s->stride[k], total;
        if (s->padding == PADDING_VALID)
            total = extra[k] < 0 ? MIN(span - stride, 0) : -extra[k];
        else
            total = extra[k] < 0 ? span - stride : span - span % 2 - extra[k];
        s->before[k] = saturate_i32(MAX(total, 0) / 2);
        s->after[k] = saturate_i32(total - s->before[k]);
    }
}

static Tensor *conv_transpose_volume(Builder *b, const Space *s, Tensor *weights, Tensor *bias,
                                     Attributes attributes) {
    Tensor *sum = NULL;
    for (int32_t tap = 0; !tap || (tap < s->size[0] && !builder_failed(b)); tap++) {
        Tensor *y = build_conv_transpose(b, as_images(b, s->x), depth_tap(b, weights, tap), NULL,
                                         attributes);
        y = pad_axis(b, build_expand_dims(b, y, 1), 1, 0, s->stride[0] - 1);
        y = as_volume(b, as_images(b, y), s->x->shape.dim[0]);
        int64_t shift = (int64_t)tap * s->dilation[0];
        y = pad_axis(b, y, 1, shift - s->before[0],
                     span_of(s, 0) - shift - s->stride[0] - s->after[0]);
        sum = tap ? build_add(b, sum, y) : y;
    }
    return bias ? build_add(b, sum, bias) : sum;
}

static Tensor *conv_transpose(LayerCall *c) {
    Space s;
    if (!enter_conv(c, &s)) return c->x;
    read_cropping(c, &s);
    refuse_groups(c);
    int32_t filters = config_size(c, "filters");
    Tensor *kernel = call_weight(c, "kernel", kernel_shape(&s, filters, shape_last(s.x->shape)));
    Tensor *weights = build_move_axis(c->b, kernel, -2, 0), *bias = bias_of(c, filters);
    Attributes attributes = {
        .conv = {.window = window_from(&s, s.axes == 3, MIN(s.axes, 2)), .groups = 1}};
    call_count(c, s.x, size_mul(area_of(&s), filters));
    return finish(c, &s,
                  s.axes == 3 ? conv_transpose_volume(c->b, &s, weights, bias, attributes)
                              : build_conv_transpose(c->b, s.x, weights, bias, attributes));
}

static Tensor *pool(LayerCall *c, PoolKind kind) {
    Builder *b = c->b;
    Space s;
    if (!enter(c, &s)) return c->x;
    for (int k = 0; k < s.axes; k++) s.size[k] = 2;
    config_sizes(c, "pool_size", s.axes, 1, s.size);
    memcpy(s.stride, s.size, sizeof s.size);
    config_sizes(c, "strides", s.axes, 1, s.stride);
    read_padding(c, &s);
    if (s.padding == PADDING_CAUSAL) return argument_refuse(c, call_option(c, "padding"));
    Attributes attributes = {
        .pool = {.kind = kind, .window = window_from(&s, s.axes == 3, MIN(s.axes, 2))}};
    Tensor *y = build_pool(b, s.axes == 3 ? as_images(b, s.x) : s.x, attributes);
    if (s.axes == 3) {
        Shape image = y->shape;
        int32_t batch = s.x->shape.dim[0];
        attributes.pool.window = window_from(&s, 0, 1);
        y = build_pool(b, build_reshape(b, y, SHAPE(batch, s.x->shape.dim[1], -1)), attributes);
        y = build_reshape(b, y, SHAPE(batch, -1, image.dim[1], image.dim[2], image.dim[3]));
    }
    call_count(c, y, area_of(&s));
    return leave(c, &s, y);
}

static Tensor *max_pool(LayerCall *c) {
    Type type = c->inputs.items[0].tensor->type;
    if (type_size(type) > 2) call_refuse_integers(c);
    return build_cast(c->b, pool(c, POOL_MAX), type);
}

static Tensor *average_pool(LayerCall *c) {
    return pool(c, POOL_AVERAGE);
}

static Tensor *global_pool(LayerCall *c, ReduceKind kind) {
    Builder *b = c->b;
    Space s;
    if (!enter(c, &s)) return c->x;
    unsigned axes = ((1u << s.axes) - 1) << 1;
    bool keeps = config_flag(c, "keepdims", false),
         is_masked = kind == REDUCE_MEAN && s.axes == 1 && !call_is_tfjs(c);
    Tensor *mask = is_masked ? call_weights_mask(c, 1, "mask", c->inputs.items[0].mask) : NULL, *y;
    /* Keras 2 truncates the mean of integers, and takes the numbers in a mask for weights. */
    if (mask || (kind == REDUCE_MEAN && (call_is_keras3(c) || call_is_tfjs(c))))
        s.x = build_cast(b, s.x, TYPE_F32);
    if (mask && call_is_keras3(c)) mask = build_cast(b, mask, TYPE_BOOL);
    call_check_step_mask(c, mask, s.x);
    call_count(c, s.x, 1);
    if (mask) {
        mask = build_cast(b, keras_mask_for(b, mask, s.x), TYPE_F32);
        y = build_reduce(b, REDUCE_SUM, build_mul(b, s.x, mask), axes, keeps);
        y = build_div(b, y, build_reduce(b, REDUCE_SUM, mask, axes, keeps));
    } else {
        y = build_reduce(b, kind, s.x, axes, keeps);
    }
    return keeps ? leave(c, &s, y) : y;
}

static Tensor *global_max_pool(LayerCall *c) {
    return global_pool(c, REDUCE_MAX);
}

static Tensor *global_average_pool(LayerCall *c) {
    return global_pool(c, REDUCE_MEAN);
}

const LayerKind keras_spatial_layers[] = {
    {"Conv1D", conv, 1, 0},
    {"Conv2D", conv, 2, 0},
    {"Conv3D", conv, 3, 0},
    {"DepthwiseConv1D", depthwise, 1, 0},
    {"DepthwiseConv2D", depthwise, 2, 0},
    {"SeparableConv1D", separable, 1, 0},
    {"SeparableConv2D", separable, 2, 0},
    {"Conv1DTranspose", conv_transpose, 1, 0},
    {"Conv2DTranspose", conv_transpose, 2, 0},
    {"Conv3DTranspose", conv_transpose, 3, 0},
    {"MaxPooling1D", max_pool, 1, 0},
    {"MaxPooling2D", max_pool, 2, 0},
    {"MaxPooling3D", max_pool, 3, 0},
    {"AveragePooling1D", average_pool, 1, 0},
    {"AveragePooling2D", average_pool, 2, 0},
    {"AveragePooling3D", average_pool, 3, 0},
    {"GlobalMaxPooling1D", global_max_pool, 1, KEEPS_TYPE},
    {"GlobalMaxPooling2D", global_max_pool, 2, KEEPS_TYPE},
    {"GlobalMaxPooling3D", global_max_pool, 3, KEEPS_TYPE},
    {"GlobalAveragePooling1D", global_average_pool, 1, KEEPS_TYPE},
    {"GlobalAveragePooling2D", global_average_pool, 2, KEEPS_TYPE},
    {"GlobalAveragePooling3D", global_average_pool, 3, KEEPS_TYPE},
    {0},
};
