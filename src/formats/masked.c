#include "formats/masked.h"

#include "formats/import.h"

enum { MARKER = -0x654321 }; /* exact as a float, and no size that a model writes */

Tensor *masked_refuse(Builder *b, Masked part) {
    return builder_fail(b,
                        "the shape of a %s's result depends on run-time data, so it can serve only "
                        "to fill the masked cells with one value%s",
                        part.source, part.advice);
}

Masked masked_nonzero(Builder *b, Tensor *x, bool transposed, const char *source,
                      const char *advice) {
    int rank = x->shape.rank;
    if (!rank) builder_fail(b, "its input must have an axis");
    return (Masked){transposed ? MASKED_TRANSPOSED : MASKED_COORDINATES,
                    build_cast(b, x, TYPE_BOOL),
                    transposed ? SHAPE(rank, MARKER) : SHAPE(MARKER, rank), source, advice};
}

static bool is_one_value(Masked value) {
    return (value.kind == MASKED_NOT || value.kind == MASKED_FILL) && value.tensor &&
           tensor_count(value.tensor) == 1;
}

static bool is_scalar(Masked value) {
    return value.kind == MASKED_NOT && value.tensor && !value.tensor->shape.rank;
}

/* Of `count` inputs, none but the first `moved` is a part of the fill, and those only as sizes. */
static bool are_sizes(const Masked *inputs, int count, int moved) {
    for (int i = 0; i < count; i++)
        if (inputs[i].kind != MASKED_NOT && (inputs[i].kind != MASKED_SIZES || i >= moved))
            return false;
    return true;
}

static bool allows(MaskedUse use, const Masked *in, int count) {
    switch (use) {
    case MASKED_PASSES: return count == 1;
    case MASKED_TRANSPOSES:
        return count == 1 && (in[0].kind == MASKED_COORDINATES || in[0].kind == MASKED_TRANSPOSED);
    case MASKED_MEASURES: return count == 1 && in[0].shape.rank;
    case MASKED_MOVES: return are_sizes(in, count, 1);
    case MASKED_JOINS: return are_sizes(in, count, count);
    case MASKED_COMPUTES:
        return count == 2 && ((in[0].kind == MASKED_FILL && is_scalar(in[1])) ||
                              (in[1].kind == MASKED_FILL && is_scalar(in[0])));
    case MASKED_BROADCASTS:
    case MASKED_TILES: return count == 2 && is_one_value(in[0]) && in[1].kind == MASKED_SIZES;
    case MASKED_SCATTERS:
    case MASKED_ADDS:
        return count == 3 && in[0].kind == MASKED_NOT && in[1].kind == MASKED_COORDINATES &&
               is_one_value(in[2]);
    default: return false;
    }
}

/* What a layer made of sizes, which is an ordinary tensor if N is no longer in it. */
static Masked as_sizes(Builder *b, Masked part, Tensor *sizes) {
    if (builder_failed(b) || !sizes || sizes->role != ROLE_CONSTANT || type_size(sizes->type) < 4)
        return (Masked){.tensor = masked_refuse(b, part)};
    for (int64_t i = 0; i < tensor_count(sizes); i++)
        if (tensor_real(sizes, i) == MARKER)
            return (Masked){MASKED_SIZES, sizes, {0}, part.source, part.advice};
    return (Masked){.tensor = sizes};
}

static Tensor *select_cells(Builder *b, Tensor *x, Tensor *mask, Tensor *value, bool add) {
    Shape leading = x->shape;
    leading.rank = mask->shape.rank;
    if (leading.rank > x->shape.rank || !shape_equal(leading, mask->shape))
        return builder_fail(b, "the mask is %s, but the data is %s",
                            shape_text(b->region, mask->shape), shape_text(b->region, x->shape));
    while (leading.rank < x->shape.rank) leading.dim[leading.rank++] = 1;
    value = build_reshape(b, value, (Shape){0});
    return build_select(b, build_reshape(b, mask, leading), add ? build_add(b, x, value) : value,
                        x);
}

Masked masked_step(Builder *b, MaskedUse use, Masked *in, int count, MaskedBuild *build,
                   void *layer) {
    Masked part = {0};
    for (int i = 0; i < count && part.kind == MASKED_NOT; i++) part = in[i];
    if (builder_failed(b) || !allows(use, in, count))
        return (Masked){.tensor = masked_refuse(b, part)};
    switch (use) {
    case MASKED_PASSES: return part;
    case MASKED_TRANSPOSES:
        return masked_nonzero(b, part.tensor, part.kind == MASKED_COORDINATES, part.source,
                              part.advice);
    case MASKED_MEASURES:
        in[0].tensor = NEW(b->region, Tensor);
        in[0].tensor->shape = part.shape;
        return as_sizes(b, part, build(layer, in));
    case MASKED_MOVES:
    case MASKED_JOINS: return as_sizes(b, part, build(layer, in));
    case MASKED_COMPUTES: part.tensor = build(layer, in); return part;
    case MASKED_BROADCASTS:
    case MASKED_TILES: {
        /* Otherwise the value's own shape has a part in the result's. */
        bool has_shape = use == MASKED_BROADCASTS && is_scalar(in[0]);
        Shape shape = has_shape ? import_shape(b, in[1].tensor, "the shape") : (Shape){0};
        return (Masked){MASKED_FILL, in[0].tensor, shape, part.source, part.advice};
    }
    default:
        return (Masked){.tensor = select_cells(b, in[0].tensor, in[1].tensor, in[2].tensor,
                                               use == MASKED_ADDS)};
    }
}
