/* Tells what kind of file a path is, and hands it to that kind's reader. */
#include "data/samples.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "codec/zip.h"
#include "data/image.h"
#include "data/npy.h"
#include "data/table.h"
#include "os/file.h"

#include <string.h>
#include <strings.h>

typedef enum { KIND_RAW, KIND_NPY, KIND_NPZ, KIND_CSV, KIND_IMAGE, KIND_OTHER } Kind;

enum { DEEPEST_FOLDER = 4 };

static bool has_extension(const char *path, const char *list) {
    const char *dot = strrchr(path, '.');
    size_t length = dot ? strlen(++dot) : 0;
    for (; length && *list; list += strspn(list, " ")) {
        size_t word = strcspn(list, " ");
        if (word == length && strncasecmp(list, dot, length) == 0) return true;
        list += word;
    }
    return false;
}

static const char IMAGES[] = "png jpg jpeg";
static const char OTHER_IMAGES[] = "bmp gif webp tif tiff heic avif ppm pgm";

static bool is_text(Bytes bytes) {
    if (bytes.size >= 4 && memcmp(bytes.data, "\xFF\xFE", 2) == 0 && !bytes.data[3] &&
        bytes.data[2] >= ' ' && bytes.data[2] <= 'z')
        return true;
    size_t digits = 0;
    for (size_t i = 0; i < MIN(bytes.size, 1 << 16); i++) {
        uint8_t c = bytes.data[i];
        if (c < ' ' && c != '\t' && c != '\r' && c != '\n') return false;
        digits += c >= '0' && c <= '9';
    }
    return digits > 0;
}

/* Raw data can look like anything short, so the name counts where the content proves nothing. */
static Kind kind_of(const char *path, Bytes bytes) {
    if (npy_is_at_start(bytes)) return KIND_NPY;
    if (png_is_at_start(bytes)) return KIND_IMAGE;
    if (has_extension(path, "raw bin")) return KIND_RAW;
    if (zip_is_at_start(bytes)) return KIND_NPZ;
    if (jpeg_is_at_start(bytes) || has_extension(path, IMAGES)) return KIND_IMAGE;
    if (has_extension(path, OTHER_IMAGES) ||
        has_extension(path,
                      "wav mp3 flac ogg h5 hdf5 mat pkl pt pb gz xls parquet json tflite onnx"))
        return KIND_OTHER;
    if (has_extension(path, "npy")) return KIND_NPY;
    if (has_extension(path, "npz")) return KIND_NPZ;
    return has_extension(path, "csv tsv txt") || is_text(bytes) ? KIND_CSV : KIND_RAW;
}

static bool raw_read(Region *region, Bytes bytes, const SampleFormat *format, Array *array,
                     Error *error) {
    int64_t size = type_size(format->type), sample = size * shape_count(format->shape);
    if ((int64_t)bytes.size % sample)
        return FAIL(error,
                    "has %s bytes, but %s is %s%s, which is %s bytes a sample\n  give whole "
                    "samples of raw little-endian values, or a .npy, CSV, PNG or JPEG file",
                    with_commas(region, (int64_t)bytes.size), format->name, type_name(format->type),
                    shape_text(region, format->shape), with_commas(region, sample));
    *array = (Array){.encoding = encoding_of(format->type), .data = bytes.data, .rank = 1};
    array->dim[0] = (int64_t)bytes.size / size;
    array_lay_out(array, false);
    return true;
}

static bool read_array(Region *region, Kind kind, Bytes bytes, const SampleFormat *format,
                       Array *array, Error *error) {
    Table table;
    if (!bytes.size) return FAIL(error, "is empty\n  give at least one sample");
    switch (kind) {
    case KIND_RAW: return raw_read(region, bytes, format, array, error);
    case KIND_NPY: return npy_read(region, bytes, array, error);
    case KIND_NPZ: return npz_read(region, bytes, format, array, error);
    case KIND_CSV:
        return table_read(region, bytes, &table, error) &&
               table_numbers(region, &table, array, error);
    default:
        return FAIL(error, "is not a kind of file that can be read here\n  convert it to %s",
                    format->is_output ? ".npy or CSV" : ".npy, CSV, PNG or JPEG");
    }
}

/* A picture of another kind is listed too: it is an error, and not a sample fewer. */
static bool list_images(Region *region, const char *folder, int depth, Strings *paths,
                        Error *error) {
    Strings names;
    if (depth > DEEPEST_FOLDER)
        return FAIL(error, "%s: lies more than the limit of %d folders deep", folder,
                    DEEPEST_FOLDER);
    if (!folder_list(region, folder, &names, error)) return false;
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(region, folder, names.items[i]);
        if (path_is_folder(path)) {
            if (!list_images(region, path, depth + 1, paths, error)) return false;
        } else if (has_extension(path, IMAGES) || has_extension(path, OTHER_IMAGES)) {
            LIST_PUSH(region, *paths, path);
        }
    }
    return true;
}

static bool in_file(const char *path, Error *error) {
    error_prefix(error, "%s", path);
    return false;
}

bool samples_open(Region *region, const char *path, const SampleFormat *format,
                  SampleSource *source, Error *error) {
    *source = (SampleSource){.path = path, .format = *format};
    if (!shape_count(format->shape))
        return FAIL(error, "%s: %s has no elements, and takes no data", path, format->name);
    if (path_is_folder(path)) {
        if (!list_images(region, path, 0, &source->images, error)) return false;
        source->count = source->images.count;
        return source->count ||
               FAIL(error, "%s: the folder holds no images\n  put .png or .jpg files in it", path);
    }
    Bytes bytes;
    if (!file_read(region, path, &bytes, error)) return false;
    Kind kind = kind_of(path, bytes);
    if (kind == KIND_IMAGE) {
        LIST_PUSH(region, source->images, path);
        source->image = bytes;
        source->count = 1;
        return true;
    }
    Array *array = NEW(region, Array);
    if (!read_array(region, kind, bytes, format, array, error) ||
        !array_fit(region, array, format, error))
        return in_file(path, error);
    source->array = array;
    source->count = array_count(array) / shape_count(format->shape);
    return true;
}

static bool get_image(Region *region, const SampleSource *source, int64_t index, void *sample,
                      Error *error) {
    const char *path = source->images.items[index];
    Bytes bytes = source->image;
    Image image;
    if (!bytes.data && !file_read(region, path, &bytes, error)) return false;
    bool ok = png_is_at_start(bytes) ? image_from_png(region, bytes, &image, error)
              : jpeg_is_at_start(bytes)
                  ? image_from_jpeg(region, bytes, &image, error)
                  : FAIL(error, "is neither a PNG nor a JPEG image\n  convert it to one of them");
    return (ok && image_sample(region, &image, &source->format, sample, error)) ||
           in_file(path, error);
}

bool samples_get(Region *region, const SampleSource *source, int64_t index, void *sample,
                 Error *error) {
    Region *scope = region_child(region);
    bool ok = source->array
                  ? array_sample(scope, source->array, &source->format, index, sample, error) ||
                        in_file(source->path, error)
                  : get_image(scope, source, index, sample, error);
    region_free(scope);
    return ok;
}

static bool allocate(Region *region, const char *path, int64_t count, int64_t bytes,
                     Samples *samples, Error *error) {
    if (size_mul(count, bytes) > LIMIT_FILE_BYTES)
        return FAIL(error, "%s: its %s samples take more than the limit of %s bytes\n  give fewer",
                    path, with_commas(region, count), with_commas(region, LIMIT_FILE_BYTES));
    *samples = (Samples){region_alloc_aligned(region, (size_t)(count * bytes)), count};
    return true;
}

bool samples_read(Region *region, const char *path, const SampleFormat *format, Samples *samples,
                  Error *error) {
    Region *scope = region_child(region);
    SampleSource source;
    int64_t bytes = shape_count(format->shape) * type_size(format->type);
    bool ok = samples_open(scope, path, format, &source, error);
    ok = ok && allocate(region, path, source.count, bytes, samples, error);
    for (int64_t i = 0; ok && i < source.count; i++)
        ok = samples_get(scope, &source, i, (uint8_t *)samples->data + i * bytes, error);
    region_free(scope);
    return ok;
}

bool samples_hold_expected(Region *region, const char *path, const SampleFormat *format) {
    Region *scope = region_child(region);
    Error ignored = {0};
    Bytes bytes;
    bool holds = has_extension(path, "npz") && file_read(scope, path, &bytes, &ignored) &&
                 npz_names(scope, bytes, format);
    region_free(scope);
    return holds;
}

bool samples_read_expected(Region *region, const char *path, const SampleFormat *format,
                           int64_t count, Samples *samples, bool *are_labels, Error *error) {
    Region *scope = region_child(region);
    Bytes bytes;
    Array array;
    int64_t size = shape_count(format->shape) * (int64_t)sizeof(float);
    bool ok = file_read(scope, path, &bytes, error) &&
              allocate(region, path, count, size, samples, error) &&
              ((read_array(scope, kind_of(path, bytes), bytes, format, &array, error) &&
                array_expected(scope, &array, format, *samples, are_labels, error)) ||
               in_file(path, error));
    region_free(scope);
    return ok;
}
