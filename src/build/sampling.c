#include "build/sampling.h"

/* Brings a place onto the axis. Constant padding is a border of one pixel. */
static Tensor *onto_axis(Builder *b, Tensor *at, int32_t size, PadMode padding) {
    if (padding == PAD_CONSTANT) at = build_affine(b, at, 1, 1);
    double edge = padding == PAD_SYMMETRIC ? 0.5 : 0, reach = size - 1 + 2 * edge;
    if ((padding == PAD_REFLECT || padding == PAD_SYMMETRIC) && reach > 0) {
        at = build_binary_scalar(b, BINARY_FLOOR_MOD, build_affine(b, at, 1, edge), 2 * reach);
        at = build_affine(b, build_unary(b, UNARY_ABS, build_affine(b, at, 1, -reach)), -1,
                          reach - edge);
    }
    return build_clamp(b, at, CLAMP(0, (float)(size - 1)));
}

static Tensor *pixels_at(Builder *b, Tensor *image, Tensor *row, Tensor *column) {
    Tensor *places[] = {build_cast(b, row, TYPE_I32), build_cast(b, column, TYPE_I32)};
    return build_gather_nd(b, image, build_stack(b, places, 2, -1), 1);
}

static Tensor *between(Builder *b, Tensor *first, Tensor *second, Tensor *at, Tensor *below) {
    Tensor *share = build_expand_dims(b, build_sub(b, at, below), -1);
    return build_add(b, first, build_mul(b, build_sub(b, second, first), share));
}

Tensor *build_sampled(Builder *b, Tensor *image, Tensor *rows, Tensor *columns, ResizeKind kind,
                      PadMode padding, float value) {
    const int32_t border[LIMIT_RANK] = {0, 1, 1};
    if (image->shape.rank != 4 || !rows->shape.rank)
        return builder_fail(b, "cannot sample %s at %s", tensor_text(b->region, image),
                            tensor_text(b->region, rows));
    if (padding == PAD_CONSTANT) image = build_pad(b, image, border, border, PAD_CONSTANT, value);
    Tensor *at[] = {rows, columns}, *below[2], *above[2];
    Shape shape = rows->shape;
    shape.dim[0] = image->shape.dim[0];
    for (int k = 0; k < 2; k++) {
        at[k] = build_broadcast(b, at[k], shape);
        if (kind == RESIZE_NEAREST) at[k] = build_unary(b, UNARY_ROUND, at[k]);
        at[k] = onto_axis(b, at[k], image->shape.dim[1 + k], padding);
        below[k] = build_unary(b, UNARY_FLOOR, at[k]);
        above[k] = build_unary(b, UNARY_CEIL, at[k]);
    }
    if (kind == RESIZE_NEAREST) return pixels_at(b, image, at[0], at[1]);
    Tensor *lines[2];
    for (int i = 0; i < 2; i++) {
        Tensor *row = i ? above[0] : below[0], *left = pixels_at(b, image, row, below[1]);
        lines[i] = between(b, left, pixels_at(b, image, row, above[1]), at[1], below[1]);
    }
    return between(b, lines[0], lines[1], at[0], below[0]);
}
