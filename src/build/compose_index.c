/* Indexing. Every form becomes a gather or scatter along one axis of a flattened table. */
#include "base/arithmetic.h"
#include "build/compose.h"

Tensor *build_iota(Builder *b, int64_t count) {
    Shape shape = SHAPE(saturate_i32(count));
    int32_t *data = builder_alloc(b, TYPE_I32, shape);
    for (int32_t i = 0; data && i < count; i++) data[i] = i;
    return build_constant(b, TYPE_I32, shape, NO_QUANT, data);
}

Tensor *build_range(Builder *b, Tensor *start, const Tensor *limit, Tensor *step) {
    const Tensor *given[] = {start, limit, step};
    for (int i = 0; i < COUNT_OF(given); i++)
        if (builder_failed(b) || !tensor_is_fixed(given[i]) || tensor_count(given[i]) != 1)
            return builder_fail(b, "its start, limit and step must be numbers known before the run"
                                   "\n  fix the input that decides them with --input-value");
    double count = ceil((tensor_real(limit, 0) - tensor_real(start, 0)) / tensor_real(step, 0));
    if (!(fabs(count) <= INT32_MAX)) return builder_fail(b, "it has no end, or too many elements");
    Tensor *steps = build_cast(b, build_iota(b, (int64_t)MAX(count, 0)), start->type);
    steps = build_mul(b, steps, build_reshape(b, step, (Shape){0}));
    return build_add(b, build_reshape(b, start, (Shape){0}), steps);
}

Tensor *build_sizes(Builder *b, Type type, Shape shape) {
    int64_t sizes[LIMIT_RANK] = {0};
    for (int k = 0; k < shape.rank; k++) sizes[k] = shape.dim[k];
    return build_cast(b, build_ints(b, TYPE_I64, sizes, shape.rank), type);
}

Tensor *build_one_hot(Builder *b, Tensor *indices, int64_t depth, int64_t axis) {
    int rank = indices->shape.rank;
    Tensor *places = build_along_axis(b, build_iota(b, depth), builder_axis(b, axis, rank), rank);
    return build_binary(b, BINARY_EQUAL, indices, build_cast(b, places, indices->type));
}

/* As int32, after checking those that are constant against an axis of that size. */
static Tensor *checked_indices(Builder *b, Tensor *indices, int32_t size) {
    if (indices->type == TYPE_F32) return builder_fail(b, "indices must be integers, not float32");
    for (int64_t i = 0, count = tensor_is_fixed(indices) ? tensor_count(indices) : 0; i < count;
         i++) {
        int64_t index = element_get_int(indices->type, tensor_data(indices), i);
        if (index < -size || index >= size)
            return builder_fail(b, "index %lld lies outside an axis of size %d", (long long)index,
                                size);
    }
    return build_cast(b, indices, TYPE_I32);
}

/* Builds indices into a flattened table from one coordinate after another. */
typedef struct {
    Tensor *flat;
    Tensor *inside; /* whether every coordinate so far was on its axis */
} Position;

static void add_coordinate(Builder *b, Position *position, Tensor *coordinate, int32_t size,
                           int64_t stride) {
    coordinate = checked_indices(b, coordinate, size);
    coordinate = build_select(b, build_binary_scalar(b, BINARY_LESS, coordinate, 0),
                              build_binary_scalar(b, BINARY_ADD, coordinate, size), coordinate);
    Tensor *clamped = build_binary_scalar(
        b, BINARY_MIN, build_binary_scalar(b, BINARY_MAX, coordinate, 0), size - 1);
    Tensor *inside = build_binary(b, BINARY_EQUAL, clamped, coordinate);
    Tensor *offset =
        stride == 1 ? clamped : build_binary_scalar(b, BINARY_MUL, clamped, (double)stride);
    position->flat = position->flat ? build_add(b, position->flat, offset) : offset;
    position->inside =
        position->inside ? build_binary(b, BINARY_MIN, position->inside, inside) : inside;
}

/* Adds each index's own place along its axis `axis`, times `stride`. */
static void add_own_place(Builder *b, Position *position, int axis, int64_t stride) {
    Shape shape = position->flat->shape;
    if (builder_failed(b) || shape.dim[axis] == 1) return;
    for (int k = 0; k < shape.rank; k++) shape.dim[k] = k == axis ? shape.dim[k] : 1;
    Tensor *places =
        build_binary_scalar(b, BINARY_MUL, build_iota(b, shape.dim[axis]), (double)stride);
    position->flat = build_add(b, position->flat, build_reshape(b, places, shape));
}

static Tensor *flatten_first(Builder *b, Tensor *x, int axes) {
    return build_reshape(
        b, x,
        builder_splice(b, x->shape, 0, axes, SHAPE((int32_t)shape_product(x->shape, 0, axes))));
}

/* Constant indices at even steps are a slice. */
static Tensor *gather_along(Builder *b, Tensor *x, Tensor *indices, int axis) {
    int64_t count = tensor_count(indices), size = x->shape.dim[axis];
    const int32_t *at = tensor_data(indices);
    bool even = indices->role == ROLE_CONSTANT && count && !builder_failed(b);
    int64_t step = even && count > 1 ? (int64_t)at[1] - at[0] : 1;
    for (int64_t i = 0; even && i < count; i++)
        even = at[i] == at[0] + i * step && (at[i] < 0) == (at[0] < 0);
    if (!even)
        return build_node(b, OP_GATHER, &(Attributes){.axis = axis}, (Tensor *[]){x, indices}, 2);
    return build_reshape(b, build_slice(b, x, axis, at[0] < 0 ? at[0] + size : at[0], count, step),
                         builder_splice(b, x->shape, axis, axis + 1, indices->shape));
}

static bool share_batch(Builder *b, const Tensor *x, const Tensor *indices, int axes) {
    bool shared = axes >= 0 && axes <= MIN(x->shape.rank, indices->shape.rank);
    for (int k = 0; shared && k < axes; k++) shared = x->shape.dim[k] == indices->shape.dim[k];
    if (shared) return !builder_failed(b);
    return FAIL(b->error, "%s and %s do not share %d batch axes", tensor_text(b->region, x),
                tensor_text(b->region, indices), axes);
}

Tensor *build_gather(Builder *b, Tensor *x, Tensor *indices, int64_t axis, int batch_axes) {
    int k = builder_axis(b, axis, x->shape.rank);
    int32_t size = x->shape.dim[k];
    if (batch_axes > k)
        return builder_fail(b, "axis %d is one of the %d batch axes", k, batch_axes);
    if (!share_batch(b, x, indices, batch_axes)) return x;
    if (!batch_axes) return gather_along(b, x, checked_indices(b, indices, size), k);
    Position position = {0};
    add_coordinate(b, &position, indices, size, 1);
    for (int i = 0; i < batch_axes; i++)
        add_own_place(b, &position, i, shape_product(x->shape, i + 1, batch_axes) * size);
    Tensor *y =
        gather_along(b, flatten_first(b, build_move_axis(b, x, k, batch_axes), batch_axes + 1),
                     position.flat, 0);
    for (int i = 0; i < k - batch_axes; i++)
        y = build_move_axis(b, y, indices->shape.rank + i, batch_axes + i);
    return y;
}

/* Of coordinates along the last axis of `indices`, in the axes of `table` after the batch's. */
static Position position_of_coordinates(Builder *b, Shape table, Tensor *indices, int batch_axes) {
    int end = batch_axes + MIN(shape_last(indices->shape), LIMIT_RANK + 1);
    Position position = {0};
    if (indices->shape.rank <= batch_axes || end <= batch_axes || end > table.rank) {
        position.flat = position.inside =
            builder_fail(b, "%s holds no coordinates in %s", tensor_text(b->region, indices),
                         shape_text(b->region, table));
        return position;
    }
    for (int k = batch_axes; k < end; k++)
        add_coordinate(b, &position,
                       build_squeeze(b, build_slice(b, indices, -1, k - batch_axes, 1, 1), -1),
                       table.dim[k], shape_product(table, k + 1, end));
    for (int k = 0; k < batch_axes; k++)
        add_own_place(b, &position, k, shape_product(table, k + 1, end));
    return position;
}

Tensor *build_gather_nd(Builder *b, Tensor *x, Tensor *indices, int batch_axes) {
    if (!share_batch(b, x, indices, batch_axes)) return x;
    Position position = position_of_coordinates(b, x->shape, indices, batch_axes);
    if (builder_failed(b)) return position.flat;
    return gather_along(b, flatten_first(b, x, batch_axes + shape_last(indices->shape)),
                        position.flat, 0);
}

static Position position_of_elements(Builder *b, Shape table, Tensor *indices, int64_t axis) {
    int k = builder_axis(b, axis, table.rank);
    bool fits = indices->shape.rank == table.rank;
    for (int i = 0; fits && i < table.rank; i++)
        fits = i == k || indices->shape.dim[i] <= table.dim[i];
    if (!fits)
        builder_fail(b, "indices of %s do not fit %s", tensor_text(b->region, indices),
                     shape_text(b->region, table));
    Position position = {0};
    add_coordinate(b, &position, indices, table.dim[k], shape_product(table, k + 1, table.rank));
    for (int i = 0; i < table.rank; i++)
        if (i != k) add_own_place(b, &position, i, shape_product(table, i + 1, table.rank));
    return position;
}

Tensor *build_gather_elements(Builder *b, Tensor *x, Tensor *indices, int64_t axis) {
    Position position = position_of_elements(b, x->shape, indices, axis);
    return gather_along(b, flatten_first(b, x, x->shape.rank), position.flat, 0);
}

/* The position counts entries of the first `axes` axes of x. */
static Tensor *scatter_at(Builder *b, Tensor *x, int axes, Position position, Tensor *updates,
                          bool add) {
    Shape expected = builder_splice(b, x->shape, 0, axes, position.flat->shape);
    if (!shape_equal(updates->shape, expected))
        builder_fail(b, "the updates are %s, not %s", tensor_text(b->region, updates),
                     shape_text(b->region, expected));
    if (builder_failed(b)) return x;
    Tensor *at = build_select(b, position.inside, position.flat, build_number(b, TYPE_I32, -1));
    Tensor *inputs[] = {flatten_first(b, x, axes), flatten_first(b, at, at->shape.rank),
                        flatten_first(b, updates, at->shape.rank)};
    return build_reshape(
        b, build_node(b, OP_SCATTER, &(Attributes){.scatter_adds = add}, inputs, 3), x->shape);
}

Tensor *build_scatter_elements(Builder *b, Tensor *x, Tensor *indices, Tensor *updates,
                               int64_t axis, bool add) {
    return scatter_at(b, x, x->shape.rank, position_of_elements(b, x->shape, indices, axis),
                      updates, add);
}

Tensor *build_scatter_nd(Builder *b, Tensor *x, Tensor *indices, Tensor *updates, bool add) {
    Position position = position_of_coordinates(b, x->shape, indices, 0);
    return builder_failed(b) ? x
                             : scatter_at(b, x, shape_last(indices->shape), position, updates, add);
}

Tensor *build_top_k(Builder *b, Tensor *x, int64_t k) {
    /* float32 holds every narrow integer, and so keeps their order. */
    if (type_size(x->type) < 4) x = build_cast(b, x, TYPE_F32);
    return build_node(b, OP_TOP_K, &(Attributes){.k = saturate_i32(k)}, &x, 1);
}
