/* libpng's simplified interface would apply gamma and blend alpha. Training pipelines do neither.
 */
#include "base/library.h"
#include "data/image.h"

#include <png.h>
#include <setjmp.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(png_destroy_read_struct) X(png_set_read_fn) X(png_read_info) X(png_set_expand) \
    X(png_set_gray_to_rgb) X(png_set_add_alpha) X(png_set_interlace_handling) \
    X(png_read_update_info) X(png_get_image_width) X(png_get_image_height) X(png_get_bit_depth) \
    X(png_get_rowbytes) X(png_read_row) X(png_create_read_struct) X(png_create_info_struct)
/* clang-format on */

typedef struct {
    FUNCTIONS(LIBRARY_MEMBER)
    png_structp png;
    png_infop info;
    Bytes rest;
    jmp_buf escape;
    Error *error;
} Decoder;

/* A callback could ask libpng for its decoder only through a function that the decoder holds. */
static _Thread_local Decoder *at_work;

bool png_is_at_start(Bytes bytes) {
    return bytes.size >= 8 && memcmp(bytes.data, "\x89PNG\r\n\x1a\n", 8) == 0;
}

static void on_error(png_structp png, png_const_charp message) {
    (void)png;
    error_set(at_work->error, "cannot read the PNG image: %s\n  save or copy it again", message);
    longjmp(at_work->escape, 1);
}

/* Warnings are about chunks that do not change a pixel. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep data, size_t size) {
    Decoder *d = at_work;
    if (size > d->rest.size) on_error(png, "the file is cut short");
    memcpy(data, d->rest.data, size);
    d->rest = (Bytes){d->rest.data + size, d->rest.size - size};
}

static void release(void *decoder) {
    Decoder *d = decoder;
    d->png_destroy_read_struct(&d->png, &d->info, NULL);
}

static bool decode(Region *region, Decoder *d, Image *image) {
    d->png_set_read_fn(d->png, NULL, on_read);
    d->png_read_info(d->png, d->info);
    d->png_set_expand(d->png);
    d->png_set_gray_to_rgb(d->png);
    d->png_set_add_alpha(d->png, 0xffff, PNG_FILLER_AFTER);
    int passes = d->png_set_interlace_handling(d->png);
    d->png_read_update_info(d->png, d->info);
    if (!image_allocate(region, image, d->png_get_image_width(d->png, d->info),
                        d->png_get_image_height(d->png, d->info),
                        d->png_get_bit_depth(d->png, d->info) / 8, d->error))
        return false;
    size_t pitch = d->png_get_rowbytes(d->png, d->info);
    while (passes--)
        for (size_t y = 0; y < (size_t)image->height; y++)
            d->png_read_row(d->png, image->pixels + y * pitch, NULL);
    return true;
}

bool image_from_png(Region *region, Bytes bytes, Image *image, Error *error) {
    Decoder *d = NEW(region, Decoder);
    *d = (Decoder){.rest = bytes, .error = error};
    typedef Decoder Self;
    static const LibrarySymbol symbols[] = {FUNCTIONS(LIBRARY_SYMBOL){0}};
    if (!library_open((Library){LIBPNG_SONAME, "libpng", "reads PNG images", symbols}, d, error))
        return false;
    region_defer(region, release, d);
    at_work = d;
    if (setjmp(d->escape)) return false;
    d->png = d->png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    d->info = d->png_create_info_struct(d->png);
    if (!d->info) region_exhausted(region);
    return decode(region, d, image);
}
