/* Finds the pictures in a folder. One of a kind that cannot be read is listed too: it is an error,
 * and not a sample fewer. */
#include "data/image.h"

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

/* Hidden folders are other programs' caches, and macOS gives its hidden notes on a picture the
 * picture's own ending. */
static bool list_images(Region *region, const char *folder, int depth, Strings *paths,
                        Error *error) {
    Strings names;
    if (depth > DEEPEST_FOLDER)
        return FAIL(error, "%s: lies more than the limit of %d folders deep", folder,
                    DEEPEST_FOLDER);
    if (!folder_list(region, folder, &names, error)) return false;
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(region, folder, names.items[i]);
        bool is_hidden = names.items[i][0] == '.';
        uint8_t start[SIGNATURE_BYTES];
        if (path_is_folder(path)) {
            if (!is_hidden && !list_images(region, path, depth + 1, paths, error)) return false;
        } else if ((!is_hidden && image_is_named(path)) ||
                   has_signature((Bytes){start, file_peek(path, start, sizeof start)})) {
            LIST_PUSH(region, *paths, path);
        }
    }
    return true;
}

bool images_list(Region *region, const char *folder, Strings *paths, Error *error) {
    *paths = (Strings){0};
    return list_images(region, folder, 0, paths, error) &&
           (paths->count ||
            FAIL(error, "%s: the folder holds no images\n  put .png or .jpg files in it", folder));
}
