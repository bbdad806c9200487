/* Operators that pick or place elements, at positions that may be known only at run time. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

/* Element `k` of a vector, as a scalar. Constants that were concatenated into it stay constants. */
static Tensor *entry(Builder *b, Tensor *vector, int64_t k) {
    const Node *concat = vector->shape.rank == 1 ? tensor_made_by(vector, OP_CONCAT) : NULL;
    for (int i = 0; concat && i < concat->input_count; i++) {
        if (k < tensor_count(concat->inputs[i])) return entry(b, concat->inputs[i], k);
        k -= tensor_count(concat->inputs[i]);
    }
    return build_reshape(b, build_slice(b, vector, 0, k, 1, 1), (Shape){0});
}

static bool is_number(const Tensor *x, int64_t number) {
    return tensor_is_fixed(x) && tensor_count(x) == 1 &&
           element_get_int(x->type, tensor_data(x), 0) == number;
}

/* start, start + 1, and so on, `count` in all. */
static Tensor *run_from(Builder *b, Tensor *start, int64_t count) {
    start = build_reshape(b, build_cast(b, start, TYPE_I32), SHAPE(1));
    return count == 1 ? start : build_add(b, build_iota(b, count), start);
}

static bool has_entry_per_axis(Op *op, int input, const char *what) {
    return shape_equal(op->in[input]->shape, SHAPE(op->in[0]->shape.rank)) ||
           FAIL(op->b->error, "%s does not have a value for each axis", what);
}

Tensor *tflite_slice(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0];
    Shape shape = x->shape;
    if (!has_entry_per_axis(op, 1, "the start") || !has_entry_per_axis(op, 2, "the size"))
        return NULL;
    for (int axis = 0; axis < shape.rank && !builder_failed(b); axis++) {
        Tensor *start = entry(b, op->in[1], axis), *size = entry(b, op->in[2], axis);
        if (builder_failed(b)) break;
        if (!tensor_is_fixed(size) || (!tensor_is_fixed(start) && is_number(size, -1))) {
            op->results[0] = (Value){.whole = op->in[0], .begin = op->in[1], .size = op->in[2]};
            return NULL;
        }
        int64_t count = element_get_int(size->type, tensor_data(size), 0);
        if (tensor_is_fixed(start)) {
            int64_t first = saturate_i32(element_get_int(start->type, tensor_data(start), 0));
            x = build_slice(b, x, axis, first, count == -1 ? shape.dim[axis] - first : count, 1);
        } else if (count != shape.dim[axis]) {
            x = build_gather(b, x, run_from(b, start, count), axis, 0);
        }
    }
    return x;
}

static bool is_one_past(Tensor *next, Tensor *index) {
    const Node *add = tensor_made_by(tensor_before_reshapes(next), OP_BINARY);
    if (!add || add->attributes.binary != BINARY_ADD) return false;
    int one = is_number(add->inputs[1], 1);
    return is_number(add->inputs[one], 1) &&
           tensor_before_reshapes(add->inputs[!one]) == tensor_before_reshapes(index);
}

/* Whether a slice takes all of each axis but the first. */
static bool takes_whole_items(Builder *b, Value slice) {
    for (int axis = 1; axis < slice.whole->shape.rank; axis++) {
        Tensor *size = entry(b, slice.size, axis);
        if (!is_number(entry(b, slice.begin, axis), 0) ||
            !(is_number(size, -1) || is_number(size, slice.whole->shape.dim[axis])))
            return false;
    }
    return true;
}

/* The converter spells list[i] = item as the CONCATENATION of list[:i], item and list[i + 1:]. */
Tensor *tflite_list_write(Op *op) {
    Builder *b = op->b;
    Value head = op->values[0], tail = op->values[op->input_count - 1];
    Tensor *item = op->input_count == 3 ? op->in[1] : NULL, *index = entry(b, head.size, 0);
    if (!item || !item->shape.rank || item->shape.dim[0] != 1 || tail.whole != head.whole ||
        flat_int(op->options, 0, 0) || !takes_whole_items(b, head) || !takes_whole_items(b, tail) ||
        !is_number(entry(b, head.begin, 0), 0) || !is_number(entry(b, tail.size, 0), -1) ||
        !is_one_past(entry(b, tail.begin, 0), index))
        return tflite_tensor(b, head);
    return build_scatter_nd(b, head.whole, build_reshape(b, index, SHAPE(1, 1)), item, false);
}

/* Writes `update` into x along the axes from `axis` on. Those before it are of equal sizes. */
static Tensor *update_from(Op *op, Tensor *x, Tensor *update, int axis) {
    Builder *b = op->b;
    if (axis == x->shape.rank || builder_failed(b)) return update;
    int32_t count = update->shape.dim[axis], room = x->shape.dim[axis] - count;
    if (room < 0) return builder_fail(b, "the update is larger than the tensor");
    if (!room) return update_from(op, x, update, axis + 1);
    Tensor *start = build_binary_scalar(b, BINARY_MAX, entry(b, op->in[2], axis), 0);
    Tensor *places = run_from(b, build_binary_scalar(b, BINARY_MIN, start, room), count);
    update = update_from(op, build_gather(b, x, places, axis, 0), update, axis + 1);
    Tensor *y = build_scatter_nd(b, build_move_axis(b, x, axis, 0), build_expand_dims(b, places, 1),
                                 build_move_axis(b, update, axis, 0), false);
    return build_move_axis(b, y, 0, axis);
}

Tensor *tflite_update_slice(Op *op) {
    if (!tflite_has_rank(op, 1, op->in[0]->shape.rank) || !has_entry_per_axis(op, 2, "the start"))
        return NULL;
    return update_from(op, op->in[0], build_with_quant(op->b, op->in[1], op->in[0]->quant), 0);
}

static int64_t slice_bound(Op *op, int input, int k, const char *what) {
    int count = 0;
    const int64_t *value = import_ints(op->b, entry(op->b, op->in[input], k), what, &count);
    return value ? saturate_i32(*value) : 0;
}

/* The input's axis that entry `k` is about; negative, from the end, after an ellipsis. */
static int sliced_axis(const StridedSlice *s, int k) {
    bool from_end = s->ellipsis_mask & ((1 << k) - 1);
    int axes = 0;
    for (int i = from_end ? k : 0; i < (from_end ? s->count : k); i++)
        axes += !(s->new_axis_mask >> i & 1);
    return from_end ? -axes : axes;
}

/* Only an index that shrinks its axis may depend on run-time data. */
Tensor *tflite_strided_slice(Op *op) {
    enum { OPEN_BEGIN, OPEN_END, ELLIPSIS, NEW_AXIS, SHRINK, END_IS_OFFSET };
    Builder *b = op->b;
    Tensor *x = op->in[0];
    if (!tflite_has_rank(op, 1, 1)) return NULL;
    int64_t begin[2 * LIMIT_RANK] = {0}, end[2 * LIMIT_RANK] = {0};
    StridedSlice s = {.begin = begin, .end = end, .count = op->in[1]->shape.dim[0]};
    if (s.count > COUNT_OF(begin)) return builder_fail(b, "it has too many indices");
    s.strides = import_exactly(op->b, op->in[3], "the list of strides", s.count);
    s.begin_mask = (uint32_t)flat_int(op->options, OPEN_BEGIN, 0);
    s.end_mask = (uint32_t)flat_int(op->options, OPEN_END, 0);
    s.ellipsis_mask = (uint32_t)flat_int(op->options, ELLIPSIS, 0);
    s.new_axis_mask = (uint32_t)flat_int(op->options, NEW_AXIS, 0);
    s.shrink_axis_mask = (uint32_t)flat_int(op->options, SHRINK, 0);

    for (int k = 0; k < s.count && !builder_failed(b); k++) {
        if ((s.ellipsis_mask | s.new_axis_mask) >> k & 1) continue;
        bool shrinks = s.shrink_axis_mask >> k & 1, has_begin = !(s.begin_mask >> k & 1);
        Tensor *index = entry(b, op->in[1], k);
        if (shrinks && has_begin && !tensor_is_fixed(index))
            x = build_gather(b, x, run_from(b, index, 1), sliced_axis(&s, k), 0);
        else if (has_begin)
            begin[k] = slice_bound(op, 1, k, "the start");
        if (shrinks || s.end_mask >> k & 1) continue;
        end[k] = slice_bound(op, 2, k, "the end");
        if (!flat_byte(op->options, END_IS_OFFSET)) continue;
        if (begin[k] < 0 || s.strides[k] < 0)
            return builder_fail(b, "an end that is an offset is supported only counting forward");
        end[k] += begin[k];
    }
    return build_strided_slice(b, x, &s);
}

Tensor *tflite_gather(Op *op) {
    enum { AXIS, BATCH_AXES };
    int32_t batch_axes = flat_int(op->options, BATCH_AXES, 0);
    if (batch_axes < 0) batch_axes += op->in[1]->shape.rank;
    return build_gather(op->b, op->in[0], op->in[1], flat_int(op->options, AXIS, 0), batch_axes);
}

Tensor *tflite_gather_nd(Op *op) {
    return build_gather_nd(op->b, op->in[0], op->in[1], 0);
}

/* A quantised table for a float result stays quantised: only the rows that are picked widen. */
Tensor *tflite_embedding_lookup(Op *op) {
    Builder *b = op->b;
    Tensor *indices = op->in[0], *table = tflite_weights(op, 1, 0);
    if (!tflite_has_rank(op, 0, 1) || builder_failed(b)) return NULL;
    if (op->type != TYPE_F32 || table->type == TYPE_F32)
        return build_gather(b, op->in[1], indices, 0, 0);
    /* Fewer bits than a byte are kept only by the encoding of a float table. */
    if (table->encoding && table->encoding->bits < 8)
        return build_gather(b, build_dequantize(b, table), indices, 0, 0);
    if (!table->quant.scales) return build_dequantize(b, build_gather(b, table, indices, 0, 0));
    Shape column = table->shape;
    for (int i = 1; i < column.rank; i++) column.dim[i] = 1;
    Tensor *scales = build_constant(b, TYPE_F32, column, NO_QUANT, table->quant.scales);
    Tensor *stored = build_constant(b, table->type, table->shape, NO_QUANT, tensor_data(table));
    return build_mul(b, build_cast(b, build_gather(b, stored, indices, 0, 0), TYPE_F32),
                     build_gather(b, scales, indices, 0, 0));
}

Tensor *tflite_scatter_zeros(Op *op, Type type) {
    return build_filled(op->b, type, import_shape(op->b, op->in[2], "the shape"), NO_QUANT, 0);
}

Tensor *tflite_scatter_nd(Op *op) {
    Tensor *updates = tflite_stored(op, 1);
    return build_scatter_nd(op->b, tflite_scatter_zeros(op, updates->type), op->in[0], updates,
                            true);
}

Tensor *tflite_select(Op *op) {
    Builder *b = op->b;
    Tensor *y = tensorflow_select(b, op->in[0], build_with_quant(b, op->in[1], op->quant),
                                  build_with_quant(b, op->in[2], op->quant), op->info->kind);
    /* A result of one element keeps the shape that it is declared with. */
    bool is_single = tensor_count(y) == 1 && shape_count(op->to[0]->shape) == 1;
    return is_single ? build_reshape(b, y, op->to[0]->shape) : y;
}

Tensor *tflite_one_hot(Op *op) {
    return tensorflow_one_hot(op->b, op->in[0], op->in[1], flat_int(op->options, 0, 0),
                              tflite_stored(op, 2), tflite_stored(op, 3));
}

Tensor *tflite_top_k(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->in[0];
    if (x->type != TYPE_F32 && type_size(x->type) > 2) return tflite_refuse_types(op);
    Tensor *indices = build_top_k(b, build_cast(b, x, TYPE_F32), tflite_int(op, 1, "k"));
    op->results[1].tensor = build_cast(b, indices, op->to[1]->type);
    return build_gather_elements(b, x, indices, -1);
}
