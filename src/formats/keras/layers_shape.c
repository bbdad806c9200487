/* Layers that move data, or resample it. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"

#include <string.h>

static Tensor *flatten(LayerCall *c) {
    Tensor *x = c->x;
    if (config_channels_first(c) && x->shape.rank > 1) x = build_move_axis(c->b, x, 1, -1);
    return build_reshape(c->b, x, SHAPE(x->shape.dim[0], -1));
}

/* The list under `option`, after an entry for the batch. tfjs writes null for -1. */
static Shape after_batch(LayerCall *c, const char *option, int32_t batch) {
    const Argument *argument = call_option(c, option);
    Shape shape = SHAPE(batch);
    if (!argument || !argument->is_list || argument->count >= LIMIT_RANK) {
        argument_refuse(c, argument);
        return shape;
    }
    for (const Argument *item = argument->items; shape.rank <= argument->count; item++)
        shape.dim[shape.rank++] =
            json_is_null(item->json) ? -1 : saturate_i32(argument_int(c, item, 1));
    return shape;
}

static Tensor *reshape(LayerCall *c) {
    return build_reshape(c->b, c->x, after_batch(c, "target_shape", c->x->shape.dim[0]));
}

static Tensor *permute(LayerCall *c) {
    Shape order = after_batch(c, "dims", 0);
    c->row->macc += tensor_count(c->x) / 2;
    return build_transpose(c->b, c->x, order.dim, order.rank);
}

static Tensor *repeat_vector(LayerCall *c) {
    if (!call_has_rank(c, c->x, 2)) return c->x;
    return build_tile(c->b, build_expand_dims(c->b, c->x, 1), 1, config_size(c, "n"));
}

static Tensor *pad_or_crop(LayerCall *c, const char *option, int32_t sign) {
    int32_t amounts[6] = {0}, before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    int first = 1 + config_channels_first(c);
    config_sizes(c, option, 2 * c->variant, 0, amounts);
    for (int k = 0; k < 2 * c->variant; k++)
        (k % 2 ? after : before)[first + k / 2] = sign * amounts[k];
    if (!call_has_rank(c, c->x, c->variant + 2)) return c->x;
    return build_pad(c->b, c->x, before, after, PAD_CONSTANT, 0);
}

static Tensor *zero_padding(LayerCall *c) {
    return pad_or_crop(c, "padding", 1);
}

static Tensor *cropping(LayerCall *c) {
    return pad_or_crop(c, "cropping", -1);
}

Tensor *keras_resize(LayerCall *c, Tensor *x, const char *method, int64_t height, int64_t width,
                     bool keeps_type) {
    bool is_nearest = config_choice(c, method, "bilinear|nearest");
    Type type = keeps_type ? c->inputs.items[0].tensor->type : TYPE_F32;
    x = build_resize(c->b, x, is_nearest ? RESIZE_NEAREST : RESIZE_LINEAR, height, width,
                     SAMPLE_HALF_PIXEL);
    if (type == TYPE_F32) return x;
    if (type == TYPE_BOOL || type_size(type) > 2) call_refuse_integers(c);
    return build_cast(c->b, build_unary(c->b, UNARY_ROUND, x), type);
}

static Tensor *up_sampling(LayerCall *c) {
    int32_t times[3] = {2, 2, 2};
    bool is_first = config_channels_first(c);
    config_sizes(c, "size", c->variant, 1, times);
    if (!call_has_rank(c, c->x, c->variant + 2)) return c->x;
    Tensor *x = is_first ? build_move_axis(c->b, c->x, 1, -1) : c->x;
    bool is_linear = c->variant == 2 && config_choice(c, "interpolation", "nearest|bilinear");
    if (is_linear && call_is_keras3(c)) call_refuse_integers(c);
    if (is_linear || (c->variant == 2 && x->type == TYPE_F32)) {
        x = build_resize(c->b, build_cast(c->b, x, TYPE_F32),
                         is_linear ? RESIZE_LINEAR : RESIZE_NEAREST,
                         (int64_t)x->shape.dim[1] * times[0], (int64_t)x->shape.dim[2] * times[1],
                         is_linear && call_is_tfjs(c) ? SAMPLE_ASYMMETRIC : SAMPLE_HALF_PIXEL);
    } else {
        for (int k = 0; k < c->variant; k++) x = build_repeat(c->b, x, 1 + k, times[k]);
    }
    return is_first ? build_move_axis(c->b, x, -1, 1) : x;
}

static Tensor *crop_centre(Builder *b, Tensor *x, int64_t height, int64_t width) {
    x = build_slice(b, x, 1, (x->shape.dim[1] - height) / 2, height, 1);
    return build_slice(b, x, 2, (x->shape.dim[2] - width) / 2, width, 1);
}

/* The largest middle part that has the proportions of the target. */
static Tensor *crop_to_aspect(Builder *b, Tensor *x, int64_t height, int64_t width) {
    int64_t rows = x->shape.dim[1], columns = x->shape.dim[2];
    return crop_centre(b, x, MIN(rows, MAX(columns * height / width, 1)),
                       MIN(columns, MAX(rows * width / height, 1)));
}

enum { FIT_RESIZE, FIT_CROP };

static Tensor *fit_image(LayerCall *c) {
    bool is_first = config_channels_first(c);
    int32_t height = config_size(c, "height"), width = config_size(c, "width");
    if (!call_has_rank(c, c->x, 4)) return c->x;
    Tensor *x = is_first ? build_move_axis(c->b, c->x, 1, -1) : c->x;
    if (call_is_tfjs(c))
        return builder_fail(c->b,
                            "tfjs samples it otherwise than Keras; use Cropping2D or UpSampling2D");
    config_refuse(c, "pad_to_aspect_ratio|antialias");
    config_ignore(c, "fill_mode|fill_value");
    if (c->variant == FIT_CROP && height <= x->shape.dim[1] && width <= x->shape.dim[2]) {
        x = crop_centre(c->b, x, height, width);
    } else {
        if (config_flag(c, "crop_to_aspect_ratio", c->variant == FIT_CROP))
            x = crop_to_aspect(c->b, x, height, width);
        x = keras_resize(c, x, "interpolation", height, width,
                         c->variant == FIT_RESIZE && call_is_keras3(c));
    }
    return is_first ? build_move_axis(c->b, x, -1, 1) : x;
}

/* Outside training, Keras 2 resizes the middle part. Keras 3 leaves the image as it is. */
static Tensor *random_crop(LayerCall *c) {
    const KerasSource *source = c->reader->source;
    bool is_first = config_channels_first(c);
    int32_t height = config_size(c, "height"), width = config_size(c, "width");
    config_ignore(c, "bounding_box_format");
    call_refuse_random(c);
    call_leave_out(c, "the random place of its crop");
    if (!call_has_rank(c, c->x, 4)) return c->x;
    if (!call_is_keras3(c))
        return keras_resize(c, crop_to_aspect(c->b, c->x, height, width), "interpolation", height,
                            width, false);
    const int32_t *sides = c->x->shape.dim + 1 + is_first;
    if (source->minor_version < 8 && (sides[0] != height || sides[1] != width))
        return builder_fail(c->b, "it is not supported from Keras 3.0 to 3.7; use CenterCrop");
    return c->x;
}

const LayerKind keras_shape_layers[] = {
    {"Flatten", flatten, 0, KEEPS_TYPE},
    {"Reshape", reshape, 0, KEEPS_TYPE},
    {"Permute", permute, 0, KEEPS_TYPE},
    {"RepeatVector", repeat_vector, 0, KEEPS_TYPE},
    {"ZeroPadding1D", zero_padding, 1, KEEPS_TYPE},
    {"ZeroPadding2D", zero_padding, 2, KEEPS_TYPE},
    {"ZeroPadding3D", zero_padding, 3, KEEPS_TYPE},
    {"Cropping1D", cropping, 1, KEEPS_TYPE},
    {"Cropping2D", cropping, 2, KEEPS_TYPE},
    {"Cropping3D", cropping, 3, KEEPS_TYPE},
    {"UpSampling1D", up_sampling, 1, KEEPS_TYPE},
    {"UpSampling2D", up_sampling, 2, KEEPS_TYPE},
    {"UpSampling3D", up_sampling, 3, KEEPS_TYPE},
    {"Resizing", fit_image, FIT_RESIZE, 0},
    {"CenterCrop", fit_image, FIT_CROP, 0},
    {"RandomCrop", random_crop, 0, 0},
    {0},
};
