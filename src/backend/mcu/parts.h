/* A convolution as the plain ones, a call each, that runtime/mcu/parts.h makes it of. */
#pragma once

#include "backend/problem.h"

typedef struct {
    Problem *problem; /* with the part's own geometry and weights */
    int32_t rows;
    /* Down and across, its pixel i is the result's pixel first + i * step. */
    int32_t first[2], step[2];
} Part;

typedef LIST(Part) PartList;

/* Past this many phases, a transposed convolution has no parts. */
enum { MOST_PHASES = 64 };

PartList conv_parts(Problem *p);
int64_t part_pixels(const Part *part);
/* Whether a window reaches past the image. */
bool part_is_padded(const Part *part);
/* From one of its pixels to the next, in the result. */
int32_t part_pixel_bytes(const Part *part);
/* Whether that also leads from the end of a row to the start of the next. */
bool part_rows_adjoin(const Part *part);
