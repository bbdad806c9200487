/* Tells what kind of file a path is, and hands it to that kind's reader. */
#include "data/samples.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "codec/zip.h"
#include "data/classes.h"
#include "data/folder.h"
#include "data/image.h"
#include "data/labels.h"
#include "data/npy.h"
#include "data/recording.h"
#include "data/sound.h"
#include "os/file.h"

#include <string.h>
#include <strings.h>

typedef enum { KIND_RAW, KIND_NPY, KIND_NPZ, KIND_CSV, KIND_IMAGE, KIND_SOUND, KIND_OTHER } Kind;

bool has_extension(const char *path, const char *list) {
    const char *dot = strrchr(path, '.');
    size_t length = dot ? strlen(++dot) : 0;
    for (; length && *list; list += strspn(list, " ")) {
        size_t word = strcspn(list, " ");
        if (word == length && strncasecmp(list, dot, length) == 0) return true;
        list += word;
    }
    return false;
}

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
    if (sound_is_at_start(bytes) || sound_is_named(path)) return KIND_SOUND;
    if (has_extension(path, "raw bin")) return KIND_RAW;
    if (zip_is_at_start(bytes)) return KIND_NPZ;
    if (jpeg_is_at_start(bytes) || has_extension(path, "png jpg jpeg")) return KIND_IMAGE;
    if (image_is_named(path) ||
        has_extension(path, "h5 hdf5 mat pkl pt pb gz xls parquet json tflite onnx"))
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

static bool csv_read(Region *region, Bytes bytes, const SampleFormat *format, Array *array,
                     Error *error) {
    Table table;
    if (!table_read(region, bytes, 0, &table, error)) return false;
    if (format->is_output && format->names.count) {
        /* A space may be part of a class's name. */
        Table unsplit;
        if (table.separator == ' ' && table_read(region, bytes, ',', &unsplit, &(Error){0}) &&
            table_classes(region, &unsplit, format, array, &(Error){0}))
            return true;
        if (table_classes(region, &table, format, array, error)) return true;
    }
    return !error->failed && table_numbers(region, &table, format, array, error);
}

static bool read_array(Region *region, Kind kind, Bytes bytes, const SampleFormat *format,
                       Array *array, Error *error) {
    if (!bytes.size) return FAIL(error, "is empty\n  give at least one sample");
    switch (kind) {
    case KIND_RAW: return raw_read(region, bytes, format, array, error);
    case KIND_NPY: return npy_read(region, bytes, array, error);
    case KIND_NPZ: return npz_read(region, bytes, format, array, error);
    case KIND_CSV: return csv_read(region, bytes, format, array, error);
    default:
        return FAIL(error, "is not a kind of file that can be read here\n  convert it to %s",
                    format->is_output ? ".npy or CSV" : ".npy, CSV, PNG, JPEG, WAV or FLAC");
    }
}

static bool in_file(const char *path, Error *error) {
    error_prefix(error, "%s", path);
    return false;
}

static bool open_labelled(Region *region, Bytes bytes, const SampleFormat *format, Array *array,
                          Table *labels, Error *error) {
    Table table;
    return table_read(region, bytes, 0, &table, error) &&
           table_labelled(region, &table, format, array, labels, error) &&
           (array->dim[1] == shape_count(format->shape) || array_is_log(array, format) ||
            FAIL(error,
                 "has %lld columns beside the labels, and %s takes %lld values\n  name its columns "
                 "with --columns, or cut a log into samples with --window",
                 (long long)array->dim[1], format->name, (long long)shape_count(format->shape)));
}

static bool open_array(Region *region, Kind kind, Bytes bytes, SampleSource *source, Error *error) {
    const SampleFormat *format = &source->format;
    Array *array = NEW(region, Array);
    Table *labels = format->recording.label_column && kind == KIND_CSV ? NEW(region, Table) : NULL;
    if (labels ? !open_labelled(region, bytes, format, array, labels, error)
               : !read_array(region, kind, bytes, format, array, error))
        return false;
    source->labels = labels;
    if (!array_is_log(array, format)) {
        source->array = array;
        return array_fit(region, array, format, error);
    }
    Recording *recording = NEW(region, Recording);
    source->recording = recording;
    return recording_add_log(region, recording, source->path, array, labels, format, error);
}

static bool open_file(Region *region, SampleSource *source, bool *is_table, Error *error) {
    Bytes bytes;
    if (!file_read(region, source->path, &bytes, error)) return false;
    Kind kind = kind_of(source->path, bytes);
    *is_table = kind == KIND_CSV;
    if (kind == KIND_IMAGE) {
        LIST_PUSH(region, source->images, source->path);
        source->image = bytes;
        return true;
    }
    if (kind != KIND_SOUND)
        return open_array(region, kind, bytes, source, error) || in_file(source->path, error);
    Recording *recording = NEW(region, Recording);
    source->recording = recording;
    return recording_add_sound(region, recording, source->path, bytes, &source->format, false,
                               error) ||
           in_file(source->path, error);
}

static bool add_recorded(Region *region, Recording *recording, FolderKind kind, const char *path,
                         const SampleFormat *format, Error *error) {
    Region *scope = region_child(region);
    Bytes bytes;
    Array log;
    if (!file_read(scope, path, &bytes, error)) return false;
    bool ok = kind == FOLDER_SOUNDS
                  ? recording_add_sound(region, recording, path, bytes, format, true, error)
                  : read_array(region, KIND_CSV, bytes, format, &log, error) &&
                        recording_add_log(region, recording, path, &log, NULL, format, error);
    region_free(scope);
    return ok || in_file(path, error);
}

static FolderKind preferred_kind(const SampleFormat *format) {
    const RecordingOptions *options = &format->recording;
    if (options->window || options->columns.count) return FOLDER_LOGS;
    return format->sample_rate > 0 || options->rate > 0 ? FOLDER_SOUNDS : FOLDER_IMAGES;
}

static bool open_folder(Region *region, SampleSource *source, bool *is_table, Error *error) {
    FolderKind kind = preferred_kind(&source->format);
    Strings paths;
    if (!folder_samples(region, source->path, &kind, &paths, error)) return false;
    *is_table = kind == FOLDER_LOGS;
    if (kind == FOLDER_IMAGES) {
        source->images = paths;
        return true;
    }
    Recording *recording = NEW(region, Recording);
    source->recording = recording;
    for (int i = 0; i < paths.count; i++)
        if (!add_recorded(region, recording, kind, paths.items[i], &source->format, error))
            return false;
    return true;
}

/* A flag that has done nothing was given by mistake. */
static bool check_options(const SampleSource *source, bool is_table, Error *error) {
    const RecordingOptions *options = &source->format.recording;
    if (options->where_they_fit) return true;
    if (options->label_column && !source->labels)
        return FAIL(error, "is %s, and --label-column is for a CSV file",
                    path_is_folder(source->path) ? "a folder" : "no table");
    if (options->columns.count && !is_table)
        return FAIL(error, "is no table, and --columns is for a CSV file");
    return source->recording || source->format.window.rank || !(options->window || options->hop) ||
           FAIL(error, "is no sound and no log of [frames, channels], so --%s cannot cut it",
                options->window ? "window" : "hop");
}

bool samples_open(Region *region, const char *path, const SampleFormat *format,
                  SampleSource *source, Error *error) {
    *source = (SampleSource){.path = path, .format = *format};
    if (!shape_count(format->shape))
        return FAIL(error, "%s: %s has no elements, and takes no data", path, format->name);
    if (format->recording.columns.count) source->format.names = format->recording.columns;
    bool is_table;
    if (!(path_is_folder(path) ? open_folder : open_file)(region, source, &is_table, error))
        return false;
    source->count = source->recording ? source->recording->count
                    : source->array   ? array_count(source->array) / shape_count(format->shape)
                                      : source->images.count;
    return check_options(source, is_table, error) || in_file(path, error);
}

Strings samples_files(Region *region, const SampleSource *source) {
    if (!source->recording) return source->images;
    Strings files = {0};
    for (int64_t i = 0; i < source->count; i++)
        LIST_PUSH(region, files, recording_clip(source->recording, i)->path);
    return files;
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
    bool ok = source->recording ? recording_sample(scope, source->recording, &source->format, index,
                                                   sample, error)
              : source->array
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

bool samples_load(Region *region, const SampleSource *source, Samples *samples, Error *error) {
    int64_t bytes = shape_count(source->format.shape) * type_size(source->format.type);
    bool ok = allocate(region, source->path, source->count, bytes, samples, error);
    for (int64_t i = 0; ok && i < source->count; i++)
        ok = samples_get(region, source, i, (uint8_t *)samples->data + i * bytes, error);
    return ok;
}

bool samples_read(Region *region, const char *path, const SampleFormat *format, Samples *samples,
                  Error *error) {
    Region *scope = region_child(region);
    SampleSource source;
    bool ok = samples_open(scope, path, format, &source, error) &&
              samples_load(region, &source, samples, error);
    region_free(scope);
    return ok;
}

static bool folder_classes(Region *region, const char *path, Strings files,
                           const SampleFormat *format, Array *array, Error *error) {
    Strings names;
    if (!classes_of_files(region, path, files, &names, error)) return false;
    int unknown = classes_number(region, format->names, names, array);
    return unknown < 0 ||
           FAIL(
               error,
               "%s: the model has no class '%s'\n  name the subfolders after its labels, or give a "
               "file of class numbers",
               path, names.items[unknown]);
}

static bool open_expected(Region *region, const char *path, const SampleFormat *format,
                          Array *array, Error *error) {
    Strings files;
    if (path_is_folder(path))
        return folder_samples(region, path, &(FolderKind){FOLDER_IMAGES}, &files, error) &&
               folder_classes(region, path, files, format, array, error);
    Bytes bytes;
    return file_read(region, path, &bytes, error) &&
           (read_array(region, kind_of(path, bytes), bytes, format, array, error) ||
            in_file(path, error));
}

bool samples_hold_expected(Region *region, const char *path, const SampleFormat *format) {
    Region *scope = region_child(region);
    Bytes bytes;
    bool holds = has_extension(path, "npz") && file_read(scope, path, &bytes, &(Error){0}) &&
                 npz_names(scope, bytes, format);
    region_free(scope);
    return holds;
}

static bool fill_expected(Region *region, const char *path, Array *array,
                          const SampleFormat *format, int64_t count, Samples *samples,
                          bool *are_labels, Error *error) {
    int64_t size = shape_count(format->shape) * (int64_t)sizeof(float);
    return allocate(region, path, count, size, samples, error) &&
           (array_expected(region, array, format, *samples, are_labels, error) ||
            in_file(path, error));
}

bool samples_labelled(Region *region, const SampleSource *source, const SampleFormat *format,
                      Samples *samples, bool *are_labels, Error *error) {
    Array array;
    bool ok = source->labels ? labels_as_expected(region, source->labels, format, &array, error) ||
                                   in_file(source->path, error)
                             : folder_classes(region, source->path, samples_files(region, source),
                                              format, &array, error);
    return ok && fill_expected(region, source->path, &array, format, source->count, samples,
                               are_labels, error);
}

bool samples_read_expected(Region *region, const char *path, const SampleFormat *format,
                           int64_t count, Samples *samples, bool *are_labels, Error *error) {
    Region *scope = region_child(region);
    Array array;
    bool ok = open_expected(scope, path, format, &array, error) &&
              fill_expected(region, path, &array, format, count, samples, are_labels, error);
    region_free(scope);
    return ok;
}
