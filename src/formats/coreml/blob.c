#include "formats/coreml/blob.h"

Tensor *blob_logical(Builder *b, const Blob *blob) {
    return blob->hides_seq ? at_rank(b, blob->value.tensor, STORAGE_AXES) : blob->value.tensor;
}

Blob *blob_new(Builder *b, Tensor *tensor, bool has_five_axes) {
    Blob *blob = NEW(b->region, Blob);
    if (tensor->shape.rank > STORAGE_AXES)
        tensor = builder_fail(b, "a blob has at most five axes, but this would be %s",
                              shape_text(b->region, tensor->shape));
    if (has_five_axes || tensor->shape.rank == STORAGE_AXES) {
        tensor = at_rank(b, tensor, 4);
        blob->hides_seq = tensor->shape.rank == 4;
    }
    blob->value.tensor = tensor;
    return blob;
}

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
