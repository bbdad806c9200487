/* Slices, gathers, scatters and sorting. */
#include "formats/coreml/mil/operators.h"

Tensor *mil_replace(Builder *b, Tensor *x, int axis, int64_t first, Tensor *piece) {
    int64_t end = first + piece->shape.dim[axis];
    Tensor *pieces[] = {build_slice(b, x, axis, 0, first, 1), piece,
                        build_slice(b, x, axis, end, x->shape.dim[axis] - end, 1)};
    return build_concat(b, pieces, COUNT_OF(pieces), axis);
}

/* The first of constant indices that count up by one within that size; else -1. */
static int64_t first_of_run(const Tensor *indices, int32_t size) {
    int64_t count = tensor_count(indices);
    if (!tensor_is_fixed(indices) || indices->type != TYPE_I32 || !count) return -1;
    const int32_t *at = tensor_data(indices);
    for (int64_t i = 0; i < count; i++)
        if (at[i] != at[0] + i) return -1;
    return at[0] + count <= size ? at[0] : -1;
}

Tensor *mil_scatter(Builder *b, Tensor *x, Tensor *indices, Tensor *updates, int axis, bool adds) {
    Shape shape = x->shape;
    shape.dim[axis] = (int32_t)tensor_count(indices);
    updates = build_reshape(b, updates, shape);
    if (builder_failed(b)) return updates;
    int64_t first = first_of_run(indices, x->shape.dim[axis]);
    if (first < 0) {
        Tensor *y = build_scatter_nd(b, build_move_axis(b, x, axis, 0),
                                     build_reshape(b, indices, SHAPE(shape.dim[axis], 1)),
                                     build_move_axis(b, updates, axis, 0), adds);
        return build_move_axis(b, y, 0, axis);
    }
    if (adds) updates = build_add(b, build_slice(b, x, axis, first, shape.dim[axis], 1), updates);
    return mil_replace(b, x, axis, first, updates);
}

/* What a slice takes of one axis: as in Python, or `count` indices from a start that is known only
 * at run time. */
typedef struct {
    int64_t start, stop, step, count;
    Tensor *moving_start;
    bool squeezes;
} Span;

static Tensor *entry_of(Op *op, const char *parameter, int axis, int rank) {
    Builder *b = op->b;
    Tensor *vector = build_reshape(b, mil_tensor(op, parameter), SHAPE(-1));
    if (tensor_count(vector) != rank)
        return builder_fail(b, "its '%s' has %lld numbers, where %d are needed", parameter,
                            (long long)tensor_count(vector), rank);
    return build_squeeze(b, build_slice(b, vector, 0, axis, 1, 1), 0);
}

static int64_t known(Builder *b, const Tensor *entry) {
    return *import_exactly(b, entry, "the size of its slice", 1);
}

/* end - start, where the end was made by adding a constant to the start. */
static int64_t distance(Builder *b, Tensor *start, Tensor *end) {
    const Node *sum = tensor_made_by(tensor_before_reshapes(end), OP_BINARY);
    for (int i = 0; sum && sum->attributes.binary == BINARY_ADD && i < 2; i++)
        if (tensor_before_reshapes(sum->inputs[i]) == tensor_before_reshapes(start))
            return known(b, sum->inputs[!i]);
    return known(b, start);
}

/* The converter may list more than there are axes. */
static int64_t setting_of(Op *op, const char *name, int axis, int64_t usual) {
    Ints given = attr_ints(op->a, name);
    if (given.count && given.count <= axis) attr_refuse(op->a, name);
    return axis < given.count ? given.at[axis] : usual;
}

static Span span_by_index(Op *op, int axis, int rank) {
    Builder *b = op->b;
    int64_t step = setting_of(op, "stride", axis, 1);
    bool open_start = setting_of(op, "begin_mask", axis, 0);
    bool open_end = setting_of(op, "end_mask", axis, 0);
    Span span = {
        step > 0 ? INT64_MIN : INT64_MAX,       step > 0 ? INT64_MAX : INT64_MIN, step, 1, NULL,
        setting_of(op, "squeeze_mask", axis, 0)};
    Tensor *start = open_start ? NULL : entry_of(op, "begin", axis, rank);
    Tensor *end = open_end || span.squeezes ? NULL : entry_of(op, "end", axis, rank);
    if (start && !tensor_is_fixed(start) && (span.squeezes || (end && step > 0))) {
        span.moving_start = start;
        if (end) span.count = div_ceil(distance(b, start, end), step);
        return span;
    }
    if (start) span.start = known(b, start);
    if (end) span.stop = known(b, end);
    if (span.squeezes && !start) span.start = 0;
    return span;
}

/* A vector of the span's indices, in an axis of that size. */
static Tensor *indices_of(Builder *b, const Span *span, int32_t size) {
    if (span->moving_start)
        return build_add(b, build_cast(b, span->moving_start, TYPE_I32),
                         build_affine(b, build_iota(b, span->count), (double)span->step, 0));
    if (span->squeezes)
        return build_ints(b, TYPE_I32, &(int64_t){span->start + (span->start < 0 ? size : 0)}, 1);
    return build_slice_python(b, build_iota(b, size), 0, span->start, span->stop, span->step);
}

static Tensor *take_span(Builder *b, Tensor *x, int axis, const Span *span) {
    if (!span->moving_start && !span->squeezes)
        return build_slice_python(b, x, axis, span->start, span->stop, span->step);
    x = build_gather(b, x, indices_of(b, span, x->shape.dim[axis]), axis, 0);
    return span->squeezes ? build_squeeze(b, x, axis) : x;
}

static Tensor *slice_by_index(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    attr_settle(op->a, "stride begin_mask end_mask squeeze_mask");
    for (int rank = x->shape.rank, axis = rank - 1; axis >= 0 && !builder_failed(op->b); axis--) {
        Span span = span_by_index(op, axis, rank);
        x = take_span(op->b, x, axis, &span);
    }
    return x;
}

Tensor *mil_slice_from(Builder *b, Tensor *x, int axis, Tensor *start, int64_t count) {
    Span span = {0, INT64_MAX, 1, count, start, false};
    if (tensor_is_fixed(start) || count < 0) {
        span.moving_start = NULL;
        span.start = saturate_i32(known(b, start));
        if (span.start < 0) span.start += x->shape.dim[axis];
        if (count >= 0) span.stop = span.start + saturate_i32(count);
    }
    return take_span(b, x, axis, &span);
}

static Tensor *slice_by_size(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank;
    const int64_t *sizes = mil_numbers(op, "size", rank, -1);
    for (int axis = 0; axis < rank && !builder_failed(op->b); axis++)
        x = mil_slice_from(op->b, x, axis, entry_of(op, "begin", axis, rank), sizes[axis]);
    return x;
}

/* x with the slice of its axes from `axis` on replaced. */
static Tensor *updated(Op *op, Tensor *x, int axis) {
    Builder *b = op->b;
    if (builder_failed(b)) return x;
    if (axis == x->shape.rank) {
        Tensor *update = mil_tensor(op, "update");
        return tensor_count(update) == tensor_count(x) ? build_reshape(b, update, x->shape)
                                                       : build_broadcast(b, update, x->shape);
    }
    Span span = span_by_index(op, axis, x->shape.rank);
    Tensor *indices = indices_of(b, &span, x->shape.dim[axis]);
    Tensor *part = updated(op, build_gather(b, x, indices, axis, 0), axis + 1);
    return tensor_count(indices) ? mil_scatter(b, x, indices, part, axis, false) : x;
}

static Tensor *slice_update(Op *op) {
    attr_settle(op->a, "stride begin_mask end_mask squeeze_mask");
    return updated(op, mil_tensor(op, "x"), 0);
}

static int batch_axes(Op *op) {
    return saturate_i32(attr_int(op->a, "batch_dims", 0));
}

static Tensor *gather(Op *op) {
    return build_gather(op->b, mil_tensor(op, "x"), mil_indices(op, "indices"),
                        attr_int(op->a, "axis", 0), batch_axes(op));
}

static Tensor *gather_nd(Op *op) {
    return build_gather_nd(op->b, mil_tensor(op, "x"), mil_indices(op, "indices"), batch_axes(op));
}

static Tensor *gather_along_axis(Op *op) {
    return build_gather_elements(op->b, mil_tensor(op, "x"), mil_indices(op, "indices"),
                                 attr_int(op->a, "axis", 0));
}

enum { SCATTER_SLICES, SCATTER_ELEMENTS, SCATTER_CELLS };

static Tensor *scatter(Op *op) {
    enum { ADD, UPDATE, SUBTRACT };
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "data"), *indices = mil_indices(op, "indices");
    Tensor *updates = mil_tensor(op, "updates");
    int mode = attr_choice(op->a, "mode", "add update sub");
    if (mode == SUBTRACT) updates = build_function(b, function_of(UNARY_NEG), updates);
    if (op->row->variant == SCATTER_CELLS)
        return build_scatter_nd(b, x, indices, updates, mode != UPDATE);
    int axis = mil_axis(op, "axis", 0, x->shape.rank);
    return op->row->variant == SCATTER_SLICES
               ? mil_scatter(b, x, indices, updates, axis, mode != UPDATE)
               : build_scatter_elements(b, x, indices, updates, axis, mode != UPDATE);
}

static Tensor *non_zero(Op *op) {
    op->outputs[0].blob.value = masked_nonzero(op->b, mil_tensor(op, "x"), false, op->source->type,
                                               "\n  write the model with a select (where) instead");
    return NULL;
}

static Tensor *one_hot(Op *op) {
    Builder *b = op->b;
    int64_t axis = attr_int(op->a, "axis", -1);
    Tensor *hot = build_one_hot(b, build_expand_dims(b, mil_indices(op, "indices"), axis),
                                attr_required(op->a, "one_hot_vector_size"), axis);
    return build_select(b, hot, build_scalar(b, attr_real(op->a, "on_value", 1)),
                        build_scalar(b, attr_real(op->a, "off_value", 0)));
}

/* The places along an axis, as a tensor of x's rank. */
static Tensor *places_along(Builder *b, const Tensor *x, int axis) {
    return build_along_axis(b, build_iota(b, x->shape.dim[axis]), axis, x->shape.rank);
}

Tensor *mil_band(Builder *b, Tensor *x, double least, double most) {
    if (x->shape.rank < 2) return builder_fail(b, "its input must have two axes");
    Tensor *columns = places_along(b, x, x->shape.rank - 1);
    Tensor *offsets =
        build_cast(b, build_sub(b, columns, places_along(b, x, x->shape.rank - 2)), TYPE_F32);
    Tensor *kept =
        build_binary(b, BINARY_MIN, build_binary_scalar(b, BINARY_LESS_EQUAL, offsets, most),
                     build_not(b, build_binary_scalar(b, BINARY_LESS, offsets, least)));
    return build_select(b, kept, x, build_number(b, x->type, 0));
}

static Tensor *band_part(Op *op) {
    double below = (double)attr_int(op->a, "lower", -1),
           above = (double)attr_int(op->a, "upper", -1);
    return mil_band(op->b, mil_tensor(op, "x"), below < 0 ? -INFINITY : -below,
                    above < 0 ? INFINITY : above);
}

static Tensor *reverse_sequence(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    int rank = x->shape.rank, axis = mil_axis(op, "seq_axis", 0, rank);
    Tensor *places = places_along(b, x, axis);
    Tensor *lengths =
        build_along_axis(b, mil_indices(op, "lengths"), mil_axis(op, "batch_axis", 0, rank), rank);
    Tensor *mirrored = build_sub(b, build_affine(b, lengths, 1, -1), places);
    places = build_select(b, build_binary(b, BINARY_LESS, places, lengths), mirrored, places);
    return build_gather_elements(b, x, build_broadcast(b, places, x->shape), axis);
}

static Tensor *sliding_windows(Op *op) {
    Builder *b = op->b;
    Tensor *x = mil_tensor(op, "x");
    int axis = mil_axis(op, "axis", INT32_MAX, x->shape.rank);
    int64_t size = attr_required(op->a, "size"), stride = attr_int(op->a, "stride", 1);
    if (size < 1 || size > x->shape.dim[axis]) return attr_refuse(op->a, "size");
    if (stride < 1) return attr_refuse(op->a, "stride");
    Tensor *starts = build_slice_python(b, build_iota(b, x->shape.dim[axis] - size + 1), 0, 0,
                                        INT64_MAX, stride);
    return build_gather(b, x, build_add(b, build_expand_dims(b, starts, 1), build_iota(b, size)),
                        axis, 0);
}

/* The places of the first `count` in sorted order. `descending` is a neural network's. */
static Tensor *sorted_places(Op *op, int axis, int64_t count) {
    Builder *b = op->b;
    Tensor *keys = build_move_axis(b, mil_floats(op, "x"), axis, -1);
    if (attr_flag(op->a, "ascending", !attr_flag(op->a, "descending", true)))
        keys = build_unary(b, UNARY_NEG, keys);
    return build_move_axis(b, build_top_k(b, keys, count), -1, axis);
}

static Tensor *top_k(Op *op) {
    Tensor *x = mil_tensor(op, "x");
    int axis = mil_axis(op, "axis", -1, x->shape.rank);
    Tensor *places = sorted_places(op, axis, attr_int(op->a, "k", 1));
    mil_output(op, 1, places);
    return build_gather_elements(op->b, x, places, axis);
}

static Tensor *argsort(Op *op) {
    Shape shape = mil_tensor(op, "x")->shape;
    int axis = mil_axis(op, "axis", -1, shape.rank);
    return sorted_places(op, axis, shape.dim[axis]);
}

#define CHECKS "validate_indices" /* one outside its table is clamped, or in a scatter dropped */

const MilOperator mil_indexing[] = {
    {"slice_by_index", slice_by_index, "x begin end", .masked = MASKED_MOVES},
    {"slice_by_size", slice_by_size, "x begin", .masked = MASKED_MOVES},
    {"slice_update", slice_update, "x update begin end", .macc = 0},
    {"gather", gather, "x indices", .traits = HAS_WEIGHTS, MASKED_MOVES, CHECKS},
    {"gather_nd", gather_nd, "x indices", .settled = CHECKS},
    {"gather_along_axis", gather_along_axis, "x indices", .settled = CHECKS},
    {"scatter", scatter, "data indices updates", SCATTER_SLICES, .settled = CHECKS},
    {"scatter_along_axis", scatter, "data indices updates", SCATTER_ELEMENTS, .settled = CHECKS},
    {"scatter_nd", scatter, "data indices updates", SCATTER_CELLS, .masked = MASKED_SCATTERS,
     CHECKS},
    {"non_zero", non_zero, "x", .macc = 0},
    {"one_hot", one_hot, "indices", .macc = 1},
    {"band_part", band_part, "x", .macc = 1},
    {"reverse_sequence", reverse_sequence, "x lengths", .macc = 0},
    {"sliding_windows", sliding_windows, "x", .macc = 0},
    {"topk", top_k, "x", .settled = "sort return_indices output_indices_dtype"},
    {"argsort", argsort, "x", .macc = 0},
    {0},
};
