#include "formats/tensorflow.h"

#include "base/arithmetic.h"
#include "formats/import.h"

Tensor *tensorflow_pad(Builder *b, Tensor *x, const Tensor *amounts, PadMode mode, Tensor *value) {
    const int64_t *pairs = import_exactly(b, amounts, "the padding", 2 * x->shape.rank);
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    for (int k = 0; k < x->shape.rank; k++, pairs += 2) {
        before[k] = saturate_i32(pairs[0]);
        after[k] = saturate_i32(pairs[1]);
        if (before[k] < 0 || after[k] < 0) return builder_fail(b, "its padding is negative");
    }
    return value && mode == PAD_CONSTANT ? build_pad_with(b, x, before, after, value)
                                         : build_pad_once(b, x, before, after, mode, x->quant.zero);
}

Tensor *tensorflow_reverse(Builder *b, Tensor *x, const Tensor *axes) {
    for (unsigned set = import_axes(b, axes, x->shape.rank); set; set &= set - 1)
        x = build_reverse(b, x, __builtin_ctz(set));
    return x;
}

Tensor *tensorflow_move_batch(Builder *b, Tensor *x, const Tensor *block, const Tensor *edges,
                              bool to_batch) {
    int axes;
    const int64_t *sizes = import_ints(b, block, "the block", &axes);
    const int64_t *pairs =
        import_exactly(b, edges, to_batch ? "the padding" : "the cropping", 2 * axes);
    return to_batch ? build_space_to_batch(b, x, sizes, pairs, axes, x->quant.zero)
                    : build_batch_to_space(b, x, sizes, pairs, axes);
}

Tensor *tensorflow_one_hot(Builder *b, Tensor *indices, const Tensor *depth, int64_t axis,
                           Tensor *on, Tensor *off) {
    if (indices->type != TYPE_I64) indices = build_cast(b, indices, TYPE_I32);
    Tensor *is_on = build_one_hot(b, build_expand_dims(b, indices, axis),
                                  *import_exactly(b, depth, "the depth", 1), axis);
    return build_select(b, is_on, build_reshape(b, on, (Shape){0}),
                        build_reshape(b, off, (Shape){0}));
}

Tensor *tensorflow_select(Builder *b, Tensor *condition, Tensor *x, Tensor *y, int version) {
    if (version == 1 && condition->shape.rank == 1 && x->shape.rank > 1)
        condition = build_along_axis(b, condition, 0, x->shape.rank);
    return build_select(b, condition, x, y);
}

Tensor *tensorflow_resize(Builder *b, Tensor *x, ResizeKind kind, const Tensor *size,
                          bool align_corners, bool half_pixel_centers) {
    if (align_corners && half_pixel_centers)
        return builder_fail(b, "align_corners and half_pixel_centers exclude each other");
    const int64_t *sides = import_exactly(b, size, "the output's size", 2);
    if (MAX(sides[0], sides[1]) > LIMIT_WINDOW)
        return builder_fail(b, "its output has a side past the limit of %d", LIMIT_WINDOW);
    Sampling sampling = align_corners        ? SAMPLE_ALIGN_CORNERS
                        : half_pixel_centers ? SAMPLE_HALF_PIXEL
                                             : SAMPLE_ASYMMETRIC;
    return build_resize(b, x, kind, sides[0], sides[1], sampling);
}
