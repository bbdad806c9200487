/* A value that layers and stages pass on. A neural network's blob has the axes [seq][n][k][h][w],
 * and its logical shape is the last few of those (all five in a net without ranks). */
#pragma once

#include "formats/masked.h"

enum { AXIS_SEQ, AXIS_N, AXIS_K, AXIS_H, AXIS_W, STORAGE_AXES };

/* Five logical axes are held as four while `seq` is 1, which is what the passes expect of images.
 */
typedef struct {
    Masked value; /* without a tensor, it is something that only its own stage can read */
    bool hides_seq;
    bool failed; /* its layer was refused */
} Blob;

Blob *blob_new(Builder *b, Tensor *tensor, bool has_five_axes);
Tensor *blob_logical(Builder *b, const Blob *blob);

/* Adds leading axes of size 1, or drops those that there are, to come as near `rank` as it can. */
Shape shape_at_rank(Shape shape, int rank);
Tensor *at_rank(Builder *b, Tensor *x, int rank);
/* A blob as [seq * n, h, w, k], and such an image back in the form of the blob `like`. */
Tensor *blob_to_image(Builder *b, Tensor *x);
Tensor *image_to_blob(Builder *b, Tensor *image, const Tensor *like);
