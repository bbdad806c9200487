#include "base/library.h"
#include "data/image.h"

#include <libexif/exif-data.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

/* A small progressive file can ask for any number of passes over a large picture. */
enum { MOST_SCANS = 100 };

/* clang-format off */
#define JPEG_FUNCTIONS(X) \
    X(jpeg_destroy_decompress) X(jpeg_CreateDecompress) X(jpeg_mem_src) X(jpeg_save_markers) \
    X(jpeg_read_header) X(jpeg_start_decompress) X(jpeg_read_scanlines) X(jpeg_std_error)
#define EXIF_FUNCTIONS(X) \
    X(exif_data_new_from_data) X(exif_content_get_entry) X(exif_get_short) \
    X(exif_data_get_byte_order) X(exif_data_unref)
/* clang-format on */

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *error;
    JPEG_FUNCTIONS(LIBRARY_MEMBER)
    EXIF_FUNCTIONS(LIBRARY_MEMBER)
} Decoder;

bool jpeg_is_at_start(Bytes bytes) {
    return bytes.size >= 4 && memcmp(bytes.data, "\xFF\xD8\xFF", 3) == 0 && bytes.data[3] >= 0xC0;
}

static void on_error(j_common_ptr jpeg) {
    Decoder *d = (Decoder *)jpeg;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_set(d->error, "cannot read the JPEG image: %s\n  save or copy it again", message);
    longjmp(d->escape, 1);
}

/* After most warnings the library goes on with pixels that it makes up. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    Decoder *d = (Decoder *)jpeg;
    if (d->jpeg.input_scan_number <= MOST_SCANS) return;
    error_set(d->error, "the JPEG image has more scans than the limit of %d", MOST_SCANS);
    longjmp(d->escape, 1);
}

static void release(void *decoder) {
    Decoder *d = decoder;
    d->jpeg_destroy_decompress(&d->jpeg);
}

static int orientation_of(const Decoder *d, Bytes bytes) {
    ExifData *exif = d->exif_data_new_from_data(bytes.data, (unsigned)bytes.size);
    if (!exif) return 1;
    const ExifEntry *entry = d->exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int value = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                    ? d->exif_get_short(entry->data, d->exif_data_get_byte_order(exif))
                    : 1;
    d->exif_data_unref(exif);
    return value >= 1 && value <= 8 ? value : 1;
}

/* Inks are stored inverted: 255 is none. */
static void inks_to_light(uint8_t *pixel, int32_t count) {
    for (; count--; pixel += 4) {
        for (int c = 0; c < 3; c++) pixel[c] = (uint8_t)((pixel[c] * pixel[3] + 127) / 255);
        pixel[3] = 255;
    }
}

static bool decode(Region *region, Decoder *d, Bytes bytes, Image *image) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    d->jpeg_CreateDecompress(jpeg, JPEG_LIB_VERSION, sizeof *jpeg);
    jpeg->progress = &d->progress;
    d->jpeg_mem_src(jpeg, bytes.data, bytes.size);
    d->jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    d->jpeg_read_header(jpeg, TRUE);
    if (!image_allocate(region, image, jpeg->image_width, jpeg->image_height, 1, d->error))
        return false;
    for (jpeg_saved_marker_ptr m = jpeg->marker_list; m && image->orientation == 1; m = m->next)
        image->orientation = orientation_of(d, (Bytes){m->data, m->data_length});
    bool inks = jpeg->out_color_space == JCS_CMYK;
    if (!inks) jpeg->out_color_space = JCS_EXT_RGBA;
    d->jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        uint8_t *row = image->pixels + (size_t)jpeg->output_scanline * jpeg->output_width * 4;
        d->jpeg_read_scanlines(jpeg, &row, 1);
        if (inks) inks_to_light(row, image->width);
    }
    return true;
}

static bool open_libraries(Decoder *d, Error *error) {
    typedef Decoder Self;
    static const LibrarySymbol jpeg[] = {JPEG_FUNCTIONS(LIBRARY_SYMBOL){0}};
    static const LibrarySymbol exif[] = {EXIF_FUNCTIONS(LIBRARY_SYMBOL){0}};
    const char *purpose = "reads JPEG images";
    return library_open((Library){LIBJPEG_SONAME, "libjpeg-turbo", purpose, jpeg}, d, error) &&
           library_open((Library){LIBEXIF_SONAME, "libexif", purpose, exif}, d, error);
}

bool image_from_jpeg(Region *region, Bytes bytes, Image *image, Error *error) {
    Decoder *d = NEW(region, Decoder);
    if (!open_libraries(d, error)) return false;
    d->error = error;
    d->jpeg.err = d->jpeg_std_error(&d->errors);
    d->errors.error_exit = on_error;
    d->errors.emit_message = on_message;
    d->progress.progress_monitor = on_progress;
    region_defer(region, release, d);
    if (setjmp(d->escape)) return false;
    return decode(region, d, bytes, image);
}
