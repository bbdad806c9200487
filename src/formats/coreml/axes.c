#include "formats/coreml/layer.h"

const char *const storage_axis_names[STORAGE_AXES] = {"seq", "n", "k", "h", "w"};

Shape shape_at_rank(Shape shape, int rank) {
    int dropped = 0;
    while (shape.rank - dropped > rank && shape.dim[dropped] == 1) dropped++;
    Shape result = {0};
    while (result.rank + shape.rank < rank) result.dim[result.rank++] = 1;
    for (int axis = dropped; axis < shape.rank; axis++) result.dim[result.rank++] = shape.dim[axis];
    return result;
}

Tensor *at_rank(Builder *b, Tensor *x, int rank) {
    return build_reshape(b, x, shape_at_rank(x->shape, rank));
}

Tensor *blob_to_image(Builder *b, Tensor *x) {
    Shape s = shape_at_rank(x->shape, STORAGE_AXES);
    x = build_reshape(b, x, SHAPE(-1, s.dim[AXIS_K], s.dim[AXIS_H], s.dim[AXIS_W]));
    return build_move_axis(b, x, 1, 3);
}

Tensor *image_to_blob(Builder *b, Tensor *image, const Tensor *like) {
    Tensor *planes = build_move_axis(b, image, 3, 1);
    if (builder_failed(b)) return planes;
    Shape shape = shape_at_rank(like->shape, STORAGE_AXES);
    for (int axis = AXIS_K; axis < STORAGE_AXES; axis++)
        shape.dim[axis] = planes->shape.dim[axis - 1];
    return build_reshape(b, planes, shape_at_rank(shape, like->shape.rank));
}
