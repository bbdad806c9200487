/* Resizing uses a triangle filter that widens when the picture shrinks, so every pixel counts. This
 * is Pillow's BILINEAR, and TensorFlow's bilinear with antialias. */
#include "data/image.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "data/array.h"

#include <inttypes.h>
#include <libexif/exif-data.h>
#include <math.h>

typedef struct {
    int32_t height, width, channels;
    bool planar;
} Frame;

/* The source positions [first, first + count) that make one position of the result. */
typedef struct {
    int32_t first, count;
    float *weights;
} Filter;

bool image_allocate(Region *region, Image *image, int64_t width, int64_t height, int depth,
                    Error *error) {
    if (size_mul(width, height) > LIMIT_IMAGE_PIXELS)
        return FAIL(error,
                    "the image is %" PRId64 "x%" PRId64 ", past the limit of %s pixels\n  scale it "
                    "down first",
                    width, height, with_commas(region, LIMIT_IMAGE_PIXELS));
    *image = (Image){(int32_t)width, (int32_t)height, depth,
                     region_alloc(region, (size_t)(width * height), 4 * (size_t)depth), 1};
    return true;
}

int image_orientation(Bytes bytes) {
    ExifData *exif = exif_data_new_from_data(bytes.data, (unsigned)bytes.size);
    if (!exif) return 1;
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int value = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                    ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                    : 1;
    exif_data_unref(exif);
    return value >= 1 && value <= 8 ? value : 1;
}

static bool is_channel_count(int32_t size) {
    return size == 1 || size == 3 || size == 4;
}

static bool find_frame(Shape shape, int32_t height, int32_t width, Frame *frame) {
    int32_t dim[LIMIT_RANK];
    int rank = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] > 1) dim[rank++] = shape.dim[axis];
    if (rank == 3 && is_channel_count(dim[2])) {
        *frame = (Frame){dim[0], dim[1], dim[2], false};
    } else if (rank == 3 && is_channel_count(dim[0])) {
        *frame = (Frame){dim[1], dim[2], dim[0], true};
    } else if (rank == 2 && !(shape.rank > 2 && shape_last(shape) > 1 && dim[1] <= 4)) {
        *frame = (Frame){dim[0], dim[1], 1, false};
    } else {
        /* A flat input does not tell its size, so the picture must have it already. */
        int64_t count = shape_count(shape), pixels = (int64_t)height * width;
        *frame = (Frame){height, width, (int32_t)(count / pixels), false};
        return rank <= 2 && count % pixels == 0 && is_channel_count(frame->channels);
    }
    return true;
}

static Filter *make_filters(Region *region, int32_t from, int32_t to) {
    Filter *filters = NEW_ARRAY(region, Filter, to);
    double step = (double)from / to, radius = fmax(step, 1);
    for (int32_t i = 0; i < to; i++) {
        double centre = (i + 0.5) * step, sum = 0;
        Filter *f = &filters[i];
        f->first = (int32_t)fmax(centre - radius + 0.5, 0);
        f->count = (int32_t)fmin(centre + radius + 0.5, from) - f->first;
        f->weights = NEW_ARRAY(region, float, f->count);
        for (int32_t k = 0; k < f->count; k++)
            sum += f->weights[k] = (float)fmax(1 - fabs(f->first + k + 0.5 - centre) / radius, 0);
        for (int32_t k = 0; k < f->count; k++) f->weights[k] = (float)(f->weights[k] / sum);
    }
    return filters;
}

static Filter *make_tfjs_filters(Region *region, int32_t from, int32_t to) {
    Filter *filters = NEW_ARRAY(region, Filter, to);
    for (int32_t i = 0; i < to; i++) {
        double place = (double)from / to * i;
        int32_t first = (int32_t)place;
        float next = first + 1 < from ? (float)(place - first) : 0, weights[] = {1 - next, next};
        filters[i] = (Filter){first, 1 + (next > 0), region_copy(region, weights, sizeof weights)};
    }
    return filters;
}

/* Adds the pixel at (y, x) of the upright picture, from 0 to 255. */
static void add_pixel(const Image *image, int32_t y, int32_t x, double weight, double sum[4]) {
    int turn = image->orientation;
    int64_t row = turn > 4 ? x : y, column = turn > 4 ? y : x;
    if (turn == 3 || turn == 4 || turn == 6 || turn == 7) row = image->height - 1 - row;
    if (turn == 2 || turn == 3 || turn == 7 || turn == 8) column = image->width - 1 - column;
    const uint8_t *at = image->pixels + (row * image->width + column) * 4 * image->depth;
    for (int c = 0; c < 4; c++, at += image->depth)
        sum[c] += weight * (image->depth == 1 ? at[0] : (at[0] << 8 | at[1]) / 257.0);
}

static double channel_of(const double pixel[4], int channels, bool bgr, int c) {
    if (channels > 1) return pixel[bgr && c < 3 ? 2 - c : c];
    return (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000;
}

static double stored_value(const SampleFormat *format, double pixel, int c) {
    if (!format->has_pixel_map) return round(pixel) + (double)type_info(format->type)->lowest;
    double real = pixel * format->gain[c] + format->offset[c];
    return format->type == TYPE_F32 ? real : format_quantize(format, real);
}

bool image_sample(Region *region, const Image *image, const SampleFormat *format, void *sample,
                  Error *error) {
    bool sideways = image->orientation > 4;
    int32_t height = sideways ? image->width : image->height;
    int32_t width = sideways ? image->height : image->width;
    Frame frame;
    if (!find_frame(format->shape, height, width, &frame))
        return FAIL(error,
                    "is an image of %dx%d, but %s is %s, which has no height, width and 1, 3 or 4 "
                    "channels\n  give the data as a .npy file",
                    width, height, format->name, shape_text(region, format->shape));
    if (!format->has_pixel_map && format->type != TYPE_I8 && format->type != TYPE_U8)
        return FAIL(error,
                    "the model does not say what range of pixel values %s takes\n  give what 0 and "
                    "255 become, for example: --input-range 0,1 or --input-range -1,1\n"
                    "  or give --input-mean and --input-std",
                    format->name);
    if (format->mapped_channels > 1 && format->mapped_channels != frame.channels)
        return FAIL(error, "--input-mean or --input-std has %d numbers, and %s has %d channel%s",
                    format->mapped_channels, format->name, frame.channels,
                    frame.channels == 1 ? "" : "s");
    Filter *(*make)(Region *, int32_t, int32_t) =
        format->resizes_as_tfjs ? make_tfjs_filters : make_filters;
    const Filter *down = make(region, height, frame.height);
    const Filter *across = make(region, width, frame.width);
    int64_t pixels = (int64_t)frame.height * frame.width;
    for (int64_t i = 0; i < pixels; i++) {
        const Filter *fy = &down[i / frame.width], *fx = &across[i % frame.width];
        double pixel[4] = {0};
        for (int32_t y = 0; y < fy->count; y++)
            for (int32_t x = 0; x < fx->count; x++)
                add_pixel(image, fy->first + y, fx->first + x,
                          (double)fy->weights[y] * fx->weights[x], pixel);
        for (int c = 0; c < frame.channels; c++)
            element_set(format->type, sample,
                        frame.planar ? c * pixels + i : i * frame.channels + c,
                        stored_value(format, channel_of(pixel, frame.channels, format->bgr, c), c));
    }
    return true;
}
