/* Strided walks, as runtime/portable/strides.h takes them. */
#include "ops/operators.h"

int32_t integer_width(Type type) {
    return type == TYPE_U8 || type == TYPE_BOOL ? 0 : type_size(type);
}

void dense_strides(Shape shape, int32_t stride[LIMIT_RANK]) {
    for (int axis = 0; axis < shape.rank; axis++)
        stride[axis] = (int32_t)shape_product(shape, axis + 1, shape.rank);
}

static Axes merged(const Axes *axes, int first, int count) {
    Axes result = {0};
    for (int axis = first; axis < axes->shape.rank; axis++) {
        int32_t size = axes->shape.dim[axis];
        if (size == 1) continue;
        int last = result.shape.rank - 1;
        bool joins = last >= 0;
        for (int k = 0; k < count && joins; k++)
            joins = result.stride[k][last] == (int64_t)axes->stride[k][axis] * size;
        if (!joins) result.shape.dim[last = result.shape.rank++] = 1;
        result.shape.dim[last] *= size;
        for (int k = 0; k < count; k++) result.stride[k][last] = axes->stride[k][axis];
    }
    return result;
}

static const int32_t *lower_numbers(Lowering *l, const int32_t *numbers, int count) {
    if (!count) return NULL;
    return lower_constant(l, TYPE_I32,
                          region_copy(l->region, numbers, (size_t)count * sizeof *numbers), count);
}

Extent lower_walk(Lowering *l, const Axes *axes, int first, Strides *const *strides, int count) {
    Axes walk = merged(axes, first, count);
    int rank = walk.shape.rank, outer = MAX(rank - 2, 0);
    for (int k = 0; k < count; k++)
        *strides[k] = (Strides){.step = rank > 0 ? walk.stride[k][rank - 1] : 1,
                                .run = rank > 1 ? walk.stride[k][rank - 2] : 0,
                                .outer = lower_numbers(l, walk.stride[k], outer)};
    return (Extent){.count = shape_last(walk.shape),
                    .runs = rank > 1 ? walk.shape.dim[rank - 2] : 1,
                    .blocks = (int32_t)shape_product(walk.shape, 0, outer),
                    .rank = outer,
                    .sizes = lower_numbers(l, walk.shape.dim, outer)};
}

Extent lower_broadcast(Lowering *l, Tensor *const *operands, Rows *const *views,
                       Strides *const *strides, int count) {
    const Tensor *result = l->node->outputs[0];
    Axes axes = {.shape = result->shape};
    int row_axis = shape_row_axis(result->shape);
    for (int k = 0; k < count; k++) {
        const Tensor *x = operands[k];
        int32_t own[LIMIT_RANK];
        dense_strides(x->shape, own);
        for (int axis = 0; axis < x->shape.rank; axis++)
            if (x->shape.dim[axis] > 1)
                axes.stride[k][axis + result->shape.rank - x->shape.rank] = own[axis];
        if (row_axis >= 0 && !axes.stride[k][row_axis])
            lower_read_whole(l, views[k], x);
        else
            lower_read_rows(l, views[k], x,
                            x->type == result->type && tensor_count(x) == tensor_count(result));
    }
    return lower_walk(l, &axes, row_axis + 1, strides, count);
}
