#include "formats/masked.h"

enum { MARKER = -0x654321 }; /* exact as a float, and no size that a model writes */

Masked masked_refuse(Builder *b) {
    return (Masked){.tensor = builder_fail(
                        b, "it needs a size that depends on the data (the count from 'nonzero')\n"
                           "  that can serve only to fill the masked cells with one value; write "
                           "the model with a select (where) instead")};
}

Masked masked_nonzero(Builder *b, Tensor *x) {
    return (Masked){MASKED_COORDINATES, build_cast(b, x, TYPE_BOOL)};
}

Masked masked_shape(Builder *b, Masked coordinates, Type type) {
    if (coordinates.kind != MASKED_COORDINATES) return masked_refuse(b);
    int64_t sizes[2] = {MARKER, coordinates.tensor->shape.rank};
    return masked_moved(b, build_cast(b, build_ints(b, TYPE_I64, sizes, 2), type));
}

Masked masked_moved(Builder *b, Tensor *moved) {
    if (builder_failed(b) || moved->role != ROLE_CONSTANT || type_size(moved->type) < 4)
        return masked_refuse(b);
    for (int64_t i = 0; i < tensor_count(moved); i++)
        if (tensor_real(moved, i) == MARKER) return (Masked){.kind = MASKED_SIZES, .tensor = moved};
    return (Masked){.tensor = moved};
}

static bool is_one_value(Masked value) {
    return (value.kind == MASKED_NOT || value.kind == MASKED_FILL) &&
           tensor_count(value.tensor) == 1;
}

Masked masked_fill(Builder *b, Masked value, Masked sizes) {
    if (!is_one_value(value) || sizes.kind != MASKED_SIZES) return masked_refuse(b);
    return (Masked){.kind = MASKED_FILL, .tensor = value.tensor};
}

Tensor *masked_scatter(Builder *b, Masked data, Masked coordinates, Masked updates, bool add) {
    if (data.kind != MASKED_NOT || coordinates.kind != MASKED_COORDINATES || !is_one_value(updates))
        return masked_refuse(b).tensor;
    Tensor *x = data.tensor, *mask = coordinates.tensor;
    Shape leading = x->shape;
    leading.rank = mask->shape.rank;
    if (leading.rank > x->shape.rank || !shape_equal(leading, mask->shape))
        return builder_fail(b, "the mask is %s, but the data is %s",
                            shape_text(b->region, mask->shape), shape_text(b->region, x->shape));
    while (leading.rank < x->shape.rank) leading.dim[leading.rank++] = 1;
    Tensor *value = build_reshape(b, updates.tensor, (Shape){0});
    if (add) value = build_binary(b, BINARY_ADD, x, value);
    return build_select(b, build_reshape(b, mask, leading), value, x);
}
