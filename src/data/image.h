/* Pictures, and how they become samples. Messages do not name the file. */
#pragma once

#include "data/samples.h"

#define LIMIT_IMAGE_PIXELS ((int64_t)1 << 26)

/* Red, green, blue and alpha, of one byte each or of two with the high byte first. */
typedef struct {
    int32_t width, height;
    int depth; /* bytes a channel */
    uint8_t *pixels;
    int orientation; /* EXIF's, 1 to 8: how the stored rows are turned to stand upright */
} Image;

/* Sets the size and allocates the pixels, within the limit. */
bool image_allocate(Region *region, Image *image, int64_t width, int64_t height, int depth,
                    Error *error);

/* Whether the path ends in one of the words of `list`, in either case. */
bool has_extension(const char *path, const char *list);
/* Whether the path has the ending of any kind of picture, read here or not. */
bool image_is_named(const char *path);

/* From an EXIF block that starts with "Exif"; 1 if it says nothing. */
int image_orientation(Bytes bytes);

bool png_is_at_start(Bytes bytes);
bool jpeg_is_at_start(Bytes bytes);
bool image_from_png(Region *region, Bytes bytes, Image *image, Error *error);
bool image_from_jpeg(Region *region, Bytes bytes, Image *image, Error *error);

/* Stretches the picture to the sample's size. */
bool image_sample(Region *region, const Image *image, const SampleFormat *format, void *sample,
                  Error *error);
