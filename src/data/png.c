/* libpng's simplified interface would apply gamma and blend alpha. Training pipelines do neither.
 */
#include "data/image.h"

#include "base/text.h"

#include <png.h>
#include <setjmp.h>
#include <string.h>

typedef struct {
    png_structp png;
    png_infop info;
    Bytes rest;
    jmp_buf escape;
    Error *error;
} Decoder;

bool png_is_at_start(Bytes bytes) {
    return bytes.size >= 8 && memcmp(bytes.data, "\x89PNG\r\n\x1a\n", 8) == 0;
}

static void on_error(png_structp png, png_const_charp message) {
    Decoder *d = png_get_error_ptr(png);
    error_set(d->error, "cannot read the PNG image: %s\n  save or copy it again", message);
    longjmp(d->escape, 1);
}

/* Warnings are about chunks that do not change a pixel. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep data, size_t size) {
    Decoder *d = png_get_io_ptr(png);
    if (size > d->rest.size) on_error(png, "the file is cut short");
    memcpy(data, d->rest.data, size);
    d->rest = (Bytes){d->rest.data + size, d->rest.size - size};
}

static void release(void *decoder) {
    Decoder *d = decoder;
    png_destroy_read_struct(&d->png, &d->info, NULL);
}

/* The chunk may follow the pixels, and lacks the mark that a JPEG's starts with. */
static int read_orientation(Region *region, Decoder *d) {
    png_uint_32 size;
    png_bytep chunk;
    png_read_end(d->png, d->info);
    if (!png_get_eXIf_1(d->png, d->info, &size, &chunk)) return 1;
    Text exif = text_new(region);
    text_append(&exif, "Exif\0", 6);
    text_append(&exif, chunk, size);
    return image_orientation((Bytes){(const uint8_t *)exif.data, exif.length});
}

static bool decode(Region *region, Decoder *d, Image *image) {
    png_set_read_fn(d->png, d, on_read);
    png_read_info(d->png, d->info);
    png_set_expand(d->png);
    png_set_gray_to_rgb(d->png);
    png_set_add_alpha(d->png, 0xffff, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(d->png);
    png_read_update_info(d->png, d->info);
    if (!image_allocate(region, image, png_get_image_width(d->png, d->info),
                        png_get_image_height(d->png, d->info),
                        png_get_bit_depth(d->png, d->info) / 8, d->error))
        return false;
    size_t pitch = png_get_rowbytes(d->png, d->info);
    while (passes--)
        for (size_t y = 0; y < (size_t)image->height; y++)
            png_read_row(d->png, image->pixels + y * pitch, NULL);
    image->orientation = read_orientation(region, d);
    return true;
}

bool image_from_png(Region *region, Bytes bytes, Image *image, Error *error) {
    Decoder *d = NEW(region, Decoder);
    *d = (Decoder){.rest = bytes, .error = error};
    region_defer(region, release, d);
    if (setjmp(d->escape)) return false;
    d->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, d, on_error, on_warning);
    d->info = png_create_info_struct(d->png);
    if (!d->info) region_exhausted(region);
    return decode(region, d, image);
}
