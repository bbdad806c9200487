/* A picture or a sound of a kind that cannot be read is listed too: it is an error, and not a
 * sample fewer. */
#include "data/folder.h"

#include "data/image.h"
#include "data/sound.h"
#include "os/file.h"

#include <string.h>

enum { DEEPEST_FOLDER = 4, SIGNATURE_BYTES = 16 };

static bool has_signature(Bytes start) {
    static const struct {
        size_t at, size;
        const char *bytes;
    } others[] = {{0, 4, "GIF8"},     {8, 4, "WEBP"},    {0, 4, "II*\0"},    {0, 4, "MM\0*"},
                  {4, 7, "ftyphei"},  {4, 7, "ftypavi"}, {4, 8, "ftypmif1"}, {4, 4, "JXL "},
                  {0, 2, "\xFF\x0A"}, {4, 4, "jP  "},    {0, 4, "8BPS"},     {0, 4, "qoif"}};
    if (png_is_at_start(start) || jpeg_is_at_start(start)) return true;
    if (start.size < SIGNATURE_BYTES) return false;
    for (int i = 0; i < COUNT_OF(others); i++)
        if (memcmp(start.data + others[i].at, others[i].bytes, others[i].size) == 0) return true;
    return memcmp(start.data, "BM", 2) == 0 && memcmp(start.data + 6, "\0\0\0\0", 4) == 0;
}

bool image_is_named(const char *path) {
    return has_extension(path,
                         "png apng jpg jpeg jpe jfif bmp dib gif webp tif tiff heic heif avif "
                         "jxl jp2 ppm pgm pbm pnm tga ico svg exr hdr pcx dds sgi xcf dcm "
                         "dng cr2 cr3 nef arw orf rw2 raf");
}

/* FOLDER_KINDS for a file that holds no samples. */
static FolderKind kind_of(const char *path, bool is_hidden) {
    uint8_t bytes[SIGNATURE_BYTES];
    if (!is_hidden && image_is_named(path)) return FOLDER_IMAGES;
    if (!is_hidden && sound_is_named(path)) return FOLDER_SOUNDS;
    Bytes start = {bytes, file_peek(path, bytes, sizeof bytes)};
    if (has_signature(start)) return FOLDER_IMAGES;
    if (sound_is_at_start(start)) return FOLDER_SOUNDS;
    return !is_hidden && has_extension(path, "csv tsv") ? FOLDER_LOGS : FOLDER_KINDS;
}

/* Hidden folders are other programs' caches, and macOS gives its hidden notes on a picture the
 * picture's own ending. */
static bool list_files(Region *region, const char *folder, int depth, Strings by_kind[],
                       Error *error) {
    Strings names;
    if (depth > DEEPEST_FOLDER)
        return FAIL(error, "%s: lies more than the limit of %d folders deep", folder,
                    DEEPEST_FOLDER);
    if (!folder_list(region, folder, &names, error)) return false;
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(region, folder, names.items[i]);
        bool is_hidden = names.items[i][0] == '.';
        if (!path_is_folder(path)) {
            Strings *paths = &by_kind[kind_of(path, is_hidden)];
            LIST_PUSH(region, *paths, path);
        } else if (!is_hidden && !list_files(region, path, depth + 1, by_kind, error)) {
            return false;
        }
    }
    return true;
}

bool folder_samples(Region *region, const char *folder, FolderKind *kind, Strings *paths,
                    Error *error) {
    Strings by_kind[FOLDER_KINDS + 1] = {0};
    if (!list_files(region, folder, 0, by_kind, error)) return false;
    if (!by_kind[*kind].count) *kind = by_kind[FOLDER_IMAGES].count ? FOLDER_IMAGES : FOLDER_SOUNDS;
    *paths = by_kind[*kind];
    return paths->count ||
           FAIL(error, "%s: the folder holds no images or sounds\n  %s", folder,
                by_kind[FOLDER_LOGS].count ? "for its CSV logs, give --window"
                                           : "put .png, .jpg, .wav or .flac files in it");
}
